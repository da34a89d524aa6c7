"""The output of a circuit under thousands of different small edits, at little cost for each.

An edited circuit equals the original up to the edit, so it starts from a stored state. The rest is
fused into blocks, and all edited states pass through a block in one matrix product.

A *site* is a qubit between two entangling gates, and a *segment* is the stretch of a site between
two one-qubit gates. Any one-qubit edit in a site is a combination of I, X, Y and Z at its start, so
three propagated states a site give them all.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from qverdict.arrays import Array, Floats
from qverdict.devices.channels import PAULIS, transfer_matrix
from qverdict.simulation.deferral import Deferred, Edit
from qverdict.simulation.statevector import absorb_singles
from qverdict.tensors import apply, embed, fuse, gather_index

_IDENTITY = np.eye(2, dtype=complex)
_MOST_SITES = 4000
_CHUNK = 2**16  # Amplitudes worked on at once, so that they stay in the processor's cache.
_SITE_WORK = 3e8  # Amplitude updates for all sites; past this only every few sites are propagated.


class Perturbations:
    """A circuit, ready to give the output of its edited forms.

    Attributes:
        circuit: The gates.
        segment_axis: For each segment, its axis.
        segment_gate: The gate that it follows, or -1.
        segment_site: Its site.
        segment_at: Shape `(gates + 1, width)`: row `j + 1` has each axis's segment after gate `j`.
        site_axis: For each site, its axis.
        row_cost: Amplitude updates that one edited circuit takes, on average.
    """

    def __init__(self, circuit: Deferred) -> None:
        self.circuit = circuit
        width = circuit.width
        current = list(range(width))
        axis, gate_of, site = list(current), [-1] * width, list(current)
        frames, site_axis, site_cut = [_IDENTITY] * width, list(current), [0] * width
        table, cuts = [tuple(current)], [0]
        for number, gate in enumerate(circuit.gates):
            cuts.append(cuts[-1] + (len(gate.axes) > 1))
            for each in gate.axes if gate.matrix is not None else ():
                if len(gate.axes) == 1:
                    frames.append(gate.matrix.dot(frames[current[each]]))  # type: ignore[union-attr]
                    site.append(site[current[each]])
                else:
                    frames.append(_IDENTITY)
                    site.append(len(site_axis))
                    site_axis.append(each)
                    site_cut.append(cuts[-1])
                current[each] = len(axis)
                axis.append(each)
                gate_of.append(number)
            table.append(tuple(current))
        self.segment_axis, self.segment_gate = np.array(axis), np.array(gate_of)
        self.segment_site, self.segment_at = np.array(site), np.array(table)
        self.site_axis, self._site_cut = np.array(site_axis), np.array(site_cut)
        self._frames, self._cuts = np.array(frames), np.array(cuts)

        unitaries = [(gate.matrix, gate.axes) for gate in circuit.gates if gate.matrix is not None]
        self._steps = absorb_singles(unitaries, width)
        self._states = np.zeros((cuts[-1] + 1, 2**width), dtype=np.complex64)
        state = np.zeros(2**width, dtype=complex)
        state[0] = self._states[0, 0] = 1
        for cut, step in enumerate(self._steps[: cuts[-1]], start=1):
            self._states[cut] = state = apply(step.matrix, step.wires, state)

        self._blocks = []
        limit = 6 if width <= 6 and len(self._steps) < 4000 else 4
        for axes, members in fuse([step.wires for step in self._steps], limit):
            tails = []
            tail = np.eye(2 ** len(axes), dtype=np.complex64)
            for member in reversed(members):
                step = self._steps[member]
                inner = tuple([axes.index(wire) for wire in step.wires])
                tail = embed(step.matrix.T.astype(np.complex64), inner, len(axes)).dot(tail)
                tails.append(tail)
            self._blocks.append((gather_index(axes, width).ravel(), members, tails[::-1]))
        self.row_cost = 2**width * (len(self._blocks) / 2 + 6)

    @cached_property
    def rotations(self) -> Floats:
        """Shape `(segments, 3, 3)`: row `b` is a segment's Pauli `b`, in its site's Paulis."""
        return transfer_matrix(self._frames)[:, 1:, 1:]

    @cached_property
    def stand_ins(self) -> tuple[Array, Array]:
        """The sites that are propagated, and each site's nearest among them, by position."""
        stride = int(
            np.ceil(len(self.site_axis) / min(_SITE_WORK / 3 / self.row_cost, _MOST_SITES))
        )
        sites = np.arange(len(self.site_axis))
        if stride <= 1:
            return sites, sites
        nearest = sites.copy()
        for axis in range(self.circuit.width):
            own = sites[self.site_axis == axis][::-1]
            nearest[own] = own[np.arange(len(own)) // stride * stride]
        kept, position = np.unique(nearest, return_inverse=True)
        return kept, position

    @cached_property
    def final(self) -> Array:
        """The unedited amplitudes, with shape `(unread axes, outcomes)`."""
        return np.asarray(self._finish(self._states[-1:].copy(), self._cuts[-1:])[0])

    @cached_property
    def ideal(self) -> Floats:
        """The unedited outcome probabilities."""
        return overlap(self.final, self.final)

    @cached_property
    def kicked(self) -> Array:
        """Amplitudes after `-iX`, `-iY` or `-iZ` at each propagated site: `(sites, 3, *final)`."""
        sites = self.stand_ins[0]
        width, parts = self.circuit.width, []
        gathers = np.array([gather_index((axis,), width) for axis in range(width)])
        for chunk in self._chunks(len(sites), 3):
            cuts = self._site_cut[sites[chunk]].repeat(3)
            states = self._states[cuts]
            matrices = np.tile(-1j * PAULIS[1:], (len(cuts) // 3, 1, 1))
            axes = self.site_axis[sites[chunk]].repeat(3)
            _apply_each(states, np.arange(len(cuts)), gathers[axes], matrices)
            parts.append(self._finish(states, cuts))
        return np.concatenate(parts).reshape(len(sites), 3, *self.final.shape)

    def probabilities(self, faults: Sequence[Sequence[Edit]]) -> Floats:
        """Outcome probabilities for each list of edits, in its order of time."""
        result = np.empty((len(faults), len(self.ideal)), dtype=np.float32)
        for rows, amplitudes in self._run(faults):
            result[rows] = overlap(amplitudes, amplitudes)
        return result

    def amplitudes(self, faults: Sequence[Sequence[Edit]]) -> Array:
        """Final amplitudes for each list of edits."""
        result = np.empty((len(faults), *self.final.shape), dtype=np.complex64)
        for rows, amplitudes in self._run(faults):
            result[rows] = amplitudes
        return result

    def _chunks(self, count: int, rows_each: int = 1) -> Iterator[slice]:
        size = max(_CHUNK // (rows_each << self.circuit.width), 8)
        return (slice(start, start + size) for start in range(0, count, size))

    def _run(self, faults: Sequence[Sequence[Edit]]) -> Iterator[tuple[Array, Array]]:
        first = self._cuts[[edits[0].after + 1 for edits in faults]]
        last = self._cuts[[edits[-1].after + 1 for edits in faults]]
        for spread in (False, True):
            chosen = np.flatnonzero((first != last) == spread)
            chosen = chosen[np.argsort(first[chosen], kind="stable")]
            for chunk in self._chunks(len(chosen)):
                rows = chosen[chunk]
                some = [faults[row] for row in rows]
                if spread:
                    states, cuts = self._walk(some, int(first[rows[0]]))
                else:
                    cuts = first[rows]
                    states = self._states[cuts]
                    self._edit(states, dict(enumerate(some)))
                yield rows, self._finish(states, cuts)

    def _walk(self, faults: Sequence[Sequence[Edit]], start: int) -> tuple[Array, Array]:
        """Carry states step by step past edits that lie at different times."""
        by_cut: dict[int, dict[int, list[Edit]]] = {}
        cuts = self._cuts.tolist()
        for row, edits in enumerate(faults):
            for edit in edits:
                by_cut.setdefault(cuts[edit.after + 1], {}).setdefault(row, []).append(edit)
        states: Array = self._states[[start] * len(faults)]
        end = max(by_cut)
        for cut in range(start, end + 1):
            self._edit(states, by_cut.get(cut, {}))
            if cut < end:
                step = self._steps[cut]
                index = gather_index(step.wires, self.circuit.width).ravel()
                moved = states.take(index, axis=1).reshape(-1, len(step.matrix))
                moved = moved @ step.matrix.T.astype(np.complex64)
                states = moved.reshape(len(faults), -1).take(_inverse(index), axis=1)
        return states, np.full(len(faults), end)

    def _edit(
        self, states: Array, edits: dict[int, Sequence[Edit]] | dict[int, list[Edit]]
    ) -> None:
        """Apply each row's edits, moved back past the one-qubit gates that its state lacks."""
        rounds: dict[tuple[int, int], list[tuple[int, Edit]]] = {}
        for row, own in edits.items():
            for turn, edit in enumerate(own):
                rounds.setdefault((turn, len(edit.axes)), []).append((row, edit))
        for key in sorted(rounds):
            rows, some = zip(*rounds[key], strict=True)
            after, axes, matrices = zip(*some, strict=True)
            singles = self._frames[self.segment_at[np.array(after)[:, None] + 1, np.array(axes)]]
            frame = singles[:, 0]
            for place in range(1, key[1]):
                product = singles[:, place, :, None, :, None] * frame[:, None, :, None, :]
                frame = product.reshape(len(rows), 2 ** (place + 1), -1)
            moved = frame.conj().transpose(0, 2, 1) @ np.array(matrices) @ frame
            distinct = {each: number for number, each in enumerate(dict.fromkeys(axes))}
            gathers = np.array([gather_index(each, self.circuit.width) for each in distinct])
            _apply_each(states, np.array(rows), gathers[[distinct[each] for each in axes]], moved)

    def _finish(self, states: Array, cuts: Array) -> Array:
        """Run each state from its cut to the end. The cuts ascend."""
        where = None
        for order, members, tails in self._blocks:
            if members[-1] < cuts[0]:
                continue
            states = states.take(order if where is None else where[order], axis=1)
            where = _inverse(order)
            bounds = [0, *np.searchsorted(cuts, members, side="right").tolist()]
            for (low, high), tail in zip(pairwise(bounds), tails, strict=True):
                if low < high:
                    rows = states[low:high].reshape(-1, len(tail))
                    rows[...] = rows @ tail
        assert where is not None
        return states.take(where[gather_index(self.circuit.outputs, self.circuit.width)], axis=1)


def overlap(first: Array, second: Array) -> Floats:
    """`Re(conj(first) * second)`, summed over the unread axes."""
    product = first.real * second.real
    product += first.imag * second.imag
    return np.asarray(product[..., 0, :] if product.shape[-2] == 1 else product.sum(axis=-2))


def _inverse(order: Array) -> Array:
    inverse = np.empty_like(order)
    inverse[order] = np.arange(len(order))
    return inverse


def _apply_each(states: Array, rows: Array, gathers: Array, matrices: Array) -> None:
    index = gathers + (rows * states.shape[1])[:, None, None]
    flat = states.reshape(-1)
    flat[index] = flat.take(index) @ matrices.transpose(0, 2, 1).astype(np.complex64)
