"""Each form of intent as residuals that vanish where it is met, for the fault search to reduce."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from qverdict.arrays import Array, Bits, Complexes, Floats
from qverdict.circuit.gates import standard_matrix
from qverdict.circuit.lowering import lower
from qverdict.circuit.program import Op, Program
from qverdict.inputs.model import (
    Expected,
    ExpectedCircuit,
    ExpectedFunction,
    ExpectedProperty,
    ExpectedState,
    ExpectedUnitary,
    ExpectedValue,
)
from qverdict.inputs.observables import read_terms
from qverdict.intent.fidelity import reference_target
from qverdict.intent.functions import classical_loss, results_of
from qverdict.intent.operation import operation_of
from qverdict.intent.outcomes import Listed, Listing, rounding_of
from qverdict.intent.outputs import (
    MOST_BOND,
    MPS_WORK,
    Output,
    Table,
    ideal_output,
    moments,
)
from qverdict.intent.properties import passes
from qverdict.intent.references import paired_bits
from qverdict.intent.result import OutOfReachError
from qverdict.intent.rewriting import defer, matrix_of
from qverdict.intent.states import placements
from qverdict.intent.unitaries import images
from qverdict.intent.values import allowed_range
from qverdict.simulation.dense import overlap
from qverdict.simulation.mps import Mps

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

_SAMPLED = 96  # Outcomes on which a wide circuit is compared.


@dataclass(frozen=True, eq=False)
class Goal:
    """An intent, ready to score many edited circuits.

    Attributes:
        read: The classical bits that it is about or, unless `measured`, the circuit's qubits.
        measured: Which of the two.
        rows: The values of those at which amplitudes are needed, or `None` for all, in order.
        residuals: From amplitudes `(circuits, other axes, rows)` to a real row for each circuit.
            Its squares add up to about one minus a fidelity.
        before: Gates on the circuit's qubits that prepare an input.
        loose: The intent is answers, which a circuit can meet while residuals are left.
        moments: The intended chance that each two of `read` are both 1, where that is known.
        sampled: For a wide circuit, the loss from its output, in place of `residuals`.
        direct: The same from its program, where that needs no amplitudes.
    """

    read: Sequence[int]
    measured: bool
    rows: Bits | None
    residuals: Callable[[Array], Array]
    before: Sequence[Op] = ()
    loose: bool = False
    moments: Callable[[], Floats] | None = None
    sampled: Callable[[Output], float] | None = None
    direct: Callable[[Program], float] | None = None


def goal_of(
    circuit: QuantumCircuit, program: Program, expected: Expected, seed: int, *, dense: bool
) -> Goal:
    """The goal for a program that is `dense`, so that all its amplitudes are at hand, or not.

    Raises:
        OutOfReachError: No search can use this intent.
    """
    rng = np.random.default_rng(seed)
    if isinstance(expected, Listed):
        return _listed(Listing(expected), rng, dense=dense)
    if isinstance(expected, ExpectedProperty):
        return _property(expected, seed, dense=dense)
    if isinstance(expected, ExpectedValue) and dense:
        return _value(circuit, expected)
    if isinstance(expected, ExpectedUnitary | ExpectedFunction):
        return _operation(circuit, program, expected, rng, dense=dense)
    if isinstance(expected, ExpectedState):
        amplitudes: Complexes | None = expected.amplitudes
    elif not isinstance(expected, ExpectedCircuit):
        amplitudes = None
    elif (intended := lower(expected.circuit)).outputs:
        pairs = paired_bits(circuit, program, expected.circuit, intended)
        output = ideal_output(intended, list(pairs.values()))
        rows = _every(len(pairs)) if dense else output.sample(_SAMPLED, rng)
        goal = _chances(list(pairs), rows, np.exp(output.log_probability(rows)), sampled=not dense)
        return replace(goal, moments=lambda: moments(output, seed))
    else:
        amplitudes = reference_target(expected.circuit, intended).amplitudes
    if amplitudes is None:
        raise OutOfReachError
    width = len(amplitudes).bit_length() - 1
    if not (choices := placements(circuit, program, width, circuit.layout is not None)[0]):
        raise OutOfReachError
    table = Table(np.abs(amplitudes) ** 2)
    goal = _state(choices[0], *_sampled_state(amplitudes, rng, dense=dense))
    return replace(goal, moments=lambda: moments(table, seed))


def _every(width: int) -> Bits:
    if width > 16:
        raise OutOfReachError
    return (np.arange(2**width)[:, None] >> np.arange(width) & 1).astype(np.uint8)


def _chances(read: Sequence[int], rows: Bits, wanted: Floats, *, sampled: bool) -> Goal:
    """Outcomes with exact probabilities. Rows that are sampled from those count alike."""
    roots = np.sqrt(wanted)
    scale = 1 / (roots * np.sqrt(len(rows))) if sampled else np.float32(1)
    roots = roots if sampled else roots.astype(np.float32)
    return Goal(read, True, rows, lambda found: (np.sqrt(overlap(found, found)) - roots) * scale)


def _listed(listing: Listing, rng: np.random.Generator, *, dense: bool) -> Goal:
    wanted, sizes, bits = listing.wanted, np.bincount(listing.keys), listing.clbits
    shares = np.full(len(sizes), 1 / len(sizes)) if wanted is None else wanted
    weights = (shares / sizes)[listing.keys]
    rows = listing.rows[listing.members]
    if not dense and len(rows) > 4 * _SAMPLED:
        if sizes.max() > 1:
            raise OutOfReachError
        drawn = rng.choice(len(rows), _SAMPLED, p=weights / weights.sum())
        goal = _chances(bits, rows[drawn], weights[drawn], sampled=True)
        return replace(goal, loose=wanted is None, moments=listing.moments)
    order = np.argsort(listing.keys, kind="stable")
    starts, needed = np.cumsum(sizes) - sizes, rows[order]

    def roots(found: Array) -> Array:
        chances = overlap(found, found)
        return np.sqrt(np.add.reduceat(chances, starts, axis=1) if sizes.max() > 1 else chances)

    if wanted is None:

        def uncertain(found: Array) -> Array:
            return np.asarray(
                np.sqrt(np.maximum(1 - (roots(found) @ np.sqrt(shares)[:, None]) ** 2, 0))
            )

        return Goal(bits, True, needed, uncertain, loose=True, moments=listing.moments)
    unit, exact = rounding_of(wanted)
    step = 0.0 if exact else unit
    low, high = np.maximum(wanted - step, 0), wanted + step
    if dense:
        others = np.delete(_every(len(bits)), listing.rows @ (1 << np.arange(len(bits))), axis=0)
        starts, needed = np.r_[starts, len(rows) : len(rows) + len(others)], np.r_[needed, others]
        low = np.pad(low, (0, len(others)))
        high = np.pad(high, (0, len(others)), constant_values=max(step, 1 - wanted.sum()))
    edges = np.sqrt([low, high]).astype(np.float32 if dense else float)

    def apart(found: Array) -> Array:
        return np.asarray((own := roots(found)) - (np.clip(own, *edges) if step else edges[0]))

    return Goal(bits, True, needed, apart, moments=listing.moments)


def _property(expected: ExpectedProperty, seed: int, *, dense: bool) -> Goal:
    rows = _every(len(expected.clbits)) if dense else np.zeros((0, len(expected.clbits)), np.uint8)

    def sampled(output: Output) -> float:
        drawn = output.sample(_SAMPLED, np.random.default_rng(seed))
        return float(np.mean(~passes(expected, drawn)))

    failing = rows[~passes(expected, rows)]
    return Goal(expected.clbits, True, failing, _flat, sampled=sampled)


def _flat(amplitudes: Array) -> Array:
    return np.ascontiguousarray(amplitudes).reshape(len(amplitudes), -1).view(amplitudes.real.dtype)


def _value(circuit: QuantumCircuit, expected: ExpectedValue) -> Goal:
    from qiskit.quantum_info import SparsePauliOp

    terms = read_terms([expected.observable], circuit)
    if not 0 < len(qubits := terms.qubits(0)) <= 14:
        raise OutOfReachError
    labels = ["".join("IXYZ"[c] for c in row[qubits][::-1]) for row in terms.codes[terms.strings]]
    matrix = SparsePauliOp(labels, terms.coefficients).to_matrix(sparse=True)
    low, high = np.array(allowed_range(expected, norm := terms.norms[0])) - terms.offsets[0]

    def outside(found: Array) -> Array:
        turned = (matrix @ found.reshape(-1, found.shape[-1]).T).T.reshape(found.shape)
        values = overlap(found, turned).sum(axis=1, keepdims=True)
        return np.asarray(np.sqrt(np.abs(values - values.clip(low, high)) / (2 * norm)))

    return Goal(qubits, False, None, outside)


def _sampled_state(
    amplitudes: Complexes, rng: np.random.Generator, *, dense: bool
) -> tuple[Complexes, Bits | None]:
    if dense:
        return amplitudes, None
    rows = Table(np.abs(amplitudes) ** 2).sample(_SAMPLED, rng)
    return amplitudes[rows @ (1 << np.arange(rows.shape[1]))], rows


def _state(qubits: Sequence[int], amplitudes: Complexes, rows: Bits | None) -> Goal:
    """A state, from all its amplitudes or from those at rows that are sampled from it."""
    even = np.full(len(amplitudes), len(amplitudes) ** -0.5)
    wanted = amplitudes.astype(np.complex64) if rows is None else even

    def residuals(found: Array) -> Array:
        found = found if rows is None else found * (even / amplitudes)
        along = (found @ wanted.conj())[..., None]
        across = _flat(found - along * wanted)
        if rows is None:
            return across
        return np.column_stack([across, 1 - np.linalg.norm(along, axis=(1, 2))])

    return Goal(qubits, False, rows, residuals)


def _operation(
    circuit: QuantumCircuit,
    program: Program,
    expected: ExpectedUnitary | ExpectedFunction,
    rng: np.random.Generator,
    *,
    dense: bool,
) -> Goal:
    """Two different operations all but never agree on one random product state."""
    operation = operation_of(circuit, program)
    if isinstance(expected, ExpectedUnitary):
        inputs = list(range(expected.width))
    elif not dense and (direct := classical_loss(operation, expected, int(rng.integers(2**32)))):
        return Goal(operation.ends, False, None, _flat, direct=direct)
    else:
        inputs = [qubit for _, register in expected.inputs for qubit in register]
    turns = [standard_matrix("u", (rng.uniform(0.9, 2.2), rng.uniform(-3, 3), 0.0)) for _ in inputs]
    before = [Op("u", (operation.starts[q],), -1, u) for q, u in zip(inputs, turns, strict=True)]
    before += [op for op in operation.ops[: operation.fenced] if op.name == "x"]
    factors = np.array([turn[:, 0] for turn in turns]).reshape(-1, 2)
    if isinstance(expected, ExpectedFunction):
        ones = np.abs(factors[:, 1]) ** 2
        given = (
            _every(len(ones)) if dense else (rng.random((_SAMPLED, len(ones))) < ones) + np.uint8(0)
        )
        given, rows = results_of(expected, given, len(operation.ends))
        chances = np.where(given, ones, 1 - ones).prod(axis=1)
        goal = replace(_chances(operation.ends, rows, chances, sampled=not dense), measured=False)
    elif dense or isinstance(expected.action, np.ndarray):
        state = factors[np.arange(len(inputs)), _every(len(inputs))].prod(axis=1)
        image = images(expected, state[None])[0]
        goal = _state(operation.ends[: len(inputs)], *_sampled_state(image, rng, dense=dense))
    else:
        gates: list[tuple[Array, tuple[int, ...]]] = [
            (turn, (qubit,)) for qubit, turn in enumerate(turns)
        ]
        gates += [(matrix_of(op), op.qubits) for op in defer(lower(expected.action)).ops]
        output = Mps(MOST_BOND, budget=MPS_WORK).after(gates).output(inputs)
        rows = output.sample(_SAMPLED, rng)
        goal = _state(operation.ends[: len(inputs)], output.amplitudes(rows)[0], rows)
    return replace(goal, before=before)
