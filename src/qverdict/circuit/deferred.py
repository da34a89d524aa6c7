"""A program as unitaries alone, with its mid-circuit measurements deferred.

Qubit `k` is always axis `k`. A measurement copies its qubit onto a further axis, its record, unless
the qubit is never used again. Feed-forward is a gate controlled by records, and a reset swaps its
qubit with a fresh axis.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qverdict.arrays import Array, Complexes
from qverdict.circuit.program import Op, Program, condition_table

MAX_GATE_AXES = 7
MAX_CONDITION_BITS = 14
IDENTITY: Complexes = np.eye(2, dtype=complex)
SWAP: Complexes = np.eye(4, dtype=complex)[[0, 2, 1, 3]]


class Gate(NamedTuple):
    """One operation as a unitary.

    Attributes:
        matrix: The unitary, or `None` for a final measurement.
        axes: The operation's own qubits, then any records that it writes or reads.
        position: The operation's position in the program.
    """

    matrix: Array | None
    axes: tuple[int, ...]
    position: int


@dataclass(frozen=True, eq=False)
class Deferred:
    """A program's gates, on its qubits and then its records.

    Attributes:
        program: What they stand for.
        gates: The gates, in its order.
        width: The number of axes.
        records: For each classical bit that is written, the axis that holds it at the end.
        lost: The axes that depend on an operation which could not be deferred, and was left out.
    """

    program: Program
    gates: tuple[Gate, ...]
    width: int
    records: dict[int, int]
    lost: frozenset[int]

    @property
    def outputs(self) -> tuple[int, ...]:
        """The axis of each of the program's outputs."""
        return tuple(self.records[clbit] for clbit in self.program.outputs)


def defer(program: Program, *, measured: bool = True, branches: bool = True) -> Deferred:
    """The program's unitary form.

    Args:
        program: The operations.
        measured: Only the classical bits matter. Otherwise the state before the final measurements
            does, and those are left out.
        branches: Whether to defer conditional measurements and resets, as in a `while` loop, and
            gates on more than five axes. Otherwise what depends on them is lost.
    """
    ops, final = program.ops, program.final_measurements
    kept = [at for at, op in enumerate(ops) if op.name not in ("barrier", "delay")]
    if not program.dynamic:
        kept = [at for at in kept if measured or at not in final]
        reads = {ops[at].clbit: ops[at].qubits[0] for at in kept if at in final}
        gates = tuple([Gate(ops[at].matrix, ops[at].qubits, at) for at in kept])
        records = {clbit: axis for clbit, axis in reads.items() if clbit is not None}
        return Deferred(program, gates, program.width, records, frozenset())
    kept = _before_the_end(ops, kept) if measured else [at for at in kept if at not in final]
    following: dict[int, Op] = {}
    nexts = {}
    for at in reversed(kept):
        if ops[at].name == "measure":
            nexts[at] = following.get(ops[at].qubits[0])
        following.update(dict.fromkeys(ops[at].qubits, ops[at]))
    builder = _Builder(program.width, MAX_GATE_AXES if branches else 5, branches)
    for at in kept:
        op, after = ops[at], nexts.get(at)
        if op.conditions:
            builder.conditional(at, op)
        elif op.matrix is not None:
            builder.add(at, op.matrix, op.qubits)
        elif op.clbit is None:
            builder.reset(at, op.qubits[0])
        elif after is None and measured:
            builder.gates.append(Gate(None if at in final else IDENTITY, op.qubits, at))
            builder.records[op.clbit] = op.qubits[0]
        else:
            cleared = after is not None and after.name == "reset" and not after.conditions
            builder.measure(at, op.qubits[0], op.clbit, cleared)
    return Deferred(
        program, tuple(builder.gates), builder.width, builder.records, frozenset(builder.lost)
    )


