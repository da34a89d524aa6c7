"""Qiskit's classical conditions as tables of accepted values."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from qiskit.circuit import ClassicalRegister, Clbit
from qiskit.circuit.classical import expr

from qverdict.circuit.program import Condition
from qverdict.errors import InputError

MAX_EXPRESSION_BITS = 16

_BINARY: dict[str, Callable[[int, int], Any]] = {
    "BIT_AND": operator.and_,
    "BIT_OR": operator.or_,
    "BIT_XOR": operator.xor,
    "LOGIC_AND": lambda left, right: bool(left and right),
    "LOGIC_OR": lambda left, right: bool(left or right),
    "EQUAL": operator.eq,
    "NOT_EQUAL": operator.ne,
    "LESS": operator.lt,
    "LESS_EQUAL": operator.le,
    "GREATER": operator.gt,
    "GREATER_EQUAL": operator.ge,
    "SHIFT_LEFT": lambda left, right: left << min(right, 64),
    "SHIFT_RIGHT": operator.rshift,
    "ADD": operator.add,
    "SUB": operator.sub,
    "MUL": operator.mul,
}


def read_condition(condition: Any, clbit_of: Mapping[Any, int]) -> Condition:
    """The condition of an `if` or `while`."""
    if isinstance(condition, tuple):
        target, value = condition
        return Condition(tuple(clbit_of[bit] for bit in _bits(target)), frozenset({int(value)}))
    clbits, table = _tabulate(condition, clbit_of)
    return Condition(clbits, frozenset(index for index, value in enumerate(table) if value))


def read_switch(
    target: Any, cases: Sequence[Sequence[Any]], default: object, clbit_of: Mapping[Any, int]
) -> list[Condition]:
    """One condition for each case of a `switch`."""
    clbits, table = _tabulate(expr.lift(target), clbit_of)
    named = {value for case in cases for value in case if value is not default}
    return [
        Condition(
            clbits,
            frozenset(
                index
                for index, value in enumerate(table)
                if value in case or (default in case and value not in named)
            ),
        )
        for case in cases
    ]


def _bits(target: Any) -> list[Clbit]:
    if isinstance(target, Clbit):
        return [target]
    if isinstance(target, ClassicalRegister):
        return list(target)
    raise InputError("conditions on classical variables are not supported: test measured bits")


def _tabulate(node: Any, clbit_of: Mapping[Any, int]) -> tuple[tuple[int, ...], list[int]]:
    bits = list(dict.fromkeys(bit for var in expr.iter_vars(node) for bit in _bits(var.var)))
    if len(bits) > MAX_EXPRESSION_BITS:
        raise InputError(
            f"a condition reads {len(bits)} bits; at most {MAX_EXPRESSION_BITS} are supported"
        )
    table = [
        _evaluate(node, {bit: index >> place & 1 for place, bit in enumerate(bits)})
        for index in range(2 ** len(bits))
    ]
    return tuple(clbit_of[bit] for bit in bits), table


def _evaluate(node: Any, values: Mapping[Any, int]) -> int:
    mask = (1 << getattr(node.type, "width", 1)) - 1
    if isinstance(node, expr.Var):
        return sum(values[bit] << place for place, bit in enumerate(_bits(node.var)))
    if isinstance(node, expr.Value):
        return int(node.value)
    if isinstance(node, expr.Cast):
        value = _evaluate(node.operand, values)
        return value & mask if hasattr(node.type, "width") else int(bool(value))
    if isinstance(node, expr.Index):
        return _evaluate(node.target, values) >> _evaluate(node.index, values) & 1
    if isinstance(node, expr.Unary):
        return ~_evaluate(node.operand, values) & mask
    if isinstance(node, expr.Binary) and node.op.name in _BINARY:
        left, right = _evaluate(node.left, values), _evaluate(node.right, values)
        return int(_BINARY[node.op.name](left, right)) & mask
    raise InputError(f"this classical expression is not supported in a condition: {node}")
