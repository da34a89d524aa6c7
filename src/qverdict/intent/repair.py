"""The one place at which a circuit can be mended to give an intended state."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from qverdict.arrays import Complexes
from qverdict.intent.causes import (
    Place,
)
from qverdict.intent.fidelity import (
    Target,
    amplitudes_of,
    distance_at,
)
from qverdict.intent.outputs import (
    QUICK_WIDTH,
)
from qverdict.intent.result import TOLERANCE
from qverdict.intent.rewriting import (
    SPARE,
    Gates,
    matrix_of,
    support,
)
from qverdict.tensors import apply, gather_index


def find_repair(ours: Gates, qubits: Sequence[int], target: Target) -> Place:
    """The gate whose removal or replacement gives the target; else the first place for a new one.

    The state before each gate is compared with the target run backwards to just after it.
    """
    if target.given is None or target.width > QUICK_WIDTH or not support(ours.ops) <= set(qubits):
        return Place()
    wanted: Complexes = target.given
    state, options = amplitudes_of(ours, qubits)[:, 0], []

    def mended(axes: tuple[int, ...]) -> bool:
        index = gather_index(axes, target.width)
        best = np.linalg.svd(state[index].T @ wanted[index].conj(), compute_uv=False).sum()
        return distance_at(best**2) <= TOLERANCE

    for axis, qubit in enumerate(qubits):
        if mended((axis,)):
            advice = f"One more gate on qubit {qubit} before its measurement would give that state."
            options.append((3, SPARE, Place(advice, (qubit,))))
    for op in reversed(ours.ops):
        axes, at = tuple(qubits.index(wire) for wire in op.qubits), op.source
        undo = matrix_of(op).conj().T
        state, named = apply(undo, axes, state), f"instruction {at} ({op.name})"
        if distance_at(abs(np.vdot(wanted, state)) ** 2) <= TOLERANCE:
            options.append((0, at, Place(f"Removing {named} gives that state.", op.qubits, at)))
        elif mended(axes):
            advice = f"Another gate in place of {named} would give that state."
            options.append((2 * len(axes) - bool(op.params), at, Place(advice, op.qubits, at)))
        wanted = apply(undo, axes, wanted)
        for axis, qubit in zip(axes, op.qubits, strict=True):
            if mended((axis,)):
                advice = f"One more gate on qubit {qubit} before {named} would give that state."
                options.append((3, at, Place(advice, (qubit,), at)))
    return min(options)[2] if options else Place()
