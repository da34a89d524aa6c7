"""The likeliest noise within an envelope, and the evidence that the envelope holds the counts."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from qverdict.arrays import Floats
from qverdict.inference.likelihoods.histogram.envelope import MAX_MISREAD, Envelope
from qverdict.inference.likelihoods.histogram.observed import Observed
from qverdict.inference.likelihoods.histogram.readout import Readout
from qverdict.simulation.noise import NoisyProgram

# Real gates are worse in a circuit than when calibrated alone. Natural logarithms of factors.
GATE_EXCESS = 0.4
READOUT_EXCESS = 0.1
FREEDOM = 9.0  # Of the Student priors on those logarithms: a part is sometimes far worse.

# How strong the coherent errors are, in multiples of the typical ones, and how often.
_STRENGTHS = np.array([0.3, 0.9, 1.9, 3.6])
_STRENGTH_ODDS = np.log([0.35, 0.35, 0.22, 0.08])
_FITTED_STRENGTH = 1.8
_MAX_STEPS = 12
# How far one group strays from the general level.
_SPREADS = {
    "coupler": 0.7,
    "flip": 0.7,
    "phase": 0.9,
    "coherent": 1.0,
    "record": 1.2,
    "decay": 1.5,
    "reset": 1.3,
    "other": 0.7,
}


@dataclass(frozen=True, eq=False)
class Fit:
    """Noise fitted to counts.

    Attributes:
        probabilities: The fitted output.
        deviance: Its Poisson deviance from the counts.
        shot_noise: The deviance that sampling alone would give.
        surprise: The negative log prior of the fitted noise, from 0 for typical noise.
        flexibility: The log of how far the counts narrowed the envelope (Occam's factor).
        freedom: How many parameters the counts have fixed, in effect.
        factors: Each group's fitted errors over its calibrated ones.
        factor_scores: How many standard errors each group lies above the device's general level.
        misreads: The fitted chances to misread a 0 and a 1, for each bit.
        misread_scores: As `factor_scores`, for those.
        level: The general level of gate noise, over the calibrated one.
        damping: The factor by which gates and waits shrink each parity.
        values: The parameters.
    """

    probabilities: Floats
    deviance: float
    shot_noise: float
    surprise: float
    flexibility: float
    freedom: float
    factors: Floats
    factor_scores: Floats
    misreads: Floats
    misread_scores: Floats
    level: float
    damping: Floats
    values: Floats


class _Point(NamedTuple):
    """The model at some parameters. `parities` and `parts` have an incoherent and coherent row."""

    values: Floats
    probabilities: Floats
    total: float
    parts: Floats
    factors: Floats
    damping: Floats
    parities: Floats
    misreads: Floats
    readout: Readout


class NoiseModel:
    """An envelope with priors.

    Its parameters are the logarithms of the general gate and readout levels, of each group's own
    factor, and of each bit's readout factor and asymmetry, followed by the coherent errors.
    `forced` gives the bits that a supposed fault misreads, with their chances for a 0 and a 1.
    """

    def __init__(
        self,
        envelope: Envelope,
        noisy: NoisyProgram,
        forced: Sequence[tuple[int, float, float]] = (),
    ) -> None:
        self.envelope, self._forced = envelope, forced
        groups, bits = len(envelope.groups), len(envelope.misreads)
        self._groups = slice(2, 2 + groups)
        self._reads = slice(self._groups.stop, self._groups.stop + bits)
        self._tilts = slice(self._reads.stop, self._reads.stop + bits)
        self._logs = self._tilts.stop
        self._floor = 4e-4 / len(envelope.ideal)

        placed = noisy.device.calibrated and None not in noisy.places
        vague = 0 if placed else 2 if noisy.device.technology == "unknown" else 1
        suspect = {qubit for part in noisy.suspects for qubit in part}
        spreads = [(0.6, 0.75, 1.0)[vague], (0.45, 0.6, 0.9)[vague]]
        for kind, qubits in envelope.groups:
            spread = _SPREADS[kind]
            spreads.append(1.6 if suspect.issuperset(qubits) and qubits else spread)
        program = noisy.program
        read = [program.ops[position].qubits[0] for position in program.readouts]
        spreads += [1.2 if noisy.qubits[q].suspect else 0.55 if placed else 0.65 for q in read]
        spreads += [0.4] * bits + [_FITTED_STRENGTH] * len(envelope.coherent)
        self._variances = np.array(spreads) ** 2

    def forced(self, misreads: Floats) -> Floats:
        """The chances to misread each bit, once the supposed fault has acted on what was read."""
        misreads = misreads.copy()
        for bit, up, down in self._forced:
            misreads[bit] = np.array([up, down]) + (1 - up - down) * misreads[bit]
        return misreads

    @cached_property
    def typical(self) -> tuple[Floats, Floats]:
        """The output under typical noise, and its change with one deviation of each parameter."""
        point = self._evaluate(np.zeros(len(self._variances)))
        deviations = np.sqrt(self._variances)
        deviations[self._logs :] = 1
        return point.probabilities, self._slopes(point) * deviations[:, None]

    def fit(self, observed: Observed) -> Fit:
        """Maximise the posterior by damped Gauss-Newton steps, then integrate round the top."""
        counts, shots = observed.histogram, observed.shots
        values = np.zeros(len(self._variances))
        point = self._evaluate(values)
        deviance = float(observed.deviance(point.probabilities))
        for step in range(_MAX_STEPS + 1):
            model = point.probabilities
            shot_noise = observed.shot_noise(model)
            # Early steps trust the counts more, or a large first misfit would end the search.
            temperature = observed.temperature_at((deviance - shot_noise) / max(9 - 4 * step, 1))
            slopes = self._slopes(point)
            stiffness = self._stiffness(values)
            scaled = slopes * (np.sqrt((shots * model + counts) / (2 * temperature)) / model)
            curvature = scaled @ scaled.T
            curvature.flat[:: len(values) + 1] += stiffness
            pull = slopes @ (counts / model - shots) / temperature - stiffness * values
            move = np.linalg.solve(curvature, pull)
            if step == _MAX_STEPS or move @ pull < 0.1:
                break
            move /= max(np.abs(move[: self._logs]).max() / 1.5, 1)
            before = deviance / (2 * temperature) + self._surprise(values)
            for size in (1.0, 0.4, 0.12, 0.03):
                trial = values + size * move
                tried = self._evaluate(trial)
                misfit = float(observed.deviance(tried.probabilities))
                if misfit / (2 * temperature) + self._surprise(trial) < before:
                    values, point, deviance = trial, tried, misfit
                    break
            else:
                break

        covariance = np.linalg.inv(curvature)
        flexibility = (np.linalg.slogdet(curvature)[1] - np.log(stiffness).sum()) / 2
        coherent = values[self._logs :]
        spare, cost = _coherent_strength(coherent, covariance[self._logs :, self._logs :])
        errors = np.sqrt(covariance.diagonal())
        reads, tilts = values[self._reads, None], values[self._tilts, None] * [1, -1]
        return Fit(
            probabilities=point.probabilities,
            deviance=deviance,
            shot_noise=shot_noise,
            surprise=self._surprise(values) + cost,
            flexibility=float(flexibility) + spare,
            freedom=float((1 - covariance.diagonal() * stiffness).sum()),
            factors=point.factors,
            factor_scores=(values / errors)[self._groups],
            misreads=point.misreads,
            misread_scores=(reads + tilts) / errors[self._reads, None],
            level=float(np.exp(GATE_EXCESS + values[0])),
            damping=point.damping,
            values=values,
        )

    def information(self, fit: Fit, observed: Observed, moves: Floats) -> tuple[Floats, Floats]:
        """What the counts say of quantities that other runs share, with their own noise free.

        The quantities are the centre of each logarithm's prior, then those that change the ideal
        parities by the rows of `moves`.

        Returns:
            The curvature and the slope of the log likelihood.
        """
        point, counts, shots = self._evaluate(fit.values), observed.histogram, observed.shots
        model, own = point.probabilities, self._slopes(point)
        turned = point.readout(moves * point.damping) * self._bends(point)[0] / point.total
        turned -= turned.sum(axis=1, keepdims=True) * model
        slopes, count = np.vstack([own, own[: self._logs], turned]), len(own)
        temperature = observed.temperature_at(fit.deviance - fit.shot_noise)
        scaled = slopes * (np.sqrt((shots * model + counts) / (2 * temperature)) / model)
        curvature, pull = scaled @ scaled.T, slopes @ (counts / model - shots) / temperature
        stiffness = self._stiffness(fit.values)
        # The coherent errors that repeat are among the moves, which leaves the run's own smaller.
        stiffness[self._logs :] = 1 / _STRENGTHS[1] ** 2
        pull[:count] -= stiffness * fit.values
        mixed = curvature[:count, count:]
        absorbed = np.linalg.solve(curvature[:count, :count] + np.diag(stiffness), mixed).T
        return curvature[count:, count:] - absorbed @ mixed, pull[count:] - absorbed @ pull[:count]

    def _surprise(self, values: Floats) -> float:
        squares = values**2 / self._variances
        logs = (FREEDOM + 1) * np.log1p(squares[: self._logs] / FREEDOM).sum()
        return float(logs + squares[self._logs :].sum()) / 2

    def _stiffness(self, values: Floats) -> Floats:
        stiffness = 1 / self._variances
        logs = slice(self._logs)
        stiffness[logs] = (FREEDOM + 1) / (FREEDOM * self._variances[logs] + values[logs] ** 2)
        return np.asarray(stiffness)

    def _evaluate(self, values: Floats) -> _Point:
        envelope = self.envelope
        factors = np.exp(GATE_EXCESS + values[0] + values[self._groups])
        damping = np.exp(-(factors @ envelope.decay))
        # A device with more errors has more coherent ones, whose angles go as the root of an error.
        coherent = math.exp(values[0] / 2) * values[self._logs :] @ envelope.coherent
        parities = damping * np.array([envelope.ideal + factors @ envelope.shift, coherent])
        parities[0, 0] = 1
        logs = (READOUT_EXCESS + values[1] + values[self._reads])[:, None]
        odds = envelope.misreads * np.exp(logs + values[self._tilts, None] * _SIGNS)
        misreads = odds / np.hypot(1, odds / MAX_MISREAD)
        readout = Readout(self.forced(misreads))
        parts = readout(parities)
        # To first order this is the sum of the parts, but unlike that it stays positive.
        bent = parts[1] + np.hypot(parts[1], self._positive(parts[0])) + 1e-14
        total = float(bent.sum())
        return _Point(
            values, bent / total, total, parts, factors, damping, parities, misreads, readout
        )

    def _positive(self, incoherent: Floats) -> Floats:
        return np.asarray((incoherent + np.hypot(incoherent, self._floor)) / 2)

    def _bends(self, point: _Point) -> Floats:
        """How the output changes with each of its parts."""
        parts = point.parts
        base = self._positive(parts[0])
        length = np.hypot(parts[1], base)
        return np.asarray([base**2 / np.hypot(parts[0], self._floor), parts[1] + length] / length)

    def _slopes(self, point: _Point) -> Floats:
        envelope, parts, weights = self.envelope, point.parts, self._bends(point)
        slopes = np.empty((len(self._variances), len(envelope.ideal)))
        changes = -envelope.decay * point.parities[:, None]
        changes[0] += envelope.shift * point.damping
        changes = point.readout(changes) * weights[:, None]
        slopes[self._groups] = point.factors[:, None] * (changes[0] + changes[1])
        size = math.exp(point.values[0] / 2)
        slopes[self._logs :] = (
            point.readout(envelope.coherent * (size * point.damping)) * weights[1]
        )
        growth = point.misreads * (1 - (point.misreads / MAX_MISREAD) ** 2)
        for bit, zero, one in self._forced:
            growth[bit] *= 1 - zero - one
        up, down = np.einsum("dpbk,pk,bd->dbk", point.readout.slopes(parts), weights, growth)
        slopes[self._reads], slopes[self._tilts] = up + down, up - down
        slopes[0] = slopes[self._groups].sum(axis=0) + parts[1] * weights[1] / 2
        slopes[1] = slopes[self._reads].sum(axis=0)
        slopes -= slopes.sum(axis=1, keepdims=True) * point.probabilities
        slopes /= point.total
        return slopes


_SIGNS = np.array([1.0, -1.0])


def _coherent_strength(mean: Floats, covariance: Floats) -> tuple[float, float]:
    """Corrections to flexibility and surprise for averaging over the coherent errors' strength.

    The posterior of the coherent errors is Gaussian, so the evidence under any other width of their
    prior follows from it in closed form.
    """
    variances, directions = np.linalg.eigh(covariance)
    change = (1 / _STRENGTHS**2 - 1 / _FITTED_STRENGTH**2)[:, None]
    widened = np.maximum(1 + change * variances, 1e-9)
    spare = np.log(widened * (_STRENGTHS[:, None] / _FITTED_STRENGTH) ** 2).sum(axis=1) / 2
    cost = (change * (mean @ directions) ** 2 / widened).sum(axis=1) / 2 - _STRENGTH_ODDS
    total = -np.logaddexp.reduce(-spare - cost)
    typical_spare = float(np.exp(total - spare - cost) @ spare)
    return typical_spare, float(total) - typical_spare