class _Builder:
    def __init__(self, width: int, limit: int, branches: bool) -> None:
        self.width, self._limit, self._branches = width, limit, branches
        self.gates: list[Gate] = []
        self.records: dict[int, int] = {}
        self.lost: set[int] = set()
        self._cleared: set[int] = set()

    def add(
        self, at: int, matrix: Array, axes: tuple[int, ...], controls: Sequence[int] = ()
    ) -> None:
        if self.lost.isdisjoint((*axes, *controls)):
            self.gates.append(Gate(matrix, (*axes, *controls), at))
        else:
            self.lost.update(axes)

    def measure(self, at: int, qubit: int, clbit: int, cleared: bool) -> None:
        self.records[clbit] = record = self._fresh()
        self.add(at, SWAP if cleared else _adding(0, 1, 2), (qubit, record))
        self._cleared.update([qubit] * cleared)

    def reset(self, at: int, qubit: int) -> None:
        if qubit in self._cleared:
            self._cleared.remove(qubit)
            self.add(at, IDENTITY, (qubit,))
        else:
            self.add(at, SWAP, (qubit, self._fresh()))

    def conditional(self, at: int, op: Op) -> None:
        bits = sorted({bit for test in op.conditions for bit in test.clbits if bit in self.records})
        controls, table = [self.records[bit] for bit in bits], truth_table(op, bits)
        matrix, axes, otherwise = op.matrix, op.qubits, None
        if matrix is None:
            axes += (self._fresh(),)
            earlier = None if op.clbit is None else self.records.get(op.clbit)
            if op.clbit is not None:
                self.records[op.clbit] = axes[-1]
            if not self._branches:
                table = None
            elif earlier is not None and op.name == "measure":
                # The new record takes the qubit's value, or else keeps the old one.
                if earlier in controls and table is not None:
                    old = np.arange(len(table)) >> controls.index(earlier) & 1
                    stack = np.where(table[:, None, None], _adding(0, 1, 2), _FLIPS[old])
                    self._controlled(at, stack, axes, controls)
                    return
                axes += (earlier,)
                matrix, otherwise = _adding(0, 1, 3), _adding(2, 1, 3)
            else:
                matrix = {"reset": SWAP, "latch": IDENTITY[::-1]}.get(op.name, _adding(0, 1, 2))
        if table is None or matrix is None:
            self.lost.update(axes)
            return
        involution = hermitian_form(matrix) if op.matrix is not None else None
        if involution is not None and (terms := parity_terms(table)):
            # One small gate for each bit, which stays Clifford however many bits there are.
            for index, term in enumerate(terms):
                stack = np.array([np.eye(len(matrix)), involution])
                order = -1 if table[0] and not index else 1
                self.add(at, _block_diagonal(stack[::order]), axes, [controls[term]])
        elif len(axes) + len(controls) > self._limit:
            self.lost.update(axes)
        else:
            idle = np.eye(len(matrix)) if otherwise is None else otherwise
            self._controlled(at, np.where(table[:, None, None], matrix, idle), axes, controls)

    def _controlled(
        self, at: int, stack: Array, axes: tuple[int, ...], controls: list[int]
    ) -> None:
        if len(axes) + len(controls) > self._limit:
            self.lost.update(axes)
        else:
            self.add(at, _block_diagonal(stack), axes, controls)

    def _fresh(self) -> int:
        self.width += 1
        return self.width - 1


def truth_table(op: Op, bits: Sequence[int]) -> Array | None:
    """Whether an operation happens, for each value of `bits` with all other bits 0.

    `None` where there are too many bits to list.
    """
    if len({bit for test in op.conditions for bit in test.clbits}) > MAX_CONDITION_BITS:
        return None
    read, holds = condition_table(op.conditions)
    values = np.arange(2 ** len(bits))[:, None] >> np.arange(len(bits)) & 1
    return np.asarray(holds[values @ np.array([1 << read.index(bit) for bit in bits], int)])


def parity_terms(table: Array) -> list[int] | None:
    """The inputs whose parity, added to `table[0]`, gives a truth table; `None` if none do."""
    terms = [k for k in range(len(table).bit_length() - 1) if table[1 << k] != table[0]]
    odd = np.bitwise_count(np.arange(len(table)) & sum(1 << k for k in terms)) & 1
    return terms if np.array_equal(odd ^ table[0], table) else None


def hermitian_form(matrix: Complexes) -> Complexes | None:
    """A gate that is its own inverse, with the phase that makes it Hermitian; else `None`."""
    square = matrix @ matrix
    if np.abs(square - square[0, 0] * np.eye(len(matrix))).max() > 1e-6:
        return None
    result: Complexes = matrix / np.sqrt(complex(square[0, 0]))
    return result


def _block_diagonal(stack: Array) -> Complexes:
    count, size, _ = stack.shape
    whole = np.zeros((count, size, count, size), dtype=complex)
    whole[np.arange(count), :, np.arange(count), :] = stack
    return whole.reshape(count * size, -1)


def _adding(source: int, target: int, width: int) -> Complexes:
    index = np.arange(2**width)
    return np.asarray(np.eye(2**width, dtype=complex)[index ^ (index >> source & 1) << target])


_FLIPS = np.array([np.eye(4), np.kron(IDENTITY[::-1], IDENTITY)])


def _before_the_end(ops: Sequence[Op], positions: list[int]) -> list[int]:
    """All positions but those of the gates and resets that trail the last measurements."""
    measured: set[int] = set()
    trailing = set()
    for at in positions:
        op = ops[at]
        if not measured.isdisjoint(op.qubits):
            trailing.add(at)
        if op.name == "measure" or (at in trailing and op.matrix is not None):
            measured.update(op.qubits)
    needed: set[int] = set()
    kept = []
    for at in reversed(positions):
        op = ops[at]
        if op.clbit is not None or at not in trailing or not needed.isdisjoint(op.qubits):
            kept.append(at)
            needed.update(op.qubits)
    return kept[::-1]
