"""A design as a ledger holds it: its text, its settings in full, its code's digests, and what enrolment needs."""

import hashlib
import os
import sys
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from bayesbandit.conduct.ledger import Body
from bayesbandit.core.errors import DesignError, InputError
from bayesbandit.core.functions import source_file

if TYPE_CHECKING:
    from bayesbandit.core.model import Model
    from bayesbandit.trial.design import Design, DesignSource

DESIGN_KINDS = ("start", "amendment")
"""The kinds of entry that hold a protocol."""
STATE_KINDS = (*DESIGN_KINDS, "look", "override")
"""The kinds of entry that say where the trial stands."""

_TAKEN_NAMES = ("id", "arm", "outcome", "time", "status", "period")


class Protocol:
    """Reading it runs no code. `model` checks the design's files of code, and then may run them."""

    def __init__(self, stored: Body, ledger: Path) -> None:
        self.stored, self._ledger = stored, ledger
        self.arms: list[str] = stored["arms"]
        self.covariates: dict[str, str] = stored["covariates"]
        """Each is a "label", a "number", or "either" until the first participant shows which."""

    @cached_property
    def design(self) -> "Design":
        """With every default as it was when the design was recorded."""
        return _design(self.stored["settings"], self._directory())

    @property
    def as_written(self) -> "Design":
        """With only the keys that its author gave, and no scenarios."""
        from bayesbandit.core.settings import key_name, parse_toml

        settings = parse_toml(self.stored["text"], "The ledger's design")
        kept = {key: value for key, value in settings.items() if key_name(key) != "scenarios"}
        return _design(kept, self._directory())

    def model(self) -> "Model":
        if changed := self.changed_code():
            raise InputError(
                f"{changed[0]} Put the file back as it was, or record the change with `bayesbandit trial amend`."
            )
        return self._model

    def closed_form(self) -> "Model | None":
        """The model, if it is built in and needs no sampling."""
        return None if "model.source" in self._watched() else self._model

    def changed_code(self) -> list[str]:
        """A sentence for each file of code that is not as the ledger knows it."""
        changes = []
        for place, source in self._watched().items():
            file = _file_of(source, self.design.directory)
            if file is None or not (os.access(file, os.R_OK) and file.is_file()):
                changes.append(f"The file of {place}, {file or source}, is missing or cannot be read.")
            elif _read_code(file)["sha256"] != self.stored["code"].get(place, {}).get("sha256"):
                changes.append(f"The file of {place}, {file}, has changed since the design was recorded.")
        return changes

    def _watched(self) -> dict[str, str]:
        recorded = {place: code["source"] for place, code in self.stored["code"].items()}
        return recorded | dict(_users_code(self.design))

    @cached_property
    def _model(self) -> "Model":
        from bayesbandit.trial.modelling import model_for

        return model_for(self.design)

    def _directory(self) -> Path:
        """Where the design's files are: beside the ledger as they were, if the two were moved together."""
        moved, original = self._ledger.parent / self.stored["directory"], Path(self.stored["origin"])
        files = (source_file(code["source"], moved) for code in self.stored["code"].values())
        return (
            moved.resolve() if all(not f or f.is_file() for f in files) or not original.is_dir() else original
        )


def stored_protocol(source: "DesignSource", ledger: Path) -> Body:
    """Check that the design can be run, which runs its code, and give it as plain values."""
    import tomlkit

    from bayesbandit.conduct.defaults import written_out
    from bayesbandit.core.functions import load_function
    from bayesbandit.core.table_files import read_text
    from bayesbandit.trial.design import as_design
    from bayesbandit.trial.modelling import model_for

    design = as_design(source)
    code, model = {}, model_for(design)
    settings = written_out(design, model)
    if isinstance(source, str | os.PathLike):
        text = read_text(Path(source))
    else:
        text = tomlkit.dumps({key: value for key, value in design.to_dict().items() if key != "scenarios"})
    for place, name in (*_users_code(design), *_ready_code(settings["model"])):
        if not place.startswith("model."):
            load_function(name, design.directory, place)
        if (file := _file_of(name, design.directory)) is None:
            raise DesignError(f"{place}: {name!r} is not in a file, so changes to it could not be noticed.")
        code[place] = {"source": name, **_read_code(file)}
    directory = design.directory.resolve()
    same_drive = directory.drive == ledger.drive
    return {
        "text": text,
        "settings": settings,
        "directory": Path(os.path.relpath(directory, ledger.parent) if same_drive else directory).as_posix(),
        "origin": str(directory),
        "code": code,
        "arms": list(design.arms),
        "size": design.looks.size,
        "baskets": design.stopping.bar is not None
        and not (design.allocation.rule or design.allocation.source),
        "blocks": design.allocation.blocks,
        "strata": list(design.allocation.strata),
        "covariates": _covariate_kinds(design, model),
        "decimal": design.columns.decimal,
    }


def _design(settings: Body, directory: Path) -> "Design":
    from bayesbandit.trial.design import Design

    settings = {**settings, "directory": directory}
    try:
        return Design(**settings)
    except DesignError as error:
        raise DesignError(f"The ledger's design: {error}") from None


def _covariate_kinds(design: "Design", model: "Model") -> dict[str, str]:
    from bayesbandit.fitting.observations import LABEL_COLUMNS

    strata = design.allocation.strata
    labels = {*LABEL_COLUMNS, *design.columns.labels, *model.labels}
    simulated = {name: c for scenario in design.scenarios.values() for name, c in scenario.covariates.items()}
    kinds = {}
    for name in (*strata, *(column for column in model.columns if column not in ("period", "status"))):
        if name in _TAKEN_NAMES:
            raise DesignError(
                f"The name {name!r} is taken, and cannot be a stratum or covariate. Choose another."
            )
        if (
            name in labels
            or name not in model.columns
            or (name in simulated and simulated[name].probabilities)
        ):
            kinds[name] = "label"
        else:
            kinds[name] = (
                "number" if name in simulated and simulated[name].distribution != "bernoulli" else "either"
            )
    return kinds


def _users_code(design: "Design") -> Iterator[tuple[str, str]]:
    for table in ("model", "allocation", "stopping"):
        if isinstance(source := getattr(design, table).source, str) and ":" in source:
            yield f"{table}.source", source


def _ready_code(choice: Body) -> Iterator[tuple[str, str]]:
    """A ready model's priors stand in its file, which an upgrade could change."""
    from bayesbandit.fitting.resolve import READY_MODELS

    if (name := choice["source"]) in READY_MODELS:
        yield "model.source", f"bayesbandit.models.{name}:{name}"
        if choice["covariates"] or choice["adjust"] == "period":
            yield "model.covariates", "bayesbandit.models.covariates:adjustment"


def _file_of(source: str, directory: Path) -> Path | None:
    """Finds a module's file without importing it or the packages that hold it."""
    if file := source_file(source, directory):
        return file
    parts, spec = source.rpartition(":")[0].split("."), None
    for depth in range(1, len(parts) + 1):
        inside = None if spec is None else list(spec.submodule_search_locations or ())
        found = (finder.find_spec(".".join(parts[:depth]), inside) for finder in sys.meta_path)
        if (spec := next(filter(None, found), None)) is None:
            return None
    return Path(spec.origin) if spec and spec.origin and spec.has_location else None


def _read_code(file: Path) -> dict[str, str]:
    try:
        # Git and editors change line endings from one system to the next.
        content = file.read_bytes().replace(b"\r\n", b"\n")
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from None
    return {"sha256": hashlib.sha256(content).hexdigest(), "text": content.decode(errors="replace")}
