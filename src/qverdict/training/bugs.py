"""Putting one software bug into a circuit."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.random import Generator
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Gate
from qiskit.circuit.library import get_standard_gate_name_mapping

GATE_KINDS = ("missing_gate", "extra_gate", "wrong_gate", "wrong_angle", "wrong_target")
KINDS = (*GATE_KINDS, "bit_order", "measurement_map", "parameter_order")
# A bug is visible if it moves the ideal output by this total variation distance.
VISIBLE = 0.05
# Below this, the distance is rounding error: no number of shots could show the bug.
UNCHANGED = 1e-9

_STANDARD = get_standard_gate_name_mapping()
_FIXED = {
    1: ("x", "y", "z", "h", "s", "sdg", "t", "sx"),
    2: ("cx", "cz", "cy", "swap"),
    3: ("ccx", "ccz", "cswap"),
}
_ROTATIONS = {1: ("rx", "ry", "rz"), 2: ("rzz", "rxx", "cp", "crz", "cry")}
Item = TypeVar("Item")


@dataclass(frozen=True)
class Bug:
    """How the circuit that ran differs from the intended one.

    Attributes:
        kind: One of `KINDS`.
        qubits: The qubits that it touches, as indices in the intended circuit.
        instruction: Its place in that circuit's `data`, if it has one.
        distance: The total variation distance by which it moves the ideal output.
    """

    kind: str
    qubits: tuple[int, ...] = ()
    instruction: int | None = None
    distance: float = math.nan

    @property
    def visible(self) -> bool:
        """Whether counts could show it."""
        return self.distance >= VISIBLE


_Place: TypeAlias = tuple[Sequence[Any], int | None] | None


def pick(rng: Generator, items: Sequence[Item]) -> Item:
    """One of the items, at random."""
    return items[int(rng.integers(len(items)))]


def inject(circuit: QuantumCircuit, kind: str, rng: Generator) -> tuple[QuantumCircuit, Bug] | None:
    """A copy of the circuit with a random bug of one kind, or `None` if none fits.

    The bug's `distance` is left for the caller to measure.
    """
    faulty = circuit.copy()
    gates = [
        index
        for index, item in enumerate(circuit.data)
        if item.qubits
        and item.name != "id"
        and (item.is_standard_gate() or isinstance(item.operation, Gate))
    ]
    if not gates or (place := _EDITS[kind](faulty, gates, rng)) is None:
        return None
    qubits = sorted({circuit.find_bit(qubit).index for qubit in place[0]})
    return faulty, Bug(kind, tuple(qubits), place[1])


def _missing_gate(circuit: QuantumCircuit, gates: list[int], rng: Generator) -> _Place:
    index = pick(rng, gates)
    return circuit.data.pop(index).qubits, index


def _extra_gate(circuit: QuantumCircuit, gates: list[int], rng: Generator) -> _Place:
    index = pick(rng, gates)
    beside = circuit.data[index]
    if rng.random() < 0.15:
        extra = beside
    else:
        whole = len(beside.qubits) == 2 and rng.random() < 0.5
        qubits = beside.qubits if whole else (pick(rng, beside.qubits),)
        names = (_FIXED if rng.random() < 0.8 else _ROTATIONS)[len(qubits)]
        extra = CircuitInstruction(_gate(pick(rng, names), _angle_error(rng)), qubits)
    index += int(rng.integers(2))
    circuit.data.insert(index, extra)
    return extra.qubits, index


def _wrong_gate(circuit: QuantumCircuit, gates: list[int], rng: Generator) -> _Place:
    index = pick(rng, gates)
    item = circuit.data[index]
    choices = (_ROTATIONS if _has_angles(item) else _FIXED).get(len(item.qubits), ())
    if not (names := [name for name in choices if name != item.name]):
        return None
    gate = _gate(pick(rng, names), item.params[0] if _has_angles(item) else 0.0)
    circuit.data[index] = CircuitInstruction(gate, item.qubits)
    return item.qubits, index


def _wrong_angle(circuit: QuantumCircuit, gates: list[int], rng: Generator) -> _Place:
    if not (rotations := [index for index in gates if _has_angles(circuit.data[index])]):
        return None
    index = pick(rng, rotations)
    angles = list(circuit.data[index].params)
    which = rng.integers(len(angles))
    if rng.random() < 0.5:
        angles[which] *= pick(rng, (-1, 0.5, 2))
    else:
        angles[which] += _angle_error(rng)
    _set_angles(circuit, index, angles)
    return circuit.data[index].qubits, index


def _wrong_target(circuit: QuantumCircuit, gates: list[int], rng: Generator) -> _Place:
    index = pick(rng, gates)
    item = circuit.data[index]
    used = [circuit.data[other].qubits for other in gates]
    if len(item.qubits) == 2 and circuit.layout is not None:
        # Hardware refuses a gate on qubits that are not coupled.
        shared = set(item.qubits)
        options = [on for on in used if len(on) == 2 and len(shared.intersection(on)) == 1]
    else:
        moved = int(rng.integers(len(item.qubits)))
        options = [
            (*item.qubits[:moved], qubit, *item.qubits[moved + 1 :])
            for qubit in dict.fromkeys(qubit for on in used for qubit in on)
            if qubit not in item.qubits
        ]
    if len(item.qubits) > 1 and (not options or rng.random() < 0.3):
        options = [item.qubits[::-1]]
    if not options:
        return None
    qubits = pick(rng, options)
    circuit.data[index] = item.replace(qubits=qubits)
    return (*item.qubits, *qubits), index


def _bit_order(circuit: QuantumCircuit, gates: list[int], rng: Generator) -> _Place:
    written = _written(circuit)
    return _rewire(circuit, dict(zip(written, reversed(written), strict=True)))


def _measurement_map(circuit: QuantumCircuit, gates: list[int], rng: Generator) -> _Place:
    written = _written(circuit)
    if len(written) < 3:
        return None
    moved = rng.choice(len(written), 2 if rng.random() < 0.6 else len(written), replace=False)
    wiring = {written[a]: written[b] for a, b in zip(moved, np.roll(moved, 1), strict=True)}
    is_reversal = [wiring.get(bit, bit) for bit in written] == written[::-1]
    return None if is_reversal else _rewire(circuit, wiring)


def _parameter_order(circuit: QuantumCircuit, gates: list[int], rng: Generator) -> _Place:
    free = {
        index: item.params[0]
        for index in gates
        if _has_angles(item := circuit.data[index])
        and len(item.params) == 1
        and abs(math.remainder(item.params[0], math.pi / 512)) > 1e-9
    }
    values = list(dict.fromkeys(free.values()))
    if len(values) < 2:
        return None
    bound, style = list(values), rng.random()
    if style < 0.25:
        bound.reverse()
    elif style < 0.5 and len(values) > 10:
        bound = [values[k] for k in sorted(range(len(values)), key=str)]
    else:
        first, second = rng.choice(len(values), 2, replace=False)
        bound[first], bound[second] = values[second], values[first]
    new = dict(zip(values, bound, strict=True))
    changed = [index for index, value in free.items() if new[value] != value]
    for index in changed:
        _set_angles(circuit, index, [new[free[index]]])
    return [qubit for index in changed for qubit in circuit.data[index].qubits], None


def _written(circuit: QuantumCircuit) -> list[Any]:
    """The measured bits in order, or none where moving them would also change feed-forward."""
    if any(item.is_control_flow() for item in circuit.data):
        return []
    bits = {item.clbits[0] for item in circuit.data if item.name == "measure"}
    return [bit for bit in circuit.clbits if bit in bits]


def _rewire(circuit: QuantumCircuit, wiring: dict[Any, Any]) -> _Place:
    qubits = []
    for index, item in enumerate(circuit.data):
        if item.name == "measure" and wiring.get(bit := item.clbits[0], bit) != bit:
            circuit.data[index] = item.replace(clbits=(wiring[bit],))
            qubits += item.qubits
    return (qubits, None) if qubits else None


def _has_angles(item: CircuitInstruction) -> bool:
    return bool(item.params) and item.is_standard_gate()


def _set_angles(circuit: QuantumCircuit, index: int, angles: Sequence[float]) -> None:
    item = circuit.data[index]
    circuit.data[index] = item.replace(operation=_STANDARD[item.name].base_class(*angles))


def _gate(name: str, angle: float) -> Gate:
    gate = _STANDARD[name]
    return gate.base_class(angle) if gate.params else gate


def _angle_error(rng: Generator) -> float:
    return float(rng.choice([-1, 1]) * rng.uniform(0.3, math.pi))


_EDITS: dict[str, Callable[[QuantumCircuit, list[int], Generator], _Place]] = {
    "missing_gate": _missing_gate,
    "extra_gate": _extra_gate,
    "wrong_gate": _wrong_gate,
    "wrong_angle": _wrong_angle,
    "wrong_target": _wrong_target,
    "bit_order": _bit_order,
    "measurement_map": _measurement_map,
    "parameter_order": _parameter_order,
}
