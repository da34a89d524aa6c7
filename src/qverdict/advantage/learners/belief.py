"""Belief propagation on the hypergraph protocol's measurements.

The posterior over `f` is close to an Ising model on the hypercube, in which each edge's coupling is
the log-likelihood ratio of its counts. Unlike a spanning forest it uses every edge, and it knows
which outcomes the noise makes unreliable.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from qverdict.advantage.kernels import kernel
from qverdict.advantage.learners.records import Records, edge_bases, measure
from qverdict.advantage.learners.scoring import Problem, score_beliefs
from qverdict.advantage.task import Preparation, random_function
from qverdict.arrays import Floats, Ints

# No edge is certain, so that real records, which always hold some contradiction, stay decodable.
_SUREST = 0.998
_SWEEPS = 60
_REPAIRS = 3


def trial(
    problem: Problem, copies: Sequence[int], rng: np.random.Generator
) -> Iterator[tuple[float, float]]:
    function = random_function(problem.qubits, rng)
    for number in copies:
        records = measure(function, edge_bases(problem.qubits), number, problem.preparation, rng)
        yield score_beliefs(decode(records, problem.preparation), function, problem, rng)


def decode(records: Records, preparation: Preparation) -> Floats:
    """The posterior mean of `(-1)**f` at each position, relative to one well-measured position."""
    records.require_edges()
    visibility, spread = edge_visibility(records.qubits, preparation)
    weights = np.bitwise_count(np.arange(records.counts.shape[1] // 2))
    strength = np.arctanh(np.minimum(visibility, _SUREST))
    couplings = _couplings(records.counts, strength, spread, weights)
    beliefs = _propagate(couplings, _anchored(couplings))
    agreement = _agreement(beliefs, couplings)
    # With many copies, an early wrong edge can flip a whole region. The wall around it costs each
    # position only a few of its edges, so messages never remove it, but diffusion does.
    for _ in range(_REPAIRS):
        if beliefs @ beliefs < len(beliefs) / 2 or agreement.min() > 0.95 * np.median(agreement):
            break
        smooth = _diffuse(beliefs.astype(np.float32), couplings, 16)
        repaired = _propagate(couplings, np.exp(0.1 * np.sign(smooth), dtype=float))
        if (improved := _agreement(repaired, couplings)).sum() <= agreement.sum():
            break
        beliefs, agreement = repaired, improved
    return beliefs


def _anchored(couplings: Floats) -> Floats:
    """Even odds, except at the position with the most evidence around it.

    Fixing its sign breaks the symmetry between `f` and its complement at one place only. A random
    start breaks it at many, and leaves regions that disagree.
    """
    odds = np.ones(2 * couplings.shape[1])
    odds[_diffuse(odds.astype(np.float32), couplings**2, 2).argmax()] = 1e3
    return odds


def _propagate(couplings: Floats, odds: Floats) -> Floats:
    to_low, to_high = np.ones_like(couplings), np.ones_like(couplings)
    beliefs = np.zeros_like(odds)
    for _ in range(0, _SWEEPS, 4):
        odds = _sweeps(odds, couplings, to_low, to_high, 4)
        before, beliefs = beliefs, 1 - 2 / (1 + odds)
        change = beliefs - before
        if change @ change <= 1e-4 * (beliefs @ beliefs):
            break
    # The commonest wall cuts the hypercube in half, and is undone by flipping one side.
    for row in couplings:
        zero, one = beliefs[0::2], beliefs[1::2]
        beliefs = np.concatenate([zero, one if row @ (zero * one) >= 0 else -one])
    return beliefs


def _agreement(beliefs: Floats, couplings: Floats) -> Floats:
    """For each direction, the net share of its evidence that the beliefs' signs satisfy."""
    signs, shares = np.sign(beliefs).astype(np.float32), []
    for row in couplings:
        zero, one = signs[0::2], signs[1::2]
        shares.append(row @ (zero * one) / max(np.abs(row).sum(), 1e-9))
        signs = np.concatenate([zero, one])
    return np.array(shares)


def edge_visibility(qubits: int, preparation: Preparation) -> tuple[Floats, Floats]:
    """How well an outcome reflects its own edge, by the number of ones among its Z bits.

    Returns:
        The visibility of the edge's parity, and the variance that other edges add to it by feeding
        the same outcome. Their share does not average out over repeats, which caps the evidence.
    """
    flips = preparation.flips
    origins = flips / np.maximum(flips.sum(axis=1, keepdims=True), 1e-300)
    ones = np.arange(qubits)
    powers = np.stack([qubits - 1 - ones, ones], axis=1)
    visibility = preparation.active * (np.diag(origins) ** powers).prod(axis=1)
    total = preparation.active**2 * ((origins**2).sum(axis=1) ** powers).prod(axis=1)
    return visibility, np.maximum(total - visibility**2, 0) / np.maximum(1 - total, 1e-3)


@kernel(fastmath=True)
def _couplings(counts: Ints, strength: Floats, spread: Floats, weights: Ints) -> Floats:
    """The mean of each edge's sign given its counts, in the order in which `_sweeps` meets them."""
    qubits, size = counts.shape
    couplings = np.zeros((qubits, size // 2), np.float32)
    for direction in range(qubits):
        bit, above = 1 << direction, size >> direction + 1
        for top in range(above):
            for bottom in range(bit):
                low = 2 * bit * top + bottom
                plus, minus = counts[direction, low], counts[direction, low + bit]
                if plus != minus:
                    edge = bottom * above + top
                    ones = weights[edge]
                    field = (
                        strength[ones] * (plus - minus) / (1 + (plus + minus - 1) * spread[ones])
                    )
                    mean = 1 - 2 / (1 + math.exp(2 * min(field, 20.0)))
                    couplings[direction, edge] = min(max(mean, -_SUREST), _SUREST)
    return couplings


@kernel(fastmath=True)
def _diffuse(values: Floats, couplings: Floats, sweeps: int) -> Floats:
    """Let each position add its neighbours' values times their couplings, up to a scale."""
    half, spare = couplings.shape[1], np.empty_like(values)
    for _ in range(sweeps):
        for row in couplings:
            low, high = spare[:half], spare[half:]
            for edge in range(half):
                zero, one = values[2 * edge], values[2 * edge + 1]
                low[edge] = zero + row[edge] * one
                high[edge] = one + row[edge] * zero
            values, spare = spare, values
        values /= np.abs(values).max()
    return values


@kernel(fastmath=True, error_model="numpy")
def _sweeps(
    odds: Floats, couplings: Floats, to_low: Floats, to_high: Floats, sweeps: int
) -> Floats:
    """Update the messages one direction at a time, and return each position's odds of `f = 0`.

    Messages are odds too, so an update needs no logarithm. Positions rotate by one bit after each
    direction, as in `transforms.butterflies`.
    """
    half = couplings.shape[1]
    spare = np.empty_like(odds)
    for _ in range(sweeps):
        for direction in range(len(couplings)):
            row, down, up = couplings[direction], to_low[direction], to_high[direction]
            low, high = spare[:half], spare[half:]
            for edge in range(half):
                same, differ = 1.0 + row[edge], 1.0 - row[edge]
                zero, one = odds[2 * edge] / down[edge], odds[2 * edge + 1] / up[edge]
                new_down = np.float32((same * one + differ) / (differ * one + same))
                new_up = np.float32((same * zero + differ) / (differ * zero + same))
                down[edge], up[edge] = new_down, new_up
                low[edge], high[edge] = zero * new_down, one * new_up
            odds, spare = spare, odds
    return odds
