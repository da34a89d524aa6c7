"""The coherent measurement U(alpha) on a device, and how to read its outcomes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from qiskit import QuantumCircuit

from qverdict.advantage.coherent.compiling import native, route_as_paper
from qverdict.advantage.coherent.trees import Tree, fixed_tree, free_tree
from qverdict.advantage.task import choose_concept, whole_number
from qverdict.arrays import Bits
from qverdict.circuit.lowering import lower
from qverdict.circuit.program import Program
from qverdict.devices.device import Device
from qverdict.errors import InputError

MAX_QUBITS = 1000
ROUTINGS = ("tree", "paper")


@dataclass(frozen=True)
class Decoder:
    """From measured bits to a position and its predicted label.

    Attributes:
        answer: The classical bit that holds the label.
        folds: The `(control, target)` of each CNOT among the data's qubits, in order.
    """

    answer: int
    folds: tuple[tuple[int, int], ...]

    def decode(self, outcomes: Bits) -> tuple[Bits, Bits]:
        """Positions with shape `(shots, qubits)`, and labels, from outcomes of that shape.

        A position `y` and its partner `y ^ concept` have the same label; either may be returned.
        """
        positions = outcomes.copy()
        positions[:, self.answer] = 0
        for control, target in reversed(self.folds):
            positions[:, target] ^= positions[:, control]
        return positions, outcomes[:, self.answer]


@dataclass(frozen=True, eq=False)
class Protocol:
    """The measurement of one copy.

    Attributes:
        circuit: On the device's qubits and in its gates, with one classical bit for each of data.
        places: Where each qubit of data starts. Any other qubit starts in 0.
        decoder: Reads the outcomes.
        routing: How the circuit was built.
    """

    circuit: QuantumCircuit
    places: tuple[int, ...]
    decoder: Decoder
    routing: str

    @cached_property
    def program(self) -> Program:
        """The circuit, flattened."""
        return lower(self.circuit)


def concept_circuit(qubits: int, concept: int | str | None = None) -> QuantumCircuit:
    """The paper's U(alpha) and measurement: CNOTs from qubit 0 to the concept, then a Hadamard.

    Classical bit 0 is the predicted label, and the others are the position.
    """
    qubits = whole_number("qubits", qubits, 1, MAX_QUBITS)
    mask = choose_concept(qubits, None, concept)
    circuit = QuantumCircuit(qubits, qubits)
    for target in range(qubits - 1, 0, -1):
        if mask >> target & 1:
            circuit.cx(0, target)
    circuit.h(0)
    circuit.measure(range(qubits), range(qubits))
    return circuit


def check_layout(
    layout: Sequence[int] | None, qubits: int, device: Device
) -> tuple[int, ...] | None:
    """The layout as a tuple, if it gives each qubit of data its own place on the device."""
    if layout is None:
        return None
    last = (device.num_qubits or 10 * MAX_QUBITS) - 1
    places = tuple(whole_number("a place in the layout", place, 0, last) for place in layout)
    if len(places) != qubits or len(set(places)) != qubits:
        raise InputError(f"layout must list {qubits} different qubits, not {list(places)}")
    if device.calibrated and (absent := set(places) - set(device.qubits)):
        raise InputError(f"layout names qubit {min(absent)}, which {device.name} does not have")
    return places


@lru_cache(maxsize=256)
def plan_protocol(
    device: Device, qubits: int, concept: int, routing: str, layout: tuple[int, ...] | None = None
) -> Protocol:
    """Build the measurement. The same arguments always give the same circuit."""
    if routing not in ROUTINGS:
        raise InputError(f"routing must be {' or '.join(ROUTINGS)}, not {routing!r}")
    if routing == "paper":
        routed, starts = route_as_paper(concept_circuit(qubits, concept), device, layout)
        return Protocol(native(routed, device), tuple(starts), Decoder(0, ()), routing)
    active = [qubit for qubit in range(qubits) if concept >> qubit & 1]
    passive = [qubit for qubit in range(qubits) if not concept >> qubit & 1]
    if layout is None:
        tree = free_tree(device, qubits, len(active))
    else:
        tree = fixed_tree(device, [layout[q] for q in active], [layout[q] for q in passive])
    holds = dict(zip(tree.active + tree.passive, active + passive, strict=True))
    places = tuple(sorted(holds, key=holds.__getitem__))
    circuit, decoder = _fold(tree, holds, device.num_qubits or max(places) + 1)
    return Protocol(native(circuit, device), places, decoder, routing)


def _fold(tree: Tree, holds: dict[int, int], width: int) -> tuple[QuantumCircuit, Decoder]:
    """CNOTs that leave the two strings of every pair differing only at the root.

    A relay first takes on that difference from its child. If the relay held no data, the two CNOTs
    move the child's data onto it.
    """
    circuit = QuantumCircuit(width, len(holds))
    differs, folds = set(tree.active), []
    for parent, child in tree.gates:
        pairs = [(parent, child)] if parent in differs else [(child, parent), (parent, child)]
        differs.add(parent)
        for pair in pairs:
            circuit.cx(*pair)
        if parent in holds:
            folds += [(holds[control], holds[target]) for control, target in pairs]
        else:
            holds[parent] = holds.pop(child)
    circuit.h(tree.root)
    circuit.measure(list(holds), list(holds.values()))
    return circuit, Decoder(holds[tree.root], tuple(folds))
