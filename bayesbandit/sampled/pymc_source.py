"""Opening a user's PyMC model, as a function of its columns or as a `pm.Model` with `pm.Data`."""

import inspect
import traceback
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from bayesbandit.core.arrays import Floats
from bayesbandit.core.errors import BayesBanditError, ModelError, listed, suggest
from bayesbandit.core.support import Support
from bayesbandit.sampled.program import Bound, CodeSource, Levels, Source, remembered

_TRIAL_LABELS = ("first", "second", "third")
_CODE_ENDINGS = ("_index", "_idx", "_id", "_code", "_data", "")


class Opened(NamedTuple):
    model: Any
    data: dict[str, Any]
    """The container of each column: arm, outcome, then the others."""

    def holding(self, table: Floats) -> Any:
        """The model, with these rows put in its containers."""
        dims = {
            dim for data in self.data.values() for dim in self.model.named_vars_to_dims.get(data.name, ())
        }
        for dim in dims - {None}:
            self.model.set_dim(dim, len(table), range(len(table)))
        for container, values in zip(self.data.values(), table.T, strict=True):
            container.set_value(values.astype(container.dtype))
        return self.model


class PymcSource(Source):
    def bind(self, levels: Levels) -> Bound:
        from bayesbandit.sampled.pymc_program import BoundPymc

        opened = self.open(levels)
        if (identity := self.identify(opened)) is None:
            return BoundPymc(opened, levels)
        names = tuple((name, data.name) for name, data in opened.data.items())
        return remembered(("bound", identity, names, *levels.items()), lambda: BoundPymc(opened, levels))

    def identify(self, opened: Opened) -> bytes | None:
        from bayesbandit.sampled.fingerprint import fingerprint

        return fingerprint(opened.model)

    @abstractmethod
    def open(self, levels: Levels) -> Opened:
        """A `pm.Model` that is ours to change."""


class FunctionSource(PymcSource, CodeSource):
    """A function whose parameters name its columns, and whose `**keywords` take any further covariates."""

    def __init__(
        self, function: Callable[..., Any], covariates: tuple[str, ...], arguments: Mapping[str, Any]
    ) -> None:
        self._function, self.covariates, self.arguments = function, covariates, arguments
        self._check_signature()

    @property
    def function(self) -> Callable[..., Any]:
        return self._function

    def _check_signature(self) -> None:
        named, generic = self._parameters()
        for needed in ("arm", "outcome"):
            if needed not in named:
                raise ModelError(
                    f"The model {self._name} has no parameter {needed!r}. "
                    "A model is a function of arm, outcome and any other columns that it needs."
                )
        for name in self.arguments:
            if name not in named or name in ("arm", "outcome"):
                others = [other for other in named if other not in ("arm", "outcome")]
                raise ModelError(f"The model {self._name} has no argument {name!r}. {suggest(name, others)}")
        for name in self.covariates:
            if name in ("arm", "outcome") or name in self.arguments or self.covariates.count(name) > 1:
                raise ModelError(f"{name!r} cannot be a covariate: the model already has it.")
            if name not in named and not generic:
                raise ModelError(f"The model {self._name} has no parameter for the covariate {name!r}.")

    @property
    def columns(self) -> tuple[str, ...]:
        named, _ = self._parameters()
        needed = [name for name, parameter in named.items() if parameter.default is parameter.empty]
        unique = dict.fromkeys([*needed, *self.covariates])
        return tuple(name for name in unique if name not in ("arm", "outcome", *self.arguments))

    def describe(self, arms: Sequence[str] | None) -> tuple[Support, tuple[str, ...]]:
        from bayesbandit.sampled.pymc_checks import outcome_support

        opened, levels = self._discover({"arm": tuple(arms or self._likely_arms())})
        return outcome_support(opened), tuple(name for name in levels if name != "arm")

    def open(self, levels: Levels) -> Opened:
        from bayesbandit.sampled.pymc_checks import whole_columns

        trial, needed = self._discover(levels)
        if missing := [name for name in needed if name not in levels]:
            if missing[0] == "outcome":
                raise ModelError(
                    f"The model {self._name} needs an ordinal outcome, with its levels in order."
                )
            raise ModelError(
                f"The model {self._name} has a dimension {missing[0]!r}, but that column was read as numbers. "
                "Declare it under `labels`."
            )
        return self._call(levels, whole_columns(trial))

    def _discover(self, levels: Levels) -> tuple[Opened, Levels]:
        """Build with whole numbers, which can index, adding each dimension that the model asks for."""
        self._check_signature()
        try:
            return self._call(levels, self.columns), levels
        except ModelError as error:
            for name in ("outcome", *self.columns):
                asked = isinstance(error.__cause__, KeyError | ValueError) and repr(name) in str(
                    error.__cause__
                )
                if asked and name not in levels:
                    return self._discover({**levels, name: _TRIAL_LABELS})
            raise

    def _call(self, levels: Levels, whole: Sequence[str]) -> Opened:
        import pymc as pm

        names = ("arm", "outcome", *self.columns)
        constants = {name: _constant(name, value, levels["arm"]) for name, value in self.arguments.items()}
        with pm.Model(coords={**levels, "row": range(2)}, model=None) as model:
            data = {}
            for name in names:
                whole_numbers = name in levels or name in whole
                data[name] = pm.Data(
                    f"{name}_column", np.zeros(2, int if whole_numbers else float), dims="row"
                )
            try:
                self.function(**data, **constants)
            except BayesBanditError:
                raise
            except Exception as error:
                raise ModelError(self._explained(error)) from error
        return Opened(model, data)

    def _explained(self, error: Exception) -> str:
        home = getattr(getattr(self.function, "__code__", None), "co_filename", None)
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == home]
        place = f" at line {frames[-1].lineno} ({frames[-1].line})" if frames else ""
        return f"The model {self._name} failed{place}: {type(error).__name__}: {error}"

    def _likely_arms(self) -> Sequence[str]:
        for value in self.arguments.values():
            if _is_by_arm(value):
                return list(value)
        return [*(value for value in self.arguments.values() if isinstance(value, str)), *_TRIAL_LABELS]

    def _parameters(self) -> tuple[dict[str, inspect.Parameter], bool]:
        every = inspect.signature(self.function).parameters.values()
        named = {p.name: p for p in every if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}
        return named, any(p.kind is p.VAR_KEYWORD for p in every)

    @property
    def _name(self) -> str:
        return repr(getattr(self.function, "__name__", "function"))


