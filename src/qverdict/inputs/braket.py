"""Amazon Braket's circuits and results. Column `i` of a shot is qubit `measuredQubits[i]`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.quantum_info import Operator, SparsePauliOp

from qverdict.arrays import Bits, Ints
from qverdict.circuit.source import set_name, source_lines
from qverdict.devices.calibration import qubit_index
from qverdict.devices.device import Device
from qverdict.devices.load import device_named_in_file
from qverdict.errors import InputError
from qverdict.inputs.model import Counts, Run
from qverdict.inputs.outcomes import (
    counts_from_probabilities,
    counts_of_qubits,
    from_rows,
    from_strings,
    last_measurements,
    read_weights,
)
from qverdict.inputs.parameters import remember, require_bound
from qverdict.inputs.qasm import parse_qasm

# A line that is one gate, without modifiers.
_GATE = re.compile(r"\s*+(\w++)[^@;]*+;\s*+")


def read_task(document: Mapping[str, Any], name: str) -> Run:
    """The run in a task's `results.json`, as compiled for the device where the file shows that."""
    extra = document["additionalMetadata"]
    if "source" not in (action := extra["action"] or {}):
        raise InputError("the task's program is not OpenQASM. Pass its circuit with this file")
    inputs = action.get("inputs") or {}
    bits, weights = _shots(document)
    measured = list(map(qubit_index, document["measuredQubits"]))
    circuit = braket_circuit(action["source"], inputs, measured)
    counts = counts_of_qubits(bits, measured, circuit, weights)
    notes: tuple[str, ...] = ()
    for facts in extra.values():
        text = facts.get("compiledProgram") if isinstance(facts, Mapping) else None
        if text and text != action["source"]:
            with suppress(InputError):  # Some makers report Quil, or a dialect of their own.
                compiled = require_bound(parse_qasm(text, inputs, braket=True))
                if compiled.layout is not None and _same_bits(circuit, compiled, measured):
                    circuit = compiled
                    notes = ("The circuit is the task's compiled program, on physical qubits.",)
    device = _device((task := document["taskMetadata"])["deviceId"])
    if name.lower() in ("result", "results"):
        name = f"task-{str(task['id']).rpartition(':')[2].rpartition('/')[2][:36]}"
    return Run(circuit, counts, device=device, name=name, notes=notes)


def braket_circuit(
    source: str,
    inputs: Mapping[str, float],
    measured: Sequence[int] | None = None,
    named: bool = False,
) -> QuantumCircuit:
    """The circuit of a Braket program, which measures its qubits even where it does not say so.

    With `named`, gates are labelled with Braket's names for them.
    """
    # The SDK declares as many qubits as it uses, but keeps their numbers.
    if (declared := re.search(r"\bqubit\[([0-9]+)\] q;", source)) is not None:
        width = max(
            [int(declared[1]), *(int(k) + 1 for k in re.findall(r"\bq\[([0-9]+)\]", source))]
        )
        source = source.replace(declared[0], f"qubit[{width}] q;")
    circuit = require_bound(parse_qasm(source, inputs, file="" if named else None, braket=True))
    statements = source.split("\n")
    for index, line in enumerate(source_lines(circuit) or ()):
        if line and (found := _GATE.fullmatch(statements[line[1] - 1])):
            set_name(circuit, index, found[1])
    if measured is not None and not circuit.cregs and not re.search(r"\bmeasure\b", source):
        if not all(0 <= qubit < circuit.num_qubits for qubit in measured):
            raise InputError("measuredQubits names a qubit that the program does not have")
        circuit.add_register(register := ClassicalRegister(len(measured), "b"))
        circuit.measure(measured, register)
    return circuit


