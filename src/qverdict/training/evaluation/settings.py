"""What every suite is run with."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qverdict.parallel import Item, Result
from qverdict.training.tasks import Progress, map_tasks


@dataclass(frozen=True)
class Settings:
    """The options of an evaluation.

    Attributes:
        cases: The number of simulated cases in each row, or `None` for the suite's own.
        seed: Selects the cases.
        data: A folder of published runs.
        device: The device of every counts-only simulated case, or `None` for a mixture.
        model: The default method's model, or `None` for the shipped one.
        workers: Local processes; all cores if `None`.
        scheduler: A Dask scheduler's address, to use in their place.
        progress: Told how far each batch of cases has come.
    """

    cases: int | None = None
    seed: int = 0
    data: Path | None = None
    device: Any = None
    model: Any = None
    workers: int | None = None
    scheduler: str | None = None
    progress: Progress = None

    def map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """`function` of each item, in order."""
        return map_tasks(function, items, self.workers, self.scheduler, self.progress)
