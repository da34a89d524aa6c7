"""Assertions for test suites, which fail on bugs and tolerate noise.

This module imports only the standard library, since pytest loads it at every start.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qverdict.errors import InputError
from qverdict.reports.wording import printable, reservation

if TYPE_CHECKING:
    from qverdict.api.check import CheckResult
    from qverdict.results import Diagnosis

__all__ = ["InconclusiveWarning", "assert_meets", "assert_no_bug"]

# The default arguments of the running test, and what to tell of each diagnosis.
_watchers: list[tuple[Mapping[str, Any], Callable[[Diagnosis], None]]] = []


class InconclusiveWarning(UserWarning):
    """No bug was found, but the run does not show that there is none."""


def assert_no_bug(
    circuit: Any, counts: Any = None, *, strict: bool | None = None, **options: Any
) -> Diagnosis:
    """Fail on a software bug, pass on hardware noise, and flag a run that shows neither.

    A run is flagged if it is uncertain or too deep, or if its logic was not checked.

    Args:
        circuit: As for `diagnose`. Without `counts`: a `Diagnosis`, a `Run`, or the path of a job
            file or run folder that holds one run.
        counts: As for `diagnose`.
        strict: Fail a flagged run, where the default is an `InconclusiveWarning`. Under pytest, it
            defaults to the test's `qverdict` marker, then to `--qverdict-strict`.
        **options: Further arguments of `diagnose`, such as `expected` and `device`.

    Raises:
        AssertionError: The run shows a bug, or is flagged under `strict`.
        InputError: The input is unusable.
    """
    from qverdict.results import Diagnosis

    __tracebackhide__ = True
    defaults, record = _watchers[-1] if _watchers else ({}, None)
    settings = {**defaults, **options}
    strict_by_default = settings.pop("strict", False)
    if not isinstance(circuit, Diagnosis):
        diagnosis = _diagnose(circuit, counts, settings)
    elif counts is None and not options:
        diagnosis = circuit
    else:
        raise InputError("the diagnosis is already made, so pass other arguments to diagnose")
    if record is not None:
        record(diagnosis)
    if diagnosis.verdict == "SOFTWARE_BUG":
        raise AssertionError(f"SOFTWARE_BUG: {printable(diagnosis.summary)}\n\n{diagnosis}")
    if reason := reservation(diagnosis):
        message = f"{diagnosis.verdict}, flagged because {reason}"
        if strict_by_default if strict is None else strict:
            raise AssertionError(f"{message}\n\n{diagnosis}")
        warnings.warn(f"{message}. {printable(diagnosis.summary)}", InconclusiveWarning, 2)
    return diagnosis


def assert_meets(circuit: Any, expected: Any, seed: int = 0) -> CheckResult:
    """Fail unless `check` shows that the circuit, without any noise, meets its intent.

    Raises:
        AssertionError: It does not, or the check could not show that it does.
        InputError: The input is unusable.
    """
    from qverdict.api.check import check

    __tracebackhide__ = True
    if (result := check(circuit, expected, seed)).status != "cleared":
        raise AssertionError(str(result))
    return result


@contextmanager
def watched(defaults: Mapping[str, Any], record: Callable[[Diagnosis], None]) -> Iterator[None]:
    """Give `assert_no_bug` default arguments, and pass its diagnoses to `record`."""
    _watchers.append((defaults, record))
    try:
        yield
    finally:
        _watchers.pop()


def _diagnose(circuit: Any, counts: Any, options: dict[str, Any]) -> Diagnosis:
    from qverdict.api.batch import diagnose_run
    from qverdict.inputs.runs import Run, is_run_source, load_runs

    if counts is not None:
        return diagnose_run(Run(circuit, counts), **options)
    if isinstance(circuit, Run):
        return diagnose_run(circuit, **options)
    if not isinstance(circuit, str | PathLike) or not is_run_source(Path(circuit)):
        raise InputError("assert_no_bug needs counts, or a Run, a job file or a run folder")
    runs = load_runs(Path(circuit))
    if len(runs) != 1:
        raise InputError(f"{circuit} holds {len(runs)} runs; pass each of load_runs(path) in turn")
    return diagnose_run(runs[0], **options)
