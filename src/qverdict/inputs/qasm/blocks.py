"""Qiskit's control-flow operations, from lists of instructions."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from itertools import islice
from typing import Any

from qiskit.circuit import CircuitInstruction, ClassicalRegister, Clbit, QuantumCircuit
from qiskit.circuit.classical import expr, types

from qverdict.errors import InputError

Instructions = list[CircuitInstruction]
MOST_TESTED_BITS = 10


def as_condition(value: Any) -> Any:
    """A run-time value as a condition, in Qiskit's simple `(bits, value)` form where it has one."""
    if isinstance(value, Clbit):
        return value, True
    if not isinstance(value, ClassicalRegister | expr.Expr):
        raise InputError("a condition must be made of classical bits and registers")
    node = expr.lift(value)
    match node:
        case expr.Var(var=Clbit() as bit):
            return bit, True
        case expr.Unary(op=expr.Unary.Op.LOGIC_NOT, operand=expr.Var(var=Clbit() as bit)):
            return bit, False
        case expr.Binary(op=expr.Binary.Op.EQUAL, left=expr.Var(), right=expr.Value()):
            return node.left.var, node.right.value
    return node if node.type == types.Bool() else expr.cast(node, types.Bool())


def any_outcome(bits: Sequence[Clbit], outcomes: Sequence[Sequence[int]]) -> Any:
    """The condition that some bits hold one of these rows of values."""
    if not outcomes:
        return expr.logic_and(bits[0], expr.logic_not(bits[0]))
    if half := len(outcomes) // 2:
        return expr.logic_or(any_outcome(bits, outcomes[:half]), any_outcome(bits, outcomes[half:]))
    pairs = zip(bits, outcomes[0], strict=True)
    return reduce(expr.logic_and, [expr.lift(b) if one else expr.logic_not(b) for b, one in pairs])


def enclose(
    make: Callable[..., Any],
    bodies: Sequence[Instructions],
    tested: Any,
    owners: Mapping[Clbit, ClassicalRegister],
) -> CircuitInstruction:
    """One instruction around some blocks.

    Args:
        make: Builds the operation from the blocks' circuits.
        bodies: The instructions of each block.
        tested: The condition or switch target, or `None`.
        owners: The register of each classical bit that has one.
    """
    inside = [item for body in bodies for item in body]
    qubits = list(dict.fromkeys(qubit for item in inside for qubit in item.qubits))
    clbits = dict.fromkeys([*bits_of(tested), *(bit for item in inside for bit in item.clbits)])
    # A nested condition on a register needs that register in the block.
    registers = dict.fromkeys(owners[bit] for bit in clbits if bit in owners)
    whole = [r for r in registers if len(r) <= len(clbits) and all(bit in clbits for bit in r)]
    circuits = [filled(QuantumCircuit(qubits, list(clbits), *whole), body) for body in bodies]
    return CircuitInstruction(make(*circuits), qubits, list(clbits))


def filled(circuit: QuantumCircuit, instructions: Iterable[CircuitInstruction]) -> QuantumCircuit:
    """The circuit, with instructions whose operands are already checked."""
    append = circuit._append
    for item in instructions:
        append(item)
    return circuit


def bits_of(tested: Any, most: int | None = None) -> list[Clbit]:
    """The bits that a condition reads, with repeats, or enough of them to be over `most`."""
    if tested is None:
        return []
    node = expr.lift(tested[0] if isinstance(tested, tuple) else tested)
    held = [variable.var for variable in islice(expr.iter_vars(node), most and most + 1)]
    return [bit for each in held for bit in ([each] if isinstance(each, Clbit) else each)]
