"""Expressions: angles, operands and conditions."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Callable, Container, Mapping
from typing import Any, NamedTuple, TypeAlias

from qiskit.circuit import ClassicalRegister, Clbit, ParameterExpression, QuantumRegister
from qiskit.circuit.classical import expr, types

from qverdict.devices.calibration import SECONDS
from qverdict.errors import InputError
from qverdict.files import brief

# A kind, then a literal, a name or the trees of the operands.
Tree: TypeAlias = tuple[Any, ...]

CONSTANTS = {
    **dict.fromkeys(("pi", "π"), math.pi),
    **dict.fromkeys(("tau", "τ"), math.tau),
    **dict.fromkeys(("euler", "ℇ"), math.e),
    "true": True,
    "false": False,
}

_TOKEN = re.compile(
    r"(0[xXbo][0-9a-fA-F_]+)"
    r"|((?:[0-9][0-9_]*\.?[0-9_]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)(?: ?(dt|[nuµm]?s)\b)?"
    r"|(\$?\w+)|\"([01_]+)\"|(\*\*|\+\+|&&|\|\||[=!<>]=|<<|>>|\S)"
)
_LEVELS = ["++", "||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %", "", "**"]
_BINDING = {symbol: level for level, row in enumerate(_LEVELS, 1) for symbol in row.split()}
_UNARY_BINDING = _LEVELS.index("") + 1
_END: Tree = ("end",)
_MAX_INTEGER_BITS = 4096

# Each operator on numbers, and on bits that are only known at run time.
_OPERATORS: dict[str, tuple[Callable[..., Any], Callable[..., Any] | None]] = {
    "||": (lambda a, b: bool(a or b), expr.logic_or),
    "&&": (lambda a, b: bool(a and b), expr.logic_and),
    "|": (operator.or_, expr.bit_or),
    "^": (operator.xor, expr.bit_xor),
    "&": (operator.and_, expr.bit_and),
    "==": (operator.eq, expr.equal),
    "!=": (operator.ne, expr.not_equal),
    "<": (operator.lt, expr.less),
    "<=": (operator.le, expr.less_equal),
    ">": (operator.gt, expr.greater),
    ">=": (operator.ge, expr.greater_equal),
    "<<": (lambda a, b: a << min(b, _MAX_INTEGER_BITS), expr.shift_left),
    ">>": (operator.rshift, expr.shift_right),
    "+": (operator.add, expr.add),
    "-": (operator.sub, expr.sub),
    "*": (operator.mul, expr.mul),
    "/": (lambda a, b: _divide(a, b), expr.div),
    "real /": (operator.truediv, None),
    "exact /": (lambda a, b: _divide(a, b, exact=True), None),
    "%": (operator.mod, None),
    "**": (lambda a, b: _power(a, b), None),
    "unary -": (operator.neg, None),
    "unary +": (lambda a: a, None),
    "unary !": (operator.not_, expr.logic_not),
    "unary ~": (operator.invert, expr.bit_not),
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(math, name) for name in ("sin", "cos", "tan", "exp", "log", "sqrt")},
    **{f"{a}{f}": getattr(math, f"a{f}") for f in ("sin", "cos", "tan") for a in ("a", "arc")},
    **{"ln": math.log, "floor": math.floor, "ceiling": math.ceil, "mod": operator.mod},
    **{"float": float, "int": int, "uint": int, "bool": bool, "abs": abs, "pow": math.pow},
}
_RUN_TIME = (Clbit, ClassicalRegister, expr.Expr)
_ARRAYS = (QuantumRegister, ClassicalRegister, list)


class Duration(NamedTuple):
    """A length of time. One that depends on a stretch has the unit `stretch`."""

    value: float
    unit: str


class Angle(float):
    """A value of the `angle` type: a whole number of steps of one turn, which wraps around."""

    bits: int

    def __new__(cls, value: float, bits: int = 52) -> Angle:
        steps = 2 ** min(bits, 52)
        self = super().__new__(cls, round(value / math.tau * steps) % steps / steps * math.tau)
        self.bits = bits
        return self

    def __getnewargs__(self) -> tuple[float, int]:  # type: ignore[override]
        return float(self), self.bits


def with_division(tree: Tree, operation: str, loops: Container[str] | None = None) -> Tree:
    """A tree with `operation` for each `/`, or for each that has one of these names in it."""
    if tree[0] in ("literal", "name", "cast") or tree[:2] in (("call", "int"), ("call", "floor")):
        return tree
    parts = [with_division(p, operation, loops) if type(p) is tuple else p for p in tree[1:]]
    chosen = tree[0] == "/" and (loops is None or _names_any(tree, loops))
    return operation if chosen else tree[0], *parts


def _names_any(tree: Tree, names: Container[str]) -> bool:
    if tree[0] == "name":
        return tree[1] in names
    return any(_names_any(part, names) for part in tree[1:] if type(part) is tuple)


def parse(text: str, version: int) -> list[Tree]:
    """The trees of a comma-separated list of expressions."""
    return _Parser(text, version).items(_END)


class _Parser:
    def __init__(self, text: str, version: int) -> None:
        self._text = text
        self._version = version
        self._tokens: list[Any] = [_END, *map(self._token, reversed(_TOKEN.findall(text)))]

    def _token(self, groups: tuple[str, ...]) -> Any:
        prefixed, digits, unit, name, bits, symbol = groups
        if symbol:
            return "**" if symbol == "^" and self._version == 2 else symbol
        if name:
            return "name", name
        if unit:
            return "literal", Duration(float(digits), unit.replace("µ", "u"))
        if digits:
            return "literal", int(digits) if digits.replace("_", "").isdigit() else float(digits)
        return "literal", int(prefixed, 0) if prefixed else int(bits, 2)

    def _accept(self, token: Any) -> bool:
        return self._tokens[-1] == token and bool(self._tokens.pop())

    def _fail(self) -> InputError:
        return InputError(f"{brief(self._text.strip())} cannot be read. Is a ';' or ',' missing?")

    def items(self, closing: Any) -> list[Tree]:
        items = []
        while not self._accept(closing):
            items.append(self._expression(0))
            if not self._accept(",") and self._tokens[-1] != closing:
                raise self._fail()
        return items

    def _expression(self, floor: int) -> Tree:
        left = self._operand()
        while (level := _BINDING.get(symbol := self._tokens[-1], 0)) > floor:
            self._tokens.pop()
            right = self._expression(level - (symbol == "**"))
            # OpenQASM 3 divides whole numbers without a remainder, and OpenQASM 2 does not.
            if symbol == "/" and self._version == 2:
                right = "*", right, ("literal", 1.0)
            left = symbol, left, right
        return left

    def _operand(self) -> Tree:
        token = self._tokens.pop()
        if token in ("-", "+", "!", "~"):
            return f"unary {token}", self._expression(_UNARY_BINDING)
        if token == "[":
            return self._subscript()
        tree: Tree
        if token == "(":
            tree = self._expression(0)
            if self._accept(","):
                return "set", tree, *self.items(")")
            if not self._accept(")"):
                raise self._fail()
        elif isinstance(token, str) or token is _END:
            raise self._fail()
        else:
            tree = token
            if token[1] in ("int", "uint", "float", "angle") and self._accept("["):
                width = self._subscript()
                if self._accept("("):
                    return "cast", token[1], width, *self.items(")")
                raise self._fail()
            if token[0] == "name" and self._accept("("):
                return "call", token[1], *self.items(")")
        while self._accept("["):
            tree = "index", tree, self._subscript()
        return tree

    def _subscript(self) -> Tree:
        parts: list[Tree] = []
        while True:
            blank = self._tokens[-1] in (":", "]")
            parts.append(("literal", None) if blank else self._expression(0))
            if self._accept("]"):
                return parts[0] if len(parts) == 1 else ("range", *parts)
            if len(parts) == 3 or not self._accept(":"):
                raise self._fail()


def evaluate(tree: Tree, names: Mapping[str, Any]) -> Any:
    """A number, parameter, bit, list of bits, slice, duration or run-time expression."""
    kind = tree[0]
    if kind == "literal":
        return tree[1]
    if kind == "name":
        if (value := names.get(tree[1])) is None:
            raise InputError(f"{brief(tree[1])} is not defined, or has no value")
        return value
    values = [evaluate(part, names) for part in tree[2 if kind in ("call", "cast") else 1 :]]
    if kind == "index":
        return _indexed(*values)
    if kind == "set":
        return tuple(values)
    if kind == "range":
        return slice(values[0], values[-1], values[1] if len(values) == 3 else 1)
    if kind == "++":
        joined = [*as_list(values[0]), *as_list(values[1])]
        if len(set(joined)) < len(joined):
            raise InputError("a register cannot be joined to itself")
        return joined
    if kind == "cast":
        return cast(tree[1], *values)
    return _call(tree[1], values) if kind == "call" else _operate(kind, values)


def size(value: Any) -> int:
    """How many bits a value lists."""
    return len(value) if isinstance(value, _ARRAYS) else 0


def as_list(value: Any) -> list[Any]:
    """The bits of a register or slice, or a single bit alone."""
    return list(value) if isinstance(value, _ARRAYS) else [value]


def inclusive(span: slice) -> range:
    """The values of `[start:step:stop]`, which includes its end."""
    return range(span.start, span.stop + (1 if span.step > 0 else -1), span.step)


def _indexed(array: Any, index: Any) -> Any:
    if isinstance(array, expr.Expr):
        return expr.index(array, index)
    if not isinstance(array, _ARRAYS):
        raise InputError("only registers can be indexed")

    def place(position: Any) -> int:
        if type(position) is not int or not -len(array) <= position < len(array):
            name = getattr(array, "name", "the array")
            raise InputError(f"index {brief(position)} is outside {name}[{len(array)}]")
        return position % len(array)

    if isinstance(index, slice):
        first, last = (0, -1) if index.step > 0 else (-1, 0)
        first = place(first if index.start is None else index.start)
        last = place(last if index.stop is None else index.stop)
        return [array[k] for k in inclusive(slice(first, last, index.step))]
    return [array[place(k)] for k in index] if type(index) is tuple else array[place(index)]


def cast(kind: str, width: int, value: Any) -> Any:
    if isinstance(value, _RUN_TIME) and kind != "angle":
        return expr.cast(value, types.Float() if kind == "float" else types.Uint(width))
    if kind == "angle":
        return Angle(value, width)
    return (
        int(value) % 2 ** min(width, _MAX_INTEGER_BITS) if kind == "uint" else _call(kind, [value])
    )


def _call(name: str, values: list[Any]) -> Any:
    if name not in _FUNCTIONS:
        raise InputError(f"the function {brief(name)} is not supported")
    if values and isinstance(values[0], _RUN_TIME) and name in ("bool", "int", "uint"):
        return expr.cast(values[0], types.Bool()) if name == "bool" else values[0]
    if values and isinstance(values[0], ParameterExpression):
        if name == "sqrt":
            return values[0] ** 0.5
        return getattr(values[0], re.sub("^a(?=sin|cos|tan)", "arc", name.replace("ln", "log")))()
    return _FUNCTIONS[name](*values)


def _operate(symbol: str, values: list[Any]) -> Any:
    now, later = _OPERATORS[symbol]
    if all(isinstance(value, int | float | ParameterExpression) for value in values):
        result = now(*values)
        if type(result) is int and result.bit_length() > _MAX_INTEGER_BITS:
            raise InputError(f"a number has over {_MAX_INTEGER_BITS} bits")
        if angles := [value for value in values if type(value) is Angle]:
            return _wrapped(symbol, result, angles, values)
        return result
    if any(isinstance(value, Duration) for value in values):
        return _duration(symbol, values)
    if later is None or not all(isinstance(value, (*_RUN_TIME, int, float)) for value in values):
        raise InputError(f"the operator '{symbol.split()[-1]}' is not supported on these values")
    # OpenQASM compares a single bit with 0 or 1, where Qiskit wants false or true.
    if any(isinstance(v, _RUN_TIME) and expr.lift(v).type == types.Bool() for v in values):
        values = [bool(v) if type(v) is int and v in (0, 1) else v for v in values]
    return later(*values)


def _wrapped(symbol: str, result: Any, angles: list[Angle], values: list[Any]) -> Any:
    """The result of arithmetic on angles. With a float it is a float."""
    bits = max(angle.bits for angle in angles)
    if type(result) is not float or any(type(value) is float for value in values):
        return result
    if not symbol.endswith("/"):
        return Angle(result, bits) if symbol[-1] in "+-*" and symbol != "**" else result
    if len(angles) == 2:
        return int(result)
    steps = 2 ** min(bits, 52)
    return Angle(round(values[0] / math.tau * steps) // values[1] / steps * math.tau, bits)


def _duration(symbol: str, values: list[Any]) -> Any:
    units = {value.unit for value in values if isinstance(value, Duration)}
    if "stretch" in units:
        return Duration(0.0, "stretch")
    if len(units) > 1 and "dt" in units:
        raise InputError("a duration cannot mix dt with seconds, as only the device relates them")
    unit = min(units)
    scales = {each: SECONDS[each] / SECONDS[unit] if each != unit else 1 for each in units}
    numbers = [v.value * scales[v.unit] if isinstance(v, Duration) else float(v) for v in values]
    result = _OPERATORS[symbol][0](*numbers)
    ratio = symbol == "/" and isinstance(values[1], Duration)
    return result if ratio else Duration(result, unit)


def _divide(left: Any, right: Any, exact: bool = False) -> Any:
    if not type(left) is type(right) is int:
        return left / right
    if exact and left % right:
        raise InputError(
            f"{left}/{right} is {left // right} as OpenQASM 3 defines it, but some programs mean "
            f"{left / right:.3g} by it here. Write {left}/{right}.0 for that, or int(...) around it"
        )
    return left // right


def _power(base: Any, exponent: Any) -> Any:
    if isinstance(base, ParameterExpression) or isinstance(exponent, ParameterExpression):
        return base**exponent
    rounded = math.pow(base, exponent)
    return base**exponent if type(base) is type(exponent) is int and exponent >= 0 else rounded
