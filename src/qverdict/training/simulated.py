"""The makers of simulated runs with counts."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import count

import numpy as np
from numpy.random import Generator
from qiskit import QuantumCircuit
from qiskit.quantum_info import Statevector, state_fidelity

from qverdict.circuit.lowering import lower
from qverdict.devices.device import Device
from qverdict.devices.load import load_device
from qverdict.errors import InputError
from qverdict.training.bugs import GATE_KINDS, SINGLE_KINDS, find_bug, mistakes, mutants
from qverdict.training.cases import GROSS, UNCHANGED, VISIBLE, Bug, LabelledCase, Maker, pick
from qverdict.training.families import SPLITS, wide
from qverdict.training.families.blocks import Template
from qverdict.training.machines import HERONS, Machine, as_counts, machine_for, random_device
from qverdict.training.sampling import distance_from, ideal_output

SHOTS = (100, 200, 500, 1000, 1024, 2000, 4000, 4096, 4096, 8192, 10_000, 20_000, 100_000)
USUAL_SHOTS = (1000, 2000, 4000, 4000, 10_000, 20_000)
# The kind of bug that is one wrong line in the template's source.
MISTAKE = "mistake"
# Even, so that a step keeps a case's label, and beyond any number of cases.
STRIDE = 10**8

_UNNAMED_DEVICE_CHANCE = 0.15
_DRAWS = 2000


def source_of(index: int, split: str, seed: int, *series: object) -> tuple[Generator, str]:
    """A case's own random numbers, and its name."""
    name = "-".join(map(str, (split, seed, *series, index)))
    return np.random.default_rng([seed, index, zlib.crc32(name.encode())]), name


def program_of(template: Template, width: int, rng: Generator) -> Callable[[], QuantumCircuit]:
    """The template with its random choices fixed, so that it can be run again with a mistake."""
    seed = rng.integers(2**62)
    return lambda: template(np.random.default_rng(seed), width)


def simulated_case(
    index: int,
    *,
    split: str,
    seed: int = 0,
    device: Device | str | None = None,
    qubits: tuple[int, int] = (2, 10),
    gates: tuple[int, int] = (0, 400),
    templates: str = "TEMPLATES",
    kinds: Sequence[str] = SINGLE_KINDS,
    invisible: float = 0.0,
    transpiled: float = 0.35,
    level: int | None = None,
    severity: tuple[float, float] | None = (0.0, 1.0),
    large: float = 0.0,
    shots: Sequence[int] = SHOTS,
) -> LabelledCase:
    """A `Maker` of compiled runs of up to 18 qubits. Narrow test counts come from Aer.

    Args:
        index: As for any `Maker`, like the next three.
        split: `train` or `test`.
        seed: Selects the series.
        device: Left out, each case draws one, and some do not reveal it.
        qubits: The least and greatest logical width.
        gates: The least and greatest number of two-qubit gates after compiling.
        templates: Which of the split's lists of templates to draw from.
        kinds: The kinds of bug to draw from. A `MISTAKE` is gross, and any other visible.
        invisible: The share of bugs that are kept however little they move the output.
        transpiled: The share of cases whose `circuit` is the compiled one.
        level: The compiler's optimisation level; 1 or 2 if left out.
        severity: The range of the device's straying, or `None` to keep to the calibration.
        large: The chance that the device has a large faulty part.
        shots: The shot counts to draw from.

    Raises:
        InputError: No such circuit takes such a bug on this device.
    """
    rng, name = source_of(index, split, seed, templates.lower(), *qubits, gates[0], large)
    chip = random_device(rng) if device is None else load_device(device)
    named = device is not None or rng.random() >= _UNNAMED_DEVICE_CHANCE
    kind, physical = pick(rng, kinds) if index % 2 else None, rng.random() < transpiled
    least = 0.0 if rng.random() < invisible else GROSS if kind == MISTAKE else VISIBLE
    most = min(qubits[1], chip.num_qubits or qubits[1])
    for _ in range(_DRAWS if most > 1 else 0):
        template = pick(rng, getattr(SPLITS[split], templates))
        program = program_of(template, int(rng.integers(min(qubits[0], most), most + 1)), rng)
        if (logical := program()).num_qubits > most:
            continue
        machine = machine_for(chip, logical.num_qubits, rng, level=level or pick(rng, (1, 2)))
        if not fits(compiled := machine.compile(logical), most, gates):
            continue
        circuit = ran = compiled if physical else logical
        bug = None
        if kind is not None:
            late = physical and kind not in (MISTAKE, "parameter_order") and rng.random() < 0.6
            base = compiled if late else logical
            candidates = mistakes(program, rng) if kind == MISTAKE else mutants(base, kind, rng)
            if (found := find_bug(candidates, distance_from(base), least)) is None:
                continue
            compiled, bug = found[0] if late else machine.compile(found[0]), found[1]
            ran = compiled if physical else found[0]
        if fits(compiled, most, (0, 2 * gates[1])):
            break
    else:
        raise InputError(f"no circuit of {qubits[0]} to {most} qubits on {chip.name} takes {kind}")
    machine = machine.strayed(rng, rng.uniform(*severity), large) if severity else machine
    return LabelledCase(
        circuit,
        replace(machine, aer=split == "test").counts(compiled, pick(rng, shots), rng),
        device=chip if named else None,
        layout=machine.layout if named and not physical and rng.random() < 0.5 else None,
        name=name,
        family=template.__name__,
        ran=ran,
        bug=bug,
        logical=logical,
        groups=("compiled" if physical else "logical", *machine.groups),
    )


