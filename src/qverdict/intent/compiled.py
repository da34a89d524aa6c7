"""What a compiler may have changed without changing the logic."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import product

import numpy as np
from qiskit import QuantumCircuit

from qverdict.circuit.program import Op, Program
from qverdict.devices.device import Device
from qverdict.intent.result import LogicResult
from qverdict.intent.rewriting import Gates, matrix_of, opened
from qverdict.simulation.placement import is_physical

# Each basis, with the gates of it that people rarely write by hand.
_BASES = (
    ({"rz", "sx", "x", "id", "rx"}, {"sx"}),
    ({"r", "prx", "u1q", "rz", "gpi", "gpi2", "id"}, {"r", "prx", "u1q", "gpi2"}),
)
# People write these too, but an optimising compiler leaves no two of them in a row.
_GENERAL = {"u", "u1", "u2", "u3"}
# A compiler drops an interaction only if that costs less than a poor gate's error, about 2%.
_SMALL_INTERACTION = 0.15
# A missing small gate looks the same, so only what moves under 5% of the output is cleared.
_HARMLESS = 0.05


def is_compiled(circuit: QuantumCircuit, gates: Gates, device: Device) -> bool:
    """Whether the circuit looks like a compiler's output, even if a file has lost its layout."""
    if is_physical(circuit, device):
        return True
    names = {op.name.split()[-1].lower() for op in gates.ops if len(op.qubits) == 1}
    if names <= _GENERAL:
        return bool(names) and not _has_unmerged_gates(gates.ops)
    return any(names <= basis and names & telling for basis, telling in _BASES)


def _has_unmerged_gates(ops: Sequence[Op]) -> bool:
    single: set[int] = set()
    for op in ops:
        if len(op.qubits) > 1:
            single.difference_update(op.qubits)
        elif op.qubits[0] in single:
            return True
        else:
            single.add(op.qubits[0])
    return False


def unfenced_qubits(program: Program) -> set[int]:
    """The measured circuit qubits with no barrier to keep a compiler from dropping end phases."""
    latest: dict[int, str] = {}
    unfenced = set()
    for op in program.ops:
        if op.name == "measure" and latest.get(op.qubits[0]) != "barrier":
            unfenced.add(program.qubits[op.qubits[0]])
        if op.name != "delay":
            latest.update(dict.fromkeys(op.qubits, op.name))
    return unfenced


def without_end_phases(gates: Gates, measured: Sequence[int]) -> list[Gates]:
    """The forms that a compiler's removal of diagonal gates before measurements can leave."""
    forms: dict[tuple[int, int], Gates] = {}
    for ops, layers in product((gates.ops, tuple(opened(gates.ops))), (1, 2, len(gates.ops))):
        depth = dict.fromkeys(measured, 0)  # Gates removed on each wire that is still exposed.
        kept = []
        for op in reversed(ops):
            below = max(depth.get(wire, layers) for wire in op.qubits)
            if op.name == "swap":
                held = {op.qubits[1 - k]: depth.pop(op.qubits[k], layers) for k in (0, 1)}
                depth.update(held)
            elif below < layers and _is_diagonal(op):
                depth.update(dict.fromkeys(op.qubits, below + 1))
                continue
            else:
                depth.update(dict.fromkeys(op.qubits, layers))
            kept.append(op)
        if len(kept) < len(ops):
            forms[len(ops), len(kept)] = Gates(tuple(kept[::-1]), gates.reads, gates.moved)
    return list(forms.values())


def ending_in_blocks(circuit: QuantumCircuit) -> frozenset[int]:
    """Qubits whose last gate a compiler opens into native ones, and may then cut a phase from."""
    qubits: set[int] = set()
    for item in circuit.data:
        on = {circuit.find_bit(qubit).index for qubit in item.qubits}
        if item.name == "swap":
            qubits ^= on if len(qubits & on) == 1 else set()
        elif item.is_standard_gate() and len(on) <= 2:
            qubits -= on
        elif not item.is_directive():
            qubits |= on
    return frozenset(qubits)


def _is_diagonal(op: Op) -> bool:
    return bool(np.abs(matrix_of(op).diagonal()).min() > 1 - 1e-12)


def entangling(ops: Sequence[Op]) -> list[Op]:
    """The gates on two wires."""
    return [op for op in ops if len(op.qubits) == 2]


def excuse_approximation(ours: Gates, theirs: Gates, distance: float) -> LogicResult | None:
    """The result if small interactions that the compiler left out can account for the distance."""
    wanted, present = _interactions(theirs), _interactions(ours)
    small = [angle for angle in wanted if angle < _SMALL_INTERACTION]
    dropped = len(small) - sum(angle < _SMALL_INTERACTION for angle in present)
    if dropped <= 0 or len(present) >= len(wanted):
        return None
    absent = [a for a in small if not any(math.isclose(a, b, abs_tol=1e-5) for b in present)]
    allowed = sum(sorted(absent if len(absent) >= dropped else small)[-dropped:])
    if distance > 1.05 * allowed:
        return None
    text = (
        f"The compiled circuit leaves out {dropped} of the reference's small interactions, which "
        f"accounts for its ideal fidelity of {1 - distance**2:.4f}."
    )
    if distance < _HARMLESS:
        return LogicResult("cleared", text)
    return LogicResult("inconclusive", f"{text} Compile with approximation_degree=1 to tell.")


def _interactions(gates: Gates) -> list[float]:
    """The nonzero XX, YY and ZZ angles of every block, which one-qubit gates do not change."""
    from qiskit.synthesis import TwoQubitWeylDecomposition

    angles = []
    for op in entangling(gates.unrouted.ops):
        left, _, right = np.linalg.svd(matrix_of(op))
        parts = TwoQubitWeylDecomposition(left @ right, fidelity=None)
        angles += [abs(angle) for angle in (parts.a, parts.b, parts.c) if abs(angle) > 1e-5]
    return angles
