"""Records of copies measured with some qubits in X and the others in Z.

All three channels commute with such a measurement: the noise can act on the outcome instead, as a
symmetric flip of each X bit and as the channel's population transfer on each Z bit.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from qverdict.advantage.kernels import kernel
from qverdict.advantage.task import Preparation, phase_state, whole_number
from qverdict.advantage.transforms import HADAMARD, by_mask, transform
from qverdict.arrays import Bits, Floats, Ints
from qverdict.errors import InputError

MOST_QUBITS = 24
_BATCH = 1024


@dataclass(frozen=True)
class Records:
    """How often each outcome occurred in each measurement basis.

    Attributes:
        bases: For each basis, the mask of the qubits measured in X.
        counts: Shape `(bases, 2**qubits)`. Bit `k` of an outcome is qubit `k`'s result, and an X
            result of 1 is the minus state, as after a Hadamard gate.
    """

    bases: tuple[int, ...]
    counts: Ints

    @property
    def qubits(self) -> int:
        return int(self.counts.shape[1]).bit_length() - 1

    @classmethod
    def from_counts(
        cls,
        qubits: int,
        counts: Sequence[Mapping[str, int] | Mapping[int, int]],
        bases: Sequence[int] | None = None,
    ) -> "Records":
        """Records from one mapping of outcomes (integers, or Qiskit's bit strings) for each basis.

        Without `bases`, mapping `k` has qubit `k` in X and the others in Z.
        """
        whole_number("qubits", qubits, 1, MOST_QUBITS)
        masks = edge_bases(qubits) if bases is None else tuple(bases)
        if len(counts) != len(masks):
            raise InputError(f"there are {len(masks)} bases, but counts for {len(counts)}")
        table = np.zeros((len(masks), 1 << qubits), dtype=np.int64)
        for row, seen in zip(table, counts, strict=True):
            for outcome, times in seen.items():
                row[_index(outcome, qubits)] += whole_number("a count", times, 0, 2**53)
        return cls(masks, table)

    def require_edges(self) -> None:
        """Refuse records whose basis `k` is not qubit `k` alone in X."""
        if self.bases != edge_bases(self.qubits):
            raise InputError("this decoder needs one basis for each qubit, with it alone in X")


def _index(outcome: str | int, qubits: int) -> int:
    if isinstance(outcome, Integral):
        return whole_number("an outcome", outcome, 0, (1 << qubits) - 1)
    bits = str(outcome).replace(" ", "")
    if len(bits) != qubits or set(bits) - {"0", "1"}:
        raise InputError(f"an outcome must be {qubits} bits of 0 or 1, not {outcome!r}")
    return int(bits, 2)


def edge_bases(qubits: int) -> tuple[int, ...]:
    """The bases with one qubit in X. Each outcome is the parity of `f` on one hypercube edge."""
    return tuple(1 << qubit for qubit in range(qubits))


def rotation(qubits: int, basis: int) -> Floats:
    """Each qubit's rotation into a basis, with shape `(qubits, 2, 2)`."""
    return by_mask(qubits, basis, HADAMARD, np.eye(2))


def outcome_noise(qubits: int, basis: int, preparation: Preparation) -> Floats:
    """Each qubit's `noise[seen, ideal]` in a basis, with shape `(qubits, 2, 2)`."""
    flip = (1 - preparation.active) / 2
    return by_mask(qubits, basis, np.array([[1 - flip, flip], [flip, 1 - flip]]), preparation.flips)


def outcome_probabilities(function: Bits, basis: int, preparation: Preparation) -> Floats:
    """The exact distribution of one noisy copy's outcome."""
    qubits = len(function).bit_length() - 1
    ideal = transform(phase_state(function), rotation(qubits, basis)) ** 2
    return transform(ideal, outcome_noise(qubits, basis, preparation))


def measure(
    function: Bits,
    bases: Sequence[int],
    copies: int,
    preparation: Preparation,
    rng: np.random.Generator,
) -> Records:
    """Simulate noisy copies, dealt to the bases in turn."""
    counts = np.zeros((len(bases), len(function)), np.int32 if copies < 2**31 else np.int64)
    up, down = preparation.flips[1, 0], preparation.flips[0, 1]
    for turn, (row, basis) in enumerate(zip(counts, bases, strict=True)):
        shots = len(range(turn, copies, len(bases)))
        if basis.bit_count() == 1 and shots < 2 * len(function):
            flip = (1 - preparation.active) / 2
            _sample_edges(row, function, basis, shots, flip, down, up > 0, rng)
        else:
            probabilities = outcome_probabilities(function, basis, preparation)
            row[:] = rng.multinomial(shots, probabilities / probabilities.sum())
    return Records(tuple(bases), counts)


@kernel()
def _sample_edges(
    counts: Ints,
    function: Bits,
    basis: int,
    shots: int,
    flip: float,
    hit: float,
    toggles: bool,
    rng: np.random.Generator,
) -> None:
    """Draw shots singly. A Z bit is `hit` with some probability: toggled, or else cleared."""
    qubits = round(math.log2(len(function)))
    # Skipping a geometric number of bits between hits spares one random number for each bit.
    spacing = 0.0 if hit >= 1 else -1 / math.log1p(-max(hit, 1e-15))
    ahead = int(rng.standard_exponential() * spacing)
    # Drawing a batch before looking anything up lets the cache misses overlap.
    starts, seen = np.empty(_BATCH, np.int64), np.empty(_BATCH, np.int64)
    for done in range(0, shots, _BATCH):
        batch = range(min(_BATCH, shots - done))
        for shot in batch:
            outcome = starts[shot] = int(rng.random() * len(function)) & ~basis
            flipped = rng.random() < flip
            while ahead < qubits:
                outcome = outcome ^ 1 << ahead if toggles else outcome & ~(1 << ahead)
                ahead += 1 + int(rng.standard_exponential() * spacing)
            ahead -= qubits
            seen[shot] = outcome & ~basis | basis * flipped
        for shot in batch:
            seen[shot] ^= basis * np.int64(function[starts[shot]] ^ function[starts[shot] | basis])
        for shot in batch:
            counts[seen[shot]] += 1
