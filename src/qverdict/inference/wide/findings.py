"""The findings of a wide run, in the terms of the circuit that the user passed."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from qverdict.circuit.program import Program
from qverdict.inference.narrow.faults import listed, name_op
from qverdict.inference.wide.edits import Edit
from qverdict.inference.wide.envelope import Envelope
from qverdict.inference.wide.explanations import Explanation
from qverdict.inference.wide.hardware import DEAD, BadPart
from qverdict.inference.wide.weighing import LEAST_RETENTION, SIGNAL
from qverdict.results import Comparison, Finding
from qverdict.simulation.noise import NoisyProgram

ELSEWHERE = "Run the same circuit on other qubits: a bug follows the circuit, a fault stays put."
_MAX_GATE_FINDINGS = 3
_SHOWN_PARITIES = 32
ADVICE = {
    "bit_order": "Check how the provider orders its bit strings: Qiskit puts bit 0 rightmost.",
    "measurement_map": "Check which qubit each bit is measured from, and how results are read.",
    "parameter_order": "Bind parameters by name rather than by position.",
}


def bug_findings(explanations: Sequence[Explanation], program: Program) -> list[Finding]:
    """The best explanation, then others that fit as well, in groups of up to three qubits."""
    best = explanations[0]
    faults = [(each.detail, each.gain) for each in explanations if isinstance(each.detail, Edit)]
    others = [each for each in explanations if not isinstance(each.detail, Edit)][:1]
    gates = gate_findings(faults, program)
    rest = []
    for each in others:
        qubits = tuple(program.qubits[qubit] for qubit in each.qubits)
        if each.kind == "logic_mismatch":
            text = (
                f"The counts give another answer: {each.detail}. Noise weakens a parity but does "
                "not invert it. Check the gates on these qubits, and the expected answer."
            )
        else:
            text = f"The counts match once {each.detail}. {ADVICE[each.kind]}"
        rest.append(Finding(each.kind, text, qubits))
    return gates + rest if isinstance(best.detail, Edit) else rest + gates


def gate_findings(faults: Sequence[tuple[Edit, float]], program: Program) -> list[Finding]:
    """Edits with their log odds, best first, in groups of up to three qubits."""
    belief: dict[int, float] = {}
    for edit, odds in faults:
        for qubit in edit.qubits:
            belief[qubit] = belief.get(qubit, 0.0) + float(np.exp(min(odds - faults[0][1], 0)))
    findings: list[Finding] = []
    for lead, _ in faults:
        if len(findings) == _MAX_GATE_FINDINGS or belief.keys().isdisjoint(lead.qubits):
            continue
        spare = sorted(set(belief).difference(lead.qubits), key=lambda q: (-belief[q], q))
        extra = spare[: 3 - len(lead.qubits)]
        text = f"The counts match a run in which {describe_edit(lead, program)}."
        if extra:
            text += f" A fault on {_listed([program.qubits[q] for q in extra])} fits about as well."
        text += " Compare what was submitted with this circuit there."
        qubits = tuple(program.qubits[qubit] for qubit in (*lead.qubits, *extra))
        source = program.ops[min(lead.position, len(program.ops) - 1)].source
        findings.append(Finding("gate_fault", text, qubits, source))
        for qubit in (*lead.qubits, *extra):
            belief.pop(qubit, None)
    return findings


def headline(finding: Finding) -> str:
    """A finding's first sentence."""
    return finding.message.partition(". ")[0] + "."


def why_not_noise(envelope: Envelope) -> str:
    """What sets a bug's account of a run apart from noise."""
    written, seen = envelope.evidence.ideal, envelope.evidence.observed
    moved = np.abs(envelope.ideal - written) + np.abs(envelope.observed - seen) > SIGNAL
    clear = moved & (np.abs(seen) > 0.1 + 3 * envelope.evidence.tally.shots**-0.5)
    if (clear & (seen * written < -0.02)).any():
        return "Noise weakens a parity, but does not invert it."
    if (clear & (np.abs(seen) > np.abs(written))).any():
        return "Noise weakens a parity, but does not strengthen it."
    return (
        "Some parities are exactly dead among healthy ones. A part that has become perfectly "
        "random would look the same, which is rare; a run on other qubits would rule it out."
    )


