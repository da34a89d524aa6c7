"""Lookup tables: each copy is measured for concepts fixed in advance, and nothing is decoded.

For concepts `a_j` with shares `u_j` of a copy, the outcomes are the states
`|y> + sum_j s_j sqrt(u_j) |y ^ a_j>`, for any `y` with bit 0 clear and any signs `s_j`. Each sign
is its concept's label at `y`, with visibility `sqrt(u_j) V_p`. With one concept this is the
coherent learner's own measurement.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse

from qverdict.advantage.kernels import kernel
from qverdict.advantage.learners import exact
from qverdict.advantage.learners.scoring import Problem
from qverdict.advantage.task import Preparation, concept_counts, random_function
from qverdict.arrays import Bits, Floats, Ints


def trial(
    problem: Problem, copies: Sequence[int], rng: np.random.Generator
) -> Iterator[tuple[float, float]]:
    """The accuracy over all concepts up to the weight, which `plan` makes the same for each."""
    function = random_function(problem.qubits, rng)
    for number in copies:
        concepts, shares, ends = plan(problem, number, rng)
        positions, signs = measure(function, concepts, shares, ends, problem.preparation, rng)
        yield _scores(function, concepts, positions, signs, len(concepts))


def chained_trial(
    problem: Problem, copies: Sequence[int], rng: np.random.Generator
) -> Iterator[tuple[float, float]]:
    """One concept to a copy. The others are answered along the shortest chain of measured pairs."""
    function = random_function(problem.qubits, rng)
    size, asked = len(function), concept_counts(problem.qubits, problem.weight).sum()
    for number in copies:
        tabled = rng.permutation(np.arange(1, size, 2))[:number]
        ones, ends = np.ones(len(tabled)), np.arange(len(tabled)) + 1
        starts, signs = measure(function, tabled, ones, ends, problem.preparation, rng)
        links = sparse.csr_array((signs, (starts, starts ^ tabled)), (size, size))
        evidence = chains = links
        step = (links + links.T) @ (links + links.T) * 1e-4
        for _ in range(exact.LONGEST_CHAIN // 2):
            evidence = evidence + (chains := chains @ step)
        pairs = evidence.tocoo()
        order = np.argsort(-np.abs(pairs.data))
        concepts, first = np.unique((pairs.row ^ pairs.col)[order], return_index=True)
        light = np.bitwise_count(concepts) <= problem.weight
        best = order[first[light]]
        yield _scores(function, concepts[light], pairs.row[best], np.sign(pairs.data[best]), asked)


def _scores(
    function: Bits, concepts: Ints, positions: Ints, signs: Floats, asked: float
) -> tuple[float, float]:
    """Concepts without an answer are guessed, and so is every other position."""
    lead = float(signs @ (1.0 - 2.0 * (function[positions] ^ function[positions ^ concepts])))
    return 0.5 + lead / asked / len(function), 0.5 + lead / asked / 2


def plan(problem: Problem, copies: int, rng: np.random.Generator) -> tuple[Ints, Floats, Ints]:
    """All concepts up to the weight, each one's share of its copy, and where each copy's end."""
    counts = concept_counts(problem.qubits, problem.weight)
    at_hand = exact.visibilities(problem.qubits, problem.weight, problem.preparation).clip(1e-300)
    relative, low, high = at_hand[-1] / at_hand, 0.0, 1.0
    for _ in range(40):
        middle = (low + high) / 2
        fits = exact.table_size(counts, middle * relative) <= copies
        low, high = (middle, high) if fits else (low, middle)
    concepts = rng.permutation(np.arange(1, 1 << problem.qubits, 2))
    concepts = concepts[np.bitwise_count(concepts) <= problem.weight]
    ratios = low * relative[np.bitwise_count(concepts) - 1]
    served, chance = exact.sharing(ratios)
    # Rounding a running total keeps the sum of the shares at its mean.
    alone = np.diff(np.floor(np.cumsum(chance) + (start := rng.random())), prepend=start // 1)
    shares = ratios**2 if copies == 1 else 1 / (served + 1 - alone)
    order = np.argsort(-shares, kind="stable")
    concepts, shares = concepts[order], shares[order]
    _, copy, sizes = np.unique(
        np.minimum(np.cumsum(shares) - shares / 2, copies - 1).astype(int),
        return_inverse=True,
        return_counts=True,
    )
    return concepts, shares / np.bincount(copy, shares)[copy], np.cumsum(sizes)


def measure(
    function: Bits,
    concepts: Ints,
    shares: Floats,
    ends: Ints,
    preparation: Preparation,
    rng: np.random.Generator,
) -> tuple[Ints, Floats]:
    """Each concept's position and sign, from one noisy copy for each stretch up to an end."""
    kraus = preparation.kraus.real + preparation.kraus.imag  # Y is real up to a phase.
    found: tuple[Ints, Floats] = _measure(function, concepts, shares, ends, kraus, rng)
    return found


@kernel()
def _measure(
    function: Bits,
    concepts: Ints,
    shares: Floats,
    ends: Ints,
    kraus: Floats,
    rng: np.random.Generator,
) -> tuple[Ints, Floats]:
    """Born's rule on one quantum trajectory for each copy, of which a few amplitudes suffice."""
    qubits = round(math.log2(len(function)))
    positions, signs = np.empty(len(concepts), np.int64), np.empty(len(concepts))
    branch, start = np.empty(qubits, np.int64), 0
    for end in ends:
        before, flips = int(rng.random() * len(function)), 0
        for qubit in range(qubits):
            bit, left = before >> qubit & 1, rng.random()
            for jump in range(len(kraus)):
                branch[qubit] = jump
                left -= kraus[jump, 0, bit] ** 2 + kraus[jump, 1, bit] ** 2
                if left < 0:
                    break
            flips |= int(kraus[branch[qubit], 0, 1] != 0) << qubit
        centre = before ^ flips
        if centre & 1:
            picked = np.searchsorted(np.cumsum(shares[start : end - 1]), rng.random())
            centre ^= concepts[start + picked]
        terms = np.empty(end - start + 1)
        for term in range(len(terms)):
            at = centre ^ concepts[start + term - 1] if term else centre
            terms[term] = math.sqrt(shares[start + term - 1]) if term else 1.0
            terms[term] *= 1.0 - 2.0 * function[at ^ flips]
            for qubit in range(qubits):
                terms[term] *= kraus[branch[qubit], at >> qubit & 1, (at ^ flips) >> qubit & 1]
        total, rest = terms[0], (terms[1:] ** 2).sum()
        for leaf in range(start, end):
            amplitude = terms[leaf - start + 1]
            rest = max(rest - amplitude**2, 0.0)
            plus, minus = (total + amplitude) ** 2 + rest, (total - amplitude) ** 2 + rest
            signs[leaf] = 1.0 if rng.random() * (plus + minus) < plus else -1.0
            total += signs[leaf] * amplitude
        positions[start:end], start = centre, end
    return positions, signs
