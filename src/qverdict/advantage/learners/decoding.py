"""The memory and CPU time that each learner needs to answer, after its copies are measured."""

import math
from dataclasses import dataclass

import numpy as np

from qverdict.advantage.learners.catalog import LEARNERS

# Nanoseconds for each qubit and position, timed on one core at 17 qubits and accuracy 0.7.
_TIMED = {"hypergraph": 55, "belief-propagation": 20, "phase-retrieval": 75}
_NANOSECOND = math.log2(1e-9)


@dataclass(frozen=True)
class Decoding:
    """The cost of answering one concept.

    Attributes:
        log2_bytes: Peak memory.
        log2_cpu_seconds: Time on one core.
        on_disk: Those bytes are read at most once, so they need not be held in memory.
    """

    log2_bytes: float
    log2_cpu_seconds: float
    on_disk: bool = False

    def fits(self, gigabytes: float) -> bool:
        """Whether a machine with this much memory can do it."""
        return self.on_disk or self.log2_bytes <= math.log2(gigabytes * 1e9)


def decoding_cost(learner: str, qubits: int, log2_copies: float = 0.0) -> Decoding:
    """Scaled from our decoders where they were timed, and otherwise at a nanosecond a step."""
    each_qubit = math.log2(qubits)
    stored = log2_copies + math.log2(qubits / 8 + 1)
    if learner == "lookup":
        return Decoding(stored, math.log2(1e-4), on_disk=True)
    if learner == "single-element":
        return Decoding(stored + 1.5, log2_copies + each_qubit + _NANOSECOND, on_disk=True)
    if learner in _TIMED:
        size = qubits + math.log2(LEARNERS[learner].table_bytes)
        steps = qubits + math.log2(_TIMED[learner] * qubits)
    elif learner == "chained-lookup":
        size, steps = qubits + 4, qubits + 7
    elif learner == "eigenshadow":
        size, steps = 2 * qubits + 2, 2 * qubits + each_qubit
    else:  # Two rows of the estimate, to each of which a snapshot adds (5/3)**n entries.
        size, steps = qubits + 4, log2_copies + 1 + qubits * math.log2(5 / 3)
    return Decoding(size, float(np.logaddexp2(steps, log2_copies + each_qubit)) + _NANOSECOND)


def block_cost(qubits: int, block: int, weight: int, log2_copies: float) -> Decoding:
    """Belief propagation on half-overlapping subcubes, after one pass over the stored outcomes."""
    one = decoding_cost("belief-propagation", block)
    blocks = 1 + max(math.ceil((weight - block) / (block // 2)), 0)
    reading = log2_copies + math.log2(qubits) + _NANOSECOND
    seconds = np.logaddexp2(one.log2_cpu_seconds + math.log2(blocks), reading)
    return Decoding(one.log2_bytes, float(seconds))
