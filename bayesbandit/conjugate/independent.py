"""Posteriors whose arms are independent and of one family."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from bayesbandit.conjugate import quadrature
from bayesbandit.conjugate.curves import BETA, with_margin
from bayesbandit.core.arrays import Floats, Ints, Mask
from bayesbandit.core.errors import FitError
from bayesbandit.core.posterior import Posterior


@dataclass(frozen=True, eq=False)
class IndependentPosterior(Posterior):
    """Answers every comparison by quadrature, within 1e-4."""

    family: ClassVar[int]

    @property
    def method(self) -> str:
        return "conjugate"

    @abstractmethod
    def _make_curves(self) -> Floats: ...

    @cached_property
    def _curves(self) -> Floats:
        return self._make_curves()

    def prob_best(self, active: Mask, sign: int = 1) -> Floats:
        return _resolved(quadrature.prob_best(self.family, self._curves, self._usable(active), sign > 0))

    def prob_benefit(self, active: Mask, control: Ints, margin: float = 0.0, sign: int = 1) -> Floats:
        control = control.astype(np.int64)
        is_control = np.arange(active.shape[1]) == control[:, None]
        usable = self._usable(active | is_control) & active
        # A negative margin is the complement of a positive one in the other direction.
        control_upper = (sign < 0) != (margin < 0)
        size = float(abs(margin))
        if self._spans_support(size):
            chance = np.zeros(active.shape)
        else:
            lower, upper = self._shifted(size)
            chance = quadrature.prob_exceeds(self.family, lower, upper, size, usable, control, control_upper)
        return np.where(usable, _resolved(1 - chance if margin < 0 else chance), 0.0)

    def prob_range_below(self, active: Mask, margin: float) -> Floats:
        usable = self._usable(active)
        if margin <= 0 or self._spans_support(margin):
            return np.where(usable.any(axis=1), float(margin > 0), 0.0)
        return _resolved(
            quadrature.prob_range_below(self.family, *self._shifted(margin), float(margin), usable)
        )

    def _spans_support(self, margin: float) -> bool:
        return self.family == BETA and margin >= 1

    def _shifted(self, margin: float) -> tuple[Floats, Floats]:
        if margin == 0:
            return self._curves, self._curves
        lower, upper = (with_margin(self.family, self._curves, float(margin), side) for side in (False, True))
        return lower, upper

    def _usable(self, active: Mask) -> Mask:
        """The mask, with replicates cleared in which an active arm is not yet proper."""
        return np.bitwise_and(active, self.comparable(active)[:, None], order="C")


def _resolved(chance: Floats) -> Floats:
    if math.isnan(chance.sum()):
        raise FitError(
            "The arms' posteriors are too extreme to compare accurately. "
            "Check the priors, and outcomes whose spread is vanishingly small beside their size."
        )
    return chance
