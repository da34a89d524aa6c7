"""The outputs that noise can make of a circuit, as a family with a few dozen parameters.

Incoherent errors shrink each parity: `z = exp(-sum t_g decay_g) (z_ideal + sum t_g shift_g)`, where
`t_g` scales one group of errors (a coupler, or one qubit's flips or dephasing). This is exact to
first order on any circuit, and to all orders on a Clifford one. Coherent errors (detuning, ZZ,
over-rotation and small unrelated rotations everywhere) add their first order to `z_ideal`; their
second order is more groups. Readout acts last. Priors say how far real devices stray from their
calibration in each parameter.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from qverdict.arrays import Array, Floats
from qverdict.devices.channels import pauli_basis
from qverdict.simulation.deferral import Edit
from qverdict.simulation.noise import VIRTUAL, NoisyProgram
from qverdict.simulation.perturbation import Perturbations, overlap
from qverdict.simulation.tensors import parities, quaternions

# Typical coherent errors, as standard deviations. The fit also tries several multiples of them.
DETUNING_TIMES_T2 = 2.5  # Radians of phase that an idle qubit gains in one coherence time.
OVER_ROTATION = 0.012  # Of a pulse's angle.
GATE_PHASE = 0.5  # Radians at each entangling gate, over the root of its error rate.
STRAY_SHARE = 0.25  # Infidelity of unrelated small rotations, over the calibrated one.
COMPILED_STRAY_SHARE = 0.6  # A compiler turns the systematic errors to axes that we cannot know.
STRAY_FLOOR = 0.008  # Radians, even where the calibration shows no error.
MAX_ANGLE = 0.5  # Radians that one systematic error adds up to: first order means little beyond.
# No calibration reports what measuring and feed-forward do to a qubit that is used again.
FEED_FORWARD_ERROR = 0.01
MEASUREMENT_DECAY = 0.025
MAX_COHERENT = 48  # Directions kept; the weakest others count as misfit.
MAX_MISREAD = 0.49

_ZZ = -1j * pauli_basis(2)[15]


class Group(NamedTuple):
    """Errors that stray together: a `kind` on `qubits`.

    The kinds are coupler, flip, phase, coherent, record and decay (both from mid-circuit
    measurement, reset and feed-forward) and other.
    """

    kind: str
    qubits: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Envelope:
    """The family of noisy outputs.

    Attributes:
        ideal: The ideal parities.
        groups: What each row of `decay` and `shift` stands for.
        rates: Each group's calibrated errors per shot.
        decay: Shape `(groups, parities)`.
        shift: The same shape.
        coherent: Shape `(directions, parities)`: the effect of one standard deviation.
        misreads: Shape `(bits, 2)`: the calibrated chances to misread a 0 and a 1.
        responses: Shape `(sites, 3, parities)`: the parities after each Pauli error.
    """

    ideal: Floats
    groups: tuple[Group, ...]
    rates: Floats
    decay: Floats
    shift: Floats
    coherent: Floats
    misreads: Floats
    responses: Floats


def build_envelope(runs: Perturbations, noisy: NoisyProgram, seed: int) -> Envelope:
    """The envelope of a circuit, or of an edited form of it, on a device."""
    sources = _Sources(runs, noisy)
    final, kicked = runs.final, runs.kicked
    flat = kicked.reshape(-1, final.size)
    ideal = parities(runs.ideal.astype(float))
    ideal /= ideal[0]
    responses = parities(overlap(kicked, kicked))
    rows = responses.reshape(-1, len(ideal))

    # A systematic error adds up, or echoes out, along the circuit before it is squared.
    sums = np.concatenate(
        [(sources.systematic @ flat.view(np.float32)).view(np.complex64), sources.zz_sums()]
    )
    sums -= (sums @ final.conj().ravel())[:, None] * final.ravel()
    sizes = np.linalg.norm(sums, axis=1)
    kept = np.flatnonzero(sizes > 2e-3)
    sums = (sums[kept] / np.maximum(sizes[kept] / MAX_ANGLE, 1)[:, None]).reshape(-1, *final.shape)
    squares = parities(overlap(sums, sums)) / 4

    other = 0.002 + 0.05 * sources.weights.sum()
    firsts = np.vstack([sources.weights @ rows, squares, other * (np.arange(len(ideal)) == 0)])
    seconds = np.vstack([sources.weights @ rows**2, squares**2 / squares[:, :1], firsts[-1]])
    rates = firsts[:, :1]
    # Where a parity is zero with and without errors, its decay is guessed from its weight.
    guess = 1e-6 * rates * _weight_profile(len(ideal))
    spread = seconds - 2 * ideal * firsts + rates * ideal**2
    scale = seconds.sum(axis=0) / rates.sum() + ideal**2 + 1e-6
    decay = np.maximum(spread + guess, 0) / scale
    decay[:, 0] = 0
    shift = firsts + (decay - rates) * ideal
    shift[: len(sources.weights)] += parities(sources.decays @ _towards_zero(final, kicked))

    strays = overlap(final, kicked) * sources.strays[:, None, None]
    linear = np.concatenate([overlap(final, sums), strays.reshape(-1, len(ideal))])
    groups = (
        *sources.groups,
        *(Group("coherent", sources.systematic_qubits[row]) for row in kept),
        Group("other", ()),
    )
    coherent = parities(_strongest(linear.astype(float), runs.ideal, seed))
    coherent[:, 0] = 0
    return Envelope(
        ideal, groups, rates[:, 0], decay, shift, coherent, _misreads(runs, noisy), responses
    )


def _towards_zero(final: Array, kicked: Array) -> Floats:
    """What relaxation along each site's X, Y and Z adds to its Pauli-twirled part."""
    turned = overlap(kicked[:, [1, 2, 0]], 1j * kicked[:, [2, 0, 1]])
    return np.asarray(overlap(-1j * final, kicked) + turned).reshape(-1, final.shape[-1])


