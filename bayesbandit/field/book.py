"""A planned season: its field book, packing list and maps."""

import hashlib
import os
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesbandit.core.arrays import Ints
from bayesbandit.core.errors import InputError, listed, suggest
from bayesbandit.core.spreadsheets import Sheet, write_sheets
from bayesbandit.field.analysis import FieldAnalysis
from bayesbandit.field.columns import FILLER, PLOT_ID, ROLE, SWAP, USUAL_NAMES
from bayesbandit.field.figures import Figures, as_frame, as_sheet, records, refuse_existing
from bayesbandit.field.layout import NO_ENTRY, Layout
from bayesbandit.field.names import name_key
from bayesbandit.field.offer import Offer
from bayesbandit.field.quality import linked_groups
from bayesbandit.field.season import Season

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class SeasonPlan:
    """The result of `plan_season`."""

    season: Season
    offer: Offer
    layouts: dict[str, Layout]
    analysis: FieldAnalysis | None
    """Of the history, where there is one."""
    seed: int

    def field_book(self) -> "pd.DataFrame":
        """One row a plot. With the trait filled in, it is next season's input."""
        return as_frame(self.book).reset_index()

    def allocation(self) -> "pd.DataFrame":
        """Plots by entry and site."""
        import pandas as pd

        return pd.DataFrame(
            self.plots.T, pd.Index(self.offer.names, name="entry"), pd.Index(self.layouts, name="site")
        )

    def packing_list(self) -> "pd.DataFrame":
        """The packets of seed to make up for each entry and site, and the plots that they go to."""
        return as_frame(self.packing).reset_index()

    def write(self, path: str | os.PathLike[str], overwrite: bool = False) -> list[Path]:
        """Write the book, packing list and maps as one xlsx workbook or three CSV files, and give their paths."""
        sheets = {
            "Field book": as_sheet(self.book),
            "Seed packing": as_sheet(self.packing),
            "Field map": self._maps(),
        }
        paths = book_paths(path)
        refuse_existing(paths, overwrite)
        parts = [sheets] if len(paths) == 1 else [{title: sheet} for title, sheet in sheets.items()]
        for target, part in reversed(list(zip(paths, parts, strict=True))):
            write_sheets(target, part)
        return paths

    @cached_property
    def plots(self) -> Ints:
        """By (site, entry), without fillers."""
        entries = len(self.offer.names)
        return np.array(
            [np.bincount(field.entry + 1, minlength=entries + 1)[1:] for field in self.layouts.values()]
        )

    @cached_property
    def column_names(self) -> dict[str, str]:
        """The book spells its columns as the history does, so that the same options read both."""
        columns = self.season.columns
        used = {
            "trait": columns.trait,
            **columns.named,
            **(self.analysis.harvest.columns if self.analysis else {}),
        }
        taken = {name_key(name) for name in used.values()}
        spare = {
            role: next(name for name in usual if name not in taken)
            for role, usual in USUAL_NAMES.items()
            if role not in used
        }
        return spare | used

    @cached_property
    def book(self) -> Figures:
        fields, names = self.layouts.values(), self.column_names
        site = np.repeat(np.arange(len(fields)), [len(field.entry) for field in fields])
        plot = np.concatenate([np.arange(len(field.entry)) + 1 for field in fields])
        entry, rep, block, row, col = (
            np.concatenate([getattr(field, part) for field in fields])
            for part in ("entry", "rep", "block", "row", "col")
        )
        complete = np.array([place.blocks == 1 for place in self.season.sites.values()])[site]
        tag = self._tag(entry)
        year = "".join(filter(str.isalnum, self.season.year))
        return {
            PLOT_ID: [
                f"{year}_{tag}_{field + 1:02}_{number:04}" for field, number in zip(site, plot, strict=True)
            ],
            names["year"]: [_cell(self.season.year)] * len(site),
            names["site"]: [self.offer.site_names[field] for field in site],
            **({names["trial"]: [tag] * len(site)} if "trial" in self.season.columns.named else {}),
            "plot": plot,
            names["rep"]: rep,
            names["block"]: np.where(complete, rep, block),
            names["row"]: row,
            names["col"]: col,
            names["entry"]: [self.name_of(code) for code in entry],
            ROLE: [self.role_of(int(field), code) for field, code in zip(site, entry, strict=True)],
            SWAP: [None] * len(site),
            names["trait"]: np.full(len(site), np.nan),
            "notes": [None] * len(site),
        }

    @cached_property
    def packing(self) -> Figures:
        sown: dict[tuple[str, str], list[int]] = {}
        for site, field in self.layouts.items():
            for number, entry in enumerate(field.entry, 1):
                sown.setdefault((self.name_of(entry), site), []).append(number)
        keys, totals = sorted(sown), Counter[str](self.book[self.column_names["entry"]])
        grams = self.season.grams_per_plot
        return {
            "seed_of": [entry for entry, _ in keys],
            "send_to": [site for _, site in keys],
            "packets": [len(sown[key]) for key in keys],
            **({"grams": [round(grams * len(sown[key]), 6) for key in keys]} if grams else {}),
            "packets_in_all": [totals[entry] for entry, _ in keys],
            "for_plots": ["; ".join(map(str, sown[key])) for key in keys],
        }

    @cached_property
    def notes(self) -> list[str]:
        offer, harvest = self.offer, self.analysis.harvest if self.analysis else None
        notes = (
            list(self.analysis.notes)
            if self.analysis
            else ["With no history, the entries share the plots equally."]
        )
        for name in (name for name, code in zip(offer.site_names, offer.site_code, strict=True) if code < 0):
            if harvest and "site" in harvest.columns:
                guess = suggest(name, harvest.sites)
                notes.append(
                    f"{name} is not in the history, and is taken as a new site. {guess * guess.endswith('?')}".strip()
                )
        site, entry = np.nonzero(self.plots)
        # All tested entries count as linked, through a place of their own that stands for the history.
        tested = np.flatnonzero(offer.code >= 0)
        group = linked_groups(np.append(entry, tested), np.append(site + 1, np.zeros_like(tested)))
        main = group[tested[0]] if len(tested) else np.bincount(group[entry]).argmax()
        if apart := [offer.site_names[field] for field in np.unique(site[group[entry] != main])]:
            notes.append(
                f"No entry links {listed(apart)} to the other trials. Name a check, or set an overlap."
            )
        return notes

    def name_of(self, entry: int) -> str:
        return (self.offer.filler or FILLER) if entry == NO_ENTRY else self.offer.names[entry]

    def role_of(self, site: int, entry: int) -> str:
        if entry == NO_ENTRY:
            return FILLER
        return (
            "check" if self.offer.is_check[site, entry] else "new" if self.offer.code[entry] < 0 else "entry"
        )

    def to_dict(self) -> dict[str, Any]:
        """What `field plan --json` prints."""
        sites = {
            site: {
                "plots": len(field.entry),
                "fillers": int((field.entry == NO_ENTRY).sum()),
                "entries": {name: int(n) for name, n in zip(self.offer.names, plots, strict=True) if n},
            }
            for (site, field), plots in zip(self.layouts.items(), self.plots, strict=True)
        }
        how = self.season.allocation
        about = {
            "seed": self.seed,
            "year": self.season.year,
            "rule": how.rule if self.analysis else "equal",
            "goal": how.goal,
        }
        return about | {"sites": sites, "notes": self.notes, "field_book": list(records(self.book))}

    def __repr__(self) -> str:
        return "\n".join(
            [f"Plan for {self.season.year} (seed {self.seed})", str(self.allocation()), *self.notes]
        )

    def _tag(self, entry: Ints) -> str:
        """Six digits that keep apart the ids of different plans for one year, and spell no numbered entry."""
        content = repr((self.season.name, self.offer.names, self.offer.site_names, self.seed, entry.tolist()))
        digits = str(int.from_bytes(hashlib.sha256(content.encode()).digest()))
        tags = [digits[first : first + 6] for first in range(1, 60, 6)]
        return min(tags, key=lambda tag: sum(name in tag for name in self.offer.names))

    def _maps(self) -> Sheet:
        for site, field in self.layouts.items():
            grid = np.full((field.row.max(), field.col.max()), None, object)
            grid[field.row - 1, field.col - 1] = [
                f"{n}: {self.name_of(entry)}" for n, entry in enumerate(field.entry, 1)
            ]
            yield [site, *(f"col {col + 1}" for col in range(grid.shape[1]))]
            yield from ([f"row {row + 1}", *grid[row]] for row in reversed(range(len(grid))))
            yield []


def book_paths(path: str | os.PathLike[str]) -> list[Path]:
    book = Path(path)
    if book.suffix.lower() not in (".csv", ".xlsx"):
        raise InputError(f"{path} must end in .csv or .xlsx.")
    return [
        book,
        *(
            book.with_stem(f"{book.stem}_{part}")
            for part in ("packing", "map")
            if book.suffix.lower() == ".csv"
        ),
    ]


def _cell(label: str) -> int | str:
    return int(label) if label.isascii() and label.isdigit() and not label.startswith("0") else label
