"""How each learner's cost grows: log2 of the copies at which its signal matches its noise."""

import math

from qverdict.advantage.task import Preparation, concept_counts

_FAILURE = 0.2


def _log2(value: float) -> float:
    return math.log2(max(value, 1e-300))


def single_element(qubits: int, weight: int, noise: Preparation) -> float:
    return 2 * qubits + weight * math.log2(1.5) - 2 * _log2(noise.visibility(qubits, weight))


def local_sum(qubits: int, weight: int, noise: Preparation) -> float:
    active = math.log2(math.sqrt(3) / 2) - _log2(noise.active * noise.passive)
    passive = math.log2(math.sqrt(3.25)) - _log2(noise.active**2 + noise.passive**2)
    return 2 * qubits + weight * active + (qubits - weight) * passive


def eigenshadow(qubits: int, weight: int, noise: Preparation) -> float:
    return qubits * (math.log2(2.5) - 2 * _log2((noise.active + noise.passive) / 2))


def hypergraph(qubits: int, weight: int, noise: Preparation) -> float:
    """The paper's template without its prefactor, and with a lambda of 1."""
    collecting = qubits + math.log2(qubits * math.log(qubits / _FAILURE))
    if noise.channel == "relaxation":
        return collecting - qubits * _log2(1 - noise.strength)
    return collecting - math.log2(2 - noise.strength)


def lookup(qubits: int, weight: int, noise: Preparation) -> float:
    return math.log2(concept_counts(qubits, weight).sum())


def belief_propagation(qubits: int, weight: int, noise: Preparation) -> float:
    """Where a vertex's edges carry a summed squared visibility of one, so that beliefs spread."""
    return qubits - 1 - 2 * _log2(noise.active) + (qubits - 1) * _loss_in_z(noise)


def phase_retrieval(qubits: int, weight: int, noise: Preparation) -> float:
    loss_in_x = -2 * _log2((1 + noise.active) / 2)
    return qubits - 2 + qubits * (2 * loss_in_x + _loss_in_z(noise)) / 3


def _loss_in_z(noise: Preparation) -> float:
    """Bits of signal-to-noise ratio that one qubit measured in Z costs at a typical position."""
    return -sum(_log2(row[bit] ** 2) - _log2(row.sum()) for bit, row in enumerate(noise.flips)) / 2
