"""PennyLane's QNodes and tapes, operation by operation."""

from __future__ import annotations

import inspect
from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

import numpy as np
import pennylane as qml
from qiskit.circuit import ClassicalRegister, Clbit, QuantumCircuit
from qiskit.circuit import library as gates
from qiskit.quantum_info import Operator

from qverdict.circuit.lowering import MAX_NESTING, MAX_OPERATIONS
from qverdict.circuit.source import set_name
from qverdict.errors import InputError
from qverdict.inputs.qasm.blocks import MOST_TESTED_BITS, any_outcome, as_condition

_STANDARD = gates.get_standard_gate_name_mapping()
_NAMES = {
    **{name: name.lower() for name in ("S", "T", "SX", "RX", "RY", "RZ", "U3", "CZ", "CY", "CH")},
    **{name: name.lower() for name in ("SWAP", "ISWAP", "CSWAP", "CCZ", "CRX", "CRY", "CRZ")},
    **{"PauliX": "x", "PauliY": "y", "PauliZ": "z", "Hadamard": "h", "PhaseShift": "p"},
    **{"CNOT": "cx", "Toffoli": "ccx", "ControlledPhaseShift": "cp", "Adjoint(S)": "sdg"},
    **{"IsingXX": "rxx", "IsingYY": "ryy", "IsingZZ": "rzz", "Adjoint(T)": "tdg"},
}
_IDLE = ("Identity", "GlobalPhase", "Snapshot", "Barrier", "WireCut")


def tape_of(source: Any, values: Any = None) -> Any:
    """A QNode's tape at its arguments: a tuple of them, a mapping of keywords, or the only one."""
    if not isinstance(source, qml.QNode):
        if values is not None:
            raise InputError("a tape takes no values. Pass (qnode, arguments)")
        return source
    keywords = values if isinstance(values, Mapping) else {}
    listed = values if isinstance(values, tuple) else () if values is None or keywords else [values]
    try:
        inspect.signature(source.func).bind(*listed, **keywords)
    except TypeError as error:
        raise InputError(
            f"the QNode needs its arguments ({error}). Pass (qnode, (first, second, ...))"
        ) from error
    return qml.workflow.construct_tape(source)(*listed, **keywords)


def to_circuit(source: Any, values: Any, measured: bool) -> QuantumCircuit:
    """The circuit on the device's wires, with a register `c` of those that it returns."""
    tape = tape_of(source, values)
    if tape.batch_size is not None:
        raise InputError("its parameters are batched. Pass each set with its own result")
    sampled = (qml.measurements.CountsMP, qml.measurements.SampleMP, qml.measurements.ProbabilityMP)
    returned = [each for each in tape.measurements if isinstance(each, sampled) and measured]
    if len(returned) > 1 or any(each.obs is not None or each.mv is not None for each in returned):
        raise InputError("it must return one qml.counts, qml.sample or qml.probs of wires")
    wires = _wires(source, tape)
    circuit = QuantumCircuit(len(wires))
    places = [wires.index(wire) for each in returned for wire in each.wires or wires]
    if places:
        circuit.add_register(ClassicalRegister(len(places), "c"))
    outcomes: dict[Any, Clbit] = {}
    for operation in tape.operations:
        start = len(circuit.data)
        _append(circuit, operation, wires, outcomes, 0)
        for index in (added := range(start, len(circuit.data))):
            part = f"{circuit.data[index].name} in " if added[1:] else ""
            set_name(circuit, index, part + operation.name)
    if places:
        circuit.measure(places, circuit.cregs[0])
    shots = tape.shots.total_shots
    circuit.metadata = {"qubits": [str(wire) for wire in wires], "shots": shots}
    return circuit


def _wires(source: Any, tape: Any) -> list[Any]:
    if isinstance(source, qml.QNode) and source.device.wires:
        return list(source.device.wires)
    # Without the device's wires, PennyLane orders 0, 1, ... by value and other labels by first use.
    used = list(tape.wires)
    if set(used) == set(range(len(used))):
        return sorted(used)
    on_all = any(not each.wires and each.mv is None for each in tape.measurements)
    in_order = used == sorted(used, key=lambda wire: (isinstance(wire, str), wire))
    if on_all and not in_order and not isinstance(source, qml.QNode):
        raise InputError(
            "the tape measures all wires, in an order that only its device knows. Pass "
            "(qnode, arguments), or name the wires in the measurement"
        )
    return used


def _append(
    circuit: QuantumCircuit,
    operation: Any,
    wires: list[Any],
    outcomes: dict[Any, Clbit],
    depth: int,
) -> None:
    if depth > MAX_NESTING or len(circuit.data) > MAX_OPERATIONS:
        raise InputError(f"it opens to over {MAX_OPERATIONS:,} operations or {MAX_NESTING} levels")
    name = operation.name
    if name in _IDLE or isinstance(operation, qml.operation.Channel):
        return
    if missing := [wire for wire in operation.wires if wire not in wires]:
        raise InputError(f"{name} acts on wire {missing[0]!r}, which its device does not have")
    on = [wires.index(wire) for wire in operation.wires]
    if name.startswith("MidMeasure"):
        if operation.postselect is not None:
            raise InputError(
                "postselect drops shots, so the counts are not the circuit's. Remove it, and "
                "measure that wire with the others"
            )
        circuit.add_bits([bit := outcomes.setdefault(operation, Clbit())])
        circuit.measure(on[0], bit)
        if operation.reset:
            circuit.reset(on[0])
    elif isinstance(operation, qml.ops.Conditional):
        value = operation.meas_val
        if len(bits := [outcomes[each] for each in value.measurements]) > MOST_TESTED_BITS:
            raise InputError(f"a condition reads over {MOST_TESTED_BITS} measurements")
        met = [each for each in product((0, 1), repeat=len(bits)) if value.processing_fn(*each)]
        with circuit.if_test(as_condition(any_outcome(bits, met))):
            _append(circuit, operation.base, wires, outcomes, depth + 1)
    elif name in _NAMES:
        gate = _STANDARD[_NAMES[name]].base_class(*map(float, operation.parameters))
        circuit.append(gate, on, copy=False)
    elif operation.has_decomposition and not (len(on) == 1 and operation.has_matrix):
        with qml.QueuingManager.stop_recording():
            parts = operation.decomposition()
        for part in parts:
            _append(circuit, part, wires, outcomes, depth + 1)
    elif operation.has_matrix:
        circuit.unitary(Operator(np.asarray(operation.matrix(), dtype=complex)), on[::-1])
    else:
        raise InputError(f"the operation {name} is not supported")


def pauli_terms(observable: Any) -> Iterator[tuple[complex, dict[str, str]]]:
    """The weight of each Pauli word, and its letter on each wire."""
    sentence = observable.pauli_rep
    if sentence is None:
        matrix = qml.matrix(observable, wire_order=observable.wires)
        sentence = qml.pauli_decompose(matrix, wire_order=observable.wires, pauli=True)
    for word, weight in sentence.items():
        yield complex(weight), {str(wire): letter for wire, letter in word.items()}


def own_observables(source: Any, values: Any) -> tuple[list[Any], int | None]:
    """The observables whose expectation values a circuit returns, and its shots."""
    tape = tape_of(source, values)
    if not all(isinstance(each, qml.measurements.ExpectationMP) for each in tape.measurements):
        return [], None
    return [each.obs for each in tape.measurements], tape.shots.total_shots
