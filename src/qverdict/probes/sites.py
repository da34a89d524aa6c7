"""Other qubits for the same circuit."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import rustworkx

from qverdict.circuit.program import Program
from qverdict.devices.device import Device

_MOST_MAPPINGS = 1500
_MOST_SEARCH_STEPS = 300_000
_SYMMETRIC = frozenset({"cz", "rzz", "rxx", "swap", "iswap"})
_Pairs = set[tuple[int, int]]


class Site(NamedTuple):
    """Where each active qubit goes in the probe, and for a logical probe its physical places."""

    places: dict[int, int]
    layout: tuple[int, ...] | None = None

    @property
    def name(self) -> str:
        """The physical or logical qubits, as text."""
        return ",".join(map(str, self.layout or self.places.values()))


def compiled_sites(program: Program, device: Device) -> Iterator[Site]:
    """Places where a compiled circuit runs as it is, with no new routing."""
    pairs: _Pairs = set()
    for op in program.ops:
        if op.matrix is not None and len(op.qubits) > 1:
            first, second = (program.qubits[op.qubits[k]] for k in (0, -1))
            symmetric = op.name in _SYMMETRIC and not device.couplers
            pairs.update([(first, second), *[(second, first)] * symmetric])
    for places in _regions(program.qubits, pairs, device):
        yield Site(dict(zip(program.qubits, places, strict=True)))


def logical_sites(width: int, layout: Sequence[int] | None, device: Device) -> Iterator[Site]:
    """Relabellings, which move a circuit whatever compiles it, with other regions if known."""
    orders = [list(range(width))[::-1]]
    orders += [[(qubit + turn) % width for qubit in range(width)] for turn in (1, -1, 2)]
    distinct = [
        order for order in dict.fromkeys(map(tuple, orders)) if list(order) != sorted(order)
    ]
    if layout is None or not device.calibrated:
        yield from (Site(dict(enumerate(order))) for order in distinct)
        return
    pairs = {pair for pair in device.couplers if pair[0] in layout and pair[1] in layout}
    for number, region in enumerate(_regions(layout, pairs, device)):
        order = distinct[number % len(distinct)] if distinct else (0,)
        placed = tuple(place for _, place in sorted(zip(order, region, strict=True)))
        yield Site(dict(enumerate(order)), placed)


def _regions(own: Sequence[int], pairs: _Pairs, device: Device) -> Iterator[tuple[int, ...]]:
    """Good places for these qubits that keep their pairs coupled, on unused qubits if any fit."""
    pool = list(device.qubits or own)
    couplers: Iterable[tuple[int, int]] = device.couplers or pairs
    if not device.couplers and (device.calibrated or device.technology == "trapped-ion"):
        couplers = [(a, b) for a in pool for b in pool if a != b]
    taken = [tuple(own)]
    index = {qubit: k for k, qubit in enumerate(own)}

    def cost(places: tuple[int, ...]) -> float:
        qubits = [device.qubit(place) for place in places]
        links = [device.coupler(places[index[a]], places[index[b]]) for a, b in pairs]
        repeated = sum(a == b for other in taken for a, b in zip(places, other, strict=True))
        return (
            sum(q.p1_given_0 + q.p0_given_1 + 20 * q.gate_error + q.suspect for q in qubits)
            + sum(6 * link.error + link.suspect for link in links)
            + repeated
        )

    while True:
        used = {place for places in taken for place in places}
        fresh = [q for q in pool if q not in used and not device.qubit(q).suspect]
        sound = [pair for pair in couplers if not device.coupler(*pair).suspect]
        options = _embeddings(own, pairs, fresh, sound) or _embeddings(own, pairs, pool, couplers)
        if not (options := [places for places in options if places not in taken]):
            return
        taken.append(min(options, key=cost))
        yield taken[-1]


def _embeddings(
    own: Sequence[int], pairs: _Pairs, pool: Sequence[int], couplers: Iterable[tuple[int, int]]
) -> list[tuple[int, ...]]:
    graphs = []
    for nodes, edges in ((pool, couplers), (own, pairs)):
        graph: rustworkx.PyDiGraph[int, None] = rustworkx.PyDiGraph()
        node = dict(zip(nodes, graph.add_nodes_from(list(nodes)), strict=True))
        graph.add_edges_from_no_data(
            [(node[a], node[b]) for a, b in sorted(edges) if a in node and b in node]
        )
        graphs.append(graph)
    found = rustworkx.vf2_mapping(
        graphs[0],
        graphs[1],
        id_order=False,
        subgraph=True,
        induced=False,
        call_limit=_MOST_SEARCH_STEPS,
    )
    return [
        tuple(pool[place] for place in sorted(mapping, key=mapping.__getitem__))
        for mapping in islice(found, _MOST_MAPPINGS)
    ]
