"""Circuits too wide for a state vector."""

import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm2, transpile
from qiskit.circuit.random import random_circuit, random_clifford_circuit
from qiskit.quantum_info import Statevector
from qiskit.transpiler import CouplingMap

from qverdict import check
from qverdict.circuit.lowering import lower
from qverdict.intent.outputs import Table
from qverdict.intent.rewriting import defer
from qverdict.simulation.mps import Mps

GRID = CouplingMap.from_grid(6, 7)


def measured(circuit):
    return circuit.measure_all(inplace=False)


def compiled(circuit, level=2):
    basis = ["rz", "sx", "x", "cz", "if_else"]
    return transpile(
        circuit, coupling_map=GRID, basis_gates=basis, optimization_level=level, seed_transpiler=1
    )


def ghz(width):
    circuit = QuantumCircuit(width)
    circuit.h(0)
    for qubit in range(1, width):
        circuit.cx(qubit - 1, qubit)
    return circuit


def grid_layers(layers, slip=0.0):
    rng, circuit = np.random.default_rng(0), QuantumCircuit(42)
    edges = sorted({tuple(sorted(edge)) for edge in GRID.get_edges()})
    for layer in range(layers):
        for qubit in range(42):
            circuit.ry(rng.uniform(0.5, 2.5) + slip * ((layer, qubit) == (0, 17)), qubit)
        busy = set()
        for edge in rng.permutation(edges).tolist():
            if busy.isdisjoint(edge):
                busy.update(edge)
                circuit.cx(*edge)
    return circuit


@pytest.mark.parametrize("seed", range(8))
def test_the_chain_agrees_with_a_state_vector(seed):
    circuit = random_circuit(7, 5, max_operands=3, seed=seed)
    wires = np.random.default_rng(seed).permutation(7)[: 2 + seed % 5].tolist()
    table = Table(Statevector(circuit).probabilities(wires))
    chain = Mps(64).after((op.matrix, op.qubits) for op in defer(lower(circuit)).ops).output(wires)
    found = np.exp(chain.log_probability(table.rows(np.arange(2 ** len(wires)))))
    assert found == pytest.approx(table.probabilities, abs=1e-9)


def test_a_wide_ghz_state_against_every_form():
    body, ends = ghz(150), ["0" * 150, "1" * 150]
    flipped, turned = ghz(150), ghz(150)
    flipped.x(77)
    turned.z(77)
    for expected in (set(ends), dict.fromkeys(ends, 0.5), measured(body), body):
        assert check(measured(body), expected).status == "cleared"
        result = check(measured(flipped), expected, repair=False)
        assert (result.status, result.findings[0].qubits) == ("mismatch", (77,))
        wanted = "mismatch" if expected is body else "cleared"
        assert check(measured(turned), expected).status == wanted


def test_a_routed_clifford_circuit():
    body = random_clifford_circuit(40, 300, gates=["h", "s", "cx", "cz"], seed=3)
    routed = compiled(measured(body))
    assert check(routed, measured(body)).status == "cleared"
    assert check(routed, body).status == "cleared"
    other = body.copy()
    other.h(11)
    assert check(routed, other).status == "mismatch"


def test_five_degrees_in_a_wide_ghz_state():
    slipped = ghz(60)
    slipped.rx(np.radians(5), 31)
    for expected in (ghz(60), measured(ghz(60))):
        result = check(measured(slipped), expected)
        assert (result.status, result.findings[0].instruction) == ("mismatch", 60)


def test_a_deep_circuit_cancels_against_its_compiled_file():
    reference = measured(grid_layers(14))
    text = qasm2.dumps(compiled(reference, level=1))
    saved = qasm2.loads(text, custom_instructions=qasm2.LEGACY_CUSTOM_INSTRUCTIONS)
    assert check(saved, reference).status == "cleared"


def test_a_shallow_circuit_shows_a_small_slip():
    slipped, reference = grid_layers(3, np.radians(5)), grid_layers(3)
    for expected in (reference, measured(reference)):
        result = check(measured(slipped), expected)
        assert (result.status, result.findings[0].qubits) == ("mismatch", (17,))


def test_what_is_out_of_reach_is_untested():
    result = check(measured(grid_layers(14)), "0" * 42)
    assert result.status == "untested"
    assert "entangles 42 qubits" in result.summary


def test_published_compiled_circuits_match_their_sources(shared_data):
    for name in ("rice-01569f9b", "rice-0405d6c0", "rice-0e3e5c7c", "rice-12c95457"):
        folder = shared_data / "hardware-runs" / name
        files = [folder / file for file in ("circuit.qasm", "counts.json", "intended.qasm")]
        assert check(files[0], files[2]).status == "cleared"


def test_a_wide_repetition_code_with_feed_forward():
    def code(corrected):
        circuit = QuantumCircuit(41, 41)
        circuit.h(range(0, 41, 2))
        for ancilla in range(1, 41, 2):
            circuit.cx([ancilla - 1, ancilla + 1], [ancilla, ancilla])
            circuit.measure(ancilla, ancilla)
            if ancilla in corrected:
                with circuit.if_test((ancilla, 1)):
                    circuit.x(ancilla + 1)
        circuit.measure(range(0, 41, 2), range(0, 41, 2))
        return circuit

    reference = code(range(41))
    assert check(compiled(reference), reference).status == "cleared"
    result = check(code(set(range(41)) - {21}), reference)
    assert (result.status, 22 in result.findings[0].qubits) == ("mismatch", True)
