"""Linear cross-entropy, for outputs so scrambled that no single parity carries signal."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from qverdict.arrays import Ints
from qverdict.inputs.model import Counts
from qverdict.simulation.wide.states import Block


class Overlap(NamedTuple):
    """The share of the ideal distribution in the counts: 1 without noise, 0 if uniform."""

    value: float
    stderr: float


def contrast(block: Block) -> float:
    """The ideal distribution's squared distance from uniform; about 1 for a random circuit."""
    return float(len(block.probabilities) * (block.probabilities.astype(float) ** 2).sum() - 1)


def measure_overlap(block: Block, counts: Counts, source: Ints) -> Overlap:
    """The overlap of a block, with the network's bits taken from the columns `source`."""
    outcomes = counts.bits[:, source[block.columns]] @ (1 << np.arange(len(block.columns)))
    scores = (len(block.probabilities) * block.probabilities[outcomes] - 1.0) / contrast(block)
    mean = np.average(scores, weights=counts.weights)
    variance = max(np.average((scores - mean) ** 2, weights=counts.weights), 1 / contrast(block))
    return Overlap(float(mean), float(np.sqrt(variance / counts.shots)))
