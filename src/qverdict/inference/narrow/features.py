"""The numbers that the decision layer weighs: the paper's seven, and those from the search."""

from __future__ import annotations

import math

import numpy as np

from qverdict.circuit.program import Program
from qverdict.inference.narrow.fit import Fit
from qverdict.inference.narrow.search import Search
from qverdict.inference.narrow.sensitivity import Sensitivity
from qverdict.paper import features as paper
from qverdict.tensors import parities

LABELS = {
    **paper.LABELS,
    "fault_evidence": "the evidence for a fault",
    "fault_size": "the fault's effect",
    "fault_over_noise": "the fault's size against the noise",
    "fault_gain": "the share of the misfit that the fault removes",
    "noise_strain": "the strain on the noise model",
    "fault_strain": "the strain left after the fault",
    "noise_residual": "the misfit of noise alone",
    "fault_residual": "the misfit left after the fault",
    "parity_excursion": "the largest parity excursion",
    "noise_level": "the fitted noise level",
    "signal_loss": "the loss of signal",
    "log_power": "the power to show a fault",
}


def features(found: Search, limits: Sensitivity, program: Program) -> dict[str, float]:
    """The features, in the order of `LABELS`."""
    observed, ideal = found.observed, found.runs.ideal.astype(float)
    best = found.explanations[0] if found.explanations else None
    fault_fit = best.fit if best else found.fit
    size = paper.total_variation(best.ideal, ideal) if best else 0.0
    noise = paper.total_variation(fault_fit.probabilities, best.ideal if best else ideal)
    typical, spreads = found.family.typical
    widths = np.sqrt((parities(spreads) ** 2).sum(axis=0) + 1 / observed.shots + 1e-4)
    excursion = np.abs(parities(observed.frequencies - typical) / widths).max()
    rates = found.family.envelope.rates
    before, after = (
        max(each.deviance - found.floor, 0) / observed.temperature + 2 * _oddness(each)
        for each in (found.fit, fault_fit)
    )
    return paper.paper_features(observed.histogram, ideal, program) | {
        "fault_evidence": math.asinh(found.log_odds / 4),
        "fault_size": size,
        "fault_over_noise": math.log((size + 0.02) / (noise + 0.02)),
        "fault_gain": max((before - after) / (before + 3), -0.5),
        "noise_strain": math.log1p(strain(found, found.fit) / 3),
        "fault_strain": math.log1p(strain(found, fault_fit) / 3),
        "noise_residual": residual(found, found.fit),
        "fault_residual": residual(found, fault_fit),
        "parity_excursion": math.log1p(float(excursion)),
        "noise_level": math.log(float(found.fit.factors @ rates / rates.sum())),
        "signal_loss": 1 - limits.signal,
        "log_power": math.log1p(limits.power),
    }


def strain(found: Search, fit: Fit) -> float:
    """How unlikely a fit is, in nats: its unusual noise and its misfit together."""
    # Typical noise is itself half a nat from the top of its prior in each direction that shows.
    cost = float(found.observed.cost(fit.deviance, found.floor))
    return max(cost + fit.surprise - fit.freedom / 2, 0.0)


def _oddness(fit: Fit) -> float:
    """How far the fitted noise is from mild, with the width of the priors that it needs."""
    return max(fit.surprise + fit.flexibility - fit.freedom, 0.0)


def residual(found: Search, fit: Fit) -> float:
    """About the Hellinger distance between a fit and the counts, less what shot noise explains."""
    allowed = max(found.floor, fit.shot_noise + 2 * math.sqrt(2 * fit.shot_noise))
    divergence = max(fit.deviance - allowed, 0) / (2 * found.observed.shots)
    return math.sqrt(-math.expm1(-divergence / 4))
