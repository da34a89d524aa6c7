"""Every fault that acts on one qubit: gates added, removed, replaced or turned by another angle.

A unitary `w - i(xX + yY + zZ)` at a site gives an output that is quadratic in `(w, x, y, z)`. So
ten vectors a site, and their inner products, score any such fault in a hundred operations.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from qverdict.arrays import Array, Floats
from qverdict.circuit.program import Op, Program
from qverdict.devices.channels import PAULIS
from qverdict.inference.narrow.faults import (
    FREE_ANGLE,
    SHARES,
    SLIPS,
    Candidates,
    Fault,
    name_gate,
    name_op,
    name_place,
    name_qubits,
    standard_matrix,
)
from qverdict.inference.narrow.screen import Screen
from qverdict.simulation.deferral import Edit
from qverdict.simulation.perturbation import Perturbations, overlap
from qverdict.tensors import quaternions

# Fixed gates, and how often each is the one added or substituted.
_NAMED = {
    "x": 6,
    "h": 5,
    "z": 3,
    "y": 3,
    "s": 2,
    "sx": 2,
    "t": 1,
    "sdg": 1,
    "sxdg": 0.5,
    "tdg": 0.5,
}
_MOST_SEGMENTS = 20_000
_FIRST, _SECOND = np.triu_indices(4)
_TWICE = np.where(_FIRST == _SECOND, 1, 2).astype(np.float32)
_BASIS = np.array([PAULIS[0], *(-1j * PAULIS[1:])])
# `_TIMES[a, b]` is the product of the quaternion units `a` and `b`.
_TIMES = np.einsum("cij,aik,bkj->abc", _BASIS.conj(), _BASIS, _BASIS).real / 2


def _likely_gates(ops: Sequence[Op]) -> tuple[list[str], Floats, Floats]:
    """The names, quaternions and odds of the usual fixed gates, and of the circuit's commonest."""
    odds: dict[tuple[str, tuple[float, ...]], float] = {
        (name, ()): 0.65 * odd / sum(_NAMED.values()) for name, odd in _NAMED.items()
    }
    matrices = {key: standard_matrix(*key) for key in odds}
    own = {(op.name, op.params): op.matrix for op in ops if op.matrix is not None}
    for key, count in Counter((op.name, op.params) for op in ops).most_common(5):
        odds[key] = odds.get(key, 0) + 0.35 * count / len(ops)
        matrices[key] = own[key]
    turns = quaternions(np.array(list(matrices.values())))
    return [name_gate(*key) for key in odds], turns, np.array(list(odds.values()))


