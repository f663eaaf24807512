"""From the triangular factors of a Gaussian linear model to posteriors at any context."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import blas, lapack

from bayesbandit.conjugate import linear_factor as linear
from bayesbandit.conjugate.beliefs import CORRELATED, unpack
from bayesbandit.conjugate.correlated import TOLERANCES, CorrelatedPosterior
from bayesbandit.conjugate.curves import STUDENT
from bayesbandit.conjugate.linear_update import Coefficients
from bayesbandit.conjugate.normal import StudentPosterior
from bayesbandit.conjugate.tally import COUNT
from bayesbandit.core.arrays import Floats, Mask, Replicated
from bayesbandit.core.jit import leaf
from bayesbandit.core.learner import Inputs
from bayesbandit.core.model import Effort
from bayesbandit.core.posterior import Context, Posterior


@dataclass(frozen=True, eq=False)
class LinearFit(Replicated):
    tally: Floats
    factors: Floats
    extent: Floats
    settings: tuple[float, ...]
    inputs: Inputs
    effort: Effort = "decision"

    @property
    def shared(self) -> int:
        return int(self.settings[linear.SHARED])

    def noise(self) -> tuple[Floats, Floats, Mask]:
        """By (replicate, arm): the noise's scale (NaN if improper), its degrees, and whether it is borrowed."""
        sd, degrees, borrowed = np.empty((3, *self.tally.shape[::2]))
        _noise_rows(np.array(self.settings), self.tally, self.factors, sd, degrees, borrowed)
        return sd, degrees, borrowed > 0

    def reported(self, effort: Effort) -> Posterior:
        """The model's exact posterior, in which no arm borrows another's noise as it does for choices."""
        return replace(self, settings=(*self.settings[: linear.BORROW], 0.0), effort=effort).posterior()

    def coefficients(self, block: int) -> Coefficients:
        """One factor's coefficients, for features measured from their origin."""
        (sd, degrees, _), factor = self.noise(), self._pivoted(self.factors[:, block])
        noise = np.fmax.reduce(sd, axis=1) if self.shared else sd[:, block]
        return Coefficients.from_factor(factor, noise, degrees[:, block], noise > 0)

    def predict(self, x: Floats) -> Posterior:
        """The posterior at features by (replicate, row, feature), with replicate × row along its first axis."""
        (replicates, rows, _), arms, size = x.shape, self.tally.shape[2], self.factors.shape[-1]
        beliefs = np.empty((replicates, rows, 3 + (self.shared and arms + self.shared), arms))
        if self.shared or rows < 32 + size // 16:
            x, settings = np.require(x, np.float64, ["C", "W"]), np.array(self.settings)
            _believe_rows(settings, self.tally, self.factors, self.extent, x, np.empty(size), beliefs)
        else:
            self._believe_by_inverse(x, beliefs)
        found = unpack(CORRELATED if self.shared else STUDENT, beliefs.reshape(-1, *beliefs.shape[2:]))
        return (
            replace(found, tolerance=TOLERANCES[self.effort])
            if isinstance(found, CorrelatedPosterior)
            else found
        )

    def _believe_by_inverse(self, x: Floats, beliefs: Floats) -> None:
        """What `believe_linear` gives for separate arms, but quicker for many rows."""
        intercept, (sd, degrees, borrowed) = int(self.settings[linear.INTERCEPT]), self.noise()
        # One buffer serves all arms: fresh memory would cost as much as the arithmetic.
        design, solved = np.ones((2, x.shape[1], intercept + x.shape[2]))
        for r in range(len(x)):
            np.subtract(x[r], self.extent[r, linear.ORIGIN], out=design[:, intercept:])
            for arm, factor in enumerate(map(self._pivoted, self.factors[r])):
                solved[:] = design
                inverse = lapack.dtrtri(factor[:-1, :-1])[0]
                solved = blas.dtrmm(1.0, inverse, solved.T, trans_a=True, overwrite_b=True).T
                leverage = (
                    1 / self.tally[r, COUNT, arm]
                    if borrowed[r, arm]
                    else np.einsum("np,np->n", solved, solved)
                )
                beliefs[r, :, 0, arm] = solved @ factor[:-1, -1]
                beliefs[r, :, 1, arm] = sd[r, arm] * np.sqrt(np.maximum(leverage, linear.LEAST_LEVERAGE))
        beliefs[:, :, 2] = degrees[:, None]

    @staticmethod
    def _pivoted(factor: Floats) -> Floats:
        """A copy in which the coefficients of columns without a pivot are held at 0."""
        factor = factor.copy()
        pivots = np.einsum("...jj->...j", factor)
        pivots[pivots == 0] = 1e150
        return factor

    def posterior(self, context: Context | None = None) -> Posterior:
        """At a context for each replicate, or averaged over the contexts seen."""
        if context is None or not self.inputs.names:
            x = self.extent[:, linear.MEAN]
        elif isinstance(context, Mapping):
            x = self.inputs.one_hot(np.stack([context[name] for name in self.inputs.names], axis=-1))
        else:
            x = self.inputs.one_hot(context)
        found = self.predict(x[:, None])
        if isinstance(found, CorrelatedPosterior):
            return _SharedPosterior(
                found.location, found.root, found.degrees, self, tolerance=found.tolerance
            )
        assert isinstance(found, StudentPosterior)
        return _SeparatePosterior(found.location, found.scale, found.degrees, self)


@dataclass(frozen=True, eq=False)
class _SeparatePosterior(StudentPosterior):
    fit: LinearFit

    def at(self, context: Context) -> Posterior:
        return self.fit.posterior(context)


@dataclass(frozen=True, eq=False)
class _SharedPosterior(CorrelatedPosterior):
    fit: LinearFit

    def at(self, context: Context) -> Posterior:
        return self.fit.posterior(context)


def fit_behind(posterior: Posterior) -> LinearFit:
    assert isinstance(posterior, _SeparatePosterior | _SharedPosterior)
    return posterior.fit


@leaf
def _noise_rows(
    model: Floats, tally: Floats, factors: Floats, sd: Floats, degrees: Floats, borrowed: Floats
) -> None:
    for r in range(len(tally)):
        pooled = linear.pooled_sd(model, tally[r], factors[r])
        for arm in range(tally.shape[2]):
            factor = factors[r, min(arm, factors.shape[1] - 1)]
            sd[r, arm], degrees[r, arm], borrowed[r, arm] = linear.doubt(model, tally[r], factor, arm, pooled)


@leaf
def _believe_rows(
    model: Floats, tally: Floats, factors: Floats, extent: Floats, x: Floats, row: Floats, beliefs: Floats
) -> None:
    for r in range(len(tally)):
        for n in range(x.shape[1]):
            linear.believe_linear(model, tally[r], factors[r], extent[r], x[r, n], row, beliefs[r, n])
