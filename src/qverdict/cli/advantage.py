"""`qverdict advantage`: compare learners on a device, and plan and score the experiment."""

from __future__ import annotations

import io
import math
import shlex
import sys
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qverdict.cli.options import JsonOption, read_layout
from qverdict.cli.output import check_destinations, paint, text_width, write
from qverdict.errors import InputError
from qverdict.strings import printable

if TYPE_CHECKING:
    from qverdict.advantage.comparison.compare import Advantage
    from qverdict.advantage.experiment.key import AnswerKey
    from qverdict.advantage.experiment.scoring import Score

_DEVICES = "A, B, C, a name such as ibm_fez, a calibration file or a described device (.toml)."
_Device = Annotated[str, typer.Option("--device", metavar="DEVICE", help=_DEVICES)]
_Qubits = Annotated[int, typer.Option(metavar="N", help="The size of the data.")]
_Channel = Annotated[
    str,
    typer.Option(metavar="NAME", help="Preparation noise: dephasing, depolarizing or relaxation."),
]
_Strength = Annotated[float, typer.Option(metavar="P", help="Its strength on each qubit.")]
_Weight = Annotated[
    int | None, typer.Option(metavar="W", help="The concept's active qubits. Left out, all.")
]
_Layout = Annotated[
    str | None,
    typer.Option(
        metavar="3,4,5", help="The data's physical qubits. Left out, the best are chosen."
    ),
]
_Seed = Annotated[int, typer.Option(metavar="N", help="For everything that is drawn at random.")]
_Plot = Annotated[Path | None, typer.Option(metavar="FILE", help="Also plot the result.")]
_PLOTS = (".png", ".svg", ".pdf")


def register(app: typer.Typer) -> None:
    """Add the `advantage` group."""
    from qverdict.cli import study

    group = typer.Typer(
        rich_markup_mode=None,
        no_args_is_help=True,
        help="Compare one coherent shot with measure-first learners.",
    )
    for command in (compare, circuits, score, headline):
        group.command()(command)
    study.register(group)
    app.add_typer(group, name="advantage")


def compare(
    device: _Device = "A",
    qubits: _Qubits = 30,
    channel: _Channel = "relaxation",
    strength: _Strength = 0.1,
    weight: _Weight = None,
    routing: Annotated[str, typer.Option(metavar="tree|paper", help="The circuit.")] = "tree",
    layout: _Layout = None,
    slack: Annotated[
        float, typer.Option(metavar="P", help="How far below the accuracy still counts as a match.")
    ] = 0.01,
    cycle_time: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="For one copy. Left out, the device's own."),
    ] = None,
    learner: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Consider only this learner. Repeatable."),
    ] = None,
    fits: Annotated[
        Path | None,
        typer.Option(
            metavar="STUDY", help="Your own study's folder, in place of the shipped fits."
        ),
    ] = None,
    memory: Annotated[
        float, typer.Option(metavar="GB", help="Also show the cheapest learner that fits in this.")
    ] = 64,
    plot: _Plot = None,
    seed: _Seed = 0,
    as_json: JsonOption = False,
) -> None:
    """Say what it takes to match one coherent shot on a device."""
    _check_plot(plot, Path(device))

    from qverdict import advantage
    from qverdict.advantage.text import describe_advantage
    from qverdict.storage import json_text

    result = advantage.compare(
        *(qubits, device, channel.lower(), strength, weight, routing.lower(), seed),
        layout=read_layout(layout),
        slack=slack,
        cycle_time=cycle_time,
        learners=learner or None,
        fits=fits,
        memory_gb=memory,
    )
    typer.echo(json_text(result.to_dict()) if as_json else describe_advantage(result, text_width()))
    _write_plot(plot, result)


def _check_plot(plot: Path | None, *inputs: Path) -> None:
    if plot is not None and plot.suffix.lower() not in _PLOTS:
        raise InputError(f"--plot takes a file that ends in {', '.join(_PLOTS)}, not {plot}")
    check_destinations({"plot": plot}, inputs)


def _write_plot(plot: Path | None, result: Advantage | Score) -> None:
    if plot is not None:
        import matplotlib

        from qverdict.storage import PLOT_METADATA

        matplotlib.use("Agg")
        image, form = io.BytesIO(), plot.suffix[1:].lower()
        result.plot().savefig(image, format=form, metadata=PLOT_METADATA)
        write(plot, image.getvalue(), "plot")


def headline(channel: _Channel = "relaxation", strength: _Strength = 0.1) -> None:
    """Tabulate the time to match on six devices."""
    from qverdict.advantage.comparison.headline import headline as rows
    from qverdict.advantage.task import Preparation
    from qverdict.advantage.text import headline_table

    typer.echo(headline_table(rows(Preparation(channel.lower(), strength))))


