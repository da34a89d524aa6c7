"""Pieces that templates are made from."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

from numpy.random import Generator
from qiskit import ClassicalRegister, QuantumCircuit

from qverdict.training.families.slips import each, slip

# From a random source and a width to a measured circuit. No slip may change what is drawn.
Template: TypeAlias = Callable[[Generator, int], QuantumCircuit]
Pair: TypeAlias = tuple[int, int]


def measured(circuit: QuantumCircuit, qubits: Iterable[int] | None = None) -> QuantumCircuit:
    """The circuit, with these qubits (or all) measured in order into a new register."""
    read = list(range(circuit.num_qubits) if qubits is None else qubits)
    circuit.add_register(register := ClassicalRegister(len(read), "out"))
    last = list(range(circuit.num_qubits))[-len(read) :]
    circuit.measure(slip(read, wrong_register_measured=last), register)
    return circuit


def basis_state(width: int, value: int) -> QuantumCircuit:
    """A circuit that starts by writing `value`."""
    circuit = QuantumCircuit(width)
    flip(circuit, slip(range(width), input_big_endian=range(width)[::-1]), value)
    return circuit


def flip(circuit: QuantumCircuit, qubits: Iterable[int], mask: int) -> None:
    """Apply X to the qubits whose bit in `mask` is set."""
    for place, qubit in enumerate(qubits):
        if mask >> place & 1:
            circuit.x(qubit)


def spread(circuit: QuantumCircuit, qubits: Sequence[int], name: str = "hadamards") -> None:
    """Apply H to each qubit."""
    for qubit in each(qubits, name):
        circuit.h(qubit)


def entangle(gate: Callable[..., object], pairs: Sequence[Pair], name: str, *angle: float) -> None:
    """Apply a two-qubit gate to each pair."""
    for a, b in each(pairs, name):
        wrong = {f"{name}_arguments_swapped": (b, a), f"{name}_all_from_qubit_0": (0, b or a)}
        gate(*angle, *slip((a, b), **wrong))


def rotate(gate: Callable[..., object], angles: Sequence[float], name: str) -> None:
    """Turn each qubit by its own angle."""
    for qubit in each(range(len(angles)), name):
        wrong = {
            "all_get_the_first_angle": 0,
            "angles_shifted": qubit - 1,
            "angles_reversed": ~qubit,
        }
        gate(angles[slip(qubit, **{f"{name}_{how}": at for how, at in wrong.items()})], qubit)


def number(rng: Generator, bits: int) -> int:
    """A random non-zero number of this many bits."""
    return int(rng.integers(1, 2 ** min(bits, 62)))


def angle(rng: Generator) -> float:
    """A random angle."""
    return float(rng.uniform(-math.pi, math.pi))


def layers(rng: Generator, most: int) -> int:
    """A number from 1 to `most`, with small ones likelier."""
    return int((most + 1) ** rng.random())


def repeats(count: int) -> range:
    """A loop over steps, whose count may be off."""
    return range(slip(count, one_step_short=count - 1, one_step_more=count + 1, loop_left_out=1))


def line(width: int) -> list[Pair]:
    """Neighbours on a line, in order."""
    return [(qubit, qubit + 1) for qubit in range(width - 1)]


def bricks(width: int) -> list[Pair]:
    """Neighbours on a line: the even pairs, then the odd ones."""
    even = line(width)[::2]
    return even + slip(line(width)[1::2], odd_bonds_left_out=[], even_bonds_twice=even)


def ring(width: int) -> list[Pair]:
    """Neighbours on a ring."""
    return line(width) + [(width - 1, 0)] * slip(width > 2, ring_not_closed=False)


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
    for high in each(range(width)[::-1], "qft_outer_loop"):
        block.h(slip(high, qft_h_on_mirrored_index=width - 1 - high))
        for low in each(range(max(high - reach, 0), high)[::-1], "qft_inner_loop"):
            gap = high - low
            gap = slip(gap, qft_power_high=gap + 1, qft_power_low=gap - 1, qft_power_is_index=low)
            part = slip(2**gap, qft_sign_wrong=-(2**gap), qft_times_for_power=2 * gap)
            slip(block.cp, qft_crz_for_cp=block.crz)(math.pi / part, low, high)
    for low in range(width // 2 * slip(swaps, qft_swaps_left_out=False, qft_extra_swaps=True)):
        block.swap(low, slip(width - 1 - low, qft_swaps_by_halves=low + width // 2))
    undone = slip(block.inverse(), qft_not_inverted=block, qft_only_reversed=block.reverse_ops())
    wires = slip(qubits, qft_on_reversed_qubits=qubits[::-1])
    circuit.compose(undone if inverse else block, wires, inplace=True)


def mark(circuit: QuantumCircuit, qubits: Sequence[int], value: int, name: str = "oracle") -> None:
    """Flip the sign of the basis state `value`."""
    zeros = slip(~value, **{f"{name}_flips_the_ones": value})
    flip(circuit, order := slip(qubits, oracle_big_endian=qubits[::-1]), zeros)
    *controls, last = slip(qubits, **{f"{name}_lacks_a_control": qubits[1:]})
    if slip(False, **{f"{name}_x_for_z": True}):
        circuit.mcx(controls, last)
    elif len(controls) < 3:
        (circuit.z, circuit.cz, circuit.ccz)[len(controls)](*controls, last)
    else:
        circuit.mcp(math.pi, controls, last)
    flip(circuit, order, slip(zeros, **{f"{name}_not_uncomputed": 0}))


def diffuse(circuit: QuantumCircuit, qubits: Sequence[int]) -> None:
    """Grover's reflection about the uniform state."""
    spread(circuit, qubits, "diffuser_first_hadamards")
    mark(circuit, qubits, 0, "diffuser")
    spread(circuit, qubits, "diffuser_last_hadamards")


