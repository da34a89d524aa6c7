"""Programs rewritten as gates alone, without what routing added."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, reduce
from itertools import chain

import numpy as np
from qiskit.circuit.library import get_standard_gate_name_mapping

from qverdict.arrays import Complexes
from qverdict.circuit import deferred
from qverdict.circuit.lowering import compact, lower
from qverdict.circuit.program import Op, Program
from qverdict.intent.result import OutOfReachError
from qverdict.tensors import embed

IDENTITY, SWAP = deferred.IDENTITY, deferred.SWAP
_MOST_PASSES = 6
# Wires from here up hold what measurements and resets took from the circuit's own qubits.
SPARE = 1 << 24


@dataclass(eq=False)
class Block:
    """Gates merged into one.

    Attributes:
        qubits: Its wires.
        matrix: Its unitary.
        sources: Its instructions, from the first that entangles.
        before: If it entangles, for each wire the one-qubit instructions that it begins with.
    """

    qubits: tuple[int, ...]
    matrix: Complexes
    sources: list[int]
    before: Sequence[list[int]] = ()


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
    def blocks(self) -> tuple[list[Block], dict[int, int]]:
        """The gates merged and without swaps, and the wire that then ends as each that moved."""
        blocks = [Block(op.qubits, matrix_of(op), [op.source]) for op in opened(self.ops)]
        moved: dict[int, int] = {}
        for _ in range(_MOST_PASSES):
            count = len(blocks)
            blocks, more = _without_swaps(_merged(blocks))
            moved = more | {wire: more.get(held, held) for wire, held in moved.items()}
            if len(blocks) == count and not more:
                break
        return blocks, moved

    @cached_property
    def unrouted(self) -> Gates:
        """The same state from merged two-qubit blocks, with swaps turned into relabelling."""
        blocks, moved = self.blocks
        ops = [Op("unitary", each.qubits, each.sources[0], each.matrix) for each in blocks]
        reads = {clbit: moved.get(wire, wire) for clbit, wire in self.reads.items()}
        earlier = {qubit: moved.get(wire, wire) for qubit, wire in self.moved.items()}
        return Gates(tuple(ops), reads, moved | earlier)


def defer(program: Program) -> Gates:
    """The program with its measurements put off to the end, and feed-forward as controlled gates.

    Raises:
        OutOfReachError: An operation depends on too many classical bits.
    """
    form = deferred.defer(program)
    if form.lost:
        raise OutOfReachError("an operation depends on too many measured bits")
    wires = [*program.qubits, *range(SPARE, SPARE + form.width - program.width)]
    steps = [(gate, program.ops[gate.position]) for gate in form.gates]
    last_change = {
        qubit: gate.position
        for gate, op in steps
        if op.name != "measure" or op.conditions
        for qubit in op.qubits
    }
    gates = []
    for (matrix, axes, position), op in steps:
        if op.name == "measure" and last_change.get(axes[0], -1) < position:
            wires[axes[-1]] = wires[axes[0]]  # To measure a qubit twice is to measure it once.
        elif matrix is not deferred.IDENTITY:
            kind = "conditional " if op.conditions else "deferred " * (op.matrix is None)
            on = tuple([wires[axis] for axis in axes])
            gates.append(Op(kind + op.name, on, op.source, matrix, op.params))
    return Gates(tuple(gates), {bit: wires[axis] for bit, axis in form.records.items()}, {})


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


def side_by_side(gates: Sequence[Complexes]) -> Complexes:
    """One-qubit gates as one gate, the first on its lowest wire."""
    if len(gates) == 2:
        return pair(*gates)
    return reduce(np.kron, gates[::-1])


def realigned(matrix: Complexes) -> Complexes:
    """Two-qubit gates with a row for each entry of a gate on the high wire: rank 1 if a product."""
    return matrix.reshape(-1, 2, 2, 2, 2).swapaxes(2, 3).reshape(matrix.shape)


def _purity(matrix: Complexes) -> float:
    """1 for a product of one-qubit gates, 1/2 for a CX and 1/4 for a swap."""
    flat = realigned(matrix)
    gram = flat @ flat.conj().T
    return float(np.vdot(gram, gram).real) / 16


def factor(matrix: Complexes, slack: float) -> tuple[list[Complexes], float] | None:
    """A gate's one-qubit factors, lowest first, and its distance from them, if within `slack`."""
    if len(matrix) == 2:
        return [matrix], 0.0
    half = len(matrix) // 2
    if half == 2 and 1 - _purity(matrix) > 2 * slack**2 + 1e-12:
        return None
    flat = matrix.reshape(half, 2, half, 2).swapaxes(1, 2).reshape(-1, 4)
    left, values, right = np.linalg.svd(flat, full_matrices=False)
    error = float(np.linalg.norm(values[1:]) / values[0])
    if error > slack or not (rest := factor(left[:, 0].reshape(half, -1) * half**0.5, slack)):
        return None
    return [right[0].reshape(2, 2) * 2**0.5, *rest[0]], error + rest[1]


def _merged(parts: Iterable[Block]) -> list[Block]:
    """Neighbours on the same wires as one block, each with the one-qubit gates before it."""
    blocks: list[Block] = []
    latest: dict[int, Block] = {}
    waiting: dict[int, Block] = {}
    for part in parts:
        wires = part.qubits
        if len(wires) == 1:
            if (run := waiting.setdefault(wires[0], part)) is not part:
                run.matrix = part.matrix @ run.matrix
                run.sources += part.sources
            continue
        before = part.before or [[] for _ in wires]
        if not waiting.keys().isdisjoint(wires):
            runs = [waiting.pop(wire, _NO_GATES) for wire in wires]
            part.matrix = part.matrix @ side_by_side([run.matrix for run in runs])
            before = [run.sources + own for run, own in zip(runs, before, strict=True)]
        block = latest.get(wires[0])
        if block and all(latest.get(wire) is block for wire in wires[1:]):
            axes = tuple([block.qubits.index(wire) for wire in wires])
            block.matrix = embed(part.matrix, axes, len(block.qubits)) @ block.matrix
            block.sources += [*chain(*before), *part.sources]
        else:
            part.before = before
            latest.update(dict.fromkeys(wires, part))
            blocks.append(part)
    return blocks + list(waiting.values())


_NO_GATES = Block((), IDENTITY, [])


def _without_swaps(blocks: Iterable[Block]) -> tuple[list[Block], dict[int, int]]:
    """Blocks with any swap taken out of them, and cut in two if they then entangle nothing."""
    moved: dict[int, int] = {}
    left = []
    for block in blocks:
        own, block.qubits = block.qubits, tuple([moved.get(wire, wire) for wire in block.qubits])
        if len(own) == 2:
            purity = _purity(block.matrix)
            if (swapped := _purity(other := SWAP @ block.matrix)) > purity + 1e-6:
                block.matrix, purity = other, swapped
                moved.update(zip(own, block.qubits[::-1], strict=True))
            if purity > 0.99 and (found := factor(block.matrix, 1e-6)):
                left += [
                    Block((wire,), gate, before + block.sources[:1])
                    for wire, gate, before in zip(block.qubits, found[0], block.before, strict=True)
                ]
                continue
        left.append(block)
    return left, moved
