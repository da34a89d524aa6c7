import json
import re

import numpy as np
import pytest
from qiskit import qpy
from qiskit.primitives import StatevectorSampler
from qiskit.quantum_info import Statevector
from qiskit_aer import AerSimulator
from qiskit_ibm_runtime.fake_provider import FakeFez, FakeManilaV2

from qverdict import InputError, advantage
from qverdict.advantage.experiment.states import all_outcomes, family_of, prepare
from qverdict.cli import main
from qverdict.inputs.circuits import load_circuit

LINE = [(0, 1), (1, 2), (2, 3), (3, 4)]


@pytest.fixture(scope="module")
def fez():
    return FakeFez().target


@pytest.fixture(scope="module")
def small():
    experiment = advantage.plan_experiment(4, "B", degree=2, functions=2)
    return experiment, advantage.rehearse(experiment, 500)


@pytest.mark.parametrize(
    ("degree", "local"), [(None, False), (2, True), (2, False), (3, False), (3, True)]
)
def test_routed_preparation_gives_the_phase_state_in_place(degree, local):
    family = family_of(5, degree, LINE if local else None)
    function = np.random.default_rng(1).integers(2, size=len(family.monomials), dtype=np.uint8)
    assert np.array_equal(family.table(function), family.values(function, all_outcomes(5)))
    circuit = prepare(family, function, LINE)
    assert Statevector(circuit).equiv(advantage.phase_state(family.table(function)))
    for item in circuit.data:
        assert np.ptp([circuit.find_bit(qubit).index for qubit in item.qubits]) <= 1


@pytest.mark.parametrize(
    ("qubits", "options"),
    [
        (4, {}),
        (6, {"degree": 2}),
        (5, {"degree": 2, "dense": True, "weight": 3}),
        (4, {"degree": 3, "concept": "1001"}),
    ],
)
def test_aer_with_the_noise_of_ibm_fez_agrees_with_the_prediction(fez, qubits, options):
    experiment = advantage.plan_experiment(qubits, "ibm_fez", functions=3, seed=qubits, **options)
    for circuit in experiment.circuits[2:4]:
        for item in (item for item in circuit.data if item.name != "barrier"):
            on = tuple(circuit.find_bit(qubit).index for qubit in item.qubits)
            assert fez.instruction_supported(item.name, on)
    result = advantage.score(
        experiment, advantage.rehearse(experiment, 5000, target=fez, seed=qubits)
    )
    assert 0.7 < result.coherent.predicted < 0.98
    assert result.coherent.accuracy == pytest.approx(result.coherent.predicted, abs=0.008)
    assert not result.falls_short
    gaps = [row.given.accuracy - row.given.predicted for row in result.opponents]
    assert abs(np.mean(gaps)) < 0.04
    assert result.opponents[-1].given.accuracy == 1
    assert result.verdict == ("signal" if "degree" in options else "advantage")
    assert result.fewest_copies <= result.matching[0].copies
    assert any("does not carry over" in note for note in result.notes) == ("degree" in options)


def test_wide_low_degree_states_are_learnt_from_few_copies():
    experiment = advantage.plan_experiment(30, "B", degree=2, functions=2, weight=11)
    circuits = [circuit.copy() for circuit in experiment.circuits]
    for circuit in circuits:
        circuit.data = [item for item in circuit.data if item.name != "barrier"]
    result = advantage.score(
        experiment,
        AerSimulator(method="stabilizer").run(circuits, shots=32, seed_simulator=0).result(),
    )
    assert result.coherent.accuracy == 1
    assert (result.opponents[-1].learner, result.opponents[-1].given.accuracy) == ("polynomial", 1)


def test_measure_first_circuits_do_not_depend_on_the_concept():
    one, other = (
        advantage.plan_experiment(5, "ibm_fez", degree=2, functions=2, concept=concept).circuits
        for concept in ("11111", "10001")
    )
    assert one[2:] == other[2:]
    assert one[0] != other[0]


def test_every_form_of_counts_scores_alike(small, tmp_path):
    experiment, counts = small
    experiment.save(tmp_path)
    (tmp_path / "list.json").write_text(json.dumps(list(counts.values())))
    (tmp_path / "named.json").write_text(json.dumps(dict(reversed(counts.items()))))
    wanted = advantage.score(experiment, counts).coherent
    for source in (tmp_path / "list.json", tmp_path / "named.json", list(counts.values())[:2]):
        found = advantage.score(tmp_path, source).coherent
        assert (found.accuracy, found.predicted) == pytest.approx(
            (wanted.accuracy, wanted.predicted)
        )
    sampled = StatevectorSampler(seed=0).run(experiment.circuits, shots=50).result()
    assert advantage.score(tmp_path, sampled).coherent.accuracy == 1


def test_an_ibm_job_file_scores(small, tmp_path):
    from qiskit_ibm_runtime import RuntimeEncoder

    experiment, _ = small
    sampled = StatevectorSampler(seed=0).run(experiment.circuits, shots=50).result()
    (tmp_path / "job-result.json").write_text(json.dumps(sampled, cls=RuntimeEncoder))
    assert advantage.score(experiment, tmp_path / "job-result.json").coherent.accuracy == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda counts: list(counts.values())[:-1],
            "counts of 9 circuits, but the experiment has 10",
        ),
        (lambda counts: dict(list(counts.items())[1:]), "coherent_f0 are missing"),
        (lambda counts: {"0000": 5}, "no circuit '0000'"),
        (lambda counts: counts | {"edges_f0_q1": {"0000000": 3}}, "edges_f0_q1"),
    ],
)
def test_counts_that_do_not_fit_are_refused(small, change, message):
    with pytest.raises(InputError, match=message):
        advantage.score(small[0], change(small[1]))


