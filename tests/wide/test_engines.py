"""The wide engines against Qiskit's statevectors, Aer and Stim."""

from types import SimpleNamespace

import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit.classical import expr
from qiskit.circuit.library import efficient_su2
from qiskit.circuit.random import random_circuit, random_clifford_circuit
from qiskit.quantum_info import Pauli, Statevector, random_unitary
from qiskit_aer import AerSimulator

from qverdict.circuit.lowering import lower
from qverdict.devices.load import load_device
from qverdict.simulation.density import noisy_expectations
from qverdict.simulation.mps import Mps
from qverdict.simulation.noise import schedule
from qverdict.simulation.wide.clifford import record_columns, to_stim
from qverdict.simulation.wide.network import build_network
from qverdict.simulation.wide.paths import NoiseMap
from qverdict.simulation.wide.predictors import choose_predictor
from qverdict.simulation.wide.summary import likeliest_outcomes


def expectation_values(noisy, paulis):
    """Pauli strings through the chosen engine; character k acts on qubit k."""
    network = build_network(noisy.program, measured=False)
    codes = np.array([["IXYZ".index(letter) for letter in pauli] for pauli in paulis], np.uint8)
    codes = codes.reshape(len(paulis), noisy.program.width)
    strings = network.on_wires(codes)
    lost = strings[:, list(network.lost)].any(axis=1)
    predictor, noise = choose_predictor(network), NoiseMap(network, noisy)
    ideal, errors = predictor.values(strings)
    ideal[lost] = errors[lost] = np.nan
    shrunk = ideal * np.exp(-noise.exposure(predictor.paths(strings)).total)
    reached = not len(ideal) or np.isfinite(ideal).any()
    route = predictor.route if reached else "none"
    return SimpleNamespace(ideal=ideal, noisy=shrunk, error_bound=errors, route=route)


def noisy(circuit):
    program = lower(circuit)
    return schedule(program, load_device(None), [None] * program.width, as_run=False)


def touched(circuit):
    whole = QuantumCircuit(circuit.num_qubits)
    whole.id(whole.qubits)
    return whole.compose(circuit)


def example(kind, seed, width=5):
    if kind == "random":
        return touched(random_circuit(width, 5, max_operands=3, seed=seed))
    circuit = touched(random_clifford_circuit(width, 30, seed=seed))
    if kind == "compiled":
        line = [[k, k + 1] for k in range(width - 1)]
        basis = ["rz", "sx", "x", "cz"]
        circuit = transpile(circuit, basis_gates=basis, coupling_map=line, seed_transpiler=seed)
    return touched(circuit)


def exact(circuit, paulis):
    state = Statevector(circuit)
    return [state.expectation_value(Pauli(pauli[::-1])).real for pauli in paulis]


@pytest.mark.parametrize("kind", ["clifford", "compiled", "random"])
@pytest.mark.parametrize("seed", range(4))
def test_ideal_values_match_a_statevector(kind, seed):
    circuit = example(kind, seed)
    paulis = ["".join(p) for p in np.random.default_rng(seed).choice(list("IXYZ"), (200, 5))]
    found = expectation_values(noisy(circuit), paulis)
    np.testing.assert_allclose(found.ideal, exact(circuit, paulis), atol=1e-5)
    assert kind != "clifford" or found.route == "clifford"


def test_noisy_clifford_values_match_the_density_matrix():
    circuit = QuantumCircuit(5)
    circuit.h(0)
    for qubit in range(4):
        circuit.cx(qubit, qubit + 1)
    paulis = ["XXXXX", "ZZIII", "ZIIIZ", "YYXXX"]
    found = expectation_values(noisy(circuit), paulis)
    np.testing.assert_allclose(found.noisy, noisy_expectations(noisy(circuit), paulis), atol=4e-3)
    assert np.abs(found.noisy).max() < 0.995


@pytest.mark.parametrize("kind", ["clifford", "compiled", "random"])
@pytest.mark.parametrize("seed", range(4))
def test_responses_to_faults_match_a_statevector(kind, seed):
    circuit, rng = example(kind, seed), np.random.default_rng(seed)
    network = build_network(lower(circuit.measure_all(inplace=False)))
    predictor = choose_predictor(network)
    strings = network.z_strings(range(1, 32))
    ideal = predictor.values(strings)[0]
    respond = predictor.responder(strings, predictor.paths(strings))
    joints = [index for index, step in enumerate(network.steps) if step.inputs]
    for joint, size in zip(rng.choice(joints, 4), (1, 2, 1, 2), strict=True):
        locations = network.steps[joint].inputs[:size]
        faults = np.array([random_unitary(2**size, seed=k).data for k in range(11)])
        values = respond(locations, faults)[0][-1]
        faulty = QuantumCircuit(5)
        for index, step in enumerate(network.steps):
            if index == joint:
                faulty.unitary(faults[-1], step.wires[:size])
            faulty.unitary(step.matrix, step.wires)
        paulis = ["".join("IXYZ"[code] for code in row) for row in strings]
        values = np.where(np.isnan(values), ideal, values)
        np.testing.assert_allclose(values, exact(faulty, paulis), atol=1e-5)


