"""A variety trial's results as text, worded once for the terminal and the page."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesbandit.field.analysis import FieldAnalysis
from bayesbandit.field.book import SeasonPlan
from bayesbandit.field.figures import Figures, keyed, records
from bayesbandit.field.layout import NO_ENTRY
from bayesbandit.field.replay import FieldReplay
from bayesbandit.field.selection import ADVANCE_ABOVE, DROP_BELOW

type Column = tuple[str, str, Callable[[Any], str]]
"""A heading, the figure under it, and how to write that."""

_RULES = {"thompson": "Thompson sampling", "bayes-ucb": "Bayes-UCB", "top-two": "top-two sampling"}
_GOALS = {"best": "to find the best entries", "yield": "to protect the growers' yield"}


@dataclass(frozen=True)
class TextTable:
    title: str
    header: list[str]
    rows: list[list[str]]
    caption: str = ""


def fixed(decimals: int) -> Callable[[float], str]:
    return lambda value: "–" if math.isnan(value) else f"{value:z.{decimals}f}"


def chance(value: float) -> str:
    """Draws cannot show that anything is certain."""
    if math.isnan(value):
        return "–"
    return "<1%" if value <= 0.005 else ">99%" if value >= 0.995 else f"{value:.0%}"


def decimals_for(size: float) -> int:
    """Enough to show a quantity of this size to two figures."""
    return max(1 - math.floor(math.log10(size)), 0) if size > 0 else 2


def amount(analysis: FieldAnalysis) -> Callable[[float], str]:
    return fixed(decimals_for(float(np.median(analysis.entry_figures["sd"]))))


def overview(analysis: FieldAnalysis) -> str:
    harvest, lost = analysis.harvest, len(analysis.harvest.lost.get("entry", ()))
    counts = [(len(harvest.trial_names), "trial"), *((len(harvest.labels[r]), r) for r in ("site", "year"))]
    trials, sites, years = (f"{count:,} {noun}{'s' * (count != 1)}" for count, noun in counts)
    fitted = analysis.terms.levels.keys() | analysis.terms.merged.keys() | {"trait"}
    columns = ", ".join(f"{role} = {name}" for role, name in harvest.columns.items() if role in fitted)
    return (
        f"{len(harvest.entries):,} entries in {len(harvest):,} plots{f' ({lost:,} more lost)' if lost else ''}: "
        f"{trials}, {sites}, {years}. {analysis.selection.criteria.better.capitalize()} is better. Columns: {columns}."
    )


def ranking_table(analysis: FieldAnalysis) -> TextTable:
    selection, number, figures = analysis.selection, amount(analysis), analysis.entry_figures
    interval = [
        f"{number(low)} to {number(high)}" for low, high in zip(figures["low"], figures["high"], strict=True)
    ]
    yardstick = "check" if selection.is_check.any() else "mean"
    columns: list[Column] = [
        *_leading(number),
        ("95% interval", "interval", str),
        *_chances(analysis),
        ("Downside", "downside", number),
        (f"P(loses to {yardstick})", "prob_loses", chance),
        ("Decision", "decision", str),
    ]
    rule = f"Advance: P(top {selection.top}) above {ADVANCE_ABOVE:.0%}. Drop: below {100 * selection.drop_below:.2g}%."
    if selection.is_check.any():
        margin = selection.criteria.margin
        rule += (
            f" An entry must also beat the checks' mean{f' by {margin}' * (margin != '0')} with a chance above "
            f"{ADVANCE_ABOVE:.0%} to advance, and is dropped below {DROP_BELOW:.0%}."
        )
    if not np.isnan(figures["downside"]).all():
        rule += (
            f" Downside is the entry's mean in its worst {100 * selection.criteria.risk:g}% of new site-years, "
            f"at average fertility; P(loses to {yardstick}) is for one new site-year."
        )
    return _table("Entries, best first", figures | {"interval": interval}, columns, rule)


def site_tables(analysis: FieldAnalysis) -> list[TextTable]:
    columns = [*_leading(amount(analysis)), *_chances(analysis)]
    return [_table(site, figures, columns) for site, figures in analysis.site_figures.items()]


def trial_table(analysis: FieldAnalysis) -> TextTable:
    number = amount(analysis)
    columns: list[Column] = [("Trial", "trial", str), ("Entries", "entries", str), ("Plots", "plots", str)]
    columns += [
        ("Lost", "lost", str),
        ("Mean", "mean", number),
        ("Error SD", "error_sd", number),
        ("CV %", "cv", fixed(1)),
    ]
    return _table(
        "Trials", analysis.trial_figures, columns, "The CV is from each trial's own analysis of variance."
    )


def variance_table(analysis: FieldAnalysis) -> TextTable:
    number = amount(analysis)
    columns: list[Column] = [("Source", "term", str), ("SD", "sd", number), ("2.5%", "low", number)]
    columns += [("97.5%", "high", number), ("Share of variance", "share", chance)]
    return _table("Sources of variation", analysis.variance_figures, columns)


def sampling(analysis: FieldAnalysis) -> str:
    found, draws = analysis.posterior.diagnostics, len(analysis.posterior.baseline)
    if "variance_ess" in found:
        source, rest = "", f" and {found['variance_ess']:,.0f} for every variance"
    else:
        source, rest = " from your model", f"; {found['divergent']:.1%} of steps diverged"
    return (
        f"{draws:,} draws{source}, worth at least {found['entry_ess']:,.0f} independent ones for every entry{rest}; "
        f"largest R-hat {found['r_hat']:.3f}. Seed {analysis.seed}."
    )


def plan_overview(plan: SeasonPlan) -> str:
    how, grown = plan.season.allocation, int(plan.plots.any(axis=0).sum())
    adaptive = plan.analysis and how.rule != "equal"
    method = f"chosen by {_RULES[how.rule]} {_GOALS[how.goal]}" if adaptive else "shared equally"
    return (
        f"{len(plan.book['plot']):,} plots in {plan.season.year}, {method}: {grown:,} of the "
        f"{len(plan.offer.names):,} entries on offer are grown. Seed {plan.seed}."
    )


def allocation_table(plan: SeasonPlan) -> TextTable:
    """The most widely grown entries come first, each with what the history says of it."""
    totals, offer, analysis = plan.plots.sum(axis=0), plan.offer, plan.analysis
    past = keyed(analysis.entry_figures) if analysis else {}
    roles = np.select([offer.is_check.any(axis=0), offer.code < 0], ["check", "new" if past else ""], "")
    order = np.lexsort(
        np.array([[past[name]["rank"] if name in past else 0 for name in offer.names], -totals])
    )
    lines = [(offer.names[entry], roles[entry], plan.plots[:, entry]) for entry in order if totals[entry]]
    if (fillers := np.array([(field.entry == NO_ENTRY).sum() for field in plan.layouts.values()])).any():
        lines.append((plan.name_of(NO_ENTRY), "filler", fillers))
    header = ["Entry", "Role", *plan.layouts, "Total"]
    rows = [[name, role, *(str(n or "·") for n in plots), str(plots.sum())] for name, role, plots in lines]
    if analysis:
        header += ["Adjusted so far", f"P(top {analysis.selection.top})"]
        number = amount(analysis)
        for row in rows:
            known = past.get(row[0]) if row[1] != "filler" else None
            row += [number(known["adjusted_mean"]), chance(known["prob_top"])] if known else ["–", "–"]
    left = [name for name, total in zip(offer.names, totals, strict=True) if not total]
    return TextTable(
        "Plots by entry and site", header, rows, f"Not grown: {', '.join(left)}." if left else ""
    )


def replay_overview(replay: FieldReplay) -> str:
    how, (equal, adaptive) = replay.job.allocation, replay.runs["plots"].mean(axis=0)
    return (
        f"{len(replay.runs['plots']):,} replays of {len(replay.seasons)} {'simulated' if replay.simulated else 'past'} "
        f"seasons: {_RULES[how.rule]} {_GOALS[how.goal]} ({adaptive:,.0f} plots), against an equal, balanced design "
        f"({equal:,.0f} plots). Seed {replay.job.seed}."
    )


def replay_table(replay: FieldReplay) -> TextTable:
    titles = {
        "trial_mean": "Mean of the plots grown",
        "best_found": "Best entry found, %",
        "selected_mean": "Mean of the selected entry",
        "top_mean": f"Mean of the selected top {replay.top}",
    }
    rows = []
    for row in records(replay.figures):
        scale = 100 if row["measure"] == "best_found" else 1
        number = fixed(decimals_for(scale * row["gain_mcse"]))
        if row["measure"] != "top_mean" or replay.top > 1:
            rows.append(
                [
                    titles[row["measure"]],
                    *(number(scale * row[n]) for n in ("equal", "adaptive", "gain", "gain_mcse")),
                ]
            )
    caption = "A gain above zero favours adaptive allocation. "
    if replay.simulated:
        caption += "Entries are judged by their true means in each simulated world."
    else:
        caption += "Entries are judged by their adjusted means in the whole history. "
        caption += "The error is that of replaying this one history"
        if not math.isnan(error := replay.season_error):
            shown = fixed(decimals_for(error))(error)
            caption += f"; from season to season, the gain in the plots' mean has an error of {shown}"
        caption += "."
    return TextTable("Gain from adapting", ["Measure", "Equal", "Adaptive", "Gain", "± error"], rows, caption)


def _leading(number: Callable[[float], str]) -> list[Column]:
    return [
        ("Entry", "entry", str),
        ("Plots", "plots", str),
        ("Raw", "raw_mean", number),
        ("Adjusted", "adjusted_mean", number),
    ]


def _chances(analysis: FieldAnalysis) -> list[Column]:
    top = analysis.selection.top
    return [
        ("% of check", "percent_of_check", fixed(0)),
        ("P(best)", "prob_best", chance),
        *([(f"P(top {top})", "prob_top", chance)] if top > 1 else []),
        ("P(beats check)", "prob_beats_check", chance),
    ]


def _table(title: str, figures: Figures, columns: list[Column], caption: str = "") -> TextTable:
    """Columns with nothing in them are left out, and so are entries that are neither on offer nor checks."""
    rows = list(records(figures))
    if "on_offer" in figures:
        rows = [
            row | ({} if row["on_offer"] else {"prob_best": math.nan, "prob_top": math.nan})
            for row in rows
            if row["on_offer"] or row["check"]
        ]
    cells = {heading: [write(row[name]) for row in rows] for heading, name, write in columns}
    cells = {heading: column for heading, column in cells.items() if set(column) != {"–"}}
    return TextTable(title, list(cells), [list(row) for row in zip(*cells.values(), strict=True)], caption)
