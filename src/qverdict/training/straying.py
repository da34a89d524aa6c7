"""Devices that stray from their calibration, as real ones do."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import pairwise

import numpy as np
from numpy.random import Generator
from scipy.linalg import expm

from qverdict.arrays import Complexes, Floats
from qverdict.circuit.program import Op
from qverdict.devices.channels import pauli_basis
from qverdict.devices.device import Device, Qubit
from qverdict.simulation.noise import VIRTUAL, NoisyProgram, OpNoise
from qverdict.training.cases import pick

# The range of each large fault's size. The first two are as fitted to published runs on a Heron.
LARGE_PARTS = {
    "detuning": (0.6, 1.6),  # Radians a microsecond.
    "gate phase": (0.3, 0.6),  # Radians on one qubit, at each of its two-qubit gates.
    "ZZ": (0.25, 0.6),  # Radians at each gate of one coupler, and in each idle microsecond.
    "over-rotation": (0.08, 0.25),  # A fraction of the gate's angle.
    "stuck readout": (0.9, 1.0),  # How often one of the two values is misread.
    "random readout": (0.4, 0.5),
    "failed reset": (0.1, 0.5),  # How often the qubit starts in 1.
    "short T1": (70, 300),  # In two-qubit gate times: 5 to 20 microseconds on a Heron.
}
# One rate of one part is 4 to 10 times its calibration's this often.
_WORN_CHANCE = 0.06
_WORN = ("decay", "dephasing", "reads 1", "reads 0", "coupler")

# Standard deviations at severity 1, in radians unless a unit is named. They grow as its square.
_OVERROTATION = 0.025
_DETUNING_HZ, _ION_DETUNING_HZ, _IDLE_ZZ_HZ = 25e3, 1.5, 4e3
# The 16 two-qubit Paulis start II, XI, YI, ZI; IZ is number 12 and ZZ the last.
_GATE_ERRORS = np.array([0, *[0.015] * 15])
_GATE_ERRORS[[3, 12, 15]] = 0.16, 0.16, 0.11
# Idle phases below this are left out, because each is one more gate to simulate.
_SMALLEST_ZZ = 0.03


@dataclass(frozen=True)
class Straying:
    """One device's faults. They stay with its physical parts, in any number of circuits.

    Rates and lifetimes drift together and part by part. Coherent errors, which no calibration
    reports, are added: over-rotation, a fixed error on each coupler, detuning and idle ZZ.

    Attributes:
        seed: Fixes the small faults of every qubit and coupler.
        severity: From 0, a little drift and no coherent error, to 1, a poor day on real hardware.
        part: What is far worse than the rest, if anything is.
        where: Its physical qubit, then the other end of its coupler.
        size: Its size, with a random sign.
        others: Further faults, each as its `part`, `where` and `size`.
    """

    seed: int
    severity: float
    part: str = ""
    where: tuple[int, int] = (0, 0)
    size: float = 0.0
    others: tuple[tuple[str, tuple[int, int], float], ...] = ()

    @classmethod
    def drawn(
        cls, device: Device, places: Sequence[int], rng: Generator, severity: float, large: float
    ) -> Straying:
        """Random faults. With chance `large`, one of `places` has one of `LARGE_PARTS`."""
        part, sizes = pick(rng, _WORN) * (rng.random() < _WORN_CHANCE), (4.0, 10.0)
        if rng.random() < large:
            absent = ("detuning", "ZZ") if device.technology == "trapped-ion" else ()
            sizes = LARGE_PARTS[part := pick(rng, [p for p in LARGE_PARTS if p not in absent])]
        pairs = [pair for pair in device.couplers if pair[0] in places and pair[1] in places]
        first, second = rng.permutation(pick(rng, pairs or [*pairwise(places)] or [(0, 0)]))
        size = pick(rng, (-1, 1)) * rng.uniform(*sizes)
        return cls(int(rng.integers(2**62)), severity, part, (int(first), int(second)), size)

    def applied(self, noisy: NoisyProgram) -> NoisyProgram:
        """The program, given under the calibration, as this device runs it."""
        device, places = noisy.device, [place or 0 for place in noisy.places]
        cals, detunings, stretches = zip(
            *map(partial(self._qubit, device), places, noisy.qubits), strict=True
        )
        coupler = cache(lambda a, b: self._coupler(device, places[a], places[b]))
        pairs = {tuple(sorted(op.qubits)) for op in noisy.program.ops if op.matrix is not None}
        neighbours: list[list[int]] = [[] for _ in places]
        for first, second in sorted(pair for pair in pairs if len(pair) == 2):
            neighbours[first].append(second)
            neighbours[second].append(first)
        gate_drifts = [self._draws(place, place)[0][0] for place in places]
        unreset = [2 * abs(self._size("failed reset", place)) for place in places]
        steps = [
            (Op("unprepared", (qubit,), -1, np.eye(2, dtype=complex)), OpNoise((0.0,), chance))
            for qubit, chance in enumerate(unreset)
            if chance
        ]
        for op, noise in zip(noisy.program.ops, noisy.noise, strict=True):
            if op.name == "barrier" or not op.qubits:
                steps.append((op, noise))
                continue
            first, matrix, drift = op.qubits[0], op.matrix, gate_drifts[op.qubits[0]]
            if matrix is not None and op.name not in VIRTUAL:
                for qubit, wait in zip(op.qubits, noise.waits, strict=True):
                    for other in neighbours[qubit]:
                        if (turn := coupler(qubit, other)[2] * wait / 2) > _SMALLEST_ZZ:
                            zz = np.diag(np.exp(0.5j * turn * np.array([-1, 1, 1, -1])))
                            steps.append((Op("rzz", (qubit, other), -1, zz), OpNoise((0.0, 0.0))))
                if len(op.qubits) == 2:
                    drift, error, _ = coupler(*op.qubits)
                    matrix = error @ matrix
                elif len(op.qubits) == 1:
                    matrix = _overrotated(matrix, stretches[first])
            if matrix is not None and (noise.duration or any(noise.waits)):
                phases = np.zeros(1)
                for qubit, wait in zip(op.qubits, noise.waits, strict=True):
                    phases = np.append(phases, phases + detunings[qubit] * (wait + noise.duration))
                matrix = matrix * np.exp(1j * phases)
            chance = min(noise.depolarizing * drift + unreset[first] * (op.name == "reset"), 1.0)
            steps.append((op._replace(matrix=matrix), noise._replace(depolarizing=chance)))
        ops, noises = zip(*steps, strict=True)
        return replace(noisy, program=replace(noisy.program, ops=ops), noise=noises, qubits=cals)

    def _size(self, part: str, *places: int) -> float:
        for kind, where, size in ((self.part, self.where, self.size), *self.others):
            if kind == part and set(places) == set(where[: len(places)]):
                return size
        return 0.0

    def _draws(self, *places: int) -> tuple[Floats, Floats]:
        """A part's four factors of drift, and 17 normal numbers for its coherent errors."""
        level = self.severity
        common = np.random.default_rng(self.seed).normal(0.6 * level, 0.15 + 0.15 * level)
        normal = np.random.default_rng([self.seed, len(places), *sorted(places)]).normal(size=21)
        return np.exp(common + (0.2 + 0.4 * level) * normal[:4]), level**2 * normal[4:]

    def _qubit(self, device: Device, place: int, cal: Qubit) -> tuple[Qubit, float, float]:
        """A qubit's true calibration, its detuning in radians a second, and its over-rotation."""
        drift, normal = self._draws(place)
        decay, dephasing, up, down = drift * [abs(self._size(p, place)) or 1 for p in _WORN[:4]]
        gate_time = device.typical_coupler.time
        t1 = abs(self._size("short T1", place)) * gate_time or cal.t1 / decay
        up = min(cal.p1_given_0 * up, max(cal.p1_given_0, 0.25))
        down = min(cal.p0_given_1 * down, max(cal.p0_given_1, 0.3))
        if stuck := self._size("stuck readout", place):
            up, down = (stuck, 0.0) if stuck > 0 else (0.0, -stuck)
        if coin := abs(self._size("random readout", place)):
            up = down = coin
        # A slow device is tuned more finely, or it could not run a circuit at all.
        hertz = _DETUNING_HZ * min(1.0, 150e-9 / gate_time)
        hertz = _ION_DETUNING_HZ if device.technology == "trapped-ion" else hertz
        return (
            replace(cal, t1=t1, t2=min(cal.t2 / dephasing, 2 * t1), p1_given_0=up, p0_given_1=down),
            math.tau * hertz * normal[0] + 1e6 * self._size("detuning", place),
            _OVERROTATION * normal[1] + self._size("over-rotation", place),
        )

    def _coupler(self, device: Device, first: int, second: int) -> tuple[float, Complexes, float]:
        """A coupler's drift, each gate's unitary error, and its idle ZZ in radians a second."""
        drift, normal = self._draws(first, second)
        # A better gate leaves less room for a coherent error.
        angles = min(1.0, (device.typical_coupler.error / 3e-3) ** 0.5) * _GATE_ERRORS * normal[:16]
        angles = angles if first < second else angles.reshape(4, 4).T.ravel()
        zz = self._size("ZZ", first, second)
        angles[[3, 12, 15]] += self._size("gate phase", first), self._size("gate phase", second), zz
        idle = math.tau * _IDLE_ZZ_HZ * abs(normal[16]) + 1e6 * abs(zz)
        return (
            drift[0] * (abs(self._size("coupler", first, second)) or 1),
            expm(-0.5j * np.tensordot(angles, pauli_basis(2), 1)),
            idle * (device.technology != "trapped-ion"),
        )


def _overrotated(matrix: Complexes, fraction: float) -> Complexes:
    """A one-qubit gate that turns further about its own axis."""
    (a, b), (c, d) = matrix.tolist()
    special = matrix / complex(a * d - b * c) ** 0.5
    cosine = (special[0, 0] + special[1, 1]).real / 2
    half = math.acos(min(abs(cosine), 1.0))
    if half < 1e-6:
        return matrix
    # A rotation's powers lie on the great circle through the identity and itself.
    along = math.copysign(math.sin(half * (1 + fraction)) / math.sin(half), cosine)
    return np.asarray(along * special - math.sin(half * fraction) / math.sin(half) * np.eye(2))
