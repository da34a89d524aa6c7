"""HTML reports: one file, with no script and no request to the network."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import jinja2
from markupsafe import Markup

from qverdict import __version__
from qverdict.reports import edits, tables, wording
from qverdict.reports.circuit_view import view_circuit, wiring
from qverdict.reports.jobs import view_job
from qverdict.reports.qubit_map import map_qubits
from qverdict.reports.suggestions import suggest
from qverdict.storage import FORMAT_VERSION

if TYPE_CHECKING:
    from qverdict.api.check import CheckResult
    from qverdict.results import Comparison, Diagnosis, Failure, JobDiagnosis

# An index draws this many runs in full, bugs first. The others keep their text, so that the file
# stays small enough to send.
MAX_DRAWN_RUNS = 100

_MAX_ROWS = 16


def report_page(diagnosis: Diagnosis) -> str:
    """A whole page on one run."""
    title = f"{diagnosis.verdict} {diagnosis.name}"
    return _render("page.html", title=title, body=Markup(report_fragment(diagnosis)))


def report_fragment(diagnosis: Diagnosis) -> str:
    """The same view, to go inside another page such as a notebook."""
    return _render("frame.html", body=_run(diagnosis, drawn=True))


def check_page(result: CheckResult) -> str:
    """A whole page on a check without counts."""
    title = f"{result.status.upper()} {result.name}"
    return _render("page.html", title=title, body=Markup(check_fragment(result)))


def check_fragment(result: CheckResult) -> str:
    """The same view, to go inside another page."""
    view = None
    if result.circuit is not None and (wires := wiring(result.circuit)):
        view = view_circuit(result.circuit, wires, wording.suspects(result))
    page = _render("check.html", d=result, view=view, drawn=True, diffs=edits.diffs(result))
    return _render("frame.html", body=Markup(page))


def index_page(results: Sequence[Diagnosis | Failure], jobs: Sequence[JobDiagnosis] = ()) -> str:
    """A whole page on many runs: a table whose rows open into their reports, after any jobs."""
    urgency = {"SOFTWARE_BUG": 0, "UNCERTAIN": 1, "HARDWARE_NOISE": 2, "FAILED": 3}
    ranked = sorted(range(len(results)), key=lambda at: urgency[tables.outcome(results[at])])
    drawn = set(ranked[:MAX_DRAWN_RUNS])
    rows = [
        (result, None if result.verdict is None else _run(result, drawn=at in drawn))
        for at, result in enumerate(results)
    ]
    numbers = {id(result): at for at, result in enumerate(results)}
    views = [view_job(job, [numbers[id(run)] for run in job.runs]) for job in jobs]
    index = _render("index.html", results=results, rows=rows, limit=MAX_DRAWN_RUNS, jobs=views)
    body = _render("frame.html", body=Markup(index))
    return _render("page.html", title=wording.plural(len(results), "run"), body=Markup(body))


def _run(diagnosis: Diagnosis, *, drawn: bool) -> Markup:
    circuit = diagnosis.circuit if drawn else None
    wires = {} if circuit is None else wiring(circuit)
    page = _render(
        "run.html",
        d=diagnosis,
        drawn=drawn,
        diffs=edits.diffs(diagnosis) if drawn else {},
        view=view_circuit(circuit, wires, wording.suspects(diagnosis)) if wires else None,
        qubits=map_qubits(diagnosis, wires) if wires else None,
        suggestions=suggest(diagnosis),
    )
    return Markup(page)


def _chart(comparison: Comparison) -> dict[str, Any]:
    """The rows to draw, the ends of their axis, and each value's place along it in percent."""
    rows = wording.compared_rows(comparison)[:_MAX_ROWS]
    values = [value for row in rows for value in row[1:] if math.isfinite(value)]
    low, high = min([0.0, *values]), max([0.0, *values])
    return {
        "rows": rows,
        "axis": (low, high),
        "along": lambda value: f"{100 * (value - low) / (high - low or 1):.1f}",
    }


def _render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("qverdict.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: wording.printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals.update(
        wording=wording,
        tables=tables,
        version=__version__,
        format_version=FORMAT_VERSION,
        chart=_chart,
        code=edits.code,
    )
    environment.filters.update(
        number=wording.number, shorten=wording.shorten, scaled=lambda x, unit: round(x * unit)
    )
    return environment
