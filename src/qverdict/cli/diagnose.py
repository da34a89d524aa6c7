"""`qverdict diagnose`."""

import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from qverdict.cli import options, output
from qverdict.cli.status import exit_status
from qverdict.errors import InputError
from qverdict.reports.wording import plural, printable
from qverdict.storage import is_stream, json_text, write_output

if TYPE_CHECKING:
    from qverdict.results import Diagnosis, Failure, JobDiagnosis

_SECONDS_BETWEEN_SAVES = 2.0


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
    expected: Annotated[list[str] | None, options.EXPECTED] = None,
    device: options.DeviceOption = None,
    layout: options.LayoutOption = None,
    shots: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="The shots asked for, so that lost ones show."),
    ] = None,
    method: Annotated[
        Literal["calibrated", "paper"], typer.Option(help="How the verdict is reached.")
    ] = "calibrated",
    model: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A model from `qverdict train`.")
    ] = None,
    probes: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Follow-up circuits with their results.")
    ] = None,
    detections: Annotated[
        bool,
        typer.Option("--detections", help="A Stim circuit's shots are detection events."),
    ] = False,
    seed: Annotated[
        int, typer.Option(min=0, metavar="N", help="The seed of every random choice.")
    ] = 0,
    as_json: options.JsonOption = False,
    report: options.ReportOption = None,
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write a table with one row a run.")
    ] = None,
    repaired: options.RepairedOption = None,
    apart: Annotated[
        bool, typer.Option("--apart", help="Judge the runs of a job file each alone.")
    ] = False,
    save_device: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write what a job showed, for --device.")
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
      qverdict diagnose circuit.stim shots.b8 [sweep_bits.b8]

    Exit status: 0 noise, 1 bug, 2 unusable input, 3 uncertain, 4 internal error.
    """
    settings = {
        "expected": options.read_intents(expected),
        "device": device,
        "layout": options.read_layout(layout),
        "method": method,
        "model": model,
        "probes": probes,
        "seed": seed,
        "shots": shots,
    }
    named = [Path(each) for each in (*(expected or ()), device, model) if each]
    output.check_destinations(
        {"report": report, "table": csv, "repair": repaired, "device": save_device},
        [*paths, *named],
    )

    if paths[0].suffix.lower() == ".stim":
        if save_device is not None:
            raise InputError("--save-device does not apply to a Stim circuit")
        judged = _stim_run(paths, detections, settings)
        if as_json:
            typer.echo(json_text(judged.to_dict()))
        _deliver([judged], [], as_json, report, csv)
        if repaired is not None:
            output.write_repaired(judged, repaired)
        raise typer.Exit(exit_status([judged]))
    if detections:
        raise InputError("--detections needs a Stim circuit, and the file of its shots")

    runs = _runs(paths)
    one_run = not isinstance(runs[0], Path)
    if repaired is not None and not one_run:
        runs = _only_run(paths)
    results: list[Diagnosis | Failure] = []
    jobs: list[JobDiagnosis] = []
    together = not (apart or probes or shots or method == "paper")
    try:
        with output.progress_bar(not one_run and not (as_json and sys.stdout.isatty())) as progress:
            runner = {"workers": workers, "scheduler": scheduler, "progress": progress}
            found = _judged(_batches(runs) if together else [(False, runs)], settings, runner, jobs)
            _collect(found, results, as_json, report, csv)
    except KeyboardInterrupt:
        if results:
            typer.echo(f"qverdict: stopped early, after {plural(len(results), 'run')}", err=True)
        raise
    finally:
        if results:
            _deliver(results, jobs, as_json, report, csv)
    if repaired is not None and (only := results[0]).verdict is not None:
        output.write_repaired(only, repaired)
    if save_device is not None:
        if len(jobs) != 1:
            raise InputError(f"--save-device needs one job of several runs, not {len(jobs)}")
        jobs[0].device.save(save_device)
        typer.echo(printable(f"wrote {save_device}"), err=True)
    raise typer.Exit(exit_status(results))


def _batches(runs: list[Any]) -> Iterator[tuple[bool, list[Any]]]:
    """The inputs in order, with whether each lot is the several runs of one job file."""
    from qverdict.inputs.runs import listed_runs, load_runs

    waiting: list[Any] = []
    for entry in listed_runs(runs):
        read = [entry]
        if isinstance(entry, Path) and entry.is_file():
            with suppress(Exception):  # Judging the file gives its `Failure`, with the cause.
                read = load_runs(entry)
        if len(read) > 1 and sum(run.error is None for run in read) > 1:
            yield from [(False, waiting)] * bool(waiting)
            yield True, read
            waiting = []
        else:
            waiting += read
    yield from [(False, waiting)] * bool(waiting)


def _judged(
    batches: Iterable[tuple[bool, list[Any]]],
    settings: dict[str, Any],
    runner: dict[str, Any],
    jobs: "list[JobDiagnosis]",
) -> "Iterator[Diagnosis | Failure]":
    """Each run's result as it comes. The jobs among them are added to `jobs`."""
    from qverdict.api.batch import diagnose_each

    for is_job, runs in batches:
        if not is_job:
            yield from diagnose_each(runs, options=settings, **runner)
            continue
        from qverdict.api.jobs import diagnose_job

        own = {name: settings[name] for name in ("expected", "device", "layout", "model", "seed")}
        try:
            jobs.append(diagnose_job(runs, **own, **runner))
        except KeyboardInterrupt as stop:
            yield from getattr(stop, "results", ())
            raise
        yield from jobs[-1].runs


