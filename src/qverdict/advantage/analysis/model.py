"""The weighted fit of one threshold's crossings against size."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qverdict.advantage.analysis.crossings import Crossing
from qverdict.arrays import Floats

FEWEST_SIZES = 3
# Interpolating on the grid of copies errs by about this much, which no bootstrap can see.
GRID_ERROR = 0.03


class Line(NamedTuple):
    """A model's two coefficients at one threshold, and their covariance."""

    coefficients: Floats
    covariance: Floats


@dataclass(frozen=True)
class Model:
    """How log2 of the copies depends on the size `n`.

    Attributes:
        law: Left out, the model is the paper's `C n + beta`. With a law whose slope is known to be
            exact, it is `law(n) + a + b / n`, so that the approach to the law at small sizes is not
            mistaken for a different slope.
    """

    law: Callable[[int], float] | None = None

    def terms(self, qubits: int) -> Floats:
        return np.array([qubits, 1.0] if self.law is None else [1.0, 1 / qubits])

    def offset(self, qubits: int) -> float:
        return 0.0 if self.law is None else self.law(qubits)

    def value(self, line: Line, qubits: int) -> float:
        return self.offset(qubits) + float(self.terms(qubits) @ line.coefficients)

    def fit(self, points: Sequence[Crossing]) -> Line:
        sigma = np.hypot([point.sigma for point in points], 0 if self.law is None else GRID_ERROR)
        design = np.array([self.terms(point.qubits) for point in points]) / sigma[:, None]
        excess = np.array([point.log2 - self.offset(point.qubits) for point in points]) / sigma
        covariance = np.linalg.inv(design.T @ design)
        return Line(covariance @ design.T @ excess, covariance)


def usable(crossings: Iterable[Crossing]) -> dict[float, list[Crossing]]:
    """The uncensored crossings in order of size, at each threshold that has enough for a fit."""
    groups = defaultdict(list)
    for crossing in sorted(crossings):
        if crossing.status == "ok":
            groups[crossing.threshold].append(crossing)
    return {level: points for level, points in groups.items() if len(points) >= FEWEST_SIZES}
