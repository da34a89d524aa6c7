"""Gates that conserve a number of ones or a parity, and so need no simulation to predict it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from qverdict.arrays import Complexes
from qverdict.circuit.program import Op
from qverdict.intent.rewriting import IDENTITY, factor, matrix_of, pair

_Z: Complexes = np.diag([1 + 0j, -1])
_SLACK = 1e-6


def conserved(
    ops: Sequence[Op], wires: Sequence[int], *, parity: bool
) -> tuple[list[Op], list[list[int]]]:
    """Fewer gates that give each group of `wires` the same number of ones, or the same parity.

    Returns:
        The gates, and the groups as positions in `wires`.
    """
    kept, axes, links = carried_back(ops, dict.fromkeys(wires, _Z), parity=parity)
    turns = [
        Op("unitary", (wire,), -1, np.linalg.eigh(axis)[1][:, ::-1].conj().T)
        for wire, axis in axes.items()
    ]
    group = {wire: {place} for place, wire in enumerate(wires)}
    for low, high in links:
        joined = group[low] | group[high]
        group.update((wires[place], joined) for place in joined)
    return kept + turns, [list(each) for each in {tuple(sorted(g)): 0 for g in group.values()}]


def carried_back(
    ops: Sequence[Op], axes: Mapping[int, Complexes], *, parity: bool = False
) -> tuple[list[Op], dict[int, Complexes], set[tuple[int, ...]]]:
    """Carry a sum, or a product, of one-qubit operators back through every gate that keeps it one.

    Operators turn with the one-qubit gates, so the gates may be in any basis and compiled.

    Returns:
        The gates that it does not pass, each wire's operator after those, and the pairs of wires
        between which the others exchange some of it.
    """
    now, kept, links, stopped = dict(axes), [], set[tuple[int, ...]](), set[int]()
    for op in reversed(ops):
        on, gate = op.qubits, matrix_of(op)
        if stopped.isdisjoint(on) and now.keys().isdisjoint(on):
            continue
        if stopped.isdisjoint(on) and len(on) == 1:
            now[on[0]] = gate.conj().T @ now[on[0]] @ gate
            continue
        if stopped.isdisjoint(on) and len(on) == 2 and now.keys() >= set(on):
            low, high = (
                gate.conj().T @ side @ gate
                for side in (pair(now[on[0]], IDENTITY), pair(IDENTITY, now[on[1]]))
            )
            if parts := _factors(low @ high) if parity else _summands(low + high):
                now.update(zip(on, parts, strict=True))
                if np.abs(low - pair(parts[0], IDENTITY)).max() > _SLACK:
                    links.add(on)
                continue
        stopped.update(on)
        kept.append(op)
    return kept[::-1], now, links


def _summands(matrix: Complexes) -> tuple[Complexes, Complexes] | None:
    blocks = matrix.reshape(2, 2, 2, 2)
    low, high = np.trace(blocks, axis1=0, axis2=2) / 2, np.trace(blocks, axis1=1, axis2=3) / 2
    apart = np.abs(matrix - pair(low, IDENTITY) - pair(IDENTITY, high)).max()
    return (low, high) if apart < _SLACK else None


def _factors(matrix: Complexes) -> tuple[Complexes, Complexes] | None:
    if not (found := factor(matrix, _SLACK)):
        return None
    low, high = found[0]
    phase = np.sqrt(complex((low @ low)[0, 0]))  # Each factor is to be Hermitian.
    low, high = low / phase, high * phase
    return (low, high) if abs(np.trace(low)) + abs(np.trace(high)) < 1e-4 else None
