"""Devices that stand for a technology, with round numbers near its makers' published medians."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import lru_cache

from qverdict.devices.device import Coupler, Device, Qubit
from qverdict.errors import InputError

_US, _NS = 1e-6, 1e-9
_SC, _ION = "superconducting", "trapped-ion"


def _generic(
    name: str, technology: str, qubit: Qubit, coupler: Coupler, gates: str, shot_time: float | None
) -> Device:
    basis = tuple(gates.split())
    return Device(name, technology, qubit, coupler, basis_gates=basis, shot_time=shot_time)


# Qubit(T1, T2, pulse error, pulse time, P(1|0), P(0|1), readout time), Coupler(error, time).
_FAMILIES = {
    "unknown": _generic(
        "generic device",
        "unknown",
        Qubit(150 * _US, 100 * _US, 5e-4, 40 * _NS, 0.012, 0.022, 1.5 * _US),
        Coupler(7e-3, 150 * _NS),
        "rz sx x cz",
        None,
    ),
    "superconducting": _generic(
        "generic superconducting device",
        _SC,
        Qubit(150 * _US, 100 * _US, 5e-4, 40 * _NS, 0.012, 0.022, 1.5 * _US),
        Coupler(7e-3, 150 * _NS),
        "rz sx x cz",
        250 * _US,
    ),
    "heron": _generic(
        "generic IBM Heron",
        _SC,
        Qubit(180 * _US, 120 * _US, 3e-4, 32 * _NS, 0.008, 0.016, 2 * _US),
        Coupler(3.5e-3, 68 * _NS),
        "rz sx x cz",
        250 * _US,
    ),
    "eagle": _generic(
        "generic IBM Eagle",
        _SC,
        Qubit(240 * _US, 140 * _US, 2.7e-4, 60 * _NS, 0.016, 0.02, 1.3 * _US),
        Coupler(8e-3, 600 * _NS),
        "rz sx x ecr",
        250 * _US,
    ),
    "iqm": _generic(
        "generic IQM device",
        _SC,
        Qubit(38 * _US, 9 * _US, 1.2e-3, 20 * _NS, 0.012, 0.025, 0.5 * _US),
        Coupler(8e-3, 40 * _NS),
        "rz r cz",
        400 * _US,
    ),
    "rigetti": _generic(
        "generic Rigetti device",
        _SC,
        Qubit(30 * _US, 20 * _US, 1.5e-3, 40 * _NS, 0.025, 0.05, 1.5 * _US),
        Coupler(1.2e-2, 72 * _NS),
        "rz rx cz iswap",
        200 * _US,
    ),
    "trapped-ion": _generic(
        "generic trapped-ion device",
        _ION,
        Qubit(100.0, 1.0, 2e-4, 50 * _US, 0.003, 0.005, 200 * _US),
        Coupler(5e-3, 400 * _US),
        "rz r rxx rzz",
        0.02,
    ),
    # A gate's time includes moving and cooling the ions, which is when memory errors arise.
    "quantinuum": _generic(
        "generic Quantinuum device",
        _ION,
        Qubit(1000.0, 10.0, 3e-5, 10 * _US, 0.001, 0.004, 500 * _US),
        Coupler(1.5e-3, 2000 * _US),
        "rz r rzz",
        0.2,
    ),
    "ionq": _generic(
        "generic IonQ device",
        _ION,
        Qubit(100.0, 1.0, 3e-4, 130 * _US, 0.004, 0.006, 200 * _US),
        Coupler(8e-3, 700 * _US),
        "rz r rxx rzz",
        0.02,
    ),
    "aqt": _generic(
        "generic AQT device",
        _ION,
        Qubit(1.17, 0.3, 4e-4, 30 * _US, 0.002, 0.003, 1500 * _US),
        Coupler(1.3e-2, 300 * _US),
        "rz r rxx",
        0.025,
    ),
}
TECHNOLOGIES = tuple(_FAMILIES)

_ALIASES = {"generic": "unknown", "ibm": "heron", "ion": "trapped-ion", "ion-trap": "trapped-ion"}
_MACHINES = {
    "eagle": r"eagle|ibm-(rensselaer|nazca|cleveland|yonsei)",
    "heron": r"heron|ibmq?",
    "iqm": r"iqm|garnet|emerald|sirius",
    "rigetti": r"rigetti|ankaa|aspen|cepheus",
    "quantinuum": r"quantinuum|h[12]-\de?|reimei|helios",
    "ionq": r"ionq|aria|forte|harmony|tempo",
    "aqt": r"aqt|ibex|marmot",
    "superconducting": r"oqc|google|sycamore|willow",
}


def technology_named(name: str) -> str | None:
    """The entry of `TECHNOLOGIES` that a name such as `Trapped ions` or `IBM Eagle` spells."""
    key = re.sub(r"^ibm-(?=heron$|eagle$)|(?<=ion)s$", "", _dashed(name))
    key = _ALIASES.get(key, key)
    return key if key in _FAMILIES else None


def generic_device(technology: str = "unknown") -> Device:
    """A device of any width, with all-to-all coupling and numbers typical of a technology.

    Raises:
        InputError: `technology` is not one of `TECHNOLOGIES`.
    """
    if (key := technology_named(technology)) is None:
        raise InputError(f"technology must be one of {', '.join(TECHNOLOGIES)}, not {technology!r}")
    return _FAMILIES[key]


def family_of(name: str) -> Device:
    """The generic device of the maker that a machine's name suggests."""
    for key, pattern in _MACHINES.items():
        if re.search(rf"\b({pattern})\b", _dashed(name)):
            return _FAMILIES[key]
    return _FAMILIES["unknown"]


@lru_cache(maxsize=64)
def stand_in(name: str) -> Device:
    """Generic noise for a machine without a calibration, under its own name and with a note."""
    family = family_of(name)
    note = f"There is no calibration for {name}, so the noise of a {family.name} is assumed."
    return replace(family, name=name, notes=(note,))


def _dashed(name: str) -> str:
    return re.sub(r"[\s_]+", "-", name.strip().lower())
