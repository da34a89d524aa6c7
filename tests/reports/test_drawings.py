import itertools
import math
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib import pyplot
from qiskit import QuantumCircuit
from qiskit.circuit.random import random_circuit
from qiskit.transpiler import CouplingMap

from qverdict.errors import InputError
from qverdict.reports.circuit_view import MAX_COLUMNS, MAX_WIRES, view_circuit, wiring
from qverdict.reports.qubit_map import map_qubits
from qverdict.reports.wording import suspects
from qverdict.results import Finding


def test_a_small_circuit_is_drawn_whole_with_only_the_suspect_marked(bug):
    view = view_circuit(bug.circuit, wiring(bug.circuit), suspects(bug))
    assert [gate.index for gate in view.gates] == list(range(7))
    assert [gate.index for gate in view.gates if gate.findings] == [3]
    assert view.gates[2].detail == "π/4"
    assert not view.cut_before
    assert not view.cut_after


def test_a_large_circuit_gets_a_window_round_the_suspect(wide_bug):
    view = view_circuit(wide_bug.circuit, wiring(wide_bug.circuit), suspects(wide_bug))
    assert view.qubits == tuple(range(61, 73))
    assert [gate.column for gate in view.gates if gate.findings] == [MAX_COLUMNS // 2]
    assert view.cut_before
    assert view.cut_after


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(1, 20), st.integers(1, 25), st.integers(0, 10**6))
def test_windows_hold_the_suspect_and_keep_the_order_of_each_wire(width, depth, seed):
    circuit = random_circuit(width, depth, max_operands=min(width, 3), seed=seed)
    circuit.measure_all()
    suspect = seed % len(circuit.data)
    view = view_circuit(circuit, wiring(circuit), {1: Finding("gate_fault", "", (), suspect)})
    assert [gate.index for gate in view.gates if gate.findings] == [suspect]
    assert len(view.qubits) <= MAX_WIRES
    for row in range(len(view.qubits)):
        columns = [gate.column for gate in view.gates if row in gate.symbols]
        assert columns == sorted(set(columns))
        assert max(columns, default=0) < MAX_COLUMNS


def test_dynamic_circuits_and_stray_findings_are_drawn(bug):
    circuit = QuantumCircuit(2, 1)
    circuit.measure(0, 0)
    with circuit.if_test((0, 1)):
        circuit.x(1)
    stray = (Finding("gate_fault", "", (7,), 99),)
    assert "if_else" in replace(bug, circuit=circuit, findings=stray).to_html()


def test_suspects_are_marked_at_their_physical_places(bug):
    chip = map_qubits(bug, wiring(bug.circuit))
    marked = {qubit: state for qubit, state in chip.states.items() if state != "idle"}
    assert marked == {3: "used", 4: "suspect", 5: "suspect"}
    assert chip.links[4, 5] == "suspect"
    assert chip.positions[5] == (2, 1)


def test_no_physical_qubit_is_marked_without_a_layout(bug):
    chip = map_qubits(replace(bug, layout=None), wiring(bug.circuit))
    assert not chip.physical
    assert set(chip.states) == {0, 1, 2}


@pytest.mark.parametrize(
    "graph",
    [
        CouplingMap.from_heavy_hex(7),
        CouplingMap.from_ring(8),
        CouplingMap.from_line(100),
        CouplingMap.from_full(20),
        CouplingMap([(0, 1), (2, 3)]),
    ],
)
def test_qubits_of_any_graph_do_not_overlap(bug, graph):
    wires = dict(enumerate(graph.get_edges()))
    chip = map_qubits(replace(bug, layout=None, findings=()), wires)
    pairs = itertools.combinations(chip.positions.values(), 2)
    assert min(itertools.starmap(math.dist, pairs)) > 0.7


def test_plots_show_the_data_and_leave_dollar_signs_alone(bug):
    broken_math = r"$\nothing{$"
    labelled = replace(bug.comparison, labels=(broken_math, "111"))
    figure = replace(bug, name=broken_math, comparison=labelled).plot()
    figure.canvas.draw()
    assert len(figure.axes) == 3
    assert tuple(figure.axes[0].lines[-1].get_xdata()) == bug.comparison.observed
    pyplot.close(figure)
    with pytest.raises(InputError, match="can plot comparison, qubits, not budget"):
        replace(bug, budget=None).plot("budget")
