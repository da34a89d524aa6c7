"""Choosing the likelihood for a run's counts."""

from __future__ import annotations

from qverdict.faults.outline import Outline
from qverdict.inference.likelihoods.base import RunLikelihood
from qverdict.inference.likelihoods.histogram import Histogram
from qverdict.inputs.model import Counts, Expected


def likelihood_of(
    outline: Outline, counts: Counts, expected: Expected | None, seed: int
) -> RunLikelihood | None:
    """The likelihood that says most, or `None` if nothing can be predicted.

    `expected` stands in for the circuit's ideal output where that is out of reach.
    """
    if found := Histogram.of(outline, counts, seed):
        return found
    from qverdict.inference.likelihoods.cross_entropy import CrossEntropy
    from qverdict.inference.likelihoods.paulis.answers import answer_predictor
    from qverdict.inference.likelihoods.paulis.parities import Parities
    from qverdict.simulation.wide.network import build_network
    from qverdict.simulation.wide.predictors import choose_predictor

    program, network = outline.program, build_network(outline.program)
    own = Parities.of(outline, choose_predictor(network), counts, seed) if network.clbits else None
    predicted = own.predicted_bits if own else 0
    if predicted < len(program.outputs) and (stated := answer_predictor(program, expected)):
        other = Parities.of(outline, stated, counts, seed)
        if other and other.predicted_bits > predicted:
            return other
    return own and (CrossEntropy.instead_of(own, counts) or own)
