"""A design in plain sentences, for readers who will never see its file."""

from collections.abc import Iterable, Mapping
from typing import Any

from bayesbandit.trial.design import Design
from bayesbandit.trial.sections import MarginRule

_MOST_VALUES_LISTED = 12
_MODELS = {
    "beta-bernoulli": "Each arm's rate has its own Beta posterior",
    "normal": "Each arm's mean has a Student's t posterior, with a variance of its own",
    "poisson": "Each arm's counts are taken to be Poisson, with a Gamma posterior for the rate",
    "gamma-poisson": "Each arm's counts are taken to be Poisson, with a Gamma posterior for the rate",
    "logistic": "The analysis is a Bayesian logistic regression",
    "linear": "The analysis is a Bayesian linear regression",
    "negative_binomial": "The analysis is a Bayesian negative binomial regression",
    "proportional_odds": "The analysis is a Bayesian proportional odds model",
    "weibull": "The analysis is a Bayesian Weibull model with proportional hazards",
    "hierarchical": "The analysis is a hierarchical model, in which the arms borrow from each other",
    "emax": "The analysis is a Bayesian Emax dose-response model",
    "historical_controls": "The analysis borrows from historical controls",
}
_DEFAULT_PRIORS = {"beta-bernoulli": "a uniform prior", "normal": "the reference prior"}
_RULES = {
    "thompson": "the probability that it is the best",
    "top-two": "its chance of being drawn as the leader or as the challenger (top-two Thompson sampling)",
    "exploration": "P(best) × (1 − P(best)), which favours arms that are still in doubt",
}


def describe(design: Design, block_size: bool = True) -> dict[str, list[str]]:
    """Sentences under the headings Arms, Outcome, Looks, Allocation and Decisions.

    Leave `block_size` out for readers who enrol participants, who could use it to foresee assignments.
    """
    return {
        "Arms": _arms(design),
        "Outcome": _outcome(design),
        "Looks": _looks(design),
        "Allocation": _allocation(design, block_size),
        "Decisions": _decisions(design),
    }


def in_words(items: Iterable[object]) -> str:
    """As in "a, b and c"."""
    *others, last = map(str, items)
    if any(", " in item for item in (*others, last)):
        return "; ".join([*others, last])
    return f"{', '.join(others)} and {last}" if others else last


def source_name(source: Any) -> str:
    return source if isinstance(source, str) else getattr(source, "__name__", type(source).__name__)


def difference(design: Design, size: float) -> str:
    return f"{100 * size:.3g} percentage points" if design.outcome.kind == "binary" else f"{size:.4g}"


def by_look(value: float | Iterable[float], off: float | None = None) -> str:
    """`off` is the value that switches the rule off."""
    values = [value] if isinstance(value, int | float) else list(value)
    if set(values[:-1]) == {off} != {values[-1]}:
        return f"{values[-1]:.10g} at the last look, and never before"
    return f"{values[0]:.10g}" if len(set(values)) == 1 else f"{_series(values)} at the looks in turn"


def _series(values: Iterable[float]) -> str:
    shown = [f"{value:,.10g}" for value in values]
    return in_words(shown if len(shown) <= _MOST_VALUES_LISTED else [*shown[:4], "…", *shown[-2:]])


def _arms(design: Design) -> list[str]:
    count = len(design.arms)
    lines = [f"There {'is one arm' if count == 1 else f'are {count} arms'}: {in_words(design.arms)}."]
    if design.control is not None:
        lines.append(f"The control is {design.arms[design.control_index]}.")
    elif (bar := design.stopping.bar) is not None:
        shown = f"{100 * bar:g}%" if design.outcome.kind == "binary" else f"{bar:g}"
        lines.append(f"{'It' if count == 1 else 'Each'} is compared with a fixed bar of {shown}.")
    else:
        lines.append("There is no control: the trial looks for the best of them.")
    lines += [f"{a} opens after look {n}." for a, n in zip(design.arms, design.openings, strict=True) if n]
    if design.openings.any() and design.model.adjust != "period":
        lines.append("A later arm is compared only with controls who were randomised while it was open.")
    return lines


