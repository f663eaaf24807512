"""Running replicates in chunks on all cores."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from bayesbandit.core.errors import InputError

type Arrays = dict[str, NDArray[Any]]

MOST_REPLICATES = 100_000_000
# Starting processes takes about two seconds. Threads start at once, but share the interpreter between kernels.
_SECONDS_WORTH_PROCESSES = 8.0


class Job(Protocol):
    """A picklable specification of some replicates' work. It holds no compiled function."""

    @property
    def label(self) -> str: ...

    @property
    def chunk_size(self) -> int:
        """Replicates in a chunk. It never depends on the workers, so neither do the figures."""

    @property
    def compiles(self) -> bool:
        """Whether each new process would spend long compiling, so that threads serve better."""

    def run(self, first: int, count: int) -> Arrays:
        """Named arrays for replicates `first` to `first + count`, to be joined along their first axis."""


@dataclass(frozen=True)
class Runner:
    """Where and how visibly jobs run. `workers` is all cores by default; progress goes to standard error."""

    workers: int | None = None
    progress: bool = True

    def run(self, jobs: Sequence[Job], replicates: int) -> list[Arrays]:
        check_count("replicates", replicates, MOST_REPLICATES)
        if self.workers is not None:
            check_count("workers", self.workers, 1024)
        with self._progress_bar(len(jobs) * replicates) as advance:
            return [_joined(self._chunks(job, replicates, advance)) for job in jobs]

    def _chunks(self, job: Job, replicates: int, advance: Callable[[str, int], None]) -> Iterator[Arrays]:
        chunks = [
            (first, min(job.chunk_size, replicates - first)) for first in range(0, replicates, job.chunk_size)
        ]
        advance(job.label, 0)
        workers = self.workers or _cores()
        # The first chunk compiles, and the second tells how long the rest will take.
        seconds = 0.0
        while chunks and (workers == 1 or chunks[0][0] < job.chunk_size * (1 if job.compiles else 2)):
            started, chunk = time.perf_counter(), chunks.pop(0)
            yield job.run(*chunk)
            seconds = time.perf_counter() - started
            advance(job.label, chunk[1])
        if chunks:
            long = seconds * len(chunks) > _SECONDS_WORTH_PROCESSES and not job.compiles
            with _pool(workers, processes=long) as pool:
                for chunk, result in zip(chunks, pool.map(job.run, *zip(*chunks, strict=True)), strict=True):
                    yield result
                    advance(job.label, chunk[1])

    @contextmanager
    def _progress_bar(self, total: int) -> Iterator[Callable[[str, int], None]]:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

        console = Console(stderr=True)
        if not (self.progress and (console.is_terminal or console.is_jupyter)):
            yield lambda label, count: None
            return
        columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
        with Progress(*columns, TimeRemainingColumn(), console=console, transient=True) as bar:
            task = bar.add_task("", total=total)
            yield lambda label, count: bar.update(task, description=label, advance=count)


def check_count(name: str, value: object, most: int, least: int = 1) -> int:
    """Refuse anything but a whole number within the limits."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise InputError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}.")
    return int(value)


def _cores() -> int:
    from joblib import cpu_count

    return int(cpu_count())


@contextmanager
def _pool(workers: int, processes: bool) -> Iterator[Executor]:
    if processes:
        # Unlike multiprocessing, loky spawns without running the user's script again.
        from joblib.externals.loky import get_reusable_executor

        yield get_reusable_executor(workers, env={"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"})
    else:
        with ThreadPoolExecutor(workers) as pool:
            yield pool


def _joined(chunks: Iterator[Arrays]) -> Arrays:
    parts = list(chunks)
    return {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}
