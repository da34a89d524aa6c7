"""Judging labelled cases by each method, and counting how often it is right."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from qverdict.paper.features import total_variation
from qverdict.paper.method import assess_paper
from qverdict.results import Verdict
from qverdict.simulation.density import ideal_probabilities
from qverdict.training.bugs import Bug
from qverdict.training.cases import LabelledCase
from qverdict.training.real import MAX_QUBITS

METHODS = {"calibrated": "Default", "paper": "Paper's method", "threshold": "TVD > 0.05"}
THRESHOLD = 0.05

_Z_95 = 1.959964
_FINDINGS_READ = 3


@dataclass(frozen=True)
class Outcome:
    """What each method said about one case.

    Attributes:
        name: The case's name.
        family: Its template or source.
        bug: Its bug, if it has one.
        severity: How far its simulated device strayed.
        qubits: Its number of active qubits.
        shots: Its number of shots.
        verdicts: The verdict of each method that was tried.
        p_noise: P(noise), from the methods that have one.
        features: The paper's features.
        findings: The kinds of the default method's first findings.
        located: Whether one of those is a gate fault on a qubit of the bug.
    """

    name: str
    family: str
    bug: Bug | None
    severity: float | None = None
    qubits: int = 0
    shots: int = 0
    verdicts: Mapping[str, Verdict] = field(default_factory=dict)
    p_noise: Mapping[str, float] = field(default_factory=dict)
    features: Mapping[str, float] = field(default_factory=dict)
    findings: tuple[str, ...] = ()
    located: bool = False

    def grade(self, method: str) -> str:
        """`right`, `uncertain`, `false_bug` or `missed_bug`."""
        verdict = self.verdicts[method]
        if verdict is Verdict.UNCERTAIN:
            return "uncertain"
        if (verdict is Verdict.SOFTWARE_BUG) == (self.bug is not None):
            return "right"
        return "false_bug" if self.bug is None else "missed_bug"


def judge(labelled: LabelledCase, *, model: Any = None, expected: Any = None) -> Outcome:
    """Diagnose a case by every method that can take it.

    Args:
        labelled: The case.
        model: The default method's model, if not the shipped one.
        expected: The intent. With it, the default method is handed the circuit that really ran.
            The other methods always compare the counts with the intended circuit's ideal output.
    """
    from qverdict.api.diagnose import diagnose

    diagnosis = diagnose(
        labelled.circuit if expected is None else labelled.faulty,
        labelled.counts,
        expected=expected,
        device=labelled.device,
        layout=labelled.layout,
        model=model,
    )
    case, bug, findings = labelled.read(), labelled.bug, diagnosis.findings[:_FINDINGS_READ]
    verdicts, p_noise = {"calibrated": diagnosis.verdict}, {"calibrated": diagnosis.p_noise}
    features: Mapping[str, float] = {}
    if case.program.width <= MAX_QUBITS:
        paper = assess_paper(case)
        observed = case.counts.histogram(case.program.outputs) / case.counts.shots
        far = total_variation(observed, ideal_probabilities(case.program)) > THRESHOLD
        verdicts["paper"], p_noise["paper"], features = paper.verdict, paper.p_noise, paper.features
        verdicts["threshold"] = Verdict.SOFTWARE_BUG if far else Verdict.HARDWARE_NOISE
    blamed = {qubit for each in findings if each.kind == "gate_fault" for qubit in each.qubits}
    return Outcome(
        labelled.name,
        labelled.family,
        bug,
        labelled.severity,
        case.program.width,
        case.counts.shots,
        verdicts,
        p_noise,
        features,
        tuple(each.kind for each in findings),
        bug is not None and not blamed.isdisjoint(bug.qubits),
    )


@dataclass(frozen=True)
class Share:
    """`count` of `total`, with Wilson's 95% interval from `low` to `high`."""

    count: int
    total: int
    low: float
    high: float

    @property
    def value(self) -> float:
        """The share, or NaN of nothing."""
        return self.count / self.total if self.total else math.nan

    def __str__(self) -> str:
        if not self.total:
            return "no cases"
        return f"{self.value:.1%} ({100 * self.low:.1f}-{100 * self.high:.1f})"


def wilson(count: int, total: int) -> Share:
    """A share with its interval."""
    square = _Z_95**2
    centre = (count + square / 2) / (total + square)
    half = (
        _Z_95 * math.sqrt(count * (total - count) / max(total, 1) + square / 4) / (total + square)
    )
    return Share(count, total, max(centre - half, 0.0), min(centre + half, 1.0))


def share_of(flags: Iterable[bool]) -> Share:
    """The share of flags that are set."""
    values = list(flags)
    return wilson(sum(values), len(values))


@dataclass(frozen=True)
class Tally:
    """One method's record. False bugs are of the correct runs, and missed bugs of the bugs."""

    right: Share
    wrong: Share
    uncertain: Share
    false_bugs: Share
    missed_bugs: Share


def tally(outcomes: Sequence[Outcome], method: str) -> Tally:
    """Count one method's grades."""
    grades = [outcome.grade(method) for outcome in outcomes]
    bugs = sum(outcome.bug is not None for outcome in outcomes)
    false, missed = grades.count("false_bug"), grades.count("missed_bug")
    return Tally(
        wilson(grades.count("right"), len(grades)),
        wilson(false + missed, len(grades)),
        wilson(grades.count("uncertain"), len(grades)),
        wilson(false, len(grades) - bugs),
        wilson(missed, bugs),
    )


def tallies(outcomes: Sequence[Outcome]) -> dict[str, Tally]:
    """The record of each method that judged every one of the cases."""
    judged = (m for m in METHODS if outcomes and all(m in each.verdicts for each in outcomes))
    return {method: tally(outcomes, method) for method in judged}
