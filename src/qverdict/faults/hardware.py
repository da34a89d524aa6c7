"""Parts of a device that are far outside their calibration, as real processors have a few of.

Such a fault repeats at each use of a physical part, where a bug follows the circuit. The coherent
ones are folded into the gates' own matrices, so they are simulated exactly and add no noise.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from qverdict.arrays import Array
from qverdict.circuit.gates import rotations
from qverdict.circuit.program import Changes, Op, Program
from qverdict.faults import operations as do
from qverdict.faults.fault import Fault, FaultBatch, Group, Operation, Part, Sites
from qverdict.faults.orders import misreading
from qverdict.faults.outline import Outline
from qverdict.faults.single import ANGLES, STEP, added
from qverdict.faults.wording import name_part
from qverdict.simulation.noise import VIRTUAL, NoisyProgram
from qverdict.tensors import embed, quaternions

# In IBM's calibrations of 2,826 qubits, 1% are stuck on one value and most of those are marked as
# unusable, but only two give 0 and 1 evenly whatever their state.
_READOUTS = (
    ((0, 1), 1.5e-3, "always reads 0"),
    ((1, 0), 5e-4, "always reads 1"),
    ((0.5, 0.5), 3e-4, "reads at random, or was not reset"),
)
_SUSPECT = 30.0  # How much likelier any fault is in a part that the calibration marks as unusable.
_STRAY_TURN = 0.05  # For each error that a shot is expected to have, up to one.
_INERT = np.eye(4, dtype=complex)
_EXACT_WIDTH = 12
_LEAST_ANGLE = 0.35  # Less than this in all is within the noise envelope.


class Coherent(NamedTuple):
    """A kind of coherent error of one part.

    Attributes:
        chance: The share of parts in which it is large.
        size: The mean of its exponentially distributed size in those.
        words: What to say of a part, given the size.
        turn: The unitaries just before and after an operation, from the program, the position,
            the part's qubits and the size.
        exposure: The radians that a size of 1 gives there.
    """

    chance: float
    size: float
    words: Callable[[float], str]
    turn: Callable[[NoisyProgram, int, tuple[int, ...], float], tuple[Array | None, Array | None]]
    exposure: Callable[[NoisyProgram, int, tuple[int, ...]], float]


def _on(op: Op, qubit: int, name: str, angle: float) -> Array | None:
    if not angle:
        return None
    return embed(rotations(name, np.asarray(angle)), (op.qubits.index(qubit),), len(op.qubits))


def _wait(noisy: NoisyProgram, at: int, qubit: int) -> float:
    return noisy.noise[at].waits[noisy.program.ops[at].qubits.index(qubit)]


def _native_axis(noisy: NoisyProgram, op: Op, qubit: int) -> str:
    """The axis of a logical gate's qubit that is Z while the native gate runs."""
    crossed = op.name in ("rxx", "ms") or (op.name in ("cx", "ccx") and qubit == op.qubits[-1])
    return "rx" if crossed and not noisy.as_run else "rz"


def _detuned(
    noisy: NoisyProgram, at: int, part: tuple[int, ...], rate: float
) -> tuple[Array | None, Array | None]:
    op, (qubit,) = noisy.program.ops[at], part
    before = _on(op, qubit, "rz", rate * _wait(noisy, at, qubit))
    return before, _on(op, qubit, _native_axis(noisy, op, qubit), rate * noisy.noise[at].duration)


def _kicked(
    noisy: NoisyProgram, at: int, part: tuple[int, ...], angle: float
) -> tuple[Array | None, Array | None]:
    op = noisy.program.ops[at]
    return None, _on(op, part[0], _native_axis(noisy, op, part[0]), angle)


def _coupled(
    noisy: NoisyProgram, at: int, part: tuple[int, ...], angle: float
) -> tuple[Array | None, Array | None]:
    op = noisy.program.ops[at]
    axes = "".join(_native_axis(noisy, op, qubit)[1] for qubit in op.qubits)
    return None, rotations(f"r{axes}", np.asarray(angle))


def _overshot(
    noisy: NoisyProgram, at: int, part: tuple[int, ...], excess: float
) -> tuple[Array | None, Array | None]:
    # Z rotations are free and exact, so only the turn about an equatorial axis can overshoot.
    w, x, y, _ = quaternions(np.asarray(noisy.program.ops[at].matrix))
    tilt, angle = complex(x, y) * math.copysign(1, w), _pulse(noisy, at, part) * excess / 2
    side = -1j * math.sin(angle) * tilt / abs(tilt)
    return None, np.array([[math.cos(angle), -side.conjugate()], [side, math.cos(angle)]])


