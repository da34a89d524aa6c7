"""Source lines for a compiled circuit, carried over from its reference where the two align."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from qverdict.circuit.lowering import lower
from qverdict.circuit.program import Program
from qverdict.circuit.source import source_lines
from qverdict.inputs.model import Expected, ExpectedCircuit, parts_of
from qverdict.intent.alignment import Pairing, align
from qverdict.intent.causes import readout_qubits
from qverdict.intent.differences import angles_at, sign_between
from qverdict.intent.references import paired_bits
from qverdict.intent.result import OutOfReachError
from qverdict.intent.rewriting import defer
from qverdict.results import Finding
from qverdict.simulation.placement import final_places

if TYPE_CHECKING:
    from qiskit import QuantumCircuit


def with_carried_lines(
    findings: Sequence[Finding], circuit: QuantumCircuit, program: Program, expected: Expected
) -> tuple[Finding, ...]:
    """The findings, with the reference's line for those at instructions that have none."""
    findings = tuple(findings)
    wanted = {at for each in findings if each.source is None for at in each.instructions}
    references = [each.circuit for each in parts_of(expected) if isinstance(each, ExpectedCircuit)]
    if not (wanted and references and (lines := source_lines(reference := references[0]))):
        return findings
    carried = {}
    with suppress(OutOfReachError):
        for ours, theirs in _counterparts(circuit, program, reference):
            for at in wanted.intersection(ours):
                # Where gates from several lines were merged, only the angle tells them apart.
                own = angles_at(circuit, at)
                alike = [k for k in theirs if sign_between(own, angles_at(reference, k))]
                if len(options := {lines[k] for k in alike or theirs}) == 1:
                    carried[at] = options.pop()
    return tuple(
        replace(each, source=next(filter(None, map(carried.get, each.instructions)), None))
        if each.source is None
        else each
        for each in findings
    )


def _counterparts(
    circuit: QuantumCircuit, program: Program, reference: QuantumCircuit
) -> Iterator[tuple[Sequence[int], Sequence[int]]]:
    """Instructions of ours, and the reference's that they stand for."""
    ours, theirs = defer(program), defer(intended := lower(reference))
    if intended.outputs:
        pairs = paired_bits(circuit, program, reference, intended)
        ends = zip(ours.reading(pairs), theirs.reading(pairs.values()), strict=True)
        for bit, other in pairs.items():
            own = [op.source for op in intended.ops if op.clbit == other]
            yield [op.source for op in program.ops if op.clbit == bit], own
    else:
        read = readout_qubits(program)
        places = final_places(circuit) or [read[bit] for bit in sorted(read)]
        ends = zip(places, range(reference.num_qubits), strict=False)
    if not (alignment := align(pairing := Pairing(ours, theirs, list(ends)))):
        return
    for first, second in alignment.matched:
        yield first.sources, second.sources
        for wire, sources in zip(first.qubits, first.before, strict=True):
            yield sources, second.before[second.qubits.index(wire)] or second.sources
    if alignment.parting is None:
        wires = pairing.wires() or {}
        last = {each.qubits: each.sources for each in ours.blocks[0] if len(each.qubits) == 1}
        for each in theirs.blocks[0]:
            if len(each.qubits) == 1:
                yield last.get((wires[each.qubits[0]],), ()), each.sources
