"""From statements to a circuit, with one instruction for each statement that acts."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from math import isfinite
from typing import Any

import numpy as np
from qiskit.circuit import (
    CASE_DEFAULT,
    Barrier,
    BoxOp,
    CircuitInstruction,
    Clbit,
    Delay,
    ForLoopOp,
    IfElseOp,
    Measure,
    QuantumCircuit,
    Qubit,
    Reset,
    SwitchCaseOp,
    WhileLoopOp,
)
from qiskit.circuit.library import RGate, UnitaryGate
from qiskit.exceptions import QiskitError

from qverdict.circuit.lowering import IBM_NAMES, MAX_OPERATIONS
from qverdict.circuit.source import note_lines
from qverdict.errors import InputError
from qverdict.files import brief
from qverdict.inputs.qasm.blocks import Instructions, as_condition, enclose, filled
from qverdict.inputs.qasm.declarations import DECLARING, Scope
from qverdict.inputs.qasm.expressions import Duration, as_list, inclusive
from qverdict.inputs.qasm.gates import Call, Gates, angle, check_call, has_new_u, split_call
from qverdict.inputs.qasm.syntax import (
    BRAKET_UNITARY,
    Statement,
    bracket_end,
    read_statements,
    without_comments,
)

_INCLUDES = ("qelib1.inc", "stdgates.inc", "hqslib1.inc", "hqslib1_dev.inc", "braket_gates.inc")
_HEADER = re.compile(r"\s*+OPENQASM\s++([0-9]+)(\.[0-9]+)?\s*+;")
_MEASURE = re.compile(r"(?:([^=]++)=\s*+)?measure(_reset)?(?:_[0-9]+)?\b(.*)", re.DOTALL)
_FOR = re.compile(
    r"(?:(int|uint|float|angle|bool|bit)\b\s*+(?:\[([^]]*+)\]\s*+)?)?(\w++)\s++in\b(.*)", re.DOTALL
)
_ASSIGNMENT = re.compile(r"(\w++)\s*+([-+*/&|^]|<<|>>|)=(.*)", re.DOTALL)
# How Braket's SDK starts a program, and words that only it uses.
_BRAKET = re.compile(
    r"3\.0;\s+(input float \w+;\s+)*+bit\[[0-9]+\] b;\s+qubit|#pragma braket|braket_gates"
)
# Quantinuum's instructions to move ions or wait, which leave the state alone.
_TRANSPORT = re.compile(r"(order|group)[0-9]+|sleep")
_UNSUPPORTED = ("break", "continue", "end", "return", "extern", "array", "complex", "defcalgrammar")


def parse_qasm(
    text: str,
    inputs: Mapping[str, float] | None = None,
    file: str | None = None,
    braket: bool = False,
) -> QuantumCircuit:
    """The circuit of a program.

    Args:
        text: OpenQASM 2 or 3. No included file is opened: the known ones are built in.
        inputs: Values of `input` variables. Those without one become parameters.
        file: The name to give with each instruction's line. Left out, lines are not kept.
        braket: The program is known to be for Amazon Braket.

    Raises:
        InputError: The program is invalid, unsupported or too large. The message has the line.
    """
    code = without_comments(text)
    header = _HEADER.match(code)
    if header is None and not re.search(r"\b(qubit|qreg|OPENQASM)\b|\$[0-9]", code):
        raise InputError(f"it is neither OpenQASM nor QPY: it starts with {brief(text.strip())}")
    version = int(header[1][:9]) if header else 2 if "qelib1.inc" in code else 3
    if version not in (2, 3):
        raise InputError(f"OpenQASM {version} is not supported, only 2 and 3")
    statements = read_statements(code)[header is not None :]
    scope = Scope(code, version, inputs or {})
    braket, controls = braket or _BRAKET.search(text) is not None, "ctrl" in code
    new_u = has_new_u(statements) if controls and "U" in code and not braket else False
    builder = _Builder(scope, Gates(version, controls, new_u), "braket verbatim" in text, braket)
    try:
        instructions = builder.block(statements)
    except InputError as error:
        raise InputError(f"line {builder.line}: {error}") from error
    except (QiskitError, ArithmeticError, AttributeError, TypeError, ValueError) as error:
        raise InputError(f"line {builder.line} is invalid: {str(error)[:200]}") from error
    circuit = filled(scope.finish(), instructions)
    if file is not None:
        note_lines(circuit, [(file, line) for line in builder.last_block[1]], instructions)
    return circuit


class _Builder:
    def __init__(self, scope: Scope, gates: Gates, verbatim: bool, braket: bool) -> None:
        self.line = 1
        self.last_block: tuple[Instructions, list[int]] = [], []  # With the line of each.
        self._scope = scope
        self._gates = gates
        self._verbatim = verbatim
        self._braket = braket
        self._spent = 0
        self._depth = 0
        self._passes = 1
        self._forget()

    def _forget(self) -> None:
        # Compiled circuits repeat a few statements, gates and operands thousands of times.
        self._statements: dict[str, tuple[Instructions, int]] = {}
        self._operations: dict[tuple[str, str], Any] = {}
        self._operands: dict[str, list[tuple[Qubit, ...]]] = {}

    def _spend(self, operations: int) -> None:
        self._spent += operations
        if self._spent > MAX_OPERATIONS:
            raise InputError(
                f"the circuit has over {MAX_OPERATIONS:,} operations once its gates are opened "
                "and its loops unrolled"
            )

    def block(self, statements: Sequence[Statement]) -> Instructions:
        instructions: Instructions = []
        lines: list[int] = []
        for statement in statements:
            self.line = statement.line
            if statement.keyword:
                instructions += (made := self._compound(statement))
                if made is self.last_block[0]:  # The block stands for itself, unenclosed.
                    lines += self.last_block[1]
            elif known := self._statements.get(statement.text):
                self._spend(known[1])
                instructions += known[0]
            else:
                before = self._spent
                instructions += (made := self._simple(statement.text))
                if made and not made[0].clbits:
                    self._statements[statement.text] = made, self._spent - before
                else:
                    self._spend(1)
            lines += [statement.line] * (len(instructions) - len(lines))
        self.last_block = instructions, lines
        return instructions

    @contextmanager
    def _nested(self, variables: Mapping[str, Any]) -> Iterator[None]:
        names = self._scope.names
        hidden = {name: names[name] for name in variables if name in names}
        size = len(names)
        names |= variables
        self._depth += 1
        if variables:
            self._forget()
        yield
        self._depth -= 1
        if variables or len(names) > size:
            while len(names) > size:
                names.popitem()
            names |= hidden
            self._forget()

    def _inner(
        self, statements: Sequence[Statement] | None, variables: Mapping[str, Any] | None = None
    ) -> Instructions:
        with self._nested(variables or {}):
            return self.block(statements or ())

    def _simple(self, text: str) -> Instructions:
        call = split_call(text)
        name = call.name
        if name in DECLARING and name not in self._gates.defined:
            measurement = self._scope.declare(text, self._depth > 0)
            self._forget()
            return self._simple(measurement) if measurement else []
        if "measure" in text and (found := _MEASURE.fullmatch(text)):
            return self._measure(found[1], found[3], reset=bool(found[2]))
        found = _ASSIGNMENT.fullmatch(text) if "=" in text and not self._depth else None
        if found and self._scope.assign(*found.groups()):
            self._forget()
            return []
        if "=" in call.operands or name in _UNSUPPORTED:
            raise InputError(f"{brief(text)} is not supported: it is classical computation")
        if name not in self._gates.defined and (special := self._special(call)) is not None:
            self._spend(sum(len(item.qubits) for item in special) // 8 + len(special))
            return special
        return self._gate(call)

    def _gate(self, call: Call) -> Instructions:
        kind = self._gates.resolve(call, self._scope.names)
        places = self._places(call.operands)
        self._spend(kind.parts * len(places))
        key = call.name, call.arguments
        if call.modifiers or (gate := self._operations.get(key)) is None:
            angles = self._angles(call.arguments)
            check_call(kind, call.name, len(angles), len(places[0]))
            gate = kind.make(*angles)
            if not call.modifiers:
                self._operations[key] = gate
        if not kind.width:
            return []  # No measurement sees the global phase.
        check_call(kind, call.name, kind.angles, len(places[0]))
        return [CircuitInstruction(gate, on) for on in places]

    def _angles(self, text: str) -> list[Any]:
        with suppress(ValueError):
            if isfinite(sum(plain := [float(part) for part in text.split(",")])):
                return plain
        return [angle(value) for value in self._scope.angles(text)]

    def _places(self, text: str) -> list[tuple[Qubit, ...]]:
        """The qubits of each application of a gate: a register stands for each of its qubits."""
        if (places := self._operands.get(text)) is None:
            values = self._scope.values(text)
            lists = [self._bits(value, Qubit) for value in values]
            sizes = {len(b) for b, v in zip(lists, values, strict=True) if not isinstance(v, Qubit)}
            if len(sizes) > 1 or 0 in sizes:
                raise InputError(f"the registers in {brief(text)} are empty or differ in size")
            places = [tuple(b[k % len(b)] for b in lists) for k in range(max(sizes, default=1))]
            if any(len(set(on)) < len(on) for on in places):
                raise InputError(f"{brief(text)} uses one qubit twice")
            self._operands[text] = places
        return places

    def _bits(self, value: Any, kind: type) -> list[Any]:
        bits = as_list(value)
        if not all(isinstance(bit, kind) for bit in bits):
            wanted = "qubits" if kind is Qubit else "classical bits"
            raise InputError(f"{wanted} are needed here, not {brief(value)}")
        return bits

    def _qubits(self, text: str) -> list[Qubit]:
        if not text.strip():
            return list(self._scope.circuit.qubits)
        listed = (bit for value in self._scope.values(text) for bit in self._bits(value, Qubit))
        return list(dict.fromkeys(listed))

    def _measure(self, target: str | None, source: str, reset: bool) -> Instructions:
        if target is None:
            source, _, target = source.partition("->")
        qubits = self._bits(self._scope.value(source), Qubit)
        if target:
            clbits = self._bits(self._scope.value(target), Clbit)
        else:
            clbits = [self._scope.unnamed_bit(qubit) for qubit in qubits]
        if len(qubits) != len(clbits):
            raise InputError(f"{len(qubits)} qubit(s) are measured into {len(clbits)} bit(s)")
        self._spend(len(qubits))
        made = []
        for qubit, clbit in zip(qubits, clbits, strict=True):
            self._scope.overwrite(clbit, self._depth > 0)
            made.append(CircuitInstruction(Measure(), (qubit,), (clbit,)))
        return made + [CircuitInstruction(Reset(), (qubit,)) for qubit in qubits if reset]

    def _special(self, call: Call) -> Instructions | None:
        """The instructions of a statement that looks like a gate's but is not."""
        modifiers, name, arguments, operands = call
        if modifiers:
            return None
        if name == "barrier" or _TRANSPORT.fullmatch(name):
            qubits = self._qubits(operands)
            return [CircuitInstruction(Barrier(len(qubits)), qubits)]
        if name == BRAKET_UNITARY:
            qubits = self._qubits(operands)[::-1]
            entries = [complex(entry) for entry in arguments.replace("im", "j").split(",")]
            return [
                CircuitInstruction(UnitaryGate(np.reshape(entries, (2 ** len(qubits), -1))), qubits)
            ]
        if name.startswith("reset") and IBM_NAMES.fullmatch(name) and operands:
            return [CircuitInstruction(Reset(), (qubit,)) for qubit in self._qubits(operands)]
        if name == "delay" and operands.startswith("["):
            end = bracket_end(operands, 0)
            if not isinstance(time := self._scope.value(operands[1 : end - 1]), Duration):
                raise InputError("a delay needs a duration, such as 100ns or 32dt")
            unit = time.unit.replace("stretch", "ns")
            delay = Delay(round(time.value) if unit == "dt" else angle(time.value), unit)
            return [CircuitInstruction(delay, (qubit,)) for qubit in self._qubits(operands[end:])]
        if name == "include" and operands.strip("\"'") not in _INCLUDES:
            raise InputError(
                f"the include {brief(operands.strip(chr(34)))} is not opened. Paste its gate "
                f"definitions into the program; {', '.join(_INCLUDES)} are built in"
            )
        if name in ("measure_ff", "cc_prx"):
            return [self._feed_forward(name, self._angles(arguments), self._qubits(operands))]
        return [] if name in ("include", "opaque") else None

    def _feed_forward(self, name: str, values: list[Any], qubits: list[Qubit]) -> Any:
        """IQM's measurement under a key, and its rotation if the outcome under a key was 1."""
        if len(qubits) != 1 or len(values) != (3 if name == "cc_prx" else 1):
            raise InputError(f"{name} has the wrong number of arguments or qubits")
        bit = self._scope.unnamed_bit(values[-1], create=name == "measure_ff")
        if name == "measure_ff":
            return CircuitInstruction(Measure(), qubits, (bit,))
        body = [CircuitInstruction(RGate(*values[:2]), qubits)]
        return enclose(partial(IfElseOp, (bit, True)), [body], bit, {})

    def _compound(self, statement: Statement) -> Instructions:
        keyword, tested = statement.keyword, None
        self._spend(1)
        if keyword == "gate" and not self._depth:
            self._gates.define(statement, self._scope.names)
            self._forget()
            return []
        if keyword == "for":
            make, bodies = self._loop(statement)
        elif keyword == "box":
            make, bodies = BoxOp, [self._inner(statement.body)]
            if self._verbatim:
                return bodies[0]
        elif keyword == "switch":
            tested = self._scope.value(statement.text)
            make, bodies = self._switch(tested, statement.body or [])
        elif keyword in ("if", "while"):
            value = self._scope.value(statement.text)
            if keyword == "if" and isinstance(value, int | float):
                return self._inner(statement.body if value else statement.otherwise)
            tested = as_condition(value)
            make = partial(IfElseOp if keyword == "if" else WhileLoopOp, tested)
            bodies = [self._inner(statement.body)]
            bodies += [self._inner(statement.otherwise)] if statement.otherwise else []
        else:
            raise InputError(f"'{keyword}' cannot stand here")
        self.line = statement.line
        item = enclose(make, bodies, tested, self._scope.owners)
        self._spend((len(item.qubits) + len(item.clbits)) // 4)
        return [item]

    def _loop(self, statement: Statement) -> tuple[Any, list[Instructions]]:
        found = _FOR.match(statement.text[:10_000])
        values: Any = self._scope.value(found[4]) if found else None
        if found is None or type(values) not in (slice, tuple):
            raise InputError("a for loop needs a range such as [0:3], or a set such as {1, 2}")
        values = inclusive(values) if isinstance(values, slice) else values
        passes = len(values[: MAX_OPERATIONS + 1])
        self._spend(passes * self._passes if passes * self._passes > MAX_OPERATIONS else passes)
        if not values:
            return BoxOp, [[]]
        variable, before = found[3], self._spent
        typed = partial(self._scope.typed, found[1] or "", found[2])
        if (
            not self._braket
        ):  # Qiskit's loop variable is a real number, and the language's is whole.
            self._scope.loops[variable] = "real /" if variable.startswith("_loop_i_") else "exact /"
        self._passes *= passes
        body = self._inner(statement.body, {variable: typed(values[0])})
        self._passes //= passes
        self._spend(again := (self._spent - before) * (len(values) - 1))
        if not _mentions(statement.body, re.compile(rf"\b{variable}\b")):
            self._scope.loops.pop(variable, None)
            return partial(ForLoopOp, range(len(values)), None), [body]
        # The variable may pick qubits, which Qiskit's loops cannot, so the passes are written out.
        self._spent -= again
        for value in values[1:]:
            body += self._inner(statement.body, {variable: typed(value)})
        self._scope.loops.pop(variable, None)
        return BoxOp, [body]

    def _switch(self, target: Any, cases: list[Statement]) -> tuple[Any, list[Instructions]]:
        if any(case.keyword not in ("case", "default") for case in cases):
            raise InputError("a switch can hold only 'case' and 'default' blocks")
        labels = [
            tuple(self._scope.values(case.text)) if case.keyword == "case" else CASE_DEFAULT
            for case in cases
        ]

        def make(*circuits: QuantumCircuit) -> Any:
            return SwitchCaseOp(target, list(zip(labels, circuits, strict=True)))

        return make, [self._inner(case.body) for case in cases]


def _mentions(statements: Sequence[Statement] | None, word: re.Pattern[str]) -> bool:
    return any(
        word.search(each.text) or _mentions(each.body, word) or _mentions(each.otherwise, word)
        for each in statements or ()
    )
