"""A search's results in words, in the terms of the circuit that the user passed."""

from __future__ import annotations

import math

import numpy as np

from qverdict.circuit.program import Program
from qverdict.inference.narrow.faults import Fault, listed, name_qubits
from qverdict.inference.narrow.search import Search
from qverdict.inference.narrow.sensitivity import MORE_SHOTS, Sensitivity
from qverdict.results import Comparison, Finding
from qverdict.simulation.noise import NoisyProgram

_MOST_FAULTS = 4
_MOST_QUBITS = 3
_SHOWN_OUTCOMES = 24
_ADVICE = {
    "gate_fault": "Compare that place with what you meant, and with the program that was sent.",
    "bit_order": "Check the bit order of whatever produced the counts: Qiskit puts bit 0 last.",
    "measurement_map": "Check which qubit is measured into which bit, and any relabelling after.",
    "parameter_order": "Bind the angles by name, or in the order of `circuit.parameters`.",
}


def fault_findings(found: Search, program: Program, certain: bool) -> list[Finding]:
    """The likeliest faults. Equally good gate faults share a finding, up to three qubits."""
    waiting = [
        (fault, share * math.exp(each.log_odds - found.log_odds))
        for each in found.explanations
        for fault, share in each.faults
    ]
    # A relabelling is the simpler account, so it is named even beside likelier gate faults.
    waiting.sort(key=lambda pair: -pair[1] * (1 if pair[0].kind == "gate_fault" else 3))
    waiting = [pair for pair in waiting if pair[1] > 2e-3 * waiting[0][1]]
    findings: list[Finding] = []
    named: set[int] = set()
    while waiting and len(findings) < _MOST_FAULTS:
        lead, weight = waiting.pop(0)
        group, qubits = [lead], list(lead.qubits)
        if lead.kind == "gate_fault":
            if findings and named.issuperset(qubits):
                continue
            for fault, other in waiting:
                joined = list(dict.fromkeys([*qubits, *fault.qubits]))
                if fault.kind == lead.kind and len(joined) <= _MOST_QUBITS and other > weight / 20:
                    group.append(fault)
                    qubits = joined
            qubits = qubits[:_MOST_QUBITS]
            named.update(qubits)
        elif any(finding.kind == lead.kind for finding in findings):
            continue
        message = _fault_message(group, certain, bool(findings))
        places = tuple(program.qubits[qubit] for qubit in qubits)
        findings.append(Finding(lead.kind, message, places, lead.source))
    return findings


def _fault_message(group: list[Fault], certain: bool, alternative: bool) -> str:
    verb = "also fit" if alternative else "match" if certain else "fit better"
    message = f"The counts {verb} once {group[0].change}."
    # One alternative for each set of qubits says more than several on the same one.
    firsts = {frozenset(fault.qubits): fault for fault in reversed(group)}
    others = [fault for fault in group[1:] if firsts[frozenset(fault.qubits)] is fault] or group[1:]
    if others:
        changes = "; or ".join(fault.change for fault in others[:2])
        message += f" They fit about as well if {changes}."
    return message if alternative else f"{message} {_ADVICE[group[0].kind]}"


def hardware_findings(found: Search, noisy: NoisyProgram) -> list[Finding]:
    """Qubits and couplers that the fit needs to be far worse than their calibration."""
    fit, envelope, program = found.fit, found.family.envelope, noisy.program
    than = "calibrated" if noisy.device.calibrated and None not in noisy.places else "is typical"
    scored: list[tuple[float, str, str, tuple[int, ...]]] = []
    for bit, position in enumerate(program.readouts):
        qubit = program.ops[position].qubits[0]
        ratios = fit.misreads[bit] / envelope.misreads[bit]
        bad = (ratios > 3.5) & (fit.misreads[bit] > 0.04) & (fit.misread_scores[bit] > 2.5)
        if bad.any() and found.runs.circuit.outputs[bit] == qubit:
            state = int(np.argmax(np.where(bad, ratios, 0)))
            message = (
                f"{_part(noisy, (qubit,)).capitalize()} reads {state} as {1 - state} in about "
                f"{fit.misreads[bit, state]:.0%} of shots, {ratios[state]:.0f} times more "
                f"often than {than}. Check its readout, or run on another qubit."
            )
            scored.append((fit.misread_scores[bit, state], "bad_qubit", message, (qubit,)))
    for row, (kind, qubits) in enumerate(envelope.groups):
        factor, score = fit.factors[row], fit.factor_scores[row]
        bad_part = factor > 3.5 * fit.level and score > 2.5 and factor * envelope.rates[row] > 0.04
        if bad_part and qubits and max(qubits) < program.width:
            fault = {"flip": "flips", "phase": "loses its phase"}.get(kind, "makes errors")
            fault = "makes coherent errors" if kind == "coherent" else fault
            message = (
                f"{_part(noisy, qubits).capitalize()} {fault} about {factor:.0f} times more than "
                f"{than}. Run on other qubits."
            )
            scored.append((score, "bad_coupler" if qubits[1:] else "bad_qubit", message, qubits))
    scored.sort(key=lambda entry: -entry[0])
    return [
        Finding(kind, message, tuple(program.qubits[qubit] for qubit in qubits))
        for _, kind, message, qubits in scored[:3]
    ]


