"""Reading a source of several runs so that one bad part loses no other."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from qverdict.errors import InputError
from qverdict.files import reading
from qverdict.inputs.model import Run


def gather(parts: Iterable[tuple[str, Callable[[], Iterable[Run]]]]) -> list[Run]:
    """The runs of each named reader. One that fails leaves a `Run` that holds its `error`.

    Raises:
        InputError: No part could be read.
    """
    runs: list[Run] = []
    for name, read in parts:
        try:
            with reading(label := name or "the run"):
                runs += read()
        except InputError as error:
            runs.append(Run(None, None, name=name, error=str(error).removeprefix(f"{label}: ")))
    if all(run.error for run in runs):
        if len(runs) > 1:
            raise InputError(
                f"none of its {len(runs)} parts is usable. {runs[0].name}: {runs[0].error}"
            )
        raise InputError(runs[0].error if runs else "it holds no runs")
    return runs


def pub_names(job: str, count: int) -> list[str]:
    """A name for each pub of a job."""
    return [job] if count == 1 else [f"{job} pub {k}".lstrip() for k in range(count)]
