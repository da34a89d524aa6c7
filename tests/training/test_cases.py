import json
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm2
from qiskit.quantum_info import Statevector

from qverdict import Finding, InputError, load_device
from qverdict.circuit.lowering import lower
from qverdict.training import simulated
from qverdict.training.bugs import GATE_KINDS, SEVERAL_KINDS, SINGLE_KINDS, mistakes, mutants
from qverdict.training.cases import Bug, LabelledCase
from qverdict.training.estimates import change_from, estimates_case
from qverdict.training.evaluation.naming import names_cause
from qverdict.training.families import SPLITS
from qverdict.training.families.blocks import ghz_chain, measured, parity_oracle
from qverdict.training.families.slips import written
from qverdict.training.paper_circuits import paper_circuits
from qverdict.training.published import ESTIMATES, RUNS, correct_runs, own_distance, published_cases
from qverdict.training.sampling import distance_from, ideal_output
from qverdict.training.simulated import program_of, simulated_case

TRAIN, TEST = ({*s.TEMPLATES, *s.PROGRAMS, *s.LAYERED, *s.CHAINS} for s in SPLITS.values())
ALL = dict(sorted((template.__name__, template) for template in TRAIN | TEST))


def table(circuit):
    return ideal_output(lower(circuit)).table


def program(family, width, seed=0):
    return program_of(ALL[family], width, np.random.default_rng(seed))


def test_the_splits_share_no_template():
    assert len(ALL) == len(TRAIN) + len(TEST)


@pytest.mark.parametrize("family", ALL)
def test_every_template_builds_at_every_width(family):
    for width in range(2, 11):
        circuit = program(family, width, width)()
        assert width <= circuit.num_qubits <= max(width, 3)
        assert table(circuit).sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("family", "outcomes"),
    [("hidden_shift", 1), ("mirror", 1), ("echo", 1), ("ripple_adder", 1), ("w_tree", 5)],
)
def test_templates_compute_what_they_are_named_for(family, outcomes):
    for seed in range(5):
        ideal = table(program(family, 5, seed)())
        assert ideal[ideal > 1e-9] == pytest.approx([1 / outcomes] * outcomes)


def test_a_mistake_changes_every_gate_of_its_line_and_nothing_else():
    qaoa = program("qaoa_maxcut", 5)
    right, wrong = qaoa(), written(qaoa, "cost_angle_doubled")[0]
    for old, new in zip(right.data, wrong.data, strict=True):
        assert new.params == [angle * (2 if old.name == "rzz" else 1) for angle in old.params]
    assert qaoa() == right


@pytest.mark.parametrize("split", SPLITS.values())
def test_every_program_takes_a_gross_mistake(split):
    for template in split.PROGRAMS:
        builds = (program(template.__name__, 5, seed) for seed in range(4))
        rng = np.random.default_rng(0)
        moved = (distance_from(b())(faulty) for b in builds for _, faulty in mistakes(b, rng))
        assert any(distance >= 0.2 for distance in moved), template.__name__


@pytest.mark.parametrize("kind", GATE_KINDS + SEVERAL_KINDS)
def test_a_bug_changes_one_gate_or_several(kind):
    circuit = program("hardware_efficient", 4)()
    before = Counter(map(repr, circuit.data))
    for _, faulty in mutants(circuit, kind, np.random.default_rng(1)):
        after = Counter(map(repr, faulty.data))
        changed = max((before - after).total(), (after - before).total())
        assert changed == 1 if kind in GATE_KINDS else changed > 1 or kind == "wrong_block"
    assert circuit == program("hardware_efficient", 4)()


def test_reversed_bits_reverse_the_output():
    circuit = program("real_amplitudes", 4)()
    state = Statevector(circuit.remove_final_measurements(inplace=False))
    _, faulty = next(mutants(circuit, "bit_order", np.random.default_rng(0)))
    assert table(faulty) == pytest.approx(state.reverse_qargs().probabilities())


@pytest.mark.parametrize("width", [5, 16, 40])
@pytest.mark.parametrize(("angle", "distance"), [(0, 0.5), (np.pi / 3, 0.25)])
def test_distances_match_the_closed_form_at_any_width(width, angle, distance):
    tilted = QuantumCircuit(width)
    tilted.ry(angle, 0)
    tilted.cx(range(width - 1), range(1, width))
    moved = distance_from(measured(ghz_chain(width)))(measured(tilted))
    assert moved == pytest.approx(distance, abs=0.03)


@pytest.mark.parametrize("transpiled", [0, 1])
@pytest.mark.parametrize("kind", [*dict.fromkeys(SINGLE_KINDS), "mistake"])
def test_a_bug_case_records_its_true_distance(kind, transpiled):
    case = simulated_case(1, split="train", qubits=(3, 5), kinds=[kind], transpiled=transpiled)
    moved = np.abs(table(case.circuit) - table(case.ran)).sum() / 2
    assert case.bug.distance == pytest.approx(moved, abs=1e-4)
    assert moved >= (0.2 if kind == "mistake" else 0.05)


def test_counts_come_from_the_circuit_that_ran():
    quiet = {"device": "quantinuum", "severity": None, "shots": [10**5]}
    for index in range(8):
        case = simulated_case(index, split="test", qubits=(2, 4), **quiet)
        assert own_distance(replace(case, circuit=case.ran)) < 0.1
        assert (case.bug is not None) == index % 2


