"""Classical shadows from random one-qubit bases, and the Gaussian surrogates that stand for them.

Pauli strings are indexed here by two masks, `[x, z]`, meaning `i**|x & z| X**x Z**z`.
"""

import math
from dataclasses import dataclass

import numpy as np

from qverdict.advantage.kernels import kernel
from qverdict.advantage.task import Preparation, phase_state, whole_number
from qverdict.advantage.transforms import HADAMARD, by_mask, transform
from qverdict.arrays import Bits, Complexes, Floats, Ints
from qverdict.errors import InputError

MOST_QUBITS = 12
X, Y, Z = 0, 1, 2


@dataclass(frozen=True)
class Shadows:
    """Single-copy measurements in random bases. Column `k` belongs to qubit `k`.

    Attributes:
        bases: Shape `(copies, qubits)`, with 0, 1, 2 for X, Y, Z.
        outcomes: The same shape, with 0 for the eigenvalue +1 and 1 for -1.
    """

    bases: Bits
    outcomes: Bits

    def __post_init__(self) -> None:
        if self.bases.ndim != 2 or self.bases.shape != self.outcomes.shape or not self.bases.size:
            raise InputError(
                "bases and outcomes must both have shape (copies, qubits), "
                f"not {self.bases.shape} and {self.outcomes.shape}"
            )
        if not (np.isin(self.bases, (X, Y, Z)).all() and np.isin(self.outcomes, (0, 1)).all()):
            raise InputError("bases must be 0, 1 or 2, and outcomes 0 or 1")

    def estimate(self) -> Complexes:
        """The mean of the snapshots, an unbiased estimate of the density matrix."""
        copies, qubits = self.bases.shape
        whole_number("qubits", qubits, 1, MOST_QUBITS)
        bits = 1 << np.arange(qubits)
        sums = _pauli_sums(
            (self.bases != Z) @ bits, (self.bases != X) @ bits, (self.outcomes == 1) @ bits, qubits
        )
        return _from_paulis(sums * _pauli_variance(qubits) / copies)


def measure_shadows(
    function: Bits, copies: int, preparation: Preparation, *, seed: int | np.random.Generator = 0
) -> Shadows:
    """Measure noisy copies of a phase state, each qubit in a uniformly random Pauli basis."""
    rng, qubits = np.random.default_rng(seed), len(function).bit_length() - 1
    bases = rng.integers(3, size=(copies, qubits), dtype=np.uint8)
    ideal = _collapse(phase_state(function), bases, rng)
    # The channels commute with Pauli measurements, so they act on the outcomes.
    in_z = preparation.flips[1 - ideal, ideal]
    flipped = rng.random(ideal.shape) < np.where(bases == Z, in_z, (1 - preparation.active) / 2)
    return Shadows(bases, ideal ^ flipped)


def element_variance(qubits: int) -> Floats:
    """One snapshot's variance in each matrix element: 1.5 to the Hamming distance."""
    index = np.arange(1 << qubits, dtype=np.uint16)
    variance: Floats = np.float32(1.5) ** np.bitwise_count(index[:, None] ^ index)
    return variance


def exact_noise(qubits: int, rng: np.random.Generator) -> Complexes:
    """Gaussian noise with all of one snapshot's covariances, averaged over functions.

    Adding `noise / sqrt(copies)` to a state gives the exact surrogate. Averaged over functions,
    different Pauli strings have uncorrelated estimates, so each gets independent noise.
    """
    index = np.arange(1 << qubits)
    real = (np.bitwise_count(index[:, None] & index) % 2 == 0) & (index[:, None] > 0)
    variance = _pauli_variance(qubits) - real * 2.0 ** (1 - qubits)
    variance[0, 0] = 0
    return _from_paulis(np.sqrt(variance) * rng.standard_normal(variance.shape))


def simplified_real_noise(qubits: int, rng: np.random.Generator) -> Floats:
    """The real part of `exact_noise`, all that the decoders read, without its correlations."""
    spread = np.sqrt(element_variance(qubits))
    draws: Floats = spread * rng.standard_normal(spread.shape, dtype=np.float32)
    return (draws + draws.T) / 2


def _pauli_variance(qubits: int) -> Floats:
    """Three to each string's weight: the inverse of the chance that a snapshot measures it."""
    index = np.arange(1 << qubits)
    variance: Floats = (3.0 ** np.arange(qubits + 1))[np.bitwise_count(index[:, None] | index)]
    return variance


def _from_paulis(expectations: Floats) -> Complexes:
    """The matrix with these Pauli expectations, by one Walsh transform for each X mask."""
    size = len(expectations)
    qubits, index = size.bit_length() - 1, np.arange(size)
    phases = np.array([1, 1j, -1, -1j])[np.bitwise_count(index[:, None] & index) % 4]
    terms = (phases * expectations).ravel()
    walsh = by_mask(2 * qubits, size - 1, HADAMARD, np.eye(2))
    columns = transform(terms.real, walsh) + 1j * transform(terms.imag, walsh)
    matrix: Complexes = columns.reshape(size, size)[index[:, None] ^ index, index] / math.sqrt(size)
    return matrix


@kernel()
def _pauli_sums(xs: Ints, zs: Ints, outcomes: Ints, qubits: int) -> Floats:
    """Each Pauli string's summed eigenvalues, over the snapshots that measured it."""
    size = 1 << qubits
    sums, signs = np.zeros((size, size)), np.ones(size)
    for copy in range(len(outcomes)):
        for qubit in range(qubits):
            bit = 1 << qubit
            for subset in range(bit):
                signs[bit + subset] = -signs[subset] if outcomes[copy] & bit else signs[subset]
        for subset in range(size):
            sums[xs[copy] & subset, zs[copy] & subset] += signs[subset]
    return sums


@kernel(fastmath=True)
def _collapse(amplitudes: Floats, bases: Bits, rng: np.random.Generator) -> Bits:
    """Measure one qubit at a time. Each halves the state, so a copy costs `2 * 2**n` steps."""
    outcomes = np.empty_like(bases)
    state = np.empty(len(amplitudes), np.complex128)
    for copy in range(len(bases)):
        state[:] = amplitudes
        for qubit in range(bases.shape[1] - 1, -1, -1):
            half, basis = 1 << qubit, bases[copy, qubit]
            turn = -1j if basis == Y else 1 + 0j
            plus = minus = 0.0
            for index in range(half):
                zero, one = state[index], state[half + index]
                if basis != Z:
                    zero, one = zero + turn * one, zero - turn * one
                    state[index], state[half + index] = zero, one
                plus += zero.real**2 + zero.imag**2
                minus += one.real**2 + one.imag**2
            outcomes[copy, qubit] = rng.random() * (plus + minus) < minus
            if outcomes[copy, qubit]:
                for index in range(half):
                    state[index] = state[half + index]
    return outcomes
