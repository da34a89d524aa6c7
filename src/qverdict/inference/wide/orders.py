"""Explanations by order: bits reported in other places, and angles bound to other gates."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np
from qiskit import QuantumCircuit

from qverdict.arrays import Floats, Ints
from qverdict.circuit.program import Program
from qverdict.inference.narrow.faults import standard_matrix
from qverdict.inference.wide.edits import has_angles
from qverdict.inference.wide.envelope import Envelope
from qverdict.inference.wide.explanations import SEARCH_SECONDS, Explanation
from qverdict.inference.wide.hardware import DEVIANT, size_penalty
from qverdict.inputs.model import Counts
from qverdict.simulation.wide.network import Network, build_network
from qverdict.simulation.wide.predictors import choose_predictor
from qverdict.simulation.wide.stabilizers import StabilizerPredictor
from qverdict.simulation.wide.states import StatePredictor

_SWAPPED_BITS = 14
# Minus the log of the prior odds of a common order, of one exchange, and of any other order.
_ORDER_COST, _SWAP_COST, _SHUFFLE_COST = 6.0, 8.0, 25.0


def bit_orders(
    network: Network, circuit: QuantumCircuit, counts: Counts
) -> Iterator[tuple[str, str, Ints]]:
    """Common misreadings of a whole register: the finding's kind, its words, and the columns."""
    column = {clbit: index for index, clbit in enumerate(counts.clbits)}
    registers = [[circuit.find_bit(bit).index for bit in register] for register in circuit.cregs]
    registers = [[bit for bit in register if bit in column] for register in registers]
    flat, own = [bit for register in registers for bit in register], list(network.clbits)
    by_qubit = [bit for _, bit in sorted(zip(network.output_qubits, own, strict=True))]
    within = [bit for register in registers for bit in reversed(register)]
    across = [bit for register in reversed(registers) for bit in register]
    options = [
        ("bit_order", "the bits are reversed", list(column), list(column)[::-1]),
        ("bit_order", "the measured bits are reversed", own, own[::-1]),
        ("bit_order", "the bits of each register are reversed", flat, within),
        ("bit_order", "the registers are taken in the opposite order", across, flat),
        ("measurement_map", "the bits are taken in the order of their qubits", by_qubit, own),
        ("measurement_map", "every bit is moved down one place", own, own[1:] + own[:1]),
        ("measurement_map", "every bit is moved up one place", own[1:] + own[:1], own),
    ]
    seen = {tuple(own)}
    for kind, text, ours, theirs in options:
        wiring = dict(zip(ours, theirs, strict=True))
        if (order := tuple(wiring.get(bit, bit) for bit in own)) not in seen:
            seen.add(order)
            yield kind, text, np.array([column[bit] for bit in order])