def test_a_key_is_never_overwritten_and_a_damaged_one_is_refused(small, tmp_path):
    small[0].save(tmp_path)
    small[0].save(tmp_path)
    with pytest.raises(InputError, match="already holds another experiment"):
        advantage.plan_experiment(4, "B", degree=2, functions=2, seed=1).save(tmp_path)
    stored = json.loads((tmp_path / "key.json").read_text())
    for damage in ({"format_version": 2}, {"functions": ["01", "11"]}, {"monomials": [[9]]}):
        (tmp_path / "key.json").write_text(json.dumps(stored | damage))
        with pytest.raises(InputError, match=r"key\.json"):
            advantage.score(tmp_path, small[1])


@pytest.mark.parametrize(
    ("qubits", "options", "message"),
    [
        (30, {}, "takes about 2\\^30 gates"),
        (60, {"degree": 3, "dense": True}, "possible terms"),
        (100, {"degree": 2, "functions": 1000}, "would be too large"),
        (3, {"layout": [0, 1, 50]}, "must join the data's 3 qubits"),
    ],
)
def test_experiments_out_of_reach_are_refused(qubits, options, message):
    with pytest.raises(InputError, match=message):
        advantage.plan_experiment(qubits, "ibm_fez", **options)


def test_a_hopeless_experiment_is_refused_with_the_size_that_would_do(tmp_path, capsys):
    arguments = "advantage circuits --device C --qubits 7 --functions 2 --out"
    command = arguments.split()
    assert main([*command, str(tmp_path / "run")]) == 2
    size = int(re.search(r"largest useful size is (\d+)", error := capsys.readouterr().err)[1])
    assert "of QPU time" in error
    assert not (tmp_path / "run").exists()
    assert not advantage.plan_experiment(size, "C", functions=2).warning
    with pytest.warns(UserWarning, match=f"largest useful size is {size}"):
        advantage.plan_experiment(size + 1, "C", functions=2)
    assert main([*command, str(tmp_path / "run"), "--force"]) == 0
    assert "Warning: The predicted accuracy" in capsys.readouterr().out


def test_the_budget_is_enough_for_a_verdict(tmp_path):
    experiment = advantage.plan_experiment(4, "C", functions=4)
    shots, seconds = experiment.budget
    assert 1e-6 < seconds / shots / len(experiment.circuits) < 2e-5
    result = advantage.score(experiment, counts := advantage.rehearse(experiment, shots))
    assert result.verdict == "advantage"
    assert [each.status for each in result.matching] == ["exact"] + ["measured"] * 3
    experiment.save(tmp_path)
    (tmp_path / "counts.json").write_text(json.dumps(dict(list(counts.items())[:4])))
    files = [str(tmp_path / name) for name in ("", "counts.json", "score.svg")]
    assert main(["advantage", "score", *files[:2], "--plot", files[2]]) == 0
    assert "proven impossible" in (tmp_path / "score.svg").read_text(encoding="utf-8")


def test_a_perfect_run_at_weight_one_and_a_random_run_show_no_advantage():
    with pytest.warns(UserWarning, match="At weight 1"):
        experiment = advantage.plan_experiment(3, "B", functions=2, weight=1)
    perfect = StatevectorSampler(seed=0).run(experiment.circuits[:2], shots=500).result()
    assert advantage.score(experiment, perfect).verdict == "signal"
    flat = [{f"{outcome:03b}": 100 for outcome in range(8)}] * 2
    result = advantage.score(experiment, flat)
    assert (result.verdict, result.matching) == ("no signal", ())


def test_the_prediction_without_idling_is_aers_for_unscheduled_circuits():
    backend = FakeManilaV2()
    experiment = advantage.plan_experiment(4, backend, functions=2)
    key, circuits = experiment.key, [each.copy() for each in experiment.circuits[:2]]
    for circuit in circuits:
        circuit.data = [item for item in circuit.data if item.name != "delay"]
    run = AerSimulator.from_backend(backend).run(circuits, shots=20_000, seed_simulator=0).result()
    assert key.without_idling > key.predicted_accuracy + 0.02
    measured = advantage.score(experiment, run).coherent.accuracy
    assert measured == pytest.approx(key.without_idling, abs=0.012)


def test_commands_hand_a_short_run_to_the_diagnosis(tmp_path, capsys):
    arguments = "--device ibm_fez --qubits 4 --degree 2 --functions 2 --rehearse 2000 --qasm"
    assert main(["advantage", "circuits", *arguments.split(), "--out", str(tmp_path)]) == 0
    assert "does not carry over" in capsys.readouterr().out
    with (tmp_path / "circuits.qpy").open("rb") as file:
        circuits = qpy.load(file)
    assert (
        load_circuit(tmp_path / "qasm" / "edges_f1_q3.qasm").count_ops() == circuits[-1].count_ops()
    )

    command = ["advantage", "score", str(tmp_path), str(tmp_path / "rehearsal.json")]
    assert main([*command, "--json", "--diagnose"]) == 0
    assert json.loads(capsys.readouterr().out)["falls_short"] is False

    counts = json.loads((tmp_path / "rehearsal.json").read_text())
    backwards = {name: {bits[::-1]: n for bits, n in each.items()} for name, each in counts.items()}
    (tmp_path / "rehearsal.json").write_text(json.dumps(backwards))
    assert main(command) == 0
    printed = capsys.readouterr()
    assert "falls short" in printed.out
    assert "--diagnose" in printed.err
    assert main([*command, "--json", "--diagnose"]) == 0
    assert json.loads(capsys.readouterr().out.splitlines()[1])["verdict"] != "HARDWARE_NOISE"
