"""The logic check against a function that the circuit computes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from qverdict.arrays import Bits, Floats
from qverdict.circuit.program import Op, Program
from qverdict.errors import InputError
from qverdict.files import brief
from qverdict.inputs.model import ExpectedFunction
from qverdict.inputs.outcomes import from_numbers
from qverdict.intent.operation import Operation, preparation
from qverdict.intent.outputs import Output, likely_rows
from qverdict.intent.result import TOLERANCE, LogicResult, OutOfReachError, mismatch
from qverdict.intent.rewriting import SPARE

_LISTED_BITS = 12  # Inputs of up to this many bits are all tried, and as many of longer ones.
_SEPARATE_GATES = 20_000  # Gates times inputs, where each input needs a simulation of its own.
_CX = np.eye(4, dtype=complex)[[0, 3, 2, 1]]


@dataclass(frozen=True, eq=False)
class _Inputs:
    """Inputs of a function, simplest first, and what they should turn into.

    Attributes:
        qubits: The inputs' qubits, from before any layout.
        given: Their bits, with a row for each input.
        wanted: For each input, the bit that each of the circuit's `width` qubits should end with.
        complete: Whether these are all the inputs that matter.
    """

    qubits: list[int]
    given: Bits
    wanted: Bits
    complete: bool


def _inputs(expected: ExpectedFunction, width: int, seed: int) -> _Inputs:
    """Every input if they are few; else extremes, long carries and random ones of any density."""
    qubits = [qubit for _, register in expected.inputs for qubit in register]
    size, rng = len(qubits), np.random.default_rng(seed)
    if complete := size <= _LISTED_BITS:
        given = (np.arange(2**size)[:, None] >> np.arange(size) & 1).astype(np.uint8)
    else:
        owner = np.repeat(np.arange(len(expected.inputs)), [len(r) for _, r in expected.inputs])
        density = rng.choice([0, 0.05, 0.5, 0.5, 0.5, 0.95, 1], (2**_LISTED_BITS, owner[-1] + 1))
        drawn = rng.random((2**_LISTED_BITS, size)) < density[:, owner]
        single = np.eye(size + 1, size, -1, dtype=bool)
        given = np.unique(np.concatenate([single, ~single, drawn]).astype(np.uint8), axis=0)
    given = given[np.argsort(given.sum(axis=1), kind="stable")]
    return _Inputs(qubits, *results_of(expected, given, width), complete)


def results_of(expected: ExpectedFunction, given: Bits, width: int) -> tuple[Bits, Bits]:
    """The inputs that matter, and the bits that `width` qubits should end with from each."""
    wanted = np.zeros((len(given), width), np.uint8)
    wanted[:, [qubit for _, register in expected.inputs for qubit in register]] = given
    arguments = [_numbers(wanted[:, list(register)]) for _, register in expected.inputs]
    values = [_call(expected, [each[row] for each in arguments]) for row in range(len(given))]
    if not any(values):
        raise InputError("expected: the function returns None for every input that was tried")
    matters = [value is not None for value in values]
    wanted = wanted[matters]
    for place, (_, register) in enumerate(expected.outputs):
        numbers = [value[place] % 2 ** len(register) for value in values if value]
        wanted[:, list(register)] = from_numbers(numbers, len(register))
    return given[matters], wanted


def check_function(operation: Operation, expected: ExpectedFunction, seed: int) -> LogicResult:
    """Run the circuit on basis inputs, and compare every qubit with what it should hold."""
    tried = _inputs(expected, len(operation.starts), seed)
    starts, count = [operation.starts[qubit] for qubit in tried.qubits], len(tried.given)
    spare = sorted(set(operation.program.qubits) - set(operation.ends))
    read, wanted = [*operation.ends, *spare], np.pad(tried.wanted, ((0, 0), (0, len(spare))))

    def run(row: int) -> Output:
        return operation.output(preparation(starts, tried.given[row].tolist()), read)

    few = int(np.clip(_SEPARATE_GATES // (len(operation.program.ops) + 1), 32, 256))
    spread = np.unique(np.linspace(0, count - 1, few).round().astype(int)).tolist()
    if (ends := _classical_run(operation.program, starts, tried.given, read)) is not None:
        suspects = np.flatnonzero((ends != wanted).any(axis=1)).tolist()
    elif (chances := _all_at_once(operation, starts, tried.given, read, wanted)) is not None:
        # Branches too rare for the superposition to keep are run by themselves.
        suspects = np.flatnonzero(chances < 1 - TOLERANCE**2).tolist()
        count -= max(len(suspects) - few, 0)
        suspects = suspects[:few] + ([] if tried.complete else spread[-2:])
    else:
        suspects, count = spread, len(spread)
    for row in suspects:
        if np.exp((output := run(row)).log_probability(wanted[[row]]))[0] < 1 - TOLERANCE**2:
            return _failure(expected, tried, row, output, wanted[row], read, seed)
    if tried.complete and count == len(tried.given):
        scope = f"all {count:,} inputs"
    else:
        scope = f"{count:,} sampled inputs of 2^{len(starts)}; that is not a proof"
    return LogicResult("cleared", f"The circuit computes the expected function on {scope}.")


def classical_loss(
    operation: Operation, expected: ExpectedFunction, seed: int
) -> Callable[[Program], float] | None:
    """For a classical circuit, a function from an edited one to its share of failed inputs."""
    tried = _inputs(expected, len(operation.starts), seed)
    starts, step = [operation.starts[qubit] for qubit in tried.qubits], len(tried.given) // 256 + 1

    def loss(program: Program) -> float:
        gates = Program(tuple(op for op in program.ops if op.clbit is None), program.qubits, ())
        ends = _classical_run(gates, starts, tried.given[::step], operation.ends)
        return math.nan if ends is None else (ends != tried.wanted[::step]).any(axis=1).mean()

    return None if math.isnan(loss(operation.program)) else loss


def _classical_run(
    program: Program, starts: Sequence[int], given: Bits, read: Sequence[int]
) -> Bits | None:
    """The bits that `read` end with from each input, if every gate maps basis states to such."""
    bits = np.zeros((max([*starts, *read, *program.qubits]) + 1, len(given)), np.uint8)
    bits[list(starts)] = given.T
    for op in program.ops:
        if op.name in ("barrier", "delay"):
            continue
        if op.matrix is None or op.conditions or np.abs(op.matrix).max(axis=0).min() < 1 - 1e-12:
            return None
        on, places = [program.qubits[qubit] for qubit in op.qubits], np.arange(len(op.qubits))
        bits[on] = np.abs(op.matrix).argmax(axis=0)[(1 << places) @ bits[on]] >> places[:, None] & 1
    return bits[list(read)].T


def _all_at_once(
    operation: Operation, starts: Sequence[int], given: Bits, read: Sequence[int], wanted: Bits
) -> Floats | None:
    """Each input's chance of success, from one run on all inputs beside a copy of them."""
    copies = [SPARE - 1 - place for place in range(len(starts))]
    before = preparation(starts, [2] * len(starts))
    before += [Op("cx", wires, -1, _CX) for wires in zip(starts, copies, strict=True)]
    with suppress(OutOfReachError):
        output = operation.output(before, [*read, *copies], dense_width=20)
        logs = output.log_probability(np.hstack([wanted, given])) + len(starts) * math.log(2)
        chances: Floats = np.exp(logs)
        return chances
    return None


