"""`qverdict advantage study`, `refit` and `agreement`."""

from pathlib import Path
from typing import Annotated

import typer

from qverdict.cli import output
from qverdict.strings import printable

OutOption = Annotated[
    Path, typer.Option(metavar="DIR", help="The folder for the results. Give it again to resume.")
]
WorkersOption = Annotated[
    int | None,
    typer.Option(min=1, help="Local processes. Left out: as many as cores and memory allow."),
]
SchedulerOption = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to use in their place.")
]


def register(group: typer.Typer) -> None:
    """Add the commands."""
    group.command("study", short_help="Simulate a grid of learners and fit their cost.")(study)
    group.command("refit", short_help="Regenerate the fits that `compare` uses.")(refit)
    group.command("agreement", short_help="Compare with the paper's published numbers.")(agreement)


def study(
    plan: Annotated[
        str, typer.Argument(metavar="STUDY.toml", help="A study file, or `quick` or `paper`.")
    ],
    out: OutOption,
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
) -> None:
    """Run a grid of simulations, and write CSV tables, plots and a summary.

    Each cell is saved as it finishes, so a stopped study resumes with the same numbers.
    """
    _run(plan, out, workers, scheduler)
    typer.echo((out.expanduser() / "summary.md").read_text(encoding="utf-8"), nl=False)


def refit(out: OutOption, workers: WorkersOption = None, scheduler: SchedulerOption = None) -> None:
    """Run the study behind the fits in the installed package, and replace them with its own."""
    from qverdict.advantage.scaling import SHIPPED_FITS
    from qverdict.advantage.study.plan import built_in
    from qverdict.storage import write_atomically

    _run(built_in("shipped"), out, workers, scheduler)
    write_atomically(SHIPPED_FITS, (out.expanduser() / "fits.json").read_bytes())
    typer.echo(printable(f"wrote {SHIPPED_FITS}"), err=True)


def agreement(
    reference: Annotated[
        Path, typer.Argument(metavar="FOLDER", help="The published tables, as CSV files.")
    ],
    largest: Annotated[
        int, typer.Option(min=5, max=15, help="Simulate the curves up to this many qubits.")
    ] = 10,
    workers: WorkersOption = None,
) -> None:
    """Tabulate how our learners, analysis and fits agree with arXiv:2605.21346."""
    from qverdict.advantage.study.agreement import agreement_report

    with output.progress_bar(label="Simulating") as progress:
        report = agreement_report(reference, largest=largest, workers=workers, progress=progress)
    typer.echo(report)


def _run(plan: str | Path, out: Path, workers: int | None, scheduler: str | None) -> None:
    from qverdict.advantage.study import run_study

    with output.progress_bar(label="Simulating") as progress:
        run_study(plan, out, workers=workers, scheduler=scheduler, progress=progress)
    typer.echo(printable(f"wrote {out}"), err=True)
