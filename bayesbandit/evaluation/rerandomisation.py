"""A re-randomisation test that replays a trial's design.

If the arms make no difference to anyone, each participant's outcome is the same on every arm. So the trial can
be run again, with the same people in the same order and the same outcomes known at each look, and only the
assignments drawn afresh. Drift stays in the outcomes and adaptation in the replay, so the test is exact.

A replay that would outlast the real trial has no participants left. Trials are therefore ordered by stage, as in
group-sequential inference, which never needs them: an earlier claim of superiority is more extreme, an earlier
stop without one is less, and within a stage the period-stratified score decides.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesbandit.core.arrays import Floats, Ints, Mask
from bayesbandit.core.assignment import assign
from bayesbandit.core.data import Data, Rows, Summaries
from bayesbandit.core.model import Model
from bayesbandit.core.seeds import Purpose
from bayesbandit.core.streams import Streams
from bayesbandit.evaluation.stratified import largest_z
from bayesbandit.trial.blocks import assign_in_blocks
from bayesbandit.trial.design import Design
from bayesbandit.trial.look import starting_state, take_look
from bayesbandit.trial.modelling import fit_for_look, information, needs_periods
from bayesbandit.trial.state import Fate, Stop, TrialState

MOST_REPLICATES = 1_000_000
CELLS_AT_ONCE = 4_000_000
_MOST_FITS_AT_ONCE = 256
# A rehearsal may have the same seed, and its own numbers must not come up again.
FIRST_REPLICATE = 2**62 + 1


@dataclass(frozen=True)
class Rerandomisation:
    """Of the hypothesis that the arm makes no difference to any participant's outcome."""

    p_value: float
    mcse: float
    replicates: int
    one_sided: bool
    """With a control, only an arm that does better counts as evidence."""

    @classmethod
    def of(cls, as_extreme: int, replicates: int, one_sided: bool) -> "Rerandomisation":
        """The real trial counts as one of the replays, which keeps the level for any number of them."""
        p_value = (1 + as_extreme) / (1 + replicates)
        return cls(p_value, float(np.sqrt(p_value * (1 - p_value) / replicates)), replicates, one_sided)


@dataclass(frozen=True, eq=False)
class Stage:
    """Participants randomised up to a look, and that look."""

    design: Design
    model: Model
    enrolled: int
    """In all, by the end of the stage."""
    known: Callable[[], Rows] | None = None
    """Gives the rows that the look saw. None for the participants since the last look."""
    after: TrialState | None = None
    """What the real look left."""
    passed: int = 0
    """Looks that were passed over first."""


@dataclass(frozen=True, eq=False)
class Course:
    """What happened in a trial. Arrays are by participant, in order of enrolment."""

    first: Design
    """The design under which the first participant was randomised."""
    stages: Sequence[Stage]
    arm: Ints
    score: Floats
    """The outcome, or what stands for it in the statistic. NaN where it is missing."""
    stratum: Ints
    block: Ints
    """The size of each participant's permuted block, and 0 without."""


