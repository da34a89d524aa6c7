"""Programs rewritten as gates alone, without what routing added."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
from qiskit.circuit.library import get_standard_gate_name_mapping

from qverdict.arrays import Complexes
from qverdict.circuit.lowering import compact, lower
from qverdict.circuit.program import Op, Program, condition_table
from qverdict.intent.result import OutOfReachError
from qverdict.tensors import embed

IDENTITY: Complexes = np.eye(2, dtype=complex)
SWAP: Complexes = np.eye(4, dtype=complex)[[0, 2, 1, 3]]
_COPY: Complexes = np.eye(4, dtype=complex)[[0, 3, 2, 1]]
_MOST_CONTROLS = 6
# Wires from here up hold what measurements and resets took from the circuit's own qubits.
SPARE = 1 << 24


@dataclass(frozen=True, eq=False)
class Gates:
    """Gates on wires that start in 0. A wire is numbered as the circuit qubit that it starts on.

    Attributes:
        ops: The gates.
        reads: The wire that holds each written classical bit at the end.
        moved: The wire that holds each circuit qubit at the end, where it is not the qubit's own.
    """

    ops: tuple[Op, ...]
    reads: Mapping[int, int]
    moved: Mapping[int, int]

    def holding(self, qubits: Iterable[int]) -> tuple[int, ...]:
        """The wires that hold these circuit qubits at the end."""
        return tuple(self.moved.get(qubit, qubit) for qubit in qubits)

    def reading(self, clbits: Iterable[int]) -> tuple[int, ...]:
        """The wires of these classical bits. A bit that is never written reads an idle wire."""
        return tuple(self.reads.get(clbit, -1 - clbit) for clbit in clbits)

    @cached_property
    def unrouted(self) -> Gates:
        """The same state from merged two-qubit blocks, with swaps turned into relabelling."""
        current = replace(self, ops=tuple(opened(self.ops)))
        for _ in range(4):
            current, previous = _merge_blocks(current), current
            if len(current.ops) == len(previous.ops):
                break
        return current


def defer(program: Program) -> Gates:
    """The program with its measurements put off to the end, and feed-forward as controlled gates.

    Raises:
        OutOfReachError: An operation depends on too many classical bits.
    """
    ops = _before_readout(program)
    last_change = {
        qubit: position
        for position, op in enumerate(ops)
        if op.name != "measure"
        for qubit in op.qubits
    }
    gates: list[Op] = []
    reads: dict[int, int] = {}
    spare = iter(range(SPARE, 2 * SPARE))
    for position, op in enumerate(ops):
        wires = tuple([program.qubits[qubit] for qubit in op.qubits])
        if op.matrix is not None:
            parts = [(op.matrix, wires)]
        elif op.name == "reset":
            parts = [(SWAP, (*wires, next(spare)))]
        else:
            assert op.clbit is not None
            if wires and not op.conditions and last_change.get(op.qubits[0], -1) < position:
                reads[op.clbit] = wires[0]
                continue
            record = next(spare)
            parts = [(_COPY, (*wires, record)) if wires else (IDENTITY[::-1], (record,))]
            if wires and op.conditions and op.clbit in reads:
                # The bit keeps its old value unless the measurement happens.
                kept = next(spare)
                gates.append(Op("cx", (reads[op.clbit], kept), op.source, _COPY))
                parts.append((SWAP, (record, kept)))
                record = kept
        for matrix, on in parts:
            gates.append(_controlled(op, matrix, on, reads))
        if op.clbit is not None:
            reads[op.clbit] = record
    return Gates(tuple(gates), reads, {})


def _before_readout(program: Program) -> list[Op]:
    """The operations, without timing and without what follows its qubits' last measurements."""
    done = {op.qubits[0] for op in program.ops if op.name == "measure"}
    kept = []
    for op in reversed(program.ops):
        matters = op.clbit is not None or not done.issuperset(op.qubits)
        if matters and op.name not in ("barrier", "delay"):
            done.difference_update(op.qubits)
            kept.append(op)
    return kept[::-1]


def _controlled(op: Op, matrix: Complexes, wires: tuple[int, ...], reads: Mapping[int, int]) -> Op:
    if not op.conditions:
        name = op.name if op.matrix is not None else f"deferred {op.name}"
        return Op(name, wires, op.source, matrix, op.params)
    tested = {clbit for condition in op.conditions for clbit in condition.clbits}
    if len(tested) > _MOST_CONTROLS:
        raise OutOfReachError(f"an operation depends on more than {_MOST_CONTROLS} measured bits")
    clbits, holds = condition_table(op.conditions)
    controls = tuple(dict.fromkeys(reads[clbit] for clbit in clbits if clbit in reads))
    if set(controls) & set(wires):
        raise OutOfReachError("a qubit is measured again depending on its own outcome")
    size = len(matrix)
    whole = np.eye(size << len(controls), dtype=complex)
    for value in range(2 ** len(controls)):
        index = sum(
            (value >> controls.index(reads[clbit]) & 1) << place
            for place, clbit in enumerate(clbits)
            if clbit in reads
        )
        if holds[index]:
            block = slice(value * size, (value + 1) * size)
            whole[block, block] = matrix
    return Op(f"conditional {op.name}", wires + controls, op.source, whole, op.params)


