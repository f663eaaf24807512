"""From a plain JAX model to what inference runs, and to ArviZ's groups."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import checkify

from bayesbandit.core.arrays import Floats
from bayesbandit.core.errors import ModelError
from bayesbandit.core.export import CHAINS
from bayesbandit.core.streams import Streams
from bayesbandit.sampled.jax_model import JaxModel, columns_of
from bayesbandit.sampled.program import MOST_PIVOTS, Bound, Export, Levels, Pivot, Program, Staged


class BoundJax(Bound):
    def __init__(self, model: JaxModel, names: Sequence[str], levels: Levels) -> None:
        self._model, self._names, self._levels = model, list(names), levels
        arms = len(levels["arm"])
        with jax.enable_x64(True):
            initial = model.initial(arms) if callable(model.initial) else model.initial
            leaves, self._tree = jax.tree.flatten_with_path(initial)
            self._leaves = {
                jax.tree_util.keystr(path, simple=True, separator=".") or "parameters": np.asarray(
                    leaf, float
                )
                for path, leaf in leaves
            }
            start = np.concatenate([np.zeros(0), *(leaf.ravel() for leaf in self._leaves.values())])
            self._ends = np.cumsum([leaf.size for leaf in self._leaves.values()])
            self._check(start)
        scalars = [
            int(end) - 1
            for end, leaf in zip(self._ends, self._leaves.values(), strict=True)
            if leaf.size == 1
        ]
        self._program = Program(
            size=len(start),
            statistics=0,
            arms=arms,
            summarise=lambda tables: (np.zeros((len(tables), 0)), np.tile(start, (len(tables), 1))),
            density=self._staged(model.log_prior, model.log_likelihood),
            reward=self._staged(lambda _: 0.0, model.mean),
            reward_columns=tuple(self._names.index(name) for name in columns_of(model.mean) if name != "arm"),
            variable=lambda name, thetas, _: (
                self._named(thetas)[name] if self._dims(name) == ["arm"] else None
            ),
            pivots=tuple(Pivot(index, bounded=False) for index in scalars[:MOST_PIVOTS]),
        )

    def program(self, rows: int) -> Program:
        return self._program

    def export(self, table: Floats, parameters: Floats | None, draws: int, seed: int) -> Export:
        model, groups = self._model, {}
        with jax.enable_x64(True):
            keys = jax.random.split(jax.random.key(seed), 3)
            for key, (group, thetas) in zip(
                keys, {"prior": self._prior(draws, seed), "posterior": parameters}.items(), strict=False
            ):
                if thetas is not None:
                    groups[group] = self._named(thetas)
                    if (outcomes := self._outcomes(key, thetas, table)) is not None:
                        groups[f"{group}_predictive"] = {"outcome": outcomes}
            if parameters is not None:
                groups["log_likelihood"] = {"outcome": self._by_row(model.log_likelihood, parameters, table)}
                groups["observed_data"] = {"outcome": table[:, 1].astype(self._outcome_type)}
        groups["constant_data"] = {
            f"{name}_index" if name in self._levels else f"{name}_column": column
            for name, column in zip(self._names, table.T, strict=True)
            if name != "outcome"
        }
        dims = {name: found for name in self._leaves if (found := self._dims(name))}
        dims |= {name: ["row"] for name in ("outcome", *groups["constant_data"])}
        return Export(
            groups, dims, {name: labels for name, labels in self._levels.items() if name != "outcome"}
        )

    @property
    def _outcome_type(self) -> type:
        return np.int64 if self._model.outcome in ("binary", "count") else np.float64

    def _named(self, thetas: Any) -> dict[str, Any]:
        return {
            name: thetas[..., end - leaf.size : end].reshape((*thetas.shape[:-1], *leaf.shape))
            for (name, leaf), end in zip(self._leaves.items(), self._ends, strict=True)
        }

    def _unflattened(self, theta: Any) -> Any:
        return jax.tree.unflatten(self._tree, self._named(theta).values())

    def _dims(self, name: str) -> list[str]:
        if name in (self._model.dims or {}):
            return list((self._model.dims or {})[name])
        return (
            ["arm"]
            if name in self._leaves and self._leaves[name].shape == (len(self._levels["arm"]),)
            else []
        )

    def _cells(self, function: Callable[..., Any], row: Any, skip: int = 1) -> dict[str, Any]:
        return {
            name: row[self._names.index(name)].astype(jnp.int64 if name in self._levels else jnp.float64)
            for name in columns_of(function, skip)
        }

    def _staged(self, base: Callable[..., Any], by_row: Callable[..., Any]) -> Staged:
        def common(theta: Any, _: Any) -> tuple[Any, Any]:
            parameters = self._unflattened(theta)
            return jnp.sum(jnp.asarray(base(parameters), jnp.float64)), parameters

        return Staged(
            common, lambda given, row: jnp.sum(by_row(given, **self._cells(by_row, row)), dtype=float)
        )

    def _check(self, start: Floats) -> None:
        """JAX would silently clamp a label's code to an array that is too short, so try the last labels."""
        model, parameters = self._model, self._unflattened(jnp.asarray(start))
        row = jnp.array([len(self._levels.get(name, "01")) - 1.0 for name in self._names])
        if not len(start):
            raise ModelError("The model has no parameters to learn.")
        for role in ("log_prior", "log_likelihood", "mean"):
            function = getattr(model, role)
            cells = {} if role == "log_prior" else self._cells(function, row)
            try:
                found, value = jax.jit(checkify.checkify(function, checkify.index_checks))(
                    parameters, **cells
                )
            except Exception as error:
                raise ModelError(f"The model's {role} failed: {type(error).__name__}: {error}") from error
            if found.get():
                raise ModelError(
                    f"The model's {role} indexes an array that is too short for the labels: {found.get()}"
                )
            if role != "log_prior" and np.size(value) != 1:
                raise ModelError(f"The model's {role} must give one number for one participant.")

    def _by_row(self, function: Callable[..., Any], thetas: Floats, table: Floats) -> Floats:
        def one(theta: Any, row: Any) -> Any:
            return jnp.sum(function(self._unflattened(theta), **self._cells(function, row)))

        return np.asarray(
            jax.jit(jax.vmap(jax.vmap(jax.vmap(one, (None, 0)), (0, None)), (0, None)))(thetas, table)
        )

    def _outcomes(self, key: Any, thetas: Floats, table: Floats) -> Any:
        if (sample := self._model.sample_outcome) is None:
            if self._model.outcome != "binary":
                return None
            events = table.copy()
            events[:, 1] = 1
            chances = np.exp(self._by_row(self._model.log_likelihood, thetas, events))
            return np.asarray(jax.random.bernoulli(key, chances), np.int64)

        def one(own: Any, theta: Any, row: Any) -> Any:
            return sample(own, self._unflattened(theta), **self._cells(sample, row, skip=2))

        every = jax.vmap(jax.vmap(jax.vmap(one, (0, None, 0)), (0, 0, None)), (0, 0, None))
        keys = jax.random.split(key, (*thetas.shape[:2], len(table)))
        return np.asarray(jax.jit(every)(keys, thetas, table), self._outcome_type)

    def _prior(self, draws: int, seed: int) -> Floats | None:
        """The fit to no data, or None where that fails, as it does for a flat prior."""
        from bayesbandit.sampled.batch import Batch
        from bayesbandit.sampled.fits import resample
        from bayesbandit.sampled.inference import Inference
        from bayesbandit.sampled.kernels import kernels_for

        table = np.zeros((1, 0, len(self._names)))
        statistics, start = self._program.summarise(table)
        kernels = kernels_for(self._program, len(self._names))
        batch = Batch(self._program, kernels, table, np.zeros((1, 0), bool), statistics)
        inference = Inference(batch, start, Streams.of(seed), "decision", "auto")
        fit = next(inference.fits(None, None), None)
        if fit is None or fit.problem:
            return None
        chosen = np.random.default_rng(seed).permutation(resample(fit.weights, CHAINS * draws)[0])
        return np.asarray(fit.parameters[0, chosen.reshape(CHAINS, draws)])
