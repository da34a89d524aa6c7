"""Files of outcomes: plain counts, and vendors' results that come without a circuit."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from qverdict.devices.calibration import number
from qverdict.errors import InputError
from qverdict.files import brief, decode, looks_like_json, parse_json, read_bytes
from qverdict.inputs.ibm_results import is_ibm_result, only_outcomes
from qverdict.inputs.model import Counts
from qverdict.inputs.outcomes import (
    counts_from_probabilities,
    from_numbers,
    is_converted,
    last_measurements,
    read_weights,
    tally,
)

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

_WRAPPERS = ("counts", "histogram", "probabilities", "memory", "results", "result", "data")


def read_counts_file(path: str | os.PathLike[str]) -> Any:
    """The document or table in a file."""
    data = read_bytes(path)
    if data.startswith((b"PK\3\4", b"QISKIT", b"\x80", b"\x93NUMPY")):
        raise InputError(
            "counts must be JSON or CSV, and this is an archive, a workbook, a circuit or a pickle"
        )
    outcomes = parse_outcomes(text := decode(data))
    # Real shots of a few bits repeat, and those of many bits come in no order.
    if isinstance(outcomes, list) and not looks_like_json(text):
        distinct = len(set(outcomes)) == len(outcomes)
        if distinct and (len(outcomes[0]) <= 16 or outcomes == sorted(outcomes)):
            raise InputError("it lists each outcome once, but has no column of counts")
    return outcomes


def parse_outcomes(text: str) -> Any:
    """The value of JSON, a printed Python dictionary or a table."""
    if re.match(r"\s*+[\[{]\s*+'", text):
        text = text.replace("'", '"')
    if looks_like_json(text):
        return parse_json(text, _without_repeats)
    if re.search(r"\bOPENQASM\s+[0-9]", text):
        raise InputError("it holds a circuit, not counts. The circuit comes first")
    from qverdict.inputs.count_tables import parse_table

    return parse_table(text)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(mapping := dict(pairs)) < len(pairs):
        repeated = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise InputError(f"{brief(repeated)} is listed twice")
    return mapping


def outcomes_in(document: Mapping[Any, Any], circuit: QuantumCircuit, ionq: bool = False) -> Any:
    """The outcomes in a vendor's result or under a key such as `counts`, or the mapping itself."""
    if "measuredQubits" in document:
        from qverdict.inputs.braket import braket_counts

        return braket_counts(document, circuit)
    if is_ibm_result(document):
        document = only_outcomes(document)
    shots = None
    keys = circuit.metadata.get("registers", ()) if is_converted(circuit) else ()
    registers = {*(register.name for register in circuit.cregs), *keys}
    while isinstance(document, Mapping) and not registers.issuperset(document):
        named = {key.lower(): value for key, value in document.items() if isinstance(key, str)}
        if isinstance(named.get("shots"), int | float | str):
            shots = named["shots"]
        ionq |= bool(re.match("qpu|ionq", str(named.get("target", named.get("backend")))))
        key = next((k for k in _WRAPPERS if isinstance(named.get(k), Mapping | list)), None)
        if key is None:
            break
        document = named[key]
        if key in ("histogram", "probabilities") and isinstance(document, Mapping) and document:
            return _histogram(document, shots, ionq, circuit)
    return document


def _histogram(values: Mapping[Any, Any], shots: Any, ionq: bool, circuit: QuantumCircuit) -> Any:
    if "registers" in values:
        raise InputError(
            "IonQ's results by register do not state their bit order. Give the histogram with "
            "integer keys (ionq.result.histogram.json.v1), or the SDK's counts"
        )
    if shots is not None and abs(sum(map(number, values.values())) - 1) < 0.02:
        values = counts_from_probabilities(values, shots)
    keys = list(values)
    if not is_decimal(keys) or not (
        ionq or len(set(map(len, keys))) > 1 or "".join(keys).strip("01")
    ):
        return values
    return by_qubit(values, circuit)


def by_qubit(values: Mapping[Any, Any], circuit: QuantumCircuit) -> Counts:
    """IonQ's histogram, over all qubits: qubit `k` is worth `2**k`, whatever bit stores it."""
    bits = from_numbers([int(key) for key in values], circuit.num_qubits)
    if not (measured := last_measurements(circuit)):
        raise InputError("the circuit has no measurements")
    return tally(bits[:, list(measured)], list(measured.values()), read_weights(values))


def is_decimal(keys: Iterable[Any]) -> bool:
    """Whether all keys are text that spells a whole number."""
    return all(isinstance(key, str) and re.fullmatch("0|[1-9][0-9]{0,3999}", key) for key in keys)
