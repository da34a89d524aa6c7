"""Weighing noise alone against the faults that fit best.

Thousands of faults are scored by least squares, the best dozens by a likelihood under rough noise,
and the best few get an envelope and a fit of their own, exactly as the unchanged circuit does. Each
fault has its share of the prior, so trying more of them cannot raise the odds of a bug.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from qverdict.arrays import Array, Floats
from qverdict.inference.narrow.envelope import build_envelope
from qverdict.inference.narrow.faults import Candidates, Fault
from qverdict.inference.narrow.fit import Fit, NoiseFamily
from qverdict.inference.narrow.joint_faults import JointFaults
from qverdict.inference.narrow.likelihood import Observed
from qverdict.inference.narrow.order_faults import bit_faults, parameter_faults
from qverdict.inference.narrow.screen import Screen
from qverdict.inference.narrow.single_faults import SingleFaults
from qverdict.simulation.deferral import Deferred
from qverdict.simulation.noise import NoisyProgram
from qverdict.simulation.perturbation import Perturbations

_SHORTLIST = 80
_FITTED = 3
# Where noise fits within this many nats and no quick fault has these log odds, the search ends.
_EASY_FIT = 3.5
_NO_HINT = -2.0
_WORK = 2.5e8  # Amplitude updates for the faults that must each be simulated.
_LEAST_MOVE = 0.03  # A fault that moves the ideal output less than this explains nothing.


@dataclass(frozen=True, eq=False)
class Explanation:
    """Faults that the counts cannot tell apart.

    Attributes:
        faults: The faults, likeliest first, each with its share of the explanation.
        ideal: The ideal output under the first of them.
        fit: The noise fitted under it.
        log_odds: The log of its posterior against noise alone, if a bug were as likely as none.
    """

    faults: tuple[tuple[Fault, float], ...]
    ideal: Floats
    fit: Fit
    log_odds: float


@dataclass(frozen=True, eq=False)
class Search:
    """What the counts say.

    Attributes:
        runs: The circuit.
        family: Its noise envelope.
        observed: The counts.
        fit: The best noise without a fault.
        explanations: The best faults, likeliest first. Empty if none came near.
        log_odds: The log Bayes factor of all faults together against noise alone.
        floor: The deviance that is put down to shot noise.
        removals: The circuit's outputs without each entangling gate.
    """

    runs: Perturbations
    family: NoiseFamily
    observed: Observed
    fit: Fit
    explanations: tuple[Explanation, ...]
    log_odds: float
    floor: float
    removals: Candidates


class _Shortlist(NamedTuple):
    """Distinct outputs: the candidates that give each, its prior, and its screened log odds."""

    members: list[Array]
    outputs: Floats
    log_priors: Floats
    log_odds: Floats


def search(
    circuit: Deferred,
    noisy: NoisyProgram,
    histogram: Floats,
    registers: Sequence[Sequence[int]],
    seed: int,
) -> Search:
    """Fit noise alone, then search for single faults that fit better."""
    program = noisy.program
    runs = Perturbations(circuit)
    family = NoiseFamily(build_envelope(runs, noisy, seed), noisy)
    observed = Observed(histogram, noisy.budget.total)
    fit = family.fit(observed)
    screen = Screen(family.envelope, fit, observed)

    joint_count = sum(len(gate.axes) > 1 for gate in circuit.gates)
    single_count = sum(len(gate.axes) == 1 and gate.matrix is not None for gate in circuit.gates)
    share = single_count / max(single_count + 1.5 * joint_count, 1)
    singles = SingleFaults(runs, program, screen, share)
    joints = JointFaults(runs, noisy, screen, share)
    promise = singles.promise()
    limit = int(min(_WORK / runs.row_cost, 1500 * max(program.width - 4, 1)))
    removals = joints.removals(promise, max(limit // 4, 16))
    found = [singles.fixed(), singles.rotated(), removals]
    bits = bit_faults(program, runs.ideal, registers, screen, wide=False)
    shortlist = _shortlist([*found, bits], runs.ideal, screen, observed)

    strain = float(observed.cost(fit.deviance, fit.shot_noise)) + fit.surprise
    hint = float(np.logaddexp.reduce(shortlist.log_odds, initial=-12.0))
    if strain < _EASY_FIT and hint < _NO_HINT:
        return Search(runs, family, observed, fit, (), hint, fit.shot_noise, removals)

    found += [
        bit_faults(program, runs.ideal, registers, screen, wide=True),
        singles.general(seed),
        *joints.others(promise, limit),
        parameter_faults(runs, program, screen, noisy.as_run, max(limit // 20, 8)),
    ]
    shortlist = _shortlist(found, runs.ideal, screen, observed)
    priors = np.concatenate([each.priors for each in found])
    fitted: list[tuple[Explanation, float]] = []
    for rows in _clusters(shortlist, runs.ideal):
        if fitted and shortlist.log_odds[rows[0]] < shortlist.log_odds.max() - 4:
            break
        faults = _members(found, priors, shortlist, rows)
        best = faults[0][0]
        if best.relabelling is None:
            edited = Perturbations(circuit.edited(best.edits))
            its_fit = NoiseFamily(build_envelope(edited, noisy, seed), noisy).fit(observed)
        else:
            its_fit = family.fit(Observed(histogram[best.relabelling], observed.errors))
            back = np.argsort(best.relabelling)
            its_fit = replace(its_fit, probabilities=its_fit.probabilities[back])
        others = np.logaddexp.reduce(shortlist.log_odds[rows]) - shortlist.log_odds[rows[0]]
        explanation = Explanation(faults, shortlist.outputs[rows[0]], its_fit, 0.0)
        fitted.append((explanation, float(shortlist.log_priors[rows[0]] + others)))

    closest = min([fit, *(each.fit for each, _ in fitted)], key=lambda each: each.deviance)
    floor = min(closest.deviance, closest.shot_noise + np.sqrt(2 * closest.shot_noise))

    def cost(each: Fit) -> float:
        # Laplace's estimate, less a rebate for the wide priors, which was set on simulated runs.
        occam = each.flexibility - each.freedom / 2
        return float(observed.cost(each.deviance, floor)) + each.surprise + occam

    weighed = [replace(each, log_odds=prior + cost(fit) - cost(each.fit)) for each, prior in fitted]
    weighed.sort(key=lambda each: -each.log_odds)
    log_odds = float(np.logaddexp.reduce([each.log_odds for each in weighed], initial=-12.0))
    return Search(runs, family, observed, fit, tuple(weighed), log_odds, floor, removals)


def _locate(found: Sequence[Candidates], indices: Array) -> tuple[Array, Array]:
    starts = np.cumsum([0, *(len(each.priors) for each in found)])
    which = np.searchsorted(starts, indices, side="right") - 1
    return which, indices - starts[which]


def _shortlist(
    found: Sequence[Candidates], ideal: Floats, screen: Screen, observed: Observed
) -> _Shortlist:
    priors = np.concatenate([each.priors for each in found])
    moments = np.concatenate([each.moments for each in found], axis=1)
    unchanged = screen.score(ideal[None])
    grain = 2e-5 * (float(np.abs(moments).max(initial=0)) + 1e-9)
    changed = np.flatnonzero((np.abs(moments - unchanged) > grain).any(axis=0))
    # Faults with equal moments have the same output, and pool their priors.
    order = changed[np.argsort(moments[0, changed] + 0.618 * moments[1, changed], kind="stable")]
    gaps = np.abs(np.diff(moments[:, order], prepend=np.inf)).max(axis=0)
    starts = np.flatnonzero(gaps > grain)
    if not len(starts):
        return _Shortlist([], np.empty((0, len(ideal))), np.empty(0), np.empty(0))
    log_priors = np.log(np.add.reduceat(priors[order], starts))
    misfits = screen.misfit(moments[:, order[starts]])
    heat = observed.heat((misfits.min() - len(ideal)) / 4)
    best = np.argsort(misfits / (2 * heat) - log_priors)[:_SHORTLIST]
    ends = np.append(starts[1:], len(order))
    members = [order[starts[group] : ends[group]] for group in best]

    outputs = np.empty((len(best) + 1, len(ideal)), dtype=np.float32)
    outputs[-1] = ideal
    which, inner = _locate(found, order[starts[best]])
    for source in np.unique(which):
        outputs[:-1][which == source] = found[source].outputs(inner[which == source])
    deviances, noisy, level_costs = screen.deviances(outputs)
    closest = np.unravel_index(deviances.argmin(), deviances.shape)
    floor = min(float(deviances.min()), observed.shot_noise(noisy[closest]))
    costs = (observed.cost(deviances, floor) + level_costs).min(axis=0)
    log_odds = log_priors[best] + costs[-1] - costs[:-1]
    kept = np.flatnonzero(np.abs(outputs[:-1] - ideal).sum(axis=1) / 2 >= _LEAST_MOVE)
    return _Shortlist(
        [members[k] for k in kept], outputs[kept], log_priors[best][kept], log_odds[kept]
    )


def _clusters(shortlist: _Shortlist, ideal: Floats) -> list[Array]:
    """The best few groups of similar outputs, each led by its likeliest."""
    roots = np.sqrt(shortlist.outputs)
    left = np.argsort(-shortlist.log_odds)
    clusters: list[Array] = []
    while len(left) and len(clusters) < _FITTED:
        reach = 0.08 * (1 - roots[left[0]] @ np.sqrt(ideal)) + 1e-5
        similar = 1 - roots[left] @ roots[left[0]] <= reach
        similar[0] = True
        clusters.append(left[similar])
        left = left[~similar]
    return clusters


def _members(
    found: Sequence[Candidates], priors: Floats, shortlist: _Shortlist, rows: Array
) -> tuple[tuple[Fault, float], ...]:
    indices = np.concatenate([shortlist.members[row] for row in rows])
    likelihoods = np.exp(
        shortlist.log_odds[rows] - shortlist.log_priors[rows] - shortlist.log_odds[rows[0]]
    )
    weights = priors[indices] * likelihoods.repeat([len(shortlist.members[row]) for row in rows])
    order = np.argsort(-weights, kind="stable")
    # The fault that is fitted must be one that gives the leading output.
    leader = order[order < len(shortlist.members[rows[0]])][0]
    order = np.append(leader, order[order != leader][:40])
    which, inner = _locate(found, indices[order])
    return tuple(
        (found[source].fault(int(place)), float(weight))
        for source, place, weight in zip(which, inner, weights[order] / weights.sum(), strict=True)
    )
