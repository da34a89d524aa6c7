"""What a job showed about a device, beyond its calibration."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

if TYPE_CHECKING:
    from qverdict.devices.device import Coupler, Device, Qubit

# A quantity, and the qubits that it belongs to: none for the whole device.
Key: TypeAlias = tuple[str, tuple[int, ...]]


class Estimate(NamedTuple):
    """A fitted number, and the standard error that the runs alone leave it."""

    value: float
    error: float


@dataclass(frozen=True, eq=False)
class Learnt:
    """Corrections to a calibration.

    Attributes:
        calibration: The device without them.
        values: `detuning` is in radians a second. `gate_phase` is in radians at each two-qubit gate
            of a qubit, and on a pair it is what the first gains beyond that; `zz` is the same for a
            coupler, and `over_rotation` a share of each pulse. `stuck_at_0` and `stuck_at_1` are
            shares of shots. The rest are natural logarithms of factors on calibrated errors:
            `level` on all gates and waits, `flip`, `phase` and `coupler` on a part's, `readout` on
            the whole device's or a qubit's, and `tilt` on misreading a 0 and, inversely, a 1.
        runs: How many runs they come from.
        physical: The qubits are the device's. Otherwise they are those of one circuit.
    """

    calibration: Device
    values: Mapping[Key, Estimate]
    runs: int
    physical: bool = True

    @property
    def device(self) -> Device:
        """The calibration with these corrections."""
        return replace(self.calibration, learnt=self)

    def qubit(self, cal: Qubit, place: int | None) -> Qubit:
        """A qubit's calibration, corrected."""
        level, tilt = self._factor("level"), self._factor("tilt", place)
        flips, phases = (level * self._factor(name, place) for name in ("flip", "phase"))
        misreads = self._factor("readout") * self._factor("readout", place)
        dephasing = max(1 / cal.t2 - 0.5 / cal.t1, 0)
        return replace(
            cal,
            t1=cal.t1 / flips,
            t2=1 / (0.5 * flips / cal.t1 + phases * dephasing),
            gate_error=_scaled(cal.gate_error, flips),
            p1_given_0=_scaled(cal.p1_given_0, misreads * tilt),
            p0_given_1=_scaled(cal.p0_given_1, misreads / tilt),
        )

    def coupler(self, cal: Coupler, first: int | None, second: int | None) -> Coupler:
        """A coupler's calibration, corrected."""
        own = (
            1
            if first is None or second is None
            else self._factor("coupler", *sorted((first, second)))
        )
        return replace(cal, error=_scaled(cal.error, self._factor("level") * own))

    def _factor(self, name: str, *part: int | None) -> float:
        found = self.values.get((name, part)) if self.physical or not part else None  # type: ignore[arg-type]
        return math.exp(found.value) if found else 1.0


def _scaled(error: float, factor: float) -> float:
    return min(error * factor, max(error, 0.45))
