"""The simulated machines that labelled cases run on, and how a user would compile for them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import pairwise

import numpy as np
from numpy.random import Generator
from qiskit import QuantumCircuit
from qiskit.transpiler import PassManager, generate_preset_pass_manager

from qverdict.arrays import Bits
from qverdict.circuit.lowering import lower
from qverdict.devices.device import Device
from qverdict.devices.load import load_device
from qverdict.simulation.density import noisy_probabilities
from qverdict.simulation.noise import NoisyProgram, schedule
from qverdict.training.aer import aer_probabilities
from qverdict.training.cases import pick
from qverdict.training.sampling import NARROW, tabled, wide_shots
from qverdict.training.straying import LARGE_PARTS, Straying

# Each device's share of the cases.
HERONS = {"ibm_fez": 0.2, "ibm_marrakesh": 0.15, "ibm_torino": 0.15}
DEVICES = HERONS | {"ibm_sherbrooke": 0.08, "ibm_brisbane": 0.08}
DEVICES |= {"iqm": 0.12, "quantinuum": 0.12, "ionq": 0.1}


@dataclass(frozen=True, eq=False)
class Machine:
    """A device, some of its qubits, a compiler and faults, for any number of circuits.

    Attributes:
        device: The calibration.
        places: The physical place of each logical qubit.
        level: The compiler's optimisation level.
        seed: The compiler's seed.
        straying: How the device differs from its calibration, if it does.
        aer: Whether narrow circuits run in Aer, rather than in this package's faster simulator.
    """

    device: Device
    places: tuple[int, ...]
    level: int = 1
    seed: int = 0
    straying: Straying | None = None
    aer: bool = True

    @property
    def layout(self) -> tuple[int, ...] | None:
        """The places, unless the device is generic."""
        return self.places if self.device.calibrated else None

    @property
    def groups(self) -> tuple[str, ...]:
        """Its large fault, or else how far it strays, in words."""
        if self.straying is None:
            return ()
        if self.straying.part in LARGE_PARTS:
            return (self.straying.part,)
        return ("straying over 0.5" if self.straying.severity > 0.5 else "straying up to 0.5",)

    def strayed(self, rng: Generator, severity: float, large: float = 0.0) -> Machine:
        """This machine with random faults, as `Straying.drawn` gives them."""
        return replace(
            self, straying=Straying.drawn(self.device, self.places, rng, severity, large)
        )

    def compile(self, circuit: QuantumCircuit) -> QuantumCircuit:
        """The circuit on these qubits or, for a probe, on those that it asks for."""
        layout = tuple(circuit.metadata.get("layout") or self.layout or ())
        return _compiler(self.device, layout, self.level, self.seed).run(circuit)

    def noisy(self, circuit: QuantumCircuit, *, placed: bool = True) -> NoisyProgram:
        """A circuit with its true noise. Unless it is `placed`, it runs as written on `places`."""
        program = lower(circuit)
        places = program.qubits if placed else [self.places[qubit] for qubit in program.qubits]
        noisy = schedule(program, self.device, places, as_run=True)
        return self.straying.applied(noisy) if self.straying else noisy

    def counts(
        self, circuit: QuantumCircuit, shots: int, rng: Generator, *, placed: bool = True
    ) -> dict[str, int]:
        """Run a circuit, which is taken as by `noisy`."""
        noisy = self.noisy(circuit, placed=placed)
        if noisy.program.width > NARROW:
            rows = wide_shots(lower(circuit), noisy, shots, rng)
        else:
            table = (aer_probabilities if self.aer else noisy_probabilities)(noisy)
            rows = tabled(table).sample(shots, rng)
        return as_counts(rows, noisy.program.outputs, circuit.num_clbits)


def as_counts(rows: Bits, outputs: Sequence[int], num_clbits: int) -> dict[str, int]:
    """Counts in Qiskit's form, from rows of the classical bits `outputs`."""
    text = np.full((len(rows), num_clbits), ord("0"), np.uint8)
    text[:, [~bit for bit in outputs]] += rows
    seen = Counter(text.view(f"S{num_clbits}").ravel().tolist())
    return {key.decode(): count for key, count in sorted(seen.items())}


def random_device(rng: Generator, shares: dict[str, float] = DEVICES) -> Device:
    """One of the named devices."""
    chances = np.array(list(shares.values()))
    return load_device(str(rng.choice(list(shares), p=chances / chances.sum())))


def machine_for(device: Device, width: int, rng: Generator, *, level: int = 1) -> Machine:
    """A machine on connected, working qubits: the best of a few random regions."""
    places = tuple(range(width))
    if device.calibrated:
        regions = [_region(device, width, rng) for _ in range(rng.integers(3, 13))]
        places = min(regions, key=lambda region: _cost(device, region))
    return Machine(device, places, level, int(rng.integers(2**31)))


@lru_cache(maxsize=16)
def _compiler(device: Device, layout: tuple[int, ...], level: int, seed: int) -> PassManager:
    return generate_preset_pass_manager(
        level, target=device.target, initial_layout=list(layout) or None, seed_transpiler=seed
    )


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
