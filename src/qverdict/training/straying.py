"""Devices that stray from their calibration, as real ones do."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from qverdict.arrays import Complexes
from qverdict.circuit.program import Op, Program
from qverdict.devices.channels import pauli_basis
from qverdict.devices.device import Qubit
from qverdict.simulation.noise import VIRTUAL, NoisyProgram, OpNoise

BAD_PART_CHANCE = 0.06

# Standard deviations at severity 1, in radians unless a unit is named. They grow as its square.
_OVERROTATION = 0.025  # A fraction of the gate's own angle.
_GATE_PHASE = 0.16
_GATE_ZZ = 0.11
_GATE_OTHER = 0.015
_DETUNING_HZ = {"superconducting": 25e3, "trapped-ion": 1.5}
_IDLE_ZZ_HZ = 4e3
# Idle phases below this are left out, because each is one more gate to simulate.
_SMALLEST_ZZ = 0.03
# The 16 two-qubit Paulis start II, XI, YI, ZI; IZ is number 12 and ZZ the last.
_GATE_ERRORS = np.array([0, *[_GATE_OTHER] * 15])
_GATE_ERRORS[[3, 12, 15]] = _GATE_PHASE, _GATE_PHASE, _GATE_ZZ


def stray(noisy: NoisyProgram, rng: Generator, severity: float) -> NoisyProgram:
    """The program as a device that has left its calibration runs it.

    Error rates and lifetimes drift together and part by part, readout grows more asymmetric, and
    now and then one qubit or coupler is far worse. Coherent errors, which no calibration reports,
    are added: over-rotation, a fixed error on each coupler, detuning and idle ZZ.

    Args:
        noisy: The program under the calibration.
        rng: The source of this device's faults.
        severity: From 0, a little drift and no coherent error, to 1, a poor day on real hardware.
    """
    width = noisy.program.width
    common = math.exp(rng.normal(0.6 * severity, 0.15 + 0.15 * severity))

    def drift(*shape: int) -> np.ndarray:
        return common * np.exp(rng.normal(0, 0.2 + 0.4 * severity, shape))

    factors, gate_factors = drift(width, 4), drift(width, width)
    if rng.random() < BAD_PART_CHANCE:
        qubit, part, factor = rng.integers(width), rng.integers(5), rng.uniform(4, 10)
        pairs = [sorted(op.qubits) for op in noisy.program.ops if _entangles(op)]
        if part == 4 and pairs:
            gate_factors[tuple(pairs[rng.integers(len(pairs))])] *= factor
        else:
            factors[qubit, part % 4] *= factor
    qubits = tuple(_drifted(cal, *row) for cal, row in zip(noisy.qubits, factors, strict=True))
    coherent = _CoherentErrors(noisy, rng, severity**2)
    ops: list[Op] = []
    noise: list[OpNoise] = []
    for op, each in zip(noisy.program.ops, noisy.noise, strict=True):
        if each.depolarizing:
            factor = gate_factors[min(op.qubits), max(op.qubits)]
            each = each._replace(depolarizing=min(each.depolarizing * factor, 1.0))
        if op.matrix is not None and op.name not in VIRTUAL:
            for idle in coherent.idle_couplings(op, each):
                ops.append(idle)
                noise.append(OpNoise((0.0, 0.0)))
        ops.append(op if op.matrix is None else op._replace(matrix=coherent.gate(op, each)))
        noise.append(each)
    program = Program(tuple(ops), noisy.program.qubits, noisy.program.outputs)
    return replace(noisy, program=program, noise=tuple(noise), qubits=qubits)


def _entangles(op: Op) -> bool:
    return op.matrix is not None and len(op.qubits) == 2


def _drifted(cal: Qubit, decay: float, dephasing: float, up: float, down: float) -> Qubit:
    t1 = cal.t1 / decay
    return replace(
        cal,
        t1=t1,
        t2=min(cal.t2 / dephasing, 2 * t1),
        p1_given_0=min(cal.p1_given_0 * up, max(cal.p1_given_0, 0.25)),
        p0_given_1=min(cal.p0_given_1 * down, max(cal.p0_given_1, 0.3)),
    )


class _CoherentErrors:
    """One device's coherent errors, which repeat at every use of a qubit or coupler."""

    def __init__(self, noisy: NoisyProgram, rng: Generator, severity: float) -> None:
        width, ions = noisy.program.width, noisy.device.technology == "trapped-ion"
        hertz = _DETUNING_HZ["trapped-ion" if ions else "superconducting"]
        # A slow device is tuned more finely, or it could not run a circuit at all.
        pace = 1.0 if ions else min(1.0, 150e-9 / noisy.device.typical_coupler.time)
        self._detuning = math.tau * hertz * pace * severity * rng.normal(size=width)
        self._overrotation = _OVERROTATION * severity * rng.normal(size=width)
        pairs = sorted(
            {frozenset(op.qubits) for op in noisy.program.ops if _entangles(op)}, key=sorted
        )
        # A better gate leaves less room for a coherent error.
        size = severity * min(1.0, math.sqrt(noisy.device.typical_coupler.error / 3e-3))
        self._gate_errors = {
            pair: _rotation(size * _GATE_ERRORS * rng.normal(size=16)) for pair in pairs
        }
        self._neighbours: list[list[tuple[int, float]]] = [[] for _ in range(width)]
        for first, second in [] if ions else map(sorted, pairs):
            rate = math.tau * _IDLE_ZZ_HZ * severity * abs(rng.normal())
            self._neighbours[first].append((second, rate))
            self._neighbours[second].append((first, rate))

    def gate(self, op: Op, noise: OpNoise) -> Complexes:
        """The gate as it acts, with the phases that its qubits gathered while they waited."""
        assert op.matrix is not None
        matrix = op.matrix
        if len(op.qubits) == 2:
            matrix = self._gate_errors[frozenset(op.qubits)] @ matrix
        elif len(op.qubits) == 1 and op.name not in VIRTUAL:
            matrix = _overrotated(matrix, self._overrotation[op.qubits[0]])
        if noise.duration or any(noise.waits):
            phases = np.zeros(1)
            for qubit, wait in zip(op.qubits, noise.waits, strict=True):
                turned = self._detuning[qubit] * (wait + noise.duration)
                phases = np.concatenate([phases, phases + turned])
            matrix = matrix * np.exp(1j * phases)
        return matrix

    def idle_couplings(self, op: Op, noise: OpNoise) -> list[Op]:
        """The ZZ rotations that this gate's qubits gathered with their neighbours."""
        turns = [
            ((qubit, other), rate * wait / 2)
            for qubit, wait in zip(op.qubits, noise.waits, strict=True)
            for other, rate in self._neighbours[qubit]
        ]
        return [
            Op("rzz", pair, op.source, np.diag(np.exp(0.5j * turn * np.array([-1, 1, 1, -1]))))
            for pair, turn in turns
            if turn > _SMALLEST_ZZ
        ]


def _rotation(angles: np.ndarray) -> Complexes:
    """`exp(-i/2 sum_P angle_P P)` over the two-qubit Paulis."""
    values, vectors = np.linalg.eigh(np.tensordot(angles, pauli_basis(2), 1))
    rotation: Complexes = (vectors * np.exp(-0.5j * values)) @ vectors.conj().T
    return rotation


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
