"""Explaining deviant parities by single parts of the device that are far worse than calibrated."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from qverdict.arrays import Array, Floats, Ints
from qverdict.circuit.program import Program
from qverdict.inference.wide.envelope import Envelope
from qverdict.inference.wide.evidence import Evidence
from qverdict.simulation.wide.clifford import clifford_form
from qverdict.simulation.wide.network import build_network
from qverdict.simulation.wide.stabilizers import StabilizerPredictor

LOSSES = np.array([0.1, 0.18, 0.28, 0.4, 0.52, 0.64, 0.76, 0.86, 0.94, 1.0])
DEAD = 0.9
DEVIANT = 3.0
# Minus the log of the prior odds of a bad part, and what is added as its loss nears the whole
# signal. In IBM's calibrations of 2,826 qubits, 5% misread over a tenth of their shots and 1% are
# stuck on one value, but only two give 0 and 1 evenly whatever their state.
_BAD_COST, _RANDOM_COST, _INERT_COST, _SUSPECT_COST = 4.5, 7.5, 5.5, 2.5
_LOPSIDED = 6.0 * np.minimum(2 * LOSSES, 1) ** 3 + 2.5 * LOSSES**4
_TRIED_PER_ROUND = 12
_MAX_PARTS = 16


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

    @property
    def baffling(self) -> bool:
        """Whether it is too bad for a part that the calibration takes to work, yet is not stuck."""
        limit = DEAD / 2 if self.kind.startswith("reads") else DEAD
        return self.loss > limit and not self.suspect and self.cost > 2 * _BAD_COST


class Account(NamedTuple):
    """An envelope that includes some bad parts."""

    envelope: Envelope
    parts: tuple[BadPart, ...]

    @property
    def score(self) -> float:
        """The log of its posterior weight."""
        return self.envelope.score - sum(part.cost for part in self.parts)


class Hardware:
    """The parts that a run's parities depend on."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        exposure, noisy = evidence.exposure, evidence.noisy
        qubits: list[tuple[int, ...]] = [(qubit,) for qubit in range(noisy.program.width)]
        self._uses: dict[str, tuple[Sequence[tuple[int, ...]], Floats]] = {
            "readout": (qubits, exposure.readout_uses),
            "qubit": (qubits, exposure.qubit_uses),
            "dephasing": (qubits, exposure.phase_time),
            "coupler": (list(exposure.couplers), exposure.coupler_uses),
        }
        self._suspects = {(q,) for q, cal in enumerate(noisy.qubits) if cal.suspect} | {
            tuple(sorted(op.qubits))
            for op, noise in zip(noisy.program.ops, noisy.noise, strict=True)
            if noise.suspect
        }
        # Ions are all alike, and a broken one stops the job rather than spoiling it.
        self._rarity = 2.5 if noisy.device.technology == "trapped-ion" else 1.0

    @cached_property
    def unreliable(self) -> Array:
        """Whether each parity rests on a part that the calibration marks as unusable."""
        touched = np.zeros(len(self._evidence.parities), bool)
        for names, uses in self._uses.values():
            touched |= (uses[[name in self._suspects for name in names]] > 0.3).any(axis=0)
        return touched

    def explain(self, envelope: Envelope) -> Account:
        """Add bad parts, one at a time, for as long as each is worth its cost."""
        parts: list[BadPart] = []
        while len(parts) < _MAX_PARTS and (np.abs(envelope.deviations) > DEVIANT).any():
            options = [
                option
                for kind, qubits, profile in self._likely(envelope)
                for option in self._options(envelope, kind, qubits, profile)
                # Two moderate faults of one qubit must not stand in for a rare total one.
                if qubits not in [part.qubits for part in parts]
            ]
            gain, part, rows, shrink, shift = max(options, key=lambda o: o[0], default=_NOTHING)
            if gain <= 0:
                break
            changed = envelope.shrink.copy(), envelope.shift.copy()
            changed[0][rows], changed[1][rows] = shrink, shift
            envelope = replace(envelope, shrink=changed[0], shift=changed[1])
            parts.append(part)
        return Account(envelope.refit(), tuple(parts))

    def inert_couplers(self, envelope: Envelope) -> Iterator[Account]:
        """Accounts in which one coupler's gates do nothing, which can undo a routing swap.

        For a coupler that is used once this is the same as a missing gate, so it is tried only if
        the calibration marks the coupler as unusable.
        """
        evidence, program = self._evidence, self._evidence.network.program
        if not isinstance(evidence.predictor, StabilizerPredictor) or self._rarity > 1:
            return
        pairs = [qubits for kind, qubits, _ in self._likely(envelope) if kind == "coupler"]
        for pair in pairs[:4]:
            kept = tuple(op for op in program.ops if op.matrix is None or {*op.qubits} != {*pair})
            suspect = pair in self._suspects
            if not suspect and (len(program.ops) - len(kept) < 3 or not evidence.noisy.as_run):
                continue
            network = build_network(Program(kept, program.qubits, program.outputs))
            if network.width != evidence.network.width or not (form := clifford_form(network)):
                continue
            ideal = StabilizerPredictor(network, form).values(evidence.strings)[0]
            cost = _SUSPECT_COST if suspect else _BAD_COST + _INERT_COST + size_penalty(evidence)
            if (envelope.fit(ideal=ideal) - envelope.fits).sum() > cost:
                rest = self.explain(replace(envelope, ideal=ideal))
                part = BadPart("coupler", pair, 1.0, suspect, cost)
                yield Account(rest.envelope, (part, *rest.parts))

    def _likely(self, envelope: Envelope) -> Iterator[tuple[str, tuple[int, ...], Floats]]:
        excess = np.minimum(np.abs(envelope.deviations), 8) ** 2 - DEVIANT**2 / 2
        excess = np.maximum(excess, -np.abs(envelope.moments[0])) * self._evidence.weights
        for kind, (names, uses) in self._uses.items():
            profiles = uses / np.maximum(uses.max(axis=1, keepdims=True, initial=0), 1e-30)
            merit = np.sqrt(profiles) @ excess
            for index in np.argsort(-merit, kind="stable")[:_TRIED_PER_ROUND]:
                if merit[index] > 0:
                    yield kind, names[index], profiles[index]

    def _options(
        self, envelope: Envelope, kind: str, qubits: tuple[int, ...], profile: Floats
    ) -> Iterator[tuple[float, BadPart, Ints, Floats, Floats]]:
        rows = np.flatnonzero(profile)
        factors = (1 - LOSSES[:, None]) ** profile[rows]
        shrink, shift = envelope.shrink[rows] * factors, envelope.shift[rows] * factors
        variants = [(kind, shift, _RANDOM_COST * LOSSES**4)]
        if kind == "readout":
            pulled = (1 - factors) * self._without(qubits[0], rows)
            for bit, moved in enumerate((shift + pulled, shift - pulled)):
                severity = _LOPSIDED * ((LOSSES < 1) | (not self._stuck(qubits[0], bit)))
                variants.append((f"reads {bit}", moved, severity))
        suspect = qubits in self._suspects or any((q,) in self._suspects for q in qubits)
        for name, moved, severity in variants:
            costs = _BAD_COST + size_penalty(self._evidence) + self._rarity * severity
            costs = np.full_like(costs, _SUSPECT_COST) if suspect else costs
            fits = envelope.fit(rows, shrink=shrink, shift=moved).sum(axis=1)
            gains = fits - envelope.fits[rows].sum() - costs
            best = gains.argmax()
            part = BadPart(name, qubits, float(LOSSES[best]), suspect, float(costs[best]))
            yield float(gains[best]), part, rows, shrink[best], moved[best]

    def _stuck(self, qubit: int, bit: int) -> bool:
        """Whether a qubit gives one value far more steadily than a working readout could."""
        evidence, cal = self._evidence, self._evidence.noisy.qubits[qubit]
        own = [1 << k for k, q in enumerate(evidence.network.output_qubits) if q == qubit]
        others = (1 + (2 * bit - 1) * evidence.tally.means(own).mean()) / 2
        usual = cal.p0_given_1 if bit else cal.p1_given_0
        return bool(usual * evidence.tally.shots > 7 and others < min(usual / 20, 5e-4))

    def _without(self, qubit: int, rows: Ints) -> Floats:
        """The observed parities as they would be if the qubit always read 0."""
        evidence = self._evidence
        own = sum(1 << k for k, q in enumerate(evidence.network.output_qubits) if q == qubit)
        return evidence.tally.means([evidence.parities[row] & ~own for row in rows])


_NOTHING = 0.0, BadPart("", (), 0.0, False, 0.0), np.zeros(0, int), np.zeros(0), np.zeros(0)


def size_penalty(evidence: Evidence) -> float:
    """The extra cost of any single explanation in a circuit that offers many."""
    return 0.4 * float(np.log(max(len(evidence.network.segments) / 100, 1.0)))
