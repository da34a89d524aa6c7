"""Words and number formats that every kind of report shares."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from qverdict.strings import printable as printable
from qverdict.strings import shorten as shorten

if TYPE_CHECKING:
    from qverdict.api.check import CheckResult
    from qverdict.results import Comparison, Diagnosis, ErrorBudget, Finding

# Findings of these kinds describe a limit of the evidence, so the places they name are no suspects.
_LIMITS = ("too_deep", "blind_spot")
# These come from the circuit and its intent, whatever the counts are.
LOGIC_KINDS = ("logic_mismatch", "measurement_use", "dormant_difference")
# The verdict whose colour each status of a check takes.
STATUS_TONES = {
    "cleared": "HARDWARE_NOISE",
    "mismatch": "SOFTWARE_BUG",
    "inconclusive": "UNCERTAIN",
    "untested": "UNCERTAIN",
}


class ComparedRow(NamedTuple):
    """One position of a `Comparison`, with NaN for a series that it lacks."""

    label: str
    observed: float
    ideal: float
    predicted: float
    low: float
    high: float
    intended: float

    @property
    def outside(self) -> bool:
        """Whether the observed value is outside the noise envelope."""
        return self.observed < self.low - 1e-9 or self.observed > self.high + 1e-9


def compared_rows(comparison: Comparison) -> list[ComparedRow]:
    """A comparison by rows."""
    c = comparison
    columns = (c.observed, c.ideal, c.predicted, c.low, c.high, c.intended)
    rows = zip_longest(*columns, fillvalue=math.nan)
    return [ComparedRow(label, *row) for label, row in zip(c.labels, rows, strict=False)]


def series(comparison: Comparison) -> dict[str, str]:
    """The heading of each series that a comparison has, by its field."""
    headings = {"observed": "observed", "ideal": "ideal", "predicted": "predicted"}
    if comparison.intended:
        headings = {"intended": "intended", **headings, "ideal": "as written"}
    return {name: heading for name, heading in headings.items() if getattr(comparison, name)}


def plural(count: int, noun: str) -> str:
    """Such as `1 run` or `2,000 shots`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def number(value: float) -> str:
    """Three decimals, with fewer for a large value and an exponent for a tiny one."""
    if not math.isfinite(value):
        return "n/a"
    if abs(value) < 1e-9:
        return "0"
    if abs(value) >= 10:
        return f"{value:,.1f}"
    return f"{value:.3f}" if abs(value) >= 0.001 else f"{value:.1e}"


def unchecked_logic(diagnosis: Diagnosis) -> str:
    """The warning that opens a report whose logic was not checked, or else nothing."""
    if diagnosis.logic_checked:
        return ""
    estimates = diagnosis.comparison and diagnosis.comparison.quantity == "expectation value"
    return (
        f"The {'values' if estimates else 'counts'} were compared with this circuit alone, and its "
        "logic was not checked. A buggy circuit matches its own output: only an 'expected' that "
        "can be tested rules that out."
    )


def reservation(diagnosis: Diagnosis) -> str:
    """Why a run is not safe to mitigate, or nothing if it is."""
    if diagnosis.verdict == "SOFTWARE_BUG":
        return "the run shows a software bug"
    if diagnosis.too_deep:
        return "noise left too little signal"
    if diagnosis.verdict == "UNCERTAIN":
        return "the verdict is uncertain"
    return "" if diagnosis.logic_checked else "the circuit's logic was not checked"


def noise_chance(diagnosis: Diagnosis) -> str:
    """`p_noise`, except after a logic mismatch, where it says only that the bug ran faithfully."""
    return "not used" if is_mismatch(diagnosis) else number(diagnosis.p_noise)


def is_mismatch(result: Diagnosis | CheckResult) -> bool:
    """Whether the logic check decided the result, so that the rules on the counts did not."""
    return any(finding.kind == "logic_mismatch" for finding in result.findings)


def finding_text(diagnosis: Diagnosis | CheckResult, finding: Finding) -> str:
    """A finding's message, without an opening that repeats the summary."""
    return finding.message.removeprefix(f"{diagnosis.summary} ")


def facts(diagnosis: Diagnosis) -> list[str]:
    """What was judged, and how."""
    known = [
        plural(diagnosis.shots, "shot") if diagnosis.shots else "",
        diagnosis.device_name,
        f"{diagnosis.method} method",
        f"{diagnosis.route} prediction" if diagnosis.route != "none" else "",
    ]
    return [fact for fact in known if fact]


def error_sources(budget: ErrorBudget) -> dict[str, float]:
    """Errors per shot under the name of each source, largest first."""
    sources = {
        "two-qubit gates": budget.two_qubit_gates,
        "one-qubit gates": budget.one_qubit_gates,
        "idling": budget.idling,
        "readout": budget.readout,
    }
    return dict(sorted(sources.items(), key=lambda source: -source[1]))


def place(finding: Finding) -> str:
    """Where a finding points, such as `ghz.py:12, instruction 7, qubits 1, 2`."""
    parts = [
        source_place(finding.source) if finding.source else "",
        _numbered("instruction", finding.instructions, 4),
        _numbered("qubit", finding.qubits, 8),
    ]
    return ", ".join(filter(None, parts))


def source_place(source: tuple[str, int]) -> str:
    """`file:line` as editors take it, from the working folder if the file is below that."""
    file, line = source
    if file == "<string>":
        return f"line {line}"
    return f"{file.removeprefix(f'{Path.cwd()}{os.sep}')}:{line}"


def _numbered(noun: str, numbers: Sequence[int], most: int) -> str:
    more = f" and {len(numbers) - most:,} more" if len(numbers) > most else ""
    listed = ", ".join(map(str, numbers[:most]))
    return listed and f"{noun}{'s' if numbers[1:] else ''} {listed}{more}"


def suspects(diagnosis: Diagnosis | CheckResult) -> dict[int, Finding]:
    """The findings that blame a gate or qubit, by their number in the report."""
    return {
        rank: finding
        for rank, finding in enumerate(diagnosis.findings, 1)
        if finding.kind not in _LIMITS and place(finding)
    }


def top_outcomes(probabilities: Mapping[str, float], count: int) -> list[tuple[str, float]]:
    """The likeliest outcomes first, without those a thousand times rarer than the first."""
    ranked = sorted(probabilities.items(), key=lambda item: (-round(item[1], 9), item[0]))
    return [item for item in ranked[:count] if item[1] > ranked[0][1] / 1000]
