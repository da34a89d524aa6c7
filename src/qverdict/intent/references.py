"""The logic check against a reference circuit with measurements."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

import numpy as np
from qiskit import QuantumCircuit

from qverdict.circuit.program import Program
from qverdict.devices.device import Device
from qverdict.intent.alignment import align, match_wires, without_common_start
from qverdict.intent.causes import (
    Place,
    aligned_difference,
    matching_orders,
    measurement_difference,
    order_findings,
    parameter_findings,
    readout_qubits,
    written_difference,
)
from qverdict.intent.compiled import excuse_approximation, origin
from qverdict.intent.outputs import (
    QUICK_WIDTH,
    Output,
    distance,
    likely_rows,
    moments,
    quick_output,
    read_output,
    reordered,
    spelled,
    wire_output,
)
from qverdict.intent.result import TOLERANCE, LogicResult, OutOfReachError, mismatch
from qverdict.intent.rewriting import Gates, defer, light_cone, support

_CLEARED = LogicResult("cleared", "The circuit's ideal output is the reference circuit's.")
_FEW_GATES = 4


def check_reference(
    circuit: QuantumCircuit,
    program: Program,
    reference: QuantumCircuit,
    intended: Program,
    device: Device,
    seed: int,
) -> LogicResult:
    """Compare the ideal outputs on the bits that the reference measures and the counts report."""
    pairs = paired_bits(circuit, program, reference, intended)
    our_bits, their_bits = list(pairs), list(pairs.values())
    found: Output | None = quick_output(program, our_bits)
    wanted: Output | None = found and quick_output(intended, their_bits)
    if found and wanted and distance(found, wanted, seed) <= TOLERANCE:
        return _CLEARED
    try:
        ours, theirs = defer(program), defer(intended)
    except OutOfReachError:
        if not (found and wanted):
            raise
        return mismatch(_summary(found, wanted, distance(found, wanted, seed), None, seed))
    if not (found and wanted):
        if _cancels(ours, theirs, pairs):
            return _CLEARED
        try:
            found, wanted = read_output(ours, our_bits), read_output(theirs, their_bits)
        except OutOfReachError:
            if not (window := _differing_window(ours, theirs, pairs, seed)):
                raise
            pairs, found, wanted = window
    if (apart := distance(found, wanted, seed)) <= TOLERANCE:
        return _CLEARED
    made = origin(circuit, ours, device)
    compiled = made != "written"
    if made in ("guessed", "optimised") and (excused := excuse_approximation(ours, theirs, apart)):
        return excused

    read, meant = readout_qubits(program), readout_qubits(intended)
    meant = {ours_bit: meant[their_bit] for ours_bit, their_bit in pairs.items()}
    place, size = written_difference(ours, theirs, program)
    causes = parameter_findings(ours, theirs)
    if not size:
        place = measurement_difference(program, read, meant)
    elif size > _FEW_GATES and not causes:
        wires = _wire_pairs(ours.unrouted, theirs.unrouted, pairs)
        aligned = locate(circuit, ours, theirs, wires, measured=True)
        place = aligned if aligned.advice and (compiled or aligned.instruction) else place
    if len(pairs) == len(our_bits):
        # Where a gate or two differ, a permutation that also fits is a coincidence.
        orders: Iterator[tuple[int, ...]] = iter(())
        if not 0 < size <= _FEW_GATES or read != meant:
            searched = matching_orders(moments(found, seed), moments(wanted, seed), 0.04)
            orders = chain(_order_of_qubits(our_bits, read, meant), searched)
        first, second = found, wanted
        causes += order_findings(
            circuit,
            program,
            our_bits,
            lambda order: distance(reordered(first, order), second, seed) <= TOLERANCE,
            orders,
        )
    summary = _summary(found, wanted, apart, None if len(pairs) == len(our_bits) else pairs, seed)
    return mismatch(summary, *place, causes)


def paired_bits(
    circuit: QuantumCircuit, program: Program, reference: QuantumCircuit, intended: Program
) -> dict[int, int]:
    """The reference's classical bit for each of the circuit's, by name, index or order.

    Raises:
        OutOfReachError: The two share no measured bit, or it is not clear which are meant.
    """
    written, wanted = sorted(readout_qubits(program)), intended.outputs
    by_name = {
        reference.find_bit(theirs).index: circuit.find_bit(ours).index
        for register in reference.cregs
        for own in circuit.cregs
        if (own.name, own.size) == (register.name, register.size)
        for ours, theirs in zip(own, register, strict=True)
    }
    if all(bit in by_name for bit in wanted) and any(by_name[bit] in written for bit in wanted):
        bits = [by_name[bit] for bit in wanted]
    elif circuit.num_clbits == reference.num_clbits and set(wanted) & set(written):
        bits = list(wanted)
    elif len(wanted) in (len(written), len(program.outputs)):
        bits = written if len(wanted) == len(written) else list(program.outputs)
    else:
        raise OutOfReachError(
            f"it measures {len(written)} bits and the reference {len(wanted)}, in registers that "
            "do not show which belong together"
        )
    pairs = {
        ours: theirs
        for ours, theirs in sorted(zip(bits, wanted, strict=True))
        if ours in program.outputs or ours not in written
    }
    if not pairs:
        raise OutOfReachError("the counts report none of the bits that the reference measures")
    return pairs


def locate(
    circuit: QuantumCircuit, ours: Gates, theirs: Gates, wires: Mapping[int, int], *, measured: bool
) -> Place:
    """Where the merged blocks first differ, given our unrouted wires for some of theirs."""
    first, second = ours.unrouted.ops, theirs.unrouted.ops
    alignment = align(first, second, match_wires(first, second, wires))
    ends = wires.values()
    differing = alignment.differing(measured=ends, kept=() if measured else ends)
    return aligned_difference(alignment, differing, circuit, ours)


def _wire_pairs(ours: Gates, theirs: Gates, pairs: Mapping[int, int]) -> dict[int, int]:
    return dict(zip(theirs.reading(pairs.values()), ours.reading(pairs), strict=True))


def _cancels(ours: Gates, theirs: Gates, pairs: Mapping[int, int]) -> bool:
    same_reads = ours.reading(pairs) == theirs.reading(pairs.values())
    if same_reads and not any(without_common_start(ours.ops, theirs.ops)):
        return True
    ours, theirs = ours.unrouted, theirs.unrouted
    wires = _wire_pairs(ours, theirs, pairs)
    if len(set(wires.values())) < len(pairs):
        return False
    alignment = align(ours.ops, theirs.ops, match_wires(ours.ops, theirs.ops, wires))
    return not alignment.differing(measured=wires.values())


def _differing_window(
    ours: Gates, theirs: Gates, pairs: Mapping[int, int], seed: int
) -> tuple[dict[int, int], Output, Output] | None:
    """A few bits with small light cones on which the outputs differ, and both outputs there."""
    sides = (ours.unrouted, theirs.unrouted)
    cones = {
        bit: [
            support(light_cone(gates.ops, wires := gates.reading([own])), wires)
            for gates, own in zip(sides, (bit, pairs[bit]), strict=True)
        ]
        for bit in pairs
    }
    worst, best, tried = TOLERANCE, None, set()
    for bit, own in cones.items():
        window: list[int] = []
        reach = own
        near = [other for other in cones if not own[0].isdisjoint(cones[other][0])]
        for other in sorted(near, key=lambda other: len(cones[other][0] ^ own[0])):
            joined = [a | b for a, b in zip(reach, cones[other], strict=True)]
            if max(map(len, joined)) <= QUICK_WIDTH:
                window, reach = sorted([*window, other]), joined
        if bit not in window or tuple(window) in tried:
            continue
        tried.add(tuple(window))
        part = {member: pairs[member] for member in window}
        found = wire_output(sides[0].ops, sides[0].reading(part))
        wanted = wire_output(sides[1].ops, sides[1].reading(part.values()))
        if (apart := distance(found, wanted, seed)) > worst:
            worst, best = apart, (part, found, wanted)
    return best


def _order_of_qubits(
    clbits: Sequence[int], read: Mapping[int, int], meant: Mapping[int, int]
) -> Iterator[tuple[int, ...]]:
    column = {read.get(clbit): k for k, clbit in enumerate(clbits)}
    if len(column) == len(clbits) and set(column) == set(meant.values()):
        yield tuple(column[meant[clbit]] for clbit in clbits)


def _summary(
    found: Output, wanted: Output, apart: float, part: Mapping[int, int] | None, seed: int
) -> str:
    rows = np.concatenate([likely_rows(each, seed, 256) for each in (found, wanted)])
    got, want = (np.exp(each.log_probability(rows)) for each in (found, wanted))
    worst = int(np.argmax(np.abs(got - want)))
    scope = "" if part is None else f" on bits {', '.join(map(str, reversed(list(part))))}"
    example = (
        f": it gives {spelled(rows[worst])} with probability {got[worst]:.4f}, not "
        f"{want[worst]:.4f}"
    )
    return (
        f"Without any noise, the circuit's output{scope} differs from the reference circuit's "
        f"(fidelity {1 - apart**2:.5g}){example if abs(got - want)[worst] > 1e-4 else ''}."
    )
