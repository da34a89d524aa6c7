"""Running an Estimator's pub so that its values can show a bug."""

from __future__ import annotations

from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.quantum_info import SparsePauliOp

from qverdict.errors import InputError
from qverdict.inputs.circuits import pub_parts, read_unbound
from qverdict.inputs.estimates import read_observables
from qverdict.inputs.parameters import parameter_values
from qverdict.inputs.pubs import evenly_spaced


def is_estimator(primitive: object) -> bool:
    """Whether a primitive estimates expectation values."""
    return any(kind.__name__ == "BaseEstimatorV2" for kind in type(primitive).__mro__)


def estimate(
    pub: Any,
    estimator: Any,
    prepare: Callable[[QuantumCircuit], QuantumCircuit],
    expected: Any,
    shots: int,
    budget: int,
) -> tuple[tuple[Any, ...], Any]:
    """The pub that was run, and its result.

    A sum rarely shows a bug, so its Pauli terms are estimated instead, from the same shots, unless
    `expected` lists the sums' own values.
    """
    source, given, listed = pub_parts(pub, estimator=True)
    written = read_unbound(source)
    values = parameter_values(written, given)
    sets = values.reshape(int(np.prod(values.shape[:-1])), values.shape[-1])
    observables = read_observables(listed, written)
    terms = SparsePauliOp([p for each in observables for p in each.paulis]).simplify()
    terms = terms[(terms.paulis.x | terms.paulis.z).any(axis=1)]
    if not len(terms):
        raise InputError("the observables are all constants, so their values say nothing")
    if not all(isinstance(each, Real) for each in np.ravel(np.array(_listed(expected), object))):
        observables = tuple(map(SparsePauliOp, terms.paulis))
    elif len(sets) > 1:
        raise InputError("expected values fit one set of parameters, but the pub has several")
    ran, sets = prepare(written), np.array(evenly_spaced(list(sets)))
    if ran is not written or terms.num_qubits != ran.num_qubits:
        observables = tuple(each.apply_layout(ran.layout, ran.num_qubits) for each in observables)
    bases = len(sets) * len(terms.paulis.group_qubit_wise_commuting())
    if budget < bases:
        raise InputError(f"the budget of {budget} shots is too small for {bases} measured circuits")
    kept = [written.parameters.data.index(parameter) for parameter in ran.parameters]
    pub = ran, list(observables), sets[:, None, kept] if len(sets) > 1 else sets[0, kept]
    return pub, estimator.run([pub], precision=min(shots, budget // bases) ** -0.5).result()


def _listed(expected: Any) -> Any:
    return expected if isinstance(expected, Real | list | tuple | np.ndarray) else None
