"""Where a trial stands, pooled over the arms."""

from dataclasses import dataclass

from bayesbandit.conduct import ledger
from bayesbandit.conduct.counts import Counts
from bayesbandit.conduct.enrolment import closed_because, enrolled_in
from bayesbandit.conduct.ledger import Pages
from bayesbandit.conduct.protocol import STATE_KINDS, Protocol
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


def status_of(pages: Pages, protocol: Protocol) -> Status:
    """It reads only the latest entries, so it takes no longer as the trial grows."""
    pages.check_end()
    design, start, state = protocol.design, pages.last("start").body, pages.last(*STATE_KINDS).body["state"]
    enrolled, counts, taken, due = enrolled_in(pages), Counts.latest(pages), state["looks_taken"], False
    notes = [REHEARSAL_NOTE] if start["rehearsal"] else []
    if closed := closed_because(state, enrolled, design.looks.size):
        notes.append(f"Enrolment is closed: {closed}")
    if not state["stop"]:
        reached = progress(
            design, taken, enrolled, counts, elapsed_since(start["opened"], ledger.now(), design)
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
        rehearsal=bool(start["rehearsal"]),
        enrolled=enrolled,
        maximum=design.looks.size,
        observed=counts.observed,
        pending=enrolled - counts.observed - counts.withdrawn_unobserved,
        withdrawn=counts.withdrawn,
        looks_taken=taken,
        looks_planned=len(design.looks),
        look_due=due,
        stopped=bool(state["stop"]),
        enrolling=not closed,
        entries=pages.count,
        digest=pages.digest,
        notes=(*notes, *protocol.changed_code()),
    )
