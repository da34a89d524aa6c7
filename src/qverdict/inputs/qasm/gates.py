"""The gates that a program can call: the built-in ones, and those that it defines."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from qiskit.circuit import Delay, Gate, ParameterExpression, QuantumCircuit
from qiskit.circuit.library import C4XGate, MCXGate, UnitaryGate, get_standard_gate_name_mapping

from qverdict.circuit.lowering import MAX_NESTING
from qverdict.errors import InputError
from qverdict.files import brief
from qverdict.inputs.qasm.expressions import CONSTANTS, Tree, evaluate, parse, with_division
from qverdict.inputs.qasm.syntax import Statement, bracket_end, read_statements

_NAME = re.compile(r"\s*([^\W\d]\w*)\s*")
_MODIFIERS = ("inv", "pow", "ctrl", "negctrl")
# A gate is multiplied out, to compare it or take its power, up to this width and this many parts.
_MATRIX_QUBITS, _MATRIX_PARTS = 5, 2000

_QISKIT_NAMES = ("unitary", "clifford", "permutation", "annotated", "global_phase", "latch")
_ALIASES = {
    # qelib1.inc and stdgates.inc
    **{"U": "u", "CX": "cx", "phase": "p", "cphase": "cp", "gphase": "global_phase"},
    **{"rc3x": "rcccx", "c3sqrtx": "c3sx", "xslow": "x"},
    # Braket
    **{"i": "id", "si": "sdg", "ti": "tdg", "v": "sx", "vi": "sxdg", "cv": "csx", "prx": "r"},
    **{"cnot": "cx", "ccnot": "ccx", "phaseshift": "p", "cphaseshift": "cp"},
    **{"xx": "rxx", "yy": "ryy", "zz": "rzz"},
    # Quantinuum
    **{"U1q": "r", "Rz": "rz", "RZZ": "rzz"},
}
_VENDOR_GATES = """
gate u0(n) a { id a; }
gate cphaseshift00(t) a, b { negctrl @ p(-t) a, b; x a; p(t) a; x a; }
gate cphaseshift01(t) a, b { negctrl @ p(t) a, b; }
gate cphaseshift10(t) a, b { negctrl @ p(t) b, a; }
gate xy(t) a, b { xx_plus_yy(-t, 0) a, b; }
gate pswap(t) a, b { swap a, b; cx a, b; p(t) b; cx a, b; }
gate gpi(f) a { r(pi, f) a; gphase(pi / 2); }
gate gpi2(f) a { r(pi / 2, f) a; }
gate ms(f, g, t) a, b { rz(-f) a; rz(-g) b; rxx(t) a, b; rz(f) a; rz(g) b; }
gate U_of_3_1(t, f, l) a { u(t, f, l) a; gphase(t / 2); }
gate ZZ a, b { rzz(pi / 2) a, b; }
gate Rxxyyzz(t, u, v) a, b { rxx(t) a, b; ryy(u) a, b; rzz(v) a, b; }
"""


class Kind(NamedTuple):
    """A gate before its angles are given, with the parts and depth that it opens to.

    `doubtful` names a gate in it whose global phase producers disagree on.
    """

    make: Callable[..., Any]
    angles: int
    width: int
    parts: int = 1
    depth: int = 0
    doubtful: str = ""


class Call(NamedTuple):
    """The pieces of `inv @ name(arguments) operands`."""

    modifiers: list[tuple[str, str]]
    name: str
    arguments: str
    operands: str


def split_call(text: str) -> Call:
    """The pieces of a gate statement."""
    modifiers: list[tuple[str, str]] = []
    position = 0
    while found := _NAME.match(text, position):
        position, arguments = found.end(), ""
        if text.startswith("(", position):
            position = bracket_end(text, position)
            arguments = text[found.end() + 1 : position - 1]
        if found[1] not in _MODIFIERS or not text[position : position + 99].lstrip().startswith(
            "@"
        ):
            return Call(modifiers, found[1], arguments, text[position:].strip())
        modifiers.append((found[1], arguments))
        position = text.index("@", position) + 1
        if len(modifiers) > MAX_NESTING:
            raise InputError(f"a gate has over {MAX_NESTING} modifiers")
    raise InputError(f"{brief(text)} is not an OpenQASM statement")


def angle(value: Any) -> Any:
    """A finite float, or a parameter."""
    if isinstance(value, ParameterExpression):
        return value
    if not isinstance(value, int | float) or not math.isfinite(value):
        raise InputError(f"an angle must be a finite number, not {brief(value)}")
    return float(value)


class Gates:
    """The gates in scope.

    Args:
        version: The program's major version.
        exact_phase: The program adds controls to gates, so their global phases matter.
        new_u: Whether `U` has the phase `exp(i * theta / 2)` that the specification added to the
            one of Qiskit and Braket, or `None` if the program does not show it.
    """

    def __init__(self, version: int, exact_phase: bool, new_u: bool | None = False) -> None:
        self.defined: dict[str, Kind] = {}
        self._version = version
        self._exact_phase = exact_phase
        self._new_u = new_u

    def resolve(self, call: Call, names: Mapping[str, Any]) -> Kind:
        """The gate of a call, with its modifiers."""
        kind = self.defined.get(call.name) or _standard().get(call.name)
        if kind is None and (kind := _vendor().get(call.name)) is None:
            lower = call.name.lower()
            hint = f". Did you mean '{lower}'?" if lower in _standard() else ""
            raise InputError(f"the gate {brief(call.name)} is not defined{hint}")
        if self._exact_phase and call.name not in self.defined:
            if call.name == "U" and self._new_u:
                kind = _vendor()["U_of_3_1"]
            elif call.name in ("u2", "u3") or (call.name == "U" and self._new_u is None):
                kind = kind._replace(doubtful=call.name)
        for modifier, text in reversed(call.modifiers):
            trees = [with_division(tree, "exact /") for tree in parse(text, self._version)]
            (amount,) = [evaluate(tree, names) for tree in trees] or [1]
            kind = _modified(kind, modifier, amount)
        return kind

    def define(self, statement: Statement, names: Mapping[str, Any]) -> None:
        """Add the gate of a `gate` statement."""
        _, name, arguments, operands = split_call(statement.text)
        if name in self.defined:
            raise InputError(f"the gate {brief(name)} is defined twice")
        params, qubits = _distinct_names(arguments), _distinct_names(operands)
        steps = [self._step(inner, qubits, names) for inner in statement.body or ()]
        used = {word for each in statement.body or () for word in re.findall(r"\w+", each.text)}
        constants = {w: names[w] for w in used if isinstance(names.get(w), int | float)}
        depth = 1 + max((step.kind.depth for step in steps if step.kind), default=0)
        if depth > MAX_NESTING:
            raise InputError(f"gates are nested more than {MAX_NESTING} deep")
        parts = 1 + sum(step.kind.parts if step.kind else 1 for step in steps)
        definition = _Definition(tuple(params), len(qubits), tuple(steps), constants)
        # Qiskit knows gates by name, so one that only borrows a standard name must not keep it.
        standard = _standard().get(name)
        taken = name in _QISKIT_NAMES or (standard and name not in _ALIASES)
        label = f"{name}_defined" if taken else name
        doubtful = max((step.kind.doubtful for step in steps if step.kind), default="")
        make = partial(DefinedGate, label, definition)
        kind = Kind(make, len(params), len(qubits), parts, depth, doubtful)
        self.defined[name] = standard if standard and self._same(kind, standard) else kind

    def _step(
        self, statement: Statement, qubits: dict[str, int], names: Mapping[str, Any]
    ) -> _Step:
        if statement.keyword:
            raise InputError(f"'{statement.keyword}' is not supported inside a gate")
        call = split_call(statement.text)
        on = list(_distinct_names(call.operands))
        if any(name not in qubits for name in on):
            raise InputError(f"{brief(statement.text)} uses a qubit that its gate does not have")
        kind = None if call.name == "barrier" else self.resolve(call, names)
        angles = parse(call.arguments, self._version)
        if kind:
            check_call(kind, call.name, len(angles), len(on))
        return _Step(kind, angles, [qubits[name] for name in on])

    def _same(self, defined: Kind, standard: Kind) -> bool:
        """Whether a definition is the standard gate's, at angles that hide no difference."""
        if defined[1:3] != standard[1:3] or defined.parts > _MATRIX_PARTS:
            return False
        from qiskit.quantum_info import Operator

        angles = [0.7319, -1.9173, 2.3911, 0.4457][: defined.angles]
        if not isinstance(known := standard.make(*angles), Gate) or not known.num_qubits:
            return False
        ours, theirs = Operator(defined.make(*angles)).data, Operator(known).data
        overlap = np.vdot(theirs, ours) / len(ours)
        return bool(abs((overlap if self._exact_phase else abs(overlap)) - 1) < 1e-10)


