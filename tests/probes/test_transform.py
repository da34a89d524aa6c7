"""Probes do what the circuit does, by Qiskit's Statevector, and stay runnable on the device."""

import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import Statevector

from qverdict import InputError, load_device, plan_probes
from qverdict.circuit.lowering import lower
from qverdict.simulation.density import ideal_probabilities


def wanted(body, design):
    turned = body.copy()
    for qubit, basis in enumerate(design.bases):
        if basis == "Y":
            turned.sdg(qubit)
        if basis != "Z":
            turned.h(qubit)
    return Statevector(turned).probabilities()[:: -1 if design.flipped else 1]


@pytest.mark.parametrize("device", [None, "ibm_fez", "ibm_sherbrooke", "iqm", "quantinuum"])
@pytest.mark.parametrize("seed", range(2))
def test_probes_keep_the_ideal_output(device, seed):
    body = random_circuit(4, 3, max_operands=3, seed=seed)
    circuit, chip = body.measure_all(inplace=False), load_device(device)
    if device:
        circuit = transpile(circuit, target=chip.target, optimization_level=1, seed_transpiler=0)
    probes = plan_probes(circuit, device=device, shots=10_000, seed=seed)
    assert len({probe.shots for probe in probes}) == 1
    assert sum(probe.shots for probe in probes) <= 10_000
    for probe in probes:
        if probe.kind != "readout":
            found = ideal_probabilities(lower(probe.circuit))
            assert found == pytest.approx(wanted(body, probe.design), abs=1e-6), probe.name
        for item in probe.circuit.data if chip.calibrated else ():
            qubits = tuple(probe.circuit.find_bit(qubit).index for qubit in item.qubits)
            assert item.name == "barrier" or chip.target.instruction_supported(item.name, qubits)
    if chip.calibrated:
        away = [set(lower(probe.circuit).qubits) for probe in probes if probe.kind == "moved"]
        assert away
        assert all(qubits.isdisjoint(lower(circuit).qubits) for qubits in away)


def test_a_dynamic_circuit_keeps_its_output():
    circuit = QuantumCircuit(3, 3)
    circuit.ry(0.8, 0)
    circuit.cx(0, 1)
    circuit.measure(0, 0)
    with circuit.if_test((0, 1)):
        circuit.x(2)
    circuit.cx(1, 2)
    circuit.measure([1, 2], [1, 2])
    original = ideal_probabilities(lower(circuit))
    for probe in plan_probes(circuit, kinds=["twirled", "moved"]):
        order = np.arange(8) ^ 6 * probe.design.flipped
        assert ideal_probabilities(lower(probe.circuit)) == pytest.approx(original[order])


def test_other_bases_are_only_for_intents_with_phases():
    circuit = QuantumCircuit(2)
    circuit.h(0)
    circuit.cx(0, 1)
    measured = circuit.measure_all(inplace=False)
    for expected, has_bases in ((None, True), (circuit, True), ("00,11", False), (measured, False)):
        kinds = {probe.kind for probe in plan_probes(measured, expected=expected)}
        assert ("basis" in kinds) == has_bases
    with pytest.raises(InputError, match="too few"):
        plan_probes(measured, shots=50)
    with pytest.raises(InputError, match="kinds must be"):
        plan_probes(measured, kinds=["mirror"])
    with pytest.raises(InputError, match="no final measurements"):
        plan_probes(circuit)
