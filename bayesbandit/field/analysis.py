"""Analysing harvests."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.random import Generator

from bayesbandit.core.checks import check_count
from bayesbandit.core.seeds import Purpose, resolve_seed
from bayesbandit.core.spreadsheets import write_sheets
from bayesbandit.field.columns import FieldColumns
from bayesbandit.field.figures import Figures, as_frame, as_sheet, keyed, refuse_existing
from bayesbandit.field.harvest import Harvest, crossed, first_of, means_by
from bayesbandit.field.mixed_model import DRAWS, fit_mixed_model
from bayesbandit.field.own_model import fit_own_model, resolve_own
from bayesbandit.field.posterior import INTERACTIONS, FieldPosterior
from bayesbandit.field.quality import harvest_notes, reduction_notes, trial_table, unlinked
from bayesbandit.field.reading import HarvestSource, read_harvest
from bayesbandit.field.selection import Criteria, Selection
from bayesbandit.field.terms import TITLES, FieldModel, Terms, reduce_terms

if TYPE_CHECKING:
    import pandas as pd
    from xarray import DataTree

    from bayesbandit.sampled.model import SampledModel


def generator(seed: int, purpose: Purpose, *steps: int) -> Generator:
    """A stream of its own for each seed, purpose and step."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(purpose, *steps)))


