"""Where an accuracy curve first reaches each threshold."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qverdict.arrays import Floats

THRESHOLDS = tuple(round(0.51 + 0.02 * step, 2) for step in range(24))
REPLICATES = 1600
_FEWEST_REPLICATES = 20
_SMALLEST_SIGMA_K = 1e-4


class Crossing(NamedTuple):
    """The copies at which one size reaches one accuracy. The paper's `k` is `log2 / qubits`.

    Attributes:
        threshold: The accuracy.
        qubits: The size.
        status: `"ok"`; `"left_censored"` if the curve starts above the threshold, or
            `"right_censored"` if it never gets there; `"unstable"` if nearly every bootstrap
            replicate is censored.
        log2: log2 of the copies. If censored, the end of the grid, which bounds it.
        sigma: Its standard deviation, from the bootstrap's 5th and 95th percentiles.
    """

    threshold: float
    qubits: int
    status: str
    log2: float
    sigma: float = math.nan


def find_crossings(
    qubits: int,
    log2_copies: Floats,
    trials: Floats,
    *,
    thresholds: Sequence[float] = THRESHOLDS,
    replicates: int = REPLICATES,
    seed: int = 0,
) -> list[Crossing]:
    """The crossings of the mean curve, with errors from resampling whole trials.

    Args:
        qubits: The size.
        log2_copies: The increasing grid.
        trials: Accuracies with shape `(trials, grid)`.
        thresholds: The accuracies to look for.
        replicates: The size of the bootstrap.
        seed: Fixes the bootstrap.
    """
    count = len(trials)
    picks = np.random.default_rng(seed).multinomial(count, np.full(count, 1 / count), replicates)
    curves = isotonic(np.vstack([trials.mean(axis=0), picks @ trials / count]))
    found = []
    for threshold in thresholds:
        places = _first_crossings(log2_copies, curves, threshold)
        centre, spread = float(places[0]), places[1:][np.isfinite(places[1:])]
        if centre == -math.inf:
            found.append(Crossing(threshold, qubits, "left_censored", float(log2_copies[0])))
        elif centre == math.inf:
            found.append(Crossing(threshold, qubits, "right_censored", float(log2_copies[-1])))
        elif len(spread) < _FEWEST_REPLICATES:
            found.append(Crossing(threshold, qubits, "unstable", centre))
        else:
            low, high = np.percentile(spread, (5, 95))
            sigma = max(float(high - low) / 2 / 1.645, _SMALLEST_SIGMA_K * qubits)
            found.append(Crossing(threshold, qubits, "ok", centre, sigma))
    return found


def isotonic(curves: Floats) -> Floats:
    """The closest non-decreasing curve to each row.

    Point `i` is the largest, over starts up to `i`, of the smallest mean of a run from that start
    through `i`. Unlike pooling adjacent violators, this handles all rows at once.
    """
    result = np.full(curves.shape, -np.inf)
    for start in range(curves.shape[1]):
        means = curves[:, start:].cumsum(axis=1) / np.arange(1, curves.shape[1] - start + 1)
        smallest = np.minimum.accumulate(means[:, ::-1], axis=1)[:, ::-1]
        result[:, start:] = np.maximum(result[:, start:], smallest)
    return result


def _first_crossings(grid: Floats, curves: Floats, threshold: float) -> Floats:
    """Each rising curve's crossing; minus or plus infinity if it is left- or right-censored."""
    below = (curves < threshold).sum(axis=1)
    places = np.where(below == 0, -np.inf, np.inf)
    rows = np.flatnonzero((below > 0) & (below < len(grid)))
    after = below[rows]
    start, end = curves[rows, after - 1], curves[rows, after]
    places[rows] = grid[after - 1] + (threshold - start) / (end - start) * np.diff(grid)[after - 1]
    return places
