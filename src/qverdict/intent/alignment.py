"""Walking two circuits side by side, to prove them equal or to find where they part."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from qverdict.arrays import Complexes
from qverdict.circuit.program import Op
from qverdict.intent.result import TOLERANCE
from qverdict.intent.rewriting import (
    IDENTITY,
    SPARE,
    SWAP,
    factor,
    inverse,
    matrix_of,
    pair,
    support,
)
from qverdict.tensors import apply

_MOST_LEFT = 10  # Wires in one connected part of what does not cancel.


def _cancel(
    ours: Sequence[Op],
    theirs: Sequence[Op],
    agree: Callable[[Op, Op], bool],
    absorb: Callable[[int, Op], bool] = lambda side, op: False,
) -> tuple[list[Op], list[Op]]:
    """What is left of each once leading gates that `agree`, or that `absorb` takes, are gone."""
    sides = (ours, theirs)
    queues: list[dict[int, deque[int]]] = [{}, {}]
    for queue, ops in zip(queues, sides, strict=True):
        for position, op in enumerate(ops):
            for wire in op.qubits:
                queue.setdefault(wire, deque()).append(position)
    gone: list[set[int]] = [set(), set()]
    pending = sorted(support([*ours, *theirs]))

    def leading(side: int, wire: int) -> Op | None:
        if not (queue := queues[side].get(wire)):
            return None
        op = sides[side][queue[0]]
        return op if all(queues[side][other][0] == queue[0] for other in op.qubits) else None

    def remove(side: int, op: Op) -> None:
        gone[side].update([queues[side][wire].popleft() for wire in op.qubits])
        pending.extend(op.qubits)

    while pending:
        wire = pending.pop()
        first, second = leading(0, wire), leading(1, wire)
        if first and absorb(0, first):
            remove(0, first)
        elif second and absorb(1, second):
            remove(1, second)
        elif first and second and set(first.qubits) == set(second.qubits) and agree(first, second):
            remove(0, first)
            remove(1, second)
    left = [[op for at, op in enumerate(sides[k]) if at not in gone[k]] for k in (0, 1)]
    return left[0], left[1]


def _same(first: Op, second: Op) -> bool:
    if first.qubits != second.qubits:
        return False
    overlap = abs(np.vdot(matrix_of(first), matrix_of(second))) / len(matrix_of(first))
    return bool(overlap > 1 - 1e-13)


def without_common_start(ours: Sequence[Op], theirs: Sequence[Op]) -> tuple[list[Op], list[Op]]:
    """Each circuit without the gates that both begin with."""
    return _cancel(ours, theirs, _same)


def without_common_end(ours: Sequence[Op], theirs: Sequence[Op]) -> tuple[list[Op], list[Op]]:
    """Each circuit without the gates that both end with."""
    first, second = _cancel(ours[::-1], theirs[::-1], _same)
    return first[::-1], second[::-1]


def match_wires(
    ours: Sequence[Op], theirs: Sequence[Op], known: Mapping[int, int]
) -> dict[int, int]:
    """Extend a map from their wires to ours, by the order in which wires meet each other.

    It is a guess. Nothing rests on it unless the circuits then cancel.
    """
    our_partners, their_partners = _partners(ours), _partners(theirs)
    matched, taken = dict(known), set(known.values())
    pending = deque(known)
    while pending:
        wire = pending.popleft()
        free = [other for other in our_partners.get(matched[wire], ()) if other not in taken]
        wanted = [other for other in their_partners.get(wire, ()) if other not in matched]
        matched.update(zip(wanted, free, strict=False))
        taken.update(free[: len(wanted)])
        pending.extend(wanted[: len(free)])
    return {wire: 2 * SPARE + wire for wire in support(theirs)} | matched


def _partners(ops: Sequence[Op]) -> dict[int, dict[int, None]]:
    partners: dict[int, dict[int, None]] = {}
    for op in ops:
        for wire in op.qubits:
            partners.setdefault(wire, {}).update(dict.fromkeys(op.qubits))
    return partners


@dataclass(frozen=True, eq=False)
class Alignment:
    """Two circuits, cancelled from the start as far as they differ only by one-qubit gates.

    Attributes:
        ours: What is left of ours.
        theirs: What is left of theirs, on our wires.
        frames: The gate on each wire that turns their state so far into ours.
        sources: For each wire, the last of our instructions that began a cancelled block.
        error: The distance that the cancelled blocks may have added up to.
    """

    ours: list[Op]
    theirs: list[Op]
    frames: dict[int, Complexes]
    sources: dict[int, int]
    error: float

    def differing(self, *, measured: Iterable[int] = (), kept: Iterable[int] = ()) -> set[int]:
        """Wires on which the two may differ: in outcome if `measured`, or at all if `kept`."""
        outcomes, states = set(measured), set(kept)
        if self.error > TOLERANCE:
            return outcomes | states
        frames = [Op("unitary", (wire,), -1, frame) for wire, frame in self.frames.items()]
        same = {wire: wire for wire in support(self.theirs)}
        differing: set[int] = set()
        for wires, ops in _components([*inverse(self.theirs, same), *frames, *self.ours]):
            tests = [(w, np.diag([1, -1])) for w in wires if w in outcomes or w in states]
            tests += [(w, IDENTITY[::-1]) for w in wires if w in states]
            if len(wires) > _MOST_LEFT:
                differing.update(wire for wire, _ in tests)
                continue
            probe: Complexes = np.random.default_rng(0).normal(size=2 << len(wires)).view(complex)
            probe /= np.linalg.norm(probe)
            after = _run(ops, wires, probe)
            for wire, pauli in tests:
                axis = (wires.index(wire),)
                gap = _run(ops, wires, apply(pauli, axis, probe)) - apply(pauli, axis, after)
                if np.linalg.norm(gap) > TOLERANCE / 2:
                    differing.add(wire)
        return differing


def align(ours: Sequence[Op], theirs: Sequence[Op], wires: Mapping[int, int]) -> Alignment:
    """Cancel two lists of merged blocks, given the wire of ours that stands for each of theirs."""
    frames: dict[int, Complexes] = {}
    sources: dict[int, int] = {}
    errors = [0.0]

    def absorb(side: int, op: Op) -> bool:
        if len(op.qubits) > 1:
            return False
        frame, matrix = frames.get(op.qubits[0], IDENTITY), matrix_of(op)
        frames[op.qubits[0]] = frame @ matrix.conj().T if side else matrix @ frame
        if not side:
            sources[op.qubits[0]] = op.source
        return True

    def agree(first: Op, second: Op) -> bool:
        if len(first.qubits) > 2:
            return False
        other = matrix_of(second)
        if first.qubits != second.qubits:
            other = SWAP @ other @ SWAP
        low, high = first.qubits
        before = pair(frames.get(low, IDENTITY), frames.get(high, IDENTITY))
        if not (factors := factor(matrix_of(first) @ before @ other.conj().T, TOLERANCE / 3)):
            return False
        frames[low], frames[high], error = factors
        errors.append(error)
        sources.update(dict.fromkeys(first.qubits, first.source))
        return True

    renamed = [op._replace(qubits=tuple([wires[wire] for wire in op.qubits])) for op in theirs]
    left, right = _cancel(ours, renamed, agree, absorb)
    return Alignment(left, right, frames, sources, sum(errors))


def _components(ops: Sequence[Op]) -> list[tuple[list[int], list[Op]]]:
    group: dict[int, frozenset[int]] = {}
    for op in ops:
        if not group.get(op.qubits[0], frozenset()).issuperset(op.qubits):
            joined = frozenset(op.qubits).union(*(group.get(wire, ()) for wire in op.qubits))
            group.update(dict.fromkeys(joined, joined))
    members: dict[frozenset[int], list[Op]] = {}
    for op in ops:
        members.setdefault(group[op.qubits[0]], []).append(op)
    return [(sorted(wires), part) for wires, part in members.items()]


def _run(ops: Sequence[Op], wires: list[int], state: Complexes) -> Complexes:
    for op in ops:
        state = apply(matrix_of(op), tuple(map(wires.index, op.qubits)), state)
    return state
