"""A finished study's curves, fits and matches."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qverdict.advantage.analysis import Crossing, Estimate, find_crossings, match
from qverdict.advantage.analysis.matching import GUESSING
from qverdict.advantage.analysis.series import Series, Setting, levels
from qverdict.advantage.learners.catalog import LEARNERS
from qverdict.advantage.learners.scoring import SCORINGS
from qverdict.advantage.study.cells import Cell, CurveCell
from qverdict.advantage.study.plan import Study
from qverdict.advantage.task import Preparation
from qverdict.arrays import Floats


class CoherentPoint(NamedTuple):
    """The coherent learner on one device, at one size and noise."""

    device: str
    routing: str
    weight: str
    channel: str
    strength: float
    qubits: int
    accuracy: float
    stderr: float
    v_prep: float
    v_circuit: float
    v_readout: float


class Match(NamedTuple):
    """What one series needs to match one coherent point."""

    coherent: CoherentPoint
    series: Series
    estimate: Estimate


class Cost(NamedTuple):
    """A row of the tables: what one learner, fitted or not, needs to match one coherent point."""

    coherent: CoherentPoint
    setting: Setting
    scoring: str
    estimate: Estimate


@dataclass(frozen=True)
class Results:
    """Everything that a study found.

    Attributes:
        study: Its grid.
        curves: Each cell's accuracies, with shape `(trials, copies, scorings)`.
        series: The crossings and fit of each learner, noise and scoring.
        coherent: The coherent accuracies.
        matches: The cost of each coherent accuracy to each series under the same noise.
    """

    study: Study
    curves: Mapping[CurveCell, Floats]
    series: tuple[Series, ...]
    coherent: tuple[CoherentPoint, ...]
    matches: tuple[Match, ...]

    @property
    def costs(self) -> list[Cost]:
        """The lookup table's exact cost of each coherent point, and then every match."""
        rows = [Cost(p, s.setting, s.scoring, estimate) for p, s, estimate in self.matches]
        return [_looked_up(point, self.study.slack) for point in self.coherent] + rows


def _looked_up(point: CoherentPoint, slack: float) -> Cost:
    noise, target = Preparation(point.channel, point.strength), point.accuracy - slack
    weight = point.qubits if point.weight == "full" else point.qubits // 2
    name, estimate = "lookup", Estimate("random_baseline", 0.0, 0.0)
    if target >= GUESSING:
        task = min(target, (1 + noise.visibility(point.qubits, weight)) / 2), point.qubits, weight
        log2, name = min(
            (each.exact(*task, noise), n) for n, each in LEARNERS.items() if each.exact
        )
        estimate = Estimate("ok", log2, 0.0, True)
    setting = Setting(name, point.channel, point.strength, point.weight, None)
    return Cost(point, setting, "chosen", estimate)


def collect(study: Study, values: Mapping[Cell, Floats]) -> Results:
    """Analyse the cells in the study's order, whichever order they finished in."""
    curves = {cell: values[cell] for cell in study.curves}
    crossings: dict[tuple[Setting, str], list[Crossing]] = defaultdict(list)
    for cell, trials in curves.items():
        grid = np.log2(np.array(cell.copies, dtype=float))
        for column, scoring in enumerate(SCORINGS):
            crossings[cell.setting, scoring] += find_crossings(
                cell.qubits, grid, trials[..., column], thresholds=levels(scoring), seed=cell.seed
            )
    all_series = tuple(
        Series(setting, scoring, study.fit_from[setting], tuple(found))
        for (setting, scoring), found in crossings.items()
    )
    coherent = tuple(
        CoherentPoint(each.device, each.routing, each.weight, *noise, each.qubits, *row.tolist())
        for each in study.coherent
        for noise, row in zip(each.noises, values[each], strict=True)
    )
    matches = tuple(
        Match(point, series, match(series.fit, point.accuracy, point.qubits, study.slack))
        for series in all_series
        for point in coherent
        if _comparable(point, series)
    )
    return Results(study, curves, all_series, coherent, matches)


def _comparable(point: CoherentPoint, series: Series) -> bool:
    setting = series.setting
    return (
        (point.channel, point.strength) == (setting.channel, setting.strength)
        and (point.weight == setting.weight or LEARNERS[setting.learner].learns_function)
        and point.qubits >= series.fit.smallest
    )
