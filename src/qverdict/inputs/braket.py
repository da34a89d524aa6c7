"""Amazon Braket's task results. Column `i` of a shot is the outcome of `measuredQubits[i]`."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit

from qverdict.arrays import Bits, Ints
from qverdict.devices.calibration import qubit_index
from qverdict.devices.load import device_named_in_file
from qverdict.errors import InputError
from qverdict.inputs.count_files import counts_from_probabilities
from qverdict.inputs.model import Counts, Run
from qverdict.inputs.outcomes import (
    Registers,
    from_rows,
    from_strings,
    last_measurements,
    read_weights,
    tally,
)
from qverdict.inputs.parameters import require_bound
from qverdict.inputs.qasm import parse_qasm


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
    # Of the ARNs, only what follows the account number is kept.
    task = document["taskMetadata"]
    device = device_named_in_file(str(task["deviceId"]).rpartition(":")[2].split("/", 2)[-1])
    if name.lower() in ("result", "results"):
        name = f"task-{str(task['id']).rpartition(':')[2].rpartition('/')[2][:36]}"
    return Run(circuit, counts, device=device, name=name, notes=notes)


def braket_circuit(
    source: str, inputs: Mapping[str, float], measured: Sequence[int] | None = None
) -> QuantumCircuit:
    """The circuit of a Braket program, which measures its qubits even where it does not say so."""
    # The SDK declares as many qubits as it uses, but keeps their numbers.
    if (declared := re.search(r"\bqubit\[([0-9]+)\] q;", source)) is not None:
        width = max(
            [int(declared[1]), *(int(k) + 1 for k in re.findall(r"\bq\[([0-9]+)\]", source))]
        )
        source = source.replace(declared[0], f"qubit[{width}] q;")
    circuit = require_bound(parse_qasm(source, inputs, braket=True))
    if measured is not None and not circuit.cregs and not re.search(r"\bmeasure\b", source):
        if not all(0 <= qubit < circuit.num_qubits for qubit in measured):
            raise InputError("measuredQubits names a qubit that the program does not have")
        circuit.add_register(register := ClassicalRegister(len(measured), "b"))
        circuit.measure(measured, register)
    return circuit


def braket_counts(document: Mapping[str, Any], circuit: QuantumCircuit) -> Counts:
    """The outcomes in a task's result, on the bits of a circuit that is given apart."""
    bits, weights = _shots(document)
    return counts_of_qubits(
        bits, list(map(qubit_index, document["measuredQubits"])), circuit, weights
    )


def counts_of_qubits(
    bits: Bits, qubits: Sequence[int], circuit: QuantumCircuit, weights: Ints | None = None
) -> Counts:
    """Counts from a column for each qubit, or for each bit if the circuit has other qubits."""
    if bits.shape[1] != len(qubits):
        raise InputError(f"a shot has {bits.shape[1]} bits for {len(qubits)} measured qubits")
    stored = last_measurements(circuit)
    columns = [column for column, qubit in enumerate(qubits) if qubit in stored]
    if columns and len(set(qubits)) == len(qubits) and len(columns) in (len(qubits), len(stored)):
        return tally(bits[:, columns], [stored[qubits[column]] for column in columns], weights)
    return tally(bits, Registers(circuit).of_width(len(qubits)), weights)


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
