"""The templates that models are trained and tuned on."""

from __future__ import annotations

import math

from numpy.random import Generator
from qiskit import ClassicalRegister, QuantumCircuit

from qverdict.training.families import blocks
from qverdict.training.families.blocks import angle, entangle, layers, measured, number, spread
from qverdict.training.families.slips import each, slip, turn


def ghz_tree(rng: Generator, width: int) -> QuantumCircuit:
    """A cat state grown along a random tree, sometimes with unequal weights or flipped bits."""
    circuit = QuantumCircuit(width)
    order = rng.permutation(width).tolist()
    if rng.random() < 0.7:
        circuit.h(order[0])
    else:
        circuit.ry(rng.uniform(0.8, 2.3), order[0])
    pairs = [(order[rng.integers(max(at - 3, 0), at)], order[at]) for at in range(1, width)]
    entangle(circuit.cx, pairs, "tree")
    if rng.random() < 0.4:
        blocks.flip(circuit, range(width), number(rng, width))
    return measured(circuit)


def ghz_parity(rng: Generator, width: int) -> QuantumCircuit:
    """A point of a GHZ state's parity oscillation."""
    circuit = QuantumCircuit(width)
    circuit.h(0)
    entangle(circuit.cx, [((qubit - 1) // 2, qubit) for qubit in range(1, width)], "tree")
    circuit.rz(turn(angle(rng), "phase"), range(width))
    spread(circuit, range(width), "basis_change")
    return measured(circuit)


def w_tree(rng: Generator, width: int) -> QuantumCircuit:
    """A W state made by splitting the excitation again and again."""
    circuit = blocks.basis_state(width, 1)
    spans = [(0, width)]
    while spans:
        low, high = spans.pop()
        if high - low > 1:
            cut = int(rng.integers(low + 1, high))
            blocks.pass_excitation(circuit, low, cut, (cut - low) / (high - low))
            spans += [(low, cut), (cut, high)]
    return measured(circuit)


def qft_readout(rng: Generator, width: int) -> QuantumCircuit:
    """An approximate inverse Fourier transform that reads a frequency from product phases."""
    circuit = QuantumCircuit(width)
    frequency = number(rng, width) + rng.choice([0, rng.random()])
    spread(circuit, range(width))
    for qubit in each(range(width), "phases"):
        power = slip(qubit + 1, power_one_low=qubit, powers_in_reverse=width - qubit)
        circuit.p(math.remainder(turn(math.tau * frequency / 2**power, "phase"), math.tau), qubit)
    blocks.fourier(circuit, range(width), inverse=True, swaps=False, reach=int(rng.integers(2, 7)))
    return measured(circuit)


def qpe_rotation(rng: Generator, width: int) -> QuantumCircuit:
    """Phase estimation of a Z rotation on a state that is not its eigenstate."""
    circuit = QuantumCircuit(width)
    counting, phase = range(width - 1), angle(rng)
    circuit.ry(angle(rng), width - 1)
    spread(circuit, counting)
    for qubit in each(counting, "controlled_powers"):
        k = width - 1 - qubit
        power = slip(2**k, powers_in_reverse=2 ** (qubit + 1), square_for_power=k**2, no_power=1)
        radians = math.remainder(turn(phase * power, "phase"), 2 * math.tau)
        slip(circuit.crz, cp_for_crz=circuit.cp)(radians, qubit, width - 1)
    blocks.fourier(circuit, counting, inverse=True, swaps=False)
    return measured(circuit, counting)


def amplification(rng: Generator, width: int) -> QuantumCircuit:
    """Amplitude amplification from a biased state, with the result copied to the other qubits."""
    searched = range(min(width, int(rng.integers(2, 5))))
    circuit, tilts = QuantumCircuit(width), rng.uniform(1.1, 2.0, len(searched))
    blocks.rotate(circuit.ry, tilts.tolist(), "preparation")
    answer = number(rng, len(searched))
    for _ in blocks.repeats(1):
        blocks.mark(circuit, searched, answer)
        blocks.rotate(circuit.ry, slip(-tilts, inverse_left_out=tilts).tolist(), "inverse")
        blocks.mark(circuit, searched, 0, "reflection")
        blocks.rotate(circuit.ry, tilts.tolist(), "preparation")
    entangle(circuit.cx, list(enumerate(range(len(searched), width))), "copies")
    return measured(circuit)


def hidden_shift(rng: Generator, width: int) -> QuantumCircuit:
    """The hidden shift of a bent function, which has one answer."""
    circuit, shift, pairs = QuantumCircuit(width), number(rng, width), blocks.matching(rng, width)
    paired = [qubit for pair in pairs for qubit in pair]
    for mask in (shift, 0):
        spread(circuit, paired)
        blocks.flip(circuit, range(width), mask)
        entangle(slip(circuit.cz, cx_for_cz=circuit.cx), pairs, "oracle")
        undone = sum((mask >> q & 1) << k for k, q in enumerate(paired))
        blocks.flip(circuit, paired, slip(undone, shift_not_uncomputed=0, wrong_mask=mask))
    spread(circuit, paired, "last_hadamards")
    return measured(circuit)


def simon(rng: Generator, width: int) -> QuantumCircuit:
    """Simon's problem, with only the input register measured."""
    size = width - width // 2
    circuit, secret = QuantumCircuit(width), number(rng, width // 2)
    spread(circuit, slip(range(size), hadamards_on_wrong_register=range(size, width)))
    entangle(circuit.cx, [(qubit, size + qubit) for qubit in range(width // 2)], "copies")
    entangle(circuit.cx, [(0, size + q) for q in range(1, width // 2) if secret >> q & 1], "oracle")
    spread(circuit, range(size), "last_hadamards")
    return measured(circuit, range(size))


def fourier_adder(rng: Generator, width: int) -> QuantumCircuit:
    """Draper's addition of one register to another."""
    size = width // 2
    circuit, total = blocks.basis_state(width, number(rng, width)), range(size, width)
    if rng.random() < 0.4:
        circuit.h(0)
    blocks.fourier(circuit, total, swaps=False)
    for high, target in enumerate(slip(total, sum_register_reversed=total[::-1])):
        for low in each(range(min(high + 1, size)), "addition"):
            circuit.cp(turn(math.pi / 2 ** (high - low), "addition"), low, target)
    blocks.fourier(circuit, total, inverse=True, swaps=False)
    return measured(circuit)


def reversible_logic(rng: Generator, width: int) -> QuantumCircuit:
    """Random classical gates on a basis state."""
    circuit = blocks.basis_state(width, number(rng, width))
    for _ in range(1 + layers(rng, 2 * width)):
        size = min(width, int(rng.integers(2, 4)))
        qubits = rng.choice(width, size, replace=False).tolist()
        (circuit.cx if size == 2 else circuit.ccx)(*slip(qubits, target_first=qubits[::-1]))
    return measured(circuit)


def qaoa_weighted(rng: Generator, width: int) -> QuantumCircuit:
    """QAOA for an Ising model with random couplings and fields, written with CX and RZ."""
    edges = blocks.matching(rng, width)[: rng.integers(width // 2 + 1)]
    edges, weights = blocks.bricks(width) + edges, rng.choice([-1, 0.5, 1], 2 * width)
    fields = rng.choice([-1, 0, 1], width) * (rng.random() < 0.5)
    circuit = QuantumCircuit(width)
    spread(circuit, range(width))
    for gamma, beta in each(rng.uniform(0.3, (1.3, 1.2), (layers(rng, 4), 2)).tolist(), "layers"):
        for (first, second), weight in each(list(zip(edges, weights, strict=False)), "cost"):
            circuit.cx(first, second)
            radians = turn(gamma * slip(weight, weights_left_out=1), "cost_angle")
            circuit.rz(radians, slip(second, rz_on_the_control=first))
            if slip(True, cx_not_uncomputed=False):
                circuit.cx(first, second)
        for qubit in each(fields.nonzero()[0].tolist(), "fields"):
            circuit.rz(gamma * fields[qubit], qubit)
        circuit.rx(turn(slip(beta, gamma_for_beta=gamma), "beta"), range(width))
    return measured(circuit)


def brick_ansatz(rng: Generator, width: int) -> QuantumCircuit:
    """Layers of RX and RY between bricks of CZ."""
    circuit, most = QuantumCircuit(width), math.pi * rng.choice([0.3, 1.0])
    table = rng.uniform(-most, most, (1 + layers(rng, 12), 2, width))
    for layer, rows in enumerate(each(table.tolist(), "layers")):
        entangle(slip(circuit.cz, cx_for_cz=circuit.cx), blocks.bricks(width) * bool(layer), "cz")
        first, second = slip(rows, rx_and_ry_angles_exchanged=rows[::-1])
        blocks.rotate(circuit.rx, [turn(value, "rx") for value in first], "rx")
        blocks.rotate(slip(circuit.ry, rz_for_ry=circuit.rz), second, "ry")
    return measured(circuit)


def givens_ansatz(rng: Generator, width: int) -> QuantumCircuit:
    """A chemistry ansatz that conserves the number of particles."""
    circuit = blocks.basis_state(width, 0x55555555)
    for row in rng.uniform(-math.pi / 2, math.pi / 2, (layers(rng, 4), width)):
        for first, second in each(blocks.bricks(width), "givens"):
            circuit.cx(second, first)
            circuit.cry(turn(row[first], "givens"), first, second)
            circuit.cx(*slip((second, first), closing_cx_arguments_swapped=(first, second)))
    return measured(circuit)


def heisenberg(rng: Generator, width: int) -> QuantumCircuit:
    """Trotter steps of an XXZ chain."""
    circuit = blocks.basis_state(width, number(rng, width))
    step, anisotropy = rng.uniform(0.1, 0.7), rng.uniform(0.3, 1.5)
    for _ in blocks.repeats(layers(rng, 8)):
        for pair in each(blocks.bricks(width), "bonds"):
            circuit.rxx(radians := turn(step, "time_step"), *pair)
            slip(circuit.ryy, rxx_pasted_for_ryy=circuit.rxx)(turn(radians, "yy_angle"), *pair)
            circuit.rzz(radians * slip(anisotropy, anisotropy_left_out=1), *pair)
    return measured(circuit)


def random_layers(rng: Generator, width: int) -> QuantumCircuit:
    """Random sampling with gates from a small set."""
    circuit = QuantumCircuit(width)
    circuit.h(range(width))
    for layer in range(1 + layers(rng, 30)):
        for pair in blocks.line(width)[layer % 2 :: 2]:
            (circuit.iswap if rng.random() < 0.3 else circuit.cz)(*pair)
        blocks.random_gates(circuit, rng, ("t", "tdg", "s"), range(width))
        blocks.random_gates(circuit, rng, ("sx", "h"), range(width))
    return measured(circuit)


def echo(rng: Generator, width: int) -> QuantumCircuit:
    """Random rotations and their inverse, behind a barrier that keeps them from cancelling."""
    half = QuantumCircuit(width)
    for _ in range(layers(rng, 8)):
        for qubit in range(width):
            half.ry(angle(rng), qubit)
        entangle(half.cx, blocks.bricks(width), "bricks")
    circuit = blocks.basis_state(width, number(rng, width)).compose(half)
    circuit.barrier()
    undo = slip(half.inverse(), inverse_left_out=half, only_reversed=half.reverse_ops())
    return measured(circuit.compose(undo))


def clifford_walk(rng: Generator, width: int) -> QuantumCircuit:
    """A random sequence of Clifford gates."""
    circuit = QuantumCircuit(width)
    for _ in range(width + layers(rng, 4 * width)):
        first, second = rng.choice(width, 2, replace=False).tolist()
        blocks.random_gates(circuit, rng, ("h", "s", "x", "sx", "z"), [first])
        (circuit.cx if rng.random() < 0.7 else circuit.cz)(first, second)
    return measured(circuit)


def qubit_reuse(rng: Generator, width: int) -> QuantumCircuit:
    """A parity is measured midway and fed forward, and its qubit is reset and used again."""
    circuit, last = QuantumCircuit(width), width - 1
    circuit.add_register(parity := ClassicalRegister(1, "parity"))
    for qubit in range(last):
        circuit.ry(angle(rng), qubit)
    for qubit in range(max(last - 2, 0), last):
        circuit.cx(qubit, last)
    circuit.measure(last, parity[0])
    with circuit.if_test((parity[0], slip(1, condition_is_0=0))):
        circuit.x(slip(last - 1, correction_on_wrong_qubit=0))
    if slip(True, reset_left_out=False):
        circuit.reset(last)
    entangle(circuit.cx, blocks.line(width), "ladder")
    return measured(circuit)


def qaoa_ramp(rng: Generator, width: int) -> QuantumCircuit:
    """QAOA on a line with a few chords, with angles on a linear ramp."""
    edges = blocks.matching(rng, width)[: rng.integers(3)] + blocks.bricks(width)
    circuit, depth, size = QuantumCircuit(width), layers(rng, 3), rng.uniform(0.9, 1.7)
    spread(circuit, range(width))
    for layer in blocks.repeats(depth):
        time = slip(layer + 1, ramp_from_zero=layer, ramp_backwards=depth - layer) / (depth + 1)
        cost = slip(circuit.rzz, crz_for_rzz=circuit.crz, ryy_for_rzz=circuit.ryy)
        entangle(cost, edges, "cost", turn(size * time, "gamma"))
        mixed = slip(list(range(width)), mixer_inside_edge_loop=[end for _, end in edges])
        for qubit in each(mixed, "mixer"):
            slip(circuit.rx, ry_for_rx=circuit.ry)(turn(size * (time - 1), "beta"), qubit)
    return measured(circuit)


def xy_quench(rng: Generator, width: int) -> QuantumCircuit:
    """Trotter steps of XX couplings in a Z field, from a product state."""
    circuit = blocks.basis_state(width, number(rng, width) * (rng.random() < 0.5))
    coupling, field = rng.uniform(0.3, 1.0, 2)
    for _ in blocks.repeats(1 + layers(rng, 5)):
        bond = slip(circuit.rxx, rzz_for_rxx=circuit.rzz)
        entangle(bond, blocks.bricks(width), "bonds", turn(coupling, "coupling"))
        for qubit in each(range(width), "field"):
            slip(circuit.rz, rx_for_rz=circuit.rx)(turn(field, "field"), qubit)
    return measured(circuit)


_BOTH = [ghz_tree, ghz_parity, w_tree, qft_readout, qpe_rotation, amplification, hidden_shift]
_BOTH += [simon, fourier_adder, reversible_logic, qaoa_weighted, brick_ansatz, givens_ansatz]
_BOTH += [heisenberg, echo, qubit_reuse]
# As in `held_out`.
TEMPLATES = (*_BOTH, random_layers, clifford_walk)
PROGRAMS = (*_BOTH, qaoa_ramp, xy_quench)
LAYERED = (qaoa_ramp, qaoa_weighted, xy_quench, heisenberg)
CHAINS = (xy_quench, brick_ansatz, heisenberg)
