"""An agent's file: an uncompressed NumPy archive of plain arrays, with a JSON header. It never holds code."""

import dataclasses
import json
import os
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bayesbandit import conjugate, neural, policies
from bayesbandit.bandit.contexts import ContextReader
from bayesbandit.bandit.journal import ARM, PROBABILITY, Journal, Page
from bayesbandit.bandit.learners import Refitted, RowsLearner, as_learner
from bayesbandit.bandit.player import Player
from bayesbandit.bandit.roster import Roster, arm_names
from bayesbandit.conjugate.beliefs import CORRELATED
from bayesbandit.conjugate.forgetting import Forgetting
from bayesbandit.conjugate.online import TallyLearner
from bayesbandit.core.checks import check_count
from bayesbandit.core.errors import DataError, InputError, ModelError
from bayesbandit.core.files import replacing
from bayesbandit.core.learner import Inputs, State
from bayesbandit.core.seeds import resolve_seed
from bayesbandit.core.streams import Streams
from bayesbandit.policies.base import Policy

FORMAT, VERSION = "bayesbandit agent", 1
_PAGE_ARRAYS = ("facts", "contexts", "beliefs")


class Parts(NamedTuple):
    model: Any
    player: Player
    reader: ContextReader
    journal: Journal


def write(path: str | os.PathLike[str], parts: Parts) -> None:
    model, player, reader, journal = parts
    pages = [page for page in journal.pages if page.used or page is journal.last]
    header = {
        "format": FORMAT,
        "version": VERSION,
        "model": _described(model),
        "policy": _described(player.policy),
        "roster": [_described(getattr(player.roster, field.name)) for field in dataclasses.fields(Roster)],
        "inputs": dataclasses.asdict(reader.inputs),
        "sign": player.sign,
        "seed": player.streams.seed,
        "learned": player.learned,
        "history": journal.history,
        "owner": journal.last.owner,
        "pages": [{"first": page.first, "family": page.family} for page in pages],
    }
    arrays: State = {"header": np.frombuffer(json.dumps(header).encode(), np.uint8), "board": player.board}
    for group, state in (("state", player.state), ("counts", player.counts)):
        arrays |= {f"{group}.{name}": array for name, array in state.items()}
    for number, page in enumerate(pages):
        later = np.isnan(page.facts[: page.used, PROBABILITY]).any()
        for name, rows in zip(_PAGE_ARRAYS, (page.used, page.used, page.used * later), strict=True):
            arrays[f"page{number}.{name}"] = getattr(page, name)[:rows]
    with replacing(path) as file:
        np.savez(file, allow_pickle=False, **arrays)


def read(path: str | os.PathLike[str], model: Any, policy: Policy | None) -> Parts:
    try:
        with Path(path).open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            _require(all(item.compress_type == zipfile.ZIP_STORED for item in archive.zip.infolist()))  # type: ignore[union-attr]
            header = json.loads(archive["header"].tobytes())
            _require(header["format"] == FORMAT)
            if header["version"] > VERSION:
                raise DataError(
                    f"{path} is in format version {header['version']}, and this bayesbandit reads up to "
                    f"{VERSION}. Upgrade it."
                )
            arrays = {name: np.require(archive[name], requirements=["C", "W"]) for name in archive.files}
        return _restored(header, arrays, model, policy)
    except InputError:
        raise
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror or 'it is damaged'}.") from None
    except (
        zipfile.BadZipFile,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        EOFError,
        MemoryError,
        RuntimeError,
    ):
        raise DataError(f"{path} is not a saved agent, or is damaged.") from None


