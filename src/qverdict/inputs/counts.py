"""Counts, from every form in which Qiskit and its users hold them."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from qverdict.arrays import Bits, Ints
from qverdict.errors import InputError
from qverdict.files import is_path, reading
from qverdict.inputs.circuits import is_converted
from qverdict.inputs.count_files import outcomes_in, read_counts_file
from qverdict.inputs.model import Counts
from qverdict.inputs.outcomes import (
    Clbits,
    Registers,
    as_numbers,
    from_numbers,
    from_packed,
    from_rows,
    from_strings,
    read_outcomes,
    read_weights,
    tally,
)

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

    from qverdict.inputs.aliases import CountsLike


def load_counts(source: CountsLike, circuit: QuantumCircuit) -> Counts:
    """Read the outcomes of a circuit.

    Args:
        source: A mapping from outcomes in Qiskit's order to shots, a list of shots, a mapping from
            registers' names to either, a `BitArray`, a Sampler's or backend's result of one
            circuit, a Cirq or Braket result, or the path of a JSON or CSV file.
        circuit: The circuit whose classical bits the outcomes report.

    Raises:
        InputError: There are no shots, a count is not a whole number, or the outcomes do not fit
            the circuit.
    """
    with reading(source if is_path(source) else "counts"):
        if not circuit.num_clbits:
            raise InputError("the circuit has no measurements, so it cannot have given them")
        if is_path(source):
            source = read_counts_file(source)
        if isinstance(source, Mapping) and not _is_plain(source):
            source = outcomes_in(source, circuit)
        if isinstance(source, Counts):
            if source.clbits[-1] >= circuit.num_clbits:
                raise InputError(f"they report bit {source.clbits[-1]}, which the circuit lacks")
            return source
        return _read(source, circuit)


def _is_plain(source: Mapping[Any, Any]) -> bool:
    """Whether the first key is an outcome, rather than a register or a document's entry."""
    return not re.match(r"\s*[^\s0-9]", str(next(iter(source), "")))


def _read(source: Any, circuit: QuantumCircuit) -> Counts:
    if type(source).__module__.startswith(("cirq.", "braket.")):
        from qverdict.inputs.foreign import foreign_counts

        return foreign_counts(source, circuit)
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
    source: Mapping[str, Any], registers: Registers
) -> tuple[Bits, Clbits, Ints | None]:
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
        columns.append(bits := _shots(shots, width))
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
