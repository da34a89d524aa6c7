"""Assertions for test suites, which fail on bugs and tolerate noise.

This module imports only the standard library, since pytest loads it at every start.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from typing import TYPE_CHECKING, Any

from qverdict.errors import InputError
from qverdict.reports.wording import printable, reservation

if TYPE_CHECKING:
    from qverdict.api.check import CheckResult
    from qverdict.inputs.aliases import CircuitLike, CountsLike, ExpectedLike, ResultLike, RunsLike
    from qverdict.results import Diagnosis

__all__ = ["InconclusiveWarning", "assert_meets", "assert_no_bug"]

# The default arguments of the running test, and what to tell of each diagnosis.
_watchers: list[tuple[Mapping[str, Any], Callable[[Diagnosis], None]]] = []


class InconclusiveWarning(UserWarning):
    """No bug was found, but the run does not show that there is none."""


def assert_no_bug(
    circuit: CircuitLike | RunsLike | Diagnosis,
    counts: CountsLike | ResultLike | None = None,
    *,
    strict: bool | None = None,
    **options: Any,
) -> Diagnosis:
    """Fail on a software bug, pass on hardware noise, and flag a run that shows neither.

    A run is flagged if it is uncertain or too deep, or if its logic was not checked. Several runs
    are judged apart, and the least reassuring one decides.

    Args:
        circuit: As for `diagnose`, or a Sampler's or Estimator's pubs. Without `counts`: a
            `Diagnosis`, or what `diagnose_many` takes.
        counts: As for `diagnose`, or the result of those pubs.
        strict: Fail a flagged run, where the default is an `InconclusiveWarning`. Under pytest, it
            defaults to the test's `qverdict` marker, then to `--qverdict-strict`.
        **options: Further arguments of `diagnose`, such as `expected` and `device`.

    Raises:
        AssertionError: A run shows a bug, or is flagged under `strict`.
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


def assert_meets(circuit: CircuitLike, expected: ExpectedLike, seed: int = 0) -> CheckResult:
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
    from qverdict.inputs.circuits import is_circuit
    from qverdict.inputs.runs import is_run_source, read_runs

    is_file = isinstance(circuit, str | PathLike)
    if counts is None and (is_circuit(circuit) or (is_file and not is_run_source(circuit))):
        raise InputError("assert_no_bug needs counts, or a Run, a job file or a run folder")
    expected, device = options.pop("expected", None), options.pop("device", None)
    found = []
    for run in read_runs(circuit, counts, expected=expected, device=device):
        found.append(diagnosis := diagnose_run(run, **options))
        if diagnosis.verdict == "SOFTWARE_BUG":
            return diagnosis
    return next(filter(reservation, found), found[0])
