"""The likeliest outcomes of a wide circuit without noise."""

from __future__ import annotations

import heapq

import numpy as np

from qverdict.circuit.program import Program
from qverdict.simulation.wide.bitsets import mask_of, members
from qverdict.simulation.wide.network import build_network
from qverdict.simulation.wide.predictors import choose_predictor
from qverdict.simulation.wide.stabilizers import StabilizerPredictor
from qverdict.simulation.wide.states import StatePredictor

MAX_OUTCOMES = 1024


def likeliest_outcomes(program: Program, limit: int = MAX_OUTCOMES) -> dict[int, float] | None:
    """Up to `limit` outcomes with their exact probabilities, likeliest first.

    Bit `k` of an outcome is `program.outputs[k]`. The probabilities add up to 1 only where there
    are no other outcomes. `None` means that the circuit is out of reach, or that it is Clifford
    with more than `limit` equally likely outcomes.
    """
    network = build_network(program)
    if not network.clbits:
        return None
    return outcomes_of(choose_predictor(network), limit)


def outcomes_of(
    predictor: StabilizerPredictor | StatePredictor, limit: int
) -> dict[int, float] | None:
    """`likeliest_outcomes`, from a predictor that exists already."""
    network = predictor.network
    if network.clbits != network.program.outputs:
        return None
    if isinstance(predictor, StabilizerPredictor):
        found = predictor.outcomes(limit)
        return None if found is None else dict.fromkeys(sorted(found), 1 / len(found))
    if sum(len(block.columns) for block in predictor.blocks) < len(network.clbits):
        return predictor.chain_outcomes(limit)
    best = [(1.0, 0)]
    for columns, probabilities, _ in predictor.blocks:
        top = np.argpartition(-probabilities, min(limit, len(probabilities)) - 1)[:limit]
        own = sorted(
            (
                (float(probabilities[index]), mask_of(columns[k] for k in members(int(index))))
                for index in top[probabilities[top] > 1e-9 * probabilities.max()]
            ),
            reverse=True,
        )
        # The pair of ranks (i, j) is beaten by at least (i + 1)(j + 1) - 1 other pairs.
        pairs = (
            (p * q, outcome | part)
            for rank, (p, outcome) in enumerate(best)
            for q, part in own[: limit // (rank + 1)]
        )
        best = heapq.nlargest(limit, pairs)
    return {outcome: probability for probability, outcome in best}
