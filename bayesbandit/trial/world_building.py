"""From a scenario to its world: stated or resampled parameters, the null, and drift."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bayesbandit.core.arrays import Floats
from bayesbandit.core.errors import DesignError
from bayesbandit.core.model import Model
from bayesbandit.trial import distributions
from bayesbandit.trial.calendar_time import expected_arrival
from bayesbandit.trial.design import Design
from bayesbandit.trial.design_checks import check_scenario
from bayesbandit.trial.design_data import read_design_rows
from bayesbandit.trial.outcome_laws import LAWS, Gaussian, Ordinal, Weibull
from bayesbandit.trial.resampling import parameters_of, pool_of
from bayesbandit.trial.scenario import Distribution, Drift, Scenario
from bayesbandit.trial.world import World

_AUTOMATIC_DRIFT_IN_SDS = 0.5
_WIDEST_SHIFT = 30.0


def build_world(design: Design, model: Model, name: str, scenario: Scenario) -> World:
    place, kind = f"scenarios.{name}", design.outcome.kind
    check_scenario(design, scenario, place)
    covariates = [column for column in model.columns if column != "period"]
    pool = None
    priors: dict[int, Distribution] = {}
    if scenario.data:
        rows = read_design_rows(design, design.directory / scenario.data, covariates, model.labels)
        pool = pool_of(rows, str(scenario.data), design.control_index if scenario.null else None)
        level, extra = parameters_of(pool, kind)
    else:
        if absent := [column for column in covariates if column not in (*scenario.covariates, "status")]:
            raise DesignError(
                f"{place}.covariates: the model needs {absent[0]!r}. Give its distribution here."
            )
        level, extra, priors = _stated_parameters(design, scenario)
    law = LAWS[kind](extra)
    world = World(name, scenario, design.looks.size, law, level, level, priors, pool)
    if not scenario.null:
        return _with_drift(design, world)
    # Drift moves the means over the trial, so they are put on the bar or the margin once more.
    return _on_the_border(design, _with_drift(design, _on_the_border(design, _all_alike(design, world))))


def _stated_parameters(design: Design, scenario: Scenario) -> tuple[Floats, Floats, dict[int, Distribution]]:
    kind = design.outcome.kind
    stated = design.by_arm(scenario.odds_ratio if kind == "ordinal" else scenario.mean, "mean", 1.0)
    priors = {arm: value for arm, value in enumerate(stated) if isinstance(value, Distribution)}
    level = np.array(
        [np.dot(*distributions.atoms(v)) if arm in priors else v for arm, v in enumerate(stated)]
    )
    if kind == "ordinal":
        chances = np.array(design.by_arm(scenario.probabilities, "probabilities"))
        above = np.cumsum(chances[:, ::-1], axis=1)[:, ::-1]
        return level, above[:, 1:] / above[:, :1], priors
    extras = {
        "normal": (scenario.sd, 1.0),
        "count": (scenario.dispersion, 0.0),
        "survival": (scenario.shape, 1.0),
    }
    given, default = extras.get(kind, (None, 0.0))
    return level, np.array(design.by_arm(given, "", default), float), priors


def _all_alike(design: Design, world: World) -> World:
    """All arms get the control's distribution, or the pooled one."""
    control, law, level = design.control_index, world.law, world.level
    if isinstance(law, Ordinal):
        law, level = law.at_odds_ratio(level), np.ones_like(level)
    power = 2 if design.outcome.kind == "normal" else 1
    extra = law.extra[control] if control >= 0 else (law.extra**power).mean(axis=0) ** (1 / power)
    level = np.full_like(level, level[control] if control >= 0 else level.mean())
    world = replace(world, law=type(law)(np.broadcast_to(extra, law.extra.shape).copy()), priors={})
    return replace(world, level=level, natural_level=level)


def _on_the_border(design: Design, world: World) -> World:
    """The null of a basket trial is at the bar, and that of non-inferiority at the margin."""
    target, control = world.truth(world.level[None])[0], design.control_index
    if design.stopping.bar is not None:
        target[:] = design.stopping.bar
    elif world.scenario.null == "margin" and design.stopping.noninferiority:
        worse = target[control] - design.sign * design.stopping.noninferiority.margin
        target[np.arange(len(target)) != control] = worse
    else:
        return world
    return with_truth(world, target)


