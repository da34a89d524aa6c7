import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm3
from qiskit.quantum_info import Statevector

from qverdict.errors import InputError
from qverdict.inputs.expected import load_expected
from qverdict.inputs.model import ExpectedAnswers, ExpectedCircuit

CIRCUIT = QuantumCircuit(2)
CIRCUIT.measure_all()


def read(source):
    return load_expected(source, CIRCUIT, (0, 1))


@pytest.mark.parametrize("source", ["01,11", "11, 01", {"01", "11"}, ["0x1", "0x3", "0x1"]])
def test_answers(source):
    assert isinstance(answers := read(source), ExpectedAnswers)
    assert answers.bits.tolist() == [[1, 0], [1, 1]]


def test_rounded_probabilities_stay_as_written_and_equal_weights_are_uniform():
    assert read({"00": 0.33, "01": 0.33, "11": 0.33}).probabilities.tolist() == [0.33] * 3
    assert read({"00": 500, "11": 500}).probabilities.tolist() == [0.5, 0.5]


def test_states_and_circuits():
    assert read(Statevector.from_label("01")).amplitudes.tolist() == [0, 1, 0, 0]
    assert read(CIRCUIT).circuit is CIRCUIT


def test_files(tmp_path):
    (tmp_path / "a.qasm").write_text(qasm3.dumps(CIRCUIT))
    (tmp_path / "b.json").write_text('{"10": 0.25, "01": 0.75}')
    (tmp_path / "c.csv").write_text("state,probability\n10,25%\n01,75%\n")
    np.save(tmp_path / "d.npy", [0, 1j, 0, 0])
    assert isinstance(read(str(tmp_path / "a.qasm")), ExpectedCircuit)
    for name in ("b.json", "c.csv"):
        assert read(tmp_path / name).probabilities.tolist() == [0.75, 0.25]
    assert read(tmp_path / "d.npy").amplitudes[1] == 1j


def test_pickled_arrays_are_not_loaded(tmp_path):
    np.save(tmp_path / "state.npy", np.array([{}], dtype=object))
    with pytest.raises(InputError, match="object values"):
        read(tmp_path / "state.npy")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("101", "3 bits"),
        ("1y", "neither a file nor"),
        ("gone.json", "No such file"),
        (set(), "no outcome"),
        ({"00": 0.5}, "add up to 1, not 0.5"),
        ({"00": 507, "11": 493}, "sampled counts"),
        ({"00": 1.5, "11": -0.5}, "cannot be -0.5"),
        ([0.5, 0, 0, 0.5], "norm 1"),
        ([0.6, 0.8, 0.0], r"2\*\*n"),
        ([0, 1], "answers or amplitudes"),
        (3, "not int"),
    ],
)
def test_bad_intents_name_their_cause(source, message):
    with pytest.raises(InputError, match=message):
        read(source)
