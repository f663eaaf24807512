"""Normal outcomes whose mean is linear in the context:

outcome ~ Normal(intercept[arm] + slope[arm] · features + coefficient · shared features, σ²)

`linear_update` has the formulas of the posterior.
"""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np

from bayesbandit.conjugate import linear_factor as linear
from bayesbandit.conjugate.beliefs import CORRELATED
from bayesbandit.conjugate.curves import STUDENT
from bayesbandit.conjugate.linear_export import export_linear
from bayesbandit.conjugate.linear_fit import LinearFit, fit_behind
from bayesbandit.conjugate.online import TallyLearner
from bayesbandit.core.arrays import Floats
from bayesbandit.core.checks import check_number
from bayesbandit.core.data import Data, Rows
from bayesbandit.core.errors import ModelError, listed
from bayesbandit.core.learner import Features, Inputs, State, settled
from bayesbandit.core.model import Effort, Model
from bayesbandit.core.posterior import Posterior
from bayesbandit.core.streams import Streams

if TYPE_CHECKING:
    from xarray import DataTree

_MOST_CELLS = 250_000_000


@dataclass(frozen=True)
class GaussianLinear(Model):
    """Each arm has its own slopes on `features`, and all arms have the same on `shared`.

    Either is a count, names, names each with its labels (None for a number), or a DataFrame of typical contexts.
    Each arm has its own noise unless some features are shared. By default no decision depends on any variable's
    units or origin: intercepts and shared coefficients are flat, and a slope is
    Normal(0, σ² / (weight × (range / 4)²)).
    """

    features: Features = 0
    shared: Features = 0
    _: KW_ONLY
    sd: float | None = None
    """The noise, where it is known or has a prior."""
    df: float | None = None
    """The outcomes that `sd` is worth. Without it, `sd` is known exactly."""
    intercept: bool = True
    weight: float = 0.25
    """The outcomes that the prior on the slopes is worth."""
    precision: float | None = None
    """Gives every coefficient, intercepts too, the ridge prior Normal(0, σ² / precision) instead."""

    def __post_init__(self) -> None:
        for name in ("features", "shared"):
            object.__setattr__(self, name, settled(getattr(self, name)))
        for name, least, most in (("sd", 1e-100, 1e100), ("df", 1e-3, 1e9), ("precision", 1e-100, 1e100)):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), least, most)
        check_number("weight", self.weight, 1e-9, 1e9)
        if self.df is not None and self.sd is None:
            raise ModelError("df needs an sd: it is the number of outcomes that sd is worth.")
        if len(self.inputs.names) == len(Inputs.of(self.shared).names) and not self.intercept:
            raise ModelError("Without an intercept or features of their own, the arms cannot differ.")

    @cached_property
    def inputs(self) -> Inputs:
        own, shared = Inputs.of(self.features), Inputs.of(self.shared)
        kinds = {part.named for part in (own, shared) if part.names}
        if len(kinds) > 1:
            raise ModelError("Give features and shared both as names, or both as counts.")
        if True not in kinds:
            return Inputs.of(len(own.names) + len(shared.names))
        if both := [name for name in own.names if name in shared.names]:
            raise ModelError(
                f"{listed(both)} cannot be both in features, with a slope for each arm, and shared."
            )
        return Inputs(own.names + shared.names, {**own.levels, **shared.levels})

    @property
    def needs(self) -> Literal["rows"]:
        return "rows"

    @property
    def columns(self) -> tuple[str, ...]:
        return self.inputs.names

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(self.inputs.levels)

    def posterior(
        self, data: Data, streams: Streams, effort: Effort = "decision", previous: Posterior | None = None
    ) -> Posterior:
        assert isinstance(data, Rows)
        learner = self._learner(data)
        context = np.stack(
            [data.outcome, *(data.columns[name] for name in self.columns)], axis=2, dtype=np.float64
        )[..., 1:]
        streams = Streams.of(0, len(data.arm))
        state = learner.learn(learner.init(data.arms, streams), data.arm, data.outcome, context, streams)
        return learner.fit(state).reported(effort)

    def to_arviz(self, posterior: Posterior, rows: Rows, streams: Streams, draws: int) -> "DataTree":
        return self._learner(rows).export({}, posterior, rows, streams, draws)

    def _learner(self, rows: Rows) -> "LinearLearner":
        levels = {name: rows.levels[name] for name in self.columns if name in rows.levels}
        return LinearLearner(None, self, replace(self.inputs, levels={**self.inputs.levels, **levels}))


