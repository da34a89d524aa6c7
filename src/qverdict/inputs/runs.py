"""Whole runs, from run folders and vendors' job files."""

from __future__ import annotations

import os
from functools import partial
from pathlib import Path

from qverdict.errors import InputError
from qverdict.files import is_path, reading
from qverdict.inputs.model import Run
from qverdict.inputs.parts import gather
from qverdict.inputs.sources import find_runs, is_run_source

__all__ = ["Run", "find_runs", "is_run_source", "load_runs"]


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
