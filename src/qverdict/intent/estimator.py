"""The logic check of an Estimator's run: its circuit, and its observables."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from qverdict.arrays import Bits, Floats
from qverdict.circuit.lowering import lower
from qverdict.devices.device import Device
from qverdict.errors import InputError
from qverdict.inputs.estimates import read_numbers
from qverdict.inputs.expected import load_expected
from qverdict.inputs.observables import Terms, placed_instead, read_terms, slips
from qverdict.intent.check import check_circuit
from qverdict.intent.result import LogicResult, mismatch
from qverdict.intent.values import ideal_values

if TYPE_CHECKING:
    from qiskit import QuantumCircuit
    from qiskit.quantum_info import SparsePauliOp

_ROUNDING = 0.011  # Two decimals, of an observable's own scale.


def check_estimator(
    circuit: QuantumCircuit,
    observables: Sequence[SparsePauliOp],
    expected: object,
    device: Device,
    seed: int = 0,
    layout: Sequence[int] | None = None,
) -> LogicResult:
    """Compare an Estimator's circuit and observables, without noise, with the intent.

    Args:
        circuit: What prepares the state.
        observables: What was estimated, on the circuit's qubits or on those before its layout.
        expected: As the user gave it: each observable's ideal value, or any other intent.
        device: Where it ran.
        seed: The seed of every random choice.
        layout: For a logical circuit, each qubit's physical place, if the user gave them.

    Raises:
        InputError: The intent is unusable.
    """
    terms = read_terms(observables, circuit)
    if _lists_values(expected, len(observables)):
        return _check_values(circuit, terms, read_numbers(expected, "expected"), layout)
    intent = None if expected is None else load_expected(expected, circuit)
    logic = check_circuit(circuit, lower(circuit), intent, device, seed)
    if logic.status != "cleared":
        return logic
    subject = "The observable is" if len(observables) == 1 else "The observables are"
    caveat = (
        f"{subject} unchecked: a wrong term would not show unless expected states the ideal value."
    )
    return replace(logic, summary=f"{logic.summary} {caveat}")


def _lists_values(expected: object, count: int) -> bool:
    if not isinstance(expected, int | float | list | tuple | np.ndarray):
        return False
    numbers = np.asarray(expected)
    if numbers.dtype.kind not in "iuf":
        return False
    if numbers.size != count:
        raise InputError(
            f"expected has {numbers.size} number(s) for {count} observable(s). Pass a state as a "
            "Statevector"
        )
    return True


def _check_values(
    circuit: QuantumCircuit, terms: Terms, wanted: Floats, layout: Sequence[int] | None
) -> LogicResult:
    program = lower(circuit)
    slack = _ROUNDING * terms.norms.clip(1e-6) + 5e-3 * (wanted.round(2) == wanted)

    def fits(codes: Bits) -> bool:
        values, errors = ideal_values(program, terms, codes)
        return bool((np.abs(values - wanted) + errors <= slack).all())

    ideal, errors = ideal_values(program, terms)
    excess = (np.abs(ideal - wanted) - errors) / slack
    if excess.max() <= 1:
        if (errors > slack).any():
            return LogicResult("untested", "The observables' ideal values are out of reach.")
        return LogicResult("cleared", "The circuit's ideal values are the expected ones.")
    worst = int(np.argmax(excess))
    summary = (
        f"Without any noise, the circuit gives {terms.labels[worst]} the value "
        f"{round(ideal[worst], 4):g}, where {wanted[worst]:.4g} is expected."
    )
    others = [*slips(terms, circuit, layout), *filter(None, [placed_instead(terms, circuit)])]
    cause = next((slip.cause for slip in others if fits(slip.codes)), None)
    return mismatch(summary, "", terms.qubits(worst)[:8], None, filter(None, [cause]))
