"""Simulate the demo's three runs with Qiskit Aer, under the noise of the ibm_fez snapshot.

Run from the project's root: python scripts/make_examples.py
"""

import json
from math import pi
from pathlib import Path

from qiskit import QuantumCircuit, qasm2, transpile
from qiskit.circuit.library import grover_operator
from qiskit_aer import AerSimulator
from qiskit_ibm_runtime.fake_provider import FakeFez

EXAMPLES = Path(__file__).parents[1] / "src" / "qverdict" / "examples"
SHOTS = 2000


def ghz(qubits: int) -> QuantumCircuit:
    circuit = QuantumCircuit(qubits, qubits)
    circuit.h(0)
    for qubit in range(1, qubits):
        circuit.cx(qubit - 1, qubit)
    circuit.measure(range(qubits), range(qubits))
    return circuit


def phase_estimation(*, buggy: bool) -> QuantumCircuit:
    """Estimate a phase of 5/8 on three qubits. The bug is a sign in the inverse transform."""
    circuit = QuantumCircuit(4, 3)
    circuit.h(range(3))
    circuit.x(3)
    for qubit in range(3):
        circuit.cp(2 * pi * (5 / 8 * 2 ** (2 - qubit) % 1), qubit, 3)
    for qubit in range(3):
        for earlier in range(qubit):
            sign = 1 if buggy and (earlier, qubit) == (0, 2) else -1
            circuit.cp(sign * pi / 2 ** (qubit - earlier), earlier, qubit)
        circuit.h(qubit)
    circuit.measure(range(3), range(3))
    return circuit


def grover(qubits: int, iterations: int) -> QuantumCircuit:
    """Search for the string of ones."""
    oracle = QuantumCircuit(qubits)
    oracle.mcp(pi, list(range(qubits - 1)), qubits - 1)
    circuit = QuantumCircuit(qubits, qubits)
    circuit.h(range(qubits))
    for _ in range(iterations):
        circuit.compose(grover_operator(oracle), inplace=True)
    circuit.measure(range(qubits), range(qubits))
    return transpile(circuit, basis_gates=["h", "x", "p", "cx"], seed_transpiler=1)


def main() -> None:
    backend = FakeFez()
    simulator = AerSimulator.from_backend(backend, method="density_matrix")
    examples = {
        "correct": (ghz(5), ghz(5)),
        "buggy": (phase_estimation(buggy=True), phase_estimation(buggy=False)),
        "too-deep": (grover(6, 6), None),
    }
    for name, (circuit, intended) in examples.items():
        compiled = transpile(
            circuit, backend, optimization_level=1, scheduling_method="alap", seed_transpiler=1
        )
        counts = simulator.run(compiled, shots=SHOTS, seed_simulator=1).result().get_counts()
        files = {
            "circuit.qasm": qasm2.dumps(circuit),
            "counts.json": json.dumps(dict(sorted(counts.items()))),
            "run.json": json.dumps({"backend": "ibm_fez", "source": "simulated with Qiskit Aer"}),
        }
        if intended is not None:
            files["intended.qasm"] = qasm2.dumps(intended)
        (EXAMPLES / name).mkdir(parents=True, exist_ok=True)
        for file, text in files.items():
            (EXAMPLES / name / file).write_text(text + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
