"""Differences from a reference that another input, or a fault in a check, would bring out."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from qverdict.circuit.program import Op, Program
from qverdict.intent.alignment import cancels
from qverdict.intent.differences import Diff
from qverdict.intent.outputs import distance, read_output
from qverdict.intent.result import TOLERANCE, LogicResult, OutOfReachError
from qverdict.intent.rewriting import IDENTITY, SPARE, Gates, defer

_X = IDENTITY[::-1]
_H = np.array([[1, 1], [1, -1]], dtype=complex) / np.sqrt(2)
_S = IDENTITY * [1, 1j]
_FEW_FITS = 30
_LONGEST_SYNDROME = 4


def with_dormant(
    cleared: LogicResult, diff: Diff, pairs: Mapping[int, int], seed: int
) -> LogicResult:
    """The result for circuits with the same output, given their bit for each of ours.

    A check or a correction does nothing in a run without faults, so there the same output clears
    nothing. Other circuits stay cleared, and a small difference is reported.
    """
    if cancels(diff.pairing):
        return cleared
    found = None
    if not _has_checks(diff.intended) and len(found := diff.mistakes(fits=_FEW_FITS)) != 1:
        return cleared
    checks = _has_checks(diff.intended) or _has_checks(diff.program)
    try:
        if all(
            distance(
                read_output(ours, list(pairs)), read_output(theirs, list(pairs.values())), seed
            )
            <= TOLERANCE
            for ours, theirs in _disturbed(diff, pairs, seed)
        ):
            return cleared
        lead = "With another input or a fault, the circuit would not do what the reference does."
    except OutOfReachError:
        if not checks:
            return cleared
        lead = "The circuit is not the reference, and could not be tried on other inputs."
    findings = diff.dormant(found or diff.mistakes(), lead)
    if not checks:
        return replace(cleared, findings=findings)
    summary = (
        "Without any noise the circuit gives the reference's output, but it differs in checks or "
        "corrections that such a run never needs."
    )
    return LogicResult("inconclusive", summary, findings)


def _has_checks(program: Program) -> bool:
    return any(
        op.conditions or (op.name == "measure" and at not in program.final_measurements)
        for at, op in enumerate(program.ops)
    )


def _disturbed(diff: Diff, pairs: Mapping[int, int], seed: int) -> Iterator[tuple[Gates, Gates]]:
    """Both circuits on other inputs, and then with each pattern of false syndromes."""
    known = diff.pairing.starts if diff.made == "written" or diff.circuit.layout else None
    starts = known or diff.pairing.wires() or {}
    wires = [each[::-1] for each in starts.items() if min(each) >= 0 and max(each) < SPARE]
    rng = np.random.default_rng(seed)
    # Basis states and Clifford gates keep a wide code within reach.
    inputs = [flips := rng.integers(2, size=len(wires)), 1 - flips]
    inputs += [flips + 2, 3 - flips, rng.integers(6, size=len(wires))]
    gates = (IDENTITY, _X, _H, _H @ _X, _S @ _H, _S @ _H @ _X)
    for choice in inputs:
        ours, theirs = (
            replace(
                own,
                ops=(
                    *(
                        Op("unitary", (w[side],), -1, gates[k])
                        for w, k in zip(wires, choice, strict=True)
                    ),
                    *own.ops,
                ),
            )
            for side, own in enumerate((diff.pairing.ours, diff.pairing.theirs))
        )
        yield ours, theirs
    bits = {k: k for k in range(diff.circuit.num_clbits) if k not in pairs.values()} | dict(pairs)
    tests = [test.clbits for op in diff.intended.ops for test in op.conditions]
    tests += [
        tuple(bits.get(k, -1) for k in t.clbits) for op in diff.program.ops for t in op.conditions
    ]
    period = min(max(map(len, tests), default=0), _LONGEST_SYNDROME)
    tested = sorted({clbit for clbits in tests for clbit in clbits})
    for pattern in range(1, 2**period):
        chosen = {clbit for k, clbit in enumerate(tested) if pattern >> k % period & 1}
        own = {clbit for clbit, theirs in bits.items() if theirs in chosen}
        yield _misreading(diff.program, own), _misreading(diff.intended, chosen)


def _misreading(program: Program, clbits: set[int]) -> Gates:
    ops = []
    for op in program.ops:
        if op.name == "measure" and op.clbit in clbits and not op.conditions:
            ops.append(Op("x", op.qubits, op.source, _X))
        ops.append(op)
    return defer(Program(tuple(ops), program.qubits, program.outputs))
