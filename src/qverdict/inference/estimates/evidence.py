"""The odds of each explanation of some expectation values."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qverdict.arrays import Bits, Floats
from qverdict.inference.estimates.likelihood import Reading, log_sum
from qverdict.inference.estimates.responses import Responses
from qverdict.inference.estimates.wording import fault_findings
from qverdict.inputs.model import Estimates
from qverdict.inputs.observables import Slip, Terms
from qverdict.results import Finding
from qverdict.simulation.noise import NoisyProgram

MOST_VALUES = 320
_FINALISTS = 160
_VISIBLE = 0.1  # Of an observable's range; smaller changes are left to probes.
_PRIORS = {"noise": 0.55, "part": 0.015, "gate": 0.28, "slip": 0.05, "other": 0.05}
_KEPT_SIGNAL = (0.6, 0.3, 0.0)
_IDLE_MISREAD = 0.025


class Explanation(NamedTuple):
    """One kind of cause: its log odds, how well its best member fits, and what to say of it."""

    log_odds: float
    log_evidence: float
    misfit: float
    findings: list[Finding]


@dataclass(frozen=True, eq=False)
class Evidence:
    """Every explanation of the values that are within reach.

    Attributes:
        reading: Those values, less the observables' constants.
        rows: Their indices among the observables.
        noise: The device within its envelope.
        part: One qubit that loses far more signal than calibrated.
        gate: One gate fault.
        slips: Observables on other qubits.
        other: The log odds of a cause that was not tried.
        level: The fitted factor on the calibration's noise.
        placed_signal: The largest ideal value, were the layout still to be applied.
    """

    reading: Reading
    rows: list[int]
    noise: Explanation
    part: Explanation
    gate: Explanation
    slips: list[Explanation]
    other: float
    level: float
    placed_signal: float


def gather(
    noisy: NoisyProgram, terms: Terms, estimates: Estimates, slips: list[Slip], placed: Slip | None
) -> Evidence | None:
    """Weigh the explanations; `None` if no observable can be predicted."""
    rows = _chosen_rows(noisy, terms, estimates)
    if not rows:
        return None
    used = np.flatnonzero(terms.weights[rows].any(axis=0))
    variants = [terms.codes, *(slip.codes for slip in [*slips, *filter(None, [placed])])]
    parts = [on_program(codes[used], noisy) for codes in variants]
    codes, column = np.unique(np.concatenate([p[0] for p in parts]), axis=0, return_inverse=True)
    responses = Responses(noisy, codes)
    readings = []
    for (_, factors, idle), columns in zip(parts, column.reshape(len(parts), -1), strict=True):
        own = terms.weights[rows][:, used]
        weights = np.zeros((len(codes), len(rows)))
        np.add.at(weights, columns, (own * factors).T)
        variances = estimates.stds[rows] ** 2 + own**2 @ idle * _IDLE_MISREAD**2
        values = (estimates.values - terms.offsets)[rows]
        readings.append(
            Reading(responses, weights.T, values, np.diag(variances), estimates.mitigated)
        )

    reading, ideal = readings[0], responses.ideal[None]
    plain = reading.fit(ideal)
    found = []
    for slip, other in zip(slips, readings[1:], strict=False):
        changed = np.abs((other.weights - reading.weights) @ np.nan_to_num(ideal[0]))
        reached = np.isfinite(ideal[0, other.weights.any(axis=0)]).all()
        if reached and (changed > _VISIBLE / 2 * _ranges(reading)).any():
            found.append(_explanation("slip", other, ideal, np.zeros(1), [slip.finding])[0])
    lifted = readings[-1].weights @ np.nan_to_num(ideal[0]) / _ranges(readings[-1])
    return Evidence(
        reading,
        rows,
        _explanation("noise", reading, ideal, np.zeros(1), [])[0],
        _bad_qubit(reading),
        _gate_fault(reading),
        found,
        _unknown_cause(reading, float(plain.level[0])),
        float(plain.level[0]),
        float(np.abs(lifted).max()) if placed else 0.0,
    )


def on_program(codes: Bits, noisy: NoisyProgram) -> tuple[Bits, Floats, Floats]:
    """Strings on the active qubits; the factor from the idle ones; and how many of those."""
    active = list(noisy.program.qubits)
    rest = np.delete(codes, active, axis=1)
    idle = (rest != 0).sum(axis=1).astype(float)
    factors = ((rest == 0) | (rest == 3)).all(axis=1) * (1 - _IDLE_MISREAD / 2) ** idle
    return codes[:, active], factors, idle


def _chosen_rows(noisy: NoisyProgram, terms: Terms, estimates: Estimates) -> list[int]:
    """The observables within reach; of very many, the oddest and an even spread of the rest."""
    rows = np.flatnonzero(terms.weights.any(axis=1))
    if len(rows) <= MOST_VALUES and noisy.program.width <= 12 and not noisy.program.dynamic:
        return [int(row) for row in rows]
    codes, factors, _ = on_program(terms.codes, noisy)
    responses = Responses(noisy, codes)
    rows = rows[~terms.weights[rows][:, np.isnan(responses.ideal)].any(axis=1)]
    if len(rows) > MOST_VALUES:
        predicted = np.nan_to_num(responses.ideal) * factors * np.exp(-responses.gates)
        gaps = (estimates.values - terms.offsets - terms.weights @ predicted)[rows]
        scales = estimates.stds[rows] + 0.1 * np.abs(terms.weights[rows]).sum(axis=1)
        oddest = np.argsort(-np.abs(gaps) / scales)[: MOST_VALUES // 8]
        spread = np.linspace(0, len(rows) - 1, MOST_VALUES - len(oddest)).astype(int)
        rows = rows[np.union1d(oddest, spread)]
    return [int(row) for row in rows]


def _ranges(reading: Reading) -> Floats:
    return np.asarray(np.linalg.norm(reading.weights, axis=1).clip(1e-9))


def _explanation(
    kind: str, reading: Reading, ideals: Floats, log_priors: Floats, findings: list[Finding]
) -> tuple[Explanation, Floats]:
    fit = reading.fit(ideals)
    scores = fit.log_evidence + log_priors
    best, odds = int(scores.argmax()), math.log(_PRIORS[kind]) + float(log_sum(scores))
    return Explanation(
        odds, float(fit.log_evidence[best]), float(fit.misfit[best]), findings
    ), scores


def _bad_qubit(reading: Reading) -> Explanation:
    """A qubit whose readout, whose phase or whose whole state is lost."""
    responses, noisy = reading.responses, reading.responses.noisy
    read, width = responses.codes.T, noisy.program.width
    touched = np.concatenate([read != 0, responses.phased, responses.by_qubit > 0])
    ideals = np.concatenate([responses.ideal * np.where(touched, k, 1) for k in _KEPT_SIGNAL])
    chosen = np.argsort(-reading.screen(ideals))[:_FINALISTS]
    priors = np.full(len(chosen), -math.log(len(ideals)))
    explanation, scores = _explanation("part", reading, ideals[chosen], priors, [])
    qubit = int(chosen[scores.argmax()]) % width
    place = noisy.places[qubit]
    name = f"qubit {noisy.program.qubits[qubit]}" if place is None else f"physical qubit {place}"
    message = (
        f"The observables that depend on {name} lose far more signal than its calibration allows. "
        "Run on other qubits: if the loss follows the circuit, look for a wrong gate there."
    )
    return explanation._replace(
        findings=[Finding("bad_qubit", message, (noisy.program.qubits[qubit],))]
    )


def _gate_fault(reading: Reading) -> Explanation:
    responses = reading.responses
    faults = responses.faults(reading.suspicion)
    mixing = (reading.weights / _ranges(reading)[:, None]).T.astype(np.float32)
    changes = np.nan_to_num(faults.values - responses.ideal.astype(np.float32)) @ mixing
    visible = np.flatnonzero(np.abs(changes).max(axis=1) > _VISIBLE)
    if not len(visible):
        return Explanation(-math.inf, -math.inf, math.inf, [])
    priors = faults.log_priors[visible]
    priors = priors - log_sum(priors) + log_sum(faults.log_priors)
    chosen, shares = finalists(reading.screen(faults.values[visible]), priors)
    explanation, scores = _explanation("gate", reading, faults.values[visible[chosen]], shares, [])
    edits = [faults.edits[index] for index in visible[chosen]]
    own = scores - shares + priors[chosen]
    lead = "The values match a run in which"
    return explanation._replace(findings=fault_findings(edits, own, responses.noisy.program, lead))


def finalists(screened: Floats, log_priors: Floats) -> tuple[np.ndarray, Floats]:
    """The explanations that are worth a full fit, and the log prior that each stands for.

    They are the best by the screen, and a sample that stands for all the rest.
    """
    order = np.argsort(-(screened + log_priors), kind="stable")
    best, rest = order[:_FINALISTS], order[_FINALISTS:]
    if not len(rest):
        return best, log_priors[best]
    total, count = float(log_sum(log_priors[rest])), _FINALISTS // 2
    running = np.cumsum(np.exp(log_priors[rest] - total))
    sample = rest[np.searchsorted(running, (np.arange(count) + 0.5) / count)]
    shares = np.full(count, total - math.log(count))
    return np.concatenate([best, sample]), np.concatenate([log_priors[best], shares])


def _unknown_cause(reading: Reading, level: float) -> float:
    """The log odds that some of the values are anywhere in their range, for no known reason."""
    deviations, bounds = reading.deviations, 1.2 * _ranges(reading)
    gaps = (
        reading.values - reading.predicted(reading.responses.ideal, min(level, 2.4))
    ) / deviations
    usual = -(gaps**2) / 2 - np.log(deviations * math.sqrt(math.tau))
    wild = -np.log(2 * (bounds + deviations))
    mixtures = [
        np.logaddexp(usual + math.log(1 - share), wild + math.log(share)).sum()
        for share in (0.03, 0.3, 0.95)
    ]
    return math.log(_PRIORS["other"] / 3) + float(log_sum(np.array(mixtures)))
