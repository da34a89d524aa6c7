"""Faults of order: bits read in another order or inverted, and angles bound to the wrong gates."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import combinations, islice, permutations

import numpy as np

from qverdict.arrays import Array, Floats
from qverdict.circuit.program import Op, Program
from qverdict.inference.narrow.faults import (
    SHARES,
    Candidates,
    Fault,
    is_standard,
    listed,
    name_op,
    standard_matrix,
)
from qverdict.inference.narrow.screen import Screen
from qverdict.simulation.deferral import Edit
from qverdict.simulation.perturbation import Perturbations

_MOST_ANGLES = 3000  # Each order rebuilds the gates that it moves.
_Order = tuple[int, ...]  # For each output bit, the position at which it is reported.


def bit_faults(
    program: Program, ideal: Floats, registers: Sequence[Sequence[int]], screen: Screen, wide: bool
) -> Candidates:
    """Reversed, permuted or inverted bits.

    Args:
        program: The circuit.
        ideal: Its output.
        registers: The classical bits of each of its registers.
        screen: The scoring.
        wide: Whether to search all permutations, besides the reversals and single exchanges.
    """
    width = len(program.outputs)
    same = tuple(range(width))
    groups = [
        [program.outputs.index(b) for b in bits if b in program.outputs] for bits in registers
    ]
    if sorted(bit for group in groups for bit in group) != list(same):
        groups = [list(same)]
    share, other = SHARES["bit_order"], SHARES["measurement_map"]
    tried: dict[_Order, tuple[float, str, str]] = {same: (0.1 * other, "", "")}

    def consider(
        order: _Order, prior: float, kind: str = "measurement_map", change: str = ""
    ) -> None:
        tried.setdefault(order, (prior, kind, change))

    consider(same[::-1], 0.8 * share, "bit_order", "the bits are reversed")
    inside = {a: b for group in groups for a, b in zip(group, group[::-1], strict=True)}
    consider(
        tuple(inside[b] for b in same),
        0.1 * share,
        "bit_order",
        "each register's bits are reversed",
    )
    consider(
        tuple(width - 1 - inside[b] for b in same),
        0.1 * share,
        "bit_order",
        "the registers are in reverse order",
    )
    by_qubit = np.argsort(np.argsort([program.ops[p].qubits[0] for p in program.readouts]))
    consider(tuple(by_qubit.tolist()), 0.15 * other)
    for order in _exchanges(same):
        consider(order, 0.4 * other / math.comb(width, 2))
    for shift in range(1, width):
        consider(same[shift:] + same[:shift], 0.1 * other / width)
    rare = 0.25 * other / math.factorial(width)
    if wide and width <= 5:
        for order in permutations(same):
            consider(order, rare)
    elif wide:
        for order in _climb(list(tried), ideal, screen):
            consider(order, rare)

    orders = list(tried)
    relabellings = _relabellings(orders)
    relabellings[0] = relabellings[0][::-1]  # The unpermuted slot holds the inversion of all bits.
    outputs = _relabelled(ideal, relabellings)

    def fault(chosen: int) -> Fault:
        order = orders[chosen]
        _, kind, change = tried[order]
        moved = [bit for bit in same if order[bit] != bit]
        if not moved:
            kind, change = "measurement_map", "every bit is inverted"
        elif not change:
            moves = [
                f"{program.outputs[bit]} as bit {program.outputs[order[bit]]}" for bit in moved
            ]
            change = f"you read classical bit {listed(moves)}"
        qubits = tuple(dict.fromkeys(program.ops[program.readouts[bit]].qubits[0] for bit in moved))
        return Fault(kind, change, qubits, None, relabelling=relabellings[chosen])

    priors = np.array([prior for prior, _, _ in tried.values()])
    return Candidates(priors, screen.score(outputs), lambda chosen: outputs[chosen], fault)


def _exchanges(order: _Order) -> Iterator[_Order]:
    for first, second in combinations(range(len(order)), 2):
        changed = list(order)
        changed[first], changed[second] = order[second], order[first]
        yield tuple(changed)


def _climb(orders: list[_Order], ideal: Floats, screen: Screen) -> Iterator[_Order]:
    """Ever better permutations, each one exchange from the last."""
    least = np.inf
    for _ in orders[0]:
        misfits = screen.misfit(screen.score(_relabelled(ideal, _relabellings(orders))))
        if misfits.min() >= least - 1:
            return
        least, best = misfits.min(), orders[misfits.argmin()]
        yield best
        orders = list(_exchanges(best))


def _relabellings(orders: Sequence[_Order]) -> Array:
    width = len(orders[0])
    bits = np.arange(2**width) >> np.arange(width)[:, None] & 1
    return np.asarray((2.0 ** np.array(orders) @ bits).astype(np.intp))


def _relabelled(ideal: Floats, relabellings: Array) -> Floats:
    outputs = np.empty(relabellings.shape, dtype=np.float32)
    np.put_along_axis(outputs, relabellings, ideal[None], axis=1)
    return outputs


def parameter_faults(
    runs: Perturbations, program: Program, screen: Screen, routed: bool, limit: int
) -> Candidates:
    """Angles bound in another order. Gates with equal angles are taken to share a parameter.

    Args:
        runs: The circuit.
        program: Its operations.
        screen: The scoring.
        routed: The circuit is compiled, so its multiples of pi / 2 are the compiler's own.
        limit: The most orders to simulate.
    """
    users: dict[float, list[tuple[int, Op]]] = {}
    for number, gate in enumerate(runs.circuit.gates):
        op = gate.op
        if not (op and len(op.params) == 1 and gate.holds is None and is_standard(op)):
            continue
        if not routed or abs(math.remainder(op.params[0], math.pi / 2)) > 1e-6:
            users.setdefault(op.params[0], []).append((number, op))
    if sum(map(len, users.values())) > _MOST_ANGLES:
        users = {}
    values = list(users)
    count, share = len(values), SHARES["parameter_order"]
    same = list(range(count))
    wholesale = {
        "in reverse order": same[::-1],
        "in alphabetical order of their numbers (10 before 2)": sorted(same, key=str),
        "as if they were listed in alphabetical order (10 before 2)": np.argsort(
            sorted(same, key=str)
        ).tolist(),
        "one place later": same[-1:] + same[:-1],
        "one place earlier": same[1:] + same[:1],
        "with each pair exchanged": [i ^ 1 if i ^ 1 < count else i for i in same],
        "with alternate ones first": same[::2] + same[1::2],
        "with their two halves interleaved": np.argsort(same[::2] + same[1::2]).tolist(),
    }
    trials = [
        ({i: j for i, j in enumerate(order) if i != j}, 0.05 * share, f"the angles are bound {how}")
        for how, order in wholesale.items()
        if order != same and count > 2
    ]
    pairs = ((first, first + gap) for gap in range(1, count) for first in range(count - gap))
    for first, second in islice(pairs, limit):
        trials.append(({first: second, second: first}, 0.6 * share / math.comb(count, 2), ""))

    def edits(moves: dict[int, int]) -> tuple[Edit, ...]:
        found = [
            Edit(number, op.qubits, standard_matrix(op.name, (values[new],)) @ op.matrix.conj().T)
            for old, new in moves.items()
            for number, op in users[values[old]]
            if op.matrix is not None
        ]
        return tuple(sorted(found, key=lambda edit: edit.after))

    outputs = runs.probabilities([edits(moves) for moves, _, _ in trials])

    def fault(chosen: int) -> Fault:
        moves, _, change = trials[chosen]
        firsts = [users[values[old]][0][1] for old in moves]
        if not change:
            change = (
                f"the angles of {listed([name_op(program, op) for op in firsts])} are exchanged"
            )
            if any(len(users[values[old]]) > 1 for old in moves):
                change += ", wherever those values occur"
        qubits = tuple(dict.fromkeys(qubit for op in firsts for qubit in op.qubits))
        return Fault("parameter_order", change, qubits, firsts[0].source, edits(moves))

    priors = np.array([prior for _, prior, _ in trials])
    return Candidates(priors, screen.score(outputs), lambda chosen: outputs[chosen], fault)
