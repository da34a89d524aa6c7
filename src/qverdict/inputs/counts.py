"""Counts, from every form in which Qiskit and its users hold them."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from qverdict.arrays import Array, Bits, Ints
from qverdict.devices.generic import family_of, generic_device
from qverdict.errors import InputError
from qverdict.files import is_path, reading
from qverdict.inputs.count_files import by_qubit, is_decimal, outcomes_in, read_counts_file
from qverdict.inputs.ibm_results import result_of
from qverdict.inputs.model import Counts
from qverdict.inputs.outcomes import (
    Clbits,
    Registers,
    as_numbers,
    counts_from_probabilities,
    counts_of_qubits,
    from_numbers,
    from_packed,
    from_rows,
    from_strings,
    is_converted,
    read_outcomes,
    read_weights,
    tally,
)

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

    from qverdict.devices.device import Device
    from qverdict.inputs.aliases import CountsLike


def load_counts(
    source: CountsLike, circuit: QuantumCircuit, device: Device | None = None
) -> Counts:
    """Read the outcomes of a circuit.

    Args:
        source: A mapping from outcomes in Qiskit's order to shots, a list of shots, a mapping from
            registers' names to either, a `BitArray`, a Sampler's or backend's result of one
            circuit, another library's result, or the path of a JSON or CSV file.
        circuit: The circuit whose classical bits the outcomes report.
        device: Where it ran, which says what a number in quotes stands for.

    Raises:
        InputError: There are no shots, a count is not a whole number, or the outcomes do not fit
            the circuit.
    """
    with reading(source if is_path(source) else "counts"):
        if not circuit.num_clbits:
            raise InputError("the circuit has no measurements, so it cannot have given them")
        if is_path(source):
            source = read_counts_file(source)
        ionq = device is not None and family_of(device.name) is generic_device("ionq")
        if isinstance(source, Mapping) and not _is_plain(source):
            source = outcomes_in(source, circuit, ionq)
        if isinstance(source, Mapping) and source and is_decimal(source):
            source = _numbered(source, circuit, ionq, device)
        if isinstance(source, Counts):
            if source.clbits[-1] >= circuit.num_clbits:
                raise InputError(f"they report bit {source.clbits[-1]}, which the circuit lacks")
            return source
        return _read(result_of(source), circuit)


def _numbered(source: Any, circuit: QuantumCircuit, ionq: bool, device: Device | None) -> Any:
    """Decimal keys, which number the classical bits in Qiskit's files and the qubits in IonQ's."""
    widths = set(map(len, source))
    if len(widths) == 1 and not "".join(source).strip("01"):
        with suppress(InputError):
            Registers(circuit).of_width(*widths)
            return source  # Strings of bits.
    if ionq:
        return by_qubit(source, circuit)
    known = all(device is not vague for vague in (None, generic_device(), generic_device("ion")))
    if known or not "".join(source).strip("01") or is_converted(circuit):
        return source
    try:
        theirs = by_qubit(source, circuit)
    except InputError:
        return source
    if len(theirs.clbits) < len(Registers(circuit).written):  # IonQ measures a qubit only once.
        return source
    with suppress(InputError):
        ours = _read(source, circuit)
        alike = set(theirs.clbits) <= set(ours.clbits) and np.array_equal(
            ours.weights, theirs.weights
        )
        if alike and np.array_equal(ours.columns(theirs.clbits), theirs.bits):
            return ours
    raise InputError(
        "their keys are numbers, which IonQ counts over the qubits and Qiskit over the classical "
        "bits, and in this circuit the two differ. Name the device, or give strings of bits"
    )


def _is_plain(source: Mapping[Any, Any]) -> bool:
    """Whether the first key is an outcome, rather than a register or a document's entry."""
    return not re.match(r"\s*[^\s0-9]", str(next(iter(source), "")))


def _read(source: Any, circuit: QuantumCircuit) -> Counts:
    if hasattr(source, "measured_qubits"):  # Braket's result.
        return counts_of_qubits(from_rows(source.measurements), source.measured_qubits, circuit)
    if hasattr(source, "qubit_indices"):  # Mitiq's.
        return counts_of_qubits(from_rows(source.asarray), source.qubit_indices, circuit)
    if hasattr(source, "repetitions"):  # Cirq's, where a key keeps its last outcome.
        source = {key: from_rows(shots[:, -1]) for key, shots in source.records.items()}
        return tally(*_by_register(source, Registers(circuit), by_column=True)[:2])
    if is_converted(circuit) and isinstance(source, np.ndarray):
        source = _without_probabilities(source, circuit)
    registers = Registers(circuit)
    bits, clbits, weights = _rows(_unwrapped(source), registers)
    counts = tally(bits, clbits, weights)
    for column, clbit in enumerate(counts.clbits):
        if clbit not in registers.written and counts.bits[:, column].any():
            raise InputError(
                f"classical bit {clbit} is 1 in some shots, but the circuit never measures into "
                "it. They come from another circuit, or bit 0 is not rightmost"
            )
    return counts


