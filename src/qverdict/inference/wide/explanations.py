"""The search for a single changed gate that explains a run."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from qverdict.inference.wide.answers import AnswerPredictor
from qverdict.inference.wide.edits import Edit, Editor, Trial
from qverdict.inference.wide.envelope import Envelope
from qverdict.inference.wide.hardware import DEVIANT, size_penalty
from qverdict.simulation.wide.bitsets import members
from qverdict.simulation.wide.network import RECORD, Network
from qverdict.simulation.wide.paths import share
from qverdict.simulation.wide.stabilizers import StabilizerPredictor

# In the predictors' nominal seconds.
SEARCH_SECONDS = 6.0
_MAX_SEGMENTS = 80
_PAIRED_SEGMENTS = 10
# Explanations this far behind the best, in log odds, are not worth reporting.
NEARLY_AS_GOOD = 3.0


class Explanation(NamedTuple):
    """A supposed bug, and the account of the run that it gives.

    Attributes:
        kind: The kind of finding.
        detail: The edit, or the bug in words.
        qubits: The program qubits that it touches.
        cost: Minus the log of its prior odds.
        gain: Its log odds against the account that it started from.
        envelope: That account with the bug.
    """

    kind: str
    detail: Edit | str
    qubits: tuple[int, ...]
    cost: float
    gain: float
    envelope: Envelope


def gate_faults(envelope: Envelope) -> list[Explanation]:
    """The single edits that best explain the deviant parities, best first."""
    evidence = envelope.evidence
    if isinstance(evidence.predictor, AnswerPredictor):
        return list(_other_answer(envelope))
    respond = evidence.predictor.responder(evidence.strings, evidence.paths)
    penalty, spent = size_penalty(evidence), 0.0
    found: list[Explanation] = []
    best = -NEARLY_AS_GOOD

    def attempt(trials: Iterator[Trial]) -> None:
        nonlocal spent, best
        for segments, edits, gates in trials:
            if spent > SEARCH_SECONDS:
                return
            values, seconds = respond(segments, gates)
            spent += seconds
            values = np.where(np.isnan(values), envelope.ideal, values)
            moves = np.abs(values - envelope.ideal)
            rows = np.flatnonzero(moves.max(axis=0) > 0.01)
            fits = envelope.fit(rows, ideal=values[:, rows]) - envelope.fits[rows]
            costs = np.array([edit.cost for edit in edits]) + penalty
            gains = np.where(moves.max(axis=1) > 0.1, fits.sum(axis=1) - costs, -np.inf)
            best = max(best, gains.max())
            for index in np.argsort(-gains, kind="stable")[:4]:
                if gains[index] > best - NEARLY_AS_GOOD:
                    edit, account = edits[index], replace(envelope, ideal=values[index].copy())
                    odds = float(costs[index]), float(gains[index])
                    found.append(Explanation("gate_fault", edit, edit.qubits, *odds, account))

    network, editor = evidence.network, Editor(evidence.network)
    ranked = _suspicious_segments(envelope)
    joints = _joints_beside(network)
    done: set[int] = set()
    for segment in ranked[:_MAX_SEGMENTS]:
        if spent > 0.7 * SEARCH_SECONDS:
            break
        attempt(editor.within(segment))
        for joint in sorted(set(joints.get(segment, ())) - done):
            done.add(joint)
            attempt(editor.at_joint(joint))
    leader = max(found, key=lambda each: each.gain).envelope if found else envelope
    if leader is envelope or (np.abs(leader.deviations) > DEVIANT + 0.5).any():
        # What the best local edit leaves unexplained shows where a second qubit may come in.
        first = _spread(network, ranked)
        others = [network.steps[s].qubit for s in _spread(network, _suspicious_segments(leader))]
        others = list(dict.fromkeys([*others[:4], *(network.steps[s].qubit for s in first[:4])]))
        for segment in first:
            for other in dict.fromkeys([*others, *_nearby(envelope, network.steps[segment].qubit)]):
                attempt(editor.between(segment, other))
                for joint in joints.get(segment, ()):
                    attempt(editor.retargeted(joint, other))
    found.sort(key=lambda each: -each.gain)
    return [each for each in found if each.gain > best - NEARLY_AS_GOOD]


def _suspicious_segments(envelope: Envelope) -> list[int]:
    """Segments, first those that the deviant parities pass and the healthy ones avoid."""
    evidence = envelope.evidence
    squares = envelope.deviations**2
    blame = 4 * np.log1p(np.maximum(squares - 4, 0) / 7) * evidence.weights
    spared = np.clip(envelope.fits - envelope.fit(ideal=0 * envelope.ideal), 0, 6) * (squares < 4)
    exact = isinstance(evidence.predictor, StabilizerPredictor)
    merit = (blame - (0.5 if exact else 0.15) * spared).astype(np.float32)
    steps = evidence.network.steps
    segments = [s for s in evidence.network.segments if steps[s].qubit != RECORD]
    after = evidence.paths.after
    by_pauli = np.array([(share(after == pauli) @ merit)[segments] for pauli in (1, 2, 3)])
    if exact:
        scores = np.maximum(by_pauli, 0).sum(axis=0)
    else:
        # Paths thin out towards the start, so compare the pattern rather than the total.
        present = share(after != 0)[segments]
        scores = by_pauli.sum(axis=0) / np.sqrt(present**2 @ evidence.weights + 0.05)
    scores += 1e-3 * (share(after != 0) @ blame)[segments]
    order = np.argsort(-scores, kind="stable")
    return [segments[index] for index in order if scores[index] > 0]


def _spread(network: Network, ranked: list[int]) -> list[int]:
    """The first few segments, with at most three from any one qubit."""
    chosen: list[int] = []
    for segment in ranked:
        if sum(network.steps[s].qubit == network.steps[segment].qubit for s in chosen) < 3:
            chosen.append(segment)
        if len(chosen) == _PAIRED_SEGMENTS:
            break
    return chosen


def _nearby(envelope: Envelope, qubit: int) -> list[int]:
    """The qubits next to one by number or on the device, and those in a deviant parity with it."""
    evidence = envelope.evidence
    places, read = evidence.noisy.places, evidence.network.output_qubits
    found = [other for other in (qubit - 1, qubit + 1) if 0 <= other < len(places)]
    for ends in evidence.noisy.device.couplers:
        if places[qubit] in ends:
            found += [places.index(end) for end in ends if end in places]
    for row in np.argsort(-np.abs(envelope.deviations), kind="stable")[:6]:
        if qubit in (own := [read[k] for k in members(evidence.parities[row])]):
            found += own[:4]
    return found


def _joints_beside(network: Network) -> dict[int, list[int]]:
    beside: dict[int, list[int]] = {}
    for index, step in enumerate(network.steps):
        for offset, segment in enumerate(step.inputs):
            beside.setdefault(segment, []).append(index)
            beside.setdefault(index + 1 + offset, []).append(index)
    return beside


def _other_answer(envelope: Envelope) -> Iterator[Explanation]:
    """The run has a clear answer of its own, with some parities of the stated one inverted."""
    gains = envelope.fit(ideal=-envelope.ideal) - envelope.fits
    flipped = (gains > 1) & (envelope.observed * envelope.ideal < 0)
    if flipped.any():
        evidence = envelope.evidence
        rows = np.argsort(-gains * flipped, kind="stable")[: flipped.sum()]
        read = evidence.network.output_qubits
        qubits = tuple(dict.fromkeys(read[k] for r in rows for k in members(evidence.parities[r])))
        names = ", ".join(evidence.label(row) for row in rows[:4])
        text = f"they invert {len(rows)} of the expected answer's parities ({names})"
        cost = 7.0 + 0.5 * float(evidence.weights[flipped].sum())
        account = replace(envelope, ideal=np.where(flipped, -envelope.ideal, envelope.ideal))
        gain = float(gains[flipped].sum()) - cost
        yield Explanation("logic_mismatch", text, qubits[:3], cost, gain, account)
