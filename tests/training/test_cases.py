import json
from collections import Counter

import numpy as np
import pytest
from qiskit import qasm2
from qiskit.quantum_info import Operator, Statevector

from qverdict import InputError
from qverdict.devices.load import load_device
from qverdict.paper.features import total_variation
from qverdict.simulation.density import noisy_probabilities
from qverdict.training.aer import aer_probabilities
from qverdict.training.bugs import GATE_KINDS, KINDS, inject
from qverdict.training.cases import ideal_output, simulated_case
from qverdict.training.families import TEMPLATES
from qverdict.training.families.blocks import ghz_chain, measured
from qverdict.training.machines import machine_for
from qverdict.training.paper_circuits import paper_circuits
from qverdict.training.real import real_cases
from qverdict.training.straying import stray

ALL = TEMPLATES["train"] | TEMPLATES["test"]


def on_device(family, width, device="ibm_fez", seed=0):
    rng = np.random.default_rng(seed)
    circuit = ALL[family](rng, width)
    machine = machine_for(load_device(device), circuit.num_qubits, rng)
    return circuit, machine.scheduled(machine.compiler.run(circuit)), rng


def test_the_splits_share_no_template():
    assert len(set(ALL.values())) == len(TEMPLATES["train"]) + len(TEMPLATES["test"])


@pytest.mark.parametrize("family", ALL)
def test_every_template_builds_at_every_width(family):
    for width in range(2, 11):
        circuit = ALL[family](np.random.default_rng(width), width)
        assert width <= circuit.num_qubits <= max(width, 3)
        assert ideal_output(circuit).sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("family", "outcomes"),
    [("hidden_shift", 1), ("mirror", 1), ("echo", 1), ("ripple_adder", 1), ("w_tree", 5)],
)
def test_templates_compute_what_they_are_named_for(family, outcomes):
    for seed in range(5):
        ideal = ideal_output(ALL[family](np.random.default_rng(seed), 5))
        assert ideal[ideal > 1e-9] == pytest.approx([1 / outcomes] * outcomes)


@pytest.mark.parametrize("kind", GATE_KINDS)
def test_a_gate_bug_changes_only_the_place_that_it_records(kind):
    rng = np.random.default_rng(1)
    circuit = ALL["hardware_efficient"](rng, 4)
    before = list(circuit.data)
    for _ in range(20):
        faulty, bug = inject(circuit, kind, rng)
        at, after = bug.instruction, list(faulty.data)
        old, new = int(kind != "extra_gate"), int(kind != "missing_gate")
        assert after != before
        assert (after[:at], after[at + new :]) == (before[:at], before[at + old :])
        changed = before[at : at + old] + after[at : at + new]
        assert set(bug.qubits) == {circuit.find_bit(q).index for i in changed for q in i.qubits}
    assert list(circuit.data) == before


def test_reversed_bits_reverse_the_output():
    rng = np.random.default_rng(0)
    circuit = ALL["real_amplitudes"](rng, 4)
    state = Statevector(circuit.remove_final_measurements(inplace=False))
    faulty, _ = inject(circuit, "bit_order", rng)
    assert ideal_output(faulty) == pytest.approx(state.reverse_qargs().probabilities())


@pytest.mark.parametrize("transpiled", [0, 1])
@pytest.mark.parametrize("kind", KINDS)
def test_a_bug_case_records_its_true_distance(kind, transpiled):
    case = simulated_case(1, split="train", qubits=(3, 5), kinds=[kind], transpiled=transpiled)
    assert (case.bug.kind, case.bug.visible) == (kind, True)
    moved = total_variation(ideal_output(case.circuit), ideal_output(case.faulty))
    assert case.bug.distance == pytest.approx(moved, abs=1e-4)
    assert set(case.bug.qubits) <= set(range(case.circuit.num_qubits))


def test_counts_come_from_the_circuit_that_ran():
    for index in range(8):
        case = simulated_case(
            index, split="test", qubits=(2, 4), device="quantinuum", severity=None, shots=[10**5]
        )
        read = case.read()
        observed = read.counts.histogram(read.program.outputs) / 10**5
        assert total_variation(observed, ideal_output(case.faulty)) < 0.1
        assert case.is_bug == bool(index % 2)


