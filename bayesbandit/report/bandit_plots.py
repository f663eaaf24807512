"""Plots of regret experiments. Each draws on the axes given, or on a new figure, and returns the axes."""

from collections.abc import Iterable
from typing import Any

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from bayesbandit.bandit.comparison import Runs
from bayesbandit.report.style import GREY, axes, colour

_Z_95 = 1.959964


def plot_regret(runs: Runs, ax: Axes | None = None) -> Axes:
    """Mean regret with its 95% Monte Carlo band, and the Lai-Robbins line where the environment has one."""
    regret, error = runs.regret(), _Z_95 * runs.mcse()
    with axes(ax) as ax:
        lines = []
        for index, name in enumerate(regret):
            lines += ax.plot(regret.index, regret[name], color=colour(index), label=str(name))
            _band(ax, regret.index, regret[name] - error[name], regret[name] + error[name], index)
        if (bound := runs.lai_robbins()) is not None:
            lines += ax.plot(bound.index, bound, "--", color=GREY, label="Lai-Robbins (asymptotic)")
        return _finished(ax, runs, lines, "Regret", f"Mean regret of {runs.replicates:,} replicates")


def plot_best_share(runs: Runs, ax: Axes | None = None) -> Axes:
    share = runs.best_share()
    with axes(ax) as ax:
        lines = [
            ax.plot(share.index, share[name], color=colour(index), label=str(name))[0]
            for index, name in enumerate(share)
        ]
        ax.set_ylim(0, 1)
        return _finished(ax, runs, lines, "Share of pulls so far", "Pulls of the best arm")


def plot_posteriors(runs: Runs, name: str, replicate: int = 0, ax: Axes | None = None) -> Axes:
    """One replicate's posterior medians and 95% intervals, with the true means dotted."""
    history = runs.posteriors(name, replicate)
    with axes(ax) as ax:
        lines = []
        for index, (arm, rows) in enumerate(history.groupby("arm", sort=False)):
            lines += ax.plot(rows["step"], rows["median"], color=colour(index), label=str(arm))
            ax.plot(rows["step"], rows["truth"], ":", color=colour(index))
            _band(ax, rows["step"], rows["low"], rows["high"], index)
        # The first intervals can be hundreds of times wider than all the later ones.
        low = min(history["low"].quantile(0.03), history["truth"].min())
        high = max(history["high"].quantile(0.97), history["truth"].max())
        if high > low:
            ax.set_ylim(low - 0.05 * (high - low), high + 0.05 * (high - low))
        return _finished(ax, runs, lines, "Expected reward", f"Posteriors of {name}, with the truth dotted")


def _band(ax: Axes, steps: Any, low: Any, high: Any, index: int) -> None:
    ax.fill_between(steps, low, high, color=colour(index), alpha=0.18, linewidth=0)


def _finished(ax: Axes, runs: Runs, lines: Iterable[Line2D], quantity: str, title: str) -> Axes:
    lines = list(lines)
    ax.set(xlabel="Step", ylabel=quantity, title=title, xlim=(0, runs.horizon))
    ax.legend(
        lines,
        [str(line.get_label()) for line in lines],
        loc="upper left",
        bbox_to_anchor=(1, 1),
        ncols=1 + len(lines) // 16,
    )
    return ax