def opened(ops: Iterable[Op]) -> Iterable[Op]:
    """The gates, with standard three-qubit ones opened as a compiler opens them."""
    for op in ops:
        if op.name in ("ccx", "ccz", "cswap", "rccx"):
            for part in _definition(op.name):
                wires = tuple(op.qubits[qubit] for qubit in part.qubits)
                yield part._replace(qubits=wires, source=op.source)
        else:
            yield op


@cache
def _definition(name: str) -> tuple[Op, ...]:
    return tuple(opened(lower(get_standard_gate_name_mapping()[name].definition).ops))


def light_cone(ops: Sequence[Op], wires: Iterable[int]) -> list[Op]:
    """The gates that can affect these wires."""
    reached, kept = set(wires), []
    for op in reversed(ops):
        if not reached.isdisjoint(op.qubits):
            reached.update(op.qubits)
            kept.append(op)
    return kept[::-1]


def support(ops: Iterable[Op], wires: Iterable[int] = ()) -> set[int]:
    """The wires that the gates act on, and the given ones."""
    return {wire for op in ops for wire in op.qubits}.union(wires)


def measuring(ops: Sequence[Op], wires: Sequence[int]) -> Program:
    """A program that runs the gates and then measures `wires[k]` into bit `k`."""
    ends = [Op("measure", (wire,), -1, clbit=bit) for bit, wire in enumerate(wires)]
    return compact([*ops, *ends], tuple(range(len(wires))))


def inverse(ops: Sequence[Op], rename: Mapping[int, int]) -> list[Op]:
    """The gates undone, on renamed wires."""
    return [
        Op("unitary", tuple(rename[wire] for wire in op.qubits), -1, matrix_of(op).conj().T)
        for op in reversed(ops)
    ]


def matrix_of(op: Op) -> Complexes:
    """The matrix of an operation that is known to be a gate."""
    assert op.matrix is not None
    return op.matrix


def pair(low: Complexes, high: Complexes) -> Complexes:
    """Two one-qubit gates side by side."""
    return (high[:, None, :, None] * low[None, :, None, :]).reshape(4, 4)


def _realigned(matrix: Complexes) -> Complexes:
    return matrix.reshape(2, 2, 2, 2).transpose(0, 2, 1, 3).reshape(4, 4)


def _purity(matrix: Complexes) -> float:
    """1 for a product of one-qubit gates, 1/2 for a CX and 1/4 for a swap."""
    realigned = _realigned(matrix)
    gram = realigned @ realigned.conj().T
    return float(np.vdot(gram, gram).real) / 16


def factor(matrix: Complexes, slack: float) -> tuple[Complexes, Complexes, float] | None:
    """A two-qubit gate's low and high factors and its distance from them, if within `slack`."""
    if 1 - _purity(matrix) > 2 * slack**2 + 1e-13:
        return None
    left, values, right = np.linalg.svd(_realigned(matrix))
    low, high = (vector.reshape(2, 2) * np.sqrt(2) for vector in (right[0], left[:, 0]))
    return low, high, float(np.linalg.norm(values[1:])) / 2


def _merge_blocks(gates: Gates) -> Gates:
    """One pass: merge neighbours on a pair, then take swaps and products out of each block."""
    blocks: list[Op] = []
    latest: dict[int, int] = {}
    for op in gates.ops:
        before = latest.get(op.qubits[0])
        if before is not None and all(latest.get(wire) == before for wire in op.qubits[1:]):
            block = blocks[before]
            axes = tuple([block.qubits.index(wire) for wire in op.qubits])
            product = embed(matrix_of(op), axes, len(block.qubits)) @ matrix_of(block)
            blocks[before] = Op("unitary", block.qubits, block.source, product)
        else:
            latest.update(dict.fromkeys(op.qubits, len(blocks)))
            blocks.append(op)

    moved: dict[int, int] = {}
    merged = []
    for block in blocks:
        wires, matrix = tuple([moved.get(wire, wire) for wire in block.qubits]), matrix_of(block)
        if len(wires) == 2:
            if _purity(SWAP @ matrix) > _purity(matrix) + 1e-6:
                matrix = SWAP @ matrix
                moved.update(zip(block.qubits, wires[::-1], strict=True))
            if factors := factor(matrix, 1e-6):
                merged += [
                    Op("unitary", (wire,), block.source, part)
                    for wire, part in zip(wires, factors[:2], strict=True)
                ]
                continue
        merged.append(Op("unitary", wires, block.source, matrix))
    reads = {clbit: moved.get(wire, wire) for clbit, wire in gates.reads.items()}
    earlier = {qubit: moved.get(wire, wire) for qubit, wire in gates.moved.items()}
    return Gates(tuple(merged), reads, moved | earlier)
