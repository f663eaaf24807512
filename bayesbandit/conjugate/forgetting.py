"""Wrappers that make a model forget, for a world that changes. Time is counted in rewards learned."""

from dataclasses import dataclass
from typing import Any

from bayesbandit.core.checks import check_count, check_number
from bayesbandit.core.errors import ModelError


@dataclass(frozen=True)
class Forgetting:
    model: Any

    def __post_init__(self) -> None:
        if isinstance(self.model, Forgetting):
            raise ModelError(
                f"{type(self.model).__name__} already forgets. Use one way of forgetting at a time."
            )


@dataclass(frozen=True)
class SlidingWindow(Forgetting):
    """Only the last `size` rewards, of all arms together, count (Garivier & Moulines 2011)."""

    size: int

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("The window's size", self.size, 10_000_000)


@dataclass(frozen=True)
class Discounted(Forgetting):
    """A reward that is n rewards old counts `factor`ⁿ times, and the prior always counts in full."""

    factor: float

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("The discount factor", self.factor, 1e-6, 1)


@dataclass(frozen=True)
class ChangeDetection(Forgetting):
    """An arm returns to its prior when a two-sided CUSUM (Page 1954) of its prediction errors passes `threshold`.

    Errors are in standard deviations, so no setting depends on the reward's units. `shift` is the change to look
    for. A change is only seen in an arm that is played: give the agent a `min` share.
    """

    shift: float = 0.5
    threshold: float = 14.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("shift", self.shift, 1e-6, 5)
        check_number("threshold", self.threshold, 1e-6, 1e9)
