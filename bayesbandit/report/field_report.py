"""The HTML report of a variety trial's analysis, or of a season's plan."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from bayesbandit.field.analysis import FieldAnalysis
from bayesbandit.field.book import SeasonPlan
from bayesbandit.field.figures import records, refuse_existing
from bayesbandit.report import field_plots, field_tables
from bayesbandit.report.field_maps import harvested_maps, planned_maps
from bayesbandit.report.page import render, versions, write_page

_MOST_SITES = 40
_MOST_NAMED = 15


def write_field_report(
    result: FieldAnalysis | SeasonPlan, path: str | os.PathLike[str], overwrite: bool = False
) -> None:
    """Write one self-contained page. A plan's page also holds the analysis that it rests on."""
    refuse_existing([Path(path)], overwrite)
    plan, analysis = (result, result.analysis) if isinstance(result, SeasonPlan) else (None, result)
    title = f"Entries by {analysis.harvest.columns['trait']}" if analysis else ""
    page = render(
        "field.html",
        title=(plan.season.name or f"Plan for {plan.season.year}") if plan else title,
        plan=plan and _plan_parts(plan),
        analysis=analysis and _analysis_parts(analysis),
        notes=result.notes,
        versions=versions(),
    )
    write_page(path, page)


def _plan_parts(plan: SeasonPlan) -> dict[str, Any]:
    grown = plan.plots.any(axis=0)
    return {
        "overview": field_tables.plan_overview(plan),
        "tiles": {
            "plots": len(plan.book["plot"]),
            "sites": len(plan.layouts),
            "entries grown": grown.sum(),
            "of them new": (grown & (plan.offer.code < 0)).sum(),
        },
        "allocation": field_tables.allocation_table(plan),
        "maps": planned_maps(plan),
    }


def _analysis_parts(analysis: FieldAnalysis) -> dict[str, Any]:
    figures, standard = analysis.entry_figures, analysis.posterior.residual is not None
    by_site = 1 < len(analysis.harvest.sites) <= _MOST_SITES
    return {
        "overview": field_tables.overview(analysis),
        "findings": _findings(analysis),
        "tiles": {
            f"to {word}": (figures["decision"] == word).sum() for word in ("advance", "retest", "drop")
        },
        "ranking_plot": field_plots.plot_ranking(analysis),
        "ranking": field_tables.ranking_table(analysis),
        "sites": field_tables.site_tables(analysis) if by_site else [],
        "maps": harvested_maps(analysis),
        "trials": field_tables.trial_table(analysis),
        "variance_plot": standard and field_plots.plot_variances(analysis),
        "variances": field_tables.variance_table(analysis),
        "residual_plot": standard and field_plots.plot_residuals(analysis),
        "sampling": field_tables.sampling(analysis),
    }


def _findings(analysis: FieldAnalysis) -> list[str]:
    offered = [row for row in records(analysis.entry_figures) if row["on_offer"]]
    leader, number, chance = offered[0], field_tables.amount(analysis), field_tables.chance
    percent = (
        "" if np.isnan(leader["percent_of_check"]) else f", {leader['percent_of_check']:.0f}% of the check"
    )
    findings = [
        f"{leader['entry']} leads with an adjusted mean of {number(leader['adjusted_mean'])}{percent}. "
        f"Its chance of being the best of the {len(offered):,} on offer is {chance(leader['prob_best'])}."
    ]
    advancing = [row["entry"] for row in offered if row["decision"] == "advance"]
    more = f" and {len(advancing) - _MOST_NAMED} more" * (len(advancing) > _MOST_NAMED)
    findings.append(
        f"Advance {', '.join(advancing[:_MOST_NAMED])}{more}."
        if advancing
        else "No entry is ready to advance yet."
    )
    place, by_raw = min(enumerate(offered, 1), key=lambda pair: pair[1]["raw_rank"])
    if place > max(analysis.selection.top, 2):
        findings.append(
            f"{by_raw['entry']} has the best raw mean, but is number {place} "
            "once sites, years and blocks are allowed for."
        )
    return findings
