"""Read `f` from the signs of the shadow estimate's leading eigenvector."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.sparse.linalg import eigsh

from qverdict.advantage.learners.estimates import real_estimates
from qverdict.advantage.learners.scoring import Problem, score_beliefs
from qverdict.advantage.task import phase_state, random_function
from qverdict.advantage.transforms import product_table
from qverdict.arrays import Array, Bits, Floats

LARGEST_DENSE = 10


def trial(
    problem: Problem, copies: Sequence[int], rng: np.random.Generator
) -> Iterator[tuple[float, float]]:
    function = random_function(problem.qubits, rng)
    if problem.shadows is None and problem.qubits > LARGEST_DENSE:
        vectors = limiting_vectors(function, problem, copies, rng)
    else:
        vectors = map(decode, real_estimates(function, problem, copies, rng))
    for vector in vectors:
        yield score_beliefs(vector, function, problem, rng)


def decode(estimate: Array) -> Floats:
    """Beliefs about `(-1)**f`, up to one overall sign."""
    matrix = np.ascontiguousarray(estimate.real)
    vectors: Floats
    if len(matrix) <= 64:
        vectors = np.linalg.eigh(matrix)[1]
    else:
        start = np.random.default_rng(0).standard_normal(len(matrix)).astype(matrix.dtype)
        vectors = eigsh(matrix, k=1, which="LA", v0=start, tol=1e-3)[1]
    return vectors[:, -1]


def limiting_vectors(
    function: Bits, problem: Problem, copies: Sequence[int], rng: np.random.Generator
) -> Iterator[Floats]:
    """The leading eigenvector as it is distributed for large matrices, without building one.

    The state's leading eigenvector is the branch in which no qubit had an error, and its eigenvalue
    `t` is that branch's probability. Each row of the real noise has total variance
    `s = 2.5**n / (2 copies)`. The estimate's eigenvector then has squared overlap `1 - s / t**2`
    with the state's, or none if that is negative, and the rest of it is Gaussian.
    """
    unharmed = np.diag(problem.preparation.kraus[0]).real
    branch = phase_state(function) * product_table(np.tile(unharmed, (problem.qubits, 1)))
    top = float(branch @ branch)
    noise = rng.standard_normal(len(function)) / math.sqrt(len(function))
    for number in copies:
        lost = min(2.5**problem.qubits / (2 * number * top**2), 1.0)
        yield math.sqrt((1 - lost) / top) * branch + math.sqrt(lost) * noise
