"""Plots of a simulated design. Each draws on the given Matplotlib axes, or on new ones, and returns them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from bayesbandit.core.errors import InputError
from bayesbandit.report.style import COLOURS, GREY, INK, axes, colour, in_percent, legend_below, short
from bayesbandit.trial.calibration_thresholds import usual_level
from bayesbandit.trial.description_of_scenarios import scenario_title
from bayesbandit.trial.design import Design
from bayesbandit.trial.findings import USUAL_POWER, benchmark_name
from bayesbandit.trial.sections import at_look
from bayesbandit.trial.simulation import Simulation
from bayesbandit.trial.sweep_power import Curve, PowerCurves, power_curves

_HALF = (4.3, 3.1)
_SIDES = (("This design", COLOURS[0]), ("Equal allocation", GREY))
_PALE = "#CBD1D6"
_MOST_BARS, _MOST_TICKS, _ARMS_SINGLED_OUT = 20, 7, 4
_ENDINGS = {
    "prob_superiority": ("Superiority", COLOURS[2]),
    "prob_noninferiority": ("Non-inferiority", COLOURS[5]),
    "prob_equivalence": ("Equivalence", COLOURS[0]),
    "prob_futility": ("Futility", COLOURS[4]),
    "prob_inferiority": ("Inferiority", COLOURS[1]),
    "prob_max_size": ("Ran to the end", _PALE),
}


def plot_type_one_error(results: Simulation, level: float | None = None, ax: Axes | None = None) -> Axes:
    """The chance of a false claim in each scenario where one is possible, with its 95% interval."""
    level = usual_level(results.design) if level is None else level
    rows = []
    for name, result in results.scenarios.items():
        key = "false_noninferiority" if "margin" in result.case.role else "type_one_error"
        if result.figures[key] and result.case.benchmark_of not in results.scenarios:
            rows.append((scenario_title(name, result.case), [results[n][key] for n in _sides(results, name)]))
    if not rows:
        raise InputError("No scenario of this simulation has a type I error.")
    with axes(ax, (8.6, 1.25 + 0.42 * len(rows))) as ax:
        handles, paired = {}, any(len(figures) > 1 for _, figures in rows)
        for place, (_, figures) in enumerate(rows):
            for side, ((title, shade), (value, error)) in enumerate(zip(_SIDES, figures, strict=False)):
                y, error = place + (side - 0.5) * 0.36 * paired, 1.96 * np.nan_to_num(error)
                handles[title] = ax.barh(y, value, 0.33, color=shade, xerr=error, error_kw={"lw": 0.8})
                ax.annotate(f"{value:.1%}", (value + error, y), (4, 0), textcoords="offset points", va="center",
                            size=8, bbox={"color": "white", "pad": 0.2})  # fmt: skip
        line = ax.axvline(level, color=COLOURS[1], linestyle="--", linewidth=1, zorder=2)
        ax.set_yticks(range(len(rows)), [short(title, 34) for title, _ in rows], parse_math=False)
        ax.set(ylim=(len(rows) - 0.5, -0.5), xlim=(0, 1.1 * max(ax.get_xlim()[1], level)))
        ax.set_title("Chance of a false claim")
        in_percent(ax.xaxis)
        ax.grid(False, axis="y")
        ax.grid(True, axis="x")
        legend_below(ax, handles | {f"Level of {100 * level:g}%": line}, columns=3)
    return ax


def plot_power(results: Simulation | PowerCurves, by: str = "effect", ax: Axes | None = None) -> Axes:
    """Power by the true "effect" or by the maximum "size". From a Simulation, the curves are simulated first."""
    curves = results if isinstance(results, PowerCurves) else power_curves(results)
    design, curve = curves.design, {"effect": curves.by_effect, "size": curves.by_size}.get(by)
    if curve is None:
        raise InputError(
            'Plot power by "effect", or by "size" for a conjugate model and a scenario with an effect.'
        )
    in_points = by == "effect" and design.outcome.kind == "binary"
    over = "bar" if design.stopping.bar is not None else "others" if design.control is None else "control"
    effect = f"Best arm's benefit over the {over}" + (" (% points)" if in_points else "")
    with axes(ax, _HALF) as ax:
        ax.axhline(USUAL_POWER, color=GREY, linewidth=0.8, linestyle="--")
        handles = _curves(ax, curve, 100 if in_points else 1)
        if curve.stated is not None:
            stated = ax.axvline(
                curve.stated * (100 if in_points else 1), color=INK, linewidth=0.8, linestyle=":"
            )
            handles["As stated"] = stated
        ax.set(ylim=(0, 1.02), xlabel=effect if by == "effect" else "Maximum size")
        ax.set_title(f"Power by {'true effect' if by == 'effect' else 'size of trial'}")
        in_percent(ax.yaxis)
        if by == "size":
            ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10], integer=True))
            ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        legend_below(ax, handles)
    return ax


def _curves(ax: Axes, curve: Curve, scale: float) -> dict[str, Any]:
    handles, x = {}, scale * np.array(curve.at)
    for depth, ((title, shade), figures) in enumerate(zip(_SIDES, (curve.design, curve.equal), strict=True)):
        if figures:
            value, error = np.array(figures).T
            ax.fill_between(
                x, value - 1.96 * error, value + 1.96 * error, color=shade, alpha=0.2, linewidth=0
            )
            [handles[title]] = ax.plot(x, value, "o-", color=shade, markersize=3.5, zorder=4 - depth)
    return handles


def plot_sizes(
    results: Simulation, scenario: str | None = None, duration: bool = False, ax: Axes | None = None
) -> Axes:
    """How many participants the trials randomise or, with `duration`, how long they take."""
    runs = [results.arrays(name) for name in _sides(results, scenario)]
    if duration and "duration" not in runs[0]:
        raise InputError("A trial has a duration only in a scenario with an accrual rate.")
    values = [trials["duration"] if duration else trials["size"].sum(axis=1) for trials in runs]
    distinct = np.unique(np.concatenate(values))
    gap = np.diff(distinct).min() if len(distinct) > 1 else 0.1 * distinct[0]
    if np.ptp(distinct) <= _MOST_BARS * gap:
        centres, counts = (
            distinct,
            [np.bincount(np.searchsorted(distinct, v), minlength=len(distinct)) for v in values],
        )
    else:
        edges = np.linspace(distinct[0], distinct[-1], _MOST_BARS + 1)
        centres, gap = (edges[1:] + edges[:-1]) / 2, edges[1] - edges[0]
        counts = [np.histogram(each, edges)[0] for each in values]
    with axes(ax, _HALF) as ax:
        handles, width = {}, 0.8 * gap / len(values)
        for side, ((title, shade), count) in enumerate(zip(_SIDES, counts, strict=False)):
            places = centres + (side - (len(values) - 1) / 2) * width
            handles[title] = ax.bar(places, count / results.replicates, width, color=shade)
        if len(centres) <= _MOST_TICKS:
            ax.set_xticks(centres)
        if len(centres) == 1:
            ax.set_xlim(0, 2 * centres[0])
        ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.4g}" if duration else "{x:,.0f}"))
        unit = f"Duration ({results.design.looks.unit})" if duration else "Participants randomised"
        ax.set(
            xlabel=unit,
            ylabel="Share of trials",
            title="How long trials take" if duration else "How large trials get",
        )
        in_percent(ax.yaxis)
        legend_below(ax, handles)
    return ax


def plot_stopping(results: Simulation, scenario: str | None = None, ax: Axes | None = None) -> Axes:
    """The share of trials that have ended by each look, and why."""
    looks = results[_sides(results, scenario)[0]]["looks"]
    with axes(ax, _HALF) as ax:
        handles, bottom = {}, np.zeros(len(looks))
        for key, (title, shade) in _ENDINGS.items():
            if (ended := np.cumsum([look[key].estimate for look in looks])).any():
                handles[title] = ax.bar(np.arange(len(looks)) + 1, ended, 0.7, bottom=bottom, color=shade)
                bottom = bottom + ended
        ax.set(ylim=(0, 1.02), ylabel="Share of trials, so far", title="When and why trials end")
        _looks_axis(ax, len(looks), "Look")
        in_percent(ax.yaxis)
        legend_below(ax, handles)
    return ax


def plot_allocation(results: Simulation, scenario: str | None = None, ax: Axes | None = None) -> Axes:
    """Each arm's mean share of the participants before each look, in the trials that get that far."""
    name = _sides(results, scenario)[0]
    looks = results[name]["looks"]
    with axes(ax, _HALF) as ax:
        shares = [[look["mean_shares"][arm] for look in looks] for arm in results.design.arms]
        handles = _lines_by_arm(ax, results, name, shares)
        ax.set(
            ylim=(0, 1.12 * np.nanmax(shares)),
            ylabel="Mean share of new participants",
            title="Where participants go",
        )
        _looks_axis(ax, len(looks), "In the period before look")
        in_percent(ax.yaxis)
        legend_below(ax, handles)
    return ax


