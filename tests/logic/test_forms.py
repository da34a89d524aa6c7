"""Each form of `expected` means what the documentation says."""

import numpy as np
import pytest
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister, transpile
from qiskit.circuit.library import real_amplitudes
from qiskit.quantum_info import Statevector

from qverdict import InputError, check, diagnose


def kinds(result):
    return [finding.kind for finding in result.findings]


def measured(circuit):
    return circuit.measure_all(inplace=False)


def biased(*ones):
    circuit = QuantumCircuit(len(ones))
    for qubit, probability in enumerate(ones):
        circuit.ry(2 * np.arcsin(np.sqrt(probability)), qubit)
    return circuit


def bell(angle=90):
    circuit = QuantumCircuit(2)
    circuit.ry(np.radians(angle), 0)
    circuit.cx(0, 1)
    return circuit


def test_an_intent_is_needed():
    with pytest.raises(InputError, match="needs `expected`"):
        check(measured(bell()), None)


@pytest.mark.parametrize(
    ("body", "expected", "status"),
    [
        (bell(), {"00": 0.5, "11": 0.5}, "cleared"),
        (bell(95), {"00": 0.5, "11": 0.5}, "mismatch"),
        (bell(), {"01": 0.5, "10": 0.5}, "mismatch"),
        (bell(45), {"00": 0.85, "11": 0.15}, "cleared"),
        (bell(50), {"00": 0.85, "11": 0.15}, "mismatch"),
        (biased(1 / 3), {"0": 0.66, "1": 0.34}, "cleared"),
        (biased(0.34), {"0": 0.7, "1": 0.3}, "mismatch"),
        (biased(0.002), {"0": 1.0}, "inconclusive"),
        (biased(0.002, 0.3), {"00": 0.7, "10": 0.3}, "cleared"),
        (bell(), {"00": 527 / 1024, "11": 497 / 1024}, "inconclusive"),
        (bell(91), Statevector(bell()).probabilities_dict(), "mismatch"),
        (biased(1, 0, 1), "101", "cleared"),
        (bell(), {"00", "11"}, "cleared"),
        (bell(), "11", "mismatch"),
        (bell(), {"00", "11", "01"}, "mismatch"),
        (biased(0.7, 0.7), "11", "inconclusive"),
        (biased(0.72, 0.72), "11", "cleared"),
    ],
)
def test_distributions_and_answers(body, expected, status):
    result = check(measured(body), expected)
    assert result.status == status
    assert kinds(result)[:1] == ["logic_mismatch"] * (status == "mismatch")


def test_a_phase_is_a_bug_only_against_a_state():
    turned = bell()
    turned.z(1)
    assert check(measured(turned), measured(bell())).status == "cleared"
    for expected in (bell(), Statevector(bell())):
        finding = check(measured(turned), expected).findings[0]
        assert (finding.instruction, finding.qubits) == (2, (1,))
    assert check(measured(bell()), Statevector(bell()) * 1j).status == "cleared"


def test_a_missing_gate_is_placed_where_it_belongs():
    reference, circuit = QuantumCircuit(3), QuantumCircuit(3)
    reference.x(1)
    for each in (reference, circuit):
        each.h(0)
        each.cx(1, 2)
    _, finding = check(measured(circuit), measured(reference)).findings
    assert (finding.instruction, finding.qubits) == (1, (1,))
    assert "x on qubit 1 is missing" in finding.message


def test_a_bug_in_a_compiled_circuit_is_placed_on_its_physical_qubit():
    reference = real_amplitudes(5, reps=2).assign_parameters(np.linspace(0.3, 2.9, 15))
    values = np.linspace(0.3, 2.9, 15) + 0.4 * (np.arange(15) == 8)
    buggy = measured(real_amplitudes(5, reps=2).assign_parameters(values))
    layout = [9, 4, 7, 1, 3]
    pairs = [[a, b] for a in range(10) for b in range(10) if a != b]
    circuit = transpile(
        buggy, basis_gates=["rz", "sx", "cz"], coupling_map=pairs, initial_layout=layout
    )
    for expected in (reference, measured(reference)):
        assert layout[3] in check(circuit, expected).findings[0].qubits


def test_reversed_bits_are_named_for_every_form():
    body, backwards = biased(0.9, 0.8, 0.1), biased(0.1, 0.8, 0.9)
    state = Statevector(backwards)
    for expected in ("110", state.probabilities_dict(), measured(backwards), backwards, state):
        assert "bit_order" in kinds(check(measured(body), expected))


def test_a_wrong_measurement_map_is_named():
    body = biased(0.9, 0.6, 0.1)
    circuit = QuantumCircuit(3, 3).compose(body)
    circuit.measure([0, 1, 2], [1, 2, 0])
    for expected in (measured(body), Statevector(body).probabilities_dict()):
        assert kinds(check(circuit, expected))[:2] == ["logic_mismatch", "measurement_map"]
    assert kinds(check(circuit, body)) == ["logic_mismatch", "measurement_use"]


