"""Each library's own simulator is the reference for gates and for bit order."""

import numpy as np
import pytest
from qiskit.quantum_info import Operator

from qverdict.circuit.lowering import lower
from qverdict.errors import InputError
from qverdict.inputs.circuits import load_circuit
from qverdict.inputs.counts import load_counts
from qverdict.inputs.expected import load_expected
from qverdict.simulation.density import ideal_probabilities


def assert_certain(circuit, results, outcome):
    """The circuit gives one outcome, and each result, like the string itself, is that outcome."""
    loaded = load_circuit(circuit)
    for result in [*results, {outcome: 5}]:
        counts = load_counts(result, loaded)
        program = lower(loaded, counts.clbits)
        assert ideal_probabilities(program)[int(outcome, 2)] == pytest.approx(1, abs=1e-5)
        assert counts.histogram(program.outputs)[int(outcome, 2)] == 5


def assert_same_matrix(circuit, matrix):
    bare = load_circuit(circuit).remove_final_measurements(inplace=False)
    assert Operator(bare).reverse_qargs().equiv(Operator(matrix)), circuit


def test_cirq_results_with_several_keys_and_feed_forward():
    cirq = pytest.importorskip("cirq")
    a, b, c = cirq.LineQubit.range(3)
    circuit = cirq.Circuit(
        cirq.X(a),
        cirq.measure(a, key="first"),
        cirq.X(c).with_classical_controls("first"),
        cirq.Moment(cirq.measure(c, b)),
    )
    assert_certain(circuit, [cirq.Simulator().run(circuit, repetitions=5)], "110")


def test_a_reference_from_another_library_has_the_circuits_bit_order():
    cirq = pytest.importorskip("cirq")
    a, b = cirq.LineQubit.range(2)
    theirs = load_circuit(cirq.Circuit(cirq.X(a), cirq.measure(a, b)))
    ours = load_circuit("OPENQASM 3; qubit[2] q; x q[0]; bit[2] c = measure q;")
    for circuit, reference in [(ours, theirs), (theirs, ours)]:
        expected = load_expected(reference, circuit).circuit
        outputs = [ideal_probabilities(lower(each)) for each in (circuit, expected)]
        np.testing.assert_allclose(*outputs, atol=1e-6)


def test_cirq_gates():
    cirq = pytest.importorskip("cirq")
    circuit = cirq.testing.random_circuit(3, 12, 1.0, random_state=1)
    a, b, _ = sorted(circuit.all_qubits())
    circuit.append([cirq.FSimGate(0.3, 0.4)(a, b), cirq.X(a) ** 0.5, cirq.CZ(b, a) ** 0.3])
    assert_same_matrix(circuit, circuit.unitary())


def test_braket_results_on_scattered_qubits():
    circuits = pytest.importorskip("braket.circuits")
    from braket.devices import LocalSimulator

    for circuit, outcome in [
        (circuits.Circuit().x(1).i(4).cnot(1, 2), "110"),
        (circuits.Circuit().x(0).i(1).i(2).measure([2, 0]), "01"),
    ]:
        result = LocalSimulator().run(circuit, shots=5).result()
        assert_certain(circuit, [result, result.measurement_counts], outcome)


@pytest.mark.parametrize(
    "gate",
    [
        "i:1:0",
        "si:1:0",
        "ti:1:0",
        "v:1:0",
        "vi:1:0",
        "phaseshift:1:1",
        "gpi:1:1",
        "gpi2:1:1",
        "prx:1:2",
        "u:1:3",
        "cv:2:0",
        "cy:2:0",
        "ecr:2:0",
        "iswap:2:0",
        "pswap:2:1",
        "xy:2:1",
        "xx:2:1",
        "yy:2:1",
        "zz:2:1",
        "cphaseshift:2:1",
        "cphaseshift00:2:1",
        "cphaseshift01:2:1",
        "cphaseshift10:2:1",
        "ms:2:3",
        "ccnot:3:0",
        "cswap:3:0",
    ],
)
def test_braket_gates(gate):
    circuits = pytest.importorskip("braket.circuits")
    name, width, angles = gate.split(":")
    circuit = getattr(circuits.Circuit(), name)(*range(int(width)), *[0.3, 1.1, 0.7][: int(angles)])
    assert_same_matrix(circuit, circuit.to_unitary())


@pytest.mark.parametrize(
    ("device_wires", "wires", "outcome"),
    [(3, None, "001"), (3, [2, 0], "10"), (None, None, "001"), ([2, 0, 1], None, "100")],
)
def test_pennylane_counts_and_samples(device_wires, wires, outcome):
    qml = pytest.importorskip("pennylane")

    def node(measure):
        @qml.set_shots(5)
        @qml.qnode(qml.device("default.qubit", wires=device_wires))
        def circuit():
            qml.RX(np.pi, 2)
            qml.CZ([1, 0])
            return measure(wires=wires)

        return circuit

    assert_certain(node(qml.counts), [node(qml.counts)(), node(qml.sample)()], outcome)


def test_pennylane_states_and_arguments():
    qml = pytest.importorskip("pennylane")

    @qml.qnode(qml.device("default.qubit", wires=2))
    def circuit(angle):
        qml.RY(angle, 0)
        qml.Identity(1)
        return qml.state()

    with pytest.raises(InputError, match="needs its arguments"):
        load_circuit(circuit)
    loaded = load_circuit(qml.workflow.construct_tape(circuit)(0.7))
    state = load_expected(circuit(0.7), loaded).amplitudes
    np.testing.assert_allclose(state, Operator(loaded).data[:, 0], atol=1e-9)
