"""A ledger as tables."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from bayesbandit.conduct.database import is_ledger
from bayesbandit.conduct.history import History
from bayesbandit.conduct.ledger import Entry
from bayesbandit.core.errors import InputError
from bayesbandit.core.files import replacing
from bayesbandit.core.spreadsheets import write_sheets

type Row = list[Any]

_MOST_ROWS, _LONGEST_CELL = 1_048_575, 32_000
_LOOK_FIGURES = ("n", "mean", "low", "high", "prob_best", "prob_better_than_control", "next_share")


def check_output(path: Path, force: bool) -> None:
    """Refuse to write over a file unasked, and over any ledger at all."""
    if path.is_file() and is_ledger(path):
        raise InputError(f"{path} is a trial's ledger, which is never replaced. Choose another name.")
    if path.exists() and not force:
        raise InputError(f"{path} already exists. Choose another name, or replace it with --force.")


def export(history: History, entries: Iterable[Entry], path: Path) -> None:
    """Everything as .xlsx or .jsonl, or the participants as .csv. Only the file's owner may read it."""
    suffix = path.suffix.lower()
    if suffix == ".jsonl":
        with replacing(path, private=True) as file:
            for entry in entries:
                columns = {
                    "body" if name == "text" else name: value for name, value in entry._asdict().items()
                }
                file.write(json.dumps(columns).encode() + b"\n")
    elif suffix == ".csv":
        write_sheets(path, {"participants": participant_rows(history)}, private=True)
    elif suffix != ".xlsx":
        raise InputError(
            f"{path} must end in .xlsx or .jsonl for everything, or in .csv for the participants."
        )
    elif history.count > _MOST_ROWS:
        raise InputError(
            f"A sheet holds {_MOST_ROWS:,} rows, and there are {history.count:,} entries. Use .jsonl."
        )
    else:
        sheets = {"participants": participant_rows(history), "looks": _look_rows(history)}
        sheets |= {"design": _design_rows(history), "entries": _entry_rows(entries)}
        write_sheets(path, sheets, private=True)


def participant_rows(history: History) -> Iterator[Row]:
    """A header, then each participant as corrected. Periods count from 1, as `analyse` reads them."""
    protocol, snapshot = history.protocol, history.snapshot()
    outcome, arms = protocol.design.outcome, protocol.arms
    names = list(dict.fromkeys(name for m in history.milestones for name in m.protocol.covariates))
    survival, shares = outcome.kind == "survival", [] if protocol.stored["baskets"] else arms
    yield [
        *("id", "arm", "period"),
        *(("time", "status") if survival else ("outcome",)),
        *names,
        *("withdrawn", "enrolled_at"),
        *(f"probability_{arm}" for arm in shares),
    ]
    for place, (person, covariates) in enumerate(
        zip(history.participants, history.covariates(snapshot), strict=True)
    ):
        values: Row = [snapshot.outcome[place].item(), int(snapshot.status[place])][: 1 + survival]
        if values[0] != values[0]:
            values = [None] * len(values)
        elif outcome.kind in ("binary", "count", "ordinal"):
            values = [outcome.levels[int(values[0])] if outcome.levels else int(values[0])]
        yield [
            *(person.id, arms[person.arm], person.period + 1),
            *values,
            *(None if snapshot.excluded[place] else covariates.get(name) for name in names),
            *(int(snapshot.withdrawn[place]), person.time),
            *(person.shares + [0.0] * len(arms))[: len(shares)],
        ]


def _look_rows(history: History) -> Iterator[Row]:
    yield ["look", "taken_at", "arm", *_LOOK_FIGURES, "verdict", "reasons"]
    for look in (milestone for milestone in history.milestones if milestone.kind == "look"):
        decision = look.body["analysis"]["decision"]
        for arm, figures in look.body["analysis"]["arms"].items():
            verdict, reasons = decision["verdicts"].get(arm), " ".join(decision["reasons"])[:_LONGEST_CELL]
            yield [decision["look"], look.time, arm, *map(figures.get, _LOOK_FIGURES), verdict, reasons]


def _design_rows(history: History) -> Iterator[Row]:
    yield ["entry", "file", "line"]
    for milestone in (milestone for milestone in history.milestones if "protocol" in milestone.body):
        stored = milestone.protocol.stored
        files = {"design": stored["text"]} | {
            code["source"]: code["text"] for code in stored["code"].values()
        }
        for name, text in files.items():
            yield from ([milestone.number, name, *_pieces(line)] for line in text.splitlines())


def _entry_rows(entries: Iterable[Entry]) -> Iterator[Row]:
    yield ["number", "time", "kind", "participant", "topic", "reason", "digest", "body"]
    for entry in entries:
        yield [*entry[:5], entry.body.get("reason"), entry.digest, *_pieces(entry.text)]


def _pieces(text: str) -> list[str]:
    """Text that is too long for one cell runs on in the next."""
    return [text[start : start + _LONGEST_CELL] for start in range(0, len(text), _LONGEST_CELL)]
