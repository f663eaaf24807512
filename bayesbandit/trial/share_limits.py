"""A design's floors and caps for any set of active arms, and whether they can hold."""

from typing import TYPE_CHECKING

import numpy as np

from bayesbandit.core.arrays import Floats, Ints, Mask
from bayesbandit.core.errors import DesignError, listed
from bayesbandit.trial.sections import at_look

if TYPE_CHECKING:
    from bayesbandit.trial.design import Design

_ROUNDING = 1e-9


def share_limits(design: "Design", active: Mask, control: Ints) -> tuple[Floats, Floats]:
    """Floors and caps by (replicate, arm). A control with a share of its own has both equal to it."""
    count = (active @ np.ones(len(design.arms)))[:, None]
    floor, cap = _stated_limits(design, count)
    if design.control_rule not in ("match", "none"):
        is_control = np.arange(len(design.arms)) == control[:, None]
        share = _control_share(design, count)
        floor, cap = np.where(is_control, share, floor), np.where(is_control, share, cap)
    if (unstated := np.isnan(floor)).any():
        # The default gives way to whatever the design states.
        spare = 1 - np.where(active & ~unstated, floor, 0).sum(axis=1, keepdims=True)
        room = np.maximum(spare, 0) / np.maximum((active & unstated).sum(axis=1, keepdims=True), 1)
        total = 0.0 if design.rule in ("equal", "fixed") else design.allocation.min_total
        default = total / np.maximum(count, 1)
        floor = np.where(unstated, np.minimum(np.minimum(default, room), cap), floor)
    if (alone := count == 1).any():
        floor, cap = np.where(alone, 0, floor), np.where(alone, 1, cap)
    return np.ascontiguousarray(floor), np.ascontiguousarray(cap)


def check_limits(design: "Design", active: Mask, control: Ints) -> None:
    """Refuse limits that cannot hold for one of these sets of arms."""
    count = active.sum(axis=1, keepdims=True)
    (floor, cap), (stated_floor, stated_cap) = (
        share_limits(design, active, control),
        _stated_limits(design, count),
    )
    several = count[:, 0] > 1
    outside = (floor > stated_cap + _ROUNDING) | (cap < stated_floor - _ROUNDING)
    floors, caps = (floor * active).sum(axis=1), (cap * active).sum(axis=1)
    for failing, problem in (
        (
            (outside & active).any(axis=1),
            "an arm's min is above its max, or the control's share is outside its own.",
        ),
        (
            floors > 1 + _ROUNDING,
            "the floors (min, and the control's share) add up to more than 1. Lower min.",
        ),
        (caps < 1 - _ROUNDING, "the caps (max, and the control's share) add up to less than 1. Raise max."),
    ):
        if (failing & several).any():
            arms = active[np.argmax(failing & several)]
            when = "" if arms.all() else f"once only {listed(np.array(design.arms)[arms])} are active, "
            raise DesignError(f"allocation: {when}{problem}")


def check_every_reachable_set(design: "Design") -> None:
    """Of the sets of each size, those with the highest floors and the lowest caps are the hardest."""
    arms = len(design.arms)
    sizes = np.arange(arms, 1, -1) if _can_shrink(design) else np.array([arms])
    floor, cap = (limit[0] for limit in _stated_limits(design, np.array([[arms]])))
    controls = range(arms) if design.stopping.winner == "promote" else [design.control_index]
    for control in controls:
        # Before a later control takes over, the first has left.
        reachable = sizes if control == design.control_index else sizes[sizes < arms]
        for ease in (-np.nan_to_num(floor), cap.copy()):
            if control >= 0:
                ease[design.control_index] = np.inf
                ease[control] = -np.inf
            rank = np.argsort(np.argsort(ease, kind="stable"))
            check_limits(design, rank < reachable[:, None], np.full(len(reachable), control))


def _can_shrink(design: "Design") -> bool:
    stopping = design.stopping
    return bool(
        any(design.inferiority(look) > 0 for look in range(len(design.looks) - 1))
        or (
            design.control is not None
            and (stopping.equivalence or stopping.futility or stopping.noninferiority)
        )
        or (
            (stopping.winner != "stop" or stopping.bar is not None)
            and any(at_look(stopping.superiority, look) < 1 for look in range(len(design.looks) - 1))
        )
        or stopping.predictive
        or stopping.source
        or design.openings.any()
    )


def _stated_limits(design: "Design", count: Floats | Ints) -> tuple[Floats, Floats]:
    """Floors, NaN where none is stated, and caps, for replicates with `count` active arms."""
    floor = np.array(design.by_arm(design.allocation.min, "allocation.min", np.nan), float)
    cap = np.array(design.by_arm(design.allocation.max, "allocation.max", 1), float)
    stretch = len(design.arms) / np.maximum(count, 1) if design.allocation.rescale else np.ones(count.shape)
    return floor * stretch, 1 - (1 - cap) * stretch


def _control_share(design: "Design", count: Floats) -> Floats:
    if design.control_rule == "sqrt":
        return np.asarray(1 / (1 + np.sqrt(np.maximum(count - 1, 0))))
    return np.full(count.shape, design.control_rule, float)
