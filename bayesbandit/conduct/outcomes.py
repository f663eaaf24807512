"""Recording outcomes, and the corrections and withdrawals that follow them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayesbandit.conduct.counts import Counts
from bayesbandit.conduct.enrolment import covariates_of, enrolled_in, latest_covariates, read_covariates
from bayesbandit.conduct.ledger import Body, Entry, Pages
from bayesbandit.conduct.protocol import Protocol
from bayesbandit.conduct.typed import TypedRow, id_key
from bayesbandit.core.errors import DataError, InputError
from bayesbandit.core.table import MISSING, Table, label_key
from bayesbandit.fitting.observations import outcome_columns, read_arms, read_outcomes
from bayesbandit.trial.design import Design
from bayesbandit.trial.design_data import SUPPORTS

_NON_EVENT = "non-event"
_OPPOSITES = {"1": "0", "yes": "no", "y": "n", "true": "false"}
_MEND = "If the ledger is wrong, change it with `bayesbandit trial correct` and a reason."


class Outcome(NamedTuple):
    value: float | None
    """None while it is not known. An ordinal level is its position, from 0."""
    status: float | None = None
    """For a survival time: 1 after an event, and 0 where it is censored."""

    @property
    def event(self) -> float | None:
        return self.value if self.status is None else self.status


@dataclass
class Recorded:
    """What a record changed. It says nothing by arm."""

    recorded: int = 0
    updated: int = 0
    """Censored survival times whose follow-up has gone on."""
    unchanged: int = 0
    blank: int = 0
    excluded: int = 0
    """Of participants who withdrew their data, and so not stored."""
    notes: tuple[str, ...] = ()


def outcome_of(entries: Sequence[Entry]) -> Outcome:
    """A participant's outcome, as corrected."""
    return _stated(entries)[1][-1]


def _stated(entries: Sequence[Entry]) -> tuple[list[Outcome], list[Outcome]]:
    """A participant's outcomes before the latest correction, and from it on. The last is the one in force."""
    corrected, standing = list[Outcome](), [Outcome(None)]
    for entry in entries[1:]:
        if "outcome" in (body := entry.body):
            if entry.kind == "correction":
                corrected, standing = corrected + standing, []
            standing.append(Outcome(body["outcome"], body.get("status")))
    return corrected, standing


def is_excluded(entries: Sequence[Entry]) -> bool:
    return any(entry.kind == "withdrawal" and entry.body["exclude_data"] for entry in entries)


def follows(later: Outcome, earlier: Outcome) -> bool:
    """Whether more follow-up, and no mistake, can turn the one into the other."""
    return earlier.status == 0 and (later.value or 0) >= (earlier.value or 0)


def typed_outcome(design: Design, participant: str, outcome: object, status: object) -> Table:
    survival, columns = design.outcome.kind == "survival", design.columns
    if survival and status is None and label_key(outcome) in MISSING:
        status = outcome
    if survival != (status is not None):
        raise InputError(
            "A survival time, and no other outcome, needs a status (--status): whether it ended in the event."
        )
    values = dict(zip(outcome_columns(columns, survival), (outcome, status), strict=False))
    return TypedRow.of(participant, values, columns.decimal)


def record(pages: Pages, design: Design, table: Table, ids: Sequence[str]) -> Recorded:
    """Any bad row raises, and the ledger's transaction then records nothing."""
    column = outcome_columns(design.columns, design.outcome.kind == "survival")[0]
    (outcomes, spelling), done, arms = _read(pages, design, table), Recorded(), []
    for row, (participant, outcome) in enumerate(zip(ids, outcomes, strict=True)):
        if not (entries := pages.about(id_key(participant))):
            table.refuse(row, (design.columns.id or ("id",))[0], _not_enrolled(pages, participant))
        corrected, standing = _stated(entries)
        known = standing[-1]
        arms.append(entries[0].body["arm"])
        if outcome.value is None:
            done.blank += 1
        elif is_excluded(entries):
            done.excluded += 1
        elif outcome in standing:
            done.unchanged += 1
        elif outcome in corrected and (known.value is None or follows(outcome, known)):
            table.refuse(row, column, f"this outcome of {participant!r} was removed by a correction. {_MEND}")
        elif known.value is None or follows(outcome, known):
            _append(pages, "outcome", entries, outcome, spelling)
            done.recorded += known.value is None
            done.updated += known.value is not None
        else:
            table.refuse(
                row,
                column,
                f"{participant!r} already has the outcome {_shown(design, known)}, not {_shown(design, outcome)}. "
                f"{_MEND}",
            )
    done.notes = _notes_on_arms(design, table, arms)
    return done


def correct(
    pages: Pages,
    protocol: Protocol,
    participant: str,
    table: Table | None,
    values: Mapping[str, object],
    reason: str,
) -> None:
    entries, design = _entries_of(pages, participant), protocol.design
    if table is None and not values:
        raise InputError("Say what is to be corrected: the outcome, or a covariate.")
    if is_excluded(entries):
        raise InputError(f"{participant!r} has withdrawn their data, so nothing more is recorded about them.")
    typed = TypedRow.of(participant, values, design.columns.decimal)
    # The latest participant's own slip must not set the form of its correction.
    alone = enrolled_in(pages) == 1
    [given] = read_covariates(
        typed, {name: name for name in values}, protocol, {} if alone else latest_covariates(pages)
    )
    known = covariates_of(entries)
    changed = {name: value for name, value in given.items() if known.get(name) != value}
    details: Body = {"reason": reason} | ({"covariates": changed} if changed else {})
    outcome, spelling = None, None
    if table is not None:
        [stated], spelling = _read(pages, design, table)
        outcome = None if stated == outcome_of(entries) else stated
    if outcome is None and not changed:
        raise InputError(f"The ledger already has that for {participant!r}, so there is nothing to correct.")
    _append(pages, "correction", entries, outcome, spelling, details)


