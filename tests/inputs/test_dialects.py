"""What Qiskit, IBM and Braket really write, and where OpenQASM 3's producers differ."""

import io
from math import pi

import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm3, qpy
from qiskit.circuit import Duration, Instruction
from qiskit.circuit.classical import expr, types
from qiskit.circuit.library import CUGate, CXGate
from qiskit.quantum_info import Operator
from qiskit_aer import AerSimulator

from qverdict import InputError, load_circuit
from qverdict.circuit.lowering import lower
from qverdict.inputs.binary import parse_qpy
from qverdict.simulation.density import ideal_probabilities

V3 = 'OPENQASM 3.0; include "stdgates.inc"; qubit[2] q;'
BRAKET = "OPENQASM 3.0;\nbit[2] b;\nqubit[2] q;\n"


def angles(circuit):
    return [op.params[0] for op in lower(load_circuit(circuit)).ops if op.params]


def output(circuit):
    return ideal_probabilities(lower(load_circuit(circuit)))


def saved(circuit, **options):
    qpy.dump(circuit, stream := io.BytesIO(), **options)
    return parse_qpy(stream.getvalue())


def test_qiskits_loop_variable_is_a_real_number():
    circuit = QuantumCircuit(1)
    with circuit.for_loop(range(1, 3)) as i:
        circuit.rx(i / 2, 0)
        circuit.rx((i + 1) / 3, 0)
    text = qasm3.dumps(circuit)
    if "_loop_i_" not in text:
        pytest.skip("this Qiskit does not mark its loop variables")
    assert angles(text) == pytest.approx([1 / 2, 2 / 3, 1, 1])


@pytest.mark.parametrize(
    ("program", "wanted"),
    [
        (V3 + "for float[64] i in {1, 2} { rx(i / 2) q[0]; }", [0.5, 1]),
        (V3 + "for int i in [1:2] { rx(pi * i / 2) q[i / 2]; }", [pi / 2, pi]),
        (V3 + "for uint i in [1:2] { rx(int(i / 2)) q[0]; }", [0, 1]),
        (BRAKET + "for int i in [1:2] { rx(i / 2) q[0]; }", [0, 1]),
        (V3 + "angle a = -pi / 2; crz(a) q[0], q[1]; crz(2 * a) q[0], q[1];", [1.5 * pi, pi]),
        (V3 + "angle[4] a = 0.5; rx(a) q[0]; rx(-a / 2) q[0];", [pi / 8, 7 * pi / 8]),
        (V3 + "int k = 1; rx(k) q[0]; k += 2; rx(k) q[0];", [1, 3]),
        (V3 + "pow(0.5) @ p(7) q[0]; pow(0.5) @ p(1) q[0];", [0.5]),
    ],
)
def test_numbers_have_their_types(program, wanted):
    assert angles(program) == pytest.approx(wanted)


@pytest.mark.parametrize(
    ("program", "gate"),
    [
        (V3 + "gate x a { U(pi, 0, pi) a; gphase(-pi / 2); } ctrl @ x q[0], q[1];", CXGate()),
        (V3 + "gate x a { U(pi, 0, pi) a; } ctrl @ x q[0], q[1];", CXGate()),
        (
            V3 + "gate x a { U(pi, 0, pi) a; gphase(-pi / 2); } ctrl @ U(1, 2, 3) q[0], q[1];",
            CUGate(1, 2, 3, 0.5),
        ),
        (BRAKET + "ctrl @ U(1, 2, 3) q[0], q[1];", CUGate(1, 2, 3, 0)),
    ],
)
def test_the_program_shows_the_phase_of_u(program, gate):
    assert Operator(load_circuit(program)).equiv(Operator(gate))


def test_qiskits_stretches_and_classical_arithmetic():
    circuit = QuantumCircuit(4, 4)
    s, c = circuit.add_stretch("s"), circuit.cregs[0]
    circuit.h([0, 1])
    circuit.delay(expr.div(s, 2), 1)
    circuit.delay(expr.add(expr.mul(s, 2), Duration.dt(3)), 0)
    circuit.measure([0, 1], [0, 1])
    total = circuit.add_var("total", expr.lift(15, types.Uint(4)))
    circuit.store(total, expr.add(total, c))
    with circuit.if_test(expr.greater(expr.div(total, 2), 0)):
        circuit.x(2)
    with circuit.if_test(expr.index(expr.mul(c, 3), 1)):
        circuit.x(3)
    circuit.measure([2, 3], [2, 3])
    wanted = [c + 4 * ((15 + c) % 16 > 1) + 8 * (3 * c >> 1 & 1) for c in range(4)]
    for form in (circuit, qasm3.dumps(circuit)):
        assert np.flatnonzero(output(form) > 0.24).tolist() == sorted(wanted)


def test_a_correction_by_the_parity_of_many_bits():
    circuit = QuantumCircuit(2, 21)
    parity = expr.lift(circuit.clbits[0])
    for bit in circuit.clbits[1:20]:
        circuit.x(0)
        circuit.measure(0, bit)
        parity = expr.bit_xor(bit, parity)
        if bit == circuit.clbits[4]:
            circuit.x(0)
    with circuit.if_test(parity):
        circuit.x(1)
    circuit.measure(1, 20)
    (key,) = AerSimulator().run(circuit, shots=1).result().get_counts()
    flips = [op.conditions[0].clbits[0] for op in lower(circuit).ops if op.conditions]
    assert sorted(flips) == list(range(20))
    assert sum(int(key[-1 - bit]) for bit in flips) % 2 == int(key[0])


@pytest.mark.parametrize(
    ("name", "statement", "outcome"),
    [
        ("MeasureReset", "c[0] = measure_reset q[0];", 0b01),
        ("MidCircuitMeasure", "c[0] = measure_2 q[0];", 0b11),
        ("MidCircuitReset", "c[0] = measure q[0]; reset_2 q[0];", 0b01),
        ("XSlowGate", "c[0] = measure q[0]; xslow q[0];", 0b01),
    ],
)
def test_ibms_own_instructions(name, statement, outcome):
    pytest.importorskip("qiskit_ibm_runtime", "0.52")
    operation = getattr(pytest.importorskip("qiskit_ibm_runtime.circuit"), name)()
    circuit = QuantumCircuit(1, 2)
    circuit.x(0)
    if not operation.num_clbits:
        circuit.measure(0, 0)
    circuit.append(operation, [0], [0][: operation.num_clbits])
    circuit.measure(0, 1)
    text = f"{V3} bit[2] c; x q[0]; {statement} c[1] = measure q[0];"
    for form in (circuit, saved(circuit), text):
        assert output(form)[outcome] == pytest.approx(1)


def test_an_unknown_instruction_is_refused_by_name():
    circuit = QuantumCircuit(1, 1)
    circuit.append(Instruction("measure_x", 1, 1, []), [0], [0])
    with pytest.raises(InputError, match="'measure_x' has no definition"):
        lower(circuit)


def test_qpy_with_annotations():
    schemas = pytest.importorskip("ibm_quantum_schemas.common.qpy")
    circuit = QuantumCircuit(1, 1)
    with circuit.box([pytest.importorskip("samplomatic").Twirl()]):
        circuit.x(0)
    circuit.measure(0, 0)
    loaded = saved(circuit, annotation_factories=schemas.ANNOTATION_FACTORIES)
    assert output(loaded)[1] == pytest.approx(1)
