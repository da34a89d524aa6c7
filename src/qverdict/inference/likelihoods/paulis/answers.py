"""Ideal parities from a stated answer, for circuits that nothing can simulate."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from qverdict.arrays import Bits, Floats
from qverdict.circuit.program import Program
from qverdict.inputs.model import Expected, ExpectedAnswers, ExpectedDistribution
from qverdict.simulation.wide.bitsets import Span, mask_of, members, to_masks
from qverdict.simulation.wide.network import Network, build_network
from qverdict.simulation.wide.paths import Paths, trace


class AnswerPredictor:
    """Takes the circuit to give the outcomes that the user expects.

    Attributes:
        checks: The parities whose values follow from those outcomes.
    """

    route = "known answer"

    def __init__(self, network: Network, expected: ExpectedAnswers | ExpectedDistribution) -> None:
        self.network = network
        stated = {clbit: index for index, clbit in enumerate(expected.clbits)}
        columns = [k for k, clbit in enumerate(network.clbits) if clbit in stated]
        self._wires = [network.output_wires[k] for k in columns]
        self._bits = expected.bits[:, [stated[network.clbits[k]] for k in columns]]
        if isinstance(expected, ExpectedDistribution):
            self._shares = expected.probabilities / expected.probabilities.sum()
        else:
            self._shares = np.full(len(self._bits), 1 / len(self._bits))
        alike: dict[int, list[int]] = {}
        for column, pattern in zip(columns, to_masks((self._bits ^ self._bits[0]).T), strict=True):
            alike.setdefault(pattern, []).append(column)
        self.checks = [1 << column for column in alike.pop(0, [])]
        self.checks += [mask_of(pair) for group in alike.values() for pair in pairwise(group)]
        leaders = [group[0] for group in alike.values()]
        self.checks += [mask_of(leaders[k] for k in members(r)) for r in Span(alike).relations]
        if isinstance(expected, ExpectedDistribution):
            self.checks += [1 << column for group in alike.values() for column in group]

    def values(self, strings: Bits) -> tuple[Floats, Floats]:
        """Each parity's value, and a bound on its error (zero)."""
        chosen = (strings[:, self._wires] != 0).astype(np.float32)
        return (1 - 2 * (chosen @ self._bits.T % 2)) @ self._shares, np.zeros(len(strings))

    def paths(self, strings: Bits, seed: int = 0) -> Paths:
        """Sampled paths of the parities back through the circuit."""
        return trace(self.network, strings, seed=seed)


def answer_predictor(program: Program, expected: Expected | None) -> AnswerPredictor | None:
    """A predictor, if the intent lists outcomes."""
    if not isinstance(expected, ExpectedAnswers | ExpectedDistribution):
        return None
    # The network only says how much noise each bit meets, so every branch is taken to run.
    ops = tuple(
        op._replace(name="barrier" if op.name == "latch" else op.name, conditions=())
        for op in program.ops
    )
    return AnswerPredictor(build_network(Program(ops, program.qubits, program.outputs)), expected)
