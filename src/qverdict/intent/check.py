"""Choosing the comparison that the form of `expected` asks for."""

from __future__ import annotations

from typing import TYPE_CHECKING

from qverdict.circuit.lowering import lower
from qverdict.inputs.model import Expected, ExpectedAnswers, ExpectedDistribution, ExpectedState
from qverdict.intent.fidelity import Target, reference_target
from qverdict.intent.outcomes import check_answers, check_distribution
from qverdict.intent.references import check_reference
from qverdict.intent.result import LogicResult, OutOfReachError
from qverdict.intent.states import check_state
from qverdict.simulation.contraction import TooLargeError

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

    from qverdict.circuit.program import Program
    from qverdict.devices.device import Device


def check_circuit(
    circuit: QuantumCircuit, program: Program, expected: Expected | None, device: Device, seed: int
) -> LogicResult:
    """Compare a circuit, without noise, with its intent.

    Args:
        circuit: The circuit as the user passed it, which findings and edits refer to.
        program: Its flattened form, whose outputs are the measured bits that are reported.
        expected: The intent, from `load_expected`.
        device: Where it runs, which can show that it is compiled.
        seed: The seed of every random choice.
    """
    if expected is None:
        return LogicResult("untested", "No intent was given, so the logic was not checked.")
    try:
        if isinstance(expected, ExpectedDistribution):
            return check_distribution(circuit, program, expected, seed)
        if isinstance(expected, ExpectedAnswers):
            return check_answers(circuit, program, expected, seed)
        if isinstance(expected, ExpectedState):
            target = Target(len(expected.amplitudes).bit_length() - 1, expected.amplitudes)
        elif (intended := lower(expected.circuit)).outputs:
            return check_reference(circuit, program, expected.circuit, intended, device, seed)
        else:
            target = reference_target(expected.circuit, intended)
        return check_state(circuit, program, target, device, seed)
    except (OutOfReachError, TooLargeError) as reason:
        return LogicResult("untested", f"The circuit's logic could not be checked: {reason}.")
