"""Telling from a PyMC model's graph whether it is conjugate.

Each step of the graph must be one that is known to keep the form. Anything else is no match, however close
its numbers come, and such a model is simply sampled.
"""

from collections.abc import Collection
from typing import Any

import numpy as np
import pymc as pm
import pytensor.scalar as scalars
from pymc.distributions import transforms
from pytensor.graph.traversal import toposort
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor.basic import Alloc, Join, MakeVector
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import DimShuffle
from pytensor.tensor.math import Dot, Sum
from pytensor.tensor.shape import Reshape, SpecifyShape
from pytensor.tensor.subtensor import AdvancedSubtensor, Subtensor

from bayesbandit.conjugate.base import ConjugateModel
from bayesbandit.conjugate.beta_bernoulli import BetaBernoulli
from bayesbandit.conjugate.gamma_poisson import GammaPoisson
from bayesbandit.conjugate.linear_update import LinearPrior
from bayesbandit.core.errors import ModelError
from bayesbandit.sampled.graphs import Node, Variable, descendants, evaluate, scalar_op, value_inputs
from bayesbandit.sampled.program import Bound
from bayesbandit.sampled.pymc_checks import bare
from bayesbandit.sampled.pymc_program import BoundPymc

_POWERS: dict[type | None, float] = {
    scalars.Sqrt: 0.5,
    scalars.Sqr: 2,
    scalars.Reciprocal: -1,
    scalars.Abs: 1,
}


def independent_arms(bound: Bound) -> ConjugateModel | None:
    """Bernoulli(rate[arm]) with a Beta prior, or Poisson(rate[arm]) with a Gamma prior."""
    assert isinstance(bound, BoundPymc)
    (model, data), observed, arms = bound.opened, _sole_likelihood(bound), bound.levels["arm"]
    if (
        observed is None
        or len(model.free_RVs) != 1
        or not isinstance(observed.owner.op, pm.Bernoulli | pm.Poisson)
    ):
        return None
    (rate,), picked = model.free_RVs, _same(_parameters(observed)[0]).owner
    if picked is None or not isinstance(picked.op, AdvancedSubtensor) or len(picked.inputs) != 2:
        return None
    if _same(picked.inputs[0]) is not rate or _same(picked.inputs[1]) is not data["arm"]:
        return None
    values = _constants(bound, _parameters(rate))
    if values is None or bound.flat(0).shapes != [(len(arms),)]:
        return None
    first, *others = (np.broadcast_to(value, len(arms)).astype(float) for value in values)
    pair = type(observed.owner.op), type(rate.owner.op), type(model.rvs_to_transforms[rate])

    def by_arm(values: Any) -> dict[str, float]:
        return dict(zip(arms, np.broadcast_to(values, len(arms)).tolist(), strict=True))

    try:
        # PyTensor's Gamma and Exponential take a scale.
        if pair == (pm.Bernoulli.rv_type, pm.Beta.rv_type, type(transforms.logodds)):
            return BetaBernoulli(by_arm(first), by_arm(others[0]))
        if pair == (pm.Poisson.rv_type, pm.Gamma.rv_type, type(transforms.log)):
            return GammaPoisson(by_arm(first), by_arm(1 / others[0]))
        if pair == (pm.Poisson.rv_type, pm.Exponential.rv_type, type(transforms.log)):
            return GammaPoisson(1.0, by_arm(1 / first))
    except ModelError:
        pass
    return None


def gaussian_linear(bound: Bound) -> tuple[LinearPrior, Variable | None, float] | None:
    """Normal(affine in normal or flat coefficients, σ), with σ known, or conjugate to the coefficients' prior.

    Gives the prior, and where σ is unknown the variable v and the factor c with σ² = c v or σ² = c / v.
    """
    assert isinstance(bound, BoundPymc)
    model, observed = bound.opened.model, _sole_likelihood(bound)
    if observed is None or not isinstance(observed.owner.op, pm.Normal):
        return None
    coefficients = [v for v in model.free_RVs if isinstance(v.owner.op, pm.Normal | pm.Flat)]
    others, (mean, sd) = [v for v in model.free_RVs if v not in coefficients], _parameters(observed)
    if len(others) > 1 or any(model.rvs_to_transforms[v] for v in coefficients):
        return None
    if not is_affine(mean, coefficients, others):
        return None
    noise, power, shape, scale = others[0] if others else None, 0.0, np.inf, 1.0
    if noise is not None:
        inverse, values = isinstance(noise.owner.op, pm.InverseGamma), _constants(bound, _parameters(noise))
        usual = type(model.rvs_to_transforms[noise]) is type(transforms.log) and noise.ndim == 0
        if values is None or not usual or not (inverse or isinstance(noise.owner.op, pm.Gamma)):
            return None
        power, shape, scale = (0.5, *values) if inverse else (-0.5, values[0], 1 / values[1])
    sigma = _scaled(bound, sd, noise, power)
    if sigma is None or sigma.size != 1:
        return None
    centres, precisions = [], []
    for variable, size in zip(model.free_RVs, bound.flat(0).shapes, strict=True):
        if isinstance(variable.owner.op, pm.Normal):
            centre, spread = _parameters(variable)
            centre, spread = _constants(bound, [centre]), _scaled(bound, spread, noise, power)
            if centre is None or spread is None:
                return None
            centres.append(np.broadcast_to(centre[0], size).ravel())
            precisions.append(np.broadcast_to(sigma.item() / spread, size).ravel())
        elif variable is not noise:
            centres.append(np.zeros(size).ravel())
            precisions.append(np.zeros(size).ravel())
    roots = np.concatenate(precisions)
    typical = sigma.item() * (1 if noise is None else np.sqrt(scale / shape))
    prior = LinearPrior(
        np.concatenate(centres) * 1.0, np.diag(roots)[roots > 0], float(typical), float(2 * shape)
    )
    return prior, noise, sigma.item() ** 2


