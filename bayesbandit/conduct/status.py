"""Where a trial stands, pooled over the arms."""

from dataclasses import dataclass

from bayesbandit.conduct import ledger
from bayesbandit.conduct.enrolment import closed_because
from bayesbandit.conduct.history import History
from bayesbandit.conduct.schedule import elapsed_since, progress

REHEARSAL_NOTE = (
    "This is a rehearsal: its seed gives away every assignment, so it must not enrol real participants."
)


@dataclass(frozen=True)
class Status:
    """It holds no shares, and nothing by arm."""

    design: str
    rehearsal: bool
    enrolled: int
    maximum: int
    observed: int
    pending: int
    withdrawn: int
    looks_taken: int
    looks_planned: int
    look_due: bool
    stopped: bool
    enrolling: bool
    entries: int
    digest: str
    notes: tuple[str, ...]


def status_of(history: History) -> Status:
    design, state, snapshot = history.protocol.design, history.state, history.snapshot()
    enrolled, taken, due = len(history.participants), state["looks_taken"], False
    notes = [REHEARSAL_NOTE] if history.start["rehearsal"] else []
    if closed := closed_because(state, enrolled, design.looks.size):
        notes.append(f"Enrolment is closed: {closed}")
    if not state["stop"]:
        reached = progress(
            design, taken, snapshot, elapsed_since(history.start["opened"], ledger.now(), design)
        )
        due = reached.due or reached.exhausted
        ending = (
            " It is due." if reached.due else " No more can come, so the last look is due." if due else ""
        )
        notes.append(f"{reached}{ending}")
        if design.looks.counts and enrolled > (planned := design.looks.enrolled[taken]):
            notes.append(
                f"The design has {planned:,} participants randomised by that look, and there are {enrolled:,}."
            )
    return Status(
        design=design.name,
        rehearsal=bool(history.start["rehearsal"]),
        enrolled=enrolled,
        maximum=design.looks.size,
        observed=int(snapshot.known.sum()),
        pending=int(snapshot.pending.sum()),
        withdrawn=int(snapshot.withdrawn.sum()),
        looks_taken=taken,
        looks_planned=len(design.looks),
        look_due=due,
        stopped=bool(state["stop"]),
        enrolling=not closed,
        entries=history.count,
        digest=history.digest,
        notes=(*notes, *history.protocol.changed_code()),
    )
