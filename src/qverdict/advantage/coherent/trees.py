"""Choosing the qubits, the root and the tree of CNOTs on a coupling graph."""

import heapq
import statistics
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import rustworkx

from qverdict.advantage.coherent.annealing import NOWHERE, TimedTree
from qverdict.advantage.coherent.costs import Costs
from qverdict.devices.device import Device
from qverdict.errors import InputError

_STEPS_PER_QUBIT = 250
_MOST_STEPS = 15_000
# Starting trees are grown from as many roots as this many added qubits allow.
_GROWTH_BUDGET = 4_000


class Tree(NamedTuple):
    """Where the data sits and how it is folded, in physical qubits.

    Attributes:
        root: The qubit that ends up with the answer.
        gates: `(parent, child)` in an order in which they can run.
        active: The places of the concept's qubits.
        passive: The places of the other qubits of data.
    """

    root: int
    gates: list[tuple[int, int]]
    active: list[int]
    passive: list[int]


def free_tree(device: Device, qubits: int, weight: int) -> Tree:
    """The best tree found when the data may be placed anywhere. Parents are placed first."""
    sites = list(device.qubits or range(qubits))
    costs = Costs(device, sites)
    ranked = sorted(sites, key=costs.read.__getitem__)
    if not device.couplers or weight == 1:
        root, gates = _halving(ranked[:weight])
    else:
        if weight < qubits:
            # A well-read qubit that the tree leaves is used for a passive one, so it saves nothing.
            floor = costs.read[ranked[qubits - 1]]
            costs.read = {site: max(cost, floor) for site, cost in costs.read.items()}
        drain = _drain(costs, qubits)
        roots = ranked[:: max(len(sites) * weight // _GROWTH_BUDGET, 1)]
        grown = [_grow(costs, root, weight, haste) for root in roots for haste in (1, weight / 4)]
        starts = [TimedTree(parents, costs, drain) for parents in grown if len(parents) == weight]
        if not starts:
            raise InputError(
                f"the concept needs {weight} connected qubits, but {device.name} has only "
                f"{max(map(len, grown))}"
            )
        root, gates = _polished(min(starts, key=lambda tree: tree.cost), costs, drain, None)
    active = [root, *(child for _, child in reversed(gates))]
    taken = set(active)
    passive = [site for site in ranked if site not in taken][: qubits - weight]
    return Tree(root, gates, active, passive)


def fixed_tree(device: Device, active: list[int], passive: list[int]) -> Tree:
    """The best tree found that joins data at given places, through other qubits where needed."""
    costs = Costs(device, device.qubits or active)
    if not device.couplers or len(active) == 1:
        return Tree(*_halving(sorted(active, key=costs.read.__getitem__)), active, passive)
    costs.read = dict.fromkeys(costs.read, 0.0)
    relays = set(costs.links) - set(active)
    drain = _drain(costs, len(active) + len(passive))
    start = TimedTree(_steiner(device, costs, active), costs, drain, relays)
    return Tree(*_polished(start, costs, drain, relays), active, passive)


def _drain(costs: Costs, qubits: int) -> float:
    return qubits * statistics.median(costs.done.values())


def _halving(sites: Sequence[int]) -> tuple[int, list[tuple[int, int]]]:
    """Pair all qubits off in rounds, which leaves at most one idle in each."""
    gates: list[tuple[int, int]] = []
    while len(sites) > 1:
        kept = (len(sites) + 1) // 2
        gates += zip(sites[:kept], sites[kept:], strict=False)
        sites = sites[:kept]
    return sites[0], gates


def _grow(costs: Costs, root: int, size: int, haste: float) -> dict[int, int]:
    """Prim's algorithm, in which depth is charged as `haste` qubits idling for that long."""
    parents, depth = {root: NOWHERE}, {root: 0.0}
    rate = haste * costs.live[root]
    frontier: list[tuple[float, int, int]] = []
    site = root
    while len(parents) < size:
        for other, (cost, seconds) in costs.links[site].items():
            if other not in parents:
                price = cost + costs.read[other] + rate * (depth[site] + seconds)
                heapq.heappush(frontier, (price, other, site))
        while frontier and frontier[0][1] in parents:
            heapq.heappop(frontier)
        if not frontier:
            break
        _, site, parent = heapq.heappop(frontier)
        parents[site], depth[site] = parent, depth[parent] + costs.links[parent][site][1]
    return parents


def _steiner(device: Device, costs: Costs, active: list[int]) -> dict[int, int]:
    graph: rustworkx.PyGraph[None, float] = rustworkx.PyGraph(multigraph=False)
    graph.add_nodes_from([None] * (max(costs.links) + 1))
    for site, links in costs.links.items():
        for other, (cost, _) in links.items():
            doubtful = device.qubit(site).suspect or device.qubit(other).suspect
            graph.add_edge(site, other, cost + doubtful + 1e-9)
    reached = rustworkx.node_connected_component(graph, active[0])
    if apart := [site for site in active if site not in reached]:
        raise InputError(f"no couplers of {device.name} join qubit {active[0]} to qubit {apart[0]}")
    graph.remove_nodes_from([site for site in graph.node_indices() if site not in reached])
    joined = rustworkx.steiner_tree(graph, active, float)
    parents, order = {active[0]: NOWHERE}, [active[0]]
    for site in order:
        children = sorted(other for other in joined.neighbors(site) if other not in parents)
        parents |= dict.fromkeys(children, site)
        order += children
    return parents


def _polished(
    start: TimedTree, costs: Costs, drain: float, relays: set[int] | None
) -> tuple[int, list[tuple[int, int]]]:
    steps = min(_STEPS_PER_QUBIT * len(start.parents), _MOST_STEPS)
    parents = start.anneal(steps, movable=relays is None)
    best = TimedTree(_parents_first(parents), costs, drain, relays or ())
    return best.root, best.gates()


def _parents_first(parents: Mapping[int, int]) -> dict[int, int]:
    children: dict[int, list[int]] = {}
    for site, parent in parents.items():
        children.setdefault(parent, []).append(site)
    order = list(children[NOWHERE])
    for site in order:
        order += children.get(site, ())
    return {site: parents[site] for site in order}
