from dataclasses import replace

import pytest
from qiskit import QuantumCircuit

from qverdict.devices.device import Coupler, Device, Qubit
from qverdict.results import Comparison, Diagnosis, ErrorBudget, Finding, Rule, Verdict

QUBIT = Qubit(1e-4, 1e-4, 3e-4, 3e-8, 0.01, 0.02, 1e-6)
COUPLER = Coupler(0.004, 7e-8)


def grid_device(side):
    pairs = [(q, q + 1) for q in range(side**2) if (q + 1) % side]
    pairs += [(q, q + side) for q in range(side**2 - side)]
    qubits = dict.fromkeys(range(side**2), QUBIT)
    return Device("grid", "superconducting", QUBIT, COUPLER, qubits, dict.fromkeys(pairs, COUPLER))


@pytest.fixture
def bug():
    """A made-up diagnosis with every field filled."""
    circuit = QuantumCircuit(3, 3)
    circuit.h(0)
    circuit.cx(0, 1)
    circuit.rz(0.7853981633974483, 1)
    circuit.cx(1, 2)
    circuit.measure(range(3), range(3))
    return Diagnosis(
        Verdict.SOFTWARE_BUG,
        0.02,
        "One gate explains the counts.",
        features={"excess": 3.5},
        rules=(Rule("IF excess is high THEN bug", 0.8),),
        findings=(
            Finding("gate_fault", "A CX is missing.", (1, 2), 3),
            Finding("blind_spot", "Phases are invisible.", (0,), 0),
        ),
        logic_checked=True,
        route="exact",
        shots=2000,
        device_name="grid",
        ideal_outcomes={"000": 0.5, "111": 0.5},
        budget=ErrorBudget(0.01, 0.001, 0.004, 0.045, ((1, 0.03), (2, 0.02))),
        comparison=Comparison(
            "probability",
            ("000", "111"),
            (0.48, 0.01),
            (0.5, 0.5),
            (0.47, 0.46),
            (0.4, 0.39),
            (0.52, 0.51),
        ),
        notes=("The calibration is old.",),
        name="ghz",
        circuit=circuit,
        device=grid_device(3),
        layout=(3, 4, 5),
    )


@pytest.fixture
def noise(bug):
    return replace(bug, verdict=Verdict.HARDWARE_NOISE, p_noise=0.97, findings=())


@pytest.fixture
def wide_bug(bug):
    """121 qubits and 6,000 instructions, with the suspect gate in the middle."""
    circuit = QuantumCircuit(121)
    for layer in range(33):
        circuit.ry(0.1 * layer, range(121))
        for qubit in range(layer % 2, 120, 2):
            circuit.cz(qubit, qubit + 1)
    circuit.measure_all()
    suspect = circuit.data[3050]
    qubits = tuple(circuit.find_bit(qubit).index for qubit in suspect.qubits)
    return replace(
        bug,
        findings=(Finding("gate_fault", "This gate is extra.", qubits, 3050),),
        comparison=replace(bug.comparison, labels=("0" * 121, "01" * 60 + "1")),
        circuit=circuit,
        device=grid_device(11),
        layout=tuple(range(121)),
    )
