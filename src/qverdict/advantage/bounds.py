"""The fewest copies with which any measure-first learner can reach an accuracy.

Both bounds hold for uniformly random functions, any noise and any measurement, even one that is
adaptive or acts on all copies together. An outcome's amplitude on `N` copies is a polynomial `q` of
degree `N` in the signs `(-1)**f(x)`, and the posterior is `|q|**2`. Read `q` as a state with a
qubit for each position, of which at most `N` are excited. The visibility of the label of a pair of
positions is then the expectation of XX on their two qubits.
"""

import math

from qverdict.advantage.learners.scoring import scoring_index
from qverdict.advantage.task import concept_counts, whole_number
from qverdict.errors import InputError

_MAX_QUBITS = 1000


def lower_bound(
    accuracy: float, qubits: int, scoring: str = "given", weight: int | None = None
) -> float:
    """log2 of the fewest copies that reach an accuracy, and never less than one copy.

    At a given position, one concept's `2**(n - 1)` pairs are disjoint, and visibility `v` takes
    `1 - sqrt(1 - v**2)` excitations in each.

    At a chosen position the learner picks one pair for each of `M` concepts, with one end on each
    side of bit 0. By Cauchy-Schwarz, each of the four products of raising and lowering operators in
    XX sums over those pairs to at most `sqrt(M) * N / 2`, so `v <= 2 N / sqrt(M)`. This bound is on
    the mean over all concepts up to a weight: a measurement made for one known concept could simply
    be the coherent one.

    Args:
        accuracy: The probability of a right label.
        qubits: The size of each copy.
        scoring: `"given"` for a uniformly drawn position, or `"chosen"` for the learner's own.
        weight: The most ones that a concept can have; any number if left out.
    """
    qubits = whole_number("qubits", qubits, 1, _MAX_QUBITS)
    weight = qubits if weight is None else whole_number("weight", weight, 1, qubits)
    if not 0 <= accuracy <= 1:
        raise InputError(f"accuracy must be from 0 to 1, not {accuracy!r}")
    visibility = max(2 * accuracy - 1, 0)
    if scoring_index(scoring):
        fewest = visibility * math.sqrt(concept_counts(qubits, weight).sum()) / 2
        from_one = one_copy_limit(qubits, weight)
    else:
        fewest = 2.0 ** (qubits - 1) * visibility**2 / (1 + math.sqrt(1 - visibility**2))
        from_one = 0.5 + 2.0**-qubits
    return math.log2(max(fewest, 2 if accuracy > from_one else 1))


def one_copy_limit(qubits: int, weight: int) -> float:
    """The best mean accuracy of one copy at a chosen position, which `lookup` attains.

    One excitation cannot be raised or lowered twice, which halves the bound.
    """
    return (1 + 1 / math.sqrt(concept_counts(qubits, weight).sum())) / 2
