"""What it takes a measure-first learner to match one coherent shot."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from qverdict.advantage.analysis.matching import GUESSING
from qverdict.advantage.bounds import lower_bound
from qverdict.advantage.scaling import cheapest
from qverdict.advantage.task import Preparation


@dataclass(frozen=True)
class Match:
    """The cost of reaching a target accuracy, under one scoring.

    Attributes:
        status: `simulated` or `extrapolated` where the copies are known. Otherwise `guessing`, if
            the target is below `GUESSING`, or `unknown`, if no fit can be trusted.
        log2_bound: No measure-first learner can do with fewer copies than this.
        learner: The cheapest known learner.
        log2_copies: Its copies.
        log2_band: The 68% band of its copies.
        log2_seconds: The time to acquire them.
        reason: Why the copies are unknown.
    """

    status: str
    log2_bound: float
    learner: str | None = None
    log2_copies: float | None = None
    log2_band: tuple[float, float] | None = None
    log2_seconds: float | None = None
    reason: str = ""

    @property
    def advantage(self) -> bool:
        """Whether the target beats guessing and is known to take over one copy."""
        fewest = self.log2_bound if self.log2_band is None else self.log2_band[0]
        return self.status != "guessing" and fewest > 0


def match(
    target: float,
    qubits: int,
    weight: int,
    preparation: Preparation,
    *,
    scoring: str,
    cycle_time: float,
    learners: Sequence[str] | None = None,
) -> Match:
    """Look a target up in the scaling fits. No number from an untrusted fit gets through."""
    bound = lower_bound(max(target, 0.5), qubits, scoring, weight)
    if target < GUESSING:
        return Match("guessing", bound)
    copies = cheapest(
        target,
        qubits,
        channel=preparation.channel,
        strength=preparation.strength,
        weight=weight,
        scoring=scoring,
        learners=learners,
    )
    if not copies.trusted:
        return Match("unknown", bound, reason=copies.reason)
    if copies.log2 < bound:
        return Match("unknown", bound, reason="the fit falls below the proven bound at this size")
    return Match(
        "simulated" if copies.simulated else "extrapolated",
        bound,
        copies.learner,
        copies.log2,
        (max(copies.low, bound), copies.high),
        copies.log2 + math.log2(cycle_time),
    )
