import pickle

import numpy as np
import pytest
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister, qasm2, qasm3, transpile
from qiskit.circuit.classical import expr
from qiskit.circuit.library import QFTGate, get_standard_gate_name_mapping
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import Operator, Statevector, random_unitary

from qverdict.circuit.lowering import lower
from qverdict.errors import InputError
from qverdict.inputs.circuits import load_circuit
from qverdict.simulation.density import ideal_probabilities
from qverdict.simulation.statevector import final_state

V2 = 'OPENQASM 2.0;\ninclude "qelib1.inc";\nqreg q[3]; creg c[3];\n'
V3 = 'OPENQASM 3.0;\ninclude "stdgates.inc";\nqubit[3] q; bit[3] c;\n'


def places(circuit):
    return [[circuit.find_bit(b).index for b in (*i.qubits, *i.clbits)] for i in circuit.data]


def output(circuit):
    return ideal_probabilities(lower(circuit))


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("export", [qasm2.dumps, qasm3.dumps])
def test_exported_circuits_come_back_instruction_for_instruction(export, seed):
    circuit = random_circuit(4, 6, max_operands=3, seed=seed)
    loaded = load_circuit(export(circuit))
    assert places(loaded) == places(circuit)
    assert Operator(loaded).equiv(Operator(circuit))


@pytest.mark.parametrize("export", [qasm2.dumps, qasm3.dumps])
def test_every_standard_gate_keeps_its_matrix(export):
    for gate in get_standard_gate_name_mapping().values():
        if gate.name not in ("measure", "reset", "delay", "global_phase"):
            circuit = QuantumCircuit(gate.num_qubits)
            circuit.append(
                gate.base_class(*[0.3, 1.1, -0.7, 2.0][: len(gate.params)]), circuit.qubits
            )
            assert Operator(load_circuit(export(circuit))).equiv(Operator(circuit)), gate.name


@pytest.mark.parametrize(
    "body",
    [
        "h q; cx q[0], q[-1]; rz(-pi/4 + 0.1*2) q[1]; rx(3/2) q[0]; ry(τ/3.0) q[2];",
        "ctrl @ rx(0.3) q[0], q[1]; negctrl @ inv @ s q[2], q[0]; pow(0.5) @ x q[1];",
        "ctrl(2) @ h q[0], q[1], q[2]; U(1, 2, 3) q[0]; gphase(0.2);",
        "gate g(a) x, y { h x; gphase(a); crz(a / 2) x, y; } ctrl @ g(0.4) q[2], q[0], q[1];",
        "let pair = q[0:1]; x pair; h q[{0, 2}]; cx pair, q[2]; t q[0:2:2];",
    ],
)
def test_version_3_agrees_with_qiskits_importer(body):
    ours, theirs = load_circuit(V3 + body), qasm3.loads(V3 + body)
    assert places(ours) == places(theirs)
    assert Operator(ours).equiv(Operator(theirs))


def test_version_2_arithmetic_agrees_with_qiskits_reader():
    text = (
        V2 + "rx(3/2) q; ry(-2^2 + 2^-1 * ln(2)) q[0]; u3(sin(.5), 1e-1, -(pi)) q[1]; rx(2^3^.5) q;"
    )
    assert Operator(load_circuit(text)).equiv(Operator(qasm2.loads(text)))


@pytest.mark.parametrize("header", [V2, V3])
def test_a_gates_parameters_are_bound_in_their_declared_order(header):
    circuit = load_circuit(header + "gate g(t, lambda, p) a { rx(t) a; rz(p) a; } g(1, 5, 2) q[0];")
    assert [item.params for item in circuit.data[0].operation.definition] == [[1], [2]]


def test_a_right_definition_of_a_native_gate_is_that_gate():
    text = V3 + "gate rzz(t) a, b { cx a, b; rz(t) b; cx a, b; } rzz(0.3) q[0], q[1];"
    assert load_circuit(text).data[0].is_standard_gate()


@pytest.mark.parametrize("header", [V2, V3])
def test_a_wrong_definition_under_a_standard_name_stays_wrong(header):
    circuit = load_circuit(header + "gate swap a, b { cx a, b; cx b, a; } swap q[0], q[1];")
    assert circuit.data[0].name != "swap"
    assert [op.name for op in lower(circuit).ops] == ["cx", "cx"]


@pytest.mark.parametrize("export", [qasm2.dumps, qasm3.dumps])
def test_exported_library_gates_can_be_simulated_and_compiled(export):
    circuit = QuantumCircuit(4)
    circuit.unitary(random_unitary(4, seed=1), [2, 0])
    circuit.append(QFTGate(3), [3, 1, 0])
    circuit.mcx([0, 1, 3], 2, ctrl_state=5)
    circuit.mcp(0.3, [0, 1], 2)
    loaded = load_circuit(export(circuit))
    assert Statevector(np.ravel(final_state(lower(loaded)))).equiv(Statevector(circuit), atol=1e-5)
    assert Operator.from_circuit(transpile(loaded, basis_gates=["u", "cx"])).equiv(circuit)


def test_physical_qubits_keep_their_numbers():
    circuit = load_circuit("OPENQASM 3; bit[1] q; sx $104; delay[32dt] $7; q[0] = measure $7;")
    assert circuit.layout is not None
    assert places(circuit) == [[104], [7], [7, 0]]