@dataclass(frozen=True)
class LinearLearner(TallyLearner):
    model: GaussianLinear
    reads: Inputs

    @property
    def inputs(self) -> Inputs:
        return self.reads

    @property
    def family(self) -> int:
        return CORRELATED if Inputs.of(self.model.shared).names else STUDENT

    def belief_fields(self, arms: int) -> int:
        shared = int(self.settings[linear.SHARED])
        return 3 + (shared and arms + shared)

    @cached_property
    def settings(self) -> Floats:
        settings, model = super().settings, self.model
        shared = self.inputs.names[len(Inputs.of(model.features).names) :]
        widths = [len(self.inputs.levels.get(name, "x")) for name in shared]
        settings[linear.SHARED] = sum(widths)
        settings[linear.SHARED_RANK] = sum(widths) - model.intercept * sum(
            name in self.inputs.levels for name in shared
        )
        settings[linear.INTERCEPT], settings[linear.WEIGHT] = bool(model.intercept), model.weight
        settings[linear.PRECISION], settings[linear.NOISE_SD] = model.precision or 0, model.sd or 0
        settings[linear.NOISE_DF] = 0 if model.sd is None else model.df or np.inf
        settings[linear.BORROW] = True
        return settings

    def init(self, arms: Sequence[str], streams: Streams) -> State:
        features, shared = len(self.inputs.one_hot_names), int(self.settings[linear.SHARED])
        each = features - shared + bool(self.model.intercept)
        blocks, size = (1, shared + len(arms) * each + 1) if shared else (len(arms), each + 1)
        if blocks * size**2 > _MOST_CELLS:
            raise ModelError(
                f"{len(arms):,} arms by {features:,} features would need over 2 GB. Use fewer features."
            )
        factors, extent = np.zeros((len(streams), blocks, size, size)), np.zeros((len(streams), 4, features))
        factors[..., np.arange(size - 1), np.arange(size - 1)] = np.sqrt(self.settings[linear.PRECISION])
        if self.model.intercept:
            extent[:, linear.LOW], extent[:, linear.HIGH] = np.inf, -np.inf
        return super().init(arms, streams) | {"factors": factors, "extent": extent}

    def add_arms(self, state: State, arms: Sequence[str], streams: Streams) -> State:
        old, factors = state["factors"], self.init(arms, streams)["factors"]
        for r, block in np.ndindex(factors.shape[:2]):
            spare = np.empty(factors.shape[-1])
            linear.fade_factor(self.settings, state["extent"][r], factors[r, block], 0.0, spare)
        last = int(self.settings[linear.SHARED]) + 1
        kept = np.r_[: old.shape[-1] - last, -last:0]
        factors[:, : old.shape[1], kept[:, None], kept] = old
        return super().add_arms(state, arms, streams) | {"factors": factors}

    def fit(self, state: State) -> LinearFit:
        arrays = state["tally"], state["factors"], state["extent"]
        return LinearFit(*arrays, tuple(self.settings.tolist()), self.inputs, "simulation")

    def predict(self, state: State, context: Floats, streams: Streams) -> Posterior:
        return self.fit(state).predict(self.features(context))

    def overall(self, state: State, streams: Streams) -> Posterior:
        frozen = {name: state[name].copy() for name in ("tally", "factors", "extent")}
        return self.fit(frozen).reported("decision")

    def export(
        self, state: State, posterior: Posterior, rows: Rows, streams: Streams, draws: int
    ) -> "DataTree":
        return export_linear(
            fit_behind(posterior), self.fit(self.init(rows.arms, streams)), rows, streams, draws
        )