def _failure(
    expected: ExpectedFunction,
    tried: _Inputs,
    row: int,
    output: Output,
    wanted: Bits,
    read: Sequence[int],
    seed: int,
) -> LogicResult:
    rows = likely_rows(output, seed, 4096)
    chances = np.exp(output.log_probability(np.vstack([rows, wanted])))
    rival = rows[np.where((rows == wanted).all(axis=1), -1, chances[:-1]).argmax()]
    start = np.zeros_like(wanted)
    start[tried.qubits] = tried.given[row]

    def shown(bits: Bits, registers: Sequence[tuple[str, tuple[int, ...]]]) -> str:
        return ", ".join(f"{name} = {_numbers(bits[None, list(on)])[0]}" for name, on in registers)

    wrong = np.flatnonzero(rival != wanted).tolist()
    if outputs := [each for each in expected.outputs if set(each[1]) & set(wrong)]:
        fault = f"gives {shown(rival, outputs)}, where {shown(wanted, outputs)} is expected"
    elif inputs := [each for each in expected.inputs if set(each[1]) & set(wrong)]:
        fault = f"changes an input that is not among the outputs, to {shown(rival, inputs)}"
    elif wrong:
        fault = f"leaves ancilla qubit {', '.join(str(read[k]) for k in wrong[:8])} in 1"
    else:
        fault = "gives other outcomes"
    often = "" if chances[-1] < 1e-6 else f", and is right with probability {chances[-1]:.5g}"
    origin = shown(start, expected.inputs) or "no input"
    summary = f"Without any noise, from {origin} the circuit {fault}{often}."
    return mismatch(summary, "", [read[k] for k in wrong[:8]])


def _numbers(bits: Bits) -> list[int]:
    packed = np.packbits(bits, axis=1, bitorder="little")
    return [int.from_bytes(row.tobytes(), "little") for row in packed]


def _call(expected: ExpectedFunction, arguments: list[int]) -> list[int] | None:
    try:
        result = expected.function(*arguments)
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"expected: the function fails on {arguments}: {error!r}") from error
    if result is None:
        return None
    values: list[Any] = list(result) if isinstance(result, tuple | list | np.ndarray) else [result]
    whole = all(isinstance(value, Integral | np.bool_) for value in values)
    if not whole or len(values) != len(expected.outputs):
        raise InputError(
            f"expected: the function must return {len(expected.outputs)} whole number(s), one for "
            f"each output, but it returns {brief(result)} for {arguments}"
        )
    return [int(value) for value in values]
