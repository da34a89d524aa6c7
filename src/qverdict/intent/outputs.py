"""Ideal output distributions at any width, and the distance between two of them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from qverdict.arrays import Bits, Floats, Ints
from qverdict.circuit.program import Op, Program
from qverdict.intent.result import OutOfReachError
from qverdict.intent.rewriting import Gates, defer, light_cone, matrix_of, measuring, support
from qverdict.simulation.contraction import TooLargeError
from qverdict.simulation.density import ideal_probabilities
from qverdict.simulation.mps import Mps
from qverdict.simulation.statevector import marginal

QUICK_WIDTH = 14
DENSE_WIDTH = 24
_DENSE_WORK = 3e10  # Amplitudes times gates.
MOST_BOND = 64
MPS_WORK = 1.5e9  # Multiplications: a few seconds, the same on every machine.
_DYNAMIC_WIDTH = 8
# A 5-degree error moves at least one shot in 525; this many samples miss it once in millions.
SAMPLES = 8192


class Output(Protocol):
    """A distribution over rows of bits."""

    def sample(self, count: int, rng: np.random.Generator) -> Bits:
        """Random outcomes, one a row."""

    def log_probability(self, bits: Bits) -> Floats:
        """The natural logarithm of each row's probability."""


@dataclass(frozen=True, eq=False)
class Table:
    """A distribution that is listed in full, with column `k` as bit `k` of the index."""

    probabilities: Floats

    @property
    def width(self) -> int:
        """The number of bits."""
        return len(self.probabilities).bit_length() - 1

    def rows(self, indices: Ints) -> Bits:
        """The outcomes with these indices."""
        return (indices[:, None] >> np.arange(self.width) & 1).astype(np.uint8)

    def sample(self, count: int, rng: np.random.Generator) -> Bits:
        """Random outcomes, one a row."""
        return self.rows(rng.choice(len(self.probabilities), count, p=self.probabilities))

    def log_probability(self, bits: Bits) -> Floats:
        """The natural logarithm of each row's probability."""
        return np.log(np.maximum(self.probabilities[bits @ (1 << np.arange(self.width))], 1e-300))


@dataclass(frozen=True, eq=False)
class _Reordered:
    output: Output
    order: list[int]

    def sample(self, count: int, rng: np.random.Generator) -> Bits:
        return self.output.sample(count, rng)[:, self.order]

    def log_probability(self, bits: Bits) -> Floats:
        return self.output.log_probability(bits[:, np.argsort(self.order)])


def reordered(output: Output, order: Sequence[int]) -> Output:
    """The distribution whose column `k` is column `order[k]` of this one."""
    if isinstance(output, Table):
        return Table(marginal(output.probabilities, order))
    return _Reordered(output, list(order))


def quick_output(program: Program, clbits: Sequence[int]) -> Table | None:
    """The distribution of these classical bits, if the program is narrow as it stands."""
    if program.width > (_DYNAMIC_WIDTH if program.dynamic else 10) or len(clbits) > QUICK_WIDTH:
        return None
    if tuple(clbits) != program.outputs:
        written = {op.clbit for op in program.ops if op.name == "measure"}
        if not written.issuperset(clbits):
            return None
        program = Program(program.ops, program.qubits, tuple(clbits))
    return _table(program)


def ideal_output(program: Program, clbits: Sequence[int]) -> Output:
    """The distribution of these classical bits. One that is never written is 0.

    Raises:
        OutOfReachError: No exact method applies.
    """
    return quick_output(program, clbits) or read_output(defer(program), clbits)


def read_output(gates: Gates, clbits: Sequence[int], dense_width: int = DENSE_WIDTH) -> Output:
    """As `ideal_output`, for a program that is already rewritten."""
    wires = gates.reading(clbits)
    if len(support(light_cone(gates.ops, wires), wires)) > QUICK_WIDTH:
        from qverdict.intent.stabilizers import clifford_output

        if found := clifford_output(gates, clbits):
            return found
    return wire_output(gates.unrouted.ops, gates.unrouted.reading(clbits), dense_width)


