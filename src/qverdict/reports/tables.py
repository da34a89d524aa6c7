"""Many runs at a glance: a summary table and CSV."""

from __future__ import annotations

import csv
import io
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from qverdict.reports import wording
from qverdict.reports.text import Paint, align, unpainted
from qverdict.reports.wording import printable

if TYPE_CHECKING:
    from qverdict.results import Diagnosis, Failure

_CSV_COLUMNS = (
    *("name", "verdict", "p_noise", "logic_checked", "too_deep", "safe_to_mitigate", "shots"),
    *("device_name", "method", "route", "findings", "summary", "error", "format_version"),
)


def outcome(result: Diagnosis | Failure) -> str:
    """The verdict, or `FAILED`."""
    return str(result.verdict or "FAILED")


def totals(results: Sequence[Diagnosis | Failure]) -> dict[str, int]:
    """How many runs had each outcome that occurred."""
    counts = Counter(map(outcome, results))
    order = ("SOFTWARE_BUG", "UNCERTAIN", "HARDWARE_NOISE", "FAILED")
    return {name: counts[name] for name in order if counts[name]}


def unchecked_runs(results: Sequence[Diagnosis | Failure]) -> str:
    """The warning that opens a summary in which some run's logic was not checked."""
    unchecked = sum(each.verdict is not None and not each.logic_checked for each in results)
    if not unchecked:
        return ""
    return (
        f"In {unchecked:,} of {wording.plural(len(results), 'run')}, the counts were compared with "
        "the circuit alone, and its logic was not checked."
    )


def summary_table(results: Sequence[Diagnosis | Failure], *, paint: Paint = unpainted) -> str:
    """One line a run, then the totals."""
    rows = [("verdict", "P(noise)", "logic", "run", "first finding")]
    for result in results:
        if result.verdict is None:
            cause = "internal error" if result.internal else "unusable input"
            rows.append(("FAILED", "", "", result.name, cause))
            continue
        first = result.findings[0].kind if result.findings else ""
        if suspect := wording.suspects(result).get(1):
            first += f" ({wording.place(suspect)})"
        logic = "checked" if result.logic_checked else "unchecked"
        rows.append((result.verdict, wording.noise_chance(result), logic, result.name, first))
    header, *lines = align(rows)
    painted = [
        paint(verdict, verdict) + line.removeprefix(verdict)
        for verdict, line in zip(map(outcome, results), lines, strict=True)
    ]
    counted = ", ".join(f"{count:,} {name}" for name, count in totals(results).items())
    blocks = [
        unchecked_runs(results),
        "\n".join([paint(header, "heading"), *painted]),
        f"{wording.plural(len(results), 'run')}: {counted}",
    ]
    return "\n\n".join(block for block in blocks if block)


def csv_text(results: Sequence[Diagnosis | Failure]) -> str:
    """One row a run, in which no cell is a spreadsheet formula."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(_CSV_COLUMNS)
    for result in results:
        row = result.to_dict()
        row["findings"] = " ".join(finding["kind"] for finding in row.get("findings", ()))
        writer.writerow(_cell(row.get(column)) for column in _CSV_COLUMNS)
    return text.getvalue()


def _cell(value: object) -> object:
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
