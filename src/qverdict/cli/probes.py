"""`qverdict probes`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from qverdict.cli import options
from qverdict.reports.wording import printable


def register(app: typer.Typer) -> None:
    """Add the commands."""
    group = typer.Typer(rich_markup_mode=None, no_args_is_help=True)
    group.command("plan", short_help="Write follow-up circuits to a folder.")(plan)
    group.command("collect", short_help="Save a job's results beside its probes.")(collect)
    app.add_typer(group, name="probes", help="Follow-up circuits for an UNCERTAIN run.")


def plan(
    circuit: Annotated[Path, typer.Argument(help="The program that really ran.")],
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="A new folder for the probes.")],
    expected: Annotated[
        str | None, typer.Option(metavar="INTENT", help="As for `qverdict diagnose`.")
    ] = None,
    device: options.DeviceOption = None,
    layout: options.LayoutOption = None,
    shots: Annotated[
        int, typer.Option(min=1, metavar="N", help="The shots to share among all the probes.")
    ] = 40_000,
    kinds: Annotated[
        str, typer.Option(metavar="LIST", help="The kinds of probe to include.")
    ] = "repeat,readout,twirled,moved,basis",
    sites: Annotated[
        int, typer.Option(min=0, metavar="N", help="How many other sets of qubits to use.")
    ] = 2,
    bases: Annotated[
        int, typer.Option(min=0, metavar="N", help="The most bases to measure in besides Z.")
    ] = 2,
    form: Annotated[
        Literal["qasm", "qpy"], typer.Option("--format", help="OpenQASM 3 or QPY.")
    ] = "qasm",
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="The seed of the twirling.")] = 0,
) -> None:
    """Write follow-up circuits, to run through the same pipeline as the run in question.

    \b
      qverdict probes plan circuit.qasm --device ibm_fez --out probes
      qverdict diagnose circuit.qasm counts.json --device ibm_fez --probes probes
    """
    from qverdict.probes import plan_probes
    from qverdict.probes.storage import write_probes

    probes = plan_probes(
        circuit,
        expected=expected,
        device=device,
        layout=options.read_layout(layout),
        shots=shots,
        kinds=kinds.replace(",", " ").split(),
        sites=sites,
        bases=bases,
        seed=seed,
    )
    write_probes(probes, out, form)
    for probe in probes:
        placed = f"  layout {','.join(map(str, probe.layout))}" if probe.layout else ""
        typer.echo(
            f"{probe.name}.{form}".ljust(16) + f"  {probe.shots} shots{placed}  {probe.purpose}"
        )
    advice = (
        f"Run each circuit as you ran the original, save its counts in {out} as NAME.counts.json "
        f"(or use `qverdict probes collect`), then add --probes {out} to `qverdict diagnose`."
    )
    typer.echo(printable(advice), err=True)


def collect(
    folder: Annotated[Path, typer.Argument(help="The folder from `qverdict probes plan`.")],
    jobs: Annotated[
        list[Path], typer.Argument(help="Job files or run folders, in the order of the probes.")
    ],
) -> None:
    """Save the runs of downloaded jobs as the counts of a folder's probes."""
    from qverdict.probes.storage import collect as save

    typer.echo(printable(f"saved the counts of {save(folder, jobs)} probes in {folder}"), err=True)
