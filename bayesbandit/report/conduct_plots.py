"""Plots of a running trial."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from bayesbandit.conduct.history import History
from bayesbandit.report.style import GREY, INK, axes, colour, short, styled
from bayesbandit.trial.design import Design

_MOST_POINTS, _MOST_ARMS_NAMED = 600, 12


def accrual(history: History) -> Axes:
    """Participants enrolled over time, all arms together, with the looks marked."""
    people = history.participants
    shown = np.unique(np.linspace(0, len(people) - 1, _MOST_POINTS).astype(int))
    looks = [milestone for milestone in history.milestones if milestone.kind == "look"]
    times = [history.milestones[0].time, *(people[place].time for place in shown)]
    times.append(max(times[-1], history.milestones[-1].time))
    with axes(size=(7.2, 2.4)) as ax:
        ax.step(
            _moments(times), [0, *(shown + 1), len(people)], where="post", color=colour(0), label="Enrolled"
        )
        if looks:
            moments = _moments([look.time for look in looks])
            ax.plot(moments, [look.enrolled for look in looks], "o", color=INK, markersize=4, label="Looks")
        ax.axhline(
            history.protocol.design.looks.size, color=GREY, linestyle="--", linewidth=1, label="Maximum"
        )
        ax.xaxis.set_major_locator(locator := AutoDateLocator(maxticks=8, minticks=2))  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
        ax.yaxis.set_major_locator(MaxNLocator(5, integer=True))
        ax.set(ylabel="Participants", xlabel="Time (UTC)", ylim=(0, None))
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def effects(result: Mapping[str, Any], design: Design) -> Axes | None:
    """Each arm by each method, with 95% intervals: differences from a control, and otherwise means."""
    methods = {"Posterior": "difference", "Adaptively weighted": "weighted_difference"}
    methods["Within periods"] = "stratified_difference"
    arms = {name: arm | {"own": arm | {"estimate": arm["mean"]}} for name, arm in result["arms"].items()}
    if design.control is None:
        methods = {"Posterior": "own", "Adaptively weighted": "weighted_mean"}
    if design.outcome.kind == "survival" and result["reference"]:
        # The model's mean time has no horizon, so it is on another scale.
        del methods["Posterior"]
    usable = {
        name: found
        for name, arm in arms.items()
        if (found := {m: arm[key] for m, key in methods.items() if arm.get(key, {}).get("low") is not None})
    }
    if not usable:
        return None
    with axes(size=(7.2, 1.1 + len(usable) * (0.55 if len(usable) <= _MOST_ARMS_NAMED else 0.3))) as ax:
        for number, method in enumerate(methods):
            rows = [(row, found[method]) for row, found in enumerate(usable.values()) if method in found]
            heights = [row + 0.22 * (number - (len(methods) - 1) / 2) for row, _ in rows]
            ax.hlines(
                heights, [e["low"] for _, e in rows], [e["high"] for _, e in rows], color=colour(number)
            )
            if rows:
                ax.plot(
                    [e["estimate"] for _, e in rows],
                    heights,
                    "osD"[number],
                    color=colour(number),
                    ms=4.5,
                    label=method,
                )
        if (line := 0 if design.control else design.stopping.bar) is not None:
            ax.axvline(line, color=GREY, linewidth=1)
        ax.set_yticks(range(len(usable)), [short(name) for name in usable])
        scale = result["scale"] or "mean"
        what = (
            f"Difference from {short(result['control'])} in {scale}" if design.control else scale.capitalize()
        )
        ax.set(ylim=(len(usable) - 0.5, -0.5), xlabel=f"{what} ({design.outcome.better} is better)")
        ax.grid(False)
        ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
    return ax


def by_look(looks: Sequence[Mapping[str, Any]], design: Design) -> Figure:
    """What each look found, and the shares that it set."""
    key, title = (
        ("prob_best", "P(best)") if design.stopping.bar is None else ("prob_beats_bar", "P(beats bar)")
    )
    key, title = ("prob_better_than_control", "P(beats control)") if design.control else (key, title)
    numbers = [look["decision"]["look"] for look in looks]
    with styled():
        figure = Figure(figsize=(7.2, 2.7), layout="constrained")
        chance, share = figure.subplots(1, 2)
        lines = []
        for index, arm in enumerate(design.arms):
            seen = [look["arms"].get(arm, {}) for look in looks]
            style: dict[str, Any] = {
                "color": colour(index),
                "marker": "osD^v"[index % 5],
                "ms": 3.5,
                "clip_on": False,
            }
            # A matched control has the leader's share, and would lie hidden under its line.
            style |= {"linewidth": 4, "ms": 7, "alpha": 0.45} if arm == design.control else {}
            chance.plot(numbers, np.array([figures.get(key) for figures in seen], float), **style)
            lines += share.plot(
                numbers, np.array([figures.get("next_share") or None for figures in seen], float), **style
            )
        for ax, name in ((chance, title), (share, "Share after the look")):
            ax.set(title=name, xlabel="Look", xlim=(numbers[0] - 0.3, numbers[-1] + 0.3), ylim=(0, 1))
            ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        share.yaxis.set_major_formatter(PercentFormatter(1))
        if len(lines) <= _MOST_ARMS_NAMED:
            figure.legend(lines, [short(arm) for arm in design.arms], loc="outside right center")
    return figure


def _moments(times: Sequence[str]) -> Any:
    return np.array([time.removesuffix("+00:00") for time in times], "datetime64[ms]")
