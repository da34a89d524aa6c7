"""Intents that need a name of their own: a function that is computed, and an expectation value."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import TYPE_CHECKING, TypeAlias

from qverdict.errors import InputError

if TYPE_CHECKING:
    from qiskit.circuit import QuantumRegister, Qubit

    from qverdict.inputs.aliases import Observable

#: A register, its name, one qubit, or qubits with the least significant first.
Register: TypeAlias = "QuantumRegister | str | int | Qubit | Sequence[int | Qubit]"


@dataclass(frozen=True, eq=False)
class Computes:
    """The intent that a circuit computes a function of whole numbers, such as `a + b`.

    From each basis state of the inputs, with all other qubits in 0, the outputs end up holding the
    function's values. Every other qubit ends as it began.

    Attributes:
        function: Takes one number for each input, and returns one for each output, which is taken
            modulo that register's size. It returns `None` for inputs that do not matter.
        inputs: The registers that hold the arguments at the start.
        outputs: The registers that hold the values at the end. They may be inputs too.
    """

    function: Callable[..., int | Sequence[int] | None]
    inputs: Sequence[Register]
    outputs: Sequence[Register]

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise InputError(f"Computes needs a function, not {type(self.function).__name__}")


@dataclass(frozen=True, eq=False)
class Value:
    """The intent that the state has an expectation value, such as an energy or a symmetry.

    Attributes:
        observable: A Pauli label or an operator, as an Estimator takes it.
        equals: The value, which may be rounded to two or more decimals.
        below: An upper bound on it.
        above: A lower bound on it.
        tolerance: How far from `equals` it may be, where that is more than rounding.
    """

    observable: Observable
    _: KW_ONLY
    equals: float | None = None
    below: float | None = None
    above: float | None = None
    tolerance: float | None = None

    def __post_init__(self) -> None:
        for name in ("equals", "below", "above", "tolerance"):
            given = getattr(self, name)
            if given is not None and not (isinstance(given, Real) and math.isfinite(given)):
                raise InputError(f"Value's {name} must be a finite real number, not {given!r}")
        if self.equals is None and self.below is None and self.above is None:
            raise InputError("Value needs equals, below or above")
        if self.tolerance is not None and (self.equals is None or self.tolerance < 0):
            raise InputError("Value's tolerance goes with equals, and cannot be negative")
        if self.below is not None and self.above is not None and self.below <= self.above:
            raise InputError(f"no value is above {self.above} and below {self.below}")
