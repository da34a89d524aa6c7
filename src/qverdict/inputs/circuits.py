"""Circuits, from objects, OpenQASM and QPY."""

from __future__ import annotations

import os
import re
from typing import Any

from qiskit import QuantumCircuit

from qverdict.errors import InputError
from qverdict.files import decode, is_path, read_bytes, reading
from qverdict.inputs.qasm import parse_qasm

_FOREIGN = ("cirq.circuits", "braket.circuits", "braket.ir", "pennylane.")
_PROGRAM = re.compile(r"\bOPENQASM\s+\d|\b(qreg\s+\w+\s*\[|qubit\s*\[\s*\d+\s*\]\s*\w+\s*;)")


def is_circuit(source: Any) -> bool:
    """Whether a value is a circuit of some library, or the text of an OpenQASM program."""
    if isinstance(source, str):
        return ";" in source and _PROGRAM.search(source) is not None
    return isinstance(source, QuantumCircuit) or type(source).__module__.startswith(_FOREIGN)


def is_converted(circuit: QuantumCircuit) -> bool:
    """Whether a circuit came from Cirq, Braket or PennyLane, and keeps that library's bit order."""
    return "converted_from" in (circuit.metadata or {})


def load_circuit(source: Any) -> QuantumCircuit:
    """Read a circuit.

    Args:
        source: A `QuantumCircuit`; OpenQASM 2 or 3 text; the path of an OpenQASM or QPY file; or a
            Cirq, Braket or PennyLane circuit.

    Raises:
        InputError: The circuit cannot be read, or has unbound parameters.
    """
    if isinstance(source, QuantumCircuit):
        return require_bound(source)
    if is_circuit(source):
        with reading("circuit"):
            if isinstance(source, str):
                return require_bound(parse_qasm(source, file="<string>"))
            from qverdict.inputs.foreign import foreign_circuit

            return require_bound(foreign_circuit(source))
    if not is_path(source):
        raise InputError(
            "circuit must be a QuantumCircuit, a Cirq, Braket or PennyLane circuit, or the path "
            f"of an OpenQASM or QPY file, not {type(source).__name__}"
        )
    with reading(source):
        return parse_circuit(read_bytes(source), os.fspath(source))


def parse_circuit(data: bytes, file: str | None = None) -> QuantumCircuit:
    """The circuit in the content of an OpenQASM or QPY file."""
    if data.startswith(b"QISKIT"):
        from qverdict.inputs.binary import parse_qpy

        return require_bound(parse_qpy(data))
    return require_bound(parse_qasm(decode(data), file=file))


def require_bound(circuit: QuantumCircuit) -> QuantumCircuit:
    """The same circuit, if all its parameters have values."""
    if circuit.num_parameters:
        names = ", ".join(parameter.name for parameter in circuit.parameters[:5])
        raise InputError(
            f"the circuit has {circuit.num_parameters} unbound parameter(s): {names}. Bind the "
            "values that ran, with assign_parameters"
        )
    return circuit