def has_new_u(statements: list[Statement]) -> bool | None:
    """Which `U` makes more of a program's own definitions of standard gates exactly right."""
    scores = []
    for new_u in (False, True):
        gates = Gates(3, True, new_u)
        for statement in statements:
            if statement.keyword == "gate":
                with suppress(
                    InputError
                ):  # It is reported, with its line, when the program is read.
                    gates.define(statement, CONSTANTS)
        scores.append(sum(kind is _standard().get(name) for name, kind in gates.defined.items()))
    return None if scores[0] == scores[1] else scores[1] > scores[0]


def check_call(kind: Kind, name: str, angles: int, qubits: int) -> None:
    """Refuse a call with the wrong number of angles or qubits."""
    if angles != kind.angles or (qubits != kind.width and kind.width):
        raise InputError(
            f"{brief(name)} takes {kind.angles} angle(s) and {kind.width} qubit(s), "
            f"but has {angles} and {qubits}"
        )


class _Step(NamedTuple):
    kind: Kind | None
    angles: list[Tree]
    qubits: list[int]


@dataclass(frozen=True)
class _Definition:
    params: tuple[str, ...]
    width: int
    steps: tuple[_Step, ...]
    constants: Mapping[str, Any]


class DefinedGate(Gate):  # type: ignore[misc]
    """A gate that a program defines, opened only when its definition is asked for."""

    def __init__(self, name: str, definition: _Definition, *angles: Any) -> None:
        super().__init__(name, definition.width, list(angles))
        self._source = definition

    def _define(self) -> None:
        source = self._source
        names = {**source.constants, **dict(zip(source.params, self.params, strict=True))}
        circuit = QuantumCircuit(source.width)
        for kind, trees, qubits in source.steps:
            if kind is None:
                continue
            try:
                angles = [angle(evaluate(tree, names)) for tree in trees]
            except (ArithmeticError, AttributeError, TypeError, ValueError) as error:
                raise InputError(f"the gate {self.name!r} has a bad angle: {error}") from error
            if kind.width:
                circuit.append(kind.make(*angles), qubits, copy=False)
            else:
                circuit.global_phase += kind.make(*angles).params[0]
        self.definition = circuit


