"""From a Qiskit circuit to a `Program`: definitions opened, loops unrolled, idle qubits dropped."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CASE_DEFAULT, ControlFlowOp, Gate
from qiskit.circuit.library import XGate
from qiskit.exceptions import QiskitError
from qiskit.quantum_info import Operator

from qverdict.arrays import Complexes
from qverdict.circuit.conditions import (
    MAX_EXPRESSION_BITS,
    Table,
    parity_bits,
    read_condition,
    read_switch,
    tabulate,
)
from qverdict.circuit.program import Condition, Op, Program
from qverdict.errors import InputError
from qverdict.tensors import embed

MAX_OPERATIONS = 2_000_000
MAX_NESTING = 64
# A repeat-until-success loop with even odds is still running after this many passes in one shot
# of four billion.
WHILE_PASSES = 32

_SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "ps": 1e-12}
# IBM's variants of measure and reset, by their class or, once saved, by the names that IBM gives.
_IBM_CLASSES = {
    "MidCircuitMeasure": "measure",
    "MidCircuitReset": "reset",
    "MeasureReset": "measure_reset",
}
IBM_NAMES = re.compile(r"(measure_reset|measure|reset|xslow)(?:_[0-9]+)?")
_Conditions = tuple[Condition, ...]


def lower(
    circuit: QuantumCircuit, reported: Sequence[int] | None = None, passes: int = WHILE_PASSES
) -> Program:
    """Flatten a circuit.

    Args:
        circuit: A circuit with all its parameters bound.
        reported: The classical bits that the counts report; all of them if left out. Those that no
            measurement writes are left out of the program's outputs.
        passes: How often each `while` loop is unrolled.

    Raises:
        InputError: An operation has no definition or no meaning here, or the flattened circuit is
            past `MAX_OPERATIONS` or `MAX_NESTING`.
    """
    walker = _Walker(circuit.num_clbits, passes)
    walker.walk(circuit, range(circuit.num_qubits), range(circuit.num_clbits), None, (), 0)
    written = {op.clbit for op in walker.ops if op.name == "measure"}
    bits = range(circuit.num_clbits) if reported is None else reported
    return compact(walker.ops, tuple(bit for bit in bits if bit in written))


def compact(ops: Sequence[Op], outputs: tuple[int, ...]) -> Program:
    """Renumber operations onto the qubits that they use, without resets of untouched qubits."""
    active: set[int] = set()
    kept = []
    for op in ops:
        if op.name not in ("barrier", "delay", "reset"):
            active.update(op.qubits)
        if op.name != "reset" or op.qubits[0] in active:
            kept.append(op)
    qubits = tuple(sorted(active))
    position = {qubit: index for index, qubit in enumerate(qubits)}
    renumbered = []
    for op in kept:
        places = tuple([position[qubit] for qubit in op.qubits if qubit in position])
        if places or op.name == "latch":
            renumbered.append(Op(op.name, places, *op[2:]))
    return Program(tuple(renumbered), qubits, outputs)


class _Walker:
    def __init__(self, num_clbits: int, passes: int) -> None:
        self._passes = passes
        self.ops: list[Op] = []
        self._next_clbit = num_clbits
        self._steps = 0
        self._held: dict[Any, Table] = {}
        self._matrices: dict[tuple[Any, ...], Complexes] = {}

    def walk(
        self,
        circuit: QuantumCircuit,
        qubits: Sequence[int],
        clbits: Sequence[int],
        source: int | None,
        conditions: _Conditions,
        depth: int,
    ) -> None:
        if depth > MAX_NESTING:
            raise InputError(f"the circuit nests gates or blocks more than {MAX_NESTING} deep")
        self._spend(len(circuit.data) + 1)
        qubit_of = dict(zip(circuit.qubits, qubits, strict=True))
        clbit_of = dict(zip(circuit.clbits, clbits, strict=True))
        for index, item in enumerate(circuit.data):
            at = index if source is None else source
            on = tuple([qubit_of[qubit] for qubit in item.qubits])
            name = item.name
            if item.is_standard_gate() and len(on) <= 3:
                if on:
                    params = _angles(item.params)
                    matrix = self._matrices.get((name, params))
                    if matrix is None:
                        matrix = self._matrices[name, params] = item.matrix
                    self.ops.append(Op(name, on, at, matrix, params, None, conditions))
            elif name == "measure":
                self._measure(on, clbit_of[item.clbits[0]], at, conditions)
            elif name == "store":
                self._store(item.operation, clbit_of, conditions)
            elif name in ("reset", "barrier"):
                self.ops.append(Op(name, on, at, conditions=conditions if name == "reset" else ()))
            elif name == "delay":
                self.ops.append(Op(name, on, at, params=_delay(item.operation)))
            else:
                bits = [clbit_of[clbit] for clbit in item.clbits]
                if item.is_control_flow():
                    self._control_flow(
                        item.operation, on, bits, clbit_of, at, conditions, depth + 1
                    )
                else:
                    self._composite(item.operation, on, bits, at, conditions, depth + 1)

    def _measure(self, on: tuple[int, ...], clbit: int, at: int, conditions: _Conditions) -> None:
        self.ops.append(Op("measure", on, at, None, (), clbit, conditions))
        if self._held:
            self._held = {var: table for var, table in self._held.items() if clbit not in table[0]}

    def _store(self, operation: Any, clbit_of: dict[Any, int], conditions: _Conditions) -> None:
        if conditions or not getattr(operation.lvalue, "standalone", False):
            raise InputError("store is supported only into a variable, outside conditional blocks")
        self._held[operation.lvalue] = tabulate(operation.rvalue, clbit_of, self._held)

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MAX_OPERATIONS:
            raise InputError(
                f"the circuit has over {MAX_OPERATIONS:,} operations once its gates are opened "
                "and its loops unrolled"
            )

    def _composite(
        self,
        operation: Any,
        on: tuple[int, ...],
        bits: list[int],
        at: int,
        conditions: _Conditions,
        depth: int,
    ) -> None:
        if operation.name == "unitary" and len(on) <= 3:
            self.ops.append(Op("unitary", on, at, operation.to_matrix(), conditions=conditions))
            return
        if kind := _ibm_kind(operation):
            if kind.startswith("measure"):
                self._measure(on, bits[0], at, conditions)
            if kind.endswith("reset"):
                self.ops.append(Op("reset", on, at, conditions=conditions))
            if kind == "xslow":
                self.ops.append(Op("x", on, at, XGate().to_matrix(), conditions=conditions))
            return
        start = len(self.ops)
        self.walk(_definition(operation), on, bits, at, conditions, depth)
        parts = self.ops[start:]
        # A vendor's native gate arrives as a definition. It is one pulse, and one place to fail.
        native = len(on) == 1 or (len(on) == 2 and _looks_native(operation.name, parts))
        if native and isinstance(operation, Gate) and all(p.matrix is not None for p in parts):
            params = tuple(float(p) for p in operation.params if isinstance(p, int | float))
            whole = Op(operation.name, on, at, _product(parts, on), params, None, conditions)
            self.ops[start:] = [whole]

    def _control_flow(
        self,
        operation: ControlFlowOp,
        on: tuple[int, ...],
        bits: list[int],
        clbit_of: dict[Any, int],
        at: int,
        conditions: _Conditions,
        depth: int,
    ) -> None:
        if operation.name == "box":
            self.walk(operation.body, on, bits, at, conditions, depth)
        elif operation.name == "for_loop":
            values, variable, body = operation.params
            self._spend(len(values))
            for value in values:
                bound = body.assign_parameters({variable: value}) if body.parameters else body
                self.walk(bound, on, bits, at, conditions, depth)
        elif operation.name == "switch_case":
            cases = list(operation.cases_specifier())
            tests = read_switch(
                operation.target, [c for c, _ in cases], CASE_DEFAULT, clbit_of, self._held
            )
            self._branches(tests, [body for _, body in cases], on, bits, at, conditions, depth)
        elif tested := _wide_parity(operation):
            for bit in tested:
                test = read_condition((bit, True), clbit_of, {})
                self._branches([test], operation.blocks, on, bits, at, conditions, depth)
        else:
            test = read_condition(operation.condition, clbit_of, self._held)
            tests = [test, test._replace(negated=not test.negated)][: len(operation.blocks)]
            for _ in range(self._passes if operation.name == "while_loop" else 1):
                self._branches(tests, operation.blocks, on, bits, at, conditions, depth)

    def _branches(
        self,
        tests: Sequence[Condition],
        bodies: Sequence[QuantumCircuit],
        on: tuple[int, ...],
        bits: list[int],
        at: int,
        conditions: _Conditions,
        depth: int,
    ) -> None:
        start = len(self.ops)
        for test, body in zip(tests, bodies, strict=True):
            self.walk(body, on, bits, at, (*conditions, test), depth)
        inside = self.ops[start:]
        if not any(op.clbit in tests[0].clbits for op in inside):
            return
        del self.ops[start:]
        latched = {}
        for test in tests:
            self.ops.append(Op("latch", (), at, clbit=self._next_clbit, conditions=(test,)))
            latched[id(test)] = Condition((self._next_clbit,), frozenset({1}))
            self._next_clbit += 1
        for op in inside:
            self.ops.append(
                op._replace(conditions=tuple(latched.get(id(c), c) for c in op.conditions))
            )


def _ibm_kind(operation: Any) -> str | None:
    found = IBM_NAMES.fullmatch(operation.name)
    kind = _IBM_CLASSES.get(type(operation).__name__) or (found[1] if found else None)
    if kind is None or getattr(operation, "definition", None) is not None:
        return None
    return kind if (operation.num_qubits, operation.num_clbits) == (1, "measure" in kind) else None


def _wide_parity(operation: Any) -> list[Any]:
    """The bits, if too many for one test, whose parity turns on Paulis: each can do so in turn."""
    bits = parity_bits(operation.condition) or []
    plain = operation.name == "if_else" and len(operation.blocks) == 1
    paulis = plain and operation.blocks[0].count_ops().keys() <= {"x", "y", "z"}
    return bits if paulis and len(bits) > MAX_EXPRESSION_BITS else []


def _angles(params: Sequence[Any]) -> tuple[float, ...]:
    try:
        angles = tuple([float(param) for param in params])
    except TypeError as error:
        raise InputError(f"a gate has an unbound or complex parameter: {list(params)}") from error
    if angles and not np.isfinite(sum(angles)):
        raise InputError(f"a gate has an angle that is not a finite number: {list(angles)}")
    return angles


def _delay(operation: Any) -> tuple[float, float]:
    if operation.unit == "dt":
        return 0.0, float(operation.duration)
    if operation.unit in _SECONDS:
        return float(operation.duration) * _SECONDS[operation.unit], 0.0
    return 0.0, 0.0  # A stretch only fills time that the schedule already leaves idle.


def _definition(operation: Any) -> QuantumCircuit:
    try:
        definition = getattr(operation, "definition", None)
        if definition is None and operation.name in ("clifford", "annotated", "permutation"):
            from qiskit.transpiler.passes import HighLevelSynthesis

            holder = QuantumCircuit(operation.num_qubits)
            holder.append(operation, holder.qubits)
            synthesis = HighLevelSynthesis(basis_gates=["u", "cx", "swap"])
            definition = synthesis(holder)
        if definition is None and hasattr(operation, "__array__"):
            definition = QuantumCircuit(operation.num_qubits)
            definition.unitary(Operator(operation), definition.qubits)
    except QiskitError as error:
        raise InputError(f"the operation {operation.name!r} cannot be opened: {error}") from error
    if definition is None:
        raise InputError(
            f"the operation {operation.name!r} has no definition, so its effect is unknown. Gates, "
            "measure, reset, delay, if, switch, for and while (without break) are supported"
        )
    return definition


def _looks_native(name: str, parts: Sequence[Op]) -> bool:
    rotation = name.lower().startswith(("rzz", "zz", "rxx", "xx", "ryy", "ms", "ecr", "iswap"))
    return rotation and any(len(part.qubits) == 2 for part in parts)


def _product(parts: Sequence[Op], on: tuple[int, ...]) -> Complexes:
    total: Complexes = np.eye(2 ** len(on), dtype=complex)
    for part in parts:
        assert part.matrix is not None
        total = embed(part.matrix, tuple(on.index(q) for q in part.qubits), len(on)) @ total
    return total
