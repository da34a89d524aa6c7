"""From the numbers that a source reports to a `Device` in which every number is usable."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from qverdict.devices.device import Coupler, Device, Qubit
from qverdict.errors import InputError
from qverdict.files import brief

MAX_QUBITS = 100_000

# Values by the field names of `Qubit` or `Coupler`, in seconds, and `readout_error` for both
# directions at once. A name left out is one that the source does not report. A name with an
# unusable value, or a true `dead`, makes the part suspect.
Readings: TypeAlias = dict[str, Any]

SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ns": 1e-9, "ps": 1e-12}
# Where a source calibrates several entangling gates on a pair, the first of these counts.
ENTANGLERS = ("cz", "ecr", "cx", "iswap", "rzz", "rxx")

# From the lower bound, up to but excluding the upper. A gate at its upper bound is pure noise.
_QUBIT_RANGES = {
    "t1": (1e-9, math.inf),
    "t2": (1e-9, math.inf),
    "gate_error": (0.0, 0.5),
    "gate_time": (0.0, 1.0),
    "p1_given_0": (0.0, 1.0),
    "p0_given_1": (0.0, 1.0),
    "readout_time": (0.0, 1.0),
}
_COUPLER_RANGES = {"error": (0.0, 0.75), "time": (0.0, 1.0)}
_BLIND_READOUT = 0.9


def number(value: Any) -> float:
    """A value as a float, or NaN where it is blank or no number."""
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def qubit_index(value: Any) -> int:
    """A qubit's number, also where a tool has rewritten it as `4.0` or `"4"`."""
    if not number(value).is_integer():
        raise InputError(f"a qubit's number cannot be {brief(value)}")
    return int(number(value))


def calibrated_device(
    name: str,
    family: Device,
    qubits: Mapping[int, Readings],
    couplers: Mapping[tuple[int, int], Readings],
    *,
    any_pair: Readings | None = None,
    basis_gates: Sequence[str] | None = None,
    shot_time: float | None = None,
    dt: float | None = None,
) -> Device:
    """Clean a calibration. Unusable numbers become the device's medians.

    Args:
        name: The device's name.
        family: The generic device that supplies what the source does not report at all.
        qubits: Readings by physical index.
        couplers: Readings by `(control, target)`.
        any_pair: Readings that the source gives once, for all pairs.
        basis_gates: The native gates, if they are not the family's.
        shot_time: See `Device`.
        dt: See `Device`.

    Raises:
        InputError: There is no usable number, or a qubit index is impossible.
    """
    for index in (*qubits, *(index for pair in couplers for index in pair)):
        if type(index) is not int or not 0 <= index < MAX_QUBITS:
            raise InputError(f"qubits must be numbered from 0 to {MAX_QUBITS - 1:,}, not {index!r}")
    for first, second in couplers:
        if first == second:
            raise InputError(f"the calibration couples qubit {first} to itself")
    coupled = {index for pair in couplers for index in pair}
    listed = {index: _both_directions(qubits.get(index)) for index in sorted({*qubits, *coupled})}
    good_qubits = {index: _usable(each, _QUBIT_RANGES) for index, each in listed.items()}
    good_pairs = {pair: _usable(each, _COUPLER_RANGES) for pair, each in couplers.items()}
    if not any(good_qubits.values()):
        raise InputError("the calibration has no usable number for any qubit")

    qubit = _qubit(family.typical_qubit, _medians(good_qubits.values(), _QUBIT_RANGES), False)
    pair_medians: Readings = _medians(good_pairs.values(), _COUPLER_RANGES)
    stated: Readings = _usable(any_pair or {}, _COUPLER_RANGES)
    coupler = replace(family.typical_coupler, **(stated | pair_medians))
    clean_qubits = {
        index: _qubit(qubit, good, _suspect(listed[index], good, _QUBIT_RANGES))
        for index, good in good_qubits.items()
    }
    clean_pairs = {
        pair: Coupler(
            good.get("error", coupler.error),
            good.get("time", coupler.time),
            _suspect(couplers[pair], good, _COUPLER_RANGES),
        )
        for pair, good in good_pairs.items()
    }
    return Device(
        name,
        family.technology,
        qubit,
        coupler,
        clean_qubits,
        clean_pairs,
        tuple(basis_gates or family.basis_gates),
        _positive(shot_time) or family.shot_time,
        _positive(dt),
        _notes(name, clean_qubits, clean_pairs),
    )


def _positive(value: Any) -> float | None:
    return number(value) if 0 < number(value) < math.inf else None


def _both_directions(readings: Readings | None) -> Readings:
    if readings is None:
        return {"dead": True}
    both = dict(readings)
    directions = ("p1_given_0", "p0_given_1")
    if "readout_error" in both and any(math.isnan(number(both.get(d))) for d in directions):
        both.update(dict.fromkeys(directions, both["readout_error"]))
    if sum(number(both.get(direction)) for direction in directions) >= _BLIND_READOUT:
        both.update(dict.fromkeys(directions))
    return both


def _usable(readings: Readings, ranges: Mapping[str, tuple[float, float]]) -> dict[str, float]:
    if readings.get("dead"):
        return {}
    values = {field: number(readings[field]) for field in ranges if field in readings}
    return {f: value for f, value in values.items() if ranges[f][0] <= value < ranges[f][1]}


def _suspect(readings: Readings, good: Mapping[str, float], fields: Iterable[str]) -> bool:
    return bool(readings.get("dead")) or any(f in readings and f not in good for f in fields)


def _medians(parts: Iterable[Mapping[str, float]], fields: Iterable[str]) -> dict[str, float]:
    parts = list(parts)
    columns = {field: [part[field] for part in parts if field in part] for field in fields}
    return {field: float(np.median(values)) for field, values in columns.items() if values}


def _qubit(typical: Qubit, good: Mapping[str, float], suspect: bool) -> Qubit:
    values = {field: good.get(field, getattr(typical, field)) for field in _QUBIT_RANGES}
    values["t2"] = min(values["t2"], 2 * values["t1"])
    return Qubit(**values, suspect=suspect)


def _notes(
    name: str, qubits: Mapping[int, Qubit], couplers: Mapping[tuple[int, int], Coupler]
) -> tuple[str, ...]:
    counts = {
        "qubit": sum(qubit.suspect for qubit in qubits.values()),
        "coupler": len({frozenset(pair) for pair, each in couplers.items() if each.suspect}),
    }
    parts = " and ".join(f"{n} {kind}{'s' * (n > 1)}" for kind, n in counts.items() if n)
    note = f"The calibration of {name} has unusable numbers for {parts}; its medians stand in."
    return (note,) if parts else ()
