"""Comparing the designs of a sweep."""

import io
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayesbandit.core.errors import InputError, suggest
from bayesbandit.core.files import replacing
from bayesbandit.report.style import COLOURS, colour, in_percent, short, styled
from bayesbandit.report.trial_labels import HEADLINE, is_chance, label
from bayesbandit.trial.sweep_grid import shown
from bayesbandit.trial.sweeps import Sweep

_MARKERS = "osD^v"
_MOST_ROWS = 60


def plot_sweep(results: Sweep, figures: str | Sequence[str] | None = None) -> Figure:
    """A panel for each figure and a colour for each design, with 95% Monte Carlo intervals.

    A varied key of the scenarios that is a number runs along the axis, with a row of panels for each
    combination of the rest. Without one, the scenarios are listed.
    """
    default = [key for key in HEADLINE if key in results.figures and key != "share_on_best_arm"]
    keys = [figures] if isinstance(figures, str) else list(figures or default)
    for key in keys:
        if key not in results.figures:
            raise InputError(f"The sweep has no figure {key!r}. {suggest(key, results.figures)}")
    numeric = [
        k for k in results.scenario_keys if all(isinstance(row[k], int | float) for row in results.rows)
    ]
    along = max(numeric, key=lambda key: len({row[key] for row in results.rows}), default=None)
    groups: dict[str, list[dict[str, Any]]] = {}
    for row in results.rows:
        rest = shown({key: row[key] for key in results.scenario_keys if key != along})
        groups.setdefault(f"{row['scenario']}, {rest}" if rest else row["scenario"], []).append(row)
    if len(groups) > _MOST_ROWS:
        raise InputError(f"A plot holds at most {_MOST_ROWS} scenarios besides the key along its axis.")
    designs = list(dict.fromkeys(row["design"] for row in results.rows))
    height = 2.7 * len(groups) if along else 1 + len(groups) * min(0.25 + 0.12 * len(designs), 2)
    columns = min(len(designs), len(keys))
    with styled():
        size = (3.3 * len(keys) + (0.3 if along else 1.5), height + 0.25 * -(-len(designs) // columns))
        figure = Figure(figsize=size, layout="constrained")
        panels = figure.subplots(
            len(groups) if along else 1,
            len(keys),
            squeeze=False,
            sharex=bool(along),
            sharey="col" if along else True,
        )
        for column, key in enumerate(keys):
            if along:
                for ax, (title, rows) in zip(panels[:, column], groups.items(), strict=True):
                    _lines(ax, rows, designs, along, key)
                    ax.set_title(label(key) + (f"\n{short(title, 36)}" if len(groups) > 1 else ""))
            else:
                _dots(panels[0, column], groups, designs, key)
        handles = [panels[0, 0].plot([], [], **_style(index))[0] for index in range(len(designs))]
        figure.legend(
            handles, [short(name, 48) for name in designs], loc="outside lower center", ncols=columns
        )
    return figure


def save_plot(figure: Figure, path: str | os.PathLike[str]) -> None:
    drawn = io.BytesIO()
    with styled():
        figure.savefig(drawn, format=Path(path).suffix.lower()[1:], dpi=150)
    with replacing(path) as file:
        file.write(drawn.getvalue())


def _style(index: int) -> dict[str, Any]:
    marker = _MARKERS[(index + index // len(COLOURS)) % len(_MARKERS)]
    return {"color": colour(index), "marker": marker, "markersize": 4}


def _values(rows: list[dict[str, Any]], key: str) -> Any:
    return np.array([row[key] or (np.nan, np.nan) for row in rows]).T


def _lines(ax: Axes, rows: list[dict[str, Any]], designs: list[str], along: str, key: str) -> None:
    for index, design in enumerate(designs):
        own = sorted((row for row in rows if row["design"] == design), key=lambda row: row[along])
        value, error = _values(own, key)
        ax.errorbar([row[along] for row in own], value, 1.96 * error, elinewidth=0.8, **_style(index))
    ax.set_xlabel(short(along, 36))
    if is_chance(key):
        in_percent(ax.yaxis)


def _dots(ax: Axes, groups: dict[str, list[dict[str, Any]]], designs: list[str], key: str) -> None:
    for index, design in enumerate(designs):
        value, error = _values(
            [row for rows in groups.values() for row in rows if row["design"] == design], key
        )
        places = np.arange(len(groups)) + 0.7 * ((index + 0.5) / len(designs) - 0.5)
        ax.errorbar(value, places, xerr=1.96 * error, linestyle="none", elinewidth=0.8, **_style(index))
    ax.set_yticks(range(len(groups)), [short(title, 30) for title in groups])
    ax.set(ylim=(len(groups) - 0.5, -0.5), title=label(key))
    ax.grid(False, axis="y")
    ax.grid(True, axis="x")
    for edge in np.arange(1, len(groups)) - 0.5:
        ax.axhline(edge, color="#E4E8EB", linewidth=0.8)
    if is_chance(key):
        in_percent(ax.xaxis)
