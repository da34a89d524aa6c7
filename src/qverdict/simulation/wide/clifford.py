"""Recognising Clifford circuits, and converting them to Stim."""

from __future__ import annotations

from functools import cache, lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from qverdict.arrays import Bits, Complexes, Floats
from qverdict.circuit.deferred import IDENTITY, parity_terms, truth_table
from qverdict.circuit.program import Op, Program
from qverdict.devices.channels import PAULIS, transfer_matrix
from qverdict.simulation.wide.network import Network

if TYPE_CHECKING:
    import stim

# Angles printed with five digits still count as multiples of a quarter turn.
TOLERANCE = 2e-4


class Action(NamedTuple):
    """How a gate `G` turns Pauli strings `P` into `G^dagger P G`.

    Attributes:
        transfer: The Pauli transfer matrix, whose row `P` expands that image.
        images: The largest term of each image.
        signs: Its sign.
        clifford: Whether every image has that one term only.
    """

    transfer: Floats
    images: Bits
    signs: tuple[int, ...]
    clifford: bool


def action(matrix: Complexes) -> Action:
    """The action of a gate on up to three qubits."""
    return _action(np.asarray(matrix, complex).tobytes(), len(matrix))


@lru_cache(maxsize=8192)
def _action(data: bytes, size: int) -> Action:
    transfer = transfer_matrix(np.frombuffer(data, complex).reshape(size, size))
    images = np.abs(transfer).argmax(axis=1)
    signs = np.sign(transfer[np.arange(size * size), images]).astype(int)
    clifford = np.abs(transfer - np.rint(transfer)).max() < TOLERANCE
    return Action(transfer, images.astype(np.uint8), tuple(signs.tolist()), bool(clifford))


class CliffordForm(NamedTuple):
    """Clifford gates that give a network's output.

    Attributes:
        actions: The action of each step's replacement.
        phases: For a location, the angle about Z by which the true state is ahead after it.
    """

    actions: list[Action]
    phases: dict[int, float]


def clifford_form(network: Network, *, measured: bool = True) -> CliffordForm | None:
    """Clifford replacements for a network's steps, or `None` where there are none.

    Compilers leave arbitrary rotations about Z that cancel across a CZ, act on a qubit still in 0
    or come just before a measurement. These are carried along until they vanish.

    Args:
        network: The steps.
        measured: Only the output bits matter. Otherwise the whole final state does.
    """
    ends = [network.last[wire] for wire in network.output_wires]
    relevant = set(network.past(ends)) if measured else range(len(network.steps))
    carried: dict[int, float] = {}
    actions, phases = [], {}
    for index, step in enumerate(network.steps):
        if len(step.wires) > 3:
            return None
        found = action(step.matrix)
        if index not in relevant:
            found = found if found.clifford else action(np.eye(len(step.matrix), dtype=complex))
        elif step.inputs:
            before = {3 << 2 * k: carried.get(wire, 0.0) for k, wire in enumerate(step.wires)}
            for place, wire in enumerate(step.wires):
                origin = int(found.images[3 << 2 * place])
                carried[wire] = before.pop(origin, 0.0) * found.signs[3 << 2 * place]
            if any(before.values()):
                return None
        elif carried.get(step.wires[0]) or not found.clifford:
            matrix, phase = _split_phase(step.matrix, carried.get(step.wires[0]))
            found, phases[index] = action(matrix), phase
            carried[step.wires[0]] = phase
        else:
            carried[step.wires[0]] = 0.0
        if not found.clifford:
            return None
        actions.append(found)
    return CliffordForm(actions, phases) if measured or not any(carried.values()) else None


def z_rotation(angle: float) -> Complexes:
    """A rotation about Z."""
    return np.array([[1, 0], [0, np.exp(1j * angle)]])


def _split_phase(matrix: Complexes, carried: float | None) -> tuple[Complexes, float]:
    """Move what is not Clifford about a location into a rotation about Z after it, if possible."""
    if carried is None:
        top, bottom = matrix[:, 0]
        tilted = np.array([[abs(top), -abs(bottom)], [abs(bottom), abs(top)]], complex)
        angle = float(np.angle(bottom * np.conj(top))) if abs(top * bottom) > TOLERANCE else 0.0
        matrix = z_rotation(angle) @ tilted
    else:
        matrix = matrix @ z_rotation(carried)
    plane = action(matrix).transfer[1:3, 1:]
    x, y = plane[:, np.hypot(*plane).argmax()]
    phase = (float(np.arctan2(y, x)) + np.pi / 4) % (np.pi / 2) - np.pi / 4
    return z_rotation(-phase) @ matrix, phase if abs(phase) > TOLERANCE else 0.0


