"""How much each rule wants each entry at each site. A plan takes the sets with the highest total."""

import numpy as np
from numpy.random import Generator

from bayesbandit.core.arrays import Floats, Ints, Mask
from bayesbandit.field.posterior import INTERACTIONS, FieldPosterior, tail_mean
from bayesbandit.field.season import SeasonAllocation
from bayesbandit.field.selection import in_top, top_count


def site_scores(
    posterior: FieldPosterior,
    allocation: SeasonAllocation,
    sign: int,
    entries: Ints,
    sites: Ints,
    copies: int,
    trials: int,
    rng: Generator,
) -> Floats:
    """Scores by (site, entry, copy), falling with the copy. Entries and sites of −1 are new.

    Every site, and every further plot of an entry in a replicate, gets a draw of its own. `trials` is the
    number run so far, which sets the quantile of Bayes-UCB.
    """
    overall = posterior.overall(entries, rng)
    top = top_count(allocation.top, len(entries))
    scores, draws = np.empty((len(sites), len(entries), copies)), _centred(sign * overall)
    for position, site in enumerate(sites):
        if allocation.goal == "yield":
            draws = _centred(sign * posterior.at_site(site, entries, overall, rng))
        scores[position] = _indices(draws, allocation.rule, top, trials + position + 1, copies, rng).T
        if allocation.goal == "yield":
            coming = draws + posterior.interaction_sd(entries, INTERACTIONS[1:]) * rng.standard_normal(
                draws.shape
            )
            scores[position] *= 1 - allocation.caution
            scores[position] += allocation.caution * tail_mean(coming, allocation.risk)[:, None]
    return -np.sort(-scores, axis=2)


def _centred(draws: Floats) -> Floats:
    """Doubt about the level that all entries share is no reason to prefer one."""
    return np.asarray(draws - draws.mean(axis=1, keepdims=True))


def _indices(draws: Floats, rule: str, top: int, step: int, copies: int, rng: Generator) -> Floats:
    if rule == "bayes-ucb":
        # The quantile 1 − 1/t, no further out than the draws can tell. Each further copy asks for a lower one.
        tail = 1 / np.clip(step, 2, len(draws) / 10)
        return np.asarray(np.quantile(draws, (1 - tail) * (1 - np.arange(copies) / copies), axis=0))
    chosen = draws[rng.integers(len(draws), size=copies)]
    if rule == "top-two" and top < draws.shape[1]:
        for copy in np.flatnonzero(rng.random(copies) < 0.5):
            chosen[copy] = _challenger(draws, in_top(chosen[copy], top), rng)
    return chosen


def _challenger(draws: Floats, leaders: Mask, rng: Generator) -> Floats:
    """A draw whose best set is not the leaders. Where there is none, the nearest one is tipped over."""
    upset = draws[:, ~leaders].max(axis=1) - draws[:, leaders].min(axis=1)
    if (upset > 0).any():
        return np.asarray(draws[rng.choice(np.flatnonzero(upset > 0))])
    nearest = draws[upset.argmax()].copy()
    pair = [np.where(leaders, nearest, np.inf).argmin(), np.where(leaders, -np.inf, nearest).argmax()]
    nearest[pair] = nearest[pair[::-1]]
    return np.asarray(nearest)