def describe_edit(edit: Edit, program: Program) -> str:
    """An edit as a clause, such as `the CX on qubits 3 and 4 (instruction 17) is missing`."""
    op = program.ops[min(edit.position, len(program.ops) - 1)]
    if edit.kind == "extra":
        on = _listed([program.qubits[qubit] for qubit in edit.qubits])
        return f"an extra {edit.detail.upper()} acts on {on} before instruction {op.source}"
    gate = name_op(program, op)
    if edit.kind == "angle":
        return f"{gate} turns by about {', '.join(f'{a:.2f}' for a in edit.detail)} instead"
    if edit.kind == "moved":
        return f"{gate} acts on {_listed([program.qubits[q] for q in edit.detail])} instead"
    if edit.kind == "replaced":
        return f"{gate} is replaced by {edit.detail.upper()}"
    return f"{gate} {'is missing' if edit.kind == 'missing' else 'has its qubits exchanged'}"


def part_finding(part: BadPart, noisy: NoisyProgram) -> Finding:
    """A bad part, named by its physical place where that is known."""
    qubits = tuple(noisy.program.qubits[qubit] for qubit in part.qubits)
    places = [place for qubit in part.qubits if (place := noisy.places[qubit]) is not None]
    name = f"physical {_listed(places)}" if places else f"the circuit's {_listed(qubits)}"
    loss = "all" if part.loss > DEAD else f"about {part.loss:.0%}"
    seen = {
        "readout": f"The readout of {name} loses {loss} of its signal",
        "reads 0": f"The readout of {name} gives 0 for {loss} of its 1s",
        "reads 1": f"The readout of {name} gives 1 for {loss} of its 0s",
        "qubit": f"Parities that pass through {name} lose {loss} of their signal",
        "dephasing": f"Parities that need the phase of {name} lose {loss} of their signal",
        "coupler": f"Parities that pass the gates between {name} lose {loss} of their signal",
    }[part.kind]
    known = "the calibration marks it as unusable" if part.suspect else "far more than calibrated"
    text = (
        f"{seen}{'; ' if part.suspect else ', '}{known}. Choose a layout that avoids it. If the "
        "loss follows the circuit to other qubits, look for a wrong gate or angle there."
    )
    return Finding("bad_coupler" if part.kind == "coupler" else "bad_qubit", text, qubits)


def outlier_finding(envelope: Envelope, row: int) -> Finding:
    """A parity that nothing explains."""
    evidence = envelope.evidence
    text = (
        f"The parity {evidence.label(row)} is {envelope.observed[row]:+.2f} where "
        f"{envelope.moments[0][row]:+.2f} was expected, and no single fault that was tried "
        f"explains it. {ELSEWHERE} Pauli-twirled copies would rule out coherent errors."
    )
    return Finding("unexplained", text, tuple(evidence.qubits(row)[:3]))


def blind_spot_finding(envelope: Envelope) -> Finding:
    """What a run that looks healthy could not have shown."""
    evidence = envelope.evidence
    kept = envelope.retention * envelope.shrink
    signal = np.abs(envelope.ideal) > SIGNAL
    text = "Faults that change only phases before the measurement are invisible in this basis"
    if not signal.any():
        text += ", and the ideal output is uniform, so most others are too"
    else:
        angle = np.degrees(np.median(np.hypot(2.5 * envelope.angles, 4 * envelope.moments[1])))
        text += (
            f". An angle error under about {min(angle, 90):.0f} degrees looks like the device's "
            "own errors"
        )
        if faint := np.count_nonzero(signal & (kept <= LEAST_RETENTION)):
            text += f". {faint} of {signal.sum()} parities are too faint to judge"
    covered = np.count_nonzero(evidence.strings.any(axis=0))
    if unknown := len(evidence.network.program.outputs) - covered:
        text += f". {unknown} output bits could not be predicted and were not judged"
    return Finding("blind_spot", text + ". Probes in the X and Y bases would show more.")


def comparison(envelope: Envelope) -> Comparison:
    """The most deviant parities, then the strongest."""
    evidence, (mean, scatter) = envelope.evidence, envelope.moments
    merit = np.maximum(np.abs(envelope.deviations) - 2, 0) + np.abs(envelope.ideal)
    rows = np.argsort(-merit, kind="stable")[:_SHOWN_PARITIES]
    band = np.clip(mean - 3 * scatter, -1, 1), np.clip(mean + 3 * scatter, -1, 1)
    columns = (tuple(v[rows].tolist()) for v in (envelope.observed, envelope.ideal, mean, *band))
    return Comparison("parity", tuple(evidence.label(row) for row in rows), *columns)


def _listed(qubits: Sequence[int]) -> str:
    return f"qubit{'s' if len(qubits) > 1 else ''} {listed(list(map(str, qubits)))}"
