"""A gate in front of error mitigation, which sharpens a wrong answer as readily as a right one."""

from __future__ import annotations

import functools
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Concatenate, ParamSpec, TypeVar

from qverdict.errors import InputError
from qverdict.reports.suggestions import Suggestion, suggest
from qverdict.reports.wording import reservation
from qverdict.results import Diagnosis

__all__ = ["Suggestion", "UnsafeToMitigateError", "guard", "require_safe", "suggest"]

Circuit = TypeVar("Circuit")
Rest = ParamSpec("Rest")
Value = TypeVar("Value")


class UnsafeToMitigateError(RuntimeError):
    """Mitigation was stopped. `diagnosis` says why."""

    def __init__(self, diagnosis: Diagnosis) -> None:
        super().__init__(diagnosis)
        self.diagnosis = diagnosis

    def __str__(self) -> str:
        return f"mitigation was stopped, because {reservation(self.diagnosis)}\n\n{self.diagnosis}"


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
        from qverdict.api.diagnose import diagnose

        for each in circuit if isinstance(circuit, list | tuple) else [circuit]:
            measured, intent = _measured(each), _intent_of(expected, each)
            require_safe(diagnose(measured, sample(measured), expected=intent, **options))
        return function(circuit, *args, **kwargs)

    return guarded


def _intent_of(expected: Any, circuit: Any) -> Any:
    """The intent for one circuit. A function that gives a bool for a bit string is one itself."""
    if not callable(expected) or hasattr(expected, "num_qubits"):
        return expected
    try:
        intent = expected(circuit)
    except Exception:
        from qverdict.inputs.circuits import load_circuit

        with suppress(Exception):
            if _is_truth(expected("0" * load_circuit(_measured(circuit)).num_clbits)):
                return expected
        raise
    return expected if _is_truth(intent) else intent


def _is_truth(value: object) -> bool:
    return type(value).__name__ in ("bool", "int")


def _measured(circuit: Any) -> Any:
    from qiskit import QuantumCircuit

    if not isinstance(circuit, QuantumCircuit) or "measure" in circuit.count_ops():
        return circuit
    return circuit.measure_all(inplace=False)
