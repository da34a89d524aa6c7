"""What the readers produce: runs, counts and intents in one form each."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from qverdict.arrays import Bits, Complexes, Floats, Ints

if TYPE_CHECKING:
    from qiskit import QuantumCircuit
    from qiskit.quantum_info import SparsePauliOp

    from qverdict.devices.device import DeviceLike
    from qverdict.inputs.aliases import CircuitLike, CountsLike, ExpectedLike
    from qverdict.inputs.intents import Value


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


@dataclass(frozen=True, eq=False)
class ExpectedPatterns:
    """A distribution, or answers if `probabilities` is `None`, with 2 for a bit of any value."""

    bits: Bits
    probabilities: Floats | None
    clbits: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class ExpectedProperty:
    """A test that every outcome passes, as a string of `clbits` with the first rightmost."""

    holds: Callable[[str], object]
    clbits: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class ExpectedUnitary:
    """The intended action on the first `width` qubits: a matrix in Qiskit's order, or gates."""

    width: int
    action: Complexes | QuantumCircuit


@dataclass(frozen=True, eq=False)
class ExpectedFunction:
    """`Computes`, with each register as its name and its qubits from before any layout."""

    function: Callable[..., object]
    inputs: tuple[tuple[str, tuple[int, ...]], ...]
    outputs: tuple[tuple[str, tuple[int, ...]], ...]


@dataclass(frozen=True, eq=False)
class ExpectedValue:
    """`Value`, with its observable read."""

    observable: SparsePauliOp
    stated: Value


@dataclass(frozen=True, eq=False)
class ExpectedAll:
    """Several intents, none of which is itself several."""

    parts: tuple[Expected, ...]


#: The intents that are about measured bits, and name them in `clbits`.
ExpectedOutcomes: TypeAlias = (
    ExpectedDistribution | ExpectedAnswers | ExpectedPatterns | ExpectedProperty
)
Expected: TypeAlias = (
    ExpectedOutcomes
    | ExpectedCircuit
    | ExpectedState
    | ExpectedUnitary
    | ExpectedFunction
    | ExpectedValue
    | ExpectedAll
)


def parts_of(expected: Expected | None) -> tuple[Expected, ...]:
    """The single intents that must all hold."""
    return expected.parts if isinstance(expected, ExpectedAll) else (expected,) if expected else ()


@dataclass(frozen=True, eq=False)
class Estimates:
    """The result of an Estimator.

    Attributes:
        observables: The operators, on the circuit's qubits.
        values: The estimate of each.
        stds: The standard error of each estimate.
        mitigated: Whether error mitigation was applied, or `None` where that is not known.
    """

    observables: tuple[SparsePauliOp, ...]
    values: Floats
    stds: Floats
    mitigated: bool | None = None


@dataclass(frozen=True, eq=False)
class Run:
    """One execution of one circuit. The first five fields take what `diagnose` takes.

    Attributes:
        circuit: What ran.
        counts: The outcomes, or `None` for an Estimator's run.
        expected: The intent, where it is stated apart from the circuit.
        device: Where it ran.
        layout: For a logical circuit, each qubit's physical place.
        name: A name for reports.
        notes: What was assumed while reading it.
        estimates: An Estimator's result, in place of counts.
        error: Why this part of a job could not be read. Its circuit and counts are then `None`.
        twirled: Whether its gates were twirled, or `None` where that is not known.
        decoupled: Whether it ran with dynamical decoupling, likewise.
        template: For a pub with parameters, its circuit before they were bound.
        values: The value of each parameter, by name. An unbound `expected` is bound at these.
    """

    circuit: CircuitLike | None
    counts: CountsLike | None
    expected: ExpectedLike | None = None
    device: DeviceLike | None = None
    layout: Sequence[int] | None = None
    name: str = ""
    notes: tuple[str, ...] = ()
    estimates: Estimates | None = None
    error: str | None = None
    twirled: bool | None = None
    decoupled: bool | None = None
    template: QuantumCircuit | None = None
    values: Mapping[str, float] | None = None
