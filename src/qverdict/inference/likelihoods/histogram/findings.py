"""What a histogram's fit says of the device, and of what the counts cannot show."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from qverdict.faults.wording import listed, name_part, name_qubits
from qverdict.inference.likelihoods.histogram.sensitivity import MORE_SHOTS
from qverdict.results import Comparison, Finding
from qverdict.simulation.dense import overlap

if TYPE_CHECKING:
    from qverdict.inference.likelihoods.histogram.likelihood import Histogram

_SHOWN_OUTCOMES = 24
_MOST_REMOVALS = 40
_FAULTS = {
    "flip": ("flips or decays (a short T1)", "Run on other qubits."),
    "phase": ("loses its phase", "Use dynamical decoupling, or run on other qubits."),
    "coherent": ("makes coherent errors", "Twirl the gates, or run on other qubits."),
    "reset": ("fails to reset to 0", "Lengthen the delay between shots, or run on other qubits."),
}


def bad_parts(run: Histogram) -> list[Finding]:
    """Qubits and couplers that the fit needs to be far worse than their calibration."""
    fit, envelope, noisy, program = run.best, run.model.envelope, run.noisy, run.noisy.program
    than = "calibrated" if noisy.device.calibrated and None not in noisy.places else "is typical"
    forced = {bit for bit, _, _ in run.wiring.misreads} if run.wiring else set()
    scored: list[tuple[float, str, tuple[int, ...]]] = []
    for bit, position in enumerate(program.readouts):
        ratios = fit.misreads[bit] / envelope.misreads[bit]
        bad = (ratios > 3.5) & (fit.misreads[bit] > 0.04) & (fit.misread_scores[bit] > 2.5)
        if bad.any() and position in program.final_measurements and bit not in forced:
            state = int(np.argmax(np.where(bad, ratios, 0)))
            words = (
                f"reads {state} as {1 - state} in about {fit.misreads[bit, state]:.0%} of shots, "
                f"{ratios[state]:.0f} times more often than {than}. Check its readout"
                f"{' and its reset' * (not state)}, or run on another qubit."
            )
            scored.append((fit.misread_scores[bit, state], words, program.ops[position].qubits))
    for row, (kind, qubits) in enumerate(envelope.groups):
        factor, score = fit.factors[row], fit.factor_scores[row]
        bad_part = factor > 3.5 * fit.level and score > 2.5 and factor * envelope.rates[row] > 0.04
        if bad_part and qubits and max(qubits) < program.width:
            fault, remedy = _FAULTS.get(kind, ("makes errors", "Run on other qubits."))
            words = f"{fault} about {factor:.0f} times more than {than}. {remedy}"
            scored.append((score, words, qubits))
    scored.sort(key=lambda entry: -entry[0])
    return [
        Finding(
            "bad_coupler" if qubits[1:] else "bad_qubit",
            f"{name_part(noisy, qubits).capitalize()} {words}",
            tuple(program.qubits[qubit] for qubit in qubits),
        )
        for _, words, qubits in scored[:3]
    ]


def blind_spot(run: Histogram) -> Finding:
    """The faults and angle errors that these counts could not have shown."""
    dense, envelope, program = run.dense, run.model.envelope, run.noisy.program
    kept = dense.stand_ins[0]
    unseen = np.abs(envelope.responses - envelope.ideal).max(axis=2) < 0.02
    # A kick that leaves the state itself alone, such as Z on 0, is no bug.
    kicked = dense.kicked.reshape(len(kept), 3, -1)
    harmful = np.abs(kicked @ dense.final.conj().ravel()) < 0.9
    hidden = dense.site_axis[kept[(unseen & harmful).any(axis=1)]]
    qubits = tuple(sorted({int(axis) for axis in hidden if axis < program.width}))
    sentences = []
    if qubits:
        where = "any qubit" if len(qubits) == program.width > 1 else name_qubits(program, qubits)
        sentences.append(
            f"Some faults on {where}, such as a wrong phase, would not change these counts at all; "
            "measuring in other bases or a reference state as `expected` shows them."
        )
    if silent := _silent_gates(run):
        names = [*silent[:4], *[f"{len(silent) - 4} more"] * (len(silent) > 4)]
        sentences.append(f"Leaving out instruction {listed(names)} would not show.")
    sentences.append(_angle_limit(run.sensitivity.smallest_angles(), round(run.observed.shots)))
    return Finding("blind_spot", " ".join(sentences), tuple(program.qubits[q] for q in qubits))


def _silent_gates(run: Histogram) -> list[int]:
    """The instructions with a two-qubit gate that the output does not depend on."""
    ops, dense = run.noisy.program.ops, run.dense
    gates = [at for at in run.outline.gates if len(ops[at].qubits) == 2 and not ops[at].conditions]
    if not (gates := gates[:_MOST_REMOVALS]):
        return []
    undo = np.array([ops[at].matrix for at in gates]).conj().transpose(0, 2, 1)
    qubits = np.array([ops[at].qubits for at in gates])
    silent = {
        ops[gates[row]].source
        for rows, states in dense.inserted(np.array(gates), qubits, undo)
        for row in rows[np.abs(overlap(states, states) - dense.ideal).sum(axis=1) < 0.04]
    }
    return sorted(silent - {-1})


def _angle_limit(angles: list[float], shots: int) -> str:
    now, more, ever = angles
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


def comparison(run: Histogram) -> Comparison:
    """The outcomes that are likeliest in the counts or without noise, with their envelope."""
    observed, ideal = run.observed, run.ideal
    typical, spreads = run.model.typical
    shown = np.argsort(-np.maximum(observed.frequencies, ideal).round(7), kind="stable")
    shown = shown[:_SHOWN_OUTCOMES]
    centre = np.minimum(typical[shown], 1)
    deviation = np.sqrt(
        (spreads[:, shown] ** 2).sum(axis=0) + centre * (1 - centre) / observed.shots
    )
    low, high = np.clip([centre - 2 * deviation, centre + 2 * deviation], 0, 1)
    columns = (observed.frequencies[shown], ideal[shown], centre, low, high)
    labels = tuple(f"{outcome:0{len(run.dense.read)}b}" for outcome in shown)
    return Comparison("probability", labels, *(tuple(each.tolist()) for each in columns))
