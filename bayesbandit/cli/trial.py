"""`bayesbandit trial`: the daily work of a running trial."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from bayesbandit.cli import trial_changes, trial_reports
from bayesbandit.cli.options import AsJson, DesignFile
from bayesbandit.cli.output import print_json, print_table, print_text
from bayesbandit.cli.trial_options import (
    Covariates,
    LedgerFile,
    Outcome,
    Status,
    covariates_from,
    opened,
    tell,
)
from bayesbandit.core.errors import InputError

app = typer.Typer(help="Run a real trial, in a ledger.", no_args_is_help=True, rich_markup_mode=None)


@app.command()
def start(
    design: DesignFile,
    ledger: LedgerFile,
    seed: Annotated[
        int | None,
        typer.Option(help="Makes a rehearsal, whose assignments can be foreseen. Never for a real trial."),
    ] = None,
    opened_on: Annotated[
        str | None, typer.Option("--opened", help="The date from which looks by time count; now by default.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Make a ledger for a design."""
    from bayesbandit.conduct.trial import Trial

    trial = Trial.start(design, ledger, seed=seed, opened=opened_on)
    standing, needed = trial.status(), list(trial.history().protocol.covariates)
    lines = [f"Started {standing.design!r} in {ledger}.", *standing.notes, *trial.design.notes()]
    lines += (
        [f"Enrol each participant with {' '.join(f'--with {name}=VALUE' for name in needed)}."]
        if needed
        else []
    )
    if trial.design.columns.event and not trial.design.columns.non_event:
        lines.append(
            "The design names no `non_event`. Add it with `trial amend`, or let the first outcomes show both labels."
        )
    tell(asdict(standing) | {"covariates": needed}, lines, as_json)


@app.command()
def enrol(
    ledger: LedgerFile,
    ids: Annotated[
        list[str] | None, typer.Argument(metavar="[ID]...", help="Kept as typed: 007 is not 7.")
    ] = None,
    covariates: Covariates = None,
    basket: Annotated[str | None, typer.Option(help="In a basket trial, the participant's own.")] = None,
    table: Annotated[
        Path | None, typer.Option("--from", help="A CSV or xlsx list, with ids, strata and covariates.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Assign a participant, or a list. An id that is enrolled already keeps its arm."""
    if bool(ids) == bool(table) or ((covariates or basket) and len(ids or ()) != 1):
        raise InputError("Give one id with its values, several ids, or a list with --from FILE.")
    trial = opened(ledger)
    _refuse_slips(ids or [])
    marks = ["This is a rehearsal."] if trial.rehearsal else []
    if ids and len(ids) == 1:
        one = trial.enrol(ids[0], covariates_from(covariates), basket=basket)
        line = f"{one.id}: {one.arm}" + ("" if one.new else " (enrolled before)")
        return tell(asdict(one) | {"rehearsal": trial.rehearsal}, [line, *one.notes, *marks], as_json)
    done = trial.enrol_many(table or ids or ())
    if as_json:
        return print_json({"participants": [vars(one) for one in done], "rehearsal": trial.rehearsal})
    print_table(["Id", "Arm", ""], [[one.id, one.arm, "" if one.new else "enrolled before"] for one in done])
    for line in (*(f"{one.id}: {note}" for one in done for note in one.notes), *marks):
        print_text(line)
    return None


def _refuse_slips(ids: list[str]) -> None:
    """Whatever is taken for an id is randomised for good."""
    for place, text in enumerate(ids):
        if Path(text).suffix.lower() in (".csv", ".tsv", ".txt", ".xls", ".xlsx"):
            raise InputError(f"{text} looks like a file. To enrol a list, use --from {text}.")
        if place and "=" in text[1:]:
            raise InputError(f"{text} looks like a stratum or covariate. Give it as --with {text}.")


@app.command()
def record(
    ledger: LedgerFile,
    outcomes: Annotated[
        Path | None, typer.Argument(metavar="[OUTCOMES]", help="One row a participant, as CSV or xlsx.")
    ] = None,
    id: Annotated[str | None, typer.Option(help="One participant, in place of a file.")] = None,
    outcome: Outcome = None,
    status: Status = None,
    as_json: AsJson = False,
) -> None:
    """Record outcomes from a file, or one at a time. A file with a bad row records nothing."""
    if (id, outcome, status) != (None, None, None) if outcomes else id is None or outcome is None:
        raise InputError("Give a file of outcomes, or one outcome with --id ID --outcome VALUE.")
    trial = opened(ledger)
    done = trial.record_many(outcomes) if outcomes else trial.record(id, outcome, status)
    counts = {
        "with longer follow-up": done.updated,
        "known already": done.unchanged,
        "still missing": done.blank,
        "left out, having withdrawn their data": done.excluded,
    }
    parts = [f"{done.recorded:,} recorded", *(f"{count:,} {what}" for what, count in counts.items() if count)]
    due = trial.status().look_due
    lines = [f"Outcomes: {', '.join(parts)}.", *done.notes, *(["A look is due."] if due else [])]
    tell(asdict(done) | {"look_due": due}, lines, as_json)


@app.command()
def look(
    ledger: LedgerFile,
    final: Annotated[bool, typer.Option("--final", help="Take the last look now, before it is due.")] = False,
    reason: Annotated[str | None, typer.Option(help="Why the look is made final.")] = None,
    time: Annotated[
        float | None, typer.Option(help="In a rehearsal, the time since the trial opened.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Take the look that is due. It shows results by arm, so it is for the committee's statistician."""
    from bayesbandit.cli.analyse import print_analysis

    (print_json if as_json else print_analysis)(
        opened(ledger).look(final=final, reason=reason, time=time).to_dict()
    )


@app.command()
def status(ledger: LedgerFile, as_json: AsJson = False) -> None:
    """Give pooled counts and what is due. It shows nothing by arm."""
    now = opened(ledger).status()
    lines = [
        now.design,
        f"Enrolled {now.enrolled:,} of at most {now.maximum:,}. Outcomes: {now.observed:,} known, {now.pending:,} "
        f"pending. Withdrawn: {now.withdrawn:,}. Looks: {now.looks_taken} of {now.looks_planned}.",
        *now.notes,
    ]
    tell(asdict(now), lines, as_json)


for _command in (
    *(trial_changes.correct, trial_changes.withdraw, trial_changes.amend, trial_changes.override),
    *(trial_reports.report, trial_reports.export, trial_reports.verify),
):
    app.command()(_command)
