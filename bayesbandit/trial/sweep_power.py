"""Power as the true effect grows, and as the trial does, beside equal allocation."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bayesbandit.core.arrays import Floats
from bayesbandit.core.errors import DesignError
from bayesbandit.trial.calibration_nulls import chance_of_claim, figures_of, means_of, power_figure
from bayesbandit.trial.characteristics import Figure
from bayesbandit.trial.design import Design
from bayesbandit.trial.engine import TrialJob
from bayesbandit.trial.sample_size import resized
from bayesbandit.trial.sections import MOST_PARTICIPANTS
from bayesbandit.trial.simulation import Simulation
from bayesbandit.trial.world import World
from bayesbandit.trial.world_building import build_world, with_truth

_EFFECTS = (0.0, 0.25, 0.5, 0.75, 1.0, 1.25, 1.5)
_SIZES = (0.5, 0.75, 1.0, 1.5, 2.0)
_REPLICATES, _REPLICATES_OF_COSTLY = 3000, 400
# The effect that is drawn toward, in standard deviations, where the scenario states none.
_INVENTED_EFFECT = 0.3


class Curve(NamedTuple):
    at: list[float]
    design: list[Figure]
    equal: list[Figure]
    """Empty where equal allocation was not simulated."""
    stated: float | None
    """Where on the curve the design and scenario themselves lie."""


@dataclass(frozen=True, eq=False)
class PowerCurves:
    design: Design
    scenario: str
    replicates: int
    by_effect: Curve
    """All arms' differences from the null grow in proportion. `at` is the best arm's benefit."""
    by_size: Curve | None
    """Not for sampled models, which are too costly, or for a scenario without an effect."""


def power_curves(results: Simulation, scenario: str | None = None) -> PowerCurves:
    """Simulated with the results' seed. The default scenario is the first that has a power."""
    design, key = results.design, power_figure(results.design)
    with_power = [name for name in results.scenarios if results[name][key]]
    name = scenario or [*with_power, *results.scenarios][0]
    has_power, job = bool(results[name][key]), results.scenarios[name].job
    jobs = [job, *(r.job for r in results.scenarios.values() if r.case.benchmark_of == name)]
    count = min(results.replicates, _REPLICATES_OF_COSTLY if job.compiles else _REPLICATES)
    by_margin = design.stopping.noninferiority is not None

    def curve(points: dict[float, list[TrialJob]], stated: float | None) -> Curve:
        runs = [figures_of(each, count, results.runner) for each in points.values()]
        own, *equal = ([chance_of_claim(run[side], by_margin) for run in runs] for side in range(len(jobs)))
        return Curve(list(points), own, equal[0] if equal else [], stated)

    world = replace(job.world, priors={})
    origin, step = _path(design, world)
    effects = {}
    for multiple in _EFFECTS:
        try:
            moved = with_truth(world, origin + multiple * step)
        except DesignError:
            break  # A rate would leave its range.
        effects[_benefit(design, origin + multiple * step)] = [replace(each, world=moved) for each in jobs]
    stated = _benefit(design, origin + step) if np.allclose(origin + step, means_of(world)) else None
    sizes: dict[float, list[TrialJob]] = {}
    for factor in _SIZES if has_power and not job.compiles else ():
        designs = [
            resized(each.design, min(round(factor * design.looks.size), MOST_PARTICIPANTS)) for each in jobs
        ]
        larger = build_world(designs[0], job.model, name, job.world.scenario)
        sizes[designs[0].looks.size] = [replace(job, design=each, world=larger) for each in designs]
    return PowerCurves(
        design, name, count, curve(effects, stated), curve(sizes, design.looks.size) if sizes else None
    )


def _path(design: Design, world: World) -> tuple[Floats, Floats]:
    """The arms' means under the null, and the step from there to the scenario's."""
    means, control, margin = means_of(world), design.control_index, design.stopping.noninferiority
    others = np.arange(len(means)) != control
    origin = np.full(len(means), _reference(design, means) if others.sum() < len(means) else means.mean())
    if design.stopping.bar is not None:
        origin[:] = design.stopping.bar
    origin[others] -= design.sign * (margin.margin if margin else 0)
    if (design.sign * (means - origin)).max() > 1e-9 * np.abs(means).max():
        return origin, means - origin
    step = np.zeros(len(means))
    step[np.flatnonzero(others)[-1]] = (
        margin.margin if margin else _INVENTED_EFFECT * world.law.sd(world.level).max()
    )
    return origin, design.sign * step


def _reference(design: Design, means: Floats) -> float:
    if design.stopping.bar is not None:
        return design.stopping.bar
    others = np.delete(means, np.argmax(design.sign * means))
    return float(means[design.control_index] if design.control is not None else others.mean())


def _benefit(design: Design, means: Floats) -> float:
    """The best arm's lead over the control, the bar, or the average of the other arms."""
    contenders = means if design.control is None else np.delete(means, design.control_index)
    return float((design.sign * (contenders - _reference(design, means))).max())
