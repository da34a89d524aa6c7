"""Cirq, Braket and PennyLane objects, through each library's own OpenQASM exporter.

All three write the first measured bit leftmost. A converted circuit therefore lists its classical
bits backwards, so that bit strings given with it, and those shown for it, keep their users' order.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from qiskit import QuantumCircuit

from qverdict.errors import InputError
from qverdict.files import brief
from qverdict.inputs.braket import braket_circuit, counts_of_qubits
from qverdict.inputs.model import Counts
from qverdict.inputs.outcomes import Registers, from_rows, tally
from qverdict.inputs.qasm import parse_qasm
from qverdict.inputs.qasm.blocks import filled


def foreign_circuit(source: Any, values: Any = None) -> QuantumCircuit:
    """The same circuit in Qiskit. Its metadata names the library as `converted_from`."""
    if values is not None:
        raise InputError("bind its parameters first")
    library = type(source).__module__.partition(".")[0]
    try:
        circuit = {"cirq": _cirq, "braket": _braket, "pennylane": _pennylane}[library](source)
    except InputError:
        raise
    except Exception as error:  # Each library has exceptions of its own.
        raise InputError(f"{library} cannot export it as OpenQASM: {str(error)[:200]}") from error
    converted = mirrored(circuit)
    converted.metadata = {**circuit.metadata, "converted_from": library}
    return converted


def mirrored(circuit: QuantumCircuit) -> QuantumCircuit:
    """The same circuit with its classical bits listed backwards."""
    clbits = circuit.clbits[::-1]
    empty = QuantumCircuit(circuit.qubits, clbits, *circuit.qregs, *circuit.cregs)
    empty._layout = circuit.layout
    return filled(empty, circuit.data)


def _cirq(source: Any) -> QuantumCircuit:
    import cirq

    if names := sorted(cirq.parameter_names(source)):
        raise InputError(f"it has unbound parameters: {brief(names)}. Use cirq.resolve_parameters")
    operations = list(source.all_operations())
    qubits = tuple(sorted(source.all_qubits()))
    output = cirq.QasmOutput(operations, qubits, precision=15, version="3.0")
    circuit = parse_qasm(str(output))
    circuit.metadata = {"registers": dict(output.args.meas_key_id_map)}
    return circuit


def _braket(source: Any) -> QuantumCircuit:
    from braket.circuits.serialization import IRType

    program = source.to_ir(IRType.OPENQASM) if hasattr(source, "to_ir") else source
    qubits = sorted(map(int, source.qubits)) if hasattr(source, "qubits") else None
    return braket_circuit(program.source, program.inputs or {}, qubits)


def _pennylane(source: Any) -> QuantumCircuit:
    import pennylane as qml

    tape, wires = source, None
    if isinstance(source, qml.QNode):
        wires = source.device.wires
        try:
            tape = qml.workflow.construct_tape(source)()
        except TypeError as error:
            raise InputError(
                "the QNode needs its arguments. Pass qml.workflow.construct_tape(qnode)(*arguments)"
            ) from error
    # Without the device's wires, PennyLane orders 0, 1, ... by value and other labels by first use.
    numbered = set(tape.wires) == set(range(len(tape.wires)))
    wires = list(wires or (sorted(tape.wires) if numbered else tape.wires))
    if len(tape.measurements) > 1 or any(
        m.obs is not None or m.mv is not None for m in tape.measurements
    ):
        raise InputError("it must return one qml.counts, qml.sample or qml.probs of wires")
    text = qml.to_openqasm(tape, wires=qml.wires.Wires(wires), measure_all=True)
    # The exporter measures all wires in order, whichever the circuit returns.
    returned = [m.wires or wires for m in tape.measurements if "State" not in type(m).__name__]
    measured = [wires.index(wire) for each in returned for wire in each]
    lines = [line for line in text.splitlines() if "-> c[" not in line]
    lines += [f"measure q[{qubit}] -> c[{bit}];" for bit, qubit in enumerate(measured)]
    register = f"creg c[{len(measured)}];" if measured else ""
    return parse_qasm("\n".join(lines).replace(f"creg c[{len(wires)}];", register))


def foreign_counts(source: Any, circuit: QuantumCircuit) -> Counts:
    """The outcomes in a `cirq.Result` or a Braket `GateModelQuantumTaskResult`."""
    if hasattr(source, "measured_qubits"):
        return counts_of_qubits(from_rows(source.measurements), source.measured_qubits, circuit)
    if not hasattr(source, "records"):
        raise InputError(f"a {type(source).__name__} holds no shots. Pass the result of the run")
    registers, known = Registers(circuit), (circuit.metadata or {}).get("registers", {})
    columns, names = [], []
    for key, records in source.records.items():
        name = known.get(key) or (key if key in registers.named else f"m_{key}")
        # A key that is measured again keeps its last outcome, as a register does.
        columns.append(bits := from_rows(records[:, -1]))
        if len(registers.of_names([name])) != bits.shape[1]:
            raise InputError(
                f"{brief(key)} has {bits.shape[1]} bits, but the circuit has {registers}"
            )
        names.append(name)
    if not columns:
        raise InputError("there are no shots")
    return tally(np.hstack(columns), registers.of_names(names))
