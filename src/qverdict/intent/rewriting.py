"""Programs rewritten as gates alone, without what routing added."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, reduce
from itertools import chain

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
