"""The faulty parts of a device that detection rates point to."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import TYPE_CHECKING

import numpy as np

from qverdict.arrays import Floats
from qverdict.circuit.listing import RANDOM
from qverdict.faults.wording import name_qubits
from qverdict.results import Finding
from qverdict.simulation.regions import Errors, step, wires_of

if TYPE_CHECKING:
    from qverdict.inference.likelihoods.detectors.likelihood import DetectorLikelihood

# A check is hot at this many times its usual weight, and a part is bad at that many times its own.
_HOT, _BAD = 1.22, 3.0


def bad_parts(run: DetectorLikelihood) -> list[Finding]:
    """The parts whose errors best make up the hot checks, and a rise over the rounds."""
    own, layout, count = run.own, run.layout, run.layout.count
    usable = own.events.usable & (np.abs(own.weights) < RANDOM / 2)
    usual = layout.pooled(usable * own.weights) * own.costs.level
    excess = layout.pooled(usable * own.events.weights) - usual
    scale = usual + layout.pooled(usable) * np.median(own.events.weights[:count]) + 1e-9
    spread = layout.pooled(usable * own.events.variances) ** 0.5
    single = np.arange(len(usual)) <= layout.series[count - 1]
    # A part is used in every round, so one that shows in a single round must stand out more.
    once = (layout.pooled(usable) < 2) & (layout.rounds.max() > 2)
    uneven = np.abs(excess / (usual + 1e-12))[single & (usual > 0)]
    least = np.clip(2 * np.median(uneven) if len(uneven) else 1, _HOT - 1, 1) + once
    found: list[Finding] = []
    for _ in range(4):
        hot = single & (excess > least * usual + 5 * spread) & (excess > 0.08 * scale)
        if not hot.any():
            break
        worst = int(np.argmax(hot * excess / scale))
        labels = np.flatnonzero(layout.series[:count] == worst).tolist()
        parts = {k: layout.pooled(usable * v) for k, v in _parts(run, labels).items()}
        sizes = {k: v @ (excess / scale) / (v @ (v / scale) + 1e-12) for k, v in parts.items()}
        what, qubits = best = max(parts, key=lambda k: sizes[k] * parts[k] @ (excess / scale))
        excess = excess - sizes[best] * parts[best]
        excess[worst] = 0
        if sizes[best] < (_BAD - 1) * own.costs.level:
            continue
        name = name_qubits(run.outline.program, qubits)
        message = (
            f"{f'The {what} of {name}' if what else name.capitalize()} is far worse "
            "than the rest: "
            f"{run.outline.circuit.name_detectors(labels, 1)} fired in "
            f"{run.rates[labels].mean():.1%} of shots, where about "
            f"{-np.expm1(-own.weights[labels] * own.costs.level).mean() / 2:.1%} is usual. "
            "Calibrate it again, or avoid it."
        )
        found.append(Finding("bad_coupler" if qubits[1:] else "bad_qubit", message, qubits))
    return [*{each.qubits: each for each in found[::-1]}.values()][::-1] + _climb(run)


def _parts(run: DetectorLikelihood, labels: list[int]) -> dict[tuple[str, tuple[int, ...]], Floats]:
    """The weights that each part under some detectors gives to the statistics."""
    regions, ops, label = (
        run.outline.regions,
        run.outline.program.ops,
        labels[len(labels) // 2],
    )
    qubits = {q for q in run.outline.program.qubits if label in regions.ever(q)}
    parts: defaultdict[tuple[str, tuple[int, ...]], Errors] = defaultdict(Errors)
    for at, op in enumerate(ops):
        if not qubits.isdisjoint(op.qubits):
            what = "coupler" if op.qubits[1:] else "readout" * (op.name[0] in "MR")
            state = {wire: regions.before(wire, at + 1) for wire in wires_of(op)}
            step(op, at, state, parts[what, tuple(sorted(op.qubits))])
    return {part: run.layout.weigh(each.weights) % RANDOM for part, each in parts.items()}


def _climb(run: DetectorLikelihood) -> list[Finding]:
    rounds = run.layout.rounds[: run.layout.count]
    last = int(rounds.max())
    early, late = (rounds > 0) & (rounds < 3), (rounds >= last - 2) & (rounds < last)
    if last < 5 or not early.any() or not late.any():
        return []
    start, end = run.rates[early].mean(), run.rates[late].mean()
    if end < 1.1 * start + 7 * math.sqrt(end / early.sum() / run.own.events.shots) + 1e-9:
        return []
    message = (
        f"The detection rate climbs from {start:.1%} in the first rounds to {end:.1%} in the "
        "last, as leakage or heating makes it. Remove leakage in every round."
    )
    return [Finding("leakage", message)]
