"""The rules that keep a verdict from reassuring falsely, and what a verdict must not depend on."""

import numpy as np
import pytest
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister, qasm2, qasm3, qpy
from qiskit.circuit import Parameter

import qverdict
from qverdict import InputError, Run
from qverdict.training.simulated import simulated_case


def ghz(width=4, flip=None):
    circuit = QuantumCircuit(width)
    circuit.h(0)
    for qubit in range(width - 1):
        circuit.cx(qubit, qubit + 1)
    if flip is not None:
        circuit.x(flip)
    circuit.measure_all()
    return circuit


def test_noise_without_expected_is_not_safe_to_mitigate(run_on):
    diagnosis = qverdict.diagnose(ghz(), run_on(ghz()), device="ibm_fez")
    assert diagnosis.verdict == "HARDWARE_NOISE"
    assert not diagnosis.logic_checked
    assert not diagnosis.safe_to_mitigate
    assert diagnosis.ideal_outcomes == pytest.approx({"0000": 0.5, "1111": 0.5})
    assert diagnosis.rules


def test_a_cleared_circuit_with_noise_is_safe_to_mitigate(run_on):
    assert qverdict.diagnose(ghz(), run_on(ghz()), expected={"0000", "1111"}).safe_to_mitigate


def test_a_buggy_circuit_matches_its_own_counts_but_not_the_intent(run_on):
    counts = run_on(ghz(flip=2))
    assert qverdict.diagnose(ghz(flip=2), counts).verdict == "HARDWARE_NOISE"
    assert qverdict.diagnose(ghz(flip=2), counts, expected=ghz()).verdict == "SOFTWARE_BUG"


def test_a_bug_between_a_cleared_circuit_and_its_counts_is_still_found(run_on):
    diagnosis = qverdict.diagnose(ghz(), run_on(ghz(flip=2)), expected=ghz(), device="ibm_fez")
    assert diagnosis.verdict == "SOFTWARE_BUG"
    assert diagnosis.findings[0].kind == "gate_fault"
    assert 2 in diagnosis.findings[0].qubits


def test_one_shot_is_not_enough_for_a_verdict():
    assert qverdict.diagnose(ghz(), {"0000": 1}).verdict == "UNCERTAIN"


def test_counts_that_nothing_explains_are_uncertain():
    counts = {"010011": 2000, "101110": 900, "110101": 600, "001101": 500}
    diagnosis = qverdict.diagnose(ghz(6), counts, device="ibm_fez")
    assert diagnosis.verdict != "HARDWARE_NOISE"


def test_the_blind_spot_names_phases_and_the_smallest_angle(run_on):
    def message(shots):
        findings = qverdict.diagnose(ghz(), run_on(ghz(), shots=shots), device="ibm_fez").findings
        return next(each.message for each in findings if each.kind == "blind_spot")

    assert "wrong phase" in message(100)
    assert "1,000 shots would show" in message(100)
    assert "more shots would not help" in message(100_000)


def test_the_papers_veto_calls_a_noisy_correct_run_a_bug(run_on):
    counts = run_on(ghz(10), "ibm_rochester")
    options = {"device": "ibm_rochester"}
    assert qverdict.diagnose(ghz(10), counts, method="paper", **options).verdict == "SOFTWARE_BUG"
    assert qverdict.diagnose(ghz(10), counts, **options).verdict != "SOFTWARE_BUG"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "best"}, "method must be"),
        ({"seed": -1}, "seed must be"),
        ({"device": "ibm_nowhere"}, "ibm_nowhere"),
        ({"layout": [0, 1]}, "4 qubits"),
        ({"layout": [0, 1, 1, 2]}, "its own place"),
        ({"layout": [0, 1, 2, 500], "device": "ibm_fez"}, "does not have"),
        ({"device": "ibm_armonk"}, "needs 4 qubits"),
    ],
)
def test_unusable_options_are_named(options, cause):
    with pytest.raises(InputError, match=cause):
        qverdict.diagnose(ghz(), {"0000": 50, "1111": 50}, **options)


