"""Simulated runs whose truth is known."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator
from qiskit import QuantumCircuit

from qverdict.arrays import Floats
from qverdict.circuit.lowering import lower
from qverdict.circuit.program import Program
from qverdict.devices.device import Device
from qverdict.devices.load import load_device
from qverdict.errors import InputError
from qverdict.inference.case import Case, read_case
from qverdict.paper.features import total_variation
from qverdict.simulation.density import ideal_probabilities
from qverdict.training.bugs import GATE_KINDS, Bug, inject, pick
from qverdict.training.families import TEMPLATES
from qverdict.training.machines import (
    Machine,
    machine_for,
    random_device,
)

# Each kind appears as often as it is listed.
DEFAULT_KINDS = (*GATE_KINDS * 3, "bit_order", "bit_order", "measurement_map", "parameter_order")
SHOTS = (100, 200, 500, 1000, 1024, 2000, 4000, 4096, 4096, 8192, 10_000, 20_000, 100_000)

_UNNAMED_DEVICE_CHANCE = 0.15
_CIRCUIT_DRAWS = 2000
_BUG_DRAWS = 12


@dataclass(frozen=True, eq=False)
class LabelledCase:
    """A run with its truth. The first four attributes are what a diagnosis is given.

    Attributes:
        circuit: The circuit that the user believes ran, logical or transpiled.
        counts: The outcomes of the circuit that really ran, in a form that `diagnose` reads.
        device: The calibration that the user has, if any.
        layout: The layout that the user states, if any.
        family: The circuit's template or, for a published run, its source.
        bug: How `faulty` differs from `circuit`; `None` for a correct run.
        faulty: The circuit that ran, logical or transpiled as `circuit` is.
        logical: The intended circuit before it was compiled, where that is known.
        severity: How far a simulated device strayed, from 0 to 1.
        name: What identifies the case.
    """

    circuit: QuantumCircuit
    counts: Any
    device: Device | None
    layout: Sequence[int] | None
    family: str
    bug: Bug | None
    faulty: QuantumCircuit
    logical: QuantumCircuit | None = None
    severity: float | None = None
    name: str = ""

    @property
    def is_bug(self) -> bool:
        """Whether the right verdict is `SOFTWARE_BUG`."""
        return self.bug is not None

    def read(self) -> Case:
        """The inputs, read as `diagnose` reads them."""
        return read_case(self.circuit, self.counts, device=self.device, layout=self.layout)


def simulated_case(
    index: int,
    *,
    split: str,
    qubits: tuple[int, int] = (2, 10),
    gates: tuple[int, int] = (0, 400),
    seed: int = 0,
    device: Any = None,
    severity: tuple[float, float] | None = (0.0, 1.0),
    shots: Sequence[int] = SHOTS,
    kinds: Sequence[str] = DEFAULT_KINDS,
    invisible: float = 0.0,
    transpiled: float = 0.35,
    level: int | None = None,
    families: Sequence[str] | None = None,
    engine: str | None = None,
) -> LabelledCase:
    """One run, determined by the arguments alone. Odd indices have a bug, and even ones none.

    Args:
        index: The case's number.
        split: `train` or `test`, which share no template.
        qubits: The least and greatest logical width.
        gates: The least and greatest number of two-qubit gates after compiling.
        seed: Selects the series of cases.
        device: The device of every case. Left out, each draws one, and some do not reveal it.
        severity: The range of the device's straying, or `None` to keep to the calibration.
        shots: The shot counts to draw from.
        kinds: The kinds of bug to draw from.
        invisible: The share of bugs that are kept whether or not they are visible.
        transpiled: The share of cases whose `circuit` is the compiled one.
        level: The compiler's optimisation level; 1 or 2 if left out.
        families: The split's templates to draw from; all if left out.
        engine: `aer` or `density`; left out, Aer for the test split alone.

    Raises:
        InputError: No circuit of these families and widths takes such a bug on this device.
    """
    rng = np.random.default_rng([seed, zlib.crc32(split.encode()), *qubits, index])
    chip = random_device(rng) if device is None else load_device(device)
    named = device is not None or rng.random() >= _UNNAMED_DEVICE_CHANCE
    kind = pick(rng, kinds) if index % 2 else None
    wanted: Callable[[Bug], bool] = _any if rng.random() < invisible else _visible
    physical = rng.random() < transpiled
    templates = TEMPLATES[split]
    most = min(qubits[1], chip.num_qubits or qubits[1])
    if most < 2:
        raise InputError(f"cases need at least 2 qubits, but {chip.name} has {most}")
    for _ in range(_CIRCUIT_DRAWS):
        family = pick(rng, families or list(templates))
        logical = templates[family](rng, int(rng.integers(min(qubits[0], most), most + 1)))
        if logical.num_qubits > most:
            continue
        machine = machine_for(chip, logical.num_qubits, rng, level=level or pick(rng, (1, 2)))
        if (drawn := _compiled(logical, machine, physical, kind, wanted, rng)) is None:
            continue
        circuit, faulty, ran, bug = drawn
        program = lower(ran)
        if gates[0] <= _entangling(program) <= gates[1] and _narrow(program, most):
            break
    else:
        raise InputError(f"no circuit of {qubits[0]} to {most} qubits on {chip.name} takes {kind}")
    straying = None if severity is None else float(rng.uniform(*severity))
    engine = engine or ("aer" if split == "test" else "density")
    counts = machine.counts(ran, rng, shots=pick(rng, shots), severity=straying, engine=engine)
    layout = machine.layout if named and not physical and rng.random() < 0.5 else None
    name = f"{split}-{seed}-{index}-{family}-{chip.name}"
    known = chip if named else None
    return LabelledCase(
        circuit, counts, known, layout, family, bug, faulty, logical, straying, name
    )


def ideal_output(circuit: QuantumCircuit, outputs: Sequence[int] | None = None) -> Floats:
    """A circuit's noiseless distribution over its measured bits, or over `outputs`."""
    return ideal_probabilities(lower(circuit, outputs))


