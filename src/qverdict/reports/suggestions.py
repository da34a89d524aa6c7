"""The mitigation techniques that fit a run's error budget."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from qverdict.results import Diagnosis

# A source with a smaller share of the errors is not worth a technique's extra shots.
_WORTHWHILE_SHARE = 0.15
# Folding triples the gate errors. Past this many per shot, under 5% of the signal then survives.
_EXTRAPOLATION_LIMIT = 1.0


@dataclass(frozen=True)
class Suggestion:
    """A mitigation technique that fits a run's error budget.

    Attributes:
        technique: Its name.
        share: The share of the expected errors that it addresses, from 0 to 1.
        reason: Why it fits, and where to find it.
    """

    technique: str
    share: float
    reason: str

    def __str__(self) -> str:
        return f"{self.technique}: {self.reason}"


def suggest(diagnosis: Diagnosis) -> tuple[Suggestion, ...]:
    """Techniques for the largest sources of error, best first; none if mitigation is unsafe."""
    budget = diagnosis.budget
    if not diagnosis.safe_to_mitigate or budget is None or not budget.total > 0:
        return ()
    gates = budget.two_qubit_gates + budget.one_qubit_gates
    if gates <= _EXTRAPOLATION_LIMIT:
        for_gates = "Zero-noise extrapolation", "Use mitiq.zne, or Estimator resilience level 2."
    else:
        # Cancelling Pauli noise with x errors per shot multiplies the variance by about exp(4x).
        cost = math.exp(min(4 * gates, 700))
        for_gates = (
            "A shallower circuit, or probabilistic error cancellation",
            "Amplified noise would leave too little to extrapolate from, and cancellation "
            f"(mitiq.pec) takes about {cost:.3g} times the shots.",
        )
    options = [
        ("gates cause", gates, *for_gates),
        ("readout causes", budget.readout, "Readout mitigation", "Use M3, TREX or mitiq.rem."),
        ("idling causes", budget.idling, "Dynamical decoupling", "Use mitiq.ddd, or Runtime's."),
    ]
    return tuple(
        Suggestion(technique, share, f"{source} {share:.0%} of the expected errors. {how}")
        for source, errors, technique, how in sorted(options, key=lambda option: -option[1])
        if (share := errors / budget.total) >= _WORTHWHILE_SHARE
    )
