"""Where results go: the terminal, and report files."""

from __future__ import annotations

import io
import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from qverdict.errors import InputError
from qverdict.reports.wording import printable

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

    from qverdict.results import Diagnosis, Failure

_COLOURS = {"SOFTWARE_BUG": "red", "HARDWARE_NOISE": "green", "UNCERTAIN": "yellow"}


def paint(text: str, role: str) -> str:
    """Colour text for its role. `typer.echo` takes the colour off again outside a terminal."""
    if os.environ.get("NO_COLOR"):
        return text
    if role == "faint":
        return typer.style(text, dim=True)
    return typer.style(text, fg=_COLOURS.get(role), bold=True)


def text_width() -> int:
    """The width to wrap text to."""
    return max(40, min(100, shutil.get_terminal_size((100, 24)).columns))


def check_destinations(destinations: Iterable[Path | None], inputs: Iterable[Path]) -> None:
    """Refuse, before any work is done, to write over a folder, an input or another output."""
    taken = {path.resolve() for path in inputs}
    for path in filter(None, destinations):
        if path.is_dir():
            raise InputError(f"{path} is a folder, but a file name is needed")
        in_run = path.is_file() and path.suffix.lower() in (".json", ".qasm", ".qpy", ".zip")
        if in_run or path.resolve() in taken:
            raise InputError(f"writing {path} would replace another file of this command or a run")
        taken.add(path.resolve())


def write_files(
    results: Sequence[Diagnosis | Failure], report: Path | None, csv: Path | None = None
) -> None:
    """Write the HTML report, which is an index if there are several runs, and the CSV."""
    from qverdict.storage import write_atomically

    if csv is not None:
        from qverdict.reports.tables import csv_text

        write_atomically(csv, csv_text(results))
    if report is not None:
        from qverdict.reports.html import index_page, report_page

        only = results[0]
        page = index_page(results) if results[1:] or only.verdict is None else report_page(only)
        write_atomically(report, page)
    for path in filter(None, (csv, report)):
        typer.echo(printable(f"wrote {path}"), err=True)


def write_repaired(circuit: QuantumCircuit | None, path: Path) -> None:
    """Write a repaired circuit: as QPY if the name ends in `.qpy`, and else as OpenQASM 3."""
    if circuit is None:
        typer.echo(printable(f"there is no confirmed repair, so {path} was not written"), err=True)
        return
    from qiskit import qasm3, qpy

    from qverdict.storage import write_atomically

    if path.suffix.lower() == ".qpy":
        qpy.dump(circuit, buffer := io.BytesIO())
        write_atomically(path, buffer.getvalue())
    else:
        try:
            write_atomically(path, qasm3.dumps(circuit))
        except qasm3.QASM3ExporterError as error:
            raise InputError(f"OpenQASM cannot hold the repair ({error}): use .qpy") from error
    typer.echo(printable(f"wrote {path}"), err=True)


@contextmanager
def progress_bar(
    wanted: bool = True, label: str = "Diagnosing"
) -> Iterator[Callable[[int, int], None] | None]:
    """A `progress` callback that draws on standard error, if that is a terminal."""
    if not wanted or not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
