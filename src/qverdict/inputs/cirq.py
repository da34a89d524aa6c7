"""Cirq's circuits, operation by operation: its OpenQASM export misstates classical controls."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from itertools import product
from typing import Any

import cirq
from qiskit.circuit import ClassicalRegister, Clbit, Delay, QuantumCircuit, Reset
from qiskit.circuit import library as gates
from qiskit.circuit.classical import expr
from qiskit.quantum_info import Operator

from qverdict.circuit.lowering import MAX_OPERATIONS
from qverdict.circuit.source import set_name
from qverdict.errors import InputError
from qverdict.files import brief
from qverdict.inputs.parameters import remember
from qverdict.inputs.qasm.blocks import MOST_TESTED_BITS, any_outcome, as_condition

# For each family: the gates at some exponents, and the one that takes any angle.
_POWERS: dict[Any, tuple[Mapping[float, Any], Any]] = {
    cirq.XPowGate: ({1: gates.XGate, 0.5: gates.SXGate, -0.5: gates.SXdgGate}, gates.RXGate),
    cirq.YPowGate: ({1: gates.YGate}, gates.RYGate),
    cirq.ZPowGate: (
        {
            1: gates.ZGate,
            0.5: gates.SGate,
            -0.5: gates.SdgGate,
            0.25: gates.TGate,
            -0.25: gates.TdgGate,
        },
        gates.RZGate,
    ),
    cirq.HPowGate: ({1: gates.HGate}, None),
    cirq.CZPowGate: ({1: gates.CZGate}, gates.CPhaseGate),
    cirq.CXPowGate: ({1: gates.CXGate, 0.5: gates.CSXGate}, None),
    cirq.SwapPowGate: ({1: gates.SwapGate}, None),
    cirq.ISwapPowGate: ({1: gates.iSwapGate}, lambda angle: gates.XXPlusYYGate(-angle)),
    cirq.XXPowGate: ({}, gates.RXXGate),
    cirq.YYPowGate: ({}, gates.RYYGate),
    cirq.ZZPowGate: ({}, gates.RZZGate),
    cirq.CCXPowGate: ({1: gates.CCXGate}, None),
    cirq.CCZPowGate: ({1: gates.CCZGate}, None),
}


def to_circuit(source: Any, values: Any, measured: bool) -> QuantumCircuit:
    """The circuit, on its qubits in sorted order, with a register `m_<key>` for each key."""
    resolver = cirq.ParamResolver(values)
    if names := sorted(cirq.parameter_names(source := cirq.resolve_parameters(source, resolver))):
        raise InputError(f"it has unbound parameters: {brief(names)}. Pass (circuit, resolver)")
    qubits = sorted(source.all_qubits())
    if any(qubit.dimension != 2 for qubit in qubits):
        raise InputError("it has qudits, and only qubits are supported")
    operations: list[Any] = []
    labels: list[str] = []
    for operation in source.all_operations():
        operations += (parts := _opened(operation, MAX_OPERATIONS - len(operations)))
        whole = "" if parts == [operation] else _name(operation)
        labels += [" in ".join(filter(None, (_name(part), whole))) for part in parts]
    circuit = QuantumCircuit(len(qubits))
    place = {qubit: index for index, qubit in enumerate(qubits)}
    last_use = {qubit: k for k, operation in enumerate(operations) for qubit in operation.qubits}
    registers, records = _records(operations, circuit)
    done: dict[str, list[Sequence[Clbit]]] = {key: [] for key in records}
    for position, operation in enumerate(operations):
        on, bare = [place[q] for q in operation.qubits], operation.without_classical_controls()
        if isinstance(gate := bare.gate, cirq.MeasurementGate):
            done[gate.key].append(bits := records[gate.key][len(done[gate.key])])
            inverted = [q for q, flip in zip(on, gate.full_invert_mask(), strict=True) if flip]
            for qubit in inverted:
                circuit.x(qubit)
            circuit.measure(on, list(bits))
            for qubit in inverted:
                if last_use[qubits[qubit]] > position:
                    circuit.x(qubit)
        elif tests := [_test(each, done) for each in sorted(operation.classical_controls, key=str)]:
            with circuit.if_test(as_condition(reduce(expr.logic_and, tests))):
                circuit.append(_gate(bare), on)
        else:
            circuit.append(_gate(bare), on, copy=False)
            set_name(circuit, -1, labels[position])
    circuit.metadata = {"registers": registers, "qubits": [str(qubit) for qubit in qubits]}
    bound = {str(name): float(resolver.value_of(name)) for name in resolver}
    return remember(circuit, bound) if bound else circuit


def _name(operation: Any) -> str:
    """A gate as Cirq prints it, without its numbers. A subcircuit has no name."""
    if (gate := operation.gate) is None:
        return ""
    printed = re.fullmatch(r"([A-Za-z][\w^-]*|[XST]\*\*-?(?:1|0\.5))(\(.*\))?", str(gate))
    return printed[1] if printed else type(gate).__name__


def _opened(operation: Any, room: int) -> list[Any]:
    """An operation as measurements, resets and small gates. Noise channels are left out."""
    bare = operation.without_classical_controls().untagged
    if isinstance(bare, cirq.CircuitOperation):
        if bare.repeat_until is not None:
            raise InputError("a subcircuit with repeat_until is not supported")
        if abs(bare.repetitions) > room:
            raise InputError(f"it has over {MAX_OPERATIONS:,} operations once it is unrolled")
        parts = bare.mapped_circuit().all_operations()
    elif not bare.qubits:
        return []
    elif isinstance(bare.gate, cirq.MeasurementGate) or _gate(bare) is not None:
        return [operation]
    elif (parts := cirq.decompose_once(bare, None)) is None:
        if cirq.has_kraus(bare) and not cirq.is_measurement(bare) and not cirq.has_unitary(bare):
            return []
        raise InputError(f"the operation {brief(str(bare))} is not supported")
    opened: list[Any] = []
    for part in parts:
        controlled = part.with_classical_controls(*operation.classical_controls)
        opened += _opened(controlled, room - len(opened))
        if len(opened) > room:
            raise InputError(f"it has over {MAX_OPERATIONS:,} operations once it is unrolled")
    return opened


def _gate(operation: Any) -> Any:
    """Qiskit's gate, up to a global phase, or `None` for an operation that is to be opened."""
    gate, width = operation.gate, len(operation.qubits)
    rotation = isinstance(gate, cirq.Rx | cirq.Ry | cirq.Rz)
    for family, (fixed, general) in _POWERS.items():
        if isinstance(gate, family):
            if gate.exponent in fixed and not rotation:
                return fixed[gate.exponent]()
            if general:
                return general(math.pi * float(gate.exponent))
    if isinstance(gate, cirq.PhasedXPowGate):
        return gates.RGate(math.pi * gate.exponent, math.pi * gate.phase_exponent)
    if isinstance(gate, cirq.ControlledGate) and gate == gate.sub_gate.controlled():
        kinds = {cirq.Rx: gates.CRXGate, cirq.Ry: gates.CRYGate, cirq.Rz: gates.CRZGate}
        if kind := kinds.get(type(gate.sub_gate)):
            return kind(math.pi * float(gate.sub_gate.exponent))
    if isinstance(gate, cirq.WaitGate) and width == 1:
        return Delay(gate.duration.total_nanos(), "ns")
    for known, same in (
        (cirq.ResetChannel(), Reset),
        (cirq.CSWAP, gates.CSwapGate),
        (cirq.I, gates.IGate),
    ):
        if gate == known:
            return same()
    whole = width <= 2 or cirq.decompose_once(operation, None) is None
    if not whole or isinstance(gate, cirq.IdentityGate) or not cirq.has_unitary(operation):
        return None
    return gates.UnitaryGate(Operator(cirq.unitary(operation)).reverse_qargs())


