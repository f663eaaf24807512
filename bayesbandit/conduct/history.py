"""Everything that a ledger says, and the participants' rows as they stood at any entry."""

import bisect
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bayesbandit.conduct.counts import Counts
from bayesbandit.conduct.ledger import Body, Entry, Pages
from bayesbandit.conduct.protocol import DESIGN_KINDS, STATE_KINDS, Protocol
from bayesbandit.core.arrays import Floats, Ints, Mask
from bayesbandit.core.errors import InputError, listed

if TYPE_CHECKING:
    from bayesbandit.core.data import Rows


class Milestone(NamedTuple):
    """The start, an amendment, a look or an override."""

    number: int
    time: str
    kind: str
    body: Body
    protocol: Protocol
    """The one in force from here on."""
    enrolled: int


@dataclass(slots=True)
class Participant:
    id: str
    arm: int
    period: int
    number: int
    """Of the entry that enrolled them."""
    time: str
    shares: list[float]
    """In force then. Within a permuted block, the chances depend on the places left as well."""
    covariates: dict[str, str]
    stratum: str | None
    """Whose permuted block they joined."""


class Snapshot(NamedTuple):
    """Arrays are by participant, in order of enrolment."""

    through: int
    outcome: Floats
    status: Floats
    withdrawn: Mask
    excluded: Mask

    @property
    def known(self) -> Mask:
        return ~np.isnan(self.outcome)

    @property
    def pending(self) -> Mask:
        return ~self.known & ~self.withdrawn

    def counts(self, survival: bool) -> Counts:
        return Counts.of(self.known, (self.status if survival else self.outcome) == 1, self.withdrawn)


@dataclass
class History:
    """It follows a ledger, and reads only what was added since it last did."""

    path: Path
    count: int = 0
    digest: str = ""
    milestones: list[Milestone] = field(default_factory=list)
    participants: list[Participant] = field(default_factory=list)
    places: dict[str, int] = field(default_factory=dict)
    changes: list[Entry] = field(default_factory=list)
    """Corrections and withdrawals."""
    _outcomes: list[tuple[int, int, float, float]] = field(default_factory=list)
    _outcome_table: Floats = field(default_factory=lambda: np.zeros((0, 4)))
    _withdrawals: list[tuple[int, int, bool]] = field(default_factory=list)
    _corrected: list[tuple[int, int, dict[str, str]]] = field(default_factory=list)

    @property
    def protocol(self) -> Protocol:
        return self.milestones[-1].protocol

    @property
    def state(self) -> Body:
        state: Body = self.milestones[-1].body["state"]
        return state

    @property
    def start(self) -> Body:
        return self.milestones[0].body

    def catch_up(self, pages: Pages) -> None:
        for entry in pages.since(self.count, self.digest):
            self.add(entry, entry.body)

    def add(self, entry: Entry, body: Body) -> None:
        if entry.kind in STATE_KINDS:
            protocol = Protocol(body["protocol"], self.path) if entry.kind in DESIGN_KINDS else self.protocol
            self.milestones.append(
                Milestone(entry.number, entry.time, entry.kind, body, protocol, len(self.participants))
            )
        elif entry.kind == "enrolment":
            self.places[entry.participant or ""] = len(self.participants)
            self.participants.append(
                Participant(
                    body["id"],
                    self.protocol.arms.index(body["arm"]),
                    body["period"],
                    entry.number,
                    entry.time,
                    self.state["shares"],
                    body["covariates"],
                    entry.topic,
                )
            )
        else:
            self._add_news(entry, body, self.places[entry.participant or ""])
        self.count, self.digest = entry.number, entry.digest

    def snapshot(self, through: int | None = None) -> Snapshot:
        """Those enrolled, and what was known of them, once this entry was in."""
        through = self.count if through is None else through
        size = bisect.bisect_right(self.participants, through, key=lambda participant: participant.number)
        if self._outcomes:
            self._outcome_table, self._outcomes = np.concatenate([self._outcome_table, self._outcomes]), []
        stated = self._outcome_table[self._outcome_table[:, 0] <= through][::-1]
        places, latest = np.unique(stated[:, 1].astype(np.int64), return_index=True)
        outcome, status, (withdrawn, excluded) = (
            np.full(size, np.nan),
            np.zeros(size),
            np.zeros((2, size), bool),
        )
        outcome[places], status[places] = stated[latest, 2], stated[latest, 3]
        for number, place, exclude in self._withdrawals:
            if number <= through:
                withdrawn[place], excluded[place] = True, exclude
        outcome[excluded], status[excluded] = np.nan, 0
        return Snapshot(through, outcome, status, withdrawn, excluded)

    def covariates(self, snapshot: Snapshot) -> list[dict[str, str]]:
        values = [participant.covariates for participant in self.participants[: len(snapshot.outcome)]]
        for number, place, corrected in self._corrected:
            if number <= snapshot.through:
                values[place] = values[place] | corrected
        return values

    def rows(self, protocol: Protocol, snapshot: Snapshot, columns: tuple[str, ...] = ()) -> "Rows":
        """The rows for a model that reads these columns. They always have the period."""
        from bayesbandit.core.data import Rows
        from bayesbandit.trial.design_data import period_labels

        design, people = protocol.design, self.participants[: len(snapshot.outcome)]
        levels = {"arm": design.arms, "period": period_labels(design)}
        levels |= {"outcome": design.outcome.levels} if design.outcome.levels else {}
        values: dict[str, Floats | Ints] = {"period": np.array([[p.period for p in people]], np.int64)}
        values |= {"status": snapshot.status[None]} if design.outcome.kind == "survival" else {}
        for name in columns:
            if name not in values:
                column, labels = self._covariate(protocol, snapshot, name)
                values[name] = column[None]
                levels |= {} if labels is None else {name: labels}
        return Rows(np.array([[p.arm for p in people]], np.int64), snapshot.outcome[None], values, levels)

    def _covariate(
        self, protocol: Protocol, snapshot: Snapshot, name: str
    ) -> tuple[Floats | Ints, tuple[str, ...] | None]:
        from bayesbandit.core.table import Table
        from bayesbandit.fitting.columns import Columns
        from bayesbandit.fitting.observations import read_covariate

        texts = [values.get(name, "") for values in self.covariates(snapshot)]
        if absent := [
            self.participants[place].id for place in np.flatnonzero(snapshot.known) if not texts[place]
        ]:
            raise InputError(
                f"The amended design needs {name!r}, which the ledger lacks for {listed(absent)}. "
                f"Give it with `bayesbandit trial correct --with {name}=VALUE`."
            )
        table = Table("The ledger's participants", (name,), (texts,), range(1, len(texts) + 1), decimal=".")
        labels = (name,) if protocol.covariates[name] == "label" else ()
        return read_covariate(table, Columns(labels=labels), name, None, snapshot.known)

    def _add_news(self, entry: Entry, body: Body, place: int) -> None:
        if "outcome" in body:
            value = np.nan if body["outcome"] is None else body["outcome"]
            self._outcomes.append((entry.number, place, value, body.get("status", 0.0)))
        if "covariates" in body:
            self._corrected.append((entry.number, place, body["covariates"]))
        if entry.kind == "withdrawal":
            self._withdrawals.append((entry.number, place, body["exclude_data"]))
        if entry.kind != "outcome":
            self.changes.append(entry)
