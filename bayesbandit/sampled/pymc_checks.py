"""Reading a PyMC model's meaning from its graph, and naming its mistakes in the user's terms."""

from typing import Any

import pymc as pm
import pytensor.scalar as scalars
from pymc.distributions.transforms import _default_transform
from pymc.exceptions import UndefinedMomentException
from pytensor.graph.traversal import toposort
from pytensor.tensor.elemwise import DimShuffle
from pytensor.tensor.shape import SpecifyShape
from pytensor.tensor.subtensor import AdvancedIncSubtensor, AdvancedSubtensor

from bayesbandit.core.errors import ModelError
from bayesbandit.core.support import Support
from bayesbandit.sampled.graphs import Node, Variable, depends, scalar_op, value_inputs
from bayesbandit.sampled.program import Levels
from bayesbandit.sampled.pymc_means import mean_of
from bayesbandit.sampled.pymc_source import Opened


def bare(variable: Variable) -> Variable:
    """The variable behind any changes of type, name or shape that leave its values alone."""
    while (node := variable.owner) is not None:
        relabels = isinstance(node.op, SpecifyShape | DimShuffle) or type(node.op).__name__ == "ViewOp"
        if not (relabels or scalar_op(node) in (scalars.Cast, scalars.Identity)):
            break
        variable = node.inputs[0]
    return variable


def indices(node: Node) -> list[Variable]:
    if isinstance(node.op, AdvancedSubtensor):
        return list(node.inputs[1:])
    return list(node.inputs[2:]) if isinstance(node.op, AdvancedIncSubtensor) else []


def whole_columns(opened: Opened) -> list[str]:
    """The columns that the model indexes with, or takes as a binomial's number of trials."""
    nodes = _nodes(opened.model)
    trials = [node.op.dist_params(node)[0] for node in nodes if isinstance(node.op, pm.Binomial)]
    used = set(map(bare, [*trials, *(index for node in nodes for index in indices(node))]))
    return [name for name, data in opened.data.items() if data in used]


def observed_variable(opened: Opened) -> Variable | None:
    """The variable that models the outcome, or None where a Potential does."""
    model, outcome = opened.model, opened.data["outcome"]
    for variable in model.observed_RVs:
        if depends(model.rvs_to_values[variable], [outcome]):
            return variable
    if any(depends(potential, [outcome]) for potential in model.potentials):
        return None
    raise ModelError("The model has no variable that observes the outcome. Give one `observed=outcome`.")


def outcome_support(opened: Opened) -> Support:
    variable = observed_variable(opened)
    if "status" in opened.data:
        return Support.POSITIVE
    if variable is None or bare(opened.model.rvs_to_values[variable]) is not opened.data["outcome"]:
        return Support.REAL
    op = variable.owner.op
    if isinstance(op, pm.Bernoulli):
        return Support.BINARY
    if variable.dtype.startswith("int"):
        return Support.COUNT
    positive = isinstance(op, pm.LogNormal | pm.Gamma | pm.InverseGamma | pm.Weibull | pm.Wald)
    return Support.POSITIVE if positive and _default_transform(op, variable) else Support.REAL


def reward_of(opened: Opened) -> Variable:
    """The Deterministic named `reward`, or else the mean of the observed variable."""
    model, variable = opened.model, observed_variable(opened)
    mend = "Add a pm.Deterministic named 'reward' with each participant's expected reward."
    if "reward" in model.named_vars and model["reward"] not in model.observed_RVs:
        reward = model["reward"]
        if reward.ndim > 1:
            raise ModelError("The model's 'reward' must have one value a participant, or one an arm.")
        if reward.ndim == 1 and model.named_vars_to_dims.get("reward") == ("arm",):
            reward = reward[opened.data["arm"]]
    elif variable is None:
        raise ModelError(f"The outcome enters only through a Potential, which has no mean. {mend}")
    else:
        try:
            reward = mean_of(variable)
        except (NotImplementedError, UndefinedMomentException):
            raise ModelError(
                f"PyMC knows no mean for the observed variable {variable.name!r}. {mend}"
            ) from None
    return reward


def check_labels(opened: Opened, levels: Levels) -> None:
    """Codes stand for labels in no meaningful order, so a model may only index with them or test equality."""
    labels = {opened.data[name]: name for name in levels if name != "outcome"}
    for node in _nodes(opened.model):
        if bare(node.outputs[0]) in labels or scalar_op(node) in (scalars.EQ, scalars.NEQ):
            continue
        for variable in value_inputs(node):
            if (name := labels.get(bare(variable))) and variable not in indices(node):
                raise ModelError(
                    f"The model does arithmetic on {name!r}, which holds labels. Labels may only index, as in "
                    f"effect[{name}] with effect = pm.Normal('effect', dims={name!r})."
                )


def _nodes(model: Any) -> list[Node]:
    return list(toposort([*model.basic_RVs, *model.deterministics, *model.potentials]))
