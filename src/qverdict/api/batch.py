"""Diagnosing many runs: in order, on all cores where that pays, and losing none to a bad one."""

from __future__ import annotations

import inspect
import io
import math
import pickle
import time
import traceback
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from qverdict.api.diagnose import diagnose
from qverdict.devices.device import Device
from qverdict.devices.load import load_device
from qverdict.errors import InputError
from qverdict.inputs.runs import Run, entry_runs, listed_runs, load_runs
from qverdict.parallel import run_tasks, worker_count
from qverdict.results import Diagnosis, Failure

if TYPE_CHECKING:
    from qverdict.inputs.aliases import ResultLike, RunsLike

Result: TypeAlias = Diagnosis | Failure
_Item: TypeAlias = Run | Path | Failure
# What is to be done for each item. It gives several results for a job file of several runs.
_Judge: TypeAlias = Callable[[_Item], list[Result]]

# Workers take a second or two to import Qiskit, so less work than this is quicker done in place.
_WORTH_SPREADING = 4.0
# The first run may spend this many seconds on imports and caches, which the others do not.
_WARM_UP = 4.0
# The work in one task: long against the cost of sending it, short against an idle core at the end.
_TASK_SECONDS = 0.4
_TASK_RUNS = 8  # Where no run has been timed.


def diagnose_run(run: Run, **options: Any) -> Diagnosis:
    """Diagnose one `Run`. Options are those of `diagnose`, and win over what the run states."""
    if run.error is not None:
        raise InputError(run.error)
    settings: dict[str, Any] = {
        "expected": run.expected,
        "device": run.device,
        "layout": run.layout,
    }
    settings |= {"twirled": run.twirled, "decoupled": run.decoupled}
    settings |= {name: value for name, value in options.items() if value is not None}
    if (measured := run.estimates) is None:
        diagnosis = diagnose(run.circuit, run.counts, **settings)
    else:
        from qverdict.api.estimates import diagnose_estimates

        unfit = [name for name in ("shots", "probes") if name in settings]
        if settings.pop("method", "calibrated") != "calibrated" or unfit:
            wanted = unfit[0] if unfit else "the paper's method"
            raise InputError(f"{wanted} needs counts, but this run has only expectation values")
        diagnosis = diagnose_estimates(
            run.circuit,
            measured.observables,
            measured.values,
            measured.stds,
            mitigated=measured.mitigated,
            **settings,
        )
    notes = tuple(dict.fromkeys((*run.notes, *diagnosis.notes)))
    return replace(diagnosis, name=run.name or diagnosis.name, notes=notes)


def diagnose_many(
    runs: RunsLike,
    result: ResultLike | None = None,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Callable[[int, int], None] | None = None,
    **options: Any,
) -> list[Result]:
    """Diagnose runs, in order. A run that gets no verdict gets a `Failure` that names the cause.

    Args:
        runs: `Run`s, `(circuit, counts)` pairs, finished jobs, and paths of job files, run folders
            or folders of those. A path, job or sweep gives a result for each run that it holds.
        result: A Sampler's or Estimator's result, if `runs` are its pubs.
        workers: Local processes. Left out, all cores are used once a batch proves long enough.
        scheduler: The address of a Dask scheduler, whose workers must see the same paths.
        progress: Called with the number of inputs that are done, and of all inputs.
        **options: Arguments of `diagnose` for every run, which win over what a run states.

    Raises:
        InputError: `device`, `workers` or `scheduler` is unusable.
        KeyboardInterrupt: Its `results` attribute holds those that were finished.
    """
    runs = runs if result is None else listed_runs(runs, result)
    results: list[Result] = []
    try:
        results.extend(diagnose_each(runs, workers, scheduler, progress, options))
    except KeyboardInterrupt as stop:
        vars(stop)["results"] = results
        stop.add_note(f"This exception's `results` holds the {len(results)} that were finished.")
        raise
    return results


