"""Simplifying a list of gates, so that light cones and bond dimensions stay small.

Gates on one pair are multiplied and put in canonical form. What is then local disappears, which
unzips mirror circuits; a swap only renames wires, which undoes routing; and an interaction along
one axis becomes diagonal, which shows that the gates of a QAOA layer commute.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from qverdict.arrays import Complexes
from qverdict.circuit.deferred import IDENTITY, SWAP

_TOLERANCE = 1e-6
_HADAMARD = np.array([[1, 1], [1, -1]]) / np.sqrt(2)


class Gate(NamedTuple):
    """A unitary on wires. A stack of unitaries stands for as many variants of the circuit.

    Attributes:
        wires: The first is the matrix's lowest bit.
        matrix: The unitary, or the stack.
        keeps_z: It is diagonal or, on one wire, maps Z to plus or minus Z.
    """

    wires: tuple[int, ...]
    matrix: Complexes
    keeps_z: bool = False


class _Canonical(NamedTuple):
    before: tuple[Complexes, Complexes]
    core: Complexes | None
    after: tuple[Complexes, Complexes]
    diagonal: bool
    swapped: bool


def pair(low: Complexes, high: Complexes) -> Complexes:
    """Two one-qubit gates as one two-qubit gate."""
    return (high[:, None, :, None] * low[None, :, None, :]).reshape(4, 4)


def simplify(gates: Iterable[Gate], width: int) -> tuple[list[Gate], list[int]]:
    """Equivalent gates, and the wire on which each of the original wires ends."""
    place = list(range(width))
    pending = [IDENTITY] * width
    stacks: list[list[int]] = [[] for _ in range(width)]
    blocks: list[tuple[Gate, list[Complexes]] | None] = []
    for gate in gates:
        wires, matrix = tuple([place[wire] for wire in gate.wires]), gate.matrix
        if matrix.shape == (2, 2):
            pending[wires[0]] = matrix @ pending[wires[0]]
            continue
        before = [pending[wire] for wire in wires]
        after, kept = [IDENTITY] * len(wires), Gate(wires, matrix)
        if matrix.shape == (4, 4):
            low, high = stacks[wires[0]], stacks[wires[1]]
            top = blocks[low[-1]] if low and high and low[-1] == high[-1] else None
            if top is not None and top[0].matrix.shape == (4, 4):
                blocks[low.pop()] = None
                high.pop()
                aligned = top[0].wires == wires
                earlier = top[0].matrix if aligned else SWAP @ top[0].matrix @ SWAP
                matrix = matrix @ pair(*before) @ earlier
                before = top[1] if aligned else top[1][::-1]
            form = _canonical(np.asarray(matrix, complex).tobytes())
            before = [mine @ theirs for mine, theirs in zip(form.before, before, strict=True)]
            after = list(form.after)
            if form.swapped:
                place[gate.wires[0]], place[gate.wires[1]] = wires[::-1]
            if form.core is None:
                for wire, first, second in zip(wires, before, after, strict=True):
                    pending[wire] = second @ first
                continue
            kept = Gate(wires, form.core, form.diagonal)
        for wire, rest in zip(wires, after, strict=True):
            pending[wire] = rest
            stacks[wire].append(len(blocks))
        blocks.append((kept, before))
    result = []
    for kept, before in filter(None, blocks):
        result += [*map(_local, kept.wires, before), kept]
    result += [_local(wire, rest) for wire, rest in enumerate(pending) if rest is not IDENTITY]
    return result, place


def absorb(gates: Iterable[Gate]) -> list[Gate]:
    """The same gates, with those on one wire multiplied into neighbouring two-wire gates."""
    pending: dict[int, Complexes] = {}
    latest: dict[int, int] = {}
    result: list[Gate] = []
    for gate in gates:
        if gate.matrix.shape == (2, 2):
            pending[gate.wires[0]] = gate.matrix @ pending.get(gate.wires[0], IDENTITY)
            continue
        if gate.matrix.shape == (4, 4):
            local = pair(*(pending.pop(wire, IDENTITY) for wire in gate.wires))
            gate = Gate(gate.wires, gate.matrix @ local)
        result += [Gate((wire,), pending.pop(wire)) for wire in gate.wires if wire in pending]
        latest.update(dict.fromkeys(gate.wires, len(result)))
        result.append(gate)
    for wire, matrix in pending.items():
        if wire in latest and (last := result[latest[wire]]).matrix.shape == (4, 4):
            local = pair(*(matrix if other == wire else IDENTITY for other in last.wires))
            result[latest[wire]] = Gate(last.wires, local @ last.matrix)
        else:
            result.append(Gate((wire,), matrix))
    return result


def _local(wire: int, matrix: Complexes) -> Gate:
    return Gate((wire,), matrix, abs(matrix[0, 0] * matrix[0, 1]) < _TOLERANCE)


@lru_cache(maxsize=16384)
def _canonical(data: bytes, swapped: bool = False) -> _Canonical:
    from qiskit.exceptions import QiskitError
    from qiskit.synthesis import TwoQubitWeylDecomposition

    matrix = np.frombuffer(data, complex).reshape(4, 4).copy()
    unchanged = _Canonical((IDENTITY, IDENTITY), matrix, (IDENTITY, IDENTITY), False, swapped)
    try:
        weyl = TwoQubitWeylDecomposition(matrix, fidelity=None)
    except QiskitError:
        return unchanged
    if weyl.b > np.pi / 4 - _TOLERANCE and not swapped:
        return _canonical((SWAP @ matrix).tobytes(), True)
    if weyl.b > _TOLERANCE:
        return unchanged
    core = np.diag(np.exp(1j * weyl.a * np.array([1, -1, -1, 1])))
    before = _HADAMARD @ _tidy(weyl.K2r), _HADAMARD @ _tidy(weyl.K2l)
    after = _tidy(weyl.K1r) @ _HADAMARD, _tidy(weyl.K1l) @ _HADAMARD
    return _Canonical(before, core if weyl.a > _TOLERANCE else None, after, True, swapped)


def _tidy(matrix: Complexes) -> Complexes:
    """Make a gate exactly unitary, since rounding errors double with each layer that is undone."""
    (a, b), (c, d) = matrix.tolist()
    phase = (a * d - b * c) ** -0.5
    norm = (abs(a) ** 2 + abs(c) ** 2) ** 0.5 * abs(phase)
    a, c = a * phase / norm, c * phase / norm
    return np.array([[a, -c.conjugate()], [c, a.conjugate()]])
