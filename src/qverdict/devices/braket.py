"""Amazon Braket's device properties."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from qverdict.devices.calibration import (
    ENTANGLERS,
    MAX_QUBITS,
    SECONDS,
    Readings,
    calibrated_device,
    number,
)
from qverdict.devices.device import Device
from qverdict.devices.generic import family_of
from qverdict.errors import InputError

# These two entries hold an error rate under the key `fidelity`.
_READOUT_ERRORS = {"READOUT_ERROR_0_TO_1": "p1_given_0", "READOUT_ERROR_1_TO_0": "p0_given_1"}


def from_capabilities(document: Mapping[str, Any], name: str) -> Device:
    """The device of `AwsDevice.properties`, with Braket's own qubit numbers."""
    standard, provider = document.get("standardized") or {}, document.get("provider") or {}
    schemas = [part.get("braketSchemaHeader", {}).get("name", "") for part in (document, provider)]
    family = family_of(" ".join([*schemas, name]))
    everywhere, any_pair = _device_wide(standard, provider)
    listed = standard.get("oneQubitProperties") or {}
    qubits = {int(key): everywhere | _qubit(entry) for key, entry in listed.items()}
    if not qubits and everywhere:
        qubits = dict.fromkeys(
            range(min(document["paradigm"]["qubitCount"], MAX_QUBITS)), everywhere
        )
    if not qubits:
        raise InputError("these Braket properties hold no calibration. A simulator has none")

    couplers: dict[tuple[int, int], Readings] = {}
    connectivity = document["paradigm"].get("connectivity") or {}
    if not connectivity.get("fullyConnected"):
        for key, neighbours in (connectivity.get("connectivityGraph") or {}).items():
            for neighbour in neighbours:
                pair = int(key), int(neighbour)
                couplers[pair] = couplers[pair[::-1]] = any_pair or {"error": None}
        for key, entry in (standard.get("twoQubitProperties") or {}).items():
            first, second = map(int, key.split("-"))
            couplers[first, second] = couplers[second, first] = _coupler(entry)
    return calibrated_device(name, family, qubits, couplers, any_pair=any_pair)


def _qubit(entry: Mapping[str, Any]) -> Readings:
    readings: Readings = {key.lower(): _seconds(entry[key]) for key in ("T1", "T2") if key in entry}
    for item in sorted(entry.get("oneQubitFidelity") or (), key=_preference):
        if (kind := _kind(item)) in _READOUT_ERRORS:
            readings[_READOUT_ERRORS[kind]] = item["fidelity"]
        elif kind == "READOUT":
            readings["readout_error"] = 1 - number(item["fidelity"])
        elif "BENCHMARKING" in kind:
            readings["gate_error"] = 1 - number(item["fidelity"])
    return readings


def _coupler(entry: Mapping[str, Any]) -> Readings:
    items = sorted(entry["twoQubitGateFidelity"], key=_preference)
    gates = {item["gateName"].lower(): item["fidelity"] for item in items}
    # A two-qubit Clifford is several gates, so it says nothing direct about one.
    ranked = [*(g for g in ENTANGLERS if g in gates), *(g for g in gates if "clifford" not in g)]
    ranked.sort(key=lambda gate: not gates[gate])
    return {"error": 1 - number(gates[ranked[0]]) if ranked else None}


def _device_wide(
    standard: Mapping[str, Any], provider: Mapping[str, Any]
) -> tuple[Readings, Readings]:
    """The readings of every qubit and pair, which trapped-ion makers give once for the device."""
    timing, fidelity = provider.get("timing") or {}, provider.get("fidelity") or {}
    readings: Readings = {}
    for field, standard_key, key in (
        ("t1", "T1", "T1"),
        ("t2", "T2", "T2"),
        ("gate_time", "singleQubitGateDuration", "1Q"),
        ("readout_time", "readoutDuration", "readout"),
        ("time", "twoQubitGateDuration", "2Q"),
    ):
        if standard.get(standard_key) or key in timing:
            readings[field] = _seconds(standard.get(standard_key) or {"value": timing[key]})
    for field, standard_key, key in (
        ("gate_error", "singleQubitFidelity", "1Q"),
        ("readout_error", "readoutFidelity", "spam"),
        ("error", "twoQubitGateFidelity", "2Q"),
    ):
        if listed := standard.get(standard_key):
            readings[field] = 1 - number(listed[0]["fidelity"])
        elif key in fidelity:
            readings[field] = 1 - number(fidelity[key].get("mean", fidelity[key].get("median")))
    pair: Readings = {
        field: readings.pop(field) for field in ("error", "time") if field in readings
    }
    return readings, pair


def _preference(item: Mapping[str, Any]) -> tuple[bool, bool]:
    """The best is read last: gates run side by side, and Rigetti has 0 for what it did not run."""
    return bool(item["fidelity"]), "SIMULT" in _kind(item)


def _kind(item: Mapping[str, Any]) -> str:
    return str((item.get("fidelityType") or {}).get("name"))


def _seconds(time: Mapping[str, Any] | None) -> float | None:
    if time is None:
        return None
    if (unit := time.get("unit", "s").lower()) not in SECONDS:
        raise InputError(f"a time has the unknown unit {unit!r}")
    return number(time["value"]) * SECONDS[unit]
