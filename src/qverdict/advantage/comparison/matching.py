"""What it takes a measure-first learner to match one coherent shot."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from qverdict.advantage.analysis.matching import GUESSING
from qverdict.advantage.bounds import lower_bound
from qverdict.advantage.learners import exact
from qverdict.advantage.learners.catalog import LEARNERS
from qverdict.advantage.learners.decoding import Decoding, block_cost, decoding_cost
from qverdict.advantage.scaling import FitsPath, cheapest, known_learners
from qverdict.advantage.task import Preparation

MEMORY_GB = 64.0
_BELIEF = "belief-propagation"
# Blocks of at least this many qubits were simulated, and came within this many bits of the rule.
_SMALLEST_BLOCK, _BLOCK_ERROR = 12, 0.3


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
            options = [best(small) if small else none]
            if _BELIEF in names and scoring == "given":
                options += self._in_blocks(best([_BELIEF]), qubits, weight)
            # An unknown cost in blocks is still far below that of the shadow learners.
            unknown = options[-1].log2_copies is None
            fitting = (
                options[-1] if unknown else min(options, key=lambda m: m.log2_copies or math.inf)
            )
            found = replace(found, within_memory=fitting)
        if scoring == "chosen" and (joint := exact.joint(target, qubits, weight, noise)) < table:
            found = replace(found, log2_joint=joint)
        return found

    def _in_blocks(self, whole: Match, qubits: int, weight: int) -> list[Match]:
        """Belief propagation on subcubes that fit, which use `k` of the `n` measured directions.

        Blocks that overlap carry the sign from a position to its partner.
        """
        block = int(math.log2(self.memory_gb * 1e9 / LEARNERS[_BELIEF].table_bytes))
        if not _SMALLEST_BLOCK <= block < qubits:
            return []
        if whole.log2_copies is None or whole.log2_band is None:
            return [whole]
        more, (low, high) = math.log2(qubits / block), whole.log2_band
        log2 = whole.log2_copies + more
        return [
            replace(
                whole,
                status="extrapolated",
                learner="belief-in-blocks",
                log2_copies=log2,
                log2_band=(low + more - _BLOCK_ERROR, high + more + _BLOCK_ERROR),
                log2_seconds=log2 + math.log2(self.cycle_time),
                decoding=block_cost(qubits, block, weight, log2),
            )
        ]