def withdraw(pages: Pages, participant: str, reason: str, exclude_data: bool) -> bool:
    """Whether anything changed."""
    entries = _entries_of(pages, participant)
    if is_excluded(entries) or (not exclude_data and any(entry.kind == "withdrawal" for entry in entries)):
        return False
    _append(pages, "withdrawal", entries, None, None, {"reason": reason, "exclude_data": exclude_data})
    return True


def _append(
    pages: Pages,
    kind: str,
    entries: Sequence[Entry],
    outcome: Outcome | None,
    spelling: str | None,
    details: Body | None = None,
) -> None:
    body, topic = {"id": entries[0].body["id"], **(details or {})}, None
    if outcome is not None:
        body |= {"outcome": outcome.value} | ({} if outcome.status is None else {"status": outcome.status})
        if spelling is not None and outcome.event == 0:
            body["spelling"], topic = spelling, _NON_EVENT
    known, excluded = outcome_of(entries), is_excluded(entries)
    withdrawn = any(entry.kind == "withdrawal" for entry in entries)
    before = _counted(known, withdrawn, excluded)
    after = _counted(outcome or known, withdrawn or kind == "withdrawal", body.get("exclude_data", excluded))
    body["counts"] = Counts.latest(pages).replacing(before, after)
    pages.append(kind, body, entries[0].participant, topic)


def _counted(outcome: Outcome, withdrawn: bool, excluded: bool) -> Counts:
    known = outcome.value is not None and not excluded
    return Counts.of(known, known and outcome.event == 1, withdrawn)


def _read(pages: Pages, design: Design, table: Table) -> tuple[list[Outcome], str | None]:
    """The outcomes, and the non-event's label where the design names only the event.

    The reader then takes any one other label for it. A whole data set shows a slip as a third label, but outcomes
    that come a few at a time do not, so the ledger holds later records to the first one's label.
    """
    kind, columns = design.outcome.kind, design.columns
    unnamed, survival = bool(columns.event and not columns.non_event), kind == "survival"
    texts = table.text(outcome_columns(columns, survival)[-1]) if unnamed else ()
    if unnamed and (label := _non_event_label(pages, columns.event, texts)):
        columns = columns.model_copy(update={"non_event": (label,)})
    values, status = read_outcomes(table, columns, SUPPORTS[kind], design.outcome.levels, survival)
    statuses = [None] * len(values) if status is None else status.tolist()
    outcomes = [
        Outcome(None) if math.isnan(value) else Outcome(value, ended)
        for value, ended in zip(np.asarray(values, float).tolist(), statuses, strict=True)
    ]
    return outcomes, next((text for text, o in zip(texts, outcomes, strict=False) if o.event == 0), None)


def _non_event_label(pages: Pages, events: Sequence[str], texts: Sequence[str]) -> str | None:
    """The one that the ledger has had or, at first, the event's plain opposite if that is given."""
    if earlier := pages.on_topic(_NON_EVENT):
        return str(earlier.body["spelling"])
    opposite = _OPPOSITES.get(label_key(events[0]))
    return opposite if opposite and opposite in map(label_key, texts) else None


def _notes_on_arms(design: Design, table: Table, assigned: Sequence[str]) -> tuple[str, ...]:
    if isinstance(table, TypedRow) or not all(column in table for column in design.columns.arm):
        return ()
    try:
        stated = read_arms(table, design.columns, design.arms)[0]
    except DataError:
        # A blinded export has kit codes there, or nothing.
        return ()
    differing = sum(design.arms[code] != arm for code, arm in zip(stated, assigned, strict=True))
    note = f"{differing:,} of the rows name another arm than was assigned. Participants are analysed as assigned."
    return (note,) if differing else ()


def _entries_of(pages: Pages, participant: str) -> list[Entry]:
    if not (entries := pages.about(id_key(participant))):
        raise InputError(_not_enrolled(pages, participant))
    return entries


def _not_enrolled(pages: Pages, participant: str) -> str:
    bare = id_key(participant).lstrip("0")
    similar = bare if pages.about(bare) else pages.zero_padded().get(bare)
    hint = (
        f" {similar!r} is, and leading zeros are part of an id: a spreadsheet may have changed them."
        if similar
        else ""
    )
    return f"{participant!r} is not enrolled.{hint}"


def _shown(design: Design, outcome: Outcome) -> str:
    value = outcome.value or 0.0
    if design.outcome.levels:
        return repr(design.outcome.levels[int(value)])
    if design.outcome.kind == "binary":
        return "'event'" if value else "'non-event'"
    return f"{value:.15g}" + (
        "" if outcome.status is None else " (event)" if outcome.status else " (censored)"
    )
