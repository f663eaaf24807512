"""Refusing designs whose parts contradict each other."""

from typing import TYPE_CHECKING, NoReturn

from bayesbandit.core.errors import DesignError
from bayesbandit.core.table import label_key
from bayesbandit.trial.scenario import Distribution, Drift, Scenario
from bayesbandit.trial.sections import at_look
from bayesbandit.trial.share_limits import check_every_reachable_set

if TYPE_CHECKING:
    from bayesbandit.trial.design import Design

# What a scenario of each kind must give, and what else it may.
_SCENARIO_KEYS = {
    "binary": (("mean",), ()),
    "normal": (("mean", "sd"), ()),
    "count": (("mean", "dispersion"), ()),
    "ordinal": (("probabilities",), ("odds_ratio",)),
    "survival": (("mean",), ("shape", "follow_up")),
}
POISSON_NAMES = ("poisson", "gamma-poisson")


def check_design(design: "Design") -> None:
    _check_arms(design)
    _check_by_look(design)
    _check_stopping(design)
    _check_margins(design)
    _check_allocation(design)
    for name, scenario in design.scenarios.items():
        check_scenario(design, scenario, f"scenarios.{name}")


def _refuse(place: str, problem: str) -> NoReturn:
    raise DesignError(f"{place}: {problem}")


def _check_arms(design: "Design") -> None:
    for place, names in (("arms", design.arms), ("outcome.levels", design.outcome.levels or ())):
        keys = [label_key(name) for name in names]
        if "" in keys:
            _refuse(place, "a name is blank.")
        if len(set(keys)) < len(keys):
            twice = next(name for name, key in zip(names, keys, strict=True) if keys.count(key) > 1)
            _refuse(place, f"{twice!r} is there twice. Letter case and spaces do not tell names apart.")
    if len(design.arms) < 2 and design.stopping.bar is None:
        _refuse("arms", "give at least two, or a fixed stopping.bar to compare one with.")
    control, openings = design.control_index, design.openings
    if openings.any():
        place = "platform.opens_after_look"
        if control < 0 or openings[control] or (openings == 0).sum() < 2:
            _refuse(
                place, "a platform needs a control and at least one other arm that are open from the start."
            )
        if openings.max() >= len(design.looks):
            _refuse(place, f"an arm must open before the last look, which is look {len(design.looks)}.")
    if design.looks.events and design.outcome.kind not in ("binary", "survival"):
        _refuse("looks.events", "only binary and survival outcomes have events.")
    if design.columns.event and design.outcome.kind not in ("binary", "survival"):
        _refuse("columns.event", "only binary and survival outcomes have events.")


def _check_by_look(design: "Design") -> None:
    stopping, looks = design.stopping, len(design.looks)
    values = {"allocation.power": design.allocation.power}
    values |= {f"stopping.{name}": getattr(stopping, name) for name in ("superiority", "inferiority")}
    for name in ("equivalence", "futility", "noninferiority"):
        if rule := getattr(stopping, name):
            values[f"stopping.{name}.probability"] = rule.probability
    if stopping.predictive:
        values |= {
            f"stopping.predictive.{key}": getattr(stopping.predictive, key) for key in ("success", "futility")
        }
    for place, value in values.items():
        if isinstance(value, tuple) and len(value) != looks:
            _refuse(
                place,
                f"there are {len(value)} values for {looks} looks. Give one value, or one for each look.",
            )


