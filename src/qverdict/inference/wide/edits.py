"""The single changes to a circuit that are tried, each as one gate put after some segments."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator
from functools import cache, reduce
from typing import Any, NamedTuple

import numpy as np

from qverdict.arrays import Complexes
from qverdict.circuit.program import Op
from qverdict.inference.narrow.faults import is_standard, standard_matrix
from qverdict.simulation.wide.network import RECORD, SWAP, Network
from qverdict.tensors import embed

_FIXED = {1: ("x", "y", "z", "h", "s", "sdg", "sx", "t"), 2: ("cx", "cz", "cy", "swap")}
_ROTATIONS = {1: ("rx", "ry", "rz"), 2: ("rzz", "rxx", "cp", "crz", "cry")}
# Minus the log of each kind's prior odds. A free angle, or a free qubit, costs more.
_MISSING, _EXTRA, _OTHER_GATE, _OTHER_QUBIT, _FREE_ANGLE = 6.5, 7.0, 7.5, 8.5, 9.5


class Edit(NamedTuple):
    """One way in which the circuit that ran may differ from the one given.

    Attributes:
        kind: `missing`, `extra`, `replaced`, `angle`, `reversed` or `moved`.
        position: The operation that it changes or, for an extra gate, comes before.
        qubits: The program qubits that it touches.
        cost: Minus the log of its prior odds.
        detail: The gate's name, its angles or its qubits, as `kind` requires.
    """

    kind: str
    position: int
    qubits: tuple[int, ...]
    cost: float
    detail: Any = None


class Trial(NamedTuple):
    """Edits at one place, and for each the gate that has its effect after `segments`."""

    segments: tuple[int, ...]
    edits: list[Edit]
    gates: Complexes


@cache
def _fixed_gate(name: str, *angles: float) -> Complexes:
    return standard_matrix(name, angles)


def has_angles(op: Op) -> bool:
    """Whether an operation is a standard gate whose angles can be changed."""
    return bool(op.params) and is_standard(op)


class Editor:
    """Lists the edits near a place in a network."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._steps, self._ops = network.steps, network.program.ops
        self._on_qubit: list[list[int]] = [[] for _ in range(network.program.width)]
        for index in network.segments:
            if self._steps[index].qubit != RECORD:
                self._on_qubit[self._steps[index].qubit].append(index)

    def within(self, segment: int) -> Iterator[Trial]:
        """Edits to a run of one-qubit gates."""
        step = self._steps[segment]
        on = (step.qubit,)
        end = min(step.closed, len(self._ops))
        # Very long runs, as in benchmarking, offer no new effects after their first few gates.
        positions = step.ops if len(step.ops) < 12 else step.ops[:6] + step.ops[-6:]
        found = [each for position in positions for each in self._changes(position, 24)]
        for position in [*positions, end]:
            found += [
                (Edit("extra", position, on, _EXTRA, name), _fixed_gate(name)) for name in _FIXED[1]
            ]
        for position in [*positions, end]:
            found += [
                (Edit("extra", position, on, _FREE_ANGLE + 1, f"{name}({angle:.2f})"), matrix)
                for name in (_ROTATIONS[1] if position in (*positions[:1], end) else ("rz",))
                for angle in _turns(16)
                for matrix in [_fixed_gate(name, angle)]
            ]
        yield self._trial((segment,), found)

    def at_joint(self, joint: int) -> Iterator[Trial]:
        """Edits to a gate on several qubits, and extra gates on its pair."""
        step = self._steps[joint]
        if not step.ops or len(step.wires) > 3:
            return
        position, op = step.ops[0], self._ops[step.ops[0]]
        if op.conditions:
            missing = Edit("missing", position, op.qubits, _MISSING)
            yield Trial(step.inputs, [missing], step.matrix.conj().T[None])
            return
        found = list(self._changes(position, 8))
        if len(op.qubits) == 2:
            undo = step.matrix.conj().T
            turned = undo @ SWAP @ step.matrix @ SWAP
            found.append((Edit("reversed", position, op.qubits, _EXTRA), turned))
            found.append((Edit("extra", position, op.qubits, _EXTRA, op.name), step.matrix))
            found += self._couplings(position, op.qubits, _OTHER_GATE)
        yield self._trial(step.inputs, found)

    def retargeted(self, joint: int, other: int) -> Iterator[Trial]:
        """A two-qubit gate with one of its qubits replaced by another."""
        step = self._steps[joint]
        if len(step.wires) != 2 or not step.ops or self._ops[step.ops[0]].conditions:
            return
        position, (first, second) = step.ops[0], self._ops[step.ops[0]].qubits
        third = self._open_at(other, position)
        if third is None or other in (first, second):
            return
        undo = embed(step.matrix.conj().T, (0, 1), 3)
        found = [
            (
                Edit("moved", position, (first, second, other), _OTHER_QUBIT, qubits),
                undo @ embed(step.matrix, axes, 3),
            )
            for axes, qubits in (((0, 2), (first, other)), ((2, 1), (other, second)))
        ]
        yield self._trial((*step.inputs, third), found)

    def between(self, segment: int, other: int) -> Iterator[Trial]:
        """A segment's gate moved to another qubit, or an extra gate that joins the two."""
        step = self._steps[segment]
        if other == step.qubit:
            return
        on = step.qubit, other
        by_partner: dict[int, list[tuple[Edit, Complexes]]] = {}
        ends = step.opened + 1, min(step.closed, len(self._ops))
        for position in dict.fromkeys([*step.ops[-6:], *ends]):
            if (partner := self._open_at(other, position)) is None:
                continue
            found = by_partner.setdefault(partner, [])
            if position in ends or position in step.ops[-2:]:
                found += self._couplings(position, on, _OTHER_QUBIT + 0.5)
            if position in step.ops and (matrix := self._ops[position].matrix) is not None:
                moved = Edit("moved", position, on, _OTHER_QUBIT, (other,))
                found.append((moved, np.kron(matrix, matrix.conj().T)))
        for partner, found in by_partner.items():
            if found:
                yield self._trial((segment, partner), found)

    def _changes(self, position: int, angles: int) -> Iterator[tuple[Edit, Complexes]]:
        """Edits to one gate, each with the matrix that has its effect just before that gate."""
        op = self._ops[position]
        assert op.matrix is not None
        undo, size = op.matrix.conj().T, len(op.qubits)
        yield Edit("missing", position, op.qubits, _MISSING), undo
        if not has_angles(op):
            for name in _FIXED.get(size, ()):
                edit = Edit("replaced", position, op.qubits, _OTHER_GATE, name)
                yield edit, undo @ _fixed_gate(name)
            return
        for name in _ROTATIONS.get(size, ()):
            edit = Edit("replaced", position, op.qubits, _OTHER_GATE, name)
            yield edit, undo @ standard_matrix(name, op.params[:1])
        for which, angle in enumerate(op.params):
            options = [(angle * factor, _OTHER_GATE) for factor in (-1, 0.5, 2)]
            options += [(angle + turn, _FREE_ANGLE) for turn in _turns(angles)]
            for value, cost in options:
                params = (*op.params[:which], value, *op.params[which + 1 :])
                edit = Edit("angle", position, op.qubits, cost, params)
                yield edit, undo @ standard_matrix(op.name, params)

    @staticmethod
    def _couplings(position: int, on: tuple[int, ...], cost: float) -> list[tuple[Edit, Complexes]]:
        found = [
            (Edit("extra", position, on, cost, name), _fixed_gate(name))
            for name in ("cx", "cz", "swap")
        ]
        return [*found, (Edit("extra", position, on[::-1], cost, "cx"), SWAP @ found[0][1] @ SWAP)]

    def _open_at(self, qubit: int, position: int) -> int | None:
        """The segment that holds a qubit just before an operation."""
        own = self._on_qubit[qubit]
        segment = own[bisect_left(own, position, key=lambda s: self._steps[s].opened) - 1]
        return segment if position <= self._steps[segment].closed else None

    def _trial(self, segments: tuple[int, ...], found: list[tuple[Edit, Complexes]]) -> Trial:
        """Carry each matrix through the gates that remain in its segments."""
        positions = dict.fromkeys(edit.position for edit, _ in found)
        rests = {
            position: reduce(np.kron, [self._network.rest(s, position) for s in reversed(segments)])
            for position in positions
        }
        rest = np.array([rests[edit.position] for edit, _ in found])
        gates = rest @ np.array([matrix for _, matrix in found]) @ rest.conj().transpose(0, 2, 1)
        return Trial(segments, [edit for edit, _ in found], gates)


@cache
def _turns(count: int) -> list[float]:
    return [2 * np.pi * k / count for k in range(1 - count // 2, count // 2 + 1) if k]
