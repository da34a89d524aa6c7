"""How far `while` loops must be unrolled before more passes change nothing."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from qverdict.circuit.lowering import WHILE_PASSES, lower
from qverdict.circuit.program import Program
from qverdict.errors import InputError
from qverdict.intent.outputs import distance, ideal_output
from qverdict.intent.result import OutOfReachError
from qverdict.simulation.contraction import TooLargeError

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

_MOST_OPERATIONS = 30_000
_UNSEEN = 0.04  # As a distance: about one shot in 600 is still in its loop.


def settled(circuit: QuantumCircuit, program: Program) -> Program:
    """The program with enough passes that all but no shot is still in a loop.

    Raises:
        OutOfReachError: Its loops run for too long.
    """
    if not _loops(program):
        return program
    passes, before, output = WHILE_PASSES, 0.0, ideal_output(program, program.outputs)
    while len(program.ops) <= _MOST_OPERATIONS:
        passes *= 2
        try:
            longer = lower(circuit, program.outputs, passes)
        except InputError:
            break
        gap = distance(output, output := ideal_output(longer, program.outputs), 0)
        if gap < 1e-6:
            return program
        # Twice the passes square the share that is left, once it is falling.
        if gap < _UNSEEN and (gap < 0.7 * before or gap < 1e-4):
            return longer
        program, before = longer, gap
    raise OutOfReachError(f"a while loop is often still running after {passes} passes")


def cut_short(circuit: QuantumCircuit, program: Program) -> bool:
    """Whether a visible share of shots runs more passes of a loop than the program has."""
    with suppress(OutOfReachError, TooLargeError, InputError):
        if _loops(program):
            longer, bits = lower(circuit, program.outputs, 2 * WHILE_PASSES), program.outputs
            return distance(ideal_output(program, bits), ideal_output(longer, bits), 0) > 0.01
    return False


def _loops(program: Program) -> bool:
    """A loop that can end writes its own condition, so each of its passes has a latch."""
    latches = [op.source for op in program.ops if op.name == "latch"]
    return any(
        first == last for first, last in zip(latches, latches[WHILE_PASSES - 1 :], strict=False)
    )