def test_unusable_circuits_are_named():
    circuit = QuantumCircuit(1, 1)
    circuit.h(0)
    with pytest.raises(InputError, match="no measurements"):
        qverdict.diagnose(circuit, {"0": 1})
    circuit.rx(Parameter("tilt"), 0)
    circuit.measure(0, 0)
    with pytest.raises(InputError, match="tilt"):
        qverdict.diagnose(circuit, {"0": 1})


def test_a_huge_loop_is_refused_at_once():
    circuit = QuantumCircuit(1, 1)
    with circuit.for_loop(range(10**9)):
        circuit.x(0)
    circuit.measure(0, 0)
    with pytest.raises(InputError, match="loop"):
        qverdict.diagnose(circuit, {"0": 1})


def rebuilt(circuit, order=None, split=False, barriers=False):
    width, bits = circuit.num_qubits, circuit.num_clbits
    sizes = [1, bits - 1] if split and bits > 1 else [bits]
    registers = [ClassicalRegister(size, f"c{index}") for index, size in enumerate(sizes)]
    copy = QuantumCircuit(QuantumRegister(1, "a"), QuantumRegister(width - 1, "b"), *registers)
    for index, item in enumerate(circuit.data):
        qubits = [circuit.find_bit(qubit).index for qubit in item.qubits]
        clbits = [circuit.find_bit(clbit).index for clbit in item.clbits]
        copy.append(item.operation, [order[q] for q in qubits] if order else qubits, clbits)
        if barriers and index % 5 == 0:
            copy.barrier()
    return copy


@pytest.mark.parametrize("index", range(12))
def test_a_verdict_does_not_depend_on_how_the_run_is_written(index, tmp_path):
    options = {"qubits": (2, 5), "gates": (1, 30), "severity": (0, 0.4), "shots": [4096]}
    case = simulated_case(index, split="train", seed=5, transpiled=0, device="ibm_fez", **options)
    circuit, counts = case.circuit, dict(case.counts)
    runs = [(circuit, {hex(int(key, 2)): count for key, count in reversed(counts.items())})]
    with (tmp_path / "c.qpy").open("wb") as file:
        qpy.dump(circuit, file)
    (tmp_path / "3.qasm").write_text(qasm3.dumps(circuit))
    runs += [(tmp_path / "c.qpy", counts), (tmp_path / "3.qasm", counts)]
    if not circuit.has_control_flow_op():
        (tmp_path / "2.qasm").write_text(qasm2.dumps(circuit))
        order = np.random.default_rng(index).permutation(circuit.num_qubits).tolist()
        forms = [{"order": order}, {"split": True}, {"barriers": True}]
        runs += [(tmp_path / "2.qasm", counts), *((rebuilt(circuit, **f), counts) for f in forms)]
    verdict = qverdict.diagnose(circuit, counts, device="ibm_fez").verdict
    assert [qverdict.diagnose(*run, device="ibm_fez").verdict for run in runs] == [verdict] * len(
        runs
    )


def test_verdicts_do_not_depend_on_the_worker_count(run_on):
    runs = [Run(ghz(), run_on(ghz(flip=flip)), device="ibm_fez") for flip in (None, 1, None, 3)]
    alone, spread = (qverdict.diagnose_many(runs, workers=workers) for workers in (1, 2))
    assert [each.verdict for each in alone] == ["HARDWARE_NOISE", "SOFTWARE_BUG"] * 2
    assert [each.p_noise for each in spread] == pytest.approx(
        [each.p_noise for each in alone], abs=1e-3
    )


@pytest.mark.parametrize("index", range(0, 24, 2))
def test_a_correct_run_does_not_become_a_bug_as_shots_grow(index):
    for shots in (100, 10_000, 1_000_000):
        case = simulated_case(index, split="train", seed=6, qubits=(2, 6), shots=[shots])
        diagnosis = qverdict.diagnose(
            case.circuit, case.counts, device=case.device, layout=case.layout
        )
        assert diagnosis.verdict != "SOFTWARE_BUG"
