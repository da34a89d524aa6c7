"""The templates that models are trained and tuned on."""

from __future__ import annotations

import math

from numpy.random import Generator
from qiskit import ClassicalRegister, QuantumCircuit

from qverdict.training.families import blocks
from qverdict.training.families.blocks import Template, angle, layers, measured, number


def ghz_tree(rng: Generator, width: int) -> QuantumCircuit:
    """A cat state grown along a random tree, sometimes with unequal weights or flipped bits."""
    circuit = QuantumCircuit(width)
    order = rng.permutation(width).tolist()
    if rng.random() < 0.7:
        circuit.h(order[0])
    else:
        circuit.ry(rng.uniform(0.8, 2.3), order[0])
    for place in range(1, width):
        circuit.cx(order[rng.integers(max(place - 3, 0), place)], order[place])
    if rng.random() < 0.4:
        blocks.flip(circuit, range(width), number(rng, width))
    return measured(circuit)


def ghz_parity(rng: Generator, width: int) -> QuantumCircuit:
    """A point of a GHZ state's parity oscillation."""
    circuit = QuantumCircuit(width)
    circuit.h(0)
    for qubit in range(1, width):
        circuit.cx((qubit - 1) // 2, qubit)
    circuit.rz(angle(rng), range(width))
    circuit.h(range(width))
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
    circuit.h(range(width))
    for qubit in range(width):
        circuit.p(math.remainder(math.tau * frequency / 2 ** (qubit + 1), math.tau), qubit)
    blocks.fourier(circuit, range(width), inverse=True, swaps=False, reach=int(rng.integers(2, 7)))
    return measured(circuit)


def qpe_rotation(rng: Generator, width: int) -> QuantumCircuit:
    """Phase estimation of a Z rotation on a state that is not its eigenstate."""
    circuit = QuantumCircuit(width)
    counting, turn = range(width - 1), angle(rng)
    circuit.ry(angle(rng), width - 1)
    circuit.h(counting)
    for qubit in counting:
        circuit.crz(math.remainder(turn * 2 ** (width - 1 - qubit), 2 * math.tau), qubit, width - 1)
    blocks.fourier(circuit, counting, inverse=True, swaps=False)
    return measured(circuit, counting)


def amplification(rng: Generator, width: int) -> QuantumCircuit:
    """Amplitude amplification from a biased state, with the result copied to the other qubits."""
    searched = range(min(width, int(rng.integers(2, 5))))
    circuit, tilts = QuantumCircuit(width), rng.uniform(1.1, 2.0, len(searched))
    for qubit in searched:
        circuit.ry(tilts[qubit], qubit)
    blocks.mark(circuit, searched, number(rng, len(searched)))
    for qubit in searched:
        circuit.ry(-tilts[qubit], qubit)
    blocks.mark(circuit, searched, 0)
    for qubit in searched:
        circuit.ry(tilts[qubit], qubit)
    for qubit in range(len(searched), width):
        circuit.cx(qubit - len(searched), qubit)
    return measured(circuit)


def hidden_shift(rng: Generator, width: int) -> QuantumCircuit:
    """The hidden shift of a bent function, which has one answer."""
    circuit, shift, pairs = QuantumCircuit(width), number(rng, width), blocks.matching(rng, width)
    paired = [qubit for pair in pairs for qubit in pair]
    for mask in (shift, 0):
        circuit.h(paired)
        blocks.flip(circuit, range(width), mask)
        for pair in pairs:
            circuit.cz(*pair)
        blocks.flip(circuit, paired, sum((mask >> q & 1) << k for k, q in enumerate(paired)))
    circuit.h(paired)
    return measured(circuit)


def simon(rng: Generator, width: int) -> QuantumCircuit:
    """Simon's problem, with only the input register measured."""
    size = width - width // 2
    circuit, secret = QuantumCircuit(width), number(rng, width // 2)
    circuit.h(range(size))
    for qubit in range(width // 2):
        circuit.cx(qubit, size + qubit)
    for qubit in range(1, width // 2):
        if secret >> qubit & 1:
            circuit.cx(0, size + qubit)
    circuit.h(range(size))
    return measured(circuit, range(size))


def fourier_adder(rng: Generator, width: int) -> QuantumCircuit:
    """Draper's addition of one register to another."""
    size = width // 2
    circuit, total = blocks.basis_state(width, number(rng, width)), range(size, width)
    if rng.random() < 0.4:
        circuit.h(0)
    blocks.fourier(circuit, total, swaps=False)
    for high, target in enumerate(total):
        for low in range(min(high + 1, size)):
            circuit.cp(math.pi / 2 ** (high - low), low, target)
    blocks.fourier(circuit, total, inverse=True, swaps=False)
    return measured(circuit)


def reversible_logic(rng: Generator, width: int) -> QuantumCircuit:
    """Random classical gates on a basis state."""
    circuit = blocks.basis_state(width, number(rng, width))
    for _ in range(1 + layers(rng, 2 * width)):
        size = min(width, int(rng.integers(2, 4)))
        qubits = rng.choice(width, size, replace=False).tolist()
        (circuit.cx if size == 2 else circuit.ccx)(*qubits)
    return measured(circuit)


def qaoa_weighted(rng: Generator, width: int) -> QuantumCircuit:
    """QAOA for an Ising model with random couplings and fields, written with CX and RZ."""
    edges = blocks.bricks(width) + blocks.matching(rng, width)[: rng.integers(width // 2 + 1)]
    weights = rng.choice([-1, 0.5, 1], len(edges))
    fields = rng.choice([-1, 0, 1], width) * (rng.random() < 0.5)
    circuit = QuantumCircuit(width)
    circuit.h(range(width))
    for _ in range(layers(rng, 4)):
        gamma, beta = rng.uniform(0.3, 1.3), rng.uniform(0.3, 1.2)
        for (first, second), weight in zip(edges, weights, strict=True):
            circuit.cx(first, second)
            circuit.rz(gamma * weight, second)
            circuit.cx(first, second)
        for qubit in fields.nonzero()[0].tolist():
            circuit.rz(gamma * fields[qubit], qubit)
        circuit.rx(beta, range(width))
    return measured(circuit)


def brick_ansatz(rng: Generator, width: int) -> QuantumCircuit:
    """Layers of RX and RY between bricks of CZ."""
    circuit, spread = QuantumCircuit(width), rng.choice([0.3, 1.0])
    for layer in range(1 + layers(rng, 12)):
        for pair in blocks.bricks(width) if layer else ():
            circuit.cz(*pair)
        for qubit in range(width):
            circuit.rx(spread * angle(rng), qubit)
            circuit.ry(spread * angle(rng), qubit)
    return measured(circuit)


def givens_ansatz(rng: Generator, width: int) -> QuantumCircuit:
    """A chemistry ansatz that conserves the number of particles."""
    circuit = blocks.basis_state(width, 0x55555555)
    for _ in range(layers(rng, 4)):
        for first, second in blocks.bricks(width):
            circuit.cx(second, first)
            circuit.cry(angle(rng) / 2, first, second)
            circuit.cx(second, first)
    return measured(circuit)


def heisenberg(rng: Generator, width: int) -> QuantumCircuit:
    """Trotter steps of an XXZ chain."""
    circuit = blocks.basis_state(width, number(rng, width))
    step, anisotropy = rng.uniform(0.1, 0.7), rng.uniform(0.3, 1.5)
    for _ in range(layers(rng, 8)):
        for pair in blocks.bricks(width):
            circuit.rxx(step, *pair)
            circuit.ryy(step, *pair)
            circuit.rzz(step * anisotropy, *pair)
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
        for pair in blocks.bricks(width):
            half.cx(*pair)
    circuit = blocks.basis_state(width, number(rng, width)).compose(half)
    circuit.barrier()
    return measured(circuit.compose(half.inverse()))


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
    with circuit.if_test((parity[0], 1)):
        circuit.x(last - 1)
    circuit.reset(last)
    for pair in blocks.line(width):
        circuit.cx(*pair)
    return measured(circuit)


TEMPLATES: dict[str, Template] = {
    template.__name__: template
    for template in (
        ghz_tree,
        ghz_parity,
        w_tree,
        qft_readout,
        qpe_rotation,
        amplification,
        hidden_shift,
        simon,
        fourier_adder,
        reversible_logic,
        qaoa_weighted,
        brick_ansatz,
        givens_ansatz,
        heisenberg,
        random_layers,
        echo,
        clifford_walk,
        qubit_reuse,
    )
}
