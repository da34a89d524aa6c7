"""Jobs of IBM's Sampler and Estimator, run in local mode and stored by IBM's own schemas."""

import importlib
import json

import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import ClassicalRegister, ParameterVector, QuantumRegister
from qiskit.primitives import PrimitiveResult, SamplerPubResult
from qiskit.quantum_info import SparsePauliOp, Statevector
from qiskit_aer import AerSimulator

import qverdict
from qverdict.inputs.runs import read_runs

runtime = pytest.importorskip("qiskit_ibm_runtime", minversion="0.52")
SWEEP = np.array([[0.0, 0.0], [np.pi, 0.0], [0.0, np.pi]])
TARGET = {"basis_gates": ["rz", "sx", "x", "cx"], "coupling_map": [[0, 1], [1, 2], [2, 3], [3, 4]]}


def ansatz(measured=True):
    t, q = ParameterVector("t", 2), QuantumRegister(3)
    circuit = QuantumCircuit(q)
    circuit.ry(t[0], 0)
    circuit.rx(t[1], 2)
    circuit.cx(0, 1)
    circuit.cx(1, 2)
    circuit.x(0)
    if measured:
        circuit.add_register(a := ClassicalRegister(1, "a"), b := ClassicalRegister(2, "b"))
        circuit.measure(q, [*a, *b])
    return circuit


def compiled(circuit):
    return transpile(circuit, **TARGET, initial_layout=[1, 2, 3], optimization_level=1)


def store(job, folder, version="v2.0"):
    from qiskit_ibm_runtime.options_models import ExecutorOptions
    from qiskit_ibm_runtime.quantum_program.params_converters import (
        QUANTUM_PROGRAM_PARAMS_CONVERTERS as CONVERTERS,
    )

    params = CONVERTERS[version].encoder(job.inputs, ExecutorOptions()).model_dump(mode="json")
    name = f"ibm_quantum_schemas.executor.version_{version[1:].replace('.', '_')}"
    common = importlib.import_module("ibm_quantum_schemas.common")
    tensor = common.CompressedTensorModel if version == "v2.0" else common.TensorModel
    raw = super(type(job), job).result()  # As the service returns it, before any post-processing.
    result = importlib.import_module(name).QuantumProgramResultModel(
        data=[
            {"results": {k: tensor.from_numpy(v) for k, v in item.items()}, "metadata": {}}
            for item in raw
        ],
        metadata={"chunk_timing": []},
        passthrough_data=params["quantum_program"]["passthrough_data"],
    )
    info = {"backend": "ibm_manila", "program": {"id": "executor"}, "params": params}
    (folder / "job-x-info.json").write_text(json.dumps(info))
    (folder / "job-x-result.json").write_text(result.model_dump_json())
    return folder / "job-x-result.json"


def top(run):
    assert run.counts.shots == 64 and len(run.counts.bits) == 1
    return "".join(map(str, run.counts.bits[0, ::-1]))


@pytest.mark.parametrize(
    ("twirled", "version"), [(False, "v2.0"), (True, "v2.0"), (False, "v1.1"), (False, "v0.2")]
)
def test_a_samplers_job_is_read_as_it_was_written(twirled, version, tmp_path):
    twirling = {"enable_gates": twirled, "enable_measure": twirled, "num_randomizations": 4}
    sampler = runtime.SamplerV2(AerSimulator(), options={"twirling": twirling})
    circuit = compiled(ansatz())
    pubs = [(circuit, SWEEP), circuit.assign_parameters([np.pi, np.pi])]
    job = sampler.run(pubs, shots=64)
    path = store(job, tmp_path, version)
    for runs in (qverdict.load_runs(path), read_runs(job)):
        assert [top(run) for run in runs] == ["001", "110", "101", "010"]
        assert {(run.twirled, run.decoupled) for run in runs} == {(twirled, False)}
        assert runs[2].values == {"t[0]": 0, "t[1]": np.pi} and runs[3].values is None
        for run in runs:
            assert qverdict.check(run.circuit, top(run)).status == "cleared"
    path.write_text(
        json.dumps(
            PrimitiveResult([SamplerPubResult(each.data) for each in job.result()]),
            cls=runtime.RuntimeEncoder,
        )
    )
    path = path.rename(path.with_suffix(".JSON"))
    assert [top(run) for run in qverdict.load_runs(tmp_path)] == ["001", "110", "101", "010"]
    assert qverdict.diagnose_many(path, expected=ansatz(), workers=1)[1].verdict == "HARDWARE_NOISE"


def test_a_twirled_result_alone_is_counts(tmp_path):
    sampler = runtime.SamplerV2(AerSimulator(), options={"twirling": {"enable_measure": True}})
    circuit = compiled(ansatz()).assign_parameters([np.pi, 0])
    path = store(sampler.run([circuit], shots=64), tmp_path)
    assert top(read_runs([(circuit, path)])[0]) == "110"


def test_a_twirled_local_job_is_read_before_and_after_the_user_reads_it():
    sampler = runtime.SamplerV2(AerSimulator(), options={"twirling": {"enable_measure": True}})
    job = sampler.run([pub := (compiled(ansatz()), SWEEP)], shots=64)
    before = read_runs(job)
    assert job.result()[0].data.b.get_counts(1) == {"11": 64}
    for runs in (before, read_runs(job), read_runs([pub], job)):
        assert [top(run) for run in runs] == ["001", "110", "101"]


@pytest.mark.parametrize("level", [0, 1, 2])
def test_an_estimators_job_gives_its_states_and_values(level, tmp_path):
    options = {"resilience_level": level, "default_shots": 1024, "simulator": {"seed_simulator": 1}}
    options["resilience"] = {"zne": {"extrapolator": "linear"}}
    options["twirling"] = {"num_randomizations": 16, "shots_per_randomization": 64}
    estimator = runtime.EstimatorV2(AerSimulator(), options=options)
    circuit, values = compiled(ansatz(False)), np.array([[0.3, 1.1], [2.0, -0.4]])
    labels = ["ZIZ", "YXX"]
    observables = [[SparsePauliOp(each).apply_layout(circuit.layout)] for each in labels]
    job = estimator.run([(circuit, observables, values)])
    stored, live = qverdict.load_runs(store(job, tmp_path)), read_runs(job)
    data = job.result()[0].data
    for runs in (stored, live):
        for run, each, evs, stds in zip(runs, values, data.evs.T, data.stds.T, strict=True):
            assert Statevector(run.circuit).equiv(circuit.assign_parameters(each), 0, 1e-6)
            found = [o.paulis[0].to_label()[1:4] for o in run.estimates.observables]
            fitted = np.isfinite(evs + stds)  # An extrapolation can fail.
            assert found == np.array(labels)[fitted].tolist()
            assert np.allclose(run.estimates.values, evs[fitted])
            assert (run.estimates.mitigated, run.twirled) == (level > 0, level == 2)
    ideal = Statevector(stored[1].circuit).expectation_value(observables[0][0])
    assert abs(stored[1].estimates.values[0] - ideal) < 0.25
