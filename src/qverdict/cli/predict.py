"""`qverdict predict`."""

from pathlib import Path
from typing import Annotated

import typer

from qverdict.cli import options, output


def register(app: typer.Typer) -> None:
    """Add the command."""
    app.command("predict", short_help="Predict a circuit's noisy output on a device.")(predict)


def predict(
    circuit: Annotated[Path, typer.Argument(metavar="CIRCUIT", help="An OpenQASM or QPY file.")],
    device: options.DeviceOption = None,
    layout: options.LayoutOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Predict a circuit's output, fidelity and error budget on a device, before running it."""
    from qverdict.api.predict import predict as predict_output
    from qverdict.reports.text import describe_prediction
    from qverdict.storage import json_text

    prediction = predict_output(circuit, device=device, layout=options.read_layout(layout))
    if as_json:
        typer.echo(json_text(prediction.to_dict()))
    else:
        typer.echo(describe_prediction(prediction, width=output.text_width(), paint=output.paint))
