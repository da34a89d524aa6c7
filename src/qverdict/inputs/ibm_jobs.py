"""An IBM job: a run for each pub and each of its sets of parameters."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.exceptions import QiskitError
from qiskit.quantum_info import SparsePauliOp

from qverdict.arrays import Array
from qverdict.devices.load import device_named_in_file
from qverdict.errors import InputError
from qverdict.files import brief
from qverdict.inputs.binary import inflate, parse_qpy
from qverdict.inputs.counts import load_counts
from qverdict.inputs.ibm_results import Packed, content, pub_fields, pub_results
from qverdict.inputs.model import Estimates, Run
from qverdict.inputs.parts import gather
from qverdict.inputs.qasm import parse_qasm
from qverdict.inputs.qasm.declarations import mark_physical

# Over all the bound circuits of one sweep.
MAX_SWEEP_RUNS, MAX_SWEEP_OPERATIONS = 100_000, 20_000_000


def is_ibm_info(document: Mapping[Any, Any]) -> bool:
    """Whether a document describes an IBM job's submission."""
    return "backend" in document and ("params" in document or "program" in document)


def read_job(info: Mapping[str, Any], result: Mapping[str, Any] | None, name: str) -> list[Run]:
    """The runs of a job's `-info` and `-result` documents."""
    status = str(info.get("status") or (info.get("state") or {}).get("status") or "completed")
    if result is None:
        if status.lower() not in ("completed", "done"):
            raise InputError(f"the job has no result: its status is {brief(status.split()[0])}")
        raise InputError("the job's -result.json file must be beside its -info.json file")
    params = info.get("params") or {}
    if params.get("pubs"):
        pubs = [pub if isinstance(pub, list) else [pub] for pub in params["pubs"]]
    elif params.get("circuits"):
        values = params.get("parameter_values") or [None] * len(params["circuits"])
        pubs = [list(pair) for pair in zip(params["circuits"], values, strict=True)]
    else:
        raise InputError(
            "the job's circuits are not in its file. Only Sampler and Estimator jobs that are not "
            "private keep them; pass the circuit and its counts instead"
        )
    results = pub_results(result)
    if len(results) != len(pubs):
        raise InputError(f"the job has {len(pubs)} pub(s), but its result has {len(results)}")
    template = Run(None, None, device=device_named_in_file(info["backend"]), notes=_notes(params))
    mitigated = _mitigated(params, content(result).get("metadata"))
    names = [name] if len(pubs) == 1 else [f"{name} pub {k}" for k in range(len(pubs))]
    return gather(
        (each, partial(_pub, pub, data, replace(template, name=each), "pubs" in params, mitigated))
        for each, pub, data in zip(names, pubs, results, strict=True)
    )


def _pub(
    pub: list[Any], result: Any, template: Run, compiled: bool, mitigated: bool | None
) -> Iterator[Run]:
    source = content(pub[0])
    circuit = parse_qasm(source) if ";" in source else parse_qpy(inflate(source))
    # These primitives accept only circuits that are already on the device's qubits.
    if compiled and circuit.layout is None:
        mark_physical(circuit)
    fields = pub_fields(result)
    estimator = "evs" in fields
    values = _parameter_values(circuit, pub[1 + estimator] if pub[1 + estimator :] else None)
    sweep = values.shape[:-1]
    sets = math.prod(sweep)
    if sets > MAX_SWEEP_RUNS or sets * len(circuit.data) > MAX_SWEEP_OPERATIONS:
        raise InputError(
            f"the sweep is over the limit of {MAX_SWEEP_RUNS:,} sets of parameters or "
            f"{MAX_SWEEP_OPERATIONS:,} operations"
        )
    estimates = _estimates(pub[1], fields, sweep, circuit, mitigated) if estimator else None
    for position, index in enumerate(np.ndindex(sweep)):
        bound = _bound(circuit, values[index])
        name = f"{template.name} set {position}" if sets > 1 else template.name
        if estimates:
            yield replace(template, circuit=bound, name=name, estimates=estimates[position])
        else:
            counts = load_counts({k: _at(v, sweep, index) for k, v in fields.items()}, bound)
            yield replace(template, circuit=bound, name=name, counts=counts)


def _bound(circuit: QuantumCircuit, values: Array) -> QuantumCircuit:
    try:
        return circuit.assign_parameters(values) if len(values) else circuit
    except QiskitError as error:
        raise InputError(f"its parameters cannot be bound: {error}") from error


