"""The paper's hypergraph protocol: trust the most frequent edge parities first.

Each outcome is one linear equation over GF(2) in the coefficients of `f`, and also an edge of the
hypercube. An equation depends on earlier ones exactly when its edge closes a cycle, so eliminating
in order of count is Kruskal's maximum spanning forest.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from qverdict.advantage.kernels import kernel
from qverdict.advantage.learners.records import Records, edge_bases, measure
from qverdict.advantage.learners.scoring import Problem, score_beliefs
from qverdict.advantage.task import random_function
from qverdict.arrays import Floats, Ints

_MANY_ROWS = 2**20


def trial(
    problem: Problem, copies: Sequence[int], rng: np.random.Generator
) -> Iterator[tuple[float, float]]:
    function = random_function(problem.qubits, rng)
    for number in copies:
        evenly = number + -number % problem.qubits
        records = measure(function, edge_bases(problem.qubits), evenly, problem.preparation, rng)
        yield score_beliefs(decode(records, seed=rng), function, problem, rng)


def decode(records: Records, *, seed: int | np.random.Generator = 0) -> Floats:
    """Beliefs about `(-1)**f`, up to one overall sign.

    The signs are the protocol's. The sizes, which matter only to a learner choosing its position,
    grow with the counts that agree with a vertex's sign, and are tiny outside the largest tree.
    """
    records.require_edges()
    rows = sorted_rows(records, np.random.default_rng(seed))
    signs, roots = _spanning_forest(rows, records.qubits)
    support = np.maximum(_support(records.counts, signs), 0.5)
    beliefs: Floats = signs * np.where(roots == np.bincount(roots).argmax(), support, 1e-6)
    return beliefs


def sorted_rows(records: Records, rng: np.random.Generator) -> Ints:
    """The observed `direction * 2**n + outcome`, most frequent first, with ties in random order."""
    counts = records.counts.ravel()
    rows, most = np.flatnonzero(counts > 0), counts.max()
    if len(rows) > _MANY_ROWS and most < 2**16:
        # One sort of packed integers (rarity, 18 random bits, row) never leaves the cache for long.
        keys: Ints = (most - counts[rows]).astype(np.int64) << 47
        keys |= rng.integers(2**18, size=len(rows)) << 29
        keys |= rows
        keys.sort()
        return keys & 2**29 - 1
    rng.shuffle(rows)
    rarity = most - counts[rows]
    # NumPy sorts 8- and 16-bit keys by radix, in linear time.
    return rows[np.argsort(rarity.astype(np.min_scalar_type(most)), kind="stable")]


@kernel()
def _spanning_forest(rows: Ints, qubits: int) -> tuple[Floats, Ints]:
    """Each vertex's sign relative to its tree's root, and that root."""
    size = 1 << qubits
    # Twice the parent plus the parity to it; at a root, minus the size of its tree.
    links = np.full(size, -1, np.int32)
    trees = size
    for row in rows:
        bit, outcome = 1 << (row >> qubits), row & size - 1
        large, one = _find(links, outcome & ~bit)
        small, other = _find(links, outcome | bit)
        if large != small:
            if links[large] > links[small]:
                large, small = small, large
            links[large] += links[small]
            links[small] = 2 * large + (one ^ other ^ (outcome & bit != 0))
            trees -= 1
            if trees == 1:
                break
    signs, roots = np.empty(size, np.float32), np.empty(size, np.int32)
    for vertex in range(size):
        roots[vertex], parity = _find(links, vertex)
        signs[vertex] = 1 - 2 * parity
    return signs, roots


@kernel(inline="always")
def _find(links: Ints, vertex: int) -> tuple[int, int]:
    root, parity = vertex, 0
    while links[root] >= 0:
        parity ^= links[root] & 1
        root = links[root] >> 1
    if root != vertex:
        links[vertex] = 2 * root + parity
    return root, parity


@kernel()
def _support(counts: Ints, signs: Floats) -> Floats:
    """For each vertex, the counts on its edges that agree with the signs, less the others."""
    support = np.zeros(len(signs))
    for direction, row in enumerate(counts):
        bit = 1 << direction
        for start in range(0, len(signs), 2 * bit):
            for low in range(start, start + bit):
                agreement = (row[low] - row[low + bit]) * signs[low] * signs[low + bit]
                support[low] += agreement
                support[low + bit] += agreement
    return support
