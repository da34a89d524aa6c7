"""The one decision: the ANFIS's verdict, where the evidence can carry it."""

from __future__ import annotations

import math
from typing import Literal, NamedTuple

from qverdict.inference.anfis import Anfis
from qverdict.inference.likelihoods.base import CLEAR
from qverdict.inference.posterior import Posterior
from qverdict.results import Rule, Verdict

# The envelope is at its roughest on dynamic circuits, which no calibration covers, and on very
# noisy ones. There a fault needs odds of 12 to 1.
_ROUGH_SIGNAL, _ROUGH_LOG_ODDS = 0.55, 2.5
# It always needs 3 to 1, and 1,000 to 1 where next to no signal is foreseen.
_LEAST_LOG_ODDS, _DEEP_LOG_ODDS = 1.1, 7.0
_LEAST_GAIN = 0.3  # The share of the misfit that a fault must remove to count as its explanation.
_MOST_MISFIT = 1.9  # About 17 nats of misfit, which few correct runs exceed.
_DEAD_SIGNAL, _WEAK_SIGNAL = 0.12, 0.3
# A run that keeps under this share of what the calibration foresees on a poor day is unexplained.
_LEAST_RETAINED = 0.5
_MOST_LEVEL = 9.0
_WEAK_MARGIN = 0.1
# Once the circuit is cleared, only the bugs that come between it and the counts remain.
_PIPELINE_SHARE = 0.15

_VETO = Rule(
    "IF noise within its envelope cannot give these results THEN not noise (the veto)", 1.0
)

Doubt = Literal["", "too_deep", "obstacle", "lost_signal", "misfit", "both_fit"]


class Decision(NamedTuple):
    """A verdict.

    Attributes:
        verdict: The answer.
        p_noise: The probability that hardware alone explains the results.
        rules: The rules that fired most.
        doubt: What keeps the run from being cleared, if anything does.
    """

    verdict: Verdict
    p_noise: float
    rules: tuple[Rule, ...]
    doubt: Doubt


def decide(posterior: Posterior, model: Anfis, *, cleared: bool = False) -> Decision:
    """The verdict on some runs, where `cleared` says that the circuit does what was meant.

    A bug needs a fault that fits, and more confidence if it contradicts the logic check. Noise
    needs a plausible fit in absolute terms, and results that could have shown a fault.
    """
    p_noise = model.p_noise(posterior.features)
    verdict, doubt = model.verdict(p_noise), _doubt(posterior)
    if cleared:
        if verdict is Verdict.SOFTWARE_BUG and posterior.log_odds > 0:
            # The classifier levels off at a few percent, which must not hide overwhelming odds.
            p_noise = min(p_noise, math.exp(-posterior.log_odds / 2))
        p_noise /= p_noise + (1 - p_noise) * _PIPELINE_SHARE
        verdict, doubt = model.verdict(p_noise), "both_fit" if _broken_readout(posterior) else doubt
    if verdict is Verdict.SOFTWARE_BUG:
        contradicts = cleared and (p_noise > model.bug_threshold / 3 or _broken_readout(posterior))
        supported = _explained(posterior, doubt) and not contradicts
    else:
        # Most missed bugs hide under a weak signal.
        weak = posterior.signal.left < _WEAK_SIGNAL
        supported = not doubt and p_noise > model.noise_threshold + _WEAK_MARGIN * weak
    rules = (_VETO,) * (doubt in ("misfit", "lost_signal")) + model.fired_rules(posterior.features)
    return Decision(verdict if supported else Verdict.UNCERTAIN, p_noise, rules, doubt)


def _explained(posterior: Posterior, doubt: Doubt) -> bool:
    """Whether some fault is likelier than any hardware, and removes much of the misfit."""
    run, bug = posterior.runs[0], posterior.bug
    rough = run.outline.program.dynamic or bug.signal.left < _ROUGH_SIGNAL
    needed = _DEEP_LOG_ODDS if doubt == "too_deep" else _LEAST_LOG_ODDS
    likelier = posterior.log_odds > max(needed, _ROUGH_LOG_ODDS * (rough and doubt != "misfit"))
    return (
        likelier and posterior.features["fault_gain"] > _LEAST_GAIN and not run.could_be_decay(bug)
    )


def _doubt(posterior: Posterior) -> Doubt:
    noise = posterior.noise
    signal = noise.signal if posterior.part else posterior.signal
    if posterior.features["noise_misfit"] > _MOST_MISFIT:
        return "misfit"
    # A bug can flatten the output too, so the calibration must foresee most of the loss.
    retained = min(signal.retained, signal.left)
    worse = noise.fit.level > _MOST_LEVEL and retained < 0.8 * signal.foreseen**2
    if worse or retained < _LEAST_RETAINED * (signal.foreseen - _DEAD_SIGNAL / 2):
        return "lost_signal"
    if signal.left < _DEAD_SIGNAL or (signal.left < _WEAK_SIGNAL and signal.power < CLEAR):
        return "too_deep" if signal.foreseen < _WEAK_SIGNAL + 0.1 else "lost_signal"
    if signal.obstacle:
        return "obstacle"
    # A part that acts just like some bug, such as a stuck readout, is never a reason to relax.
    mimics = posterior.part and (posterior.log_odds > -1.5 or _broken_readout(posterior))
    return "both_fit" if mimics else ""


def _broken_readout(posterior: Posterior) -> bool:
    """Whether a stuck or random readout fits as well as any bug does."""
    part, bugs = posterior.part, posterior.software
    if part is None or not any(each.operation.wiring for each in part.options[0][0][:1]):
        return False
    return not bugs or bool(part.gains.sum() > bugs[0].gains.sum() - 2)
