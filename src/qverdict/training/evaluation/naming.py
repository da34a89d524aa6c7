"""Whether a diagnosis names a bug's cause."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from difflib import SequenceMatcher

from qiskit import QuantumCircuit

from qverdict.circuit.lowering import lower
from qverdict.inputs.counts import load_counts
from qverdict.results import Finding
from qverdict.training.cases import VISIBLE, LabelledCase
from qverdict.training.estimates import change_from
from qverdict.training.sampling import distance_from

_SYMMETRIC = {"cz", "cp", "swap", "rxx", "ryy", "rzz", "ccz"}


def names_cause(case: LabelledCase, findings: Sequence[Finding]) -> bool:
    """Whether one of the first three edits gives the true output, by much the same change.

    The output must be nearer than a visible bug, and than half of this one. Of the places that the
    edit changes, half must be places of the true change, and the other way round. So an X before
    each wrong bit names nothing. The truth is what ran or, for a repair, what was intended.
    """
    truth = case.intended or case.ran
    if case.bug is None or truth is None:
        return False
    true = _changed(case.circuit, truth)
    for edited in (each.edited for each in findings[:3] if each.edited is not None):
        if not _changed(edited, truth):
            return True
        made = _changed(case.circuit, edited)
        if _mostly_among(made, true) and _mostly_among(true, made):
            if case.estimates:
                away = change_from(truth, case.estimates.observables)
            else:
                away = distance_from(truth, load_counts(case.counts, case.circuit).clbits)
            if away(edited) < min(VISIBLE, case.bug.distance / 2):
                return True
    return False


def _changed(circuit: QuantumCircuit, other: QuantumCircuit) -> set[tuple[int, float]]:
    """Each qubit, and position among its operations, at which `other` differs or has more."""
    before, after = _wires(circuit), _wires(other)
    return {
        (qubit, position)
        for qubit in {*before, *after}
        for matcher in [SequenceMatcher(None, before[qubit], after[qubit], autojunk=False)]
        for tag, start, end, _, _ in matcher.get_opcodes()
        for position in (range(start, end) or [start - 0.5])
        if tag != "equal"
    }


def _mostly_among(places: set[tuple[int, float]], others: set[tuple[int, float]]) -> bool:
    near = {(qubit, position + step) for qubit, position in others for step in (-0.5, 0, 0.5)}
    return 0 < len(places) <= 2 * len(places & near)


def _wires(circuit: QuantumCircuit) -> dict[int, list[object]]:
    program, wires = lower(circuit), defaultdict(list)
    for op in program.ops:
        qubits = [program.qubits[qubit] for qubit in op.qubits]
        angles = (round(angle % (2 * math.tau), 4) for angle in op.params)
        on = tuple(sorted(qubits) if op.name in _SYMMETRIC else qubits)
        word: object = (op.name, on, op.clbit, op.conditions, *angles)
        for qubit in qubits if op.name not in ("barrier", "delay") else ():
            wires[qubit].append(word)
    return wires
