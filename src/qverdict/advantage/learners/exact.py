"""Learners whose copies at a chosen position have a closed form.

Each must reach the accuracy on every concept up to a weight. Costs are log2 of the copies, and
infinite where the learner cannot reach it.
"""

import math

import numpy as np

from qverdict.advantage.task import Preparation, concept_counts
from qverdict.arrays import Floats

LONGEST_CHAIN = 15
# Below these sizes, the counts of chains and of purified copies are far from their limits.
_CHAINS_FROM = 10
_FEWEST_PURIFIED = 20


def visibilities(qubits: int, weight: int, noise: Preparation) -> Floats:
    """V_p at each weight from 1 up. It never grows with the weight."""
    return np.array([noise.visibility(qubits, ones) for ones in range(1, weight + 1)])


def sharing(ratios: Floats) -> tuple[Floats, Floats]:
    """How concepts share copies so that each keeps a given ratio of its V_p.

    A copy that serves `m` concepts leaves each the ratio `1 / sqrt(m)`.

    Returns:
        `m`, and the chance of being served so. The others are served `m + 1` to a copy.
    """
    served = np.floor(np.maximum(ratios, 1e-6) ** -2)
    more, less = served**-0.5, (served + 1) ** -0.5
    return served, np.clip((ratios - less) / (more - less), 0, 1)


def table_size(counts: Floats, ratios: Floats) -> float:
    """The copies that `sharing` takes for so many concepts of each ratio, before rounding up."""
    served, chance = sharing(ratios)
    return float(counts @ (chance / served + (1 - chance) / (served + 1)))


def lookup(accuracy: float, qubits: int, weight: int, noise: Preparation) -> float:
    """Each copy is measured for a few concepts fixed in advance: about `M (v / V_p)**2` copies."""
    wanted, at_hand = 2 * accuracy - 1, visibilities(qubits, weight, noise)
    if wanted > at_hand[-1] + 1e-12 or not at_hand[-1]:
        return math.inf
    counts, ratios = concept_counts(qubits, weight), np.minimum(wanted / at_hand, 1)
    if counts @ ratios**2 <= 1 + 1e-9:  # One copy can be shared unequally.
        return 0.0
    return math.log2(math.ceil(table_size(counts, ratios) - 1e-9))


def chained_lookup(accuracy: float, qubits: int, weight: int, noise: Preparation) -> float:
    """A share `c` of all concepts gets a copy each, and chains of their pairs answer for others.

    The pairs form a random graph, in which a concept has `c**k` chains of each odd length `k` on
    average. The shortest is used. Each link costs a factor of V_p, so this wins only in weak noise.
    """
    share = np.linspace(0, 1, 4001)[1:, None]
    lengths = np.arange(3, LONGEST_CHAIN + 1, 2)
    found = np.diff(1 - np.exp(-np.cumsum(share**lengths, axis=1)), axis=1, prepend=0)
    link = noise.active * ((noise.active + noise.passive) / 2) ** (qubits - 1)
    direct = share[:, 0]
    reached = direct * noise.visibility(qubits, weight) + (1 - direct) * (found @ link**lengths)
    enough = direct[reached >= 2 * accuracy - 1]
    return qubits - 1 + math.log2(enough[0]) if enough.size and qubits >= _CHAINS_FROM else math.inf


def joint(accuracy: float, qubits: int, weight: int, noise: Preparation) -> float:
    """An estimate for a learner that holds all its copies in an error-free quantum memory.

    It shuffles `K` pure copies coherently among `m` slots, and fills the others with the state of
    `f = 0`. It measures every slot in Z, and in X the flag that says which kind the slot holds.
    Any two flags then give their positions' label with visibility `2 q (1 - q)`, for `q = K / m`,
    so about `2**(n / 2)` slots have a pair for most concepts. That stops short of accuracy 0.75.

    Purifying many noisy copies together keeps the share by which the state's largest eigenvalue
    exceeds the next.
    """
    branches = (np.abs(noise.kraus) ** 2).sum(axis=(1, 2)) / 2
    purified = branches[0] ** (qubits - 1) * (branches[0] - branches[1:].max())
    one = abs(noise.kraus[0, 1, 1]) ** 2 / (2 * branches[0])
    differ = 2 * one * (1 - one)
    chance = differ**weight * (1 - differ) ** (qubits - weight)
    filled = np.geomspace(1e-3, 0.5, 500)
    covered = (2 * accuracy - 1) / (2 * filled * (1 - filled))
    if not (purified > 0 and chance > 0 and 0 < covered[-1] < 1):
        return math.inf
    pairs = -np.log1p(-covered[covered < 1])
    pure = float((filled[covered < 1] * np.sqrt(2 * pairs)).min()) / math.sqrt(chance)
    return math.log2(pure) - math.log2(purified) if pure * purified > _FEWEST_PURIFIED else math.inf
