"""A study's units of work, each saved in a file named for everything that its numbers depend on."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from qverdict.advantage.analysis.series import Setting
from qverdict.advantage.learners.accuracy import run_trials
from qverdict.advantage.learners.catalog import LEARNERS
from qverdict.advantage.learners.scoring import SCORINGS, Problem
from qverdict.arrays import Floats
from qverdict.errors import InputError
from qverdict.files import read_json, reading
from qverdict.storage import json_text, plain, write_atomically

FORMAT_VERSION = 1
COHERENT_COLUMNS = ("accuracy", "stderr", "v_prep", "v_circuit", "v_readout")


@dataclass(frozen=True)
class CurveCell:
    """One learner's accuracy against copies, at one size and noise."""

    setting: Setting
    qubits: int
    copies: tuple[int, ...]
    trials: int
    seed: int

    @property
    def label(self) -> str:
        return f"{self.setting.learner}-{self.setting.channel}-{self.qubits}"

    @property
    def shape(self) -> tuple[int, ...]:
        return self.trials, len(self.copies), len(SCORINGS)

    @property
    def problem(self) -> Problem:
        setting = self.setting
        weight = setting.weight_at(self.qubits)
        return Problem(self.qubits, weight, setting.preparation, setting.shadows)

    def run(self) -> Floats:
        learner = LEARNERS[self.setting.learner]
        return run_trials(learner, self.problem, self.copies, self.trials, own_seed(self))


@dataclass(frozen=True)
class CoherentCell:
    """One circuit's accuracy under each noise. A half `weight` is rounded down, as in the paper."""

    device: str
    content: str
    routing: str
    qubits: int
    weight: str
    noises: tuple[tuple[str, float], ...]
    seed: int

    @property
    def label(self) -> str:
        return f"coherent-{self.qubits}"

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.noises), len(COHERENT_COLUMNS)

    def run(self) -> Floats:
        from qverdict.advantage.coherent.accuracy import coherent_accuracy

        weight = self.qubits if self.weight == "full" else self.qubits // 2
        found = [
            coherent_accuracy(self.qubits, self.device, *noise, weight, self.routing, self.seed)
            for noise in self.noises
        ]
        return np.array([[getattr(each, name) for name in COHERENT_COLUMNS] for each in found])


Cell = CurveCell | CoherentCell


def own_seed(cell: Cell) -> int:
    """A seed that depends on the cell alone, not on its place in the grid or on who runs it."""
    return int.from_bytes(hashlib.sha256(json_text(cell).encode()).digest()[:8])


def run_cell(cell: Cell) -> Floats:
    """A cell's numbers, with one BLAS thread so that sums round the same way on every worker."""
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1):
        return np.round(cell.run(), 7)


def cell_path(folder: Path, cell: Cell) -> Path:
    return folder / "cells" / f"{cell.label}-{own_seed(cell):016x}.json"


def save_cell(folder: Path, cell: Cell, values: Floats) -> None:
    document = {"format_version": FORMAT_VERSION, "cell": cell, "values": values}
    write_atomically(cell_path(folder, cell), json_text(document))


def load_cell(folder: Path, cell: Cell) -> Floats | None:
    """A finished cell's numbers; `None` if its file is missing or damaged, so it runs again."""
    path = cell_path(folder, cell)
    try:
        with reading(path):
            document = read_json(path)
            same = (document["format_version"], document["cell"]) == (FORMAT_VERSION, plain(cell))
            values = np.array(document["values"], dtype=float)
    except InputError:
        return None
    return values if same and values.shape == cell.shape and np.isfinite(values).all() else None
