"""Running replicates in chunks: on all cores or on a Dask cluster, keeping finished chunks where asked."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from bayesbandit.core.checks import check_count

if TYPE_CHECKING:
    from bayesbandit.core.checkpoints import Checkpoint

type Arrays = dict[str, NDArray[Any]]
type Chunk = tuple[int, int]
"""The first replicate, and how many."""

MOST_REPLICATES = 100_000_000


class Job(Protocol):
    """A picklable specification of some replicates' work. It holds no compiled function."""

    @property
    def label(self) -> str: ...

    @property
    def chunk_size(self) -> int:
        """Replicates in a chunk. It never depends on the workers, so neither do the figures."""

    @property
    def compiles(self) -> bool:
        """Whether each new process would spend long compiling."""

    def run(self, first: int, count: int) -> Arrays:
        """Named arrays for replicates `first` to `first + count`, to be joined along their first axis."""


@dataclass(frozen=True)
class Runner:
    """Where and how jobs run. None of this changes their figures."""

    workers: int | None = None
    """Cores to use on this machine; all by default."""
    progress: bool = True
    """Show a bar on standard error, where that is a terminal or a notebook."""
    scheduler: Any = None
    """A Dask client, or a scheduler's address."""
    checkpoint: "str | os.PathLike[str] | Checkpoint | None" = None
    """A folder in which finished chunks are kept, so that a run can be resumed or extended."""

    def run(self, jobs: Sequence[Job], replicates: int) -> list[Arrays]:
        check_count("replicates", replicates, MOST_REPLICATES)
        if self.workers is not None:
            check_count("workers", self.workers, 1024)
        with self._progress_bar(len(jobs) * replicates) as advance:
            return [self._run(job, replicates, advance) for job in jobs]

    def _run(self, job: Job, replicates: int, advance: Callable[[str, int], None]) -> Arrays:
        from bayesbandit.core import workers

        size = job.chunk_size
        chunks = [(first, min(size, replicates - first)) for first in range(0, replicates, size)]
        advance(job.label, 0)
        done: dict[Chunk, Arrays] = {}
        shelf = None
        if self.checkpoint is not None:
            from bayesbandit.core.checkpoints import Shelf

            shelf = Shelf(self.checkpoint, job)
            done = shelf.load(chunks)
            advance(job.label, sum(count for _, count in done))
        left = [chunk for chunk in chunks if chunk not in done]
        with workers.running(job, left, self.workers, self.scheduler) as results:
            for chunk, arrays in results:
                done[chunk] = arrays
                if shelf:
                    shelf.keep(chunk, arrays)
                advance(job.label, chunk[1])
        # Popping frees each array's parts as soon as it is joined.
        parts = [dict(done.pop(chunk)) for chunk in chunks]
        return {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}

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
