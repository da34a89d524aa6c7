"""One learner's crossings under one noise and scoring, and the file that stores many of them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from qverdict.advantage.analysis.crossings import THRESHOLDS, Crossing
from qverdict.advantage.analysis.fits import Extrapolation
from qverdict.advantage.analysis.model import Model
from qverdict.advantage.learners.catalog import LEARNERS
from qverdict.advantage.task import Preparation
from qverdict.errors import InputError
from qverdict.files import read_json, reading
from qverdict.storage import json_text

FORMAT_VERSION = 1
LEVELS = (*THRESHOLDS, 0.99)
# One answer for each concept is too noisy to place a self-chosen accuracy's lower crossings.
_LOWEST_CHOSEN = 0.65
_STATUSES = {"o": "ok", "l": "left_censored", "r": "right_censored", "u": "unstable"}


class Setting(NamedTuple):
    """What the curves of one series share. `weight` is `"full"` or `"half"`, rounded up."""

    learner: str
    channel: str
    strength: float
    weight: str
    shadows: str | None

    @property
    def preparation(self) -> Preparation:
        return Preparation(self.channel, self.strength)

    def weight_at(self, qubits: int) -> int:
        return qubits if self.weight == "full" else -(-qubits // 2)

    def law(self, qubits: int) -> float:
        return LEARNERS[self.learner].law(qubits, self.weight_at(qubits), self.preparation)


def levels(scoring: str) -> tuple[float, ...]:
    """The thresholds at which a scoring's curves are read."""
    return tuple(level for level in LEVELS if scoring == "given" or level >= _LOWEST_CHOSEN)


@dataclass(frozen=True)
class Series:
    """Crossings at every simulated size, of which those from `fit_from` qubits up are fitted."""

    setting: Setting
    scoring: str
    fit_from: int
    crossings: tuple[Crossing, ...]

    @cached_property
    def sizes(self) -> list[int]:
        return sorted({crossing.qubits for crossing in self.crossings})

    @property
    def fitted_crossings(self) -> list[Crossing]:
        return [crossing for crossing in self.crossings if crossing.qubits >= self.fit_from]

    @cached_property
    def fit(self) -> Extrapolation:
        """The paper's fit for the paper's learners; for ours, one anchored to the law."""
        if LEARNERS[self.setting.learner].from_paper:
            return Extrapolation(self.fitted_crossings)
        return Extrapolation(self.fitted_crossings, Model(self.setting.law), monotone=True)


def fits_text(all_series: Iterable[Series]) -> str:
    """A JSON document with a line for each series, in thousandths of a bit."""
    lines = []
    for series in all_series:
        sizes: dict[int, list[Crossing]] = {}
        for crossing in sorted(series.crossings):
            sizes.setdefault(crossing.qubits, []).append(crossing)
        entry = series.setting._asdict() | {"scoring": series.scoring, "fit_from": series.fit_from}
        entry["sizes"] = {
            qubits: [
                "".join(point.status[0] for point in points),
                [round(1000 * point.log2) for point in points],
                [math.ceil(1000 * point.sigma) if point.status == "ok" else 0 for point in points],
            ]
            for qubits, points in sizes.items()
        }
        lines.append(json_text(entry).replace(", ", ","))
    return f'{{"format_version": {FORMAT_VERSION}, "series": [\n' + ",\n".join(lines) + "\n]}\n"


def read_fits(path: Path) -> list[Series]:
    """The series in a study's `fits.json`."""
    with reading(path):
        document = read_json(path)
        if document["format_version"] != FORMAT_VERSION:
            raise InputError(f"its format_version is not {FORMAT_VERSION}")
        return [_series(entry) for entry in document["series"]]


def _series(entry: dict[str, Any]) -> Series:
    crossings = tuple(
        Crossing(level, int(qubits), _STATUSES[status], log2 / 1000, sigma / 1000)
        for qubits, columns in entry["sizes"].items()
        for level, status, log2, sigma in zip(levels(entry["scoring"]), *columns, strict=True)
    )
    setting = Setting(*(entry[name] for name in Setting._fields))
    return Series(setting, entry["scoring"], entry["fit_from"], crossings)
