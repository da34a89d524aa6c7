"""What the readers produce: counts and intents in one form each."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from qverdict.arrays import Bits, Complexes, Floats, Ints

if TYPE_CHECKING:
    from qiskit import QuantumCircuit


@dataclass(frozen=True, eq=False)
class Counts:
    """Outcomes and how often each occurred.

    Attributes:
        bits: Shape `(outcomes, len(clbits))`, of 0 and 1.
        weights: The positive number of shots of each row.
        clbits: For each column, the index of its classical bit in the circuit, ascending.
    """

    bits: Bits
    weights: Ints
    clbits: tuple[int, ...]

    @property
    def shots(self) -> int:
        """The total number of shots."""
        return int(self.weights.sum())

    def columns(self, clbits: Sequence[int]) -> Bits:
        """The columns of the given classical bits, in that order."""
        column = {clbit: index for index, clbit in enumerate(self.clbits)}
        return self.bits[:, [column[clbit] for clbit in clbits]]

    def histogram(self, clbits: Sequence[int]) -> Floats:
        """Shots of all `2**len(clbits)` outcomes, with `clbits[k]` as bit `k` of the index."""
        index = self.columns(clbits) @ (1 << np.arange(len(clbits)))
        return np.bincount(index, self.weights, 2 ** len(clbits)).astype(float)


@dataclass(frozen=True, eq=False)
class ExpectedDistribution:
    """The intended output: `bits` and `clbits` as in `Counts`, and each row's probability.

    The probabilities are as the user wrote them, so they may be rounded.
    """

    bits: Bits
    probabilities: Floats
    clbits: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class ExpectedAnswers:
    """The outcomes that should be likeliest: `bits` and `clbits` as in `Counts`."""

    bits: Bits
    clbits: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class ExpectedCircuit:
    """A reference circuit: of the output if it has measurements, else of the final state."""

    circuit: QuantumCircuit


@dataclass(frozen=True, eq=False)
class ExpectedState:
    """The intended state before measurement, in Qiskit's order."""

    amplitudes: Complexes


Expected: TypeAlias = ExpectedDistribution | ExpectedAnswers | ExpectedCircuit | ExpectedState
