"""Read each label from the sign of one element of the shadow estimate."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from qverdict.advantage.learners.estimates import real_estimates
from qverdict.advantage.learners.scoring import Problem, label_evidence, score_evidence
from qverdict.advantage.task import phase_state, random_function
from qverdict.advantage.transforms import by_mask, transform
from qverdict.arrays import Array, Floats


def trial(
    problem: Problem, copies: Sequence[int], rng: np.random.Generator
) -> Iterator[tuple[float, float]]:
    function, concept = random_function(problem.qubits, rng), problem.concept
    if problem.shadows is not None:
        for estimate in real_estimates(function, problem, copies, rng):
            yield score_evidence(decode(estimate, concept), function, concept)
        return
    # The simplified surrogate's elements are independent, so only the ones read need to exist.
    preparation = problem.preparation
    damping = by_mask(problem.qubits, concept, preparation.active * np.eye(2), preparation.flips)
    elements = transform(label_evidence(phase_state(function), concept), damping)
    draws = rng.standard_normal(len(function))
    noise = (draws + draws[np.arange(len(function)) ^ concept]) * math.sqrt(1.5**problem.weight) / 2
    for number in copies:
        yield score_evidence(elements + noise / math.sqrt(number), function, concept)


def decode(estimate: Array, concept: int) -> Floats:
    """Evidence on the label at each position: negative for 1."""
    positions = np.arange(len(estimate))
    evidence: Floats = estimate.real[positions, positions ^ concept]
    return evidence
