"""`qverdict check`."""

from pathlib import Path
from typing import Annotated

import typer

from qverdict.cli import options, output
from qverdict.cli.status import Status

_STATUSES = {"cleared": 0, "mismatch": Status.SOFTWARE_BUG}


def register(app: typer.Typer) -> None:
    """Add the command."""
    app.command("check", short_help="Check a circuit against its intent, without running.")(check)


def check(
    circuit: Annotated[
        Path, typer.Argument(metavar="CIRCUIT", help="An OpenQASM, QPY or Stim file.")
    ],
    expected: Annotated[list[str] | None, options.EXPECTED] = None,
    seed: Annotated[
        int, typer.Option(min=0, metavar="N", help="The seed of every random choice.")
    ] = 0,
    as_json: options.JsonOption = False,
    report: options.ReportOption = None,
    repaired: options.RepairedOption = None,
) -> None:
    """Tell whether a circuit, without any noise, does what is expected of it.

    \b
      qverdict check circuit.qasm --expected 00,11 --repaired fixed.qasm

    Exit status: 0 cleared, 1 mismatch, 2 unusable input, 3 not shown either way, 4 internal error.
    """
    output.check_destinations(
        {"report": report, "repair": repaired}, [circuit, *map(Path, expected or ())]
    )

    from qverdict.api.check import check as check_circuit
    from qverdict.reports.text import describe_check
    from qverdict.storage import json_text

    result = check_circuit(circuit, options.read_intents(expected), seed)
    if as_json:
        typer.echo(json_text(result.to_dict()))
    else:
        typer.echo(describe_check(result, width=output.text_width(), paint=output.paint))
    if report is not None:
        output.write(report, result.to_html(), "report")
    if repaired is not None:
        output.write_repaired(result, repaired)
    raise typer.Exit(_STATUSES.get(result.status, Status.UNCERTAIN))
