"""Exact noisy output, from a density matrix held as a real vector of Pauli coefficients.

Each gate and its noise become one transfer matrix. One-qubit channels are folded into their
two-qubit neighbours, and repeated gates on a pair into one, so the large tensor is touched once for
each stretch of gates on a pair. Classical bits are wires too, which makes feed-forward exact.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from qverdict.arrays import Array, Floats
from qverdict.circuit.program import Op, Program, condition_table
from qverdict.devices.channels import confusion, relaxation, transfer_matrix
from qverdict.simulation.contraction import Step, TooLargeError, contract
from qverdict.simulation.noise import NoisyProgram, OpNoise
from qverdict.simulation.statevector import measured_probabilities
from qverdict.tensors import embed

MAX_CONDITION_BITS = 16

_IDENTITY = np.eye(4)
_ZERO = np.array([1.0, 0, 0, 1])
_TRACE = np.array([[1.0, 0, 0, 0]])
_POPULATIONS = np.array([[0.5, 0, 0, 0.5], [0.5, 0, 0, -0.5]])
_PROJECTIONS = np.array([np.outer(2 * row, row) for row in _POPULATIONS])
_RESET = np.outer(_ZERO, _TRACE)
_SWAPPED = np.arange(16).reshape(4, 4).T.ravel()


def ideal_probabilities(program: Program) -> Floats:
    """The noiseless probability of each outcome over `program.outputs`.

    Raises:
        TooLargeError: The program is too wide to simulate exactly.
    """
    if not program.dynamic:
        return measured_probabilities(program)
    return _Network(program, None).probabilities(np.float64)


def noisy_probabilities(noisy: NoisyProgram) -> Floats:
    """The probability of each outcome over `noisy.program.outputs`, under its noise.

    Raises:
        TooLargeError: The program is too wide to simulate exactly.
    """
    return _Network(noisy.program, noisy).probabilities(_precision(noisy))


def noisy_expectations(noisy: NoisyProgram, paulis: Sequence[str]) -> Floats:
    """The means of Pauli strings (character `k` for qubit `k`) before the final measurements.

    Raises:
        TooLargeError: The program is too wide to simulate exactly.
    """
    digits = np.array([["IXYZ".index(letter) for letter in pauli] for pauli in paulis], dtype=int)
    kept = [int(qubit) for qubit in np.flatnonzero(digits.any(axis=0))]
    state = _Network(noisy.program, noisy).contract({}, kept, _precision(noisy))
    return np.asarray(state[digits[:, kept] @ 4 ** np.arange(len(kept))], dtype=float)


def _precision(noisy: NoisyProgram) -> type:
    return np.float64 if noisy.program.width < 8 else np.float32


class _Network:
    """A program as fused steps. Wire `q` is a qubit; wire `width + c` is classical bit `c`."""

    def __init__(self, program: Program, noisy: NoisyProgram | None) -> None:
        self._program, self._noisy = program, noisy
        self._steps: list[Step] = []
        self._pending: list[Array] = [_IDENTITY] * program.width
        self._latest: dict[int, Step] = {}
        self._decays: dict[tuple[int, float], Array] = {}
        gates = _transfer_matrices(program.ops)
        for position, op in enumerate(program.ops):
            if op.name in ("barrier", "delay"):
                continue
            noise = noisy.noise[position] if noisy else OpNoise((0.0,) * len(op.qubits))
            for qubit, wait in zip(op.qubits, noise.waits, strict=True):
                self._relax(qubit, wait)
            if position not in program.final_measurements:
                self._add(op, self._channel(op, gates.get(id(op.matrix)), noise.depolarizing))
                for qubit in op.qubits:
                    self._relax(qubit, noise.duration)
        for qubit in range(program.width):
            self._flush(qubit)

    def probabilities(self, dtype: type) -> Floats:
        program = self._program
        ends, outputs = {}, []
        for position, clbit in zip(program.readouts, program.outputs, strict=True):
            if position in program.final_measurements:
                qubit = program.ops[position].qubits[0]
                ends[qubit] = self._confusion(qubit) @ _POPULATIONS
                outputs.append(qubit)
            else:
                outputs.append(program.width + clbit)
        values = np.maximum(self.contract(ends, outputs, dtype), 0).astype(float)
        return np.asarray(values / values.sum())

    def contract(self, ends: dict[int, Array], outputs: Sequence[int], dtype: type) -> Array:
        # Channels preserve the trace, so steps outside the outputs' past change nothing.
        needed, steps = set(outputs), []
        for step in reversed(self._steps):
            if not needed.isdisjoint(step.wires):
                needed.update(step.wires + step.controls)
                steps.append(step)
        width = self._program.width
        starts = {wire: _ZERO if wire < width else np.array([1.0, 0]) for wire in needed}
        discarded = {
            wire: _TRACE if wire < width else np.ones((1, 2)) for wire in needed - set(outputs)
        }
        return contract(steps[::-1], starts, ends | discarded, outputs, dtype)

    def _confusion(self, qubit: int) -> Array:
        if self._noisy is None:
            return np.eye(2)
        cal = self._noisy.qubits[qubit]
        return confusion(cal.p1_given_0, cal.p0_given_1)

    def _relax(self, qubit: int, seconds: float) -> None:
        if seconds and self._noisy:
            if (decay := self._decays.get((qubit, seconds))) is None:
                cal = self._noisy.qubits[qubit]
                decay = self._decays[qubit, seconds] = relaxation(seconds, cal.t1, cal.t2)
            self._pending[qubit] = decay.dot(self._pending[qubit])

    def _channel(self, op: Op, gate: Array | None, depolarizing: float) -> Array:
        if op.name == "measure":
            written = np.einsum("rt,tij->rij", self._confusion(op.qubits[0]), _PROJECTIONS)
            return np.tile(written.reshape(8, 4), 2)
        matrix = _RESET if gate is None else gate
        if depolarizing:
            matrix = matrix * (1 - depolarizing)
            matrix[0, 0] = 1.0
        return matrix

    def _add(self, op: Op, matrix: Array) -> None:
        if op.conditions or op.clbit is not None:
            self._add_classical(op, matrix)
            return
        if len(op.qubits) == 1:
            self._pending[op.qubits[0]] = matrix.dot(self._pending[op.qubits[0]])
            return
        for place, qubit in enumerate(op.qubits):
            if self._pending[qubit] is not _IDENTITY:
                matrix = matrix.dot(_on_digit(self._pending[qubit], place, len(op.qubits)))
                self._pending[qubit] = _IDENTITY
        previous = self._latest.get(op.qubits[0])
        repeated = len(op.qubits) == 2 and self._latest.get(op.qubits[1]) is previous
        if previous and repeated and self._is_pair(previous):
            aligned = matrix if previous.wires == op.qubits else matrix[_SWAPPED][:, _SWAPPED]
            previous.matrix = aligned.dot(previous.matrix)
        else:
            self._append(Step(matrix, op.qubits))

    def _add_classical(self, op: Op, matrix: Array) -> None:
        width = self._program.width
        for qubit in op.qubits:
            self._flush(qubit)
        wires = op.qubits if op.clbit is None else (*op.qubits, width + op.clbit)
        if not op.conditions:
            self._append(Step(matrix, wires))
            return
        if len({bit for test in op.conditions for bit in test.clbits}) > MAX_CONDITION_BITS:
            raise TooLargeError(f"a condition reads over {MAX_CONDITION_BITS} bits")
        clbits, holds = condition_table(op.conditions)
        controls = tuple(width + clbit for clbit in clbits)
        for wire in controls:
            if wire not in self._latest:
                self._append(Step(np.eye(2), (wire,)))
        if op.name == "latch":
            stack = np.eye(2)[holds.astype(int)][:, :, None] * np.ones(2)
        else:
            stack = np.where(holds[:, None, None], matrix, np.eye(len(matrix)))
        self._append(Step(stack, wires, controls))

    def _flush(self, qubit: int) -> None:
        pending, self._pending[qubit] = self._pending[qubit], _IDENTITY
        previous = self._latest.get(qubit)
        if previous and self._is_pair(previous):
            previous.matrix = _on_digit(pending, previous.wires.index(qubit), 2) @ previous.matrix
        elif pending is not _IDENTITY or previous is None:
            self._append(Step(pending, (qubit,)))

    def _is_pair(self, step: Step) -> bool:
        return step.matrix.shape == (16, 16) and not step.controls

    def _append(self, step: Step) -> None:
        self._steps.append(step)
        self._latest.update(dict.fromkeys(step.wires, step))


def _on_digit(matrix: Array, place: int, width: int) -> Array:
    return embed(matrix, (2 * place, 2 * place + 1), 2 * width)


def _transfer_matrices(ops: Sequence[Op]) -> dict[int, Array]:
    """Each distinct gate's transfer matrix, by the identity of its unitary."""
    distinct = {id(op.matrix): op.matrix for op in ops if op.matrix is not None}
    found: dict[int, Array] = {}
    for size in {len(matrix) for matrix in distinct.values()}:
        keys = [key for key, matrix in distinct.items() if len(matrix) == size]
        stack = transfer_matrix(np.array([distinct[key] for key in keys]))
        found.update(zip(keys, stack, strict=True))
    return found