def rewirings(envelope: Envelope, circuit: QuantumCircuit, counts: Counts) -> list[Explanation]:
    """Explanations in which the right bits were measured but reported otherwise."""
    evidence = envelope.evidence
    tally, parities, network = evidence.tally, evidence.parities, evidence.network
    found = []

    def attempt(
        kind: str, text: str, qubits: tuple[int, ...], observed: Floats, cost: float = _ORDER_COST
    ) -> None:
        # Any shuffle kills the parities that were chosen for being alive, which proves nothing.
        if (observed - envelope.observed) @ envelope.ideal < 0.05:
            return
        account = replace(envelope, observed=observed)
        gain = float((envelope.fit(observed=observed) - envelope.fits).sum()) - cost
        if not qubits:
            # The levels were fitted to parities of which this explanation may change nearly all.
            account = replace(Envelope.start(evidence), observed=observed).refit()
            gain = account.score - envelope.score - cost
        found.append(Explanation(kind, text, qubits, cost, gain, account))

    for kind, text, source in bit_orders(network, circuit, counts):
        attempt(kind, text, (), tally.means(parities, source))
    odd = np.array([parity.bit_count() & 1 for parity in parities])
    if len(network.clbits) > 2:
        attempt("measurement_map", "every bit is inverted", (), envelope.observed * (1 - 2 * odd))
    if (shuffled := _matching_bits(envelope)) is not None:
        text = f"{np.count_nonzero(shuffled != tally.source)} of the bits are put in another order"
        attempt("measurement_map", text, (), tally.means(parities, shuffled), _SHUFFLE_COST)
    uses = evidence.strings[:, list(network.output_wires)] != 0
    excess = np.maximum(np.minimum(np.abs(envelope.deviations), 10) - DEVIANT + 0.5, 0)
    blame = excess @ uses / np.sqrt(np.maximum(uses.sum(axis=0), 1))
    suspects = [int(k) for k in np.argsort(-blame, kind="stable")[:_SWAPPED_BITS] if blame[k] > 0]
    for pair in combinations(sorted(suspects), 2):
        source, observed = tally.source.copy(), envelope.observed.copy()
        source[list(pair)] = source[list(pair[::-1])]
        rows = np.flatnonzero(uses[:, pair[0]] != uses[:, pair[1]])
        observed[rows] = tally.means([parities[row] for row in rows], source)
        text = "classical bits {} and {} are exchanged".format(*(network.clbits[k] for k in pair))
        qubits = tuple(network.output_qubits[k] for k in pair)
        attempt("measurement_map", text, qubits, observed, _SWAP_COST + size_penalty(evidence))
    return found


def _matching_bits(envelope: Envelope) -> Ints | None:
    """Columns that pair the stray bits off by their means, where there are several."""
    evidence = envelope.evidence
    count = len(evidence.network.clbits)
    singles = [1 << k for k in range(count)]
    known = dict(zip(evidence.parities, evidence.ideal, strict=True))
    if isinstance(evidence.predictor, StabilizerPredictor):
        ideal = evidence.predictor.values(evidence.network.z_strings(singles))[0]
    else:
        ideal = np.array([known.get(single, np.nan) for single in singles])
    observed = evidence.tally.means(singles)
    stray = np.flatnonzero((np.abs(observed - 0.8 * ideal) > 0.35) & (observed * ideal < 0.2))
    if len(stray) < 5:
        return None
    source = evidence.tally.source.copy()
    source[stray[np.argsort(ideal[stray])]] = source[stray[np.argsort(observed[stray])]]
    return source


def parameter_orders(envelope: Envelope) -> Iterator[Explanation]:
    """Explanations in which all free angles were bound in another order."""
    evidence = envelope.evidence
    widespread = np.mean(np.abs(envelope.observed - envelope.moments[0]) > 0.15) > 0.1
    if not (isinstance(evidence.predictor, StatePredictor) and widespread):
        return
    if evidence.predictor.spent > SEARCH_SECONDS / 3:
        return
    program = evidence.network.program
    free = {
        position: op.params[0]
        for position, op in enumerate(program.ops)
        if has_angles(op) and len(op.params) == 1 and op.params[0] / np.pi * 512 % 1 > 1e-6
    }
    values = list(dict.fromkeys(free.values()))
    as_text = sorted(range(len(values)), key=str)
    orders = {
        "in reverse order": values[::-1],
        "with their names sorted as text (10 before 2)": [values[k] for k in as_text],
        "in numerical order, not sorted as text": [values[k] for k in np.argsort(as_text)],
    }
    for words, bound in orders.items():
        if bound == values:
            continue
        new, ops = dict(zip(values, bound, strict=True)), list(program.ops)
        for position, value in free.items():
            matrix = standard_matrix(ops[position].name, (new[value],))
            ops[position] = ops[position]._replace(matrix=matrix)
        network = build_network(Program(tuple(ops), program.qubits, program.outputs))
        ideal = choose_predictor(network).values(evidence.strings)[0]
        if np.isfinite(ideal).all():
            account = replace(Envelope.start(evidence), ideal=ideal).refit()
            gain = account.score - envelope.score - _SWAP_COST
            text = f"the angles are bound {words}"
            yield Explanation("parameter_order", text, (), _SWAP_COST, gain, account)
