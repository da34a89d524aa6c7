"""What noise may do to each parity, with its level and its scatter fitted to the run.

A parity of ideal value `b` is expected at `b exp(-x)`, where `x` is its exposure times the fitted
level. It scatters about that for four reasons: shot noise, parts that are better or worse than the
rest, coherent errors, and the pull of relaxation and readout towards 0. Only the first falls with
the number of shots, so more shots cannot turn an error of the model into a bug.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from qverdict.arrays import Array, Floats
from qverdict.inference.wide.evidence import Evidence
from qverdict.simulation.wide.states import StatePredictor

# Degrees of freedom of the scatter's Student distribution. Worse outliers are bad parts.
_FREEDOM = 14
_FLOOR = 0.012
# The share of a gate's error that is taken to be coherent, as squared radians per unit of exposure.
_COHERENT_SHARE = 0.4
# Typical detuning and ZZ, in radians per second.
_DETUNING = {"trapped-ion": 2 * np.pi * 1.5}
_FIXED_COUPLER_DETUNING, _TUNABLE_COUPLER_DETUNING = 2 * np.pi * 25e3, 2 * np.pi * 15e3
EVERY = slice(None)


class Levels(NamedTuple):
    """Factors on the calibration (the first two) and on the three kinds of scatter."""

    gates: float
    readout: float
    unevenness: float
    coherence: float
    bias: float


_GRIDS = (
    np.geomspace(0.005, 80, 57),
    np.geomspace(0.1, 20, 25),
    np.geomspace(0.15, 1.2, 7),
    np.geomspace(0.1, 1.45, 9),
    np.geomspace(0.25, 1.0, 4),
)


@dataclass(frozen=True, eq=False)
class Envelope:
    """One account of a run's parities.

    Attributes:
        evidence: The run.
        ideal: The ideal values of the circuit that is supposed to have run.
        observed: The observed values, with the bits wired as supposed.
        levels: The noise.
        shrink: A further factor on each parity, from bad parts of the device.
        shift: A further term, from the same.
    """

    evidence: Evidence
    ideal: Floats
    observed: Floats
    levels: Levels
    shrink: Floats
    shift: Floats

    @classmethod
    def start(cls, evidence: Evidence) -> Envelope:
        """The circuit as written, under typical noise."""
        coherence = 0.6 if isinstance(evidence.predictor, StatePredictor) else 0.2
        levels, size = Levels(1.4, 1.2, 0.45, coherence, 0.5), len(evidence.ideal)
        return cls(
            evidence, evidence.ideal, evidence.observed, levels, np.ones(size), np.zeros(size)
        )

    @cached_property
    def retention(self) -> Floats:
        """The factor by which noise shrinks each parity, bad parts aside."""
        return np.exp(-self._terms[0])

    @cached_property
    def angles(self) -> Floats:
        """The typical angle, in radians, by which coherent errors turn each parity."""
        return self._terms[1]

    @cached_property
    def pull(self) -> Floats:
        """How far relaxation and lopsided readout may move each parity towards +1."""
        return self._terms[2]

    @cached_property
    def moments(self) -> tuple[Floats, Floats]:
        """Each parity's expected value and scatter."""
        return self._moments(self._terms, self.levels, EVERY, self.ideal, self.shrink, self.shift)

    @cached_property
    def deviations(self) -> Floats:
        """Each parity's distance from its expected value, in units of its scatter."""
        return self._deviations(self.observed, self.ideal, *self.moments)

    @cached_property
    def fits(self) -> Floats:
        """Each parity's weighted log-likelihood."""
        return self.fit()

    @cached_property
    def score(self) -> float:
        """The log-likelihood of the run, with the prior of the levels."""
        return float(self.fits.sum() + self._prior(self.levels))

    def fit(self, rows: Any = EVERY, **changes: Array) -> Floats:
        """`fits[rows]` with another `ideal`, `observed`, `shrink` or `shift`, or stacks of them."""
        return self._fit(self._terms, self.levels, rows, changes)

    def refit(self, *, tolerant: bool = False) -> Envelope:
        """The same account with the likeliest levels.

        Args:
            tolerant: Let any parity be dead, inverted or fully alive for a small cost, so that
                a bug which affects many does not pass for a high level of noise.
        """
        levels = self.levels
        for _ in range(4):
            before = levels
            for name, grid in zip(Levels._fields, _GRIDS, strict=True):
                if tolerant and name == "coherence":
                    grid = grid[grid < 0.6]
                column: Any = grid[:, None]
                trial = levels._replace(**{name: column})
                terms = self._terms_at(trial)
                fits = self._fit(terms, trial, EVERY, {})
                for ideal in (0 * self.ideal, np.sign(self.observed)) if tolerant else ():
                    other = self._fit(terms, trial, EVERY, {"ideal": ideal})
                    fits = np.maximum(fits, other - 4 * self.evidence.weights)
                scores = fits.sum(axis=-1) + np.ravel(self._prior(trial))
                levels = levels._replace(**{name: float(grid[scores.argmax()])})
            if levels == before:
                break
        return replace(self, levels=levels)

    def _prior(self, levels: Levels) -> Any:
        centres = Envelope.start(self.evidence).levels
        doubt = 1.0 if self.evidence.noisy.device.calibrated else 1.4
        stated = self.evidence.predictor.route == "known answer"
        widths = (0.9 + stated) * doubt, 0.7 * doubt, 0.5, 0.55, 0.5
        terms = zip(levels, centres, widths, strict=True)
        return sum(-0.5 * (np.log(level / centre) / width) ** 2 for level, centre, width in terms)

    @cached_property
    def _terms(self) -> tuple[Floats, ...]:
        return self._terms_at(self.levels)

    @cached_property
    def _fixed(self) -> tuple[Floats, Floats, Floats]:
        """Each parity's squared idle angle, its share of the bias, and its irreducible variance."""
        evidence, device = self.evidence, self.evidence.noisy.device
        tunable = device.typical_coupler.time < 200e-9
        typical = _TUNABLE_COUPLER_DETUNING if tunable else _FIXED_COUPLER_DETUNING
        turned = _DETUNING.get(device.technology, typical) * evidence.exposure.phase_time
        single = np.count_nonzero(evidence.strings, axis=1) == 1
        idle = (turned**2).sum(axis=0)
        # Echoes and random gates cancel much of this, which shows in the parities that wait long.
        waiting = (idle > 0.05) & (np.abs(evidence.ideal) > 0.5)
        if waiting.sum() >= 5:
            kept = np.clip(evidence.observed[waiting] / evidence.ideal[waiting], 1e-9, 0.98)
            loss = np.maximum(
                -np.log(kept) - evidence.exposure.total[waiting] / 2, -np.log(kept) / 3
            )
            idle = idle * min(np.quantile(2 * loss / idle[waiting], 0.6), 1.0)
        return idle, np.where(single, 1.0, 0.3), _FLOOR**2 + evidence.error**2

    def _terms_at(self, levels: Levels) -> tuple[Floats, ...]:
        exposure, (idle, biased, _) = self.evidence.exposure, self._fixed
        # Sampled paths overstate the exposure of circuits that undo themselves, so there a low
        # level is believed.
        least = {"clifford": 0.7, "known answer": 0.0}.get(self.evidence.predictor.route, 0.5)
        reading = levels.readout * exposure.readout
        loss = levels.gates * (exposure.gates + exposure.idling) + reading
        angles = np.sqrt(_COHERENT_SHARE * np.maximum(levels.gates, least) * exposure.gates + idle)
        bias = biased * -np.expm1(
            -levels.gates * exposure.relaxation - np.minimum(reading / 2, 0.2)
        )
        return loss, angles, bias

    def _moments(
        self,
        terms: tuple[Floats, ...],
        levels: Levels,
        rows: Any,
        ideal: Array,
        shrink: Array,
        shift: Array,
    ) -> tuple[Floats, Floats]:
        loss, angles, bias = (term[..., rows] for term in terms)
        idle, _, variance = (term[rows] for term in self._fixed)
        kept, written = np.exp(-loss), self.evidence.ideal[rows]
        # A fault that brings a parity to life may also have cut its path, and so its noise, short.
        revived = (np.abs(ideal) > 0.98) & (np.abs(written) < 0.02)
        if revived.any():
            seen = self.observed[rows] * np.sign(ideal)
            spared = revived & (seen > np.maximum(kept, 0.5))
            kept = np.where(spared, np.minimum(seen, 0.99), kept)
            loss = -np.log(np.maximum(kept, 1e-30))
        mean = ideal * kept * shrink
        uneven = mean * (levels.unevenness * loss + 0.15 * (1 - shrink))
        first = 0.5 * np.minimum(angles, 1.0) ** 2 * np.maximum(1 - ideal**2, 0)
        second = (ideal * np.minimum(idle, 1.0)) ** 2
        coherent = (levels.coherence * kept * shrink) ** 2 * (first + second)
        shot = np.maximum(1 - (mean + shift) ** 2, 0.05) / self.evidence.tally.shots
        total = variance + shot + uneven**2 + coherent + (levels.bias * bias) ** 2
        return mean + shift, np.sqrt(total + (0.08 * shift) ** 2)

    @staticmethod
    def _deviations(observed: Array, ideal: Array, mean: Array, scatter: Array) -> Floats:
        distance = (observed - mean) / scatter
        # A part may be far better than a stale calibration says, up to being perfect.
        better = (distance * ideal > 0) & (np.abs(observed) < np.abs(ideal) + 0.02)
        better &= observed * ideal > 0
        limited: Floats = np.where(better, np.clip(distance, -3, 3), distance)
        return limited

    def _fit(
        self, terms: tuple[Floats, ...], levels: Levels, rows: Any, changes: dict[str, Array]
    ) -> Floats:
        ideal, observed, shrink, shift = (
            changes[name] if name in changes else getattr(self, name)[rows]
            for name in ("ideal", "observed", "shrink", "shift")
        )
        mean, scatter = self._moments(terms, levels, rows, ideal, shrink, shift)
        squares = self._deviations(observed, ideal, mean, scatter) ** 2
        fits = -np.log(scatter) - (_FREEDOM + 1) / 2 * np.log1p(squares / _FREEDOM)
        weighted: Floats = self.evidence.weights[rows] * fits
        return weighted
