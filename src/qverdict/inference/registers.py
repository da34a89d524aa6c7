"""Classical registers that are never written or are overwritten, which needs no intent to see."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from qverdict.circuit.program import Op, Program
from qverdict.results import Finding

if TYPE_CHECKING:
    from qiskit import QuantumCircuit


def with_register_use(
    findings: Sequence[Finding], circuit: QuantumCircuit, program: Program
) -> tuple[Finding, ...]:
    """The findings, with any `measurement_use` next after a mismatch or an edit that leads them."""
    lead = bool(findings) and (findings[0].kind == "logic_mismatch" or bool(findings[0].edited))
    added = [*_unwritten(circuit, program), *_overwritten(circuit, program)]
    return (*findings[:lead], *added, *findings[lead:])


def bit_name(circuit: QuantumCircuit, clbit: int) -> str:
    """A classical bit as its author would write it."""
    places = circuit.find_bit(circuit.clbits[clbit]).registers
    return f"{places[0][0].name}[{places[0][1]}]" if places else f"bit {clbit}"


def _unwritten(circuit: QuantumCircuit, program: Program) -> list[Finding]:
    written = {op.clbit for op in program.ops if op.name == "measure"}
    empty = [
        register.name
        for register in circuit.cregs
        if register.size and written.isdisjoint(circuit.find_bit(bit).index for bit in register)
    ]
    if not (empty and written):
        return []
    message = f"No measurement writes register {', '.join(empty[:8])}, so its bits always read 0."
    if any(each.name.startswith("meas") and each.name not in empty for each in circuit.cregs):
        message += " measure_all adds a register of its own, unless it is given add_bits=False."
    return [Finding("measurement_use", message)]


def _overwritten(circuit: QuantumCircuit, program: Program) -> list[Finding]:
    unread: dict[int, Op] = {}
    clashes: list[tuple[int, Op, Op]] = []
    for op in program.ops:
        for condition in op.conditions:
            for clbit in condition.clbits:
                unread.pop(clbit, None)
        if op.name == "measure" and op.clbit is not None and not op.conditions:
            if op.clbit in unread:
                clashes.append((op.clbit, unread[op.clbit], op))
            unread[op.clbit] = op
    if not clashes:
        return []
    clbit, lost, later = clashes[0]
    others = f" So are {len(clashes) - 1} more." if len(clashes) > 2 else ""
    message = (
        f"Instruction {later.source} measures into {bit_name(circuit, clbit)} again before "
        f"anything reads it, so the result of instruction {lost.source} is lost."
        f"{' So is one more.' if len(clashes) == 2 else others} Give each measurement its own bit."
    )
    qubits = sorted({program.qubits[op.qubits[0]] for _, *both in clashes for op in both})
    instructions = tuple(sorted({op.source for _, _, op in clashes}))
    return [Finding("measurement_use", message, tuple(qubits), instructions=instructions)]
