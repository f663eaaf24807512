"""Assigning participants. It reads the shares in force, and needs neither the design's code nor a model."""

import json
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayesbandit.conduct.ledger import Body, Entry, Pages
from bayesbandit.conduct.protocol import STATE_KINDS, Protocol
from bayesbandit.conduct.typed import LONGEST_LABEL, id_key
from bayesbandit.core import numerals
from bayesbandit.core.assignment import assign, block_chances
from bayesbandit.core.errors import DataError, InputError, listed, suggest
from bayesbandit.core.seeds import Purpose
from bayesbandit.core.table import MISSING, Table, label_key
from bayesbandit.core.table_files import cell_text

_LAST_LOOK = 6
"""`Stop.MAX_SIZE`, as ledgers store it."""


@dataclass(frozen=True)
class Enrolment:
    """All that the person who enrols may know."""

    id: str
    arm: str
    new: bool
    """False where the id was enrolled before, and has kept its arm."""
    notes: tuple[str, ...] = ()


class Applicant(NamedTuple):
    id: str
    covariates: dict[str, str]
    basket: str | None = None


class Desk:
    """Enrols participants one after another, while it holds the ledger's lock."""

    def __init__(self, pages: Pages, protocol: Protocol) -> None:
        self._pages, self._protocol = pages, protocol
        self._state, self._rehearsal = (
            pages.last(*STATE_KINDS).body["state"],
            pages.last("start").body["rehearsal"],
        )
        self._enrolled = enrolled_in(pages)

    def enrol(self, applicant: Applicant) -> Enrolment:
        key, stored = id_key(applicant.id), self._protocol.stored
        if earlier := self._pages.about(key):
            return _as_before(earlier, applicant)
        if refusal := closed_because(self._state, self._enrolled, stored["size"]):
            raise InputError(f"{applicant.id!r} cannot be enrolled: {refusal}")
        if key.count("/") + 1 < len(parts := stored["settings"]["columns"]["id"] or ()):
            raise InputError(f"This design's ids have the form {'/'.join(parts)}, unlike {applicant.id!r}.")
        if absent := [name for name in self._protocol.covariates if name not in applicant.covariates]:
            raise InputError(
                f"Participant {applicant.id!r} needs {listed(absent)}, as in --with {absent[0]}=VALUE."
            )
        body: Body = {"id": applicant.id, "serial": self._enrolled + 1, "period": self._state["looks_taken"]}
        body["covariates"], stratum, notes = applicant.covariates, None, []
        if stored["baskets"]:
            body["arm"] = self._basket(applicant)
        elif applicant.basket is not None:
            raise InputError("This design randomises its participants, so none comes with a basket.")
        else:
            stratum = stratum_of(stored, applicant.covariates)
            last = self._pages.on_topic(stratum) if stratum else None
            body |= assignment(stored, self._state["shares"], last and last.body["block"], self._uniform())
            if stored["strata"] and last is None:
                labels = ", ".join(f"{name} = {applicant.covariates[name]}" for name in stored["strata"])
                notes.append(f"This is the first participant of the stratum {labels}. Check its spelling.")
        self._pages.append("enrolment", body, key, stratum)
        self._enrolled += 1
        return Enrolment(applicant.id, body["arm"], True, tuple(notes))

    def _uniform(self) -> float:
        if self._rehearsal:
            return rehearsal_uniform(self._rehearsal, self._enrolled)
        return (secrets.randbits(52) + 0.5) / 2**52

    def _basket(self, applicant: Applicant) -> str:
        arms = self._protocol.arms
        if applicant.basket is None and len(arms) > 1:
            raise InputError(
                f"In a basket trial, {applicant.id!r} needs a basket (--basket NAME): one of {listed(arms)}. "
                "To randomise among them instead, give the design an allocation rule."
            )
        keys, basket = [label_key(arm) for arm in arms], applicant.basket or arms[0]
        if label_key(basket) not in keys:
            raise InputError(f"{applicant.id!r}: there is no basket {basket!r}. {suggest(basket, arms)}")
        if not self._state["active"][index := keys.index(label_key(basket))]:
            raise InputError(f"{applicant.id!r} cannot be enrolled: the basket {arms[index]!r} has closed.")
        return arms[index]


def enrolled_in(pages: Pages) -> int:
    return int(last.body["serial"]) if (last := pages.latest("enrolment")) else 0


