import base64
import copy
import json
import zipfile
import zlib

import numpy as np
import pytest
from qiskit.primitives import StatevectorEstimator
from qiskit.primitives.containers.estimator_pub import EstimatorPub
from qiskit.quantum_info import SparsePauliOp, Statevector

from qverdict import files
from qverdict.circuit.lowering import lower
from qverdict.errors import InputError
from qverdict.inputs.circuits import load_circuit
from qverdict.inputs.counts import load_counts
from qverdict.inputs.runs import find_runs, is_run_source, load_runs
from qverdict.simulation.density import ideal_probabilities


def commonest(counts):
    row = counts.weights.argmax()
    return "".join(map(str, counts.bits[row, ::-1])), counts.weights[row]


def agrees_with_its_circuit(run):
    program = lower(run.circuit, run.counts.clbits)
    return ideal_probabilities(program).argmax() == run.counts.histogram(program.outputs).argmax()


def test_a_sampler_job_has_a_run_for_each_pub_and_set(save, sampler_job):
    info = save(*sampler_job)
    for path in (info, info.with_name("job-1-result.json")):
        runs = load_runs(path)
        assert [run.name for run in runs] == [
            "job-1 pub 0",
            "job-1 pub 1 set 0",
            "job-1 pub 1 set 1",
        ]
        assert [commonest(run.counts) for run in runs] == [("11", 9), ("10", 9), ("01", 9)]
        assert all(map(agrees_with_its_circuit, runs))
        assert runs[0].device.calibrated
        assert runs[0].circuit.layout is not None


def test_a_composer_job_on_an_unknown_device(save, composer_job):
    (run,) = load_runs(save(*composer_job))
    assert commonest(run.counts) == ("000000001", 2)
    assert agrees_with_its_circuit(run)
    assert (run.device.name, run.device.technology) == ("ibm_newtown", "superconducting")
    assert "no calibration for ibm_newtown" in run.device.notes[0]


def test_an_estimator_job_broadcasts_observables_against_parameters(save, encode_job, rotations):
    observables = [[SparsePauliOp("IZ")], [SparsePauliOp(["ZI", "YZ"], [2, -0.5])]]
    pub = EstimatorPub.coerce((rotations, observables, [[0.1, 0.2], [0.3, 0.4], [0.5, 0.6]]))
    result = StatevectorEstimator().run([pub]).result()
    runs = load_runs(save(*encode_job([pub], result, resilience_level=0)))
    assert len(runs) == 3
    for run in runs:
        exact = [Statevector(run.circuit).expectation_value(o) for o in run.estimates.observables]
        np.testing.assert_allclose(run.estimates.values, np.real(exact))
        assert (run.counts, len(exact), run.estimates.mitigated) == (None, 2, False)


def test_a_damaged_pub_loses_no_other(save, sampler_job):
    info, result = copy.deepcopy(sampler_job)
    info["params"]["pubs"][0][0]["__value__"] = "AAAA"
    first, *others = load_runs(save(info, result))
    assert "damaged" in first.error
    assert [run.error for run in others] == [None, None]


def test_decompression_is_bounded(save, composer_job, monkeypatch, tmp_path):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 5000)
    info, result = copy.deepcopy(composer_job)
    payload = base64.b64encode(zlib.compress(bytes(6000))).decode()
    info["params"]["pubs"][0][0] = {"__type__": "QuantumCircuit", "__value__": payload}
    with zipfile.ZipFile(tmp_path / "big.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.json", bytes(6000))
    for path in (save(info, result), tmp_path / "big.zip"):
        with pytest.raises(InputError, match="over the limit"):
            load_runs(path)


def test_half_a_job_says_what_is_missing(save, composer_job):
    info, result = composer_job
    for document, name, message in [
        (info, "a-info", "-result.json file must be beside"),
        (result, "b-result", "-info.json file"),
        (info | {"status": "Cancelled"}, "c-info", "status is 'Cancelled'"),
        ({"00": 5}, "d", "given together"),
    ]:
        with pytest.raises(InputError, match=message):
            load_runs(save(document, name=name))


