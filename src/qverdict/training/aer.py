"""Noisy output from Qiskit Aer, so that test counts do not come from the engine under test."""

from __future__ import annotations

import math
from functools import cache
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Instruction

from qverdict.arrays import Array, Floats
from qverdict.circuit.program import Op, condition_table
from qverdict.devices.channels import confusion
from qverdict.devices.device import Qubit
from qverdict.simulation.noise import NoisyProgram
from qverdict.tensors import apply, embed

# Superoperators here act on density matrices stacked by column, as Aer's do.
_IDENTITY = np.eye(4)
_RESET = np.outer([1.0, 0, 0, 0], [1.0, 0, 0, 1])
_COPY = np.eye(4)[[0, 3, 2, 1]]


def aer_probabilities(noisy: NoisyProgram) -> Floats:
    """The probability of each outcome, from Aer's density matrix on the active qubits alone.

    A bit that is measured midway is held on an extra qubit, so that one run serves any number of
    shots.
    """
    program = noisy.program
    final = program.final_measurements
    early = {op.clbit for at, op in enumerate(program.ops) if at not in final} - {None}
    holders = {bit: program.width + k for k, bit in enumerate(sorted(b or 0 for b in early))}
    writer = _Writer(program.width + len(holders))
    for position, (op, noise) in enumerate(zip(program.ops, noisy.noise, strict=True)):
        if op.name in ("barrier", "delay"):
            continue
        for qubit, wait in zip(op.qubits, noise.waits, strict=True):
            writer.relax(qubit, noisy.qubits[qubit], wait)
        if op.name == "measure" and position not in final:
            writer.measure(op.qubits[0], holders[op.clbit or 0], noisy.qubits[op.qubits[0]])
        elif op.name != "measure":
            writer.operate(op, noise.depolarizing, holders)
            for qubit in op.qubits:
                writer.relax(qubit, noisy.qubits[qubit], noise.duration)
    wires = [
        program.ops[position].qubits[0] if position in final else holders[bit]
        for position, bit in zip(program.readouts, program.outputs, strict=True)
    ]
    values = writer.probabilities(wires)
    for axis, wire in enumerate(wires):
        if wire < program.width:
            cal = noisy.qubits[wire]
            values = apply(confusion(cal.p1_given_0, cal.p0_given_1), (axis,), values)
    return values


class _Writer:
    """A circuit of superoperators. Runs of one-qubit steps are merged, which Aer does slowly."""

    def __init__(self, width: int) -> None:
        self._steps: list[tuple[Array, tuple[int, ...]]] = []
        self._pending: list[Array] = [_IDENTITY] * width

    def relax(self, qubit: int, cal: Qubit, seconds: float) -> None:
        if seconds:
            kept, coherent = math.exp(-seconds / cal.t1), math.exp(-seconds / cal.t2)
            decay = np.diag([1, coherent, coherent, kept])
            decay[0, 3] = 1 - kept
            self._add(decay, (qubit,))

    def measure(self, qubit: int, holder: int, cal: Qubit) -> None:
        misread = np.zeros((4, 4))
        misread[::3, ::3] = confusion(cal.p1_given_0, cal.p0_given_1)
        self._add(_RESET, (holder,))
        self._add(np.kron(_COPY, _COPY), (qubit, holder))
        self._add(misread, (holder,))

    def operate(self, op: Op, depolarizing: float, holders: dict[int, int]) -> None:
        size = 2 ** len(op.qubits)
        channel = _RESET if op.matrix is None else np.kron(op.matrix.conj(), op.matrix)
        if op.conditions:
            assert op.matrix is not None, "only gates can be conditioned here"
            bits, holds = condition_table(op.conditions)
            gate = np.kron(np.diag(holds), op.matrix) + np.kron(np.diag(~holds), np.eye(size))
            self._add(np.kron(gate.conj(), gate), (*op.qubits, *(holders[bit] for bit in bits)))
            channel = np.eye(size**2)
        if depolarizing:
            trace = np.eye(size).ravel()
            channel = (1 - depolarizing) * channel + depolarizing / size * np.outer(trace, trace)
        self._add(channel, op.qubits)

    def probabilities(self, wires: list[int]) -> Floats:
        from qiskit_aer.library import SaveProbabilities

        circuit = QuantumCircuit(len(self._pending))
        last = [(self._pending[wire], (wire,)) for wire in wires]
        for matrix, on in self._steps + last:
            step = Instruction("superop", len(on), 0, [matrix.astype(complex)])
            circuit.append(CircuitInstruction(step, [circuit.qubits[q] for q in on]), copy=False)
        circuit.append(SaveProbabilities(len(wires)), wires)
        result = _simulator().run(circuit, shots=1).result()
        values = np.maximum(result.data()["probabilities"], 0).astype(float)
        return np.asarray(values / values.sum())

    def _add(self, channel: Array, on: tuple[int, ...]) -> None:
        if len(on) == 1:
            self._pending[on[0]] = channel @ self._pending[on[0]]
            return
        for place, qubit in enumerate(on):
            channel = channel @ embed(self._pending[qubit], (place, len(on) + place), 2 * len(on))
            self._pending[qubit] = _IDENTITY
        self._steps.append((channel, on))


@cache
def _simulator() -> Any:
    from qiskit_aer import AerSimulator

    return AerSimulator(method="density_matrix", precision="single", max_parallel_threads=1)
