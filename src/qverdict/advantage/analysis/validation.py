"""How well a fit predicts sizes that it has not seen."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from qverdict.advantage.analysis.crossings import Crossing
from qverdict.advantage.analysis.model import FEWEST_SIZES, Model

COVERAGE = 0.6827
_HORIZON = 3
_FEWEST_PREDICTIONS = 12
_WORST_RATIO = 2.5
_FEWEST_CONFORMAL = 30

Groups = Mapping[float, Sequence[Crossing]]


@dataclass(frozen=True)
class Validation:
    """Errors in `k = log2(copies) / qubits`, from fitting small sizes to predict the next three.

    Attributes:
        predictions: How many were made.
        quantile: The 68% quantile of all their absolute errors.
        by_threshold: That quantile at each of up to five thresholds.
        objection: Why extrapolation is not to be trusted, or `None` if it is.
    """

    predictions: int
    quantile: float
    by_threshold: Mapping[float, float]
    objection: str | None


def validate_forward(groups: Groups, model: Model) -> Validation:
    """Test a model on the thresholds at five percentiles, and apply the three criteria of trust."""
    levels = np.array(sorted(groups))
    marks = list(np.percentile(levels, (10, 30, 50, 70, 90))) if groups else []
    errors = {}
    for level in sorted({float(levels[np.abs(levels - mark).argmin()]) for mark in marks}):
        points = groups[level]
        misses = [
            miss
            for known in range(FEWEST_SIZES, len(points))
            for miss in _errors(model, points[:known], points[known : known + _HORIZON])
        ]
        if misses:
            errors[level] = np.array(misses)
    count = sum(map(len, errors.values()))
    if not count:
        return Validation(0, math.nan, {}, "too few sizes were simulated to validate a fit")
    pooled = np.concatenate(list(errors.values()))
    quantile = float(np.quantile(pooled, COVERAGE))
    largest = max(points[-1].qubits for points in groups.values())
    ratio = math.sqrt(max(np.mean(e**2) for e in errors.values()) / max(np.mean(pooled**2), 1e-18))
    objection = None
    if count < _FEWEST_PREDICTIONS:
        objection = f"the fit made {count} validation predictions, under {_FEWEST_PREDICTIONS}"
    elif largest * quantile > 1:
        objection = (
            f"the fit misses larger simulated sizes by {largest * quantile:.1f} bits, over 1"
        )
    elif ratio > _WORST_RATIO:
        objection = (
            f"one threshold's error is {ratio:.1f} times the pooled one, over {_WORST_RATIO}"
        )
    each = {level: float(np.quantile(misses, COVERAGE)) for level, misses in errors.items()}
    return Validation(count, quantile, each, objection)


def conformal_quantile(groups: Groups, model: Model) -> float | None:
    """The 68% conformal error in `k` at the two largest sizes, held out; `None` from too few."""
    held = sorted({point.qubits for points in groups.values() for point in points})[-2:]
    errors = []
    for points in groups.values():
        known = [point for point in points if point.qubits not in held]
        if len(known) >= FEWEST_SIZES:
            errors += _errors(model, known, points[len(known) :])
    if len(errors) < _FEWEST_CONFORMAL:
        return None
    return sorted(errors)[math.ceil((len(errors) + 1) * COVERAGE) - 1]


def _errors(model: Model, known: Sequence[Crossing], unseen: Sequence[Crossing]) -> list[float]:
    line = model.fit(known)
    return [abs(model.value(line, point.qubits) - point.log2) / point.qubits for point in unseen]
