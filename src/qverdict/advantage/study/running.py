"""Running the cells that a folder does not yet hold."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from qverdict.advantage.learners.accuracy import available_memory, require_memory
from qverdict.advantage.learners.catalog import LEARNERS
from qverdict.advantage.study.cells import Cell, CurveCell, load_cell, run_cell, save_cell
from qverdict.advantage.study.plan import Study, load_study
from qverdict.advantage.study.results import Results, collect
from qverdict.arrays import Floats
from qverdict.errors import InputError
from qverdict.parallel import run_tasks, worker_count


def run_study(
    study: Study | str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Callable[[int, int], None] | None = None,
    plots: bool = True,
) -> Results:
    """Run a study, or finish one that was stopped, and write its tables, plots and summary.

    Args:
        study: A study, its file, or the name of a built-in one.
        out: The folder for the results. Cells that it already holds are not run again.
        workers: Local processes; as many as cores and memory allow if left out.
        scheduler: The address of a Dask scheduler, to use in place of local cores.
        progress: Called with the finished and the total number of cells.
        plots: Whether to draw the plots.

    Raises:
        InputError: The study is unusable, a cell cannot fit in memory, or `out` holds other files.
    """
    from qverdict.advantage.study.outputs import write_outputs

    study, folder = study if isinstance(study, Study) else load_study(study), Path(out).expanduser()
    cells: list[Cell] = [*study.coherent, *sorted(study.curves, key=lambda cell: cell.qubits)]
    saved = {cell: load_cell(folder, cell) for cell in cells}
    values = {cell: numbers for cell, numbers in saved.items() if numbers is not None}
    pending = [cell for cell in cells if cell not in values]
    workers = _affordable_workers(pending, worker_count(workers), scheduler)
    _claim(folder)
    report = progress or (lambda done, total: None)
    report(len(values), len(cells))
    tasks = run_tasks(run_cell, pending, workers=workers, scheduler=scheduler, if_killed=_killed)
    for index, numbers in tasks if pending else ():
        if numbers is not None:
            save_cell(folder, pending[index], numbers)
            values[pending[index]] = numbers
            report(len(values), len(cells))
    if lost := [cell.label for cell in pending if cell not in values]:
        raise InputError(
            f"workers kept dying on {', '.join(lost[:5])}, probably for want of memory; "
            "the other cells are saved"
        )
    results = collect(study, values)
    write_outputs(results, folder, plots=plots)
    return results


def _killed(cell: Cell) -> Floats | None:
    return None


def _claim(folder: Path) -> None:
    """Mark a folder as a study's, unless the study might write over someone else's files."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, but a folder is needed")
    if not any(folder.glob("cells/*.json")):
        from qverdict.advantage.study.outputs import NAMES

        if taken := [name for name in NAMES if (folder / name).exists()]:
            raise InputError(f"{folder} is not a study's folder, and already holds {taken[0]}")
        (folder / "cells").mkdir(parents=True, exist_ok=True)


def _affordable_workers(cells: Sequence[Cell], wanted: int, scheduler: str | None) -> int:
    """How many of the largest cell fit in memory at once, up to `wanted`; at least one must."""
    curves = [cell for cell in cells if isinstance(cell, CurveCell)]
    if not curves:
        return wanted
    at_hand = available_memory() if scheduler is None else _memory_for_each_task(scheduler)
    largest = max(
        require_memory(LEARNERS[cell.setting.learner], cell.problem, cell.copies, at_hand)
        for cell in curves
    )
    return min(wanted, at_hand // largest)


def _memory_for_each_task(scheduler: str) -> int:
    """The smallest share that a worker's thread has; unbounded if no worker states a limit."""
    from qverdict.parallel import connect

    with connect(scheduler) as client:
        workers = client.scheduler_info(n_workers=-1)["workers"].values()
    shares = [each["memory_limit"] // each["nthreads"] for each in workers if each["memory_limit"]]
    return int(min(shares, default=2**62))
