"""How the values of Pauli strings respond to noise and to single faults."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from qverdict.arrays import Bits, Complexes, Floats
from qverdict.devices.channels import PAULIS
from qverdict.inference.narrow.faults import standard_matrix
from qverdict.inference.wide.edits import Edit, Editor, Trial, has_angles
from qverdict.simulation.density import noisy_expectations
from qverdict.simulation.noise import NoisyProgram
from qverdict.simulation.wide.network import RECORD, Network, build_network
from qverdict.simulation.wide.paths import NoiseMap
from qverdict.simulation.wide.predictors import choose_predictor
from qverdict.tensors import gather_index

_DENSE_WIRES = 10
_DENSE_WORK = 2**27  # Amplitudes, times steps, times steps or strings.
_CROSSED_WIRES = 6  # Up to here, gates on the wrong qubit are tried everywhere.
_SEARCH_SECONDS = 4.0  # Nominal, so that results never depend on a clock.
_MOST_PLACES = 200
_SMALL_TURNS = tuple(math.radians(d * sign) for d in (3.5, 5, 7, 10) for sign in (1, -1))
_SMALL_COST = 9.5
# The rotations that turn X and Y measurements into Z ones.
TO_Z = {1: standard_matrix("h", ()), 2: standard_matrix("h", ()) @ standard_matrix("sdg", ())}
_UNITS = PAULIS * np.array([1, -1j, -1j, -1j])[:, None, None]


class Faults(NamedTuple):
    """Single edits, each string's value under each, and log prior odds that sum to at most 1."""

    edits: list[Edit]
    values: Floats
    log_priors: Floats


class _FineEditor(Editor):
    def fine(self, index: int) -> Iterator[Trial]:
        """Angle errors of a few degrees, in a segment's or joint's gates."""
        step = self._steps[index]
        found: list[tuple[Edit, Complexes]] = []
        for position in step.ops[:6]:
            op = self._ops[position]
            for which in range(len(op.params) if has_angles(op) and not op.conditions else 0):
                assert op.matrix is not None
                for turn in _SMALL_TURNS:
                    params = tuple(a + turn * (k == which) for k, a in enumerate(op.params))
                    edit = Edit("angle", position, op.qubits, _SMALL_COST, params)
                    found.append((edit, op.matrix.conj().T @ standard_matrix(op.name, params)))
        if not step.inputs:
            end, on = min(step.closed, len(self._ops)), (step.qubit,)
            found += [
                (Edit("extra", end, on, _SMALL_COST + 1.5, label), matrix)
                for label, matrix in _small_rotations()
            ]
        if found:
            yield self._trial(step.inputs or (index,), found)


@cache
def _small_rotations() -> list[tuple[str, Complexes]]:
    return [
        (f"{name}({turn:.2f})", standard_matrix(name, (turn,)))
        for name in ("rx", "ry", "rz")
        for turn in _SMALL_TURNS
    ]


