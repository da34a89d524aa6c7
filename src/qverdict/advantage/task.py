"""The learning task: phase states, concepts, labels and the noise on each copy.

A function `f` on `n` bits is a table of `2**n` bits. Positions and concepts are integers whose bit
`k` belongs to qubit `k`, as in Qiskit. Every concept has bit 0 set: qubit 0 is the control, which
the paper numbers last. The label at position `y` is `f(y) ^ f(y ^ concept)`.
"""

import math
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np

from qverdict.arrays import Bits, Complexes, Floats, Ints
from qverdict.devices.channels import PAULIS, relaxation
from qverdict.errors import InputError

CHANNELS = ("dephasing", "depolarizing", "relaxation")
# Past these strengths a channel flips the sign of coherences instead of shrinking them further.
STRONGEST = {"dephasing": 0.5, "depolarizing": 0.75, "relaxation": 1.0}


def whole_number(name: str, value: object, lowest: int, highest: int) -> int:
    """`value` as an `int`, or an `InputError` that names the argument and its range."""
    if isinstance(value, Integral) and not isinstance(value, bool):
        number = int(value)
        if lowest <= number <= highest:
            return number
    raise InputError(f"{name} must be a whole number from {lowest} to {highest:,}, not {value!r}")


@dataclass(frozen=True)
class Preparation:
    """The channel that acts on every qubit of every copy, for both kinds of learner.

    Attributes:
        channel: One of `CHANNELS`.
        strength: The probability of a Z error, of any Pauli error, or of decay from 1 to 0.
    """

    channel: str
    strength: float

    def __post_init__(self) -> None:
        if self.channel not in CHANNELS:
            raise InputError(f"channel must be one of {', '.join(CHANNELS)}, not {self.channel!r}")
        strongest = STRONGEST[self.channel]
        if not (isinstance(self.strength, Real) and 0 <= self.strength <= strongest):
            raise InputError(
                f"the strength of {self.channel} must be from 0 to {strongest}, "
                f"not {self.strength!r}"
            )

    @property
    def transfer(self) -> Floats:
        """The Pauli transfer matrix, indexed by I, X, Y, Z."""
        if self.channel == "dephasing":
            return np.diag([1, 1 - 2 * self.strength, 1 - 2 * self.strength, 1.0])
        if self.channel == "depolarizing":
            return np.diag([1.0] + [1 - 4 * self.strength / 3] * 3)
        lifetimes = -math.log1p(-self.strength) if self.strength < 1 else math.inf
        return relaxation(lifetimes, 1.0, 2.0)

    @property
    def kraus(self) -> Complexes:
        """Kraus operators, with shape `(operators, 2, 2)`."""
        strength = self.strength
        if self.channel == "relaxation":
            kept, lost = math.sqrt(1 - strength), math.sqrt(strength)
            return np.array([[[1, 0], [0, kept]], [[0, lost], [0, 0]]], dtype=complex)
        if self.channel == "dephasing":
            return np.array([math.sqrt(1 - strength) * PAULIS[0], math.sqrt(strength) * PAULIS[3]])
        return np.array(
            [math.sqrt(1 - strength) * PAULIS[0], *math.sqrt(strength / 3) * PAULIS[1:]]
        )

    @property
    def flips(self) -> Floats:
        """How populations move: `flips[after, before]` for one qubit's bit."""
        moved: Floats = (np.abs(self.kraus) ** 2).sum(axis=0)
        return moved

    @property
    def active(self) -> float:
        """The damping of a matrix element by one qubit on which its row and column differ."""
        return float(self.transfer[1, 1])

    @property
    def passive(self) -> float:
        """The damping by one qubit on which they agree, averaged over that qubit's bit."""
        return float(1 + self.transfer[3, 3]) / 2

    def visibility(self, qubits: int, weight: int) -> float:
        """V_p: the visibility that a perfect circuit and readout reach, averaged over functions."""
        return self.active**weight * self.passive ** (qubits - weight)

    def apply(self, density: Floats) -> Floats:
        """A real density matrix after the channel has acted on each of its qubits."""
        size = len(density)
        step = np.einsum("kab,kcd->acbd", self.kraus, self.kraus.conj()).real
        for qubit in range(size.bit_length() - 1):
            blocks = density.reshape((size >> qubit + 1, 2, 1 << qubit) * 2)
            density = np.einsum("acbd,ibjkdl->iajkcl", step, blocks, optimize=True)
        return density.reshape(size, size)


