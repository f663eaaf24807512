"""Fitting all replicates of one model whose labels are known."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from bayesbandit.core.arrays import Floats, Ints, Mask
from bayesbandit.core.data import Rows
from bayesbandit.core.errors import DataError, FitError, ModelError, suggest
from bayesbandit.core.model import Effort
from bayesbandit.core.posterior import Posterior
from bayesbandit.core.streams import Streams
from bayesbandit.sampled.batch import MOST_SETS, POOL_ROWS, Batch, room_for
from bayesbandit.sampled.chains import Chains, until_converged
from bayesbandit.sampled.fits import METHODS, STANDARDS, Fit, Run
from bayesbandit.sampled.inference import Inference, Method
from bayesbandit.sampled.kernels import LANES, Kernels, kernels_for
from bayesbandit.sampled.posterior import SampledPosterior
from bayesbandit.sampled.program import BUILDING, Levels, Program, Source
from bayesbandit.sampled.slices import SLICES_A_SIDE

_NUMBERS_IN_SLICES = 2**23


class Engine:
    def __init__(self, source: Source, levels: Levels) -> None:
        self.names = ("arm", "outcome", *source.columns)
        self.arms = levels["arm"]
        self.levels = {**levels, **source.fixed_levels}
        self._codes = {name: self._recoding(name, levels[name]) for name in source.fixed_levels if name in levels}
        self.bound = source.bind(self.levels)
        self._kernels: dict[Program, Kernels] = {}

    def table(self, rows: Rows) -> tuple[Floats, Mask]:
        """Rows by (replicate, row, column) in the model's own codes, and which of them count."""
        known = ~np.isnan(rows.outcome)
        table = np.zeros((*known.shape, len(self.names)))
        for index, (name, values) in enumerate(self._named(rows).items()):
            table[..., index] = self._checked(name, np.where(known, values, 0))
        return table, known

    def posterior(
        self, rows: Rows, streams: Streams, effort: Effort, method: Method, previous: Posterior | None
    ) -> SampledPosterior:
        table, known = self.table(rows)
        counts = known.sum(axis=1)
        warm = previous if isinstance(previous, SampledPosterior) and len(previous.centres) == len(table) else None
        fits: list[tuple[Ints, Fit]] = []
        summaries, failed = [], np.zeros(len(table), bool)
        for program, members in self._groups(counts):
            statistics, start = self._summarise(program, table, known, members)
            summaries.append((members, statistics, start))
            usable = np.flatnonzero(np.isfinite(statistics).all(axis=1) & np.isfinite(start).all(axis=1))
            at_once = min(MOST_SETS, POOL_ROWS // room_for(int(counts[members].max())))
            at_once = max(min(at_once, _NUMBERS_IN_SLICES // (2 * SLICES_A_SIDE * program.size**2)), 1)
            for part in (usable[first : first + at_once] for first in range(0, len(usable), at_once)):
                own = members[part]
                data = table[own], known[own], statistics[part]
                if program.sampler is not None:
                    fits += [(own, fit) for fit in _by_pymc(program, *data, streams.take(own), effort)]
                    continue
                inference = Inference(self._batch(program, *data), start[part], streams.take(own), effort, method)
                found = list(inference.fits(*self._warm_start(warm, own, program)))
                fits += [(own, fit) for fit in found]
                start[part] = inference.centres
                # A scale of 0, as from a single row, leaves a model that depends on it without a posterior yet.
                early = inference.improper | (inference.invalid & (statistics[part] == 0).any(axis=1))
                failed[own] = ~early
                for fit in found:
                    failed[own[fit.which]] = False
                if effort == "decision" and failed[own].any():
                    self._refuse(inference, int(np.argmax(failed[own])), *data)
        return self._assembled(fits, summaries, counts, failed, effort)

    def variable(self, name: str, posterior: SampledPosterior) -> Floats | None:
        values = np.empty(posterior.rewards.shape)
        for program, members in self._groups(posterior.row_counts):
            for member in members:
                thetas = posterior.parameters[member, :, : program.size]
                statistics = self._statistics_of(program, posterior, member)
                with BUILDING:
                    found = program.variable(name, thetas, np.broadcast_to(statistics, (len(thetas), len(statistics))))
                if found is None:
                    return None
                values[member] = self.in_arm_order(found)
        return values

    def reward_names(self, posterior: SampledPosterior) -> list[str]:
        """The columns that a context must give."""
        program = self._program(int(posterior.row_counts.max(initial=0)))
        if program.reward.row is None and program.sampler is None and len(self.names) > 2:
            raise ModelError("The model's rows interact, so it has no expected reward at a single context.")
        return [self.names[index] for index in program.reward_columns if index > 1]

    def rewards_at(self, context: Mapping[str, Any], posterior: SampledPosterior) -> Floats:
        program, count = self._program(int(posterior.row_counts.max(initial=0))), len(posterior.rewards)
        table = np.zeros((count, 1, len(self.names)))
        for name in self.reward_names(posterior):
            table[:, 0, self.names.index(name)] = self._checked(name, np.broadcast_to(context[name], count))
        with BUILDING:
            program.summarise(table)
        if program.sampled_rewards is not None:
            parts = zip(posterior.parameters, posterior.statistics, table, strict=True)
            return self.in_arm_order(np.stack([program.sampled_rewards(*part) for part in parts]))
        rewards = []
        for part in (slice(first, first + MOST_SETS) for first in range(0, count, MOST_SETS)):
            batch = self._batch(program, table[part], np.ones(table[part].shape[:2], bool), posterior.statistics[part])
            rewards.append(batch.rewards(np.arange(len(table[part])), posterior.parameters[part]))
        return self.in_arm_order(np.concatenate(rewards))

    def in_arm_order(self, values: Floats) -> Floats:
        return values[..., self._codes["arm"]] if "arm" in self._codes else values

    def _named(self, rows: Rows) -> dict[str, Any]:
        given = {"arm": rows.arm, "outcome": rows.outcome, **rows.columns}
        for name in self.names:
            if name not in given:
                raise DataError(f"The model needs a column {name!r}. {suggest(name, rows.columns)}")
        return {name: given[name] for name in self.names}

    def _checked(self, name: str, values: Any) -> Any:
        if not np.isfinite(values).all():
            raise DataError(f"The model's column {name!r} has a value that is missing or not finite.")
        if name in self.levels:
            count = len(self._codes.get(name, self.levels[name]))
            if values.size and not 0 <= values.min() <= values.max() < count:
                raise DataError(f"{name!r} has a label that the model has not seen. Declare all its labels first.")
        return self._codes[name][values.astype(np.int64)] if name in self._codes else values

    def _recoding(self, name: str, labels: tuple[str, ...]) -> Ints:
        for label in labels:
            if label not in self.levels[name]:
                raise DataError(f"The model has no {name} {label!r}. {suggest(label, self.levels[name])}")
        return np.array([self.levels[name].index(label) for label in labels], np.int64)

    def _program(self, rows: int) -> Program:
        with BUILDING:
            return self.bound.program(rows)

    def _groups(self, counts: Ints) -> Iterator[tuple[Program, Ints]]:
        lengths: dict[Program, list[int]] = {}
        for count in np.unique(counts):
            lengths.setdefault(self._program(int(count)), []).append(count)
        return ((program, np.flatnonzero(np.isin(counts, own))) for program, own in lengths.items())

    def _summarise(self, program: Program, table: Floats, known: Mask, members: Ints) -> tuple[Floats, Floats]:
        counts, parts = known[members].sum(axis=1), []
        for count in np.unique(counts):
            alike = members[counts == count]
            own = table[alike] if count == known.shape[1] else table[alike][known[alike]]
            parts.append(program.summarise(own.reshape(len(alike), count, table.shape[2])))
        order = np.argsort(np.argsort(counts, kind="stable"))
        statistics, start = (np.concatenate(part)[order] for part in zip(*parts, strict=True))
        return statistics, start

    def _statistics_of(self, program: Program, posterior: SampledPosterior, member: int) -> Floats:
        own = posterior.statistics[member]
        return np.asarray(own[: len(own) - np.argmax(own[::-1] != np.inf)] if len(own) else own)

    def _batch(self, program: Program, table: Floats, known: Mask, statistics: Floats) -> Batch:
        if program not in self._kernels:
            with BUILDING:
                self._kernels[program] = kernels_for(program, len(self.names), statistics.shape[1])
        return Batch(program, self._kernels[program], table, known, statistics)

    def _warm_start(
        self, previous: SampledPosterior | None, own: Ints, program: Program
    ) -> tuple[Floats | None, Any]:
        if previous is None or previous.engine.levels != self.levels or previous.centres.shape[1] != program.size:
            return None, None
        return previous.centres[own], lambda position: (previous.parameters[own[position]], previous.weights[own[position]])

    def _refuse(self, inference: Inference, position: int, table: Floats, known: Mask, statistics: Floats) -> None:
        if not inference.invalid[position]:
            raise FitError("Laplace's approximation is not accurate for these data. Leave the method to be chosen.")
        program, rows = inference.batch.program, table[position, known[position]]
        start = np.repeat(inference.start[position][None, None], LANES, axis=1)

        def possible(count: int) -> bool:
            batch = self._batch(program, rows[None], np.arange(len(rows))[None] < count, statistics[[position]])
            return bool(np.isfinite(batch.density(np.zeros(1, int), start)[0, 0]))

        if program.density.row is None or not possible(0):
            raise ModelError(
                "The model's log density is not finite at its initial values. Check that scales are above 0, "
                "that outcomes are within the likelihood's support, and any `initval`."
            )
        from bisect import bisect_left

        row = rows[bisect_left(range(1, len(rows) + 1), True, key=lambda count: not possible(count))]
        cells = (
            f"{name} = {self.levels[name][int(x)]!r}" if name in self.levels else f"{name} = {x:g}"
            for name, x in zip(self.names, row, strict=True)
        )
        raise DataError(
            f"The model gives no chance to the participant with {', '.join(cells)}. The outcome is outside the "
            "likelihood's support, or the model's parameters are impossible there at their initial values."
        )

    def _assembled(
        self,
        fits: list[tuple[Ints, Fit]],
        summaries: list[tuple[Ints, Floats, Floats]],
        counts: Ints,
        failed: Mask,
        effort: Effort,
    ) -> SampledPosterior:
        count, draws = len(counts), max((fit.weights.shape[1] for _, fit in fits), default=LANES)
        size, numbers = (max((part[axis].shape[1] for part in summaries), default=0) for axis in (2, 1))
        centres, statistics = np.zeros((count, size)), np.full((count, numbers), np.inf)
        for members, own_statistics, own_centres in summaries:
            statistics[members, : own_statistics.shape[1]] = np.where(np.isinf(own_statistics), np.nan, own_statistics)
            centres[members, : own_centres.shape[1]] = np.nan_to_num(own_centres)
        parameters, weights = np.zeros((count, draws, size)), np.zeros((count, draws))
        rewards, methods = np.zeros((count, draws, len(self.arms))), np.zeros(count, np.int64)
        for own, fit in fits:
            at, (_, kept, width) = own[fit.which], fit.parameters.shape
            parameters[at, :kept, :width], weights[at, :kept] = fit.parameters, fit.weights
            rewards[at, :kept], methods[at] = self.in_arm_order(fit.rewards), METHODS.index(fit.method)
            problems = fit.problems or [""] * len(at)
            overflowed = ~np.isfinite(fit.rewards.sum(axis=(1, 2))) & (counts[at] > 0)
            for member, problem, overflow in zip(at, problems, overflowed, strict=True):
                failed[member] = bool(problem) or overflow
                if failed[member] and effort == "decision":
                    raise FitError(
                        f"The fit cannot be trusted, even after sampling harder: {problem or 'a reward overflowed'}. "
                        "Try priors that say more, a non-centred form, or fewer parameters."
                    )
        unfitted = weights[:, 0] + weights.sum(axis=1) == 0
        rewards[unfitted], parameters[unfitted], weights[unfitted, 0] = np.nan, np.nan, 1
        sample_stats = fits[0][1].statistics if count == 1 and fits else {}
        return SampledPosterior(
            rewards, weights, failed, "sampled", parameters, centres, statistics, counts, methods, sample_stats, self
        )


def _by_pymc(
    program: Program, tables: Floats, known: Mask, statistics: Floats, streams: Streams, effort: Effort
) -> Iterator[Fit]:
    for position in range(len(tables)):
        rows = tables[position, known[position]]

        def sample(attempt: int, run: Run, position: int = position, rows: Floats = rows) -> Chains:
            assert program.sampler is not None and program.sampled_rewards is not None
            seed = int(streams.part(attempt).generator(position).integers(2**31))
            with BUILDING:
                thetas, sample_stats = program.sampler(rows, seed, run.chains, run.draws, run.acceptance)
                rewards = program.sampled_rewards(thetas.reshape(-1, program.size), statistics[position], rows)
            return thetas, rewards.reshape(*thetas.shape[:2], -1), sample_stats

        yield until_converged(position, "mcmc", sample, STANDARDS[effort])