@cache
def _weight_profile(size: int) -> Floats:
    weights = np.bitwise_count(np.arange(size))
    return np.asarray(0.8 * np.sqrt(weights / weights[-1]))


def _strongest(rows: Floats, ideal: Floats, seed: int) -> Floats:
    """Fewer rows with nearly the same covariance, by a randomised range finder."""
    whitened = rows / np.sqrt(ideal + 0.3 / len(ideal))
    live = np.einsum("ij,ij->i", whitened, whitened) > 1e-8
    rows, whitened = rows[live], whitened[live]
    count = min(MAX_COHERENT, len(ideal) - 1)
    if len(rows) <= count:
        return rows
    probe = np.random.default_rng(seed).standard_normal((len(rows), count))
    basis = np.linalg.qr(whitened @ (whitened.T @ probe))[0]
    return np.asarray(basis.T @ rows)


def _misreads(runs: Perturbations, noisy: NoisyProgram) -> Floats:
    # A mid-circuit record's misreading is among the flips, since feed-forward sees it too.
    pairs = [
        (noisy.qubits[axis].p1_given_0, noisy.qubits[axis].p0_given_1)
        if axis < runs.circuit.qubits
        else (0.0, 0.0)
        for axis in runs.circuit.outputs
    ]
    # Preparation errors and decay during readout keep real errors from ever being very small.
    return np.clip(np.array(pairs), 0, 0.3) + np.array([0.001, 0.002])