def plot_trial(
    results: Simulation,
    trial: int,
    scenario: str | None = None,
    show: str = "evidence",
    ax: Axes | None = None,
) -> Axes:
    """One trial, counted from 0: the "evidence" for each arm at each look, or its "participants"."""
    if show not in ("evidence", "participants"):
        raise InputError(f'Show the "evidence" or the "participants", not {show!r}.')
    design, name = results.design, _sides(results, scenario)[0]
    looks = results.looks_of(trial, name)
    key, title, thresholds = (
        _evidence(design) if show == "evidence" else ("randomised", "Participants so far", [])
    )
    values = [[look["arms"][arm].get(key, np.nan) for look in looks] for arm in design.arms]
    winners = [
        arm
        for look in looks
        for arm, row in look["arms"].items()
        if row["verdict"] in ("superior", "noninferior")
    ]
    with axes(ax, (_HALF[0], 2.7)) as ax:
        handles = _lines_by_arm(ax, results, name, values, winners)
        if thresholds:
            edges = np.arange(len(thresholds) + 1) + 0.5
            handles["Threshold"] = ax.stairs(thresholds, edges, baseline=None, color=GREY, linestyle="--")
        ax.set(ylim=(-0.04, 1.04) if thresholds else (0, None), title=title)
        _looks_axis(ax, len(design.looks), "Look")
        legend_below(ax, handles)
    return ax


