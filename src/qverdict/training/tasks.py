"""Running many cases, with results in their order."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

from qverdict.parallel import Item, Result, run_tasks

# Called with the number of tasks that are done, and their total.
Progress: TypeAlias = Callable[[int, int], None] | None


def map_tasks(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = None,
) -> list[Result]:
    """`function` of each item, spread over workers as `run_tasks` does."""
    results: dict[int, Result] = {}
    for index, result in run_tasks(function, items, workers=workers, scheduler=scheduler):
        results[index] = result
        if progress:
            progress(len(results), len(items))
    return [results[index] for index in range(len(items))]