def pass_excitation(circuit: QuantumCircuit, source: int, target: int, kept: float) -> None:
    """Move an excitation to `target`, leaving it on `source` with probability `kept`."""
    root = math.sqrt(kept)
    half = slip(math.acos(root), root_left_out=math.acos(kept), asin_for_acos=math.asin(root))
    circuit.cry(slip(2 * half, factor_2_left_out=half), source, target)
    circuit.cx(*slip((target, source), cx_arguments_swapped=(source, target)))


def random_gates(
    circuit: QuantumCircuit, rng: Generator, names: Sequence[str], qubits: Iterable[int]
) -> None:
    """On each qubit, one of the named gates, which take no angle."""
    for qubit in qubits:
        getattr(circuit, names[int(rng.integers(len(names)))])(qubit)


def phase_estimation(width: int, phase: float, *, swaps: bool = True) -> QuantumCircuit:
    """Estimate a phase gate's angle, in turns, on all qubits but the last."""
    counting = range(width - 1)
    circuit = basis_state(width, slip(1 << (width - 1), eigenstate_not_prepared=0))
    spread(circuit, counting)
    for qubit in each(counting, "controlled_powers"):
        k = qubit if slip(swaps, powers_in_reverse=not swaps) else width - 2 - qubit
        power = slip(2**k, power_one_high=2 ** (k + 1), times_for_power=2 * k, xor_for_power=2 ^ k)
        radians = phase * power * slip(math.tau, pi_for_two_pi=math.pi, turns_for_radians=1)
        circuit.cp(math.remainder(radians, math.tau), qubit, width - 1)
    fourier(circuit, counting, inverse=True, swaps=swaps)
    return measured(circuit, counting)


def parity_oracle(width: int, secret: int) -> QuantumCircuit:
    """Bernstein and Vazirani's circuit, with the last qubit as its ancilla."""
    inputs = range(width - 1)
    circuit = basis_state(width, slip(1 << (width - 1), ancilla_not_flipped=0))
    spread(circuit, range(width))
    secret = slip(secret, secret_complemented=~secret, secret_shifted=secret >> 1)
    order = slip(inputs, secret_big_endian=inputs[::-1])
    pairs = [(qubit, width - 1) for bit, qubit in enumerate(order) if secret >> bit & 1]
    entangle(slip(circuit.cx, cz_for_cx=circuit.cz), pairs, "oracle")
    spread(circuit, inputs, "last_hadamards")
    return measured(circuit, inputs)


def ghz_chain(width: int) -> QuantumCircuit:
    """A GHZ state grown along a line, not yet measured."""
    circuit = QuantumCircuit(width)
    circuit.h(slip([0], h_on_every_qubit=list(range(width)), h_on_the_last_qubit=[width - 1]))
    entangle(slip(circuit.cx, cz_for_cx=circuit.cz), line(width), "chain")
    return circuit


def w_chain(width: int) -> QuantumCircuit:
    """A W state grown along a line, not yet measured."""
    circuit = basis_state(width, 1)
    for source, target in each(line(width), "chain"):
        left = slip(width - source, share_fixed=width, share_off_by_one=width - target)
        pass_excitation(circuit, source, target, 1 / left)
    return circuit


def teleport(circuit: QuantumCircuit, source: int, name: str = "bell") -> None:
    """Teleport `source` two qubits up, with feed-forward from a new register."""
    circuit.add_register(bell := ClassicalRegister(2, name))
    circuit.h(source + slip(1, pair_h_on_wrong_qubit=2))
    circuit.cx(source + 1, source + 2)
    circuit.cx(*slip((source, source + 1), bell_cx_arguments_swapped=(source + 1, source)))
    circuit.h(source)
    circuit.measure([source, source + 1], bell)
    for bit, gate in each([(1, circuit.x), (0, circuit.z)], "corrections"):
        with circuit.if_test((bell[slip(bit, bits_exchanged=1 - bit)], slip(1, condition_is_0=0))):
            gate(source + 2)
