"""A form of a circuit that routing, resynthesis and reordering of commuting gates leave alone.

Swaps become relabelling, and every one-qubit gate is moved to the end. What stays is a list of pure
interactions, `exp(i(a XX + b YY + c ZZ))` about the axes that those gates had turned to. Two of
them commute if each has one term, and their axes on the shared wire are parallel.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from qverdict.arrays import Complexes
from qverdict.intent.rewriting import IDENTITY, Block, side_by_side

Axis = tuple[float, float, float]
Frames = defaultdict[int, Complexes]
_LEAST_ANGLE = 1e-5


@dataclass(eq=False)
class Interaction:
    """An entangling gate.

    Attributes:
        qubits: Its wires.
        matrix: Its unitary.
        angles: Its nonzero XX, YY and ZZ angles, largest first; none on over two wires.
        axes: If it has just one term, that term's axis on each wire.
        block: The gates that it came from.
    """

    qubits: tuple[int, ...]
    matrix: Complexes
    angles: tuple[float, ...]
    axes: dict[int, Axis]
    block: Block

    def commutes(self, other: Interaction, wire: int) -> bool:
        """Whether the two have the same axis on a wire."""
        return other is self or _parallel(self.axes.get(wire), other.axes.get(wire))


@dataclass(frozen=True, eq=False)
class Form:
    """Interactions, and then the gate in `ends` on each wire, to within a distance of `error`."""

    interactions: list[Interaction]
    ends: Frames
    error: float = 0.0

    def trimmed(self, measured: Collection[int], kept: Collection[int] = ()) -> Form:
        """Without what changes neither the outcomes of `measured` nor the state of `kept`."""
        # The axis that a wire's later gates all commute with; `None` if there is no such axis.
        seen: dict[int, Axis | None] = {wire: _axis(self.ends[wire], 2) for wire in measured}
        seen.update(dict.fromkeys(kept))
        left = []
        for each in reversed(self.interactions):
            clear = {w: w not in seen or _parallel(seen[w], each.axes.get(w)) for w in each.qubits}
            if not all(clear.values()):
                left.append(each)
                seen.update({w: each.axes.get(w) if clear[w] else None for w in each.qubits})
        return Form(left[::-1], self.ends, self.error)


def no_frames() -> Frames:
    """The identity on every wire."""
    return defaultdict(lambda: IDENTITY)


def split(
    qubits: tuple[int, ...], matrix: Complexes, block: Block
) -> tuple[Interaction, list[Complexes]]:
    """A gate as an interaction, and the one-qubit gates that follow it."""
    if len(qubits) > 2:
        return Interaction(qubits, matrix, (), {}, block), [IDENTITY] * len(qubits)
    from qiskit.synthesis import TwoQubitWeylDecomposition

    left, _, right = np.linalg.svd(matrix)
    parts = TwoQubitWeylDecomposition(matrix := left @ right, fidelity=None)
    before = parts.K2r, parts.K2l
    after = [parts.K1r @ before[0], parts.K1l @ before[1]]
    angles = tuple(abs(each) for each in (parts.a, parts.b, parts.c) if abs(each) > _LEAST_ANGLE)
    axes = {w: _axis(k, 0) for w, k in zip(qubits, before, strict=True) if len(angles) == 1}
    return Interaction(qubits, side_by_side(after).conj().T @ matrix, angles, axes, block), after


def interaction_form(blocks: Iterable[Block], *, merge: bool = True) -> Form:
    """The form of unrouted blocks. With `merge`, commuting interactions of a pair become one."""
    ends, error = no_frames(), 0.0
    live: dict[Interaction, None] = {}
    on_wire: defaultdict[int, list[Interaction]] = defaultdict(list)
    for block in blocks:
        wires = block.qubits
        matrix = block.matrix @ side_by_side([ends[wire] for wire in wires])
        if len(wires) == 1:
            ends[wires[0]] = matrix
            continue
        new, after = split(wires, matrix, block)
        if merge and (old := _earlier_twin(new, on_wire)):
            del live[old]
            for wire in wires:
                on_wire[wire].remove(old)
            new, after = split(wires, matrix @ oriented(old, wires), block)
        ends.update(zip(wires, after, strict=True))
        if len(wires) == 2 and not new.angles:
            error += float(np.linalg.norm(new.matrix - np.eye(4) * new.matrix.trace() / 4)) / 2
            continue
        live[new] = None
        for wire in wires:
            on_wire[wire].append(new)
    return Form(list(live), ends, error)


def _earlier_twin(
    new: Interaction, on_wire: defaultdict[int, list[Interaction]]
) -> Interaction | None:
    """The last interaction on the same pair, if it and `new` commute with all between them."""
    twins = []
    for wire in new.qubits:
        between = None
        for old in reversed(on_wire[wire]):
            if set(old.qubits) == set(new.qubits):
                twins += [old] if between is None or old.commutes(between, wire) else []
                break
            if not new.commutes(between := old, wire):
                break
    return twins[0] if len(twins) == len(new.qubits) == 2 else None


def oriented(gate: Interaction | Block, wires: Sequence[int]) -> Complexes:
    """A gate's matrix with its wires in this order."""
    if tuple(wires) == gate.qubits:
        return gate.matrix
    size = len(wires)
    axes = [size - 1 - gate.qubits.index(wire) for wire in reversed(wires)]
    tensor = gate.matrix.reshape((2,) * 2 * size).transpose(axes + [size + a for a in axes])
    return tensor.reshape(gate.matrix.shape)


