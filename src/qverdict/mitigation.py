"""A gate in front of error mitigation, which sharpens a wrong answer as readily as a right one."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Concatenate, ParamSpec, TypeVar

from qverdict.errors import InputError
from qverdict.reports.wording import reservation
from qverdict.results import Diagnosis

__all__ = ["Suggestion", "UnsafeToMitigateError", "guard", "require_safe", "suggest"]

Circuit = TypeVar("Circuit")
Rest = ParamSpec("Rest")
Value = TypeVar("Value")

# A source with a smaller share of the errors is not worth a technique's extra shots.
_WORTHWHILE_SHARE = 0.15
# Folding triples the gate errors. Past this many per shot, under 5% of the signal then survives.
_EXTRAPOLATION_LIMIT = 1.0


class UnsafeToMitigateError(RuntimeError):
    """Mitigation was stopped. `diagnosis` says why."""

    def __init__(self, diagnosis: Diagnosis) -> None:
        super().__init__(diagnosis)
        self.diagnosis = diagnosis

    def __str__(self) -> str:
        return f"mitigation was stopped, because {reservation(self.diagnosis)}\n\n{self.diagnosis}"


@dataclass(frozen=True)
class Suggestion:
    """A mitigation technique that fits a run's error budget.

    Attributes:
        technique: Its name.
        share: The share of the expected errors that it addresses, from 0 to 1.
        reason: Why it fits, and where to find it.
    """

    technique: str
    share: float
    reason: str

    def __str__(self) -> str:
        return f"{self.technique}: {self.reason}"


def suggest(diagnosis: Diagnosis) -> tuple[Suggestion, ...]:
    """Techniques for the largest sources of error, best first; none if mitigation is unsafe."""
    budget = diagnosis.budget
    if not diagnosis.safe_to_mitigate or budget is None or not budget.total > 0:
        return ()
    gates = budget.two_qubit_gates + budget.one_qubit_gates
    if gates <= _EXTRAPOLATION_LIMIT:
        for_gates = "Zero-noise extrapolation", "Use mitiq.zne, or Estimator resilience level 2."
    else:
        # Cancelling Pauli noise with x errors per shot multiplies the variance by about exp(4x).
        cost = math.exp(min(4 * gates, 700))
        for_gates = (
            "A shallower circuit, or probabilistic error cancellation",
            "Amplified noise would leave too little to extrapolate from, and cancellation "
            f"(mitiq.pec) takes about {cost:.3g} times the shots.",
        )
    options = [
        ("gates cause", gates, *for_gates),
        ("readout causes", budget.readout, "Readout mitigation", "Use M3, TREX or mitiq.rem."),
        ("idling causes", budget.idling, "Dynamical decoupling", "Use mitiq.ddd, or Runtime's."),
    ]
    return tuple(
        Suggestion(technique, share, f"{source} {share:.0%} of the expected errors. {how}")
        for source, errors, technique, how in sorted(options, key=lambda option: -option[1])
        if (share := errors / budget.total) >= _WORTHWHILE_SHARE
    )


def require_safe(diagnosis: Diagnosis) -> tuple[Suggestion, ...]:
    """Stop here unless the run is safe to mitigate, and return the techniques that fit it.

    Raises:
        UnsafeToMitigateError: `diagnosis.safe_to_mitigate` is false.
    """
    if not diagnosis.safe_to_mitigate:
        raise UnsafeToMitigateError(diagnosis)
    return suggest(diagnosis)


def guard(
    function: Callable[Concatenate[Circuit, Rest], Value],
    sample: Callable[[Any], Any],
    *,
    expected: Any,
    **options: Any,
) -> Callable[Concatenate[Circuit, Rest], Value]:
    """Wrap an executor or a mitigation call so that it runs only on circuits safe to mitigate.

    Each call first samples its circuit without mitigation and diagnoses the counts.

    Args:
        function: Takes a circuit, or a list of them, first: `mitiq.zne.execute_with_zne`, a
            mitigated or plain Mitiq executor, or your own.
        sample: Runs a circuit and returns its counts. A Qiskit circuit without measurements is
            handed over with every qubit measured.
        expected: The intent, as for `diagnose`, or a function from the circuit to its intent.
        **options: Further arguments of `diagnose`, such as `device`.

    Returns:
        A function with the signature of `function`, which raises `UnsafeToMitigateError` in place
        of calling it on a circuit that is not safe to mitigate.

    Raises:
        InputError: `expected` is `None`, with which no run is ever safe to mitigate.
    """
    if expected is None:
        raise InputError("guard needs `expected`: without it a buggy circuit looks like noise")

    # Mitiq learns from the annotations, which `wraps` keeps, what an executor returns.
    @functools.wraps(function)
    def guarded(circuit: Circuit, /, *args: Rest.args, **kwargs: Rest.kwargs) -> Value:
        from qverdict.attribution.diagnose import diagnose

        for each in circuit if isinstance(circuit, list | tuple) else [circuit]:
            intent = expected(each) if callable(expected) else expected
            measured = _measured(each)
            require_safe(diagnose(measured, sample(measured), expected=intent, **options))
        return function(circuit, *args, **kwargs)

    return guarded


def _measured(circuit: Any) -> Any:
    from qiskit import QuantumCircuit

    if not isinstance(circuit, QuantumCircuit) or "measure" in circuit.count_ops():
        return circuit
    return circuit.measure_all(inplace=False)
