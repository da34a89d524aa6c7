"""The three idealised devices of arXiv:2605.21346."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from qverdict.devices.described import FOREVER, both_ways, grid_pairs
from qverdict.devices.device import Coupler, Device, Qubit
from qverdict.devices.load import load_device
from qverdict.errors import InputError

# The paper's time from one copy to the next, on every device.
PAPER_CYCLE = 1e-6

# One- and two-qubit infidelity, T1, T2, readout error, and idle units in nanoseconds.
_NUMBERS = {
    "A": (1e-4, 1e-2, FOREVER, 1e-3, 1e-3, (5000, 2000, 1000)),
    "B": (1e-4, 1e-3, 200e-6, 400e-6, 1e-3, (5000, 1500, 200)),
    "C": (1e-3, 1e-2, FOREVER, 20e-6, 1e-2, (1000, 250, 50)),
}


@dataclass(frozen=True, eq=False)
class Archetype(Device):
    """A device whose gates only depolarize, and whose qubits are read as soon as they finish.

    Attributes:
        idle_units: The steps, in nanoseconds, in which the paper's simulation counts a wait.
    """

    idle_units: tuple[int, ...] = ()

    def rounded(self, seconds: float) -> float:
        """A wait as the paper counts it: dropped if short, and otherwise rounded up."""
        lifetime = min(self.typical_qubit.t1, self.typical_qubit.t2)
        whole = rest = round(seconds * 1e9)
        if whole < round(lifetime * 1e6):
            return 0.0
        for unit in self.idle_units:
            rest %= unit
        return (whole - rest + math.ceil(rest / self.idle_units[-1]) * self.idle_units[-1]) * 1e-9


@lru_cache(maxsize=256)
def archetype(name: str, qubits: int) -> Archetype:
    """Device A (all-to-all), or B or C (a square grid), with exactly `qubits` sites."""
    one, two, t1, t2, misread, units = _NUMBERS[name]
    qubit, coupler = Qubit(t1, t2, one, 50e-9, misread, misread, 0.0), Coupler(two, 100e-9)
    return Archetype(
        name,
        "unknown",
        qubit,
        coupler,
        dict.fromkeys(range(qubits), qubit),
        {} if name == "A" else both_ways(grid_pairs(qubits), coupler),
        ("h", "cx"),
        PAPER_CYCLE,
        idle_units=units,
    )


def names_archetype(source: Any) -> bool:
    """Whether a device argument is A, B or C, which take whatever size they are asked for."""
    return isinstance(source, str) and source.upper() in _NUMBERS


def resolve_device(source: Any, qubits: int) -> Device:
    """A, B, C or whatever `load_device` reads, with room for `qubits` qubits of data."""
    if names_archetype(source):
        return archetype(source.upper(), qubits)
    device = load_device(source)
    if device.calibrated and qubits > len(device.qubits):
        raise InputError(
            f"the task needs {qubits} qubits, but {device.name} has {len(device.qubits)}"
        )
    return device
