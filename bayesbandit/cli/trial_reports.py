"""The `trial` commands that read a ledger out."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from bayesbandit.cli.options import AsJson, Force
from bayesbandit.cli.output import print_json, print_table, print_text
from bayesbandit.cli.trial_options import LedgerFile, opened, tell
from bayesbandit.core.errors import InputError


def report(
    ledger: LedgerFile,
    out: Annotated[
        Path | None, typer.Option(help="The HTML file. By default it is named after the ledger.")
    ] = None,
    pooled: Annotated[
        bool, typer.Option("--open", help="Pooled over the arms, for anyone in the trial.")
    ] = False,
    closed: Annotated[bool, typer.Option("--closed", help="By arm, for the monitoring committee.")] = False,
    final: Annotated[bool, typer.Option("--final", help="By arm, once the trial has stopped.")] = False,
    replicates: Annotated[
        int | None, typer.Option(help="Replays for the re-randomisation test; 0 for none.")
    ] = None,
    seed: Annotated[int, typer.Option(help="For those replays.")] = 0,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Write a report. It is the open one until the trial has stopped and no outcome is pending, then the final."""
    from bayesbandit.report import conduct_report

    kinds = [kind for kind, asked in (("open", pooled), ("closed", closed), ("final", final)) if asked]
    if len(kinds) > 1:
        raise InputError("Choose one of --open, --closed and --final.")
    trial = opened(ledger)
    now = trial.status()
    kind = kinds[0] if kinds else conduct_report.usual_kind(now)
    if out is None and not as_json:
        out = ledger.with_name(f"{ledger.stem}-{kind}-{now.entries}.html")
    figures = conduct_report.write_ledger_report(
        trial, out, kind, replicates=replicates, seed=seed, force=force
    )
    if as_json:
        return print_json(figures | {"file": out and str(out)})
    if "conclusions" in figures:
        _print_conclusions(figures["conclusions"])
    print_text(f"Wrote the {kind} report to {out}.")
    if now.stopped and not kinds and kind == "open":
        print_text(f"{now.pending:,} outcomes are pending. To report by arm without them, add --final.")
    return None


def export(
    ledger: LedgerFile,
    out: Annotated[
        Path,
        typer.Argument(metavar="OUT", help="Everything as .xlsx or .jsonl, or the participants as .csv."),
    ],
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Write the ledger out, with arms and outcomes."""
    opened(ledger).export(out, force=force)
    tell(
        {"file": str(out)},
        [f"Wrote {out}. It shows arms and outcomes, so keep it as closed as the ledger."],
        as_json,
    )


def verify(
    ledger: LedgerFile,
    digest: Annotated[
        str | None, typer.Option(help="One that was printed earlier. It must be in the chain.")
    ] = None,
    refit: Annotated[
        bool, typer.Option("--refit", help="Fit sampled models again too. It runs their code.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Check the chain, and replay every assignment and decision. The exit status is 0 only if all is whole."""
    done = opened(ledger).verify(digest, refit=refit)
    lines = [
        f"The ledger is whole. Entries: {done.entries:,}. Enrolments: {done.assignments:,}. Looks: {done.looks}."
    ]
    if done.digest_found_at:
        lines.append(
            f"The digest given is that of entry {done.digest_found_at:,}, so nothing up to it has changed."
        )
    lines += [*done.notes, *(["This is a rehearsal."] if done.rehearsal else [])]
    lines += ["Keep this digest somewhere else, and check it later with --digest:", done.digest]
    tell({"whole": True} | asdict(done), lines, as_json)


def _print_conclusions(result: dict[str, Any]) -> None:
    from bayesbandit.cli.analyse import print_analysis
    from bayesbandit.report.conduct_report import ESTIMATES, p_value
    from bayesbandit.report.numbers import interval

    print_analysis(result | {"notes": []})
    if result["reference"]:
        print_table(
            ["Arm", *ESTIMATES.values()],
            [[name, *(interval(arm.get(key)) for key in ESTIMATES)] for name, arm in result["arms"].items()],
            f"Allowing for adaptive allocation: {result['scale']}, with differences from {result['reference']}",
        )
        print()
    if test := result["rerandomisation"]:
        sides = "one-sided, " if test["one_sided"] else ""
        print_text(f"Re-randomisation test: p = {p_value(test)} ({sides}{test['replicates']:,} replays).")
    for note in result["notes"]:
        print_text(note)
