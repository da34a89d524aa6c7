"""The exact engine against Qiskit Aer and closed forms."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit.classical import expr
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import Statevector
from qiskit_aer import AerSimulator
from qiskit_aer.noise import depolarizing_error, thermal_relaxation_error

from qverdict.circuit.lowering import lower
from qverdict.devices.device import Coupler, Device, Qubit
from qverdict.simulation.contraction import TooLargeError
from qverdict.simulation.density import ideal_probabilities, noisy_expectations, noisy_probabilities
from qverdict.simulation.noise import schedule
from qverdict.simulation.statevector import final_state


def noisy_on_random_device(circuit, seed=0):
    rng = np.random.default_rng(seed)
    qubits = {
        index: Qubit(
            rng.uniform(3e-5, 9e-5),
            rng.uniform(1e-5, 6e-5),
            2e-3,
            4e-8,
            *rng.uniform(0, 0.1, 2),
            1e-6,
        )
        for index in range(circuit.num_qubits)
    }
    device = Device("random", "superconducting", qubits[0], Coupler(0.03, 3e-7), qubits)
    program = lower(circuit)
    return schedule(program, device, program.qubits, as_run=True)


def aer_density_matrix(noisy):
    """The same noise, written as Aer's own channels."""
    circuit = QuantumCircuit(noisy.program.width)

    def relax(qubit, seconds):
        if seconds:
            cal = noisy.qubits[qubit]
            circuit.append(thermal_relaxation_error(cal.t1, cal.t2, seconds), [qubit])

    for op, noise in zip(noisy.program.ops, noisy.noise, strict=True):
        for qubit, wait in zip(op.qubits, noise.waits, strict=True):
            relax(qubit, wait)
        if op.matrix is not None:
            circuit.unitary(op.matrix, op.qubits)
            if noise.depolarizing:
                circuit.append(depolarizing_error(noise.depolarizing, len(op.qubits)), op.qubits)
            for qubit in op.qubits:
                relax(qubit, noise.duration)
    circuit.save_density_matrix()
    return AerSimulator(method="density_matrix").run(circuit).result().data()["density_matrix"]


@pytest.mark.parametrize(("width", "seed"), [(1, 0), (2, 1), (3, 2), (5, 3), (8, 4)])
def test_noisy_output_matches_aer(width, seed):
    circuit = random_circuit(width, 5, max_operands=min(width, 3 if width < 6 else 2), seed=seed)
    measured = [int(q) for q in np.random.default_rng(seed).permutation(width)[: max(width - 1, 1)]]
    circuit.add_bits(QuantumCircuit(0, len(measured)).clbits)
    circuit.measure(measured, range(len(measured)))
    noisy = noisy_on_random_device(circuit, seed)
    readout = np.eye(1)
    for qubit in measured:
        up, down = noisy.qubits[qubit].p1_given_0, noisy.qubits[qubit].p0_given_1
        readout = np.kron([[1 - up, down], [up, 1 - down]], readout)
    expected = readout @ aer_density_matrix(noisy).probabilities(measured)
    assert noisy_probabilities(noisy) == pytest.approx(expected, abs=1e-5)


def test_expectations_match_aer():
    from qiskit.quantum_info import Pauli

    noisy = noisy_on_random_device(random_circuit(4, 4, max_operands=2, seed=5))
    paulis = ["ZIIX", "YIIY", "IIIZ", "IIII"]
    state = aer_density_matrix(noisy)
    expected = [state.expectation_value(Pauli(label[::-1])).real for label in paulis]
    assert noisy_expectations(noisy, paulis) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("width", [2, 6, 13])
def test_state_matches_qiskit(width):
    circuit = random_circuit(width, 6, seed=width)
    assert Statevector(final_state(lower(circuit))).equiv(Statevector(circuit))


def test_a_waiting_qubit_decays_by_t1():
    circuit = QuantumCircuit(1, 1)
    circuit.x(0)
    circuit.delay(50, unit="us")
    circuit.measure(0, 0)
    qubit = Qubit(1e-4, 1e-4, 0, 0, 0.02, 0.05, 1e-6)
    device = Device("one", "unknown", qubit, Coupler(0, 0))
    excited = np.exp(-0.5)
    found = noisy_probabilities(schedule(lower(circuit), device, [0], as_run=True))
    assert found[1] == pytest.approx(excited * 0.95 + (1 - excited) * 0.02)


def test_a_misread_bit_drives_the_feed_forward():
    circuit = QuantumCircuit(2, 2)
    circuit.measure(0, 0)
    with circuit.if_test((circuit.clbits[0], 1)):
        circuit.x(1)
    circuit.measure(1, 1)
    device = Device("two", "unknown", Qubit(1, 1, 0, 0, 0.1, 0.2, 0), Coupler(0, 0))
    found = noisy_probabilities(schedule(lower(circuit), device, [0, 1], as_run=True))
    assert found == pytest.approx([0.9 * 0.9, 0.1 * 0.2, 0.9 * 0.1, 0.1 * 0.8])


def dynamic_circuit(seed):
    rng = np.random.default_rng(seed)
    circuit = QuantumCircuit(3, 3)
    for _ in range(4):
        first, second, third = map(int, rng.permutation(3))
        circuit.ry(rng.uniform(0.5, 2.5), first)
        circuit.cx(first, second)
        circuit.measure(second, third)
        choice = rng.integers(5)
        if choice == 0:
            circuit.reset(first)
        elif choice == 1:
            with circuit.if_test((circuit.clbits[third], 1)) as otherwise:
                circuit.h(third)
                circuit.measure(third, third)
                circuit.x(first)
            with otherwise:
                circuit.cx(first, third)
        elif choice == 2:
            with circuit.if_test(expr.bit_xor(circuit.clbits[0], circuit.clbits[2])):
                circuit.sx(first)
        elif choice == 3:
            with circuit.switch(circuit.cregs[0]) as case:
                with case(1, 4):
                    circuit.x(first)
                with case(case.DEFAULT):
                    circuit.ry(0.7, third)
        else:
            with circuit.for_loop(range(2)):
                circuit.rx(0.4, first)
    circuit.measure([0, 1], [1, 0])
    return circuit


@pytest.mark.parametrize("seed", range(6))
def test_dynamic_output_matches_aer_samples(seed):
    circuit = dynamic_circuit(seed)
    program = lower(circuit)
    counts = AerSimulator(seed_simulator=1).run(circuit, shots=6000).result().get_counts()
    sampled = np.zeros(2 ** len(program.outputs))
    for key, count in counts.items():
        sampled[int(key, 2)] = count / 6000
    assert ideal_probabilities(program) == pytest.approx(sampled, abs=0.025)


def test_too_wide_a_program_is_refused_before_any_allocation():
    circuit = random_circuit(30, 30, max_operands=2, measure=True, seed=0)
    with pytest.raises(TooLargeError):
        noisy_probabilities(noisy_on_random_device(circuit))
