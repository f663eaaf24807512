"""Finished chunks on disk, filed under a fingerprint of everything that their figures depend on."""

import contextlib
import os
import pickle
import secrets
import time
import zipfile
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from bayesbandit.core.errors import InputError
from bayesbandit.core.files import replacing
from bayesbandit.core.fingerprints import fingerprint
from bayesbandit.core.runner import Arrays, Chunk, Job

FORMAT = 1


@dataclass
class Checkpoint:
    """A folder of chunks. Nothing is written until the run has lasted `after_seconds`."""

    folder: Path
    after_seconds: float = 0.0
    seed: int | None = None
    """Noted in the folder, for a run whose seed was not the user's choice."""
    optional: bool = False
    """Whether the run goes on without it when it cannot be written."""
    started: float = field(default_factory=time.monotonic)

    def noted_seed(self) -> int | None:
        with contextlib.suppress(OSError, ValueError):
            return int((self.folder / "seed").read_text())
        return None

    def prepare(self, inner: Path) -> None:
        try:
            inner.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot keep chunks in {self.folder}: {error.strerror}.") from None
        if self.seed is not None and self.seed != self.noted_seed():
            with replacing(self.folder / "seed") as file:
                file.write(str(self.seed).encode())


class Shelf:
    """One job's chunks."""

    def __init__(self, checkpoint: str | os.PathLike[str] | Checkpoint, job: Job) -> None:
        self._checkpoint = checkpoint if isinstance(checkpoint, Checkpoint) else Checkpoint(Path(checkpoint))
        self._job = job
        self._waiting: dict[Chunk, Arrays] = {}
        # Taken before the job runs, and before the user has had time to edit a file that it has loaded.
        try:
            name = fingerprint(job)
        except (pickle.PicklingError, TypeError, ValueError, RecursionError) as error:
            if not self._checkpoint.optional:
                raise InputError(
                    f"{job.label} cannot have a checkpoint, as it cannot be pickled: {error}"
                ) from None
            name = secrets.token_hex(16)
        self._folder = self._checkpoint.folder / f"{FORMAT}-{name}"

    def load(self, chunks: list[Chunk]) -> dict[Chunk, Arrays]:
        """The chunks that are there. One is run again, and all are discarded unless it comes out the same.

        That catches what no fingerprint can see, such as a change in a module that the user's model imports.
        """
        stored = {path.name for path in self._folder.glob("*.npz")}
        found = {
            c: arrays for c in chunks if self._name(c) in stored and (arrays := self._read(c)) is not None
        }
        if found:
            probe = min(found)
            fresh = self._job.run(*probe)
            if _same(fresh, found[probe]):
                return found
        for name in stored:
            (self._folder / name).unlink(missing_ok=True)
        return {}

    def keep(self, chunk: Chunk, arrays: Arrays) -> None:
        self._waiting[chunk] = arrays
        if time.monotonic() - self._checkpoint.started >= self._checkpoint.after_seconds:
            waiting, self._waiting = self._waiting, {}
            with contextlib.suppress(*[InputError] if self._checkpoint.optional else []):
                self._checkpoint.prepare(self._folder)
                for each, values in waiting.items():
                    with replacing(self._folder / self._name(each)) as file:
                        np.savez(file, allow_pickle=False, **values)

    def _read(self, chunk: Chunk) -> Arrays | None:
        try:
            with np.load(self._folder / self._name(chunk), allow_pickle=False) as stored:
                return dict(stored)
        except (OSError, ValueError, EOFError, zipfile.BadZipFile):
            return None

    @staticmethod
    def _name(chunk: Chunk) -> str:
        return f"{chunk[0]}+{chunk[1]}.npz"


def _same(left: Arrays, right: Arrays) -> bool:
    return left.keys() == right.keys() and all(
        np.array_equal(left[k], right[k], equal_nan=True) for k in left
    )