def with_truth(world: World, target: Floats) -> World:
    """The world with its arms moved on the link scale until their true means are the target."""
    means = world.truth(world.level[None])[0]
    if isinstance(world.law, Gaussian):
        return replace(world, level=world.level + (target - means))
    if np.array_equal(means, target):
        return world

    def levels(shift: Floats) -> Floats:
        return world.law.shifted(world.level, shift)

    rising = np.sign(world.law.mean(levels(np.ones(1))) - world.law.mean(world.level))
    lowest = np.full(len(target), -_WIDEST_SHIFT)
    shift = _root(lambda x: rising * (world.truth(levels(x)[None])[0] - target), lowest, _WIDEST_SHIFT)
    moved = replace(world, level=levels(shift))
    if not np.allclose(moved.truth(moved.level[None])[0], target, rtol=1e-9, atol=0):
        wanted = ", ".join(f"{mean:.4g}" for mean in target)
        stuck = (world.law.sd(world.level) == 0).any()
        mend = "Start from a mean at which outcomes vary." if stuck else "Check the margin."
        raise DesignError(f"scenarios.{world.name}: this outcome cannot be given the means {wanted}. {mend}")
    return moved


def _with_drift(design: Design, world: World) -> World:
    if (drift := world.scenario.drift) is None:
        return world
    world = replace(world, drift_span=_expected_enrolment(design, world))
    if isinstance(drift, str):
        return _with_automatic_drift(design, world)
    if drift.scale == "outcome" and design.outcome.kind != "normal":
        swing = [-drift.size / 2, drift.size / 2] if drift.shape == "seasonal" else [0, drift.size]
        reach = np.add.outer(world.level, swing)
        if reach.min() < 0 or (design.outcome.kind == "binary" and reach.max() > 1):
            raise DesignError(
                f"scenarios.{world.name}.drift: it takes a mean out of its range. "
                'Make it smaller, or add scale = "link".'
            )
    return replace(world, drift=drift)


def _expected_enrolment(design: Design, world: World) -> float:
    """By the last look. Where looks go by time or events, `max` may be a cap that is never near."""
    looks, scenario = design.looks, world.scenario

    def overdue(enrolled: Floats) -> Floats:
        now = expected_arrival(scenario.accrual, enrolled)
        if not looks.events:
            return now - looks.triggers[-1]
        waited = now - expected_arrival(scenario.accrual, enrolled * np.linspace(0, 1, 200)[:, None])
        if isinstance(world.law, Weibull):
            chance = world.law.chance_by(world.level, np.minimum(waited, scenario.follow_up or np.inf))
        else:
            chance = world.level * (waited >= (scenario.delay.mean if scenario.delay else 0))
        return np.asarray(enrolled * (1 - scenario.dropout) * chance.mean() - looks.events[-1])

    return looks.size if looks.counts else round(_root(overdue, np.ones(1), looks.size)[0])


def _with_automatic_drift(design: Design, world: World) -> World:
    """Linear on the link scale and centred on the stated truth, with outcomes improving.

    That is the harmful direction: it flatters whichever arm has come to get more participants.
    """
    law, arm = world.law, max(design.control_index, 0)
    wanted = _AUTOMATIC_DRIFT_IN_SDS * law.sd(world.level)[arm]
    if world.scenario.null == "margin" and design.outcome.kind != "ordinal":
        # Only on the outcome's scale do the arms stay a margin apart throughout.
        room = np.minimum(world.level, 1 - world.level) if design.outcome.kind == "binary" else world.level
        change = design.sign * float(wanted if isinstance(law, Gaussian) else min(wanted, 1.8 * room.min()))
        return replace(world, drift=Drift(size=change), drift_offset=-change / 2)

    def rise(size: Floats) -> Floats:
        start, end = (law.mean(law.shifted(world.level, side * size / 2))[arm] for side in (-1, 1))
        return np.asarray(end - start)

    most = wanted * 2 if design.outcome.kind == "normal" else _WIDEST_SHIFT
    size = _root(lambda x: np.abs(rise(x)) - wanted, np.zeros(1), most)
    size = size * design.sign * np.sign(rise(size))
    return replace(world, drift=Drift(size=float(size[0]), scale="link"), drift_offset=-float(size[0]) / 2)


def _root(rising: Callable[[Floats], Floats], low: Floats, high: Floats | float) -> Floats:
    """Bisection, for all arms at once. Importing scipy.optimize would take longer than most simulations."""
    for _ in range(56):
        middle = (low + high) / 2
        above = rising(middle) > 0
        low, high = np.where(above, low, middle), np.where(above, middle, high)
    return low
