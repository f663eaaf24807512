"""A Gibbs sampler for crossed and nested Gaussian effects, whose sweep takes time in proportion to the plots.

Four things make it mix. Each standard deviation is drawn with its own effects integrated out. The effect of a
cell, one entry in one trial, stays integrated out while every coarser term is drawn. Wherever one term is
nested in another, the two trade their common part, which leaves the likelihood unchanged (the interweaving of
Yu & Meng 2011). And a year or site moves together with the entries that were grown mostly there.

Yields are standardised. Every standard deviation is held as its logarithm.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bayesbandit.core.arrays import Floats, Ints
from bayesbandit.core.jit import kernel
from bayesbandit.field.slice_sampling import LOWEST_LOG_SD, normal_deviance, slice_step, tuned

SD_RATE = 2.0
"""Every standard deviation has an exponential prior of this rate, but for the entries', which is a gamma."""
ENTRY_SD_SHAPE = 1.5
MEAN_SD = 10.0
ON_PLOTS, ON_CELLS = -1, -2

# The interactions' variances are the slowest to mix, so a sweep goes over them more than once.
_ROUNDS = 2


class Structure(NamedTuple):
    """The model as arrays. Term 0 is the overall mean."""

    value: Floats
    cell: Ints
    cell_size: Floats
    start: Ints
    """Where each term's effects begin."""
    cell_term: int
    """The term with one effect a cell, or −1."""
    moves: Ints
    """Rows of (term, what it is drawn against, where its members begin). Those on cells come first."""
    first_interaction: int
    """The first move of an interaction with the entry."""
    moves_on_cells: int
    members: Ints
    """For each move, the term's level at each plot, cell or level of the finer term."""
    group: Ints
    """By (0 plot error, 1 cell effect; cell): the group whose own variance applies. All 0 for a common one."""
    group_order: Ints
    """The cells sorted by group."""
    cohort_ends: Ints
    """Where each cohort's rows end in the next two."""
    cohort_effects: Ints
    """Rows of (effect, ±1, its term): a cohort's entries rise as the trials that they were grown in fall."""
    cohort_cells: Ints
    """Rows of (cell, ±1): where that changes the fit."""


class State(NamedTuple):
    effects: Floats
    residual: Floats
    log_sd: Floats
    """By term, then the plot error's, then the spreads of the two kinds of groups' own log deviations."""
    offset: Floats
    """By (kind, group): a group's log deviation less the common one."""
    width: Floats
    """Of each slice sampler."""


@kernel
def _redraw(
    model: Structure,
    state: State,
    move: int,
    residual: Floats,
    precision: Floats,
    tuning: bool,
    rng: Generator,
) -> None:
    """Draw a term's deviation and then its effects, given residuals that each belong to one of its levels."""
    term, finer, first = model.moves[move, 0], model.moves[move, 1], model.moves[move, 2]
    level = model.members[first : first + len(residual)]
    effects = state.effects[model.start[term] : model.start[term + 1]]
    mean, noise, square = np.zeros(len(effects)), np.zeros(len(effects)), np.empty(len(effects))
    for unit in range(len(residual)):
        mean[np.uint64(level[unit])] += precision[unit] * residual[unit]
        noise[np.uint64(level[unit])] += precision[unit]
    for j in range(len(effects)):
        noise[j] = 1 / noise[j]
        mean[j] = mean[j] * noise[j] + effects[j]
        square[j] = mean[j] ** 2
    if term == 1 and finer >= 0:
        # Where few entries span two years or sites, the interaction's deviation moves only with the entries out.
        old, within, freedom = state.log_sd[finer], 0.0, float(len(residual) - len(effects))
        for unit in range(len(residual)):
            within += (residual[unit] + effects[level[unit]] - mean[level[unit]]) ** 2
        for j in range(len(effects)):
            noise[j] *= np.exp(-2 * old)
        means, width = (
            (noise, np.full(len(effects), np.exp(2 * state.log_sd[1])), square),
            4 / np.sqrt(freedom),
        )
        state.log_sd[finer] = slice_step(old, width, means, (freedom, within), (SD_RATE, 0.0, 0.0), rng)
        for j in range(len(effects)):
            noise[j] *= np.exp(2 * state.log_sd[finer])
    if term > 0:
        old, means = state.log_sd[term], (np.ones(len(effects)), noise, square)
        # A gamma density is the exponential's times a power of the deviation, as a count of 1 − shape gives.
        shape = 1 - ENTRY_SD_SHAPE if term == 1 else 0.0, 0.0
        state.log_sd[term] = slice_step(old, state.width[move], means, shape, (SD_RATE, 0.0, 0.0), rng)
        state.width[move] = tuned(state.width[move], state.log_sd[term] - old, tuning)
    variance = np.exp(2 * state.log_sd[term])
    for j in range(len(effects)):
        kept = variance / (variance + noise[j])
        drawn = kept * mean[j] + np.sqrt(kept * noise[j]) * rng.standard_normal()
        mean[j], effects[j] = drawn - effects[j], drawn
    for unit in range(len(residual)):
        residual[unit] -= mean[np.uint64(level[unit])]


