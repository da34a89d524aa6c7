"""Cancelling two circuits against each other, to prove them equal at any width and depth."""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from qverdict.arrays import Complexes
from qverdict.circuit.program import Op
from qverdict.intent.interactions import (
    Form,
    Frames,
    Front,
    Interaction,
    interaction_form,
    no_frames,
    oriented,
    split,
)
from qverdict.intent.result import TOLERANCE
from qverdict.intent.rewriting import (
    IDENTITY,
    SPARE,
    Block,
    Gates,
    factor,
    matrix_of,
    side_by_side,
    support,
)
from qverdict.tensors import apply

SLACK = 2e-4  # Between two blocks that count as one; resynthesis leaves up to 3e-5.
_MOST_LEFT = 10  # Wires in one connected part of what does not cancel.
_Z = np.diag([1, -1])


@dataclass(frozen=True, eq=False)
class Pairing:
    """Two circuits, and what must agree at their ends.

    Attributes:
        ours: The circuit.
        theirs: The reference.
        measured: Our and their wire for each outcome that must agree.
        kept: The same for each qubit whose state must.
        starts: The wire of ours on which each of theirs is thought to start.
    """

    ours: Gates
    theirs: Gates
    measured: Sequence[tuple[int, int]] = ()
    kept: Sequence[tuple[int, int]] = ()
    starts: Mapping[int, int] | None = None

    def ends(self, side: int) -> tuple[list[int], list[int]]:
        """The `measured` and `kept` wires of ours (0) or theirs (1), once it is unrouted."""
        moved = (self.ours, self.theirs)[side].blocks[1]
        wires = [moved.get(each[side], each[side]) for each in (*self.measured, *self.kept)]
        return wires[: len(self.measured)], wires[len(self.measured) :]

    def wires(self) -> dict[int, int] | None:
        """Our unrouted wire for each of theirs, or `None` if the ends pair off in no such way.

        Other wires are matched by `starts`, or by the order in which they meet these. That is a
        guess, and nothing rests on it unless the circuits then cancel.
        """
        first, second = ([*each[0], *each[1]] for each in (self.ends(0), self.ends(1)))
        matched, taken = dict(zip(second, first, strict=True)), set(first)
        if not len(matched) == len(taken) == len(set(zip(first, second, strict=True))):
            return None
        if self.starts and all(self.starts.get(wire, to) == to for wire, to in matched.items()):
            matched |= {wire: to for wire, to in self.starts.items() if to not in taken}
            taken = set(matched.values())
        ours, theirs = (_partners(gates.blocks[0]) for gates in (self.ours, self.theirs))
        pending = deque(matched)
        while pending:
            wire = pending.popleft()
            free = [other for other in ours.get(matched[wire], ()) if other not in taken]
            wanted = [other for other in theirs.get(wire, ()) if other not in matched]
            matched.update(zip(wanted, free, strict=False))
            taken.update(free[: len(wanted)])
            pending.extend(wanted[: len(free)])
        return {wire: 2 * SPARE + wire for wire in support(self.theirs.ops)} | matched


def _partners(blocks: Sequence[Block]) -> dict[int, dict[int, None]]:
    partners: dict[int, dict[int, None]] = {}
    for block in blocks:
        for wire in block.qubits:
            partners.setdefault(wire, {}).update(dict.fromkeys(block.qubits))
    return partners


def cancels(pairing: Pairing) -> bool:
    """Whether the two are shown to agree, on every input."""
    ours, theirs = pairing.ours.ops, pairing.theirs.ops
    straight = all(a == b for a, b in (*pairing.measured, *pairing.kept))
    if straight and len(ours) == len(theirs) and all(map(same_gate, ours, theirs)):
        return True
    if (alignment := align(pairing)) and alignment.distance <= TOLERANCE:
        return True
    guess = replace(pairing, starts=None)
    return bool(pairing.starts) and guess.wires() != pairing.wires() and cancels(guess)


def same_gate(first: Op, second: Op) -> bool:
    """Whether two gates act alike on the same wires."""
    if first.qubits != second.qubits:
        return False
    overlap = abs(np.vdot(matrix_of(first), matrix_of(second))) / len(matrix_of(first))
    return bool(overlap > 1 - 1e-13)


def without_common_end(ours: Sequence[Op], theirs: Sequence[Op]) -> tuple[list[Op], list[Op]]:
    """Each circuit without the gates that both end with."""
    stacks: dict[int, list[int]] = {}
    for position, op in enumerate(theirs):
        for wire in op.qubits:
            stacks.setdefault(wire, []).append(position)
    left, gone, blocked = [], set(), set[int]()
    for op in reversed(ours):
        tops = {stack[-1] if (stack := stacks.get(wire)) else -1 for wire in op.qubits}
        at = tops.pop()
        if not tops and at >= 0 and blocked.isdisjoint(op.qubits) and same_gate(op, theirs[at]):
            gone.update([stacks[wire].pop() for wire in op.qubits])
        else:
            blocked.update(op.qubits)
            left.append(op)
    return left[::-1], [op for at, op in enumerate(theirs) if at not in gone]


