"""The cost of any accuracy at any size, from one learner's crossings under one noise."""

import math
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from qverdict.advantage.analysis.crossings import Crossing
from qverdict.advantage.analysis.model import Model, usable
from qverdict.advantage.analysis.validation import conformal_quantile, validate_forward
from qverdict.arrays import Floats

_REPAIR_POINTS = 256
# An anchored fit may still be off by a constant that validation a few sizes ahead cannot see. This
# allowance, in bits, is about how much that constant varies between weak and strong noise.
_FORM_ERROR = 0.3


class Estimate(NamedTuple):
    """A fitted cost.

    Attributes:
        status: `"ok"`; `"left_censored"` or `"right_censored"` for a target below or above the
            fitted thresholds, where `log2` is an upper or lower bound; `"untrusted_extrapolation"`
            or `"no_fit"`, without a number; or, from `match`, `"random_baseline"`.
        log2: log2 of the copies.
        halfwidth: Half of its 68% band.
        simulated: Whether the size lies within the simulated range.
    """

    status: str
    log2: float = math.nan
    halfwidth: float = math.nan
    simulated: bool = False


class Extrapolation:
    """A fit at each threshold, interpolated between thresholds and validated on unseen sizes.

    Args:
        crossings: Those of one learner, noise and scoring, at all sizes.
        model: The form of the fit.
        monotone: Whether to raise each cost to that of any lower target.
    """

    def __init__(
        self, crossings: Iterable[Crossing], model: Model | None = None, *, monotone: bool = False
    ) -> None:
        self.model, self.monotone = model or Model(), monotone
        self.groups = usable(crossings)
        self.lines = {level: self.model.fit(points) for level, points in self.groups.items()}
        self.smallest = min((points[0].qubits for points in self.groups.values()), default=0)
        self.largest = max((points[-1].qubits for points in self.groups.values()), default=0)
        self.validation = validate_forward(self.groups, self.model)

    def estimate(self, target: float, qubits: int) -> Estimate:
        """The cost with its band, or only a status where it cannot be trusted."""
        if len(self.lines) < 2:
            return Estimate("no_fit")
        simulated = qubits <= self.largest
        if not simulated and self.validation.objection:
            return Estimate("untrusted_extrapolation")
        level = min(max(target, min(self.lines)), max(self.lines))
        status = "ok" if level == target else f"{'left' if target < level else 'right'}_censored"
        return Estimate(
            status, self.fitted(level, qubits), self.halfwidth(level, qubits), simulated
        )

    def fitted(self, target: float, qubits: int) -> float:
        """The fit's value whether or not it is trusted; NaN outside the fitted thresholds."""
        levels = np.array([target])
        if self.monotone:
            lower = np.linspace(min(self.lines), max(self.lines), _REPAIR_POINTS)
            levels = np.append(lower[lower < target], target)
        excess = self._coefficients(levels) @ self.model.terms(qubits)
        return self.model.offset(qubits) + float(excess.max())

    def halfwidth(self, target: float, qubits: int) -> float:
        """Half of the 68% band on log2 of the copies."""
        if qubits <= self.largest and self._conformal is not None:
            return qubits * self._conformal
        terms, checks = self.model.terms(qubits), self.validation.by_threshold
        variances = [terms @ line.covariance @ terms for line in self.lines.values()]
        variance = np.interp(target, list(self.lines), variances)
        miss = np.interp(target, list(checks), list(checks.values())) if checks else 0.0
        beyond = min(max(qubits / self.largest - 1, 0), 1)
        form = 0.0 if self.model.law is None else _FORM_ERROR * beyond
        return math.sqrt(variance + (qubits * miss) ** 2 + form**2)

    @cached_property
    def _coefficients(self) -> Callable[[Floats], Floats]:
        from scipy.interpolate import PchipInterpolator

        values = [line.coefficients for line in self.lines.values()]
        curve: Callable[[Floats], Floats] = PchipInterpolator(
            list(self.lines), values, extrapolate=False
        )
        return curve

    @cached_property
    def _conformal(self) -> float | None:
        return conformal_quantile(self.groups, self.model)
