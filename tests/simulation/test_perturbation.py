"""Edited circuits, from stored states, against simulating each from the start."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import Operator, Statevector, random_unitary

from qverdict.circuit.lowering import lower
from qverdict.devices.channels import PAULIS
from qverdict.simulation.deferral import Edit, defer
from qverdict.simulation.density import ideal_probabilities
from qverdict.simulation.perturbation import Perturbations, overlap


def from_the_start(circuit):
    state = Statevector.from_int(0, 2**circuit.width)
    for gate in circuit.gates:
        if gate.matrix is not None:
            state = state.evolve(Operator(gate.matrix), list(gate.axes))
    return state.probabilities(list(circuit.outputs))


@pytest.mark.parametrize("width", [3, 5, 8])
def test_edits_anywhere_match_qiskit(width):
    rng = np.random.default_rng(width)
    circuit = defer(lower(random_circuit(width, 6, 3, measure=True, seed=width)), None, 14)
    faults = []
    for _ in range(20):
        edits = []
        for after in sorted(rng.integers(-1, len(circuit.gates) - width, rng.integers(1, 4))):
            axes = tuple(map(int, rng.permutation(width)[: rng.integers(1, 4)]))
            edits.append(Edit(int(after), axes, random_unitary(2 ** len(axes), rng).data))
        faults.append(edits)
    expected = [from_the_start(circuit.edited(edits)) for edits in faults]
    assert Perturbations(circuit).probabilities(faults) == pytest.approx(
        np.array(expected), abs=1e-5
    )


def test_three_kicks_give_a_pauli_in_any_segment():
    circuit = defer(lower(random_circuit(3, 8, 2, measure=True, seed=1)), None, 14)
    runs = Perturbations(circuit)
    for segment, site in enumerate(runs.segment_site):
        state = np.tensordot(runs.rotations[segment, 1], runs.kicked[site], 1)
        edit = Edit(runs.segment_gate[segment], (runs.segment_axis[segment],), PAULIS[2])
        assert overlap(state, state) == pytest.approx(
            from_the_start(circuit.edited([edit])), abs=1e-5
        )


@pytest.mark.parametrize("seed", range(8))
def test_deferred_measurements_keep_the_output(seed):
    rng = np.random.default_rng(seed)
    circuit = QuantumCircuit(3, 3)
    for _ in range(3):
        first, second, third = map(int, rng.permutation(3))
        circuit.ry(rng.uniform(0.5, 2.5), first)
        circuit.cx(first, second)
        circuit.measure(second, third)
        if rng.random() < 0.5:
            circuit.reset(int(rng.choice([first, second])))
        else:
            with circuit.if_test((circuit.clbits[third], 1)):
                circuit.h(third)
                circuit.measure(third, int(rng.integers(3)))
                circuit.x(first)
    circuit.measure([0, 1], [1, 0])
    program = lower(circuit)
    ideal = Perturbations(defer(program, None, 14)).ideal
    assert ideal == pytest.approx(ideal_probabilities(program), abs=1e-5)


def test_gates_after_the_last_measurements_need_no_records():
    circuit = random_circuit(4, 4, 2, measure=True, seed=2)
    circuit.compose(random_circuit(4, 3, 2, seed=3), inplace=True)
    program = lower(circuit)
    deferred = defer(program, None, 14)
    assert deferred.width == 4
    assert Perturbations(deferred).ideal == pytest.approx(ideal_probabilities(program), abs=1e-5)
