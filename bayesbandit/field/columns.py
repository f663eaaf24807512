"""Which column of a harvest file holds what."""

from typing import Literal

from bayesbandit.core.errors import DataError, listed
from bayesbandit.core.settings import Label, Labels, Settings
from bayesbandit.core.table import Table
from bayesbandit.core.table_files import fold_header

PLOT_ID = "plot_id"
SWAP = "swapped_to"
ROLE = "role"
FILLER = "filler"
"""Plots under this name hold no entry, and are left out of an analysis."""

USUAL_NAMES = {
    "entry": ("entry", "gen", "genotype", "variety", "cultivar", "hybrid"),
    "site": ("site", "loc", "location", "county", "farm"),
    "year": ("year", "season"),
    "trial": ("trial", "env", "environment", "experiment"),
    "rep": ("rep", "replicate", "replication"),
    "block": ("block", "iblock"),
    "row": ("row", "range"),
    "col": ("col", "column"),
}
_UNUSED = ("", "none")


class FieldColumns(Settings):
    """A column that is not named is looked for under its usual names. "none" leaves it out."""

    trait: Label = "yield"
    entry: Label | None = None
    site: Label | None = None
    year: Label | None = None
    trial: Label | None = None
    """Tells apart several trials at one site in one year."""
    rep: Label | None = None
    block: Label | None = None
    row: Label | None = None
    col: Label | None = None
    missing: Labels = ()
    """Marks of a lost plot besides blank, NA and "."."""
    sheet: Label | None = None
    decimal: Literal[".", ","] | None = None

    @property
    def named(self) -> dict[str, str]:
        """The columns that were asked for, by role."""
        given = {role: getattr(self, role) for role in USUAL_NAMES}
        return {role: name for role, name in given.items() if name and name.lower() not in _UNUSED}

    def found_in(self, table: Table, spatial: bool) -> dict[str, str]:
        """The table's column for each role that it has."""
        taken: dict[str, str] = {}
        for role, name in {"trait": self.trait, **self.named}.items():
            if (other := taken.setdefault(fold_header(name), role)) != role:
                raise DataError(f"The column {name!r} is given as both {other} and {role}.")
        found = {role: name for role, name in self.named.items() if name in table}
        for role, usual in USUAL_NAMES.items():
            if getattr(self, role) is not None:
                continue
            names = [name for name in table.names if fold_header(name) in set(usual) - set(taken)]
            if len(names) > 1 and (spatial or role not in ("row", "col")):
                raise DataError(
                    f"{table.source} has {listed(names)}, and each could be the {role}. Name one with --{role}."
                )
            found |= {role: names[0]} if len(names) == 1 else {}
        environments = self.trial is None and fold_header(found.get("trial", "")).startswith("env")
        if environments and self.site is None and "site" not in found:
            found["site"] = found.pop("trial")
        if "entry" not in found:
            raise DataError(
                f"Name the column of {table.source} that holds the entries with --entry. "
                f"It has {listed(filter(None, table.names))}."
            )
        return found
