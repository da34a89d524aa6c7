"""Measured parities, propagated backwards through a noisy Clifford circuit."""

from typing import NamedTuple

import numpy as np

from qverdict.arrays import Bits, Floats
from qverdict.devices.channels import relaxation, transfer_matrix
from qverdict.errors import InputError
from qverdict.simulation.noise import NoisyProgram

X, Z = 1, 3


class Propagated(NamedTuple):
    """What becomes of each parity.

    Attributes:
        circuit: The factor by which gates and waits shrink it.
        readout: The factor by which misreads shrink it.
        paulis: Its string at the input, with shape `(width, parities)` and I, X, Y, Z as 0 to 3.
    """

    circuit: Floats
    readout: Floats
    paulis: Bits


def propagate(noisy: NoisyProgram, parities: Bits) -> Propagated:
    """Follow each parity of the outputs along its noiseless path.

    This is exact for Pauli noise. Of relaxation it keeps the shrinking and drops the drift towards
    0, which adds other strings.

    Args:
        noisy: A Clifford circuit with final measurements.
        parities: Shape `(outputs, parities)`: `Z` for each bit that a parity includes, else 0.
            `X` stands for a bit that is read after a perfect Hadamard gate.
    """
    program = noisy.program
    steps, last = _steps(noisy)
    paulis = np.zeros((program.width, parities.shape[1]), dtype=np.uint8)
    circuit, readout = np.ones((2, parities.shape[1]))
    for included, position in zip(parities, program.readouts, strict=True):
        qubit = program.ops[position].qubits[0]
        cal = noisy.qubits[qubit]
        paulis[qubit] = included
        readout *= np.array([1] + [1 - cal.p1_given_0 - cal.p0_given_1] * 3).take(included)
    for qubit, pair in enumerate(last):
        source, factor = _table(pair)
        circuit *= factor.take(paulis[qubit])
        paulis[qubit] = source.take(paulis[qubit])
    for (low, high), pair in reversed(steps):
        source, factor = _table(pair)
        code = (paulis[low] + 4 * paulis[high]).astype(np.intp)
        circuit *= factor.take(code)
        before = source.take(code)
        paulis[low], paulis[high] = before & 3, before >> 2
    return Propagated(circuit, readout, paulis)


def _steps(noisy: NoisyProgram) -> tuple[list[tuple[tuple[int, ...], Floats]], list[Floats]]:
    """Ideal and noisy transfer matrices, stacked: for each entangling gate, and each qubit's end.

    One-qubit gates join the next entangling gate, so only their product has to be Clifford.
    """
    fresh = np.array([np.eye(4)] * 2)
    pending: list[Floats] = [fresh] * noisy.program.width
    known: dict[int, Floats] = {}
    steps: list[tuple[tuple[int, ...], Floats]] = []

    def relax(qubit: int, seconds: float) -> Floats:
        cal = noisy.qubits[qubit]
        return np.array([fresh[0], relaxation(seconds, cal.t1, cal.t2)]) if seconds else fresh

    for op, noise in zip(noisy.program.ops, noisy.noise, strict=True):
        for qubit, wait in zip(op.qubits, noise.waits, strict=True):
            pending[qubit] = relax(qubit, wait) @ pending[qubit]
        if op.matrix is None:
            continue
        if id(op.matrix) not in known:
            known[id(op.matrix)] = transfer_matrix(op.matrix)
        pair = known[id(op.matrix)] @ _together([pending[qubit] for qubit in op.qubits])
        pair[1, 1:] *= 1 - noise.depolarizing
        pair = _together([relax(qubit, noise.duration) for qubit in op.qubits]) @ pair
        if len(op.qubits) == 1:
            pending[op.qubits[0]] = pair
        else:
            steps.append((op.qubits, pair))
            for qubit in op.qubits:
                pending[qubit] = fresh
    return steps, pending


def _together(pairs: list[Floats]) -> Floats:
    if len(pairs) == 1:
        return pairs[0]
    low, high = pairs
    return (high[:, :, None, :, None] * low[:, None, :, None, :]).reshape(2, 16, 16)


def _table(pair: Floats) -> tuple[Bits, Floats]:
    """For each Pauli after a step, the Pauli before it and the factor between them."""
    source = np.abs(pair[0]).argmax(axis=1)
    sign, damped = pair[:, np.arange(len(source)), source]
    if np.abs(sign).min() < 1 - 1e-6:
        raise InputError("the device's gates do not compile this circuit into Clifford steps")
    return source.astype(np.uint8), damped * np.sign(sign)
