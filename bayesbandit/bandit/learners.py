"""From whatever a user calls a model to something that learns online."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesbandit.conjugate.forgetting import Forgetting, SlidingWindow
from bayesbandit.conjugate.linear import GaussianLinear, LinearLearner
from bayesbandit.conjugate.online import FAMILIES, IndependentLearner
from bayesbandit.core.arrays import Floats, Ints
from bayesbandit.core.checks import check_count
from bayesbandit.core.data import Rows
from bayesbandit.core.errors import ModelError, suggest
from bayesbandit.core.learner import Inputs, Learner, State
from bayesbandit.core.model import Effort, Model
from bayesbandit.core.posterior import Posterior
from bayesbandit.core.seeds import Purpose
from bayesbandit.core.streams import Streams
from bayesbandit.core.support import Support

if TYPE_CHECKING:
    from xarray import DataTree

_KEPT_FITS = 16


@dataclass(frozen=True)
class Refitted:
    """A PyMC or JAX model that is fitted again after `every` rewards, instead of after each."""

    model: Any
    every: int

    def __post_init__(self) -> None:
        check_count("every", self.every, 10**9)


def as_learner(source: Any) -> Learner:
    forgetting, every = None, 1
    while isinstance(source, Forgetting | Refitted):
        forgetting, every = (source, every) if isinstance(source, Forgetting) else (forgetting, source.every)
        source = source.model
    if isinstance(source, type):
        raise ModelError(f"Give a model, not its class: {source.__name__}().")
    if not isinstance(source, Model | Learner):
        from bayesbandit.fitting.resolve import resolve_model

        source = resolve_model(source)
    if every > 1 and (type(source) in FAMILIES or isinstance(source, GaussianLinear | Learner)):
        raise ModelError(f"{type(source).__name__} learns without refitting, so it needs no Refitted.")
    if type(source) in FAMILIES:
        return IndependentLearner(forgetting, source)
    if isinstance(source, GaussianLinear):
        return LinearLearner(forgetting, source, source.inputs)
    if forgetting is not None and (isinstance(source, Learner) or not isinstance(forgetting, SlidingWindow)):
        instead = "" if isinstance(source, Learner) else " Use SlidingWindow."
        raise ModelError(f"{type(forgetting).__name__} needs a conjugate model.{instead}")
    if isinstance(source, Learner):
        return source
    if "status" in source.columns:
        raise ModelError("An agent's reward is one number, so it cannot take a model of censored times.")
    from bayesbandit.fitting.observations import LABEL_COLUMNS

    labels = {*LABEL_COLUMNS, *source.labels}
    inputs = Inputs(tuple(source.columns), {name: () for name in source.columns if name in labels})
    return RowsLearner(forgetting, source, inputs, every)


def with_prior(source: Any, arms: Sequence[str], prior: Mapping[str, float]) -> Any:
    """The model with this prior for the last of the arms."""
    if isinstance(source, Forgetting):
        return replace(source, model=with_prior(source.model, arms, prior))
    if type(source) not in FAMILIES:
        raise ModelError("Only BetaBernoulli, GammaPoisson and Normal take a prior for a new arm.")
    if not isinstance(prior, Mapping):
        raise ModelError(f'Give the prior by name, such as {{"{fields(source)[0].name}": 2}}, not {prior!r}.')
    known, changed = [field.name for field in fields(source)], {}
    for name, value in prior.items():
        if name not in known:
            raise ModelError(f"The prior has no {name!r}. {suggest(name, known)}")
        values = np.broadcast_to(source.for_arms(arms).prior(name), len(arms)).tolist()
        changed[name] = dict(zip(arms, [*values[:-1], value], strict=True))
    return replace(source, **changed)


@dataclass(frozen=True)
class RowsLearner(Learner):
    """Keeps the rows, and fits a model to them when a choice needs it. The rows are a ring under a window."""

    forgetting: SlidingWindow | None
    model: Model
    reads: Inputs
    every: int
    arms: tuple[str, ...] = ()
    _fits: dict[tuple[Any, ...], tuple[Any, Posterior]] = field(
        default_factory=dict, repr=False, compare=False
    )

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_fits": {}}

    @property
    def inputs(self) -> Inputs:
        return self.reads

    @property
    def support(self) -> Support:
        return self.model.support

    @property
    def compiles(self) -> bool:
        return True

    def init(self, arms: Sequence[str], streams: Streams) -> State:
        """Rows hold the arm, the reward and the context."""
        return {
            "rows": np.zeros((len(streams), 0, 2 + len(self.inputs.names))),
            "count": np.zeros(len(streams), np.int64),
        }

    def add_arms(self, state: State, arms: Sequence[str], streams: Streams) -> State:
        return state

    def learn(self, state: State, arm: Ints, reward: Floats, context: Floats, streams: Streams) -> State:
        rows, count = state["rows"], int(state["count"][0])
        most = np.iinfo(np.int64).max if self.forgetting is None else self.forgetting.size + self.every
        if rows.shape[1] < min(count + arm.shape[1], most):
            rows = np.pad(rows, ((0, 0), (0, min(2 * (count + arm.shape[1]), most) - rows.shape[1]), (0, 0)))
        added = np.concatenate([arm[..., None], reward[..., None], context], axis=2)
        rows[:, np.arange(count, count + arm.shape[1])[-most:] % most] = added[:, -most:]
        return {"rows": rows, "count": state["count"] + arm.shape[1]}

    def rows(self, state: State, stop: int | None = None) -> Rows:
        """The rows that count, and one of padding if there are none."""
        stop = int(state["count"][0]) if stop is None else stop
        start = 0 if self.forgetting is None else max(stop - self.forgetting.size, 0)
        held = state["rows"]
        if stop:
            held = held[:, np.arange(start, stop) % held.shape[1]]
        else:
            held = np.zeros((len(held), 1, held.shape[2]))
            held[..., 1] = np.nan
        levels = {name: labels or ("",) for name, labels in self.inputs.levels.items()} | {"arm": self.arms}
        return Rows(held[..., 0].astype(np.int64), held[..., 1], self.inputs.columns(held[..., 2:]), levels)

    def predict(self, state: State, context: Floats, streams: Streams) -> Posterior:
        count = int(state["count"][0])
        fitted = self._fit(state, count - count % self.every, streams, "simulation")
        if context.shape[1] > 1:
            fitted = fitted.take(np.arange(len(context)).repeat(context.shape[1]))
        return (
            fitted.at(self.inputs.columns(context.reshape(-1, context.shape[2])))
            if self.inputs.names
            else fitted
        )

    def overall(self, state: State, streams: Streams) -> Posterior:
        return self._fit(state, int(state["count"][0]), streams, "decision")

    def export(
        self, state: State, posterior: Posterior, rows: Rows, streams: Streams, draws: int
    ) -> "DataTree":
        return self.model.for_arms(self.arms).to_arviz(posterior, rows, streams, draws)

    def _fit(self, state: State, stop: int, streams: Streams, effort: Effort) -> Posterior:
        """No fit starts from the last one, so a restored agent makes the same choices."""
        key = (id(state["rows"]), stop, effort, self.arms, *self.inputs.levels.items())
        if (kept := self._fits.get(key)) is None or kept[0] is not state["rows"]:
            model, streams = self.model.for_arms(self.arms), streams.at(Purpose.INFERENCE, stop)
            data = model.data_from(self.rows(state, stop))
            fitted = model.posterior(data, streams, effort)
            if fitted.failed.any() and len(streams) == 1:
                fitted = model.posterior(data, streams, "decision")
            kept = self._fits[key] = state["rows"], fitted
            for old in list(self._fits)[:-_KEPT_FITS]:
                self._fits.pop(old, None)
        return kept[1]
