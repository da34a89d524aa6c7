"""A finished study's curves, fits and matches."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qverdict.advantage.analysis import Crossing, Estimate, find_crossings, match
from qverdict.advantage.analysis.series import Series, Setting, levels
from qverdict.advantage.learners.catalog import LEARNERS
from qverdict.advantage.learners.scoring import SCORINGS
from qverdict.advantage.study.cells import Cell, CurveCell
from qverdict.advantage.study.plan import Study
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
