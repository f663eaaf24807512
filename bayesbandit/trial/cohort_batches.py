"""Participants as counts: the cost of a trial does not depend on its size."""

import itertools

import numpy as np

from bayesbandit.core.arrays import Floats, Ints, Mask
from bayesbandit.core.data import Summaries
from bayesbandit.core.seeds import Purpose
from bayesbandit.core.streams import Streams
from bayesbandit.trial.cohort import Cohort, with_latest_periods
from bayesbandit.trial.design import Design
from bayesbandit.trial.sections import MOST_LOOKS, MOST_PARTICIPANTS
from bayesbandit.trial.timetable import timetable_of
from bayesbandit.trial.world import World

_NEVER = MOST_LOOKS + 1


class BatchCohort(Cohort):
    """Draws the sufficient statistics of each batch that is randomised in one period and known at one look."""

    def __init__(
        self, design: Design, world: World, levels: Floats, streams: Streams, by_period: bool
    ) -> None:
        self._world, self._levels, self._streams, self._by_period = world, levels, streams, by_period
        self._table, self._look = timetable_of(design, world.scenario, streams), 0
        self._known: Summaries | None = None
        self._lost: Summaries | None = None
        self._pending: dict[tuple[int, int], Summaries] = {}
        """By period, and the look at which they become known."""

    def advance(self, look: int, shares: Floats) -> Mask:
        table, self._look, looks = self._table, look, self._table.known.shape[1]
        start, end = table.enrolled[:, look - 1] * (look > 0), table.enrolled[:, look]
        if self._world.scenario.dropout:
            lost = table.lost[:, look] - table.lost[:, look - 1] * (look > 0)
            batch = self._draw(lost, shares, start, end, self._step(_NEVER, 0))
            self._lost = batch if self._lost is None else self._lost + batch
        for due in range(look, looks + 1):
            stop = np.clip(table.known[:, due], start, end) if due < looks else end
            if due == look or (stop > start).any():
                self._pending[look, due] = self._between(start, stop, shares, due)
            if ((start := stop) == end).all():
                break
        for period, due in [key for key in self._pending if key[1] == look]:
            self._known = self._added(self._known, self._pending.pop((period, due)), period)
        return np.broadcast_to(table.held[:, look], len(shares))

    def known(self) -> Summaries:
        assert self._known is not None
        return self._known

    def complete(self, rows: Ints) -> Summaries | None:
        if not self._pending:
            return None
        everyone = self.known().take(rows)
        for (period, _), batch in self._pending.items():
            everyone = self._added(everyone, batch.take(rows), period)
        return everyone

    def totals(self, rows: Ints) -> tuple[Floats, Floats]:
        parts = [part for part in (self._known, self._lost, *self._pending.values()) if part is not None]
        shape = len(rows), -1, self._levels.shape[1]
        count = sum(part.count[rows].reshape(shape).sum(axis=1) for part in parts)
        return np.asarray(count), np.asarray(
            sum(p.total[rows].reshape(shape).sum(axis=(1, 2)) for p in parts)
        )

    def keep(self, rows: Ints) -> None:
        self._streams, self._known = self._streams.take(rows), self.known().take(rows)
        self._levels = self._levels.take(rows, axis=0) if self._world.priors else self._levels
        self._table = self._table.take(rows) if self._table.random else self._table
        self._lost = None if self._lost is None else self._lost.take(rows)
        self._pending = {key: batch.take(rows) for key, batch in self._pending.items()}

    def time(self) -> Floats | None:
        return None if self._table.time is None else self._table.time[:, self._look]

    def _between(self, start: Floats, stop: Floats, shares: Floats, due: int) -> Summaries:
        """In several pieces where the drift calls for it."""
        cuts = np.rint(self._world.drift_cuts * (1 - self._world.scenario.dropout))
        first, last = np.searchsorted(cuts, start.min(), side="right"), np.searchsorted(cuts, stop.max())
        edges = [start, *(np.clip(cut, start, stop) for cut in cuts[first:last]), stop]
        pieces = []
        for piece, (low, high) in enumerate(itertools.pairwise(edges), int(first)):
            step = self._step(due, piece) if self._table.random else int(low[0])
            pieces.append(self._draw(high - low, shares, low, high, step))
        return sum(pieces[1:], pieces[0])

    def _draw(self, size: Floats, shares: Floats, start: Floats, stop: Floats, step: int) -> Summaries:
        world, staying = self._world, 1 - self._world.scenario.dropout
        count = self._streams.at(Purpose.ASSIGNMENT, step).multinomial(size, shares)
        levels = world.batch_levels(self._levels, start / staying, stop / staying)
        return world.law.draw_summaries(levels, count, self._streams.at(Purpose.OUTCOME, step))

    def _step(self, due: int, piece: int) -> int:
        """Names a batch's random numbers where its first participant differs from trial to trial."""
        return (self._look * (_NEVER + 1) + due) * MOST_PARTICIPANTS + piece

    def _added(self, earlier: Summaries | None, batch: Summaries, period: int) -> Summaries:
        if self._by_period:
            return with_latest_periods(earlier, Summaries.by_period([batch]), period)
        return batch if earlier is None else earlier + batch
