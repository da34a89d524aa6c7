"""What these counts could have shown: the signal left, and the smallest visible angle error."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from qverdict.arrays import Floats
from qverdict.inference.narrow.likelihood import Observed
from qverdict.inference.narrow.readout import Readout
from qverdict.inference.narrow.search import Search
from qverdict.simulation.perturbation import overlap
from qverdict.tensors import parities

CLEAR = 25.0  # A chi-squared of five standard deviations.
MORE_SHOTS = 10

_SAMPLED = 96
_ANGLES = np.radians(np.arange(1, 181))
_TURNS = np.array([np.sin(_ANGLES), (1 - np.cos(_ANGLES)) / 2])
_TURNS_SQUARED = (_TURNS[:, None] * _TURNS).reshape(4, -1)


@dataclass(frozen=True)
class Sensitivity:
    """Medians over the Pauli errors and rotations that change the ideal output at all.

    Attributes:
        signal: The share of such a change that outlasts the fitted noise.
        contrast: The chi-squared that one shot of it gives.
        power: The chi-squared by which it would stand out from the shot noise and the misfit.
        angles: The smallest angle error, in degrees, that would stand out from the envelope: with
            these shots, with `MORE_SHOTS` times as many, and with any number. 180 if none would.
    """

    signal: float
    contrast: float
    power: float
    angles: tuple[float, float, float]


def sensitivity(found: Search) -> Sensitivity:
    """Measure it for a search's circuit, noise and shots."""
    envelope, fit, observed, runs = found.family.envelope, found.fit, found.observed, found.runs
    shots = observed.shots / observed.heat(fit.deviance - fit.shot_noise)
    changes = (envelope.responses - envelope.ideal.astype(np.float32)).reshape(-1, len(runs.ideal))
    sizes = np.sqrt(np.einsum("fk,fk->f", changes, changes))
    rows = np.flatnonzero(sizes > max(0.2 * sizes.max(), 1e-3))
    if not len(rows):
        # The output is uniform whatever one Pauli does, so only the noise says what is left.
        signal = float(np.median(fit.damping[1:]))
        return Sensitivity(signal, signal**2, shots * signal**2, (180.0, 180.0, 180.0))
    rows = rows[np.argsort(sizes[rows], kind="stable")[:: -(-len(rows) // _SAMPLED)]]
    slopes = parities(overlap(runs.final, runs.kicked[rows // 3, rows % 3]))
    moves = Readout(fit.misreads)(np.stack([slopes, changes[rows]], axis=1) * fit.damping)
    flips, model = moves[:, 1], fit.probabilities
    signal = np.linalg.norm(flips, axis=1) * len(model) ** 0.5 / sizes[rows]
    contrast = float(np.median((flips**2 / (model + np.abs(flips) / 2 + 1e-9)).sum(axis=1)))
    angles = _smallest_angles(found, moves)
    return Sensitivity(float(np.median(signal)), contrast, shots * contrast, angles)


def _smallest_angles(found: Search, moves: Floats) -> tuple[float, float, float]:
    observed = found.observed
    model, spreads = found.family.typical
    scale = (model + 3 / observed.shots) ** -0.5
    # A fault must lie well outside the envelope, so that is taken at twice its usual width.
    strays, moves = 2 * spreads * scale, moves * scale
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
    return angles[0], angles[1], angles[2]
