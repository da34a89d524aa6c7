import json
import subprocess
import sys
from dataclasses import astuple

import pytest

from qverdict.devices.generic import TECHNOLOGIES
from qverdict.devices.ibm import snapshots
from qverdict.devices.load import device_named_in_file, generic_device, load_device
from qverdict.errors import InputError


def test_a_name_is_read_once_and_without_the_runtime_package():
    assert load_device("ibm_fez") is load_device("FakeFez") is load_device(" IBM_Fez")
    code = "import sys; from qverdict.devices.load import load_device as f; f('ibm_fez'); "
    subprocess.run([sys.executable, "-c", code + "assert 'qiskit' not in sys.modules"], check=True)


def test_every_snapshot_is_usable_as_it_stands():
    for city in snapshots():
        device = load_device(city)
        assert all(0 < qubit.t2 <= 2 * qubit.t1 for qubit in device.qubits.values()), city
        assert all(0 <= coupler.error < 0.75 for coupler in device.couplers.values()), city


def test_unusable_numbers_become_medians_and_mark_the_part():
    good = {"T1": 1e-4, "T2": 1e-4, "readout_error": 0.01, "sx_error": 1e-3}
    changes = [
        {},
        {"T2": 9e-4},
        {"T1": -1},
        {"sx_error": 1.0},
        {"T2": None},
        {"readout_error": 0.5},
    ]
    device = load_device(
        {
            "qubit_properties": [{"qubit": k, **good, **each} for k, each in enumerate(changes)],
            "two_qubit_properties": [
                {"control": 0, "target": 1, "ecr_error": 0.02},
                {"control": 1, "target": 2, "ecr_error": 1.0},
            ],
        }
    )
    assert [qubit.suspect for qubit in device.qubits.values()] == [False] * 2 + [True] * 4
    assert device.qubit(1).t2 == 2e-4
    assert {astuple(device.qubit(k))[:-1] for k in (2, 3, 4, 5)} == {astuple(device.qubit(0))[:-1]}
    assert (device.coupler(2, 1).error, device.coupler(2, 1).suspect) == (0.02, True)
    assert "4 qubits and 1 coupler" in device.notes[0]


def test_properties_carry_their_units(tmp_path):
    def entry(name, value, unit=""):
        return {"name": name, "value": value, "unit": unit}

    qubit = [entry("T1", 0.2, "ms"), entry("T2", 90, "µs"), entry("readout_error", 0.03)]
    gate = [entry("gate_error", 0.01), entry("gate_length", 300, "ns")]
    gates = [{"gate": "cx", "qubits": [1, 0], "parameters": gate}]
    (path := tmp_path / "lab.json").write_text(json.dumps({"qubits": [qubit] * 2, "gates": gates}))
    device = load_device(path)
    assert (device.name, device.basis_gates[-1], list(device.couplers)) == ("lab", "cx", [(1, 0)])
    read = (
        device.qubit(0).t1,
        device.qubit(0).t2,
        device.qubit(0).p0_given_1,
        device.coupler(0, 1).time,
    )
    assert read == pytest.approx((2e-4, 9e-5, 0.03, 3e-7))


def test_technologies_have_any_width():
    assert load_device(None).technology == "unknown"
    assert load_device("Trapped ions") is generic_device("trapped-ion")
    assert all(load_device(name).num_qubits is None for name in TECHNOLOGIES)


@pytest.mark.parametrize(
    ("name", "technology"),
    [
        ("quantinuum/H2-1", "trapped-ion"),
        ("rigetti/Ankaa-3", "superconducting"),
        ("ours", "unknown"),
    ],
)
def test_an_unknown_name_is_generic_in_a_file_and_an_error_as_an_argument(name, technology):
    device = device_named_in_file(name)
    assert (device.name, device.technology, device.calibrated) == (name, technology, False)
    assert name in device.notes[0]
    with pytest.raises(InputError, match="unknown device"):
        load_device(name)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("ibm_fes", "Did you mean ibm_fez"),
        ("gone.json", "No such file"),
        (3, "not int"),
        ({"00": 5}, "not a calibration"),
        ({"qubits": [], "gates": []}, "no usable number"),
        ({"qubit_properties": [{"qubit": 10**9, "T1": 1}]}, "numbered from 0"),
    ],
)
def test_bad_devices_name_their_cause(source, message):
    with pytest.raises(InputError, match=message):
        load_device(source)
