"""The arguments of `diagnose_estimates`, in any of their forms."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.exceptions import QiskitError
from qiskit.primitives.containers.observables_array import ObservablesArray
from qiskit.quantum_info import SparseObservable, SparsePauliOp

from qverdict.arrays import Floats
from qverdict.errors import InputError
from qverdict.files import brief
from qverdict.inputs.foreign import foreign_operator, library_of
from qverdict.inputs.model import Estimates

MAX_TERMS = 20_000


def read_estimates(observables: Any, values: Any, stds: Any, mitigated: bool | None) -> Estimates:
    """Observables with their values and standard errors, flattened.

    Raises:
        InputError: One of them is unusable, or their sizes differ.
    """
    if mitigated not in (True, False, None):
        raise InputError(f"mitigated must be True, False or None, not {mitigated!r}")
    operators = read_observables(observables)
    numbers, errors = read_numbers(values, "values"), read_numbers(stds, "stds")
    if len(numbers) != len(operators) or len(errors) not in (1, len(operators)):
        raise InputError(
            f"there are {len(operators)} observable(s), but {len(numbers)} value(s) and "
            f"{len(errors)} standard error(s)"
        )
    if errors.min() < 0:
        raise InputError(f"stds cannot be negative, but one is {errors.min():g}")
    return Estimates(operators, numbers, np.broadcast_to(errors, numbers.shape), mitigated)


def shot_errors(operators: Sequence[SparsePauliOp], values: Any, shots: int | None) -> Floats:
    """Standard errors where a library gives none: exact for one Pauli, and a bound for a sum."""
    errors = []
    for operator, value in zip(operators, read_numbers(values, "values"), strict=False):
        moving = (operator.paulis.x | operator.paulis.z).any(axis=1)
        reach = np.abs(operator.coeffs[moving]).sum()
        shown = value - operator.coeffs[~moving].sum().real
        errors.append(np.sqrt(max(reach**2 - shown**2, reach**2 / shots) / shots) if shots else 0.0)
    return np.array(errors)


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


def read_observables(
    source: Any, circuit: QuantumCircuit | None = None
) -> tuple[SparsePauliOp, ...]:
    """Observables in any form, flattened. Another library's need their circuit."""
    given = source if isinstance(source, list | tuple) else [source]
    if circuit is not None and given and all(map(library_of, given)):
        source = [foreign_operator(each, circuit) for each in given]
    if type(source).__name__ == "PauliList":
        source = list(source)
    try:
        listed = isinstance(source, list | tuple)
        if listed and all(isinstance(each, SparsePauliOp) for each in source):
            operators = tuple(source)
        else:
            terms = np.asarray(ObservablesArray.coerce(source)).ravel()
            operators = tuple(read_operator(each) for each in terms)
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


def read_operator(entry: str | Mapping[str, float]) -> SparsePauliOp:
    """One observable of a pub: a label, or the weight of each. Projectors are written as Paulis."""
    terms = {entry: 1.0} if isinstance(entry, str) else entry
    if not terms or len(set(map(len, terms))) > 1 or "".join(terms).strip("IXYZ01+-rl"):
        raise InputError(f"the observable {brief(entry)} is not labels of I, X, Y and Z")
    if not "".join(terms).strip("IXYZ"):
        return SparsePauliOp(list(terms), list(terms.values()))
    if sum(2 ** sum(letter not in "IXYZ" for letter in label) for label in terms) > MAX_TERMS:
        raise InputError(f"the observables are over the limit of {MAX_TERMS:,} Pauli terms")
    return SparsePauliOp.from_sparse_observable(SparseObservable.from_list(list(terms.items())))
