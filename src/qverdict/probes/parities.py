"""Which parities of the measured bits to look at, and in which bases."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from qverdict.arrays import Bits, Floats
from qverdict.circuit.program import Op, Program
from qverdict.inference.estimates.responses import TO_Z, Responses
from qverdict.intent.outputs import QUICK_WIDTH
from qverdict.simulation.density import ideal_probabilities
from qverdict.simulation.noise import NoisyProgram
from qverdict.simulation.wide.bitsets import to_rows
from qverdict.simulation.wide.network import build_network
from qverdict.simulation.wide.predictors import choose_predictor
from qverdict.simulation.wide.stabilizers import StabilizerPredictor
from qverdict.tensors import parities

_ALL_UP_TO = 6
_STRONGEST = 40
_MOST_PARITIES = 360
_RANDOM_BASES = 10


def read_qubits(program: Program) -> dict[int, int]:
    """The program qubit of each output bit that a final measurement writes."""
    return {
        bit: program.ops[at].qubits[0]
        for bit, at in zip(program.outputs, program.readouts, strict=True)
        if at in program.final_measurements
    }


def choose_parities(
    program: Program, clbits: Sequence[int], bases: str, observed: Floats | None = None
) -> Bits:
    """Rows that mark sets of `clbits`: all of a few bits, else single bits and strong parities.

    Args:
        program: The intended program.
        clbits: Bits that final measurements write.
        bases: The basis of each.
        observed: The number of shots of each outcome, whose strong parities are then included.
    """
    count = len(clbits)
    if count <= _ALL_UP_TO:
        return to_rows(range(1, 2**count), count)
    turned = _in_bases(program, clbits, bases)
    masks = [1 << bit for bit in range(count)]
    if program.width <= QUICK_WIDTH and not (program.dynamic and program.width > 10):
        weights = np.bitwise_count(np.arange(2**count))
        ideal = np.abs(parities(ideal_probabilities(turned))) * 0.93**weights
        masks += np.argsort(-ideal, kind="stable")[1:_STRONGEST].tolist()
        if observed is not None:
            sigmas = np.abs(parities(observed)) / np.sqrt(observed.sum())
            masks += [m for m in np.argsort(-sigmas)[1 : _STRONGEST // 2].tolist() if sigmas[m] > 6]
    else:
        predictor = choose_predictor(network := build_network(turned))
        if isinstance(predictor, StabilizerPredictor) and network.clbits == turned.outputs:
            masks += predictor.checks
        masks += [3 << bit for bit in range(count - 1)]
    return to_rows(list(dict.fromkeys(filter(None, masks)))[:_MOST_PARITIES], count)


def as_strings(program: Program, clbits: Sequence[int], bases: str, sets: Bits) -> Bits:
    """Parities as Pauli strings on the program's qubits."""
    qubits = read_qubits(program)
    codes = np.zeros((len(sets), program.width), np.uint8)
    codes[:, [qubits[bit] for bit in clbits]] = sets * np.array([*map("IXYZ".index, bases)])
    return codes


def choose_bases(
    noisy: NoisyProgram, clbits: Sequence[int], count: int, rng: np.random.Generator
) -> list[str]:
    """The bases that add most to what Z shows of small turns and flips at every place."""
    size = len(clbits)
    options = ["X" * size, "Y" * size, "Y" + "X" * (size - 1)]
    options += [(pair * size)[:size] for pair in ("XZ", "ZX")]
    if noisy.program.width > 10:
        return [options[k] for k in (0, 3, 4, 2)][:count] if size > 1 else options[:count]
    options += ["".join(rng.choice(list("XXYYZ"), size)) for _ in range(_RANDOM_BASES)]
    options = list(dict.fromkeys(["Z" * size, *options]))
    program = noisy.program
    strings = [as_strings(program, clbits, b, choose_parities(program, clbits, b)) for b in options]
    responses = Responses(noisy, np.concatenate(strings))
    if not responses.dense:
        return options[1 : 1 + count]
    left = np.exp(-responses.gates - responses.readout)
    changes = np.abs(np.concatenate(responses.unit_changes)) * left
    edges = np.cumsum([len(each) for each in strings])[:-1]
    power = np.array([part.max(axis=1) for part in np.split(changes, edges, axis=1)])
    power = np.minimum(power, 0.6) ** 2
    # Flips stand for the gross faults, which matter more than small turns.
    power[:, power.shape[1] // 2 :] *= 3
    seen, chosen = power[0], []
    for _ in range(count):
        gains = np.maximum(power - seen, 0).sum(axis=1)
        if gains.max() < 0.05:
            break
        seen = np.maximum(seen, power[best := int(gains.argmax())])
        chosen.append(options[best])
    return chosen


def _in_bases(program: Program, clbits: Sequence[int], bases: str) -> Program:
    basis_of = dict(zip(clbits, bases, strict=True))
    ops = []
    for at, op in enumerate(program.ops):
        basis = basis_of.get(op.clbit or 0, "Z") if at in program.final_measurements else "Z"
        if basis != "Z":
            ops.append(Op("unitary", op.qubits, op.source, TO_Z["IXYZ".index(basis)]))
        ops.append(op)
    return Program(tuple(ops), program.qubits, tuple(clbits))