def find_bug(
    circuit: QuantumCircuit,
    kind: str,
    wanted: Callable[[Bug], bool],
    rng: Generator,
    *,
    outputs: Sequence[int] | None = None,
) -> tuple[QuantumCircuit, Bug] | None:
    """The first of a few random bugs that is `wanted`, once its distance is measured."""
    ideal = ideal_output(circuit, outputs)
    for _ in range(_BUG_DRAWS):
        if found := inject(circuit, kind, rng):
            distance = total_variation(ideal, ideal_output(found[0], outputs))
            if wanted(bug := replace(found[1], distance=distance)):
                return found[0], bug
    return None


def _any(bug: Bug) -> bool:
    return True


def _visible(bug: Bug) -> bool:
    return bug.visible


def _compiled(
    logical: QuantumCircuit,
    machine: Machine,
    physical: bool,
    kind: str | None,
    wanted: Callable[[Bug], bool],
    rng: Generator,
) -> tuple[QuantumCircuit, QuantumCircuit, QuantumCircuit, Bug | None] | None:
    """The user's circuit, its faulty form, what the hardware runs, and the bug."""
    compile_ = machine.compiler.run
    if kind is None:
        ran = compile_(logical)
        return (ran, ran, ran, None) if physical else (logical, logical, ran, None)
    if physical and kind != "parameter_order" and rng.random() < 0.6:
        circuit = compile_(logical)
        if not _narrow(lower(circuit), logical.num_qubits):
            return None
        found = find_bug(circuit, kind, wanted, rng)
        return None if found is None else (circuit, found[0], found[0], found[1])
    if (found := find_bug(logical, kind, wanted, rng)) is None:
        return None
    faulty, bug = found
    ran = compile_(faulty)
    if not physical:
        return logical, faulty, ran, bug
    circuit = compile_(logical)
    places = set(bug.qubits)
    if circuit.layout is not None:
        ends = circuit.layout.initial_index_layout(), circuit.layout.final_index_layout()
        places = {end[qubit] for end in ends for qubit in bug.qubits}
    return circuit, ran, ran, replace(bug, qubits=tuple(sorted(places)), instruction=None)


def _entangling(program: Program) -> int:
    return sum(op.matrix is not None and len(op.qubits) > 1 for op in program.ops)


def _narrow(program: Program, width: int) -> bool:
    """Whether routing and mid-circuit measurements leave the program cheap to simulate exactly."""
    early = {op.clbit for at, op in enumerate(program.ops) if at not in program.final_measurements}
    return program.width + len(early - {None}) <= max(width, 10)
