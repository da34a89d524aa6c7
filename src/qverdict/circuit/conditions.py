"""Qiskit's classical conditions as tables of accepted values."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from qiskit.circuit import ClassicalRegister, Clbit
from qiskit.circuit.classical import expr, types

from qverdict.arrays import Array
from qverdict.circuit.program import Condition
from qverdict.errors import InputError

MAX_EXPRESSION_BITS = 16

# Some classical bits, and a value for each number that they can spell.
Table = tuple[tuple[int, ...], Array]
_BINARY: dict[str, Callable[[Any, Any], Any]] = {
    "BIT_AND": operator.and_,
    "BIT_OR": operator.or_,
    "BIT_XOR": operator.xor,
    "LOGIC_AND": operator.and_,
    "LOGIC_OR": operator.or_,
    "EQUAL": operator.eq,
    "NOT_EQUAL": operator.ne,
    "LESS": operator.lt,
    "LESS_EQUAL": operator.le,
    "GREATER": operator.gt,
    "GREATER_EQUAL": operator.ge,
    "SHIFT_LEFT": lambda left, right: left << np.minimum(right, 64),
    "SHIFT_RIGHT": operator.rshift,
    "ADD": operator.add,
    "SUB": operator.sub,
    "MUL": operator.mul,
    "DIV": operator.floordiv,
}


def read_condition(
    condition: Any, clbit_of: Mapping[Any, int], held: Mapping[Any, Table]
) -> Condition:
    """The condition of an `if` or `while`. `held` has the value of each classical variable."""
    if isinstance(condition, tuple):
        target, value = condition
        return Condition(tuple(clbit_of[bit] for bit in _bits(target)), frozenset({int(value)}))
    clbits, table = tabulate(condition, clbit_of, held)
    return Condition(clbits, frozenset(np.flatnonzero(table).tolist()))


def read_switch(
    target: Any,
    cases: Sequence[Sequence[Any]],
    default: object,
    clbit_of: Mapping[Any, int],
    held: Mapping[Any, Table],
) -> list[Condition]:
    """One condition for each case of a `switch`."""
    clbits, table = tabulate(expr.lift(target), clbit_of, held)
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


def parity_bits(condition: Any) -> list[Clbit] | None:
    """The bits of a condition that is their parity, or `None` for any other."""
    bits, waiting = [], [condition]
    while waiting:
        match waiting.pop():
            case expr.Binary(op=expr.Binary.Op.BIT_XOR) as node:
                waiting += node.left, node.right
            case expr.Var(var=Clbit() as bit):
                bits.append(bit)
            case _:
                return None
    return bits


def _bits(target: Clbit | ClassicalRegister) -> list[Clbit]:
    return [target] if isinstance(target, Clbit) else list(target)


def tabulate(node: Any, clbit_of: Mapping[Any, int], held: Mapping[Any, Table]) -> Table:
    """The value of an expression for each value of the measured bits that it depends on."""
    sources = {}
    for var in expr.iter_vars(node):
        if var.standalone and var not in held:
            raise InputError(
                f"the variable {var.name!r} is read with no value, or after the bits that it was "
                "set from were measured again. Test the measured bits themselves"
            )
        sources[var] = held[var][0] if var.standalone else [clbit_of[b] for b in _bits(var.var)]
    clbits = tuple(dict.fromkeys(bit for bits in sources.values() for bit in bits))
    if len(clbits) > MAX_EXPRESSION_BITS:
        raise InputError(
            f"a condition reads {len(clbits)} bits; at most {MAX_EXPRESSION_BITS} are supported"
        )
    rows, values = np.arange(2 ** len(clbits)), {}
    for var, bits in sources.items():
        places = enumerate(map(clbits.index, bits))
        number = sum(((rows >> column & 1) << place for place, column in places), 0 * rows)
        values[var] = held[var][1][number] if var.standalone else number.astype(object)
    try:
        return clbits, np.broadcast_to(_evaluate(node, values), rows.shape)
    except ZeroDivisionError as error:
        raise InputError("a condition divides by a value that can be 0") from error


def _evaluate(node: Any, values: Mapping[Any, Array]) -> Any:
    """Arrays of Python's numbers, which do not overflow."""
    real = node.type.kind is types.Float
    if isinstance(node, expr.Var):
        return values[node]
    if isinstance(node, expr.Value) and isinstance(node.value, int | float):
        value = np.array([node.value], dtype=object)
    elif isinstance(node, expr.Cast):
        value = _evaluate(node.operand, values)
        value = value != 0 if node.type.kind is types.Bool else value
    elif isinstance(node, expr.Index):
        value = _evaluate(node.target, values) >> _evaluate(node.index, values)
    elif isinstance(node, expr.Unary):
        value = (operator.neg if real else operator.invert)(_evaluate(node.operand, values))
    elif isinstance(node, expr.Binary) and node.op.name in _BINARY:
        apply = operator.truediv if real and node.op.name == "DIV" else _BINARY[node.op.name]
        value = apply(_evaluate(node.left, values), _evaluate(node.right, values))
    else:
        raise InputError(f"this classical expression is not supported in a condition: {node}")
    return value if real else np.frompyfunc(int, 1, 1)(value) % 2 ** getattr(node.type, "width", 1)
