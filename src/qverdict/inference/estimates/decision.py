"""The verdict on an Estimator's values."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from qiskit import QuantumCircuit

from qverdict.api.diagnose import with_logic
from qverdict.arrays import Floats
from qverdict.circuit.lowering import lower
from qverdict.circuit.source import with_sources
from qverdict.devices.device import Device
from qverdict.devices.load import load_device
from qverdict.errors import InputError
from qverdict.inference.depth import too_deep
from qverdict.inference.estimates.evidence import Evidence, gather
from qverdict.inference.estimates.likelihood import log_sum
from qverdict.inputs.model import Estimates
from qverdict.inputs.observables import (
    Terms,
    left_unplaced,
    placed_instead,
    read_terms,
    slips,
)
from qverdict.inputs.pubs import estimate_runs
from qverdict.intent.estimator import check_estimator
from qverdict.results import Comparison, Diagnosis, Finding, Verdict
from qverdict.simulation.placement import own_noise, physical_layout

_BUG_ODDS = 0.95
_NOISE_ODDS, _PART_ODDS = 0.65, 0.85
_MOST_MISFIT = 3.5
_LEAST_SIGNAL = 0.1
_SHOWN = 32
_ELSEWHERE = "Measure more observables, or run on other qubits: a bug follows the circuit."


def diagnose_estimates(
    circuit: Any,
    observables: Any,
    values: Any = None,
    stds: Any = None,
    *,
    expected: Any = None,
    device: Any = None,
    layout: Sequence[int] | None = None,
    mitigated: bool | None = None,
    seed: int = 0,
) -> Diagnosis:
    """Say whether expectation values show a software bug, hardware noise, or too little to tell.

    Call it as `diagnose_estimates(circuit, observables, values, stds)`, or with an Estimator's
    input and output as `diagnose_estimates(pub, pub_result)`.

    Args:
        circuit: What prepares the state, in any form that `diagnose` takes.
        observables: Pauli labels or operators, on the circuit's qubits or, for a transpiled
            circuit, on its qubits before the layout.
        values: The estimate of each observable.
        stds: The standard error of each, or one for all.
        expected: The intent: a reference circuit, a `Statevector`, or the ideal values.
        device: As for `diagnose`.
        layout: As for `diagnose`.
        mitigated: Whether error mitigation was applied. Left out, both are allowed for.
        seed: The seed of the randomised steps.

    Raises:
        InputError: An argument is unusable, or the arguments do not fit together.
    """
    runs = estimate_runs(circuit, observables, values, stds, mitigated, expected)
    loaded = load_device(device)
    found = [
        _diagnose(r.circuit, r.estimates, r.expected, loaded, layout, seed)
        for r in runs
        if r.estimates
    ]
    whole = found[0] if len(found) == 1 else _of_sweep(found)
    return replace(whole, findings=with_sources(whole.findings, whole.circuit))


def _diagnose(
    circuit: QuantumCircuit,
    estimates: Estimates,
    expected: Any,
    device: Device,
    layout: Sequence[int] | None,
    seed: int,
) -> Diagnosis:
    terms, program = read_terms(estimates.observables, circuit), lower(circuit)
    if not len(terms.codes):
        raise InputError("the observables are all constants, so their values say nothing")
    if not program.width:
        raise InputError("the circuit has no gates")
    places = physical_layout(circuit, device, layout)
    noisy = own_noise(circuit, program, device, layout)
    given = None if layout is None or circuit.layout else places
    tried = slips(terms, circuit, given)
    placed = placed_instead(terms, circuit)
    evidence = gather(noisy, terms, estimates, tried, placed)
    if unplaced := left_unplaced(terms, circuit, program):
        summary = "The observables were measured on qubits that do not hold the circuit's state."
        diagnosis = Diagnosis(Verdict.SOFTWARE_BUG, 0.0, summary, findings=(unplaced,))
    elif evidence is None:
        summary = "The circuit is too wide and deep to predict any of these observables."
        advice = "Also estimate observables of low weight after fewer layers."
        finding = Finding("blind_spot", f"{summary} {advice}")
        diagnosis = Diagnosis(Verdict.UNCERTAIN, 0.5, summary, findings=(finding,))
    else:
        diagnosis = _decide(evidence, terms, placed and placed.finding)
    notes = device.notes
    if evidence:
        if (judged := len(evidence.rows)) < terms.weights.any(axis=1).sum():
            notes += (f"{judged} of the {len(terms.labels)} observables were judged.",)
        route = evidence.reading.responses.route
        diagnosis = replace(diagnosis, route=route, comparison=_comparison(evidence, terms))
    diagnosis = replace(
        diagnosis,
        device_name=device.name,
        budget=noisy.budget,
        notes=notes,
        circuit=circuit,
        device=device,
        layout=places,
    )
    if expected is None:
        return diagnosis
    logic = check_estimator(circuit, estimates.observables, expected, device, seed, given)
    combined = with_logic(diagnosis, logic)
    if unplaced and logic.status != "mismatch":
        return replace(combined, summary=diagnosis.summary)
    return combined


def _decide(evidence: Evidence, terms: Terms, unplaced: Finding | None) -> Diagnosis:
    reading, noise, part, gate = evidence.reading, evidence.noise, evidence.part, evidence.gate
    responses = reading.responses
    bugs = sorted([gate, *evidence.slips], key=lambda each: -each.log_odds)
    bug = bugs[0]
    odds = [
        np.logaddexp(noise.log_odds, part.log_odds),
        log_sum(np.array([b.log_odds for b in bugs])),
    ]
    total = float(log_sum(np.array([*odds, evidence.other])))
    p_device, p_bug = (math.exp(each - total) for each in odds)
    hardware = max(noise, part, key=lambda each: each.log_odds)

    ideal = reading.weights @ np.nan_to_num(responses.ideal)
    ranges = np.linalg.norm(reading.weights, axis=1).clip(1e-9)
    silent = np.abs(ideal / ranges).max() < 0.05
    signal = 1.0 if silent else _signal(evidence, ideal, ranges)
    # A fault that only wipes values out cannot be told from a qubit that does.
    ambiguous = bug is gate and part.log_evidence > bug.log_evidence - 2.5
    # The envelope is drawn around the intended state, so it is too tight for a very different one.
    explained = bug.misfit < max(_MOST_MISFIT, noise.misfit / 3)
    needed = _NOISE_ODDS if hardware is noise else _PART_ODDS
    findings: list[Finding] = []
    if p_bug > _BUG_ODDS and explained and not ambiguous:
        verdict, summary = Verdict.SOFTWARE_BUG, "Noise does not give these values, and a bug does."
        findings = [f for each in bugs if each.log_odds > bug.log_odds - 3 for f in each.findings]
    elif signal < _LEAST_SIGNAL:
        verdict, summary = Verdict.UNCERTAIN, "Noise leaves too little signal to show a bug."
        findings = [too_deep(responses.noisy.budget, signal)]
    elif unplaced and silent and evidence.placed_signal > 0.4:
        verdict, findings = Verdict.UNCERTAIN, [unplaced]
        summary = "The values agree with these observables, which may be on the wrong qubits."
    elif p_device > needed and hardware.misfit < _MOST_MISFIT:
        verdict, summary = Verdict.HARDWARE_NOISE, "The values are within the device's noise."
        findings = [*hardware.findings, _blind_spot(silent)]
    else:
        verdict = Verdict.UNCERTAIN
        if fitting := [
            each for each in (bug, part) if each.misfit < _MOST_MISFIT and p_device < p_bug
        ]:
            summary = "A bug could give these values, but they do not rule out the device."
            findings = [finding for each in fitting for finding in each.findings]
        else:
            summary = "Neither plausible noise nor any tried fault explains the values well."
            findings = [_outlier(evidence, terms)]
        summary += f" {_ELSEWHERE}"
    features = {
        "noise_misfit": noise.misfit,
        "bug_misfit": min(bug.misfit, 1e3),
        "bug_log_odds": max(float(odds[1] - odds[0]), -1e3),
        "noise_level": evidence.level,
        "signal": signal,
    }
    p_noise = p_device + (1 - p_device - p_bug) / 2
    return Diagnosis(
        verdict, min(max(p_noise, 0.0), 1.0), summary, features, findings=tuple(findings)
    )


def _signal(evidence: Evidence, ideal: Floats, ranges: Floats) -> float:
    """The share of the ideal values that should be left, or that clearly is."""
    reading, direction = evidence.reading, ideal / ranges**2
    size = float(direction @ ideal)
    error = math.sqrt(direction**2 @ reading.covariance.diagonal()) / size
    predicted = float(direction @ reading.predicted(reading.responses.ideal, 1.0)) / size
    return max(predicted, min(float(direction @ reading.values) / size - 3 * error, 1.0), 0.0)


def _blind_spot(silent: bool) -> Finding:
    seen = (
        "Every ideal value is about 0, as it also is for a state that noise has wiped out."
        if silent
        else "Faults that leave these observables alone, and angle errors of a few degrees, do not "
        "show in these values."
    )
    return Finding("blind_spot", f"{seen} Add observables whose ideal values are near 1 or -1.")


def _outlier(evidence: Evidence, terms: Terms) -> Finding:
    reading = evidence.reading
    predicted = reading.predicted(reading.responses.ideal)
    worst = int(np.argmax(np.abs(reading.values - predicted) / reading.deviations))
    row = evidence.rows[worst]
    offset, qubits = terms.offsets[row], terms.codes[terms.weights[row] != 0].any(axis=0)
    message = (
        f"The value of {terms.labels[row]} is {reading.values[worst] + offset:.3g}, where noise "
        f"predicts {predicted[worst] + offset:.3g}. {_ELSEWHERE}"
    )
    return Finding("unexplained", message, tuple(np.flatnonzero(qubits).tolist()[:8]))


def _comparison(evidence: Evidence, terms: Terms) -> Comparison:
    reading = evidence.reading
    strings = np.nan_to_num(reading.responses.ideal)
    ideal, predicted = reading.weights @ strings, reading.predicted(strings, 1.0)
    edges = np.array(
        [reading.predicted(strings, 4.0), predicted if reading.mitigated is False else ideal]
    )
    low, high = (
        edges.min(axis=0) - 2 * reading.deviations,
        edges.max(axis=0) + 2 * reading.deviations,
    )
    outside = np.maximum(low - reading.values, reading.values - high).clip(0)
    shown = np.argsort(-(outside + 1e-3 * np.abs(ideal)), kind="stable")[:_SHOWN]
    rows = np.array(evidence.rows)[shown]
    columns = [
        tuple((each[shown] + terms.offsets[rows]).tolist())
        for each in (reading.values, ideal, predicted, low, high)
    ]
    return Comparison("expectation value", tuple(terms.labels[row] for row in rows), *columns)


def _of_sweep(found: list[Diagnosis]) -> Diagnosis:
    """One verdict for several sets of parameters, where a lone weak alarm may be chance."""
    bugs, noisy, unsure = ([d for d in found if d.verdict is verdict] for verdict in Verdict)
    note = (
        f"{len(found)} sets of parameters were judged: {len(bugs)} as a bug, {len(noisy)} as noise "
        f"and {len(unsure)} as uncertain. The details are those of one of them."
    )
    if bugs:
        chosen = min(bugs, key=lambda each: each.p_noise)
        if len(bugs) < 2 and chosen.p_noise > 1e-3:
            chosen = replace(chosen, verdict=Verdict.UNCERTAIN)
    else:
        chosen = min(noisy if len(noisy) > len(unsure) else unsure, key=lambda each: each.p_noise)
    return replace(chosen, notes=(note, *chosen.notes))