def _outcome(design: Design) -> list[str]:
    outcome, choice = design.outcome, design.model
    what = {
        "binary": f"binary, and a {outcome.better} rate is better",
        "normal": f"continuous, and a {outcome.better} mean is better",
        "count": f"a count, and a {outcome.better} mean is better",
        "ordinal": f"ordinal, with the levels {in_words(outcome.levels or [''])} from lowest to highest. "
        f"A {outcome.better} level is better",
        "survival": f"the time to an event, and a {'longer' if design.sign > 0 else 'shorter'} time is better",
    }[outcome.kind]
    name = design.model_name
    model = _MODELS.get(name) or f"The analysis uses the model {source_name(choice.source)}"
    if choice.prior:
        model += f", from the prior with {_settings(choice.prior)}"
    elif name in _DEFAULT_PRIORS:
        model += f", from {_DEFAULT_PRIORS[name]}"
    lines = [f"The outcome is {what}.", f"{model}."]
    if choice.arguments:
        lines.append(f"The model is given {_settings(choice.arguments)}.")
    if choice.covariates:
        lines.append(f"It adjusts for {in_words(choice.covariates)}.")
    if choice.adjust == "period":
        lines.append("It adjusts for time: arms are compared within the periods between looks.")
    return lines


def _settings(values: Mapping[str, Any]) -> str:
    def shown(value: Any) -> str:
        if isinstance(value, Mapping):
            return f"({', '.join(f'{key}: {shown(item)}' for key, item in value.items())})"
        return f"{value:g}" if isinstance(value, float) else str(value)

    return in_words(f"{key} = {shown(value)}" for key, value in values.items())


def _looks(design: Design) -> list[str]:
    looks = design.looks
    if looks.times:
        when = f"at {_series(looks.times)} {looks.unit} after the trial opens"
    elif looks.events:
        when = f"after {_series(looks.events)} events"
    else:
        when = f"when {_series(looks.counts)} outcomes are known"
    count = "is one look" if len(looks) == 1 else f"are {len(looks)} looks"
    lines = [f"At most {looks.size:,} participants are randomised.", f"There {count}, {when}."]
    if looks.lag:
        lines.append(f"At an interim look, up to {looks.lag:,} more are still waiting for their outcome.")
    elif looks.counts != looks.enrolled:
        lines.append(f"By then, {_series(looks.enrolled)} have been randomised.")
    return lines


def _allocation(design: Design, block_size: bool) -> list[str]:
    allocation, control = design.allocation, design.control_rule
    if len(design.arms) == 1:
        return ["All participants get the one arm."]
    lines = _adaptive_rule(design) if design.adapts else []
    if allocation.shares:
        ratio = " : ".join(f"{share:g}" for share in design.by_arm(allocation.shares, "allocation.shares"))
        lines.append(f"Participants are randomised to the active arms in the fixed ratio {ratio}.")
    elif not design.adapts:
        among = "active arms" if control in ("match", "none") else "active arms other than the control"
        lines.append(f"Participants are randomised equally among the {among}.")
    if control == "sqrt":
        lines.append("The control gets the share 1 / (1 + √m), where m other arms are active.")
    elif not isinstance(control, str):
        lines.append(f"The control gets {100 * control:g}% of participants.")
    elif design.adapts and design.control is not None:
        lines.append(
            "The control's weight is matched to that of the leading other arm."
            if control == "match"
            else "The control is not protected: its share moves like any other."
        )
    if allocation.min is None and allocation.min_total and design.adapts:
        floor = f"{100 * allocation.min_total / len(design.arms):.3g}%"
        lines.append(f"No arm's share falls below {floor}, and that floor rises as arms leave.")
    for limit, off, words in ((allocation.min, 0, "at least"), (allocation.max, 1, "at most")):
        if isinstance(limit, Mapping):
            shares = (f"{100 * share:g}% for {arm}" for arm, share in limit.items())
            lines += [f"The share is {words} {in_words(shares)}."] if limit else []
        elif limit is not None and limit != off:
            lines.append(f"Each active arm gets {words} {100 * limit:g}%.")
    if allocation.rescale:
        lines.append("These limits are stretched in proportion as arms leave.")
    if allocation.blocks:
        size = f" of {allocation.blocks}" if block_size else ""
        strata = f", within strata of {in_words(allocation.strata)}" if allocation.strata else ""
        lines.append(f"Assignments come in permuted blocks{size} that follow the shares{strata}.")
    return lines


