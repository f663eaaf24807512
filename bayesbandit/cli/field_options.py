"""Options of the `field` commands."""

from pathlib import Path
from typing import Annotated, Any

import typer


def _column(what: str) -> Any:
    return typer.Option(metavar="COLUMN", help=f"The column of {what}.")


Harvests = Annotated[
    list[Path], typer.Argument(metavar="DATA...", help="Harvest files or filled-in field books: CSV or xlsx.")
]
Trait = Annotated[str, _column("the measured trait")]
Entry = Annotated[str | None, _column("the varieties or other entries")]
Site = Annotated[str | None, _column("the sites")]
Year = Annotated[str | None, _column("the years or seasons")]
Trial = Annotated[str | None, _column("the trials, where a site has several in a year")]
Rep = Annotated[str | None, _column("the replicates")]
Block = Annotated[str | None, _column("the blocks, whose labels may repeat in each replicate")]
Row = Annotated[str | None, _column("the plots' rows")]
Col = Annotated[str | None, _column("the plots' columns")]
Missing = Annotated[list[str] | None, typer.Option(help='Marks a lost plot, besides blank, NA and ".".')]
Sheet = Annotated[str | None, typer.Option(help="The sheet of an xlsx workbook.")]
Decimal = Annotated[
    str | None, typer.Option(help='The decimal mark, "." or ",", where a file leaves it in doubt.')
]
Better = Annotated[str, typer.Option(metavar="higher|lower", help="Which way the trait is better.")]
Checks = Annotated[
    list[str] | None, typer.Option("--check", metavar="NAME", help="A check entry. May be repeated.")
]
Top = Annotated[int | None, typer.Option(help="How many entries will be kept; a tenth by default.")]
Risk = Annotated[float, typer.Option(help="The share of worst site-years whose mean is the downside.")]
Report = Annotated[Path | None, typer.Option(metavar="PAGE.html", help="Also write an HTML report.")]
