"""IBM's calibrations: backend properties, and the snapshots that qiskit-ibm-runtime installs."""

from __future__ import annotations

import importlib.util
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from qverdict.devices.calibration import (
    ENTANGLERS,
    SECONDS,
    Readings,
    calibrated_device,
    number,
    qubit_index,
)
from qverdict.devices.device import Device
from qverdict.devices.generic import generic_device
from qverdict.errors import InputError
from qverdict.files import read_json

Pairs = dict[tuple[int, int], Readings]

_QUBIT_FIELDS = {
    "T1": "t1",
    "T2": "t2",
    "readout_error": "readout_error",
    "prob_meas1_prep0": "p1_given_0",
    "prob_meas0_prep1": "p0_given_1",
    "readout_length": "readout_time",
    "sx_error": "gate_error",
    "sx_length": "gate_time",
}
_PULSE_FIELDS = {"gate_error": "gate_error", "gate_length": "gate_time"}
_PAIR_FIELDS = {"gate_error": "error", "gate_length": "time"}


def ibm_device(
    name: str, qubits: Mapping[int, Readings], gates: Mapping[str, Pairs], **timing: Any
) -> Device:
    """An IBM processor, from its qubits' readings and those of each entangling gate."""
    native = [gate for gate in ENTANGLERS if gates.get(gate)]
    couplers = {pair: each for gate in reversed(native) for pair, each in gates[gate].items()}
    entangler = native[0] if native else "cz"
    family = generic_device("heron" if entangler == "cz" else "eagle")
    timing.setdefault("dt", 4e-9 if entangler == "cz" else 2e-9 / 9)
    basis = ("rz", "sx", "x", entangler)
    return calibrated_device(name, family, qubits, couplers, basis_gates=basis, **timing)


def from_properties(properties: Mapping[str, Any], name: str, **timing: Any) -> Device:
    """The device of `backend.properties().to_dict()`, where each value has its unit."""
    qubits = {i: _readings(each, _QUBIT_FIELDS) for i, each in enumerate(properties["qubits"])}
    gates: dict[str, Pairs] = defaultdict(dict)
    for gate in properties["gates"]:
        on = tuple(map(qubit_index, gate["qubits"]))
        if gate["gate"] in ("sx", "u2") and on[0] in qubits:
            qubits[on[0]] |= _readings(gate["parameters"], _PULSE_FIELDS)
        elif len(on) == 2:
            gates[gate["gate"]][on[0], on[1]] = _readings(gate["parameters"], _PAIR_FIELDS)
    # IBM leaves out a value whose measurement failed.
    for field in ("t1", "t2"):
        if any(field in each for each in qubits.values()):
            for each in qubits.values():
                each.setdefault(field, None)
    return ibm_device(str(properties.get("backend_name") or name), qubits, gates, **timing)


def from_flat_properties(properties: Mapping[str, Any], name: str) -> Device:
    """The device of `qubit_properties` and `two_qubit_properties` records, in seconds."""
    qubits = {
        qubit_index(record["qubit"]): {
            ours: record[key] for key, ours in _QUBIT_FIELDS.items() if key in record
        }
        for record in properties["qubit_properties"]
    }
    gates: dict[str, Pairs] = defaultdict(dict)
    for record in properties.get("two_qubit_properties", ()):
        for gate in ENTANGLERS:
            fields = {f"{gate}_error": "error", f"{gate}_length": "time"}
            if found := {ours: record[key] for key, ours in fields.items() if key in record}:
                gates[gate][qubit_index(record["control"]), qubit_index(record["target"])] = found
    return ibm_device(str(properties.get("backend_name") or name), qubits, gates)


def _readings(entries: Any, fields: Mapping[str, str]) -> Readings:
    readings: Readings = {}
    for entry in entries:
        if entry["name"] == "operational":
            readings["dead"] = not entry["value"]
        elif entry["name"] in fields:
            unit = entry.get("unit") or "s"
            if unit not in SECONDS:
                raise InputError(f"{entry['name']} has the unknown unit {unit!r}")
            readings[fields[entry["name"]]] = number(entry.get("value")) * SECONDS[unit]
    return readings


@cache
def snapshots() -> dict[str, Path]:
    """Each packaged properties file by its city, found without the package's slow import."""
    spec = importlib.util.find_spec("qiskit_ibm_runtime")
    if spec is None or spec.origin is None:
        return {}
    files = Path(spec.origin).parent.glob("fake_provider/backends/*/props_*.json")
    return {file.parent.name: file for file in sorted(files, reverse=True)}


@cache
def snapshot(city: str) -> Device:
    """The device of one of `snapshots()`."""
    file = snapshots()[city]
    properties = read_json(file)
    configuration = read_json(min(file.parent.glob("conf_*.json")))
    device = from_properties(
        properties | {"backend_name": None},
        f"ibm_{city}",
        shot_time=number(configuration.get("default_rep_delay")) * 1e-6,
        dt=number(configuration.get("dt")) * 1e-9,
    )
    day = str(properties["last_update_date"])[:10]
    note = f"The calibration of {device.name} is a snapshot of {day}, not that of the run's day."
    return replace(device, notes=(note, *device.notes))
