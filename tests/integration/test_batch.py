import threading

import pytest
from qiskit import QuantumCircuit
from qiskit.quantum_info import SparsePauliOp

import qverdict
from qverdict.api import batch
from qverdict.cli.demo import EXAMPLES
from qverdict.inputs.model import Estimates

COUNTS = {"00": 490, "11": 480, "01": 14, "10": 16}


def bell(measured=True):
    circuit = QuantumCircuit(2)
    circuit.h(0)
    circuit.cx(0, 1)
    return circuit.measure_all(inplace=False) if measured else circuit


def mixed_runs():
    return [
        qverdict.Run(bell(), COUNTS, name="first", notes=("a note",)),
        qverdict.Run(bell(), {"00": -1}, name="negative"),
        EXAMPLES / "buggy",
        (bell(), {"01": 500, "10": 500}),
        qverdict.Run(bell(), threading.Lock(), name="cannot be sent to a worker"),
        "no such path",
        42,
        qverdict.Run(None, None, name="unread", error="the pub is damaged"),
        qverdict.Run(bell(), COUNTS, device=qverdict.load_device("ibm_fez")),
    ]


@pytest.fixture(scope="module")
def results():
    return qverdict.diagnose_many(mixed_runs())


def test_results_come_in_order_with_failures_in_place(results):
    noise, bug = "HARDWARE_NOISE", "SOFTWARE_BUG"
    assert [each.verdict for each in results] == [noise, None, bug, bug, *[None] * 4, noise]
    assert (results[0].name, results[0].notes[0]) == ("first", "a note")
    assert (results[1].name, results[1].internal) == ("negative", False)
    assert "-1" in results[1].error
    assert results[7].error == "the pub is damaged"


def test_local_workers_change_nothing(results):
    steps = []
    spread = qverdict.diagnose_many(mixed_runs(), workers=2, progress=lambda *s: steps.append(s))
    assert [each.to_dict() for each in spread] == [each.to_dict() for each in results]
    assert spread[2].circuit == results[2].circuit
    assert steps[-1] == (9, 9)


def test_a_dask_cluster_changes_nothing(results):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        processes=False,
        dashboard_address="127.0.0.1:0",
        host="127.0.0.1",
        protocol="tcp",
    ) as cluster:
        spread = qverdict.diagnose_many(mixed_runs(), scheduler=cluster.scheduler_address)
    assert [each.to_dict() for each in spread] == [each.to_dict() for each in results]


def test_a_batch_moves_to_workers_only_once_it_proves_long(monkeypatch):
    sent = []

    def in_place(function, items, **options):
        sent.extend(items)
        return reversed(list(enumerate(map(function, items))))

    monkeypatch.setattr(batch, "run_tasks", in_place)
    monkeypatch.setattr(batch, "worker_count", lambda workers: 2)
    runs = [qverdict.Run(bell(), COUNTS, name=str(index)) for index in range(6)]
    for threshold in (1e9, 0.0):
        monkeypatch.setattr(batch, "_WORTH_SPREADING", threshold)
        assert [each.name for each in qverdict.diagnose_many(runs)] == list("012345")
        assert bool(sent) == (threshold == 0)


def test_an_internal_error_is_told_from_bad_input(monkeypatch):
    monkeypatch.setattr(batch, "diagnose", lambda *arguments, **options: 1 / 0)
    (failure,) = qverdict.diagnose_many([(bell(), COUNTS)])
    assert failure.internal
    assert "ZeroDivisionError" in failure.error


def test_estimator_runs_are_diagnosed():
    observables = (SparsePauliOp("ZZ"), SparsePauliOp("XX"))
    measured = Estimates(observables, (0.96, 0.95), (0.01, 0.01), False)
    run = qverdict.Run(bell(measured=False), None, name="energy", estimates=measured)
    (result,) = qverdict.diagnose_many([run], seed=1, method="calibrated", model=None)
    assert (result.verdict, result.name) == ("HARDWARE_NOISE", "energy")
    (refused,) = qverdict.diagnose_many([run], method="paper")
    assert "needs counts" in refused.error


def test_a_path_given_twice_counts_once_and_no_runs_give_no_results():
    assert len(qverdict.diagnose_many([EXAMPLES / "correct", str(EXAMPLES / "correct")])) == 1
    assert qverdict.diagnose_many([]) == []


def test_a_misspelt_option_is_not_hidden_in_failures():
    with pytest.raises(TypeError, match="devise"):
        qverdict.diagnose_many([(bell(), COUNTS)], devise="ibm_fez")
