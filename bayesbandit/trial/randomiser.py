"""Assigning simulated participants: independently, or in stratified permuted blocks."""

import numpy as np

from bayesbandit.core.arrays import Floats, Ints
from bayesbandit.core.assignment import assign
from bayesbandit.core.seeds import Purpose
from bayesbandit.core.streams import Streams
from bayesbandit.trial.blocks import assign_in_blocks
from bayesbandit.trial.design import Design
from bayesbandit.trial.population import Population


class Randomiser:
    """Participant i of a trial is assigned by number i of its assignment stream."""

    def __init__(self, design: Design, population: Population, streams: Streams) -> None:
        self._streams, self._block = streams.at(Purpose.ASSIGNMENT), design.allocation.blocks
        if self._block:
            self._stratum: Ints = np.zeros((len(streams), design.looks.size), np.int64)
            strata = 1
            for name in design.allocation.strata:
                labels = len(population.labels.get(name, (0, 1)))
                self._stratum, strata = (
                    self._stratum * labels + population.covariates[name].astype(int),
                    strata * labels,
                )
            if strata > design.looks.size:
                strata = design.looks.size
                self._stratum = np.array([np.unique(row, return_inverse=True)[1] for row in self._stratum])
            self._owed = np.zeros((len(streams), strata, len(design.arms)))
            self._placed = np.zeros((len(streams), strata), np.int64)

    def assign(self, trials: Ints, shares: Floats, first: Ints, last: Ints, for_good: bool = True) -> Ints:
        """Arms for the window from the least `first` to the greatest `last`; each trial's own range counts."""
        start, stop = int(first.min()), int(last.max())
        uniform = self._streams.take(trials).uniform(stop - start, start)
        if not self._block:
            return assign(shares, uniform)
        owed, placed, stratum = self._owed[trials], self._placed[trials], self._stratum[trials, start:stop]
        uniform = np.ascontiguousarray(uniform)
        arm = assign_in_blocks(
            shares, uniform, stratum, first - start, last - start, self._block, owed, placed
        )
        if for_good:
            self._owed[trials], self._placed[trials] = owed, placed
        return arm