def _pulse(noisy: NoisyProgram, at: int, _: tuple[int, ...]) -> float:
    op = noisy.program.ops[at]
    if op.qubits[1:] or op.name in VIRTUAL or op.matrix is None:
        return 0.0
    return round(2 * math.asin(min(abs(op.matrix[1, 0]), 1.0)), 5)


DETUNING = Coherent(
    0.04,
    0.7e6,
    lambda rate: (
        f"is detuned by about {abs(rate) / math.tau / 1e3:.0f} kHz; use dynamical decoupling, or "
        "avoid it"
    ),
    _detuned,
    lambda noisy, at, part: _wait(noisy, at, part[0]) + noisy.noise[at].duration,
)
GATE_PHASE = Coherent(
    0.03,
    0.3,
    lambda angle: (
        f"gains a phase of about {angle:.2f} radians at each two-qubit gate; twirl the gates, or "
        "avoid it"
    ),
    _kicked,
    lambda noisy, at, _: float(len(noisy.program.ops[at].qubits) > 1),
)
ZZ = Coherent(
    0.015,
    0.25,
    lambda angle: f"adds a ZZ turn of about {angle:.2f} radians to each gate; twirl, or avoid it",
    _coupled,
    lambda noisy, at, part: float(set(noisy.program.ops[at].qubits) == set(part)),
)
OVER_ROTATION = Coherent(
    0.008,
    0.1,
    lambda excess: (
        f"turns about {abs(excess):.0%} too {'far' if excess > 0 else 'little'} in each pulse; "
        "it needs calibrating, so avoid it"
    ),
    _overshot,
    _pulse,
)


def coherent_fault(
    noisy: NoisyProgram, error: Coherent, part: tuple[int, ...], size: float, step: float = 0.0
) -> Operation:
    """An error of one qubit or coupler, for the group of that part's gates."""

    def rewrite(program: Program, positions: Part) -> Changes:
        changes = {}
        for at in positions:
            op = program.ops[at]
            before, after = error.turn(noisy, at, part, size)
            matrix = np.asarray(op.matrix) if before is None else op.matrix @ before
            changes[at] = (op._replace(matrix=matrix if after is None else after @ matrix),)
        return changes

    return Operation(
        f"{name_part(noisy, part)} {error.words(size)}",
        rewrite,
        "bad_coupler" if part[1:] else "bad_qubit",
        lambda: [coherent_fault(noisy, error, part, size + k, step / 3) for k in do.nearby(step)],
        qubits=tuple(noisy.program.qubits[qubit] for qubit in part),
    )


def coherent_parts(outline: Outline, near: Sites) -> Iterator[FaultBatch]:
    """A qubit's detuning, gate phase or over-rotation, and a coupler's ZZ, of any size."""
    noisy, ops = outline.noisy, outline.program.ops
    if noisy is None or outline.program.width > _EXACT_WIDTH:
        return
    uses: dict[tuple[int, ...], list[int]] = {}
    for at in outline.gates:
        qubits = ops[at].qubits
        parts = [(qubit,) for qubit in qubits] + [tuple(sorted(qubits))] * (len(qubits) == 2)
        for part in parts if not ops[at].conditions else ():
            uses.setdefault(part, []).append(at)
    merit = _merits(outline, near)
    # Twirling leaves only what builds up between gates, and decoupling removes just that.
    solid = noisy.device.technology in ("superconducting", "unknown")
    gates = (0.05 if noisy.twirled else 1.0) * (1.0 if solid else 0.2)
    waits = solid * (0.2 if noisy.decoupled else 1.0) * (0.2 if noisy.twirled else 1.0)
    singles = ((DETUNING, waits), (GATE_PHASE, gates), (OVER_ROTATION, gates))
    found: list[Fault] = []
    for part in sorted(uses, key=lambda each: -merit[list(each)].min()):
        doubt = _SUSPECT**0.5 if any(noisy.noise[at].suspect for at in uses[part]) else 1.0
        for error, odds in ((ZZ, gates),) if part[1:] else singles:
            found += _sizes(noisy, error, part, uses[part], odds * doubt) if odds else []
        if len(found) > near.capacity // 3:
            break
    yield found


