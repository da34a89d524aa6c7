"""Where to draw each qubit: on the device's coupling graph, or else on the circuit's own."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
import rustworkx

from qverdict.arrays import Floats
from qverdict.reports.circuit_view import Wiring
from qverdict.reports.wording import number, suspects

if TYPE_CHECKING:
    from qverdict.devices.device import Device
    from qverdict.results import Diagnosis

# A graph with more qubits, or more links a qubit, is a tangle, and is drawn as a plain grid.
_MAX_GRAPH = 450
_MAX_DEGREE = 5


@dataclass(frozen=True)
class QubitMap:
    """A drawing of qubits.

    Attributes:
        physical: The numbers are the device's. Otherwise they are the circuit's.
        positions: Each qubit's `(x, y)`, from 0, in lengths of a link.
        states: Each qubit's state: `idle`, `used` or `suspect`.
        titles: Each qubit in words.
        links: The state of each pair to join.
    """

    physical: bool
    positions: Mapping[int, tuple[float, float]]
    states: Mapping[int, str]
    titles: Mapping[int, str]
    links: Mapping[tuple[int, int], str]


def map_qubits(diagnosis: Diagnosis, wires: Wiring) -> QubitMap | None:
    """Mark the qubits that the circuit uses, and those that a finding blames."""
    device, layout = diagnosis.device, diagnosis.layout
    chip = device if device is not None and device.calibrated and layout is not None else None

    def placed(qubits: tuple[int, ...]) -> list[int]:
        return list(qubits) if layout is None else [layout[q] for q in qubits if q < len(layout)]

    groups = [placed(qubits) for qubits in set(wires.values())]
    blamed = [placed(finding.qubits) for finding in suspects(diagnosis).values()]
    return map_groups(chip, groups, blamed, physical=layout is not None)


def map_groups(
    chip: Device | None, groups: list[list[int]], blamed: list[list[int]], *, physical: bool
) -> QubitMap | None:
    """The map of some gates' qubits and of some findings', on a chip if that is known."""
    used = {qubit for group in groups for qubit in group}
    if not used:
        return None
    pairs = {(min(group), max(group)) for group in groups if len(group) == 2}
    blamed_pairs = {(min(group), max(group)) for group in blamed if len(group) == 2}
    states = dict.fromkeys(chip.qubits if chip else (), "idle") | dict.fromkeys(used, "used")
    states |= {qubit: "suspect" for group in blamed for qubit in group}

    links = {(min(pair), max(pair)) for pair in chip.couplers} if chip else pairs
    links = {pair for pair in links if pair[0] in states and pair[1] in states}
    if len(states) > _MAX_GRAPH or 2 * len(links) > _MAX_DEGREE * len(states):
        links = set()
    titles = {qubit: f"qubit {qubit}" for qubit in states}
    for qubit, cal in [(place, chip.qubit(place)) for place in chip.qubits] if chip else ():
        titles[qubit] += (
            f": T1 {cal.t1 * 1e6:,.0f} µs, T2 {cal.t2 * 1e6:,.0f} µs, "
            f"readout error {number((cal.p1_given_0 + cal.p0_given_1) / 2)}"
        )
    return QubitMap(
        physical=physical,
        positions=_positions(tuple(sorted(states)), tuple(sorted(links))),
        states=states,
        titles=titles,
        links={
            pair: "suspect" if pair in blamed_pairs else "used" if pair in pairs else "idle"
            for pair in sorted(links)
        },
    )


@lru_cache(maxsize=32)
def _positions(
    qubits: tuple[int, ...], links: tuple[tuple[int, int], ...]
) -> dict[int, tuple[float, float]]:
    count = len(qubits)
    node = {qubit: index for index, qubit in enumerate(qubits)}
    edges = [(node[first], node[second]) for first, second in links]
    graph = rustworkx.PyGraph()
    graph.add_nodes_from(qubits)
    graph.add_edges_from_no_data(edges)
    hops = rustworkx.distance_matrix(graph, null_value=math.inf) if edges else None
    # A long chain would be drawn as one thin line, so it too goes on the grid, which snakes.
    if hops is None or not hops.max() <= max(count / 3, 11):
        per_row = max(min(count, 12), math.isqrt(count))
        rows = [divmod(index, per_row) for index in range(count)]
        points = np.array([(per_row - 1 - x if y % 2 else x, y) for y, x in rows], dtype=float)
    elif (lattice := _lattice(edges, count)) is not None:
        points = lattice
    else:
        points = _relax(hops)
    points -= points.min(axis=0)
    return {qubit: (float(x), float(y)) for qubit, (x, y) in zip(qubits, points, strict=True)}


def _lattice(edges: list[tuple[int, int]], count: int) -> Floats | None:
    """The picture that vendors draw of a chip numbered row by row, if this is one.

    Links between consecutive qubits run to the right, and all others run down.
    """
    first, second = np.transpose(edges)
    steps = np.column_stack([second - first == 1, second - first > 1]).astype(float)
    incidence = np.eye(count)[second] - np.eye(count)[first]
    solved = np.linalg.lstsq(incidence, steps)[0]
    points: Floats = np.round(solved - solved[0])
    fits = np.array_equal(incidence @ points, steps) and len(np.unique(points, axis=0)) == count
    return points if fits else None


def _relax(hops: Floats) -> Floats:
    """Points in the plane whose distances follow `hops`: classical scaling, then majorization."""
    count = len(hops)
    centring = np.eye(count) - 1 / count
    values, vectors = np.linalg.eigh(-centring @ hops**2 @ centring / 2)
    points = vectors[:, :-3:-1] * np.sqrt(np.maximum(values[:-3:-1], 0))
    # Qubits with the same neighbours start on one spot, and need a nudge to part.
    points += np.random.default_rng(0).normal(0, 1e-3, points.shape)
    weights = np.divide(1, hops**2, out=np.zeros_like(hops), where=hops > 0)
    inverse = np.linalg.pinv(np.diag(weights.sum(axis=1)) - weights, hermitian=True)
    for _ in range(60):
        spots = points @ [1, 1j]
        pull = weights * hops / np.maximum(np.abs(spots[:, None] - spots), 1e-9)
        points = inverse @ (pull.sum(axis=1)[:, None] * points - pull @ points)
    # Turned to the smallest bounding box, a lattice has its rows level; qubit 0 goes top left.
    turned = np.exp(1j * np.radians(np.arange(0, 180, 0.5)))[:, None] * (points @ [1, 1j])
    wide, tall = np.ptp(turned.real, axis=1), np.ptp(turned.imag, axis=1)
    best = turned[np.argmin(np.where(wide >= tall, (wide + 1) * (tall + 1), np.inf))]
    level = np.column_stack([best.real, best.imag])
    return np.asarray(level * np.where(level[0] > 0, -1, 1))