def assignment(protocol: Body, shares: Sequence[float], block: Body | None, uniform: float) -> Body:
    """The arm for this uniform number, the probabilities that it had, and its stratum's block afterwards."""
    share, size = np.array(shares), protocol["blocks"]
    chances, owed, placed = share.copy(), np.zeros(len(share)), block["placed"] if block else 0
    if size:
        if block:
            owed[: len(block["owed"])] = block["owed"]
        block_chances(share, owed, size - placed, chances)
    arm = int(assign(chances[None], np.array([[uniform]]))[0, 0])
    made: Body = {"arm": protocol["arms"][arm], "probabilities": chances.tolist(), "uniform": uniform}
    if size:
        owed += share
        owed[arm] -= 1
        made["block"] = {"owed": owed.tolist(), "placed": (placed + 1) % size}
    return made


def stratum_of(protocol: Body, covariates: Mapping[str, str]) -> str | None:
    """Blocks start afresh when an amendment changes their size or their strata."""
    if not protocol["blocks"]:
        return None
    return json.dumps(
        [protocol["blocks"], {name: id_key(label_key(covariates[name])) for name in protocol["strata"]}]
    )


def rehearsal_uniform(rehearsal: Body, participant: int) -> float:
    """The number that assigns this participant of the simulated trial: `Streams`, without waiting for Numba."""
    counter = ((rehearsal["replicate"] << 192 | participant // 4 << 64) - 1) % 2**256
    words = np.random.Philox(key=rehearsal["seed"] | Purpose.ASSIGNMENT << 64, counter=counter).random_raw(4)
    return ((int(words[participant % 4]) >> 12) + 0.5) / 2**52


def closed_because(state: Body, enrolled: int, size: int) -> str | None:
    """Why nobody more may be enrolled, in words that give away no result."""
    look = state["looks_taken"]
    if state.get("by_committee"):
        return "the committee has stopped the trial."
    if state["stop"] == _LAST_LOOK:
        return f"the trial has stopped, having had its last look (look {look})."
    if state["stop"]:
        return f"the trial has stopped, because a stopping rule was met at look {look}."
    return f"the trial has reached its maximum of {size:,} participants." if enrolled >= size else None


def covariates_of(entries: Sequence[Entry]) -> dict[str, str]:
    """A participant's covariates, as corrected."""
    return {name: value for entry in entries for name, value in entry.body.get("covariates", {}).items()}


def read_covariates(
    table: Table, columns: Mapping[str, str], protocol: Protocol, like: Mapping[str, str]
) -> list[dict[str, str]]:
    """Each row's covariates as text, with numbers in one spelling. `like` holds an earlier participant's."""
    texts: dict[str, Sequence[str]] = {}
    for name, column in columns.items():
        if name not in protocol.covariates:
            raise DataError(
                f"The design has no stratum or covariate {name!r}. {suggest(name, protocol.covariates)}"
            )
        kind, texts[name] = protocol.covariates[name], table.text(column)
        numeric = kind == "number"
        if kind == "either":
            numeric = numerals.is_number(like[name]) if name in like else table.is_numeric(column)
        for row, text in enumerate(texts[name]):
            if text.lower() in MISSING or len(text) > LONGEST_LABEL:
                table.refuse(row, column, f"it needs a value, of at most {LONGEST_LABEL} characters.")
            if kind == "either" and not numeric and numerals.is_number(text):
                table.refuse(row, column, f"{text!r} is a number, and other participants have labels.")
        if numeric:
            texts[name] = [cell_text(value) for value in table.numbers(column).tolist()]
    return [{name: values[row] for name, values in texts.items()} for row in range(len(table))]


def latest_covariates(pages: Pages) -> dict[str, str]:
    last = pages.latest("enrolment")
    return covariates_of(pages.about(last.participant)) if last and last.participant else {}


def _as_before(entries: Sequence[Entry], applicant: Applicant) -> Enrolment:
    first, known = entries[0].body, covariates_of(entries)
    notes = [
        f"The ledger has {name} = {known[name]}, not {value}, and keeps it. Check that this is the same person."
        for name, value in applicant.covariates.items()
        if name in known and label_key(known[name]) != label_key(value)
    ]
    if applicant.basket is not None and label_key(applicant.basket) != label_key(first["arm"]):
        notes.append(f"The ledger has this id in {first['arm']}, and keeps it there.")
    if any(entry.kind == "withdrawal" for entry in entries):
        notes.append("This participant has withdrawn.")
    return Enrolment(first["id"], first["arm"], False, tuple(notes))
