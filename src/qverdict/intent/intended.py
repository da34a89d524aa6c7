"""The intended output beside the circuit's own, to show with a mismatch."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from qverdict.arrays import Bits, Floats
from qverdict.circuit.lowering import lower
from qverdict.circuit.program import Program
from qverdict.inputs.model import (
    Counts,
    Expected,
    ExpectedAnswers,
    ExpectedCircuit,
    ExpectedDistribution,
    ExpectedState,
    parts_of,
)
from qverdict.intent.outputs import Output, Table, ideal_output, likely_rows
from qverdict.intent.references import paired_bits
from qverdict.intent.result import LogicResult, OutOfReachError
from qverdict.intent.rewriting import defer
from qverdict.results import Comparison
from qverdict.simulation.contraction import TooLargeError
from qverdict.simulation.statevector import marginal

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

_SHOWN = 16
_FAINTEST = 1e-3
_QUICK_WORK = 2**27  # Amplitudes times gates. A picture must not cost more than its verdict.


def intended_output(
    circuit: QuantumCircuit,
    program: Program,
    expected: Expected | None,
    logic: LogicResult,
    counts: Counts | None = None,
) -> Comparison | None:
    """For a mismatch, the outcomes that are likeliest as intended or as written.

    An intent that gives no probabilities is shown by the output of the repaired circuit. The
    result is `None` where there is none, or where simulation would be slow.
    """
    if logic.status != "mismatch" or not program.outputs:
        return None
    try:
        forms = (_wanted(circuit, program, part, logic.repaired) for part in parts_of(expected))
        if (wanted := next(filter(None, forms), None)) is None:
            return None
        clbits, chance, likely = wanted
        written = _quick(program, clbits)
    except (OutOfReachError, TooLargeError):
        return None
    rows = np.unique(np.vstack([likely, likely_rows(written, 0, 256)]), axis=0)
    intended, ideal = chance(rows), np.exp(written.log_probability(rows))
    # The two take turns, so that a flat one is not crowded out by the other's peaks.
    turns = np.stack([np.argsort(-each.round(9), kind="stable") for each in (intended, ideal)], 1)
    telling = np.maximum(intended, ideal) >= _FAINTEST
    shown = [row for row in dict.fromkeys(turns[:_SHOWN].ravel().tolist()) if telling[row]][:_SHOWN]
    if not shown:
        return None
    rows, observed = rows[shown], []
    if counts is not None:
        observed = _shares(counts.columns(clbits), counts.weights / counts.shots, rows).tolist()
    return Comparison(
        "probability",
        tuple("".join(map(str, row[::-1])) for row in rows.tolist()),
        tuple(observed),
        tuple(ideal[shown].round(12).tolist()),
        intended=tuple(intended[shown].round(12).tolist()),
    )


def _wanted(
    circuit: QuantumCircuit,
    program: Program,
    expected: Expected,
    repaired: QuantumCircuit | None,
) -> tuple[Sequence[int], Callable[[Bits], Floats], Bits] | None:
    """The bits that the intent is about, its chance of any rows of them, and its likely rows."""
    if isinstance(expected, ExpectedDistribution):
        chance = partial(_shares, expected.bits, expected.probabilities)
        return expected.clbits, chance, expected.bits[np.argsort(-expected.probabilities)[:_SHOWN]]
    if isinstance(expected, ExpectedCircuit) and (reference := lower(expected.circuit)).outputs:
        pairs = dict(sorted(paired_bits(circuit, program, expected.circuit, reference).items()))
        clbits, output = list(pairs), _quick(reference, list(pairs.values()))
    elif repaired is not None:
        clbits, output = list(program.outputs), _quick(lower(repaired), program.outputs)
    elif isinstance(expected, ExpectedAnswers) and len(expected.bits) == 1:
        return expected.clbits, partial(_shares, expected.bits, np.ones(1)), expected.bits
    elif state := _final_state(circuit, program, expected):
        clbits, output = list(program.outputs), state
    else:
        return None
    return clbits, lambda rows: np.exp(output.log_probability(rows)), likely_rows(output, 0, 256)


def _final_state(circuit: QuantumCircuit, program: Program, expected: Expected) -> Output | None:
    """What a logical circuit's measurements would give on an intended state."""
    read = [program.qubits[program.ops[at].qubits[0]] for at in program.readouts]
    if circuit.layout is not None or program.dynamic or len(set(read)) < len(read):
        return None
    if isinstance(expected, ExpectedState) and len(expected.amplitudes) == 2**circuit.num_qubits:
        return Table(marginal(np.abs(expected.amplitudes) ** 2, read))
    if isinstance(expected, ExpectedCircuit) and expected.circuit.num_qubits == circuit.num_qubits:
        measured = expected.circuit.measure_all(inplace=False)
        return _quick(lower(measured), [expected.circuit.num_clbits + qubit for qubit in read])
    return None


def _quick(program: Program, clbits: Sequence[int]) -> Output:
    if len(program.ops) << program.width <= _QUICK_WORK:
        return ideal_output(program, clbits)
    from qverdict.intent.stabilizers import clifford_output

    if (found := clifford_output(defer(program), clbits)) is None:
        raise OutOfReachError
    return found


def _shares(bits: Bits, weights: Floats, rows: Bits) -> Floats:
    """The total weight in `bits` of each of `rows`."""
    return np.array([weights[(bits == row).all(axis=1)].sum() for row in rows])
