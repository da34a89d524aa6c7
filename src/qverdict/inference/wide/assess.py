"""The verdict on a wide run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from qverdict.inference.case import Case
from qverdict.inference.depth import too_deep
from qverdict.inference.wide import findings as say
from qverdict.inference.wide.answers import answer_predictor
from qverdict.inference.wide.envelope import Envelope
from qverdict.inference.wide.evidence import Evidence, gather
from qverdict.inference.wide.overlap import judge_overlap
from qverdict.inference.wide.tally import Tally
from qverdict.inference.wide.weighing import SIGNAL, Weighing, coverage, weigh
from qverdict.results import Diagnosis, Finding, Verdict
from qverdict.simulation.wide.network import build_network
from qverdict.simulation.wide.predictors import choose_predictor
from qverdict.simulation.wide.stabilizers import StabilizerPredictor
from qverdict.simulation.wide.summary import outcomes_of


class _Bar(NamedTuple):
    """Log odds and reach to exceed, and whether parities that have only shrunk count."""

    odds: float
    reach: float
    shrinking: bool = False


# An explanation is a bug if it passes one of these bars and leaves at most this misfit.
_BUG_BARS = (_Bar(3.0, 2.5), _Bar(7.0, 2.0), _Bar(14.0, 5.0, True))
_CLIFFORD_BUG_BARS = (*_BUG_BARS, _Bar(2.0, 4.0))
BUG_MISFIT = 0.3
# One that falls short of that, but passes one of these, keeps the run from being cleared.
_DOUBT_BARS = (_Bar(3.0, 1.3, True), _Bar(0.3, 2.4, True), _Bar(-2.5, 5.0))
_CLIFFORD_DOUBT_BARS = (_Bar(3.0, 0.7), _Bar(1.0, 1.2), _Bar(-1.5, 2.0), _Bar(-3.5, 5.0))
# A device is not taken to be this many times worse than its calibration without a word.
IMPLAUSIBLE_LEVEL = 12.0
LEAST_COVERAGE = 0.4
LEAST_SHOTS = 20
_OUTLIER = 5.0
_SHOWN_OUTCOMES = 8


def assess_wide(case: Case) -> Diagnosis:
    """Judge a run's counts against its circuit, at any width.

    The result has the verdict and its reasons. The logic check, the run's name and its device are
    left to the caller.
    """
    network = build_network(case.program)
    evidence, outcomes = None, None
    if network.clbits:
        predictor = choose_predictor(network)
        evidence = gather(predictor, case.noisy, Tally(case.counts, network.clbits), case.seed)
        outcomes = outcomes_of(predictor, 64)
    incomplete = _predicted_bits(evidence) < len(case.program.outputs)
    if incomplete and (stated := answer_predictor(case.program, case.expected)):
        other = gather(stated, case.noisy, Tally(case.counts, stated.network.clbits), case.seed)
        evidence = max(evidence, other, key=_predicted_bits)
    result = _out_of_reach(case) if evidence is None else _judge(evidence, case)
    top = list((outcomes or {}).items())[:_SHOWN_OUTCOMES]
    ideal = {f"{outcome:0{len(case.program.outputs)}b}": chance for outcome, chance in top}
    return replace(result, shots=case.counts.shots, budget=case.noisy.budget, ideal_outcomes=ideal)


def _judge(evidence: Evidence, case: Case) -> Diagnosis:
    weighing = weigh(evidence, case)
    noise = weighing.noise.envelope
    features = {
        "parities": float(len(evidence.parities)),
        "noise_level": noise.levels.gates,
        "readout_level": noise.levels.readout,
        "largest_deviation": float(np.abs(noise.deviations).max()),
        "signal_coverage": coverage(noise) or 0.0,
        "bug_log_odds": weighing.log_odds,
        "bug_reach": weighing.reach(),
        "bug_misfit_left": weighing.misfit_left,
    }
    result = _bug(weighing, case)
    if result is None or result.verdict is Verdict.UNCERTAIN:
        whole = judge_overlap(noise, case)
        if whole and (result is None or whole.verdict is Verdict.SOFTWARE_BUG):
            result = whole
    result = result or _no_signal(weighing, case) or _noise(weighing, case)
    shown = weighing.bug.envelope if weighing.bug and result.p_noise < 0.35 else noise
    return replace(
        result,
        features={**features, **result.features},
        route=evidence.predictor.route,
        comparison=say.comparison(replace(shown, ideal=evidence.ideal, observed=evidence.observed)),
    )


def _bug(weighing: Weighing, case: Case) -> Diagnosis | None:
    """A verdict, where an explanation fits that coherent errors cannot mimic."""
    odds, account = weighing.log_odds, weighing.bug
    clifford = isinstance(weighing.noise.envelope.evidence.predictor, StabilizerPredictor)
    bars = _CLIFFORD_BUG_BARS if clifford else _BUG_BARS
    doubts = _CLIFFORD_DOUBT_BARS if clifford else _DOUBT_BARS
    if account is None or weighing.misfit_left > 1.5 * BUG_MISFIT:
        return None
    if not _passes(weighing, doubts, odds, reliable=False):
        return None
    findings = say.bug_findings(weighing.explanations, case.program)
    alive = np.abs(account.envelope.observed[np.abs(account.envelope.ideal) > SIGNAL])
    # On a device with other parts this bad, one more is no surprise.
    odds -= 2 * sum(part.baffling for part in account.parts)
    sure = weighing.misfit_left < BUG_MISFIT and _passes(weighing, bars, odds, reliable=True)
    # If nothing at all is left, the device may simply have failed.
    if sure and alive.max(initial=0) > max(5 * case.counts.shots**-0.5, 0.1):
        findings += [say.part_finding(part, case.noisy) for part in account.parts[:3]]
        summary = f"{say.headline(findings[0])} {say.why_not_noise(account.envelope)}"
        p_noise = float(np.clip(1 / (1 + np.exp(min(odds, 20) / 2)), 0.01, 0.3))
        return Diagnosis(Verdict.SOFTWARE_BUG, p_noise, summary, findings=tuple(findings))
    findings += [say.part_finding(part, case.noisy) for part in weighing.noise.parts[:2]]
    summary = "A software fault fits the counts, but a fault of the device could look the same."
    return _uncertain(summary, *findings, Finding("unexplained", f"{summary} {say.ELSEWHERE}"))


def _passes(weighing: Weighing, bars: Sequence[_Bar], odds: float, *, reliable: bool) -> bool:
    return any(
        odds > bar.odds and weighing.reach(reliable=reliable, shrinking=bar.shrinking) > bar.reach
        for bar in bars
    )


def _no_signal(weighing: Weighing, case: Case) -> Diagnosis | None:
    """A verdict, where the parities have too little signal to clear the run."""
    envelope = weighing.noise.envelope
    evidence = envelope.evidence
    if case.counts.shots < LEAST_SHOTS:
        summary = f"{case.counts.shots} shot(s) are too few to clear a circuit this wide."
        return _uncertain(summary, Finding("blind_spot", f"{summary} Run at least 100."))
    covered, left = coverage(envelope), float(np.median(envelope.retention))
    if covered is None:
        flat = np.abs(evidence.ideal).max() < 1e-4 and not evidence.error.any()
        if flat and _predicted_bits(evidence) == len(case.program.outputs):
            return None if left > 0.3 else _too_deep(case, left)
        return _out_of_reach(case)
    weights = evidence.weights * envelope.moments[0] * (np.abs(evidence.ideal) > SIGNAL)
    scatter = np.sqrt(weights**2 @ envelope.moments[1] ** 2) if covered else 1.0
    seen = weights @ evidence.observed / (np.linalg.norm(weights) + 1e-9)
    measured = seen > 5 * case.counts.shots**-0.5 and weights @ evidence.observed > scatter
    if covered >= LEAST_COVERAGE and measured:
        return None
    start = Envelope.start(evidence)
    if (coverage(replace(start, levels=start.levels._replace(gates=3.0))) or 0) < 0.6:
        return _too_deep(case, left)
    summary = "The counts have lost nearly all the signal that the calibration predicts."
    text = (
        f"{summary} Either the device was far worse than that, or the circuit differs in several "
        f"places. A readout check and a shallower version would tell. {say.ELSEWHERE}"
    )
    return _uncertain(summary, Finding("unexplained", text))


def _noise(weighing: Weighing, case: Case) -> Diagnosis:
    """The verdict, where the parities have signal and no bug explains them."""
    envelope, parts = weighing.noise
    evidence = envelope.evidence
    findings = [say.part_finding(part, case.noisy) for part in parts[:6]]
    missed = np.abs(envelope.observed - envelope.moments[0]) > 0.25 + envelope.angles / 2
    strays = np.abs(envelope.deviations) * missed
    if strays.max() > _OUTLIER:
        summary = "Neither plausible noise nor any single fault explains the counts."
        return _uncertain(summary, say.outlier_finding(envelope, int(strays.argmax())), *findings)
    if envelope.levels.gates > IMPLAUSIBLE_LEVEL * (1 if case.device.calibrated else 2):
        summary = f"Only {envelope.levels.gates:.0f} times the assumed noise explains the counts."
        return _uncertain(summary, Finding("unexplained", f"{summary} {say.ELSEWHERE}"))
    if sum(part.baffling for part in parts) > case.program.width // 60:
        summary = (
            "Some parities are dead or inverted, and no single fault that was tried explains it."
        )
        return _uncertain(summary, Finding("unexplained", f"{summary} {say.ELSEWHERE}"), *findings)
    if 2 * _predicted_bits(evidence) < len(case.program.outputs) and not case.program.dynamic:
        summary = "The bits that can be predicted look like noise, but most are out of reach."
        return _uncertain(summary, say.blind_spot_finding(envelope))
    summary = (
        f"Noise explains every parity that was compared ({len(evidence.parities)}), at about "
        f"{envelope.levels.gates:.2g} times the assumed gate errors"
    )
    summary += f" and with {len(parts)} unusually bad part(s)." if parts else "."
    p_noise = float(np.clip(1 / (1 + np.exp(np.clip(weighing.log_odds, -20, 0) / 2)), 0.72, 0.97))
    findings.append(say.blind_spot_finding(envelope))
    return Diagnosis(Verdict.HARDWARE_NOISE, p_noise, summary, findings=tuple(findings))


def _uncertain(summary: str, *findings: Finding) -> Diagnosis:
    return Diagnosis(Verdict.UNCERTAIN, 0.5, summary, findings=findings)


def _too_deep(case: Case, signal: float) -> Diagnosis:
    summary = "The circuit is too deep for this device: too little signal is left to judge."
    return _uncertain(summary, too_deep(case.noisy.budget, signal))


def _out_of_reach(case: Case) -> Diagnosis:
    summary = "No parity with signal can be predicted for this circuit within the work budget."
    text = (
        f"{summary} Pass its answer as `expected`, or run a probe that can be predicted: the "
        "circuit followed by its inverse, or with its angles rounded to quarter turns."
    )
    findings = [Finding("blind_spot", text)]
    if case.noisy.budget.total > max(case.program.width / 2, 8):
        findings.insert(0, too_deep(case.noisy.budget, 0.0))
    return _uncertain(summary, *findings)


def _predicted_bits(evidence: Evidence | None) -> int:
    return 0 if evidence is None else int(np.count_nonzero(evidence.strings.any(axis=0)))
