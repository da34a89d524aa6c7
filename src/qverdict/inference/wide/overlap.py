"""Linear cross-entropy, for outputs so scrambled that no single parity carries much signal."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from qverdict.arrays import Complexes, Floats, Ints
from qverdict.devices.channels import PAULIS
from qverdict.inference.case import Case
from qverdict.inference.depth import too_deep
from qverdict.inference.wide import findings as say
from qverdict.inference.wide.edits import Edit, Editor
from qverdict.inference.wide.envelope import Envelope
from qverdict.inference.wide.orders import bit_orders
from qverdict.results import Diagnosis, Finding, Verdict
from qverdict.simulation.wide.network import RECORD
from qverdict.simulation.wide.states import Block, StatePredictor

# In the predictor's nominal seconds.
SEARCH_SECONDS = 15.0
# A fault must raise the overlap by the first factor to be a bug; the second leaves doubt.
BUG_FACTOR, DOUBT_FACTOR = 1.6, 1.25
# Distributions with less contrast are flat, and those with more are judged by their parities.
_CONTRASTS = 0.01, 8.0
_LEAST_BITS = 6
_JOINTS_IN_FULL = 6
_LARGEST_COHERENT_ANGLE = 0.9


class Overlap(NamedTuple):
    """The share of an ideal distribution in the counts: 1 without noise, 0 if they are uniform.

    Attributes:
        value: That share.
        stderr: Its standard error.
        contrast: The distribution's squared distance from uniform; about 1 for a random circuit.
    """

    value: float
    stderr: float
    contrast: float

    @classmethod
    def of(cls, probabilities: Floats, outcomes: Ints, weights: Ints) -> Overlap:
        """The overlap with outcomes that occurred `weights` times."""
        size = len(probabilities)
        contrast = max(size * float(probabilities @ probabilities) - 1, 1e-9)
        scores = (size * probabilities[outcomes] - 1.0) / contrast
        mean = np.average(scores, weights=weights)
        variance = max(np.average((scores - mean) ** 2, weights=weights), 1 / contrast)
        return cls(float(mean), float(np.sqrt(variance / weights.sum())), contrast)

    def factor_over(self, other: Overlap) -> float:
        """How many times better this distribution correlates with the counts, at the least."""
        ours, theirs = (each.value * each.contrast**0.5 for each in (self, other))
        margin = 4 * self.stderr * self.contrast**0.5
        return float((ours - margin) / max(theirs, margin / 4))


def judge_overlap(envelope: Envelope, case: Case) -> Diagnosis | None:
    """A verdict from the whole distribution, if that is known and scrambled."""
    evidence = envelope.evidence
    predictor = evidence.predictor
    if not isinstance(predictor, StatePredictor) or not predictor.blocks:
        return None
    block = predictor.blocks[-1]
    if len(block.columns) < max(len(evidence.network.clbits) / 2, _LEAST_BITS):
        return None
    found = Overlap.of(block.probabilities, *_outcomes(block, case, evidence.tally.source))
    if not _CONTRASTS[0] < found.contrast < _CONTRASTS[1]:
        return None
    predicted = float(np.exp(-case.noisy.budget.total))
    features = {"overlap": found.value, "predicted_overlap": predicted}

    def verdict(kind: Verdict, p_noise: float, summary: str, *findings: Finding) -> Diagnosis:
        return Diagnosis(kind, p_noise, summary, features, findings=findings)

    for kind, words, source in bit_orders(evidence.network, case.circuit, case.counts):
        other = Overlap.of(block.probabilities, *_outcomes(block, case, source))
        if other.factor_over(found) > 2 * BUG_FACTOR and other.value > 0.02:
            summary = f"The counts match once {words}."
            finding = Finding(kind, f"{summary} {say.ADVICE[kind]}")
            return verdict(Verdict.SOFTWARE_BUG, 0.02, summary, finding)
    summary = (
        f"The counts keep {max(found.value, 0):.1%} of the ideal distribution, where the "
        f"calibration predicts {predicted:.1%}."
    )
    if max(found.value, predicted**2) < max(5 * found.stderr, 0.02):
        return verdict(Verdict.UNCERTAIN, 0.5, summary, too_deep(case.noisy.budget, predicted))
    doubt = Finding("unexplained", f"{summary} {say.ELSEWHERE}")
    tried = _faults(predictor, block, *_outcomes(block, case, evidence.tally.source))
    faults = sorted(((new.factor_over(found), edit) for new, edit in tried), key=lambda f: -f[0])
    if faults and faults[0][0] > DOUBT_FACTOR:
        best = faults[0][0]
        ranked = [(edit, 20 * np.log(size / best)) for size, edit in faults if size > 0.9 * best]
        findings = say.gate_findings(ranked, case.program)
        steady = np.median(Envelope.start(evidence).angles) < _LARGEST_COHERENT_ANGLE
        if best > BUG_FACTOR and steady and not any(each.suspect for each in case.noisy.noise):
            return verdict(Verdict.SOFTWARE_BUG, 0.1, say.headline(findings[0]), *findings)
        return verdict(Verdict.UNCERTAIN, 0.5, summary, *findings, doubt)
    if found.value < max(5 * found.stderr, 0.7 * predicted ** (2.5 if faults else 2)):
        return verdict(Verdict.UNCERTAIN, 0.5, summary, doubt)
    text = "A fault that keeps most of the ideal distribution would pass for noise here."
    return verdict(Verdict.HARDWARE_NOISE, 0.8, summary, Finding("blind_spot", text))


def _outcomes(block: Block, case: Case, source: Ints) -> tuple[Ints, Ints]:
    bits = case.counts.bits[:, source[block.columns]]
    return bits @ (1 << np.arange(len(block.columns))), case.counts.weights


def _faults(
    predictor: StatePredictor, block: Block, outcomes: Ints, weights: Ints
) -> Iterator[tuple[Overlap, Edit]]:
    """The best edit of each segment, and edits of the joints; none if past the budget.

    A one-qubit gate is a sum of four Paulis, so four states rank all the edits of a segment.
    """
    network = predictor.network
    if predictor.whole_seconds(4) * len(network.steps) > SEARCH_SECONDS:
        return
    editor, size = Editor(network), len(block.probabilities)

    def overlap(state: Complexes) -> Overlap:
        return Overlap.of((np.abs(state) ** 2).sum(axis=0), outcomes, weights)

    merit = np.zeros(len(network.steps))
    for index in network.segments:
        if network.steps[index].qubit != RECORD:
            ((segments, edits, gates),) = editor.within(index)
            states = predictor.amplitudes(block, segments, PAULIS)
            seen = (states[:, :, outcomes] * np.sqrt(weights)).reshape(4, -1)
            terms = np.einsum("pij,fji->fp", PAULIS, gates) / 2
            sums = np.einsum("fp,pq,fq->f", terms.conj(), seen.conj() @ seen.T, terms).real
            costs = np.array([edit.cost for edit in edits])
            best = int(np.argmax(sums * size / weights.sum() - 1e-3 * costs))
            merit[index] = sums[best]
            yield overlap(np.tensordot(terms[best], states, 1)), edits[best]
    # A wrong joint is partly mended by some gate beside it.
    joints = {
        index: merit[[*step.inputs, index + 1, index + 2]].max()
        for index, step in enumerate(network.steps)
        if step.inputs
    }
    for rank, joint in enumerate(sorted(joints, key=lambda index: -joints[index])):
        for segments, edits, gates in editor.at_joint(joint):
            tried = gates if rank < _JOINTS_IN_FULL else gates[:1]
            states = predictor.amplitudes(block, segments, tried)
            yield from zip(map(overlap, states), edits, strict=False)
