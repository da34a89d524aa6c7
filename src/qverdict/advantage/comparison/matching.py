"""What it takes a measure-first learner to match one coherent shot."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from qverdict.advantage.analysis.matching import GUESSING
from qverdict.advantage.bounds import lower_bound
from qverdict.advantage.learners import exact
from qverdict.advantage.learners.catalog import LEARNERS
from qverdict.advantage.learners.decoding import Decoding, decoding_cost
from qverdict.advantage.scaling import FitsPath, cheapest, known_learners
from qverdict.advantage.task import Preparation

MEMORY_GB = 64.0


@dataclass(frozen=True)
class Match:
    """The cost of reaching a target accuracy, under one scoring.

    Attributes:
        status: `exact`, `simulated` or `extrapolated` where the copies are known. Otherwise
            `guessing`, if the target is below `GUESSING`, or `unknown`, if no fit can be trusted.
        log2_bound: No measure-first learner can do with fewer copies than this.
        learner: The cheapest known learner that measures one copy at a time.
        log2_copies: Its copies.
        log2_band: The 68% band of its copies.
        log2_seconds: The time to acquire them.
        reason: Why the copies are unknown.
        advantage: Whether the target beats guessing, and takes every known learner more than one
            copy. It is decided at a chosen position and over all learners, whatever this row shows.
        decoding: The learner's memory and CPU time.
        within_memory: If that is too much memory, the cheapest learner that fits.
        log2_joint: At a chosen position, the estimated copies of a learner that measures them all
            together, where that is fewer.
    """

    status: str
    log2_bound: float
    learner: str | None = None
    log2_copies: float | None = None
    log2_band: tuple[float, float] | None = None
    log2_seconds: float | None = None
    reason: str = ""
    advantage: bool = False
    decoding: Decoding | None = None
    within_memory: Match | None = None
    log2_joint: float | None = None


@dataclass(frozen=True)
class Opponents:
    """The measure-first side of a comparison. The attributes are `compare`'s arguments."""

    cycle_time: float
    learners: Sequence[str] | None = None
    fits: FitsPath = None
    memory_gb: float = MEMORY_GB

    def match(
        self, target: float, qubits: int, weight: int, noise: Preparation, scoring: str
    ) -> Match:
        """Find a target's cost. No number from an untrusted fit gets through."""
        bound = lower_bound(max(target, 0.5), qubits, scoring, weight)
        if target < GUESSING:
            return Match("guessing", bound)
        # Only sampling error can put a coherent accuracy above that of a perfect circuit.
        target = min(target, (1 + noise.visibility(qubits, weight)) / 2)
        table = exact.lookup(target, qubits, weight, noise)

        def best(learners: Sequence[str]) -> Match:
            copies = cheapest(
                target,
                qubits,
                channel=noise.channel,
                strength=noise.strength,
                weight=weight,
                scoring=scoring,
                learners=learners,
                fits=self.fits,
            )
            if not copies.trusted or copies.log2 < bound - 1e-9:
                below = "the fit falls below the proven bound at this size"
                reason = below if copies.trusted else copies.reason
                return Match("unknown", bound, reason=reason, advantage=table > 0)
            fitted = "simulated" if copies.simulated else "extrapolated"
            return Match(
                "exact" if LEARNERS[copies.learner].exact else fitted,
                bound,
                copies.learner,
                copies.log2,
                (max(copies.low, bound), copies.high),
                copies.log2 + math.log2(self.cycle_time),
                advantage=table > 0,
                decoding=decoding_cost(copies.learner, qubits, copies.log2),
            )

        names = known_learners(self.fits) if self.learners is None else self.learners
        found = best(names)
        if found.decoding and not found.decoding.fits(self.memory_gb):
            small = [name for name in names if decoding_cost(name, qubits).fits(self.memory_gb)]
            none = Match(
                "unknown", bound, reason="none of these learners fits", advantage=table > 0
            )
            found = replace(found, within_memory=best(small) if small else none)
        if scoring == "chosen" and (joint := exact.joint(target, qubits, weight, noise)) < table:
            found = replace(found, log2_joint=joint)
        return found
