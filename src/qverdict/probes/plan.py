"""Choosing the probes for a run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from qiskit import QuantumCircuit

from qverdict.circuit.lowering import lower
from qverdict.devices.device import Device, DeviceLike
from qverdict.devices.load import load_device
from qverdict.errors import InputError
from qverdict.inputs.aliases import CircuitLike, ExpectedLike
from qverdict.inputs.circuits import load_circuit
from qverdict.inputs.expected import load_expected
from qverdict.inputs.model import (
    Expected,
    ExpectedAll,
    ExpectedCircuit,
    ExpectedState,
    ExpectedUnitary,
    ExpectedValue,
)
from qverdict.intent.compiled import is_compiled, unfenced_qubits
from qverdict.intent.rewriting import Gates
from qverdict.probes.bases import choose_bases
from qverdict.probes.model import HOME, KINDS, Design, Probe
from qverdict.probes.sites import Site, compiled_sites, logical_sites
from qverdict.probes.transform import Rewriter, moved
from qverdict.results import Diagnosis
from qverdict.simulation.placement import is_physical, physical_layout

LEAST_SHOTS = 16
_PURPOSES = {
    "repeat": "The run again, later. It shows drift, and that the probes took the run's pipeline.",
    "readout": "Only the measurements, of all 0s or all 1s, to check the readout of these qubits.",
    "twirled": "A Pauli-twirled copy. Twirling averages coherent errors out, and leaves a bug in.",
    "moved": "The same circuit on other qubits. A bug follows it, and a fault stays behind.",
    "basis": "A twirled copy measured in other bases, which show phases that Z cannot.",
}


def plan_probes(
    circuit: CircuitLike,
    *,
    expected: ExpectedLike | None = None,
    device: DeviceLike | None = None,
    layout: Sequence[int] | None = None,
    shots: int = 40_000,
    kinds: Sequence[str] = KINDS,
    sites: int = 2,
    bases: int = 2,
    seed: int = 0,
) -> list[Probe]:
    """Follow-up circuits for a run, whose results go to `diagnose(probes=...)`.

    Send them through the same code, compiler and provider as the run, so that a bug in any of
    those is in the probes too.

    Args:
        circuit: The program that really ran, in any form that `diagnose` takes, or a `Diagnosis`
            of it. A compiled circuit gives probes that the device can run as they are.
        expected: As for `diagnose`. If it states only the output, no other bases are measured.
        device: As for `diagnose`. Its couplers and errors decide which other qubits are used.
        layout: As for `diagnose`.
        shots: The shots to share among all the probes.
        kinds: Which of `repeat`, `readout`, `twirled`, `moved` and `basis` to include.
        sites: How many other sets of qubits to use, where that many fit.
        bases: The most bases to measure in besides Z. Those that show most are chosen.
        seed: The seed of the twirling.

    Raises:
        InputError: An argument is unusable, or the shots are too few to share.
    """
    if isinstance(circuit, Diagnosis):
        device = circuit.device if device is None else device
        if layout is None and circuit.circuit is not None and circuit.circuit.layout is None:
            layout = circuit.layout
        circuit = circuit.circuit
    kinds = [kinds] if isinstance(kinds, str) else list(kinds)
    if not kinds or not set(kinds) <= set(KINDS):
        raise InputError(f"kinds must be some of {', '.join(KINDS)}, not {kinds}")
    for name, value in (("shots", shots), ("sites", sites), ("bases", bases), ("seed", seed)):
        require_count(name, value)
    loaded = load_circuit(circuit)
    if expected is not None and not cares_for_phases(load_expected(expected, loaded)):
        kinds = [kind for kind in kinds if kind != "basis"]
    probes = Planner(loaded, load_device(device), layout, seed).plan(kinds, sites, bases)
    if not probes:
        raise InputError(f"no probe of the kinds {kinds} can be made of this circuit")
    if shots < LEAST_SHOTS * len(probes):
        raise InputError(
            f"{shots} shots are too few to share among {len(probes)} probes: give at least "
            f"{LEAST_SHOTS * len(probes)}, or fewer kinds"
        )
    return [replace(probe, shots=int(shots) // len(probes)) for probe in probes]


def require_count(name: str, value: Any) -> None:
    """Refuse anything but a whole number from 0."""
    if isinstance(value, bool) or not hasattr(value, "__index__") or value < 0:
        raise InputError(f"{name} must be a whole number from 0, not {value!r}")


def cares_for_phases(expected: Expected | None) -> bool:
    """Whether the intent is a state, or the circuit itself, rather than an output."""
    if isinstance(expected, ExpectedAll):
        return any(map(cares_for_phases, expected.parts))
    if isinstance(expected, ExpectedCircuit):
        return not lower(expected.circuit).outputs
    return expected is None or isinstance(expected, ExpectedState | ExpectedUnitary | ExpectedValue)


class Planner:
    """Plans rounds of probes for one circuit, each on new qubits while any are left."""

    def __init__(
        self, circuit: QuantumCircuit, device: Device, layout: Sequence[int] | None, seed: int
    ) -> None:
        program = lower(circuit)
        places = physical_layout(circuit, device, layout)
        self._physical = is_physical(circuit, device) and places == tuple(range(circuit.num_qubits))
        gates = Gates(tuple(op for op in program.ops if op.matrix is not None), {}, {})
        compiled = self._physical or (layout is None and is_compiled(circuit, gates, device))
        self._writer = Rewriter(circuit, program, compiled=compiled)
        if not self._writer.reads:
            raise InputError("the circuit has no final measurements, so there is nothing to probe")
        self._circuit, self._rng = circuit, np.random.default_rng(seed)
        self._program = program
        self._layout = None if self._physical else places
        self._sites: Iterator[Site] = (
            compiled_sites(
                program, device if self._physical else replace(device, qubits={}, couplers={})
            )
            if compiled
            else logical_sites(circuit.num_qubits, places, device)
        )
        self._used: list[Site] = []
        fenced = not unfenced_qubits(program)
        clbits = tuple(self._writer.reads)
        self._plain = Design(
            "repeat", HOME, "Z" * len(clbits), clbits, phases_kept=fenced or not compiled
        )

    def plan(self, kinds: Sequence[str], sites: int, most_bases: int) -> list[Probe]:
        """One round of probes, with no shots yet."""
        writer, plain = self._writer, self._plain
        others = list(islice(self._sites, sites))
        self._used += others
        others = others or self._used[:sites]
        made: list[tuple[QuantumCircuit, Design, Site | None]] = []

        def add_twirled(kind: str, bases: str, site: Site | None) -> None:
            for copy, circuit in enumerate(writer.twirled(bases, self._rng)):
                changes = {"bases": bases, "flipped": bool(copy % 2), "coherent": writer.coherent}
                made.append((circuit, replace(plain, kind=kind, **changes), site))  # type: ignore[arg-type]

        if "repeat" in kinds:
            made.append((self._circuit.copy(), plain, None))
        for flipped in (False, True) if "readout" in kinds else ():
            made.append(
                (writer.readout(flipped), replace(plain, kind="readout", flipped=flipped), None)
            )
        if "twirled" in kinds:
            add_twirled("twirled", plain.bases, None)
        for site in others if "moved" in kinds else ():
            if site is others[0]:
                made.append((self._circuit, replace(plain, kind="moved"), site))
            add_twirled("moved", plain.bases, site)
        if "basis" in kinds:
            for bases in choose_bases(self._program, plain.clbits, most_bases, self._rng):
                for where in [None, *others][-max(sites, 2) :]:
                    add_twirled("basis", bases, where)
        return [self._probe(number, *each) for number, each in enumerate(made, 1)]

    def _probe(
        self, number: int, circuit: QuantumCircuit, design: Design, site: Site | None
    ) -> Probe:
        layout, name = self._layout, f"{number:02}-{design.kind}"
        purpose = _PURPOSES[design.kind]
        if site:
            circuit = moved(circuit, site.places, physical=self._physical)
            design, layout = replace(design, site=site.name), site.layout or layout
            purpose += " This copy is twirled too." * (design.kind == "moved" and design.twirled)
        if design.kind != "repeat":
            circuit.name = f"{self._circuit.name}-{name}"
        if layout is not None:
            circuit.metadata = {**circuit.metadata, "layout": list(layout)}
        return Probe(name, purpose, circuit, 0, layout, design)
