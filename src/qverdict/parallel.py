"""One way to spread independent tasks over local cores or a Dask cluster."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from qverdict.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")


def run_tasks(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    if_killed: Callable[[Item], Result] | None = None,
) -> Iterator[tuple[int, Result]]:
    """Yield `(index, function(items[index]))` for every item, in the order they finish.

    Args:
        function: An importable function, or a `functools.partial` of one.
        items: Its arguments.
        workers: Local processes; all cores if left out. With 1, tasks run in this process.
        scheduler: The address of a Dask scheduler, to use in place of local cores.
        if_killed: Gives the result of an item whose worker process dies, for want of memory, say.
            Left out, such a death raises.

    Raises:
        InputError: `workers` is under 1, or the scheduler cannot be used.
    """
    if scheduler is not None:
        yield from _on_cluster(function, items, scheduler, if_killed)
    elif len(items) < 2 or (count := worker_count(workers)) == 1:
        yield from enumerate(map(function, items))
    else:
        yield from _on_cores(function, items, count, if_killed)


def worker_count(workers: int | None) -> int:
    """How many processes `workers` stands for."""
    if workers is None:
        from joblib import cpu_count

        return int(cpu_count())
    if workers < 1:
        raise InputError(f"workers must be at least 1, not {workers}")
    return workers


def connect(scheduler: str) -> Any:
    """A Dask `Client` of the scheduler at this address, for the caller to close."""
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("a scheduler needs Dask: install qverdict's 'cluster' extra") from error
    try:
        return Client(scheduler, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"the Dask scheduler {scheduler} cannot be reached: {error}") from error


def _numbered(function: Callable[[Item], Result], index: int, item: Item) -> tuple[int, Result]:
    return index, function(item)


def _on_cores(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    workers: int,
    if_killed: Callable[[Item], Result] | None,
) -> Iterator[tuple[int, Result]]:
    from concurrent.futures import BrokenExecutor

    from joblib import Parallel, delayed

    pending = dict(enumerate(items))
    suspects = 0
    while pending:
        # A death takes the whole pool down, so what may have been running is tried again singly.
        tasks = list(pending.items())[: 1 if suspects else None]
        suspects = max(suspects - 1, 0)
        pool = Parallel(
            n_jobs=workers,
            return_as="generator_unordered",
            batch_size=1,
            initializer=_end_with,
            initargs=(os.getpid(),),
        )
        with _deaf_to_interrupts():
            results = pool(delayed(_numbered)(function, *task) for task in tasks)
        try:
            for index, result in results:
                del pending[index]
                yield index, result
        except BrokenExecutor:
            if if_killed is None:
                raise
            if len(tasks) > 1:
                suspects = 2 * workers
            else:
                yield tasks[0][0], if_killed(pending.pop(tasks[0][0]))
        finally:
            with warnings.catch_warnings(action="ignore"):  # Stopping early is the caller's choice.
                results.close()


def _end_with(parent: int) -> None:
    """Have this worker exit once its parent is gone, even if that was killed outright."""
    import psutil

    def watch() -> None:
        with suppress(psutil.Error):
            while parent in (each.pid for each in psutil.Process().parents()):
                time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _deaf_to_interrupts() -> Iterator[None]:
    """Processes started in here leave Ctrl-C to their parent, and print no tracebacks for it."""
    handler = signal.getsignal(signal.SIGINT)
    if handler is None or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def _on_cluster(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    scheduler: str,
    if_killed: Callable[[Item], Result] | None,
) -> Iterator[tuple[int, Result]]:
    with connect(scheduler) as client:
        from distributed import KilledWorker, as_completed

        indices = {
            client.submit(_numbered, function, index, item, pure=False): index
            for index, item in enumerate(items)
        }
        for future in as_completed(list(indices), loop=client.loop):
            index = indices.pop(future)
            try:
                yield future.result()
            except KilledWorker:
                if if_killed is None:
                    raise
                yield index, if_killed(items[index])