@kernel
def _shift_cohorts(
    model: Structure, state: State, residual: Floats, precision: Floats, rng: Generator
) -> None:
    """Draw how far each cohort moves. Only the priors, and the cells that link it to the others, resist."""
    first_effect = first_cell = 0
    for cohort in range(len(model.cohort_ends)):
        effects = model.cohort_effects[first_effect : model.cohort_ends[cohort, 0]]
        cells = model.cohort_cells[first_cell : model.cohort_ends[cohort, 1]]
        weight = pull = 0.0
        for j in range(len(effects)):
            prior = np.exp(-2 * state.log_sd[effects[j, 2]])
            weight, pull = weight + prior, pull - effects[j, 1] * prior * state.effects[effects[j, 0]]
        for j in range(len(cells)):
            weight += precision[cells[j, 0]]
            pull += cells[j, 1] * precision[cells[j, 0]] * residual[cells[j, 0]]
        step = pull / weight + rng.standard_normal() / np.sqrt(weight)
        for j in range(len(effects)):
            state.effects[effects[j, 0]] += effects[j, 1] * step
        for j in range(len(cells)):
            residual[cells[j, 0]] -= cells[j, 1] * step
        first_effect, first_cell = first_effect + len(effects), first_cell + len(cells)


@kernel
def _scaled(base: Floats, group: Ints, offset: Floats, log_sd: float) -> Floats:
    """Each cell's variance: its base times its group's."""
    variance, scaled = np.empty(len(offset)), np.empty(len(base))
    for g in range(len(offset)):
        variance[g] = np.exp(2 * (log_sd + offset[g]))
    for c in range(len(base)):
        scaled[c] = base[c] * variance[np.uint64(group[c])]
    return scaled


@kernel
def _redraw_variance(
    model: Structure,
    state: State,
    kind: np.int64,
    means: tuple[Floats, Floats, Floats],
    direct: Floats,
    tuning: bool,
    rng: Generator,
) -> Floats:
    """Draw the plot error's or cell effects' deviations, with those effects integrated out; give them by cell.

    `kind` is 0 or 1, typed so that Numba compiles one version for both.
    `direct` is each group's (count, sum of squares) from within cells.
    """
    base, other, square = means
    group, order, log_sd = model.group[kind], model.group_order[kind], state.log_sd
    offset = state.offset[kind, : direct.shape[1]]
    common = len(log_sd) - 3 if kind == 0 else model.cell_term
    count = squares = 0.0
    for g in range(len(offset)):
        count, squares = count + direct[0, g], squares + direct[1, g] * np.exp(-2 * offset[g])
    old, slot = log_sd[common], len(model.moves) + kind
    evidence = _scaled(base, group, offset, 0.0), other, square
    log_sd[common] = slice_step(old, state.width[slot], evidence, (count, squares), (SD_RATE, 0.0, 0.0), rng)
    state.width[slot] = tuned(state.width[slot], log_sd[common] - old, tuning)
    if len(offset) == 1:
        return _scaled(base, group, offset, log_sd[common])

    spread = len(log_sd) - 2 + kind
    precision, first, total = np.exp(-2 * log_sd[spread]), 0, 0.0
    ordered = np.empty((3, len(base)))
    for c in range(len(base)):
        ordered[0, c], ordered[1, c], ordered[2, c] = base[order[c]], other[order[c]], square[order[c]]
    for g in range(len(offset)):
        last = first
        while last < len(base) and group[order[last]] == g:
            last += 1
        evidence = ordered[0][first:last], ordered[1][first:last], ordered[2][first:last]
        width, prior = 6 / np.sqrt(precision + direct[0, g]), (0.0, log_sd[common], precision)
        offset[g] = slice_step(
            log_sd[common] + offset[g], width, evidence, (direct[0, g], direct[1, g]), prior, rng
        )
        first, total = last, total + offset[g]
    # The common deviation and the spread about it, given the groups' own.
    nothing, groups = (base[:0], base[:0], base[:0]), float(len(offset))
    width, prior = 6 / np.sqrt(precision * groups), (SD_RATE, total / groups, precision * groups)
    log_sd[common], squares = slice_step(log_sd[common], width, nothing, (0.0, 0.0), prior, rng), 0.0
    for g in range(len(offset)):
        offset[g] -= log_sd[common]
        squares += offset[g] ** 2
    log_sd[spread] = slice_step(
        log_sd[spread], 5 / np.sqrt(groups), nothing, (groups, squares), (SD_RATE, 0.0, 0.0), rng
    )
    # Where each group says little, the spread moves only if the offsets stretch with it: a Metropolis step.
    step = rng.standard_normal() * np.exp(-3 * rng.random())
    stretched = np.empty(len(offset))
    gain = step - SD_RATE * np.exp(log_sd[spread]) * np.expm1(step)
    for g in range(len(offset)):
        stretched[g] = offset[g] * np.exp(step)
        before, after = log_sd[common] + offset[g], log_sd[common] + stretched[g]
        gain -= (
            direct[0, g] * (after - before) + direct[1, g] * (np.exp(-2 * after) - np.exp(-2 * before)) / 2
        )
        gain -= np.inf if after < LOWEST_LOG_SD or after > -LOWEST_LOG_SD else 0.0
    now, then = _scaled(base, group, offset, log_sd[common]), _scaled(base, group, stretched, log_sd[common])
    gain -= (normal_deviance(1.0, then, other, square) - normal_deviance(1.0, now, other, square)) / 2
    if not np.log1p(-rng.random()) < gain:
        return now
    log_sd[spread] += step
    for g in range(len(offset)):
        offset[g] = stretched[g]
    return then