def _sizes(
    noisy: NoisyProgram, error: Coherent, part: tuple[int, ...], uses: Sequence[int], odds: float
) -> Iterator[Fault]:
    exposures = {at: error.exposure(noisy, at, part) for at in uses}
    group = Group(([at for at, each in exposures.items() if each],))
    total = sum(exposures.values())
    if not total:
        return
    # Errors along a long circuit partly cancel, so the steps need not be as fine as their sum says.
    step = max(0.6 / total, error.size / 2.5)
    for size in np.arange(max(step, _LEAST_ANGLE / total), 3.2 * error.size, step).tolist():
        prior = odds * error.chance * step / error.size * math.exp(-size / error.size) / 2
        for sign in (1, -1):
            yield Fault(coherent_fault(noisy, error, part, sign * size, step), group, prior)


def stray_rotations(outline: Outline, near: Sites) -> Iterator[FaultBatch]:
    """A turn of one qubit, where a compiler or the width keeps its cause from being simulated."""
    noisy = outline.noisy
    if noisy is None or noisy.twirled or (noisy.as_run and outline.program.width <= _EXACT_WIDTH):
        return
    kept = np.argsort(-near.scores, kind="stable")[: min(np.isfinite(near.scores).sum(), 3000)]
    positions, qubits = (each[kept] for each in outline.places)
    angles = ANGLES[:-2]
    odds = np.exp(-np.abs(angles) / 0.6)
    errors = noisy.budget.total - noisy.budget.readout
    chance = _STRAY_TURN * min(errors, max(outline.program.width / 6, 1))
    axes = (0.05, 0.05, 0.9) if noisy.as_run else (0.3, 0.3, 0.4)
    priors = np.kron(axes, odds / odds.sum()) * chance / len(outline.places[0])

    def turn(on: tuple[int, ...], variant: int) -> Operation:
        axis, angle = divmod(variant, len(angles))
        words = (
            f"{name_part(noisy, on)} has a coherent error that acts like {{added}} {{place}}; "
            "twirl the gates, or use other qubits"
        )
        return do.rotate("r" + "xyz"[axis], on, float(angles[angle]), STEP, words, "bad_qubit")

    matrices = np.concatenate([rotations("r" + axis, angles) for axis in "xyz"])
    suspect = np.isin(qubits, [qubit for part in noisy.suspects for qubit in part])
    priors = np.outer(np.where(suspect, _SUSPECT, 1), priors)
    if len(kept) and chance:
        yield added(positions, qubits[:, None], matrices, priors, turn)


def dead_couplers(outline: Outline, near: Sites) -> Iterator[FaultBatch]:
    """A coupler whose gates do nothing, which can undo a routing swap.

    For one that is used once this is a missing gate, unless the calibration marks it as unusable.
    """
    noisy, ops = outline.noisy, outline.program.ops
    if noisy is None or not noisy.as_run or noisy.device.technology == "trapped-ion":
        return
    uses: dict[tuple[int, ...], list[int]] = {}
    for at in outline.gates:
        uses.setdefault(tuple(sorted(ops[at].qubits)), []).append(at)
    merit, found = _merits(outline, near), []
    for pair in sorted((k for k in uses if len(k) == 2), key=lambda k: -merit[list(k)].min())[:8]:
        if pair in noisy.suspects or len(uses[pair]) > 2:
            words = f"{name_part(noisy, pair)} does not entangle at all; avoid it"
            operation = do.each_gate(
                words, lambda op: (op._replace(matrix=_INERT),), None, "bad_coupler"
            )
            found.append(
                Fault(operation, Group((uses[pair],)), 0.08 if pair in noisy.suspects else 4e-5)
            )
    yield found


def _merits(outline: Outline, near: Sites) -> Array:
    merit = np.full(outline.program.width, -np.inf)
    np.maximum.at(merit, outline.places[1], near.scores)
    return merit


def broken_readouts(outline: Outline, near: Sites) -> Iterator[FaultBatch]:
    """A readout that is stuck or random."""
    noisy, program = outline.noisy, outline.program
    if noisy is None:
        return
    found = []
    count = len(program.outputs)
    for bit, at in enumerate(program.readouts):
        qubits = program.ops[at].qubits
        doubt = _SUSPECT if noisy.qubits[qubits[0]].suspect else 1.0
        for chances, chance, words in _READOUTS if at in program.final_measurements else ():
            words = f"{name_part(noisy, qubits)} {words}; avoid it"
            operation = misreading(count, [bit], chances, words, "bad_qubit")
            found.append(Fault(operation, Group(((),)), chance * doubt))
    yield found