class Responses:
    """Predictions for some Pauli strings in the state before the final measurements.

    Attributes:
        ideal: The values without noise; NaN where a string is out of reach.
        truncation: An estimate of their error, where they are not exact.
        gates: Noise in gates and idling shrinks a value by `exp(-gates)`.
        readout: The same for misread bits.
        relaxation: The part of `gates` that pulls qubits towards 0.
        by_qubit: Shape `(qubits, strings)`: each qubit's share of `gates`.
        read_by_qubit: The same for `readout`.
        phased: The same shape: whether a string needs a qubit's phase.
        dense: Whether the circuit is small enough to try every fault.
        weights: The number of qubits that each string reads.
    """

    def __init__(self, noisy: NoisyProgram, codes: Bits) -> None:
        """Predict strings whose column `k`, 0 to 3 for I, X, Y and Z, is for program qubit `k`."""
        self.noisy, self.codes = noisy, codes
        network = self._network = build_network(noisy.program, measured=False)
        self._strings = np.zeros((len(codes), network.width), np.uint8)
        lost = np.zeros(len(codes), bool)
        for qubit, wire in enumerate(network.qubit_wires):
            if wire is None:
                lost |= codes[:, qubit] != 0
            else:
                self._strings[:, wire] = codes[:, qubit]
        self._predictor = choose_predictor(network)
        ideal, truncation = self._predictor.values(self._strings)
        self.ideal, self.truncation = np.where(lost, np.nan, ideal), np.nan_to_num(truncation)
        self._paths = self._predictor.paths(self._strings)
        exposure = NoiseMap(network, noisy).exposure(self._paths)
        self.gates, self.relaxation = exposure.total.astype(float), exposure.relaxation
        self.by_qubit = self.gates * exposure.qubit_uses / exposure.qubit_uses.sum(0).clip(1e-9)
        self.phased = exposure.phase_time > 0
        misread = np.array([cal.p1_given_0 + cal.p0_given_1 for cal in noisy.qubits])
        self.read_by_qubit = (codes != 0).T * -np.log1p(-misread.clip(0, 0.9))[:, None]
        self.readout, self.weights = self.read_by_qubit.sum(axis=0), (codes != 0).sum(axis=1)
        work = len(network.steps) * max(len(network.steps), len(codes)) << max(network.width, 7)
        self.dense = network.width <= _DENSE_WIRES and work <= _DENSE_WORK

    @property
    def route(self) -> str:
        """How the values were predicted."""
        return "exact" if self.dense else self._predictor.route

    @cached_property
    def correction(self) -> Floats:
        """What the calibration's twirled noise does to each value besides shrinking it."""
        if not self.dense or self._predictor.route == "clifford":
            return np.zeros(len(self.codes))
        qubits = tuple(replace(cal, t1=1e9) for cal in self.noisy.qubits)
        unital = replace(self.noisy, qubits=qubits)
        labels = ["".join("IXYZ"[code] for code in row) for row in self.codes.tolist()]
        shrink = np.exp(-NoiseMap(self._network, unital).exposure(self._paths).total)
        return np.asarray(np.nan_to_num(noisy_expectations(unital, labels) - self.ideal * shrink))

    @cached_property
    def unit_changes(self) -> tuple[Floats, Floats]:
        """In a dense circuit, the change of each value per radian of a turn, and from a flip.

        Each has one row for each place and axis.
        """
        forms, count = self._forms, len(self.codes)
        flips = forms[:, [1, 2, 3], [1, 2, 3]] - forms[:, :1, 0]
        return forms[:, 0, 1:].reshape(-1, count), flips.reshape(-1, count) / 2

    @cached_property
    def sensitivities(self) -> tuple[Floats, Floats]:
        """`unit_changes` at the size of the errors at each place; empty for a wide circuit."""
        if not self.dense:
            return np.zeros((0, len(self.codes))), np.zeros((0, len(self.codes)))
        qubits = np.array([self._network.steps[index].qubit for index in self._own_segments])
        errors = self.noisy.errors_by_qubit[:3].sum(axis=0)
        rates = np.repeat(errors[qubits] / np.bincount(qubits)[qubits], 3)[:, None]
        turns, flips = self.unit_changes
        # A rotation by t has the error t^2 / 4, and pulses alone stray by a degree or two.
        return turns * (np.sqrt(4 * rates) + 0.03), flips * rates

    def faults(self, suspicion: Floats) -> Faults:
        """The edits that were tried: all, or on a wide circuit those near suspicious strings."""
        if self.dense:
            return self._all_faults()
        steps, segments = self._network.steps, self._own_segments
        touched = (self._paths.after[segments] != 0).any(axis=2)
        odd = suspicion > max(suspicion.max() / 6, 9.0)
        scores = touched @ (suspicion * odd) / np.sqrt(1 + 0.25 * (touched @ ~odd * 1.0))
        scores += np.random.default_rng(0).random(len(scores)) * 1e-3
        joint_before = {
            index + 1 + place: index
            for index, step in enumerate(steps)
            for place in range(len(step.inputs))
        }
        respond = self._predictor.responder(self._strings, self._paths)
        editor, spent, tried = _FineEditor(self._network), 0.0, 0
        edits: list[Edit] = []
        values, joints = [], set()
        for rank in np.argsort(-scores)[: _MOST_PLACES if odd.any() else 12]:
            index = segments[rank]
            trials = [_joined([*editor.within(index), *editor.fine(index)])]
            if (joint := joint_before.get(index)) is not None and joint not in joints:
                joints.add(joint)
                trials += editor.at_joint(joint)
            for trial in trials:
                found, seconds = respond(trial.segments, trial.gates)
                edits += trial.edits
                values.append(np.where(np.isnan(found), self.ideal, found).astype(np.float32))
                spent += seconds + 2e-7 * found.size
            tried += 1
            if spent > _SEARCH_SECONDS:
                break
        return _faults(edits, values, tried / len(segments) if odd.any() else 1.0)

    @cached_property
    def _own_segments(self) -> list[int]:
        return [i for i in self._network.segments if self._network.steps[i].qubit != RECORD]

    @cached_property
    def _forms(self) -> Floats:
        """Each segment's quadratic form `Q`, with shape `(segments, 4, 4, strings)`.

        A one-qubit gate is a real combination `a` of I, -iX, -iY and -iZ, so with it at some place
        a value is `a^T Q a`, and three extra states give `Q`.
        """
        count = len(self._own_segments)
        states = _final_states(self._network, [((i,), _UNITS[1:]) for i in self._own_segments])
        base, singles = states[:1], states[1:].reshape(count, 3, -1)
        units = np.concatenate([np.repeat(base[None], count, axis=0), singles], axis=1)
        first, second = np.triu_indices(4)
        sums = _values((units[:, first] + units[:, second]).reshape(-1, base.size), self._strings)
        forms = np.zeros((count, 4, 4, len(self.codes)), np.float32)
        forms[:, first, second] = forms[:, second, first] = sums.reshape(count, 10, -1)
        own = forms[:, range(4), range(4)] / 4
        return np.asarray((forms - own[:, :, None] - own[:, None, :]) / 2)

    def _all_faults(self) -> Faults:
        network, editor = self._network, _FineEditor(self._network)
        others = range(network.program.width if network.width <= _CROSSED_WIRES else 0)
        several: list[Trial] = []
        for index, step in enumerate(network.steps):
            if step.inputs:
                several += [*editor.at_joint(index), *editor.fine(index)]
                several += [trial for other in others for trial in editor.retargeted(index, other)]
            elif step.ops and len(network.steps) < 120:
                several += [trial for other in others for trial in editor.between(index, other)]
        states = _final_states(network, [(trial.segments, trial.gates) for trial in several])
        edits = [edit for trial in several for edit in trial.edits]
        values = [_values(states[1:], self._strings)]
        for index, form in zip(self._own_segments, self._forms, strict=True):
            trial = _joined([*editor.within(index), *editor.fine(index)])
            parts = np.einsum("uij,fij->fu", _UNITS.conj(), trial.gates) / 2
            products = (parts[:, :, None] * parts[:, None, :].conj()).real.astype(np.float32)
            edits += trial.edits
            values.append(products.reshape(-1, 16) @ form.reshape(16, -1))
        return _faults(edits, values, 1.0)