def fits(compiled: QuantumCircuit, width: int, gates: tuple[int, int]) -> bool:
    """Whether it has that many gates, and routing and mid-circuit measurements leave it narrow."""
    program = lower(compiled)
    early = {op.clbit for at, op in enumerate(program.ops) if at not in program.final_measurements}
    pairs = sum(op.matrix is not None and len(op.qubits) > 1 for op in program.ops)
    return gates[0] <= pairs <= gates[1] and program.width + len(early - {None}) <= max(width, 10)


small_case = partial(simulated_case, qubits=(2, 5))
large_case = partial(simulated_case, qubits=(6, 10))
bit_order_case = partial(simulated_case, kinds=["bit_order"])
deep_case = partial(large_case, gates=(100, 400))
_mistaken = partial(simulated_case, kinds=[MISTAKE], transpiled=0.5, shots=USUAL_SHOTS)
mistake_case = partial(_mistaken, qubits=(4, 7), gates=(0, 150), templates="PROGRAMS")
wide_mistake_case = partial(_mistaken, qubits=(13, 18), gates=(0, 200), templates="LAYERED")
bad_part_case = partial(mistake_case, kinds=(*SINGLE_KINDS, *[MISTAKE] * 19), large=1.0)


def wide_case(
    index: int, *, split: str, seed: int = 0, device: Device | None = None, large: float = 0.0
) -> LabelledCase:
    """A `Maker` of Clifford and shallow circuits of 20 to 156 qubits, which need no routing.

    Families take turns, and a small `device` gives way to a Heron. Half of the bugs are in
    the circuit that is handed over.
    """
    rng, name = source_of(index, split, seed, "wide")
    family, (build, line_chance) = list(wide.FAMILIES.items())[index // 2 % len(wide.FAMILIES)]
    chip = device if device and len(device.couplers) > 100 else random_device(rng, HERONS)
    for _ in range(_DRAWS):
        width = min(round(20 * 8.5 ** rng.random()), len(chip.qubits))
        region = wide.patch(chip, width, rng, line=rng.random() < line_chance)
        if len(region.places) < 20:
            continue  # The region began on an island among bad couplers.
        machine = Machine(chip, tuple(region.places)).strayed(rng, rng.random(), large)
        logical, physical = build(region, rng), rng.random() < 0.5
        circuit = ran = machine.compile(logical) if physical else logical
        candidates = mutants(circuit, pick(rng, SINGLE_KINDS), rng)
        found = find_bug(candidates, distance_from(circuit), VISIBLE) if index % 2 else None
        if found or not index % 2:
            break
    else:
        raise InputError(f"{chip.name} has no 20 connected, working qubits")
    if found:
        circuit, ran = pick(rng, ((circuit, found[0]), (found[0], circuit)))
    return LabelledCase(
        circuit,
        machine.counts(ran, pick(rng, USUAL_SHOTS), rng, placed=physical),
        device=chip,
        layout=None if physical else machine.places,
        name=name,
        family=family,
        ran=ran,
        bug=found[1] if found else None,
        groups=(family, *machine.groups),
    )


def reference_case(index: int, *, split: str, seed: int, device: Device | None) -> LabelledCase:
    """A `Maker` that hands over the circuit that ran, with the intent as `expected`.

    For every third pair of cases the intent is a state, and the bug changes only its phases.
    """
    draw = partial(simulated_case, split=split, seed=seed, device=device)
    if index // 2 % 3 < 2:
        expected, group = (case := draw(index)).logical, "a reference circuit"
    else:
        draw = partial(draw, qubits=(2, 8), kinds=GATE_KINDS, invisible=1.0, transpiled=0.0)
        case = next(filter(_phases_only, map(draw, count(index, STRIDE))))
        expected, group = _state(case.circuit), "a reference state, phase-only bugs"
    return replace(
        case, circuit=case.ran, intended=case.circuit, expected=expected, groups=(group,)
    )


def _phases_only(case: LabelledCase) -> bool:
    if lower(case.circuit).dynamic or (case.bug and case.bug.distance >= UNCHANGED):
        return False
    return not case.bug or fidelity(case.circuit, case.ran) < 0.99


def fidelity(first: QuantumCircuit, second: QuantumCircuit) -> float:
    """The fidelity of two circuits' states before their final measurements."""
    return float(state_fidelity(_state(first), _state(second)))


def _state(circuit: QuantumCircuit) -> Statevector:
    return Statevector(circuit.remove_final_measurements(inplace=False))


def foreign_case(index: int, *, split: str, seed: int, device: Device | None) -> LabelledCase:
    """A `Maker` whose every case has counts that are far from its circuit's, at any width.

    Half of the circuits come with an intent that they meet.
    """
    rng, name = source_of(index, split, seed, "foreign")
    kind = ("uniform", "all zero", "all one", "another circuit's")[index % 4]
    width, maker = list(_WIDTHS.items())[index // 4 % len(_WIDTHS)]
    for number in count(2 * index, STRIDE):
        case = maker(number, split=split, seed=seed, device=device)
        size = len(outputs := lower(case.circuit).outputs)
        other = QuantumCircuit(size)
        if kind == "another circuit's":
            other = _unrelated(size, split, rng)
        elif kind != "all zero":
            (other.h if kind == "uniform" else other.x)(other.qubits)
        source = QuantumCircuit(other.num_qubits, case.circuit.num_clbits).compose(other)
        source.measure(range(size), outputs)
        if (distance := distance_from(case.circuit)(source)) >= GROSS:
            break
    output = ideal_output(lower(source))
    assert output is not None
    counts = as_counts(output.sample(pick(rng, USUAL_SHOTS), rng), outputs, source.num_clbits)
    bug = Bug(kind, distance, foreign=True)
    case = replace(case, expected=pick(rng, (None, case.logical or case.circuit)))
    return replace(case, counts=counts, name=name, ran=None, bug=bug, groups=(kind, width))


def _unrelated(width: int, split: str, rng: Generator) -> QuantumCircuit:
    """An unmeasured circuit of at least this width."""
    while True:
        templates = SPLITS[split].TEMPLATES if width <= 12 else SPLITS[split].CHAINS
        circuit = pick(rng, templates)(rng, max(width, 2))
        if not lower(circuit).dynamic:
            return circuit.remove_final_measurements(inplace=False)


_WIDTHS: dict[str, Maker] = {
    "2 to 5 qubits": small_case,
    "6 to 10 qubits": large_case,
    "13 to 18 qubits": partial(wide_mistake_case, severity=None),
    "20 to 156 qubits": wide_case,
}
