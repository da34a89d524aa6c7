"""Simulating a learner over many random functions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qverdict.advantage.learners.catalog import MOST_COPIES, Learner, find_learner
from qverdict.advantage.learners.scoring import Problem, scoring_index
from qverdict.advantage.task import Preparation, whole_number
from qverdict.arrays import Floats
from qverdict.errors import InputError

MOST_TRIALS = 100_000


@dataclass(frozen=True)
class MeasureFirstAccuracy:
    """A learner's simulated accuracy.

    Attributes:
        accuracy: The probability of a right label, averaged over functions.
        stderr: Its standard error; NaN from a single trial.
        learner: The learner's name.
        scoring: `"given"` or `"chosen"`.
        trials: The number of random functions, or of training sets for the classifier.
    """

    accuracy: float
    stderr: float
    learner: str
    scoring: str
    trials: int


def measure_first_accuracy(
    qubits: int,
    copies: float,
    learner: str = "hypergraph",
    channel: str = "relaxation",
    strength: float = 0.1,
    weight: int | None = None,
    trials: int = 48,
    seed: int = 0,
    *,
    scoring: str = "given",
    shadows: str | None = None,
) -> MeasureFirstAccuracy:
    """Simulate a learner that measures its copies before it is told the concept.

    Args:
        qubits: The size of each copy.
        copies: How many it measures.
        learner: A name in `LEARNERS`.
        channel: The preparation noise: `"dephasing"`, `"depolarizing"` or `"relaxation"`.
        strength: That channel's strength.
        weight: The number of ones in the concept; all qubits if left out.
        trials: The number of random functions.
        seed: Fixes the functions and the measurements.
        scoring: `"given"` asks at a uniformly random position. With `"chosen"` the learner answers
            where it is surest.
        shadows: For learners that decode a shadow estimate: `"simplified"` or `"exact"` for that
            Gaussian surrogate, or `"explicit"` for sampled snapshots.

    Raises:
        InputError: An argument is unknown or out of range, or the size does not fit in memory.
    """
    strategy, column = find_learner(learner), scoring_index(scoring)
    if isinstance(copies, float) and copies.is_integer():
        copies = int(copies)
    budget = [whole_number("copies", copies, 1, MOST_COPIES)]
    problem = Problem(
        qubits, qubits if weight is None else weight, Preparation(channel, strength), shadows
    )
    strategy.check(problem, budget)
    whole_number("trials", trials, 1, MOST_TRIALS)
    whole_number("seed", seed, 0, 2**128)
    problem = Problem(int(problem.qubits), int(problem.weight), problem.preparation, shadows)
    require_memory(strategy, problem, budget, available_memory())
    scores = run_trials(strategy, problem, budget, trials, seed)[:, 0, column]
    stderr = scores.std(ddof=1) / math.sqrt(trials) if trials > 1 else math.nan
    return MeasureFirstAccuracy(float(scores.mean()), float(stderr), learner, scoring, trials)


def run_trials(
    learner: Learner, problem: Problem, copies: Sequence[int], trials: int, seed: int
) -> Floats:
    """Accuracies with shape `(trials, len(copies), scorings)`."""
    streams = np.random.default_rng(seed).spawn(trials)
    return np.array([list(learner.trial(problem, copies, rng)) for rng in streams])


def available_memory() -> int:
    """The bytes that this machine can give without swapping."""
    import psutil

    return int(psutil.virtual_memory().available)


def require_memory(learner: Learner, problem: Problem, copies: Sequence[int], at_hand: int) -> int:
    """The bytes that a trial needs, or an `InputError` if that is more than is at hand."""
    needed = learner.memory(problem, copies)
    if needed > at_hand:
        raise InputError(
            f"{learner.name} at {problem.qubits} qubits needs about {needed / 1e9:.1f} GB of "
            f"memory, but {at_hand / 1e9:.1f} GB is available"
        )
    return needed
