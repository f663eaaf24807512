"""Tuning a design's thresholds to a type I error, and its size to a power."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bayesbandit.core.checks import check_count
from bayesbandit.core.errors import DesignError, InputError, suggest
from bayesbandit.core.model import Model
from bayesbandit.core.runner import Runner
from bayesbandit.core.seeds import resolve_seed
from bayesbandit.core.table_files import read_text
from bayesbandit.trial.calibration_nulls import Null, figures_of, nulls_for, power_figure
from bayesbandit.trial.calibration_result import Calibration, Check, OutOfReach
from bayesbandit.trial.calibration_search import Found, Search, precision_of, replicates_for
from bayesbandit.trial.calibration_thresholds import (
    LOOSEST,
    STRICTEST,
    check_chance,
    check_level,
    dial_of,
    usual_level,
    with_dial,
)
from bayesbandit.trial.characteristics import Truth
from bayesbandit.trial.design import Design, DesignSource, as_design
from bayesbandit.trial.engine import TrialJob
from bayesbandit.trial.modelling import model_for
from bayesbandit.trial.sample_size import resized, smallest_size
from bayesbandit.trial.sections import MOST_PARTICIPANTS
from bayesbandit.trial.study import cases_of
from bayesbandit.trial.world_building import build_world

MOST_REPLICATES = 5_000_000
_MOST_CONFIRMATIONS = 8
_DEFAULT_GROWTH = 20
# How the probit of a chance moves with the dial, and with the log of the size, in a trial with one look.
_ERROR_SLOPE, _POWER_SLOPE = 1.0, 1.6


def calibrate(
    design: DesignSource,
    type_one_error: float | None = None,
    *,
    power: float | None = None,
    null_rates: Sequence[float] | None = None,
    drift: bool = False,
    binding_futility: bool = False,
    scenario: str | None = None,
    max_size: int | None = None,
    precision: float | None = None,
    replicates: int | None = None,
    seed: int | None = None,
    workers: int | None = None,
    runner: Runner | None = None,
) -> Calibration:
    """Find the thresholds that hold a type I error in the worst of several nulls, and confirm them on a fresh seed.

    The error is 0.025 by default with a control or a bar, and 0.05 otherwise. `drift` adds the nulls under
    drift. With `power`, the looks are also scaled to the smallest maximum size that reaches it in `scenario`,
    the first by default. `precision` is the half-width of the error's 95% interval; or give `replicates`.
    Raises `OutOfReach` where no threshold, or no size up to `max_size`, will do.
    """
    original, seed = as_design(design), resolve_seed(seed)
    cases_of(original)
    name = next(iter(original.scenarios)) if scenario is None else scenario
    if name not in original.scenarios:
        raise InputError(f"There is no scenario {name!r}. {suggest(name, original.scenarios)}")
    level = usual_level(original) if type_one_error is None else type_one_error
    check_level(level)
    model = model_for(original)
    count = _replicates(level, precision, replicates, costly=model.needs == "rows")
    nulls = nulls_for(original, model, name, null_rates, drift, binding_futility)
    tuner = _Tuner(original, model, name, nulls, level, count, seed, runner or Runner(workers))
    if power is not None:
        tuner.add_power(power, max_size, replicates)
    elif max_size is not None:
        raise InputError("A largest size limits the search for a power. Give the power too.")
    text = "" if isinstance(design, Design) else read_text(Path(design))
    return tuner.run(text)


def _replicates(level: float, precision: float | None, replicates: int | None, costly: bool) -> int:
    if replicates is not None:
        if precision is not None:
            raise InputError("Give the precision or the replicates, not both: each sets the other.")
        return check_count("replicates", replicates, MOST_REPLICATES, least=math.ceil(5 / level))
    if precision is None:
        precision = level / 5 if costly else min(max(0.001, level / 50), level / 5)
    finest = math.ceil(precision_of(level, MOST_REPLICATES) * 1e6) / 1e6
    check_chance("The precision", precision, finest, level / 2)
    return replicates_for(level, precision)


@dataclass
class _Tuner:
    """Each search aims inside its target by its own precision, so that the confirmation usually passes."""

    original: Design
    model: Model
    scenario: str
    nulls: list[Null]
    level: float
    replicates: int
    seed: int
    runner: Runner
    power: float | None = None

    def __post_init__(self) -> None:
        aim = self.level - min(precision_of(self.level, self.replicates), self.level / 4)
        self.errors = Search(aim, STRICTEST, LOOSEST, _ERROR_SLOPE, safe_side=-1)
        self.dial = Found(dial_of(self.original), _ERROR_SLOPE)
        self.log_size = Found(math.log(self.original.looks.size), _POWER_SLOPE)
        self.power_replicates, self.trials = min(max(self.replicates // 4, 200), 20_000), 0

    def add_power(self, power: float, max_size: int | None, replicates: int | None) -> None:
        check_chance("The power", power, 0.5, 0.999)
        design, world = self.original, self._stated(self.original, 0).world
        truth, margin = Truth(design, world.truth(world.level[None])), design.stopping.noninferiority
        worthy = truth.claimable & (truth.benefit > truth.tolerance - (margin.margin if margin else 0))
        if not (world.priors or worthy.any()):
            raise DesignError(
                f"scenarios.{self.scenario}: no arm is truly better there, so it has no power. Name another scenario."
            )
        most = min(design.looks.size * _DEFAULT_GROWTH, MOST_PARTICIPANTS) if max_size is None else max_size
        check_count("max_size", most, MOST_PARTICIPANTS, least=smallest_size(design))
        precision = min(5 * precision_of(self.level, self.replicates), 0.03, (1 - power) / 4)
        self.power, self.power_replicates = power, replicates or replicates_for(power, precision)
        aim = power + min(precision_of(power, self.power_replicates), (1 - power) / 4)
        self.sizes = Search(aim, math.log(smallest_size(design)), math.log(most), _POWER_SLOPE, safe_side=1)

    @property
    def design(self) -> Design:
        return self._design(self.dial.setting, self.log_size.setting)

    def run(self, text: str) -> Calibration:
        if self.power is not None:
            # Thresholds depend little on the size, so a rough pass at each settles both.
            self._tune_thresholds(self.errors.stages(self.replicates)[-3:][0])
            self._tune_size(self.sizes.stages(self.power_replicates)[-2:][0])
        self._tune_thresholds(self.replicates, fewest=0 if self.power is None else self.replicates // 16)
        if self.power is not None:
            self._tune_size(self.power_replicates, fewest=self.power_replicates)
        for attempt in range(_MOST_CONFIRMATIONS):
            seed = int(np.random.SeedSequence([self.seed, attempt]).generate_state(1)[0])
            if result := self._confirmed(seed, attempt, text):
                return result
        raise OutOfReach(
            f"The targets were missed on {_MOST_CONFIRMATIONS} fresh seeds in turn, each after a further step. "
            "The design's error or power does not move steadily with its thresholds and size."
        )

    def _design(self, dial: float, log_size: float) -> Design:
        return with_dial(resized(self.original, math.ceil(math.exp(log_size) - 1e-6)), dial)

    def _stated(self, design: Design, seed: int) -> TrialJob:
        world = build_world(design, self.model, self.scenario, design.scenarios[self.scenario])
        return TrialJob(design, self.model, world, seed)

    def _errors(self, design: Design, nulls: list[Null], replicates: int, seed: int) -> list[Check]:
        self.trials += len(nulls) * replicates
        runs = figures_of([null.job(design, self.model, seed) for null in nulls], replicates, self.runner)
        return [Check.of(null, figures, replicates) for null, figures in zip(nulls, runs, strict=True)]

    def _tune_thresholds(self, replicates: int, fewest: int = 0) -> None:
        latest: list[Check] = []

        def worst_error(dial: float, count: int) -> float:
            nonlocal latest
            nulls = [check.null for check in latest] or self.nulls
            if latest and count > latest[0].replicates:
                # Only nulls that may yet be the worst earn more trials. The confirmation runs them all again.
                worst = max(latest, key=lambda check: check.estimate)
                nulls = [check.null for check in latest if check.estimate >= worst.estimate - 3 * worst.mcse]
            latest = self._errors(self._design(dial, self.log_size.setting), nulls, count, self.seed)
            return max(check.estimate for check in latest)

        self.dial = self.errors.solve(worst_error, self.dial, replicates, fewest)
        if self.dial.at_limit < 0 and self.dial.chance > self.level:
            raise OutOfReach.for_error(self.design, self.level, max(latest, key=lambda check: check.estimate))

    def _tune_size(self, replicates: int, fewest: int = 0) -> None:
        def power_at(log_size: float, count: int) -> float:
            self.trials += count
            design = self._design(self.dial.setting, log_size)
            [figures] = figures_of([self._stated(design, self.seed)], count, self.runner)
            return float((figures[power_figure(design)] or (0.0,))[0])

        self.log_size = self.sizes.solve(power_at, self.log_size, replicates, fewest)
        if self.power and self.log_size.at_limit > 0 and self.log_size.chance < self.power:
            raise OutOfReach.for_power(self.design, self.power, self.log_size.chance, self.scenario)

    def _confirmed(self, seed: int, attempt: int, text: str) -> Calibration | None:
        """The result if it holds on this seed. Otherwise the settings take a step to the safe side."""
        design, boldness = self.design, 1.5**attempt
        checks = self._errors(design, self.nulls, self.replicates, seed)
        if (worst := max(checks, key=lambda check: check.estimate)).estimate > self.level:
            if self.dial.setting == STRICTEST:
                raise OutOfReach.for_error(design, self.level, worst)
            self.dial = self.errors.corrected(self.dial, worst.estimate, self.replicates, boldness)
            return None
        [after] = figures_of([self._stated(design, seed)], self.power_replicates, self.runner)
        if self.power and (reached := (after[power_figure(design)] or (0.0,))[0]) < self.power:
            if self.log_size.setting == self.sizes.high:
                raise OutOfReach.for_power(design, self.power, reached, self.scenario)
            self.log_size = self.sizes.corrected(self.log_size, reached, self.power_replicates, boldness)
            return None
        [before] = figures_of([self._stated(self.original, seed)], self.power_replicates, self.runner)
        [error_before] = self._errors(self.original, [worst.null], self.power_replicates, seed)
        drifting = [] if any(null.scenario.drift for null in self.nulls) else [worst.null.drifting()]
        among_many = design.control is None and design.stopping.bar is None and len(design.arms) > 2
        tied = [replace(worst.null, two_tied=True)] if among_many else []
        reach = 1.96 * self.errors.probit_error(self.replicates) / self.dial.slope
        return Calibration(
            design=design,
            original=self.original,
            target=self.level,
            target_power=self.power,
            checks=checks,
            drift_check=next(iter(self._errors(design, drifting, self.power_replicates, seed)), None),
            tie_check=next(iter(self._errors(design, tied, self.power_replicates, seed)), None),
            error_before=error_before,
            scenario=self.scenario,
            before=before,
            after=after,
            bounds=tuple(with_dial(design, min(self.dial.setting + s * reach, LOOSEST)) for s in (1, -1)),
            at_loosest=self.dial.at_limit > 0,
            seed=self.seed,
            confirmation_seed=seed,
            attempts=attempt + 1,
            trials=self.trials + 2 * self.power_replicates,
            text=text,
        )
