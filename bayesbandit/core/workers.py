"""Handing a job's chunks to threads, spawned processes or Dask workers."""

import functools
import pickle
import time
from collections.abc import Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import closing, contextmanager
from importlib import metadata
from typing import Any

from bayesbandit.core.errors import BayesBanditError, InputError
from bayesbandit.core.runner import Arrays, Chunk, Job

type Results = Generator[tuple[Chunk, Arrays]]

# Threads start at once, but wait for the interpreter between kernels. Processes must import, and perhaps compile,
# so they take over only where that waiting would add up to more than this.
_SECONDS_WORTH_PROCESSES = 6.0
_SECONDS_WORTH_COMPILING_AGAIN = 120.0
# They also multiply the memory, which a small gain does not repay.
_IDLE_WORTH_PROCESSES = 0.5
_SECONDS_TO_CONNECT = 10
_SECONDS_TO_FETCH = 3


def running(job: Job, chunks: list[Chunk], workers: int | None, scheduler: Any) -> closing[Results]:
    """Chunks as they finish. Leaving the context cancels the rest."""
    return closing(_here(job, chunks, workers) if scheduler is None else _on_cluster(job, chunks, scheduler))


def _here(job: Job, chunks: list[Chunk], workers: int | None) -> Results:
    if workers == 1 or len(chunks) < 2:
        yield from ((chunk, job.run(*chunk)) for chunk in chunks)
        return
    from joblib import cpu_count

    workers, rest, packed = workers or cpu_count(), [], None
    worth = _SECONDS_WORTH_COMPILING_AGAIN if job.compiles else _SECONDS_WORTH_PROCESSES
    with ThreadPoolExecutor(workers) as threads:
        futures = {threads.submit(job.run, *chunk): chunk for chunk in chunks}
        try:
            for done, future in enumerate(as_completed(futures), start=1):
                yield futures.pop(future), future.result()
                # The first round of chunks compiles. The next two show how long the threads stand idle.
                if done == workers:
                    started, used = time.perf_counter(), time.process_time()
                elif done == 3 * workers:
                    busy = (time.process_time() - used) / workers
                    idle = time.perf_counter() - started - busy
                    pays = idle > _IDLE_WORTH_PROCESSES * busy and idle * len(futures) / (2 * workers) > worth
                    if pays and (packed := _try_packing(job)):
                        rest = [futures.pop(waiting) for waiting in list(futures) if waiting.cancel()]
                        break
            yield from _collect(futures)
        finally:
            threads.shutdown(cancel_futures=True)
    if not (rest and packed):
        return
    # Unlike multiprocessing, loky spawns without running the user's script again.
    from joblib.externals.loky import get_reusable_executor

    processes = get_reusable_executor(workers, env={"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"})
    yield from _collect({processes.submit(_run_packed, packed, chunk): chunk for chunk in rest})


def _collect(futures: dict[Future[Arrays], Chunk]) -> Results:
    try:
        for future in as_completed(futures):
            yield futures.pop(future), future.result()
    finally:
        for future in futures:
            future.cancel()


def _on_cluster(job: Job, chunks: list[Chunk], scheduler: Any) -> Results:
    with _client(scheduler) as client:
        import distributed

        if (packed := _try_packing(job)) is None:
            raise InputError(
                f"{job.label} holds something that cannot be pickled, so it cannot go to a cluster."
            )
        # As a task's result, rather than scattered, the job outlives any worker that holds it.
        shared = client.submit(bytes, packed, pure=False)
        futures: dict[Any, Chunk] = {}
        finished, patience = distributed.as_completed(loop=client.loop), _SECONDS_TO_FETCH

        def submit(chunk: Chunk) -> None:
            futures[future := client.submit(_run_packed, shared, chunk, pure=False)] = chunk
            finished.add(future)

        try:
            for chunk in chunks:
                submit(chunk)
            for future in finished:
                chunk = futures.pop(future)
                try:
                    arrays = future.result(timeout=patience)
                except TimeoutError:
                    # Fetching from a worker that has just died can stall for minutes. Computing again is quicker.
                    submit(chunk)
                    patience *= 2
                else:
                    yield chunk, arrays
                future.release()
        except (distributed.KilledWorker, distributed.CancelledError) as error:
            raise BayesBanditError(f"The cluster could not finish {job.label}: {error}") from None
        finally:
            if futures and client.status == "running":
                client.cancel(list(futures))


@contextmanager
def _client(scheduler: Any) -> Iterator[Any]:
    try:
        import distributed
    except ImportError:
        raise InputError(
            'Running on a cluster needs Dask. In the checkout, run: pip install ".[dask]"'
        ) from None
    if isinstance(scheduler, distributed.Client):
        yield scheduler
        return
    try:
        client = distributed.Client(scheduler, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler}: {error}") from None
    with client:
        yield client


def _try_packing(job: Job) -> bytes | None:
    import cloudpickle

    try:
        return pickle.dumps((metadata.version("bayesbandit"), cloudpickle.dumps(job)))
    except (pickle.PicklingError, TypeError):
        return None


def _run_packed(packed: bytes, chunk: Chunk) -> Arrays:
    return _unpack(packed).run(*chunk)


@functools.lru_cache(maxsize=4)
def _unpack(packed: bytes) -> Job:
    """Once for each worker, so that what a job compiles serves all its chunks."""
    version, job = pickle.loads(packed)
    if version != (own := metadata.version("bayesbandit")):
        raise InputError(
            f"A worker has bayesbandit {own}, and this machine {version}. Install one version on all."
        )
    unpacked: Job = pickle.loads(job)
    return unpacked
