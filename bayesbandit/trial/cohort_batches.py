"""Participants as counts: the cost of a trial does not depend on its size."""

import numpy as np

from bayesbandit.core.arrays import Floats, Ints, Mask
from bayesbandit.core.data import Summaries
from bayesbandit.core.seeds import Purpose
from bayesbandit.core.streams import Streams
from bayesbandit.trial.cohort import Cohort, with_latest_periods
from bayesbandit.trial.design import Design
from bayesbandit.trial.world import World


class BatchCohort(Cohort):
    """Draws the sufficient statistics of each batch between two counts at which something happens."""

    def __init__(
        self, design: Design, world: World, levels: Floats, streams: Streams, by_period: bool
    ) -> None:
        self._world, self._streams, self._by_period = world, streams, by_period
        self._levels = levels
        self._observed, self._enrolled = design.looks.counts, design.looks.enrolled
        self._boundaries = world.batch_ends([*self._observed, *self._enrolled])[::-1]
        self._look = self._size = 0
        self._running_totals: dict[int, Summaries] = {}

    def advance(self, look: int, shares: Floats) -> Mask:
        self._look = look
        while self._size < self._enrolled[look]:
            start, self._size = self._size, self._boundaries.pop()
            count = self._streams.at(Purpose.ASSIGNMENT, start).multinomial(self._size - start, shares)
            levels = self._world.batch_levels(self._levels, start, self._size)
            batch = self._world.law.draw_summaries(levels, count, self._streams.at(Purpose.OUTCOME, start))
            self._running_totals[self._size] = self._added(self._running_totals.get(start), batch)
        self._running_totals = {n: s for n, s in self._running_totals.items() if n >= self._observed[look]}
        return np.ones(len(shares), bool)

    def known(self) -> Summaries:
        return self._running_totals[self._observed[self._look]]

    def complete(self, rows: Ints) -> Summaries | None:
        return (
            None if self._size == self._observed[self._look] else self._running_totals[self._size].take(rows)
        )

    def totals(self, rows: Ints) -> tuple[Floats, Floats]:
        everyone = self._running_totals[self._size].take(rows)
        count = everyone.count.sum(axis=1) if self._by_period else everyone.count
        return count, everyone.total.reshape(len(rows), -1).sum(axis=1)

    def keep(self, rows: Ints) -> None:
        self._streams = self._streams.take(rows)
        self._levels = self._levels.take(rows, axis=0) if self._world.priors else self._levels
        needed = min(self._observed[self._look] + 1, self._size)
        self._running_totals = {n: s.take(rows) for n, s in self._running_totals.items() if n >= needed}

    def _added(self, earlier: Summaries | None, batch: Summaries) -> Summaries:
        if self._by_period:
            return with_latest_periods(earlier, Summaries.by_period([batch]), self._look)
        return batch if earlier is None else earlier + batch
