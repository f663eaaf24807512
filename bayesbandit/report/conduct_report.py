"""A running trial's reports: an open one that is pooled, and closed and final ones by arm."""

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesbandit.conduct.export import check_output
from bayesbandit.conduct.history import History
from bayesbandit.conduct.ledger import Ledger
from bayesbandit.conduct.protocol import Protocol
from bayesbandit.conduct.status import Status, status_of
from bayesbandit.conduct.trial import Trial
from bayesbandit.core.errors import InputError, suggest
from bayesbandit.report.numbers import interval, number, percent

if TYPE_CHECKING:
    from bayesbandit.trial.design import Design

KINDS = ("open", "closed", "final")
ESTIMATES = {
    "weighted_mean": "Weighted mean",
    "weighted_difference": "Weighted difference",
    "stratified_difference": "Difference within periods",
}
_MOST_CHANGES_LISTED = 200


def usual_kind(status: Status) -> str:
    """Results by arm stay closed, unless asked for, while anyone's outcome is still to be assessed."""
    return "final" if status.stopped and not status.pending else "open"


def write_ledger_report(
    trial: Trial,
    path: str | os.PathLike[str] | None,
    kind: str | None = None,
    *,
    replicates: int | None = None,
    seed: int = 0,
    force: bool = False,
) -> dict[str, Any]:
    """Write the "open", "closed" or "final" report as HTML, and give its figures. Without a path, only give them.

    By default it is the open one until the trial has stopped and no outcome is pending. Only the owner may read
    the others' files.
    """
    if kind is not None and kind not in KINDS:
        raise InputError(f"There is no {kind!r} report. {suggest(kind, KINDS)}")
    if path is not None:
        check_output(Path(path), force)
    # A history of its own stands still, whatever other threads add.
    history = History(trial.path)
    with Ledger(trial.path).reading() as pages:
        history.catch_up(pages)
        status = status_of(pages, history.protocol)
    kind = kind or usual_kind(status)
    if kind == "final" and not status.stopped:
        raise InputError(
            "The trial has not stopped, so there is no final report. The committee's is the closed one."
        )
    figures = {
        "kind": kind,
        "status": asdict(status),
        "pooled": _pooled(history),
        "events": _events(history, kind),
    }
    if kind != "open":
        figures |= _by_arm(history, replicates, seed)
    if path is not None:
        _write(path, history, figures)
    return figures


def p_value(test: Mapping[str, Any]) -> str:
    return number(test["p_value"], max(test["mcse"], 1e-4) * 3)


def _pooled(history: History) -> dict[str, Any]:
    """All arms together. Nothing here reads a participant's arm."""
    outcome, snapshot = history.protocol.design.outcome, history.snapshot()
    values, lines = snapshot.outcome[snapshot.known], {}
    if len(values) and outcome.kind in ("binary", "survival"):
        events = int((values if outcome.kind == "binary" else snapshot.status).sum())
        lines["Events"] = f"{events:,} of {len(values):,} ({percent(events / len(values))})"
    if len(values) and outcome.levels:
        counts = np.bincount(values.astype(int), minlength=len(outcome.levels))
        lines = {
            level: f"{n:,} ({percent(n / len(values))})"
            for level, n in zip(outcome.levels, counts, strict=True)
        }
    elif len(values) and outcome.kind != "binary":
        lines |= _spread(values, "time followed" if outcome.kind == "survival" else "outcome")
    covariates = [
        given for given, gone in zip(history.covariates(snapshot), snapshot.excluded, strict=True) if not gone
    ]
    baseline = {}
    for name, kind in history.protocol.covariates.items():
        texts = [given[name] for given in covariates if name in given]
        try:
            numbers = None if kind == "label" else np.array(texts, float)
        except ValueError:
            numbers = None
        if numbers is not None and len(numbers):
            baseline[name] = "; ".join(f"{key.lower()} {text}" for key, text in _spread(numbers, "").items())
        elif texts:
            counts_by_label = Counter(texts).most_common()
            more = f"; and {len(counts_by_label) - 12} more" if len(counts_by_label) > 12 else ""
            baseline[name] = "; ".join(f"{label}: {n:,}" for label, n in counts_by_label[:12]) + more
    return {"outcome": lines, "baseline": baseline}