def _part(noisy: NoisyProgram, qubits: tuple[int, ...]) -> str:
    name = name_qubits(noisy.program, qubits)
    places = [noisy.places[qubit] for qubit in qubits]
    if None not in places:
        physical = f"physical qubit{'s' * (len(qubits) > 1)} {listed([str(p) for p in places])}"
        own = [noisy.program.qubits[qubit] for qubit in qubits]
        name = physical if own == places else f"{name} (placed on {physical})"
    return f"the coupler of {name}" if qubits[1:] else name


def blind_spot(found: Search, limits: Sensitivity, program: Program) -> Finding:
    """The faults and angle errors that these counts could not have shown."""
    runs, envelope = found.runs, found.family.envelope
    kept = runs.stand_ins[0]
    unseen = np.abs(envelope.responses - envelope.ideal).max(axis=2) < 0.02
    # A kick that leaves the state itself alone, such as Z on 0, is no bug.
    kicked = runs.kicked.reshape(len(kept), 3, -1)
    harmful = np.abs(kicked @ runs.final.conj().ravel()) < 0.9
    hidden = runs.site_axis[kept[(unseen & harmful).any(axis=1)]]
    qubits = tuple(sorted({int(axis) for axis in hidden if axis < program.width}))
    sentences = []
    if qubits:
        where = "any qubit" if len(qubits) == program.width > 1 else name_qubits(program, qubits)
        sentences.append(
            f"Some faults on {where}, such as a wrong phase, would not change these counts at all; "
            "measuring in other bases or a reference state as `expected` shows them."
        )
    count = len(found.removals.priors)
    silent = np.abs(found.removals.outputs(np.arange(count)) - runs.ideal).sum(axis=1) < 0.04
    if silent.any():
        sources = [str(found.removals.fault(int(row)).source) for row in np.flatnonzero(silent)[:4]]
        sources = sorted(set(sources), key=int)
        sources += [f"{silent.sum() - 4} more"] * int(silent.sum() > 4)
        sentences.append(f"Leaving out instruction {listed(sources)} would not show.")
    sentences.append(_angle_limit(limits, round(found.observed.shots)))
    return Finding("blind_spot", " ".join(sentences), tuple(program.qubits[q] for q in qubits))


def _angle_limit(limits: Sensitivity, shots: int) -> str:
    now, more, ever = limits.angles
    if now >= 180:
        seen = f"A wrong angle in a typical gate would not stand out in {shots:,} shots"
    else:
        seen = (
            f"An angle error under about {now:.0f} degrees would not stand out in {shots:,} shots"
        )
    if more > 0.8 * now:
        return f"{seen}, and more shots would not help, because the device strays as far."
    return (
        f"{seen}; {MORE_SHOTS * shots:,} shots would show {more:.0f} degrees, and no number less "
        f"than {ever:.0f}, because the device strays as far."
    )


def comparison(found: Search) -> Comparison:
    """The outcomes that are likeliest in the counts or without noise, with their envelope."""
    observed, ideal = found.observed, found.runs.ideal
    typical, spreads = found.family.typical
    shown = np.argsort(-np.maximum(observed.frequencies, ideal).round(7), kind="stable")
    shown = shown[:_SHOWN_OUTCOMES]
    centre = np.minimum(typical[shown], 1)
    deviation = np.sqrt(
        (spreads[:, shown] ** 2).sum(axis=0) + centre * (1 - centre) / observed.shots
    )
    bits = len(ideal).bit_length() - 1
    low, high = np.clip([centre - 2 * deviation, centre + 2 * deviation], 0, 1)
    columns = (observed.frequencies[shown], ideal[shown], centre, low, high)
    labels = tuple(f"{outcome:0{bits}b}" for outcome in shown)
    return Comparison("probability", labels, *(tuple(each.tolist()) for each in columns))