def _adaptive_rule(design: Design) -> list[str]:
    if design.rule == "custom":
        rule = f"the design's own rule, {source_name(design.allocation.source)}, sets the arms' weights"
    elif design.rule == "bayes-ucb":
        rule = "the arm with the most hopeful credible limit gets all that the limits allow (Bayes-UCB)"
    else:
        rule = f"an arm's share follows {_RULES[design.rule]}"
    power = design.power
    lines = [f"The arms start level. After each look, {rule}."]
    if isinstance(power, str):
        lines.append("The weights are raised to a power that grows from 0 to 0.5 as outcomes come in.")
    elif power != 1 and design.rule != "bayes-ucb":
        effect = (
            ""
            if isinstance(power, tuple)
            else f", which {'softens' if power < 1 else 'sharpens'} the changes"
        )
        lines.append(f"The weights are raised to the power {by_look(power)}{effect}.")
    return lines


def _decisions(design: Design) -> list[str]:
    stopping = design.stopping
    inferiority = [float(f"{design.inferiority(look):.4g}") for look in range(len(design.looks))]
    among_all = design.control is None and stopping.bar is None
    claim = "the best" if among_all else f"better than the {'bar' if design.control is None else 'control'}"
    lines = []
    if by_look(stopping.superiority) == "1":
        lines.append("No threshold for superiority is in use.")
    else:
        lines.append(
            f"An arm is declared superior when the probability that it is {claim} is above "
            f"{by_look(stopping.superiority, 1)}. {_after_a_winner(design)}"
        )
    if any(inferiority):
        last = " The last arm left is superior." if among_all else ""
        lines.append(
            f"An arm is dropped as inferior when the probability that it is {claim} is below "
            f"{by_look(inferiority, 0)}.{last}"
        )
    equivalent = (
        ("The trial stops for equivalence", "all active arms lie within {} of each other")
        if among_all
        else ("An arm is dropped as equivalent", "it lies within {} of the control")
    )
    for rule, (action, event) in (
        (
            stopping.noninferiority,
            ("An arm is declared non-inferior", "it is less than {} worse than the control"),
        ),
        (stopping.equivalence, equivalent),
        (stopping.futility, ("An arm is dropped for futility", "its benefit is less than {}")),
    ):
        then = f" {_after_a_winner(design)}" if rule is stopping.noninferiority else ""
        lines += [_margin_rule(design, rule, action, event) + then] if rule else []
    if predictive := stopping.predictive:
        chance = "its predicted chance of being superior at the last look is"
        if by_look(predictive.success) != "1":
            lines.append(
                f"An arm is declared superior early when {chance} above {by_look(predictive.success)}."
            )
        if by_look(predictive.futility) != "0":
            lines.append(
                f"An arm is dropped for futility when {chance} below {by_look(predictive.futility)}."
            )
    if stopping.source:
        lines.append(f"The design's own rule, {source_name(stopping.source)}, may also declare or drop arms.")
    if stopping.min_per_arm:
        counted = "events" if design.outcome.kind == "survival" else "outcomes"
        lines.append(f"No arm is dropped before it has {stopping.min_per_arm:,} {counted}.")
    return lines


def _after_a_winner(design: Design) -> str:
    if design.stopping.winner == "promote":
        return "It then becomes the control, and the old control is dropped."
    if len(design.arms) > 1 and (design.stopping.winner == "graduate" or design.stopping.bar is not None):
        return "It then leaves the trial, and the other arms go on."
    return "The trial then stops."


def _margin_rule(design: Design, rule: MarginRule, action: str, event: str) -> str:
    only = " This holds only against the first control." if rule.first_control_only else ""
    event = event.format(difference(design, rule.margin))
    return f"{action} when the probability that {event} is above {by_look(rule.probability, 1)}.{only}"
