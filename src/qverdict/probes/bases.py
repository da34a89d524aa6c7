"""Measuring in other bases, and which of them show most."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from qverdict.circuit.gates import BASIS, standard_matrix
from qverdict.circuit.program import Op, Program
from qverdict.simulation.dense import Dense, dense_form, overlap
from qverdict.tensors import parities

_RANDOM_BASES = 10
_TO_Z = {
    "X": standard_matrix("h"),
    "Y": standard_matrix("h") @ standard_matrix("sdg"),
    "Z": standard_matrix("id"),
}


def final_readouts(program: Program) -> dict[int, int]:
    """For each output bit that a final measurement writes, that measurement's position."""
    pairs = zip(program.outputs, program.readouts, strict=True)
    return {bit: at for bit, at in pairs if at in program.final_measurements}


def in_bases(program: Program, bases: dict[int, str]) -> Program:
    """The program with a change of basis before each final measurement, even if that is to Z."""
    changes = {}
    for bit, at in final_readouts(program).items():
        op = program.ops[at]
        changes[at] = Op(BASIS, op.qubits, op.source, _TO_Z[bases.get(bit, "Z")]), op
    return program.rewritten(changes)


def choose_bases(
    program: Program, clbits: Sequence[int], count: int, rng: np.random.Generator
) -> list[str]:
    """The bases that add most to what Z shows of small turns and flips at every place."""
    size = len(clbits)
    options = ["X" * size, "Y" * size, "Y" + "X" * (size - 1)]
    options += [(pair * size)[:size] for pair in ("XZ", "ZX")]
    if (form := dense_form(program)) is None or form.width > 10:
        return [options[k] for k in (0, 3, 4, 2)][:count] if size > 1 else options[:count]
    options += ["".join(rng.choice(list("XXYYZ"), size)) for _ in range(_RANDOM_BASES)]
    options = list(dict.fromkeys(["Z" * size, *options]))
    powers = []
    for bases in options:
        circuit = dense_form(in_bases(program, dict(zip(clbits, bases, strict=True))))
        assert circuit is not None
        dense = Dense(circuit)
        turns = overlap(dense.final, dense.kicked)
        flips = (overlap(dense.kicked, dense.kicked) - dense.ideal) / 2
        # Each further bit costs some signal, and flips stand for the gross faults.
        kept = 0.93 ** np.bitwise_count(np.arange(len(dense.ideal)))
        shown = np.minimum(np.abs(parities(np.array([turns, flips])) * kept).max(axis=-1), 0.6)
        powers.append((shown**2 * np.array([1, 3])[:, None, None]).ravel())
    power = np.array(powers)
    seen, chosen = power[0], []
    for _ in range(count):
        gains = np.maximum(power - seen, 0).sum(axis=1)
        if gains.max() < 0.05:
            break
        seen = np.maximum(seen, power[best := int(gains.argmax())])
        chosen.append(options[best])
    return chosen