def test_a_case_depends_on_its_arguments_alone():
    first, other, again = (simulated_case(3, split="train", seed=seed) for seed in (0, 1, 0))
    assert (first.counts, first.bug, first.circuit) == (again.counts, again.bug, again.circuit)
    assert first.counts != other.counts


@pytest.mark.parametrize("device", ["ibm_fez", "ibm_sherbrooke", "ionq"])
@pytest.mark.parametrize("family", ["qft", "teleportation", "qubit_reuse"])
def test_training_and_test_engines_agree(family, device):
    _, noisy, rng = on_device(family, 4, device)
    strayed = stray(noisy, rng, 1.0)
    # Aer's version adds a conditioned gate's noise whether or not the gate is applied.
    tolerance = 0.01 if noisy.program.dynamic else 1e-5
    assert aer_probabilities(strayed) == pytest.approx(noisy_probabilities(strayed), abs=tolerance)


def test_straying_is_physical_and_grows_to_real_hardwares():
    fidelities = {0.0: [], 1.0: []}
    for seed in range(12):
        circuit, noisy, rng = on_device("qaoa_maxcut", 6, seed=seed)
        for severity, found in fidelities.items():
            strayed = stray(noisy, rng, severity)
            found.append(np.sqrt(noisy_probabilities(strayed) * ideal_output(circuit)).sum() ** 2)
    assert all(
        Operator(op.matrix).is_unitary() for op in strayed.program.ops if op.matrix is not None
    )
    assert all(qubit.t2 <= 2 * qubit.t1 for qubit in strayed.qubits)
    assert np.median(fidelities[0.0]) > 0.94
    assert 0.69 < np.median(fidelities[1.0]) < 0.92


def test_the_papers_suite_has_its_published_sizes_and_names():
    cases = {case.name: case for case in paper_circuits()}
    sizes = Counter(case.family for case in cases.values())
    assert list(sizes.values()) == [14, 11, 4, 4, 9, 6, 4, 4, 8, 5, 5, 6, 5, 4, 3, 5, 8]
    bugs = {name: case.bug for name, case in cases.items() if case.bug}
    assert len(bugs) == 44
    assert {bug.kind for bug in bugs.values()} == set(GATE_KINDS)
    assert all(2 <= case.circuit.num_qubits <= 5 for case in cases.values())
    assert all(cases[name].faulty != cases[name].circuit for name in bugs)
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
    assert not any(cases[f"{name}_correct"].is_bug for name in named)


def test_real_bug_cases_keep_the_counts_and_mutate_the_circuit(tmp_path):
    with pytest.raises(InputError, match="holds no run folder"):
        real_cases(tmp_path)
    for name, truth in (("lab-1", "presumed_correct"), ("lab-2", "unexplained")):
        (folder := tmp_path / name).mkdir()
        qasm2.dump(measured(ghz_chain(3)), folder / "circuit.qasm")
        (folder / "counts.json").write_text('{"000": 44, "111": 41, "010": 15}')
        (folder / "run.json").write_text(json.dumps({"truth": truth}))
    correct, *mutants = real_cases(tmp_path)
    assert (correct.name, correct.family, correct.is_bug) == ("lab-1", "lab", False)
    assert len(mutants) >= 3
    for case in mutants:
        assert case.counts is correct.counts
        assert case.faulty == correct.circuit
        assert total_variation(ideal_output(case.circuit), ideal_output(case.faulty)) >= 0.3
        grown = len(case.faulty.data) - len(case.circuit.data)
        assert grown == {"extra_gate": 1, "missing_gate": -1}.get(case.bug.kind, 0)


def test_published_runs_give_every_kind_of_gate_bug(shared_data):
    cases = real_cases(shared_data / "hardware-runs", mutants=1)
    assert {case.bug.kind for case in cases if case.bug} == set(GATE_KINDS)
    assert "rice" not in {case.family for case in cases}
