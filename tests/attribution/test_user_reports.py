"""One small simulated case for each cause of a wrong-looking result that users have reported."""

from dataclasses import replace
from math import pi

import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import QFTGate
from qiskit.quantum_info import SparsePauliOp

import qverdict
from qverdict import Verdict


def measured(circuit):
    return circuit.measure_all(inplace=False)


def ghz(width):
    circuit = QuantumCircuit(width)
    circuit.h(0)
    for qubit in range(width - 1):
        circuit.cx(qubit, qubit + 1)
    return circuit


def lopsided():
    """Five qubits whose output changes under any reordering of its bits."""
    circuit = QuantumCircuit(5)
    for qubit, angle in enumerate([2.9, 0.3, 2.2, 0.9, 1.4]):
        circuit.ry(angle, qubit)
    circuit.cx(2, 3)
    circuit.cx(3, 4)
    return circuit


def grover(width, rounds):
    circuit = QuantumCircuit(width)
    qubits = list(range(width))
    circuit.h(qubits)
    for _ in range(rounds):
        circuit.mcp(pi, qubits[:-1], qubits[-1])
        circuit.h(qubits)
        circuit.x(qubits)
        circuit.mcp(pi, qubits[:-1], qubits[-1])
        circuit.x(qubits)
        circuit.h(qubits)
    return measured(circuit)


def teleport(corrected=True):
    circuit = QuantumCircuit(3, 3)
    circuit.ry(0.6, 0)
    circuit.h(1)
    circuit.cx([1, 0], [2, 1])
    circuit.h(0)
    circuit.measure([0, 1], [0, 1])
    if corrected:
        with circuit.if_test((circuit.clbits[1], 1)):
            circuit.x(2)
    with circuit.if_test((circuit.clbits[0], 1)):
        circuit.z(2)
    circuit.measure(2, 2)
    return circuit


def kinds(diagnosis):
    return [finding.kind for finding in diagnosis.findings]


def fez_with(qubits=None, couplers=None):
    fez = qverdict.load_device("ibm_fez")
    changed = {q: replace(fez.qubits[q], **values) for q, values in (qubits or {}).items()}
    worse = {
        pair: replace(each, error=couplers[tuple(sorted(pair))])
        for pair, each in fez.couplers.items()
        if tuple(sorted(pair)) in (couplers or {})
    }
    return replace(fez, qubits={**fez.qubits, **changed}, couplers={**fez.couplers, **worse})


@pytest.mark.parametrize("device", [None, "ibm_manila"])
def test_a_bell_pair_with_seven_percent_of_odd_outcomes_is_noise(device):
    counts = {"00": 520, "01": 33, "10": 41, "11": 430}
    assert qverdict.diagnose(measured(ghz(2)), counts, device=device).verdict == "HARDWARE_NOISE"


def test_outcomes_that_a_dynamic_circuit_never_gives_ideally_are_noise(run_on):
    diagnosis = qverdict.diagnose(teleport(), run_on(teleport()), device="ibm_fez")
    assert diagnosis.verdict == "HARDWARE_NOISE"


def test_a_missing_correction_is_found_in_a_dynamic_circuit(run_on):
    diagnosis = qverdict.diagnose(teleport(), run_on(teleport(False)), device="ibm_fez")
    assert diagnosis.verdict == "SOFTWARE_BUG"
    assert any(2 in finding.qubits for finding in diagnosis.findings[:3])


def test_grover_with_many_toffolis_is_too_deep(run_on):
    circuit = grover(5, 4)
    counts = run_on(circuit, "ibm_manila")
    alone = qverdict.diagnose(circuit, counts, device="ibm_manila")
    assert (alone.verdict, kinds(alone)[0]) == (Verdict.UNCERTAIN, "too_deep")
    assert "two-qubit gates" in alone.findings[0].message
    cleared = qverdict.diagnose(circuit, counts, device="ibm_manila", expected="11111")
    assert cleared.verdict == "HARDWARE_NOISE"
    assert cleared.logic_checked
    assert not cleared.safe_to_mitigate


def test_routing_and_few_shots_are_no_bug(run_on):
    circuit = QuantumCircuit(5)
    circuit.x(4)
    circuit.cx([4, 4, 0, 0, 4, 4, 4], [0, 0, 3, 3, 1, 1, 3])
    circuit = measured(circuit)
    routed = transpile(
        circuit, target=qverdict.load_device("ibm_manila").target, optimization_level=0
    )
    counts = run_on(routed, "ibm_manila", shots=100)
    assert qverdict.diagnose(routed, counts, device="ibm_manila").verdict == "HARDWARE_NOISE"


@pytest.mark.parametrize("layout", [[2, 3, 4], None])
def test_a_skewed_readout_is_blamed_on_its_qubit(run_on, layout):
    circuit = measured(ghz(3))
    counts = run_on(circuit, fez_with({3: {"p1_given_0": 0.14}}), shots=20_000, layout=[2, 3, 4])
    diagnosis = qverdict.diagnose(circuit, counts, device="ibm_fez", layout=layout)
    assert diagnosis.verdict == "HARDWARE_NOISE"
    finding = diagnosis.findings[0]
    assert (finding.kind, finding.qubits) == ("bad_qubit", (1,))
    assert "reads 0 as 1" in finding.message
    assert ("physical qubit 3" in finding.message) == (layout is not None)


def test_a_bad_coupler_is_named(run_on):
    circuit, layout = measured(ghz(5)), [2, 3, 4, 5, 6]
    counts = run_on(circuit, fez_with(couplers={(4, 5): 0.1}), shots=20_000, layout=layout)
    diagnosis = qverdict.diagnose(circuit, counts, device="ibm_fez", layout=layout)
    assert diagnosis.verdict != "SOFTWARE_BUG"
    assert ("bad_coupler", (2, 3)) in [(each.kind, each.qubits) for each in diagnosis.findings]


