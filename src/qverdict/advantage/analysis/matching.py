"""The copies and time that a measure-first learner needs to match one coherent shot."""

from qverdict.advantage.analysis.fits import Estimate, Extrapolation

SLACK = 0.01
CYCLE_SECONDS = 1e-6
GUESSING = 0.52


def match(
    fit: Extrapolation, coherent_accuracy: float, qubits: int, slack: float = SLACK
) -> Estimate:
    """The cost of coming within `slack` of an accuracy. Below 0.52, guessing counts as a match."""
    target = coherent_accuracy - slack
    if target < GUESSING:
        return Estimate("random_baseline", 0.0, 0.0)
    return fit.estimate(target, qubits)


def acquisition_seconds(log2_copies: float, cycle: float = CYCLE_SECONDS) -> float:
    """The time to measure the copies one after another."""
    return float(2.0**log2_copies * cycle)
