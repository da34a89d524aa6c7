"""What an experiment's own circuits should score, preparation included."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from qiskit import QuantumCircuit

from qverdict.advantage.coherent.propagation import X, Z, propagate
from qverdict.advantage.coherent.protocol import Decoder
from qverdict.advantage.experiment.states import Family, all_outcomes
from qverdict.arrays import Bits, Floats
from qverdict.circuit.lowering import lower
from qverdict.devices.device import Device
from qverdict.simulation.density import noisy_probabilities
from qverdict.simulation.noise import NoisyProgram, schedule

# Operations times entries of the density matrix, over all circuits.
_MOST_WORK = 4e10


def can_simulate(family: Family, coherent: Sequence[QuantumCircuit]) -> bool:
    """Whether the circuits are Clifford, or small enough for density matrices."""
    if family.degree <= 2:
        return True
    work = sum(len(each.data) * 4 ** lower(each).width for each in coherent)
    return bool(work * (family.qubits + 1) <= _MOST_WORK)


def learner_tasks(concept: Bits, decoder: Decoder) -> list[tuple[Bits, Decoder]]:
    """Each circuit's concept and decoder. An edge parity is the label of a one-qubit concept."""
    units = np.eye(len(concept), dtype=np.uint8)
    return [(concept, decoder), *((unit, Decoder(qubit, ())) for qubit, unit in enumerate(units))]


def mistakes(family: Family, function: Bits, task: tuple[Bits, Decoder], outcomes: Bits) -> Bits:
    """1 for each outcome whose answer is wrong."""
    concept, decoder = task
    positions, answers = decoder.decode(outcomes)
    return answers ^ family.labels(function, positions, concept)


def visibilities(
    family: Family,
    function: Bits,
    tasks: Sequence[tuple[Bits, Decoder]],
    circuits: Sequence[QuantumCircuit],
    device: Device,
    *,
    exact: bool,
    idling: bool = True,
) -> Floats:
    """The visibility of one function's coherent circuit, and of any edge circuits after that.

    Without `idling`, a qubit that waits does not decay.
    """

    def noisy(circuit: QuantumCircuit) -> NoisyProgram:
        program = lower(circuit)
        timed = schedule(program, device, program.qubits, as_run=True)
        still = tuple(each._replace(waits=(0.0,) * len(each.waits)) for each in timed.noise)
        return timed if idling else replace(timed, noise=still)

    if not exact:
        coherent, *edge = (math.exp(-noisy(c).errors_by_qubit.sum()) for c in circuits[:2])
        return np.array([coherent] + edge * family.qubits)
    if family.degree > 2:
        outcomes = all_outcomes(family.qubits)
        signs = (1.0 - 2.0 * mistakes(family, function, task, outcomes) for task in tasks)
        return np.array(
            [noisy_probabilities(noisy(c)) @ s for c, s in zip(circuits, signs, strict=True)]
        )
    # With a quadratic function, a mistake is one parity of the outcome.
    probes = np.eye(family.qubits + 1, family.qubits, -1, dtype=np.uint8)
    wrong = np.array([mistakes(family, function, task, probes) for task in tasks]).T
    parities = Z * (wrong[1:] ^ wrong[0])
    found = [propagate(noisy(circuits[0]), parities[:, :1])]
    if len(tasks) > 1:
        # The first edge circuit serves for all: they differ only in which qubit is turned to X.
        edges = parities[:, 1:]
        edges[0] = X * (edges[0] > 0)
        edges[0, 0] = Z
        later = np.arange(1, family.qubits)
        edges[later, later] = X
        found.append(propagate(noisy(circuits[1]), edges))
    return np.concatenate([each.circuit * each.readout for each in found])
