"""A device described by a few numbers in a TOML file, for any technology."""

from __future__ import annotations

import difflib
import math
import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from qverdict.devices.calibration import SECONDS
from qverdict.devices.device import Coupler, Device, Qubit
from qverdict.errors import InputError
from qverdict.files import brief, decode, read_bytes, reading

MAX_QUBITS = 10_000
# A lifetime that no circuit notices. Compilers and JSON both need it to be finite.
FOREVER = 1e9

_REQUIRED = (
    "connectivity",
    "one_qubit_fidelity",
    "two_qubit_fidelity",
    "readout_error",
    "one_qubit_time",
    "two_qubit_time",
    "cycle_time",
)
_OPTIONAL = ("name", "technology", "qubits", "t1", "t2", "loss", "readout_time", "two_qubit_gate")
_ENTANGLERS = ("cx", "cz", "ecr", "rzz", "rxx")
_SHAPES = ("all-to-all", "line", "ring", "grid")


def described_device(path: Path) -> Device:
    """Read a device whose qubits are all alike. `docs/advantage.md` lists the keys.

    Raises:
        InputError: A key is missing or unknown, or a value is out of range.
    """
    with reading(path):
        table = tomllib.loads(decode(read_bytes(path)))
        if list(table) == ["device"]:
            table = table["device"]
        entries = {key.lower().replace("-", "_"): value for key, value in table.items()}
        if len(entries) < len(table):
            raise InputError("a key is given twice, in two spellings")
        return _device(entries, Path(path).stem)


def grid_pairs(qubits: int) -> list[tuple[int, int]]:
    """Neighbours on a near-square grid that is filled row by row, lower index first."""
    width = round(math.sqrt(qubits))
    across = [(site, site + 1) for site in range(qubits - 1) if (site + 1) % width]
    return across + [(site, site + width) for site in range(qubits - width)]


def both_ways(pairs: Iterable[tuple[int, int]], coupler: Coupler) -> dict[tuple[int, int], Coupler]:
    """The same coupler on each pair, in both directions."""
    return {each: coupler for pair in pairs for each in (pair, (pair[1], pair[0]))}


def _device(entries: Mapping[str, Any], stem: str) -> Device:
    known = (*_REQUIRED, *_OPTIONAL)
    for key in entries:
        if key not in known:
            close = difflib.get_close_matches(key[:80], known, n=1)
            hint = f"Did you mean {close[0]}?" if close else f"The keys are {', '.join(known)}"
            raise InputError(f"the key {brief(key)} is unknown. {hint}")
    if missing := [key for key in _REQUIRED if key not in entries]:
        raise InputError(f"it must give {', '.join(missing)}")

    qubit = _qubit(entries)
    coupler = Coupler(
        1 - _fraction(entries, "two_qubit_fidelity", 0.5, 1), _seconds(entries, "two_qubit_time")
    )
    width = entries.get("qubits")
    if width is not None and (type(width) is not int or not 1 <= width <= MAX_QUBITS):
        raise InputError(f"qubits must be from 1 to {MAX_QUBITS:,}, not {brief(width)}")
    gate = str(entries.get("two_qubit_gate", "cx")).lower()
    if gate not in _ENTANGLERS:
        raise InputError(f"two_qubit_gate must be {', '.join(_ENTANGLERS)}, not {brief(gate)}")
    if not (cycle := _seconds(entries, "cycle_time")):
        raise InputError("cycle_time must be above zero")
    return Device(
        str(entries.get("name", stem)),
        str(entries.get("technology", "unknown")),
        qubit,
        coupler,
        dict.fromkeys(range(width or 0), qubit),
        both_ways(_pairs(entries["connectivity"], width), coupler),
        ("rz", "sx", "x", gate),
        cycle,
    )


def _qubit(entries: Mapping[str, Any]) -> Qubit:
    t1 = _seconds(entries, "t1", FOREVER)
    t2 = _seconds(entries, "t2", 2 * t1)
    if not 0 < t2 <= 2 * t1:
        raise InputError(f"t2 must be above 0 and at most twice t1, not {t2:g} s with t1 {t1:g} s")
    # A lost photon or atom gives no answer, which is as good as a random one.
    loss = _fraction(entries, "loss", 0, 1)
    misread = (1 - loss) * _fraction(entries, "readout_error", 0, 0.5) + loss / 2
    error = 1 - _fraction(entries, "one_qubit_fidelity", 0.5, 1)
    pulse, readout = _seconds(entries, "one_qubit_time"), _seconds(entries, "readout_time")
    return Qubit(t1, t2, error, pulse, misread, misread, readout)


def _fraction(entries: Mapping[str, Any], key: str, lowest: float, highest: float) -> float:
    value = entries.get(key, 0.0)
    if type(value) not in (int, float) or not lowest <= value <= highest:
        raise InputError(f"{key} must be a number from {lowest} to {highest}, not {brief(value)}")
    return float(value)


def _seconds(entries: Mapping[str, Any], key: str, default: float = 0.0) -> float:
    if key not in entries:
        return default
    value = entries[key]
    pattern = r"(\d+\.?\d*(?:e[-+]?\d+)?|\.\d+) ?(\w+)"
    if isinstance(value, str) and len(value) < 40:
        match = re.fullmatch(pattern, value.strip().lower())
        if match and match[2] in SECONDS:
            value = float(match[1]) * SECONDS[match[2]]
    if type(value) not in (int, float) or not value >= 0:
        raise InputError(f'{key} must be seconds, or a time such as "50 us", not {brief(value)}')
    return min(float(value), FOREVER)


def _pairs(connectivity: Any, width: int | None) -> list[tuple[int, int]]:
    shape = re.sub("[ _]", "-", connectivity.lower()) if isinstance(connectivity, str) else None
    if shape == "all-to-all":
        return []
    if shape not in _SHAPES and not (isinstance(connectivity, list) and connectivity):
        raise InputError(
            f"connectivity must be {', '.join(_SHAPES)} or a list of pairs, "
            f"not {brief(connectivity)}"
        )
    if width is None:
        raise InputError("it must give qubits, unless connectivity is all-to-all")
    if shape == "grid":
        return grid_pairs(width)
    if shape is not None:
        closed = shape == "ring" and width > 2
        return [(site, (site + 1) % width) for site in range(width - 1 + closed)]
    for pair in connectivity:
        sites = pair if isinstance(pair, list) else []
        inside = all(type(site) is int and 0 <= site < width for site in sites)
        if not inside or len(sites) != 2 or sites[0] == sites[1]:
            raise InputError(f"{brief(pair)} is not a pair of two qubits from 0 to {width - 1}")
    return [(first, second) for first, second in connectivity]
