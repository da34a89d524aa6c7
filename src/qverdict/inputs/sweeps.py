"""A pub and its result as runs, one for each set of parameters, from objects and files alike."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from qiskit import QuantumCircuit

from qverdict.arrays import Array
from qverdict.errors import InputError
from qverdict.inputs.counts import load_counts
from qverdict.inputs.estimates import read_estimates, read_operator
from qverdict.inputs.ibm_results import Packed
from qverdict.inputs.model import Run
from qverdict.inputs.parameters import bind, values_of

# Over all the bound circuits of one sweep.
MAX_SWEEP_RUNS, MAX_SWEEP_OPERATIONS = 100_000, 20_000_000
_MITIGATIONS = ("measure_mitigation", "zne_mitigation", "pec_mitigation")


def sweep_runs(
    base: Run,
    circuit: QuantumCircuit,
    values: Array,
    fields: Mapping[str, Any],
    observables: Any = None,
    mitigated: bool | None = None,
    circuit_at: Callable[[tuple[int, ...]], QuantumCircuit] | None = None,
) -> Iterator[Run]:
    """The runs of one pub.

    Args:
        base: What they share, such as the device. Its name starts theirs. For an Estimator, its
            `expected` may list the ideal values, in the shape of the result.
        circuit: The pub's circuit, unbound.
        values: Shape `(*sweep, parameters)`, in the order of `circuit.parameters`.
        fields: The result's data: each register's packed shots, or `evs` and `stds`.
        observables: An Estimator's, as nested lists that are broadcast against the sweep.
        mitigated: Whether an Estimator mitigated its values.
        circuit_at: Gives the circuit at an index of the sweep, in place of binding `values`.
    """
    sweep = values.shape[:-1]
    sets = math.prod(sweep)
    _check_size(sets, circuit)
    added = {"dynamical decoupling": base.decoupled, "gate twirling": base.twirled}
    if used := " and ".join(name for name, enabled in added.items() if enabled):
        base = replace(base, notes=(*base.notes, f"The job ran with {used}."))
    parts = [] if observables is None else _split(observables, fields, sweep, base, mitigated)
    for position, index in enumerate(np.ndindex(sweep)):
        bound = circuit_at(index) if circuit_at else bind(circuit, values[index])
        template = circuit if values.shape[-1] else None
        run = parts[position] if parts else base
        run = replace(run, circuit=bound, template=template, values=values_of(bound) or None)
        if sets > 1:
            run = replace(run, name=f"{base.name} set {position}".lstrip())
        if not parts:
            shots = {name: _at(field, sweep, index) for name, field in fields.items()}
            run = replace(run, counts=load_counts(shots, bound))
        yield run


def _check_size(sets: int, circuit: QuantumCircuit) -> None:
    """Refuse a sweep that is empty or past the limits."""
    if not sets:
        raise InputError("the sweep has no set of parameters")
    if sets > MAX_SWEEP_RUNS or sets * len(circuit.data) > MAX_SWEEP_OPERATIONS:
        raise InputError(
            f"the sweep is over the limit of {MAX_SWEEP_RUNS:,} sets of parameters or "
            f"{MAX_SWEEP_OPERATIONS:,} operations"
        )


def with_options(run: Run, options: Any) -> Run:
    """A run with what IBM's primitive options say of gate twirling and dynamical decoupling."""

    def flag(group: str, name: str, known: bool | None) -> bool | None:
        value = _group(options, group).get(name)
        return value if isinstance(value, bool) else known

    twirled = flag("twirling", "enable_gates", run.twirled)
    decoupled = flag("dynamical_decoupling", "enable", run.decoupled)
    return replace(run, twirled=twirled, decoupled=decoupled)


def was_mitigated(options: Any) -> bool | None:
    """Whether an Estimator's options, or the metadata of its result, show error mitigation."""
    stated = [_group(options, "resilience").get(method) for method in _MITIGATIONS]
    if True in stated or stated[0] is False:
        return True in stated
    level = options.get("resilience_level") if isinstance(options, Mapping) else None
    return bool(level) if isinstance(level, int) else None


def _group(options: Any, name: str) -> Mapping[str, Any]:
    group = options.get(name) if isinstance(options, Mapping) else None
    return group if isinstance(group, Mapping) else {}


def _at(field: Any, sweep: tuple[int, ...], index: tuple[int, ...]) -> Any:
    if isinstance(field, np.ndarray):
        raise InputError("its measurements were not classified into bits (meas_type)")
    if not hasattr(field, "num_bits") or not sweep:
        return field
    if field.array.shape[:-2] != sweep:
        raise InputError(
            f"its parameters have shape {sweep}, but its shots {field.array.shape[:-2]}"
        )
    return Packed(field.array[index], field.num_bits)


def _split(
    observables: Any,
    fields: Mapping[str, Any],
    sweep: tuple[int, ...],
    base: Run,
    mitigated: bool | None,
) -> list[Run]:
    """The estimates and the intent of each set of parameters."""
    entries = np.array(observables, dtype=object)
    operators = [read_operator(entry) for entry in entries.ravel()]
    values, stds = (np.asarray(fields[key], dtype=float) for key in ("evs", "stds"))
    shape = np.broadcast_shapes(entries.shape, sweep)
    if values.shape != shape or stds.shape != shape:
        raise InputError(f"the pub has shape {shape}, but its values {values.shape}")
    which, sets = (
        np.broadcast_to(np.arange(math.prod(part)).reshape(part), shape).ravel()
        for part in (entries.shape, sweep)
    )
    listed = isinstance(base.expected, list | tuple | np.ndarray)
    ideal = np.array(base.expected if listed else None, dtype=object)
    spread = ideal.shape == shape and all(isinstance(each, int | float) for each in ideal.flat)
    runs = []
    for every in np.argsort(sets, kind="stable").reshape(math.prod(sweep), -1):
        # An extrapolation whose fit failed has no value, or no error.
        at = every[np.isfinite(values.flat[every]) & np.isfinite(stds.flat[every])]
        run = replace(base, expected=ideal.flat[at].tolist()) if spread else base
        if len(at) < len(every):
            note = (
                f"{len(every) - len(at)} of its {len(every)} values or their errors are not finite"
            )
            run = replace(run, notes=(*run.notes, f"{note}."), error=None if len(at) else note)
        if len(at):
            own = [operators[k] for k in which[at]]
            run = replace(
                run, estimates=read_estimates(own, values.flat[at], stds.flat[at], mitigated)
            )
        runs.append(run)
    return runs
