"""Measure-first learners, run on an experiment's counts or on counts drawn from its prediction."""

from collections.abc import Sequence

import numpy as np

from qverdict.advantage.experiment.key import AnswerKey
from qverdict.advantage.experiment.states import Family, all_outcomes
from qverdict.advantage.task import Preparation
from qverdict.arrays import Bits, Floats
from qverdict.inputs.model import Counts
from qverdict.tensors import parities

# The general learners keep a belief about every position.
MAX_TABLE_QUBITS = 14
# The learner of low-degree states searches all values of the coefficients at one qubit.
MAX_COEFFICIENTS = 16
_POSITIONS = 512
_RETRIEVAL = "phase-retrieval"


def mixed_bases(family: Family) -> tuple[int, ...]:
    """The bases of phase retrieval, which is made for uniformly random states."""
    if not family.uniform or family.qubits < 3:
        return ()
    from qverdict.advantage.learners.retrieval import retrieval_bases

    return retrieval_bases(family.qubits)


def learners_for(key: AnswerKey) -> dict[str, slice]:
    """The learners that can be run, and which of a function's measure-first circuits each reads."""
    family, edges = key.family, slice(key.family.qubits)
    learners = {}
    if family.qubits <= MAX_TABLE_QUBITS:
        learners = {"hypergraph": edges, "belief-propagation": edges}
        if key.mixed:
            learners[_RETRIEVAL] = slice(family.qubits, None)
    crowding = np.bincount(np.concatenate(family.monomials)).max()
    if not family.uniform and crowding <= MAX_COEFFICIENTS:
        learners["polynomial"] = edges
    return learners


def subsample(counts: Counts, shots: int, rng: np.random.Generator) -> Counts:
    """Some of the shots, drawn without replacement."""
    if shots >= counts.shots:
        return counts
    picked = np.searchsorted(
        counts.weights.cumsum(), rng.choice(counts.shots, shots, False), "right"
    )
    rows, weights = np.unique(picked, return_counts=True)
    return Counts(counts.bits[rows], weights, counts.clbits)


def _equivalent_noise(key: AnswerKey, index: int) -> Preparation:
    """The depolarizing noise that would leave an edge its predicted visibility, to first order."""
    loss = -np.log(max(float(key.predicted[index, 1:].mean()), 0.05))
    return Preparation("depolarizing", min(1.5 * loss / (key.family.qubits + 1), 0.5))


def predicted_counts(
    learner: str, key: AnswerKey, index: int, shots: int, rng: np.random.Generator
) -> list[Counts]:
    """A learner's counts of one function, drawn with the predicted visibilities of its edges."""
    family, drawn = key.family, []
    clbits = tuple(range(family.qubits))
    if learner == _RETRIEVAL:
        from qverdict.advantage.learners.records import measure

        table, noise = family.table(key.functions[index]), _equivalent_noise(key, index)
        rows = measure(table, key.mixed, shots * len(key.mixed), noise, rng).counts
        return [Counts(all_outcomes(family.qubits)[row > 0], row[row > 0], clbits) for row in rows]
    for qubit, unit in enumerate(np.eye(family.qubits, dtype=np.uint8)):
        bits = rng.integers(2, size=(shots, family.qubits), dtype=np.uint8)
        wrong = rng.random(shots) > (1 + key.predicted[index, 1 + qubit]) / 2
        near = np.array([qubit in term for term in family.monomials])
        bits[:, qubit] = family.labels(key.functions[index] & near, bits, unit) ^ wrong
        drawn.append(Counts(bits, np.ones(shots, dtype=np.int64), clbits))
    return drawn


def accuracies(
    learner: str, key: AnswerKey, index: int, seen: Sequence[Counts], rng: np.random.Generator
) -> tuple[float, float]:
    """A learner's accuracy on one function, at given positions and at positions that it chooses."""
    family, function = key.family, key.functions[index]
    if learner == "polynomial":
        positions = rng.integers(2, size=(_POSITIONS, family.qubits), dtype=np.uint8)
        wrong = family.labels(function ^ fit_polynomial(family, seen, rng), positions, key.concept)
        return 1 - float(wrong.mean()), 1 - float(wrong.mean())
    from qverdict.advantage.learners import belief, hypergraph, retrieval
    from qverdict.advantage.learners.records import Records, edge_bases
    from qverdict.advantage.learners.scoring import Problem, score_beliefs

    table = np.array([counts.histogram(counts.clbits) for counts in seen], dtype=np.int64)
    noise, edges = _equivalent_noise(key, index), edge_bases(family.qubits)
    if learner == _RETRIEVAL:
        beliefs = retrieval.decode(Records(key.mixed, table), noise, seed=rng)
    elif learner == "hypergraph":
        beliefs = hypergraph.decode(Records(edges, table), seed=rng)
    else:
        beliefs = belief.decode(Records(edges, table), noise)
    problem = Problem(family.qubits, key.weight, noise)
    return score_beliefs(beliefs, family.table(function), problem, rng)


def fit_polynomial(family: Family, edges: Sequence[Counts], rng: np.random.Generator) -> Bits:
    """The likeliest coefficients, for a learner that knows the family.

    The parity along a qubit is linear in the coefficients of the monomials that hold it, so one
    Walsh-Hadamard transform scores all their values. Qubits that share a monomial vote on it.
    """
    votes: Floats = rng.uniform(-0.01, 0.01, len(family.monomials))
    for qubit, counts in enumerate(edges):
        near = [place for place, term in enumerate(family.monomials) if qubit in term]
        bits = counts.bits.T.copy()
        signed = counts.weights * (1.0 - 2.0 * bits[qubit])
        bits[qubit] = 1
        features = np.array([bits[list(family.monomials[place])].min(axis=0) for place in near])
        powers = 1 << np.arange(len(near))
        agreement = parities(np.bincount(powers @ features, signed, 1 << len(near)))
        best = rng.choice(np.flatnonzero(agreement == agreement.max()))
        # A vote counts by how much worse the fit gets when that coefficient alone changes.
        votes[near] += np.where(best & powers, 1, -1) * (agreement[best] - agreement[best ^ powers])
    return (votes > 0).astype(np.uint8)
