"""Qiskit's backends and their `Target`s, read as calibrations."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any
from weakref import WeakKeyDictionary

from qiskit.transpiler import Target

from qverdict.devices.calibration import ENTANGLERS, Readings, calibrated_device, number
from qverdict.devices.device import Device
from qverdict.devices.generic import family_of, generic_device, stand_in

_PULSES = ("sx", "r", "prx", "rx", "u2", "gpi2", "x", "u", "u3", "h")
_Rows = tuple[tuple[Any, float | None, float | None], ...]
_MISREAD: WeakKeyDictionary[Any, tuple[Target, _Rows]] = WeakKeyDictionary()


def from_backend(backend: Any) -> Device:
    """The device of a `BackendV2`: its target, with what IBM's backends state beside that."""
    configuration = backend.configuration() if hasattr(backend, "configuration") else None
    shot_time = getattr(configuration, "default_rep_delay", None)
    target = backend.target
    # Properties are slow to build, and a backend that refreshes them also replaces its target.
    known = _MISREAD.get(backend) if hasattr(backend, "properties") else (target, ())
    if known is None or known[0] is not target:
        known = _MISREAD[backend] = target, _misread(backend)
    name = re.sub(r"^aer_simulator_from\((.*)\)$", r"\1", backend.name)
    return from_target(target, name, shot_time, known[1])


def _misread(backend: Any) -> _Rows:
    properties: Any = backend.properties() if callable(backend.properties) else None
    qubits = (properties.qubit_property(k) for k in range(len(getattr(properties, "qubits", ()))))
    return tuple(
        (index, known["prob_meas1_prep0"][0], known["prob_meas0_prep1"][0])
        for index, known in enumerate(qubits)
        if "prob_meas1_prep0" in known and "prob_meas0_prep1" in known
    )


def from_target(
    target: Target, name: str, shot_time: float | None = None, misread: _Rows = ()
) -> Device:
    """The device that a `Target` describes.

    A target can be changed in place, so its numbers are read on every call. Equal numbers give the
    same `Device`, which keeps what was compiled for it. `misread` has each qubit's P(1|0) and
    P(0|1), of which a target holds only the mean.
    """
    sizes = {
        gate: operation.num_qubits
        for gate in target.operation_names
        if not isinstance(operation := target.operation_from_name(gate), type)
    }
    pulse = next((gate for gate in _PULSES if gate in sizes), None)
    entanglers = [gate for gate in ENTANGLERS if gate in sizes]
    entanglers += sorted(g for g, size in sizes.items() if size == 2 and g not in ENTANGLERS)

    def rows(*gates: str | None) -> _Rows:
        return tuple(
            (on, *((None, None) if each is None else (each.error, each.duration)))
            for gate in gates
            if gate in sizes
            for on, each in target[gate].items()
            if on is not None
        )

    decay = tuple(
        (getattr(each, "t1", None), getattr(each, "t2", None))
        for each in target.qubit_properties or ()
    )
    basis = (*(gate for gate in ("rz", *_PULSES) if gate in sizes), *entanglers)
    tables = rows(pulse), rows("measure"), rows(*reversed(entanglers)), misread
    return _from_rows(name, target.num_qubits or 0, decay, *tables, basis, shot_time, target.dt)


@lru_cache(maxsize=32)
def _from_rows(
    name: str,
    width: int,
    decay: tuple[tuple[float | None, float | None], ...],
    pulses: _Rows,
    readouts: _Rows,
    pairs: _Rows,
    misread: _Rows,
    basis: tuple[str, ...],
    shot_time: float | None,
    dt: float | None,
) -> Device:
    if not any(error is not None for _, error, _ in pulses + readouts + pairs):
        return stand_in(name)
    qubits: dict[int, Readings] = {index: {} for index in range(width)}
    lifetimes = tuple(((index,), t1, t2) for index, (t1, t2) in enumerate(decay))
    for table, fields in (
        (lifetimes, ("t1", "t2")),
        (pulses, ("gate_error", "gate_time")),
        (readouts, ("readout_error", "readout_time")),
    ):
        for (index,), readings in _reported(table, fields).items():
            qubits[index] |= readings
    for index, up, down in misread:
        # The target has the last word on the mean, since it is what a user edits.
        mean = qubits.get(index, {}).get("readout_error")
        if mean is not None and (total := number(up) + number(down)) > 0:
            share = number(up) / total
            qubits[index] |= {"p1_given_0": 2 * mean * share, "p0_given_1": 2 * mean * (1 - share)}
    family = family_of(name)
    if family.technology == "unknown" and "sx" in basis:
        family = generic_device("superconducting")
    if not any(qubits.values()):
        qubits = {index: {"t1": family.typical_qubit.t1} for index in qubits}
    couplers = _reported(pairs, ("error", "time"))
    return calibrated_device(
        name, family, qubits, couplers, basis_gates=basis, shot_time=shot_time, dt=dt
    )


def _reported(rows: _Rows, fields: tuple[str, str]) -> dict[Any, Readings]:
    """Readings by place, without a column that is blank throughout."""
    columns = [(f, k) for k, f in enumerate(fields, 1) if any(row[k] is not None for row in rows)]
    return {row[0]: {field: row[k] for field, k in columns} for row in rows}
