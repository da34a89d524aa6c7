"""A gate in front of error mitigation, which sharpens a wrong answer as readily as a right one."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from contextlib import suppress
from itertools import chain, combinations, islice
from typing import Any, Concatenate, ParamSpec, TypeVar

import numpy as np
from qiskit.circuit import Gate, QuantumCircuit
from qiskit.circuit.library import RXGate, RYGate
from qiskit.quantum_info import Operator

from qverdict.errors import InputError
from qverdict.inputs.aliases import CountsLike, ExpectedLike
from qverdict.reports.suggestions import Suggestion, suggest
from qverdict.reports.wording import reservation
from qverdict.results import Diagnosis

__all__ = ["Suggestion", "UnsafeToMitigateError", "guard", "require_safe", "suggest"]

Circuit = TypeVar("Circuit")
Rest = ParamSpec("Rest")
Value = TypeVar("Value")
_MOST_CHOICES = 64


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
    sample: Callable[[Circuit], CountsLike],
    *,
    expected: ExpectedLike | Callable[[Circuit], ExpectedLike],
    **options: Any,
) -> Callable[Concatenate[Circuit, Rest], Value]:
    """Wrap an executor or a mitigation call so that it runs only on circuits safe to mitigate.

    Each call first samples its circuit without mitigation and diagnoses the counts.

    Args:
        function: Takes a circuit, or a list of them, first: `mitiq.zne.execute_with_zne`, a
            mitigated or plain Mitiq executor, or your own.
        sample: Runs a circuit and returns its counts. A circuit without measurements is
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

    try:
        signature = inspect.signature(function)
    except ValueError:  # A built-in function may have none.
        signature = inspect.Signature()
    first = next(iter(signature.parameters), "circuit")
    # Only for such executors does Mitiq add an observable's rotations and measurements.
    observed = "MeasurementResult" in str(signature.return_annotation)

    # Mitiq learns from the annotations, which `wraps` keeps, what an executor returns.
    @functools.wraps(function)
    def guarded(*args: Any, **kwargs: Any) -> Value:
        from qverdict.api.diagnose import diagnose
        from qverdict.inputs.circuits import is_pub

        given = args[0] if args else kwargs.get(first, ())
        for each in given if isinstance(given, list | tuple) and not is_pub(given) else [given]:
            intent, measured = _intent(expected, each), _measured(each)
            if observed and _meets_before_rotations(each, intent):
                intent = each
            require_safe(diagnose(measured, sample(measured), expected=intent, **options))
        return function(*args, **kwargs)

    return guarded


def _intent(expected: Any, circuit: Any) -> Any:
    """The intent itself, which may be a QNode or a test of bit strings, or what it gives."""
    from qverdict.inputs.circuits import is_circuit, load_circuit

    if not callable(expected) or is_circuit(expected) or hasattr(expected, "num_qubits"):
        return expected
    try:
        found = expected(circuit)
    except Exception:
        loaded, found = load_circuit(_measured(circuit)), None
        with suppress(Exception):
            found = expected("0" * loaded.num_clbits)
        if not isinstance(found, int | np.bool_):
            raise
    return expected if isinstance(found, int | np.bool_) else found


def _measured(circuit: Any) -> Any:
    from qverdict.inputs.foreign import library_of

    if isinstance(circuit, QuantumCircuit) and "measure" not in circuit.count_ops():
        return circuit.measure_all(inplace=False)
    if library_of(circuit) == "cirq" and not circuit.has_measurements():
        import cirq

        return circuit.unfreeze() + cirq.Moment(
            cirq.measure(*sorted(circuit.all_qubits()), key="m")
        )
    if library_of(circuit) == "pennylane" and not callable(circuit):
        import pennylane as qml

        if all(each.obs is not None for each in circuit.measurements):
            wires = sorted(circuit.wires, key=lambda wire: (isinstance(wire, str), wire))
            return circuit.copy(measurements=[qml.counts(wires=wires)])
    return circuit


def _meets_before_rotations(circuit: Any, intent: Any) -> bool:
    """Whether a circuit meets its intent once Mitiq's turns to the X or Y basis are taken off."""
    from qverdict.api.check import check
    from qverdict.inputs.circuits import load_circuit

    loaded = load_circuit(circuit)
    measured = {item.qubits[0] for item in loaded.data if item.name == "measure"}
    body = loaded.remove_final_measurements(inplace=False)
    last = {qubit: index for index, item in enumerate(body.data) for qubit in item.qubits}
    turns = [
        index
        for qubit, index in last.items()
        if qubit in measured
        and len(body.data[index].qubits) == 1
        and isinstance(gate := body.data[index].operation, Gate)
        and any(Operator(gate).equiv(turn) for turn in (RYGate(-np.pi / 2), RXGate(np.pi / 2)))
    ]
    # The circuit's own last gate may look like one, so each choice is tried, the fullest first.
    choices = chain.from_iterable(combinations(turns, n) for n in range(len(turns), -1, -1))
    for dropped in islice(choices, _MOST_CHOICES):
        bare = body.copy()
        for index in sorted(dropped, reverse=True):
            del bare.data[index]
        if check(bare, intent).status == "cleared":
            return True
    return False
