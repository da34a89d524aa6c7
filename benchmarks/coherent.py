"""Speed of the coherent accuracy, against trajectories of one explicit state on Qiskit Aer."""

import time

import numpy as np

from qverdict import advantage, load_device
from qverdict.advantage.coherent.protocol import plan_protocol


def seconds(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def trajectories(qubits, shots):
    """Device A's gate noise on one random state: a standard error of 0.5 / sqrt(shots) at most."""
    from qiskit import QuantumCircuit
    from qiskit_aer import AerSimulator
    from qiskit_aer.noise import NoiseModel, depolarizing_error

    function = advantage.random_function(qubits, np.random.default_rng(0))
    circuit = QuantumCircuit(qubits, qubits)
    circuit.set_statevector(advantage.phase_state(function))
    circuit.compose(advantage.concept_circuit(qubits), inplace=True)
    noise = NoiseModel()
    noise.add_all_qubit_quantum_error(depolarizing_error(0.04 / 3, 2), "cx")
    simulator = AerSimulator(method="statevector", noise_model=noise)
    return seconds(lambda: simulator.run(circuit, shots=shots, seed_simulator=0).result())


def run(quick):
    fez = load_device("ibm_fez")
    advantage.coherent_accuracy(2, fez)
    cases = {
        "coherent accuracy, A, 10 qubits (peer: 10,000 Aer trajectories)": lambda: (
            advantage.coherent_accuracy(10, "A", routing="paper")
        ),
        "coherent accuracy with tree search, C, 40 qubits": lambda: advantage.coherent_accuracy(
            40, "C"
        ),
        "coherent accuracy with tree search, ibm_fez, 40 qubits": lambda: (
            advantage.coherent_accuracy(40, fez)
        ),
        "coherent accuracy with tree search, ibm_fez, 156 qubits": lambda: (
            advantage.coherent_accuracy(156, fez)
        ),
        "compare, ibm_fez, 30 qubits": lambda: advantage.compare(30, fez, strength=0.05),
    }
    if not quick:
        cases["coherent accuracy with 200 routings, B, 40 qubits"] = lambda: (
            advantage.coherent_accuracy(40, "B", routing="paper")
        )
        cases["experiment of 328 circuits, ibm_fez, 40 qubits"] = lambda: advantage.plan_experiment(
            40, fez, degree=2
        )
    rows = []
    for name, action in cases.items():
        plan_protocol.cache_clear()
        rows.append({"name": name, "seconds": seconds(action)})
    rows[0]["peer_seconds"] = trajectories(10, 10_000)
    return rows


if __name__ == "__main__":
    for row in run(quick=False):
        print(row)
