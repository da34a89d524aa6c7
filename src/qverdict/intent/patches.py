"""Whether an edit changes the output of a circuit that is too large to simulate.

Doubling every angle does. Negating every angle, or turning up a field that commutes with all else,
does not. Such symmetries hold as well for a patch of a few qubits with the gates that leave it cut,
so an edit is taken to show if it does so in patches of two sizes around it.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable

import numpy as np

from qverdict.circuit.program import Op
from qverdict.intent.edits import Change, Script
from qverdict.intent.fidelity import distance_at
from qverdict.intent.interactions import split
from qverdict.intent.outputs import Table, distance
from qverdict.intent.result import TOLERANCE
from qverdict.intent.rewriting import Block, matrix_of, measuring
from qverdict.simulation.statevector import final_state, marginal

_SIZES = (9, 12)


def patch_distance(script: Script, measured: Collection[int]) -> float | None:
    """How far the edit moves a patch's output; `None` if no patch can tell."""
    changes = script.changes
    seeds = [changes[k * (len(changes) - 1) // 4].gate.qubits for k in (0, 4, 2, 1, 3)]
    if _may_be_resynthesis(changes):
        seeds = [tuple({wire for change in changes for wire in change.gate.qubits})]
        if len(seeds[0]) > _SIZES[0]:
            return None
    partners: dict[int, dict[int, None]] = {}
    for _, _, wires in script.gates:
        for wire in wires:
            partners.setdefault(wire, {}).update(dict.fromkeys(wires))
    for seed in dict.fromkeys(seeds):
        near = list(seed)
        for wire in near:
            near += [other for other in partners[wire] if other not in near][
                : _SIZES[-1] - len(near)
            ]
        if (apart := min(_apart(script, near[:size], measured) for size in _SIZES)) > TOLERANCE:
            return apart
    return 0.0


def _may_be_resynthesis(changes: Iterable[Change]) -> bool:
    """Whether gates like CX came or went with others. Cutting through such a network breaks it."""
    lone = [
        each for each in changes if len(each.gate.qubits) > 1 and not (each.wanted and each.found)
    ]
    return any(each.found for each in lone) and any(_entangles_fully(each.gate) for each in lone)


def _entangles_fully(op: Op) -> bool:
    angles = split(op.qubits, matrix_of(op), Block(op.qubits, matrix_of(op), []))[0].angles
    return max(angles, default=0) > np.pi / 4 - 1e-4


def _apart(script: Script, patch: list[int], measured: Collection[int]) -> float:
    patch = sorted(patch)
    first, second = (
        final_state(measuring(script.side(k, set(patch)), patch)).astype(complex) for k in (0, 1)
    )
    first, second = (state / np.linalg.norm(state) for state in (first, second))
    if not measured:
        return distance_at(abs(np.vdot(first, second)) ** 2)
    axes = [k for k, wire in enumerate(patch) if wire in measured] or range(len(patch))
    outputs = [Table(marginal(np.abs(state) ** 2, axes)) for state in (first, second)]
    return distance(outputs[0], outputs[1], 0)
