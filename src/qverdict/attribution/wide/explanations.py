"""Software explanations of a run: a changed gate, rewired bits, or angles in another order."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
from qiskit import QuantumCircuit

from qverdict.arrays import Floats, Ints
from qverdict.attribution.wide.answers import AnswerPredictor
from qverdict.attribution.wide.edits import Edit, Editor, Trial, gate_matrix, has_angles
from qverdict.attribution.wide.envelope import Envelope
from qverdict.attribution.wide.hardware import DEVIANT, size_penalty
from qverdict.inputs.model import Counts
from qverdict.simulation.program import Program
from qverdict.simulation.wide.bitsets import members
from qverdict.simulation.wide.expectations import choose_predictor
from qverdict.simulation.wide.network import RECORD, Network, build_network
from qverdict.simulation.wide.paths import share
from qverdict.simulation.wide.stabilizers import StabilizerPredictor
from qverdict.simulation.wide.states import StatePredictor

# In the predictors' nominal seconds.
SEARCH_SECONDS = 6.0
_MAX_SEGMENTS = 80
_PAIRED_SEGMENTS = 10
_SWAPPED_BITS = 14
_ORDER_COST, _SWAP_COST, _SHUFFLE_COST = 6.0, 8.0, 25.0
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
        text = f"{len(rows)} of the expected answer's parities are inverted ({names})"
        cost = 7.0 + 0.5 * float(evidence.weights[flipped].sum())
        account = replace(envelope, ideal=np.where(flipped, -envelope.ideal, envelope.ideal))
        gain = float(gains[flipped].sum()) - cost
        yield Explanation("logic_mismatch", text, qubits[:3], cost, gain, account)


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
        if not qubits and (observed - envelope.observed) @ (evidence.weights * envelope.ideal) <= 0:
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
            matrix = gate_matrix(ops[position].name, [new[value]])
            ops[position] = ops[position]._replace(matrix=matrix)
        network = build_network(Program(tuple(ops), program.qubits, program.outputs))
        ideal = choose_predictor(network).values(evidence.strings)[0]
        if np.isfinite(ideal).all():
            account = replace(Envelope.start(evidence), ideal=ideal).refit()
            gain = account.score - envelope.score - _SWAP_COST
            text = f"the angles are bound {words}"
            yield Explanation("parameter_order", text, (), _SWAP_COST, gain, account)
