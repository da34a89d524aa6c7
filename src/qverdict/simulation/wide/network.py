"""A program as a purely unitary network, which every wide engine works on.

Measurements are deferred: one in mid-circuit copies its qubit onto a record wire, feed-forward is
a gate controlled by that wire, and a reset starts a new wire. Along a wire, *segments* (the product
of a run of one-qubit gates, perhaps of none) alternate with *joints* (gates on several wires).
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from qverdict.arrays import Bits, Complexes
from qverdict.circuit.program import Op, Program, condition_table
from qverdict.simulation.wide.bitsets import to_rows

MAX_CONTROLLED_WIRES = 5
MAX_CONDITION_BITS = 14
RECORD = -1
IDENTITY: Complexes = np.eye(2, dtype=complex)
CX: Complexes = np.eye(4, dtype=complex)[[0, 3, 2, 1]]
SWAP: Complexes = np.eye(4, dtype=complex)[[0, 2, 1, 3]]


@dataclass(slots=True, eq=False)
class Step:
    """A segment or a joint. A joint is directly followed by the next segment of each wire.

    Attributes:
        wires: One wire for a segment, several for a joint.
        matrix: The unitary, with `wires[0]` as the lowest bit.
        ops: Positions in the program of the gates that it is made of.
        inputs: For a joint, the segments that lead into it.
        qubit: For a segment, the program qubit that carries it, or `RECORD`.
        opened: For a segment, the position in the program at which it starts.
        closed: The position of the operation that ends it.
    """

    wires: tuple[int, ...]
    matrix: Complexes
    ops: list[int] = field(default_factory=list)
    inputs: tuple[int, ...] = ()
    qubit: int = RECORD
    opened: int = -1
    closed: int = 1 << 62


@dataclass(frozen=True, eq=False)
class Network:
    """The steps of a program, in an order in which they can be applied.

    Attributes:
        program: What the network stands for.
        steps: Its segments and joints.
        last: Each wire's last segment.
        clbits: The output bits that can be predicted. Bit `k` of a parity's mask is `clbits[k]`.
        output_wires: The wire that holds each of them at the end.
        qubit_wires: The wire that holds each program qubit at the end; `None` where unpredictable.
        meets: For an operation's position, the segments of its qubits as it starts.
        writes: For a measurement or reset, the segment on which it can go wrong.
    """

    program: Program
    steps: list[Step]
    last: list[int]
    clbits: tuple[int, ...]
    output_wires: tuple[int, ...]
    qubit_wires: tuple[int | None, ...]
    meets: dict[int, tuple[int, ...]]
    writes: dict[int, int]
    _tails: dict[int, list[Complexes]] = field(default_factory=dict, repr=False)

    @property
    def width(self) -> int:
        """The number of wires."""
        return len(self.last)

    @cached_property
    def segments(self) -> list[int]:
        """The steps that are segments."""
        return [index for index, step in enumerate(self.steps) if not step.inputs]

    @cached_property
    def output_qubits(self) -> tuple[int, ...]:
        """The program qubit that is measured into each of `clbits`."""
        position = dict(zip(self.program.outputs, self.program.readouts, strict=True))
        return tuple(self.program.ops[position[clbit]].qubits[0] for clbit in self.clbits)

    def z_strings(self, parities: Sequence[int]) -> Bits:
        """Parities of output bits as Pauli strings, with shape `(len(parities), width)`."""
        strings = np.zeros((len(parities), self.width), np.uint8)
        strings[:, list(self.output_wires)] = 3 * to_rows(parities, len(self.clbits))
        return strings

    def rest(self, segment: int, position: int) -> Complexes:
        """The product of a segment's gates from a position in the program onwards."""
        run = self.steps[segment].ops
        if not run or position <= run[0]:
            return self.steps[segment].matrix
        if segment not in self._tails:
            tails = [IDENTITY]
            for later in reversed(run):
                matrix = self.program.ops[later].matrix
                assert matrix is not None
                tails.append(tails[-1] @ matrix)
            self._tails[segment] = tails[::-1]
        return self._tails[segment][bisect_left(run, position)]

    def past(self, segments: Sequence[int]) -> list[int]:
        """The steps that can influence the given segments, these included, in order."""
        seen = set(segments)
        waiting = list(seen)
        while waiting:
            joint = self._origins.get(waiting.pop())
            if joint is not None and joint not in seen:
                seen.add(joint)
                seen.update(self.steps[joint].inputs)
                waiting.extend(self.steps[joint].inputs)
        return sorted(seen)

    @cached_property
    def _origins(self) -> dict[int, int]:
        return {
            index + offset + 1: index
            for index, step in enumerate(self.steps)
            for offset in range(len(step.inputs))
        }