@kernel
def _sweep(model: Structure, state: State, tuning: bool, rng: Generator) -> None:
    cells, residual, term = len(model.cell_size), state.residual, model.cell_term
    in_cell = state.effects[model.start[term] : model.start[term + 1]] if term >= 0 else np.zeros(cells)
    groups = model.group[0, model.group_order[0, -1]] + 1, model.group[1, model.group_order[1, -1]] + 1

    # Split the residuals into cells' means, which take in the cells' effects, and the rest.
    mean, within, direct = np.zeros(cells), np.zeros(cells), np.zeros((2, groups[0]))
    share, square = np.empty(cells), np.empty(cells)
    for plot in range(len(residual)):
        mean[np.uint64(model.cell[plot])] += residual[plot]
    for c in range(cells):
        share[c] = 1 / model.cell_size[c]
        mean[c] *= share[c]
    for plot in range(len(residual)):
        residual[plot] -= mean[np.uint64(model.cell[plot])]
        within[np.uint64(model.cell[plot])] += residual[plot] ** 2
    for c in range(cells):
        mean[c] += in_cell[c]
        square[c] = mean[c] ** 2
        direct[0, model.group[0, c]] += model.cell_size[c] - 1
        direct[1, model.group[0, c]] += within[c]

    ones, variance = np.ones(cells), np.zeros(cells)
    if term >= 0:
        variance = _scaled(ones, model.group[1], state.offset[1, : groups[1]], state.log_sd[term])
    noise = _redraw_variance(model, state, np.int64(0), (share, variance, square), direct, tuning, rng)
    precision, direct = np.empty(cells), np.zeros((2, groups[1]))
    for round_ in range(_ROUNDS if term >= 0 else 1):
        if term >= 0:
            for c in range(cells):
                square[c] = mean[c] ** 2
            variance = _redraw_variance(model, state, np.int64(1), (ones, noise, square), direct, tuning, rng)
        for c in range(cells):
            precision[c] = 1 / (variance[c] + noise[c])
        for move in range(model.first_interaction if round_ else 0, model.moves_on_cells):
            _redraw(model, state, move, mean, precision, tuning, rng)
        _shift_cohorts(model, state, mean, precision, rng)

    for c in range(cells):
        if term >= 0:
            kept = variance[c] * precision[c]
            in_cell[c] = kept * mean[c] + np.sqrt(kept * noise[c]) * rng.standard_normal()
        mean[c] -= in_cell[c]
        precision[c] = share[c] / noise[c]
    of_plots = np.empty(len(residual))
    for plot in range(len(residual)):
        residual[plot] += mean[np.uint64(model.cell[plot])]
        of_plots[plot] = precision[np.uint64(model.cell[plot])]
    for move in range(model.moves_on_cells, len(model.moves)):
        finer, units, weights = model.moves[move, 1], residual, of_plots
        if finer != ON_PLOTS:
            units = state.effects[model.start[finer] : model.start[finer + 1]]
            weights = np.full(len(units), np.exp(-2 * state.log_sd[finer]))
        _redraw(model, state, move, units, weights, tuning, rng)


@kernel
def advance(
    model: Structure,
    state: State,
    thin: int,
    tuning: bool,
    rng: Generator,
    effects: NDArray[np.float32],
    deviations: Floats,
    residual: Floats,
) -> None:
    """Fill each row of `effects` and `deviations` (log_sd, then the offsets), and average the residuals."""
    for draw in range(len(effects)):
        for _ in range(thin):
            _sweep(model, state, tuning, rng)
        for j in range(effects.shape[1]):
            effects[draw, j] = state.effects[j]
        for j in range(len(state.log_sd)):
            deviations[draw, j] = state.log_sd[j]
        for kind in range(2):
            for g in range(state.offset.shape[1]):
                deviations[draw, len(state.log_sd) + kind * state.offset.shape[1] + g] = state.offset[kind, g]
        for plot in range(len(residual)):
            residual[plot] += state.residual[plot] / len(effects)
