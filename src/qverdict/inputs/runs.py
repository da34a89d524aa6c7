"""Whole runs, from run folders and vendors' job files."""

from __future__ import annotations

import os
from pathlib import Path

from qverdict.inputs.folders import read_folder
from qverdict.inputs.model import Run

__all__ = ["Run", "load_runs"]


def load_runs(path: str | os.PathLike[str]) -> list[Run]:
    """The runs in a run folder."""
    return [read_folder(Path(path))]