def random_function(qubits: int, rng: np.random.Generator) -> Bits:
    """A uniformly random Boolean function, as its table of `2**qubits` bits."""
    size = 1 << qubits
    return np.unpackbits(np.frombuffer(rng.bytes(-(-size // 8)), dtype=np.uint8), count=size)


def phase_state(function: Bits) -> Floats:
    """The amplitudes `(-1)**f(x) / sqrt(2**n)`."""
    return (1.0 - 2.0 * function) / math.sqrt(len(function))


def noisy_state(function: Bits, preparation: Preparation) -> Floats:
    """The density matrix of one noisy copy."""
    amplitudes = phase_state(function)
    return preparation.apply(np.outer(amplitudes, amplitudes))


def concept_of_weight(qubits: int, weight: int | None = None) -> int:
    """The concept whose lowest `weight` qubits are active; all of them if it is left out."""
    return (1 << (qubits if weight is None else whole_number("weight", weight, 1, qubits))) - 1


def concept_counts(qubits: int, weight: int) -> Floats:
    """The number of concepts of each weight, from 1 up to `weight`."""
    return np.array([math.comb(qubits - 1, others) for others in range(weight)], dtype=float)


def choose_concept(qubits: int, weight: int | None, concept: int | str | None) -> int:
    """The concept that a caller means by a weight, an integer or a bit string in Qiskit's order."""
    if concept is None:
        return concept_of_weight(qubits, weight)
    if isinstance(concept, str):
        if len(concept) != qubits or set(concept) - {"0", "1"}:
            raise InputError(f"concept must be {qubits} bits of 0 or 1, not {concept!r}")
        concept = int(concept, 2)
    if not isinstance(concept, Integral) or not 0 < concept < 1 << qubits or not concept & 1:
        raise InputError(f"concept must fit in {qubits} bits, and its last bit must be 1")
    ones = int(concept).bit_count()
    if weight is not None and weight != ones:
        raise InputError(f"weight is {weight}, but the concept has {ones} ones")
    return int(concept)


def labels(function: Bits, concept: int, positions: Ints | None = None) -> Bits:
    """`f(y) ^ f(y ^ concept)` at the given positions, or at all of them."""
    at = np.arange(len(function)) if positions is None else positions
    differs: Bits = function[at] ^ function[at ^ concept]
    return differs


def recover_concept(functions: Bits, positions: Ints, observed: Bits) -> int:
    """The concept that agrees with the most labelled examples.

    Each example rules out half of the wrong concepts, so `n + 10` true labels single one out in all
    but one case in a thousand. Taking the best match also tolerates wrong labels.

    Args:
        functions: Each example's function, with shape `(examples, 2**n)`, or one table for all.
        positions: Each example's position.
        observed: Each example's label.

    Raises:
        InputError: The arguments differ in length, or several concepts fit equally well.
    """
    if len(positions) != len(observed) or (functions.ndim == 2 and len(functions) != len(observed)):
        raise InputError("every example needs one function, one position and one label")
    size = functions.shape[-1]
    candidates = np.arange(1, size, 2)
    mistakes = np.zeros(len(candidates), dtype=np.int64)
    tables = np.broadcast_to(functions, (len(positions), size))
    for table, position, label in zip(tables, positions, observed, strict=True):
        mistakes += table[position ^ candidates] ^ table[position] ^ np.uint8(label)
    best = candidates[mistakes == mistakes.min()]
    if len(best) > 1:
        raise InputError(f"{len(best)} concepts fit these {len(observed)} examples equally well")
    return int(best[0])
