"""Field maps, as grids of cells for a page. Row 1 is at the bottom, as seen from the gate."""

from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex

from bayesbandit.core.arrays import Ints
from bayesbandit.field.analysis import FieldAnalysis
from bayesbandit.field.book import SeasonPlan
from bayesbandit.field.harvest import crossed, first_of
from bayesbandit.report.field_tables import amount

MOST_CELLS = 20_000
_SHADES = ("#e4eef6", "#c8dbeb"), ("#f7efdc", "#e9d9b0")


@dataclass(frozen=True)
class Cell:
    name: str
    detail: str
    colour: str
    role: str = ""


@dataclass(frozen=True)
class FieldMap:
    title: str
    about: str
    columns: list[str]
    rows: list[tuple[str, list[Cell | None]]]


def planned_maps(plan: SeasonPlan) -> list[FieldMap]:
    """Replicates alternate in hue, and their blocks in shade."""
    maps = []
    for number, ((name, field), site) in enumerate(
        zip(plan.layouts.items(), plan.season.sites.values(), strict=True)
    ):
        cells = [
            Cell(
                plan.name_of(entry),
                str(plot),
                _SHADES[(rep - 1) % 2][(block - 1) % 2],
                plan.role_of(number, entry),
            )
            for plot, (entry, rep, block) in enumerate(
                zip(field.entry, field.rep, field.block, strict=True), 1
            )
        ]
        design = "in complete blocks" if site.blocks == 1 else f"of {site.blocks} blocks"
        about = f"{site.plots} plots, {site.reps} replicate{'s' * (site.reps > 1)} {design}"
        counted = tuple(str(n) for n in range(site.plots + 1))
        maps.append(_arranged(name, about, cells, field.row, field.col, counted, counted))
    return maps


def harvested_maps(analysis: FieldAnalysis) -> list[FieldMap]:
    """The latest trials whose plots have positions, coloured by what the entry does not explain."""
    harvest, number = analysis.harvest, amount(analysis)
    if not {"row", "col"} <= harvest.codes.keys():
        return []
    entry, row, col = (harvest.codes[role] for role in ("entry", "row", "col"))
    left = harvest.value - analysis.posterior.effect.mean(axis=0)[entry]
    maps, room = [], MOST_CELLS
    latest_first = np.argsort(-harvest.codes["year"][first_of(harvest.trial)], kind="stable")
    for trial in latest_first:
        plots = np.flatnonzero(harvest.trial == trial)
        room -= len(np.unique(row[plots])) * len(np.unique(col[plots]))
        if room < 0:
            break
        if min(row[plots].min(), col[plots].min()) < 0 or crossed(row[plots], col[plots]).max() + 1 < len(
            plots
        ):
            continue
        gap = analysis.selection.sign * (left[plots] - left[plots].mean())
        colours = colormaps["BrBG"](0.5 + 0.3 * np.clip(gap / (2.5 * gap.std() or 1), -1, 1))
        cells = [
            Cell(
                harvest.entries[entry[plot]],
                number(harvest.value[plot]),
                to_hex(colour),
                "check" * int(analysis.selection.is_check[entry[plot]]),
            )
            for plot, colour in zip(plots, colours, strict=True)
        ]
        labels = harvest.labels["row"], harvest.labels["col"]
        maps.append(
            _arranged(
                harvest.trial_names[trial], f"{len(plots)} plots", cells, row[plots], col[plots], *labels
            )
        )
    return maps


def _arranged(
    title: str,
    about: str,
    cells: list[Cell],
    row: Ints,
    col: Ints,
    row_names: tuple[str, ...],
    col_names: tuple[str, ...],
) -> FieldMap:
    placed = dict(zip(zip(row.tolist(), col.tolist(), strict=True), cells, strict=True))
    rows, cols = np.unique(row).tolist(), np.unique(col).tolist()
    grid = [(row_names[r], [placed.get((r, c)) for c in cols]) for r in reversed(rows)]
    return FieldMap(title, about, [col_names[c] for c in cols], grid)
