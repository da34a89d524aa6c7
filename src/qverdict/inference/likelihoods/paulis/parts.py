"""Explaining deviant values by single parts of the device that are far worse than calibrated."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from qverdict.arrays import Floats, Ints
from qverdict.faults.wording import name_part
from qverdict.inference.likelihoods.paulis.envelope import Envelope
from qverdict.results import Finding
from qverdict.simulation.noise import NoisyProgram

LOSSES = np.array([0.1, 0.18, 0.28, 0.4, 0.52, 0.64, 0.76, 0.86, 0.94, 1.0])
DEVIANT = 3.0
# Minus the log of the prior odds of a bad part, and what is added as its loss nears the whole
# signal. In IBM's calibrations of 2,826 qubits, 5% misread over a tenth of their shots.
BAD_COST, _RANDOM_COST, _SUSPECT_COST = 4.5, 9.0, 2.5
_LOPSIDED = 6.0 * np.minimum(2 * LOSSES, 1) ** 3 + 2.5 * LOSSES**4
_TRIED_PER_ROUND = 8
_MAX_PARTS = 16
_WORDS = {
    "readout": "The readout of {name} loses {loss} of its signal",
    "reads 0": "The readout of {name} gives 0 for {loss} of its 1s",
    "reads 1": "The readout of {name} gives 1 for {loss} of its 0s",
    "qubit": "Values that depend on {name} lose {loss} of their signal",
    "dephasing": "Values that need the phase of {name} lose {loss} of their signal",
    "coupler": "Values that pass {name} lose {loss} of their signal",
}
# The values of some strings as they would be if a qubit always read 0.
Without = Callable[[int, Ints], Floats]


class BadPart(NamedTuple):
    """A part, and how bad it would have to be.

    Attributes:
        kind: `readout`, `reads 0`, `reads 1`, `qubit`, `dephasing` or `coupler`.
        qubits: Its program qubits.
        loss: The share of the signal that it destroys.
        suspect: The calibration already marks it as unusable.
        cost: Minus the log of its prior odds.
    """

    kind: str
    qubits: tuple[int, ...]
    loss: float
    suspect: bool
    cost: float

    def finding(self, noisy: NoisyProgram) -> Finding:
        """The part, named by its physical place where that is known."""
        loss = "all" if self.loss > 0.9 else f"about {self.loss:.0%}"
        seen = _WORDS[self.kind].format(name=name_part(noisy, self.qubits), loss=loss)
        known = "; it is marked as unusable" if self.suspect else ", far more than calibrated"
        text = (
            f"{seen}{known}. Choose a layout that avoids it. If the loss follows the circuit to "
            "other qubits, look for a wrong gate or angle there."
        )
        qubits = tuple(noisy.program.qubits[qubit] for qubit in self.qubits)
        return Finding("bad_coupler" if self.kind == "coupler" else "bad_qubit", text, qubits)


class Impaired(NamedTuple):
    """An envelope that includes some bad parts."""

    envelope: Envelope
    parts: tuple[BadPart, ...]

    @property
    def score(self) -> float:
        """The log of its posterior weight."""
        return self.envelope.score - sum(part.cost for part in self.parts)


def with_bad_parts(envelope: Envelope, without: Without | None) -> Impaired:
    """Add bad parts, one at a time, for as long as each is worth its cost."""
    parts: list[BadPart] = []
    while len(parts) < _MAX_PARTS and (np.abs(envelope.deviations) > DEVIANT).any():
        options = [
            option
            for kind, qubits, profile in _likely(envelope)
            # Two moderate faults of one qubit must not stand in for a rare total one.
            if qubits not in [part.qubits for part in parts]
            for option in _options(envelope, kind, qubits, profile, without)
        ]
        if not options or (best := max(options, key=lambda each: each[0]))[0] <= 0:
            break
        _, part, rows, factors, terms = best
        shrink, shift = envelope.shrink.copy(), envelope.shift.copy()
        shrink[rows], shift[rows] = factors, terms
        envelope = replace(envelope, shrink=shrink, shift=shift)
        parts.append(part)
    return Impaired(envelope.refit() if parts else envelope, tuple(parts))


def by_string(envelope: Envelope, values: Floats) -> Floats:
    """A number for each measured value, shared out among its strings."""
    sums = envelope.measured.sums
    return values if sums is None else np.asarray(values @ sums**2)


def _likely(envelope: Envelope) -> Iterator[tuple[str, tuple[int, ...], Floats]]:
    responses = envelope.responses
    exposure, width = responses.exposure, responses.noisy.program.width
    qubits: list[tuple[int, ...]] = [(qubit,) for qubit in range(width)]
    read = exposure.readout_uses if responses.network.clbits else responses.strings.T[:width] != 0
    uses: dict[str, tuple[Sequence[tuple[int, ...]], Floats]] = {
        "readout": (qubits, read * 1.0),
        "qubit": (qubits, exposure.qubit_uses),
        "dephasing": (qubits, exposure.phase_time),
        "coupler": (exposure.couplers, exposure.coupler_uses),
    }
    excess = np.minimum(np.abs(envelope.deviations), 8) ** 2 - DEVIANT**2 / 2
    excess = np.maximum(excess, -np.abs(envelope.moments[0])) * envelope.measured.weights
    for kind, (names, counts) in uses.items():
        profiles = counts / np.maximum(counts.max(axis=1, keepdims=True, initial=0), 1e-30)
        merit = np.sqrt(profiles) @ by_string(envelope, excess)
        for index in np.argsort(-merit, kind="stable")[:_TRIED_PER_ROUND]:
            if merit[index] > 0:
                yield kind, names[index], profiles[index]


def _options(
    envelope: Envelope, kind: str, qubits: tuple[int, ...], profile: Floats, without: Without | None
) -> Iterator[tuple[float, BadPart, Ints, Floats, Floats]]:
    noisy, rows = envelope.responses.noisy, np.flatnonzero(profile)
    factors = (1 - LOSSES[:, None]) ** profile[rows]
    shrink, shift = envelope.shrink[rows] * factors, envelope.shift[rows] * factors
    variants = [(kind, shift, _RANDOM_COST * LOSSES**4)]
    if kind == "readout" and without:
        pulled = (1 - factors) * without(qubits[0], rows)
        variants += [("reads 0", shift + pulled, _LOPSIDED), ("reads 1", shift - pulled, _LOPSIDED)]
    suspect = not noisy.suspects.isdisjoint([qubits, *((qubit,) for qubit in qubits)])
    # Ions are all alike, and a broken one stops the job rather than spoiling it.
    rarity = 2.5 if noisy.device.technology == "trapped-ion" else 1.0
    # A large circuit offers many parts, and so many chances for one to fit.
    base = BAD_COST + 0.4 * np.log(max(len(envelope.responses.network.locations) / 100, 1.0))
    base += 0.2 * (kind != "readout")  # Readouts fail most often.
    for name, moved, severity in variants:
        costs = np.full(len(LOSSES), _SUSPECT_COST) if suspect else base + rarity * severity
        gains = envelope.gains(rows, shrink=shrink, shift=moved) - costs
        best = gains.argmax()
        part = BadPart(name, qubits, float(LOSSES[best]), suspect, float(costs[best]))
        yield float(gains[best]), part, rows, shrink[best], moved[best]
