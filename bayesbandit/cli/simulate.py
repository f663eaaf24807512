"""`bayesbandit simulate`."""

from typing import Annotated

import typer

from bayesbandit.cli.options import AsJson, DesignFile, Seed, Workers
from bayesbandit.cli.output import print_json


def command(
    design: DesignFile,
    replicates: Annotated[int, typer.Option(help="Trials in each scenario.")] = 10_000,
    seed: Seed = None,
    scenario: Annotated[
        list[str] | None, typer.Option(help="Run only this scenario. Repeat it for several.")
    ] = None,
    trial: Annotated[int | None, typer.Option(help="Show this trial, counted from 0, look by look.")] = None,
    workers: Workers = None,
    as_json: AsJson = False,
) -> None:
    """Give a design's type I error, power, size and more, with checks under the null, drift and equal allocation."""
    import bayesbandit as bb
    from bayesbandit.cli.simulation_tables import print_history, print_simulation

    results = bb.simulate(design, replicates, seed, scenario=scenario, workers=workers)
    history = None if trial is None else results.looks_of(trial)
    if as_json:
        print_json(results.to_dict() | ({} if history is None else {"history": history}))
    elif history is None:
        print_simulation(results)
    else:
        print_history(f"Trial {trial} of {next(iter(results.scenarios))}, seed {results.seed}", history)