def test_swapped_parameters_are_named():
    def layer(gamma, beta):
        circuit = biased(0.5, 0.5)
        circuit.rzz(3 * gamma, 0, 1)
        circuit.rx(2 * beta, [0, 1])
        return measured(circuit)

    assert kinds(check(layer(0.2, 0.7), layer(0.7, 0.2))) == ["logic_mismatch", "parameter_order"]
    assert kinds(check(layer(0.2, 0.7), layer(0.3, 0.7))) == ["logic_mismatch", "gate_fault"]


def test_a_forgotten_measurement():
    reference, circuit = (QuantumCircuit(2, 2).compose(bell()) for _ in range(2))
    reference.measure([0, 1], [0, 1])
    circuit.measure(0, 0)
    assert "measures qubit 1 into bit 1" in check(circuit, reference).findings[0].message
    assert "writes classical bit 1" in check(circuit, {"00", "11"}).findings[0].message


def test_an_ancilla_must_be_uncomputed():
    circuit = QuantumCircuit(3, 2).compose(bell(), [0, 1])
    circuit.cx(0, 2)
    dirty = circuit.copy()
    circuit.cx(1, 2)
    for each, status in ((circuit, "cleared"), (dirty, "mismatch")):
        each.measure([0, 1], [0, 1])
        assert check(each, bell()).status == status
        assert check(each, measured(bell())).status == "cleared"


def teleport(phase_fix=True):
    syndrome, result = ClassicalRegister(2, "syndrome"), ClassicalRegister(1, "result")
    circuit = QuantumCircuit(QuantumRegister(3), syndrome, result)
    circuit.ry(1.0, 0)
    circuit.compose(bell(), [1, 2], inplace=True)
    circuit.cx(0, 1)
    circuit.h(0)
    circuit.measure([0, 1], syndrome)
    with circuit.if_test((syndrome[1], 1)):
        circuit.x(2)
    if phase_fix:
        with circuit.if_test((syndrome[0], 1)):
            circuit.z(2)
    circuit.measure(2, result)
    return circuit


def test_teleportation_needs_both_corrections():
    message = biased(np.sin(0.5) ** 2)
    assert check(teleport(), message).status == "cleared"
    assert check(teleport(phase_fix=False), message).status == "mismatch"
    assert check(teleport(phase_fix=False), teleport()).status == "cleared"


def test_unreported_registers_are_summed_over():
    def against(expected):
        found = diagnose(teleport(), {"result": {"0": 77, "1": 23}}, expected=expected)
        return "mismatch" if "logic_mismatch" in kinds(found) else found.logic_checked and "cleared"

    assert against(measured(biased(np.sin(0.5) ** 2))) == "cleared"
    assert against(measured(biased(0.4))) == "mismatch"


def test_a_loop_that_repeats_until_success():
    def loop(flip):
        circuit = QuantumCircuit(2, 2)
        with circuit.while_loop((0, 0)):
            circuit.h(0)
            circuit.measure(0, 0)
        circuit.cx(0, 1)
        circuit.ry(flip, 1)
        circuit.measure(1, 1)
        return circuit

    assert check(loop(0), "11").status == "cleared"
    assert check(loop(0), loop(0)).status == "cleared"
    assert check(loop(0.3), loop(0)).status == "mismatch"


@pytest.mark.parametrize(("angle", "expected"), [(0.6, {"1": 1.0}), (0.25, "1")])
def test_a_loop_that_rarely_succeeds_is_no_bug(angle, expected):
    circuit = QuantumCircuit(1, 1)
    with circuit.while_loop((0, 0)):
        circuit.reset(0)
        circuit.ry(angle, 0)
        circuit.measure(0, 0)
    assert check(circuit, expected).status == "cleared"
    assert diagnose(circuit, {"1": 4000}, device="ibm_fez").verdict != "SOFTWARE_BUG"


@pytest.mark.parametrize(("degrees", "status"), [(0.6, "mismatch"), (15, "inconclusive")])
def test_answers_do_not_clear_a_circuit_that_all_but_lacks_one(degrees, status):
    assert check(measured(bell(degrees)), {"00", "11"}).status == status


def test_rounding_has_a_total_bound():
    flat = measured(biased(*[0.5] * 100))
    one_hot = [format(1 << k, "0100b") for k in range(100)]
    for shares in ([0.01] * 100, [0.02, 0] + [0.01] * 98):
        assert (
            check(flat, dict(zip(one_hot, shares, strict=True)), repair=False).status == "mismatch"
        )
    first = {format(k, "08b"): 1 for k in range(100)}
    assert check(measured(biased(*[0.5] * 8)), first, repair=False).status == "mismatch"
    coarse = biased(0.5, 0.45, 0.6, 0.4, 0.55, 0.35)
    for decimals, status in ((2, "inconclusive"), (3, "cleared")):
        rounded = Statevector(coarse).probabilities_dict(decimals=decimals)
        assert check(measured(coarse), rounded).status == status
