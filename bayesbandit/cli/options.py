"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

DesignFile = Annotated[Path, typer.Argument(metavar="DESIGN", help="The design, a TOML file.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead of tables.")]
Seed = Annotated[
    int | None, typer.Option(help="Makes the run repeatable. A fresh one is chosen and shown otherwise.")
]
Workers = Annotated[
    int | None, typer.Option(help="Cores to use; all by default. The figures do not depend on it.")
]
Force = Annotated[bool, typer.Option("--force", help="Replace the output file if it exists.")]
