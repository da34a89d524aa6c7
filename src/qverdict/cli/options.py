"""Options that several commands share."""

import re
from pathlib import Path
from typing import Annotated

import typer

from qverdict.errors import InputError

EXPECTED = typer.Option(
    metavar="INTENT",
    help="What the circuit should do: a file with a reference circuit or a distribution, answers "
    "such as 00,11 or 1x0, qft, weight=2, or 'b = a + b'. Repeat it if several must all hold.",
)
DeviceOption = Annotated[
    str | None,
    typer.Option(
        "--device",
        metavar="DEVICE",
        help="A name such as ibm_fez, or a calibration file. Left out, generic noise is assumed.",
    ),
]
LayoutOption = Annotated[
    str | None,
    typer.Option(
        "--layout", metavar="3,4,5", help="The physical place of each qubit of a logical circuit."
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, one object a line.")]
ReportOption = Annotated[
    Path | None,
    typer.Option("--report", metavar="FILE", help="Also write a self-contained HTML report."),
]
RepairedOption = Annotated[
    Path | None,
    typer.Option(
        "--repaired", metavar="FILE", help="Write the repaired circuit, if one is confirmed."
    ),
]


def read_intents(given: list[str] | None) -> object:
    """What the `--expected` options state. Bit strings in separate ones are no set of answers."""
    return [[each] for each in given] if given and given[1:] else given[0] if given else None


def read_layout(text: str | None) -> list[int] | None:
    """The qubit numbers in `--layout`."""
    if text is None:
        return None
    if not re.fullmatch(r"[0-9]{1,9}([ ,]+[0-9]{1,9})*", listed := text.strip("[](), ")):
        raise InputError(f"--layout takes qubit numbers such as 3,4,5, not {text!r}")
    return [int(place) for place in re.split("[ ,]+", listed)]