def is_affine(output: Variable, inputs: Collection[Variable], forbidden: Collection[Variable] = ()) -> bool:
    nodes = list(toposort([output], blockers=[*inputs, *forbidden]))
    varying = descendants(nodes, inputs)
    needed = {output}
    for node in reversed(nodes):
        if not needed.isdisjoint(node.outputs):
            needed.update(value_inputs(node))
            if node.outputs[0] in varying and not _keeps_affine(node, [v in varying for v in node.inputs]):
                return False
    return needed.isdisjoint(forbidden)


def _keeps_affine(node: Node, varying: list[bool]) -> bool:
    op, kind = node.op.core_op if isinstance(node.op, Blockwise) else node.op, scalar_op(node)
    if node.outputs[0].dtype != "float64":
        return False
    if kind in (scalars.Add, scalars.Sub, scalars.Neg, scalars.Second) or isinstance(
        op, Join | MakeVector | Sum
    ):
        return True
    if kind is scalars.Mul or isinstance(op, Dot):
        return sum(varying) == 1
    if kind is scalars.Switch:
        return not varying[0]
    picks = isinstance(op, Subtensor | AdvancedSubtensor | DimShuffle | Reshape | Alloc | SpecifyShape)
    return (picks or kind is scalars.TrueDiv or bare(node.outputs[0]) is not node.outputs[0]) and not any(
        varying[1:]
    )


def _sole_likelihood(bound: BoundPymc) -> Variable | None:
    """The observed variable, if it is the outcome as given, its mean is the reward, and nothing else weighs in."""
    model, data = bound.opened
    if len(model.observed_RVs) != 1 or model.potentials or "reward" in model.named_vars:
        return None
    (observed,) = model.observed_RVs
    given = model.rvs_to_values[observed]
    # Discrete outcomes are checked to be whole numbers before they are cast.
    plain = (bare if observed.dtype.startswith("int") else _same)(given) is data["outcome"]
    return observed if plain and observed.ndim == 1 and bound.graph.separable else None


def _same(variable: Variable) -> Variable:
    """As `bare`, but a cast that could round stays."""
    steps = (node.outputs[0] for node in toposort([variable], blockers=[bare(variable)]))
    rounds = any(step.dtype not in ("float64", bare(variable).dtype) for step in steps)
    return variable if rounds else bare(variable)


def _parameters(variable: Variable) -> list[Variable]:
    return list(variable.owner.op.dist_params(variable.owner))


def _constants(bound: BoundPymc, outputs: list[Variable], unit: Variable | None = None) -> list[Any] | None:
    """Their values, with `unit` set to 1, or None if they depend on the data or on any other parameter."""
    model, data = bound.opened
    given = {} if unit is None else {unit: np.array(1.0)}
    moving = [
        variable
        for variable in [*model.basic_RVs, *data.values(), *bound.graph.row_counts]
        if variable is not unit
    ]
    fixed = descendants(toposort(outputs, blockers=given), moving, shapes=True).isdisjoint(outputs)
    return [np.asarray(value, float) for value in evaluate(outputs, given)] if fixed else None


def _scaled(bound: BoundPymc, output: Variable, noise: Variable | None, power: float) -> Any:
    """c, where the output is c × noise ** power for a positive constant c; or None."""
    values = _constants(bound, [output], noise)
    if (
        values is None
        or _power(output, noise) != power
        or not ((values[0] > 0) & np.isfinite(values[0])).all()
    ):
        return None
    return values[0]


def _power(output: Variable, base: Variable | None) -> float:
    """p, where the output is proportional to base ** p; or NaN."""
    if base is None or output not in descendants(toposort([output], blockers=[base]), [base]):
        return 0.0
    if (output := _same(output)) is base:
        return 1.0
    node, kind = output.owner, scalar_op(output.owner)
    powers = [_power(variable, base) for variable in node.inputs]
    if kind in _POWERS or isinstance(node.op, CheckAndRaise):
        return _POWERS.get(kind, 1) * powers[0]
    if kind is scalars.Mul:
        return sum(powers)
    if kind is scalars.TrueDiv:
        return powers[0] - powers[1]
    if kind is scalars.Sign:
        return 0 * powers[0]
    if kind is scalars.Pow and (exponent := getattr(bare(node.inputs[1]), "data", None)) is not None:
        return powers[0] * exponent.item() if exponent.size == 1 else np.nan
    return np.nan
