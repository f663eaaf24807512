"""The shares with which participants are assigned until the next look."""

from typing import TYPE_CHECKING

import numpy as np

from bayesbandit.core.arrays import Floats, Ints, Mask
from bayesbandit.policies import weights as rules
from bayesbandit.policies.limits import shares_within
from bayesbandit.trial.design import Design
from bayesbandit.trial.sections import at_look
from bayesbandit.trial.share_limits import share_limits
from bayesbandit.trial.user_rules import custom_weights

if TYPE_CHECKING:
    from bayesbandit.trial.look_in_progress import LookInProgress


def starting_weights(design: Design) -> Floats:
    """The weights before any data: equal, or the fixed shares."""
    return np.array(design.by_arm(design.allocation.shares, "allocation.shares", 1.0), float)


def shares_from(design: Design, weights: Floats, active: Mask, control: Ints) -> Floats:
    """Protect the control, then divide in proportion to the weights within the limits."""
    weights = weights * active
    if design.control_rule == "match":
        rows = np.arange(len(active))
        weights[rows, control] = 0
        weights[rows, control] = weights.max(axis=1)
    return shares_within(weights, active, *share_limits(design, active, control))


def adaptive_weights(look: "LookInProgress", rows: Mask) -> Floats:
    """The rule's weights; they mean something only in these replicates."""
    design = look.design
    if design.rule == "custom":
        weights = custom_weights(look, rows)
    elif design.rule == "bayes-ucb":
        index = rules.bayes_ucb_index(look.posterior, look.observed.sum(axis=1, keepdims=True), design.sign)
        # A protected control gets its share elsewhere, so the lead is among the other arms.
        weights = rules.on_highest(index, look.active if design.control_rule == "none" else look.others)
    else:
        weights = look.prob_best(rows)
        if design.rule != "thompson":
            weights = rules.top_two(weights) if design.rule == "top-two" else rules.exploration(weights)
    return np.asarray(weights ** _power(look))


def _power(look: "LookInProgress") -> float | Floats:
    if isinstance(power := look.design.power, str):
        return np.asarray(look.observed.sum(axis=1, keepdims=True) / (2 * look.final_information))
    return at_look(power, look.index)
