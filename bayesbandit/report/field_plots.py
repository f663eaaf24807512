"""Plots of a variety trial. Each draws on the axes given, or on new ones, and returns them."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from bayesbandit.field.analysis import FieldAnalysis
from bayesbandit.field.quality import OUTLYING_SCORE, outlier_scores
from bayesbandit.report.style import COLOURS, GREY, INK, axes

DECISION_COLOURS = {"advance": COLOURS[2], "retest": COLOURS[0], "drop": GREY, "check": INK}
_LONGEST_NAME = 28


def plot_ranking(analysis: FieldAnalysis, most: int = 30, ax: Axes | None = None) -> Axes:
    """The leading entries and the checks: adjusted means with 95% intervals, beside raw means."""
    figures, selection = analysis.entry_figures, analysis.selection
    shown = np.flatnonzero(
        figures["check"] | (figures["on_offer"] & (np.cumsum(figures["on_offer"]) <= most))
    )
    place = np.arange(len(shown))
    with axes(ax, (7.2, 1.1 + 0.19 * len(shown))) as ax:
        for decision, colour in DECISION_COLOURS.items():
            if (own := figures["decision"][shown] == decision).any():
                ax.hlines(place[own], figures["low"][shown[own]], figures["high"][shown[own]], colour, lw=1.6)
                ax.plot(
                    figures["adjusted_mean"][shown[own]], place[own], "o", color=colour, ms=5, label=decision
                )
        ax.plot(figures["raw_mean"][shown], place, "x", color=COLOURS[1], ms=4, mew=1, label="raw mean")
        if selection.is_check.any():
            ax.axvline(figures["adjusted_mean"][figures["check"]].mean(), color=INK, lw=0.8, ls=":")
        ax.set_yticks(place, [_short(figures["entry"][entry]) for entry in shown])
        ax.set(xlabel=analysis.harvest.columns["trait"], ylim=(len(shown) - 0.4, -0.6))
        ax.grid(axis="x")
        ax.grid(axis="y", visible=False)
        ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=5, handletextpad=0.1, borderaxespad=0.2)
    return ax


def plot_variances(analysis: FieldAnalysis, ax: Axes | None = None) -> Axes:
    """Each source's share of the variance between plots."""
    figures = analysis.variance_figures
    with axes(ax, (7.2, 0.7 + 0.22 * len(figures["term"]))) as ax:
        colours = [COLOURS[0] if term.startswith("entry") else GREY for term in figures["term"]]
        bars = ax.barh(figures["term"], figures["share"], color=colours)
        ax.bar_label(bars, [f"{share:.0%}" for share in figures["share"]], padding=3)
        ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        ax.set(xlabel="Share of the variance", ylim=(len(colours) - 0.4, -0.6))
        ax.grid(visible=False)
    return ax


def plot_residuals(analysis: FieldAnalysis, ax: Axes | None = None) -> Axes:
    """Each plot's residual against its fitted value. Plots far from the fit stand out."""
    harvest, residual = analysis.harvest, analysis.posterior.residual
    with axes(ax, (7.2, 2.8)) as ax:
        if residual is not None:
            fitted, far = harvest.value - residual, np.abs(outlier_scores(harvest, residual)) > OUTLYING_SCORE
            size, alpha = (2.5, 0.3) if len(fitted) > 500 else (4, 0.7)
            ax.plot(
                fitted[~far], residual[~far], "o", ms=size, mew=0, alpha=alpha, rasterized=len(fitted) > 4000
            )
            ax.plot(fitted[far], residual[far], "o", ms=4, color=COLOURS[1])
        ax.axhline(0, color=INK, lw=0.8)
        ax.set(xlabel=f"Fitted {harvest.columns['trait']}", ylabel="Observed less fitted")
    return ax


def _short(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"
