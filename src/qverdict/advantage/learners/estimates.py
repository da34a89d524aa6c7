"""Simulated shadow estimates of one noisy state, for the learners that decode a matrix."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from qverdict.advantage import shadows
from qverdict.advantage.learners.scoring import Problem
from qverdict.advantage.task import noisy_state
from qverdict.arrays import Bits, Floats


def real_estimates(
    function: Bits, problem: Problem, copies: Sequence[int], rng: np.random.Generator
) -> Iterator[Floats]:
    """The real part of the estimate from each number of copies."""
    if problem.shadows == "explicit":
        for number in copies:
            measured = shadows.measure_shadows(function, number, problem.preparation, seed=rng)
            yield measured.estimate().real
        return
    state = noisy_state(function, problem.preparation).astype(np.float32)
    if problem.shadows == "exact":
        noise = shadows.exact_noise(problem.qubits, rng).real
    else:
        noise = shadows.simplified_real_noise(problem.qubits, rng)
    for number in copies:
        yield state + noise / math.sqrt(number)
