"""Running the same seasons twice with fewer plots: once adaptively, and once in an equal, balanced design."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from bayesbandit.core.arrays import Floats, Ints, Mask
from bayesbandit.core.errors import DataError
from bayesbandit.core.runner import Arrays
from bayesbandit.core.seeds import Purpose
from bayesbandit.field.analysis import generator
from bayesbandit.field.harvest import Harvest, crossed, first_of, means_by
from bayesbandit.field.mixed_model import fit_mixed_model
from bayesbandit.field.posterior import FieldPosterior
from bayesbandit.field.scores import site_scores
from bayesbandit.field.season import SeasonAllocation
from bayesbandit.field.selection import in_top, top_count
from bayesbandit.field.simulated_seasons import Worlds
from bayesbandit.field.terms import FieldModel, reduce_terms


@dataclass(frozen=True, eq=False)
class ReplayJob:
    """Results are by (replicate, 0 equal or 1 adaptive)."""

    source: tuple[Harvest, Floats] | tuple[Worlds, int]
    """A history with the means that its entries are judged by, or worlds and a number of seasons."""
    allocation: SeasonAllocation
    model: FieldModel
    sign: int
    keep: float
    """The entries that each trial has room for: a number, or a share below 1."""
    checks: tuple[str, ...]
    seed: int

    label = "Replaying"
    chunk_size = 2
    compiles = False

    def run(self, first: int, count: int) -> Arrays:
        results = [self._replicate(number) for number in range(first, first + count)]
        return {name: np.array([[side[name] for side in both] for both in results]) for name in results[0][0]}

    def sown(self, harvest: Harvest, adaptive: bool, replicate: int) -> Mask:
        """The plots that a design would have grown. Each season sees only those chosen in earlier ones."""
        entry, year = harvest.codes["entry"], harvest.codes["year"]
        cell = crossed(harvest.trial, entry)
        cells = first_of(cell)
        is_check = np.isin(harvest.entries, self.checks)
        chosen, uses = np.zeros(len(cells), bool), np.zeros(len(is_check))
        for season in np.unique(year):
            rng = generator(self.seed, Purpose.ASSIGNMENT, replicate, season)
            now = np.flatnonzero(year[cells] == season)
            trials = np.split(now, np.flatnonzero(np.diff(harvest.trial[cells[now]])) + 1)
            known = self._fit(harvest.select(chosen[cell]), replicate, season) if adaptive else None
            if known is not None:
                offered = np.unique(entry[cells[now]])
                sites, so_far = (
                    harvest.codes["site"][[cells[t[0]] for t in trials]],
                    harvest.trial[cells[now[0]]],
                )
                top = self.allocation.top
                allocation = self.allocation.model_copy(update={"top": top and min(top, len(offered))})
                scores = site_scores(known, allocation, self.sign, offered, sites, 1, so_far, rng)[..., 0]
                present = [np.isin(offered, entry[cells[trial]]) for trial in trials]
                debut = np.where(present, scores, -np.inf).argmax(axis=0)
            for position, trial in enumerate(trials):
                here = entry[cells[trial]]
                if known is None:
                    score = self._balancing(harvest, cells[chosen], cells[trial], uses, rng)
                else:
                    # As in a plan, a new entry is grown at least once: where it scores best, or else after that.
                    among = np.searchsorted(offered, here)
                    due = (uses[here] == 0) & (debut[among] <= position)
                    score = scores[position, among] + due * (2 * np.ptp(scores) or 1)
                room = self.room(len(here), int(is_check[here].sum()))
                picked = in_top(np.where(is_check[here], np.inf, score), room)
                chosen[trial[picked]] = True
                uses[here[picked]] += 1
        return chosen[cell]

    def room(self, entries: int, checks: int) -> int:
        wanted = round(self.keep * entries if self.keep < 1 else self.keep)
        return min(max(wanted, checks + 1, 2), entries)

    def _balancing(self, harvest: Harvest, past: Ints, plots: Ints, uses: Floats, rng: Generator) -> Floats:
        """The entries least used in this season come first, then those least used in all, then at this site."""
        entry, here = harvest.codes["entry"], harvest.codes["entry"][plots]
        counts = [
            np.bincount(entry[past], harvest.codes[role][past] == harvest.codes[role][plots[0]], len(uses))[
                here
            ]
            for role in ("site", "year")
        ]
        return -np.argsort(np.lexsort((rng.random(len(here)), counts[0], uses[here], counts[1]))).astype(
            float
        )

    def _fit(self, known: Harvest, replicate: int, season: int) -> FieldPosterior | None:
        """None while too little is known to fit anything."""
        try:
            terms = reduce_terms(known, self.model.spatial) if len(known) else None
        except DataError:
            return None
        rng = generator(self.seed, Purpose.INFERENCE, replicate, season)
        return fit_mixed_model(known, terms, self.model, rng, draws=None) if terms else None

    def _replicate(self, replicate: int) -> list[dict[str, float | Floats]]:
        source, detail = self.source
        if isinstance(source, Worlds):
            harvest, truth = source.grow(int(detail), generator(self.seed, Purpose.TRUTH, replicate))
        else:
            harvest, truth = source, np.asarray(detail)
        return [
            self._judge(harvest, truth, self.sown(harvest, side, replicate), replicate)
            for side in (False, True)
        ]

    def _judge(
        self, harvest: Harvest, truth: Floats, sown: Mask, replicate: int
    ) -> dict[str, float | Floats]:
        years, trial = len(harvest.labels["year"]), harvest.trial
        if (final := self._fit(harvest.select(sown), replicate, years)) is None:
            raise DataError(
                "With so few plots, the entries cannot be compared. Keep more of them in each trial."
            )
        estimate = np.nan_to_num(self.sign * final.effect.mean(axis=0), nan=-np.inf)
        pick, top = estimate.argmax(), in_top(estimate, top_count(self.allocation.top, len(truth)))
        # Each trial counts by its full size in both designs, so a lost plot cannot pass for a gain.
        in_trial = means_by(trial[sown], harvest.value[sown], trial.max() + 1)[trial]
        return {
            "plots": sown.sum(),
            "trial_mean": in_trial.mean(),
            "by_season": means_by(harvest.codes["year"], in_trial, years),
            "best_found": float(pick == (self.sign * truth).argmax()),
            "selected_mean": truth[pick],
            "top_mean": truth[top].mean(),
        }