def test_a_coherent_error_that_adds_up_over_repeated_gates_is_no_bug(run_on):
    def repeated(error):
        circuit = QuantumCircuit(2)
        circuit.h([0, 1])
        for _ in range(8):
            circuit.cz(0, 1)
            if error:
                circuit.rzz(error, 0, 1)
            circuit.barrier()
        circuit.h([0, 1])
        return measured(circuit)

    counts = run_on(repeated(0.07), "superconducting")
    assert qverdict.diagnose(repeated(0), counts, device="ibm_fez").verdict == "HARDWARE_NOISE"


def test_an_incomplete_reset_between_shots_is_no_bug(run_on):
    circuit = measured(ghz(3))
    counts = run_on(circuit, shots=3800)
    for qubit in range(3):
        excited = QuantumCircuit(3)
        excited.x(qubit)
        for key, count in run_on(measured(excited.compose(ghz(3))), shots=100).items():
            counts[key] = counts.get(key, 0) + count
    assert qverdict.diagnose(circuit, counts, device="ibm_fez").verdict == "HARDWARE_NOISE"


def test_mirrored_counts_are_named_as_bit_order(run_on):
    circuit = measured(lopsided())
    counts = {key[::-1]: count for key, count in run_on(circuit).items()}
    diagnosis = qverdict.diagnose(circuit, counts, device="ibm_fez")
    assert (diagnosis.verdict, kinds(diagnosis)[0]) == (Verdict.SOFTWARE_BUG, "bit_order")
    assert "once the bits are reversed" in diagnosis.findings[0].message


@pytest.mark.parametrize("clbits", [[1, 0, 2, 3, 4], [2, 0, 4, 1, 3]])
def test_measurements_on_the_wrong_bits_are_named(run_on, clbits):
    ran = QuantumCircuit(5, 5).compose(lopsided())
    ran.measure(range(5), clbits)
    diagnosis = qverdict.diagnose(measured(lopsided()), run_on(ran), device="ibm_fez")
    assert diagnosis.verdict == "SOFTWARE_BUG"
    assert "measurement_map" in kinds(diagnosis)[:2]


def test_an_observable_without_the_layout_is_a_bug():
    fez = qverdict.load_device("ibm_fez")
    circuit = transpile(ghz(2), target=fez.target, initial_layout=[5, 6])
    unplaced = [SparsePauliOp("I" * 154 + label) for label in ("XX", "YY")]
    diagnosis = qverdict.diagnose_estimates(
        circuit, unplaced, [0.01, -0.01], [0.015] * 2, device=fez
    )
    assert diagnosis.verdict == "SOFTWARE_BUG"
    assert "layout" in diagnosis.findings[0].message


def test_swapped_parameters_are_named(run_on):
    angles = ParameterVector("angle", 6)
    ansatz = QuantumCircuit(3)
    for layer in range(2):
        for qubit in range(3):
            ansatz.ry(angles[3 * layer + qubit], qubit)
        ansatz.cx([0, 1], [1, 2])
    values = np.array([0.3, 2.6, 1.1, 0.7, 1.9, 0.1])
    circuit = measured(ansatz.assign_parameters(values))
    ran = measured(ansatz.assign_parameters(values[[1, 0, 2, 3, 4, 5]]))
    diagnosis = qverdict.diagnose(circuit, run_on(ran), device="ibm_fez")
    assert (diagnosis.verdict, kinds(diagnosis)[0]) == (Verdict.SOFTWARE_BUG, "parameter_order")


def test_an_inverse_qft_in_the_other_convention_is_a_bug(run_on):
    def estimation(order):
        circuit = QuantumCircuit(3)
        circuit.h(range(3))
        for qubit in range(3):
            circuit.p(2 * pi * 3 / 8 * 2**qubit, qubit)
        circuit.append(QFTGate(3).inverse(), order)
        return measured(circuit)

    wrong = estimation([2, 1, 0])
    diagnosis = qverdict.diagnose(wrong, run_on(wrong), device="ibm_fez", expected="011")
    assert (diagnosis.verdict, kinds(diagnosis)[0]) == (Verdict.SOFTWARE_BUG, "logic_mismatch")
    assert qverdict.diagnose(estimation([0, 1, 2]), run_on(wrong)).verdict == "SOFTWARE_BUG"


def test_a_factor_of_two_in_a_native_angle_is_found(run_on):
    def entangler(angle):
        circuit = QuantumCircuit(3)
        circuit.ry(0.8, 0)
        circuit.rxx(pi / 2, 0, 1)
        circuit.rxx(angle, 1, 2)
        return measured(circuit)

    counts = run_on(entangler(pi / 4), "trapped-ion", shots=500)
    diagnosis = qverdict.diagnose(entangler(pi / 2), counts, device="trapped-ion")
    assert diagnosis.verdict == "SOFTWARE_BUG"
    assert (diagnosis.findings[0].kind, diagnosis.findings[0].instruction) == ("gate_fault", 2)


def test_an_ancilla_that_is_not_uncomputed_is_found(run_on):
    def oracle(uncompute):
        circuit = QuantumCircuit(3, 2)
        circuit.h([0, 1])
        circuit.ccx(0, 1, 2)
        circuit.z(2)
        if uncompute:
            circuit.ccx(0, 1, 2)
        circuit.h([0, 1])
        circuit.z([0, 1])
        circuit.cz(0, 1)
        circuit.h([0, 1])
        circuit.measure([0, 1], [0, 1])
        return circuit

    diagnosis = qverdict.diagnose(oracle(True), run_on(oracle(False)), device="ibm_fez")
    assert diagnosis.verdict == "SOFTWARE_BUG"