def test_a_chain_matches_a_statevector():
    circuit, rng = example("random", 3, width=7), np.random.default_rng(0)
    circuit.ry(0.6, range(7))
    circuit.rzz(0.5, range(7), [3, 4, 5, 6, 0, 1, 2])
    gates, line = [(op.matrix, op.qubits) for op in lower(circuit).ops], [3, 1, 0, 6, 2, 5, 4]
    whole, cut = (Mps(bond, cut=True, line=line).after(gates) for bond in (8, 2))
    strings = (rng.integers(4, size=(60, 7)) * (rng.random((60, 7)) < 0.4)).astype(np.uint8)
    paulis = ["".join("IXYZ"[code] for code in row) for row in strings]
    np.testing.assert_allclose(whole.values(strings), exact(circuit, paulis), atol=1e-6)
    assert whole.kept == 1 > cut.kept == pytest.approx(whole.fidelity(cut), abs=0.15)
    bits, chances = whole.peaks(8)
    assert chances == pytest.approx(Statevector(circuit).probabilities()[bits @ 2 ** np.arange(7)])


def test_a_ladder_has_no_light_cone_but_a_small_bond():
    circuit = QuantumCircuit(80)
    circuit.ry(0.7, 0)
    for qubit in range(79):
        circuit.cx(qubit, qubit + 1)
    found = expectation_values(noisy(circuit), ["I" * 79 + "Z", "X" * 80])
    np.testing.assert_allclose(found.ideal, [np.cos(0.7), np.sin(0.7)], atol=1e-6)
    assert found.route == "matrix product state"
    outcomes = likeliest_outcomes(lower(circuit.measure_all(inplace=False)))
    assert outcomes == pytest.approx({0: np.cos(0.35) ** 2, 2**80 - 1: np.sin(0.35) ** 2})


def test_commuting_gates_do_not_widen_a_light_cone():
    circuit = QuantumCircuit(60)
    circuit.h(range(60))
    for qubit in range(60):
        for other in ((qubit + 1) % 60, (qubit + 17) % 60):
            circuit.cx(qubit, other)
            circuit.rz(0.4, other)
            circuit.cx(qubit, other)
    found = expectation_values(noisy(circuit), ["I" * 30 + "X" + "I" * 29])
    assert found.route == "light cone"
    assert found.ideal[0] == pytest.approx(np.cos(0.4) ** 4)


def test_a_deep_mirror_circuit_unzips():
    half = efficient_su2(40, reps=8, entanglement="circular")
    half = half.assign_parameters(np.random.default_rng(0).normal(size=half.num_parameters))
    circuit = half.compose(half.inverse())
    circuit.x(3)
    circuit.measure_all()
    assert likeliest_outcomes(lower(circuit)) == pytest.approx({8: 1.0}, abs=1e-5)


def test_a_scrambler_is_out_of_reach():
    circuit = random_circuit(60, 25, max_operands=2, seed=1)
    found = expectation_values(noisy(circuit), ["Z" + "I" * 59])
    assert np.isnan(found.ideal[0])
    assert found.route == "none"


def dynamic(angle):
    circuit = QuantumCircuit(4, 5)
    circuit.ry(angle, 0)
    circuit.h(1)
    circuit.cx(1, 2)
    circuit.cx(0, 1)
    circuit.h(0)
    circuit.measure([0, 1], [0, 1])
    with circuit.if_test((circuit.clbits[1], 1)):
        circuit.x(2)
    with circuit.if_test((circuit.clbits[0], 0)):
        circuit.z(2)
    with circuit.if_test(expr.bit_xor(circuit.clbits[0], circuit.clbits[1])):
        circuit.x(3)
    circuit.h(2)
    circuit.reset(0)
    circuit.cx(1, 0)
    circuit.measure([2, 3, 0], [2, 3, 4])
    return circuit


@pytest.mark.parametrize("angle", [np.pi / 2, 0.9])
def test_dynamic_circuits_match_aer(angle):
    counts = AerSimulator().run(dynamic(angle), shots=4000, seed_simulator=1).result().get_counts()
    sampled = {int(key, 2): count / 4000 for key, count in counts.items()}
    assert likeliest_outcomes(lower(dynamic(angle))) == pytest.approx(sampled, abs=0.03)


@pytest.mark.parametrize("seed", range(5))
def test_stim_samples_the_same_outcomes(seed):
    circuit = example("clifford", seed).measure_all(inplace=False) if seed else dynamic(np.pi / 2)
    program = lower(circuit)
    bits = to_stim(program).compile_sampler(seed=0).sample(1000)[:, record_columns(program)]
    assert set((bits @ (1 << np.arange(5))).tolist()) == set(likeliest_outcomes(program))


def test_stim_refuses_other_gates():
    assert to_stim(lower(dynamic(0.9))) is None