class Front:
    """Interactions that are taken from the start, in any order that commutation allows."""

    def __init__(self, interactions: Iterable[Interaction]) -> None:
        self._left = dict.fromkeys(interactions)
        self._returned: list[Interaction] = []
        self._on_wire: defaultdict[int, deque[Interaction]] = defaultdict(deque)
        for each in self._left:
            for wire in each.qubits:
                self._on_wire[wire].append(each)

    @property
    def left(self) -> list[Interaction]:
        """Those that have not been taken, in order."""
        early = [each for each in reversed(self._returned) if each in self._left]
        return list(dict.fromkeys([*early, *self._left]))

    def on(self, wire: int) -> Iterable[Interaction]:
        """Those left on a wire, in order."""
        return self._on_wire[wire]

    def leading(self, wire: int) -> Iterator[Interaction]:
        """Those that may come next on one wire."""
        queue = self._on_wire[wire]
        return takewhile(lambda each: queue[0].commutes(each, wire), queue)

    def ready(self, wires: Sequence[int]) -> Interaction | None:
        """The one that may come next on just these wires."""
        wanted = set(wires)
        found = next((each for each in self.leading(wires[0]) if set(each.qubits) == wanted), None)
        return found if found and all(found in self.leading(w) for w in wires[1:]) else None

    def take(self, each: Interaction) -> None:
        """Remove one that is `ready`."""
        del self._left[each]
        for wire in each.qubits:
            self._on_wire[wire].remove(each)

    def put_back(self, each: Interaction) -> None:
        """Add one before all others."""
        self._left[each] = None
        self._returned.append(each)
        for wire in each.qubits:
            self._on_wire[wire].appendleft(each)


def _axis(gate: Complexes, pauli: int) -> Axis:
    """The axis that a gate turns to X (0) or Z (2)."""
    (a, b), (c, d) = gate.tolist()
    if pauli:
        top, corner = abs(a) ** 2 - abs(c) ** 2, b.conjugate() * a - d.conjugate() * c
    else:
        top, corner = 2 * (a.conjugate() * c).real, b.conjugate() * c + d.conjugate() * a
    return corner.real, corner.imag, top


def _parallel(first: Axis | None, second: Axis | None) -> bool:
    if first is None or second is None:
        return False
    return abs(first[0] * second[0] + first[1] * second[1] + first[2] * second[2]) > 1 - 1e-8
