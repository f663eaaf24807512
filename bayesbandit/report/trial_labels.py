"""What each operating characteristic is called, in the terminal and in reports."""

from collections.abc import Mapping
from typing import Any

from bayesbandit.report.numbers import estimated

HEADLINE = {
    "type_one_error": "Type I error",
    "power": "Power",
    "false_noninferiority": "False non-inferiority",
    "noninferiority_power": "Non-inferiority power",
    "mean_size": "Mean size",
    "mean_duration": "Mean duration",
    "share_on_best_arm": "On best arm",
}
DETAILS = {
    "prob_conclusive": "Conclusive",
    "prob_superiority": "  for superiority",
    "prob_noninferiority": "  for non-inferiority",
    "prob_equivalence": "  for equivalence",
    "prob_inferiority": "  for inferiority",
    "prob_futility": "  for futility",
    "prob_any_superior": "Any arm declared superior",
    "prob_superiority_holds": "Superiority holds at the end",
    "false_equivalence": "False equivalence",
    "prob_best_selected": "Best arm selected",
    "prob_best_dropped": "Best arm dropped",
    "prob_large_imbalance": "Large imbalance to a worse arm",
    "mean_outcome": "Mean outcome",
    "regret": "Regret",
}
_BY_ARM = {
    "mean_size": "Mean size",
    "prob_selected": "Selected",
    "prob_superior": "Superior",
    "prob_noninferior": "Non-inferior",
    "prob_dropped": "Dropped",
    "bias": "Bias",
    "rmse": "RMSE",
    "coverage": "Coverage",
}
QUANTILES = {
    f"{figure}_quantiles:{level}": f"{figure.capitalize()}, {name}"
    for figure in ("size", "duration")
    for level, name in (("0.05", "5th percentile"), ("0.5", "median"), ("0.95", "95th percentile"))
}
MARKS = {"warn": "Warning", "good": "Good", "info": "Note"}
_NOT_CHANCES = ("mean_size", "mean_duration", "mean_outcome", "regret", "bias", "rmse")


def is_chance(key: str) -> bool:
    return key.removesuffix("_difference") not in (*_NOT_CHANCES, *QUANTILES)


def label(key: str) -> str:
    figure = key.removesuffix("_difference")
    known = (HEADLINE | DETAILS).get(figure, " ")
    name = figure.replace("_", " ").capitalize() if known.startswith(" ") else known
    return name if figure == key else f"{name}, less the first design's"


def cell(figures: Mapping[str, Any], key: str) -> str:
    return estimated(_figure(figures, key), as_percent=is_chance(key))


def by_arm(figures: Mapping[str, Any]) -> dict[str, str]:
    by_margin = figures["noninferiority_power"] or figures["false_noninferiority"]
    return {key: name for key, name in _BY_ARM.items() if by_margin or key != "prob_noninferior"}


def details_of(*columns: Mapping[str, Any]) -> dict[str, str]:
    """The details that tell something: not reasons for stopping that never occur, nor a figure twice."""
    repeated = all(figures["prob_any_superior"] == figures["prob_superiority"] for figures in columns)
    dull = {"prob_any_superior"} if repeated else set()
    for key, name in DETAILS.items():
        if (name.startswith(" ") or key == "regret") and not any(
            figures[key].estimate for figures in columns
        ):
            dull.add(key)
    return {
        key: name
        for key, name in (DETAILS | QUANTILES).items()
        if key not in dull and any(_figure(figures, key) for figures in columns)
    }


def _figure(figures: Mapping[str, Any], key: str) -> Any:
    name, _, level = key.partition(":")
    return figures[name] and figures[name][level] if level else figures[name]
