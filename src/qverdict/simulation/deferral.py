"""A noisy program as unitaries, with mid-circuit measurements deferred onto extra axes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from qverdict.arrays import Array
from qverdict.circuit.program import Op, Program, condition_table
from qverdict.simulation.noise import OpNoise

MAX_CONTROLS = 4


class Gate(NamedTuple):
    """One operation as a unitary.

    Attributes:
        matrix: The unitary, or `None` for a final measurement.
        axes: The operation's own qubits, then any records that it writes or reads.
        op: The operation, or `None` for an inserted edit.
        noise: Its noise.
        holds: For a conditional operation, whether it happens at each value of its last axes.
    """

    matrix: Array | None
    axes: tuple[int, ...]
    op: Op | None
    noise: OpNoise
    holds: Array | None = None


class Edit(NamedTuple):
    """A unitary on `axes`, inserted after gate number `after` (-1 for the start)."""

    after: int
    axes: tuple[int, ...]
    matrix: Array


@dataclass(frozen=True, eq=False)
class Deferred:
    """Gates on `width` axes: the program's `qubits` first, then records. `outputs` are read."""

    gates: tuple[Gate, ...]
    qubits: int
    width: int
    outputs: tuple[int, ...]

    def edited(self, edits: Sequence[Edit]) -> Deferred:
        """The same gates and noise, with noiseless edits inserted."""
        gates = list(self.gates)
        for edit in sorted(edits, key=lambda edit: edit.after)[::-1]:
            gates.insert(edit.after + 1, Gate(edit.matrix, edit.axes, None, OpNoise(())))
        return replace(self, gates=tuple(gates))


def controlled(matrix: Array, holds: Array | None, otherwise: Array | None = None) -> Array:
    """`matrix` where `holds` is true of the higher axes, else `otherwise` or nothing."""
    if holds is None:
        return matrix
    size = len(matrix)
    whole = np.zeros((len(holds), size, len(holds), size), dtype=complex)
    idle = np.eye(size) if otherwise is None else otherwise
    index = np.arange(len(holds))
    whole[index, :, index, :] = np.where(holds[:, None, None], matrix, idle)
    return whole.reshape(size * len(holds), -1)


def defer(program: Program, noise: Sequence[OpNoise] | None, limit: int) -> Deferred | None:
    """The program's unitary form, or `None` if that takes more than `limit` axes."""
    if program.dynamic and len(kept := _before_the_end(program)) < len(program.ops):
        program = replace(program, ops=tuple(program.ops[position] for position in kept))
        noise = noise and [noise[position] for position in kept]
    width = program.width
    records: dict[int, int] = {}
    fresh_copy: dict[int, int] = {}  # A record that still equals the qubit it was read from.
    gates = []
    for position, op in enumerate(program.ops):
        if width > limit:
            return None
        if op.name in ("barrier", "delay"):
            continue
        its_noise = noise[position] if noise else OpNoise(())
        if position in program.final_measurements:
            gates.append(Gate(None, op.qubits, op, its_noise))
            continue
        holds, controls = None, []
        if op.conditions:
            if len({bit for test in op.conditions for bit in test.clbits}) > MAX_CONTROLS:
                return None
            clbits, holds = condition_table(op.conditions)
            for clbit in clbits:
                if clbit not in records:
                    records[clbit], width = width, width + 1
                controls.append(records[clbit])
        copy = fresh_copy.get(op.qubits[0]) if op.qubits else None
        for qubit in op.qubits:
            fresh_copy.pop(qubit, None)
        matrix: Array | None = op.matrix
        axes, otherwise = op.qubits, None
        if op.name == "reset" and copy is not None and copy not in controls:
            matrix, axes = _adding(1, 0, 2), (*axes, copy)
        elif matrix is None:
            axes, width = (*axes, width), width + 1
            if op.name == "reset":
                matrix = _adding(1, 0, 2) @ _adding(0, 1, 2)
            elif op.name == "latch":
                matrix = np.eye(2)[::-1]
            elif holds is not None and op.clbit in records:
                axes = (*axes, records[op.clbit])
                matrix, otherwise = _adding(0, 1, 3), _adding(2, 1, 3)
            else:
                matrix = _adding(0, 1, 2)
            if op.clbit is not None:
                records[op.clbit] = width - 1
            if op.name == "measure" and holds is None:
                fresh_copy[op.qubits[0]] = width - 1
        assert matrix is not None
        whole = controlled(matrix, holds, otherwise)
        gates.append(Gate(whole, (*axes, *controls), op, its_noise, holds))
    outputs = tuple(
        program.ops[position].qubits[0] if position in program.final_measurements else records[bit]
        for position, bit in zip(program.readouts, program.outputs, strict=True)
    )
    return Deferred(tuple(gates), program.width, width, outputs) if width <= limit else None


def _before_the_end(program: Program) -> list[int]:
    """The positions of all operations but the gates and resets that trail the last measurements."""
    measured: set[int] = set()
    after_one = []
    for op in program.ops:
        after_one.append(not measured.isdisjoint(op.qubits))
        if op.name == "measure" or (after_one[-1] and op.matrix is not None):
            measured.update(op.qubits)
    needed: set[int] = set()
    kept = []
    for position in range(len(program.ops) - 1, -1, -1):
        op = program.ops[position]
        if op.clbit is not None or not after_one[position] or not needed.isdisjoint(op.qubits):
            kept.append(position)
            needed.update(() if op.name in ("barrier", "delay") else op.qubits)
    return kept[::-1]


def _adding(source: int, target: int, width: int) -> Array:
    index = np.arange(2**width)
    return np.asarray(np.eye(2**width)[index ^ (index >> source & 1) << target])
