"""Reading a saved device."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeVar

from qverdict.devices.device import Coupler, Device, Qubit
from qverdict.devices.learnt import Estimate, Learnt
from qverdict.errors import InputError
from qverdict.storage import FORMAT_VERSION

_Part = TypeVar("_Part", Qubit, Coupler)


def restored(data: Mapping[str, Any]) -> Device:
    """The device that `Device.save` wrote.

    Raises:
        InputError: The data is damaged, or is in another version of the format.
    """
    if (version := data["format_version"]) != FORMAT_VERSION:
        raise InputError(f"a saved device needs format_version {FORMAT_VERSION}, not {version!r}")
    try:
        device = Device(
            str(data["device"]),
            str(data["technology"]),
            _part(Qubit, data["typical_qubit"]),
            _part(Coupler, data["typical_coupler"]),
            {_index(place): _part(Qubit, cal) for place, cal in data["qubits"]},
            {(_index(a), _index(b)): _part(Coupler, cal) for (a, b), cal in data["couplers"]},
            tuple(map(str, data["basis_gates"])),
            data["shot_time"] and _number("shot_time", data["shot_time"], 0, 1e18),
            data["dt"] and _number("dt", data["dt"], 0, 1e18),
            tuple(map(str, data["notes"])),
        )
        if (learnt := data["learnt"]) is None:
            return device
        values = {}
        for name, part, value, error in learnt["values"]:
            most = 1e12 if name == "detuning" else 30
            found = Estimate(_number(name, value, -most, most), _number(name, error, 1e-18, 1e18))
            values[str(name), tuple(map(_index, part))] = found
        return Learnt(device, values, int(learnt["runs"]), bool(learnt["physical"])).device
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"the saved device is damaged: {error!r}") from error


def _part(kind: type[_Part], data: Mapping[str, Any]) -> _Part:
    for name, value in data.items():
        most = 1 if "error" in name or "given" in name else 1e18
        _number(name, value, 1e-18 if name in ("t1", "t2") else 0, most)
    return kind(**data)


def _index(value: int) -> int:
    return int(_number("a qubit", value, 0, 10**6))


def _number(name: str, value: float, least: float, most: float) -> float:
    if not least <= value <= most:
        raise ValueError(f"{name} is {value}")
    return value