def test_a_zip_holds_several_jobs(tmp_path, sampler_job, composer_job):
    with zipfile.ZipFile(tmp_path / "jobs.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, (info, result) in {"a": sampler_job, "more/b": composer_job}.items():
            archive.writestr(f"{name}-info.json", json.dumps(info))
            archive.writestr(f"{name}-result.json", json.dumps(result))
        archive.writestr("__MACOSX/._a-info.json", b"\0\5")
    assert [run.counts.shots for run in load_runs(tmp_path / "jobs.zip")] == [9, 9, 9, 3]


def test_a_braket_task_with_feed_forward(save, braket_task):
    (run,) = load_runs(save(braket_task, name="results"))
    assert (commonest(run.counts), run.name, run.device.name) == (
        ("01", 2),
        "task-abc",
        "iqm/Garnet",
    )
    assert agrees_with_its_circuit(run)


def test_a_braket_task_with_probabilities_and_implied_measurements(save, braket_task):
    task = braket_task | {
        "measurements": None,
        "measurementProbabilities": {"10": 2 / 3, "00": 1 / 3},
        "additionalMetadata": {"action": {"source": "OPENQASM 3.0; qubit[2] q; i q[2]; x q[5];"}},
    }
    (run,) = load_runs(save(task))
    assert commonest(run.counts) == ("01", 2)
    assert agrees_with_its_circuit(run)


def test_a_braket_task_is_read_as_compiled(save, braket_task):
    task = copy.deepcopy(braket_task)
    compiled = "OPENQASM 3.0; bit[2] c; prx(pi, 0) $9; c[0] = measure $9; c[1] = measure $4;"
    task["additionalMetadata"]["iqmMetadata"] = {"compiledProgram": compiled}
    (run,) = load_runs(save(task))
    assert lower(run.circuit).qubits == (4, 9)
    assert agrees_with_its_circuit(run)


def test_a_quantinuum_experiment(save, quantinuum_file):
    (run,) = load_runs(save(quantinuum_file, name="H2-1"))
    assert (commonest(run.counts), run.device.technology) == (("01", 2), "trapped-ion")
    assert agrees_with_its_circuit(run)


def test_a_result_file_serves_as_counts(save, braket_task, composer_job):
    for documents, result in [((braket_task,), "x.json"), (composer_job, "x-result.json")]:
        (run,) = load_runs(path := save(*documents, name="x"))
        assert commonest(load_counts(path.with_name(result), run.circuit)) == commonest(run.counts)


def test_no_account_id_is_kept(save, braket_task, sampler_job):
    for run in [*load_runs(save(braket_task, name="results")), *load_runs(save(*sampler_job))]:
        assert "123456789012" not in f"{run.name} {run.notes} {run.device} {run.circuit.metadata}"


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "week" / "monday").mkdir(parents=True)
    program = "OPENQASM 3; qubit[2] q; bit[2] a; bit[2] b; x q[0]; a = measure q; b = measure q;"
    (folder / "circuit.qasm").write_text(program)
    (folder / "intended.qasm").write_text(program)
    (folder / "counts.json").write_text('{"01": 5}')
    (folder / "run.json").write_text('{"backend": "ibm_manila", "registers": [["b", 2]]}')
    return folder


def test_a_run_folder(folder):
    (run,) = load_runs(folder)
    assert (run.name, run.counts.clbits, run.device.num_qubits) == ("monday", (2, 3), 5)
    assert run.expected.circuit == run.circuit
    calibration = {"qubit_properties": [{"qubit": k, "T1": 7e-5} for k in range(2)]}
    (folder / "calibration.json").write_text(json.dumps(calibration))
    device = load_runs(folder)[0].device
    assert (device.name, device.qubit(1).t1) == ("ibm_manila", 7e-5)


def test_finding_runs(tmp_path, folder, save, composer_job):
    info = save(*composer_job)
    save({"note": "no run"}, name="settings")
    (tmp_path / "cut.json").write_text('{"backend": "ibm')
    (tmp_path / "half").mkdir()
    (tmp_path / "half" / "circuit.qasm").write_text("qubit q;")
    (folder.parent / "loop").symlink_to(tmp_path)
    found = find_runs([tmp_path, info.with_name("job-1-result.json")])
    assert found == [tmp_path / "cut.json", tmp_path / "half", info, folder]
    assert [bool(run.error) for run in load_runs(tmp_path)] == [True, True, False, False]
    assert is_run_source(folder)
    assert not is_run_source(folder / "circuit.qasm")
    assert not is_run_source(folder / "counts.json")


@pytest.mark.parametrize(
    ("name", "shots", "top"),
    [
        ("job-d02nmhfnjtis73cboqpg-result.json", 4096, ("11110110000000", 79)),
        ("braket-garnet-feedforward-results.json", 100, ("00010", 45)),
        ("braket-garnet-compiled-results.json", 1, ("00000000", 1)),
        ("quantinuum-H1-1-SPAM.json", 1000, ("0000000000", 983)),
    ],
)
def test_published_job_files(shared_data, name, shots, top):
    counts = load_runs(shared_data / "vendor-files" / name)[0].counts
    assert (counts.shots, commonest(counts)) == (shots, top)


def test_published_composer_job_and_table(shared_data):
    folder = shared_data / "vendor-files"
    assert len(load_runs(folder / "job-d5gnftcpe0pc73alf730-info.json")[0].counts.bits) == 19_395
    counts = load_counts(folder / "ghz10-fez-counts.csv", load_circuit(folder / "ghz10-fez.qasm"))
    assert commonest(counts) == ("1" * 10, 596)


def test_every_published_run_folder_loads(shared_data):
    folders = find_runs([shared_data / "hardware-runs"])
    assert len(folders) > 100
    for folder in folders:
        facts = json.loads((folder / "run.json").read_text())
        (run,) = load_runs(folder)
        assert len(run.counts.clbits) == sum(size for _, size in facts["registers"])
        assert run.counts.shots == facts["shots"]
