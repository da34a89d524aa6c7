"""An intent as a likelihood without noise, so that the search for faults finds repairs.

A circuit that misses by a loss `L` is taken to have an unknown scale of error, which makes its log
likelihood a multiple of `-log L`. Edits that meet the intent tie, and their priors rank them.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from qverdict.arrays import Array, Floats, Ints
from qverdict.faults.fault import Fault, FaultBatch, LocalFaults, priors_of
from qverdict.faults.outline import Outline
from qverdict.inference.search import Screened
from qverdict.intent.goals import Goal
from qverdict.intent.outputs import ideal_output, moments, qubit_output
from qverdict.intent.result import OutOfReachError
from qverdict.intent.rewriting import defer as as_gates
from qverdict.intent.trials import DenseTrials, SerialTrials, Trials, WideTrials
from qverdict.simulation.contraction import TooLargeError

EXACT = 4e-6  # A loss that is only rounding, and well within the check's tolerance.
_SHARPNESS = 8.0
_BATCH_SHARE = 0.25  # Of the time that is left.
_MOST_FAULTS = 12_000
_FREQUENCIES = np.linspace(40, 160, 7)


@dataclass
class Budget:
    """The limits of one round of a search.

    Attributes:
        seconds: The nominal time that is left.
        allowed: Which faults may be tried.
        wrong: Circuit qubits that are known to end wrongly.
        least: The prior below which a fault no longer matters, as a likelier one meets the intent.
    """

    seconds: float
    allowed: Callable[[Fault, Outline], bool]
    wrong: Collection[int] = ()
    least: float = 0.0


class IntentLikelihood:
    """How near one circuit comes to its goals.

    Raises:
        OutOfReachError: The circuit cannot be simulated many times.
    """

    def __init__(
        self, outline: Outline, goals: Sequence[Goal], budget: Budget, dense: bool
    ) -> None:
        self.outline, self.dense = outline, dense
        self._granted, self._budget = budget, replace(budget)
        kinds = [DenseTrials if dense else SerialTrials if g.direct else WideTrials for g in goals]
        self.trials: list[Trials] = [
            kind(outline.program, goal) for kind, goal in zip(kinds, goals, strict=True)
        ]
        self.misfit = self.headroom = float(
            sum(_misfit(each.goal, np.array(each.loss)) for each in self.trials)
        )

    @property
    def loss(self) -> float:
        """The sum of the goals' losses."""
        return sum(each.loss for each in self.trials)

    @property
    def capacity(self) -> int:
        """About how many faults on several qubits there is the time for, or worth listing."""
        affordable = self._budget.seconds / sum(each.cost([]) for each in self.trials)
        return int(np.clip(affordable * (0.5 if self.dense else 3), 200, _MOST_FAULTS))

    def spend(self, faults: int) -> bool:
        """Charge the budget for some faults on several gates, and say whether any time is left."""
        self._budget.seconds -= faults * sum(each.cost([]) for each in self.trials)
        return self._budget.seconds > 0

    def suspects(self) -> Floats:
        """For each place, the log of a weight: a fault must be able to reach all that is wrong."""
        return np.asarray(self._suspicion[self.outline.places])

    def screen(self, batch: FaultBatch) -> Screened:
        """Score the likeliest faults of a batch that there is the time for."""
        priors, budget = priors_of(batch), self._budget
        cost = sum(each.cost(batch) for each in self.trials)
        odds = priors * np.exp(self._weights(batch))
        rows = np.argsort(-odds, kind="stable")[: np.count_nonzero(priors > budget.least)]
        rows = rows[priors[rows] > budget.least]
        if not isinstance(batch, LocalFaults):
            rows = rows[[budget.allowed(batch[row], self.outline) for row in rows]]
        rows = rows[: max(int(_BATCH_SHARE * budget.seconds / cost), 6)]
        misfits = np.full(len(priors), np.nan)
        for some in np.array_split(rows, 1 if self.dense else len(rows) // 16 + 1):
            if len(some := some[priors[some] > budget.least]):
                misfits[some] = sum(_misfit(t.goal, t.losses(batch, some)) for t in self.trials)
                budget.seconds -= cost * len(some)
                met = priors[some][misfits[some] < 0.01].max(initial=0.0)
                budget.least = max(budget.least, met / (300 if self.dense else 3))
        gains = self.misfit - misfits

        def effects(chosen: Ints) -> Floats:
            # Faults that leave the same misfit, to three digits, all but surely act alike.
            phases = np.nan_to_num(misfits[chosen, None]) * _FREQUENCIES
            return np.hstack([np.cos(phases), np.sin(phases)])

        return Screened(np.where(np.abs(gains) > 1e-2, gains, -np.inf), effects)

    def edited(self, fault: Fault, effect: Floats | None = None) -> IntentLikelihood | None:
        """The same goals for the circuit with this edit."""
        outline = Outline(self.outline.circuit, fault.apply(self.outline.program))
        goals = [each.goal for each in self.trials]
        try:
            return IntentLikelihood(outline, goals, self._granted, self.dense)
        except OutOfReachError:
            return None

    def gain_over(self, other: IntentLikelihood) -> float:
        """The log of the ratio of the two likelihoods."""
        return other.misfit - self.misfit

    def _weights(self, batch: FaultBatch) -> Floats:
        table, ops = self._suspicion, self.outline.program.ops
        if isinstance(batch, LocalFaults):
            best = table[batch.positions[:, None], batch.qubits].max(axis=1)
            return np.asarray(best.repeat(batch.priors.shape[1]))
        weights = np.zeros(len(batch))
        for row, fault in enumerate(batch if table.any() else ()):
            if (
                len(parts := fault.group.parts) == 1 == len(parts[0])
                and "{place}" not in fault.operation.words
            ):
                weights[row] = table[parts[0][0], list(ops[parts[0][0]].qubits)].max()
        return weights

    @cached_property
    def _suspicion(self) -> Floats:
        """Log weights by position and qubit. They matter only where not all can be tried."""
        program = self.outline.program
        table = np.zeros((len(program.ops) + 1, program.width))
        if program.width <= 9 or not (wrong := self._wrong_pairs()):
            return table
        ends, apart = wrong
        reach = np.zeros((program.width, len(ends)), bool)
        reach[ends, np.arange(len(ends))] = True

        def score(reached: Array) -> float:
            return float(-12 * (~reached @ apart @ ~reached) / apart.sum() - 0.7 * reached.sum())

        table[-1] = [score(each) for each in reach]
        for at in range(len(program.ops) - 1, -1, -1):
            table[at], op = table[at + 1], program.ops[at]
            if op.matrix is not None and op.qubits[1:]:
                reach[list(op.qubits)] = reach[list(op.qubits)].any(axis=0)
                table[at, list(op.qubits)] = score(reach[op.qubits[0]])
        table -= table.max()
        return np.asarray(np.maximum(table, -6) + 0.01 * table)

    def _wrong_pairs(self) -> tuple[list[int], Floats] | None:
        """Qubits that are read, and for each two whether their joint statistics are wrong."""
        program = self.outline.program
        goal = max(self.trials, key=lambda each: each.loss).goal
        if goal.moments is None:
            ends = [k for k, qubit in enumerate(program.qubits) if qubit in self._budget.wrong]
            return (ends, np.eye(len(ends))) if ends else None
        read = dict(zip(program.outputs, program.readouts, strict=True))
        if goal.measured:
            if not read.keys() >= set(goal.read):
                return None
            ends = [program.ops[read[bit]].qubits[0] for bit in goal.read]
        else:
            ends = [program.qubits.index(qubit) for qubit in goal.read]
        try:
            output = (
                ideal_output(program, goal.read)
                if goal.measured
                else qubit_output(as_gates(program), goal.read)
            )
        except (OutOfReachError, TooLargeError):
            return None
        apart = np.abs(moments(output, 0) - goal.moments()) > (0.03 if len(ends) > 14 else 1e-3)
        return (ends, apart.astype(float)) if apart.any() else None


def _misfit(goal: Goal, losses: Floats) -> Floats:
    if not goal.loose:
        return np.asarray(_SHARPNESS * np.log(np.maximum(losses / EXACT, 1)))
    # Answers are met from about one half, and are more likely meant to be certain.
    graded = -6 * np.log(np.maximum(1 - losses, 1e-3)) + 3.6 + 25 * (losses > 0.48)
    return np.where(losses <= 5 * EXACT, 0.0, graded)
