"""The logic check against listed probabilities or answers."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import combinations

import numpy as np
from qiskit import QuantumCircuit

from qverdict.arrays import Bits, Floats
from qverdict.circuit.program import Program
from qverdict.inputs.model import ExpectedAnswers, ExpectedDistribution
from qverdict.intent.causes import (
    differing_bits,
    listed,
    matching_orders,
    order_findings,
    readout_qubits,
)
from qverdict.intent.outputs import (
    SAMPLES,
    Output,
    Table,
    ideal_output,
    likely_rows,
    moments,
    reordered,
    row_moments,
    spelled,
)
from qverdict.intent.result import TOLERANCE, LogicResult, mismatch

_SHOT_COUNTS = (512, 1024, 2000, 2048, 4000, 4096, 5000, 8000, 8192, 10000, 16384, 20000, 100000)


def check_distribution(
    circuit: QuantumCircuit, program: Program, expected: ExpectedDistribution, seed: int
) -> LogicResult:
    """Compare the ideal output with probabilities that may be rounded."""
    output = ideal_output(program, expected.clbits)
    wanted = expected.probabilities
    unit = _last_digit(wanted)
    # Halves and quarters that add up to 1 are meant exactly, far more often than not.
    exact = wanted.sum() == 1 and not (wanted * 8 % 1).any()

    def agrees(candidate: Output, step: float = unit) -> bool:
        found, other, _ = _listed_and_rival(candidate, expected.bits, seed)
        nearest = np.clip(found, wanted - step, wanted + step)
        # An outcome that is not listed was rounded to zero, or is part of what the sum lacks.
        lacking = max(1 - wanted.sum(), 0.0)
        excess = [
            np.sum((np.sqrt(found) - np.sqrt(nearest)) ** 2),
            max(math.sqrt(other) - math.sqrt(max(step, lacking)), 0.0) ** 2,
            0.0 if step else max(1 - found.sum() - lacking, 0.0),
        ]
        return bool(excess[0] + max(excess[1:]) <= TOLERANCE**2)

    if agrees(output, 5e-4 if exact else unit):
        return LogicResult("cleared", "The circuit's ideal output is the expected distribution.")
    found, other, rival = _listed_and_rival(output, expected.bits, seed)
    worst = int(np.argmax(np.abs(found - wanted)))
    row, got, want = expected.bits[worst], found[worst], wanted[worst]
    if rival is not None and other > abs(got - want) * 1.001:
        row, got, want = rival, other, 0.0
    summary = (
        f"Without any noise, the circuit gives {spelled(row)} with probability {_shown(got)}, "
        f"where {_shown(want)} is expected."
    )
    if exact and agrees(output, min(unit, 0.005)):
        advice = "That is a small bug if expected is exact, and none if it is rounded"
    elif shots := _sampled_shots(wanted, found, unit):
        advice = f"Expected looks like the frequencies of {shots} shots, whose noise is as large"
    else:
        return _explained(circuit, program, expected, output, wanted, summary, agrees, seed)
    return LogicResult("inconclusive", f"{summary} {advice}: pass a reference circuit to tell.")


def check_answers(
    circuit: QuantumCircuit, program: Program, expected: ExpectedAnswers, seed: int
) -> LogicResult:
    """Test that each answer is likelier than any other outcome, and that they hold half."""
    output = ideal_output(program, expected.clbits)

    def leads(candidate: Output) -> bool:
        found, other, _ = _listed_and_rival(candidate, expected.bits, seed)
        return bool(found.min() > other * (1 + TOLERANCE) and found.min() > 1e-200)

    found, other, rival = _listed_and_rival(output, expected.bits, seed)
    weakest, total = int(np.argmin(found)), float(found.sum())
    if not leads(output):
        against = "" if rival is None else f", and {spelled(rival)} with {_shown(other)}"
        summary = (
            f"Without any noise, the circuit gives the expected {spelled(expected.bits[weakest])} "
            f"with probability {_shown(found[weakest])}{against}."
        )
        shares = np.full(len(found), 1 / len(found))
        return _explained(circuit, program, expected, output, shares, summary, leads, seed)
    subject = "answer is" if len(found) == 1 else "answers are"
    summary = f"Without noise the expected {subject} likeliest, with probability {_shown(total)}."
    # Sampling would have met any rival that is likelier than this.
    certain = isinstance(output, Table) or found.min() > min(20 / SAMPLES, 1 - total)
    if total >= 0.5 - TOLERANCE / 10 and certain:
        return LogicResult("cleared", summary)
    advice = "That is too little to vouch for the circuit: pass a distribution or a reference."
    return LogicResult("inconclusive", f"{summary} {advice}")


def _listed_and_rival(output: Output, bits: Bits, seed: int) -> tuple[Floats, float, Bits | None]:
    """The listed outcomes' probabilities, and the likeliest other outcome's, with that outcome."""
    if isinstance(output, Table):
        index, rest = bits @ (1 << np.arange(output.width)), output.probabilities.copy()
        rest[index] = -1
        best = np.array([rest.argmax()])
        rival = output.rows(best)[0] if rest[best[0]] >= 0 else None
        return output.probabilities[index], max(float(rest[best[0]]), 0.0), rival
    found = np.exp(output.log_probability(bits))
    known = {row.tobytes() for row in bits}
    rows = likely_rows(output, seed) if found.sum() < 1 - 1e-9 else bits
    rows = rows[[row.tobytes() not in known for row in rows]]
    if not len(rows):
        return found, 0.0, None
    logs = output.log_probability(rows)
    return found, math.exp(logs.max()), rows[logs.argmax()]


def _last_digit(values: Floats) -> float:
    """How far rounding or truncation can have moved each value."""
    # One decimal is taken for rounding only if the sum betrays it: 0.7 and 0.3 are meant exactly.
    for decimals in range(1 if abs(values.sum() - 1) > 0.05 else 2, 9):
        if np.abs(values - values.round(decimals)).max() < 1e-12:
            return float(10.0**-decimals)
    return 0.0


def _sampled_shots(wanted: Floats, found: Floats, unit: float) -> int | None:
    """The shots of a simulation whose frequencies `wanted` could well be."""
    for shots in _SHOT_COUNTS if unit < 1e-3 else ():
        tallies = wanted * shots
        if np.abs(tallies - tallies.round()).max() < 1e-6:
            seen = wanted > 0
            misfit = 2 * tallies[seen] @ np.log(wanted[seen] / np.maximum(found[seen], 1e-300))
            fits = misfit < 1.5 * len(wanted) + 5 * math.sqrt(2 * len(wanted)) + 5
            return shots if fits and len(set(wanted.tolist())) > 1 else None
    return None


def _explained(
    circuit: QuantumCircuit,
    program: Program,
    expected: ExpectedAnswers | ExpectedDistribution,
    output: Output,
    weights: Floats,
    summary: str,
    agrees: Callable[[Output], bool],
    seed: int,
) -> LogicResult:
    clbits = expected.clbits
    ours, theirs = moments(output, seed), row_moments(expected.bits, weights)

    def agrees_in(order: Sequence[int]) -> bool:
        return agrees(reordered(output, order))

    # Any two outcomes with as many ones are permutations of each other, so beyond a reversal only
    # one exchange of two bits is a telling explanation of listed answers.
    exchanges = (
        tuple(j if k == i else i if k == j else k for k in range(len(clbits)))
        for i, j in combinations(range(len(clbits)), 2)
        if min(abs(ours[i, i] - theirs[i, i]), abs(ours[j, j] - theirs[j, j])) > 0.3
    )
    answers = isinstance(expected, ExpectedAnswers)
    orders = exchanges if answers else matching_orders(ours, theirs, 0.03)
    causes = order_findings(circuit, program, clbits, agrees_in, orders)
    bits = [clbits[k] for k in differing_bits(ours, theirs, 1e-3)]
    read = readout_qubits(program)
    if unwritten := [bit for bit in bits if bit not in read]:
        advice = f"No measurement writes classical bit {listed(unwritten)}."
    elif causes:
        advice = "The order of its bits explains it."
    else:
        advice = "Pass a reference circuit as expected to find the instruction."
    qubits = [read[bit] for bit in bits if bit in read]
    return mismatch(summary, advice, qubits, causes[0].instruction if causes else None, causes)


def _shown(probability: float) -> str:
    return f"{probability:.4g}" if probability > 1e-12 else "0"
