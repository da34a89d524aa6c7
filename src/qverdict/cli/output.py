"""Where results go: the terminal, and report files."""

from __future__ import annotations

import io
import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from qverdict.errors import InputError
from qverdict.reports.wording import printable
from qverdict.storage import SEAL, Kind, is_stream, require_replaceable, write_output

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

    from qverdict.api.check import CheckResult
    from qverdict.results import Diagnosis, Failure, JobDiagnosis

_COLOURS = {"SOFTWARE_BUG": "red", "HARDWARE_NOISE": "green", "UNCERTAIN": "yellow"}
_COLOURS |= {"-": "red", "+": "green"}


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


def check_destinations(destinations: Mapping[Kind, Path | None], inputs: Iterable[Path]) -> None:
    """Refuse, before any work is done, to write over an input, another output or a user's file."""
    from qverdict.inputs.sources import folder_parts

    taken = {os.path.realpath(path.expanduser()) for path in inputs}
    for kind, path in destinations.items():
        if path is None or is_stream(file := path.expanduser()):
            continue
        parts = folder_parts(file.parent) if file.is_file() else {}
        if os.path.realpath(file) in taken or ("counts" in parts and file in parts.values()):
            raise InputError(f"writing {path} would replace another file of this command or a run")
        require_replaceable(path, kind)
        taken.add(os.path.realpath(file))


def write(path: Path, content: str | bytes, kind: Kind) -> None:
    """Write an output, and say so."""
    write_output(path, content, kind)
    typer.echo(printable(f"wrote {path}"), err=True)


def write_files(
    results: Sequence[Diagnosis | Failure],
    report: Path | None,
    csv: Path | None = None,
    jobs: Sequence[JobDiagnosis] = (),
) -> None:
    """Write the HTML report, which is an index if there are several runs, and the CSV."""
    try:
        if csv is not None:
            from qverdict.reports.tables import csv_text

            write(csv, csv_text(results), "table")
    finally:
        if report is not None:
            from qverdict.reports.html import index_page, report_page

            only = results[0]
            page = (
                index_page(results, jobs)
                if results[1:] or only.verdict is None
                else report_page(only)
            )
            write(report, page, "report")


def write_repaired(result: Diagnosis | CheckResult, path: Path) -> None:
    """Write a repair: as QPY if it is so named, and else in the original's Stim or OpenQASM."""
    if (circuit := result.repaired) is None:
        typer.echo(printable(f"there is no confirmed repair, so {path} was not written"), err=True)
        return
    from qiskit import QuantumCircuit, qasm2, qasm3, qpy

    if not isinstance(circuit, QuantumCircuit):
        write(path, f"{circuit}\n# {SEAL}\n", "repair")
        return
    if path.suffix.lower() == ".qpy":
        circuit = circuit.copy()
        circuit.metadata = {**circuit.metadata, "qverdict": SEAL}
        qpy.dump(circuit, buffer := io.BytesIO())
        write(path, buffer.getvalue(), "repair")
        return
    if result.circuit is not None and _is_version_2(result.circuit):
        with suppress(qasm2.QASM2ExportError):
            write(path, f"{qasm2.dumps(circuit)}\n// {SEAL}\n", "repair")
            return
    try:
        write(path, f"{qasm3.dumps(circuit)}// {SEAL}\n", "repair")
    except qasm3.QASM3ExporterError as error:
        raise InputError(f"OpenQASM cannot hold the repair ({error}): use .qpy") from error


def _is_version_2(circuit: QuantumCircuit) -> bool:
    from qverdict.circuit.source import source_lines
    from qverdict.files import decode, is_file, read_bytes

    first = next(filter(None, source_lines(circuit) or ()), None)
    return first is not None and is_file(first[0]) and "OPENQASM 2" in decode(read_bytes(first[0]))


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
