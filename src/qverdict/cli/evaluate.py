"""`qverdict evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from qverdict.cli import options, output
from qverdict.cli.train import SchedulerOption, WorkersOption
from qverdict.storage import is_own, require_absent


def register(app: typer.Typer) -> None:
    """Add the command."""
    app.command("evaluate", short_help="Measure how often each method is right.")(evaluate)


def evaluate(
    suite: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="small, large, real, reference, bit-order and paper, which run if none is named; "
            "deep, baselines, multi-basis, wide, probes; or all. May be repeated.",
        ),
    ] = None,
    cases: Annotated[
        int | None, typer.Option(min=2, max=10**6, metavar="N", help="Simulated cases in a suite.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="Selects the cases.")] = 0,
    data: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Run folders from hardware, for the real suite."),
    ] = None,
    device: Annotated[
        str | None,
        typer.Option(
            "--device",
            metavar="DEVICE",
            help="Simulate only this device in small, large, deep and bit-order.",
        ),
    ] = None,
    model: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A retrained model for the default method."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Also write each suite's JSON, tables and plots here."),
    ] = None,
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Score the default method, the paper's method and a distance threshold on labelled runs.

    Shares are followed by their 95% Wilson intervals.
    """
    from dataclasses import replace

    from qverdict.training.evaluation import suites
    from qverdict.training.evaluation.settings import Settings

    settings = Settings(cases, seed, data, device, model, workers, scheduler)
    names = suites.choose(suite or [], settings)
    if out is not None:
        for name in names:  # A suite's other files are ours only beside its own JSON.
            if not is_own(out / f"{name}.json", "evaluation"):
                require_absent(
                    [out / f"{name}.json", out / f"{name}.md", *out.glob(f"{name}-*.png")]
                )
        out.mkdir(parents=True, exist_ok=True)
    for name in names:
        with output.progress_bar(True) as progress:
            evaluation = suites.evaluate(name, replace(settings, progress=progress))
        typer.echo(evaluation.json() if as_json else evaluation.markdown())
        if out is not None:
            evaluation.write(out)
