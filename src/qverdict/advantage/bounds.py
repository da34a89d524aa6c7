"""The fewest copies with which any measure-first learner can reach an accuracy.

Both bounds hold for uniformly random functions, any noise and any measurement, even one that is
adaptive or acts on all copies together. Each compares two amounts of information about `f`:

- What `N` copies hold. Before noise they lie in the symmetric subspace of dimension
  `binomial(D + N - 1, N)`, with `D = 2**n`. By Holevo's theorem a measurement reveals at most its
  logarithm, which is below `D * g(N / D)` with `g(x) = (1 + x) log2(1 + x) - x log2(x)`.
- What the answers need. Guessing `k` independent fair bits with mean accuracy `A` takes
  `k * (1 - h(A))` bits, with `h` the binary entropy.
"""

import math

from qverdict.advantage.learners.scoring import scoring_index
from qverdict.advantage.task import whole_number
from qverdict.errors import InputError

_MAX_QUBITS = 1000


def lower_bound(
    accuracy: float, qubits: int, scoring: str = "given", weight: int | None = None
) -> float:
    """log2 of the fewest copies that reach an accuracy, and never less than one copy.

    At a given position, the `k = 2**(n - 1)` labels of any one concept are independent.

    At a chosen position the learner picks one pair `{y, y ^ concept}` for each of `M` concepts.
    Those pairs form a bipartite graph, which splits into at most `M / (2 sqrt(M) - 1)` forests,
    rounded up (Nash-Williams). The labels on a forest are independent, so `k` is `M` over that
    number. This bound is on the mean accuracy over all concepts up to a weight: a measurement made
    for one known concept could simply be the coherent one.

    Args:
        accuracy: The probability of a right label.
        qubits: The size of each copy.
        scoring: `"given"` for a uniformly drawn position, or `"chosen"` for the learner's own.
        weight: The most ones that a concept can have; any number if left out.
    """
    qubits = whole_number("qubits", qubits, 1, _MAX_QUBITS)
    scoring_index(scoring)
    if not 0 <= accuracy <= 1:
        raise InputError(f"accuracy must be from 0 to 1, not {accuracy!r}")
    labels = 2.0 ** (qubits - 1)
    if scoring == "chosen":
        ones = qubits if weight is None else whole_number("weight", weight, 1, qubits)
        labels = float(sum(math.comb(qubits - 1, others) for others in range(ones)))
        labels /= math.ceil(labels / (2 * math.sqrt(labels) - 1))
    entropy = -sum(p * math.log2(p) for p in (accuracy, 1 - accuracy) if p)
    needed = labels * (1 - entropy) if accuracy > 0.5 else 0.0
    too_few, enough = 0.0, float(qubits)
    for _ in range(50):
        middle = (too_few + enough) / 2
        too_few, enough = (middle, enough) if _held(middle, qubits) < needed else (too_few, middle)
    return too_few


def _held(log2_copies: float, qubits: int) -> float:
    """The most bits about `f` that this many copies can reveal."""
    load = 2.0 ** (log2_copies - qubits)
    per_copy = (1 + load) * math.log1p(load) / (load * math.log(2)) + qubits - log2_copies
    return float(2.0**log2_copies * min(per_copy, qubits))