def rerandomise(course: Course, replicates: int, seed: int) -> Rerandomisation:
    claims = [stage.after is not None and bool(_claims(stage.after)[0]) for stage in course.stages]
    stages = course.stages[: claims.index(True) + 1] if any(claims) else course.stages
    course, design = replace(course, stages=stages), stages[-1].design
    rank = _rank(stages[-1].after or starting_state(design), len(stages) - 1, len(stages))[0]
    observed = statistic(course, course.arm[None, : stages[-1].enrolled])[0]
    sampled = any(stage.model.needs == "rows" for stage in stages)
    size = max(CELLS_AT_ONCE // max(stages[-1].enrolled, len(design.looks) * len(design.arms)), 1)
    size, as_extreme = min(size, _MOST_FITS_AT_ONCE) if sampled else size, 0
    for first in range(0, replicates, size):
        arm, ranks = _replay(course, Streams.of(seed, min(size, replicates - first), FIRST_REPLICATE + first))
        tied = statistic(course, arm[ranks == rank])
        as_extreme += int((ranks > rank).sum() + at_least(tied, observed).sum())
    return Rerandomisation.of(as_extreme, replicates, design.control is not None)


def statistic(course: Course, arm: Ints) -> Floats:
    design, ends = course.stages[-1].design, [stage.enrolled for stage in course.stages]
    period = np.searchsorted(ends, np.arange(ends[-1]), side="right")
    by_period = period_summaries(arm, course.score[: ends[-1]], period, len(design.arms))
    return largest_z(by_period, design.control_index, design.sign)


def period_summaries(arm: Ints, score: Floats, period: Ints, arms: int) -> Summaries:
    """Of standardised scores, so that ties can be told from rounding in any units."""
    known = score[~np.isnan(score)]
    centred = (score - known.mean()) / (known.std() or 1.0) if len(known) else score
    levels = {"arm": ("",) * arms, "period": ("",) * (int(period.max(initial=0)) + 1)}
    rows = Rows(arm, np.broadcast_to(centred, arm.shape), {"period": period[None]}, levels)
    return rows.summaries_by("period")


def at_least(values: Floats, observed: float) -> Mask:
    return values >= observed - 1e-9


def _claims(state: TrialState) -> Mask:
    return np.asarray((state.fate == Fate.SUPERIOR).any(axis=1))


def _rank(state: TrialState, stage: int, stages: int) -> Ints:
    """Higher is more extreme. Trials that are still running rank between the stops and the claims."""
    return np.where(_claims(state), 2 * stages - stage, np.where(state.stop == Stop.RUNNING, stages, stage))


def _replay(course: Course, streams: Streams) -> tuple[Ints, Ints]:
    """Arms by (replicate, participant), and each replicate's rank."""
    stages, count = course.stages, len(streams)
    arms, strata = len(stages[-1].design.arms), int(course.stratum.max(initial=0)) + 1
    arm, ranks = np.zeros((count, stages[-1].enrolled), np.int16), np.zeros(count, np.int64)
    owed, placed = np.zeros((count, strata, arms)), np.zeros((count, strata), np.int64)
    state, tally, start, done = starting_state(course.first, count), _Tally(), 0, np.zeros(count, bool)
    for number, stage in enumerate(stages):
        # Replays that are decided go on being assigned, to keep the arrays whole, and are then ignored.
        shares = np.where(done[:, None], np.arange(arms) == 0, _widened(state, arms).shares)
        changes = start + 1 + np.flatnonzero(np.diff(course.block[start : stage.enrolled]))
        for low, high in zip([start, *changes], [*changes, stage.enrolled], strict=True):
            if high > low:
                uniform = np.ascontiguousarray(streams.at(Purpose.ASSIGNMENT).uniform(high - low, low))
                arm[:, low:high] = _assigned(course, shares, uniform, slice(low, high), owed, placed)
        if stage.known is not None:
            state = _look(stage, _widened(state, len(stage.design.arms)), tally.of(stage, arm), streams)
        ranks = np.where(done, ranks, _rank(state, number, len(stages)))
        start, done = stage.enrolled, done | _claims(state) | (state.stop != Stop.RUNNING)
        if done.all():
            break
    return arm, ranks


def _assigned(
    course: Course, shares: Floats, uniform: Floats, window: slice, owed: Floats, placed: Ints
) -> Ints:
    if not (size := int(course.block[window.start])):
        return assign(shares, uniform)
    first, stratum = np.zeros(len(shares), np.int64), np.tile(course.stratum[window], (len(shares), 1))
    return assign_in_blocks(shares, uniform, stratum, first, first + uniform.shape[1], size, owed, placed)


def _look(stage: Stage, state: TrialState, data: Data, streams: Streams) -> TrialState:
    look, observed = state.looks_taken + stage.passed, information(data)
    inference = streams.at(Purpose.INFERENCE, look)
    posterior = fit_for_look(
        stage.design, stage.model, data, inference, "simulation", look=look, active=state.active
    )
    for _ in range(stage.passed):
        state = take_look(stage.design, state, posterior, observed, np.zeros(len(streams), bool))[1]
    return take_look(stage.design, state, posterior, observed)[1]


def _widened(state: TrialState, arms: int) -> TrialState:
    """With slots for the arms that an amendment added."""
    more = ((0, 0), (0, arms - state.shares.shape[1]))
    names = ("active", "fate", "dropped", "shares") if more[1][1] else ()
    padded: dict[str, Any] = {name: np.pad(getattr(state, name), more) for name in names}
    return replace(state, **padded)


class _Tally:
    """The replays' data at each look. Summaries take in only the new outcomes, unless old ones were corrected."""

    def __init__(self) -> None:
        self._design: Design | None = None
        self._seen: Floats = np.zeros(0)
        self._summaries = Summaries.zeros(0)

    def of(self, stage: Stage, arm: Ints) -> Data:
        assert stage.known is not None
        rows = stage.known()
        outcome = rows.outcome[0]
        if stage.model.needs == "rows":
            return _with_arms(rows, arm, np.arange(len(outcome)))
        seen = np.pad(self._seen, (0, len(outcome) - len(self._seen)), constant_values=np.nan)
        adds = self._design is stage.design and bool(((seen == outcome) | np.isnan(seen)).all())
        new = _with_arms(rows, arm, np.flatnonzero(~np.isnan(outcome) & (np.isnan(seen) | (not adds))))
        summaries = (
            new.summaries_by("period") if needs_periods(stage.design, stage.model) else new.summaries()
        )
        self._design, self._seen = stage.design, outcome
        self._summaries = self._summaries + summaries if adds else summaries
        return self._summaries


def _with_arms(rows: Rows, arm: Ints, places: Ints) -> Rows:
    """These of one replicate's rows, under every replay's assignments."""
    columns = {name: values[:, places].repeat(len(arm), axis=0) for name, values in rows.columns.items()}
    return Rows(
        arm.take(places, axis=1), rows.outcome[:, places].repeat(len(arm), axis=0), columns, rows.levels
    )
