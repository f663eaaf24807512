"""Taking a real trial's look with the function that the simulations use."""

import json
from dataclasses import dataclass

import numpy as np

from bayesbandit.conduct.enrolment import closed_because
from bayesbandit.conduct.history import History, Snapshot
from bayesbandit.conduct.ledger import Body, now
from bayesbandit.conduct.protocol import Protocol
from bayesbandit.conduct.schedule import Progress, elapsed_since, progress
from bayesbandit.conduct.status import REHEARSAL_NOTE
from bayesbandit.conduct.transcript import Transcript, stored
from bayesbandit.core.arrays import Floats
from bayesbandit.core.errors import InputError
from bayesbandit.core.model import Model
from bayesbandit.core.seeds import Purpose
from bayesbandit.core.streams import Streams
from bayesbandit.trial.analysis import Analysis
from bayesbandit.trial.design import Design
from bayesbandit.trial.look import starting_state, take_look
from bayesbandit.trial.modelling import fit_for_look, information
from bayesbandit.trial.state import RULES, Decision, TrialState

_STATE = {"active": bool, "fate": np.int8, "dropped": bool, "control": np.int64, "shares": float}
_STATE |= {"stop": np.int8, "selected": np.int16}


@dataclass(frozen=True, eq=False, repr=False)
class Look(Analysis):
    """A look's analysis, with what the ledger has to add."""

    remarks: tuple[str, ...] = ()

    def notes(self) -> list[str]:
        return [*super().notes(), *self.remarks]


def plain_state(state: TrialState) -> Body:
    return {"looks_taken": state.looks_taken} | {name: getattr(state, name)[0].tolist() for name in _STATE}


def state_from(plain: Body) -> TrialState:
    arrays = {name: np.array([plain[name]], kind) for name, kind in _STATE.items()}
    return TrialState(plain["looks_taken"], **arrays)


def first_state(design: Design) -> Body:
    return plain_state(starting_state(design))


def progress_at(history: History, snapshot: Snapshot, elapsed: float) -> Progress:
    design = history.protocol.design
    counts = snapshot.counts(design.outcome.kind == "survival")
    return progress(design, history.state["looks_taken"], len(snapshot.outcome), counts, elapsed)


def looks_to_pass(design: Design, progress: Progress, final: bool) -> int:
    """How many looks are passed over before one is held. Raises if none is due."""
    if final or (progress.exhausted and not progress.due):
        return len(design.looks) - progress.look
    if not progress.due:
        raise InputError(
            f"No look is due yet. {progress} Withdraw those whose outcome will never come or, to end the trial "
            "short, take the last look with --final and a reason."
        )
    return 0


def analysis_at(
    history: History, protocol: Protocol, model: Model, snapshot: Snapshot, state: TrialState, look: int
) -> Analysis:
    """The posterior of these data as the design fits it at a look, counted from 0. Nothing is decided."""
    rehearsal = history.start["rehearsal"] or {"seed": 0, "replicate": 0}
    rows = history.rows(protocol, snapshot, model.columns)
    streams = Streams.of(rehearsal["seed"], 1, rehearsal["replicate"]).at(Purpose.INFERENCE, look)
    posterior = fit_for_look(protocol.design, model, rows, streams, look=look, active=state.active)
    return Analysis(protocol.design, model, rows, posterior, streams, state, None, state)


def decide(
    design: Design, state: TrialState, transcript: Transcript, observed: Floats, passed: int
) -> tuple[TrialState, Decision, TrialState]:
    """The state before the look that is held, its decision, and the state after it."""
    design = transcript.listening_to(design)
    for _ in range(passed):
        state = take_look(design, state, transcript, observed, np.zeros(1, bool))[1]
    return state, *take_look(design, state, transcript, observed)


def plain_decision(decision: Decision) -> Body:
    return {
        "ready": bool(decision.ready[0]),
        "rule": [list(RULES)[rule] for rule in decision.rule[0]],
        **{name: stored(getattr(decision, name)[0]) for name in ("verdict", "evidence", "threshold")},
    }


def next_look(history: History, reason: str | None, time: float | None) -> tuple[Body, Look]:
    """The look that is due or, given a reason, the last one; and what the ledger keeps of it."""
    design, snapshot = history.protocol.design, history.snapshot()
    if history.state["stop"]:
        raise InputError(f"There is no look to take: {closed_because(history.state, 0, 1)}")
    elapsed = elapsed_since(history.start["opened"], now(), design) if time is None else float(time)
    reached = progress_at(history, snapshot, elapsed)
    passed = looks_to_pass(design, reached, reason is not None)
    remarks = [REHEARSAL_NOTE] if history.start["rehearsal"] else []
    if not reached.due or passed:
        remarks.append(f"The last look was taken out of turn. {reached}")
    elif reached.look < len(design.looks) and reached.reached >= design.looks.triggers[reached.look]:
        remarks.append(f"Look {reached.look + 1} is due already, if the trial goes on.")
    body, look = look_entry(history, snapshot, passed, remarks)
    return body | {"elapsed": elapsed} | ({"reason": reason} if reason else {}), look


def look_entry(history: History, snapshot: Snapshot, passed: int, remarks: list[str]) -> tuple[Body, Look]:
    protocol, state = history.protocol, state_from(history.state)
    fit = analysis_at(history, protocol, protocol.model(), snapshot, state, state.looks_taken + passed)
    transcript, observed = Transcript(fit.arrays), information(fit.rows)
    transcript.mean()
    before, decision, after = decide(fit.design, state, transcript, observed, passed)
    look = Look(
        fit.design, fit.model, fit.rows, fit.arrays, fit.streams, before, decision, after, tuple(remarks)
    )
    return {
        "through": snapshot.through,
        "passed": passed,
        "answers": transcript.answers,
        "decision": plain_decision(decision),
        "state": plain_state(after),
        # An interval can be infinite, which JSON cannot hold.
        "analysis": json.loads(json.dumps(look.to_dict()), parse_constant=lambda _: None),
    }, look
