"""The options of commands that simulate, and the runner that they describe."""

import hashlib
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from bayesbandit.core.runner import Runner

Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")
]
CheckpointFolder = Annotated[
    Path | None,
    typer.Option(
        "--checkpoint", metavar="FOLDER", help="Keep finished chunks here, to resume or extend the run."
    ),
]

_SECONDS_BEFORE_KEEPING = 15.0
_SECONDS_BEFORE_ABANDONED = 30 * 24 * 3600


@contextmanager
def running(
    seed: int | None, workers: int | None, scheduler: str | None, checkpoint: Path | None
) -> Iterator[tuple[int, "Runner"]]:
    """Gives the seed and the runner.

    Without a folder of the user's, a long run keeps its chunks in the user's cache until it ends, so that the
    same command resumes it.
    """
    from bayesbandit.core.checkpoints import Checkpoint
    from bayesbandit.core.runner import Runner
    from bayesbandit.core.seeds import resolve_seed

    store = (
        Checkpoint(checkpoint)
        if checkpoint
        else Checkpoint(_cache_folder(), _SECONDS_BEFORE_KEEPING, optional=True)
    )
    store.seed = resolve_seed(store.noted_seed() if seed is None else seed)
    if not checkpoint and store.folder.is_dir():
        print("Resuming the run that this command left unfinished.", file=sys.stderr)
    try:
        yield store.seed, Runner(workers, scheduler=scheduler, checkpoint=store)
    except KeyboardInterrupt:
        if store.folder.is_dir():
            print("Interrupted. Run the same command again to resume.", file=sys.stderr)
        raise
    if not checkpoint:
        shutil.rmtree(store.folder, ignore_errors=True)
        for other in store.folder.parent.glob("*"):
            with suppress(OSError):
                if time.time() - other.stat().st_mtime > _SECONDS_BEFORE_ABANDONED:
                    shutil.rmtree(other)


def _cache_folder() -> Path:
    from platformdirs import user_cache_path

    command = hashlib.sha256(repr((Path.cwd(), sys.argv[1:])).encode()).hexdigest()[:24]
    return user_cache_path("bayesbandit") / "runs" / command
