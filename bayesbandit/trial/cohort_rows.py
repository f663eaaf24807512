"""Participants one by one, for models that need rows and for scenarios in which participants differ."""

import numpy as np

from bayesbandit.core.arrays import Floats, Ints, Mask
from bayesbandit.core.data import Data, Rows, Summaries
from bayesbandit.core.jit import kernel
from bayesbandit.core.model import Model
from bayesbandit.core.streams import Streams
from bayesbandit.trial.clock import Clock, of_trials
from bayesbandit.trial.cohort import Cohort, with_latest_periods
from bayesbandit.trial.design import Design
from bayesbandit.trial.design_data import period_labels
from bayesbandit.trial.population import Population, Values
from bayesbandit.trial.randomiser import Randomiser
from bayesbandit.trial.world import World


class RowCohort(Cohort):
    """Arrays are by (trial, participant) and keep ended trials; each look touches only a window of columns."""

    def __init__(
        self, design: Design, model: Model, world: World, levels: Floats, streams: Streams, by_period: bool
    ) -> None:
        self._design, self._model, self._by_period = design, model, by_period
        self._survival = design.outcome.kind == "survival"
        self._clock = Clock(design, world, streams)
        self._population = Population(design, world, levels, streams, self._clock.arrival)
        self._randomiser = Randomiser(design, self._population, streams)
        shape = len(streams), world.size
        self.arm, self.outcome = np.zeros(shape, np.int16), np.zeros(shape)
        self._columns: Values = dict(self._population.covariates)
        self._columns |= {"period": np.zeros(shape, np.int16)} if by_period else {}
        self._levels = self._population.labels | {"arm": design.arms}
        self._levels |= {"period": period_labels(design)} if by_period else {}
        self._levels |= {"outcome": design.outcome.levels} if design.outcome.levels else {}
        self._trials: Ints = np.arange(shape[0])
        self._enrolled: Ints = np.zeros(shape[0], np.int64)
        self._time: Floats = np.zeros(shape[0])
        self._known = Summaries.zeros(shape[0], *([0] if by_period else []), len(design.arms))
        self._first_pending = self._look = 0

    def advance(self, look: int, shares: Floats) -> Mask:
        clock, before, earlier, self._look = self._clock, self._enrolled, self._time, look
        self._time, held = (
            self._try_ahead(look, shares) if clock.depends_on_outcomes else clock.due(look, self._trials)
        )
        enrolled = clock.enrolled_by(look, self._trials, self._time, before)
        if not clock.depends_on_outcomes or self._design.allocation.blocks:
            self._enrol(look, shares, enrolled)
        self._enrolled = enrolled
        if self._model.needs != "rows":
            self._known = self._added(self._known, np.arange(len(before)), earlier, self._time, move_on=True)
        return held

    def known(self) -> Data:
        return (
            self._rows(np.arange(len(self._trials)), self._time)
            if self._model.needs == "rows"
            else self._known
        )

    def complete(self, rows: Ints) -> Data | None:
        if self._clock.has_calendar:
            # Follow-up of survival ends with the trial.
            if self._survival:
                return None
        elif (self._enrolled[rows] == self._time[rows]).all():
            return None
        forever = np.full(len(rows), np.inf)
        if self._model.needs == "rows":
            return self._rows(rows, forever)
        return self._added(self._known.take(rows), rows, self._time[rows], forever)

    def totals(self, rows: Ints) -> tuple[Floats, Floats]:
        count, total = _totals(
            self.arm, self.outcome, self._trials[rows], self._enrolled[rows], len(self._design.arms)
        )
        return count, total

    def keep(self, rows: Ints) -> None:
        self._trials, self._enrolled, self._time = self._trials[rows], self._enrolled[rows], self._time[rows]
        self._known = self._known.take(rows)

    def time(self) -> Floats | None:
        return self._time if self._clock.has_calendar else None

    def _enrol(self, look: int, shares: Floats, upto: Ints, for_good: bool = True) -> None:
        trials, start, stop = self._trials, int(self._enrolled.min()), int(upto.max())
        if stop <= start:
            return
        cells = trials, slice(start, stop)
        arm = self._randomiser.assign(trials, shares, self._enrolled, upto, for_good)
        period: Ints | int = look
        if self._enrolled.max() > start:
            fresh = np.arange(start, stop) >= self._enrolled[:, None]
            arm = np.where(fresh, arm, self.arm[cells])
            period = np.where(fresh, look, self._columns["period"][cells]) if self._by_period else look
        # An outcome depends only on the arm and the participant, so drawing it again changes nothing.
        self.arm[cells] = arm
        self.outcome[cells], brought = self._population.outcomes(trials, arm, start)
        for name, values in brought.items():
            if name not in self._columns:
                self._columns[name] = np.zeros(self.arm.shape, values.dtype.str)
            self._columns[name][cells] = values
        if self._by_period:
            self._columns["period"][cells] = period
        if self._survival and self._clock.has_calendar:
            followed = np.minimum(self.outcome[cells], of_trials(self._clock.censoring, *cells))
            self._clock.settles[cells] = self._clock.arrival[cells] + followed

    def _try_ahead(self, look: int, shares: Floats) -> tuple[Floats, Mask]:
        """Where the look's time depends on outcomes to come, assign ahead until the look falls before the rest.

        Those who turn out to arrive after the look are assigned again by the next shares.
        """
        size, reach = self.arm.shape[1], int(self._enrolled.max())
        step = (
            max(size // len(self._design.looks), int(self._design.looks.triggers[look]) - reach) * 5 // 4 + 1
        )
        while True:
            reach, step = min(reach + step, size), 2 * step
            self._enrol(look, shares, np.full_like(self._enrolled, reach), for_good=False)
            time, held = self._clock.due(look, self._trials, self._counted(slice(reach)))
            if reach == size or (time < self._clock.arrival[self._trials, reach]).all():
                return time, held

    def _counted(self, window: slice) -> Mask:
        """The participants who count toward a look: those with an event, or with a known outcome."""
        trials, clock = self._trials, self._clock
        if not self._design.looks.events:
            return np.ones((len(trials), window.stop), bool)
        if self._survival:
            return self._has_event(trials, window)
        event: Mask = self.outcome[trials, window] == 1
        return event if clock.lost is None else event & ~clock.lost[trials, window]

    def _has_event(self, trials: Ints, window: slice) -> Mask:
        event = self.outcome[trials, window] <= of_trials(self._clock.censoring, trials, window)
        return event & (self._columns["status"][trials, window] == 1) if "status" in self._columns else event

    def _rows(self, rows: Ints, time: Floats) -> Rows:
        """The rows as they stand at this time, with NaN for outcomes that are pending or lost."""
        trials, clock, enrolled = self._trials[rows], self._clock, self._enrolled[rows]
        window = slice(0, int(enrolled.max() if clock.has_calendar else np.minimum(enrolled, time).max()))
        present = np.arange(window.stop) < enrolled[:, None]
        settled = of_trials(clock.settles, trials, window) <= time[:, None]
        outcome = self.outcome[trials, window]
        names = {*self._model.columns, *(["period"] if self._by_period else [])} - {"status"}
        columns = {name: self._columns[name][trials, window] for name in sorted(names)}
        if self._survival:
            columns["status"] = (self._has_event(trials, window) & settled).astype(float)
            outcome = np.minimum(outcome, of_trials(clock.censoring, trials, window))
            if clock.has_calendar:
                outcome = np.where(settled, outcome, time[:, None] - clock.arrival[trials, window])
                settled = outcome > 0
        elif clock.lost is not None:
            settled &= ~clock.lost[trials, window]
        return Rows(
            self.arm[trials, window], np.where(present & settled, outcome, np.nan), columns, self._levels
        )

    def _added(
        self, known: Summaries, rows: Ints, after: Floats, until: Floats, move_on: bool = False
    ) -> Summaries:
        """What is known, with the participants who settle between these times."""
        trials, clock, enrolled = self._trials[rows], self._clock, self._enrolled[rows]
        window = slice(self._first_pending, max(int(enrolled.max()), self._first_pending))
        settles = of_trials(clock.settles, trials, window)
        settled = settles <= until[:, None]
        if move_on:
            self._first_pending += int(np.append(settled.all(axis=0), False).argmin())
        wanted = (
            settled & (settles > after[:, None]) & (np.arange(window.start, window.stop) < enrolled[:, None])
        )
        if clock.lost is not None:
            wanted &= ~clock.lost[trials, window]
        arm, outcome = self.arm[trials, window], np.where(wanted, self.outcome[trials, window], np.nan)
        if not self._by_period:
            return known + Rows(arm, outcome, levels=self._levels).summaries()
        period = self._columns["period"][trials, window]
        first = int(period.min(initial=self._look))
        levels = self._levels | {"period": self._levels["period"][first : self._look + 1]}
        latest = Rows(arm, outcome, {"period": period - first}, levels).summaries_by("period")
        return with_latest_periods(known, latest, first)


@kernel
def _totals(arm: Ints, outcome: Floats, trials: Ints, enrolled: Ints, arms: int) -> tuple[Floats, Floats]:
    count, total = np.zeros((len(trials), arms)), np.zeros(len(trials))
    for row, trial in enumerate(trials):
        for participant in range(enrolled[row]):
            count[row, arm[trial, participant]] += 1
            total[row] += outcome[trial, participant]
    return count, total
