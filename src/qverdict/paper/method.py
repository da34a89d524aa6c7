"""The method of arXiv:2602.21253: seven features, a fixed veto, and a fuzzy classifier."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from qverdict.arrays import Bits, Floats
from qverdict.circuit.lowering import lower
from qverdict.inference.anfis import Anfis, load_model
from qverdict.inference.case import Case
from qverdict.inference.features import (
    LABELS,
    distribution_features,
    shape_features,
    top_outcomes,
)
from qverdict.inputs.model import ExpectedCircuit, ExpectedDistribution
from qverdict.results import Diagnosis, Rule, Verdict
from qverdict.simulation.contraction import TooLargeError
from qverdict.simulation.density import ideal_probabilities

# In ln(1 + Bhattacharyya distance), which is an overlap of 0.80.
VETO = 0.20

_READINGS = {
    Verdict.HARDWARE_NOISE: "takes the difference for noise",
    Verdict.SOFTWARE_BUG: "takes the difference for a bug",
    Verdict.UNCERTAIN: "cannot tell whether the difference is noise or a bug",
}


def assess_paper(case: Case, model: Any = None) -> Diagnosis:
    """Judge the counts against the stated distribution, or else the circuit's ideal output.

    Args:
        case: The run.
        model: A trained model or its path; the shipped one if left out.

    Raises:
        InputError: The model is unusable.
    """
    anfis = load_model(model, method="paper", features=list(LABELS))
    shots, outcomes = case.counts.shots, {}
    try:
        if stated := _stated(case):
            (observed, ideal), bits = _aligned(case, *stated), len(stated[2])
        else:
            ideal, bits = ideal_probabilities(case.program), len(case.program.outputs)
            observed, outcomes = (
                case.counts.histogram(case.program.outputs),
                top_outcomes(ideal, bits),
            )
    except TooLargeError as error:
        reason = (
            f"The paper's method needs the whole ideal output, which is out of reach ({error}). "
            "State it as `expected`, or use the calibrated method."
        )
        return Diagnosis(Verdict.UNCERTAIN, 0.5, reason, method="paper", shots=shots)
    found = distribution_features(observed, ideal, bits) | shape_features(case.program)
    features = {name: found[name] for name in LABELS}
    distance, p_noise = features["log_bhattacharyya"], anfis.p_noise(features)
    verdict, rules = decide(anfis, p_noise, distance), anfis.fired_rules(features)
    summary = (
        f"The counts overlap the {'expected' if stated else 'ideal'} output by "
        f"{math.exp(-math.expm1(distance)):.2f}"
    )
    if distance > VETO:
        rules = (Rule("IF the overlap is below 0.80 THEN a bug (the veto)", 1.0), *rules)
        summary += (
            ", which the paper's veto calls a bug. That limit is fixed for small circuits: a "
            "correct circuit with many gates or qubits crosses it too."
        )
    else:
        summary += f", and the paper's classifier {_READINGS[verdict]}."
    return Diagnosis(
        verdict,
        p_noise,
        summary,
        features,
        rules,
        method="paper",
        route="ideal",
        shots=shots,
        ideal_outcomes=outcomes,
    )


def decide(model: Anfis, p_noise: float, distance: float) -> Verdict:
    """The veto on the log Bhattacharyya distance, then the classifier's thresholds."""
    return Verdict.SOFTWARE_BUG if distance > VETO else model.verdict(p_noise)


def _stated(case: Case) -> tuple[Bits, Floats, tuple[int, ...]] | None:
    """The outcomes, probabilities and classical bits of `expected`, if it gives a distribution."""
    expected, reported = case.expected, case.counts.clbits
    if isinstance(expected, ExpectedDistribution) and set(expected.clbits) <= set(reported):
        return expected.bits, expected.probabilities, expected.clbits
    if isinstance(expected, ExpectedCircuit):
        reference = lower(expected.circuit, reported)
        if reference.outputs == case.program.outputs:
            ideal = ideal_probabilities(reference)
            possible = np.flatnonzero(ideal > 1e-14)
            rows = possible[:, None] >> np.arange(len(reference.outputs)) & 1
            return rows.astype(np.uint8), ideal[possible], reference.outputs
    return None


def _aligned(
    case: Case, rows: Bits, probabilities: Floats, clbits: tuple[int, ...]
) -> tuple[Floats, Floats]:
    """The observed shots and the stated probabilities, over the outcomes that either has."""
    packed = np.packbits(np.vstack([case.counts.columns(clbits), rows]), axis=1)
    outcomes, index = np.unique(packed, axis=0, return_inverse=True)
    seen, wanted = np.split(index.ravel(), [len(case.counts.weights)])
    return (
        np.bincount(seen, case.counts.weights, len(outcomes)).astype(float),
        np.bincount(wanted, probabilities / probabilities.sum(), len(outcomes)).astype(float),
    )