def _distinct_names(text: str) -> dict[str, int]:
    names = [name.strip() for name in text.removesuffix(",").split(",")] if text.strip() else []
    if len(set(names)) < len(names) or not all(name.isidentifier() for name in names):
        raise InputError(f"{brief(text)} must be a list of different names")
    return {name: index for index, name in enumerate(names)}


def _modified(kind: Kind, modifier: str, amount: Any) -> Kind:
    width, parts = kind.width, kind.parts
    if modifier == "pow" and (width > _MATRIX_QUBITS or parts > _MATRIX_PARTS):
        raise InputError(
            f"pow is supported on gates of up to {_MATRIX_QUBITS} qubits and {_MATRIX_PARTS} parts"
        )
    if modifier.endswith("ctrl"):
        if kind.doubtful:
            raise InputError(
                f"{kind.doubtful} is under a control, where its global phase matters. Qiskit and "
                "Braket give it another than today's OpenQASM 3, and the program does not show "
                "which it means. Write it with cu, or with rz, ry and gphase"
            )
        if type(amount) is not int or amount < 1:
            raise InputError(f"the number of controls cannot be {brief(amount)}")
        # About what Qiskit's synthesis makes of each part.
        width, parts = width + amount, parts * 10 * amount**2
    make = partial(_apply, kind.make, modifier, amount)
    return Kind(make, kind.angles, width, parts, kind.depth + 1, kind.doubtful)


def _apply(make: Callable[..., Any], modifier: str, amount: Any, *angles: Any) -> Any:
    gate = make(*angles)
    if modifier == "inv":
        return gate.inverse()
    if modifier == "pow":
        if not gate.num_qubits:
            return type(gate)(gate.params[0] * angle(amount))
        return _power(gate, angle(amount))
    state = 2**amount - 1 if modifier == "ctrl" else 0
    if not gate.num_qubits:
        gate = QuantumCircuit(global_phase=gate.params[0]).to_gate()
    return gate.control(amount, ctrl_state=state, annotated=False)


def _power(gate: Any, exponent: Any) -> Any:
    """The principal power. Qiskit scales a rotation's angle, which differs past half a turn."""
    power = gate.power(exponent)
    if not isinstance(exponent, float) or exponent.is_integer() or gate.is_parameterized():
        return power
    from qiskit.quantum_info import Operator

    if gate.name == "gpi" and np.sin(gate.params[0]):
        raise InputError(
            "Braket leaves the sign of a root of gpi to rounding. Pass the Circuit itself, or "
            "write it with prx"
        )
    principal = Operator(gate).power(exponent)
    return power if principal == Operator(power) else UnitaryGate(principal)


def _delay(samples: float) -> Any:
    return Delay(round(samples))


@cache
def _standard() -> dict[str, Kind]:
    kinds = {
        name: Kind(gate.base_class, len(gate.params), gate.num_qubits)
        for name, gate in get_standard_gate_name_mapping().items()
        if isinstance(gate, Gate)
    }
    kinds |= {alias: kinds[name] for alias, name in _ALIASES.items()}
    kinds["c3x"], kinds["c4x"] = Kind(partial(MCXGate, 3), 0, 4), Kind(C4XGate, 0, 5)
    return kinds | {"delay": Kind(_delay, 1, 1)}


@cache
def _vendor() -> dict[str, Kind]:
    gates = Gates(3, exact_phase=True)
    for statement in read_statements(_VENDOR_GATES):
        gates.define(statement, CONSTANTS)
    return gates.defined
