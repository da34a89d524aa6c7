"""A study's results as tidy tables: one observation a row."""

import csv
import io
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from qverdict.advantage.analysis import acquisition_seconds, hold_out
from qverdict.advantage.analysis.series import Series
from qverdict.advantage.learners.scoring import SCORINGS
from qverdict.advantage.study.results import Results

Row = dict[str, Any]


def csv_text(rows: Iterable[Row]) -> str:
    """The rows under the first one's keys, with an empty cell for no value."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for number, row in enumerate(rows):
        if not number:
            writer.writerow(row)
        writer.writerow(map(_cell, row.values()))
    return text.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, float):
        return f"{value:.7g}" if math.isfinite(value) else ""
    return value


def _name(series: Series) -> Row:
    return series.setting._asdict() | {"scoring": series.scoring}


def _curves(results: Results) -> Iterator[Row]:
    for cell, trials in results.curves.items():
        means, errors = trials.mean(axis=0), trials.std(axis=0, ddof=1) / math.sqrt(cell.trials)
        for column, scoring in enumerate(SCORINGS):
            for row, copies in enumerate(cell.copies):
                yield cell.setting._asdict() | {
                    "scoring": scoring,
                    "qubits": cell.qubits,
                    "copies": copies,
                    "k": math.log2(copies) / cell.qubits,
                    "accuracy": means[row, column],
                    "stderr": errors[row, column],
                    "trials": cell.trials,
                }


def _crossings(results: Results) -> Iterator[Row]:
    for series in results.series:
        for crossing in series.crossings:
            yield _name(series) | crossing._asdict()


def _fits(results: Results) -> Iterator[Row]:
    for series in results.series:
        fit = series.fit
        for threshold, line in fit.lines.items():
            yield _name(series) | {
                "threshold": threshold,
                "model": "a*n + b" if fit.model.law is None else "law(n) + a + b/n",
                "a": line.coefficients[0],
                "b": line.coefficients[1],
                "sizes": len(fit.groups[threshold]),
                "trusted": fit.validation.objection is None,
            }


def _holdout(results: Results) -> Iterator[Row]:
    for series in results.series:
        for row in hold_out(series.fitted_crossings, series.fit.model):
            yield _name(series) | row._asdict()


def _coherent(results: Results) -> Iterator[Row]:
    return (point._asdict() for point in results.coherent)


def _matches(results: Results) -> Iterator[Row]:
    for point, setting, scoring, estimate in results.costs:
        yield setting._asdict() | {
            "scoring": scoring,
            "device": point.device,
            "coherent_weight": point.weight,
            "qubits": point.qubits,
            "coherent_accuracy": point.accuracy,
            **estimate._asdict(),
            "seconds": acquisition_seconds(estimate.log2, results.study.cycle_seconds),
        }


TABLES: dict[str, Callable[[Results], Iterator[Row]]] = {
    "curves.csv": _curves,
    "crossings.csv": _crossings,
    "fits.csv": _fits,
    "holdout.csv": _holdout,
    "coherent.csv": _coherent,
    "matches.csv": _matches,
}