class SingleFaults:
    """The one-qubit faults of a circuit.

    Args:
        runs: The circuit.
        program: Its operations, for naming.
        screen: The scoring.
        share: The part of all bugs in existing gates that is in one-qubit gates.
    """

    def __init__(self, runs: Perturbations, program: Program, screen: Screen, share: float) -> None:
        self._runs, self._program, self._screen, self._share = runs, program, screen, share
        kept, position = runs.stand_ins
        propagated = kept[position[runs.segment_site]] == runs.segment_site
        self.segments = np.flatnonzero(propagated & (runs.segment_axis < program.width))
        self.segments = self.segments[:: -(-len(self.segments) // _MOST_SEGMENTS)]
        self._sites = position[runs.segment_site[self.segments]]
        self._turns = runs.rotations[self.segments].astype(np.float32)
        gates = [
            runs.circuit.gates[g] if g >= 0 else None for g in runs.segment_gate[self.segments]
        ]
        self._ops = [gate.op if gate else None for gate in gates]
        self._is_gate = np.array([gate is not None and len(gate.axes) == 1 for gate in gates])
        self._own = quaternions(
            np.array([g.matrix if g and len(g.axes) == 1 else PAULIS[0] for g in gates])
        )
        self._angles = np.array([op.params[0] if op and op.params else 0.0 for op in self._ops])
        self._is_angled = self._is_gate & np.array([bool(op and op.params) for op in self._ops])

        self._gates = [op for op, gate in zip(self._ops, self._is_gate, strict=True) if op and gate]

        dots, grams = [], []
        step = max(2**15 // runs.final.size, 1)
        for start in range(0, len(kept), step):
            vectors = screen.project(self._terms(np.arange(start, min(start + step, len(kept)))))
            dots.append(vectors @ screen.target)
            grams.append(vectors @ vectors.transpose(0, 2, 1))
        self._dots, self._grams = np.concatenate(dots), np.concatenate(grams)

    def fixed(self) -> Candidates:
        """Named gates added or substituted, gates removed, and the usual slips in an angle."""
        count = len(self.segments)
        names, named, odds = _likely_gates(self._gates)
        undo = np.einsum("abc,sb->sac", _TIMES, self._own * [1, -1, -1, -1])
        axes = self._own_axes()
        slips = _rotations(axes[:, None], self._angles[:, None] * (np.array(SLIPS) - 1))
        other_axes = _rotations(np.eye(3), self._angles[:, None]) @ undo
        turns = np.concatenate(
            [
                np.broadcast_to(named, (count, *named.shape)),
                named @ undo,
                undo[:, :1],
                slips,
                other_axes,
            ],
            axis=1,
        )
        gates = self._share * self._is_gate[:, None] / max(self._is_gate.sum(), 1)
        angled = self._share * self._is_angled[:, None] / max(self._is_angled.sum(), 1)
        priors = np.hstack(
            [
                np.tile(0.55 * SHARES["added"] * odds / count, (count, 1)),
                0.7 * SHARES["replaced"] * gates * odds,
                SHARES["removed"] * gates,
                np.tile(0.08 * SHARES["angle"] * angled, 3),
                np.tile(0.1 * SHARES["replaced"] * angled, 3),
            ]
        )

        def change(row: int, column: int) -> str:
            if column < len(names):
                return self._added(row, names[column])
            gate, column = self._name(row), column - len(names)
            if column < len(names):
                return f"{gate} is replaced by {names[column]}"
            column -= len(names) + 1
            if column < 0:
                return f"{gate} is removed"
            if column < 3:
                return f"{gate} has the angle {self._angles[row] * SLIPS[column]:.3g}"
            return (
                f"{gate} is replaced by {name_gate('r' + 'xyz'[column - 3], (self._angles[row],))}"
            )

        return self._candidates(turns, priors, change)

    def rotated(self) -> Candidates:
        """The best angle of a rotation added about X, Y or Z, and of each gate that has one."""
        count = len(self.segments)
        axes = np.concatenate(
            [np.tile(np.eye(3), (count, 1, 1)), self._own_axes()[:, None]], axis=1
        )
        three = _rotations(axes[:, :, None], np.array([0, np.pi, np.pi / 2]))
        terms = self._weights(three.reshape(count, 12, 4))
        dots = terms @ self._dots[self._sites, :, None]
        weighted = (terms @ self._grams[self._sites]).reshape(-1, 3, 10)
        grams = weighted @ terms.reshape(-1, 3, 10).transpose(0, 2, 1)
        angles = self._screen.best_angles(dots[..., 0], grams)[0].reshape(count, 4)
        # The rotations that a circuit is written in are the likeliest to be missing from it.
        used = Counter(op.name for op in self._gates)
        usage = np.array([used["rx"], used["ry"], used["rz"] + used["p"], 0]) / max(used.total(), 1)
        priors = np.tile((0.06 + 0.3 * usage) * SHARES["added"] / count, (count, 1))
        priors[:, 3] = 0.76 * SHARES["angle"] * self._share * self._is_angled
        priors[:, 3] /= max(self._is_angled.sum(), 1)
        # A fixed gate such as H is often written as a rotation, whose angle can then be wrong.
        priors[:, :3] += (
            0.05 * SHARES["angle"] * self._is_gate[:, None] / max(self._is_gate.sum(), 1)
        )

        def change(row: int, column: int) -> str:
            angle = float(angles[row, column])
            if column < 3:
                return self._added(row, name_gate("r" + "xyz"[column], (angle,)))
            return f"{self._name(row)} has an angle of about {self._angles[row] + angle:.2f}"

        return self._candidates(_rotations(axes, angles), priors * FREE_ANGLE, change)

    def general(self, seed: int) -> Candidates:
        """The best unitary of any kind at each site, by a shrinking random search."""
        rng = np.random.default_rng(seed)
        sites, rows = np.unique(self._sites, return_index=True)
        best = np.zeros((len(sites), 1, 4), dtype=np.float32)
        for spread, tries in ((1.0, 64), (0.2, 20), (0.09, 20), (0.04, 20)):
            turns = best + spread * rng.standard_normal((tries, 4), dtype=np.float32)
            turns[:, :1] = best if spread < 1 else turns[:, :1]
            turns /= np.sqrt(np.einsum("sck,sck->sc", turns, turns))[..., None]
            misfits = self._screen.misfit(self._moments(_products(turns), sites))
            best = turns[np.arange(len(sites)), misfits.argmin(axis=1)][:, None]
        best[..., 1:] = best[..., 1:] @ self._turns[rows].transpose(0, 2, 1)
        turns = np.tile(np.array([1.0, 0, 0, 0]), (len(self.segments), 1, 1))
        priors = np.zeros((len(self.segments), 1))
        usage = sum(len(op.params) > 1 for op in self._gates) / max(len(self._gates), 1)
        turns[rows], priors[rows] = best, (0.1 + 0.4 * usage) * FREE_ANGLE**2 / len(sites)
        return self._candidates(turns, priors, lambda row, _: self._added(row, "a one-qubit gate"))

    def _terms(self, sites: Array) -> Floats:
        kicked = self._runs.kicked[sites]
        final = np.broadcast_to(self._runs.final, (len(sites), 1, *kicked.shape[2:]))
        states = np.concatenate([final, kicked], axis=1)
        return overlap(states[:, _FIRST], states[:, _SECOND])

    def _own_axes(self) -> Floats:
        """The axis about which each gate's first parameter turns."""
        lengths = np.linalg.norm(self._own[:, 1:], axis=1, keepdims=True)
        sense = np.where((self._own[:, 0] + 1e-9) * np.sin(self._angles) < 0, -1, 1)[:, None]
        axes = np.where(lengths > 1e-6, sense * self._own[:, 1:] / (lengths + 1e-12), [0, 0, 1.0])
        for row in np.flatnonzero(self._is_angled):
            op = self._ops[row]
            assert op is not None
            if op.name in ("rx", "ry", "rz", "p", "u1"):
                axes[row] = np.eye(3)["xy".find(op.name[1:] or "z")]
            elif op.name in ("u", "u3"):
                axes[row] = -np.sin(op.params[1]), np.cos(op.params[1]), 0
        return axes

    def _weights(self, turns: Floats, rows: Array | slice = slice(None)) -> Floats:
        """The weights of the ten vectors, for unitaries given where their segments are."""
        moved = turns.astype(np.float32)
        moved[..., 1:] = moved[..., 1:] @ self._turns[rows]
        return _products(moved)

    def _moments(self, weights: Floats, sites: Array) -> Floats:
        norms = np.einsum("sck,sck->sc", weights @ self._grams[sites], weights)
        return np.array([(weights @ self._dots[sites, :, None])[..., 0], norms])

    def _candidates(
        self, turns: Floats, priors: Floats, change: Callable[[int, int], str]
    ) -> Candidates:
        weights = self._weights(turns)
        rows, columns = np.nonzero(priors)

        def outputs(chosen: Array) -> Floats:
            picked = weights[rows[chosen], columns[chosen], None]
            return np.maximum((picked @ self._terms(self._sites[rows[chosen]]))[:, 0], 0)

        def fault(chosen: int) -> Fault:
            row, column = int(rows[chosen]), int(columns[chosen])
            segment, op = self.segments[row], self._ops[row]
            axis = (int(self._runs.segment_axis[segment]),)
            matrix = np.tensordot(turns[row, column], _BASIS, 1)
            edit = Edit(int(self._runs.segment_gate[segment]), axis, matrix)
            return Fault("gate_fault", change(row, column), axis, op and op.source, (edit,))

        moments = self._moments(weights, self._sites)[:, rows, columns]
        return Candidates(priors[rows, columns], moments, outputs, fault)

    def _name(self, row: int) -> str:
        op: Op | None = self._ops[row]
        assert op is not None
        return name_op(self._program, op)

    def _added(self, row: int, gate: str) -> str:
        qubit = name_qubits(self._program, (int(self._runs.segment_axis[self.segments[row]]),))
        return f"{gate} is added on {qubit} {name_place(self._ops[row])}"

    def promise(self) -> Floats:
        """For each segment, how much of the misfit some small gate there removes."""
        tries = _rotations(np.eye(3)[:, None], np.array([-np.pi / 2, np.pi / 2, np.pi]))
        weights = np.broadcast_to(_products(tries.reshape(-1, 4)), (len(self._dots), 9, 10))
        misfits = self._screen.misfit(self._moments(weights, np.arange(len(self._dots))))
        return np.asarray(-misfits.min(axis=1)[self._runs.stand_ins[1][self._runs.segment_site]])


def _rotations(axes: Floats, angles: Floats) -> Floats:
    vectors = axes * np.sin(angles / 2)[..., None]
    scalars = np.broadcast_to(np.cos(angles / 2)[..., None], (*vectors.shape[:-1], 1))
    return np.concatenate([scalars, vectors], axis=-1)


def _products(turns: Floats) -> Floats:
    return np.asarray(turns[..., _FIRST] * turns[..., _SECOND] * _TWICE, dtype=np.float32)