def circuits(
    device: _Device,
    qubits: _Qubits,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The experiment's folder.")],
    degree: Annotated[
        int | None,
        typer.Option(
            metavar="2|3",
            help="Low-degree states: quick to prepare, but easy to learn. Left out, states are "
            "uniformly random, and take about 2^N gates.",
        ),
    ] = None,
    dense: Annotated[
        bool, typer.Option("--dense", help="With --degree, allow terms on uncoupled qubits too.")
    ] = False,
    functions: Annotated[int, typer.Option(metavar="N", help="The number of states.")] = 8,
    weight: _Weight = None,
    concept: Annotated[
        str | None, typer.Option(metavar="BITS", help="A particular concept, ending in 1.")
    ] = None,
    layout: _Layout = None,
    qasm: Annotated[
        bool, typer.Option("--qasm", help="Write every circuit as OpenQASM 3 too.")
    ] = False,
    rehearse: Annotated[
        int | None,
        typer.Option(metavar="SHOTS", help="Also simulate a run on Aer, into rehearsal.json."),
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Write it even if it is predicted to score as guessing.")
    ] = False,
    seed: _Seed = 0,
) -> None:
    """Write an experiment and its answer key."""
    from qverdict import advantage
    from qverdict.advantage.analysis.matching import SLACK
    from qverdict.advantage.experiment.key import CIRCUITS_FILE, KEY_FILE
    from qverdict.advantage.text import duration
    from qverdict.storage import json_text, require_absent, write_atomically

    if rehearse is not None and not (out / KEY_FILE).exists():
        require_absent([out / "rehearsal.json"])
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=UserWarning, module=__name__)  # Printed below.
        experiment = advantage.plan_experiment(
            qubits,
            device,
            degree=degree,
            dense=dense,
            functions=functions,
            weight=weight,
            concept=concept,
            layout=read_layout(layout),
            seed=seed,
        )
    key, (shots, seconds) = experiment.key, experiment.budget
    cost = f"{shots:,} shots of each circuit, about {duration(math.log2(seconds))} of QPU time"
    if key.predicted_accuracy < 0.5 + SLACK and not force:
        raise InputError(
            f"this experiment would score as guessing. {experiment.warning} At {qubits} qubits it "
            f"would take at least {cost}. Add --force to write it anyway"
        )
    counts = None if rehearse is None else advantage.rehearse(experiment, rehearse, seed=seed)
    experiment.save(out, qasm=qasm)
    if counts is not None:
        write_atomically(out / "rehearsal.json", json_text(counts))
    results = "COUNTS" if counts is None else _quoted(out / "rehearsal.json")
    for line in (
        f"Wrote {len(key.names)} circuits to {out / CIRCUITS_FILE}, with the data on qubits "
        f"{','.join(map(str, key.places))} of {experiment.device.name}.",
        f"Predicted coherent accuracy, preparation included: {key.predicted_accuracy:.3f}",
        *key.notes,
        *[f"Warning: {experiment.warning}"] * bool(experiment.warning),
        f"It needs {cost}.",
        "Run the circuits in order, without transpiling them. Then:",
        f"  qverdict advantage score {_quoted(out)} {results}",
    ):
        typer.echo(printable(line))


def score(
    experiment: Annotated[Path, typer.Argument(metavar="DIR", help="The experiment's folder.")],
    counts: Annotated[
        Path,
        typer.Argument(metavar="COUNTS", help="A job file, or JSON with each circuit's counts."),
    ],
    diagnose: Annotated[
        bool, typer.Option("--diagnose", help="If the run falls short, diagnose its worst circuit.")
    ] = False,
    device: Annotated[
        str | None,
        typer.Option(
            "--device", metavar="DEVICE", help="For --diagnose. Left out, the experiment's."
        ),
    ] = None,
    plot: _Plot = None,
    seed: _Seed = 0,
    as_json: JsonOption = False,
) -> None:
    """Say what an experiment's counts show, beside the prediction."""
    _check_plot(plot, counts)

    from qverdict import advantage
    from qverdict.advantage.experiment.key import load_key
    from qverdict.advantage.text import describe_score
    from qverdict.storage import json_text

    key = load_key(experiment)
    result = advantage.score(key, counts, seed=seed)
    typer.echo(json_text(result.to_dict()) if as_json else describe_score(result, text_width()))
    _write_plot(plot, result)
    if not result.falls_short:
        return
    if not diagnose and not as_json and sys.stdin.isatty() and sys.stderr.isatty():
        diagnose = typer.confirm("Is it a bug or noise? Diagnose the worst circuit?", err=True)
    if diagnose:
        folder = experiment if experiment.is_dir() else experiment.parent
        _diagnose_worst(folder, key, result, device or key.device, as_json)
    else:
        typer.echo("To see whether a bug or noise is the cause, add --diagnose.", err=True)


def _diagnose_worst(
    folder: Path, key: AnswerKey, result: Score, device: str, as_json: bool
) -> None:
    from qverdict.advantage.coherent.archetypes import resolve_device
    from qverdict.advantage.experiment.key import qasm_file
    from qverdict.api.diagnose import diagnose
    from qverdict.reports.text import describe
    from qverdict.storage import json_text

    diagnosis = diagnose(
        qasm_file(folder, key.names[result.worst]),
        result.counts[result.worst],
        device=resolve_device(device, key.family.qubits),
    )
    if as_json:
        typer.echo(json_text(diagnosis.to_dict()))
    else:
        typer.echo(f"\nDiagnosis of {key.names[result.worst]}\n")
        typer.echo(describe(diagnosis, width=text_width(), paint=paint))


def _quoted(path: Path) -> str:
    return shlex.quote(str(path))
