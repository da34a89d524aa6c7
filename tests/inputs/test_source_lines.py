import copy
import io
import pickle
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit, qpy
from qiskit.circuit import Parameter
from qiskit.circuit.library import HGate, QFTGate

import qverdict
from qverdict.circuit.source import instruction_name, source_lines

PROGRAM = """OPENQASM 3;
include "stdgates.inc";
qubit[2] q; bit[2] c;
/* two
lines */ h q;
cx q[0],
   q[1];
if (true) {
  x q[0];
  h q;
}
c = measure q;
if (c[0]) {
  x q[0];
}
"""


def here():
    return sys._getframe(1).f_lineno


def numbers(circuit, start=0):
    return [line and line[1] - start for line in source_lines(circuit)]


def test_openqasm_lines(tmp_path):
    (path := tmp_path / "a.qasm").write_text(PROGRAM)
    circuit = qverdict.load_circuit(path)
    assert numbers(circuit) == [5, 5, 6, 9, 10, 10, 12, 12, 13]
    assert source_lines(circuit)[0] == (str(path), 5)
    assert source_lines(qverdict.load_circuit(PROGRAM))[2] == ("<string>", 6)


def traced():
    with qverdict.trace():
        start = here()
        circuit = QuantumCircuit(2)
        circuit.h([0, 1])
        circuit.rz(Parameter("t"), 0)
        circuit.append(QFTGate(2), [0, 1])
    return circuit, start


def test_lines_survive_copies_and_additions():
    circuit, start = traced()
    assert source_lines(circuit)[0] == (__file__, start + 2)
    bound = circuit.assign_parameters([0.3])
    for each in (bound, bound.copy(), copy.deepcopy(bound), pickle.loads(pickle.dumps(bound))):
        assert numbers(each, start) == [2, 2, 3, 4]
    bound.measure_all()
    assert numbers(bound, start) == [2, 2, 3, 4, None, None, None]


def test_lines_follow_compose_and_inverse():
    part, start = traced()
    with qverdict.trace(), qverdict.trace():
        top = here() - start
        circuit = QuantumCircuit(2)
        circuit.x(0)
        front = circuit.compose(part, front=True)
        wrapped = circuit.compose(part, wrap=True)
        circuit &= part.inverse()
        measured = circuit.measure_all(inplace=False)
    assert numbers(front, start) == [2, 2, 3, 4, top + 2]
    assert numbers(wrapped, start) == [top + 2, top + 4]
    assert numbers(measured, start) == [top + 2, 4, 3, 2, 2, *[top + 6] * 3]
    measured.remove_final_measurements()
    assert numbers(circuit, start) == [top + 2, 4, 3, 2, 2]
    assert numbers(measured, start) == [top + 2, 4, 3, 2, 2]


def test_control_flow_has_the_line_of_its_block():
    with qverdict.trace():
        start = here()
        circuit = QuantumCircuit(2, 1)
        circuit.measure(0, 0)
        with circuit.if_test((0, 1)) as otherwise:
            circuit.x(0)
        with otherwise:
            circuit.x(1)
        circuit.mcx([0], 1)
    assert numbers(circuit, start) == [2, 3, 7]


def test_tracing_leaves_no_mark():
    before = dict(vars(QuantumCircuit))
    with pytest.raises(KeyError), qverdict.trace():
        circuit = QuantumCircuit(1, name="c")
        circuit.h(0)
        raise KeyError
    assert all(vars(QuantumCircuit)[name] is m for name, m in before.items() if callable(m))
    plain = QuantumCircuit(1, name="c")
    plain.h(0)
    files = io.BytesIO(), io.BytesIO()
    qpy.dump(circuit, files[0])
    qpy.dump(plain, files[1])
    assert circuit == plain
    assert files[0].getvalue() == files[1].getvalue()
    assert source_lines(plain) is None


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from("tudirce"), st.integers(0, 9)), max_size=12))
def test_no_change_gives_a_wrong_line(steps):
    circuit, written = QuantumCircuit(1), {}
    for angle, (step, place) in enumerate(steps):
        other = QuantumCircuit(1)
        other.rz(angle, 0)
        if step == "t":
            with qverdict.trace():
                exec(compile("\n" * angle + "circuit.rz(angle, 0)", "f", "exec"))
            written[angle] = ("f", angle + 1)
        elif step in "ui":
            circuit.compose(other, front=step == "i", inplace=True)
        elif step in "ce":
            circuit = circuit.copy() if step == "c" else circuit.copy_empty_like()
        elif circuit.data:
            at = place % len(circuit.data)
            del circuit.data[at]
            if step == "r":
                circuit.data.insert(at, other.data[0])
    for item, line in zip(circuit.data, source_lines(circuit) or (), strict=False):
        assert line in (None, written.get(item.params[0]))


def test_findings_have_their_line():
    with qverdict.trace():
        start = here()
        circuit = QuantumCircuit(2)
        circuit.h(0)
        circuit.cz(0, 1)
        circuit.measure_all()
    meant = QuantumCircuit(2)
    meant.h(0)
    meant.cx(0, 1)
    meant.measure_all()
    found = qverdict.diagnose(circuit, {"00": 500, "01": 500}, expected=meant).findings
    assert (__file__, start + 3) in [each.source for each in found]


def test_composite_gates_keep_their_names():
    circuit = QuantumCircuit(1)
    circuit.append(QuantumCircuit(1, name="oracle").to_gate(), [0])
    circuit.append(QuantumCircuit(1).to_gate(label="mixer"), [0])
    circuit.append(HGate(label="first"), [0])
    assert [instruction_name(circuit, i) for i in range(3)] == ["oracle", "mixer", "h"]
