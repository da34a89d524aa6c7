"""The qubits, bits, constants and inputs that a program declares."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from qiskit.circuit import (
    ClassicalRegister,
    Clbit,
    Parameter,
    QuantumCircuit,
    QuantumRegister,
    Qubit,
)
from qiskit.circuit.classical import expr, types
from qiskit.transpiler import AnalysisPass, Layout, PassManager, TranspileLayout

from qverdict.devices.calibration import MAX_QUBITS
from qverdict.errors import InputError
from qverdict.files import brief
from qverdict.inputs.qasm.blocks import bits_of, filled
from qverdict.inputs.qasm.expressions import (
    CONSTANTS,
    Angle,
    Duration,
    cast,
    evaluate,
    parse,
    size,
    with_division,
)

MAX_CLBITS = 100_000
MAX_LISTED_BITS = 4_000_000
_MAX_READS = 500

_NUMBERS = {"int": int, "uint": int, "bool": bool, "float": float, "angle": Angle}
_TYPES = ("qubit", "bit", "qreg", "creg", "duration", "stretch", "let", *_NUMBERS)
DECLARING = frozenset({"const", "input", "output", *_TYPES})
_DECLARATION = re.compile(
    rf"(?:(const|input|output)\s++)?({'|'.join(_TYPES)})\b\s*+(?:\[([^]]*+)\]\s*+)?"
    r"([^\W\d]\w*+)\s*+(?:\[([^]]*+)\]\s*+)?(?:=(.*))?",
    re.DOTALL,
)


class Scope:
    """What the names of a program stand for, and the empty circuit over its bits.

    Args:
        text: The program, which is searched for `$n` qubits.
        version: Its major version.
        inputs: Values for its `input` declarations.
    """

    def __init__(self, text: str, version: int, inputs: Mapping[str, float]) -> None:
        self.names: dict[str, Any] = dict(CONSTANTS)
        self.owners: dict[Clbit, ClassicalRegister] = {}
        self.circuit = QuantumCircuit()
        self.loops: dict[str, str] = {}  # How each loop variable is divided in an angle.
        self._types: dict[str, tuple[str, str | None]] = {}
        self._reads: dict[Clbit, set[str]] = {}
        self._version = version
        self._inputs = inputs
        self._listed = 0
        self._unnamed: dict[Any, Clbit] = {}
        used = set(re.findall(r"\$([0-9]+)", text))
        self._physical = bool(used)
        if used:
            width = max(int(digits[:9]) for digits in used) + 1
            _check_width(width, MAX_QUBITS, "qubits")
            name = "physical_qubits" if re.search(r"[]\s]q\b", text) else "q"
            self.circuit.add_register(register := QuantumRegister(width, name))
            self.names |= {f"${digits}": register[int(digits)] for digits in used}

    def values(self, text: str) -> list[Any]:
        """The values of a comma-separated list of expressions."""
        values = []
        for tree in parse(text, self._version):
            values.append(evaluate(tree, self.names))
            self._listed += size(values[-1])
            _check_width(self._listed, MAX_LISTED_BITS, "bits named through whole registers")
        return values

    def angles(self, text: str) -> list[Any]:
        """The values of a gate's arguments."""
        trees = parse(text, self._version)
        for name, operation in self.loops.items():
            trees = [with_division(tree, operation, [name]) for tree in trees]
        return [evaluate(tree, self.names) for tree in trees]

    def value(self, text: str) -> Any:
        """The value of one expression."""
        if len(values := self.values(text)) != 1:
            raise InputError(f"{brief(text.strip())} must be one value")
        return values[0]

    def declare(self, text: str, nested: bool) -> str | None:
        """Add a name. Returns the measurement that initialises it, if there is one."""
        if not (found := _DECLARATION.fullmatch(text)):
            raise InputError(f"the declaration {brief(text)} cannot be read")
        role, kind, length, name, old_length, initial = found.groups()
        if name in self.names and self.names[name] is not CONSTANTS.get(name, ...):
            raise InputError(f"{brief(name)} is declared twice")
        if kind not in ("qubit", "qreg", "bit", "creg"):
            self.names[name] = self._initial(role, kind, length, name, initial)
            return None
        if nested or role in ("const", "input"):
            raise InputError("bits and qubits must be declared plainly, outside any block")
        self.names[name] = self._bits(kind.startswith("q"), name, length or old_length)
        if initial and re.match(r"\s*measure\b", initial):
            return f"{name} = {initial.strip()}"
        if initial and self.value(initial) != 0:
            raise InputError("classical bits can only start at 0")
        return None

    def _initial(
        self, role: str | None, kind: str, length: str | None, name: str, initial: str | None
    ) -> Any:
        if role == "input":
            if name not in self._inputs:
                return Parameter(name)
            return self.typed(kind, length, self._inputs[name])
        if kind == "stretch":
            return Duration(0.0, "stretch")
        if kind in _NUMBERS and role != "const":
            self._types[name] = kind, length
        return self._held(name, self.typed(kind, length, self.value(initial))) if initial else None

    def typed(self, kind: str, length: str | None, value: Any) -> Any:
        """A value as a variable of this type holds it."""
        if kind not in _NUMBERS or hasattr(value, "parameters"):
            return value
        if length and kind != "bool":
            return cast(kind, self.value(length), value)
        if isinstance(value, int | float):
            return _NUMBERS[kind](value)
        return expr.cast(value, types.Bool()) if kind == "bool" else expr.lift(value)

    def assign(self, name: str, operation: str, text: str) -> bool:
        """Give a variable the expression that it now stands for, if the name is of a variable."""
        if name in self._types:
            value = self.value(f"{name} {operation} ({text})" if operation else text)
            self.names[name] = self._held(name, self.typed(*self._types[name], value))
        return name in self._types

    def _held(self, name: str, value: Any) -> Any:
        if isinstance(value, expr.Expr):
            if len(bits := bits_of(value, _MAX_READS)) > _MAX_READS:
                raise InputError(f"a variable is over the limit of {_MAX_READS} readings of bits")
            for bit in bits:
                self._reads.setdefault(bit, set()).add(name)
        return value

    def overwrite(self, bit: Clbit, nested: bool) -> None:
        """Void the variables that were set from a bit, which is being measured again."""
        for name in self._reads.pop(bit, ()):
            if isinstance(self.names.get(name), expr.Expr):
                if nested:
                    raise InputError(f"{brief(name)} was set from a bit that this block measures")
                self.names[name] = None

    def _bits(self, quantum: bool, name: str, length: str | None) -> Any:
        width = 1 if length is None else self.value(length)
        if type(width) is not int or width < 0:
            raise InputError(f"a register cannot have {brief(width)} bits")
        if quantum and self._physical:
            raise InputError("declared qubits cannot be mixed with physical ones such as $0")
        if quantum:
            _check_width(self.circuit.num_qubits + width, MAX_QUBITS, "qubits")
        else:
            _check_width(self.circuit.num_clbits + width, MAX_CLBITS, "classical bits")
        if length is None:
            self.circuit.add_bits([bit := Qubit() if quantum else Clbit()])
            return bit
        register = (QuantumRegister if quantum else ClassicalRegister)(width, name)
        self.circuit.add_register(register)
        if not quantum:
            self.owners |= dict.fromkeys(register, register)
        return register

    def unnamed_bit(self, key: Any, create: bool = True) -> Clbit:
        """A bit for an outcome that the program does not store. These follow all declared bits."""
        if key not in self._unnamed:
            if not create:
                raise InputError(f"no earlier measure_ff has the key {brief(key)}")
            _check_width(len(self._unnamed) + 1, MAX_CLBITS, "classical bits")
            self._unnamed[key] = Clbit()
        return self._unnamed[key]

    def finish(self) -> QuantumCircuit:
        """The empty circuit, with a layout if its qubits are physical."""
        self.circuit.add_bits(list(self._unnamed.values()))
        return on_physical_qubits(self.circuit) if self._physical else self.circuit


def on_physical_qubits(circuit: QuantumCircuit) -> QuantumCircuit:
    """A circuit with the layout which says that each qubit's index is its physical place."""
    if circuit.layout is not None:
        return circuit
    places = {qubit: index for index, qubit in enumerate(circuit.qubits)}
    layout = TranspileLayout(Layout(places), places, None, circuit.num_qubits, circuit.qubits)
    return filled(with_layout(circuit.copy_empty_like(), layout), circuit.data)


def with_layout(empty: QuantumCircuit, layout: TranspileLayout) -> QuantumCircuit:
    """An empty circuit with a layout, which only a pass manager may give it."""

    class Place(AnalysisPass):  # type: ignore[misc]
        def run(self, dag: object) -> None:
            layout.write_into_property_set(self.property_set)

    return PassManager(Place()).run(empty)


def _check_width(width: int, limit: int, what: str) -> None:
    if width > limit:
        raise InputError(f"the circuit is over the limit of {limit:,} {what}")
