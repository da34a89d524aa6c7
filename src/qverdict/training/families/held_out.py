"""The templates that accuracy is measured on. No model is trained or tuned on them."""

from __future__ import annotations

from numpy.random import Generator
from qiskit import QuantumCircuit

from qverdict.training.families import blocks
from qverdict.training.families.blocks import Template, angle, layers, measured, number


def ghz(rng: Generator, width: int) -> QuantumCircuit:
    """The textbook GHZ chain."""
    return measured(blocks.ghz_chain(width))


def w_state(rng: Generator, width: int) -> QuantumCircuit:
    """A W state grown along a line."""
    return measured(blocks.w_chain(width))


def qft(rng: Generator, width: int) -> QuantumCircuit:
    """The Fourier transform of a periodic state."""
    period = int(rng.integers(1, min(width, 4)))
    circuit = blocks.basis_state(width, number(rng, period))
    circuit.h(range(period, width))
    blocks.fourier(circuit, range(width))
    return measured(circuit)


def qpe(rng: Generator, width: int) -> QuantumCircuit:
    """Phase estimation of an eigenstate, with a phase that may fall between two outcomes."""
    phase = (number(rng, width - 1) + rng.choice([0, rng.random()])) / 2 ** (width - 1)
    return blocks.phase_estimation(width, phase, swaps=bool(rng.random() < 0.5))


def grover(rng: Generator, width: int) -> QuantumCircuit:
    """Grover's search, in independent blocks of two to four qubits."""
    circuit = QuantumCircuit(width)
    circuit.h(range(width))
    count = -(-width // 4)
    for block in range(count):
        qubits = range(block * width // count, (block + 1) * width // count)
        answer = number(rng, len(qubits))
        for _ in range(layers(rng, min(len(qubits) - 1, 2))):
            blocks.mark(circuit, qubits, answer)
            blocks.diffuse(circuit, qubits)
    return measured(circuit)


def bernstein_vazirani(rng: Generator, width: int) -> QuantumCircuit:
    """A random secret string."""
    return blocks.parity_oracle(width, number(rng, width - 1))


def ripple_adder(rng: Generator, width: int) -> QuantumCircuit:
    """Cuccaro's adder on interleaved registers, with a carry out where the width is even."""
    circuit = blocks.basis_state(width, number(rng, width - 1) << 1)
    cells = [(low, low + 1, low + 2) for low in range(0, width - 2, 2)]
    for carry, total, addend in cells:
        circuit.cx(addend, total)
        circuit.cx(addend, carry)
        circuit.ccx(carry, total, addend)
    if width % 2 == 0:
        circuit.cx(width - 2, width - 1)
    for carry, total, addend in reversed(cells):
        circuit.ccx(carry, total, addend)
        circuit.cx(addend, carry)
        circuit.cx(carry, total)
    return measured(circuit)


def qaoa_maxcut(rng: Generator, width: int) -> QuantumCircuit:
    """QAOA for the largest cut of a ring with random chords."""
    chords = blocks.matching(rng, width)[: rng.integers(width // 2 + 1)]
    edges = sorted({(min(pair), max(pair)) for pair in blocks.ring(width) + chords})
    circuit = QuantumCircuit(width)
    circuit.h(range(width))
    for _ in range(layers(rng, 3)):
        gamma, beta = rng.uniform(0.4, 1.1), rng.uniform(0.4, 1.0)
        for pair in edges:
            circuit.rzz(-gamma, *pair)
        circuit.rx(beta, range(width))
    return measured(circuit)


def real_amplitudes(rng: Generator, width: int) -> QuantumCircuit:
    """A variational ansatz of RY layers and CX ladders."""
    circuit = QuantumCircuit(width)
    for layer in range(1 + layers(rng, 8)):
        for pair in reversed(blocks.line(width)) if layer else ():
            circuit.cx(*pair)
        for qubit in range(width):
            circuit.ry(angle(rng), qubit)
    return measured(circuit)


def hardware_efficient(rng: Generator, width: int) -> QuantumCircuit:
    """Layers of RY and RZ between rings of CX."""
    circuit = QuantumCircuit(width)
    for layer in range(1 + layers(rng, 5)):
        for pair in blocks.ring(width) if layer else ():
            circuit.cx(*pair)
        for qubit in range(width):
            circuit.ry(angle(rng), qubit)
            circuit.rz(angle(rng), qubit)
    return measured(circuit)


def ising(rng: Generator, width: int) -> QuantumCircuit:
    """Trotter steps of an Ising chain in a transverse field."""
    circuit, field, coupling = QuantumCircuit(width), rng.uniform(0.2, 0.9), rng.uniform(0.3, 1.4)
    for _ in range(1 + layers(rng, 14)):
        circuit.rx(field, range(width))
        for pair in blocks.bricks(width):
            circuit.rzz(coupling, *pair)
    return measured(circuit)


def quantum_volume(rng: Generator, width: int) -> QuantumCircuit:
    """General two-qubit blocks on random pairs."""
    circuit = QuantumCircuit(width)
    for _ in range(1 + layers(rng, width - 1)):
        for pair in blocks.matching(rng, width):
            for step in range(4):
                if step:
                    circuit.cx(*pair)
                for qubit in pair:
                    circuit.u(angle(rng), angle(rng), angle(rng), qubit)
    return measured(circuit)


def mirror(rng: Generator, width: int) -> QuantumCircuit:
    """Clifford layers, random Paulis, and the layers undone, which leaves one answer."""
    half = QuantumCircuit(width)
    for layer in range(layers(rng, 20)):
        blocks.random_gates(half, rng, ("h", "sx", "s"), range(width))
        for pair in blocks.line(width)[layer % 2 :: 2]:
            half.cz(*pair)
    circuit = half.copy()
    circuit.barrier()
    blocks.random_gates(circuit, rng, ("x", "y", "z"), range(width))
    circuit.barrier()
    return measured(circuit.compose(half.inverse()))


def graph_stabilizers(rng: Generator, width: int) -> QuantumCircuit:
    """A graph state, measured so that every other qubit's stabilizer shows."""
    circuit = QuantumCircuit(width)
    circuit.h(range(width))
    for pair in blocks.bricks(width) if width % 2 else blocks.ring(width):
        circuit.cz(*pair)
    circuit.h(range(int(rng.integers(2)), width, 2))
    return measured(circuit)


def teleportation(rng: Generator, width: int) -> QuantumCircuit:
    """A qubit is teleported with feed-forward, and copied onto the remaining ones."""
    circuit = QuantumCircuit(max(width, 3))
    circuit.ry(angle(rng), 0)
    blocks.teleport(circuit, 0)
    for pair in blocks.line(width)[2:]:
        circuit.cx(*pair)
    return measured(circuit, range(2, circuit.num_qubits))


TEMPLATES: dict[str, Template] = {
    template.__name__: template
    for template in (
        ghz,
        w_state,
        qft,
        qpe,
        grover,
        bernstein_vazirani,
        ripple_adder,
        qaoa_maxcut,
        real_amplitudes,
        hardware_efficient,
        ising,
        quantum_volume,
        mirror,
        graph_stabilizers,
        teleportation,
    )
}
