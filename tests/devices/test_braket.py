import json

import pytest

from qverdict.devices.load import load_device


def test_superconducting_properties_saved_as_a_json_string(tmp_path):
    fidelities = {"RANDOMIZED_BENCHMARKING": 0.999, "READOUT": 0.97}
    fidelities |= {"READOUT_ERROR_0_TO_1": 0.02, "READOUT_ERROR_1_TO_0": 0.04}
    qubit = {
        "T1": {"value": 4e-5, "unit": "S"},
        "oneQubitFidelity": [
            {"fidelityType": {"name": k}, "fidelity": v} for k, v in fidelities.items()
        ],
    }
    gates = [
        {"gateName": "Two_Qubit_Clifford", "fidelity": 0.9},
        {"gateName": "CZ", "fidelity": 0.99},
    ]
    document = {
        "braketSchemaHeader": {"name": "braket.device_schema.iqm.iqm_device_capabilities"},
        "paradigm": {"connectivity": {"connectivityGraph": {"1": ["2"], "2": ["3"]}}},
        "standardized": {
            "oneQubitProperties": dict.fromkeys("123", qubit),
            "twoQubitProperties": {"1-2": {"twoQubitGateFidelity": gates}},
        },
    }
    (path := tmp_path / "device.json").write_text(json.dumps(json.dumps(document)))
    device = load_device(path)
    first = device.qubits[1]
    assert (first.t1, first.p1_given_0, first.p0_given_1) == (4e-5, 0.02, 0.04)
    assert (first.gate_error, device.coupler(2, 1).error) == pytest.approx((0.001, 0.01))
    assert device.coupler(2, 3).suspect
    assert "r" in device.basis_gates


def test_trapped_ion_properties_are_the_same_for_every_qubit():
    provider = {
        "braketSchemaHeader": {"name": "braket.device_schema.ionq.ionq_provider_properties"},
        "fidelity": {"1Q": {"mean": 0.999}, "2Q": {"mean": 0.98}, "spam": {"mean": 0.995}},
        "timing": {"T1": 50, "T2": 1, "2Q": 6e-4},
    }
    paradigm = {"qubitCount": 4, "connectivity": {"fullyConnected": True}}
    device = load_device({"paradigm": paradigm, "provider": provider})
    assert (device.technology, device.num_qubits, device.couplers) == ("trapped-ion", 4, {})
    read = device.coupler(0, 3).error, device.coupler(0, 3).time, device.qubit(2).p0_given_1
    assert read == pytest.approx((0.02, 6e-4, 0.005))


def test_published_properties(shared_data):
    device = load_device(shared_data / "vendor-files" / "garnet_device_properties_20250706.json")
    assert (sorted(device.qubits), device.qubit(1).p1_given_0) == (list(range(1, 21)), 0.022)


def test_a_benchmark_of_zero_was_not_run():
    def listed(*pairs):
        return [{"gateName": g, "fidelityType": {"name": n}, "fidelity": f} for g, n, f in pairs]

    alone, together = "RANDOMIZED_BENCHMARKING", "SIMULTANEOUS_RANDOMIZED_BENCHMARKING"
    qubits = {
        "0": {"oneQubitFidelity": listed(("", alone, 0.999), ("", together, 0.0))},
        "1": {"oneQubitFidelity": listed(("", together, 0.99), ("", alone, 0.995))},
    }
    pair = {"twoQubitGateFidelity": listed(("CZ", alone, 0.0), ("XY", alone, 0.97))}
    standard = {"oneQubitProperties": qubits, "twoQubitProperties": {"0-1": pair}}
    device = load_device({"paradigm": {"qubitCount": 2}, "standardized": standard})
    assert [q.gate_error for q in device.qubits.values()] == pytest.approx([0.001, 0.01])
    assert not device.qubits[0].suspect and device.couplers[0, 1].error == pytest.approx(0.03)
