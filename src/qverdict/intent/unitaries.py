"""The logic check against a unitary, on every input and up to a global phase."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from qverdict.arrays import Complexes, Ints
from qverdict.circuit.lowering import lower
from qverdict.inputs.model import ExpectedUnitary
from qverdict.intent.alignment import Pairing, cancels
from qverdict.intent.operation import STATES, Operation, preparation
from qverdict.intent.result import TOLERANCE, LogicResult, OutOfReachError, mismatch
from qverdict.intent.rewriting import Gates, defer, inverse, matrix_of, support
from qverdict.simulation.statevector import evolve

_AMPLITUDES = 2**20  # Of all the inputs that are simulated together.
_DENSE_WIDTH = 14
_PRODUCT_INPUTS = 12
_CLEARED = LogicResult("cleared", "The circuit is the expected unitary, on every input.")
_END_PHASES = LogicResult(
    "inconclusive",
    "The compiled circuit differs from the expected unitary in phases that its measurements "
    "cannot see, and compilers remove those. Check it as it was before compilation to tell.",
)


def check_unitary(
    operation: Operation, expected: ExpectedUnitary, seed: int, *, loose: bool
) -> LogicResult:
    """Compare the two on the first qubits. Others start in 0, and must end in one fixed state.

    Args:
        operation: The circuit.
        expected: The unitary.
        seed: The seed of the sampled inputs.
        loose: Whether a compiler may have removed phases at the end.
    """
    if operation.program.dynamic or any(op.name == "measure" for op in operation.program.ops):
        raise OutOfReachError("it measures or resets qubits on the way, so it is no unitary")
    starts, ends = operation.starts[: expected.width], operation.ends[: expected.width]
    wires = [*ends, *sorted(support(operation.ops, starts) - set(ends))]
    rng = np.random.default_rng(seed)
    if isinstance(expected.action, np.ndarray) or len(wires) <= _DENSE_WIDTH:
        if len(wires) > 20:
            raise OutOfReachError(f"it has {len(wires)} qubits, too many to compare with a matrix")
        return _dense(operation, expected, wires, rng, loose=loose)
    theirs = defer(lower(expected.action))
    if _cancels(Gates(tuple(operation.ops), {}, {}), theirs, starts, ends):
        return _CLEARED
    undo, zeros = inverse(theirs.ops, dict(enumerate(ends))), np.zeros((1, len(ends)), np.uint8)
    inputs = [rng.integers(2 + 4 * (k % 2), size=len(ends)) for k in range(_PRODUCT_INPUTS - 2)]
    superposed = 0
    for states in (zeros[0], zeros[0] + 1, *inputs):
        back = inverse(preparation(ends, states.tolist()), {wire: wire for wire in ends})
        with suppress(OutOfReachError):
            output = operation.output(preparation(starts, states.tolist()), ends, [*undo, *back])
            if (fidelity := float(np.exp(output.log_probability(zeros))[0])) < 1 - TOLERANCE**2:
                label = "".join(STATES[state] for state in states[::-1])
                return _END_PHASES if loose else _differs(f"the input {label}", fidelity)
            superposed += int(states.max() > 1)
            continue
        break
    if superposed < (_PRODUCT_INPUTS - 2) // 2:
        raise OutOfReachError("it entangles too many qubits to compare with the unitary")
    return _sampled(_PRODUCT_INPUTS)


def images(expected: ExpectedUnitary, inputs: Complexes) -> Complexes:
    """What the unitary makes of each row of `inputs`."""
    if isinstance(expected.action, np.ndarray):
        product: Complexes = inputs @ expected.action.T
        return product
    gates = defer(lower(expected.action)).ops
    return evolve([(matrix_of(op), op.qubits) for op in gates], inputs)


def embedded(inputs: Complexes, axes: Sequence[int], width: int) -> Complexes:
    """States of some axes, as states of all with the others in 0."""
    index = (np.arange(inputs.shape[1])[:, None] >> np.arange(len(axes)) & 1) @ (
        1 << np.array(axes)
    )
    states = np.zeros((len(inputs), 2**width), complex)
    states[:, index] = inputs
    return states


def random_states(count: int, width: int, rng: np.random.Generator) -> Complexes:
    """Uniformly random states, one a row."""
    states: Complexes = rng.normal(size=(count, 2 << width)).view(complex)
    states /= np.linalg.norm(states, axis=1, keepdims=True)
    return states


def _dense(
    operation: Operation,
    expected: ExpectedUnitary,
    wires: list[int],
    rng: np.random.Generator,
    *,
    loose: bool,
) -> LogicResult:
    size, width = 2**expected.width, expected.width
    basis: Ints = np.arange(size)
    if size << len(wires) > _AMPLITUDES:
        basis = np.union1d([0, size - 1], rng.integers(size, size=_AMPLITUDES >> len(wires)))
    inputs = np.vstack([basis[:, None] == np.arange(size), random_states(2, width, rng)])
    axis = {wire: place for place, wire in enumerate(wires)}
    gates = [(matrix_of(op), tuple([axis[q] for q in op.qubits])) for op in operation.ops]
    states = embedded(inputs, [axis[wire] for wire in operation.starts[:width]], len(wires))
    found, wanted = evolve(gates, states).reshape(len(inputs), -1, size), images(expected, inputs)
    wanted /= np.linalg.norm(wanted, axis=1, keepdims=True)
    # What is left on the ancillas, with its phase, must be the same for every input.
    left = (found @ wanted.conj()[:, :, None])[:, :, 0]
    alone = (np.abs(left) ** 2).sum(axis=1)
    paired = (np.abs(left + left[0]) ** 2).sum(axis=1) / 4
    if min(alone.min(), paired.min()) >= 1 - TOLERANCE**2:
        return _CLEARED if len(basis) == size else _sampled(len(inputs))
    if loose and np.abs(np.linalg.norm(found, axis=1) - np.abs(wanted)).max() < TOLERANCE:
        return _END_PHASES
    names = [format(index, f"0{width}b") for index in basis.tolist()]
    for fidelities, wording in (
        (alone, "the input {}"),
        (paired, f"the sum of the inputs {names[0]} and {{}}"),
    ):
        worst = int(fidelities[: len(basis)].round(9).argmin())
        if fidelities[worst] < 1 - TOLERANCE**2:
            return _differs(wording.format(names[worst]), fidelities[worst])
    return _differs("a random superposition", min(alone.min(), paired.min()))


def _cancels(ours: Gates, theirs: Gates, starts: Sequence[int], ends: Sequence[int]) -> bool:
    pairing = Pairing(ours, theirs, kept=[(wire, k) for k, wire in enumerate(ends)])
    wires = pairing.wires() or {}
    return all(wires.get(k) == wire for k, wire in enumerate(starts)) and cancels(pairing)


def _differs(origin: str, fidelity: float) -> LogicResult:
    return mismatch(
        f"Without any noise, the circuit is not the expected unitary: from {origin}, its state has "
        f"fidelity {round(fidelity, 5):g} with the right one."
    )


def _sampled(count: int) -> LogicResult:
    return LogicResult(
        "cleared",
        f"The circuit acts as the expected unitary on {count:,} sampled inputs, superpositions "
        "among them; that is not a proof.",
    )
