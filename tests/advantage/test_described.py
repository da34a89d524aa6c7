import pytest

from qverdict import InputError, load_device
from qverdict.advantage import coherent_accuracy

ATOMS = """
name = "atoms"
qubits = 9
connectivity = "grid"
one_qubit_fidelity = 0.9995
two_qubit_fidelity = 0.995
readout_error = 0.01
t2 = "1.5 s"
one_qubit_time = "500 ns"
two_qubit_time = 2e-7
cycle_time = "100 ms"
"""


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "device.toml").write_text(text, encoding, newline="")
        return load_device(tmp_path / "device.toml")

    return read


def test_numbers_and_units(read):
    device = read(ATOMS)
    assert (device.name, device.num_qubits, len(device.couplers)) == ("atoms", 9, 24)
    assert (device.qubit(3).t2, device.qubit(3).gate_time) == pytest.approx((1.5, 5e-7))
    assert (device.coupler(0, 3).error, device.shot_time) == pytest.approx((0.005, 0.1))


def test_a_file_as_an_editor_saves_it(read):
    text = "[device]\r\n" + ATOMS.replace("t2", "T2").replace("grid", "Grid").replace("\n", "\r\n")
    assert read(text, "utf-8-sig").qubits == read(ATOMS).qubits


@pytest.mark.parametrize("gate", ["cx", "cz", "ecr", "rzz", "rxx"])
@pytest.mark.parametrize("shape", ['"line"', '"ring"', '"all-to-all"', "[[0, 1], [1, 2], [1, 3]]"])
def test_every_shape_and_gate_gives_three_entangling_gates(read, shape, gate):
    device = read(ATOMS.replace('"grid"', shape) + f'two_qubit_gate = "{gate}"')
    result = coherent_accuracy(4, device)
    assert result.protocol.circuit.count_ops()[gate] == 3
    assert result.v_circuit == pytest.approx((1 - 0.02 / 3) ** 3, abs=0.015)


def test_a_lost_photon_is_a_coin_toss(read):
    text = ATOMS.replace("readout_error = 0.01", "readout_error = 0\nloss = 0.1")
    assert coherent_accuracy(1, read(text)).v_readout == pytest.approx(0.9)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("readout_error", "readout_eror", "Did you mean readout_error"),
        ('cycle_time = "100 ms"', "", "must give cycle_time"),
        ("0.995", "99.5", "two_qubit_fidelity must be a number from 0.5 to 1"),
        ('"500 ns"', '"500 fortnights"', "one_qubit_time must be seconds"),
        ("qubits = 9", "", "must give qubits"),
        ("qubits = 9", "qubits = 1000000000", "from 1 to 10,000"),
        ('"grid"', "[[0, 9]]", "not a pair of two qubits from 0 to 8"),
        ('"grid"', '"torus"', "connectivity must be"),
        ("t2 =", "t1 = 0.1\nt2 =", "at most twice t1"),
        ("t2 =", "t2", "malformed"),
    ],
)
def test_bad_files_are_named(read, old, new, message):
    with pytest.raises(InputError, match=message):
        read(ATOMS.replace(old, new))