def build_network(program: Program, *, measured: bool = True) -> Network:
    """Defer a program's measurements.

    Whatever depends on an operation that cannot be deferred (a conditional measurement or reset,
    or a condition on many bits that is not a parity) is left out of the network's outputs.

    Args:
        program: The operations.
        measured: Whether to keep the final measurements. Without them there are no output bits.
    """
    builder = _Builder(program)
    following: dict[int, str] = {}
    consumed = set()
    for position in range(len(program.ops) - 1, -1, -1):
        op = program.ops[position]
        if op.name in ("barrier", "delay"):
            continue
        if op.name == "measure" and following.get(op.qubits[0], measured and "reset") == "reset":
            consumed.add(position)
        following.update(dict.fromkeys(op.qubits, "if" if op.conditions else op.name))
    skipped = frozenset() if measured else program.final_measurements
    for position, op in enumerate(program.ops):
        if op.name not in ("barrier", "delay") and position not in skipped:
            builder.add(position, op, position in consumed)
    lost, records = builder.lost, builder.records
    clbits = tuple(bit for bit in program.outputs if measured and records[bit] not in lost)
    return Network(
        program,
        builder.steps,
        builder.last,
        clbits,
        tuple(records[bit] for bit in clbits),
        tuple(None if wire in lost else wire for wire in builder.wire_of),
        builder.meets,
        builder.writes,
    )


class _Builder:
    def __init__(self, program: Program) -> None:
        self.steps: list[Step] = []
        self.last: list[int] = []
        self.records: dict[int, int] = {}
        self.lost: set[int] = set()
        self.meets: dict[int, tuple[int, ...]] = {}
        self.writes: dict[int, int] = {}
        self.wire_of = [self._new_wire(qubit, -1) for qubit in range(program.width)]

    def add(self, position: int, op: Op, consumed: bool) -> None:
        wires = tuple([self.wire_of[qubit] for qubit in op.qubits])
        self.meets[position] = tuple([self.last[wire] for wire in wires])
        if op.conditions:
            self._conditional(position, op, wires)
        elif op.matrix is not None and len(wires) == 1:
            segment = self.steps[self.last[wires[0]]]
            segment.matrix = op.matrix @ segment.matrix if segment.ops else op.matrix
            segment.ops.append(position)
        elif op.matrix is not None:
            self._join(position, wires, op.matrix, [position])
        elif op.clbit is None:
            segment = self.steps[self.last[wires[0]]]
            segment.closed = min(segment.closed, position)
            self.wire_of[op.qubits[0]] = self._new_wire(op.qubits[0], position)
            self.writes[position] = self.last[-1]
        else:
            record = wires[0]
            if consumed:
                self.steps[self.last[record]].closed = position
            else:
                record = self._new_wire(RECORD, position)
                self._join(position, (wires[0], record), CX, [])
            self.records[op.clbit] = record
            self.writes[position] = self.last[record]

    def _new_wire(self, qubit: int, position: int) -> int:
        wire = len(self.last)
        self.last.append(len(self.steps))
        self.steps.append(Step((wire,), IDENTITY, qubit=qubit, opened=position))
        return wire

    def _join(
        self,
        position: int,
        wires: tuple[int, ...],
        matrix: Complexes,
        ops: list[int],
        controls: int = 0,
    ) -> None:
        if not self.lost.isdisjoint(wires):
            self.lost.update(wires[controls:])
            return
        inputs = tuple([self.last[wire] for wire in wires])
        self.steps.append(Step(wires, matrix, ops, inputs))
        for place, wire in enumerate(wires):
            before = self.steps[self.last[wire]]
            before.closed = min(before.closed, position)
            self.last[wire] = len(self.steps)
            qubit = RECORD if place < controls else before.qubit
            self.steps.append(Step((wire,), IDENTITY, qubit=qubit, opened=position))

    def _conditional(self, position: int, op: Op, wires: tuple[int, ...]) -> None:
        bits = sorted({bit for test in op.conditions for bit in test.clbits if bit in self.records})
        controls = tuple(self.records[bit] for bit in bits)
        table = truth_table(op, bits)
        if op.matrix is not None and table is not None:
            involution = hermitian_form(op.matrix)
            terms = parity_terms(table)
            if involution is not None and terms is not None and terms:
                for index, term in enumerate(terms):
                    active = [table[0] and index == 0, not (table[0] and index == 0)]
                    gate = _controlled(involution, active)
                    self._join(position, (controls[term], *wires), gate, [position], 1)
                return
            if not any(table):
                return
            if len(controls) + len(wires) <= MAX_CONTROLLED_WIRES:
                if not controls:
                    self.add(position, op._replace(conditions=()), False)
                else:
                    gate = _controlled(op.matrix, table)
                    self._join(position, controls + wires, gate, [position], len(controls))
                return
        self.lost.update(wires)
        if op.clbit is not None:
            self.records[op.clbit] = self._new_wire(RECORD, position)
            self.lost.add(self.records[op.clbit])


def truth_table(op: Op, bits: Sequence[int]) -> list[bool] | None:
    """Whether an operation happens, for each value of `bits` with all other bits 0.

    `None` where there are too many bits to list.
    """
    if len({bit for test in op.conditions for bit in test.clbits}) > MAX_CONDITION_BITS:
        return None
    read, holds = condition_table(op.conditions)
    weights = np.array([1 << read.index(bit) for bit in bits], int)
    table: list[bool] = holds[to_rows(range(2 ** len(bits)), len(bits)) @ weights].tolist()
    return table


def parity_terms(table: Sequence[bool]) -> list[int] | None:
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


def _controlled(matrix: Complexes, table: Sequence[bool]) -> Complexes:
    active = np.diag(np.array(table, complex))
    return np.kron(matrix, active) + np.kron(np.eye(len(matrix)), np.eye(len(table)) - active)
