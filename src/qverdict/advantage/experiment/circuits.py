"""Building an experiment's circuits, and saving them with their answer key."""

from __future__ import annotations

import io
import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from qiskit import QuantumCircuit, qasm3, qpy
from qiskit.transpiler import CouplingMap

from qverdict.advantage.coherent.archetypes import names_archetype, resolve_device
from qverdict.advantage.coherent.compiling import native, without_layout
from qverdict.advantage.coherent.protocol import Protocol, check_layout, plan_protocol
from qverdict.advantage.coherent.timing import with_noise
from qverdict.advantage.experiment.budget import Budget, budget, shortfall, to_beat
from qverdict.advantage.experiment.key import (
    CIRCUITS_FILE,
    KEY_FILE,
    AnswerKey,
    load_key,
    qasm_file,
)
from qverdict.advantage.experiment.opponents import mixed_bases
from qverdict.advantage.experiment.prediction import can_simulate, learner_tasks, visibilities
from qverdict.advantage.experiment.states import Family, Pairs, family_of, prepare
from qverdict.advantage.task import choose_concept, concept_of_weight, whole_number
from qverdict.arrays import Bits
from qverdict.devices.device import Device
from qverdict.errors import InputError
from qverdict.files import is_file, is_path
from qverdict.storage import require_absent, write_atomically

MAX_QUBITS = 200
MAX_FUNCTIONS = 1000
# Possible terms of all the states, counted once for each circuit.
MAX_TERMS = 1_000_000
# Every IBM processor accepts delays that are multiples of this many samples.
_DELAY_STEP = 16


@dataclass(frozen=True, eq=False)
class Experiment:
    """Circuits to run as they are, without compiling them again.

    Attributes:
        circuits: On the device's qubits and in its gates, in the order of `key.names`.
        key: The hidden functions, the concept and the predictions.
        device: The calibration that the circuits were made for.
        budget: The shots and time that a run needs.
        warning: Why a run is not expected to show what it is for, if so, and which size would.
    """

    circuits: list[QuantumCircuit]
    key: AnswerKey
    device: Device
    budget: Budget
    warning: str

    def save(self, folder: str | os.PathLike[str], *, qasm: bool = False) -> None:
        """Write the key, all circuits in one QPY file, and each coherent one as OpenQASM 3.

        With `qasm`, the measure-first circuits are written as OpenQASM 3 too.

        Raises:
            InputError: The folder holds another experiment, whose counts its key alone can score.
        """
        folder = Path(folder).expanduser()
        if (folder / KEY_FILE).exists():
            stored = replace(load_key(folder), without_idling=self.key.without_idling)
            taken = stored.to_json() != self.key.to_json()
        else:
            taken = (folder / CIRCUITS_FILE).exists()
            require_absent(qasm_file(folder, each.name) for each in self.circuits if not taken)
        if taken:
            raise InputError(f"{folder} already holds another experiment. Choose a new folder")
        write_atomically(folder / KEY_FILE, self.key.to_json())
        qpy.dump(self.circuits, packed := io.BytesIO())
        write_atomically(folder / CIRCUITS_FILE, packed.getvalue())
        for circuit in self.circuits[: None if qasm else len(self.key.functions)]:
            write_atomically(qasm_file(folder, circuit.name), qasm3.dumps(circuit))


