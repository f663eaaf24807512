"""Running a chunk of trials, look by look."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bayesbandit.core.arrays import Floats, Ints, Mask
from bayesbandit.core.data import Data
from bayesbandit.core.model import Model
from bayesbandit.core.posterior import Posterior
from bayesbandit.core.runner import Arrays
from bayesbandit.core.seeds import Purpose
from bayesbandit.core.streams import Streams
from bayesbandit.trial.cohort import Cohort
from bayesbandit.trial.cohort_batches import BatchCohort
from bayesbandit.trial.design import Design
from bayesbandit.trial.look import starting_state, take_look
from bayesbandit.trial.look_in_progress import any_arm
from bayesbandit.trial.modelling import fit_for_look, information, needs_periods
from bayesbandit.trial.state import Decision, Fate, Stop, TrialState
from bayesbandit.trial.stopping import prob_beats_bar
from bayesbandit.trial.timetable import has_timetable
from bayesbandit.trial.world import World

_CELLS_IN_A_CHUNK = 16_000
_PARTICIPANTS_IN_A_CHUNK = 1_000_000
_MOST_FITS_AT_ONCE = 256


@dataclass(frozen=True, eq=False)
class Step:
    """One look of the trials that were still running. It is valid until the next step is asked for."""

    trials: Ints
    cohort: Cohort
    streams: Streams
    observed: Floats
    posterior: Posterior
    decision: Decision
    before: TrialState
    after: TrialState


@dataclass(frozen=True, eq=False)
class TrialJob:
    """One scenario of one design, as a `core.runner.Job`."""

    design: Design
    model: Model
    world: World
    seed: int
    one_by_one: bool = False
    """Simulate each participant even where whole batches could be drawn."""

    @property
    def label(self) -> str:
        return self.world.name

    @property
    def compiles(self) -> bool:
        return self.model.needs == "rows"

    @property
    def in_batches(self) -> bool:
        plain = not (self.one_by_one or self.design.allocation.blocks or self.model.needs == "rows")
        return (
            plain
            and self.world.uniform_participants
            and has_timetable(self.design, self.world.scenario)
            and self.design.outcome.kind in ("binary", "normal", "count")
        )

    @property
    def chunk_size(self) -> int:
        """Large enough to hide the interpreter's cost, and small enough to stay in the processor's cache."""
        design = self.design
        periods = 1 + len(design.looks) // 64 if design.uses_periods else 1
        size = _CELLS_IN_A_CHUNK // (len(design.arms) * periods)
        if not self.in_batches:
            copies = len(design.arms) if self.world.scenario.source else 1
            size = min(size, _PARTICIPANTS_IN_A_CHUNK // (design.looks.size * copies))
        return max(min(size, _MOST_FITS_AT_ONCE if self.compiles else 2500), 1)

    def steps(self, first: int, count: int) -> Iterator[Step]:
        design, streams = self.design, Streams.of(self.seed, count, first)
        cohort, state = self._cohort(streams), starting_state(design, count)
        trials, posterior = np.arange(count), None
        for look in range(len(design.looks)):
            held = cohort.advance(look, state.shares)
            data, streams = cohort.known(), streams.at(Purpose.INFERENCE, look)
            posterior, observed = self._fit(data, streams, posterior, look, state.active), information(data)
            decision, after = take_look(design, state, posterior, observed, held)
            yield Step(trials, cohort, streams, observed, posterior, decision, state, after)
            state, running = after, np.flatnonzero(after.stop == Stop.RUNNING)
            if not len(running):
                return
            if len(running) < len(trials):
                trials, state, streams = trials[running], state.take(running), streams.take(running)
                posterior = posterior.take(running) if self.compiles else None
                cohort.keep(running)

    def run(self, first: int, count: int) -> Arrays:
        """One row a trial, and one row of sums by look for the whole chunk."""
        arms, looks = len(self.design.arms), len(self.design.looks)
        truth = self.world.truth(self.world.levels(Streams.of(self.seed, count, first)))
        out: Arrays = {"truth": truth} if self.world.priors else {}
        out |= {"failed_fits": np.zeros(count, np.int16), "running": np.zeros((1, looks))}
        out["share_sums"] = np.zeros((1, looks, arms))
        if against_control := self.design.stopping.equivalence and self.design.control is not None:
            out["equivalent_to"] = np.full((count, arms), -1, np.int16)
        for look, step in enumerate(self.steps(first, count)):
            if against_control:
                rows, equivalent = np.nonzero(step.decision.verdict == Fate.EQUIVALENT)
                out["equivalent_to"][step.trials[rows], equivalent] = step.after.control[rows]
            out["failed_fits"][step.trials] += step.posterior.failed
            out["running"][0, look] = len(step.trials)
            out["share_sums"][0, look] = np.ones(len(step.trials)) @ step.before.shares
            if len(ended := np.flatnonzero(step.after.stop != Stop.RUNNING)):
                trials = step.trials[ended]
                for name, values in self._ending(
                    step, ended, truth[trials] if self.world.priors else truth
                ).items():
                    if name not in out:
                        out[name] = np.zeros((count, *values.shape[1:]), values.dtype)
                    out[name][trials] = values + out[name][trials] if name == "failed_fits" else values
        return out

    def _cohort(self, streams: Streams) -> Cohort:
        levels, by_period = self.world.levels(streams), needs_periods(self.design, self.model)
        if self.in_batches:
            return BatchCohort(self.design, self.world, levels, streams, by_period)
        from bayesbandit.trial.cohort_rows import RowCohort

        return RowCohort(self.design, self.model, self.world, levels, streams, by_period)

    def _fit(
        self, data: Data, streams: Streams, previous: Posterior | None, look: int, active: Mask
    ) -> Posterior:
        return fit_for_look(self.design, self.model, data, streams, "simulation", previous, look, active)

    def _ending(self, step: Step, rows: Ints, truth: Floats) -> Arrays:
        """What is kept of the trials that end at this look, with the analysis of everyone randomised."""
        state, posterior = step.after.take(rows), step.posterior.take(rows)
        failed = np.zeros(len(rows), np.int16)
        if (everyone := step.cohort.complete(rows)) is not None:
            streams = step.streams.take(rows).at(Purpose.INFERENCE, len(self.design.looks))
            posterior = self._fit(
                everyone, streams, posterior, step.before.looks_taken, step.before.active[rows]
            )
            failed += posterior.failed
        count, total = step.cohort.totals(rows)
        usable = posterior.proper & ~posterior.failed[:, None] & (count > 0)
        below, time = posterior.cdf(truth), step.cohort.time()
        return ({} if time is None else {"duration": time[rows]}) | {
            "looks": np.full(len(rows), state.looks_taken, np.int16),
            "stop": state.stop,
            "selected": state.selected,
            "fate": state.fate,
            "dropped": state.dropped,
            "size": count.astype(np.int32),
            "mean_outcome": total / np.maximum(count @ np.ones(count.shape[1]), 1),
            "error": np.where(usable, posterior.mean() - truth, np.nan),
            "covered": (below >= 0.025) & (below <= 0.975),
            "final_probability": self._final_probability(step, rows, state, posterior).astype(np.float32),
            "failed_fits": failed,
        }

    def _final_probability(self, step: Step, rows: Ints, state: TrialState, posterior: Posterior) -> Floats:
        """For a selected arm that was declared superior: the same probability again, on everyone randomised."""
        design, won = self.design, (state.selected >= 0) & ~posterior.failed
        winner = (
            (np.arange(len(design.arms)) == state.selected[:, None])
            & (state.fate == Fate.SUPERIOR)
            & won[:, None]
        )
        won = any_arm(winner)
        if not won.any():
            return np.full(len(rows), np.nan)
        if design.stopping.bar is not None:
            chance = prob_beats_bar(design, posterior)
        elif design.control is None:
            chance = posterior.prob_best(step.before.active[rows] & won[:, None], design.sign)
        else:
            chance = posterior.prob_benefit(
                winner, np.full(len(rows), design.control_index), 0.0, design.sign
            )
        return np.where(won, chance[np.arange(len(rows)), state.selected], np.nan)
