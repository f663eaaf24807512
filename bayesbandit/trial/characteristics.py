"""Operating characteristics, each with its Monte Carlo standard error."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayesbandit.core.arrays import Floats, Mask
from bayesbandit.core.runner import Arrays
from bayesbandit.trial.design import Design
from bayesbandit.trial.look_in_progress import any_arm
from bayesbandit.trial.sections import at_look
from bayesbandit.trial.state import Fate, Stop

SIZE_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
# A worse arm leads the best by more than this share of the trial (Thall, Fox & Wathen 2015 use 20 of 200).
LARGE_IMBALANCE = 0.1


class Figure(NamedTuple):
    estimate: float
    mcse: float


def average(values: NDArray[Any]) -> Figure | None:
    """Over the trials in which the value is defined."""
    if values.dtype.kind == "f" and np.isnan(values).any():
        values = values[~np.isnan(values)]
    if not len(values):
        return None
    mean = float(values.mean(dtype=float))
    variance = mean * (1 - mean) if values.dtype == bool else float(values.var(dtype=float))
    return Figure(mean, (variance / (len(values) - 1)) ** 0.5 if len(values) > 1 else np.nan)


def quantiles(values: NDArray[Any]) -> dict[str, Figure]:
    """The error is a quarter of the distance between the order statistics that bound a 95% interval."""
    ordered, figures = np.sort(values), {}
    for level in SIZE_QUANTILES:
        reach = 2 * np.sqrt(level * (1 - level) / len(values))
        ranks = np.ceil(np.array([level - reach, level, level + reach]) * len(values)).astype(int) - 1
        low, middle, high = ordered[np.clip(ranks, 0, len(values) - 1)]
        figures[f"{level:g}"] = Figure(float(middle), float(high - low) / 4)
    return figures


class Truth:
    """Which claims are true, by (trial, arm), with a single row where all trials share their truth."""

    def __init__(self, design: Design, means: Floats) -> None:
        self.score = score = design.sign * means
        # A null that was solved for, or averaged over covariates, is level only to rounding.
        self.tolerance = tolerance = 1e-12 * np.abs(means).max() + 1e-9 * np.ptp(means)
        self.best = score >= score.max(axis=1, keepdims=True) - tolerance
        self.claimable = np.arange(len(design.arms))[None] != design.control_index
        if design.stopping.bar is not None:
            self.benefit = score - design.sign * design.stopping.bar
        elif design.control is not None:
            self.benefit = score - score[:, [design.control_index]]
        else:
            ordered = np.sort(score, axis=1)
            self.benefit = score - np.where(score == ordered[:, -1:], ordered[:, -2:-1], ordered[:, -1:])
        self.better = self.benefit > tolerance


def characteristics(design: Design, trials: Arrays, means: Floats) -> dict[str, Any]:
    """Figures by name, and tables of them by arm and by look. An undefined figure is None."""
    truth, size, stop = Truth(design, means), trials["size"], trials["stop"]
    total = size.sum(axis=1)
    superior = trials["fate"] == Fate.SUPERIOR
    some_worse = not truth.best.all()
    selected_best = np.take_along_axis(
        np.broadcast_to(truth.best, size.shape), trials["selected"][:, None], 1
    )[:, 0]
    figures: dict[str, Any] = {
        "type_one_error": _chance_of_any(superior, truth.claimable & ~truth.better),
        "power": _chance_of_any(superior, truth.better),
        "prob_any_superior": average(any_arm(superior)),
        "prob_conclusive": average(stop != Stop.MAX_SIZE),
        **{f"prob_{reason.name.lower()}": average(stop == reason) for reason in list(Stop)[1:]},
        **_claims_by_margin(design, trials, truth),
        "prob_best_selected": average(selected_best & (trials["selected"] >= 0)) if some_worse else None,
        "prob_best_dropped": average(~any_arm(truth.best & ~trials["dropped"])) if some_worse else None,
        "prob_superiority_holds": _superiority_holds(design, trials),
        "mean_size": average(total),
        "size_quantiles": quantiles(total),
        "mean_outcome": average(trials["mean_outcome"]),
        "regret": average(regret(size, truth)),
        "share_on_best_arm": average((size * truth.best).sum(axis=1) / np.maximum(total, 1))
        if some_worse
        else None,
        "prob_large_imbalance": average(_imbalanced(size, total, truth)) if some_worse else None,
        "mean_duration": average(trials["duration"]) if "duration" in trials else None,
        "duration_quantiles": quantiles(trials["duration"]) if "duration" in trials else None,
        "prob_failed_fit": average(trials["failed_fits"] > 0),
        "failed_fits": int(trials["failed_fits"].sum()),
    }
    figures["arms"] = {
        arm: _for_arm(trials, truth, means, index, total) for index, arm in enumerate(design.arms)
    }
    figures["looks"] = _by_look(design, trials)
    return figures


def regret(size: NDArray[Any], truth: Truth) -> Floats:
    """The outcome that the trial's participants lost, in all, by not getting the best arm."""
    return np.asarray((size * (truth.score.max(axis=1, keepdims=True) - truth.score)).sum(axis=1))


