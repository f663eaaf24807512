"""A user's own allocation and stopping rules: functions of arrays by (trial, arm)."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesbandit.core.arrays import Floats, Mask
from bayesbandit.core.errors import DesignError
from bayesbandit.core.functions import call_by_name, load_function
from bayesbandit.core.posterior import Posterior

if TYPE_CHECKING:
    from bayesbandit.trial.look_in_progress import LookInProgress


def custom_weights(look: "LookInProgress", rows: Mask) -> Floats:
    place = "allocation.source"
    weights = np.where(
        look.active & rows[:, None], _ask(look, look.design.allocation.source, rows, place), 0.0
    )
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise DesignError(f"{place}: the rule gave an active arm a weight that is negative or not finite.")
    # Limits treat weights near 0 as level, so the scale matters.
    return np.asarray(weights / np.maximum(weights.max(axis=1, keepdims=True), np.finfo(float).tiny))


def custom_verdicts(look: "LookInProgress") -> tuple[Mask, Mask]:
    """The active arms that the rule declares superior (1), and those that it drops (−1)."""
    place, asked = "stopping.source", look.active & look.open[:, None]
    verdict = np.where(asked, _ask(look, look.design.stopping.source, look.open, place), 0)
    if not np.isin(verdict, (-1, 0, 1)).all():
        raise DesignError(
            f"{place}: the rule must give 1 (superior), −1 (drop) or 0 (go on) for each active arm."
        )
    return verdict == 1, verdict == -1


def _ask(look: "LookInProgress", source: Any, rows: Mask, place: str) -> Floats:
    def prob_better() -> Floats:
        if look.design.control is None:
            raise DesignError(f"{place}: prob_better needs a control.")
        return look.prob_benefit(look.others & rows[:, None], 0.0)

    offered: dict[str, Callable[[], Floats | Mask | Posterior | int | tuple[str, ...]]] = {
        "prob_best": lambda: look.prob_best(rows).copy(),
        "prob_better": prob_better,
        "mean": look.posterior.mean,
        "sd": look.posterior.sd,
        "observed": look.observed.copy,
        "active": look.active.copy,
        "is_control": lambda: look.is_control,
        "shares": look.shares.copy,
        "look": lambda: look.index + 1,
        "arms": lambda: look.design.arms,
        "posterior": lambda: look.posterior,
    }
    answer = call_by_name(load_function(source, look.design.directory, place), offered, place)
    if np.asarray(answer).dtype == bool and place.startswith("stopping"):
        raise DesignError(
            f"{place}: true and false do not say what to do. Give 1 (superior), −1 (drop) or 0."
        )
    try:
        return np.broadcast_to(np.asarray(answer, float), look.active.shape)
    except (ValueError, TypeError):
        raise DesignError(
            f"{place}: the rule must give an array by (trial, arm), like those it is given."
        ) from None
