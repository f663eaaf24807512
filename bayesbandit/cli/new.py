"""`bayesbandit new`."""

from pathlib import Path
from typing import Annotated

import typer

from bayesbandit.cli.options import AsJson, Force, Workers
from bayesbandit.cli.output import print_json, print_text
from bayesbandit.cli.simulate import check_output
from bayesbandit.core.errors import InputError


def command(
    path: Annotated[Path, typer.Argument(metavar="[FILE]", help="Where to write it.")] = Path("design.toml"),
    kind: Annotated[
        str, typer.Option("--kind", "--outcome", help="binary, normal, count, ordinal or survival.")
    ] = "binary",
    arms: Annotated[
        list[str] | None,
        typer.Option(help="The arms' names with commas between, or how many. Three by default."),
    ] = None,
    control: Annotated[str | None, typer.Option(help="The control arm; the first by default.")] = None,
    no_control: Annotated[bool, typer.Option("--no-control", help="Look for the best arm instead.")] = False,
    better: Annotated[str, typer.Option(help="Whether a higher or a lower outcome is better.")] = "higher",
    size: Annotated[int | None, typer.Option(help="The most participants; 250 an arm by default.")] = None,
    looks: Annotated[int, typer.Option(help="Evenly spaced looks, the last among them.")] = 5,
    name: Annotated[str, typer.Option(help="The trial's name.")] = "My trial",
    force: Force = False,
    workers: Workers = None,
    as_json: AsJson = False,
) -> None:
    """Write a commented, calibrated design to start from."""
    check_output(path, force)
    if no_control and control is not None:
        raise InputError("Give --control or --no-control, not both.")
    from bayesbandit.core.files import replacing
    from bayesbandit.core.runner import Runner
    from bayesbandit.trial.design import Design
    from bayesbandit.trial.starter import starter_design

    names = [arm.strip() for given in arms or ["3"] for arm in given.split(",")]
    text = starter_design(
        kind,
        int(names[0]) if len(names) == 1 and names[0].isdecimal() else names,
        not no_control if control is None else control,
        better=better,
        name=name,
        size=size,
        looks=looks,
        runner=Runner(workers),
    )
    with replacing(path) as file:
        file.write(text.encode())
    design = Design.from_file(path)
    if as_json:
        print_json({"file": str(path), "superiority": design.stopping.superiority, "notes": design.notes()})
        return
    print_text(f"Wrote {path}. It takes a {design.outcome.better} outcome to be better: check that first.")
    for note in design.notes():
        print_text(note)
    print_text(f"Next: bayesbandit simulate {path}")