def _chance_of_any(declared: Mask, among: Mask) -> Figure | None:
    return average(any_arm(declared & among)) if among.any() else None


def _superiority_holds(design: Design, trials: Arrays) -> Figure | None:
    """Another rule can declare a winner at a look where superiority is off. The last look's threshold judges it."""
    by_look = np.array([at_look(design.stopping.superiority, look) for look in range(len(design.looks))])
    threshold = np.where(by_look < 1, by_look, by_look[-1])[trials["looks"] - 1]
    final = trials["final_probability"]
    return average(np.where(np.isnan(final) | (threshold == 1), np.nan, final > threshold))


def _claims_by_margin(design: Design, trials: Arrays, truth: Truth) -> dict[str, Figure | None]:
    claims: dict[str, Figure | None] = dict.fromkeys(
        ("false_equivalence", "false_noninferiority", "noninferiority_power")
    )
    if rule := design.stopping.equivalence:
        score = np.broadcast_to(truth.score, trials["fate"].shape)
        if design.control is not None:
            # Not by its fate: an arm that beat one control keeps that fate when it is equivalent to the next.
            control = trials["equivalent_to"]
            gaps = np.where(control >= 0, np.abs(score - np.take_along_axis(score, control, 1)), 0)
        else:
            declared = trials["fate"] == Fate.EQUIVALENT
            gaps = declared * (score.max(1, where=declared, initial=score.min(), keepdims=True) - score)
        claims["false_equivalence"] = average(any_arm(gaps >= rule.margin - truth.tolerance))
    if rule := design.stopping.noninferiority:
        # Superiority is a claim of non-inferiority too.
        declared = (trials["fate"] == Fate.NONINFERIOR) | (trials["fate"] == Fate.SUPERIOR)
        holds = truth.benefit > truth.tolerance - rule.margin
        claims["false_noninferiority"] = _chance_of_any(declared, truth.claimable & ~holds)
        claims["noninferiority_power"] = _chance_of_any(declared, truth.claimable & holds)
    return claims


def _imbalanced(size: NDArray[Any], total: NDArray[Any], truth: Truth) -> Mask:
    lead = np.where(truth.best, 0, size).max(axis=1) - np.where(truth.best, size, 0).max(axis=1)
    return np.asarray(lead > LARGE_IMBALANCE * total)


def _for_arm(trials: Arrays, truth: Truth, means: Floats, arm: int, total: NDArray[Any]) -> dict[str, Any]:
    error, fate, better = trials["error"][:, arm], trials["fate"][:, arm], truth.better[:, arm]
    square = average(error**2)
    rmse = square and Figure(square.estimate**0.5, square.mcse / (2 * square.estimate**0.5 or 1))
    return {
        "truth": float(means[:, arm].mean()),
        "mean_size": average(trials["size"][:, arm]),
        "mean_share": average(trials["size"][:, arm] / np.maximum(total, 1)),
        "prob_selected": average(trials["selected"] == arm),
        "power": average((fate == Fate.SUPERIOR) & better) if better.any() else None,
        **{f"prob_{each.name.lower()}": average(fate == each) for each in list(Fate)[1:]},
        "prob_dropped": average(trials["dropped"][:, arm]),
        "bias": average(error),
        "rmse": rmse,
        "coverage": average(trials["covered"][~np.isnan(error), arm]),
    }


def _by_look(design: Design, trials: Arrays) -> list[dict[str, Any]]:
    replicates = len(trials["stop"])
    counts = np.bincount(
        (trials["looks"] - 1).astype(int) * len(Stop) + trials["stop"],
        minlength=len(design.looks) * len(Stop),
    )
    running, share_sums = trials["running"].sum(axis=0), trials["share_sums"].sum(axis=0)

    def chance(count: Any) -> Figure:
        p = float(count / replicates)
        return Figure(p, (p * (1 - p) / max(replicates - 1, 1)) ** 0.5)

    return [
        {
            "look": look + 1,
            "prob_reached": chance(running[look]),
            "prob_stop": chance(stops.sum()),
            **{f"prob_{reason.name.lower()}": chance(stops[reason]) for reason in list(Stop)[1:]},
            "mean_shares": dict(
                zip(design.arms, (share_sums[look] / (running[look] or np.nan)).tolist(), strict=True)
            ),
        }
        for look, stops in enumerate(counts.reshape(len(design.looks), len(Stop)))
    ]
