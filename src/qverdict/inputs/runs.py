"""Whole runs, from pubs and their results, jobs, run folders and vendors' job files."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from itertools import groupby
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qverdict.devices.load import load_device
from qverdict.errors import InputError
from qverdict.files import is_path, reading
from qverdict.inputs.ibm_results import is_job, result_of
from qverdict.inputs.model import Run
from qverdict.inputs.parts import gather, pub_names
from qverdict.inputs.sources import find_runs, is_run_source

if TYPE_CHECKING:
    from qverdict.devices.device import DeviceLike
    from qverdict.inputs.aliases import ResultLike, RunsLike

__all__ = [
    "Run",
    "entry_runs",
    "find_runs",
    "is_run_source",
    "listed_runs",
    "load_runs",
    "read_runs",
]


def read_runs(
    runs: RunsLike,
    result: ResultLike | None = None,
    *,
    expected: object = None,
    device: DeviceLike | None = None,
) -> list[Run]:
    """Read whatever stands for some runs.

    Args:
        runs: `Run`s, `(circuit, counts)` or `(pub, pub_result)` pairs, finished runtime jobs and
            paths, or one of them alone. With `result`: the pubs or circuits that ran, or one.
        result: A Sampler's, Estimator's or backend's result or job, or a list of each one's counts.
        expected: One intent for all, or a mapping from a run's index to its own. It wins over what
            a run states, as `device` does. For one Estimator pub it may list the ideal values.
        device: As for `diagnose`.

    Returns:
        A run for each circuit and set of parameters, in order, with its circuit read and bound,
        its counts as `Counts`, and its intent bound at its values. One that cannot be read has its
        `error` set.

    Raises:
        InputError: No run can be read, or the arguments do not fit together.
    """
    indexed = isinstance(expected, Mapping) and all(isinstance(k, Integral) for k in expected)
    shared = None if indexed else expected
    chip = None if device is None else load_device(device)
    found = gather(
        (
            entry.name if isinstance(entry, Run | Path) else "",
            partial(entry_runs, entry, chip, shared),
        )
        for entry in listed_runs(runs, result)
    )
    if isinstance(expected, Mapping) and indexed:
        # With counts, whole numbers that map to numbers are the outcomes of one distribution.
        counted = not any(run.estimates for run in found)
        if counted and expected and all(isinstance(each, Real) for each in expected.values()):
            expected = dict.fromkeys(range(len(found)), expected)
        if odd := [key for key in expected if not 0 <= key < len(found)]:
            raise InputError(f"expected names run {odd[0]}, but there are {len(found)} runs")
        found = [replace(r, expected=expected.get(k, r.expected)) for k, r in enumerate(found)]
    return gather((run.name, partial(_loaded, run)) for run in found)


def listed_runs(runs: Any, result: Any = None) -> list[Any]:
    """The arguments of `read_runs` as entries for `entry_runs`. No file is read yet."""
    from qiskit.primitives import PrimitiveResult

    from qverdict.inputs.circuits import is_circuit, is_pub
    from qverdict.inputs.pubs import is_pub_result

    alone = is_path(runs) or is_circuit(runs) or not isinstance(runs, Iterable)
    alone |= hasattr(runs, "entries")
    if result is not None:
        pubs = [runs] if alone or is_pub(runs) else list(runs)
        result = result_of(result)
        if isinstance(result, PrimitiveResult):
            results = [PrimitiveResult([each], result.metadata) for each in result]
        elif hasattr(result, "get_counts") and hasattr(result, "results"):
            results = [result.get_counts(k) for k in range(len(result.results))]
        elif isinstance(result, list | tuple) and not (alone or is_pub(runs)):
            results = list(result)
        else:
            results = [result]
        if len(pubs) != len(results):
            raise InputError(f"there are {len(pubs)} pub(s), but the result has {len(results)}")
        names = pub_names("", len(pubs))
        return [Run(p, r, name=name) for p, r, name in zip(pubs, results, names, strict=True)]
    pair = isinstance(runs, tuple) and len(runs) == 2
    alone |= pair and (is_circuit(runs[0]) or is_pub_result(runs[1])) and not is_circuit(runs[1])
    entries: list[Any] = []
    for are_paths, group in groupby([runs] if alone else runs, is_path):
        # Paths are looked up together, so that the two files of an IBM job count once.
        alike = list(group)
        entries += find_runs(alike) if are_paths else alike
    return entries


def entry_runs(entry: Any, device: DeviceLike | None = None, expected: object = None) -> list[Run]:
    """The runs of one `Run`, pair, job or path. `device` and `expected` win over its own."""
    from qverdict.inputs.circuits import is_foreign
    from qverdict.inputs.foreign import converting, library_of
    from qverdict.inputs.pubs import foreign_estimates, is_pub_result, job_runs, pub_runs

    given: dict[str, Any] = {"device": device, "expected": expected}
    stated = {name: value for name, value in given.items() if value is not None}
    if is_path(entry):
        return [replace(run, **stated) for run in load_runs(entry)]
    if library_of(entry) == "braket" and (is_job(entry) or hasattr(entry, "task_metadata")):
        with converting(entry) as braket:
            found = braket.executed(result_of(entry))
        return [replace(run, **stated) for run in found]
    if is_job(entry):
        return job_runs(entry, Run(None, None, **stated))
    if isinstance(entry, tuple | list) and len(entry) == 2:
        entry = Run(*entry)
    if not isinstance(entry, Run):
        raise InputError(
            f"a run is a Run, a (circuit, counts) pair or a path, not {type(entry).__name__}. "
            "Pubs need their result"
        )
    run = replace(entry, **stated)
    result = result_of(run.counts)
    if is_pub_result(result):
        return list(pub_runs(run.circuit, result, replace(run, counts=None)))
    if hasattr(result, "entries"):  # The result of a Braket program set holds its programs.
        return entry_runs(result, run.device, run.expected)
    if isinstance(result, list) and result and hasattr(result[0], "params"):  # A sweep in Cirq.
        sets = [
            replace(run, counts=r, name=f"{run.name} set {k}".lstrip())
            for k, r in enumerate(result)
        ]
        return [each for one in sets for each in entry_runs(one)]
    if getattr(result, "params", None) and is_foreign(run.circuit):
        run = replace(run, circuit=(run.circuit, result.params))
    if run.estimates is None and (estimated := foreign_estimates(run, result)):
        return [estimated]
    return [replace(run, counts=result)]


def _loaded(run: Run) -> list[Run]:
    from qverdict.inputs.circuits import bound_intent, load_circuit, pub_parts
    from qverdict.inputs.counts import load_counts
    from qverdict.inputs.parameters import values_of

    if run.error is not None:
        return [run]
    circuit = load_circuit(run.circuit)
    if run.values is None and (values := values_of(circuit)):
        source = pub_parts(run.circuit)[0]
        unbound = getattr(source, "num_parameters", 0)
        run = replace(run, values=values, template=source if unbound else None)
    device = None if run.device is None else load_device(run.device)
    counts = None if run.estimates else load_counts(run.counts, circuit, device)
    intent = bound_intent(run.expected, circuit)
    return [replace(run, circuit=circuit, counts=counts, expected=intent, device=device)]


def load_runs(path: str | os.PathLike[str]) -> list[Run]:
    """Read every run in a job file, a zip of job files, a run folder, or a folder of those.

    Args:
        path: Either file of an IBM `-info` and `-result` pair finds the other.

    Returns:
        A run for each pub and set of parameters, in order. A part that cannot be read is a `Run`
        whose `error` says why.

    Raises:
        InputError: Nothing in the source can be read.
    """
    if not is_path(path):
        raise InputError(
            f"a job file or run folder is given by its path, not {type(path).__name__}"
        )
    source = Path(path).expanduser()
    with reading(path):
        found = find_runs([source])
        if found != [source]:
            return gather((each.name, partial(_read, each)) for each in found)
        return _read(source)


def _read(source: Path) -> list[Run]:
    if source.is_dir():
        from qverdict.inputs.folders import read_folder

        return [read_folder(source)]
    from qverdict.inputs.job_files import read_job_file

    return read_job_file(source)