def _stim_run(paths: list[Path], detections: bool, settings: dict[str, Any]) -> "Diagnosis":
    """A Stim circuit's run. Published data sets say by their files' names what those hold."""
    from qverdict.api.detectors import diagnose_detectors

    if len(paths) not in (2, 3):
        raise InputError(f"{paths[0]} needs the file of its shots after it, then any of sweep bits")
    if settings["method"] != "calibrated" or any(map(settings.get, ("layout", "probes", "shots"))):
        raise InputError("--method, --layout, --shots and --probes do not apply to a Stim circuit")
    circuit, shots, *sweeps = paths
    given = {key: settings[key] for key in ("expected", "device", "seed", "model")}
    if detections or shots.suffix == ".dets" or shots.stem.lower().startswith(("detect", "dets")):
        return diagnose_detectors(circuit, detections=shots, **given)
    if shots.stem == "measurements":
        beside = (shots.with_stem(stem) for stem in ("sweep", "sweep_bits"))
        sweeps += [path for path in beside if path.is_file() and path.stat().st_size]
    return diagnose_detectors(circuit, shots, next(iter(sweeps), None), **given)


def _collect(
    found: "Iterable[Diagnosis | Failure]",
    results: "list[Diagnosis | Failure]",
    as_json: bool,
    report: Path | None,
    csv: Path | None,
) -> None:
    """Add each result as it comes. JSON goes out at once, and the CSV now and then."""
    due = time.monotonic() + _SECONDS_BETWEEN_SAVES
    closed = None
    for result in found:
        results.append(result)
        try:
            if as_json and closed is None:
                typer.echo(json_text(result.to_dict()))
        except BrokenPipeError as error:
            if report is None and csv is None:
                raise
            closed = error  # The files are still wanted whole.
        if csv is not None and results[1:] and (now := time.monotonic()) > due:
            from qverdict.reports.tables import csv_text

            with suppress(OSError, InputError):  # The last attempt reports it.
                if not is_stream(csv):
                    write_output(csv, csv_text(results), "table")
            # Saving takes at most a twentieth of the time, however long the table grows.
            due = now + max(_SECONDS_BETWEEN_SAVES, 20 * (time.monotonic() - now))
    if closed is not None:
        raise closed


def _deliver(
    results: "list[Diagnosis | Failure]",
    jobs: "list[JobDiagnosis]",
    as_json: bool,
    report: Path | None,
    csv: Path | None,
) -> None:
    whole = [job for job in jobs if any(result is job.runs[-1] for result in results)]
    try:
        if len(results) > 1 or results[0].verdict is not None:
            output.write_files(results, report, csv, whole)
    finally:
        if not as_json:
            _print_text(results, whole)
        for result in results:
            if result.verdict is None:
                typer.echo(f"qverdict: {result}", err=True)


def _only_run(paths: list[Path]) -> list[Any]:
    from qverdict.inputs.runs import find_runs, load_runs

    first, *others = find_runs(paths)
    if others or len(runs := load_runs(first)) > 1:
        raise InputError("--repaired writes one circuit, so it takes one run, not several")
    return runs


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


def _print_text(results: "list[Diagnosis | Failure]", jobs: "list[JobDiagnosis]") -> None:
    from qverdict.reports.text import describe

    if len(results) > 1:
        from qverdict.reports.jobs import describe_job
        from qverdict.reports.tables import summary_table

        for job in jobs:
            typer.echo(describe_job(job, width=output.text_width(), paint=output.paint) + "\n")
        typer.echo(summary_table(results, paint=output.paint))
    elif (only := results[0]).verdict is not None:
        typer.echo(describe(only, width=output.text_width(), paint=output.paint))