def _at(field: Any, sweep: tuple[int, ...], index: tuple[int, ...]) -> Any:
    if isinstance(field, np.ndarray):
        raise InputError("its measurements were not classified into bits (meas_type)")
    if not isinstance(field, Packed) or not sweep:
        return field
    if field.array.shape[:-2] != sweep:
        raise InputError(
            f"its parameters have shape {sweep}, but its shots {field.array.shape[:-2]}"
        )
    return field._replace(array=field.array[index])


def _parameter_values(circuit: QuantumCircuit, given: Any) -> Array:
    """Values with shape `(*sweep, parameters)`, in the order of `circuit.parameters`."""
    given = content(given)
    names = [parameter.name for parameter in circuit.parameters]
    if isinstance(given, Mapping) and given:
        columns: dict[str, Array] = {}
        bindings = "data" in given and "shape" in given
        for key, entry in (given["data"] if bindings else given).items():
            array = np.asarray(content(entry), dtype=float)
            columns |= (
                dict(zip(json.loads(key), np.moveaxis(array, -1, 0), strict=True))
                if bindings
                else {key: array}
            )
        given = np.stack([columns[name] for name in names], axis=-1) if names else None
    values = np.asarray([] if given is None or isinstance(given, Mapping) else given, dtype=float)
    if len(names) == 1 and values.size and values.shape[-1:] != (1,):
        values = values[..., None]
    if values.shape[-1:] != (len(names),) or not np.isfinite(values).all():
        raise InputError(
            f"the circuit has {len(names)} parameter(s), but their values have shape "
            f"{values.shape} or are not finite"
        )
    return values


def _estimates(
    listed: Any,
    fields: Mapping[str, Any],
    sweep: tuple[int, ...],
    circuit: QuantumCircuit,
    mitigated: bool | None,
) -> list[Estimates]:
    """The estimates of each set of parameters, which are broadcast against the observables."""
    entries = np.array(content(listed), dtype=object)
    operators = [_observable(entry, circuit.num_qubits) for entry in entries.ravel()]
    values, stds = (np.asarray(fields[key], dtype=float) for key in ("evs", "stds"))
    shape = np.broadcast_shapes(entries.shape, sweep)
    if values.shape != shape or stds.shape != shape:
        raise InputError(f"its observables have shape {shape}, but its values {values.shape}")
    which, sets = (
        np.broadcast_to(np.arange(math.prod(part)).reshape(part), shape).ravel()
        for part in (entries.shape, sweep)
    )
    groups = np.argsort(sets, kind="stable").reshape(math.prod(sweep), -1)
    return [
        Estimates(tuple(operators[k] for k in which[at]), values.flat[at], stds.flat[at], mitigated)
        for at in groups
    ]


def _observable(entry: Any, width: int) -> SparsePauliOp:
    terms = {entry: 1.0} if isinstance(entry, str) else entry
    for label in terms:
        if len(label) != width or label.strip("IXYZ"):
            raise InputError(f"the observable {brief(label)} is not {width} of I, X, Y and Z")
    weights = [content(weight) for weight in terms.values()]
    real = [weight[0] if isinstance(weight, list) else weight for weight in weights]
    return SparsePauliOp.from_list(zip(terms, map(float, real), strict=True), num_qubits=width)


def _mitigated(params: Mapping[str, Any], metadata: Any) -> bool | None:
    methods = ("measure_mitigation", "zne_mitigation", "pec_mitigation")
    applied = (metadata.get("resilience") if isinstance(metadata, Mapping) else None) or {}
    if any(method in applied for method in methods):
        return any(applied.get(method) for method in methods)
    options = params.get("options") or {}
    if any((options.get("resilience") or {}).get(method) for method in methods):
        return True
    level = params.get("resilience_level", options.get("resilience_level"))
    return None if level is None else bool(level)


def _notes(params: Mapping[str, Any]) -> tuple[str, ...]:
    options = params.get("options") or {}
    added = {
        "dynamical decoupling": (options.get("dynamical_decoupling") or {}).get("enable"),
        "gate twirling": (options.get("twirling") or {}).get("enable_gates"),
    }
    used = " and ".join(name for name, enabled in added.items() if enabled)
    return (f"The job ran with {used}, which the predicted noise leaves out.",) if used else ()
