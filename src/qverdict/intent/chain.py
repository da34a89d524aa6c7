"""Exact outcome probabilities of wide circuits with little entanglement, such as arithmetic.

Simulators of matrix-product states sample outcomes and give amplitudes. Comparing two outputs
needs the probability of given outcomes with unmeasured qubits summed over, which this adds.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from qverdict.arrays import Array, Bits, Floats
from qverdict.circuit.program import Op
from qverdict.intent.result import OutOfReachError
from qverdict.intent.rewriting import matrix_of

MOST_BOND = 64
# In multiplications, with a fixed charge for each call: a few seconds, the same on every machine.
_MOST_WORK = 1.5e9
_CALL_WORK = 3e4
_SMALLEST_VALUE = 1e-6


class Chain:
    """A matrix-product state that reorders its wires to bring each gate's wires together.

    Raises:
        OutOfReachError: The state is too entangled.
    """

    def __init__(self, ops: Sequence[Op], wires: Sequence[int], *, patient: bool = True) -> None:
        self._sites: list[Array] = []
        self._order: list[int] = []
        self._centre = 0
        self._work = 0.0 if patient else 0.97 * _MOST_WORK
        waiting: dict[int, Array] = {}  # Wires that are not yet entangled stay out of the chain.
        for op in ops:
            wire = op.qubits[0]
            if len(op.qubits) == 1 and wire not in self._order:
                waiting[wire] = matrix_of(op) @ waiting.get(wire, np.array([1, 0]))
            else:
                self._apply(op, waiting)
        for wire in dict.fromkeys(wires):
            if wire not in self._order:
                self._insert(wire, 0, waiting)
        # With the measured wires on the left, the rest sum to the identity.
        self._measured = [wire for wire in self._order if wire in wires]
        for place, wire in enumerate(self._measured):
            self._move(wire, place)
        self._centre_on(0)
        self._columns = [self._measured.index(wire) for wire in wires]

    def sample(self, count: int, rng: np.random.Generator) -> Bits:
        """Random outcomes, one a row."""
        bits = np.zeros((count, len(self._measured)), dtype=np.uint8)
        self._walk(bits, rng)
        return bits[:, self._columns]

    def log_probability(self, bits: Bits) -> Floats:
        """The natural logarithm of each row's probability."""
        own = np.zeros((len(bits), len(self._measured)), dtype=np.uint8)
        own[:, self._columns] = bits
        consistent = (own[:, self._columns] == bits).all(axis=1)
        return np.where(consistent, self._walk(own, None), -np.inf)

    def _walk(self, bits: Bits, rng: np.random.Generator | None) -> Floats:
        rows = np.arange(len(bits))
        vectors, logs = np.ones((len(bits), 1), dtype=complex), np.zeros(len(bits))
        for place, site in enumerate(self._sites[: len(self._measured)]):
            branches = (vectors @ site.reshape(len(site), -1)).reshape(len(bits), 2, -1)
            odds = np.maximum((branches.real**2 + branches.imag**2).sum(axis=2), 1e-300)
            if rng is not None:
                bits[:, place] = rng.random(len(bits)) * odds.sum(axis=1) < odds[:, 1]
            chosen = odds[rows, bits[:, place]]
            vectors = branches[rows, bits[:, place]] / np.sqrt(chosen)[:, None]
            logs += np.log(chosen)
        return logs

    def _insert(self, wire: int, place: int, waiting: dict[int, Array]) -> None:
        bond = len(self._sites[place]) if place < len(self._sites) else 1
        state = waiting.pop(wire, np.array([1, 0]))
        self._centre += bool(self._sites) and place <= self._centre
        self._sites.insert(place, np.eye(bond, dtype=complex)[:, None, :] * state[:, None])
        self._order.insert(place, wire)

    def _apply(self, op: Op, waiting: dict[int, Array]) -> None:
        present = sorted(self._order.index(wire) for wire in op.qubits if wire in self._order)
        anchor = present[-1] if present else len(self._order) - 1
        for step, place in enumerate(present[-2::-1], 1):
            self._move(self._order[place], anchor - step)
        start, size = anchor + 1 - len(present), len(op.qubits)
        for wire in op.qubits:
            if wire not in self._order:
                self._insert(wire, anchor + 1, waiting)
        axes = [size - 1 - op.qubits.index(wire) for wire in self._order[start : start + size]]
        matrix = matrix_of(op).reshape((2,) * 2 * size).transpose(axes + [size + a for a in axes])
        if size == 1:
            self._sites[start] = matrix @ self._sites[start]
        else:
            self._split(start, matrix.reshape(2**size, -1) @ self._join(start, size))

    def _move(self, wire: int, goal: int) -> None:
        while (place := self._order.index(wire)) != goal:
            start = place - (place > goal)
            self._split(start, self._join(start, 2)[:, [0, 2, 1, 3]])
            self._order[start : start + 2] = self._order[start + 1], self._order[start]

    def _centre_on(self, goal: int) -> None:
        sites = self._sites
        while (place := self._centre) != goal:
            left, _, right = sites[place].shape
            self._spend(left, right)
            if place < goal:
                basis, rest = np.linalg.qr(sites[place].reshape(-1, right))
                sites[place] = basis.reshape(left, 2, -1)
                sites[place + 1] = np.tensordot(rest, sites[place + 1], 1)
            else:
                basis, rest = np.linalg.qr(sites[place].reshape(left, -1).T)
                sites[place] = basis.T.reshape(-1, 2, right)
                sites[place - 1] = sites[place - 1] @ rest.T
            self._centre += 1 if place < goal else -1

    def _join(self, start: int, size: int) -> Array:
        self._centre_on(min(max(self._centre, start), start + size - 1))
        joined = self._sites[start]
        for site in self._sites[start + 1 : start + size]:
            joined = joined.reshape(-1, len(site)) @ site.reshape(len(site), -1)
        return joined.reshape(len(self._sites[start]), 2**size, -1)

    def _split(self, place: int, joined: Array) -> None:
        while joined.shape[1] > 2:
            left, _, right = joined.shape
            flat = joined.reshape(2 * left, -1)
            self._spend(*flat.shape)
            basis, values, rest = np.linalg.svd(flat, full_matrices=False)
            bond = int((values > _SMALLEST_VALUE).sum())
            if bond > MOST_BOND:
                raise OutOfReachError("the state is too entangled")
            self._sites[place] = basis[:, :bond].reshape(left, 2, bond)
            joined = (values[:bond, None] * rest[:bond]).reshape(bond, -1, right)
            place += 1
        self._sites[place], self._centre = joined, place

    def _spend(self, rows: int, columns: int) -> None:
        self._work += _CALL_WORK + 4 * rows * columns * min(rows, columns)
        if self._work > _MOST_WORK:
            raise OutOfReachError("the state is too entangled")
