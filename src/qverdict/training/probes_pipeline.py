"""A simulated user's pipeline: a compiler, and a device whose faults stay with its qubits."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.transpiler import generate_preset_pass_manager

from qverdict.devices.device import Device
from qverdict.probes import Probe
from qverdict.simulation.density import noisy_probabilities
from qverdict.training.aer import aer_probabilities
from qverdict.training.machines import Machine, sample_counts
from qverdict.training.straying import stray


class Pipeline:
    """Runs circuits on one straying device. The same qubits always have the same faults.

    Args:
        machine: The device, and the qubits and compiler for a circuit that names none.
        severity: How far the device strays.
        seed: Fixes the faults and the shots.
        compiles: Whether circuits are logical, and so compiled first.
        engine: `aer`, or this package's own and faster `density`.
    """

    def __init__(
        self,
        machine: Machine,
        severity: float,
        seed: Sequence[int],
        *,
        compiles: bool,
        engine: str = "aer",
    ) -> None:
        self._machine, self._severity, self._seed = machine, severity, list(seed)
        self._compiles, self._rng = compiles, np.random.default_rng([*seed, 0])
        self._engine = {"aer": aer_probabilities, "density": noisy_probabilities}[engine]

    def __call__(self, circuit: QuantumCircuit, shots: int) -> dict[str, int]:
        """The counts of one circuit."""
        machine = self._machine
        if layout := self._compiles and circuit.metadata.get("layout"):
            machine = replace(machine, compiler=_compiler(machine.device, tuple(layout)))
        compiled = machine.compiler.run(circuit) if self._compiles else circuit
        noisy = machine.scheduled(compiled)
        faults = np.random.default_rng([*self._seed, 1, *noisy.program.qubits])
        output = self._engine(stray(noisy, faults, self._severity))
        return sample_counts(output, noisy.program.outputs, circuit.num_clbits, shots, self._rng)

    def run(self, probes: Sequence[Probe]) -> list[tuple[Probe, dict[str, int]]]:
        """Each probe with its counts."""
        return [(probe, self(probe.circuit, probe.shots)) for probe in probes]


@lru_cache(maxsize=16)
def _compiler(device: Device, layout: tuple[int, ...]) -> Any:
    return generate_preset_pass_manager(
        1, target=device.target, initial_layout=list(layout), seed_transpiler=0
    )
