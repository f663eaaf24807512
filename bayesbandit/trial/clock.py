"""When each simulated participant arrives and settles, and when each look falls due.

A participant *settles* once the outcome is known or lost for good. Without an accrual rate, time is the count
of participants who have settled, and the design's `randomised` says how far enrolment runs ahead.
"""

import numpy as np

from bayesbandit.core.arrays import Floats, Ints, Mask
from bayesbandit.core.jit import kernel
from bayesbandit.core.seeds import Purpose
from bayesbandit.core.streams import Streams
from bayesbandit.trial.calendar_time import arrivals, delays
from bayesbandit.trial.design import Design
from bayesbandit.trial.world import World


class Clock:
    """Arrays are by (trial, participant), with a single row where all trials are alike."""

    def __init__(self, design: Design, world: World, streams: Streams) -> None:
        scenario, size = world.scenario, world.size
        self._looks, self.has_calendar = design.looks, scenario.accrual is not None
        self._triggers, self._enrolled = (
            design.looks.triggers,
            design.looks.enrolled if design.looks.counts else (),
        )
        self.arrival = np.arange(1.0, size + 1)[None]
        if scenario.accrual:
            self.arrival = arrivals(scenario.accrual, size, streams.at(Purpose.TIMING, 0))
        self.settles = self.arrival + delays(scenario.delay, size, streams.at(Purpose.TIMING, 1))
        self.lost: Mask | None = None
        self.censoring = np.full((1, size), scenario.follow_up or np.inf)
        if scenario.dropout:
            luck = streams.at(Purpose.TIMING, 2).uniform(size)
            if design.outcome.kind == "survival":
                # With exponential survival, this share of the control arm leaves before its event.
                mean = world.level[max(design.control_index, 0)] * (1 - scenario.dropout) / scenario.dropout
                self.censoring = np.minimum(self.censoring, -mean * np.log(luck))
            else:
                self.lost = luck < scenario.dropout
        self.depends_on_outcomes = bool(design.looks.events) or (
            design.outcome.kind == "survival" and self.has_calendar
        )
        if self.depends_on_outcomes:
            self._due_times = None
        elif self.lost is None and not (scenario.delay and scenario.delay.sd):
            self._due_times = self.settles
        else:
            self._due_times = np.sort(
                self.settles if self.lost is None else np.where(self.lost, np.inf, self.settles)
            )

    def due(self, look: int, trials: Ints, counted: Mask | None = None) -> tuple[Floats, Mask]:
        """The time of the look, and whether it is held. `counted` marks, of the first participants, those who count.

        An interim look that dropouts or a lack of events put out of reach is passed over. The last is held once
        everyone has settled.
        """
        if self._looks.times:
            return np.full(len(trials), self._triggers[look]), np.ones(len(trials), bool)
        rank = int(self._triggers[look]) - 1
        if self._due_times is not None:
            time = of_trials(self._due_times, trials, rank)
        else:
            assert counted is not None
            times = np.where(counted, self.settles[trials, : counted.shape[1]], np.inf)
            times.partition(rank, axis=1)
            time = times[:, rank].copy()
            if counted.shape[1] < self.settles.shape[1]:
                return time, np.isfinite(time)
        if (reached := np.isfinite(time)).all():
            return time, reached
        return np.where(reached, time, of_trials(self.settles, trials).max(axis=1)), reached | (
            look + 1 == len(self._triggers)
        )

    def enrolled_by(self, look: int, trials: Ints, time: Floats, so_far: Ints) -> Ints:
        size = self.arrival.shape[1]
        if not self.has_calendar:
            pending = self._enrolled[look] - int(self._triggers[look])
            return np.clip(time.astype(np.int64) + pending, so_far, size)
        return _arrived(self.arrival, trials, time)


def of_trials[A: (Floats, Mask)](values: A, trials: Ints, columns: slice | int = slice(None)) -> A:
    """Part of an array that may have one row for all trials."""
    if len(values) > 1:
        return values[trials, columns]
    return np.broadcast_to(values[0, columns], (len(trials), *values[0, columns].shape))


@kernel
def _arrived(arrival: Floats, trials: Ints, time: Floats) -> Ints:
    count = np.empty(len(trials), np.int64)
    for row, trial in enumerate(trials):
        count[row] = np.searchsorted(arrival[trial], time[row], side="right")
    return count