def _without_probabilities(array: Array, circuit: QuantumCircuit) -> Any:
    """What `qml.probs` returns as counts, and any other array as it is."""
    if array.dtype.kind != "f" or array.ndim != 1 or abs(array.sum() - 1) > 1e-5:
        return array
    if not (shots := circuit.metadata.get("shots")):
        raise InputError("these probabilities are exact, and a verdict needs shots. Set some")
    width = array.size.bit_length() - 1
    listed = {f"{k:0{width}b}": array[k] for k in np.flatnonzero(array)}
    return counts_from_probabilities(listed, shots)


def _unwrapped(source: Any) -> Any:
    """The data of the one circuit in a result."""
    kinds = {kind.__name__ for kind in type(source).__mro__}
    if kinds & {"PrimitiveResult", "Result"}:
        parts = source.results if "Result" in kinds else source
        if len(parts) != 1:
            raise InputError(f"the result holds {len(parts)} circuits' outcomes. Pass one of them")
        return source.get_counts() if "Result" in kinds else _unwrapped(source[0])
    if "PubResult" in kinds:
        return _unwrapped(source.data)
    if "DataBin" in kinds:
        if "evs" in source:
            raise InputError("an Estimator's result has no counts. Use diagnose_estimates for it")
        return dict(source.items())
    return source


def _rows(source: Any, registers: Registers) -> tuple[Bits, Clbits, Ints | None]:
    if _is_bit_array(source):
        return _shots(source, source.num_bits), registers.of_width(source.num_bits), None
    if not isinstance(source, Mapping | list | tuple | np.ndarray):
        raise InputError(
            "they must be a mapping such as {'00': 510, '11': 490}, a list of shots, a BitArray, "
            f"a result or a path, not {type(source).__name__}"
        )
    if not len(source):
        raise InputError("there are no shots")
    if not isinstance(source, Mapping):
        if np.ndim(source[0]) == 1 and is_converted(registers.circuit):
            bits = from_rows(source)[:, ::-1]
            return bits, registers.of_width(bits.shape[1]), None
        if isinstance(source[0], Mapping):
            if len(source) > 1:
                raise InputError(f"they list {len(source)} circuits' outcomes. Pass one of them")
            return _rows(source[0], registers)
        keys = source.tolist() if isinstance(source, np.ndarray) else source
        return *read_outcomes(keys, registers), None
    first = next(iter(source.values()))
    if _is_bit_array(first) or isinstance(first, Mapping | list | tuple) or np.ndim(first):
        return _by_register(source, registers)
    return *read_outcomes(list(source), registers), read_weights(source)


def _by_register(
    source: Mapping[str, Any], registers: Registers, by_column: bool = False
) -> tuple[Bits, Clbits, Ints | None]:
    """`by_column` says that each shot is a row whose first entry is the register's first bit."""
    theirs = is_converted(registers.circuit)
    keys = registers.circuit.metadata.get("registers", {}) if theirs else {}
    if theirs or by_column:  # Cirq's key `k` is the register `m_k`.
        names = [k if k in registers.named else keys.get(k, f"m_{k}") for k in source]
        source = dict(zip(names, source.values(), strict=True))
    if not source:
        raise InputError("there are no shots")
    clbits = registers.of_names(list(source))
    columns, weights = [], None
    for name, shots in source.items():
        if isinstance(shots, Mapping):
            if len(source) > 1:
                raise InputError(
                    "separate counts of each register do not say which outcomes came together. "
                    "Give the Sampler's pub result, or each register's list of shots"
                )
            weights = read_weights(shots)
            shots = list(shots)
        width = len(registers.named[name])
        if _is_bit_array(shots):
            bits = _shots(shots, width)
        elif by_column or (theirs and len(shots) and np.ndim(shots[0]) == 1):
            bits = from_rows(shots)
        else:
            bits = _shots(shots, width)[:, :: -1 if theirs else 1]
        columns.append(bits)
        if bits.shape[1] != width:
            raise InputError(
                f"register {name} has {bits.shape[1]} bits here, but {width} in the circuit"
            )
    if len({len(bits) for bits in columns}) > 1:
        raise InputError(f"the registers have {[len(bits) for bits in columns]} shots, not equal")
    return np.hstack(columns), clbits, weights


def _is_bit_array(source: Any) -> bool:
    return hasattr(source, "num_bits") and hasattr(source, "array")


def _shots(shots: Any, width: int) -> Bits:
    if _is_bit_array(shots):
        if (sets := math.prod(shots.array.shape[:-2])) != 1:
            raise InputError(
                f"they are of {sets} sets of parameters. Pass one set, with its bound circuit"
            )
        return from_packed(shots.array.reshape(shots.array.shape[-2:]), shots.num_bits)
    if not len(shots):
        raise InputError("there are no shots")
    numbers = as_numbers(shots)
    return from_strings(shots) if numbers is None else from_numbers(numbers, width)