def _check_stopping(design: "Design") -> None:
    stopping, controlled = design.stopping, design.control is not None
    if stopping.bar is not None:
        _check_bar(design, stopping.bar)
    if stopping.min_per_arm > design.looks.size:
        _refuse("stopping.min_per_arm", f"it is more than the trial's {design.looks.size} participants.")
    for name in ("futility", "noninferiority"):
        if getattr(stopping, name) and not controlled:
            _refuse(f"stopping.{name}", 'it compares with a control. Add control = "NAME" at the top.')
    if (
        stopping.winner != "stop"
        and not controlled
        and (stopping.bar is None or stopping.winner == "promote")
    ):
        _refuse("stopping.winner", f'"{stopping.winner}" needs a control. Add control = "NAME" at the top.')
    if stopping.noninferiority and stopping.winner == "promote":
        _refuse(
            "stopping.winner",
            'an arm that is only non-inferior cannot be promoted. Use "stop" or "graduate".',
        )
    among_all = not controlled and stopping.bar is None
    for look in range(len(design.looks)):
        superiority = at_look(stopping.superiority, look)
        if superiority <= 0.5:
            _refuse(
                "stopping.superiority", f"{superiority:g} must be above 0.5: it is a posterior probability."
            )
        if design.inferiority(look) >= (1 / len(design.arms) if among_all else superiority):
            _refuse(
                "stopping.inferiority",
                f"{design.inferiority(look):g} would drop arms that are level with the rest.",
            )
    if stopping.predictive:
        _check_predictive(design)


def _check_bar(design: "Design", bar: float) -> None:
    place, stopping = "stopping.bar", design.stopping
    if design.control is not None or stopping.equivalence:
        _refuse(place, "each arm is compared with the bar alone, so there is no control or equivalence.")
    low, high = design.outcome.range
    if not low < bar < high:
        _refuse(place, f"it must be a mean that this outcome can have: between {low:g} and {high:g}.")
    if stopping.winner == "stop" and "winner" in stopping.model_fields_set and len(design.arms) > 1:
        _refuse("stopping.winner", "with a bar, an arm that passes leaves and the rest go on. Leave it out.")


def _check_predictive(design: "Design") -> None:
    place, rule = "stopping.predictive", design.stopping.predictive
    if design.control is None and design.stopping.bar is None:
        _refuse(place, "it needs a control or a fixed bar to predict a comparison with.")
    if design.openings.any() or design.stopping.noninferiority:
        _refuse(place, "it cannot be combined with a platform or with non-inferiority.")
    if (design.outcome.kind == "survival") != bool(design.looks.events):
        _refuse(
            place, "the final information must be known: count events for survival, and outcomes otherwise."
        )
    if at_look(design.stopping.superiority, -1) == 1:
        _refuse(place, "it predicts superiority at the last look, whose threshold must be below 1.")
    if rule and any(at_look(rule.futility, i) >= at_look(rule.success, i) for i in range(len(design.looks))):
        _refuse(place, "futility must be below success.")


def _check_margins(design: "Design") -> None:
    for name in ("equivalence", "futility", "noninferiority"):
        if not (rule := getattr(design.stopping, name)):
            continue
        if rule.margin == 0 and name != "futility":
            _refuse(f"stopping.{name}.margin", "it must be above 0.")
        if design.outcome.kind == "binary" and rule.margin >= 1:
            _refuse(
                f"stopping.{name}.margin", "it is a difference of rates: write 5 percentage points as 0.05."
            )
        if min(at_look(rule.probability, look) for look in range(len(design.looks))) < 0.5:
            _refuse(
                f"stopping.{name}.probability", f"it is the chance of {name} at which to act: 0.5 or more."
            )


def _check_allocation(design: "Design") -> None:
    allocation = design.allocation
    if design.control is None and allocation.control not in (None, "none"):
        _refuse("allocation.control", 'the design has no control. Add control = "NAME" at the top.')
    if allocation.shares:
        design.by_arm(allocation.shares, "allocation.shares")
    if design.rule == "bayes-ucb" and 0 in design.by_arm(allocation.min, "allocation.min", 1):
        _refuse(
            "allocation.min", "bayes-ucb needs a min above 0, or the next assignment is known in advance."
        )
    if 0 in design.by_arm(allocation.max, "allocation.max", 1):
        _refuse("allocation.max", "a cap of 0 closes the arm. Remove the arm instead.")
    if allocation.blocks and allocation.blocks < len(design.arms):
        _refuse("allocation.blocks", f"a block of {allocation.blocks} cannot hold {len(design.arms)} arms.")
    check_every_reachable_set(design)


