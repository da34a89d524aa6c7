"""Compiled circuits are cleared and mutated ones are not, judged against Qiskit's Statevector."""

import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm2, transpile
from qiskit.circuit.random import random_circuit
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import Statevector, state_fidelity
from qiskit.synthesis import synth_qft_full
from qiskit.transpiler import CouplingMap

from qverdict import check

LINE = GenericBackendV2(7, coupling_map=CouplingMap.from_line(7), seed=1)


def measured(circuit):
    return circuit.measure_all(inplace=False)


def measured_directly(circuit):
    """Without the barrier of measure_all, the compiler drops phases before the measurements."""
    result = QuantumCircuit(circuit.num_qubits, circuit.num_qubits).compose(circuit)
    result.measure(range(circuit.num_qubits), range(circuit.num_qubits))
    return result


def through_file(circuit):
    text = qasm2.dumps(circuit)
    return qasm2.loads(text, custom_instructions=qasm2.LEGACY_CUSTOM_INSTRUCTIONS)


def draw(seed):
    return random_circuit(2 + seed % 4, 3 + seed % 3, max_operands=min(3, 2 + seed % 4), seed=seed)


def intents(body):
    state = Statevector(body)
    rounded = {key: round(p, 3) for key, p in state.probabilities_dict().items() if p > 5e-4}
    return {"output": measured(body), "gates": body, "state": state, "rounded": rounded}


@pytest.mark.parametrize("level", range(4))
@pytest.mark.parametrize("seed", range(12))
def test_compiled_circuits_are_never_a_mismatch(seed, level):
    body = draw(seed)
    source = measured_directly(body)
    compiled = transpile(source, LINE, optimization_level=level, seed_transpiler=seed)
    for circuit in (compiled, through_file(compiled)):
        for form, expected in intents(body).items():
            result = check(circuit, expected)
            # A file has no layout to show that it was a compiler that dropped the end phases.
            doubtful = (
                form in ("state", "gates")
                and circuit.layout is None
                and result.status == "inconclusive"
            )
            assert result.status == "cleared" or doubtful, form


@pytest.mark.parametrize("seed", range(30))
def test_five_degrees_are_a_mismatch_exactly_where_they_show(seed):
    rng, body = np.random.default_rng(seed), draw(seed)
    at, qubit = int(rng.integers(len(body.data))), int(rng.integers(body.num_qubits))
    slip = QuantumCircuit(body.num_qubits)
    getattr(slip, rng.choice(["rx", "ry", "rz"]))(np.radians(5), qubit)
    buggy = body.copy()
    buggy.data.insert(at, slip.data[0])
    first, second = Statevector(body), Statevector(buggy)
    overlap = np.sqrt(first.probabilities() * second.probabilities()).sum() ** 2
    for expected, fidelity in [
        (measured(body), overlap),
        (body, state_fidelity(first, second)),
        (first, state_fidelity(first, second)),
    ]:
        result = check(measured(buggy), expected)
        assert result.status == ("mismatch" if 1 - fidelity > 9e-6 else "cleared")
        if result.status == "mismatch" and expected is not first:
            assert (result.findings[0].instruction, result.findings[0].qubits) == (at, (qubit,))
    compiled = transpile(measured(buggy), LINE, optimization_level=2, seed_transpiler=0)
    result = check(through_file(compiled), measured(body))
    assert result.status == ("mismatch" if 1 - overlap > 9e-6 else "cleared")


def test_dropped_small_rotations_are_an_approximation_but_a_wrong_angle_is_not():
    def fourier(approximation, error=0.0):
        circuit = QuantumCircuit(7)
        circuit.ry(0.9 + error, 3)
        circuit.ry(1.3, [0, 1, 2, 4, 5, 6])
        return measured(circuit.compose(synth_qft_full(7, approximation_degree=approximation)))

    rough = transpile(fourier(0), LINE, approximation_degree=0.999, seed_transpiler=0)
    assert "small interactions" in check(rough, fourier(0)).summary
    assert check(rough, fourier(0)).status == "inconclusive"
    assert check(fourier(2), fourier(0)).status == "mismatch"
    wrong = transpile(fourier(0, np.radians(5)), LINE, seed_transpiler=0)
    assert check(wrong, fourier(0)).status == "mismatch"


def test_a_phase_bug_survives_compilation():
    body = QuantumCircuit(3)
    body.h(0)
    body.cx(0, [1, 2])
    buggy = QuantumCircuit(3)
    buggy.h(0)
    buggy.s(0)
    buggy.cx(0, [1, 2])
    compiled = transpile(measured_directly(buggy), LINE, seed_transpiler=0)
    assert check(compiled, body).status == "mismatch"
    assert check(compiled, measured(body)).status == "cleared"


@pytest.mark.parametrize("seed", range(8))
def test_a_barrier_keeps_end_phases_checkable(seed):
    body = draw(seed)
    turned = body.copy()
    turned.s(seed % body.num_qubits)
    shows = state_fidelity(Statevector(body), Statevector(turned)) < 0.999
    for source, status in ((body, "cleared"), (turned, "mismatch" if shows else "cleared")):
        compiled = transpile(measured(source), LINE, optimization_level=3, seed_transpiler=seed)
        for circuit in (compiled, through_file(compiled)):
            assert check(circuit, Statevector(body)).status == status
