"""Read each label from one element of the squared shadow estimate."""

from collections.abc import Iterator, Sequence

import numpy as np

from qverdict.advantage.learners.estimates import real_estimates
from qverdict.advantage.learners.scoring import Problem, score_evidence
from qverdict.advantage.task import random_function
from qverdict.arrays import Array, Floats


def trial(
    problem: Problem, copies: Sequence[int], rng: np.random.Generator
) -> Iterator[tuple[float, float]]:
    function = random_function(problem.qubits, rng)
    for estimate in real_estimates(function, problem, copies, rng):
        yield score_evidence(decode(estimate, problem.concept), function, problem.concept)


def decode(estimate: Array, concept: int) -> Floats:
    """Evidence on the label at each position: negative for 1.

    The state is real, so the imaginary parts would add only noise.
    """
    rows = estimate.real
    evidence: Floats = np.einsum("yt,yt->y", rows, rows[np.arange(len(rows)) ^ concept])
    return evidence
