"""The truths under which a calibrated design must hold its type I error."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Literal

import numpy as np

from bayesbandit.core.arrays import Floats
from bayesbandit.core.errors import DesignError, InputError
from bayesbandit.core.model import Model
from bayesbandit.core.runner import Runner
from bayesbandit.trial.characteristics import Figure, characteristics
from bayesbandit.trial.design import Design
from bayesbandit.trial.engine import TrialJob
from bayesbandit.trial.scenario import Drift, Scenario
from bayesbandit.trial.simulation import true_means
from bayesbandit.trial.world import World
from bayesbandit.trial.world_building import build_world, with_truth

MOST_NULL_RATES = 50
# The default range reaches at least this far on the link scale: from 25% to 35% around a rate of 30%.
_LEAST_REACH = 0.25


@dataclass(frozen=True)
class Null:
    scenario: Scenario
    rate: float
    """The control's true mean; without a control, every arm's."""
    futility_ignored: bool = False
    two_tied: bool = False
    """Without a control: all arms but the first two are clearly worse."""

    @property
    def at_margin(self) -> bool:
        return self.scenario.null == "margin"

    @property
    def label(self) -> str:
        drift = self.scenario.drift
        arms = (
            "at the margin from" if self.at_margin else "the best two at" if self.two_tied else "all arms at"
        )
        parts = [
            f"{arms} {self.rate:.3g}",
            drift and (f"{drift.shape} drift of {drift.size:g}" if isinstance(drift, Drift) else "drift"),
            self.futility_ignored and "futility ignored",
        ]
        return ", ".join(part for part in parts if isinstance(part, str))

    def drifting(self) -> "Null":
        return replace(self, scenario=self.scenario.model_copy(update={"drift": "automatic"}))

    def job(self, design: Design, model: Model, seed: int) -> TrialJob:
        world = build_world(design, model, self.label, self.scenario)
        target = np.full(len(design.arms), self.rate)
        if self.at_margin and (rule := design.stopping.noninferiority):
            target[np.arange(len(target)) != design.control_index] -= design.sign * rule.margin
        if self.two_tied:
            low, high = design.outcome.range
            room = self.rate - low if design.sign > 0 else high - self.rate
            target[2:] -= design.sign * min(world.law.sd(world.level)[0], 0.8 * room)
        world = with_truth(world, target)
        return TrialJob(without_futility(design) if self.futility_ignored else design, model, world, seed)


def power_figure(design: Design) -> str:
    return "noninferiority_power" if design.stopping.noninferiority else "power"


def chance_of_claim(figures: dict[str, Any], by_margin: bool) -> Figure:
    """The power or, where no claim is true, the error. On the border, rounding decides which it is called."""
    keys = ("noninferiority_power", "false_noninferiority") if by_margin else ("power", "type_one_error")
    figure: Figure = figures[keys[0]] or figures[keys[1]]
    return figure


def means_of(world: World) -> Floats:
    """The arms' true means, with a prior's mean standing in for it."""
    return np.asarray(world.truth(world.level[None])[0])


def figures_of(jobs: Sequence[TrialJob], replicates: int, runner: Runner) -> list[dict[str, Any]]:
    """Each job's operating characteristics. Single trials are not kept."""
    runs = ((job, runner.run([job], replicates)[0]) for job in jobs)
    return [characteristics(job.design, trials, true_means(job, trials)) for job, trials in runs]


def has_futility(design: Design) -> bool:
    predictive = design.stopping.predictive
    return bool(design.stopping.futility or (predictive and np.any(predictive.futility)))


def without_futility(design: Design) -> Design:
    predictive = design.stopping.predictive
    return design.replace(
        stopping={"futility": None, "predictive": predictive and {"success": predictive.success}}
    )


def nulls_for(
    design: Design,
    model: Model,
    name: str,
    rates: Sequence[float] | None,
    drift: bool,
    binding_futility: bool,
) -> list[Null]:
    """Each rate with and without drift, built on the named scenario's covariates and timing."""
    base = design.scenarios[name]
    world = build_world(design, model, name, base.model_copy(update={"null": True, "drift": None}))
    stated = float(means_of(world)[0])
    if not _in_range(design, stated):
        raise DesignError(
            f"scenarios.{name}: at a mean of {stated:g} all outcomes are the same, so it is no null to calibrate on."
        )
    asked_for = rates is not None
    rates = _default_rates(design, model, world) if rates is None else _checked(design, rates)
    drifts: list[Drift | Literal["automatic"] | None] = [None]
    if drift:
        drifts.append("automatic")
        for scenario in design.scenarios.values():
            drifts += [] if scenario.drift in drifts else [scenario.drift]
    kind, ignored = "margin" if design.stopping.noninferiority else True, has_futility(design)
    ignored &= not binding_futility

    def null(rate: float, drift: Any = None, kind: Any = kind, ignored: bool = ignored) -> Null:
        return Null(base.model_copy(update={"null": kind, "drift": drift}), rate, ignored)

    central = min(rates, key=lambda rate: abs(rate - stated))
    nulls = [null(rate, each) for each in drifts for rate in rates]
    # Dropping an arm sends its participants to the others, so following the rule is not always the safer case.
    nulls += [null(central, ignored=False)] if ignored else []
    nulls += [null(central, each, True) for each in drifts] if kind == "margin" else []
    return [n for n in nulls if _is_possible(n, design, model, required=asked_for or n.rate == central)]


def _is_possible(null: Null, design: Design, model: Model, required: bool) -> bool:
    """A margin can take an end of the default range out of bounds. Then it is no null."""
    try:
        null.job(design, model, 0)
    except DesignError:
        if required:
            raise
        return False
    return True


def _default_rates(design: Design, model: Model, null: World) -> list[float]:
    """The stated rate, and the ends of the range that the design's own scenarios span."""
    stated = float(means_of(null)[0])
    unit_free = design.outcome.kind == "normal" and not design.model.prior
    if design.stopping.bar is not None or unit_free or model.needs == "rows":
        return [stated]
    spanned = [means_of(build_world(design, model, *named)) for named in design.scenarios.items()]
    reach = _LEAST_REACH * (null.law.sd(null.level) if design.outcome.kind == "normal" else 1)
    spanned += [means_of(replace(null, level=null.law.shifted(null.level, s * reach))) for s in (-1, 1)]
    ends = (float(f"{end:.3g}") for end in (np.min(spanned), np.max(spanned)))
    return sorted({stated, *(end for end in ends if _in_range(design, end))})


def _checked(design: Design, rates: Any) -> list[float]:
    if design.stopping.bar is not None:
        raise InputError("This design compares with a fixed bar, which is its only null rate.")
    rates = [rates] if isinstance(rates, Real) else list(rates)
    if not 1 <= len(rates) <= MOST_NULL_RATES:
        raise InputError(f"Give from 1 to {MOST_NULL_RATES} null rates.")
    for rate in rates:
        if not isinstance(rate, Real) or not _in_range(design, float(rate)):
            hint = " Write 30% as 0.3." if design.outcome.kind == "binary" else ""
            raise InputError(f"The null rate {rate!r} is not a mean that this outcome can have.{hint}")
    return sorted({float(rate) for rate in rates})


def _in_range(design: Design, mean: float) -> bool:
    low, high = design.outcome.range
    return low < mean < high
