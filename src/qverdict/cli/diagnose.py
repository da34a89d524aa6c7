"""`qverdict diagnose`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from qverdict.cli import options, output
from qverdict.cli.status import exit_status
from qverdict.errors import InputError

if TYPE_CHECKING:
    from qverdict.results import Diagnosis, Failure


def register(app: typer.Typer) -> None:
    """Add the command."""
    app.command("diagnose", short_help="Tell a software bug from hardware noise.")(diagnose)


def diagnose(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="PATH",
            help="A circuit and its counts; or job files, run folders and folders of those.",
        ),
    ],
    expected: Annotated[
        str | None,
        typer.Option(
            metavar="INTENT",
            help="What the circuit should do: a file with a reference circuit or a distribution, "
            "or the right answers, such as 00,11. Without it, the logic is not checked.",
        ),
    ] = None,
    device: options.DeviceOption = None,
    layout: options.LayoutOption = None,
    method: Annotated[
        Literal["calibrated", "paper"], typer.Option(help="How the verdict is reached.")
    ] = "calibrated",
    model: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A model from `qverdict train`.")
    ] = None,
    probes: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Follow-up circuits with their results.")
    ] = None,
    seed: Annotated[
        int, typer.Option(min=0, metavar="N", help="The seed of every random choice.")
    ] = 0,
    as_json: options.JsonOption = False,
    report: options.ReportOption = None,
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write a table with one row a run.")
    ] = None,
    workers: Annotated[
        int | None,
        typer.Option(
            min=1, metavar="N", help="Local processes. Left out, long batches use all cores."
        ),
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's cluster.")
    ] = None,
) -> None:
    """Tell whether a run's counts show a software bug or hardware noise.

    \b
      qverdict diagnose circuit.qasm counts.json --expected 00,11 --device ibm_fez
      qverdict diagnose job-result.json runs/ --report out.html

    Exit status: 0 noise, 1 bug, 2 unusable input, 3 uncertain, 4 internal error.
    """
    settings = {
        "expected": expected,
        "device": device,
        "layout": options.read_layout(layout),
        "method": method,
        "model": model,
        "probes": probes,
        "seed": seed,
    }
    named = [Path(each) for each in (expected, device, model) if each]
    output.check_destinations([report, csv], [*paths, *named])

    from qverdict.api.batch import diagnose_each

    runs = _runs(paths)
    # With no file to write, each line goes out once it is known, so that Ctrl-C loses none.
    streaming = as_json and report is None and csv is None
    one_run = not isinstance(runs[0], Path)
    results = []
    with output.progress_bar(not one_run and not (streaming and sys.stdout.isatty())) as progress:
        for result in diagnose_each(runs, workers, scheduler, progress, settings):
            results.append(result)
            if streaming:
                _print_json(result)
    try:
        if len(results) > 1 or results[0].verdict is not None:
            output.write_files(results, report, csv)
    finally:
        if not as_json:
            _print_text(results)
        elif not streaming:
            for result in results:
                _print_json(result)
    for result in results:
        if result.verdict is None:
            typer.echo(f"qverdict: {result}", err=True)
    raise typer.Exit(exit_status(results))


def _runs(paths: list[Path]) -> list[Any]:
    """The paths themselves, or the one run that a circuit and its counts make."""
    from qverdict.inputs.circuits import load_circuit
    from qverdict.inputs.runs import Run, is_run_source

    first = paths[0]
    named_as_circuit = first.suffix.lower().startswith((".qasm", ".qpy"))
    if len(paths) == 1 and named_as_circuit and first.is_file():
        raise InputError(f"{first} is a circuit: give the file of its counts after it")
    if len(paths) != 2 or paths[1].is_dir() or (not named_as_circuit and is_run_source(first)):
        return paths
    try:
        circuit = load_circuit(first)
    except InputError:
        if named_as_circuit or not is_run_source(paths[1]):
            raise
        return paths  # A damaged job file, which must not lose the one after it.
    return [Run(circuit, paths[1], name=str(first))]


def _print_json(result: "Diagnosis | Failure") -> None:
    from qverdict.storage import json_text

    typer.echo(json_text(result.to_dict()))


def _print_text(results: "list[Diagnosis | Failure]") -> None:
    from qverdict.reports.tables import summary_table
    from qverdict.reports.text import describe

    if len(results) > 1:
        typer.echo(summary_table(results, paint=output.paint))
    elif (only := results[0]).verdict is not None:
        typer.echo(describe(only, width=output.text_width(), paint=output.paint))
