"""An append-only chain of entries in one SQLite file. docs/ledger.md describes the format."""

import functools
import hashlib
import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from bayesbandit.conduct import database
from bayesbandit.conduct.database import LedgerError

type Body = dict[str, Any]

# A long read would keep others from enrolling, so the chain is read in pieces.
_ROWS_READ_AT_ONCE = 5000
_COLUMNS = "number, time, kind, participant, topic, body, digest"
# Every write reads the same few entries again.
_parsed = functools.lru_cache(16)(json.loads)
_compact = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode
_for_digest = json.JSONEncoder(default=repr).encode


class Entry(NamedTuple):
    number: int
    time: str
    kind: str
    participant: str | None
    """The id in the form in which ids are compared."""
    topic: str | None
    """What else the entry is looked up by, such as its stratum."""
    text: str
    digest: str

    @property
    def body(self) -> Body:
        """It may be shared, so leave it as it is."""
        body: Body = _parsed(self.text)
        return body


def now() -> datetime:
    return datetime.now(UTC)


def chained(previous: str, fields: tuple[Any, ...]) -> str:
    """An entry's digest, from the one before it and its own six other columns."""
    return hashlib.sha256(_for_digest([previous, *fields]).encode()).hexdigest()


class Ledger:
    """Threads may share it, and any number of processes may have one for the same file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._writer: database.Writer | None = None
        self._written: Pages | None = None

    @staticmethod
    def create(path: Path, start: Body) -> None:
        with database.creating(path) as connection:
            pages = Pages(connection, path)
            pages.append("start", {"format": database.FORMAT, **start})
            pages.mark_end()

    @contextmanager
    def reading(self) -> Iterator["Pages"]:
        with database.reading(self.path) as connection:
            yield Pages(connection, self.path)

    @contextmanager
    def writing(self) -> Iterator["Pages"]:
        """One writer at a time. What it appends is all on disk when the block ends, or none of it is."""
        if (writer := self._writer) is None or not writer.is_current:
            writer = self._writer = database.Writer(self.path)
        with writer.transaction() as connection:
            pages = self._written = Pages(connection, self.path, self._written)
            pages.check_end()
            yield pages
            pages.mark_end()


class Pages:
    """An open ledger. Every entry that it gives has been checked against the one before it."""

    def __init__(self, connection: sqlite3.Connection, path: Path, earlier: "Pages | None" = None) -> None:
        self._connection, self._path = connection, path
        heads = connection.execute("SELECT number, digest FROM head").fetchall()
        if len(heads) != 1 or not isinstance(heads[0][0], int):
            raise self.broken("the record of its last entry is damaged")
        self.count: int = heads[0][0]
        self.digest: str = heads[0][1]
        self._count_on_disk = self.count
        # What was looked up before still holds if the chain ends as it did then.
        self._latest: dict[str, Entry | None] = (
            earlier._latest if earlier and earlier.digest == self.digest else {}
        )

    def broken(self, problem: str) -> LedgerError:
        return LedgerError(f"{self._path} is not whole: {problem}. Restore it from a copy that verifies.")

    def append(self, kind: str, body: Body, participant: str | None = None, topic: str | None = None) -> int:
        text = _compact(body)
        fields = (self.count + 1, now().isoformat(timespec="milliseconds"), kind, participant, topic, text)
        self.count, self.digest = self.count + 1, chained(self.digest, fields)
        self._connection.execute("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?)", (*fields, self.digest))
        self._latest[kind] = Entry(*fields, self.digest)
        return self.count

    def mark_end(self) -> None:
        if self.count != self._count_on_disk:
            self._connection.execute("UPDATE head SET number = ?, digest = ?", (self.count, self.digest))

    def about(self, participant: str) -> list[Entry]:
        return self._select("participant = ? ORDER BY number", participant)

    def on_topic(self, topic: str) -> Entry | None:
        return next(iter(self._select("topic = ? ORDER BY number DESC LIMIT 1", topic)), None)

    def latest(self, *kinds: str) -> Entry | None:
        for kind in kinds:
            if kind not in self._latest:
                found = self._select(
                    "kind = ? AND number <= ? ORDER BY number DESC LIMIT 1", kind, self.count
                )
                self._latest[kind] = found[0] if found else None
        return max(filter(None, map(self._latest.get, kinds)), default=None)

    def zero_padded(self) -> dict[str, str]:
        """The participants whose ids start with 0, by the rest of the id."""
        query = "SELECT DISTINCT participant FROM entries WHERE participant >= '0' AND participant < '1'"
        return {key.lstrip("0"): key for (key,) in self._connection.execute(query).fetchall()}

    def last(self, *kinds: str) -> Entry:
        """The latest entry of kinds among which is "start", so that there must be one."""
        if (entry := self.latest(*kinds)) is None:
            raise self.broken("its first entry is missing")
        return entry

    def since(self, number: int = 0, digest: str = "") -> Iterator[Entry]:
        """The chain after the entry with this number and digest."""
        query = f"SELECT {_COLUMNS} FROM entries WHERE number > ? AND number <= ? ORDER BY number LIMIT ?"
        while rows := self._connection.execute(query, (number, self.count, _ROWS_READ_AT_ONCE)).fetchall():
            for row in rows:
                if row[0] != number + 1:
                    raise self.broken(f"entry {number + 1} is missing")
                entry = self._checked(row, digest)
                number, digest = entry.number, entry.digest
                yield entry
        if (number, digest) != (self.count, self.digest):
            raise self.broken(f"it should end at entry {self.count}, and does not")
        self.check_end()

    def check_end(self) -> None:
        query = """SELECT (SELECT min(number) FROM entries) = 1 AND (number, digest) =
            (SELECT number, digest FROM entries ORDER BY number DESC LIMIT 1) FROM head"""
        if not self._connection.execute(query).fetchone()[0]:
            raise self.broken(f"it should run from entry 1 to entry {self.count}, and does not")

    def check_storage(self) -> None:
        """Enrolment trusts the indices, which the chain does not cover."""
        if (found := self._connection.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
            raise self.broken(f"SQLite finds the file damaged ({found})")

    def _select(self, condition: str, *values: str | int) -> list[Entry]:
        previous = "SELECT digest FROM entries AS earlier WHERE earlier.number = entries.number - 1"
        query = f"SELECT {_COLUMNS}, ({previous}) FROM entries WHERE {condition}"
        return [
            self._checked(row[:-1], row[-1] or "")
            for row in self._connection.execute(query, values).fetchall()
        ]

    def _checked(self, row: tuple[Any, ...], previous: str) -> Entry:
        if chained(previous, row[:-1]) != row[-1]:
            raise self.broken(f"entry {row[0]} was changed or moved, or the one before it was")
        return Entry(*row)