def to_circuit(source: Any, values: Mapping[str, float] | None, measured: bool) -> QuantumCircuit:
    """The circuit of a `Circuit` or `Program`, through Braket's own OpenQASM."""
    from braket.circuits import Circuit, Gate, Instruction
    from braket.circuits.serialization import IRType

    inputs = {**(getattr(source, "inputs", None) or {}), **(values or {})}
    if hasattr(source, "source"):
        return remember(braket_circuit(source.source, inputs), inputs)
    source = source.make_bound_circuit(inputs) if inputs else source
    if source.parameters:
        raise InputError(f"it has unbound parameters: {source.parameters}. Pass (circuit, inputs)")
    plain = Circuit()
    for item in (*source.instructions, *(source.basis_rotation_instructions if measured else ())):
        # Only Braket knows which root it takes, and its OpenQASM drops a matrix's modifiers.
        modified = isinstance(item.operator, Gate.Unitary) and (item.control or item.power != 1)
        if modified or item.power % 1:
            alone = Circuit([item])
            item = Instruction(Gate.Unitary(alone.to_unitary()), sorted(alone.qubits))
        plain.add_instruction(item)
    qubits = sorted(map(int, source.qubits))
    plain.i(sorted(set(qubits).difference(map(int, plain.qubits))))
    return remember(
        braket_circuit(plain.to_ir(IRType.OPENQASM).source, {}, qubits, named=True), inputs
    )


def pauli_terms(observable: Any, target: Any = None) -> Iterator[tuple[complex, dict[int, str]]]:
    """The weight of each Pauli string, and its letter on each qubit."""
    if hasattr(observable, "observable"):  # A result type, which has the targets.
        observable, target = observable.observable, observable.target
    if hasattr(observable, "summands"):
        for index, summand in enumerate(observable.summands):
            yield from pauli_terms(summand, target[index] if target else None)
        return
    if len(qubits := [*map(int, target or observable.targets or ())]) != observable.qubit_count:
        raise InputError("an observable needs its qubits, as in Z(0) @ Z(1)")
    factors = getattr(observable, "factors", None)
    total = SparsePauliOp("", observable.coefficient if factors else 1)
    for factor in factors or [observable]:
        total = total.tensor(SparsePauliOp.from_operator(Operator(factor.to_matrix()), 1e-12, 0))
    for label, weight in total.to_list():
        yield weight, dict(zip(qubits, label, strict=True))


def own_observables(source: Any, values: Any) -> tuple[list[Any], None]:
    """The result types of a circuit that asks only for expectation values."""
    asked = getattr(source, "result_types", [])
    return asked if all(type(each).__name__ == "Expectation" for each in asked) else [], None


def executed(result: Any) -> list[Run]:
    """The runs in a task's result, which holds its programs, or in that of a program set."""
    task = result.task_metadata
    base = Run(None, None, device=_device(task.deviceId))
    if not hasattr(result, "entries"):
        return [replace(base, circuit=result.additional_metadata.action, counts=result)]
    from braket.ir.openqasm import Program

    runs = []
    for number, program in enumerate(result.entries):
        for index, entry in enumerate(program.entries):
            run = replace(base, name=f"program {number}" + f" set {index}" * (len(program) > 1))
            if hasattr(entry, "measurements"):
                source = Program(source=entry.program), entry.inputs
                runs.append(replace(run, circuit=source, counts=entry))
            else:
                runs.append(replace(run, error=f"it failed: {entry.failureMetadata.failureReason}"))
    return runs


def _device(arn: object) -> Device | None:
    """Of an ARN, only what follows the account number is kept."""
    return device_named_in_file(str(arn).rpartition(":")[2].split("/", 2)[-1])


def braket_counts(document: Mapping[str, Any], circuit: QuantumCircuit) -> Counts:
    """The outcomes in a task's result, on the bits of a circuit that is given apart."""
    bits, weights = _shots(document)
    return counts_of_qubits(
        bits, list(map(qubit_index, document["measuredQubits"])), circuit, weights
    )


def _shots(document: Mapping[str, Any]) -> tuple[Bits, Ints | None]:
    if document.get("measurements"):
        return from_rows(document["measurements"]), None
    if not document.get("measurementProbabilities"):
        raise InputError("the task has no shots. Run it with shots, and with measurements")
    shots = document["taskMetadata"]["shots"]
    counts = counts_from_probabilities(document["measurementProbabilities"], shots)
    return np.flip(from_strings(list(counts)), axis=1), read_weights(counts)


def _same_bits(source: QuantumCircuit, compiled: QuantumCircuit, measured: Sequence[int]) -> bool:
    """Whether both programs store column `i` in bit `i`, which is all that links their qubits."""
    stored, columns = last_measurements(source), list(range(len(measured)))
    in_order = [stored.get(qubit) for qubit in measured] == columns
    return in_order and [len(register) for register in compiled.cregs] == [len(measured)]