def _records(
    operations: list[Any], circuit: QuantumCircuit
) -> tuple[dict[str, str], dict[str, list[Sequence[Clbit]]]]:
    """Add the classical bits. Returns each key's register, and the bits of each of its records.

    A key that is measured again keeps its last outcome, as a register does. Where a condition reads
    an earlier one, those have bits of their own, which follow the registers.
    """
    measured: dict[str, list[int]] = {}
    for operation in operations:
        if isinstance(operation.gate, cirq.MeasurementGate):
            measured.setdefault(operation.gate.key, []).append(len(operation.qubits))
    tests = [test for operation in operations for test in operation.classical_controls]
    recalled = {str(test.keys[0]) for test in tests if getattr(test, "index", -1) != -1}
    names, records = {}, {}
    for number, (key, widths) in enumerate(measured.items()):
        names[key] = f"m_{key}" if f"m_{key}".isidentifier() else f"m{number}"
        circuit.add_register(register := ClassicalRegister(widths[-1], names[key]))
        records[key] = [register] * len(widths)
    for key in sorted(recalled.intersection(measured)):
        for index, width in enumerate(measured[key][:-1]):
            records[key][index] = [Clbit() for _ in range(width)]
            circuit.add_bits(records[key][index])
    return names, records


def _test(condition: Any, done: Mapping[str, list[Sequence[Clbit]]]) -> Any:
    """A condition, with Cirq itself deciding which outcomes meet it."""
    try:
        read = {key: done[str(key)][getattr(condition, "index", -1)] for key in condition.keys}
    except LookupError:
        raise InputError(f"the condition {condition} comes before its measurement") from None
    bits = [bit for record in read.values() for bit in record]
    if type(condition) is cirq.KeyCondition:
        return reduce(expr.logic_or, map(expr.lift, bits))
    if len(bits) > MOST_TESTED_BITS:
        raise InputError(f"the condition {condition} reads over {MOST_TESTED_BITS} bits")
    terms = []
    for outcome in product((0, 1), repeat=len(bits)):
        value = dict(zip(bits, outcome, strict=True))
        store = cirq.ClassicalDataDictionaryStore()
        for key, record in read.items():
            for _ in done[str(key)]:
                qubits = cirq.LineQubit.range(len(record))
                store.record_measurement(key, [value[bit] for bit in record], qubits)
        if condition.resolve(store):
            terms.append(outcome)
    return any_outcome(bits, terms)


def pauli_terms(observable: Any) -> Iterator[tuple[complex, dict[str, str]]]:
    """The weight of each Pauli string, and its letter on each qubit."""
    for string in cirq.PauliSum.wrap(observable):
        yield string.coefficient, {str(qubit): str(pauli) for qubit, pauli in string.items()}
