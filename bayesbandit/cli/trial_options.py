"""What the `trial` commands share."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bayesbandit.cli.output import print_json, print_text
from bayesbandit.core.errors import InputError

if TYPE_CHECKING:
    from bayesbandit.conduct.trial import Trial

LedgerFile = Annotated[Path, typer.Argument(metavar="LEDGER", help="The trial's one file.")]
Reason = Annotated[str, typer.Option(help="Why. It is kept in the ledger.")]
Covariates = Annotated[
    list[str] | None,
    typer.Option("--with", metavar="NAME=VALUE", help="A stratum or covariate. Repeat it for each."),
]
Outcome = Annotated[str | None, typer.Option(help="As the design's files spell it. For survival, the time.")]
Status = Annotated[str | None, typer.Option(help="For survival, whether the time ended in the event.")]


def opened(ledger: Path) -> "Trial":
    from bayesbandit.conduct.trial import Trial

    return Trial(ledger)


def covariates_from(pairs: Iterable[str] | None) -> dict[str, str]:
    values: dict[str, str] = {}
    for pair in pairs or ():
        name, equals, value = pair.partition("=")
        if not equals or name.strip() in values:
            raise InputError(f"Give each value once, as in --with site=North, not {pair!r}.")
        values[name.strip()] = value
    return values


def tell(result: dict[str, Any], lines: Iterable[str], as_json: bool) -> None:
    if as_json:
        print_json(result)
    else:
        for line in lines:
            print_text(line)
