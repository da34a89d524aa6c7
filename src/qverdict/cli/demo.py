"""`qverdict demo`."""

import shutil
import textwrap
from pathlib import Path
from typing import Annotated

import typer

from qverdict.cli import options, output
from qverdict.errors import InputError

EXAMPLES = Path(__file__).parents[1] / "examples"
_STORIES = {
    "buggy": "A mistake, its line and the fix: phase estimation of 5/8, simulated. All that is "
    "given is that the answer should be 101.",
    "correct": "A correct run, simulated: a 5-qubit GHZ state, with a reference circuit.",
    "too-deep": "A too-deep run, simulated: a 6-qubit Grover search, with no reference.",
}


def register(app: typer.Typer) -> None:
    """Add the command."""
    app.command("demo", short_help="Diagnose three bundled example runs.")(demo)


def demo(
    as_json: options.JsonOption = False,
    report: options.ReportOption = None,
    save: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Also copy the examples to this new folder."),
    ] = None,
) -> None:
    """Diagnose a buggy run, a correct run and a too-deep run, all simulated for ibm_fez."""
    output.check_destinations({"report": report}, [])
    if save is not None:
        if save.exists():
            raise InputError(f"{save} already exists: --save needs the name of a new folder")
        shutil.copytree(EXAMPLES, save)

    from dataclasses import replace

    from qverdict.api.batch import diagnose_run
    from qverdict.inputs.runs import load_runs
    from qverdict.reports.text import describe
    from qverdict.storage import json_text

    width = output.text_width()
    results = []
    for step, (name, story) in enumerate(_STORIES.items(), 1):
        (run,) = load_runs(EXAMPLES / name)
        run = replace(run, expected="101") if name == "buggy" else run
        results.append(diagnosis := diagnose_run(replace(run, name=name)))
        if as_json:
            typer.echo(json_text(diagnosis.to_dict()))
            continue
        title = textwrap.fill(f"{step}. {story}", width)
        typer.echo(f"{output.paint(title, 'heading')}\n{'=' * width}")
        shown = replace(diagnosis, findings=diagnosis.findings[:1])
        typer.echo(describe(shown, width=width, paint=output.paint, brief=True) + "\n")
    output.write_files(results, report)
    typer.echo(
        "Next: qverdict check CIRCUIT --expected INTENT, or qverdict diagnose CIRCUIT COUNTS",
        err=True,
    )
