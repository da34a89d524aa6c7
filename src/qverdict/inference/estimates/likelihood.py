"""How probable some measured values are, given their ideal ones and a device that strays.

A value is its ideal one, shrunk by the calibration's noise at an unknown level. What a device adds
to that is Gaussian, along the directions in which its errors move the values, and of unknown size.
Level and sizes are summed over, so more shots never make a model's small error significant.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from qverdict.arrays import Array, Floats
from qverdict.inference.estimates.responses import Responses

# Factors on the calibration's noise, with their prior odds when raw and when mitigated.
_LEVELS = np.array([-0.5, -0.2, 0.0, 0.25, 0.5, 0.8, 1.2, 1.7, 2.4, 3.4, 4.8, 7.0, 10.0, 15.0])
_RAW = np.array([0, 0, 1, 2, 6, 14, 22, 22, 15, 9, 5, 2.5, 1, 0.3])
_MITIGATED = np.array([3, 8, 26, 12, 9, 9, 10, 9, 6, 4, 2, 1, 0.5, 0.2])
# Sizes of coherent errors, and of the spread of single qubits' noise, with their prior odds.
_COHERENT = ((0.12, 0.3), (0.35, 0.35), (0.9, 0.28), (2.2, 0.07))
_SPREAD = ((0.4, 0.62), (1.2, 0.32), (4.0, 0.06))
_USUAL_LEVEL = 1.4
_FLOOR = 0.003


class Fit(NamedTuple):
    """How well some ideal values explain a reading.

    Attributes:
        log_evidence: The log density of the reading, with the noise summed over.
        misfit: Standard deviations by which it lies outside the best noise that is not extreme.
        squares: The squared residuals at a modest size of errors, for comparing explanations.
        level: The likeliest factor on the calibration's noise.
    """

    log_evidence: Floats
    misfit: Floats
    squares: Floats
    level: Floats


@dataclass(frozen=True, eq=False)
class Reading:
    """Measured values, each a weighted sum of the strings of some `Responses`.

    Attributes:
        responses: The strings.
        weights: Shape `(values, strings)`.
        values: What was measured.
        covariance: Its shot noise.
        mitigated: Whether mitigation was applied, or `None` if that is not known.
        coherent: The share of coherent errors that twirling has left.
        biased: The share of the pull of readout and decay towards 0 that twirling has left.
    """

    responses: Responses
    weights: Floats
    values: Floats
    covariance: Floats
    mitigated: bool | None = False
    coherent: float = 1.0
    biased: float = 1.0

    def predicted(self, ideal: Floats, level: float = _USUAL_LEVEL) -> Floats:
        """The values for these ideal strings at one noise level, without mitigation."""
        return self._means(ideal, level, min(level, _USUAL_LEVEL))

    def scatter(self, coherent: float = 0.9, spread: float = 1.2) -> Floats:
        """The covariance of what the device adds, at these sizes of its errors."""
        fixed, turning, shrinking = self._parts
        return np.asarray(fixed + (coherent * self.coherent) ** 2 * turning + spread**2 * shrinking)

    @cached_property
    def deviations(self) -> Floats:
        """Each value's standard deviation, from shots and a modestly straying device."""
        return np.asarray(np.sqrt((self.covariance + self.scatter(0.35, 0.4)).diagonal()))

    @cached_property
    def suspicion(self) -> Floats:
        """For each string, the squared excursion of the values that it is part of."""
        level = float(self.fit(self.responses.ideal[None]).level[0])
        expected = self.predicted(self.responses.ideal, min(level, 2.4))
        squares = ((self.values - expected) / self.deviations) ** 2
        return np.asarray(((self.weights != 0) * squares[:, None]).max(axis=0))

    def screen(self, ideals: Floats) -> Floats:
        """A quick score of many explanations, higher for better ones, that ignores correlations."""
        ideals, best = np.nan_to_num(ideals), np.full(len(ideals), -np.inf)
        wanted = (self.values / self.deviations).astype(np.float32)
        for level in (0.0, 1.4, 4.0) if self.mitigated is not False else (0.7, 1.7, 4.8):
            exposure = level * self.responses.gates + min(level, 1.4) * self.responses.readout
            mixing = self.weights * np.exp(-exposure) / self.deviations[:, None]
            gaps = ideals @ mixing.T.astype(np.float32) - wanted
            best = np.maximum(best, -np.einsum("hk,hk->h", gaps, gaps) / 2)
        return best

    def fit(self, ideals: Floats) -> Fit:
        """Weigh each row of ideal string values as the explanation of this reading."""
        levels, reads, odds = self._levels
        means = np.array([self._means(ideals, *pair) for pair in zip(levels, reads, strict=True)])
        gaps = (self.values - means).astype(np.float32)
        logs, usual = [], []
        for whitening, log_scale, ordinary in self._sizes:
            squares = np.square(gaps @ whitening).sum(axis=-1).astype(float)
            logs.append(np.log(odds)[:, None] + log_scale - squares / 2)
            if ordinary:
                usual.append(squares[levels <= 7].min(axis=0))
        stack, count = np.array(logs), len(self.values)
        # Wilson and Hilferty's cube root makes a chi-square nearly normal.
        step = 2 / (9 * count)
        misfit = (np.cbrt(np.min(usual, axis=0) / count) - 1 + step) / math.sqrt(step)
        level = levels[stack.max(axis=0).argmax(axis=0)]
        return Fit(log_sum(stack.reshape(-1, len(ideals)), axis=0), misfit, usual[2], level)

    def _means(self, ideals: Floats, level: float, read: float) -> Floats:
        responses = self.responses
        shrunk = np.nan_to_num(ideals) * np.exp(-np.maximum(level * responses.gates, -0.4))
        bent = responses.correction * level * np.exp(-max(level - 1, 0) * responses.gates)
        return np.asarray(((shrunk + bent) * np.exp(-read * responses.readout)) @ self.weights.T)

    @cached_property
    def _levels(self) -> tuple[Floats, Floats, Floats]:
        """Factors on the gates' and the readout's noise, and each pair's prior."""
        rows = []
        if self.mitigated is not True:
            reads = np.sqrt(_LEVELS.clip(0) * 1.2)
            rows += [row for row in zip(_LEVELS, reads, _RAW, strict=True) if row[2]]
        if self.mitigated is not False:
            rows += zip(_LEVELS, 0 * _LEVELS, _MITIGATED, strict=True)
        levels, reads, odds = np.array(rows).T
        return levels, reads, odds / odds.sum()

    @cached_property
    def _sizes(self) -> list[tuple[Floats, float, bool]]:
        sizes = []
        for coherent, first in _COHERENT:
            for spread, second in _SPREAD:
                root = np.linalg.cholesky(self.covariance + self.scatter(coherent, spread))
                volume = np.log(root.diagonal()).sum() + len(root) * math.log(math.tau) / 2
                whitening = np.linalg.inv(root).T.astype(np.float32)
                ordinary = coherent < 2 and spread < 2
                sizes.append((whitening, math.log(first * second) - float(volume), ordinary))
        return sizes

    @cached_property
    def _parts(self) -> tuple[Floats, Floats, Floats]:
        """Covariances that are always there, that coherent errors add, and that drift adds."""
        found, weights = self.responses, self.weights
        raw = self.mitigated is not True
        left = np.exp(-(found.gates + found.readout) * (_USUAL_LEVEL if raw else 0.3))
        signal = np.nan_to_num(found.ideal) * left
        read = found.read_by_qubit * (1.0 if raw else 0.3)
        # Probes move to other qubits, so each qubit may be as noisy as the average one.
        exposed = found.by_qubit + read + (read > 0) * (read.max(axis=1).mean() / 2 + 0.003)
        # Noise multiplies a value, so however much there is, it does not change the value's sign.
        exposed = exposed / np.hypot(1, exposed.sum(axis=0) / 0.7)
        shares = np.abs(weights) / np.abs(weights).sum(axis=1, keepdims=True).clip(1e-12)
        seen = (exposed @ shares.T) * self.values
        turns, flips = found.sensitivities

        def along(*directions: Floats) -> Floats:
            moved = np.concatenate([np.atleast_2d(each) for each in directions]) @ weights.T
            return np.asarray(moved.T @ moved)

        def apart(sizes: Floats) -> Floats:
            return np.diag(weights**2 @ sizes**2)

        fixed = along(0.3 * signal * exposed.sum(axis=0), 0.7 * found.correction)
        fixed += 0.1 * np.outer(seen.sum(axis=0), seen.sum(axis=0))
        fixed += apart((_FLOOR + found.truncation) * (found.weights > 0)) + 1e-12 * np.eye(
            len(fixed)
        )
        # Beyond first order, and without sensitivities, errors are taken to be independent.
        free = (
            0.25
            if found.dense
            else 0.3 + 1.5 * np.sqrt(1 - np.nan_to_num(found.ideal**2).clip(0, 1))
        )
        turning = along(turns * left) + apart(
            free * np.sqrt(found.gates + 1e-3) * left * (found.weights > 0)
        )
        pull = (read.sum(axis=0) / np.sqrt(found.weights.clip(1)) + found.relaxation) * np.sqrt(
            left
        )
        shrinking = along(exposed * signal, flips * left) + seen.T @ seen / 2
        shrinking += apart(0.8 * self.biased * pull) + apart(0.25 * found.gates * np.abs(signal))
        shrinking += apart(0.1 * found.gates * left) + np.diag(0.04 * seen.sum(axis=0) ** 2)
        return fixed, turning, shrinking


def log_sum(logs: Array, axis: int | None = None) -> Array:
    """The logarithm of the sum of the exponentials."""
    return np.asarray(np.logaddexp.reduce(logs, axis=axis))
