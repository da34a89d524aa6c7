"""Pubs, results and jobs as a program holds them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from qiskit.exceptions import QiskitError
from qiskit.primitives import DataBin, PrimitiveResult, PubResult
from qiskit.primitives.containers import ObservablesArray

from qverdict.errors import InputError
from qverdict.inputs.circuits import pub_parts, read_unbound
from qverdict.inputs.model import Run
from qverdict.inputs.parameters import parameter_values
from qverdict.inputs.parts import gather
from qverdict.inputs.sweeps import sweep_runs, was_mitigated, with_options


def is_job(source: object) -> bool:
    """Whether a value is a job or task of some SDK."""
    return callable(getattr(source, "result", None))


def is_pub_result(source: object) -> bool:
    """Whether a value is a Sampler's or Estimator's result, of a job or of one pub."""
    return isinstance(source, PrimitiveResult | PubResult | DataBin)


def pub_runs(pub: Any, result: Any, base: Run, mitigated: bool | None = None) -> Iterator[Run]:
    """The runs of one pub, from its own result or that of a job with no other pub."""
    facts: Mapping[str, Any] = {}
    if isinstance(result, PrimitiveResult):
        if len(result) != 1:
            raise InputError(f"the result has {len(result)} pubs: pass one, such as result[0]")
        facts, result = result.metadata, result[0]
    if not is_pub_result(result):
        raise InputError("values are missing: pass them, or an Estimator's pub and its result")
    fields = dict(getattr(result, "data", result).items())
    own = result.metadata if isinstance(result, PubResult) else {}
    options = facts.get("options", facts)
    source, given, observables = pub_parts(pub, estimator="evs" in fields)
    circuit = read_unbound(source)
    if "evs" in fields:
        try:
            observables = np.asarray(ObservablesArray.coerce(observables))
        except (TypeError, ValueError, QiskitError) as error:
            raise InputError(f"the pub's observables cannot be read: {error}") from error
        # Simulated Estimators add noise of the target precision, and report no standard error.
        precision = own.get("target_precision") or 0.0
        fields["stds"] = np.where(np.asarray(fields["stds"]) == 0, precision, fields["stds"])
        if mitigated is None:
            extrapolated = own.get("resilience") or "evs_noise_factors" in fields
            mitigated = True if extrapolated else was_mitigated(options)
    values = parameter_values(circuit, given)
    return sweep_runs(with_options(base, options), circuit, values, fields, observables, mitigated)


def result_runs(pubs: list[Any], result: PrimitiveResult, base: Run) -> list[Run]:
    """The runs of all the pubs of a job."""
    if len(pubs) != len(result):
        raise InputError(f"there are {len(pubs)} pub(s), but the result has {len(result)}")
    parts = [PrimitiveResult([each], result.metadata) for each in result]
    return gather(
        (name, partial(pub_runs, pub, part, replace(base, name=name)))
        for name, pub, part in zip(pub_names(base.name, len(pubs)), pubs, parts, strict=True)
    )


def pub_names(job: str, count: int) -> list[str]:
    """A name for each pub of a job."""
    return [job] if count == 1 else [f"{job} pub {k}".lstrip() for k in range(count)]


def job_runs(job: Any, base: Run) -> list[Run]:
    """The runs of a job of `qiskit-ibm-runtime`, on the device as it was calibrated then."""
    from qverdict.devices.load import load_device

    inputs = getattr(job, "inputs", None)
    if not inputs or not hasattr(job, "primitive_id"):
        raise InputError(
            f"this {type(job).__name__} does not keep its circuits. Pass the pubs and the result"
        )
    if base.device is None:
        local = type(job).__name__.startswith("Local")
        base = replace(base, device=load_device((not local and job.properties()) or job.backend()))
    base = replace(base, name=base.name or str(job.job_id()))
    if not isinstance(inputs, Mapping) or "pubs" not in inputs:
        raise InputError("the job's circuits are not kept with it. Pass the pubs and the result")
    base = with_options(base, inputs.get("options"))
    return result_runs(list(inputs["pubs"]), job.result(), base)