def _spread(values: Any, what: str) -> dict[str, str]:
    low, median, high = (number(value) for value in np.quantile(values, [0.25, 0.5, 0.75]))
    sd = number(values.std(ddof=1)) if len(values) > 1 else "–"
    return {
        f"Mean {what}".strip(): f"{number(values.mean())} (SD {sd})",
        f"Median {what}".strip(): f"{median} (quartiles {low} to {high})",
    }


def _events(history: History, kind: str) -> list[dict[str, Any]]:
    """The open report says that something happened, and never what was found or why."""
    events = []
    for milestone in history.milestones:
        body, title, details = milestone.body, milestone.kind.capitalize(), []
        if milestone.kind == "look":
            title, details = (
                f"Look {body['state']['looks_taken']}",
                list(body["analysis"]["decision"]["reasons"]),
            )
        elif milestone.kind == "override":
            title, choice = "Committee's choice", body["choice"]
            details = [f"{act.capitalize()}." for act in ("stop", "resume") if choice[act]]
            details += [f"{act.capitalize()} {arm}." for act in ("keep", "drop") for arm in choice[act]]
            details += [f"Select {choice['select']}."] if choice["select"] else []
        details += [f"Reason: {body['reason']}"] if "reason" in body else []
        event = {"time": milestone.time, "what": title, "enrolled": milestone.enrolled}
        events.append(event if kind == "open" else event | {"details": " ".join(details)})
    return events


def _by_arm(history: History, replicates: int | None, seed: int) -> dict[str, Any]:
    from bayesbandit.conduct.conclusions import conclude
    from bayesbandit.conduct.sensitivity import diagnostics, sensitivity
    from bayesbandit.trial.state import Fate

    conclusions, snapshot, state = conclude(history, replicates, seed), history.snapshot(), history.state
    arm, arms = conclusions.analysis.rows.arm[0], history.protocol.arms
    masks = {
        "randomised": arm >= 0,
        "known": snapshot.known,
        "pending": snapshot.pending,
        "withdrawn": snapshot.withdrawn,
    }
    flow = {name: np.bincount(arm[mask], minlength=len(arms)).tolist() for name, mask in masks.items()}
    changes = [
        {"time": entry.time, "what": entry.kind, "id": entry.body["id"], "reason": entry.body["reason"]}
        for entry in history.changes
    ]
    return {
        "flow": {
            name: {key: counts[index] for key, counts in flow.items()} for index, name in enumerate(arms)
        },
        "selected": arms[state["selected"]] if state["selected"] >= 0 else None,
        "superior": [arm for arm, fate in zip(arms, state["fate"], strict=True) if fate == Fate.SUPERIOR],
        "looks": [milestone.body["analysis"] for milestone in history.milestones if milestone.kind == "look"],
        "conclusions": conclusions.to_dict(),
        "sensitivity": sensitivity(conclusions.analysis, snapshot),
        "diagnostics": diagnostics(conclusions.analysis),
        "changes": changes,
    }


def _for_reading(protocol: Protocol) -> "Design":
    """A default prior goes by its name, and not by its parameters."""
    from bayesbandit.conduct.defaults import without_prior
    from bayesbandit.trial.modelling import model_for

    design, plain = protocol.design, without_prior(protocol.design)
    return plain if design.model.prior and model_for(plain) == protocol.closed_form() else design


def _write(path: str | os.PathLike[str], history: History, figures: dict[str, Any]) -> None:
    from bayesbandit.report import conduct_plots
    from bayesbandit.report.page import render, versions, write_page
    from bayesbandit.trial.description import describe

    design, closed = history.protocol.design, figures["kind"] != "open"
    plots: dict[str, Any] = {"accrual": conduct_plots.accrual(history) if history.participants else None}
    if closed:
        plots["effects"] = conduct_plots.effects(figures["conclusions"], design)
        plots["looks"] = conduct_plots.by_look(figures["looks"], design) if figures["looks"] else None
    html = render(
        "conduct_closed.html" if closed else "conduct.html",
        **figures,
        design=design,
        described=describe(_for_reading(history.protocol), block_size=closed),
        plots=plots,
        counts=Counter(entry.kind for entry in history.changes),
        estimates=ESTIMATES,
        interval=interval,
        p_value=p_value,
        most_changes=_MOST_CHANGES_LISTED,
        versions=versions(),
    )
    write_page(path, html, private=closed)
