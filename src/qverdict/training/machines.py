"""The simulated machines that labelled cases run on, and how a user would compile for them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.random import Generator
from qiskit import QuantumCircuit
from qiskit.transpiler import generate_preset_pass_manager

from qverdict.arrays import Floats
from qverdict.circuit.lowering import lower
from qverdict.devices.device import Device
from qverdict.devices.load import load_device
from qverdict.simulation.density import noisy_probabilities
from qverdict.simulation.noise import NoisyProgram, schedule
from qverdict.training.aer import aer_probabilities
from qverdict.training.bugs import pick
from qverdict.training.straying import stray

# Each device's share of the cases.
DEVICES = {
    "ibm_fez": 0.2,
    "ibm_marrakesh": 0.15,
    "ibm_torino": 0.15,
    "ibm_sherbrooke": 0.08,
    "ibm_brisbane": 0.08,
    "iqm": 0.12,
    "quantinuum": 0.12,
    "ionq": 0.1,
}


@dataclass(frozen=True, eq=False)
class Machine:
    """A device, some of its qubits and a compiler that puts circuits on them.

    Attributes:
        device: The calibration.
        layout: The physical place of each logical qubit, or `None` on a generic device.
        compiler: A Qiskit pass manager.
    """

    device: Device
    layout: tuple[int, ...] | None
    compiler: Any

    def scheduled(self, compiled: QuantumCircuit) -> NoisyProgram:
        """A compiled circuit with the calibration's noise."""
        program = lower(compiled)
        return schedule(program, self.device, program.qubits, as_run=True)

    def counts(
        self,
        compiled: QuantumCircuit,
        rng: Generator,
        *,
        shots: int,
        severity: float | None,
        engine: str,
    ) -> dict[str, int]:
        """Run a compiled circuit.

        Args:
            compiled: The circuit.
            rng: The source of the device's faults and of the shots.
            shots: How often to run it.
            severity: How far the device strays, or `None` to keep to the calibration.
            engine: `aer`, or this package's own and faster `density`.
        """
        noisy = self.scheduled(compiled)
        if severity is not None:
            noisy = stray(noisy, rng, severity)
        output = {"aer": aer_probabilities, "density": noisy_probabilities}[engine](noisy)
        return sample_counts(output, noisy.program.outputs, compiled.num_clbits, shots, rng)


def random_device(rng: Generator) -> Device:
    """One of `DEVICES`."""
    return load_device(str(rng.choice(list(DEVICES), p=list(DEVICES.values()))))


def machine_for(device: Device, width: int, rng: Generator, *, level: int = 1) -> Machine:
    """A machine on connected, working qubits: the best of a few random regions."""
    layout = None
    if device.calibrated:
        regions = [_region(device, width, rng) for _ in range(rng.integers(3, 13))]
        layout = min(regions, key=lambda region: _cost(device, region))
    compiler = generate_preset_pass_manager(
        optimization_level=level,
        target=device.target,
        initial_layout=None if layout is None else list(layout),
        seed_transpiler=int(rng.integers(2**31)),
    )
    return Machine(device, layout, compiler)


def sample_counts(
    probabilities: Floats, outputs: tuple[int, ...], num_clbits: int, shots: int, rng: Generator
) -> dict[str, int]:
    """Counts in Qiskit's form, for a distribution over the classical bits `outputs`."""
    histogram = rng.multinomial(shots, probabilities)
    seen = np.flatnonzero(histogram)
    values = (seen[:, None] >> np.arange(len(outputs)) & 1) @ (1 << np.array(outputs))
    return {
        f"{value:0{num_clbits}b}": int(n) for value, n in zip(values, histogram[seen], strict=True)
    }


@cache
def _neighbours(device: Device) -> dict[int, list[int]]:
    if not device.couplers:
        return {q: [other for other in device.qubits if other != q] for q in device.qubits}
    found: dict[int, list[int]] = {}
    for first, second in sorted({(min(pair), max(pair)) for pair in device.couplers}):
        found.setdefault(first, []).append(second)
        found.setdefault(second, []).append(first)
    return found


def _region(device: Device, width: int, rng: Generator) -> tuple[int, ...]:
    """A random path through the device, which branches only where it cannot go on."""
    neighbours = _neighbours(device)
    region = [pick(rng, list(neighbours))]
    while len(region) < width:
        reachable = ([q for q in neighbours[end] if q not in region] for end in reversed(region))
        free = next(filter(None, reachable), [q for q in device.qubits if q not in region])
        region.append(pick(rng, free))
    return tuple(region)


def _cost(device: Device, region: tuple[int, ...]) -> float:
    qubits = [device.qubit(place) for place in region]
    couplers = [device.coupler(*pair) for pair in pairwise(region)]
    return sum(q.p1_given_0 + q.p0_given_1 + q.suspect for q in qubits) + sum(
        4 * coupler.error + coupler.suspect for coupler in couplers
    )
