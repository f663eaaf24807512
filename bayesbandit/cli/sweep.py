"""`bayesbandit sweep`."""

import tomllib
from pathlib import Path
from typing import Annotated, Any

import typer

from bayesbandit.cli.options import AsJson, Force, Seed, Workers
from bayesbandit.cli.output import print_json, print_table, print_text
from bayesbandit.cli.running import CheckpointFolder, Scheduler, running
from bayesbandit.cli.simulate import check_output
from bayesbandit.core.errors import InputError


def command(
    designs: Annotated[
        list[Path],
        typer.Argument(metavar="DESIGN...", help="Design files. The scenarios are those of the first."),
    ],
    vary: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=VALUES",
            help="A key of the scenario or the design, such as mean.high=0.2,0.25 or allocation.power=0,0.5,1. "
            "Repeat it for a grid.",
        ),
    ] = None,
    scenario: Annotated[
        list[str] | None, typer.Option(help="Use only this scenario. Repeat it for several.")
    ] = None,
    replicates: Annotated[int, typer.Option(help="Trials for each design and scenario.")] = 10_000,
    seed: Seed = None,
    out: Annotated[Path | None, typer.Option(help="Write the whole table here, as .csv or .xlsx.")] = None,
    plot: Annotated[
        Path | None, typer.Option(help="Draw the comparison here, as .png, .svg or .pdf.")
    ] = None,
    force: Force = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    checkpoint: CheckpointFolder = None,
    as_json: AsJson = False,
) -> None:
    """Compare designs across a grid of scenarios, on common random numbers."""
    for path, endings in ((out, (".csv", ".xlsx")), (plot, (".png", ".svg", ".pdf"))):
        if path:
            check_output(path, force)
            if path.suffix.lower() not in endings:
                raise InputError(f"{path} must end in {' or '.join(endings)}.")
    grid = dict(map(_parsed, vary or []))
    if len(grid) < len(vary or []):
        raise InputError(
            "A key is given to --vary twice. Give all its values at once, with commas between them."
        )
    import bayesbandit as bb
    from bayesbandit.report.trial_labels import HEADLINE, cell

    with running(seed, workers, scheduler, checkpoint) as (seed, runner):
        results = bb.sweep(designs, grid, scenario=scenario, replicates=replicates, seed=seed, runner=runner)
    if as_json:
        print_json(results.to_dict())
    else:
        print_text(f"{replicates:,} trials each, seed {results.seed}. Monte Carlo errors are in brackets.")
        titles = HEADLINE | {"power_difference": "Power − first's", "mean_size_difference": "Size − first's"}
        keys = [key for key in titles if key in results.figures]
        print_table(
            ["Design", "Scenario", *results.scenario_keys, *(titles[key] for key in keys)],
            [
                [
                    *(row[key] for key in ("design", "scenario", *results.scenario_keys)),
                    *(cell(row, k) for k in keys),
                ]
                for row in results.rows
            ],
        )
    if out:
        results.write(out, overwrite=force)
    if plot:
        from bayesbandit.report.sweep_plots import plot_sweep, save_plot

        save_plot(plot_sweep(results), plot)


def _parsed(option: str) -> tuple[str, list[Any]]:
    """Values are TOML, except that words need no quotation marks."""
    key, equals, values = option.partition("=")
    if not (equals and key.strip() and values.strip()):
        raise InputError(f"--vary takes KEY=VALUES, such as mean.high=0.2,0.25, not {option!r}.")
    return key.strip(), _as_list(values) or [
        (_as_list(word) or [word.strip()])[0] for word in values.split(",")
    ]


def _as_list(text: str) -> list[Any]:
    try:
        return list(tomllib.loads(f"values = [{text}]")["values"])
    except (tomllib.TOMLDecodeError, RecursionError):
        return []