def test_a_case_depends_on_its_arguments_alone():
    first, other, again = (simulated_case(3, split="train", seed=seed) for seed in (0, 1, 0))
    assert (first.counts, first.bug, first.circuit) == (again.counts, again.bug, again.circuit)
    assert first.counts != other.counts


@pytest.mark.parametrize("index", [0, 1, 2, 3, 7, 12, 15])
def test_foreign_counts_are_far_from_the_circuit(index):
    case = simulated.foreign_case(index, split="test", seed=0, device=None)
    assert case.bug.foreign
    assert own_distance(case) > 0.17


def test_expectation_values_follow_the_circuit_that_ran():
    for index in range(6):
        case = estimates_case(index, split="test", device=load_device("quantinuum"))
        observables = case.estimates.observables
        true, meant = (
            [Statevector(circuit).expectation_value(each).real for each in observables]
            for circuit in (case.ran, case.circuit)
        )
        moved = np.abs(np.subtract(true, meant)).max()
        assert change_from(case.circuit, observables)(case.ran) == pytest.approx(moved, abs=1e-6)
        assert case.estimates.values == pytest.approx(true, abs=0.2)
        assert (moved >= 0.2) == index % 2


def test_a_cause_is_named_by_the_true_output_and_much_the_same_change():
    def named(circuit, ran, *edits):
        counts, bug = {"0" * circuit.num_clbits: 1}, Bug("", distance_from(circuit)(ran))
        case = LabelledCase(circuit, counts, family="", ran=ran, bug=bug)
        return names_cause(case, [Finding("", "", edited=each) for each in edits])

    circuit, ran, patched = parity_oracle(4, 0b111), parity_oracle(4, 0b101), parity_oracle(4, 7)
    patched.data.insert(len(patched.data) - 3, circuit.data[0].replace(qubits=[circuit.qubits[1]]))
    assert distance_from(ran)(patched) < 1e-9
    assert not named(circuit, ran, patched)
    assert named(circuit, ran, None, patched, ran)
    assert not named(circuit, ran, None, patched, circuit, ran)

    def turned(angle):
        circuit = QuantumCircuit(2)
        circuit.ry(angle, [0, 1])
        return measured(circuit)

    assert [named(turned(1), turned(2), turned(fit)) for fit in (1.97, 1.7)] == [True, False]


def test_the_papers_suite_has_its_published_sizes_and_names():
    cases = {case.name: case for case in paper_circuits()}
    sizes = Counter(case.family for case in cases.values())
    assert list(sizes.values()) == [14, 11, 4, 4, 9, 6, 4, 4, 8, 5, 5, 6, 5, 4, 3, 5, 8]
    bugs = {name: case.bug for name, case in cases.items() if case.bug}
    assert len(bugs) == 44
    assert {bug.kind for bug in bugs.values()} == set(GATE_KINDS)
    assert all(2 <= case.circuit.num_qubits <= 5 for case in cases.values())
    assert all(cases[name].ran != cases[name].circuit for name in bugs)
    # The paper's sections 5.4 and 6.3.
    shifts = {
        "bell_extra_z_buggy": 0,
        "cluster_star_missing_cz": 0,
        "bell_angle_5deg_buggy": 0.0019,
        "bell_angle_15deg_buggy": 0.017,
    }
    assert {name: bugs[name].distance for name in shifts} == pytest.approx(shifts, abs=1e-4)
    assert set(bugs) >= {
        "grover_2q_wrong_oracle",
        "qft_4q_missing_cp",
        "qaoa_triangle_missing_edge",
        "superdense_11_incomplete",
    }
    named = ("grover_2q", "qft_2q", "grover_2q_2iter", "deutsch_jozsa_constant", "superdense_00")
    assert not any(cases[f"{name}_correct"].bug for name in named)


def test_published_bug_cases_keep_the_counts_and_mutate_the_circuit(tmp_path):
    with pytest.raises(InputError, match="holds no run folder"):
        correct_runs(tmp_path, RUNS)
    for name, truth in (("lab-1", "presumed_correct"), ("lab-2", "unexplained")):
        (folder := tmp_path / name).mkdir()
        for form in ("circuit", "intended"):
            qasm2.dump(measured(ghz_chain(3)), folder / f"{form}.qasm")
        (folder / "counts.json").write_text('{"000": 44, "111": 41, "010": 15}')
        (folder / "run.json").write_text(json.dumps({"truth": truth, "job_id": "j1"}))
    (path,) = correct_runs(tmp_path, RUNS)
    cases = published_cases(path)
    assert [case.name for case in cases if not case.bug] == ["lab-1", "lab-1-logical"]
    assert len(cases) == 6
    for case in cases:
        assert (case.family, case.job, case.expected) == ("lab", "j1", None)
        assert case.counts is cases[0].counts
        assert (distance_from(case.ran)(case.circuit) >= 0.3) == (case.bug is not None)


def test_published_values_are_paired_with_other_circuits(shared_data):
    paths = correct_runs(shared_data / "estimator-runs", ESTIMATES)
    bugs = [case.bug for path in paths[:5] for case in published_cases(path)]
    assert bugs.count(None) == 5
    assert (bugs[1].kind, bugs[1].distance) == ("missing_gates", pytest.approx(1))
    assert {bug.kind for bug in bugs[2:] if bug} == {"other_angles"}
