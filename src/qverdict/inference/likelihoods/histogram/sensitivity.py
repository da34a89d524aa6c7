"""What these counts could have shown: the signal left, and the smallest visible angle error."""

from __future__ import annotations

import numpy as np

from qverdict.arrays import Floats
from qverdict.inference.likelihoods.base import CLEAR, POOR_DAY, Signal
from qverdict.inference.likelihoods.histogram.fit import Fit, NoiseModel
from qverdict.inference.likelihoods.histogram.observed import Observed
from qverdict.inference.likelihoods.histogram.readout import Readout
from qverdict.simulation.dense import Dense, overlap
from qverdict.tensors import parities

MORE_SHOTS = 10

_SAMPLED = 64
_ANGLES = np.radians(np.arange(1, 181))
_TURNS = np.array([np.sin(_ANGLES), (1 - np.cos(_ANGLES)) / 2])
_TURNS_SQUARED = (_TURNS[:, None] * _TURNS).reshape(4, -1)


class Sensitivity:
    """Medians over the Pauli errors and rotations that change the ideal output at all."""

    def __init__(
        self, dense: Dense, model: NoiseModel, fit: Fit, observed: Observed, ideal: Floats
    ) -> None:
        self._model, self._observed = model, observed
        envelope, size = model.envelope, len(dense.ideal)
        poor = np.exp(-POOR_DAY * envelope.decay.sum(axis=0))
        changes = (envelope.responses - envelope.ideal.astype(np.float32)).reshape(-1, size)
        sizes = np.sqrt(np.einsum("fk,fk->f", changes, changes))
        rows = np.flatnonzero(sizes > max(0.2 * sizes.max(), 1e-3))
        rows = rows[np.argsort(sizes[rows], kind="stable")[:: max(-(-len(rows) // _SAMPLED), 1)]]
        slopes = parities(overlap(dense.final, dense.kicked[rows // 3, rows % 3]))
        self._moves = Readout(fit.misreads)(np.stack([slopes, changes[rows]], axis=1) * fit.damping)
        if len(rows):
            flips, noisy = self._moves[:, 1], fit.probabilities
            left, foreseen = (
                float(np.median(np.linalg.norm(each, axis=1) * size**0.5 / sizes[rows]))
                for each in (flips, Readout(envelope.misreads)(changes[rows] * poor))
            )
            contrast = float(np.median((flips**2 / (noisy + np.abs(flips) / 2 + 1e-9)).sum(axis=1)))
        else:
            # The output is uniform whatever one Pauli does, so only the noise says what is left.
            left, foreseen = float(np.median(fit.damping[1:])), float(np.median(poor[1:]))
            contrast = left**2
        typical, spreads = model.typical
        widths = np.sqrt((parities(spreads) ** 2).sum(axis=0) + 1 / observed.shots + 1e-4)
        few = observed.shots * contrast < CLEAR / 2
        self.signal = Signal(
            left,
            foreseen,
            _retained(parities(ideal), observed),
            observed.shots / observed.temperature_at(fit.deviance - fit.shot_noise) * contrast,
            float(np.abs(parities(observed.frequencies - typical) / widths).max()),
            "There are too few shots to tell a bug from none." * few,
        )

    def smallest_angles(self) -> list[float]:
        """The angle error, in degrees, that would stand out from the envelope; 180 if none would.

        It is given for these shots, for `MORE_SHOTS` times as many, and for any number.
        """
        if not len(self._moves):
            return [180.0] * 3
        observed = self._observed
        model, spreads = self._model.typical
        scale = (model + 3 / observed.shots) ** -0.5
        # A fault must lie well outside the envelope, so that is taken at twice its usual width.
        strays, moves = 2 * spreads * scale, self._moves * scale
        if len(strays) > len(model):
            variances, directions = np.linalg.eigh(strays.T @ strays)
            along = moves @ (directions * np.sqrt(np.maximum(variances, 0)))
        else:
            variances, mixtures = np.linalg.eigh(strays @ strays.T)
            along = moves @ strays.T @ mixtures
        grams = moves @ moves.transpose(0, 2, 1)
        angles = []
        for factor in (1, MORE_SHOTS, 1e6):
            shots = Observed.effective_shots(observed.shots * factor, observed.errors)
            absorbed = (along / (1 / shots + variances)) @ along.transpose(0, 2, 1)
            clear = shots * (grams - absorbed).reshape(-1, 4) @ _TURNS_SQUARED >= CLEAR / 2
            clear[:, -1] = True
            angles.append(float(np.median(clear.argmax(axis=1) + 1)))
        return angles


def _retained(ideal: Floats, observed: Observed) -> float:
    """The projection of the observed parities on the ideal ones, plus its likely error."""
    size = float(ideal[1:] @ ideal[1:])
    if size < 1e-3:
        return 1.0
    seen = float(parities(observed.frequencies)[1:] @ ideal[1:]) / size
    return min(max(seen, 0) + (observed.shots**-0.5 + 0.04) / size**0.5, 1.0)