def plan_experiment(
    qubits: int,
    device: Any,
    *,
    degree: int | None = None,
    dense: bool = False,
    functions: int = 8,
    weight: int | None = None,
    concept: int | str | None = None,
    layout: Sequence[int] | None = None,
    seed: int = 0,
) -> Experiment:
    """Draw phase states, and build the circuits of both learners for each.

    The states' places do not depend on the concept, and neither do the measure-first circuits.

    Args:
        qubits: The size of the data.
        device: As for `coherent_accuracy`.
        degree: 2 or 3 for states that take few gates, but are easy to learn. Left out, states are
            uniformly random, which takes about `2**qubits` gates.
        dense: With a degree, allow terms on any qubits, and not only on coupled ones.
        functions: The number of states.
        weight: The number of active qubits; all of them if left out.
        concept: A particular concept, as an odd integer or a bit string with qubit 0 last.
        layout: Connected physical qubits for the data. Left out, the best are chosen.
        seed: For the functions.

    Raises:
        InputError: An argument is out of range, or the experiment does not fit the device.

    Warns:
        UserWarning: The predicted accuracy is too low to show what the experiment is for.
    """
    qubits = whole_number("qubits", qubits, 2, MAX_QUBITS)
    degree = None if degree is None else whole_number("degree", degree, 2, 3)
    functions = whole_number("functions", functions, 2, MAX_FUNCTIONS)
    seed = whole_number("seed", seed, 0, 2**64)
    mask = choose_concept(qubits, weight, concept)
    hardware = resolve_device(device, qubits)
    states = _draw(qubits, hardware, mask, degree, dense, functions, seed, layout)
    family, protocol, places = states.family, states.protocol, states.protocol.places
    mixed, width = mixed_bases(family), protocol.circuit.num_qubits
    bases = (*(1 << qubit for qubit in range(qubits)), *mixed)
    endings = [_fixed_measurement(hardware, width, places, basis) for basis in bases]
    groups = [[start.compose(ending) for ending in endings] for start in states.starts]
    tasks, exact = learner_tasks(states.concept, protocol.decoder), states.exact
    predicted = np.array(
        [
            visibilities(family, function, tasks, [first, *group[:qubits]], hardware, exact=exact)
            for function, first, group in zip(states.drawn, states.coherent, groups, strict=True)
        ]
    ).clip(-1, 1)
    key = AnswerKey(
        *(_source(device, hardware), places, family, states.drawn, states.concept),
        *(protocol.decoder, mixed, predicted, exact, round(states.accuracy(idling=False), 6)),
    )
    circuits = states.coherent + [each for group in groups for each in group]
    for circuit, name in zip(circuits, key.names, strict=True):
        circuit.name = name

    def is_useful(size: int) -> bool:
        ones = max(size * key.weight // qubits, 1)
        on = resolve_device(device, size) if names_archetype(device) else hardware
        try:
            smaller = _draw(size, on, concept_of_weight(size, ones), degree, dense, functions, seed)
        except InputError:  # Not enough of the device's qubits are connected.
            return False
        return smaller.accuracy() > to_beat(smaller.family, ones)

    if warning := shortfall(key, is_useful):
        warnings.warn(warning, stacklevel=2)
    return Experiment(circuits, key, hardware, budget(key, circuits[0], hardware), warning)


class _States(NamedTuple):
    """Drawn functions, the circuits that prepare them, and those with the coherent measurement."""

    device: Device
    family: Family
    drawn: Bits
    concept: Bits
    protocol: Protocol
    starts: list[QuantumCircuit]
    coherent: list[QuantumCircuit]
    exact: bool

    def accuracy(self, *, idling: bool = True) -> float:
        task, options = (
            (self.concept, self.protocol.decoder),
            {"exact": self.exact, "idling": idling},
        )
        each = [
            visibilities(self.family, function, [task], [circuit], self.device, **options)
            for function, circuit in zip(self.drawn, self.coherent, strict=True)
        ]
        return float(1 + np.mean(each)) / 2


def _draw(
    qubits: int,
    device: Device,
    mask: int,
    degree: int | None,
    dense: bool,
    functions: int,
    seed: int,
    layout: Sequence[int] | None = None,
) -> _States:
    full = concept_of_weight(qubits)
    protocol = plan_protocol(device, qubits, full, "tree", check_layout(layout, qubits, device))
    places = protocol.places
    if mask != full:
        protocol = plan_protocol(device, qubits, mask, "tree", places)
    pairs = _coupled_pairs(device, places)
    family = family_of(qubits, degree, None if dense else pairs)
    if len(family.monomials) * functions * (qubits + 1) > MAX_TERMS:
        most = MAX_TERMS // (len(family.monomials) * (qubits + 1))
        raise InputError(f"the circuits would be too large: at most {most} such functions fit")
    shape = functions, len(family.monomials)
    drawn = np.random.default_rng(seed).integers(2, size=shape, dtype=np.uint8)
    width, starts = protocol.circuit.num_qubits, []
    for function in drawn:
        starts.append(start := QuantumCircuit(width, qubits))
        state = without_layout(prepare(family, function, pairs), width, list(places))
        start.compose(native(state, device), inplace=True)
        start.barrier(places)
    ending = _as_early_as_possible(protocol, device)
    coherent = [start.compose(ending) for start in starts]
    bits = np.array([mask >> qubit & 1 for qubit in range(qubits)], dtype=np.uint8)
    exact = can_simulate(family, coherent)
    return _States(device, family, drawn, bits, protocol, starts, coherent, exact)


def _source(given: Any, device: Device) -> str:
    if not is_path(given):
        return device.name
    return str(Path(given).expanduser().resolve() if is_file(given) else given)


def _coupled_pairs(device: Device, places: tuple[int, ...]) -> Pairs | None:
    """The working couplers among the data's qubits, or `None` where any pair can interact."""
    if not device.couplers:
        return None
    index = {place: qubit for qubit, place in enumerate(places)}
    pairs = {
        (min(index[a], index[b]), max(index[a], index[b]))
        for (a, b), coupler in device.couplers.items()
        if a in index and b in index and not coupler.suspect
    }
    joined = CouplingMap(sorted(pairs))
    if joined.size() < len(places) or not joined.is_connected():
        raise InputError(
            f"working couplers of {device.name} must join the data's {len(places)} qubits to each "
            "other. Use fewer qubits or another layout"
        )
    return sorted(pairs)


def _as_early_as_possible(protocol: Protocol, device: Device) -> QuantumCircuit:
    """The protocol, with delays that keep a scheduler from putting its gates off.

    A qubit that waits after its gates only relaxes, whereas before them it also dephases.
    """
    circuit = protocol.circuit.copy_empty_like()
    for item in protocol.circuit.data:
        if item.name != "measure":
            circuit.append(item)
    noisy, program = with_noise(protocol, device), protocol.program
    read = [program.qubits[program.ops[position].qubits[0]] for position in program.readouts]
    for place, position in zip(read, program.readouts, strict=True):
        if device.dt and (steps := int(noisy.noise[position].waits[0] / device.dt / _DELAY_STEP)):
            circuit.delay(steps * _DELAY_STEP, place)
    return _measured(circuit, read)


def _fixed_measurement(
    device: Device, width: int, places: tuple[int, ...], basis: int
) -> QuantumCircuit:
    circuit = QuantumCircuit(width, len(places))
    for qubit, place in enumerate(places):
        if basis >> qubit & 1:
            circuit.h(place)
    return _measured(native(circuit, device), places)


def _measured(circuit: QuantumCircuit, read: Sequence[int]) -> QuantumCircuit:
    circuit.barrier(read)
    circuit.measure(read, range(len(read)))
    return circuit