def diagnose_each(
    runs: RunsLike,
    workers: int | None,
    scheduler: str | None,
    progress: Callable[[int, int], None] | None,
    options: dict[str, Any],
) -> Iterator[Result]:
    """The results of `diagnose_many`, each as soon as it and those before it are known."""
    inspect.signature(diagnose).bind(None, None, **options)  # Or a typo would fail every run.
    if workers is not None:
        worker_count(workers)
    if options.get("device") is not None:
        options = {**options, "device": load_device(options["device"])}
    judge = partial(_judge, options)
    queue = deque(_items(runs))
    report = progress or (lambda done, total: None)
    done, seconds_each, started = 0, 0.0, time.perf_counter()
    while queue:
        if isinstance(head := queue[0], Path):  # Opened here, the runs of one job can be spread.
            queue.popleft()
            queue.extendleft(reversed(_read(head)))
            continue
        report(done, done + len(queue))
        if scheduler is not None or _worth_spreading(workers, len(queue), seconds_each):
            break
        results = judge(queue.popleft())
        done += 1
        now = time.perf_counter()
        if done == 1:
            seconds_each, started = max(now - started - _WARM_UP, 0.0), now
        else:
            seconds_each = (now - started) / (done - 1)
        yield from results
    if not queue:
        return
    size = round(_TASK_SECONDS / seconds_each) if seconds_each else _TASK_RUNS
    size = max(1, min(size, math.ceil(len(queue) / (4 * worker_count(workers)))))
    for finished, results in enumerate(_spread(judge, list(queue), size, workers, scheduler), 1):
        report(done + finished, done + len(queue))
        yield from results


def _worth_spreading(workers: int | None, remaining: int, seconds_each: float) -> bool:
    if remaining < 2:
        return False
    if workers is not None:
        return workers > 1
    return remaining * seconds_each > _WORTH_SPREADING and worker_count(None) > 1


def _items(runs: RunsLike) -> Iterator[_Item]:
    for entry in listed_runs(runs):
        try:
            yield from [entry] if isinstance(entry, Path) else entry_runs(entry)
        except Exception as error:
            yield _failure(str(getattr(entry, "name", "")), error)


def _read(path: Path) -> Sequence[Run | Failure]:
    try:
        return load_runs(path)
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # A panic in Qiskit's Rust core is not an Exception.
        return [_failure(str(path), error)]


def _judge(options: dict[str, Any], item: _Item) -> list[Result]:
    if isinstance(item, Path):
        return [result for run in _read(item) for result in _judge(options, run)]
    if isinstance(item, Failure):
        return [item]
    try:
        return [diagnose_run(item, **options)]
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:
        return [_failure(item.name, error)]


def _failure(name: str, error: BaseException) -> Failure:
    if isinstance(error, InputError | OSError):
        return Failure(name, str(error).removeprefix(f"{name}: "))
    origin = traceback.extract_tb(error.__traceback__)[-1]
    where = f"{Path(origin.filename).name}, line {origin.lineno}"
    return Failure(name, f"internal error: {type(error).__name__}: {error} ({where})", True)


def _spread(
    judge: _Judge, items: list[_Item], size: int, workers: int | None, scheduler: str | None
) -> Iterator[list[Result]]:
    """The results of each item in order, worked out in other processes, `size` items a task."""
    groups = [items[start : start + size] for start in range(0, len(items), size)]
    parcels = [_pack((judge, group)) for group in groups]
    tasks = run_tasks(_work, parcels, workers=workers, scheduler=scheduler, if_killed=lambda _: b"")
    early: dict[int, bytes | None] = {}
    for index, group in enumerate(groups):
        try:
            while index not in early:
                early.update([next(tasks)])
        except KeyboardInterrupt:  # Those that were waiting for a slower one are finished too.
            for _, answer in sorted(early.items()):
                yield from pickle.loads(answer) if answer else ()
            raise
        answer = early.pop(index)
        if answer is None:  # Something in the group cannot be sent to another process.
            yield from map(judge, group)
        elif answer:
            yield from pickle.loads(answer)
        elif len(group) > 1:
            yield from _spread(judge, group, 1, workers, scheduler)
        else:
            cause = "its worker process died, perhaps for want of memory"
            yield [Failure(str(getattr(group[0], "name", "")), cause, internal=True)]
    next(tasks, None)  # Run to its end, it closes the cluster's client and keeps local workers.


def _work(parcel: bytes | None) -> bytes | None:
    if parcel is None:
        return None
    judge, group = pickle.loads(parcel)
    return _pack([judge(item) for item in group])


class _Packer(pickle.Pickler):
    """Sends devices so that each process builds one of each, and keeps its caches between tasks."""

    def reducer_override(self, value: Any) -> Any:
        if type(value) is not Device:
            return NotImplemented
        if value.learnt:
            return getattr, (value.learnt, "device")
        return _unpack_device, (_pack_device(value),)


def _pack(value: Any) -> bytes | None:
    stream = io.BytesIO()
    try:
        _Packer(stream, pickle.HIGHEST_PROTOCOL).dump(value)
    except Exception:  # Pickling runs the object's own code, which may raise anything.
        return None
    return stream.getvalue()


@lru_cache(maxsize=64)
def _pack_device(device: Device) -> bytes:
    return pickle.dumps(replace(device))  # The copy leaves the cached Target behind.


@lru_cache(maxsize=64)
def _unpack_device(packed: bytes) -> Any:
    return pickle.loads(packed)
