"""Pubs, results and jobs, made by Qiskit's and IBM's own primitives."""

import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm3
from qiskit.circuit import Parameter, ParameterVector
from qiskit.primitives import (
    BackendEstimatorV2,
    DataBin,
    PubResult,
    StatevectorEstimator,
    StatevectorSampler,
)
from qiskit.primitives.containers.sampler_pub import SamplerPub
from qiskit.providers.basic_provider import BasicSimulator
from qiskit.quantum_info import SparseObservable, SparsePauliOp, Statevector
from qiskit_aer.primitives import SamplerV2
from qiskit_ibm_runtime.fake_provider import FakeManilaV2

import qverdict
from qverdict import InputError
from qverdict.inputs.runs import read_runs
from qverdict.testing import assert_no_bug

B, A = Parameter("b"), Parameter("a")
SWEEP = np.pi * np.array([[0, 0], [1, 0], [0, 1]])  # Columns a, b.


def flips(measured=True, scale=1):
    circuit = QuantumCircuit(2)
    circuit.ry(scale * B, 1)
    circuit.ry(A, 0)
    return circuit.measure_all(inplace=False) if measured else circuit


def sample(pubs):
    return StatevectorSampler(seed=1).run(pubs, shots=2000).result()


def outcomes(runs):
    return ["".join(map(str, run.counts.bits[0, ::-1])) for run in runs]


@pytest.mark.parametrize(
    "pub",
    [
        (flips(), SWEEP),
        (flips(), SWEEP[:, None], 100),
        (flips(), {(B, A): SWEEP[:, ::-1]}),
        (flips(), {"b": SWEEP[:, 1], A: SWEEP[:, 0]}),
        SamplerPub.coerce((flips(), SWEEP)),
    ],
)
def test_a_sweep_is_a_run_for_each_set(pub):
    for pubs in (pub, [pub]):
        runs = read_runs(pubs, sample([pub]), expected=flips(measured=False))
        assert outcomes(runs) == ["00", "01", "10"]
        assert runs[1].values == {"a": np.pi, "b": 0} and runs[1].template.num_parameters == 2
        assert Statevector(runs[1].expected).equiv(Statevector.from_label("01"))


def test_pairs_results_and_intents_by_index():
    fixed = flips().assign_parameters([np.pi, np.pi])
    pubs = [fixed, (flips(), SWEEP)]
    result = sample(pubs)
    runs = read_runs(pubs, result, expected={0: "11", 3: {"10": 1.0}}, device="ibm_fez")
    assert [run.name for run in runs] == ["pub 0", "pub 1 set 0", "pub 1 set 1", "pub 1 set 2"]
    assert [run.expected for run in runs] == ["11", None, None, {"10": 1.0}]
    assert outcomes(read_runs(zip(pubs, result, strict=True))) == outcomes(runs)
    assert read_runs([(fixed, {"11": 9})] * 2, expected={3: 1.0})[1].expected == {3: 1.0}
    assert outcomes(read_runs([fixed] * 2, BasicSimulator().run([fixed] * 2))) == ["11"] * 2
    assert [r.error is None for r in read_runs([(fixed, {"1": -1}), (fixed, ["11"])])] == [0, 1]
    with pytest.raises(InputError, match="names run 4, but there are 4"):
        read_runs(pubs, result, expected={4: "11"})
    with pytest.raises(InputError, match=r"1 pub.*result has 2"):
        read_runs(pubs[:1], result)


def test_an_unbound_intent_is_bound_at_the_values_of_the_run(tmp_path):
    (path := tmp_path / "meant.qasm").write_text(qasm3.dumps(flips()))
    for scale, verdict in ((1, "HARDWARE_NOISE"), (2, "SOFTWARE_BUG")):
        pub = (flips(scale=scale), [0.4, 0.9])
        for meant in (flips(), path):
            assert qverdict.diagnose(pub, sample([pub]), expected=meant).verdict == verdict
    other = flips().assign_parameters(ParameterVector("t", 2))
    with pytest.raises(InputError, match=r"t\[0\], t\[1\], and the run has values for only a, b"):
        qverdict.diagnose(pub, sample([pub]), expected=other)
    with pytest.raises(InputError, match="sweeps over 3 sets"):
        qverdict.diagnose((flips(), SWEEP), sample([(flips(), SWEEP)]))


def test_estimator_pubs_are_broadcast_and_judged_everywhere():
    pub = (flips(False), [["IZ"], [SparseObservable.from_label("1I")]], SWEEP)
    result = StatevectorEstimator().run([(pub[0], [["IZ"], [{"II": 0.5, "ZI": -0.5}]], SWEEP)])
    runs = read_runs([pub], result, expected=[[1, -1, 1], [0, 0, 1]])
    assert np.allclose([run.estimates.values for run in runs], [[1, 0], [-1, 0], [1, 1]])
    assert [run.expected for run in runs] == [[1, 0], [-1, 0], [1, 1]]

    pub = (flips(False), ["IZ", "ZI", "XI"], [[[0.4, 0.7]], [[1.0, 0.5]]])
    result = StatevectorEstimator(seed=1).run([pub], precision=0.01).result()
    assert [d.verdict for d in qverdict.diagnose_many([pub], result)] == ["HARDWARE_NOISE"] * 2
    assert assert_no_bug(pub, result[0], expected=flips(False)).logic_checked
    with pytest.raises(AssertionError, match="SOFTWARE_BUG"):
        assert_no_bug([pub], result, expected=flips(False, 2))
    assert qverdict.diagnose_estimates(pub, result, expected=flips(False, 2)).verdict == (
        "SOFTWARE_BUG"
    )


def test_a_failed_extrapolation_loses_only_its_own_value():
    evs = np.array([[0.9, np.nan], [np.nan, np.nan]])
    result = PubResult(DataBin(evs=evs, stds=np.full((2, 2), 0.1), shape=(2, 2)))
    first, second = read_runs((flips(False), ["IZ", "ZI"], SWEEP[:2, None]), result)
    assert first.estimates.values.tolist() == [0.9] and "1 of its 2" in first.notes[0]
    assert "not finite" in second.error


def test_investigate_takes_pubs_and_aers_primitives():
    backend = FakeManilaV2()
    sampler = SamplerV2.from_backend(backend, seed=1)
    found = qverdict.investigate((flips(), [0.4, 0.9]), sampler, expected=flips(), budget=4000)
    assert (found.verdict, found.device.name) == ("HARDWARE_NOISE", "fake_manila")

    energy = SparsePauliOp(["IZ", "XI", "ZX", "II"], [0.5, 1, 2, 3])
    for estimator in (
        StatevectorEstimator(seed=1),
        BackendEstimatorV2(backend=backend, options={"seed_simulator": 1}),
    ):
        for scale, verdict in ((1, "HARDWARE_NOISE"), (2, "SOFTWARE_BUG")):
            pub = flips(False, scale), energy, [[0.4, 0.9], [1.0, 0.5]]
            assert qverdict.investigate(pub, estimator, expected=flips(False)).verdict == verdict
