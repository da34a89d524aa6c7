"""Circuits of 20 to 156 qubits, laid on a device's own couplers."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from qiskit import QuantumCircuit

from qverdict.devices.device import Device
from qverdict.training.cases import pick

_LOCAL_CLIFFORDS = ("h", "s", "sdg", "x", "y", "z", "sx")


class Patch(NamedTuple):
    """Connected qubits: their physical places, and their couplers as `(earlier, later)` indices."""

    places: list[int]
    edges: list[tuple[int, int]]


def patch(device: Device, width: int, rng: Generator, *, line: bool) -> Patch:
    """A random region grown outwards, or a line, which may come out shorter than `width`.

    Like a compiler, it avoids the parts that the calibration shows to be very bad, unless the
    whole device is wanted.
    """
    neighbours: dict[int, set[int]] = {}
    for (first, second), coupler in device.couplers.items():
        ends = device.qubit(first), device.qubit(second)
        bad = coupler.suspect or coupler.error > 0.05
        bad |= any(end.suspect or end.p0_given_1 + end.p1_given_0 > 0.3 for end in ends)
        if not bad or (width == device.num_qubits and not line):
            neighbours.setdefault(first, set()).add(second)
            neighbours.setdefault(second, set()).add(first)
    places = [pick(rng, sorted(neighbours))]
    if line:
        for _ in range(400):
            walk = [pick(rng, sorted(neighbours))]
            while len(walk) < width and (free := sorted(neighbours[walk[-1]].difference(walk))):
                walk.append(pick(rng, free))
            if len(places := max(places, walk, key=len)) == width:
                break
        return Patch(places, [(k, k + 1) for k in range(len(places) - 1)])
    for place in places:
        places += sorted(neighbours[place].difference(places))[: width - len(places)]
    index = {place: k for k, place in enumerate(places)}
    edges = [(index[a], index[b]) for a in places for b in sorted(neighbours[a]) if b in index]
    return Patch(places, [(a, b) for a, b in edges if a < b])


def _ghz(region: Patch, rng: Generator) -> QuantumCircuit:
    circuit = QuantumCircuit(len(region.places))
    circuit.h(0)
    for child, parent in sorted({later: earlier for earlier, later in region.edges}.items()):
        circuit.cx(parent, child)
    return circuit.measure_all(inplace=False)


def _graph_state(region: Patch, rng: Generator) -> QuantumCircuit:
    """Every other qubit is measured along X, which shows half of the stabilizers."""
    circuit = QuantumCircuit(len(region.places))
    circuit.h(circuit.qubits)
    for layer in _matchings(region, rng):
        for edge in layer:
            circuit.cz(*edge)
    colours = {0: int(rng.integers(2))}
    for earlier, later in region.edges:
        colours.setdefault(later, 1 - colours[earlier])
    circuit.h([qubit for qubit, colour in colours.items() if colour])
    return circuit.measure_all(inplace=False)


def _repetition_code(region: Patch, rng: Generator) -> QuantumCircuit:
    width, rounds = len(region.places) - 1 | 1, int(rng.integers(1, 5))
    data, ancillas = range(0, width, 2), range(1, width, 2)
    circuit = QuantumCircuit(len(region.places), rounds * len(ancillas) + len(data))
    if rng.random() < 0.7:
        circuit.x(data)
    for turn in range(rounds):
        if turn:
            circuit.reset(ancillas)
        circuit.cx(data[:-1], ancillas)
        circuit.cx(data[1:], ancillas)
        circuit.measure(ancillas, range(turn * len(ancillas), (turn + 1) * len(ancillas)))
    circuit.measure(data, circuit.clbits[-len(data) :])
    return circuit


def _clifford_layers(region: Patch, rng: Generator, depth: int) -> QuantumCircuit:
    circuit = QuantumCircuit(len(region.places))
    for _ in range(depth):
        for qubit in circuit.qubits:
            getattr(circuit, pick(rng, _LOCAL_CLIFFORDS))(qubit)
        for edge in _matchings(region, rng)[0]:
            getattr(circuit, pick(rng, ("cx", "cz")))(*edge[:: pick(rng, (1, -1))])
    return circuit


def _random_clifford(region: Patch, rng: Generator) -> QuantumCircuit:
    return _clifford_layers(region, rng, int(rng.integers(3, 11))).measure_all(inplace=False)


def _mirror(region: Patch, rng: Generator) -> QuantumCircuit:
    half = _clifford_layers(region, rng, int(rng.integers(2, 9)))
    circuit = half.copy()
    circuit.barrier()
    for qubit in circuit.qubits:
        getattr(circuit, pick(rng, ("id", "x", "y", "z")))(qubit)
    circuit.barrier()
    return circuit.compose(half.inverse()).measure_all(inplace=False)


def _variational(region: Patch, rng: Generator) -> QuantumCircuit:
    """A brickwork ansatz, a CX ladder, QAOA, or brickwork followed by its inverse."""
    circuit = QuantumCircuit(len(region.places))
    style = pick(rng, ("brickwork", "brickwork", "ladder", "qaoa", "mirror"))
    bricks = region.edges[::2] + region.edges[1::2]

    def rotate() -> None:
        for qubit in circuit.qubits:
            circuit.ry(rng.uniform(-np.pi, np.pi), qubit)

    if style == "qaoa":
        circuit.h(circuit.qubits)
    for _ in range(rng.integers(1, 3)):
        if style == "qaoa":
            cost = rng.uniform(0.4, 1.0)
            for edge in bricks:
                circuit.rzz(cost, *edge)
            circuit.rx(rng.uniform(0.4, 1.0), circuit.qubits)
        else:
            rotate()
            for edge in region.edges[::-1] if style == "ladder" else bricks:
                circuit.cx(*edge)
    if style != "qaoa":
        rotate()
    if style == "mirror":
        undo = circuit.inverse()
        circuit.barrier()
        circuit.compose(undo, inplace=True)
    return circuit.measure_all(inplace=False)


def _matchings(region: Patch, rng: Generator) -> list[list[tuple[int, int]]]:
    """The couplers, in random layers in which no qubit is used twice."""
    layers: list[dict[int, tuple[int, int]]] = [{} for _ in range(8)]
    for index in rng.permutation(len(region.edges)):
        edge = region.edges[index]
        free = next(layer for layer in layers if layer.keys().isdisjoint(edge))
        free.update(dict.fromkeys(edge, edge))
    return [list(dict.fromkeys(layer.values())) for layer in layers]


# Each kind of circuit, and the chance that it is laid on a line rather than on a region.
FAMILIES = {
    "GHZ": (_ghz, 0.5),
    "graph state": (_graph_state, 0.3),
    "repetition code": (_repetition_code, 1.0),
    "random Clifford": (_random_clifford, 0.3),
    "mirror": (_mirror, 0.3),
    "variational": (_variational, 1.0),
}