def to_stim(program: Program, *, final_measurements: bool = True) -> stim.Circuit | None:
    """A program as a Stim circuit on the same qubit numbers, or `None` if it is not Clifford.

    Runs of one-qubit gates are multiplied first, so only their product need be Clifford.
    Feed-forward must be a Pauli gate conditioned on a parity of bits. The circuit records the
    program's measurements in order; `record_columns` finds the outputs among them.
    """
    import stim

    lines = []
    pending: dict[int, Complexes] = {}
    records: dict[int, int] = {}
    recorded = 0

    def gate(matrix: Complexes, qubits: tuple[int, ...]) -> bool:
        found = action(matrix)
        if found.clifford:
            lines.append(_stim_text(found.images.tobytes(), found.signs).format(*qubits))
        return found.clifford

    for position, op in enumerate(program.ops):
        dropped = not final_measurements and position in program.final_measurements
        if dropped or op.name in ("barrier", "delay"):
            continue
        if op.matrix is not None and len(op.qubits) == 1 and not op.conditions:
            pending[op.qubits[0]] = op.matrix @ pending.get(op.qubits[0], IDENTITY)
            continue
        if not all(gate(pending.pop(q), (q,)) for q in op.qubits if q in pending):
            return None
        if op.conditions:
            feedback = _feedback(op, records, recorded)
            if feedback is None:
                return None
            lines.extend(feedback)
        elif op.matrix is not None:
            if not gate(op.matrix, op.qubits):
                return None
        elif op.clbit is None:
            lines.append(f"R {op.qubits[0]}")
        else:
            lines.append(f"M {op.qubits[0]}")
            records[op.clbit], recorded = recorded, recorded + 1
    if not all(gate(matrix, (qubit,)) for qubit, matrix in pending.items()):
        return None
    return stim.Circuit("\n".join([f"I {program.width - 1}" if program.width else "", *lines]))


def record_columns(program: Program) -> list[int]:
    """For each output bit, its column in the samples of `to_stim(program)`."""
    measurements = [position for position, op in enumerate(program.ops) if op.name == "measure"]
    column = {position: index for index, position in enumerate(measurements)}
    return [column[position] for position in program.readouts]


def _feedback(op: Op, records: dict[int, int], recorded: int) -> list[str] | None:
    bits = sorted({bit for test in op.conditions for bit in test.clbits if bit in records})
    table = truth_table(op, bits)
    if op.matrix is None or len(op.qubits) > 1 or table is None:
        return None
    terms = parity_terms(table)
    overlaps = np.abs(np.einsum("pij,ji->p", PAULIS, op.matrix)) / 2
    if terms is None or overlaps.max() < 1 - TOLERANCE**2:
        return None
    name, qubit = "IXYZ"[overlaps.argmax()], op.qubits[0]
    if name == "I":
        return []
    controlled = [f"C{name} rec[{records[bits[term]] - recorded}] {qubit}" for term in terms]
    return [*controlled, f"{name} {qubit}"] if table[0] else controlled


@cache
def _stim_text(images: bytes, signs: tuple[int, ...]) -> str:
    import stim

    width = (len(images).bit_length() - 1) // 2

    def image(pauli: int) -> stim.PauliString:
        digits = [images[pauli] >> 2 * place & 3 for place in range(width)]
        return stim.PauliString(digits) * signs[pauli]

    tableau = stim.Tableau.from_conjugated_generators(
        xs=[image(1 << 2 * place) for place in range(width)],
        zs=[image(3 << 2 * place) for place in range(width)],
    ).inverse()
    return instructions(tableau)


def instructions(tableau: stim.Tableau) -> str:
    """Stim's instructions for a tableau, with `{k}` for its qubit `k`."""
    import stim

    for name, data in stim.gate_data().items():
        small = data.is_single_qubit_gate or data.is_two_qubit_gate
        if data.is_unitary and small and data.tableau == tableau:
            return " ".join([name, *(f"{{{place}}}" for place in range(len(tableau)))])
    return "\n".join(
        " ".join([part.name, *(f"{{{target.value}}}" for target in part.targets_copy())])
        for part in tableau.to_circuit()
    )
