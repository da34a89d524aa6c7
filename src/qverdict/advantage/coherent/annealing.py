"""Improving a tree of CNOTs by simulated annealing."""

import math
import random
import statistics
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from qverdict.advantage.coherent.costs import Costs

NOWHERE = -1
# The time at which a relay with nothing to carry is ready.
_UNUSED = -1.0


class TimedTree:
    """A tree that folds from its leaves to its root, with its schedule and cost kept up to date.

    A qubit takes a CNOT with each child, in the order in which they become ready. A change reaches
    only its ancestors, and stops at the first whose time stays the same.

    Args:
        parents: Each qubit's parent, or `NOWHERE` for the root, with parents listed first.
        costs: The device's costs.
        drain: The cost per second of all qubits waiting to be read.
        relays: Qubits that only connect others, for one more CNOT each.
    """

    def __init__(
        self, parents: Mapping[int, int], costs: Costs, drain: float, relays: Collection[int] = ()
    ) -> None:
        self.parents = dict(parents)
        self._costs, self._drain, self._relays = costs, drain, relays
        self._children: dict[int, list[int]] = defaultdict(list)
        self._ready: dict[int, float] = defaultdict(float)
        self._own: dict[int, float] = defaultdict(float)
        self._journal: list[tuple[int, float, float]] = []
        self._sum = 0.0
        self.root = next(iter(parents))
        for site, parent in reversed(self.parents.items()):
            self._retime(site)
            if parent != NOWHERE:
                self._children[parent].append(site)

    @property
    def cost(self) -> float:
        """About -log(visibility)."""
        costs, root = self._costs, self.root
        rate = self._drain + costs.live[root] - costs.done[root]
        return self._sum + costs.read[root] + costs.answer[root] + rate * self._ready[root]

    def gates(self) -> list[tuple[int, int]]:
        """Each `(parent, child)` that is used, after all the gates below that child."""
        backwards, stack = [], [self.root]
        while stack:
            site = stack.pop()
            for child in reversed(self._in_order(site)):
                backwards.append((site, child))
                stack.append(child)
        return backwards[::-1]

    def anneal(self, steps: int, *, movable: bool) -> dict[int, int]:
        """The parents in the cheapest tree met. If `movable`, leaves may go to unused qubits."""
        rng, links = random.Random(0), self._costs.links
        neighbours = {site: list(linked) for site, linked in links.items()}
        members = list(self.parents)
        best, lowest = dict(self.parents), self.cost
        heat, cooling, cost = self._temperature(), 0.1 ** (1 / steps), lowest
        for _ in range(steps):
            heat *= cooling
            site = rng.choice(members)
            other = rng.choice(neighbours[site])
            slot = None
            if other not in self.parents:
                slot = rng.randrange(len(members))
                leaf = members[slot]
                if not movable or leaf == site or self._children[leaf]:
                    continue
                moves: list[tuple[int, int | None]] = [(leaf, None), (other, site)]
            elif site == self.root == self.parents[other]:
                moves = [(other, NOWHERE), (site, other)]
            elif other == self.parents[site] or site in self._ancestors(other):
                continue
            else:
                moves = [(site, other)]
            if self._try(moves, cost + heat * rng.expovariate(1)):
                cost = self.cost
                if slot is not None:
                    members[slot] = other
                if cost < lowest - 1e-12:
                    best, lowest = dict(self.parents), cost
        return best

    def _temperature(self) -> float:
        """The larger of one idle step's cost and the spread among qubits and couplers."""
        costs = self._costs
        used = [
            (site, *costs.links[site][up]) for site, up in self.parents.items() if up != NOWHERE
        ]
        idle = statistics.median(costs.live[site] * seconds for site, _, seconds in used)
        parts = [costs.read[site] + cost for site, cost, _ in used]
        middle = statistics.median(parts)
        return max(idle, statistics.median(abs(part - middle) for part in parts)) * 0.8

    def _try(self, moves: list[tuple[int, int | None]], limit: float) -> bool:
        root, total = self.root, self._sum
        self._journal.clear()
        before = [(site, self._attach(site, parent)) for site, parent in moves]
        for (site, old), (_, new) in zip(before, moves, strict=True):
            for changed in (old, new):
                while changed is not None and changed in self.parents and self._retime(changed):
                    changed = self.parents[changed]
            if new == NOWHERE:
                self.root = site
        if self._ready[self.root] != _UNUSED and self.cost <= limit:
            return True
        for site, old in reversed(before):
            self._attach(site, old)
        for site, ready, own in reversed(self._journal):
            self._ready[site], self._own[site] = ready, own
        self.root, self._sum = root, total
        return False

    def _attach(self, site: int, parent: int | None) -> int | None:
        """Give a qubit a new parent, or take it out of the tree, and return its old parent."""
        old = self.parents.pop(site, None)
        if old is not None and old != NOWHERE:
            self._children[old].remove(site)
        if parent is not None:
            self.parents[site] = parent
            if parent != NOWHERE:
                self._children[parent].append(site)
        return old

    def _ancestors(self, site: int) -> Iterator[int]:
        while (site := self.parents[site]) != NOWHERE:
            yield site

    def _in_order(self, site: int) -> list[int]:
        ready = self._ready
        return sorted([c for c in self._children[site] if ready[c] >= 0], key=ready.__getitem__)

    def _retime(self, site: int) -> bool:
        """Schedule a qubit's gates with its children, and say whether its own time changed."""
        costs, ready = self._costs, self._ready
        live, links = costs.live, costs.links[site]
        empty, clock, own = site in self._relays, 0.0, 0.0
        for child in self._in_order(site):
            cost, seconds = links[child]
            if empty:
                cost, seconds, empty = 2 * cost, 2 * seconds, False
            clock = max(clock, ready[child]) + seconds
            own += cost + costs.read[child] + (live[child] - costs.done[child]) * clock
            own -= (live[child] + live[site]) * seconds
        if empty:
            clock = _UNUSED
        was = ready[site]
        self._journal.append((site, was, self._own[site]))
        self._sum += own - self._own[site]
        ready[site], self._own[site] = clock, own
        return not math.isclose(was, clock)