def check_scenario(design: "Design", scenario: Scenario, place: str) -> None:
    kind = design.outcome.kind
    needed, optional = _SCENARIO_KEYS[kind]
    if scenario.data:
        needed, optional = (), ("follow_up",) if kind == "survival" else ()
        if scenario.covariates or design.allocation.strata:
            _refuse(place, "resampled participants bring their own covariates, and cannot be stratified.")
    elif scenario.source or (kind == "count" and design.model_name in POISSON_NAMES):
        needed, optional = needed[:1], (*needed[1:], *optional)
    for key in ("mean", "sd", "dispersion", "probabilities", "odds_ratio", "shape", "follow_up"):
        if getattr(scenario, key) is None and key in needed:
            hint = " It is 0 for Poisson counts." if key == "dispersion" else ""
            _refuse(f"{place}.{key}", f"a scenario for a {kind} outcome needs it.{hint}")
        if getattr(scenario, key) is not None:
            if key not in needed + optional:
                _refuse(
                    f"{place}.{key}",
                    f"it is not used with {'data' if scenario.data else f'a {kind} outcome'}.",
                )
            design.by_arm(getattr(scenario, key), f"{place}.{key}", 1 if key == "odds_ratio" else None)
    _check_truth(design, scenario, place)
    if (design.looks.times or design.looks.events) and not scenario.accrual:
        _refuse(
            f"{place}.accrual",
            "looks by events or time need an accrual rate, in participants per unit of time.",
        )
    if scenario.delay and kind == "survival":
        _refuse(f"{place}.delay", "a survival outcome is its own delay.")
    if scenario.null == "margin" and not design.stopping.noninferiority:
        _refuse(f"{place}.null", "the design has no non-inferiority margin.")
    for name in design.allocation.strata:
        if name not in scenario.covariates or not scenario.covariates[name].distribution.startswith(
            ("cat", "bern")
        ):
            _refuse(
                f"{place}.covariates", f"the stratum {name!r} needs a categorical or bernoulli covariate."
            )
    if reserved := {"arm", "outcome", "period", "status"} & set(scenario.covariates):
        _refuse(f"{place}.covariates", f"the name {min(reserved)!r} is taken. Choose another.")


def _check_truth(design: "Design", scenario: Scenario, place: str) -> None:
    kind = design.outcome.kind
    if scenario.probabilities is not None:
        levels = len(design.outcome.levels or ())
        if any(len(shares) != levels for shares in design.by_arm(scenario.probabilities, place)):
            _refuse(f"{place}.probabilities", f"give one for each of the outcome's {levels} levels.")
    if kind == "ordinal" and isinstance(scenario.drift, Drift) and scenario.drift.scale == "outcome":
        _refuse(f"{place}.drift", 'an ordinal outcome drifts on the log odds. Add scale = "link".')
    key = "odds_ratio" if kind == "ordinal" else "mean"
    for value in [] if getattr(scenario, key) is None else design.by_arm(getattr(scenario, key), place, 1):
        low, high = _extent(value)
        if isinstance(value, Distribution) and (
            scenario.source or value.distribution in ("bernoulli", "categorical")
        ):
            _refuse(f"{place}.{key}", "a prior on the truth must be continuous, and cannot go with a source.")
        if kind == "binary" and (low < 0 or high > 1):
            _refuse(f"{place}.mean", "a rate must stay between 0 and 1: write 30% as 0.3.")
        if kind != "normal" and (low < 0 or (high == 0 and kind == "survival")):
            _refuse(f"{place}.{key}", "it must be above 0.")
        if isinstance(value, float) and abs(value) > (1e12 if kind == "count" else 1e100):
            _refuse(f"{place}.{key}", f"{value:g} is too large.")


def _extent(value: float | Distribution) -> tuple[float, float]:
    if not isinstance(value, Distribution):
        return value, value
    extents = {"normal": (-float("inf"), float("inf")), "uniform": (value.low, value.high), "beta": (0, 1)}
    return extents.get(value.distribution, (0, float("inf")))
