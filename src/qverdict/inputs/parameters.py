"""Binding parameters. A circuit bound here keeps its values, so that its intent can take them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.exceptions import QiskitError

from qverdict.arrays import Array
from qverdict.errors import InputError

_KEY = "bound_parameters"


def parameter_values(circuit: QuantumCircuit, given: Any) -> Array:
    """A pub's values with shape `(*sweep, parameters)`, in the order of `circuit.parameters`.

    Args:
        circuit: The unbound circuit.
        given: An array, a `BindingsArray`, or a mapping from parameters, their names, or vectors
            or tuples of them to their values.
    """
    names = [parameter.name for parameter in circuit.parameters]
    if hasattr(given, "bind_all"):
        given = given.data if names else np.empty((*given.shape, 0))
    if given is None or (isinstance(given, Mapping) and not given):
        require_bound(circuit)
        given = []
    try:
        if isinstance(given, Mapping):
            given = _in_order(given, names)
        values = np.asarray(given, dtype=float)
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(f"the parameters' values must be real numbers ({error})") from error
    if len(names) == 1 and values.size and values.shape[-1:] != (1,):
        values = values[..., None]
    if values.shape[-1:] != (len(names),) or not np.isfinite(values).all():
        raise InputError(
            f"the circuit has {len(names)} parameter(s), but their values have shape "
            f"{values.shape} or are not finite"
        )
    return values


def _in_order(given: Mapping[Any, Any], names: list[str]) -> Array:
    columns: dict[str, Array] = {}
    for key, entry in given.items():
        array = np.asarray(entry, dtype=float)
        group = [key] if isinstance(key, str) or not hasattr(key, "__iter__") else list(key)
        if len(group) == 1 and array.shape[-1:] != (1,):
            array = array[..., None]
        labels = [getattr(each, "name", each) for each in group]
        columns |= dict(zip(labels, np.moveaxis(array, -1, 0), strict=True))
    if odd := [name for name in (*names, *columns) if (name in columns) != (name in names)]:
        raise InputError(
            f"the values and the circuit's parameters differ in {', '.join(map(str, odd[:5]))}"
        )
    return np.stack(np.broadcast_arrays(*[columns[name] for name in names]), axis=-1)


def bind(circuit: QuantumCircuit, values: Array) -> QuantumCircuit:
    """The circuit at one set of values, in the order of its parameters."""
    if not len(values):
        return circuit
    try:
        bound = circuit.assign_parameters(values)
    except (QiskitError, ArithmeticError) as error:
        raise InputError(f"its parameters cannot be bound: {error}") from error
    names = [parameter.name for parameter in circuit.parameters]
    return remember(bound, dict(zip(names, values.tolist(), strict=True)))


def remember(bound: QuantumCircuit, values: Mapping[str, float]) -> QuantumCircuit:
    """The same circuit, with the values that it was bound at in its metadata."""
    bound.metadata = {**bound.metadata, _KEY: dict(values)}
    return bound


def values_of(circuit: QuantumCircuit) -> dict[str, float]:
    """The values, by name, at which `bind` made this circuit."""
    return dict(circuit.metadata.get(_KEY, ()))


def bound_like(reference: QuantumCircuit, circuit: QuantumCircuit) -> QuantumCircuit:
    """A reference at the values of a run's circuit. Parameters are matched by name."""
    values, names = values_of(circuit), [parameter.name for parameter in reference.parameters]
    if len(values) == len(names) == 1:
        return bind(reference, np.array([*values.values()]))
    if missing := [name for name in names if name not in values]:
        ours = f"only {', '.join(list(values)[:5])}" if values else "none"
        raise InputError(
            f"expected has {len(missing)} unbound parameter(s), {', '.join(missing[:5])}, and the "
            f"run has values for {ours}. Bind them, or give both circuits the same parameters and "
            "pass the run as (circuit, values)"
        )
    return bind(reference, np.array([values[name] for name in names]))


def require_bound(circuit: QuantumCircuit) -> QuantumCircuit:
    """The same circuit, if all its parameters have values."""
    if circuit.num_parameters:
        names = ", ".join(parameter.name for parameter in circuit.parameters[:5])
        raise InputError(
            f"the circuit has {circuit.num_parameters} unbound parameter(s): {names}. Pass "
            "(circuit, values), or bind the values that ran with assign_parameters"
        )
    return circuit
