"""One way to spread independent tasks over local cores or a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from qverdict.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")


def run_tasks(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    *,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Iterator[tuple[int, Result]]:
    """Yield `(index, function(items[index]))` for every item, in the order they finish.

    Args:
        function: An importable function, or a `functools.partial` of one.
        items: Its arguments.
        workers: Local processes; all cores if left out. With 1, tasks run in this process.
        scheduler: The address of a Dask scheduler, to use in place of local cores.
    """
    if scheduler is not None:
        yield from _on_cluster(function, items, scheduler)
    elif workers == 1 or len(items) < 2:
        yield from enumerate(map(function, items))
    else:
        from joblib import Parallel, delayed

        pool = Parallel(n_jobs=workers or -1, return_as="generator_unordered")
        yield from pool(delayed(_numbered)(function, *task) for task in enumerate(items))


def _numbered(function: Callable[[Item], Result], index: int, item: Item) -> tuple[int, Result]:
    return index, function(item)


def _on_cluster(
    function: Callable[[Item], Result], items: Sequence[Item], scheduler: str
) -> Iterator[tuple[int, Result]]:
    try:
        from distributed import Client, as_completed
    except ImportError as error:
        raise InputError("a scheduler needs Dask: install qverdict's 'cluster' extra") from error

    with Client(scheduler, set_as_default=False) as client:
        futures = [
            client.submit(_numbered, function, *task, pure=False) for task in enumerate(items)
        ]
        for future in as_completed(futures, loop=client.loop):
            yield future.result()
