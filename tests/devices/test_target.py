from dataclasses import astuple

import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.providers.basic_provider import BasicSimulator
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.transpiler import InstructionProperties

from qverdict.devices.calibration import calibrated_device
from qverdict.devices.generic import TECHNOLOGIES, generic_device
from qverdict.devices.load import load_device


def test_a_backend_agrees_with_its_snapshot():
    from qiskit_ibm_runtime.fake_provider import FakeManilaV2

    backend = FakeManilaV2()
    ours, theirs = load_device("ibm_manila"), load_device(backend)
    assert (ours.dt, ours.shot_time) == pytest.approx((theirs.dt, theirs.shot_time))
    for pair, coupler in ours.couplers.items():
        assert astuple(theirs.couplers[pair]) == pytest.approx(astuple(coupler))
    for index, qubit in ours.qubits.items():
        assert astuple(theirs.qubits[index]) == pytest.approx(astuple(qubit))
    assert load_device(backend.properties()).qubits == ours.qubits


def test_a_backend_is_converted_again_only_when_it_changes():
    backend = GenericBackendV2(3, seed=1)
    assert load_device(backend) is load_device(backend)
    backend.target.update_instruction_properties("cx", (0, 1), InstructionProperties(1e-7, 0.2))
    assert load_device(backend).couplers[0, 1].error == 0.2


def test_a_simulator_without_a_calibration_is_generic():
    assert not load_device(BasicSimulator()).calibrated


def everything():
    circuit = QuantumCircuit(3, 3)
    circuit.h(0)
    circuit.ccx(0, 1, 2)
    circuit.delay(1, 0, unit="us")
    circuit.measure(0, 0)
    with circuit.if_test((0, 1)):
        circuit.swap(0, 2)
    with circuit.for_loop(range(2)):
        circuit.reset(1)
    circuit.measure([1, 2], [1, 2])
    return circuit


@pytest.mark.parametrize("name", ["ibm_manila", "ibm_sherbrooke", "ibm_fez", *TECHNOLOGIES])
def test_ordinary_circuits_compile(name):
    device = load_device(name)
    if not device.calibrated:
        device = calibrated_device(name, device, {k: {"t1": 1.0} for k in (1, 2, 3)}, {})
    compiled = transpile(everything(), target=device.target, optimization_level=1)
    others = {"measure", "delay", "if_else", "for_loop"}
    assert others <= set(compiled.count_ops()) <= {*device.basis_gates, *others, "reset"}


def test_the_compiler_avoids_a_suspect_coupler():
    couplers = {(0, 1): {"error": 1.0}, (1, 2): {"error": 0.01}}
    device = calibrated_device(
        "line", generic_device(), {k: {"t1": 1.0} for k in range(3)}, couplers
    )
    circuit = QuantumCircuit(2)
    circuit.cz(0, 1)
    compiled = transpile(circuit, target=device.target, optimization_level=2, seed_transpiler=0)
    assert set(compiled.layout.final_index_layout()) == {1, 2}
