"""A software fault that might explain the counts, and a set of them that has been scored."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from qiskit.circuit.library import get_standard_gate_name_mapping

from qverdict.arrays import Array, Floats
from qverdict.circuit.program import Op, Program
from qverdict.simulation.deferral import Edit

# The share of bugs of each kind. A gate too many in what ran is one too few in the circuit given,
# and either may be the intended one, so those two are alike.
SHARES = {
    "removed": 0.2,
    "added": 0.2,
    "replaced": 0.15,
    "angle": 0.18,
    "moved": 0.13,
    "bit_order": 0.06,
    "measurement_map": 0.04,
    "parameter_order": 0.04,
}
# The share of all angles that fit about as well as the best one.
FREE_ANGLE = 0.06
SLIPS = (-1.0, 2.0, 0.5)  # The usual mistakes in an angle: its sign, and a factor of two.

_STANDARD = get_standard_gate_name_mapping()


@dataclass(frozen=True, eq=False)
class Fault:
    """A change to the circuit or to the reading of its counts.

    Attributes:
        kind: The kind of finding that reports it.
        change: Completes the sentence "The counts match once ...".
        qubits: The program's qubits that it touches.
        source: The instruction that it concerns.
        edits: What it does to the gates.
        relabelling: Or, for each of the circuit's outcomes, the outcome that is reported for it.
    """

    kind: str
    change: str
    qubits: tuple[int, ...]
    source: int | None
    edits: tuple[Edit, ...] = ()
    relabelling: Array | None = None


class Candidates(NamedTuple):
    """Faults with a first score. A `Fault` is only built for the few that matter.

    Attributes:
        priors: Each fault's share of all bugs.
        moments: Shape `(2, faults)`: the screen's overlap with the counts, and squared norm.
        outputs: The ideal outputs of the faults at some positions.
        fault: The fault at a position.
    """

    priors: Floats
    moments: Floats
    outputs: Callable[[Array], Floats]
    fault: Callable[[int], Fault]


@lru_cache(maxsize=4096)
def standard_matrix(name: str, params: tuple[float, ...] = ()) -> Array:
    """The unitary of one of Qiskit's standard gates."""
    return np.asarray(_STANDARD[name].base_class(*params).to_matrix())


def is_standard(op: Op) -> bool:
    """Whether `standard_matrix` can rebuild the operation with other angles."""
    gate = _STANDARD.get(op.name)
    return gate is not None and op.matrix is not None and len(gate.params) == len(op.params)


def name_qubits(program: Program, qubits: tuple[int, ...]) -> str:
    """Qubits by their indices in the user's circuit: `qubit 2`, `qubits 0 and 5`."""
    names = [str(program.qubits[qubit]) for qubit in qubits]
    return f"qubit {names[0]}" if len(names) == 1 else f"qubits {listed(names)}"


def listed(names: list[str]) -> str:
    """`a, b and c`."""
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"


def name_gate(name: str, params: tuple[float, ...] = ()) -> str:
    """A gate as people write it: `CZ`, `RY(1.57)`."""
    return name.upper() + (f"({', '.join(f'{p:.3g}' for p in params)})" if params else "")


def name_op(program: Program, op: Op) -> str:
    """An operation and its place: `the CZ on qubits 0 and 1 (instruction 4)`."""
    what = op.name if op.matrix is None else name_gate(op.name, op.params)
    return f"the {what} on {name_qubits(program, op.qubits)} (instruction {op.source})"


def name_place(op: Op | None) -> str:
    """The place just after an operation."""
    return "at the start" if op is None else f"after instruction {op.source}"


def wrapped(angle: float) -> float:
    """The same angle between -pi and pi."""
    return float((angle + np.pi) % (2 * np.pi) - np.pi)
