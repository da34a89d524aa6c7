"""The arguments of `diagnose_estimates`, in any of their forms."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.exceptions import QiskitError
from qiskit.primitives.containers.estimator_pub import EstimatorPub
from qiskit.primitives.containers.observables_array import ObservablesArray
from qiskit.quantum_info import SparsePauliOp

from qverdict.arrays import Floats
from qverdict.errors import InputError
from qverdict.inputs.circuits import load_circuit
from qverdict.inputs.model import Estimates

MOST_SETS = 12
MAX_TERMS = 20_000


def read_estimates(observables: Any, values: Any, stds: Any, mitigated: bool | None) -> Estimates:
    """Observables with their values and standard errors, flattened.

    Raises:
        InputError: One of them is unusable, or their sizes differ.
    """
    if mitigated not in (True, False, None):
        raise InputError(f"mitigated must be True, False or None, not {mitigated!r}")
    operators = _operators(observables)
    numbers, errors = read_numbers(values, "values"), read_numbers(stds, "stds")
    if len(numbers) != len(operators) or len(errors) not in (1, len(operators)):
        raise InputError(
            f"there are {len(operators)} observable(s), but {len(numbers)} value(s) and "
            f"{len(errors)} standard error(s)"
        )
    if errors.min() < 0:
        raise InputError(f"stds cannot be negative, but one is {errors.min():g}")
    return Estimates(operators, numbers, np.broadcast_to(errors, numbers.shape), mitigated)


def read_numbers(source: Any, name: str) -> Floats:
    """Finite real numbers, flattened."""
    if source is None:
        raise InputError(f"{name} are missing: pass them, or an Estimator's pub and its result")
    try:
        numbers = np.asarray(source, dtype=complex).ravel()
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be numbers, not {type(source).__name__}") from error
    if not np.isfinite(numbers).all() or np.abs(numbers.imag).max(initial=0) > 1e-9:
        raise InputError(f"{name} must be finite real numbers")
    return numbers.real


def read_pub(
    pub: Any, result: Any, mitigated: bool | None
) -> list[tuple[QuantumCircuit, Estimates]]:
    """The bound circuit and the estimates of up to `MOST_SETS` evenly spaced sets of parameters.

    Raises:
        InputError: They are not an Estimator's pub and its result.
    """
    if not hasattr(result, "data") and hasattr(result, "metadata") and hasattr(result, "__len__"):
        if len(result) != 1:
            raise InputError(f"the result has {len(result)} pubs: pass one, such as result[0]")
        result = result[0]
    if not hasattr(getattr(result, "data", None), "evs"):
        raise InputError("values are missing: pass them, or an Estimator's pub and its result")
    try:
        pub = EstimatorPub.coerce(pub)
    except (TypeError, ValueError, QiskitError) as error:
        raise InputError(f"the pub cannot be read: {error}") from error
    values, stds = np.asarray(result.data.evs), np.asarray(result.data.stds)
    if values.shape != pub.shape:
        raise InputError(f"the pub has shape {pub.shape}, but its values {values.shape}")
    # Simulated Estimators add noise of the target precision, and report no standard error.
    stds = np.where(stds == 0, result.metadata.get("target_precision") or 0.0, stds)
    if mitigated is None and (
        result.metadata.get("resilience") or "evs_noise_factors" in result.data
    ):
        mitigated = True
    operators = _operators(pub.observables)
    which, sets = (
        np.broadcast_to(np.arange(part.size).reshape(part.shape), pub.shape).ravel()
        for part in (pub.observables, pub.parameter_values)
    )
    runs = []
    for chosen in np.unique(np.linspace(0, pub.parameter_values.size - 1, MOST_SETS).round()):
        place = np.unravel_index(int(chosen), pub.parameter_values.shape)
        at = np.flatnonzero(sets == chosen)
        bound = load_circuit(pub.parameter_values.bind(pub.circuit, place))
        own = [operators[k] for k in which[at]]
        runs.append((bound, read_estimates(own, values.flat[at], stds.flat[at], mitigated)))
    return runs


def _operators(source: Any) -> tuple[SparsePauliOp, ...]:
    if type(source).__name__ == "PauliList":
        source = list(source)
    try:
        listed = isinstance(source, list | tuple)
        if listed and all(isinstance(each, SparsePauliOp) for each in source):
            operators = tuple(source)
        else:
            terms = np.asarray(ObservablesArray.coerce(source)).ravel()
            operators = tuple(_operator(each) for each in terms)
    except (TypeError, ValueError, QiskitError) as error:
        raise InputError(f"observables must be Pauli labels or operators: {error}") from error
    if not operators:
        raise InputError("there are no observables")
    if len({operator.num_qubits for operator in operators}) > 1:
        raise InputError("the observables are on different numbers of qubits")
    if sum(map(len, operators)) > MAX_TERMS:
        raise InputError(f"the observables are over the limit of {MAX_TERMS:,} Pauli terms")
    for operator in operators:
        read_numbers(operator.coeffs, "the observables' coefficients")
    return operators


def _operator(terms: Mapping[str, float]) -> SparsePauliOp:
    return SparsePauliOp.from_list(list(terms.items()))
