"""An agent's file: an uncompressed NumPy archive of plain arrays, with a JSON header. It never holds code."""

import dataclasses
import json
import os
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bayesbandit.bandit.contexts import ContextReader
from bayesbandit.bandit.descriptions import agrees, as_json, from_json, has_gap
from bayesbandit.bandit.journal import ARM, PROBABILITY, Journal, Page
from bayesbandit.bandit.learners import Refitted, RowsLearner, as_learner
from bayesbandit.bandit.player import Player
from bayesbandit.bandit.roster import Roster, arm_names
from bayesbandit.conjugate.beliefs import CORRELATED
from bayesbandit.conjugate.forgetting import Forgetting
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
        "model": as_json(model),
        "policy": as_json(player.policy),
        "roster": [as_json(getattr(player.roster, field.name)) for field in dataclasses.fields(Roster)],
        "inputs": dataclasses.asdict(reader.inputs),
        "sign": player.sign,
        "seed": player.streams.seed,
        "learned": player.learned,
        "history": journal.history,
        "history_given": journal.given,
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
    model, chosen = _setting(header, "model", model), _setting(header, "policy", policy)
    learner, saved = as_learner(model), header["inputs"]
    inputs = Inputs(
        tuple(saved["names"]),
        {name: tuple(labels) for name, labels in saved["levels"].items()},
        saved["named"],
    )
    grows, wanted = isinstance(learner, RowsLearner), learner.inputs
    if len(inputs.names) != len(wanted.names) or (wanted.named and inputs.names != wanted.names):
        raise ModelError("That model reads other columns than the one that this agent was saved with.")
    _require(header["sign"] in (1, -1) and (grows or inputs.levels == wanted.levels))
    arms, *rest = (from_json(part, None, "arms") for part in header["roster"])
    roster, streams = Roster(arm_names(arms), *rest), Streams.of(resolve_seed(header["seed"]))
    chosen.check(learner)
    blank = Player.fresh(learner.aimed(header["sign"]), chosen, roster, header["sign"], streams).reading(
        inputs
    )
    state, counts = (
        {name: arrays[f"{group}.{name}"] for name in part}
        for group, part in (("state", blank.state), ("counts", blank.counts))
    )
    pairs = zip(
        [*state.values(), *counts.values()], [*blank.state.values(), *blank.counts.values()], strict=True
    )
    if not all(_is_like(*pair) for pair in [*pairs, (arrays["board"], blank.board)]):
        _require(has_gap(header["model"]))
        raise ModelError("The model that was passed has other weights than this agent was saved with.")
    _require_slots((counts or state)["recent"][..., 0], len(arms))
    if grows:
        _require_slots(state["rows"][..., 0], len(arms))
    learned = check_count("The saved count of rewards", header["learned"], 2**62, 0)
    player = dataclasses.replace(blank, state=state, counts=counts, board=arrays["board"], learned=learned)
    return Parts(model, player, ContextReader(inputs, grows), _journal(header, arrays, inputs, len(arms)))


def _setting(header: dict[str, Any], role: str, given: Any) -> Any:
    """The saved model or policy, with what the caller gave in the place of any code."""
    saved = header[role]
    core = built = from_json(saved, given, role)
    while isinstance(core, Forgetting | Refitted):
        core = core.model
    if isinstance(core, str) and not core.isidentifier() and given != core and given != built:
        raise ModelError(f"Loading never runs code that a file names. If you trust it, pass {role}={core!r}.")
    used = given is None or has_gap(saved) or as_json(given) in (saved, as_json(core))
    if not (used and agrees(saved, as_json(built))):
        raise ModelError(f"The {role} that was passed is not the one that this agent was saved with.")
    return built


def _journal(header: dict[str, Any], arrays: State, inputs: Inputs, arms: int) -> Journal:
    journal = Journal(
        check_count("The saved history", header["history"], 10**10), header["sign"], len(inputs.names)
    )
    journal.pages, journal.given = [], bool(header.get("history_given"))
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


def _is_like(found: Any, blank: Any) -> bool:
    """Whether a saved array has the type and shape of a new agent's. One that starts without rows may have grown."""
    shape = (1, 0, *found.shape[2:]) if blank.shape[1:2] == (0,) and found.shape[:1] == (1,) else found.shape
    return bool((shape, found.ndim, found.dtype) == (blank.shape, blank.ndim, blank.dtype))


def _require_slots(values: Any, arms: int) -> None:
    _require(((values >= 0) & (values < arms)).all())
