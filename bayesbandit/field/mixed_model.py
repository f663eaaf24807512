"""Fitting the standard genotype-by-environment model of `models/variety_trial.py` by the fast path."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.random import Generator

from bayesbandit.core.arrays import Floats, Ints
from bayesbandit.core.export import data_tree
from bayesbandit.field.chains import Chains, checked_chains, quick_chain
from bayesbandit.field.harvest import Harvest
from bayesbandit.field.posterior import INTERACTIONS, FieldPosterior
from bayesbandit.field.terms import FieldModel, Terms, as_structure, level_names

if TYPE_CHECKING:
    from xarray import DataTree

DRAWS = 1000
"""In each of four chains."""

# Groups by plot are exported while they take less than about 200 MB.
_MOST_POINTWISE = 25_000_000


def fit_mixed_model(
    harvest: Harvest, terms: Terms, model: FieldModel, rng: Generator, draws: int | None = DRAWS
) -> FieldPosterior:
    """With `draws` of None, one short chain is run and not checked."""
    structure = as_structure(harvest, terms, model)
    needed = structure.start[sum(name not in INTERACTIONS[1:] for name in terms.levels)]
    chains = checked_chains(structure, needed, rng, draws) if draws else quick_chain(structure, needed, rng)
    own_error, own_cell = structure.group.any(axis=1)
    return _Fit(harvest, terms, chains, structure.start, own_error, own_cell, rng.integers(2**63)).posterior()


@dataclass(frozen=True, eq=False)
class _Fit:
    """Turns standardised chains into draws in the trait's units, with the chains end to end."""

    harvest: Harvest
    terms: Terms
    chains: Chains
    start: Ints
    own_error: bool
    own_cell: bool
    seed: np.integer[Any]

    def posterior(self) -> FieldPosterior:
        codes, chains = self.harvest.codes, self.chains
        effect = self._by_entry(self._effects("entry"), np.nan)
        first_year = np.full(effect.shape[1], -1)
        order = np.argsort(-codes["year"], kind="stable")
        first_year[codes["entry"][order]] = codes["year"][order]
        own_sd = {}
        if self.own_cell and (term := self.terms.cell_term):
            own_sd[term] = self._by_entry(self._own_sd(1), self._sd[term][:, None])
        return FieldPosterior(
            "gibbs",
            effect,
            self._baseline,
            self._site_part,
            self._seen_at,
            self._to_arviz,
            self._sd,
            own_sd,
            effect[:, first_year == first_year.max()].mean(axis=1),
            chains.residual * self._scale,
            {name: getattr(chains, name) for name in ("sweeps", "entry_ess", "variance_ess", "r_hat")},
        )

    @cached_property
    def _scale(self) -> float:
        return float(self.harvest.value.std())

    @cached_property
    def _log_sd(self) -> Floats:
        return self.chains.deviations.reshape(-1, self.chains.deviations.shape[2])

    @cached_property
    def _sd(self) -> dict[str, Floats]:
        names = enumerate([*self.terms.levels, "error"])
        return {name: np.exp(self._log_sd[:, term]) * self._scale for term, name in names if term}

    @cached_property
    def _baseline(self) -> Floats:
        return self._level(np.arange(len(self.harvest)))

    def _own_sd(self, kind: int) -> Floats:
        """Each trial's error deviation (kind 0), or each entry's interaction deviation (kind 1)."""
        offsets = self._log_sd[:, len(self.terms.levels) + 3 :].reshape(len(self._log_sd), 2, -1)[:, kind]
        groups = self.terms.levels["entry"] if kind else self.harvest.trial
        common = self._sd[self.terms.cell_term if kind and self.terms.cell_term else "error"]
        return np.asarray(common[:, None] * np.exp(offsets[:, : groups.max() + 1]))

    def _effects(self, term: str, levels: Ints | slice = slice(None)) -> Floats:
        position = list(self.terms.levels).index(term)
        stored = self.chains.effects[..., self.start[position] : self.start[position + 1]]
        return np.multiply(stored.reshape(len(self._log_sd), -1)[:, levels], self._scale, dtype=float)

    def _by_entry(self, values: Floats, otherwise: float | Floats) -> Floats:
        if values.shape[1] == len(self.harvest.entries):
            return values
        everyone = np.full((len(values), len(self.harvest.entries)), otherwise)
        everyone[:, np.unique(self.harvest.codes["entry"])] = values
        return everyone

    def _level(self, plots: Ints) -> Floats:
        """The mean, over these plots' trials, of all that does not depend on the entry."""
        trial = self.harvest.trial[plots]
        weight = 1 / np.bincount(trial)[trial]
        level = np.full(len(self._log_sd), self.harvest.value.mean())
        for term in (term for term in self.terms.levels if not term.startswith("entry")):
            present, codes = np.unique(self.terms.levels[term][plots], return_inverse=True)
            level += self._effects(term, present) @ np.bincount(codes, weight / weight.sum())
        return level

    def _seen_at(self, site: int) -> Ints:
        return np.unique(self.harvest.codes["entry"][self.harvest.codes["site"] == site])

    def _site_part(self, site: int) -> Floats:
        part = np.zeros((len(self._log_sd), len(self.harvest.entries) + 1))
        if len(plots := np.flatnonzero(self.harvest.codes["site"] == site)):
            part += (self._level(plots) - self._baseline)[:, None]
            if "entry_site" in self.terms.levels:
                entries, first = np.unique(self.harvest.codes["entry"][plots], return_index=True)
                part[:, entries] += self._effects("entry_site", self.terms.levels["entry_site"][plots[first]])
        return part

    def _to_arviz(self) -> "DataTree":
        harvest, levels, shape = self.harvest, self.terms.levels, self.chains.effects.shape[:2]
        stored = [
            term
            for term, end in zip(levels, self.start[1:], strict=True)
            if end <= self.chains.effects.shape[2]
        ]
        posterior = {"intercept": self._effects("mean")[:, 0] + harvest.value.mean()}
        posterior |= {f"{term}_sd": sd for term, sd in self._sd.items()}
        posterior |= {f"{term}_effect": self._effects(term) for term in stored[1:]}
        dims = {f"{term}_effect": [term] for term in stored[1:]}
        coords: dict[str, Any] = {term: level_names(harvest, term, levels[term]) for term in stored[1:]}
        posterior["adjusted_mean"] = self._baseline[:, None] + posterior["entry_effect"]
        dims |= {"adjusted_mean": ["entry"], "y": ["plot"]}
        for kind, (own, name, group) in enumerate(
            [(self.own_error, "trial_error", "each_trial"), (self.own_cell, "entry_stability", "entry")]
        ):
            if own:
                posterior[f"{name}_sd"], dims[f"{name}_sd"] = self._own_sd(kind), [group]
                posterior[f"{name}_spread"] = np.exp(self._log_sd[:, len(levels) + 1 + kind])
        coords |= {"each_trial": harvest.trial_names} if self.own_error else {}
        drawn = {"posterior": posterior}
        if len(stored) == len(levels) and len(harvest) * len(self._log_sd) <= _MOST_POINTWISE:
            mean = harvest.value.mean() + sum(self._effects(term, level) for term, level in levels.items())
            sd = self._own_sd(0)[:, harvest.trial] if self.own_error else self._sd["error"][:, None]
            score = (harvest.value - mean) / sd
            drawn["log_likelihood"] = {"y": -0.5 * score**2 - np.log(sd * np.sqrt(2 * np.pi))}
            drawn["posterior_predictive"] = {"y": np.random.default_rng(self.seed).normal(mean, sd)}
        groups = {
            group: {name: draws.reshape(*shape, *draws.shape[1:]) for name, draws in variables.items()}
            for group, variables in drawn.items()
        }
        return data_tree(groups | {"observed_data": {"y": harvest.value}}, dims, coords, "mcmc")
