"""The maker of runs with follow-up probes: doubts, phase-only bugs and 5-degree errors."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count
from typing import Any

from numpy.random import Generator
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction
from qiskit.circuit.library import SGate, ZGate
from qiskit.transpiler.passes import BarrierBeforeFinalMeasurements

from qverdict import Device, Verdict, load_device, plan_probes
from qverdict.circuit.lowering import lower
from qverdict.training.cases import UNCHANGED, Bug, LabelledCase, diagnosis_of, pick
from qverdict.training.machines import Machine, machine_for, random_device
from qverdict.training.paper import DEVICE, SEVERITY, SHOTS
from qverdict.training.paper_circuits import paper_circuits
from qverdict.training.sampling import distance_from
from qverdict.training.simulated import STRIDE, fidelity, simulated_case, source_of

# The default plan and, if that leaves a doubt, a second on more qubits: 100,000 shots in all.
_DOUBT_PLANS = [{}, {"shots": 60_000, "sites": 4, "kinds": ["twirled", "moved"], "seed": 1}]
_PHASE_PLAN = {"shots": 2 * SHOTS, "kinds": ["basis"]}
_ANGLE_PLAN = {"shots": 400_000, "sites": 4, "bases": 4}
_ANGLE = math.radians(5)


def probed_case(index: int, *, split: str, seed: int, device: Device | None) -> LabelledCase:
    """A `Maker` of three kinds in turn. Probes are planned from the circuit that really ran."""
    rng, name = source_of(index, split, seed, "probes")
    if not (turn := index // 2 % 3):
        for number in count(index, STRIDE):
            chip = device or random_device(rng)
            case = simulated_case(number, split=split, seed=seed, device=chip, qubits=(2, 7))
            machine = machine_for(chip, (case.logical or case.circuit).num_qubits, rng)
            shots = pick(rng, (100, 200, 500, 1000, 4096, 20_000))
            case = _run(case, machine.strayed(rng, rng.random()), shots, _DOUBT_PLANS, rng)
            if diagnosis_of(case).verdict is Verdict.UNCERTAIN:
                return replace(case, name=name, groups=("UNCERTAIN runs, 2 to 7 qubits",))
    group, plan = [("phase-only bugs", _PHASE_PLAN), ("5-degree errors", _ANGLE_PLAN)][turn - 1]
    case, faulty = _small_bug(turn == 1, rng)
    machine = machine_for(device or load_device(DEVICE), faulty.num_qubits, rng)
    if index % 2:
        case = replace(case, ran=faulty, bug=Bug(group, distance_from(case.circuit)(faulty)))
    case = _run(case, machine.strayed(rng, SEVERITY), SHOTS, [plan], rng, whole=turn == 2)
    return replace(case, name=name, groups=(f"the paper's circuits, half with {group}",))


def _run(
    case: LabelledCase,
    machine: Machine,
    shots: int,
    plans: Sequence[Any],
    rng: Generator,
    *,
    whole: bool = False,
) -> LabelledCase:
    """Run a case. If it is compiled `whole`, with its end phases, its probes are not compiled."""
    logical = case.circuit is case.logical
    ran = machine.compile(BarrierBeforeFinalMeasurements()(case.ran)) if whole else case.ran
    layout, compiles = machine.layout if logical else None, logical and not whole

    def counts(circuit: QuantumCircuit, shots: int) -> dict[str, int]:
        return machine.counts(machine.compile(circuit) if compiles else circuit, shots, rng)

    def rounds() -> Iterator[list[Any]]:
        for plan in plans:
            probes = plan_probes(
                ran, device=machine.device, layout=None if whole else layout, **plan
            )
            yield [(probe, counts(probe.circuit, probe.shots)) for probe in probes]

    first = counts(ran, shots)
    return replace(case, counts=first, device=machine.device, layout=layout, probes=rounds())


def _small_bug(phase: bool, rng: Generator) -> tuple[LabelledCase, QuantumCircuit]:
    """One of the paper's circuits, and it with a Z or S that counts hide, or an angle changed."""
    while True:
        case = pick(rng, [each for each in paper_circuits() if each.bug is None])
        circuit, faulty = case.circuit, case.circuit.copy()
        item, program = circuit.data[at := int(rng.integers(len(circuit.data)))], lower(circuit)
        if program.dynamic or len(program.outputs) < program.width or not item.is_standard_gate():
            continue
        if phase:
            faulty.data.insert(
                at + 1, CircuitInstruction(pick(rng, (ZGate(), SGate())), item.qubits[:1])
            )
            if distance_from(circuit)(faulty) < UNCHANGED and fidelity(circuit, faulty) < 0.7:
                return case, faulty
        elif len(item.params) == 1:
            angle = item.params[0] + pick(rng, (-1, 1)) * _ANGLE
            faulty.data[at] = item.replace(operation=item.operation.base_class(angle))
            # At least half of the most that five degrees can do to a state.
            if 1 - fidelity(circuit, faulty) > math.sin(_ANGLE / 2) ** 2 / 2:
                return case, faulty
