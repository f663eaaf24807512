"""Fitting all replicates of one model whose labels are known."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from bayesbandit.core.arrays import Floats, Ints, Mask
from bayesbandit.core.data import Rows
from bayesbandit.core.errors import DataError, FitError, InputError, ModelError, listed, suggest
from bayesbandit.core.model import Effort
from bayesbandit.core.posterior import Context, Posterior
from bayesbandit.core.streams import Streams
from bayesbandit.sampled.batch import MOST_SETS, POOL_ROWS, Batch, room_for
from bayesbandit.sampled.chains import by_pymc
from bayesbandit.sampled.fits import STANDARDS, Fit
from bayesbandit.sampled.inference import Earlier, Inference, Method
from bayesbandit.sampled.kernels import LANES, kernels_for
from bayesbandit.sampled.posterior import SampledPosterior, Starts, assemble
from bayesbandit.sampled.program import BUILDING, Levels, Program, Source
from bayesbandit.sampled.slices import SLICES_A_SIDE

MOST_PARAMETERS = 10_000
_NUMBERS_IN_SLICES = 2**23


class Engine:
    def __init__(self, source: Source, levels: Levels) -> None:
        self.names = ("arm", "outcome", *source.columns)
        self.arms = levels["arm"]
        self.levels = {**levels, **source.fixed_levels}
        self._codes = {
            name: self._recoding(name, levels[name]) for name in source.fixed_levels if name in levels
        }
        self.bound = source.bind(self.levels)

    def table(self, rows: Rows) -> tuple[Floats, Mask]:
        """Rows by (replicate, row, column) in the model's own codes, and which of them count."""
        known, given = ~np.isnan(rows.outcome), {"arm": rows.arm, "outcome": rows.outcome, **rows.columns}
        table = np.zeros((*known.shape, len(self.names)))
        for index, name in enumerate(self.names):
            if name not in given:
                raise DataError(f"The model needs a column {name!r}. {suggest(name, rows.columns)}")
            table[..., index] = self._checked(name, np.where(known, given[name], 0))
        return table, known

    def context_table(self, context: Context, names: Sequence[str], count: int) -> Floats:
        """One row for each replicate, with these columns filled in."""
        if not isinstance(context, Mapping):
            context = dict(zip(self.names[2:], np.asarray(context).T, strict=False))
        if missing := [name for name in names if name not in context]:
            raise InputError(f"The context has no {listed(missing)}, which the model needs.")
        table = np.zeros((count, 1, len(self.names)))
        for name in names:
            table[:, 0, self.names.index(name)] = self._checked(name, np.broadcast_to(context[name], count))
        return table

    def summarise(
        self, summarise: Callable[[Floats], tuple[Floats, Floats]], table: Floats, known: Mask, members: Ints
    ) -> tuple[Floats, Floats]:
        """Statistics and starting points, from each replicate's own known rows."""
        counts, parts = known[members].sum(axis=1), []
        for count in np.unique(counts):
            alike = members[counts == count]
            own = table[alike] if count == known.shape[1] else table[alike][known[alike]]
            parts.append(summarise(own.reshape(len(alike), count, table.shape[2])))
        order = np.argsort(np.argsort(counts, kind="stable"))
        statistics, start = (np.concatenate(part)[order] for part in zip(*parts, strict=True))
        return statistics, start

    def posterior(
        self, rows: Rows, streams: Streams, effort: Effort, method: Method, previous: Posterior | None
    ) -> SampledPosterior:
        table, known = self.table(rows)
        counts, failed = known.sum(axis=1), np.zeros(len(table), bool)
        fits: list[Fit] = []
        starts = []
        for program, members in self._groups(counts):
            statistics, start = self.summarise(program.summarise, table, known, members)
            starts.append(Starts(members, statistics, start))
            usable = np.flatnonzero(np.isfinite(statistics).all(axis=1) & np.isfinite(start).all(axis=1))
            at_once = min(MOST_SETS, POOL_ROWS // room_for(int(counts[members].max())))
            in_slices = max(2 * SLICES_A_SIDE * len(program.pivots), 8) * program.size**2
            at_once = max(min(at_once, _NUMBERS_IN_SLICES // in_slices), 1)
            for part in (usable[first : first + at_once] for first in range(0, len(usable), at_once)):
                own = members[part]
                if program.sampler is not None:
                    for member, numbers in zip(own, statistics[part], strict=True):
                        data = table[member, known[member]]
                        fits.append(by_pymc(program, member, data, numbers, streams, STANDARDS[effort]))
                    continue
                batch = self._batch(program, table[own], known[own], statistics[part])
                inference = Inference(batch, start[part], streams.take(own), effort, method)
                found = list(inference.fits(*self._warm_start(previous, own, program, len(table))))
                fits += [replace(fit, which=own[fit.which]) for fit in found]
                start[part] = inference.centres
                # A scale of 0, as from a single row, leaves a model that depends on it without a posterior yet.
                failed[own] = ~inference.improper & ~(inference.invalid & (statistics[part] == 0).any(axis=1))
                for fit in found:
                    failed[own[fit.which]] = False
                if effort == "decision" and failed[own].any():
                    at = int(np.argmax(failed[own]))
                    self._refuse(inference, at, table[own[at], known[own[at]]], statistics[part[at]])
        return assemble(self, fits, starts, counts, failed, effort)

    def variable(self, name: str, posterior: SampledPosterior) -> Floats | None:
        values = np.empty(posterior.rewards.shape)
        for program, members in self._groups(posterior.row_counts):
            for member in members:
                thetas = posterior.parameters[member, :, : program.size]
                statistics = posterior.statistics[member, : program.statistics]
                with BUILDING:
                    found = program.variable(
                        name, thetas, np.broadcast_to(statistics, (len(thetas), len(statistics)))
                    )
                if found is None:
                    return None
                values[member] = np.where(posterior.weights[member, :, None] > 0, self.in_arm_order(found), 0)
        return values

    def rewards_at(self, context: Context, posterior: SampledPosterior) -> Floats | None:
        """None where the rewards are the same at every context."""
        program = self._program(int(posterior.row_counts.max()))
        if program.interacting and len(self.names) > 2:
            raise ModelError("The model's rows interact, so it has no expected reward at a single context.")
        if not (names := [self.names[index] for index in program.reward_columns if index > 1]):
            return None
        table = self.context_table(context, names, len(posterior.rewards))
        # Summarising also checks any numbers that the model indexes with.
        program.summarise(table)
        if program.sampled_rewards is not None:
            parts = zip(posterior.parameters, posterior.statistics, table, strict=True)
            return self.in_arm_order(np.stack([program.sampled_rewards(*part) for part in parts]))
        rewards = []
        for part in (slice(first, first + MOST_SETS) for first in range(0, len(table), MOST_SETS)):
            everyone = np.ones(table[part].shape[:2], bool)
            batch = self._batch(program, table[part], everyone, posterior.statistics[part])
            rewards.append(batch.rewards(np.arange(len(everyone)), posterior.parameters[part]))
        return self.in_arm_order(np.where(posterior.weights[..., None] > 0, np.concatenate(rewards), 0))

    def in_arm_order(self, values: Floats) -> Floats:
        """From the order of a `pm.Model`'s own coordinate to that of the caller's arms, on the last axis."""
        return values[..., self._codes["arm"]] if "arm" in self._codes else values

    def in_model_order(self, values: Floats) -> Floats:
        placed = np.full((*values.shape[:-1], len(self.levels["arm"])), np.nan)
        placed[..., self._codes.get("arm", slice(None))] = values
        return placed

    def _checked(self, name: str, values: Any) -> Any:
        if not np.isfinite(values).all():
            raise DataError(f"The model's column {name!r} has a value that is missing or not finite.")
        if name in self.levels and values.size:
            count = len(self._codes.get(name, self.levels[name]))
            if not 0 <= values.min() <= values.max() < count:
                raise DataError(
                    f"{name!r} has a label that the model has not seen. Declare all its labels first."
                )
        return self._codes[name][values.astype(np.int64)] if name in self._codes else values

    def _recoding(self, name: str, labels: tuple[str, ...]) -> Ints:
        for label in labels:
            if label not in self.levels[name]:
                raise DataError(f"The model has no {name} {label!r}. {suggest(label, self.levels[name])}")
        return np.array([self.levels[name].index(label) for label in labels], np.int64)

    def _program(self, rows: int) -> Program:
        with BUILDING:
            program = self.bound.program(rows)
        if program.size > MOST_PARAMETERS:
            raise ModelError(
                f"The model has {program.size:,} parameters, and the limit is {MOST_PARAMETERS:,}."
            )
        return program

    def _groups(self, counts: Ints) -> Iterator[tuple[Program, Ints]]:
        lengths: dict[Program, list[int]] = {}
        for count in np.unique(counts):
            lengths.setdefault(self._program(int(count)), []).append(count)
        return ((program, np.flatnonzero(np.isin(counts, own))) for program, own in lengths.items())

    def _batch(self, program: Program, table: Floats, known: Mask, statistics: Floats) -> Batch:
        return Batch(program, kernels_for(program, len(self.names)), table, known, statistics)

    def _warm_start(
        self, previous: Posterior | None, own: Ints, program: Program, count: int
    ) -> tuple[Floats | None, Earlier | None]:
        if not isinstance(previous, SampledPosterior) or previous.centres.shape != (count, program.size):
            return None, None
        return previous.centres[own], lambda at: (previous.parameters[own[at]], previous.weights[own[at]])

    def _refuse(self, inference: Inference, position: int, rows: Floats, statistics: Floats) -> NoReturn:
        if not inference.invalid[position]:
            raise FitError(
                "Laplace's approximation is not accurate for these data. Leave the method to be chosen."
            )
        program, start = inference.batch.program, np.tile(inference.start[position], (1, LANES, 1))

        def impossible(count: int) -> bool:
            batch = self._batch(program, rows[None], np.arange(len(rows))[None] < count, statistics[None])
            return not np.isfinite(batch.density(np.zeros(1, np.int64), start)[0, 0])

        if program.interacting or impossible(0) or not impossible(len(rows)):
            raise ModelError(
                "The model's log density is not finite at its initial values. Check that scales are above 0, "
                "that outcomes are within the likelihood's support, and any `initval`."
            )
        row = rows[bisect_left(range(1, len(rows) + 1), True, key=impossible)]
        cells = (
            f"{name} = {self.levels[name][int(x)]!r}" if name in self.levels else f"{name} = {x:g}"
            for name, x in zip(self.names, row, strict=True)
        )
        raise DataError(
            f"The model gives no chance to the participant with {', '.join(cells)}. The outcome is outside the "
            "likelihood's support, or the model's parameters are impossible there at their initial values."
        )
