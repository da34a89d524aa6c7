"""`qverdict train`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from qverdict.cli import output
from qverdict.errors import InputError
from qverdict.reports.wording import printable

WorkersOption = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Local processes. Left out, all cores.")
]
SchedulerOption = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Simulate on this Dask scheduler's cluster.")
]


def register(app: typer.Typer) -> None:
    """Add the command."""
    app.command("train", short_help="Train a method's classifier on simulated runs.")(train)


def train(
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write the model, as JSON.")],
    method: Annotated[
        Literal["calibrated", "paper"], typer.Option(help="The method to train for.")
    ] = "calibrated",
    device: Annotated[
        str | None,
        typer.Option(
            "--device",
            metavar="DEVICE",
            help="A name or a calibration file. Left out: a mixture, or ibm_fez for the paper's.",
        ),
    ] = None,
    samples: Annotated[
        int | None, typer.Option(min=50, max=10**6, metavar="N", help="Runs to simulate.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="Selects the runs.")] = 0,
    tune: Annotated[
        bool,
        typer.Option(
            "--tune",
            help="Tune the paper's two thresholds on separate runs, for the fewest errors with "
            "under 15% uncertain.",
        ),
    ] = False,
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
) -> None:
    """Train a model for `diagnose --model`. Needs the `train` extra."""
    from qverdict.devices.load import load_device
    from qverdict.training.calibrated import train_calibrated
    from qverdict.training.fit import autodiff
    from qverdict.training.paper import train_paper
    from qverdict.training.settings import Settings

    if tune and method != "paper":
        raise InputError("--tune is for --method paper: the default method sets its own thresholds")
    autodiff()
    chip = None if device is None else load_device(device)
    _check_destination(out)
    with output.progress_bar(True) as progress:
        settings = Settings(samples, seed, chip, workers, scheduler, progress)
        model = (
            train_paper(settings, tune=tune) if method == "paper" else train_calibrated(settings)
        )
    model.save(out)
    typer.echo(
        f"{len(model.intercepts)} rules on {len(model.features)} features, right on "
        f"{model.training['validation_accuracy']:.1%} of held-out simulated runs; "
        f"a bug below P(noise) {model.bug_threshold:.2f}, noise above {model.noise_threshold:.2f}"
    )
    typer.echo(printable(f"wrote {out}"), err=True)


def _check_destination(out: Path) -> None:
    """Refuse, before minutes of work, to write over anything but an earlier model."""
    from qverdict.inference.anfis import is_model_file

    if out.is_dir():
        raise InputError(f"{out} is a folder, but a file name is needed")
    if out.is_file() and out.stat().st_size and not is_model_file(out):
        raise InputError(f"{out} exists and is not a model, so it will not be replaced")
    out.parent.mkdir(parents=True, exist_ok=True)
