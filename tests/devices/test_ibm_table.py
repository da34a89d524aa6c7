from dataclasses import astuple

import pytest

from qverdict.devices.load import load_device
from qverdict.errors import InputError

TABLE = """\
"Qubit","T1 (us)","T2 (us)","Prob meas0 prep1","Prob meas1 prep0","√x (sx) error",\
"Gate length (ns)","CZ error","Operational"
"0","100.5","80","0.02","0.01","0.0003","1:68","1:0.004","Yes"
"1","120","90","0.03","0.01","","0:68;2:70","0:0.004;2:1","Yes"
"2","140","95","0.04","0.01","0.0005","1:70","1:1","No"
"""


@pytest.fixture
def read(tmp_path):
    def load(text, encoding="utf-8"):
        path = tmp_path / "ibm_lab_calibrations_2026-01-01T00_00_00Z.csv"
        path.write_text(text, encoding=encoding, errors="replace")
        return load_device(path)

    return load


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (TABLE, "utf-8"),
        (TABLE, "cp1252"),
        (TABLE.replace('","', '"\t"'), "utf-16"),
        (TABLE.replace('","', '";"').replace(".", ","), "utf-8-sig"),
        ("Our device\n\n" + TABLE.upper().replace("\n", "\n,,\n"), "utf-8"),
        (TABLE.replace("CZ", "CNOT").replace('"1:0.004"', '"0_1:0.004"'), "utf-8"),
    ],
    ids=range(6),
)
def test_a_table_however_it_was_saved(read, text, encoding):
    device = read(text, encoding)
    assert device.name == "ibm_lab"
    assert astuple(device.qubit(0))[:3] == pytest.approx((100.5e-6, 80e-6, 3e-4))
    assert (device.qubit(0).p0_given_1, device.qubit(0).p1_given_0) == (0.02, 0.01)
    assert astuple(device.couplers[0, 1]) == pytest.approx((0.004, 68e-9, False))
    assert [qubit.suspect for qubit in device.qubits.values()] == [False, True, True]
    assert device.coupler(1, 2).suspect


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n", "not a calibration"),
        (TABLE.replace("120", "12o"), "line 3.*not a number"),
        (TABLE.replace('"2",', '"1",'), "second row"),
        (TABLE[:-30], "line 4 has"),
    ],
    ids=range(4),
)
def test_bad_tables_name_their_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_thousands_are_told_from_decimals_by_the_error_rates(read):
    english = TABLE.replace("100.5", "1,005")
    german = english.replace('","', '";"').translate(str.maketrans(".,", ",."))
    assert read(english).qubit(0).t1 == read(german).qubit(0).t1 == pytest.approx(1005e-6)


def test_published_calibrations(shared_data):
    folder = shared_data / "vendor-files"
    marrakesh, fez = (load_device(next(folder.glob(f"ibm_{n}_*"))) for n in ("marrakesh", "fez"))
    assert marrakesh.qubit(0).t1 == pytest.approx(324.5e-6, rel=1e-3)
    assert marrakesh.coupler(0, 1).error == pytest.approx(0.00263, rel=1e-2)
    assert marrakesh.qubit(82).suspect
    assert fez.qubit(72).suspect
    manila = load_device(folder / "props_manila.json")
    assert manila.couplers[2, 1].error == pytest.approx(0.01394, rel=1e-3)
