"""The closed-form posterior of a PyMC model that was recognised as Gaussian linear."""

from dataclasses import dataclass

import numpy as np
import pymc as pm

from bayesbandit.conjugate.correlated import CorrelatedPosterior
from bayesbandit.conjugate.linear_update import Coefficients, LinearPrior, fit_linear
from bayesbandit.core.arrays import Floats, Mask
from bayesbandit.core.data import Rows
from bayesbandit.core.model import Effort
from bayesbandit.core.posterior import Context, Posterior
from bayesbandit.core.streams import Streams
from bayesbandit.fitting.recognition import is_affine
from bayesbandit.sampled.engine import Engine
from bayesbandit.sampled.graphs import Batched, Variable, depends
from bayesbandit.sampled.pymc_program import BoundPymc

_CELLS_AT_ONCE = 2**20


@dataclass(frozen=True, eq=False)
class LinearFormPosterior(CorrelatedPosterior):
    coefficients: Coefficients
    statistics: Floats
    form: "LinearForm"
    effort: Effort

    def variable(self, name: str) -> Posterior | None:
        design = self.form.design_of(name, self.statistics)
        return (
            None
            if design is None
            else self.coefficients.rewards(design[..., 1:], design[..., 0], self.effort)
        )

    def at(self, context: Context) -> Posterior:
        if not self.form.reads:
            return self
        table = self.form.engine.context_table(context, self.form.reads, len(self.location))
        design = self.form.by_arm(table, np.ones(table.shape[:2], bool), self.statistics)
        return self.coefficients.rewards(design[..., 1:], design[..., 0], self.effort)


class LinearForm:
    """The mean is affine, so its values at zero and at unit coefficients are the offset and design matrix."""

    def __init__(self, engine: Engine, prior: LinearPrior, noise: Variable | None, factor: float) -> None:
        assert isinstance(engine.bound, BoundPymc)
        self.engine, self._prior, self._noise, self._factor = engine, prior, noise, factor
        flat = self._flat = engine.bound.flat(0)
        sizes = [int(np.prod(shape)) for shape in flat.shapes]
        self._is_coefficient = np.repeat(
            [variable is not noise for variable in flat.graph.model.free_RVs], sizes
        )
        self._units = np.vstack([np.zeros(sum(sizes)), np.eye(sum(sizes))[self._is_coefficient]])
        (mean,) = flat.flatten([flat.graph.reward])
        self._mean = Batched([mean], [flat.parameters])
        named = zip(engine.names[2:], flat.graph.columns[2:], strict=True)
        self.reads = [name for name, column in named if depends(mean, [column])]

    def posterior(self, rows: Rows, effort: Effort) -> LinearFormPosterior:
        table, known = self.engine.table(rows)
        statistics, _ = self.engine.summarise(self._flat.summarise, table, known, np.arange(len(table)))
        at_once = _CELLS_AT_ONCE // (max(table.shape[1], len(self.engine.arms)) * len(self._units)) + 1
        parts, designs = [], []
        for own in (slice(first, first + at_once) for first in range(0, len(table), at_once)):
            design = self._design(table[own], statistics[own])
            usable = np.isfinite(design).all(axis=(1, 2), where=known[own, :, None])
            outcome = np.where(known[own] & usable[:, None], table[own, :, 1] - design[..., 0], np.nan)
            parts.append(fit_linear(self._prior, design[..., 1:], outcome))
            parts[-1].location[~usable] = np.nan
            designs.append(self.by_arm(table[own], known[own], statistics[own]))
        fields = ("location", "root", "degrees", "noise")
        fitted = Coefficients(*(np.concatenate([getattr(part, name) for part in parts]) for name in fields))
        design = np.concatenate(designs)
        rewards = fitted.rewards(design[..., 1:], design[..., 0], effort)
        return LinearFormPosterior(
            rewards.location,
            rewards.root,
            rewards.degrees,
            fitted,
            statistics,
            self,
            effort,
            tolerance=rewards.tolerance,
        )

    def by_arm(self, table: Floats, known: Mask, statistics: Floats) -> Floats:
        """The offset and design by (replicate, arm), averaged over the participants."""
        arms = len(self.engine.levels["arm"])
        if not self.reads:
            anyone = np.zeros((len(table), arms, table.shape[2]))
            anyone[..., 0] = np.arange(arms)
            averages = self._design(anyone, statistics)
        else:
            assigned, found = table.copy(), []
            for arm in range(arms):
                assigned[..., 0] = arm
                with np.errstate(invalid="ignore"):
                    total = self._design(assigned, statistics).sum(axis=1, where=known[..., None])
                    found.append(total / known.sum(axis=1, keepdims=True))
            averages = np.stack(found, axis=1)
        return self.engine.in_arm_order(averages.mT).mT

    def design_of(self, name: str, statistics: Floats) -> Floats | None:
        model = self._flat.graph.model
        coefficients = [variable for variable in model.free_RVs if variable is not self._noise]
        if name not in model.named_vars or not is_affine(
            model[name], coefficients, set(model.free_RVs) - set(coefficients)
        ):
            return None
        found = []
        for own in statistics:
            values = self._flat.variable(name, self._units, np.tile(own, (len(self._units), 1)))
            if values is None:
                return None
            found.append(self.engine.in_arm_order(np.vstack([values[:1], values[1:] - values[:1]])).T)
        return np.stack(found)

    def draw_parameters(
        self, posterior: LinearFormPosterior, rows: Rows, streams: Streams, count: int
    ) -> tuple[Floats, Floats]:
        """One replicate's unconstrained parameters and expected rewards, by draw."""
        coefficients, sigma = posterior.coefficients.draw(streams, count)
        thetas = np.zeros((count, len(self._is_coefficient)))
        thetas[:, self._is_coefficient] = coefficients[0]
        if self._noise is not None:
            sign = 1 if isinstance(self._noise.owner.op, pm.InverseGamma) else -1
            thetas[:, ~self._is_coefficient] = sign * np.log(sigma[0, :, None] ** 2 / self._factor)
        design = self.by_arm(*self.engine.table(rows), posterior.statistics)[0]
        return thetas, design[:, 0] + coefficients[0] @ design[:, 1:].T

    def _design(self, table: Floats, statistics: Floats) -> Floats:
        """By (replicate, row): the offset, then the design."""
        if statistics.shape[1]:
            sets = list(zip(table, statistics, strict=True))
        else:
            sets = [(table.reshape(-1, table.shape[2]), statistics[0])]
        means = []
        for rows, own in sets:
            given = self._flat.graph.given(rows) | {self._flat.statistics: own}
            means.append(self._mean([self._units], given)[0])
        design = np.hstack(means).T.reshape(*table.shape[:2], len(self._units))
        design[..., 1:] -= design[..., :1]
        return design
