"""Findings about single faults."""

from __future__ import annotations

import numpy as np

from qverdict.arrays import Floats
from qverdict.circuit.program import Program
from qverdict.inference.wide.edits import Edit
from qverdict.inference.wide.findings import describe_edit
from qverdict.results import Finding

_AS_GOOD = 3.0  # Log odds within which two explanations are not told apart.


def fault_findings(edits: list[Edit], scores: Floats, program: Program, lead: str) -> list[Finding]:
    """Up to three gate faults on different qubits, best first, each introduced by `lead`."""
    findings: list[Finding] = []
    named: set[int] = set()
    for rank in np.argsort(-scores, kind="stable"):
        edit = edits[rank]
        if len(findings) == 3 or scores[rank] < scores.max() - _AS_GOOD:
            break
        if named.issuperset(edit.qubits):
            continue
        named.update(edit.qubits)
        clause = describe_edit(edit, program)
        message = (
            f"It fits about as well that {clause}."
            if findings
            else f"{lead} {clause}. Compare what was submitted with this circuit there."
        )
        source = program.ops[edit.position].source if edit.position < len(program.ops) else None
        qubits = tuple(program.qubits[qubit] for qubit in edit.qubits)
        findings.append(Finding("gate_fault", message, qubits, source))
    return findings
