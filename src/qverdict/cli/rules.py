"""`qverdict rules`."""

import textwrap
from pathlib import Path
from typing import Annotated, Literal

import typer

from qverdict.cli import options, output
from qverdict.reports.wording import printable


def register(app: typer.Typer) -> None:
    """Add the command."""
    app.command("rules", short_help="Show a classifier's fuzzy rules in words.")(rules)


def rules(
    method: Annotated[
        Literal["calibrated", "paper"] | None,
        typer.Option(help="Whose rules to show. Left out: the model's, or else calibrated."),
    ] = None,
    model: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A model from `qverdict train`.")
    ] = None,
    as_json: options.JsonOption = False,
) -> None:
    """Show each rule's most telling conditions, and its share of the training runs."""
    from qverdict.inference.anfis import FORMAT_VERSION, load_model
    from qverdict.storage import json_text

    anfis = load_model(model, method=method or (None if model else "calibrated"))
    if as_json:
        fields = {
            name: getattr(anfis, name) for name in ("method", "bug_threshold", "noise_threshold")
        }
        typer.echo(json_text({"format_version": FORMAT_VERSION, **fields, "rules": anfis.rules()}))
        return
    typer.echo(
        f"The {printable(anfis.method)} method calls a bug below P(noise) "
        f"{anfis.bug_threshold:.2f} and noise above {anfis.noise_threshold:.2f}.\n"
        "A veto can override it. Its rules, by their share of the training runs:\n"
    )
    for rule in anfis.rules():
        line = f"{rule.weight:6.1%}  {printable(rule.text)}"
        typer.echo(textwrap.fill(line, output.text_width(), subsequent_indent=" " * 8))