def _joined(trials: Sequence[Trial]) -> Trial:
    edits = [edit for trial in trials for edit in trial.edits]
    return Trial(trials[0].segments, edits, np.concatenate([trial.gates for trial in trials]))


def _faults(edits: list[Edit], values: Sequence[Floats], share: float) -> Faults:
    odds = np.exp([-edit.cost for edit in edits])
    return Faults(edits, np.concatenate(values), np.log(share * odds / odds.sum()))


def _final_states(
    network: Network, inserts: Sequence[tuple[tuple[int, ...], Complexes]]
) -> Complexes:
    """The state without a change, then with each gate of each insert after its segments."""
    waiting: dict[int, list[int]] = {}
    for number, (segments, _) in enumerate(inserts):
        waiting.setdefault(max(segments), []).append(number)
    # One column a state, so that a gate is one product over long rows.
    states = np.zeros((2**network.width, 1 + sum(len(g) for _, g in inserts)), np.complex64)
    states[0, 0], filled = 1, 1
    columns = [range(0)] * len(inserts)
    for index, step in enumerate(network.steps):
        if step.ops or step.inputs:
            rows = gather_index(step.wires, network.width)
            states[rows, :filled] = step.matrix.astype(np.complex64) @ states[rows, :filled]
        for number in waiting.get(index, ()):
            segments, gates = inserts[number]
            rows = gather_index(tuple(network.steps[s].wires[0] for s in segments), network.width)
            columns[number] = range(filled, filled + len(gates))
            changed = np.einsum("fij,rj->rif", gates, states[rows, 0])
            states[rows, filled : filled + len(gates)] = changed
            filled += len(gates)
    return states.T[[0, *(column for each in columns for column in each)]]


def _values(states: Complexes, strings: Bits) -> Floats:
    """Shape `(states, strings)`, with strings that share a measurement basis done together."""
    width = strings.shape[1]
    values = np.zeros((len(states), len(strings)), np.float32)
    left = np.arange(len(strings) if len(states) else 0)
    while len(left):
        basis, members = np.zeros(width, np.uint8), []
        for row in left:
            if not ((basis != strings[row]) & (basis != 0) & (strings[row] != 0)).any():
                basis |= strings[row]
                members.append(row)
        turned = np.ascontiguousarray(states.T)
        for wire in np.flatnonzero((basis == 1) | (basis == 2)):
            shaped = turned.reshape(2 ** (width - 1 - wire), 2, -1)
            turned = (TO_Z[basis[wire]].astype(np.complex64) @ shaped).reshape(turned.shape)
        masks = (strings[members] != 0) @ (1 << np.arange(width))
        odd = np.bitwise_count(masks[:, None] & np.arange(2**width)) & 1
        values[:, members] = ((1 - 2 * odd.astype(np.float32)) @ np.abs(turned) ** 2).T
        left = np.setdiff1d(left, members)
    return values
