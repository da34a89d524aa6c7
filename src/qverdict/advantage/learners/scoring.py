"""What every learner is asked, and how its answers are scored."""

from dataclasses import dataclass

import numpy as np

from qverdict.advantage.task import Preparation, concept_of_weight, labels
from qverdict.arrays import Bits, Floats
from qverdict.errors import InputError

SCORINGS = ("given", "chosen")
# A self-chosen position gives one answer for each concept, so several concepts share each decoding.
_CONCEPTS = 16
_MOST_PAIRS = 1 << 24


@dataclass(frozen=True)
class Problem:
    """One setting of the task.

    Attributes:
        qubits: The size of each copy.
        weight: The number of ones in the concept.
        preparation: The noise on each copy.
        shadows: How shadows are simulated, for the learners that use them; `None` is the default.
    """

    qubits: int
    weight: int
    preparation: Preparation
    shadows: str | None = None

    @property
    def concept(self) -> int:
        return concept_of_weight(self.qubits, self.weight)


def scoring_index(scoring: str) -> int:
    """Where a scoring stands in each pair of accuracies."""
    if scoring not in SCORINGS:
        raise InputError(f"scoring must be 'given' or 'chosen', not {scoring!r}")
    return SCORINGS.index(scoring)


def label_evidence(beliefs: Floats, concept: int) -> Floats:
    """Evidence on each label from beliefs about `(-1)**f`: negative for 1, larger when surer."""
    evidence: Floats = beliefs * beliefs[np.arange(len(beliefs)) ^ concept]
    return evidence


def score_evidence(evidence: Floats, function: Bits, concept: int) -> tuple[float, float]:
    """The accuracy over all positions, and at the position with the strongest evidence.

    No evidence scores one half, as a coin would on average.
    """
    return _score(evidence * (1.0 - 2.0 * labels(function, concept)))


def _score(support: Floats) -> tuple[float, float]:
    """Both accuracies, from each position's evidence for its true label."""
    lead = np.count_nonzero(support > 0) - np.count_nonzero(support < 0)
    surest = support[np.abs(support).argmax()]
    return (1 + float(lead) / len(support)) / 2, (1 + float(np.sign(surest))) / 2


def score_beliefs(
    beliefs: Floats, function: Bits, problem: Problem, rng: np.random.Generator
) -> tuple[float, float]:
    """`score_evidence` for a learner that estimates `f` itself, over concepts of one weight."""
    draws = max(1, min(_CONCEPTS, _MOST_PAIRS >> problem.qubits))
    others = np.tile(np.arange(1, problem.qubits), (draws, 1))
    active = rng.permuted(others, axis=1)[:, : problem.weight - 1]
    concepts = np.unique(1 + (1 << active).sum(axis=1))
    support = beliefs * (1.0 - 2.0 * function)
    given, chosen = np.mean([_score(label_evidence(support, each)) for each in concepts], axis=0)
    return float(given), float(chosen)