class ContainerSource(PymcSource):
    """A finished `pm.Model`. Its `pm.Data` with one value a participant become the columns."""

    def __init__(self, model: Any) -> None:
        from bayesbandit.sampled.graphs import depends

        self._model = _copied(model)
        vectors = {data.name: data for data in self._model.data_vars if data.ndim == 1}
        if not self._model.observed_RVs:
            raise ModelError(
                "The model has no observed variable. Give one `observed=` a pm.Data of outcomes."
            )
        observed = [self._model.rvs_to_values[variable] for variable in self._model.observed_RVs]
        outcomes = [name for name, data in vectors.items() if any(depends(o, [data]) for o in observed)]
        outcomes = [name for name in outcomes if name.startswith("outcome")] or outcomes
        arm = next((f"arm{ending}" for ending in _CODE_ENDINGS if f"arm{ending}" in vectors), None)
        if arm is None or len(outcomes) != 1:
            raise ModelError(
                "A pm.Model needs a pm.Data named 'arm_index' with each participant's arm, and one pm.Data that "
                f"is observed (named 'outcome' if several are). This one has {listed(vectors) or 'none'}."
            )
        self._names = {"arm": arm, "outcome": outcomes[0]}
        dims = self._model.named_vars_to_dims
        for name, data in vectors.items():
            same_length = len(data.get_value()) == len(vectors[arm].get_value())
            by_label = name in dims and dims[name] != dims.get(arm) and self._model.coords.get(dims[name][0])
            if same_length and not by_label and name not in self._names.values():
                stems = (name.removesuffix(ending) for ending in _CODE_ENDINGS)
                self._names[next((stem for stem in stems if stem in self._model.coords), name)] = name

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self._names)[2:]

    @property
    def fixed_levels(self) -> Levels:
        coords = self._model.coords
        return {name: tuple(map(str, coords[name])) for name in self._names if coords.get(name) is not None}

    def describe(self, arms: Sequence[str] | None) -> tuple[Support, tuple[str, ...]]:
        from bayesbandit.sampled.pymc_checks import outcome_support

        return outcome_support(self.open({})), tuple(name for name in self.fixed_levels if name != "arm")

    def open(self, levels: Levels) -> Opened:
        model = _copied(self._model)
        return Opened(model, {column: model[name] for column, name in self._names.items()})


def _copied(model: Any) -> Any:
    """`Model.copy` refuses initial values."""
    import cloudpickle

    return cloudpickle.loads(cloudpickle.dumps(model))


def _is_by_arm(value: Any) -> bool:
    return isinstance(value, Mapping) and all(isinstance(item, Real) for item in value.values())


def _constant(name: str, value: Any, arms: Sequence[str]) -> Any:
    """Numbers by arm name become an array in the arms' order."""
    if not _is_by_arm(value):
        return value
    for arm in value:
        if arm not in arms:
            raise ModelError(f"The model's {name} names no arm: {arm!r}. {suggest(arm, arms)}")
    if missing := [arm for arm in arms if arm not in value]:
        raise ModelError(f"The model's {name} has no value for {listed(missing)}.")
    import pytensor.tensor as pt

    return pt.constant(np.array([value[arm] for arm in arms], float))
