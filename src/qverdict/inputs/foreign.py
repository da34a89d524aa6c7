"""The circuits, results and observables of Cirq, Braket, PennyLane and Mitiq.

All write the first measured bit leftmost. A converted circuit therefore lists its classical bits
backwards, so that bit strings given with it, and those shown for it, keep their users' order.
"""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.quantum_info import SparsePauliOp

from qverdict.errors import InputError
from qverdict.files import brief
from qverdict.inputs.qasm.blocks import filled
from qverdict.inputs.qasm.declarations import with_layout

_LIBRARIES = ("cirq", "braket", "pennylane", "mitiq")


def library_of(value: object) -> str | None:
    """The library that an object, or its class's base, is from."""
    homes = (str(kind.__module__).partition(".")[0] for kind in type(value).__mro__)
    return next((home for home in homes if home in _LIBRARIES), None)


@contextmanager
def converting(value: object) -> Iterator[Any]:
    """The module that reads a library's objects, with the library's errors as `InputError`."""
    library = library_of(value)
    try:
        yield importlib.import_module(f"qverdict.inputs.{library}")
    except InputError:
        raise
    except Exception as error:  # Each library has exceptions of its own.
        kind = type(value).__name__
        raise InputError(f"{library}'s {kind} cannot be read: {str(error)[:200]}") from error


def foreign_circuit(source: Any, values: Any = None, measured: bool = True) -> QuantumCircuit:
    """The same circuit in Qiskit. Its metadata names the library as `converted_from`.

    Args:
        source: The library's circuit.
        values: Its parameters' values, in the library's own form.
        measured: Add the measurements, and changes of basis, that the library makes by itself.
    """
    with converting(source) as reader:
        circuit = reader.to_circuit(source, values, measured)
    converted = mirrored(circuit)
    converted.metadata = {**circuit.metadata, "converted_from": library_of(source)}
    return converted


def mirrored(circuit: QuantumCircuit) -> QuantumCircuit:
    """The same circuit with its classical bits listed backwards."""
    empty = QuantumCircuit(circuit.qubits, circuit.clbits[::-1], *circuit.qregs, *circuit.cregs)
    return filled(with_layout(empty, circuit.layout) if circuit.layout else empty, circuit.data)


def foreign_operator(observable: Any, circuit: QuantumCircuit) -> SparsePauliOp:
    """A library's observable on the qubits of a circuit, which are matched by their labels."""
    width = circuit.num_qubits
    labels = circuit.metadata.get("qubits") if "converted_from" in circuit.metadata else None
    if library_of(observable) == "mitiq":
        strings = getattr(observable, "paulis", [observable])
        terms = [(s.coeff, dict(zip(sorted(s.support()), s.spec, strict=True))) for s in strings]
    else:
        with converting(observable) as reader:
            terms = list(reader.pauli_terms(observable))
    place: dict[Any, int] = {name: k for k, name in enumerate(labels or ())}
    if not labels:
        place = {name: k for k in range(width) for name in (str(k), f"q({k})")}
    place |= {k: k for k in range(width)}
    if missing := [qubit for _, letters in terms for qubit in letters if qubit not in place]:
        raise InputError(
            f"an observable acts on {brief(missing[0])}, which the circuit does not use"
        )
    listed = [
        ("".join(letters.values()), [place[qubit] for qubit in letters], weight)
        for weight, letters in terms
    ]
    return SparsePauliOp.from_sparse_list(listed, width)


def own_estimates(
    source: Any, values: Any, result: Any
) -> tuple[list[Any], Any, int | None] | None:
    """The observables, values and shots of a PennyLane or Braket run, if it gave only those."""
    if library_of(source) not in ("pennylane", "braket"):
        return None
    with converting(source) as reader:
        observables, shots = reader.own_observables(source, values)
    if hasattr(result, "task_metadata"):
        result, shots = result.values, result.task_metadata.shots
    return (observables, np.asarray(result), shots) if observables else None
