"""Pieces that templates are made from."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

from numpy.random import Generator
from qiskit import ClassicalRegister, QuantumCircuit

# From a random source and a width to a measured circuit of that width.
Template: TypeAlias = Callable[[Generator, int], QuantumCircuit]
Pair: TypeAlias = tuple[int, int]


def measured(circuit: QuantumCircuit, qubits: Iterable[int] | None = None) -> QuantumCircuit:
    """The circuit, with these qubits (or all) measured in order into a new register."""
    read = list(range(circuit.num_qubits) if qubits is None else qubits)
    circuit.add_register(register := ClassicalRegister(len(read), "out"))
    circuit.measure(read, register)
    return circuit


def basis_state(width: int, value: int) -> QuantumCircuit:
    """A circuit that starts by writing `value`."""
    circuit = QuantumCircuit(width)
    flip(circuit, range(width), value)
    return circuit


def flip(circuit: QuantumCircuit, qubits: Iterable[int], mask: int) -> None:
    """Apply X to the qubits whose bit in `mask` is set."""
    for place, qubit in enumerate(qubits):
        if mask >> place & 1:
            circuit.x(qubit)


def number(rng: Generator, bits: int) -> int:
    """A random non-zero number of this many bits."""
    return int(rng.integers(1, 2**bits))


def angle(rng: Generator) -> float:
    """A random angle."""
    return float(rng.uniform(-math.pi, math.pi))


def layers(rng: Generator, most: int) -> int:
    """A number from 1 to `most`, with small ones likelier."""
    return int((most + 1) ** rng.random())


def line(width: int) -> list[Pair]:
    """Neighbours on a line, in order."""
    return [(qubit, qubit + 1) for qubit in range(width - 1)]


def bricks(width: int) -> list[Pair]:
    """Neighbours on a line: the even pairs, then the odd ones."""
    return line(width)[::2] + line(width)[1::2]


def ring(width: int) -> list[Pair]:
    """Neighbours on a ring."""
    return line(width) + [(width - 1, 0)] * (width > 2)


def matching(rng: Generator, width: int) -> list[Pair]:
    """Random disjoint pairs."""
    order = rng.permutation(width).tolist()
    return list(zip(order[::2], order[1::2], strict=False))


def fourier(
    circuit: QuantumCircuit,
    qubits: Sequence[int],
    *,
    inverse: bool = False,
    swaps: bool = True,
    reach: int = 64,
) -> None:
    """Append a Fourier transform, without rotations between qubits over `reach` apart."""
    width = len(qubits)
    block = QuantumCircuit(width)
    for high in reversed(range(width)):
        block.h(high)
        for low in reversed(range(max(high - reach, 0), high)):
            block.cp(math.pi / 2 ** (high - low), low, high)
    for low in range(width // 2 if swaps else 0):
        block.swap(low, width - 1 - low)
    circuit.compose(block.inverse() if inverse else block, qubits, inplace=True)


def mark(circuit: QuantumCircuit, qubits: Sequence[int], value: int) -> None:
    """Flip the sign of the basis state `value`."""
    flip(circuit, qubits, ~value)
    if len(qubits) == 2:
        circuit.cz(*qubits)
    elif len(qubits) == 3:
        circuit.ccz(*qubits)
    else:
        circuit.mcp(math.pi, list(qubits[:-1]), qubits[-1])
    flip(circuit, qubits, ~value)


def diffuse(circuit: QuantumCircuit, qubits: Sequence[int]) -> None:
    """Grover's reflection about the uniform state."""
    circuit.h(qubits)
    mark(circuit, qubits, 0)
    circuit.h(qubits)


def pass_excitation(circuit: QuantumCircuit, source: int, target: int, kept: float) -> None:
    """Move an excitation to `target`, leaving it on `source` with probability `kept`."""
    circuit.cry(2 * math.acos(math.sqrt(kept)), source, target)
    circuit.cx(target, source)


def random_gates(
    circuit: QuantumCircuit, rng: Generator, names: Sequence[str], qubits: Iterable[int]
) -> None:
    """On each qubit, one of the named gates, which take no angle."""
    for qubit in qubits:
        getattr(circuit, names[int(rng.integers(len(names)))])(qubit)


def phase_estimation(width: int, phase: float, *, swaps: bool = True) -> QuantumCircuit:
    """Estimate a phase gate's angle, in turns, on all qubits but the last."""
    counting = range(width - 1)
    circuit = basis_state(width, 1 << (width - 1))
    circuit.h(counting)
    for qubit in counting:
        power = qubit if swaps else width - 2 - qubit
        circuit.cp(math.remainder(math.tau * phase * 2**power, math.tau), qubit, width - 1)
    fourier(circuit, counting, inverse=True, swaps=swaps)
    return measured(circuit, counting)


def parity_oracle(width: int, secret: int) -> QuantumCircuit:
    """Bernstein and Vazirani's circuit, with the last qubit as its ancilla."""
    inputs = range(width - 1)
    circuit = basis_state(width, 1 << (width - 1))
    circuit.h(range(width))
    for qubit in inputs:
        if secret >> qubit & 1:
            circuit.cx(qubit, width - 1)
    circuit.h(inputs)
    return measured(circuit, inputs)


def ghz_chain(width: int) -> QuantumCircuit:
    """A GHZ state grown along a line, not yet measured."""
    circuit = QuantumCircuit(width)
    circuit.h(0)
    for pair in line(width):
        circuit.cx(*pair)
    return circuit


def w_chain(width: int) -> QuantumCircuit:
    """A W state grown along a line, not yet measured."""
    circuit = basis_state(width, 1)
    for source, target in line(width):
        pass_excitation(circuit, source, target, 1 / (width - source))
    return circuit


def teleport(circuit: QuantumCircuit, source: int, name: str = "bell") -> None:
    """Teleport `source` two qubits up, with feed-forward from a new register."""
    circuit.add_register(bell := ClassicalRegister(2, name))
    circuit.h(source + 1)
    circuit.cx(source + 1, source + 2)
    circuit.cx(source, source + 1)
    circuit.h(source)
    circuit.measure([source, source + 1], bell)
    with circuit.if_test((bell[1], 1)):
        circuit.x(source + 2)
    with circuit.if_test((bell[0], 1)):
        circuit.z(source + 2)