def _evidence(design: Design) -> tuple[str, str, list[float]]:
    stopping, looks = design.stopping, range(len(design.looks))
    if rule := stopping.noninferiority:
        return (
            "prob_noninferior",
            "Probability of being non-inferior",
            [at_look(rule.probability, n) for n in looks],
        )
    key, claim = "prob_better", "better than the control"
    if design.control is None:
        key, claim = (
            ("prob_best", "the best") if stopping.bar is None else ("prob_beats_bar", "better than the bar")
        )
    return key, f"Probability of being {claim}", [at_look(stopping.superiority, look) for look in looks]


def _sides(results: Simulation, scenario: str | None) -> list[str]:
    """The scenario's name and, where it was run, that of its twin under equal allocation."""
    name = next(iter(results.scenarios)) if scenario is None else scenario
    return [name, *filter(None, [benchmark_name(results, name)])]


def _lines_by_arm(
    ax: Axes, results: Simulation, name: str, values: Sequence[Sequence[float]], winners: Sequence[str] = ()
) -> dict[str, Any]:
    """Colours run out with many arms, so then only the control, winners and those most often selected have one."""
    design, figures = results.design, results[name]["arms"]
    others = [arm for index, arm in enumerate(design.arms) if index != design.control_index]
    if len(others) > len(COLOURS):
        likeliest = sorted(
            others, key=lambda arm: (arm not in winners, -figures[arm]["prob_selected"].estimate)
        )[:_ARMS_SINGLED_OUT]
        others = [arm for arm in others if arm in likeliest]
    handles, rest = {}, {}
    for index, (arm, line) in enumerate(zip(design.arms, values, strict=True)):
        style: dict[str, Any] = {"color": _PALE, "zorder": 2, "linewidth": 1, "marker": "."}
        if index == design.control_index:
            style = {"color": INK, "zorder": 4, "linestyle": "--", "linewidth": 1.2, "marker": "s"}
        elif arm in others:
            style = {"color": colour(others.index(arm)), "zorder": 3, "marker": "o"}
        if not np.isnan(line).all():
            [drawn] = ax.plot(np.arange(len(line)) + 1, line, markersize=3.5 * (len(line) <= 30), **style)
            if style["color"] == _PALE:
                rest = {"Other arms": drawn}
            else:
                # A name must not displace a key of the legend's own, such as "Threshold".
                handles[f"{arm} "] = drawn
    return handles | rest


def _looks_axis(ax: Axes, looks: int, title: str) -> None:
    ax.set(xlim=(0.5, looks + 0.5), xlabel=title)
    ax.xaxis.set_major_locator(MaxNLocator(10, integer=True, min_n_ticks=1))
