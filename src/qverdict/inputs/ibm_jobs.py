"""An IBM job: a run for each pub and each of its sets of parameters."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from qverdict.devices.load import device_named_in_file
from qverdict.errors import InputError
from qverdict.files import brief
from qverdict.inputs.binary import inflate, parse_qpy
from qverdict.inputs.ibm_results import content, pub_fields, pub_results
from qverdict.inputs.model import Run
from qverdict.inputs.parameters import parameter_values
from qverdict.inputs.parts import gather, pub_names
from qverdict.inputs.qasm import parse_qasm
from qverdict.inputs.qasm.declarations import on_physical_qubits
from qverdict.inputs.sweeps import sweep_runs, was_mitigated, with_options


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
    base = Run(None, None, device=device_named_in_file(info["backend"]), name=name)
    if params.get("quantum_program"):
        from qverdict.inputs.ibm_executor import stored_runs

        return stored_runs(params["quantum_program"], result, base)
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
    facts = content(result).get("metadata")
    options = {**params, **(params.get("options") or {})}
    if "pubs" in params:  # What these primitives do where their options are silent.
        resilience = options.get("resilience") or {}
        learnt = resilience.get("pec_mitigation") or (resilience.get("zne") or {}).get("amplifier")
        twirled = options.get("resilience_level") == 2 or learnt in (True, "pea")
        base = replace(base, twirled=twirled, decoupled=False)
    base = with_options(with_options(base, options), facts)
    mitigated = was_mitigated(options) if (applied := was_mitigated(facts)) is None else applied
    return gather(
        (each, partial(_pub, pub, data, replace(base, name=each), "pubs" in params, mitigated))
        for each, pub, data in zip(pub_names(name, len(pubs)), pubs, results, strict=True)
    )


def _pub(
    pub: list[Any], result: Any, base: Run, compiled: bool, mitigated: bool | None
) -> Iterator[Run]:
    source = content(pub[0])
    circuit = parse_qasm(source) if ";" in source else parse_qpy(inflate(source))
    # These primitives accept only circuits that are already on the device's qubits.
    circuit = on_physical_qubits(circuit) if compiled else circuit
    fields = pub_fields(result)
    estimator = "evs" in fields
    given = content(pub[1 + estimator]) if pub[1 + estimator :] else None
    if isinstance(given, Mapping):
        grouped = "data" in given and "shape" in given
        entries = (given["data"] if grouped else given).items()
        given = {tuple(json.loads(k)) if grouped else k: content(v) for k, v in entries}
    observables = _observables(content(pub[1]), circuit.num_qubits) if estimator else None
    values = parameter_values(circuit, given)
    return sweep_runs(base, circuit, values, fields, observables, mitigated)


def _observables(entry: Any, width: int) -> Any:
    """Nested lists of observables, each a mapping from labels to real weights."""
    if isinstance(entry, list):
        return [_observables(each, width) for each in entry]
    terms = {entry: 1.0} if isinstance(entry, str) else entry
    for label in terms:
        if len(label) != width:
            raise InputError(f"the observable {brief(label)} is not {width} of I, X, Y and Z")
    return {label: float(np.ravel(content(weight))[0]) for label, weight in terms.items()}
