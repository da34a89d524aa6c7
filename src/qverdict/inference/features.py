"""The seven features of arXiv:2602.21253."""

from __future__ import annotations

import math

import numpy as np

from qverdict.arrays import Floats
from qverdict.circuit.program import Program

LABELS = {
    "entropy": "the entropy",
    "bias": "the distance from uniform",
    "max_probability": "the top probability",
    "log_depth": "the depth",
    "two_qubit_density": "the share of two-qubit gates",
    "entropy_deviation": "the entropy's deviation from ideal",
    "log_bhattacharyya": "the distance from the ideal output",
}
# Distributions with no outcome in common are infinitely far apart.
MAX_DISTANCE = 10.0

_SHOWN_OUTCOMES = 8


def distribution_features(observed: Floats, ideal: Floats, bits: int) -> dict[str, float]:
    """The five features of the output. Outcomes that neither array has may be left out."""
    shares = observed / observed.sum()
    measured = entropy(shares)
    return {
        "entropy": measured,
        "bias": math.sqrt(max(float(shares @ shares) - 0.5**bits, 0.0)),
        "max_probability": float(shares.max()),
        "entropy_deviation": abs(measured - entropy(ideal)),
        "log_bhattacharyya": log_bhattacharyya(shares, ideal),
    }


def shape_features(program: Program) -> dict[str, float]:
    """The two features of the circuit. Measurements add to its depth but are not gates."""
    depths = [0] * program.width
    gates = entangling = 0
    for op in program.ops:
        if op.name in ("barrier", "delay", "latch"):
            continue
        depth = 1 + max([depths[qubit] for qubit in op.qubits], default=0)
        for qubit in op.qubits:
            depths[qubit] = depth
        if op.matrix is not None:
            gates += 1
            entangling += len(op.qubits) > 1
    return {
        "log_depth": math.log1p(max(depths, default=0)),
        "two_qubit_density": entangling / max(gates, 1),
    }


def entropy(probabilities: Floats) -> float:
    """Shannon's entropy, in bits."""
    positive = probabilities[probabilities > 0]
    return abs(float(positive @ np.log2(positive)))


def total_variation(first: Floats, second: Floats) -> float:
    """The total variation distance between two distributions."""
    return float(np.abs(first - second).sum() / 2)


def log_bhattacharyya(first: Floats, second: Floats) -> float:
    """`ln(1 + D)`, where `D = -ln(sum(sqrt(first * second)))`, at most `MAX_DISTANCE`."""
    overlap = float(np.sqrt(np.maximum(first * second, 0)).sum())
    return math.log1p(abs(math.log(min(max(overlap, math.exp(-MAX_DISTANCE)), 1.0))))


def top_outcomes(ideal: Floats, bits: int) -> dict[str, float]:
    """The few likeliest outcomes, with their probabilities."""
    possible = np.flatnonzero(ideal > 1e-7)
    likeliest = possible[np.argsort(-ideal[possible].round(6), kind="stable")[:_SHOWN_OUTCOMES]]
    return {f"{outcome:0{bits}b}": float(ideal[outcome]) for outcome in likeliest}
