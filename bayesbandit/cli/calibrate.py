"""`bayesbandit calibrate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from bayesbandit.cli.options import AsJson, DesignFile, Force, Seed, Workers
from bayesbandit.cli.output import print_json, print_table, print_text
from bayesbandit.cli.running import CheckpointFolder, Scheduler, running
from bayesbandit.cli.simulate import check_output
from bayesbandit.core.errors import InputError


def command(
    design: DesignFile,
    type_one_error: Annotated[
        float | None, typer.Option(help="The target: 0.025 (one-sided) with a control or a bar, else 0.05.")
    ] = None,
    power: Annotated[float | None, typer.Option(help="Also find the smallest size with this power.")] = None,
    out: Annotated[Path | None, typer.Option(help="Write the new design here, comments and all.")] = None,
    null_rates: Annotated[
        list[str] | None,
        typer.Option(
            "--null-rates",
            "--null-rate",
            help="The means at which the error must hold, such as 0.2,0.3,0.4. By default, the scenarios' range.",
        ),
    ] = None,
    drift: Annotated[bool, typer.Option("--drift", help="Hold the error under drift too.")] = False,
    binding_futility: Annotated[
        bool, typer.Option("--binding-futility", help="Count on the futility rule always being followed.")
    ] = False,
    scenario: Annotated[
        str | None, typer.Option(help="For the power and as the base of the nulls; the first by default.")
    ] = None,
    max_size: Annotated[
        int | None, typer.Option(help="The largest size to try; 20 times the design's by default.")
    ] = None,
    precision: Annotated[
        float | None, typer.Option(help="Half the width of the error's 95% interval; usually 0.001.")
    ] = None,
    replicates: Annotated[
        int | None, typer.Option(help="Trials for each null, instead of a precision.")
    ] = None,
    seed: Seed = None,
    force: Force = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    checkpoint: CheckpointFolder = None,
    as_json: AsJson = False,
) -> None:
    """Find the thresholds that hold a type I error, and the size that reaches a power."""
    if out:
        check_output(out, force)
    import bayesbandit as bb

    try:
        rates = [float(rate) for given in null_rates or [] for rate in given.split(",")]
    except ValueError:
        raise InputError(
            "--null-rates takes numbers with commas between them, such as 0.2,0.3,0.4."
        ) from None
    with running(seed, workers, scheduler, checkpoint) as (seed, runner):
        result = bb.calibrate(
            design,
            type_one_error,
            power=power,
            null_rates=rates or None,
            drift=drift,
            binding_futility=binding_futility,
            scenario=scenario,
            max_size=max_size,
            precision=precision,
            replicates=replicates,
            seed=seed,
            runner=runner,
        )
    # Printed first, so that a failure to write does not lose the result.
    if as_json:
        print_json(result.to_dict() | {"file": out and str(out)})
    else:
        _print_tables(result.to_dict())
        print()
        for line in (result.verdict(), *result.notes()):
            print_text(line)
    if out:
        result.write(out, overwrite=force)
    if not as_json:
        print_text(f"Wrote {out}." if out else "Add --out NEW.toml to write it.")


def _print_tables(result: dict[str, Any]) -> None:
    from bayesbandit.report.numbers import estimated, percent

    def cell(value: Any, as_percent: bool) -> str:
        if isinstance(value, dict):
            return estimated((value["estimate"], value["mcse"]), as_percent)
        values = list(value) if isinstance(value, list | tuple) else [value]
        shown = [f"{item:.10g}" for item in values]
        return ", ".join(shown if len(shown) <= 7 else [*shown[:3], "…", shown[-1]])

    print_text(result["design"])
    print_text(
        f"{result['trials']:,} trials in all, seed {result['seed']}. Monte Carlo errors are in brackets."
    )
    labels = {
        "superiority": "Superiority",
        "inferiority": "Inferiority",
        "noninferiority": "Non-inferiority",
        "max_size": "Maximum size",
        "type_one_error": "Type I error, worst null",
        "power": f"Power ({result['scenario']})",
        "mean_size": f"Mean size ({result['scenario']})",
    } | ({"looks": "Looks"} if result["target_power"] else {})
    rows = [
        [label, *(cell(side[key], key != "mean_size") for side in (result["before"], result))]
        for key, label in labels.items()
        if result[key] is not None and result["before"][key] is not None
    ]
    print_table(["", "Before", "After"], rows)
    checks = [(check, "") for check in result["checks"]]
    checks += [(result[key], " (not calibrated for)") for key in ("drift_check", "tie_check") if result[key]]
    print_table(
        ["Null", "Type I error", "95% interval"],
        [
            [c["null"] + aside, cell(c, True), f"{percent(c['low'], 2)} to {percent(c['high'], 2)}"]
            for c, aside in checks
        ],
        f"Confirmation on the fresh seed {result['confirmation_seed']}",
    )