def test_exported_control_flow_behaves_as_the_original():
    q, a, b = QuantumRegister(3), ClassicalRegister(2, "a"), ClassicalRegister(3, "b")
    circuit = QuantumCircuit(q, a, b)
    circuit.ry(1.0, 0)
    circuit.ry(2.0, 1)
    circuit.measure([0, 1], a)
    with circuit.if_test((a[0], 1)) as otherwise, circuit.if_test((a, 3)):
        circuit.rx(0.4, 2)
    with otherwise:
        circuit.rx(1.3, 2)
    with circuit.if_test(expr.logic_and(a[1], expr.logic_not(a[0]))):
        circuit.h(0)
    with circuit.if_test(expr.less(expr.bit_and(a, 2), 1)):
        circuit.rx(0.9, 1)
    with circuit.switch(a) as case:
        with case(0, 1):
            circuit.ry(0.2, 2)
        with case(case.DEFAULT):
            circuit.ry(0.8, 1)
    with circuit.for_loop(range(1, 4)) as step:
        circuit.rx(step * 0.1, 0)
    with circuit.for_loop((1, 5)):
        circuit.ry(0.3, 0)
    with circuit.box():
        circuit.reset(1)
    circuit.measure(q, b)
    loaded = load_circuit(qasm3.dumps(circuit))
    assert len(loaded.data) == len(circuit.data)
    np.testing.assert_allclose(output(loaded), output(circuit), atol=1e-6)


@pytest.mark.parametrize(
    ("body", "outcome"),
    [
        ("const int n = 3; x q[0]; for uint i in [0:n - 2] cx q[i], q[i + 1];", 0b111),
        ("x q[2]; let back = q[2:-1:0]; cx back[0], back[1];", 0b110),
        ("for int i in {0, 2} { int j = i; x q[j]; }", 0b101),
        (
            "c[0] = measure q[0]; if (c[0] == 1) x q[0]; else if (c == 2) x q[1]; else x q[2];",
            0b100,
        ),
        ("c[0] = measure q[0]; if (!c[0]) if (c[0]) x q[0]; else x q[1];", 0b010),
        ("c[0] = measure q[0]; if (c[0]) { if (c[1]) x q[0]; } else x q[1];", 0b010),
        ('x q[1]; c = measure q; if (c == "010") { x q[0]; }', 0b011),
        ("while (!c[0]) { h q[0]; c[0] = measure q[0]; }", 0b001),
        ("/* x q[0]; */ x q[1]; // x q[2];\r\n", 0b010),
    ],
)
def test_programs_as_people_write_them(body, outcome):
    assert output(load_circuit(V3 + body + "c = measure q;"))[outcome] == pytest.approx(1, abs=1e-5)


def test_quantinuums_dialect():
    text = (
        V2 + 'include "hqslib1.inc"; order2 q[1], q[0]; U1q(1, 2) q[0]; ZZ q[0], q[1]; Rz(3) q[2];'
    )
    same = QuantumCircuit(3)
    same.r(1, 2, 0)
    same.rzz(np.pi / 2, 0, 1)
    same.rz(3, 2)
    assert Operator(load_circuit(text)).equiv(Operator(same))


def test_circuits_can_be_sent_to_other_processes():
    circuit = load_circuit(V3 + "gate g(t) a, b { inv @ xy(t + pi) a, b; } g(1) q[0], q[1];")
    assert Operator(pickle.loads(pickle.dumps(circuit))) == Operator(circuit)


DOUBLING = "gate g0 a { x a; }" + "".join(
    f"gate g{k + 1} a {{ g{k} a; g{k} a; }}" for k in range(40)
)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("H q[0];", "line 4: the gate 'H' is not defined. Did you mean 'h'"),
        ("\n\nx q[3];", r"line 6: index 3 is outside q\[3\]"),
        ("x q[0]\nx q[1];", "';' or ',' missing"),
        ("x q[0]; cx q[0", "cut short"),
        ("cx q[0], q[0];", "one qubit twice"),
        ("cx q[0];", "2 qubit"),
        ("rx(1e999) q[0];", "finite"),
        ("rx(nan) q[0];", "'nan' is not defined"),
        ("rx(1/0) q[0];", "by zero"),
        ("x c[0];", "qubits are needed"),
        ("x $1;", "cannot be mixed"),
        ("input float t; rx(t) q[0];", "unbound parameter.*t"),
        ('include "notes.inc";', "is not opened"),
        ("int k = 0; if (c[0]) k += 1;", "classical computation"),
        ("def f() { }", "not supported"),
        ("#pragma braket result sample x(q[0])\n", "changes the measured basis"),
        ("for int i in [1:2] { rx(i / 2) q[0]; }", "1/2 is 0 as OpenQASM 3 defines it"),
        ("pow(1 / 2) @ x q[0];", "1/2 is 0 as OpenQASM 3 defines it"),
        ("gate g a { U(1, 2, 3) a; } ctrl @ g q[0], q[1];", "U is under a control"),
        ("ctrl @ u3(1, 2, 3) q[0], q[1];", "u3 is under a control"),
        ("pow(0.5) @ gpi(0.37) q[0];", "root of gpi"),
        ("bool v = c[0]; c[0] = measure q[0]; if (v) x q[1];", "'v' is not defined, or has no"),
        ("c[0] = measure_x q[0];", "not supported"),
        ("gate g a { g a; }", "not defined"),
        ("qubit[1000000000] more;", "100,000 qubits"),
        ("for int i in [0:100000] for int j in [0:100000] rx(i * j) q[0];", "2,000,000 operations"),
        (DOUBLING + "g40 q[0];", "2,000,000 operations"),
        ("if (c[0]) " * 100 + "x q[0];", "nested more than 64"),
        ("rx(" + "(" * 9999 + "1" + ")" * 9999 + ") q[0];", "nested too deeply"),
        ("rx(9 ** 9 ** 9 ** 9) q[0];", "range"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_programs_name_their_cause(body, message):
    with pytest.raises(InputError, match=message):
        load_circuit(V3 + body)
