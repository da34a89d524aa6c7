"""The user's statement of what a circuit should do."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from qiskit import QuantumCircuit

from qverdict.devices.calibration import number
from qverdict.errors import InputError
from qverdict.files import brief, decode, is_file, is_path, read_bytes, reading
from qverdict.inputs.circuits import (
    bound_intent,
    is_circuit,
    is_converted,
    load_circuit,
    parse_circuit,
)
from qverdict.inputs.model import (
    Expected,
    ExpectedAnswers,
    ExpectedCircuit,
    ExpectedDistribution,
    ExpectedState,
)
from qverdict.inputs.outcomes import Registers, merged, read_outcomes

_ANSWERS = re.compile(r"[01 _,]+|\s*0[xb][0-9a-fA-FxX, ]+")


def load_expected(
    source: Any, circuit: QuantumCircuit, clbits: Sequence[int] | None = None
) -> Expected:
    """Read the intent.

    Args:
        source: A mapping from outcomes to probabilities; one or more bit strings, in a collection
            or separated by commas; a circuit; a `Statevector` or array of amplitudes; or the path
            of a file that holds one of these.
        circuit: The circuit that is meant to do this.
        clbits: The classical bits that the counts report. Outcomes of that width stand for them,
            and other widths are matched to the circuit's registers as those of counts are.

    Raises:
        InputError: The intent is none of these, or does not fit the circuit.
    """
    source = bound_intent(source, circuit)
    if isinstance(source, Expected):
        return source
    if isinstance(source, str) and _ANSWERS.fullmatch(source):
        source = [answer.strip() for answer in source.split(",") if answer.strip()]
    if is_circuit(source):
        with reading("expected"):
            return _reference(load_circuit(source), circuit)
    with reading(f"expected {source}" if is_path(source) else "expected"):
        if isinstance(source, str) and re.fullmatch(r"[\w, ]*", source) and not is_file(source):
            raise InputError("it is neither a file nor strings of 0s and 1s")
        value = _from_file(Path(source)) if is_path(source) else source
        if isinstance(value, QuantumCircuit):
            return _reference(value, circuit)
        return _interpret(value, Registers(circuit, clbits or ()))


def _reference(reference: QuantumCircuit, circuit: QuantumCircuit) -> ExpectedCircuit:
    if is_converted(reference) == is_converted(circuit):
        return ExpectedCircuit(reference)
    from qverdict.inputs.foreign import mirrored

    return ExpectedCircuit(mirrored(reference))


def _from_file(path: Path) -> Any:
    data = read_bytes(path)
    if data.startswith(b"\x93NUMPY"):
        from qverdict.inputs.binary import parse_array

        return parse_array(data)
    from qverdict.inputs.count_files import parse_outcomes

    text = "" if data.startswith(b"QISKIT") else decode(data)
    if not text or path.suffix.lower().startswith(".qasm") or is_circuit(text):
        return parse_circuit(data, str(path))
    value = parse_outcomes(text)
    return value.get("probabilities", value) if isinstance(value, Mapping) else value


def _interpret(value: Any, registers: Registers) -> Expected:
    if "Statevector" in {kind.__name__ for kind in type(value).__mro__}:
        return _state(value.data)
    if isinstance(value, Mapping):
        return _distribution(value, registers)
    if isinstance(value, str):
        value = [value]
    if not isinstance(value, Collection):
        raise InputError(
            "it must be a mapping of probabilities, bit strings, a circuit, a Statevector or a "
            f"path, not {type(value).__name__}"
        )
    if not len(value):
        raise InputError("it names no outcome")
    if isinstance(value, np.ndarray) and value.dtype.kind in "iufc":
        return _state(value, registers)
    answers = list(value)
    if all(isinstance(answer, str) for answer in answers):
        bits, clbits = read_outcomes(answers, registers)
        bits, _, clbits = merged(bits, np.ones(len(bits)), clbits)
        return ExpectedAnswers(bits, clbits)
    if any(isinstance(each, float | complex) for each in answers):
        return _state(answers, registers)
    raise InputError(
        f"{brief(value)} could be answers or amplitudes. Write answers as strings of bits, and a "
        "state as a Statevector"
    )


def _state(values: Any, registers: Registers | None = None) -> ExpectedState:
    """A state. Bare amplitudes that go with another library's circuit are in its order."""
    amplitudes = np.squeeze(np.asarray(values, dtype=complex))
    if amplitudes.ndim != 1 or amplitudes.size.bit_count() != 1:
        raise InputError(f"a state needs 2**n amplitudes, but the shape is {amplitudes.shape}")
    norm = math.sqrt(np.vdot(amplitudes, amplitudes).real)
    if not abs(norm - 1) < 0.02:
        raise InputError(
            f"a state must have norm 1, not {norm:.3g}. Give probabilities as a mapping from "
            "outcomes instead"
        )
    if registers and is_converted(registers.circuit):
        amplitudes = amplitudes.reshape([2] * (amplitudes.size.bit_length() - 1)).T.ravel()
    return ExpectedState(amplitudes / norm)


def _distribution(mapping: Mapping[Any, Any], registers: Registers) -> ExpectedDistribution:
    if not mapping:
        raise InputError("it names no outcome")
    bits, clbits = read_outcomes(list(mapping), registers)
    values = np.array([number(value) for value in mapping.values()])
    # A simulator's exact zero can come out a rounding error below it.
    if (bad := np.flatnonzero(~((values > -1e-9) & np.isfinite(values)))).size:
        key = list(mapping)[bad[0]]
        raise InputError(f"the probability of {brief(key)} cannot be {brief(mapping[key])}")
    values = values.clip(0)
    if (total := values.sum()) > 1.5 and set(values.tolist()) <= {0, round(values.max())}:
        values /= total
    elif abs(total - 1) > 0.02 + _rounding(values):
        # Sampled counts would make the logic check call their shot noise a bug.
        raise InputError(
            f"the probabilities must add up to 1, not {total:.4g}. Give exact probabilities rather "
            "than sampled counts, or the reference circuit itself"
        )
    return ExpectedDistribution(*merged(bits, values, clbits))


def _rounding(values: Any) -> float:
    """How far rounding to the decimals shown can have moved the sum."""
    for decimals in range(2, 7):
        if np.allclose(values, values.round(decimals), rtol=0, atol=1e-12):
            return float(min(len(values) * 0.5 * 10.0**-decimals, 0.3))
    return 0.0
