"""The SQLite file under a ledger: its tables, its connections and their errors.

It uses a rollback journal and not a write-ahead log, so that whatever has been acknowledged is in the one file.
"""

import os
import sqlite3
import threading
import weakref
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from bayesbandit.core.errors import BayesBanditError, InputError

FORMAT = 1
_APPLICATION = int.from_bytes(b"bbTL")
_SECONDS_TO_WAIT = 60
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


@contextmanager
def creating(path: Path) -> Iterator[sqlite3.Connection]:
    """A new file that only its owner may read, in the transaction that makes its tables."""
    try:
        os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
    except FileExistsError:
        raise InputError(f"{path} already exists. A ledger is never replaced: choose another name.") from None
    except OSError as error:
        raise InputError(f"Cannot create {path}: {error.strerror}.") from None
    try:
        with _explained(path), closing(_connect(path.resolve())) as connection:
            marks = f"PRAGMA application_id = {_APPLICATION}", f"PRAGMA user_version = {FORMAT}"
            for statement in ("BEGIN IMMEDIATE", *marks, *_SCHEMA, "INSERT INTO head VALUES (0, '')"):
                connection.execute(statement)
            yield connection
            connection.execute("COMMIT")
    except BaseException:
        path.unlink()
        raise


@contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    with _explained(path), closing(_connect(path)) as connection:
        _check_format(connection, path)
        yield connection


class Writer:
    """Keeps its connection and its journal file between writes: making them anew costs several times the write."""

    def __init__(self, path: Path) -> None:
        self._path, self._lock, self._identity = path, threading.Lock(), _identity(path)
        self._checked_at: int | None = None
        with _explained(path):
            self._connection = _connect(path)
            weakref.finalize(self, _close, self._connection, path, self._identity)
            self._connection.execute("PRAGMA journal_mode = PERSIST")

    @property
    def is_current(self) -> bool:
        """False after a fork, and once another file has taken the ledger's place."""
        return self._identity == _identity(self._path)

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock, _explained(self._path), self._connection as connection:
            connection.execute("BEGIN IMMEDIATE")
            # The version moves only when another connection has written.
            if (version := connection.execute("PRAGMA data_version").fetchone()[0]) != self._checked_at:
                _check_format(connection, self._path)
                self._checked_at = version
            yield connection


def is_ledger(path: Path) -> bool:
    try:
        with closing(_connect(path.resolve())) as connection:
            return bool(connection.execute("PRAGMA application_id").fetchone()[0] == _APPLICATION)
    except sqlite3.Error as error:
        return error.sqlite_errorname != "SQLITE_NOTADB" and os.access(path, os.R_OK)


def _connect(path: Path) -> sqlite3.Connection:
    if not path.is_file():
        raise InputError(f"There is no ledger {path}. Make one with `bayesbandit trial start`.")
    address = f"{path.as_uri()}?mode=rw"
    connection = sqlite3.connect(
        address, _SECONDS_TO_WAIT, isolation_level=None, check_same_thread=False, uri=True
    )
    try:
        for setting in ("trusted_schema = OFF", "synchronous = EXTRA", "fullfsync = ON"):
            connection.execute(f"PRAGMA {setting}")
    except sqlite3.Error:
        connection.close()
        raise
    return connection


def _identity(path: Path) -> tuple[int, ...] | None:
    try:
        found = path.stat()
    except OSError:
        return None
    return os.getpid(), found.st_dev, found.st_ino


def _close(connection: sqlite3.Connection, path: Path, identity: tuple[int, ...] | None) -> None:
    """Takes the idle journal file away, unless someone else is using it."""
    with closing(connection), suppress(sqlite3.Error):
        if identity == _identity(path):
            connection.execute("PRAGMA busy_timeout = 0")
            connection.execute("PRAGMA journal_mode = DELETE")


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        name = getattr(error, "sqlite_errorname", "")
        if name == "SQLITE_NOTADB":
            raise LedgerError(f"{path} is not a trial's ledger.") from None
        hint = " The disk may be full." if name.startswith(("SQLITE_IOERR", "SQLITE_CANTOPEN")) else ""
        hint = " Only its owner may use it." if not os.access(path, os.R_OK) else hint
        raise LedgerError(f"Cannot use {path}: {error}.{hint} Nothing was recorded.") from None


def _check_format(connection: sqlite3.Connection, path: Path) -> None:
    if connection.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION:
        hint = "" if path.stat().st_size else " It is empty: delete it, and start the trial again."
        raise LedgerError(f"{path} is not a trial's ledger.{hint}")
    if (version := connection.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
        raise LedgerError(
            f"{path} has format {version}, which is newer than this release's {FORMAT}. Upgrade bayesbandit to open it."
        )
    # Triggers and views are code, and would run as the file is used. SQLite may add tables of statistics.
    query = "SELECT sql FROM sqlite_master WHERE type != 'table' OR substr(name, 1, 7) != 'sqlite_'"
    if {sql for (sql,) in connection.execute(query).fetchall()} != set(_SCHEMA):
        raise LedgerError(f"{path} is not whole: its tables were changed by another program.")
