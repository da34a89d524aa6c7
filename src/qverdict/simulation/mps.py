"""Matrix-product states, for wide circuits with little entanglement: exact, or with bonds cut.

Every site stays right-canonical and keeps the Schmidt values to its left (Hastings,
arXiv:0903.3253), so a gate costs one decomposition wherever it is.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from copy import copy
from functools import cache

import numpy as np

from qverdict.arrays import Array, Bits, Floats
from qverdict.devices.channels import PAULIS
from qverdict.simulation.contraction import TooLargeError

_CALL_WORK = 3e4  # The charge for a decomposition of any size, in multiplications.
_SMALLEST_WEIGHT = 1e-12
_ZERO, _ONE = np.array([1 + 0j, 0]), np.ones(1)


class Mps:
    """A state whose wires all start in 0.

    Attributes:
        work: The multiplications so far, which stand in for a clock.
        kept: The share of the state that cuts have left, which estimates its fidelity.
    """

    def __init__(
        self, bond: int, *, cut: bool = False, line: Sequence[int] = (), budget: float = math.inf
    ) -> None:
        """Start a state.

        Args:
            bond: The largest bond dimension.
            cut: Whether larger bonds are cut. Otherwise they raise `TooLargeError`.
            line: All wires in a fixed order. Left out, wires move to wherever gates need them.
            budget: The `work` past which `TooLargeError` is raised.
        """
        self._bond, self._cut, self._fixed, self.budget = bond, cut, bool(line), budget
        self._order = list(line)
        self._sites: list[Array] = [_ZERO.reshape(1, 2, 1)] * len(line)
        self._schmidt: list[Array] = [_ONE] * len(line)
        self._waiting: dict[int, Array] = {}  # Wires that are not yet entangled stay out.
        self.work, self.kept = 0.0, 1.0

    @property
    def largest_bond(self) -> int:
        """The largest bond dimension in use."""
        return max(map(len, self._sites), default=1)

    def after(self, gates: Iterable[tuple[Array, Sequence[int]]]) -> Mps:
        """A new state, once each matrix has acted on its wires, the first as its lowest bit."""
        state = copy(self)
        state._order, state._sites = list(self._order), list(self._sites)
        state._schmidt, state._waiting = list(self._schmidt), dict(self._waiting)
        for matrix, wires in gates:
            state._apply(matrix, wires)
        return state

    def output(self, wires: Sequence[int]) -> MpsOutput:
        """The distribution of measuring these wires."""
        state = self.after(())
        for wire in dict.fromkeys(wires):
            if wire not in state._order:
                state._insert(wire, 0)
        # With the measured wires on the left, the rest sum to the identity.
        measured = [wire for wire in state._order if wire in wires]
        for place, wire in enumerate(measured):
            state._move(wire, place)
        return MpsOutput(state._sites[: len(measured)], [measured.index(wire) for wire in wires])

    def values(self, strings: Bits) -> Floats:
        """The values of Pauli strings, with a column for each wire of a fixed line."""
        along = strings[:, self._order]
        used = along != 0
        first, last = used.argmax(axis=1), along.shape[1] - 1 - used[:, ::-1].argmax(axis=1)
        values = np.ones(len(strings))
        # Row 0 of the open environments belongs to the identity, from which the others branch.
        rows, environments = np.array([-1]), np.ones((1, 1, 1), complex)
        for place, site in enumerate(self._sites):
            starting = np.flatnonzero((first == place) & used[:, place])
            rows = np.concatenate([rows, starting])
            environments = np.concatenate([environments, environments[[0] * len(starting)]])
            turned = (PAULIS[:, None] @ site).reshape(4, len(site), -1)
            kets = environments @ turned[np.where(rows < 0, 0, along[rows, place])]
            right = site.shape[2]
            environments = site.reshape(-1, right).conj().T @ kets.reshape(len(rows), -1, right)
            traces = np.einsum("raa->r", environments).real
            done = (rows >= 0) & (last[rows] == place)
            values[rows[done]] = traces[done] / traces[0]
            rows, environments = rows[~done], environments[~done]
        return values

    def peaks(self, limit: int) -> tuple[Bits, Floats]:
        """Bits by wire of a fixed line, and probabilities: all above `1 / limit`, and some more."""
        bits, amplitudes = np.zeros((1, 0), np.uint8), np.ones((1, 1), complex)
        weights = np.ones(1)
        for site in self._sites:
            amplitudes = (amplitudes @ site.reshape(len(site), -1)).reshape(2 * len(bits), -1)
            weights = (np.abs(amplitudes) ** 2).sum(axis=1)
            kept = np.argsort(-weights, kind="stable")[:limit]
            kept = kept[weights[kept] > 1e-9 * weights.max()]
            bits = np.column_stack([bits[kept // 2], kept % 2]).astype(np.uint8)
            amplitudes, weights = amplitudes[kept], weights[kept]
        return bits[:, np.argsort(self._order)], weights

    def fidelity(self, other: Mps) -> float:
        """The squared overlap with a state on the same fixed line."""

        def overlap(bras: Mps, kets: Mps) -> float:
            environment = np.ones((1, 1), complex)
            for bra, ket in zip(bras._sites, kets._sites, strict=True):
                half = (environment @ ket.reshape(len(ket), -1)).reshape(-1, ket.shape[2])
                environment = bra.reshape(-1, bra.shape[2]).conj().T @ half
            return float(abs(environment[0, 0]))

        norms = overlap(self, self) * overlap(other, other)
        return overlap(self, other) ** 2 / norms if norms else 0.0

    def _insert(self, wire: int, place: int) -> None:
        schmidt = self._schmidt[place] if place < len(self._sites) else _ONE
        state = self._waiting.pop(wire, _ZERO)
        self._sites.insert(place, _identity(len(schmidt)) * state[:, None])
        self._schmidt.insert(place, schmidt)
        self._order.insert(place, wire)

    def _apply(self, matrix: Array, wires: Sequence[int]) -> None:
        order, size = self._order, len(wires)
        present = sorted([order.index(wire) for wire in wires if wire in order])
        if size == 1:
            if present:
                self._sites[present[0]] = matrix @ self._sites[present[0]]
            else:
                self._waiting[wires[0]] = matrix @ self._waiting.get(wires[0], _ZERO)
            return
        anchor = present[-1] if present else len(order) - 1
        homes = [(order[place], place) for place in present[:-1]]
        for step, (wire, _) in enumerate(reversed(homes), 1):
            self._move(wire, anchor - step)
        start = anchor + 1 - len(present)
        for wire in wires if len(present) < size else ():
            if wire not in order:
                self._insert(wire, anchor + 1)
        axes = [size - 1 - wires.index(wire) for wire in order[start : start + size]]
        turned = matrix.reshape((2,) * 2 * size).transpose(axes + [size + axis for axis in axes])
        self._split(start, turned.reshape(2**size, -1) @ self._join(start, size))
        for wire, place in homes if self._fixed else ():
            self._move(wire, place)

    def _move(self, wire: int, goal: int) -> None:
        while (place := self._order.index(wire)) != goal:
            start = place - (place > goal)
            self._split(start, self._join(start, 2)[:, [0, 2, 1, 3]])
            self._order[start : start + 2] = self._order[start + 1], self._order[start]

    def _join(self, start: int, size: int) -> Array:
        joined = self._sites[start]
        for site in self._sites[start + 1 : start + size]:
            joined = joined.reshape(-1, len(site)) @ site.reshape(len(site), -1)
        return joined.reshape(len(self._sites[start]), 2**size, -1)

    def _split(self, start: int, joined: Array) -> None:
        """Take sites off the right of a block, until only the first is left."""
        left = len(joined)
        for place in range(start + joined.shape[1].bit_length() - 2, start, -1):
            right = joined.shape[2]
            flat = (self._schmidt[start][:, None, None] * joined).reshape(-1, 2 * right)
            self.work += _CALL_WORK + 4 * flat.size * min(flat.shape)
            # Only one side's vectors are needed, which the Gram matrix gives in half the time.
            if len(flat) >= 2 * right:
                weights, vectors = np.linalg.eigh(flat.conj().T @ flat)
                weights, basis = weights[::-1], vectors[:, ::-1].conj().T
            else:
                _, values, basis = np.linalg.svd(flat, full_matrices=False)
                weights = values * values
            bond, scale = int(np.count_nonzero(weights > _SMALLEST_WEIGHT)), 1.0
            if self.work > self.budget or (bond > self._bond and not self._cut):
                raise TooLargeError("the state is too entangled")
            if bond > self._bond:
                bond, scale = self._bond, weights[: self._bond].sum() ** -0.5
                self.kept *= weights[:bond].sum() / weights.sum()
            self._sites[place] = basis[:bond].reshape(bond, 2, right)
            self._schmidt[place] = np.sqrt(weights[:bond]) * scale
            rest = joined.reshape(-1, 2 * right) @ (basis[:bond].conj().T * scale)
            joined = rest.reshape(left, -1, bond)
        self._sites[start] = joined


class MpsOutput:
    """The exact distribution of some wires of an `Mps`, with the others summed over."""

    def __init__(self, sites: list[Array], columns: list[int]) -> None:
        self._sites, self._columns = sites, columns

    def sample(self, count: int, rng: np.random.Generator) -> Bits:
        """Random outcomes, one a row."""
        bits = np.zeros((count, len(self._sites)), dtype=np.uint8)
        self._walk(bits, rng)
        return bits[:, self._columns]

    def log_probability(self, bits: Bits) -> Floats:
        """The natural logarithm of each row's probability."""
        return self._follow(bits)[0]

    def amplitudes(self, bits: Bits) -> Array:
        """Each row's amplitudes, with shape `(states of the other wires, rows)`."""
        logs, vectors = self._follow(bits)
        return np.asarray(vectors.T * np.exp(logs / 2))

    def _follow(self, bits: Bits) -> tuple[Floats, Array]:
        own = np.zeros((len(bits), len(self._sites)), dtype=np.uint8)
        own[:, self._columns] = bits
        logs, vectors = self._walk(own, None)
        return np.where((own[:, self._columns] == bits).all(axis=1), logs, -np.inf), vectors

    def _walk(self, bits: Bits, rng: np.random.Generator | None) -> tuple[Floats, Array]:
        rows = np.arange(len(bits))
        vectors, logs = np.ones((len(bits), 1), dtype=complex), np.zeros(len(bits))
        for place, site in enumerate(self._sites):
            branches = (vectors @ site.reshape(len(site), -1)).reshape(len(bits), 2, -1)
            odds = np.maximum((branches.real**2 + branches.imag**2).sum(axis=2), 1e-300)
            if rng is not None:
                bits[:, place] = rng.random(len(bits)) * odds.sum(axis=1) < odds[:, 1]
            chosen = odds[rows, bits[:, place]]
            vectors = branches[rows, bits[:, place]] / np.sqrt(chosen)[:, None]
            logs += np.log(chosen)
        return logs, vectors


def shortest_line(gates: Sequence[Sequence[int]], width: int) -> tuple[list[int], int]:
    """An order of the wires that keeps each gate's close, and the decompositions that it takes."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    def cost(line: list[int]) -> int:
        places = np.argsort(line).tolist()
        spans = ([places[wire] for wire in wires] for wires in gates if wires[1:])
        return sum(2 * (max(span) - min(span)) - 1 for span in spans)

    lines = [list(range(width))]
    if edges := [(wires[0], wire) for wires in gates for wire in wires[1:]]:
        graph = csr_array((np.ones(len(edges)), tuple(np.array(edges).T)), (width, width))
        lines.append(reverse_cuthill_mckee(graph).tolist())
    best = min(lines, key=cost)
    return best, cost(best)


@cache
def _identity(size: int) -> Array:
    return np.eye(size, dtype=complex)[:, None, :]
