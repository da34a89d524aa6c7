"""A logistic classifier on two rows of the shadow estimate, averaged over Hamming shells.

It is trained for position 0 alone, so both scorings give the same accuracy.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from sklearn.linear_model import LogisticRegression

from qverdict.advantage.kernels import kernel
from qverdict.advantage.learners.scoring import Problem
from qverdict.advantage.task import Preparation
from qverdict.arrays import Array, Bits, Floats

EXAMPLES = 1200
_FOLDS = 5
_BATCH = 48
# The paper's tuned L2 weights, by whether the imaginary parts are features too.
_PENALTY = {False: 9.14e-4, True: 3.11e-4}


def trial(
    problem: Problem, copies: Sequence[int], rng: np.random.Generator, *, imaginary: bool = False
) -> Iterator[tuple[float, float]]:
    """One set of examples, scored on each fifth after training on the rest."""
    labels = (np.arange(EXAMPLES) % 2).astype(np.uint8)
    batches = [
        _simulate(problem, batch, copies, rng, imaginary) for batch in labels.reshape(-1, _BATCH)
    ]
    fold = np.arange(EXAMPLES) * _FOLDS // EXAMPLES
    for table in np.concatenate(batches, axis=1):
        right = [
            classify(table[~held], labels[~held], table[held], _PENALTY[imaginary]) == labels[held]
            for held in (fold == number for number in range(_FOLDS))
        ]
        accuracy = float(np.mean(right))
        yield accuracy, accuracy


def complex_trial(
    problem: Problem, copies: Sequence[int], rng: np.random.Generator
) -> Iterator[tuple[float, float]]:
    """`trial` with the second family of features."""
    return trial(problem, copies, rng, imaginary=True)


def features(row: Array, column: Array, concept: int, *, imaginary: bool = False) -> Floats:
    """The `n + 2` features of each example, or `2 n + 1` with the imaginary parts.

    Args:
        row: `estimate[0, t]`, with shape `(2**n, examples)`.
        column: `estimate[t, concept]`, with the same shape.
        concept: The concept.
        imaginary: Whether to add the shell means of the products of imaginary parts.
    """
    qubits = len(row).bit_length() - 1
    shells = np.bitwise_count(np.arange(len(row))) == np.arange(1, qubits)[:, None]
    shells[:, concept] = False
    means = (shells / np.maximum(shells.sum(axis=1, keepdims=True), 1)).astype(np.float32)
    parts = [row[0].real, column[concept].real, row[concept].real, means @ (row.real * column.real)]
    if imaginary:
        parts.append(means @ (row.imag * column.imag))
    return np.vstack(parts).T


def classify(
    known: Floats, labels: Bits, unknown: Floats, penalty: float = _PENALTY[False]
) -> Bits:
    """The labels of `unknown`, from a classifier trained on standardised `known` features."""
    centre, scale = known.mean(axis=0, dtype=float), np.maximum(known.std(axis=0), 1e-30)
    model = LogisticRegression(C=1 / (penalty * len(labels)), solver="newton-cholesky")
    predicted: Bits = model.fit((known - centre) / scale, labels).predict(
        (unknown - centre) / scale
    )
    return predicted


def noisy_rows(signs: Floats, position: int, preparation: Preparation) -> Floats:
    """Row `position` of `2**n` times the noisy state, for each column `(-1)**f` of `signs`."""
    qubits = len(signs).bit_length() - 1
    bits, flips = position >> np.arange(qubits) & 1, preparation.flips
    rows: Floats = _rows(
        signs, position, preparation.active, flips[bits, bits], flips[bits, 1 - bits]
    )
    return rows


def _simulate(
    problem: Problem, labels: Bits, copies: Sequence[int], rng: np.random.Generator, imaginary: bool
) -> Floats:
    """Features from the simplified surrogate, with shape `(copies, examples, features)`."""
    size, concept = 1 << problem.qubits, problem.concept
    signs = 1 - 2 * rng.integers(2, size=(size, len(labels)), dtype=np.int8).astype(np.float32)
    signs[concept] = signs[0] * (1.0 - 2.0 * labels)
    states, noises = [], []
    for position in (0, concept):
        distance = np.bitwise_count(np.arange(size) ^ position)[:, None]
        spread = (size * np.sqrt(np.where(distance, 1.5**distance / 2, 1))).astype(np.float32)
        noise: Array = rng.standard_normal(signs.shape, dtype=np.float32)
        if imaginary:
            noise = noise + 1j * rng.standard_normal(signs.shape, dtype=np.float32)
        states.append(noisy_rows(signs, position, problem.preparation))
        noises.append(spread * noise)
    tables = []
    for number in copies:
        row, column = (a + b / math.sqrt(number) for a, b in zip(states, noises, strict=True))
        tables.append(features(row, column, concept, imaginary=imaginary))
    return np.array(tables)


@kernel(fastmath=True)
def _rows(signs: Floats, position: int, active: float, stay: Floats, arrive: Floats) -> Floats:
    """Sum, over each set of qubits whose bit has moved, the elements that it feeds in."""
    size, examples = signs.shape
    rows = np.zeros_like(signs)
    for mask in range(size):
        free = (size - 1) & ~mask
        target, moved = rows[position ^ mask], free
        while True:
            weight = 1.0
            for qubit in range(len(stay)):
                passive = arrive[qubit] if moved >> qubit & 1 else stay[qubit]
                weight *= active if mask >> qubit & 1 else passive
            if weight:
                left, right = signs[position ^ moved], signs[position ^ moved ^ mask]
                for example in range(examples):
                    target[example] += np.float32(weight) * left[example] * right[example]
            if moved == 0:
                break
            moved = (moved - 1) & free
    return rows