@dataclass(frozen=True, eq=False)
class Alignment:
    """How far two circuits cancel.

    Attributes:
        matched: Our and their blocks that did.
        parting: The first of their blocks that did not.
        distance: A bound on the distance between the circuits.
    """

    matched: list[tuple[Block, Block]]
    parting: Block | None
    distance: float


def align(pairing: Pairing) -> Alignment | None:
    """Cancel the two circuits' interactions from the start, as far as they agree."""
    if (wires := pairing.wires()) is None:
        return None
    renamed = [
        replace(block, qubits=tuple([wires[wire] for wire in block.qubits]))
        for block in pairing.theirs.blocks[0]
    ]
    measured, kept = pairing.ends(0)
    forms = [
        interaction_form(blocks).trimmed(measured, kept)
        for blocks in (pairing.ours.blocks[0], renamed)
    ]
    ours, theirs = (Front(form.interactions) for form in forms)
    frames = no_frames()  # What turns their state so far into ours.
    matched, error = [], sum(form.error for form in forms)
    pending = dict.fromkeys(wires.values())
    while pending:
        for first in list(ours.leading(pending.popitem()[0])):
            on = first.qubits
            if ours.ready(on) is not first or not (second := theirs.ready(on)):
                continue
            before = side_by_side([frames[wire] for wire in on])
            both = first.matrix @ before @ oriented(second, on).conj().T
            if found := factor(both, SLACK):
                ours.take(first)
                theirs.take(second)
                frames.update(zip(on, found[0], strict=True))
                matched.append((first.block, second.block))
                error += found[1]
            elif not _peel((ours, theirs), (first, second), frames, before):
                continue
            pending.update(dict.fromkeys(on))
    left = Form(ours.left, forms[0].ends), Form(theirs.left, forms[1].ends)
    error += _distance(*left, frames, set(measured), set(kept))
    return Alignment(matched, next((each.block for each in theirs.left), None), error)


def _peel(
    fronts: tuple[Front, Front],
    both: tuple[Interaction, Interaction],
    frames: Frames,
    to: Complexes,
) -> bool:
    """Cancel one interaction against part of another, in which it was merged with the next."""
    side = int(len(both[1].angles) > len(both[0].angles))
    whole, part, on = both[side], both[1 - side], both[0].qubits
    if len(whole.angles) == len(part.angles):
        return False
    to = to.conj().T if side else to
    remainder = oriented(whole, on) @ to @ oriented(part, on).conj().T @ to.conj().T
    rest, local = split(on, remainder, whole.block)
    if not 0 < len(rest.angles) < len(whole.angles):
        return False
    for front, each in zip(fronts, both, strict=True):
        front.take(each)
    fronts[side].put_back(split(on, remainder @ side_by_side(local).conj().T, whole.block)[0])
    for wire, gate in zip(on, local, strict=True):
        frames[wire] = frames[wire] @ gate.conj().T if side else gate @ frames[wire]
    return True


def _distance(
    ours: Form, theirs: Form, frames: Frames, measured: set[int], kept: set[int]
) -> float:
    """How far undoing the rest of theirs and doing the rest of ours moves what must agree."""
    gates: list[tuple[tuple[int, ...], Complexes]] = []
    gates += [((wire,), end.conj().T) for wire, end in theirs.ends.items()]
    gates += [(each.qubits, each.matrix.conj().T) for each in reversed(theirs.interactions)]
    gates += [((wire,), frame) for wire, frame in frames.items()]
    gates += [(each.qubits, each.matrix) for each in ours.interactions]
    gates += [((wire,), end) for wire, end in ours.ends.items()]
    group: dict[int, frozenset[int]] = {}
    for on, _ in gates:
        joined = frozenset(on).union(*(group.get(wire, ()) for wire in on))
        if len(joined) > _MOST_LEFT:
            return 1.0
        group.update(dict.fromkeys(joined, joined))
    parts: dict[frozenset[int], list[tuple[tuple[int, ...], Complexes]]] = {}
    for on, matrix in gates:
        axes = tuple(map(sorted(group[on[0]]).index, on))
        parts.setdefault(group[on[0]], []).append((axes, matrix))
    rng = np.random.default_rng(0)
    return sum(_moved(part, sorted(wires), measured, kept, rng) for wires, part in parts.items())


def _moved(
    gates: Sequence[tuple[tuple[int, ...], Complexes]],
    wires: Sequence[int],
    measured: Collection[int],
    kept: Collection[int],
    rng: np.random.Generator,
) -> float:
    def run(state: Complexes) -> Complexes:
        for axes, matrix in gates:
            state = apply(matrix, axes, state)
        return state

    probe: Complexes = rng.normal(size=2 << len(wires)).view(complex)
    after = run(probe := probe / np.linalg.norm(probe))
    total = 0.0
    for axis, wire in enumerate(wires):
        paulis = (_Z, IDENTITY[::-1]) if wire in kept else (_Z,) if wire in measured else ()
        gaps = [run(apply(each, (axis,), probe)) - apply(each, (axis,), after) for each in paulis]
        total += max(map(float, map(np.linalg.norm, gaps)), default=0.0) / 2
    return total
