"""How far some of a circuit's qubits end from an intended state, at any width."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from qiskit import QuantumCircuit

from qverdict.arrays import Complexes
from qverdict.circuit.program import Program
from qverdict.intent.alignment import Pairing, cancels, without_common_end
from qverdict.intent.outputs import (
    QUICK_WIDTH,
    dense_fits,
    distance,
    qubit_output,
    wire_output,
)
from qverdict.intent.result import TOLERANCE, OutOfReachError
from qverdict.intent.rewriting import (
    SPARE,
    Gates,
    defer,
    inverse,
    light_cone,
    measuring,
    support,
)
from qverdict.simulation.placement import final_places
from qverdict.simulation.statevector import final_state


@dataclass(frozen=True, eq=False)
class Target:
    """The intended state of `width` qubits: amplitudes, or gates and the qubits that end in it."""

    width: int
    given: Complexes | None = None
    gates: Gates | None = None
    qubits: tuple[int, ...] = ()
    reference: tuple[QuantumCircuit, Program] | None = None

    @cached_property
    def amplitudes(self) -> Complexes | None:
        """The state, if it is given or small."""
        if self.gates is None or self.width > QUICK_WIDTH:
            return self.given
        state = amplitudes_of(self.gates, self.qubits)
        if state.shape[1] == 1:
            return state[:, 0]
        left, values, _ = np.linalg.svd(state, full_matrices=False)
        if values[0] < 1 - TOLERANCE**2:
            raise OutOfReachError("the reference does not end in one pure state")
        return left[:, 0]


def reference_target(reference: QuantumCircuit, intended: Program) -> Target:
    """The state that a circuit without measurements prepares."""
    qubits = final_places(reference) or tuple(range(reference.num_qubits))
    return Target(len(qubits), None, defer(intended), qubits, (reference, intended))


def amplitudes_of(gates: Gates, qubits: Sequence[int]) -> Complexes:
    """The state as a matrix, with a row for each value of `qubits`."""
    if len(support(gates.ops, qubits)) > 10:
        gates = gates.unrouted
    wires = gates.holding(qubits)
    program = measuring(light_cone(gates.ops, wires), wires)
    if not dense_fits(width := program.width, len(program.ops)):
        raise OutOfReachError(f"it entangles {width} qubits, too many for a state vector")
    axes = [width - 1 - program.qubits.index(wire) for wire in reversed(wires)]
    state = final_state(program).astype(complex).reshape((2,) * width)
    state /= np.linalg.norm(state)
    return np.moveaxis(state, axes, range(len(axes))).reshape(2 ** len(wires), -1)


def state_distance(ours: Gates, qubits: Sequence[int], target: Target) -> float:
    """`sqrt(1 - fidelity)` between these qubits and the target.

    Raises:
        OutOfReachError: No exact method applies.
    """
    try:
        if (wanted := target.amplitudes) is not None:
            overlaps = wanted.conj() @ amplitudes_of(ours, qubits)
            return distance_at(float(np.vdot(overlaps, overlaps).real))
    except OutOfReachError:
        if target.gates is None:
            raise
    assert target.gates is not None
    theirs = target.gates
    if any(wire >= SPARE for wire in support(theirs.ops)):
        raise OutOfReachError("the reference has resets, and is too wide for a state vector")
    ends = zip(ours.holding(qubits), theirs.holding(target.qubits), strict=True)
    if cancels(Pairing(ours, theirs, kept=list(ends))):
        return 0.0
    if tuple(qubits) == target.qubits and support(theirs.ops) <= set(qubits):
        ours, theirs = (
            Gates(tuple(ops), {}, {}) for ops in without_common_end(ours.ops, theirs.ops)
        )
    # Undoing the reference leaves these qubits all in 0 with the probability that is the fidelity.
    rename = {wire: 3 * SPARE + wire for wire in support(theirs.ops)}
    rename.update(zip(target.qubits, qubits, strict=True))
    mirror = Gates((*ours.ops, *inverse(theirs.ops, rename)), {}, {})
    try:
        output = qubit_output(mirror, qubits)
        return distance_at(
            math.exp(output.log_probability(np.zeros((1, len(qubits)), np.uint8))[0])
        )
    except OutOfReachError:
        mirror = mirror.unrouted
        held = mirror.holding(qubits)
        near = [w for w in held if len(support(light_cone(mirror.ops, [w]))) <= QUICK_WIDTH + 4]
        one = np.ones((1, 1), dtype=np.uint8)
        flips = [math.exp(wire_output(mirror.ops, [w]).log_probability(one)[0]) for w in near]
        # The infidelity is at least the largest of these, and at most their sum.
        bounded = len(near) == len(held) and sum(flips) <= TOLERANCE**2
        if not bounded and max(flips, default=0.0) <= TOLERANCE**2:
            raise
        return math.sqrt(max(flips))


def distance_at(fidelity: float) -> float:
    return math.sqrt(max(1 - fidelity, 0.0))


def differs_in_phases_alone(
    ours: Gates, qubits: Sequence[int], target: Target, loose: set[int], seed: int
) -> bool:
    """Whether a diagonal gate on the `loose` qubits would turn our state into the target."""
    if (wanted := target.amplitudes) is not None:
        products = wanted.conj()[:, None] * amplitudes_of(ours, qubits)
        fixed = tuple(len(qubits) - 1 - k for k, qubit in enumerate(qubits) if qubit not in loose)
        overlaps = products.reshape(*(2,) * len(qubits), -1).sum(axis=fixed)
        return distance_at(np.linalg.norm(overlaps, axis=-1).sum() ** 2) <= TOLERANCE
    assert target.gates is not None
    outputs = qubit_output(ours, qubits), qubit_output(target.gates, target.qubits)
    return distance(*outputs, seed) <= TOLERANCE