def _restored(header: dict[str, Any], arrays: State, model: Any, policy: Policy | None) -> Parts:
    """The kernels check no bounds, so every shape and index is checked here."""
    given, model = model, _built(header["model"], model, "model")
    core = model
    while isinstance(core, Forgetting | Refitted):
        core = core.model
    if isinstance(core, str) and not core.isidentifier() and given != core and given != model:
        raise ModelError(f"Loading never runs code that a file names. If you trust it, pass model={core!r}.")
    if (
        given is not None
        and not _has_gap(header["model"])
        and _described(given) not in (header["model"], _described(core))
    ):
        raise ModelError("The model that was passed is not the one that this agent was saved with.")
    chosen, learner, saved = _built(header["policy"], policy, "policy"), as_learner(model), header["inputs"]
    inputs = Inputs(
        tuple(saved["names"]),
        {name: tuple(labels) for name, labels in saved["levels"].items()},
        saved["named"],
    )
    grows, wanted = isinstance(learner, RowsLearner), learner.inputs
    if len(inputs.names) != len(wanted.names) or (wanted.named and inputs.names != wanted.names):
        raise ModelError("That model reads other columns than the one that this agent was saved with.")
    _require(header["sign"] in (1, -1) and (grows or inputs.levels == wanted.levels))
    arms, *rest = (_built(part, None, "arms") for part in header["roster"])
    roster, streams = Roster(arm_names(arms), *rest), Streams.of(resolve_seed(header["seed"]))
    chosen.check(learner)
    blank = Player.fresh(learner.aimed(header["sign"]), chosen, roster, header["sign"], streams).reading(
        inputs
    )
    state, counts = (
        {name: arrays[f"{group}.{name}"] for name in part}
        for group, part in (("state", blank.state), ("counts", blank.counts))
    )
    tallies, expected = (state, blank.state) if isinstance(learner, TallyLearner) else (counts, blank.counts)
    for found, like in [
        (arrays["board"], blank.board),
        *((tallies[name], expected[name]) for name in expected),
    ]:
        _require((found.shape, found.dtype) == (like.shape, like.dtype))
    _require_slots(tallies["recent"][..., 0], len(arms))
    if grows:
        _require_slots(state["rows"][..., 0], len(arms))
    learned = check_count("The saved count of rewards", header["learned"], 2**62, 0)
    player = dataclasses.replace(blank, state=state, counts=counts, board=arrays["board"], learned=learned)
    return Parts(model, player, ContextReader(inputs, grows), _journal(header, arrays, inputs, len(arms)))


def _journal(header: dict[str, Any], arrays: State, inputs: Inputs, arms: int) -> Journal:
    journal = Journal(
        check_count("The saved history", header["history"], 10**10), header["sign"], len(inputs.names)
    )
    journal.pages = []
    for number, saved in enumerate(header["pages"]):
        facts, contexts, beliefs = (arrays[f"page{number}.{name}"] for name in _PAGE_ARRAYS)
        first = check_count("A saved id", saved["first"], 2**62, 0)
        _require(not number or first == journal.made)
        _require(facts.dtype == contexts.dtype == beliefs.dtype == np.float64 and beliefs.ndim == 3)
        _require(facts.shape[1:] == (3,) and contexts.shape == (len(facts), len(inputs.names)))
        _require_slots(facts[:, ARM], arms)
        if np.isnan(facts[:, PROBABILITY]).any():
            _require(len(beliefs) == len(facts) and 0 <= saved["family"] <= CORRELATED)
        journal.last = Page(
            header["owner"], header["sign"], saved["family"], first, facts, contexts, beliefs, len(facts)
        )
        journal.pages.append(journal.last)
    _require(journal.pages[0].first <= journal.oldest)
    return journal


def _require(condition: object) -> None:
    if not condition:
        raise ValueError


def _require_slots(values: Any, arms: int) -> None:
    _require(((values >= 0) & (values < arms)).all())


def _public_class(name: str) -> Any:
    home = next((folder for folder in (conjugate, policies, neural) if name in folder.__all__), None)
    found = Refitted if name == "Refitted" else getattr(home, name) if home else None
    return found if isinstance(found, type) and dataclasses.is_dataclass(found) else None


def _described(value: Any) -> Any:
    """Settings as JSON. Anything but this package's own models and policies leaves a gap with its name."""
    if value is None or isinstance(value, str | int | float | np.generic):
        return value.item() if isinstance(value, np.generic) else value
    if _public_class(type(value).__name__) is type(value):
        names = [field.name for field in dataclasses.fields(value) if field.init]
        return {
            "class": type(value).__name__,
            "fields": {name: _described(getattr(value, name)) for name in names},
        }
    if isinstance(value, Mapping):
        return {"items": [[_described(key), _described(item)] for key, item in value.items()]}
    if isinstance(value, list | tuple | range) or (isinstance(value, Iterable) and hasattr(value, "tolist")):
        return [_described(item) for item in value]
    return {"gap": getattr(value, "__name__", type(value).__name__)}


def _has_gap(described: Any) -> bool:
    return '{"gap": ' in json.dumps(described)


def _built(described: Any, given: Any, role: str) -> Any:
    """The reverse of `_described`. What the caller gave fills a gap, or stands for the class that holds one."""
    if isinstance(described, list):
        return tuple(_built(item, given, role) for item in described)
    if not isinstance(described, dict):
        return described
    if "items" in described:
        return {key: _built(item, given, role) for key, item in described["items"]}
    if "gap" in described:
        if given is None:
            raise ModelError(
                f"This agent's {role} uses your own {described['gap']!r}, and files hold no code. "
                f"Pass it again: Agent.load(path, {role}=…)."
            )
        return given
    kind = _public_class(described["class"])
    if type(given) is kind and _has_gap(described):
        return given
    return kind(**{name: _built(item, given, role) for name, item in described["fields"].items()})
