"""Weighing the best software explanation of a run against the best account by noise alone."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from qverdict.arrays import Floats
from qverdict.inference.case import Case
from qverdict.inference.wide.envelope import Envelope
from qverdict.inference.wide.evidence import Evidence
from qverdict.inference.wide.explanations import (
    NEARLY_AS_GOOD,
    Explanation,
    gate_faults,
)
from qverdict.inference.wide.hardware import DEVIANT, Account, Hardware
from qverdict.inference.wide.orders import parameter_orders, rewirings
from qverdict.simulation.wide.states import StatePredictor

SIGNAL = 0.15
LEAST_RETENTION = 0.1
_FINALISTS = 4


@dataclass(frozen=True, eq=False)
class Weighing:
    """The two sides of a verdict.

    Attributes:
        noise: The best account without a bug.
        bug: The best account with one, if any parity called for a search.
        explanations: That bug, and those that do nearly as well, best first.
    """

    noise: Account
    bug: Account | None = None
    explanations: tuple[Explanation, ...] = ()

    @property
    def log_odds(self) -> float:
        """The log odds of the bug against noise."""
        if self.bug is None:
            return -7.0
        best = self.explanations[0]
        # Many edits with the same effect make that effect likelier.
        ways = sum(np.exp(min(each.gain - best.gain, 0)) for each in self.explanations)
        return self.bug.score - best.cost + float(min(np.log(ways) / 2, 1.5)) - self.noise.score

    @cached_property
    def misfit_left(self) -> float:
        """The share of the squared misfit that the bug leaves, on the parities that it moves."""
        if self.bug is None:
            return 1.0
        envelope, evidence = self.bug.envelope, self.bug.envelope.evidence
        unfixed = replace(envelope, ideal=evidence.ideal, observed=evidence.observed)
        before = (unfixed.observed - unfixed.moments[0]) ** 2
        after = (envelope.observed - envelope.moments[0]) ** 2
        weights = evidence.weights * (self._moves > 0.1) / envelope.moments[1]
        after = np.where(np.abs(envelope.deviations) < 1, 0, after)
        return min(float(weights @ after / (weights @ before + 1e-12)), 1.0)

    def reach(self, *, reliable: bool = False, shrinking: bool = False) -> float:
        """How many times further the bug turns a parity than coherent errors typically do.

        A parity that has only shrunk does not count unless it is dead, since any noise does that.

        Args:
            reliable: Leave out the parities that rest on parts marked as unusable, which can do
                anything that a wrong gate can.
            shrinking: Count the parities that have only shrunk, too.
        """
        if self.bug is None:
            return 0.0
        envelope, evidence = self.bug.envelope, self.bug.envelope.evidence
        kept, written, seen = envelope.retention, evidence.ideal, evidence.observed
        shot = evidence.tally.shots**-0.5
        undone = np.clip(seen / np.maximum(kept, 1e-9), -1, 1)
        turn = np.abs(np.arccos(undone) - np.arccos(np.clip(written, -1, 1)))
        turn = np.minimum(turn, 2 * np.arcsin(np.sqrt(np.minimum(self._moves / 2, 1))))
        shrunk = (seen * written > 0) & (np.abs(seen) < np.abs(written))
        dead = np.abs(seen) < 0.05 * kept * np.abs(written) + envelope.pull / 2 + 3 * shot
        change = np.abs(seen - written * kept)
        pulled = (seen > written * kept) & (change < 2 * envelope.pull + 0.05)
        clear = (change > max(4 * shot, 0.1)) & (self._moves > SIGNAL) & ~pulled
        clear &= (dead | ~shrunk | shrinking) & (np.abs(envelope.deviations) < DEVIANT + 1)
        if self.explanations[0].kind in ("bit_order", "measurement_map"):
            clear &= (envelope.observed - seen) * written > 0.02
        if reliable:
            clear &= ~Hardware(evidence).unreliable
        sampled = isinstance(evidence.predictor, StatePredictor)
        scale = float(np.clip(1.5 * envelope.levels.coherence, 0.4, 1.5)) if sampled else 1.0
        ratios = clear * turn / (scale * envelope.angles + 0.05)
        if not sampled:
            # In a circuit of quarter turns, a smaller turn is far likelier to be the device's.
            ratios *= np.where(turn < 1.0, 0.5, 1.0)
        if self.explanations[0].qubits:
            return float(ratios.max())
        # No one coherent error can move parities all over the register.
        return float(np.sqrt(np.sort(evidence.weights * ratios**2)[-4:].sum()))

    @property
    def _moves(self) -> Floats:
        """How far the bug moves each ideal parity."""
        assert self.bug is not None
        envelope, evidence = self.bug.envelope, self.bug.envelope.evidence
        rewired = np.abs(envelope.observed - evidence.observed)
        rewired = np.where(rewired > 0.05, rewired / np.maximum(envelope.retention, 0.05), 0)
        return np.abs(envelope.ideal - evidence.ideal) + rewired


def weigh(evidence: Evidence, case: Case) -> Weighing:
    """Fit noise and, if some parity strays from it, search for bugs."""
    start, hardware = Envelope.start(evidence), Hardware(evidence)
    plain, tolerant = start.refit(), start.refit(tolerant=True)
    bases = [plain] if plain.levels == tolerant.levels else [plain, tolerant]
    noise = max(map(hardware.explain, bases), key=lambda account: account.score)
    usual = plain.levels.gates < 6 and plain.levels.coherence < 1
    if usual and not any((np.abs(base.deviations) > DEVIANT).any() for base in bases):
        return Weighing(noise)
    noise = max([noise, *hardware.inert_couplers(tolerant)], key=lambda account: account.score)
    found = [*rewirings(tolerant, case.circuit, case.counts), *parameter_orders(tolerant)]
    # A search for one gate is pointless once the whole register has turned out to be misread.
    if not any(each.envelope.score > noise.score + 50 and not each.qubits for each in found):
        found += gate_faults(tolerant)
    if not found:
        return Weighing(noise)
    found.sort(key=lambda each: -each.gain)
    finalists: list[tuple[Explanation, Account]] = []
    for each in found:
        if len(finalists) < _FINALISTS and not any(_alike(each, old) for old, _ in finalists):
            if finalists and each.gain < found[0].gain - 5 * NEARLY_AS_GOOD:
                break
            finalists.append((each, hardware.explain(each.envelope.refit())))
    best, account = max(finalists, key=lambda pair: pair[1].score - pair[0].cost)
    # The bug's levels may also suit noise alone better than those that it started from.
    again = hardware.explain(replace(start, levels=account.envelope.levels))
    noise = max(noise, again, key=lambda each: each.score)
    close = [each for each in found if each is not best and each.gain > best.gain - NEARLY_AS_GOOD]
    return Weighing(noise, account, (best, *close))


def coverage(envelope: Envelope) -> float | None:
    """The share of the ideal signal that stays measurable; `None` if the parities carry none."""
    evidence = envelope.evidence
    size = np.abs(envelope.ideal)
    signal = evidence.weights * size**2 * (size > SIGNAL + 2 * evidence.error)
    kept = envelope.retention * envelope.shrink
    visible = (kept > LEAST_RETENTION) & (size * kept > 1.5 * envelope.moments[1])
    return float(signal @ visible / signal.sum()) if signal.any() else None


def _alike(first: Explanation, second: Explanation) -> bool:
    one, other = first.envelope, second.envelope
    return bool(
        np.abs(one.ideal - other.ideal).max() < 0.05
        and np.abs(one.observed - other.observed).max() < 0.02
    )
