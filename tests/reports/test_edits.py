import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.quantum_info import Statevector

import qverdict
from qverdict.reports import edits, wording
from qverdict.reports.circuit_view import view_circuit, wiring
from qverdict.results import Diagnosis, Finding, Rule


def with_edit(diagnosis, circuit, edited, kind="repeated_fault", instructions=(0,)):
    finding = Finding(kind, "Seen.", instructions=tuple(instructions), edited=edited)
    return replace(diagnosis, circuit=circuit, findings=(finding,))


def signed(diagnosis):
    return [f"{sign} {text}" for sign, text, _ in edits.diffs(diagnosis)[1].lines]


def layers(count, angle=0.25):
    circuit = QuantumCircuit(2)
    for _ in range(count):
        circuit.h(0)
        circuit.rzz(angle, 0, 1)
    return circuit


def test_an_edit_is_a_diff_with_its_lines(bug):
    text = "OPENQASM 2.0;\nqreg q[2];\nh q[0];\ncp({}pi/2) q[0], q[1];\nh q[1];"
    circuit, edited = (qverdict.load_circuit(text.format(sign)) for sign in ("", "-"))
    found = with_edit(bug, circuit, edited)
    assert (
        "     What seems to have run:\n"
        "         h q[0]                 line 3\n"
        "       - cp(pi/2) q[0], q[1]    line 4\n"
        "       + cp(-pi/2) q[0], q[1]\n"
        "         h q[1]                 line 5\n"
    ) in str(found)
    assert '<div class="qv-come"><code>+ cp(-pi/2) q[0], q[1]</code>' in found.to_html()


def test_only_the_repaired_circuit_is_called_confirmed(bug):
    found = with_edit(bug, layers(1), layers(1, 0.5), "logic_mismatch")
    assert "confirmed" not in str(found) + found.to_html()
    assert list(edits.diffs(same := replace(found, repaired=layers(1, 0.5)))) == [1]
    assert str(same).count("confirmed") == same.to_html().count("confirmed") == 1
    other = edits.diffs(replace(found, repaired=layers(1, 2)))
    assert ["confirmed" in other[rank].title for rank in (0, 1)] == [True, False]


def test_a_long_edit_of_equal_layers_is_cut_short(bug):
    lines = signed(with_edit(bug, layers(600), layers(600, 0.5)))
    assert lines == ["- rzz(0.25) q[0], q[1]", "+ rzz(0.5) q[0], q[1]"] * 7 + ["  ... and more"]


def test_an_edit_inside_a_composite_gate_is_shown(bug):
    circuits = [QuantumCircuit(2), QuantumCircuit(2)]
    for circuit, angle in zip(circuits, (0.25, 0.5), strict=True):
        circuit.append(layers(1, angle).to_gate(label="layer"), [0, 1])
    first, *_, gone, come = signed(with_edit(bug, *circuits))
    assert first == "  layer q[0], q[1]:"
    assert (gone, come) == ("-   rzz(0.25) q[0], q[1]", "+   rzz(0.5) q[0], q[1]")


@settings(max_examples=100, derandomize=True)
@given(*[st.lists(st.sampled_from("abc"), max_size=9)] * 2)
def test_the_changes_turn_one_list_into_the_other(old, new):
    patched = list(old)
    for gone, come in reversed(edits._changes(old, new)[0]):
        patched[gone.start : gone.stop] = new[come.start : come.stop]
    assert patched == new


def test_every_suspect_instruction_is_marked(bug):
    found = with_edit(bug, circuit := layers(20), None, instructions=range(1, 40, 2))
    view = view_circuit(circuit, wiring(circuit), wording.suspects(found))
    assert [gate.index for gate in view.gates if gate.findings] == list(range(1, 22, 2))
    assert "9 more are suspect outside it" in found.to_html()
    assert "(instructions 1, 3, 5, 7 and 16 more)" in str(found)


def test_a_line_of_python_is_quoted_but_not_for_a_stored_result(bug, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (script := tmp_path / "ghz.py").write_text("\n    qc.cx(a < b, 1)\n")
    finding = Finding("gate_fault", "Seen.", (), 1, source=(str(script), 2))
    found = replace(bug, findings=(finding,))
    assert "(ghz.py:2, instruction 1): Seen.\n     2 | qc.cx(a < b, 1)" in str(found)
    assert "qc.cx(a &lt; b, 1)" in found.to_html()
    stored = Diagnosis.from_dict(json.loads(json.dumps(found.to_dict())))
    assert stored == found
    assert "ghz.py:2" in str(stored)
    assert "qc.cx" not in str(stored) + stored.to_html()


def flips(width, *qubits):
    circuit = QuantumCircuit(width)
    circuit.x(qubits)
    circuit.measure_all()
    return circuit


@pytest.mark.parametrize(
    "expected",
    [
        "110",
        {"110": 1.0},
        flips(3, 1, 2),
        flips(3, 1, 2).remove_final_measurements(False),
        Statevector.from_label("110"),
        [lambda bits: True, {"110": 1.0}],
    ],
)
def test_a_mismatch_shows_the_intended_output_and_no_rules(expected):
    found = qverdict.diagnose(flips(3, 1), {"010": 980, "000": 18, "110": 2}, expected=expected)
    found = replace(found, rules=(Rule("IF all is low THEN noise", 1.0),))
    shown = found.intended_output
    assert (shown.labels, shown.intended, shown.ideal) == (("110", "010"), (1, 0), (0, 1))
    assert shown.observed == pytest.approx((0.002, 0.98))
    assert "110          1.000     0.002     0" in str(found)
    assert "Intended output" in found.to_html()
    assert "THEN noise" not in str(found) + found.to_html()
    assert Diagnosis.from_dict(found.to_dict()).intended_output == shown
    legend = found.plot("intended").axes[0].get_legend().get_texts()
    assert {each.get_text() for each in legend} == {"intended", "as written", "observed"}


def test_a_check_shows_it_too_at_any_width():
    result = qverdict.check(flips(40, 1), flips(40, 1, 2))
    assert [int(label, 2) for label in result.intended_output.labels] == [6, 2]
    assert "intended  as written" in str(result)
    assert "Intended output" in result.to_html()
    assert qverdict.check(flips(3, 1), "010").intended_output is None
