"""How much a misfit counts, when no noise model is exactly right.

The Poisson deviance is divided by a *temperature* that grows with the shots, so that a million
shots cannot magnify a small model error. What is left passes through a Student-like tail: a misfit
that every hypothesis shares weakens the evidence between them.
"""

from __future__ import annotations

import numpy as np

from qverdict.arrays import Array, Floats

TAIL = 16.0  # Degrees of freedom of the unexplained misfit.
# What the model leaves out, as a variance like that of one over the shots.
MODEL_ERROR = 6e-5
MODEL_ERROR_PER_ERROR = 2e-3
FIRM_SHOTS = 30.0  # However large a misfit is, it counts as if this many shots had shown it.


def _expected_deviance_table() -> tuple[Floats, Floats]:
    means = np.geomspace(1e-4, 60, 60)[:, None]
    counts = np.arange(1, 160)
    chances = np.exp(counts * np.log(means) - means - np.cumsum(np.log(counts)))
    return np.log(means[:, 0]), 2 * (chances * counts * np.log(counts / means)).sum(axis=1)


_LOG_MEANS, _DEVIANCES = _expected_deviance_table()


class Observed:
    """A histogram, with the temperature that its comparison with a noise model gets.

    Args:
        histogram: Shots of each outcome.
        errors: The calibrated errors per shot. A noisier circuit is modelled less exactly.
    """

    def __init__(self, histogram: Floats, errors: float) -> None:
        self.histogram, self.errors = histogram, errors
        self.shots = float(histogram.sum())
        self.frequencies = histogram / self.shots
        self.temperature = self.shots / self.effective_shots(self.shots, errors)
        self._firm = min(FIRM_SHOTS * self.temperature / self.shots, 1.0)
        self._seen = np.flatnonzero(histogram)
        self._counts = histogram[self._seen]
        self._best = float(self._counts @ np.log(self._counts / self.shots))

    @staticmethod
    def effective_shots(shots: float, errors: float) -> float:
        """The shots that would give the same uncertainty if the noise model were exact."""
        return 1 / (1 / shots + MODEL_ERROR + MODEL_ERROR_PER_ERROR * min(errors, 1.0))

    def deviance(self, probabilities: Array) -> Array:
        """Twice the log likelihood lost against a perfect fit, along the last axis."""
        logs = np.log(probabilities[..., self._seen]) @ self._counts
        mass = self.shots * (probabilities.sum(axis=-1, dtype=float) - 1)
        return np.asarray(2 * (self._best - logs + mass))

    def shot_noise(self, probabilities: Floats) -> float:
        """The deviance that sampling alone gives on average."""
        logs = np.log(self.shots * probabilities)
        return float(np.interp(logs, _LOG_MEANS, _DEVIANCES, left=0).sum())

    def cost(self, deviance: Array | float, floor: float) -> Array:
        """The negative log likelihood of a deviance, of which `floor` is shot noise."""
        excess = np.maximum(deviance - floor, 0) / self.temperature
        tail = TAIL * np.log1p(excess / TAIL)
        return np.asarray((self._firm * excess + (1 - self._firm) * tail) / 2)

    def temperature_at(self, excess: float) -> float:
        """The temperature at which a plain likelihood has the slope of `cost`, at some misfit."""
        tail = 1 + max(excess, 0) / (TAIL * self.temperature)
        return self.temperature / (self._firm + (1 - self._firm) / tail)
