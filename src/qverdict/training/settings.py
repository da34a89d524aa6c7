"""What training and evaluation are run with."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from qverdict.devices.device import Device
from qverdict.parallel import Item, Result, run_tasks


@dataclass(frozen=True)
class Settings:
    """The options of `qverdict train` and `qverdict evaluate`.

    Attributes:
        cases: The number of simulated cases, or `None` for the usual one.
        seed: Selects the cases.
        device: The device of every simulated case, or `None` for the usual ones.
        workers: Local processes; all cores if `None`.
        scheduler: A Dask scheduler's address, to use in their place.
        progress: Called with the number of tasks that are done, and their total.
        data: A folder of published runs.
        model: The default method's model, or `None` for the shipped one.
    """

    cases: int | None = None
    seed: int = 0
    device: Device | None = None
    workers: int | None = None
    scheduler: str | None = None
    progress: Callable[[int, int], None] | None = None
    data: Path | None = None
    model: Path | None = None

    def map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """`function` of each item, in order."""
        results: dict[int, Result] = {}
        for at, result in run_tasks(
            function, items, workers=self.workers, scheduler=self.scheduler
        ):
            results[at] = result
            if self.progress:
                self.progress(len(results), len(items))
        return [results[at] for at in range(len(items))]
