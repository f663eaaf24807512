"""Checking a ledger: its chain, and a replay of every assignment and decision."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesbandit.conduct import committee, enrolment, looks
from bayesbandit.conduct.counts import NEWS_KINDS, Counts
from bayesbandit.conduct.database import FORMAT, LedgerError
from bayesbandit.conduct.history import History
from bayesbandit.conduct.ledger import Body, Entry, Ledger
from bayesbandit.conduct.outcomes import Outcome, follows
from bayesbandit.conduct.protocol import DESIGN_KINDS, Protocol
from bayesbandit.conduct.schedule import as_moment, elapsed_since
from bayesbandit.conduct.transcript import Transcript, Unanswered, largest_gap
from bayesbandit.conduct.typed import id_key
from bayesbandit.core.errors import InputError
from bayesbandit.trial.modelling import information

# Powers and sums may differ in their last bits from one processor to another.
_ROUNDING = 1e-9
_GAP_IF_EXACT, _GAP_IF_SAMPLED = 1e-3, 0.05
_SHORTEST_DIGEST = 16


@dataclass(frozen=True)
class Verification:
    """What was checked. A ledger that is not whole raises `LedgerError` instead."""

    entries: int
    assignments: int
    looks: int
    refitted: int
    digest: str
    """Of the last entry. Keep it somewhere else, to check against later."""
    digest_found_at: int | None
    rehearsal: bool
    notes: tuple[str, ...]


class _Mismatch(Exception):
    pass


def verify(ledger: Ledger, digest: str | None = None, refit: bool = False) -> Verification:
    wanted = None if digest is None else digest.strip().lower()
    if wanted is not None and not re.fullmatch(f"[0-9a-f]{{{_SHORTEST_DIGEST},64}}", wanted):
        raise InputError(
            f"A digest is 64 letters and digits, or its first {_SHORTEST_DIGEST} or more: not {digest!r}."
        )
    with ledger.reading() as pages:
        pages.check_storage()
        replay, found = _Replay(History(ledger.path), pages.last(*DESIGN_KINDS).body["protocol"], refit), None
        for entry in pages.since():
            try:
                replay.check(entry)
            except _Mismatch as error:
                raise pages.broken(f"entry {entry.number} ({entry.kind}) does not replay: {error}") from None
            except (Unanswered, LookupError, TypeError, ValueError, AttributeError) as error:
                if refit and isinstance(error, InputError):
                    raise
                raise pages.broken(f"entry {entry.number} ({entry.kind}) is malformed: {error!r}") from None
            found = entry.number if wanted and entry.digest.startswith(wanted) else found
        history = replay.history
        if replay.counts != history.snapshot().counts(history.protocol.design.outcome.kind == "survival"):
            raise pages.broken("its running counts do not add up")
    if wanted and found is None:
        raise LedgerError(
            f"{ledger.path} has no entry with the digest {wanted}. Its end was cut off, it was rewritten, "
            f"or the digest is another ledger's. It ends at entry {history.count}."
        )
    taken, notes = sum(m.kind == "look" for m in history.milestones), history.protocol.changed_code()
    if replay.refitted < taken:
        notes.append(
            f"{taken - replay.refitted} of the looks were replayed from their recorded probabilities alone. "
            + (
                "Their code has since been amended."
                if refit
                else "With --refit the model is fitted again, which runs its code."
            )
        )
    return Verification(
        history.count,
        len(history.participants),
        taken,
        replay.refitted,
        history.digest,
        found,
        bool(history.start["rehearsal"]),
        tuple(notes),
    )


class _Replay:
    """Each entry must be what the product would have written after those before it."""

    def __init__(self, history: History, latest: Body, refit: bool) -> None:
        self.history, self.refitted, self._latest, self._refit = history, 0, latest, refit
        self.counts = Counts()
        self._strata: dict[tuple[Any, ...], str | None] = {}
        self._blocks: dict[str | None, Body | None] = {}
        self._outcomes: dict[str | None, Outcome] = {}

    def check(self, entry: Entry) -> None:
        body = entry.body
        _require((entry.kind == "start") == (entry.number == 1), "a ledger has one start, at its beginning")
        if entry.kind in DESIGN_KINDS:
            self._design(entry, body)
        elif entry.kind == "enrolment":
            self._enrolment(entry, body)
        elif entry.kind == "look":
            self._look(entry, body)
        elif entry.kind == "override":
            _same("the state", body["state"], committee.overridden_state(self.history, body["choice"]))
        else:
            self._news(entry, body)
        if entry.kind in ("amendment", "override", "correction", "withdrawal"):
            _require(body["reason"], "it gives no reason")
        self.history.add(entry, body)

    def _design(self, entry: Entry, body: Body) -> None:
        stored = body["protocol"]
        design = Protocol(stored, self.history.path).design
        stated = [
            list(design.arms),
            design.looks.size,
            design.allocation.blocks,
            list(design.allocation.strata),
        ]
        _require(
            [stored[key] for key in ("arms", "size", "blocks", "strata")] == stated,
            "it contradicts its design",
        )
        if entry.kind == "start":
            _require(body["format"] <= FORMAT, "its format is newer than the file's")
            _same("the state", body["state"], looks.first_state(design))
        else:
            _same("the state", body["state"], committee.amended_state(self.history, design))

    def _enrolment(self, entry: Entry, body: Body) -> None:
        history, state, stored = self.history, self.history.state, self.history.protocol.stored
        enrolled = len(history.participants)
        _require(entry.participant == id_key(body["id"]), "it is filed under another id")
        _require(entry.participant not in history.places, "the participant was enrolled before")
        _require(not enrolment.closed_because(state, enrolled, stored["size"]), "enrolment had closed")
        _require(
            (body["serial"], body["period"]) == (enrolled + 1, state["looks_taken"]), "it is out of turn"
        )
        if stored["baskets"]:
            _require(state["active"][stored["arms"].index(body["arm"])], "the basket had closed")
            return
        if rehearsal := history.start["rehearsal"]:
            _require(
                body["uniform"] == enrolment.rehearsal_uniform(rehearsal, enrolled),
                "the seed gives another number",
            )
        _require(0 < body["uniform"] < 1, "its random number is out of range")
        # Which spellings are one label was settled at the time, so only like spellings must agree.
        spelled = (stored["blocks"], *((name, body["covariates"][name]) for name in stored["strata"]))
        _require(self._strata.setdefault(spelled, entry.topic) == entry.topic, "it is in another stratum")
        made = enrolment.assignment(stored, state["shares"], self._blocks.get(entry.topic), body["uniform"])
        _same("the assignment", {key: body[key] for key in made}, made)
        self._blocks[entry.topic] = body.get("block")

    def _news(self, entry: Entry, body: Body) -> None:
        _require(entry.kind in NEWS_KINDS, "there is no such kind of entry")
        self.counts = Counts(*body["counts"])
        _require(entry.participant in self.history.places, "the participant was not enrolled")
        _require(entry.participant == id_key(body["id"]), "it is filed under another id")
        _require(entry.kind == "correction" or "covariates" not in body, "it changes a covariate")
        if "outcome" in body:
            known, new = (
                self._outcomes.get(entry.participant, Outcome(None)),
                Outcome(body["outcome"], body.get("status")),
            )
            allowed = entry.kind == "correction" or known.value is None or follows(new, known)
            _require(allowed, "it changes an outcome without a correction")
            self._outcomes[entry.participant] = new

    def _look(self, entry: Entry, body: Body) -> None:
        history, protocol, state = self.history, self.history.protocol, looks.state_from(self.history.state)
        _require(not state.stop[0], "the trial had stopped")
        _require(history.milestones[-1].number <= body["through"] < entry.number, "its data are out of date")
        design, snapshot = protocol.design, history.snapshot(body["through"])
        if design.looks.times and not history.start["rehearsal"]:
            latest = elapsed_since(history.start["opened"], as_moment(entry.time), design)
            _require(body["elapsed"] <= latest + 1e-3, "it was taken before the time that it states")
        reached = looks.progress_at(history, snapshot, body["elapsed"])
        _require(reached.due or reached.exhausted or body.get("reason"), "it was not due")
        _require(
            body["passed"] == looks.looks_to_pass(design, reached, "reason" in body), "it passes over looks"
        )
        observed = information(history.rows(protocol, snapshot))
        _, decision, after = looks.decide(
            design, state, Transcript(None, body["answers"]), observed, body["passed"]
        )
        _same("the decision", body["decision"], looks.plain_decision(decision))
        _same("the state", body["state"], looks.plain_state(after))
        shown = [arm["next_share"] for arm in body["analysis"]["arms"].values()]
        _same("the shares shown", shown, body["state"]["shares"])
        model = protocol.closed_form()
        exact = model is not None
        # The ledger's own copy of code is never run, so a look whose code was amended since cannot be refitted.
        superseded = not exact and protocol.stored != self._latest and bool(protocol.changed_code())
        if exact or (self._refit and not superseded):
            model = model or protocol.model()
            fit = looks.analysis_at(history, protocol, model, snapshot, state, after.looks_taken - 1)
            gap = largest_gap(body["answers"], fit.arrays)
            _require(
                gap <= (_GAP_IF_EXACT if exact else _GAP_IF_SAMPLED), f"a refit differs from it by {gap:.3g}"
            )
            self.refitted += 1


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise _Mismatch(problem)


def _same(what: str, recorded: Any, replayed: Any) -> None:
    """The message gives no values: whoever verifies may be blind to the arms."""
    if recorded == replayed:
        return
    if (
        isinstance(recorded, dict | list)
        and type(recorded) is type(replayed)
        and len(recorded) == len(replayed)
    ):
        for key in replayed if isinstance(replayed, dict) else range(len(replayed)):
            _same(what, recorded[key], replayed[key])
    else:
        close = isinstance(recorded, float) and isinstance(replayed, float)
        _require(close and np.isclose(recorded, replayed, 0, _ROUNDING), f"{what} comes out otherwise")
