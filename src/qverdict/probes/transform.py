"""Copies of a circuit that do the same by other means: twirled, moved or measured differently."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Gate, Qubit
from qiskit.circuit.library import HGate, SdgGate, XGate, YGate, ZGate
from qiskit.synthesis import OneQubitEulerDecomposer

from qverdict.arrays import Complexes
from qverdict.circuit.program import Program
from qverdict.devices.channels import transfer_matrix
from qverdict.inputs.qasm.declarations import on_physical_qubits

COPIES = 4
_PAULIS = (None, XGate(), YGate(), ZGate())
_TO_Z = {"X": (HGate(),), "Y": (SdgGate(), HGate()), "Z": ()}
_EULER_BASES = {
    "ZSXX": {"rz", "sx", "x", "id", "rx"},
    "RR": {"r", "id"},
    "ZXZ": {"rz", "rx", "id"},
    "ZYZ": {"rz", "ry", "rx", "id"},
    "U": {"u", "id"},
    "U3": {"u1", "u2", "u3", "id"},
}


def final_reads(circuit: QuantumCircuit, program: Program) -> dict[int, int]:
    """For each bit that a final measurement writes, the index of that instruction."""
    ops = (program.ops[position] for position in sorted(program.final_measurements))
    reads = {op.clbit: op.source for op in ops if op.clbit is not None}
    return {bit: at for bit, at in sorted(reads.items()) if len(circuit.data[at].qubits) == 1}


class Rewriter:
    """Writes variants of one circuit, with the same classical bits.

    A logical circuit keeps its gates as they are, with others between them. In a compiled one the
    new gates are merged into the native one-qubit gates, so that they add almost no pulses.
    """

    def __init__(self, circuit: QuantumCircuit, program: Program, *, compiled: bool) -> None:
        self._circuit = circuit
        self.reads = final_reads(circuit, program)
        names = {op.name for op in program.ops if op.matrix is not None and len(op.qubits) == 1}
        fitting = [
            basis
            for basis, gates in _EULER_BASES.items()
            if names <= gates and (basis != "ZSXX" or "rx" not in names or "sx" in names)
        ]
        self._euler = OneQubitEulerDecomposer(fitting[0]) if compiled and fitting else None
        self._images = {
            at: _images(item.matrix.tobytes(), len(item.qubits))
            for at, item in enumerate(circuit.data)
            if item.is_standard_gate() and 2 <= len(item.qubits) <= 3
        }
        joints = [op for op in program.ops if op.matrix is not None and len(op.qubits) > 1]
        whole = sum(len(self._images.get(op.source, ())) == 4 ** len(op.qubits) for op in joints)
        # A compiler routes a logical circuit with untwirled gates, and may undo some twirls.
        best = 0.35 if self._euler else 0.55
        self.coherent = best + (0.9 - best) * (1 - whole / len(joints) if joints else 0)

    def twirled(self, bases: str, rng: np.random.Generator) -> list[QuantumCircuit]:
        """`COPIES` copies, of which every second one has an X before each final measurement.

        At each gate the copies' Paulis differ by an X on either qubit or both, so that the phase
        errors that dominate cancel within the set rather than by chance.
        """
        frames = {}
        for at, images in self._images.items():
            allowed, item = list(images), self._circuit.data[at]
            preferred = (1, 12) if item.name == "cx" else (1, 4, 5, 3, 12)
            steps = [*(code for code in preferred if code in images), *rng.choice(allowed, 2)]
            base = int(rng.choice(allowed))
            frames[at] = base ^ rng.permutation([0, steps[0], steps[1], steps[0] ^ steps[1]])
        return [
            self.variant(
                bases, bool(copy % 2), {at: int(each[copy]) for at, each in frames.items()}
            )
            for copy in range(COPIES)
        ]

    def readout(self, flipped: bool) -> QuantumCircuit:
        """The final measurements alone, of all 0s or all 1s."""
        result = self._circuit.copy_empty_like()
        for at in self.reads.values():
            item = self._circuit.data[at]
            self._write(result, item.qubits[0], [XGate()] * flipped)
            result.append(item)
        return result

    def variant(self, bases: str, flipped: bool, frames: Mapping[int, int]) -> QuantumCircuit:
        """The circuit with a Pauli before each given gate and its undoing after it."""
        result = self._circuit.copy_empty_like()
        pending: dict[Qubit, list[Gate]] = {qubit: [] for qubit in result.qubits}
        basis_at = dict(zip(self.reads.values(), bases, strict=True))

        def add_paulis(code: int, qubits: Sequence[Qubit]) -> None:
            for place, qubit in enumerate(qubits):
                if pauli := _PAULIS[code >> 2 * place & 3]:
                    pending[qubit].append(pauli)

        for at, item in enumerate(self._circuit.data):
            if self._euler and item.is_standard_gate() and len(item.qubits) == 1:
                pending[item.qubits[0]].append(item.operation)
                continue
            if at in basis_at:
                pending[item.qubits[0]] += [*_TO_Z[basis_at[at]], *[XGate()] * flipped]
            add_paulis(frames.get(at, 0), item.qubits)
            for qubit in item.qubits:
                self._write(result, qubit, pending[qubit])
                pending[qubit] = []
            result.append(item, copy=False)
            if at in frames:
                add_paulis(self._images[at][frames[at]], item.qubits)
        for qubit, gates in pending.items():
            self._write(result, qubit, gates)
        return result

    def _write(self, result: QuantumCircuit, qubit: Qubit, gates: Sequence[Any]) -> None:
        if self._euler and gates:
            product: Complexes = np.eye(2, dtype=complex)
            for gate in gates:
                product = gate.to_matrix() @ product
            gates = [item.operation for item in self._euler(product).data]
        for gate in gates:
            result.append(CircuitInstruction(gate, (qubit,)), copy=False)


@lru_cache(maxsize=1024)
def _images(matrix: bytes, width: int) -> dict[int, int]:
    """The Pauli strings that a gate turns into Pauli strings, and their images."""
    sizes = np.abs(transfer_matrix(np.frombuffer(matrix, complex).reshape(2**width, -1)))
    return {
        code: int(column.argmax())
        for code, column in enumerate(sizes.T)
        if column.max() > 1 - 1e-13
    }


def moved(circuit: QuantumCircuit, places: Mapping[int, int], *, physical: bool) -> QuantumCircuit:
    """The circuit with each qubit in `places` moved there, and its idle ones out of their way."""
    result = circuit.copy_empty_like()
    if (missing := max(places.values()) + 1 - circuit.num_qubits) > 0:
        result = QuantumCircuit(
            [Qubit() for _ in range(circuit.num_qubits + missing)], circuit.clbits, *circuit.cregs
        )
    used = set(places.values())
    spare = (index for index in range(result.num_qubits) if index not in used)
    full = [places[q] if q in places else next(spare) for q in range(circuit.num_qubits)]
    new = {qubit: result.qubits[place] for qubit, place in zip(circuit.qubits, full, strict=True)}
    for item in circuit.data:
        result.append(item.replace(qubits=[new[qubit] for qubit in item.qubits]), copy=False)
    return on_physical_qubits(result) if physical else result
