"""Phase retrieval: measure two thirds of the qubits in X, and decode by expectation propagation.

Relaxation corrupts an X result half as often as a Z result, so exponentially more of these copies
survive than in the hypergraph protocol. Each also carries up to twice the evidence. The
counts are squared Walsh coefficients of `(-1)**f`, seen through shot noise, and a few bases with
different qubits left in Z fix the signs that one basis cannot.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from qverdict.advantage.kernels import kernel
from qverdict.advantage.learners.records import Records, measure, outcome_noise, rotation
from qverdict.advantage.learners.scoring import Problem, score_beliefs
from qverdict.advantage.task import Preparation, random_function
from qverdict.advantage.transforms import butterflies, product_table, transform
from qverdict.arrays import Floats, Ints

_DEALS = 4
_SWEEPS = 40
# Counts are scaled down past this signal-to-noise ratio of one outcome, where the part that other
# outcomes feed in, which the decoder takes as flat, would be the larger error.
_CLEAREST = 2.0


def retrieval_bases(qubits: int) -> tuple[int, ...]:
    """Masks of the qubits in X: several ways to deal the qubits into thirds, each third in Z once.

    Only a basis with qubit `k` in Z can tell `f(x)` from `f(x ^ 2**k)`. With fewer qubits in Z the
    decoder settles on a mixture of such shifted functions.
    """
    dealer = np.random.default_rng(0)
    deals = [dealer.permutation(qubits) % 3 for _ in range(_DEALS)]
    bits = 1 << np.arange(qubits)
    return tuple(sorted({int(bits[deal != third].sum()) for deal in deals for third in range(3)}))


def trial(
    problem: Problem, copies: Sequence[int], rng: np.random.Generator
) -> Iterator[tuple[float, float]]:
    function, bases = random_function(problem.qubits, rng), retrieval_bases(problem.qubits)
    for number in copies:
        records = measure(function, bases, number, problem.preparation, rng)
        yield score_beliefs(decode(records, problem.preparation, seed=rng), function, problem, rng)


def decode(
    records: Records, preparation: Preparation, *, seed: int | np.random.Generator = 0
) -> Floats:
    """The posterior mean of `(-1)**f` at each position, up to one overall sign."""
    size, rng = records.counts.shape[1], np.random.default_rng(seed)
    factors = [
        _Basis(basis, counts, preparation)
        for basis, counts in zip(records.bases, records.counts, strict=True)
    ]
    # Small tables have false fixed points, and cost little to decode again.
    attempts = [_propagate(factors, size, rng) for _ in range(max(1, min(4, 4096 // size)))]
    if len(attempts) == 1:
        return attempts[0]
    return max(attempts, key=lambda beliefs: sum(factor.fit(beliefs) for factor in factors))


def _propagate(factors: Sequence["_Basis"], size: int, rng: np.random.Generator) -> Floats:
    for factor in factors:
        factor.field, factor.precision = np.zeros(size, np.float32), 0.0
    # A faint start lets the fastest-growing pattern take over before anything saturates.
    beliefs = start = 1e-3 * rng.standard_normal(size, dtype=np.float32)
    field = np.zeros(size, np.float32)
    for sweep in range(_SWEEPS):
        before = beliefs
        for factor in factors:
            field += factor.update(beliefs)
            beliefs = np.tanh(field + start if sweep == 0 else field)
        change, power = beliefs - before, beliefs @ beliefs
        if change @ change <= 1e-4 * power or power < 1e-10 * size:
            break
    return np.asarray(np.tanh(field.astype(float)))


class _Basis:
    """One basis's counts, and the Gaussian message that stands for them."""

    def __init__(self, basis: int, counts: Ints, preparation: Preparation) -> None:
        qubits = len(counts).bit_length() - 1
        noise = outcome_noise(qubits, basis, preparation)
        # An outcome's rate is `kept` times its own squared amplitude, plus what the others feed in.
        kept = np.maximum(product_table(noise[:, [0, 1], [0, 1]]), 1e-9)
        fed = product_table(noise.sum(axis=2)) - kept
        share = min(1.0, _CLEAREST / kept.mean() ** 2 / max(counts.mean(), 1e-9))
        self.counts = np.rint(share * counts).astype(np.int32)
        self.rate = (share * counts.mean() * kept).astype(np.float32)
        self.background = np.maximum(fed / kept, 0.01).astype(np.float32)
        self.rotation = rotation(qubits, basis).astype(np.float32)
        self.field, self.precision = np.zeros(len(counts), np.float32), 0.0

    def fit(self, beliefs: Floats) -> float:
        """The log-likelihood of the counts if the beliefs were the amplitudes."""
        squares = transform(beliefs, self.rotation) ** 2 + (1 - beliefs @ beliefs / len(beliefs))
        return float(self.counts @ np.log(squares + self.background) - self.rate @ squares)

    def update(self, beliefs: Floats) -> Floats:
        """Refit the message to the current beliefs, and return the change in its field."""
        spare = np.empty_like(beliefs)
        doubt = max(1 - float(beliefs @ beliefs) / len(beliefs), 0.02)
        variance = 1 / max(1 / doubt - self.precision, 0.5)
        rotated = butterflies(beliefs.copy(), spare, self.rotation)
        pull = rotated / np.float32(doubt) - self.field
        mean, spread = _posterior(pull, variance, self.counts, self.rate, self.background)
        change = mean / np.float32(spread) - pull - self.field
        self.field += change
        self.precision = 1 / spread - 1 / variance
        result: Floats = butterflies(change, mean, self.rotation)
        return result


@kernel(fastmath=True, error_model="numpy")
def _posterior(
    pull: Floats, variance: float, counts: Ints, rate: Floats, background: Floats
) -> tuple[Floats, float]:
    """Each amplitude's mean given its count, and the amplitudes' average variance.

    The prior is Gaussian with mean `pull * variance`, and the likelihood of `c` counts is
    `(z**2 + background)**c * exp(-rate * z**2)`. Stein's identity raises `c` one step at a time.
    Outcomes go in blocks that take each step together, which vectorises.
    """
    means, total = np.empty_like(pull), 0.0
    block = min(len(pull), 32)
    widths, squares = np.empty(block, np.float32), np.empty(block, np.float32)
    precision, one, two = np.float32(1 / variance), np.float32(1), np.float32(2)
    for start in range(0, len(pull), block):
        stop = start + block
        mean, pulls, seen = means[start:stop], pull[start:stop], counts[start:stop]
        rates, floor = rate[start:stop], background[start:stop]
        most = 0
        for k in range(block):
            widths[k] = one / (precision + two * rates[k])
            mean[k] = pulls[k] * widths[k]
            squares[k] = mean[k] * mean[k] + widths[k]
            most = max(most, seen[k])
        for step in range(1, most + 1):
            twice = np.float32(2 * step)
            for k in range(block):
                gain = twice / (squares[k] + floor[k])
                first = widths[k] * (pulls[k] + gain * mean[k])
                second = widths[k] * (pulls[k] * first + one + gain * squares[k])
                mean[k] = first if step <= seen[k] else mean[k]
                squares[k] = second if step <= seen[k] else squares[k]
        for k in range(block):
            total += squares[k] - mean[k] * mean[k]
    return means, total / len(pull)
