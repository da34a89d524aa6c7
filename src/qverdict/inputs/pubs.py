"""Pubs, results and jobs as a program holds them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from qiskit.exceptions import QiskitError
from qiskit.primitives import DataBin, PrimitiveResult, PubResult
from qiskit.primitives.containers.observables_array import ObservablesArray

from qverdict.errors import InputError
from qverdict.inputs.circuits import bound_intent, is_foreign, load_circuit, pub_parts, read_unbound
from qverdict.inputs.estimates import read_estimates, read_observables, shot_errors
from qverdict.inputs.foreign import foreign_circuit, own_estimates
from qverdict.inputs.ibm_results import result_of
from qverdict.inputs.model import Run
from qverdict.inputs.parameters import parameter_values, values_of
from qverdict.inputs.parts import gather, pub_names
from qverdict.inputs.sweeps import sweep_runs, was_mitigated, with_options

if TYPE_CHECKING:
    from qverdict.inputs.aliases import (
        CircuitLike,
        ExpectedLike,
        ObservablesLike,
        ResultLike,
        ValuesLike,
    )

MOST_SETS = 12
_Set = TypeVar("_Set")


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


def job_runs(job: Any, base: Run) -> list[Run]:
    """The runs of a job of `qiskit-ibm-runtime`, on the device as it was calibrated then."""
    from qverdict.devices.load import load_device

    inputs = getattr(job, "inputs", None)
    if inputs is None or not hasattr(job, "primitive_id"):
        raise InputError(
            f"this {type(job).__name__} does not keep its circuits. Pass the pubs and the result"
        )
    if base.device is None:
        local = type(job).__name__.startswith("Local")
        base = replace(base, device=load_device((not local and job.properties()) or job.backend()))
    base = replace(base, name=base.name or str(job.job_id()))
    program = inputs.get("quantum_program") if isinstance(inputs, Mapping) else inputs
    result = result_of(job)
    if program is not None and not isinstance(program, Mapping):
        from qverdict.inputs.ibm_executor import live_runs

        return live_runs(program, result, base)
    if len(pubs := inputs.get("pubs") or ()) != len(result):
        raise InputError("the job's circuits are not kept with it. Pass the pubs and the result")
    base = with_options(base, inputs.get("options"))
    parts = [PrimitiveResult([each], result.metadata) for each in result]
    return gather(
        (name, partial(pub_runs, pub, part, replace(base, name=name)))
        for name, pub, part in zip(pub_names(base.name, len(pubs)), pubs, parts, strict=True)
    )


def estimate_runs(
    circuit: CircuitLike,
    observables: ObservablesLike | ResultLike,
    values: ValuesLike | None = None,
    stds: ValuesLike | None = None,
    mitigated: bool | None = None,
    expected: ExpectedLike | None = None,
) -> list[Run]:
    """The arguments of `diagnose_estimates` as runs, each with its circuit, estimates and intent.

    Of a pub's sweep, up to `MOST_SETS` evenly spaced sets of parameters are kept.

    Raises:
        InputError: An argument is unusable, or they do not fit together.
    """
    result = result_of(observables)
    base = Run(circuit, None, expected)
    if values is not None or stds is not None:
        return [_with_estimates(base, observables, values, stds, mitigated)]
    if run := foreign_estimates(base, result, mitigated):
        return [run]
    found = list(pub_runs(circuit, result, Run(None, None, expected), mitigated))
    if not (runs := [run for run in found if run.error is None]):
        raise InputError(found[0].error)
    if runs[0].estimates is None:
        raise InputError("a Sampler's result has no expectation values. Use diagnose for it")
    return evenly_spaced(runs)


def evenly_spaced(sets: list[_Set]) -> list[_Set]:
    """Up to `MOST_SETS` of a sweep's sets, from its first to its last."""
    return [
        sets[k] for k in np.unique(np.linspace(0, len(sets) - 1, MOST_SETS).round().astype(int))
    ]


def foreign_estimates(run: Run, result: Any, mitigated: bool | None = None) -> Run | None:
    """The run with the expectation values that another library returned, if it returned those."""
    source, given, _ = pub_parts(run.circuit)
    if not is_foreign(source):
        return None
    if isinstance(result, list) and result and hasattr(result[0], "stddev"):  # Cirq's.
        parts = (
            [getattr(each, name) for each in result] for name in ("observable", "mean", "stddev")
        )
        return _with_estimates(run, next(parts), next(parts), next(parts), mitigated)
    if (own := own_estimates(source, given, result)) is None:
        return None
    return _with_estimates(run, own[0], own[1], None, mitigated, own[2] or 0)


def _with_estimates(
    run: Run,
    observables: Any,
    values: Any,
    stds: Any,
    mitigated: bool | None,
    shots: int | None = None,
) -> Run:
    def prepared(pub: Any) -> Any:
        source, given, _ = pub_parts(pub)
        return foreign_circuit(source, given, measured=False) if is_foreign(source) else pub

    circuit = load_circuit(prepared(run.circuit))
    observables = read_observables(observables, circuit)
    if shots is not None:
        stds = shot_errors(observables, values, shots)
    estimates = read_estimates(observables, values, stds, mitigated)
    unbound = not is_foreign(run.expected) or values_of(circuit)
    intent = bound_intent(run.expected, circuit) if unbound else prepared(run.expected)
    return replace(run, circuit=circuit, counts=None, expected=intent, estimates=estimates)
