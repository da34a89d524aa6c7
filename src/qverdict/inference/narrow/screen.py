"""Quick scores for many faults, under one rough noise model that they all share."""

from __future__ import annotations

import numpy as np

from qverdict.arrays import Array, Floats
from qverdict.inference.narrow.envelope import Envelope
from qverdict.inference.narrow.fit import GATE_EXCESS, Fit
from qverdict.inference.narrow.likelihood import Observed
from qverdict.inference.narrow.readout import Readout
from qverdict.tensors import parities

_ANGLES = np.linspace(-np.pi, np.pi, 72, endpoint=False)
_SINES, _COSINES = np.sin(_ANGLES), np.cos(_ANGLES)
# The output at any angle of one rotation, from those at 0, pi and pi / 2.
_BLEND = np.array([(1 + _COSINES - _SINES) / 2, (1 - _COSINES - _SINES) / 2, _SINES], np.float32)
_BLEND_SQUARED = (_BLEND[:, None] * _BLEND).reshape(9, -1)
_LEVELS = np.array([0.35, 1.0, 2.2, 5.0])


class Screen:
    """Two sieves: weighted least squares, which is linear in the output, then a likelihood."""

    def __init__(self, envelope: Envelope, fit: Fit, observed: Observed) -> None:
        self._observed = observed
        size = len(envelope.ideal)
        # A fault moves the signal to other parities, so each decays partly as others of its weight.
        own = envelope.decay.sum(axis=0) * np.exp(GATE_EXCESS)
        weights = np.bitwise_count(np.arange(size))
        decay = (own + (np.bincount(weights, own) / np.bincount(weights))[weights]) / 2
        misreads = np.minimum(envelope.misreads * 1.2, 0.4)
        self._levels = [
            (np.exp(-level * decay).astype(np.float32), Readout(chances, np.float32))
            for level in _LEVELS
            for chances in [np.minimum(misreads * level**0.7, 0.4)]
        ]
        damping, self._readout = self._levels[1]
        self._flat = self._readout((np.arange(size) == 0).astype(np.float32))
        spread = (fit.probabilities + observed.frequencies / 2) / 2 + 0.25 / size
        self._scale = ((spread + 1 / observed.shots) ** -0.5).astype(np.float32)
        self._damping = np.where(np.arange(size) == 0, np.float32(0), damping)
        self.target = ((observed.frequencies - self._flat) * self._scale).astype(np.float32)
        self._total = float(self.target @ self.target)

    def project(self, outputs: Array) -> Floats:
        """Ideal outputs as vectors whose distance from `target` measures their misfit."""
        return np.asarray(self._readout(parities(outputs) * self._damping) * self._scale)

    def score(self, outputs: Floats) -> Floats:
        """Each projected output's overlap with the counts, and its squared norm."""
        moments = np.empty((2, len(outputs)), dtype=np.float32)
        step = max(2**17 // outputs.shape[1], 1)
        for start in range(0, len(outputs), step):
            vectors = self.project(outputs[start : start + step])
            norms = np.einsum("fk,fk->f", vectors, vectors)
            moments[:, start : start + step] = vectors @ self.target, norms
        return moments

    def misfit(self, moments: Floats) -> Floats:
        """A chi-squared for each pair of moments, with the signal's strength partly free."""
        dot, norm = moments
        strength = np.clip(dot / (norm + 1e-12), 0.3, 1.3)
        return np.asarray(
            self._observed.shots * (self._total + strength * (strength * norm - 2 * dot))
        )

    def best_angles(self, dots: Floats, grams: Floats) -> tuple[Floats, Floats, Floats]:
        """The best angle of each rotation, from the moments of its outputs at 0, pi and pi / 2.

        Args:
            dots: Shape `(..., 3)`.
            grams: Shape `(..., 3, 3)`.

        Returns:
            The angles, their moments, and the weights that blend the three outputs into theirs.
        """
        moments = np.array([dots.reshape(-1, 3) @ _BLEND, grams.reshape(-1, 9) @ _BLEND_SQUARED])
        best = self.misfit(moments).argmin(axis=-1)
        return _ANGLES[best], moments[:, np.arange(len(best)), best], _BLEND.T[best]

    def deviances(self, outputs: Floats) -> tuple[Floats, Floats, Floats]:
        """For each noise level, each output's deviance and noisy form, and the level's cost."""
        values = parities(outputs.astype(np.float32))
        noisy = np.array([readout(values * damping) for damping, readout in self._levels])
        noisy = np.maximum(noisy, 0) * 0.997 + 0.003 / outputs.shape[-1]
        return self._observed.deviance(noisy), noisy, np.log(_LEVELS)[:, None] ** 2
