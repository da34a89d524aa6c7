"""A probe, and what has to be known about it to read its counts."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from qverdict.inputs.model import Counts

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

KINDS = ("repeat", "readout", "twirled", "moved", "basis")
HOME = "home"


@dataclass(frozen=True)
class Design:
    """How a probe differs from the run. It says nothing of the gates, which may hold the bug.

    Attributes:
        kind: One of `KINDS`.
        site: A name for the qubits that it runs on; `HOME` for those of the run.
        bases: `X`, `Y` or `Z` for each of `clbits`.
        clbits: The classical bits that final measurements write.
        flipped: Whether an X comes before each of those measurements.
        coherent: The share of coherent errors that is taken to outlast the twirling of its set.
        phases_kept: False if a compiler may have removed phases before the measurements.
    """

    kind: str
    site: str
    bases: str
    clbits: tuple[int, ...]
    flipped: bool = False
    coherent: float = 1.0
    phases_kept: bool = True

    @property
    def twirled(self) -> bool:
        """Whether it is one of a set of randomised copies."""
        return self.coherent < 1


@dataclass(frozen=True, eq=False)
class Probe:
    """A circuit to run in the same way as the one in question.

    Attributes:
        name: A name that is unique in its plan, and fit for a file.
        purpose: What it can show.
        circuit: The circuit, with the classical registers of the original.
        shots: How often to run it. All probes of a plan share one number, so they fit in one job.
        layout: For a logical circuit, the `initial_layout` to compile it with, where that is known.
            It is also in `circuit.metadata["layout"]`.
        design: What `diagnose` needs to read its counts.
    """

    name: str
    purpose: str
    circuit: QuantumCircuit = field(repr=False)
    shots: int
    layout: tuple[int, ...] | None
    design: Design = field(repr=False)

    @property
    def kind(self) -> str:
        """`repeat`, `readout`, `twirled`, `moved` or `basis`."""
        return self.design.kind


class Result(NamedTuple):
    """A probe's design and its counts."""

    design: Design
    counts: Counts
