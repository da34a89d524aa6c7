"""Intents written as text, for the command line. Arithmetic is interpreted, never executed."""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable, Mapping
from typing import Any

from qverdict.errors import InputError
from qverdict.inputs.intents import Computes

MAX_LENGTH = 500
_MOST_BITS = 4096

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.RShift: operator.rshift,
    ast.LShift: operator.lshift,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.Invert: operator.invert,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}


def read_formula(text: str, width: int) -> Any:
    """What `qft`, `iqft`, `weight=2`, `parity=0` or `b = a + b` stands for; `None` for other text.

    Raises:
        InputError: The text is an equation, but not one of whole-number arithmetic.
    """
    if (word := text.strip().lower()) in ("qft", "iqft"):
        from qiskit.circuit.library import QFTGate

        return QFTGate(width) if word == "qft" else QFTGate(width).inverse()
    if counted := re.fullmatch(r"weight *= *([0-9]{1,9})|parity *= *([01])", word):
        if counted[1]:
            return lambda bits: bits.count("1") == int(counted[1])
        return lambda bits: bits.count("1") % 2 == int(counted[2])
    if not re.match(r"\w+ *=[^/\\]*(//[^/\\]*)*$", word):
        return None
    if len(text) > MAX_LENGTH:
        raise InputError(f"a formula has at most {MAX_LENGTH} characters")
    try:
        sides = [part.split("=", 1) for part in text.split(";") if part.strip()]
        trees = [ast.parse(right.strip(), mode="eval").body for _, right in sides]
    except (SyntaxError, ValueError) as error:
        raise InputError("it is not a file, or a formula such as 'b = a + b'") from error
    nodes = [node for tree in trees for node in ast.walk(tree)]
    names = list(dict.fromkeys(node.id for node in nodes if isinstance(node, ast.Name)))

    def function(*values: int) -> list[int]:
        return [_value(tree, dict(zip(names, values, strict=True))) for tree in trees]

    return Computes(function, names, [left.strip() for left, _ in sides])


def _value(node: ast.expr, names: Mapping[str, int]) -> int:
    match node:
        case ast.Name(name):
            return names[name]
        case ast.Constant(int(number)):
            return number
        case ast.BinOp(ast.BinOp(base, ast.Pow(), power), ast.Mod(), modulus):
            return int(pow(_value(base, names), _value(power, names), _value(modulus, names)))
        case ast.UnaryOp(sign, only) if type(sign) in _OPERATORS:
            return int(_OPERATORS[type(sign)](_value(only, names)))
        case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) if (
            type(op) in _OPERATORS
        ):
            first, second = _value(left, names), _value(right, names)
            size = first.bit_length() * (second if isinstance(op, ast.Pow) else 1)
            if size + second * isinstance(op, ast.LShift) > _MOST_BITS:
                raise InputError(f"the formula makes a number of over {_MOST_BITS} bits")
            return int(_OPERATORS[type(op)](first, second))
    raise InputError(f"a formula holds whole-number arithmetic only, not {ast.unparse(node)}")
