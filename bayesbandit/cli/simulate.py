"""`bayesbandit simulate`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from bayesbandit.cli.options import AsJson, DesignFile, Force, Seed, Workers
from bayesbandit.cli.output import print_json, print_text, refuse_overwrite
from bayesbandit.cli.running import CheckpointFolder, Scheduler, running
from bayesbandit.core.errors import InputError


def command(
    design: DesignFile,
    replicates: Annotated[int, typer.Option(help="Trials in each scenario.")] = 10_000,
    seed: Seed = None,
    scenario: Annotated[
        list[str] | None, typer.Option(help="Run only this scenario. Repeat it for several.")
    ] = None,
    report: Annotated[Path | None, typer.Option(help="Write a self-contained HTML report here.")] = None,
    type_one_error: Annotated[
        float | None,
        typer.Option(help="The level to judge against: 0.025 with a control or a bar, and 0.05 otherwise."),
    ] = None,
    trial: Annotated[int | None, typer.Option(help="Show this trial, counted from 0, look by look.")] = None,
    force: Force = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    checkpoint: CheckpointFolder = None,
    as_json: AsJson = False,
) -> None:
    """Give a design's type I error, power, size and more, with checks under the null, drift and equal allocation."""
    import bayesbandit as bb
    from bayesbandit.cli.simulation_tables import print_history, print_simulation
    from bayesbandit.trial.calibration_thresholds import check_level
    from bayesbandit.trial.findings import findings

    if type_one_error is not None:
        check_level(type_one_error)
    if report:
        from bayesbandit.report.trial_report import is_report, write_report

        check_output(report, force or is_report(report))
    with running(seed, workers, scheduler, checkpoint) as (seed, runner):
        results = bb.simulate(design, replicates, seed, scenario=scenario, runner=runner)
        history = None if trial is None else results.looks_of(trial)
        found = findings(results, type_one_error)
        if as_json:
            extra = {"findings": [finding._asdict() for finding in found]}
            print_json(results.to_dict() | extra | ({} if history is None else {"history": history}))
        elif history is None:
            print_simulation(results, found)
        else:
            print_history(f"Trial {trial} of {next(iter(results.scenarios))}, seed {results.seed}", history)
        if report:
            write_report(results, report, level=type_one_error, design_file=design, overwrite=force)
            if not as_json:
                print()
                print_text(f"Wrote {shlex.quote(str(report))}.")


def check_output(path: Path, force: bool) -> None:
    """Before the work, so that none is wasted."""
    if path.is_dir() or not path.resolve().parent.is_dir():
        raise InputError(
            f"Cannot write {path}: " + ("it is a folder." if path.is_dir() else "its folder is missing.")
        )
    refuse_overwrite(path, force)
