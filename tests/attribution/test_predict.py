"""`predict` against Aer's model of the same device."""

import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.quantum_info import hellinger_fidelity
from qiskit_aer import AerSimulator
from qiskit_ibm_runtime.fake_provider import FakeManilaV2

import qverdict


def ghz(width):
    circuit = QuantumCircuit(width)
    circuit.h(0)
    for qubit in range(width - 1):
        circuit.cx(qubit, qubit + 1)
    circuit.measure_all()
    return circuit


def test_the_output_is_close_to_aers_from_backend():
    backend = FakeManilaV2()
    circuit = transpile(ghz(3), backend, initial_layout=[2, 3, 4], scheduling_method="alap")
    simulator = AerSimulator.from_backend(backend, seed_simulator=0)
    counts = simulator.run(circuit, shots=50_000).result().get_counts()
    prediction = qverdict.predict(circuit, device="ibm_manila")
    # Aer misreads 0 and 1 equally often, where the calibration gives two rates.
    assert hellinger_fidelity(counts, prediction.probabilities) > 0.995
    assert prediction.fidelity == pytest.approx(
        hellinger_fidelity(counts, prediction.ideal), abs=0.01
    )


def test_the_budget_names_the_users_worst_qubit():
    fez = qverdict.load_device("ibm_fez")
    worst = max(fez.qubits, key=lambda q: fez.qubits[q].p1_given_0 + fez.qubits[q].p0_given_1)
    neighbour = next(second for first, second in fez.couplers if first == worst)
    budget = qverdict.predict(ghz(2), device=fez, layout=[neighbour, worst]).budget
    assert budget.worst_qubits[0][0] == 1
    assert budget.readout > budget.two_qubit_gates > 0


def test_keys_span_bits_that_are_never_written():
    circuit = QuantumCircuit(2, 4)
    circuit.x(0)
    circuit.measure([0, 1], [2, 0])
    assert qverdict.predict(circuit).ideal == pytest.approx({"0100": 1})


def test_a_wide_circuit_gets_a_budget_and_its_ideal_outcomes():
    prediction = qverdict.predict(ghz(60), device="ibm_fez")
    assert prediction.route == "budget"
    assert prediction.ideal == pytest.approx({"0" * 60: 0.5, "1" * 60: 0.5})
    assert 0 < prediction.fidelity < 0.7