class _Sources:
    """The calibrated errors of each gate and wait, moved to the starts of their sites."""

    def __init__(self, runs: Perturbations, noisy: NoisyProgram) -> None:
        self._runs = runs
        circuit, count = runs.circuit, len(runs.segment_axis)
        seconds, single, shared = [0.0] * count, [0.0] * count, [0.0] * count
        misread, disturbed, pair_of = [0.0] * count, [0.0] * count, [0] * count
        dropped = [0.0] * count
        pairs: dict[tuple[int, ...], int] = {}
        pulses: list[tuple[int, Array]] = []
        self._entangling: list[tuple[Edit, int, float]] = []
        table = runs.segment_at.tolist()
        for number, (matrix, axes, op, noise, holds) in enumerate(circuit.gates):
            if op is None or (op.name in VIRTUAL and not any(noise.waits)):
                continue
            before, after = table[number], table[number + 1]
            for qubit, wait in zip(op.qubits, noise.waits, strict=True):
                seconds[before[qubit]] += wait
                seconds[after[qubit]] += noise.duration
            if matrix is None or not op.qubits:
                continue
            if holds is not None:
                for qubit in op.qubits:
                    disturbed[after[qubit]] += FEED_FORWARD_ERROR / 3
                    dropped[after[qubit]] = MEASUREMENT_DECAY / 4
            if op.name == "reset":
                misread[after[axes[0]]] = noise.depolarizing / 2
            elif op.name == "measure":
                cal = noisy.qubits[axes[0]]
                misread[after[axes[1]]] = (cal.p1_given_0 + cal.p0_given_1) / 2
                disturbed[after[axes[0]]] += misread[after[axes[1]]] / 4
                dropped[after[axes[0]]] = dropped[after[axes[1]]] = MEASUREMENT_DECAY / 4
            elif len(op.qubits) == 1:
                single[after[axes[0]]] += noise.depolarizing / 4
                if holds is None and op.matrix is not None and op.name not in VIRTUAL:
                    pulses.append((after[axes[0]], matrix))
            else:
                pair = pairs.setdefault(tuple(sorted(op.qubits)), len(pairs))
                error = max(noise.depolarizing, 1e-4)
                for qubit in op.qubits:
                    shared[after[qubit]] = error / 5
                    pair_of[after[qubit]] = pair
                edit = Edit(number, (axes[0], op.qubits[-1]), _ZZ)
                self._entangling.append((edit, pair, GATE_PHASE * error**0.5))

        width, turn = circuit.width, runs.rotations
        kept, position = runs.stand_ins
        axis, site = runs.segment_axis, position[runs.segment_site]
        spare = [np.inf] * (width - circuit.qubits)
        t1 = np.array([cal.t1 for cal in noisy.qubits] + spare)[axis]
        t2 = np.array([cal.t2 for cal in noisy.qubits] + spare)[axis]
        time, gate = np.array(seconds), np.array(shared)
        relaxed = np.minimum(time / t1, 2) / 4
        dephased = np.maximum(np.minimum(time / t2, 2) / 2 - relaxed, 0)
        along_z = turn[:, 2] ** 2
        flips = np.array(single)[:, None] + relaxed[:, None] * (1 - along_z)
        records = np.array(disturbed)[:, None] + np.outer(misread, [1, 0, 0])

        weights = np.zeros((4 * width + len(pairs) + 1, len(kept), 3), dtype=np.float32)
        np.add.at(weights, (axis, site), flips)
        np.add.at(weights, (width + axis, site), dephased[:, None] * along_z)
        np.add.at(weights, (4 * width + np.array(pair_of), site), gate[:, None])
        share = STRAY_SHARE if noisy.as_run else COMPILED_STRAY_SHARE
        self.strays = np.sqrt(4 * share * weights.sum(axis=0).mean(axis=1) + STRAY_FLOOR**2)
        self.strays[runs.site_axis[kept] >= circuit.qubits] = 0
        np.add.at(weights, (2 * width + axis, site), records)
        np.add.at(weights, (3 * width + axis, site), np.outer(dropped, [1, 1, 0]))
        named = [
            Group(kind, (qubit,))
            for kind in ("flip", "phase", "record", "decay")
            for qubit in range(width)
        ]
        named += [Group("coupler", pair) for pair in pairs]
        used = np.flatnonzero(weights.sum(axis=(1, 2)) > 1e-6)
        self.groups = [named[row] for row in used]
        self.weights = weights.reshape(len(weights), -1)[used]
        decays = np.zeros_like(weights)
        np.add.at(decays, (axis, site), 2 * relaxed[:, None] * turn[:, 2])
        np.add.at(decays, (3 * width + axis, site), np.outer(dropped, [0, 0, 2]))
        self.decays = decays.reshape(len(weights), -1)[used]

        sums = np.zeros((3 * width, len(kept), 3), dtype=np.float32)
        np.add.at(sums, (axis, site), (DETUNING_TIMES_T2 * time / t2)[:, None] * turn[:, 2])
        np.add.at(sums, (width + axis, site), GATE_PHASE * np.sqrt(5 * gate)[:, None] * turn[:, 2])
        if pulses:
            where = np.array([segment for segment, _ in pulses])
            turns = quaternions(np.array([matrix for _, matrix in pulses]))
            # Z rotations are free and exact, so only the part about an equatorial axis can overshoot.
            angles = np.pi * OVER_ROTATION * np.where(turns[:, :1] < -1e-9, -1, 1) * turns[:, 1:3]
            moved = np.einsum("sb,sba->sa", angles, turn[where, :2])
            np.add.at(sums, (2 * width + axis[where], site[where]), moved)
        self.systematic = sums.reshape(len(sums), -1)
        self.systematic_qubits = [(qubit,) for qubit in range(width)] * 3 + list(pairs)
        self._pairs = len(pairs)

    def zz_sums(self) -> Array:
        """For each coupled pair, the change in the amplitudes from a ZZ phase at all its gates."""
        runs = self._runs
        stride = -(-len(runs.site_axis) // len(runs.stand_ins[0]))
        some = self._entangling[::stride]
        weights = np.zeros((self._pairs, len(some)), dtype=np.complex64)
        for column, (_, pair, angle) in enumerate(some):
            weights[pair, column] = angle * stride
        amplitudes = runs.amplitudes([(edit,) for edit, _, _ in some])
        return np.asarray(weights @ amplitudes.reshape(len(some), runs.final.size))
