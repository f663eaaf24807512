"""From the triangular factors of a Gaussian linear model to posteriors at any context."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import blas, lapack

from bayesbandit.conjugate import linear_factor as linear
from bayesbandit.conjugate.correlated import CorrelatedPosterior
from bayesbandit.conjugate.linear_update import Coefficients
from bayesbandit.conjugate.normal import StudentPosterior
from bayesbandit.conjugate.tally import COUNT, borrowed_sd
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
    borrow: bool = False
    """Whether an arm whose rewards have not varied borrows the spread of all rewards."""

    @property
    def shared(self) -> int:
        return int(self.settings[linear.SHARED])

    def noise(self) -> tuple[Floats, Floats, Mask]:
        """By (replicate, arm): the noise's scale (NaN if improper), its degrees, and whether it is borrowed."""
        sd, degrees, borrowed = np.empty((3, *self.tally.shape[::2]))
        _noise_rows(np.array(self.settings), self.tally, self.factors, sd, degrees, borrowed)
        return np.where(sd == 0, borrowed if self.borrow else np.nan, sd), degrees, sd == 0

    def coefficients(self, block: int) -> Coefficients:
        """One factor's coefficients, for features measured from their origin."""
        (sd, degrees, _), factor = self.noise(), self._pivoted(self.factors[:, block])
        noise = np.fmax.reduce(sd, axis=1) if self.shared else sd[:, block]
        return Coefficients.from_factor(factor, noise, degrees[:, block], noise > 0)

    def design(self, x: Floats) -> Floats:
        """Features by (replicate, row, feature) as the columns of a factor; with an arm axis if there is only one."""
        x, arms = x - self.extent[:, None, linear.ORIGIN], self.tally.shape[2]
        own = x[..., : x.shape[2] - self.shared]
        own = np.concatenate([np.ones((*x.shape[:2], int(self.settings[linear.INTERCEPT]))), own], axis=2)
        if not self.shared:
            return own
        apart = (np.eye(arms)[:, :, None] * own[:, :, None, None]).reshape(*x.shape[:2], arms, -1)
        return np.concatenate([x[:, :, None, -self.shared :].repeat(arms, axis=2), apart], axis=3)

    def predict(self, x: Floats) -> Posterior:
        """The posterior at features by (replicate, row, feature), with replicate × row along its first axis."""
        (replicates, rows, _), arms = x.shape, self.tally.shape[2]
        if self.shared:
            each = np.arange(replicates).repeat(rows)
            design = self.design(x).reshape(len(each), arms, -1)
            fitted = self.coefficients(0)
            joint = (fitted.take(each) if replicates > 1 else fitted).rewards(design, effort=self.effort)
            return replace(joint, location=np.where(self.noise()[0][each] > 0, joint.location, np.nan))
        if rows < 32 + self.factors.shape[-1]:
            beliefs, spare = np.empty((replicates, rows, 3, arms)), np.empty(self.factors.shape[-1])
            x = np.require(x, np.float64, ["C", "W"])
            _believe_rows(np.array(self.settings), self.tally, self.factors, self.extent, x, spare, beliefs)
            location, scale, degrees = beliefs.transpose(2, 0, 1, 3)
            scale = scale if self.borrow else np.where(self.noise()[0][:, None] > 0, scale, np.nan)
        else:
            design, (sd, degrees, borrowed) = self.design(x), self.noise()
            (location, leverage), degrees = (
                np.empty((2, replicates, arms, rows)),
                degrees[:, None].repeat(rows, axis=1),
            )
            # One buffer serves all arms: fresh memory would cost as much as the arithmetic.
            solved = np.empty(design.shape[1:])
            for r, arm in np.ndindex(replicates, arms):
                factor = self._pivoted(self.factors[r, arm])
                inverse = lapack.dtrtri(factor[:-1, :-1])[0]
                solved[:] = design[r]
                solved = blas.dtrmm(1.0, inverse, solved.T, trans_a=True, overwrite_b=True).T
                location[r, arm], leverage[r, arm] = (
                    solved @ factor[:-1, -1],
                    np.einsum("np,np->n", solved, solved),
                )
            leverage[borrowed] = 1 / self.tally[:, COUNT][borrowed, None]
            location, scale = (
                location.mT,
                sd[:, None] * np.sqrt(np.maximum(leverage.mT, linear.LEAST_LEVERAGE)),
            )
        return StudentPosterior(
            *(np.ascontiguousarray(part).reshape(-1, arms) for part in (location, scale, degrees))
        )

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
        for arm in range(tally.shape[2]):
            factor = factors[r, min(arm, factors.shape[1] - 1)]
            sd[r, arm], degrees[r, arm] = linear.noise(model, tally[r], factor, arm)
            borrowed[r, arm] = borrowed_sd(tally[r], arm) if sd[r, arm] == 0 else 0.0


@leaf
def _believe_rows(
    model: Floats, tally: Floats, factors: Floats, extent: Floats, x: Floats, row: Floats, beliefs: Floats
) -> None:
    for r in range(len(tally)):
        for n in range(x.shape[1]):
            linear.believe_linear(model, tally[r], factors[r], extent[r], x[r, n], row, beliefs[r, n])
