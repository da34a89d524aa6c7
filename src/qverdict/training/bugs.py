"""Putting a software bug into a circuit, or into the program that builds it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

import numpy as np
from numpy.random import Generator
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitError, CircuitInstruction, Gate
from qiskit.circuit.library import get_standard_gate_name_mapping

from qverdict.training.cases import Bug, pick
from qverdict.training.families.slips import written

GATE_KINDS = ("missing_gate", "extra_gate", "wrong_gate", "wrong_angle", "wrong_target")
# Each kind appears as often as it is listed.
SINGLE_KINDS = (*GATE_KINDS * 3, "bit_order", "bit_order", "measurement_map", "parameter_order")
SEVERAL_KINDS = ("scaled_angles", "missing_gates", "wrong_gates", "flipped_gates", "wrong_block")

_STANDARD = get_standard_gate_name_mapping()
_FIXED = {
    1: ("x", "y", "z", "h", "s", "sdg", "t", "sx"),
    2: ("cx", "cz", "cy", "swap"),
    3: ("ccx", "ccz", "cswap"),
}
_ROTATIONS = {1: ("rx", "ry", "rz"), 2: ("rzz", "rxx", "cp", "crz", "cry")}
_DRAWS = 12
Mutants: TypeAlias = Iterator[tuple[str, QuantumCircuit]]
# What stands in place of the instruction at each index.
_Edit: TypeAlias = dict[int, list[CircuitInstruction]]


def mutants(circuit: QuantumCircuit, kind: str, rng: Generator) -> Mutants:
    """A few copies of the circuit, each with a random bug of one kind."""
    data = list(circuit.data)
    gates = {
        at: item
        for at, item in enumerate(data)
        if item.qubits and item.name != "id"
        if item.is_standard_gate() or isinstance(item.operation, Gate)
    }
    for _ in range(_DRAWS if gates else 0):
        if kind in ("bit_order", "measurement_map"):
            edit = _rewired(circuit, kind == "bit_order", rng)
        elif kind == "wrong_target":
            edit = _wrong_target(gates, circuit.layout is not None, rng)
        else:
            edit = _EDITS[kind](gates, rng)
        if edit:
            faulty = circuit.copy_empty_like()
            faulty.data = [new for at, item in enumerate(data) for new in edit.get(at, [item])]
            yield kind, faulty


def mistakes(program: Callable[[], QuantumCircuit], rng: Generator) -> Mutants:
    """A few circuits from a template, each with one line of its source written wrongly."""
    lines = written(program)[1]
    for _ in range(_DRAWS):
        name = pick(rng, pick(rng, lines))
        try:
            yield name, written(program, name)[0]
        except (CircuitError, ValueError, ZeroDivisionError):
            continue  # A mistake that stops the program never reaches a device.


def find_bug(
    candidates: Mutants, moved: Callable[[QuantumCircuit], float], least: float
) -> tuple[QuantumCircuit, Bug] | None:
    """The first faulty circuit that has `moved` the output by at least `least`."""
    bugs = ((faulty, Bug(kind, moved(faulty))) for kind, faulty in candidates)
    return next((found for found in bugs if found[1].distance >= least), None)


_Gates: TypeAlias = dict[int, CircuitInstruction]


def _extra_gate(gates: _Gates, rng: Generator) -> _Edit:
    beside = extra = gates[at := pick(rng, list(gates))]
    if rng.random() >= 0.15:
        whole = len(beside.qubits) == 2 and rng.random() < 0.5
        qubits = beside.qubits if whole else (pick(rng, beside.qubits),)
        names = (_FIXED if rng.random() < 0.8 else _ROTATIONS)[len(qubits)]
        extra = _gate(pick(rng, names), [_angle_error(rng)], qubits)
    return {at: pick(rng, ([extra, beside], [beside, extra]))}


def _wrong_gates(group: _Gates, rng: Generator) -> _Edit:
    first = next(iter(group.values()))
    choices = (_ROTATIONS if _angled(group) else _FIXED).get(len(first.qubits), ())
    if not (names := [name for name in choices if name != first.name]):
        return {}
    name = pick(rng, names)
    return {at: [_gate(name, item.params, item.qubits)] for at, item in group.items()}


def _wrong_angle(gates: _Gates, rng: Generator) -> _Edit:
    if not (rotations := _angled(gates)):
        return {}
    item = gates[at := pick(rng, list(rotations))]
    angles, which = list(item.params), rng.integers(len(item.params))
    if rng.random() < 0.5:
        angles[which] *= pick(rng, (-1, 0.5, 2))
    else:
        angles[which] += _angle_error(rng)
    return {at: [_gate(item.name, angles, item.qubits)]}


def _wrong_target(gates: _Gates, compiled: bool, rng: Generator) -> _Edit:
    item = gates[at := pick(rng, list(gates))]
    used = [other.qubits for other in gates.values()]
    if len(item.qubits) == 2 and compiled:
        # Hardware refuses a gate on qubits that are not coupled.
        options = [on for on in used if len(on) == 2 and len({*on, *item.qubits}) == 3]
    else:
        moved = int(rng.integers(len(item.qubits)))
        others = dict.fromkeys(qubit for on in used for qubit in on if qubit not in item.qubits)
        options = [(*item.qubits[:moved], qubit, *item.qubits[moved + 1 :]) for qubit in others]
    if len(item.qubits) > 1 and (not options or rng.random() < 0.3):
        options = [item.qubits[::-1]]
    return {at: [item.replace(qubits=pick(rng, options))]} if options else {}


def _rewired(circuit: QuantumCircuit, reverse: bool, rng: Generator) -> _Edit:
    reads = {at: item for at, item in enumerate(circuit.data) if item.name == "measure"}
    bits = sorted({item.clbits[0] for item in reads.values()}, key=circuit.clbits.index)
    # Moving the bits would also change feed-forward.
    if len(bits) < 3 - reverse or any(item.is_control_flow() for item in circuit.data):
        return {}
    wiring = mirror = dict(zip(bits, reversed(bits), strict=True))
    if not reverse:
        moved = rng.choice(len(bits), 2 if rng.random() < 0.6 else len(bits), replace=False)
        wiring = dict(zip(bits, bits, strict=True))
        wiring |= {bits[a]: bits[b] for a, b in zip(moved, np.roll(moved, 1), strict=True)}
    edit = {at: [item.replace(clbits=(wiring[item.clbits[0]],))] for at, item in reads.items()}
    return edit if reverse or wiring != mirror else {}


def _parameter_order(gates: _Gates, rng: Generator) -> _Edit:
    free = {at: item for at, item in _angled(gates, math.pi / 512).items() if len(item.params) == 1}
    if len(values := list(dict.fromkeys(item.params[0] for item in free.values()))) < 2:
        return {}
    bound, style = list(values), rng.random()
    if style < 0.25:
        bound.reverse()
    elif style < 0.5 and len(values) > 10:
        bound = [values[k] for k in sorted(range(len(values)), key=str)]
    else:
        first, second = rng.choice(len(values), 2, replace=False)
        bound[first], bound[second] = values[second], values[first]
    new = dict(zip(values, bound, strict=True))
    return {at: [_gate(item.name, [new[item.params[0]]], item.qubits)] for at, item in free.items()}


def _one(gates: _Gates, rng: Generator) -> _Gates:
    return dict([pick(rng, list(gates.items()))])


def _alike(gates: _Gates, rng: Generator) -> _Gates:
    """Several gates of one name: all, those of one angle, or a stretch of them."""
    model = pick(rng, list(gates.values()))
    same = [pair for pair in gates.items() if pair[1].name == model.name]
    start, end = sorted(rng.integers(len(same) + 1, size=2))
    uses = [pair for pair in same if not _angled({0: model}) or pair[1].params == model.params]
    return dict(group if len(group := pick(rng, (same, uses, same[start:end]))) > 1 else same)


def _scaled_angles(gates: _Gates, rng: Generator) -> _Edit:
    factor, free = pick(rng, (2, 0.5, -1, 180 / math.pi, math.pi)), _angled(gates, math.pi / 2)
    return {
        at: [_gate(item.name, [factor * angle for angle in item.params], item.qubits)]
        for at, item in (_alike(free, rng) if free else {}).items()
    }


def _flipped_gates(gates: _Gates, rng: Generator) -> _Edit:
    pairs = {at: item for at, item in gates.items() if len(item.qubits) > 1}
    group = _alike(pairs, rng) if pairs else {}
    return {at: [item.replace(qubits=item.qubits[::-1])] for at, item in group.items()}


def _wrong_block(gates: _Gates, rng: Generator) -> _Edit:
    """A stretch of up to a third of the gates is left out, run backwards or run twice."""
    start, size = rng.integers(len(gates)), rng.integers(2, max(len(gates) // 3, 2) + 1)
    places = list(gates)[start : start + size]
    block = [gates[at] for at in places]
    return {at: [] for at in places} | {places[0]: pick(rng, ([], block[::-1], block * 2))}


def _angled(gates: _Gates, unit: float = 0.0) -> _Gates:
    """The gates with angles, but for those whose angles are all multiples of `unit`."""
    return {
        at: item
        for at, item in gates.items()
        if item.is_standard_gate()
        and any(not unit or abs(math.remainder(angle, unit)) > 1e-9 for angle in item.params)
    }


def _gate(name: str, angles: Sequence[float], qubits: Sequence[object]) -> CircuitInstruction:
    gate = _STANDARD[name]
    return CircuitInstruction(gate.base_class(*angles[: len(gate.params)]), qubits)


def _angle_error(rng: Generator) -> float:
    return float(rng.choice([-1, 1]) * rng.uniform(0.3, math.pi))


_EDITS: dict[str, Callable[[_Gates, Generator], _Edit]] = {
    "missing_gate": lambda gates, rng: {at: [] for at in _one(gates, rng)},
    "extra_gate": _extra_gate,
    "wrong_gate": lambda gates, rng: _wrong_gates(_one(gates, rng), rng),
    "wrong_angle": _wrong_angle,
    "parameter_order": _parameter_order,
    "scaled_angles": _scaled_angles,
    "missing_gates": lambda gates, rng: {at: [] for at in _alike(gates, rng)},
    "wrong_gates": lambda gates, rng: _wrong_gates(_alike(gates, rng), rng),
    "flipped_gates": _flipped_gates,
    "wrong_block": _wrong_block,
}
