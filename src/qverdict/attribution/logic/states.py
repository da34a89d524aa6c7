"""The logic check against a state, or a reference circuit without measurements."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np
from qiskit import QuantumCircuit

from qverdict.arrays import Complexes
from qverdict.attribution.logic.alignment import align, match_wires, without_common_end
from qverdict.attribution.logic.causes import (
    MOST_ORDERS,
    Place,
    listed,
    matching_orders,
    parameter_findings,
    readout_qubits,
    written_difference,
)
from qverdict.attribution.logic.compiled import (
    ending_in_blocks,
    entangling,
    excuse_approximation,
    final_places,
    is_compiled,
    without_end_phases,
)
from qverdict.attribution.logic.outputs import (
    QUICK_WIDTH,
    Table,
    dense_fits,
    distance,
    moments,
    qubit_output,
    wire_output,
)
from qverdict.attribution.logic.references import locate
from qverdict.attribution.logic.result import TOLERANCE, LogicResult, OutOfReachError, mismatch
from qverdict.attribution.logic.rewriting import (
    SPARE,
    Gates,
    defer,
    inverse,
    light_cone,
    matrix_of,
    measuring,
    support,
)
from qverdict.devices.device import Device
from qverdict.results import Finding
from qverdict.simulation.program import Program
from qverdict.simulation.statevector import final_state
from qverdict.simulation.tensors import apply, gather_index

_CLEARED = LogicResult("cleared", "The circuit's ideal state is the expected one.")
_END_PHASES = LogicResult(
    "cleared",
    "The circuit's ideal state is the expected one, up to phases just before the measurements, "
    "which compilers remove.",
)


@dataclass(frozen=True, eq=False)
class Target:
    """The intended state of `width` qubits: amplitudes, or gates and the qubits that end in it."""

    width: int
    given: Complexes | None = None
    gates: Gates | None = None
    qubits: tuple[int, ...] = ()
    in_blocks: frozenset[int] = frozenset()

    @cached_property
    def amplitudes(self) -> Complexes | None:
        """The state, if it is given or small."""
        if self.gates is None or self.width > QUICK_WIDTH:
            return self.given
        state = _amplitudes(self.gates, self.qubits)
        if state.shape[1] == 1:
            return state[:, 0]
        left, values, _ = np.linalg.svd(state, full_matrices=False)
        if values[0] < 1 - TOLERANCE**2:
            raise OutOfReachError("the reference does not end in one pure state")
        return left[:, 0]


def reference_target(reference: QuantumCircuit, intended: Program) -> Target:
    """The state that a circuit without measurements prepares."""
    qubits = final_places(reference) or tuple(range(reference.num_qubits))
    return Target(len(qubits), None, defer(intended), qubits, ending_in_blocks(reference))


def check_state(
    circuit: QuantumCircuit, program: Program, target: Target, device: Device, seed: int
) -> LogicResult:
    """Compare the state before the final measurements, with any other qubits discarded."""
    ours = defer(program)
    compiled = is_compiled(circuit, ours, device)
    read = readout_qubits(program)
    choices, lost = _placements(circuit, program, target.width, compiled)
    loose = set(read.values()) if compiled else set()
    distances = []
    for qubits in choices:
        distances.append(state_distance(ours, qubits, target))
        if distances[-1] <= TOLERANCE:
            return _CLEARED
    for qubits in choices if loose else ():
        if excused := _excuse_phases(ours, qubits, target, loose, seed):
            return excused

    other = _other_placement(ours, program, choices, target, loose, seed)
    if other and lost:
        where = f"The expected state is on qubits {listed(other)}"
        if len(read) != target.width:
            return LogicResult("cleared", f"{where}; the circuit has no layout to confirm that.")
        return LogicResult(
            "inconclusive",
            f"{where}, but they are measured in another order, and the circuit has no layout to "
            "say whether that is meant. Pass a reference with measurements.",
        )
    if not choices:
        if target.amplitudes is None or other is None:
            raise OutOfReachError(
                f"it has no layout to say which {target.width} of its qubits hold the state. Pass "
                "it as an object or QPY, or a reference with measurements"
            )
        return mismatch(f"Without any noise, no {target.width} qubits are in the expected state.")
    apart = min(distances)
    qubits = choices[distances.index(apart)]
    if compiled and target.gates:
        forms = without_end_phases(target.gates, _ends(target, qubits, loose))
        shed = [replace(target, gates=form) for form in forms]
        nearest = min([apart] + [state_distance(ours, qubits, each) for each in shed])
        if excused := excuse_approximation(ours, target.gates, nearest):
            return excused
    place, causes = _explain(circuit, program, ours, qubits, target)
    if other and other == qubits[::-1]:
        message = (
            "The state is the expected one with its qubits in reverse order. In Qiskit, qubit 0 is "
            "the rightmost, least significant bit."
        )
        causes.append(Finding("bit_order", message, tuple(sorted(qubits))))
    summary = (
        f"Without any noise, the circuit's state before measurement has fidelity "
        f"{round(1 - apart**2, 5):g} with the expected one."
    )
    return mismatch(summary, *place, causes)


def _placements(
    circuit: QuantumCircuit, program: Program, width: int, compiled: bool
) -> tuple[list[tuple[int, ...]], bool]:
    """The qubits that may be meant to hold the state, and whether a layout has been lost."""
    total = circuit.num_qubits
    if width > total:
        raise OutOfReachError(f"it has {total} qubits, and the expected state {width}")
    first = tuple(range(width))
    recorded = final_places(circuit)
    if recorded and len(recorded) == width and (recorded != first or circuit.layout.final_layout):
        return [recorded], False
    read = readout_qubits(program)
    at_end = [program.ops[at].clbit for at in program.final_measurements]
    options = [
        tuple(read[bit] for bit in sorted(read) if bit in bits)
        for bits in (read, program.outputs, at_end)
    ]
    measured = [each for each in options if len(set(each)) == len(each) == width]
    if compiled and recorded and len(recorded) < total:
        return list(dict.fromkeys([*measured, recorded[:width]])), False
    if compiled:
        return list(dict.fromkeys(measured + [first] * (width == total))), True
    if width == total:
        return [first], False
    registers = [tuple(circuit.find_bit(qubit).index for qubit in each) for each in circuit.qregs]
    guesses = [first, program.qubits, *registers, tuple(range(total - width, total))]
    choices = measured + [tuple(sorted(each)) for each in measured] or guesses
    return list(dict.fromkeys(each for each in choices if len(each) == width)), False


def _amplitudes(gates: Gates, qubits: Sequence[int]) -> Complexes:
    """The state as a matrix, with a row for each value of `qubits`."""
    if len(support(gates.ops, qubits)) > 10:
        gates = gates.unrouted
    wires = gates.holding(qubits)
    program = measuring(light_cone(gates.ops, wires), wires)
    if not dense_fits(width := program.width, len(program.ops)):
        raise OutOfReachError(f"it entangles {width} qubits, too many for a state vector")
    axes = [width - 1 - program.qubits.index(wire) for wire in reversed(wires)]
    state = final_state(program).astype(complex).reshape((2,) * width)
    state /= np.linalg.norm(state)
    return np.moveaxis(state, axes, range(len(axes))).reshape(2 ** len(wires), -1)


def state_distance(ours: Gates, qubits: Sequence[int], target: Target) -> float:
    """`sqrt(1 - fidelity)` between these qubits and the target.

    Raises:
        OutOfReachError: No exact method applies.
    """
    try:
        if (wanted := target.amplitudes) is not None:
            overlaps = wanted.conj() @ _amplitudes(ours, qubits)
            return _distance_at(np.vdot(overlaps, overlaps).real)
    except OutOfReachError:
        if target.gates is None:
            raise
    assert target.gates is not None
    theirs = target.gates
    if any(wire >= SPARE for wire in support(theirs.ops)):
        raise OutOfReachError("the reference has resets, and is too wide for a state vector")
    if tuple(qubits) == target.qubits and support(theirs.ops) <= set(qubits):
        ends = without_common_end(ours.ops, theirs.ops)
        ours, theirs = (Gates(tuple(ops), {}, {}) for ops in ends)
    first, second = ours.unrouted, theirs.unrouted
    known = dict(zip(second.holding(target.qubits), first.holding(qubits), strict=True))
    alignment = align(first.ops, second.ops, match_wires(first.ops, second.ops, known))
    if not alignment.differing(kept=known.values()):
        return 0.0
    # Undoing the reference leaves these qubits all in 0 with the probability that is the fidelity.
    rename = {wire: 3 * SPARE + wire for wire in support(theirs.ops)}
    rename.update(zip(target.qubits, qubits, strict=True))
    mirror = Gates((*ours.ops, *inverse(theirs.ops, rename)), {}, {})
    try:
        output = qubit_output(mirror, qubits)
        return _distance_at(
            math.exp(output.log_probability(np.zeros((1, len(qubits)), np.uint8))[0])
        )
    except OutOfReachError:
        mirror = mirror.unrouted
        held = mirror.holding(qubits)
        near = [w for w in held if len(support(light_cone(mirror.ops, [w]))) <= QUICK_WIDTH + 4]
        one = np.ones((1, 1), dtype=np.uint8)
        flips = [math.exp(wire_output(mirror.ops, [w]).log_probability(one)[0]) for w in near]
        if len(near) < len(held) and max(flips, default=0.0) <= TOLERANCE**2:
            raise
        return math.sqrt(max(flips))


def _distance_at(fidelity: float) -> float:
    return math.sqrt(max(1 - fidelity, 0.0))


def _ends(target: Target, qubits: Sequence[int], loose: set[int]) -> list[int]:
    return [theirs for theirs, ours in zip(target.qubits, qubits, strict=True) if ours in loose]


def _differs_in_phases_alone(
    ours: Gates, qubits: Sequence[int], target: Target, loose: set[int], seed: int
) -> bool:
    """Whether a diagonal gate on the `loose` qubits would turn our state into the target."""
    if (wanted := target.amplitudes) is not None:
        products = wanted.conj()[:, None] * _amplitudes(ours, qubits)
        fixed = tuple(len(qubits) - 1 - k for k, qubit in enumerate(qubits) if qubit not in loose)
        overlaps = products.reshape(*(2,) * len(qubits), -1).sum(axis=fixed)
        return _distance_at(np.linalg.norm(overlaps, axis=-1).sum() ** 2) <= TOLERANCE
    assert target.gates is not None
    outputs = qubit_output(ours, qubits), qubit_output(target.gates, target.qubits)
    return distance(*outputs, seed) <= TOLERANCE


def _excuse_phases(
    ours: Gates, qubits: Sequence[int], target: Target, loose: set[int], seed: int
) -> LogicResult | None:
    forms = without_end_phases(target.gates, _ends(target, qubits, loose)) if target.gates else []
    ragged = loose.intersection(
        qubit for qubit, own in zip(qubits, target.qubits, strict=False) if own in target.in_blocks
    )
    for shed in [target, *(replace(target, gates=form) for form in forms)]:
        with suppress(OutOfReachError):
            if (
                ragged
                and shed.amplitudes is not None
                and _differs_in_phases_alone(ours, qubits, shed, ragged, seed)
            ):
                return _END_PHASES
            if shed is not target and state_distance(ours, qubits, shed) <= TOLERANCE:
                return _END_PHASES
    if not _differs_in_phases_alone(ours, qubits, target, loose, seed):
        return None
    if target.gates is None:
        return _END_PHASES
    blocks = [len(entangling(gates.unrouted.ops)) for gates in (ours, target.gates)]
    if not forms and not ragged and blocks[0] == blocks[1]:
        return None  # The circuit follows a reference that has no end phases to lose.
    return LogicResult(
        "inconclusive",
        "The compiled circuit's state differs from the reference's only in phases that its "
        "measurements cannot see, and compilers remove those. Diagnose the circuit as it was "
        "before compilation to tell.",
    )


def _other_placement(
    ours: Gates,
    program: Program,
    tried: Sequence[tuple[int, ...]],
    target: Target,
    loose: set[int],
    seed: int,
) -> tuple[int, ...] | None:
    """Other qubits that hold the state: `()` if there are none, `None` if that is not known."""

    def holds(qubits: Sequence[int]) -> bool:
        if qubits in tried:
            return False
        if loose and target.gates is None:
            return _differs_in_phases_alone(ours, qubits, target, loose, seed)
        if state_distance(ours, qubits, target) <= TOLERANCE:
            return True
        return bool(loose and not tried and _excuse_phases(ours, qubits, target, loose, seed))

    with suppress(OutOfReachError):
        if tried and holds(tried[0][::-1]):
            return tried[0][::-1]
        if (wanted := target.amplitudes) is None or not loose:
            return None
        idle = [-1 - k for k in range(target.width - program.width)]
        pool = [*program.qubits, *idle]
        found = moments(qubit_output(ours, pool), seed)
        orders = matching_orders(found, moments(Table(np.abs(wanted) ** 2), seed), 0.04)
        for order in islice(orders, MOST_ORDERS):
            if holds(qubits := tuple(pool[k] for k in order)):
                return qubits
        return None if next(orders, None) else ()
    return None


def _explain(
    circuit: QuantumCircuit, program: Program, ours: Gates, qubits: Sequence[int], target: Target
) -> tuple[Place, list[Finding]]:
    if (theirs := target.gates) is None:
        return _repair(ours, qubits, target), []
    place, size = written_difference(ours, theirs, program)
    causes = parameter_findings(ours, theirs)
    if size > 4 and not causes:
        ends = theirs.unrouted.holding(target.qubits), ours.unrouted.holding(qubits)
        aligned = locate(circuit, ours, theirs, dict(zip(*ends, strict=True)), measured=False)
        place = aligned if aligned.advice else place
    return place, causes


def _repair(ours: Gates, qubits: Sequence[int], target: Target) -> Place:
    """The gate whose removal or replacement gives the target; else the first place for a new one.

    The state before each gate is compared with the target run backwards to just after it.
    """
    wanted = target.given
    if wanted is None or target.width > QUICK_WIDTH or not support(ours.ops) <= set(qubits):
        return Place()
    state, options = _amplitudes(ours, qubits)[:, 0], []

    def mended(axes: tuple[int, ...]) -> bool:
        index = gather_index(axes, target.width)
        best = np.linalg.svd(state[index].T @ wanted[index].conj(), compute_uv=False).sum()
        return _distance_at(best**2) <= TOLERANCE

    for axis, qubit in enumerate(qubits):
        if mended((axis,)):
            advice = f"One more gate on qubit {qubit} before its measurement would give that state."
            options.append((3, SPARE, Place(advice, (qubit,))))
    for op in reversed(ours.ops):
        axes, at = tuple(qubits.index(wire) for wire in op.qubits), op.source
        undo = matrix_of(op).conj().T
        state, named = apply(undo, axes, state), f"instruction {at} ({op.name})"
        if _distance_at(abs(np.vdot(wanted, state)) ** 2) <= TOLERANCE:
            options.append((0, at, Place(f"Removing {named} gives that state.", op.qubits, at)))
        elif mended(axes):
            advice = f"Another gate in place of {named} would give that state."
            options.append((2 * len(axes) - bool(op.params), at, Place(advice, op.qubits, at)))
        wanted = apply(undo, axes, wanted)
        for axis, qubit in zip(axes, op.qubits, strict=True):
            if mended((axis,)):
                advice = f"One more gate on qubit {qubit} before {named} would give that state."
                options.append((3, at, Place(advice, (qubit,), at)))
    return min(options)[2] if options else Place()