def qubit_output(gates: Gates, qubits: Sequence[int]) -> Output:
    """The distribution that measuring these qubits at the end would give."""
    reads = dict(enumerate(gates.holding(qubits)))
    return read_output(Gates(gates.ops, reads, {}), list(reads))


def wire_output(ops: Sequence[Op], wires: Sequence[int], dense_width: int = DENSE_WIDTH) -> Output:
    """The distribution of these wires after the gates, from a state vector or a chain."""
    cone = light_cone(ops, wires)
    width = len(support(cone, wires))
    distinct = len(set(wires)) == len(wires)
    if width > QUICK_WIDTH or not distinct:
        # Where a state vector is cheap, it is not worth waiting for a chain.
        start = Mps(MOST_BOND, budget=MPS_WORK * (1 if width > DENSE_WIDTH - 4 else 0.03))
        with suppress(TooLargeError):
            return start.after((matrix_of(op), op.qubits) for op in cone).output(wires)
    if not distinct or width > dense_width or not dense_fits(width, len(cone)):
        raise OutOfReachError(f"it entangles {width} qubits too deeply to simulate exactly")
    return _table(measuring(cone, wires))


def dense_fits(width: int, gates: int) -> bool:
    """Whether a full state vector is affordable."""
    return width <= DENSE_WIDTH and gates * 2**width <= _DENSE_WORK


def _table(program: Program) -> Table:
    probabilities = np.maximum(ideal_probabilities(program), 0)
    return Table(probabilities / probabilities.sum())


def distance(first: Output, second: Output, seed: int) -> float:
    """`sqrt(1 - F)` for the Hellinger fidelity `F`; exact for tables, and else sampled.

    Each sample's term is zero for equal distributions, so sampling cannot invent a difference.
    """
    if isinstance(first, Table) and isinstance(second, Table):
        gaps = np.sqrt(first.probabilities) - np.sqrt(second.probabilities)
        lost = float(gaps @ gaps) / 2
    else:
        rng = np.random.default_rng(seed)
        bits = np.concatenate([first.sample(SAMPLES, rng), second.sample(SAMPLES, rng)])
        ratio = np.exp(-np.abs(first.log_probability(bits) - second.log_probability(bits)) / 2)
        lost = float(np.mean((1 - ratio) ** 2 / (1 + ratio**2)))
    return math.sqrt(max(1 - (1 - lost) ** 2, 0.0))


def likely_rows(output: Output, seed: int, count: int = SAMPLES) -> Bits:
    """Distinct outcomes that include the likeliest ones."""
    if not isinstance(output, Table):
        return np.unique(output.sample(count, np.random.default_rng(seed)), axis=0)
    if len(output.probabilities) <= count:
        return output.rows(np.arange(len(output.probabilities)))
    return output.rows(np.argpartition(-output.probabilities, count)[:count])


def moments(output: Output, seed: int) -> Floats:
    """The probability that bits `j` and `k` are both 1; exact for tables of up to 16 bits."""
    if isinstance(output, Table) and output.width <= 16:
        return row_moments(likely_rows(output, seed, 2**16), output.probabilities)
    bits = output.sample(SAMPLES, np.random.default_rng(seed))
    return row_moments(bits, np.full(SAMPLES, 1 / SAMPLES))


def row_moments(bits: Bits, weights: Floats) -> Floats:
    """As `moments`, for listed outcomes."""
    return np.asarray((bits.T * weights) @ bits)


def spelled(row: Bits) -> str:
    """An outcome in Qiskit's order, shortened if it is long."""
    text = "".join(["01x"[bit] for bit in row[::-1].tolist()])
    return text if len(text) <= 48 else f"{text[:20]}...{text[-20:]}"
