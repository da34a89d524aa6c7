"""A circuit that merely looks compiled is not excused a wrong phase."""

from qiskit import QuantumCircuit
from qiskit.quantum_info import Statevector

import qverdict


def test_sx_for_h_is_not_cleared_against_a_state():
    circuit = QuantumCircuit(2, 2)
    circuit.sx(0)
    circuit.cx(0, 1)
    circuit.measure([0, 1], [0, 1])
    bell = Statevector([2**-0.5, 0, 0, 2**-0.5])
    diagnosis = qverdict.diagnose(circuit, {"00": 490, "11": 490, "01": 20}, expected=bell)
    assert diagnosis.verdict == "UNCERTAIN"
    assert not diagnosis.safe_to_mitigate
