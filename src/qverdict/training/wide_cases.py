"""Wide runs whose truth is known: simulated ones, and mutants of published ones."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from numpy.random import Generator
from qiskit import QuantumCircuit, transpile

from qverdict.circuit.lowering import lower
from qverdict.circuit.program import Program
from qverdict.devices.load import load_device
from qverdict.inputs.model import Counts
from qverdict.simulation.noise import schedule
from qverdict.training import wide_sampling as sampling
from qverdict.training.bugs import GATE_KINDS, VISIBLE, Bug, inject, pick
from qverdict.training.cases import DEFAULT_KINDS, LabelledCase
from qverdict.training.real import LEAST_DISTANCE, MAX_QUBITS, cases_of_run
from qverdict.training.straying import stray
from qverdict.training.wide_families import FAMILIES, patch

DEVICES = ("ibm_fez", "ibm_marrakesh", "ibm_torino")
SHOTS = (1000, 2000, 4000, 4000, 10_000, 20_000)
LEAST_WIDTH = 20
_BUG_DRAWS = 40


def simulated_case(seed: int, index: int) -> LabelledCase:
    """A run on a straying device. Families take turns, and every other turn has a visible bug.

    Half of the circuits are transpiled, and half of the bugs are in the circuit that is handed over
    rather than in the one that ran. Circuits on a line are sampled with their coherent errors; the
    others, and dynamic ones, by Stim with all errors twirled.
    """
    rng = np.random.default_rng([seed, index])
    turn, which = divmod(index, len(FAMILIES))
    name, family = list(FAMILIES.items())[which]
    device = load_device(pick(rng, DEVICES))
    width = min(
        round(float(np.exp(rng.uniform(np.log(LEAST_WIDTH), np.log(170))))), len(device.qubits)
    )
    line = rng.random() < family.line_chance
    while len((region := patch(device, width, rng, line=line)).places) < LEAST_WIDTH:
        pass  # The region began on an island among bad couplers.
    circuit, transpiled = family.build(region, rng), rng.random() < 0.5
    if transpiled:
        circuit = transpile(
            circuit,
            target=device.target,
            initial_layout=region.places,
            optimization_level=1,
            seed_transpiler=0,
        )
    order = region.places if transpiled else list(range(len(region.places)))
    ran, bug, chain = circuit, None, line and not lower(circuit).dynamic
    if turn % 2 and (found := _find_bug(circuit, DEFAULT_KINDS, VISIBLE, order, rng, chain)):
        ran, bug = found
        if rng.random() < 0.5:
            circuit, ran = ran, circuit
    program, severity = lower(ran), rng.uniform(0, 1)
    places = [region.places[order.index(qubit)] for qubit in program.qubits]
    noisy = stray(schedule(program, device, places, as_run=True), rng, severity)
    shots = pick(rng, SHOTS)
    if not chain and (clifford := sampling.stim_circuit(program, noisy)) is not None:
        bits = sampling.stim_shots(clifford, program, shots, rng)
    else:
        bits = sampling.trajectory_shots(noisy, _sites(program, order), shots, rng)
    rows = sampling.misread(bits, noisy, rng)
    counts = Counts(rows, np.ones(len(rows), int), program.outputs)
    layout = None if transpiled else region.places
    label = f"{seed}-{index}"
    return LabelledCase(circuit, counts, device, layout, name, bug, ran, None, severity, label)


def published_cases(path: Path, seed: int, mutants: int = 5) -> list[LabelledCase]:
    """A correct published run past `MAX_QUBITS`, then its counts with mutated circuits."""
    (correct,) = cases_of_run(path, mutants=0, max_qubits=None)
    program = correct.read().program
    if program.width <= MAX_QUBITS:
        return []
    rng = np.random.default_rng([seed, zlib.crc32(path.name.encode())])
    cases = [correct]
    for kind in islice(cycle(rng.permutation(GATE_KINDS).tolist()), mutants):
        if found := _find_bug(correct.circuit, [kind], LEAST_DISTANCE, program.qubits, rng):
            name = f"{path.name}-{kind}"
            cases.append(replace(correct, circuit=found[0], bug=found[1], name=name))
    return cases


def _find_bug(
    circuit: QuantumCircuit,
    kinds: Sequence[str],
    least: float,
    order: Sequence[int],
    rng: Generator,
    chain: bool = False,
) -> tuple[QuantumCircuit, Bug] | None:
    """A mutant whose ideal output is `least` away. Unless a `chain` holds it, it stays Clifford."""
    program = lower(circuit)
    clifford = None if chain else sampling.stim_circuit(program)
    if clifford is None and program.dynamic:
        return None
    kind = pick(rng, kinds)
    for draw in range(_BUG_DRAWS):
        kind = kind if (draw + 1) % 8 else pick(rng, kinds)
        if (found := inject(circuit, kind, rng)) is None:
            continue
        mutant = lower(found[0])
        if clifford is None:
            distance = _chain_distance(program, mutant, order, rng)
        elif (other := sampling.stim_circuit(mutant)) is not None:
            shots = len(program.outputs) + 64
            distance = sampling.stabilizer_distance(
                sampling.stim_shots(clifford, program, shots, rng),
                sampling.stim_shots(other, mutant, shots, rng),
            )
        else:
            continue
        if distance >= least:
            return found[0], replace(found[1], distance=distance)
    return None


def _chain_distance(first: Program, second: Program, order: Sequence[int], rng: Generator) -> float:
    """The total variation distance, estimated from 1,000 outcomes of the first program."""
    if second.dynamic or first.qubits != second.qubits or len(first.outputs) != first.width:
        return 0.0
    sites = _sites(first, order)
    states = sampling.chain_states([sampling.gates_of(first), sampling.gates_of(second)], sites)
    bits, chances = sampling.walk_chain(states[0], rng.random((1000, len(states[0]))))
    forced = np.zeros_like(bits)
    forced[:, sampling.read_sites(second, sites)] = bits[:, sampling.read_sites(first, sites)]
    others = sampling.walk_chain(states[1], 2.0 - 3.0 * forced)[1]
    return float(np.maximum(1 - others / chances, 0).mean())


def _sites(program: Program, order: Sequence[int]) -> list[int]:
    return [order.index(qubit) for qubit in program.qubits]
