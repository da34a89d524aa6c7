"""A run whose truth is known."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import qverdict
from qverdict.inputs.model import Run

if TYPE_CHECKING:
    from numpy.random import Generator
    from qiskit import QuantumCircuit

    from qverdict.devices.device import Device
    from qverdict.results import Diagnosis

# Distances by which a bug moves the ideal output: rounding error, a visible bug, and a gross one.
UNCHANGED, VISIBLE, GROSS = 1e-9, 0.05, 0.2
Item = TypeVar("Item")


@dataclass(frozen=True)
class Bug:
    """What is wrong with a run.

    Attributes:
        kind: The mistake, in a few words.
        distance: How far it moves the ideal output: the total variation distance, or the largest
            change in an expectation value.
        foreign: The counts are not the circuit's at all, so any verdict but noise is right.
    """

    kind: str
    distance: float = 1.0
    foreign: bool = False

    @property
    def visible(self) -> bool:
        """Whether the results could show it."""
        return self.distance >= VISIBLE


@dataclass(frozen=True, eq=False, kw_only=True)
class LabelledCase(Run):
    """A `Run`, which is all that a diagnosis is given, and its truth.

    Attributes:
        family: The circuit's template or, for a published run, its source.
        ran: The circuit that gave the results, logical or compiled as `circuit` is.
        bug: How `ran` differs from what was meant; `None` for a correct run.
        intended: What was meant, where `circuit` is the faulty one and `expected` is given.
        logical: What was meant before it was compiled, where that is known.
        groups: The rows of a suite's table that it counts in, beside the total.
        job: Shared by published runs that ran together.
        probes: Rounds of probes' results, which are run only when they are asked for.
    """

    circuit: QuantumCircuit = field(kw_only=False)
    family: str
    ran: QuantumCircuit | None
    bug: Bug | None = None
    intended: QuantumCircuit | None = None
    logical: QuantumCircuit | None = None
    groups: tuple[str, ...] = ()
    job: str = ""
    probes: Iterable[list[Any]] = ()


class Maker(Protocol):
    """A series of simulated cases, in which odd indices have a bug and even ones none."""

    def __call__(self, index: int, *, split: str, seed: int, device: Device | None) -> LabelledCase:
        """One case, determined by the arguments alone.

        Args:
            index: The case's number.
            split: `train` or `test`, which share no seed and, up to 18 qubits, no template.
            seed: Selects the series.
            device: The device of every case, or `None` for a mixture.
        """


def pick(rng: Generator, items: Sequence[Item]) -> Item:
    """One of the items, at random."""
    return items[int(rng.integers(len(items)))]


def diagnosis_of(case: LabelledCase, **options: Any) -> Diagnosis:
    """What a user with this run would be told. Options that are `None` are left out."""
    options |= {"expected": case.expected, "device": case.device, "layout": case.layout}
    given = {name: value for name, value in options.items() if value is not None}
    if (each := case.estimates) is None:
        return qverdict.diagnose(case.circuit, case.counts, **given)
    given["mitigated"] = each.mitigated
    return qverdict.diagnose_estimates(
        case.circuit, list(each.observables), each.values, each.stds, **given
    )
