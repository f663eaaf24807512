"""The `trial` commands that change something, each as a new entry with a reason."""

from typing import Annotated

import typer

from bayesbandit.cli.options import AsJson, DesignFile
from bayesbandit.cli.trial_options import (
    Covariates,
    LedgerFile,
    Outcome,
    Reason,
    Status,
    covariates_from,
    opened,
    tell,
)


def correct(
    ledger: LedgerFile,
    id: Annotated[str, typer.Argument(metavar="ID")],
    reason: Reason,
    outcome: Outcome = None,
    status: Status = None,
    covariates: Covariates = None,
    as_json: AsJson = False,
) -> None:
    """Correct an outcome or a covariate. The outcome NA removes one."""
    opened(ledger).correct(id, outcome, status, covariates=covariates_from(covariates), reason=reason)
    tell({"corrected": id}, [f"Corrected {id}. The arm, and the looks already taken, stand."], as_json)


def withdraw(
    ledger: LedgerFile,
    ids: Annotated[list[str], typer.Argument(metavar="ID...")],
    reason: Reason,
    exclude_data: Annotated[
        bool, typer.Option("--exclude-data", help="Also leave their outcomes out of every later analysis.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Stop waiting for the outcomes of participants who left or were lost."""
    count = opened(ledger).withdraw(*ids, reason=reason, exclude_data=exclude_data)
    before = f" {len(ids) - count:,} had been already." if count < len(ids) else ""
    tell({"withdrawn": count}, [f"Withdrawn: {count:,}.{before}"], as_json)


def amend(ledger: LedgerFile, design: DesignFile, reason: Reason, as_json: AsJson = False) -> None:
    """Go on under a changed design, or a changed model file."""
    opened(ledger).amend(design, reason=reason)
    tell(
        {"amended": True},
        ["The amendment is recorded. Simulate the new design: its error rates differ."],
        as_json,
    )


def override(
    ledger: LedgerFile,
    reason: Reason,
    stop: Annotated[bool, typer.Option("--stop", help="End the trial now.")] = False,
    select: Annotated[
        str | None, typer.Option(help="With --stop, the arm that the committee selects.")
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Set aside all that the last look decided.")
    ] = False,
    keep: Annotated[
        list[str] | None, typer.Option(help="An arm to bring back. Repeat it for several.")
    ] = None,
    drop: Annotated[list[str] | None, typer.Option(help="An arm to close. Repeat it for several.")] = None,
    as_json: AsJson = False,
) -> None:
    """Record a committee's choice to depart from the design's recommendation."""
    trial = opened(ledger)
    trial.override(reason=reason, stop=stop, select=select, resume=resume, keep=keep or (), drop=drop or ())
    tell(
        {"stopped": stop},
        [f"The choice is recorded. The trial {'has stopped' if stop else 'goes on'}."],
        as_json,
    )
