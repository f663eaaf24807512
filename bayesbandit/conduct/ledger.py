"""An append-only chain of entries in one SQLite file. docs/ledger.md describes the format."""

import hashlib
import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from bayesbandit.core.errors import BayesBanditError, InputError

type Body = dict[str, Any]

FORMAT = 1
_APPLICATION = int.from_bytes(b"bbTL")
_SECONDS_TO_WAIT = 60
# A long read would keep others from enrolling, so the chain is read in pieces.
_ROWS_READ_AT_ONCE = 5000
_COLUMNS = "number, time, kind, participant, topic, body, digest"
_SCHEMA = (
    "CREATE TABLE entries (number INTEGER PRIMARY KEY, time TEXT NOT NULL, kind TEXT NOT NULL, "
    "participant TEXT, topic TEXT, body TEXT NOT NULL, digest TEXT NOT NULL)",
    "CREATE TABLE head (number INTEGER NOT NULL, digest TEXT NOT NULL)",
    "CREATE INDEX by_kind ON entries (kind)",
    "CREATE INDEX by_participant ON entries (participant) WHERE participant IS NOT NULL",
    "CREATE INDEX by_topic ON entries (topic) WHERE topic IS NOT NULL",
)


class LedgerError(BayesBanditError):
    """A ledger that cannot be read or written, or is not whole."""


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
        body: Body = json.loads(self.text)
        return body


def now() -> datetime:
    return datetime.now(UTC)


def chained(previous: str, fields: tuple[Any, ...]) -> str:
    """An entry's digest, from the one before it and its own six other columns."""
    return hashlib.sha256(json.dumps([previous, *fields], default=repr).encode()).hexdigest()


def is_ledger(path: Path) -> bool:
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?immutable=1", uri=True)) as connection:
            return bool(connection.execute("PRAGMA application_id").fetchone()[0] == _APPLICATION)
    except sqlite3.Error:
        return False


@dataclass(frozen=True)
class Ledger:
    """It holds no connection, so threads and processes may share it."""

    path: Path

    @classmethod
    def create(cls, path: Path, start: Body) -> "Ledger":
        try:
            os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        except FileExistsError:
            raise InputError(
                f"{path} already exists. A ledger is never replaced: choose another name."
            ) from None
        except OSError as error:
            raise InputError(f"Cannot create {path}: {error.strerror}.") from None
        ledger = cls(path.resolve())
        try:
            with ledger._connected() as connection:
                connection.execute("BEGIN IMMEDIATE")
                connection.execute(f"PRAGMA application_id = {_APPLICATION}")
                connection.execute(f"PRAGMA user_version = {FORMAT}")
                for statement in (*_SCHEMA, "INSERT INTO head VALUES (0, '')"):
                    connection.execute(statement)
                pages = Pages(connection, path)
                pages.append("start", {"format": FORMAT, **start})
                pages.commit()
        except BaseException:
            path.unlink()
            raise
        return ledger

    @contextmanager
    def reading(self) -> Iterator["Pages"]:
        with self._connected() as connection:
            self._check_format(connection)
            yield Pages(connection, self.path)

    @contextmanager
    def writing(self) -> Iterator["Pages"]:
        """One writer at a time. What it appends is all on disk when the block ends, or none of it is."""
        with self._connected() as connection:
            connection.execute("BEGIN IMMEDIATE")
            self._check_format(connection)
            pages = Pages(connection, self.path)
            pages.check_end()
            yield pages
            pages.commit()

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        if not self.path.is_file():
            raise InputError(f"There is no ledger {self.path}. Make one with `bayesbandit trial start`.")
        try:
            address = f"{self.path.as_uri()}?mode=rw"
            with closing(
                sqlite3.connect(address, _SECONDS_TO_WAIT, isolation_level=None, uri=True)
            ) as opened:
                # With a rollback journal, a finished write is in the one file. EXTRA syncs its folder too.
                opened.execute("PRAGMA synchronous = EXTRA")
                opened.execute("PRAGMA trusted_schema = OFF")
                yield opened
        except sqlite3.Error as error:
            name = getattr(error, "sqlite_errorname", "")
            if name == "SQLITE_NOTADB":
                raise LedgerError(f"{self.path} is not a trial's ledger.") from None
            hint = " The disk may be full." if name.startswith("SQLITE_IOERR") else ""
            raise LedgerError(f"Cannot use {self.path}: {error}.{hint} Nothing was recorded.") from None

    def _check_format(self, connection: sqlite3.Connection) -> None:
        if connection.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION:
            hint = "" if self.path.stat().st_size else " It is empty: delete it, and start the trial again."
            raise LedgerError(f"{self.path} is not a trial's ledger.{hint}")
        if (version := connection.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
            raise LedgerError(
                f"{self.path} has format {version}, which is newer than this release's {FORMAT}. "
                "Upgrade bayesbandit to open it."
            )
        # Triggers and views are code, and would run as the file is used.
        defined = connection.execute("SELECT sql FROM sqlite_master WHERE substr(name, 1, 7) != 'sqlite_'")
        if {sql for (sql,) in defined} != set(_SCHEMA) or connection.execute(
            "SELECT 1 FROM sqlite_master WHERE type IN ('trigger', 'view')"
        ).fetchone():
            raise LedgerError(f"{self.path} is not whole: its tables were changed by another program.")


class Pages:
    """An open ledger. Every entry that it gives has been checked against the one before it."""

    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        self._connection, self._path = connection, path
        heads = connection.execute("SELECT number, digest FROM head").fetchall()
        if len(heads) != 1 or not isinstance(heads[0][0], int):
            raise self.broken("the record of its last entry is damaged")
        self.count: int = heads[0][0]
        self.digest: str = heads[0][1]
        self._count_on_disk = self.count

    def broken(self, problem: str) -> LedgerError:
        return LedgerError(f"{self._path} is not whole: {problem}. Restore it from a copy that verifies.")

    def append(self, kind: str, body: Body, participant: str | None = None, topic: str | None = None) -> int:
        text = json.dumps(body, separators=(",", ":"), allow_nan=False)
        fields = (self.count + 1, now().isoformat(timespec="milliseconds"), kind, participant, topic, text)
        self.count, self.digest = self.count + 1, chained(self.digest, fields)
        self._connection.execute("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?)", (*fields, self.digest))
        return self.count

    def commit(self) -> None:
        if self.count != self._count_on_disk:
            self._connection.execute("UPDATE head SET number = ?, digest = ?", (self.count, self.digest))
        self._connection.execute("COMMIT")

    def about(self, participant: str) -> list[Entry]:
        return self._select("participant = ? ORDER BY number", participant)

    def on_topic(self, topic: str) -> Entry | None:
        return next(iter(self._select("topic = ? ORDER BY number DESC LIMIT 1", topic)), None)

    def latest(self, *kinds: str) -> Entry | None:
        newest = " UNION ALL ".join(["SELECT max(number) AS n FROM entries WHERE kind = ?"] * len(kinds))
        return next(iter(self._select(f"number = (SELECT max(n) FROM ({newest}))", *kinds)), None)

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

    def _select(self, condition: str, *values: str) -> list[Entry]:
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