@dataclass(frozen=True, eq=False, repr=False)
class FieldAnalysis:
    """The results of `analyse_field`."""

    harvest: Harvest
    terms: Terms
    posterior: FieldPosterior
    selection: Selection
    seed: int

    def ranking(self) -> "pd.DataFrame":
        """Every entry, best first, with its adjusted mean, chances, downside risk and decision."""
        return as_frame(self.entry_figures)

    def by_site(self) -> "pd.DataFrame":
        """Adjusted means and chances by (site, entry)."""
        import pandas as pd

        return pd.concat({site: as_frame(table) for site, table in self.site_figures.items()}, names=["site"])

    def trials(self) -> "pd.DataFrame":
        """Each trial's size, mean and coefficient of variation."""
        return as_frame(self.trial_figures)

    def variances(self) -> "pd.DataFrame":
        """Each term's standard deviation, and its share of the variance."""
        return as_frame(self.variance_figures)

    def to_arviz(self) -> "DataTree":
        return self.posterior.to_arviz()

    def write(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write the ranking as CSV, or every table as an xlsx workbook."""
        refuse_existing([Path(path)], overwrite)
        sheets = {"Ranking": as_sheet(self.entry_figures)}
        if Path(path).suffix.lower() == ".xlsx":
            sites = {site: as_sheet(figures) for site, figures in self.site_figures.items()}
            header = ["site", *next(iter(sites.values()))[0]]
            sheets["By site"] = [header, *([site, *row] for site, rows in sites.items() for row in rows[1:])]
            sheets |= {"Trials": as_sheet(self.trial_figures), "Variances": as_sheet(self.variance_figures)}
        write_sheets(path, sheets)

    @cached_property
    def notes(self) -> list[str]:
        """What to know before trusting the ranking."""
        found = harvest_notes(self.harvest, self.terms, self.posterior.residual)
        return found + (reduction_notes(self.harvest, self.terms) if self.posterior.method == "gibbs" else [])

    @cached_property
    def entry_figures(self) -> Figures:
        harvest, effect, entry = self.harvest, self.posterior.effect, self.harvest.codes["entry"]
        means, everyone = self.posterior.baseline[:, None] + effect, np.arange(len(harvest.entries))
        chances, apart = self.selection.chances(means), unlinked(harvest)
        raw = means_by(entry, harvest.value, len(everyone))
        low, high = np.quantile(np.ascontiguousarray(means.T), [0.025, 0.975], axis=1)
        rng = generator(self.seed, Purpose.OUTCOME)
        return self._best_first(
            {
                "plots": np.bincount(entry),
                "trials": np.bincount(entry[first_of(self.terms.cell)]),
                "years": np.bincount(entry[first_of(crossed(entry, harvest.codes["year"]))]),
                "raw_mean": raw,
                "raw_rank": np.argsort(np.argsort(-self.selection.sign * raw, kind="stable")) + 1,
                "adjusted_mean": means.mean(axis=0),
                "low": low,
                "high": high,
                "effect": effect.mean(axis=0),
                "sd": effect.std(axis=0),
                **chances,
                **self.selection.downside(means, self.posterior.interaction_sd(everyone, INTERACTIONS), rng),
                "linked": ~apart,
                "decision": self.selection.decisions(chances, apart),
            }
        )

    @cached_property
    def site_figures(self) -> dict[str, Figures]:
        harvest, everyone = self.harvest, np.arange(len(self.harvest.entries))
        overall, tables = self.posterior.baseline[:, None] + self.posterior.effect, {}
        for site, name in enumerate(harvest.sites):
            means = self.posterior.at_site(
                site, everyone, overall, generator(self.seed, Purpose.OUTCOME, site)
            )
            here = harvest.codes["site"] == site
            tables[name or "the site"] = self._best_first(
                {
                    "plots": np.bincount(harvest.codes["entry"][here], minlength=len(everyone)),
                    "raw_mean": means_by(harvest.codes["entry"][here], harvest.value[here], len(everyone)),
                    "adjusted_mean": means.mean(axis=0),
                    "sd": means.std(axis=0),
                    **self.selection.chances(means),
                }
            )
        return tables

    @cached_property
    def trial_figures(self) -> Figures:
        return trial_table(self.harvest, self.terms)

    @cached_property
    def variance_figures(self) -> Figures:
        terms = self.posterior.sd if self.posterior.method == "gibbs" else {}
        sd = np.array(list(terms.values())).reshape(-1, len(self.posterior.baseline))
        return {
            "term": [TITLES[term] for term in terms],
            "sd": np.median(sd, axis=1),
            "low": np.quantile(sd, 0.025, axis=1),
            "high": np.quantile(sd, 0.975, axis=1),
            "share": (sd**2 / (sd**2).sum(axis=0)).mean(axis=1),
        }

    def to_dict(self, by_site: bool = False) -> dict[str, Any]:
        """What `field analyse --json` prints."""
        criteria, lost = self.selection.criteria, self.harvest.lost.get("entry", ())
        return {
            "seed": self.seed,
            "method": self.posterior.method,
            "columns": dict(self.harvest.columns),
            "plots": len(self.harvest),
            "lost_plots": len(lost),
            "better": criteria.better,
            "checks": np.array(self.harvest.entries)[self.selection.is_check].tolist(),
            "margin": criteria.margin,
            "top": self.selection.top,
            "risk": criteria.risk,
            "entries": keyed(self.entry_figures),
            **(
                {"sites": {site: keyed(table) for site, table in self.site_figures.items()}}
                if by_site
                else {}
            ),
            "trials": keyed(self.trial_figures),
            "variances": keyed(self.variance_figures),
            "diagnostics": dict(self.posterior.diagnostics),
            "notes": self.notes,
        }

    def __repr__(self) -> str:
        shown = ["raw_mean", "adjusted_mean", "prob_best", "prob_top", "decision"]
        return "\n".join(
            [f"Variety trial analysis ({self.posterior.method})", str(self.ranking()[shown]), *self.notes]
        )

    def _best_first(self, figures: Mapping[str, Any]) -> Figures:
        order = np.argsort(-self.selection.sign * figures["adjusted_mean"], kind="stable")
        ordered = {name: np.asarray(column)[order] for name, column in figures.items()}
        return {
            "entry": [self.harvest.entries[entry] for entry in order],
            "rank": np.arange(len(order)) + 1,
            **ordered,
        }


def analyse_field(
    data: HarvestSource,
    *,
    better: str = "higher",
    checks: str | Sequence[str] = (),
    margin: float | str = 0,
    top: int | None = None,
    on_offer: str | Sequence[str] = (),
    last_season: bool = False,
    risk: float = 0.1,
    spatial: bool = False,
    trial_variances: bool = False,
    stability: bool = False,
    model: str | Callable[..., Any] | None = None,
    draws: int = DRAWS,
    seed: int | None = None,
    **columns: Any,
) -> FieldAnalysis:
    """Rank the entries of a variety trial, allowing for sites, years and blocks.

    `data` is a file, a data frame or a list of them. Name its columns with `trait`, `entry`, `site`, `year`,
    `trial`, `rep`, `block`, `row` and `col`; those not named are looked for under their usual names.
    Naming `row` or `col` switches on `spatial`.
    `model` is a PyMC function, or "file.py:function", to use in place of the standard model.
    """
    chosen: dict[str, Any] = {"checks": checks, "margin": margin, "on_offer": on_offer, "better": better}
    criteria = Criteria(top=top, last_season=last_season, risk=risk, **chosen)
    named = FieldColumns(**columns)
    spatial = spatial or bool(named.named.keys() & {"row", "col"})
    options = FieldModel(spatial=spatial, trial_variances=trial_variances, stability=stability)
    seed, draws = resolve_seed(seed), check_count("draws", draws, 100_000, least=250)
    own, covariates = resolve_own(model)
    harvest = read_harvest(data, named, spatial, covariates)
    selection = Selection.among(harvest, criteria)
    terms, posterior = fit_harvest(harvest, options, own, seed, draws)
    return FieldAnalysis(harvest, terms, posterior, selection, seed)


def fit_harvest(
    harvest: Harvest, options: FieldModel, own: "SampledModel | None", seed: int, draws: int = DRAWS
) -> tuple[Terms, FieldPosterior]:
    terms, rng = reduce_terms(harvest, options.spatial), generator(seed, Purpose.INFERENCE)
    if own is None:
        return terms, fit_mixed_model(harvest, terms, options, rng, draws)
    return terms, fit_own_model(harvest, options, own, rng, draws)
