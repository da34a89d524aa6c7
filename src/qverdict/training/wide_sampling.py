"""Counts of wide circuits sampled shot by shot, which the predictions never are."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import stim
from numpy.random import Generator
from qiskit import QuantumCircuit
from qiskit.circuit.library import UnitaryGate

from qverdict.arrays import Bits, Complexes, Floats
from qverdict.circuit.program import Op, Program
from qverdict.devices.channels import PAULIS, relaxation_paulis
from qverdict.devices.device import Qubit
from qverdict.simulation.noise import NoisyProgram
from qverdict.simulation.wide.bitsets import Span, to_masks
from qverdict.simulation.wide.blocks import Gate, absorb
from qverdict.simulation.wide.chains import Tensors, run_chains
from qverdict.simulation.wide.clifford import instructions, record_columns

TRAJECTORIES = 40
_BOND = 32


def stim_circuit(program: Program, noisy: NoisyProgram | None = None) -> stim.Circuit | None:
    """A program gate by gate, or `None` if a gate is not Clifford or is conditional.

    Args:
        program: The ideal operations.
        noisy: Those operations as the device runs them, with any extra ones. Every error is
            twirled, coherent ones included, except the final misreadings, which are left out.
    """
    lines, ideal = [], iter(program.ops)
    wanted = next(ideal, None)
    for position, op in enumerate((noisy.program if noisy else program).ops):
        meant = None
        if wanted is not None and (op.name, op.qubits, op.params) == (wanted[:2] + wanted[4:5]):
            meant, wanted = wanted, next(ideal, None)
        if op.name in ("barrier", "delay"):
            continue
        if op.conditions or len(op.qubits) > 2:
            return None
        on = " ".join(map(str, op.qubits))
        noise = noisy.noise[position] if noisy else None
        cals = [noisy.qubits[qubit] for qubit in op.qubits] if noisy else []
        lines += _decay(op, cals, noise.waits) if noise else []
        if op.name == "measure":
            midway = noisy and position not in noisy.program.final_measurements
            lines.append(
                f"M({(cals[0].p0_given_1 + cals[0].p1_given_0) / 2 if midway else 0}) {on}"
            )
        elif op.matrix is None:
            lines.append(f"R {on}")
        elif meant is not None and meant.matrix is not None:
            if (text := _gate_text(meant.matrix.astype(complex).tobytes())) is None:
                return None
            lines.append(text.format(*op.qubits))
        if noise:
            lines += _coherent(op, meant, on)
            if noise.depolarizing:
                chance = noise.depolarizing * (1 - 4.0 ** -len(op.qubits))
                lines.append(f"DEPOLARIZE{len(op.qubits)}({chance}) {on}")
            lines += _decay(op, cals, [noise.duration] * len(cals))
    return stim.Circuit("\n".join(lines))


def _decay(op: Op, cals: Sequence[Qubit], times: Sequence[float]) -> list[str]:
    return [
        "PAULI_CHANNEL_1({},{},{}) {}".format(*relaxation_paulis(seconds, cal.t1, cal.t2), qubit)
        for qubit, cal, seconds in zip(op.qubits, cals, times, strict=True)
        if seconds
    ]


def _coherent(op: Op, meant: Op | None, on: str) -> list[str]:
    if op.matrix is None or (meant is not None and meant.matrix is op.matrix):
        return []
    error = (
        op.matrix if meant is None or meant.matrix is None else op.matrix @ meant.matrix.conj().T
    )
    # Stim lists the first qubit as the higher digit.
    basis = PAULIS if len(op.qubits) == 1 else _stim_pairs()
    chances = np.abs(np.einsum("pij,ji->p", basis, error) / len(error)) ** 2 * 0.999
    return [f"PAULI_CHANNEL_{len(op.qubits)}({','.join(f'{c:.3e}' for c in chances[1:])}) {on}"]


@cache
def _stim_pairs() -> Complexes:
    return np.array([np.kron(second, first) for first in PAULIS for second in PAULIS])


@cache
def _gate_text(data: bytes) -> str | None:
    flat = np.frombuffer(data, complex)
    matrix = flat.reshape(2, 2) if len(flat) == 4 else flat.reshape(4, 4)
    try:
        tableau = stim.Tableau.from_unitary_matrix(matrix, endian="little")
    except ValueError:
        return None
    # Stim rounds a gate that is nearly Clifford.
    rebuilt = tableau.to_unitary_matrix(endian="little")
    if abs(np.vdot(rebuilt, matrix)) < len(matrix) * (1 - 1e-6):
        return None
    return instructions(tableau)


def stim_shots(circuit: stim.Circuit, program: Program, shots: int, rng: Generator) -> Bits:
    """Rows of the program's output bits."""
    records = circuit.compile_sampler(seed=int(rng.integers(2**62))).sample(shots)
    result: Bits = records[:, record_columns(program)].astype(np.uint8)
    return result


def stabilizer_distance(first: Bits, second: Bits) -> float:
    """The total variation distance of two Clifford circuits, from enough noiseless shots.

    Each is uniform on an affine space, and they share a space of the size of their intersection.
    """
    rows = [to_masks(bits ^ bits[0]) for bits in (first, second)]
    ranks = [len(each) - len(Span(each).relations) for each in rows]
    joint = Span(rows[0] + rows[1])
    if joint.reduce(to_masks(first[:1] ^ second[:1])[0])[0]:
        return 1.0
    shared = sum(ranks) - (len(first) + len(second) - len(joint.relations))
    return float(1 - 2.0 ** (shared - max(ranks)))


def chain_states(variants: Sequence[Sequence[Gate]], sites: Sequence[int]) -> list[Tensors]:
    """Aer's state for each list of gates, with program qubit `k` at `sites[k]` along the chain."""
    circuits: list[Any] = []
    for gates in variants:
        circuits.append(QuantumCircuit(max(sites) + 1))
        for wires, matrix, _ in absorb(gates):
            unitary = UnitaryGate(matrix, check_input=False)
            circuits[-1].append(unitary, [sites[wire] for wire in wires], copy=False)
    return run_chains(circuits, _BOND)


def gates_of(program: Program) -> list[Gate]:
    """A program's gates, without its measurements."""
    return [Gate(op.qubits, op.matrix) for op in program.ops if op.matrix is not None]


def walk_chain(tensors: Tensors, draws: Floats) -> tuple[Bits, Floats]:
    """Outcomes and their probabilities. A bit is 1 where its draw is below its chance of being 1.

    Uniform draws sample the state, and draws of -1 and 2 force an outcome.
    """
    bits, chances = np.zeros(draws.shape, np.uint8), np.ones(len(draws))
    left = np.ones((len(draws), 1), complex)
    for site, tensor in enumerate(tensors):
        branches = left @ tensor
        weights = (np.abs(branches) ** 2).sum(axis=2) + 1e-300
        bits[:, site] = draws[:, site] < weights[1] / weights.sum(axis=0)
        chosen = bits[:, site], np.arange(len(draws))
        chances *= weights[chosen] / weights.sum(axis=0)
        left = branches[chosen] / np.sqrt(weights[chosen])[:, None]
    return bits, chances


def read_sites(program: Program, sites: Sequence[int]) -> list[int]:
    """The site that each output bit is read from."""
    return [sites[program.ops[position].qubits[0]] for position in program.readouts]


def trajectory_shots(noisy: NoisyProgram, sites: Sequence[int], shots: int, rng: Generator) -> Bits:
    """Rows of output bits from a few trajectories, with the coherent errors as they are."""
    variants: list[list[Gate]] = [[] for _ in range(TRAJECTORIES)]

    def kick(qubits: tuple[int, ...], chance: float, paulis: Sequence[int]) -> None:
        for hit in np.flatnonzero(rng.random(TRAJECTORIES) < chance) if chance else ():
            variants[hit] += [Gate((qubit,), PAULIS[rng.choice(paulis)]) for qubit in qubits]

    def decay(op: Op, times: Sequence[float]) -> None:
        for qubit, seconds in zip(op.qubits, times, strict=True):
            x, y, z = relaxation_paulis(seconds, noisy.qubits[qubit].t1, noisy.qubits[qubit].t2)
            kick((qubit,), x + y, (1, 2))
            kick((qubit,), z, (3,))

    for op, noise in zip(noisy.program.ops, noisy.noise, strict=True):
        decay(op, noise.waits)
        if op.matrix is not None:
            for gates in variants:
                gates.append(Gate(op.qubits, op.matrix))
            kick(op.qubits, noise.depolarizing, range(4))
            decay(op, [noise.duration] * len(op.qubits))
    size = shots // TRAJECTORIES, max(sites) + 1
    rows = [walk_chain(state, rng.random(size))[0] for state in chain_states(variants, sites)]
    return np.concatenate(rows)[:, read_sites(noisy.program, sites)]


def misread(bits: Bits, noisy: NoisyProgram, rng: Generator) -> Bits:
    """The rows with the errors of the final measurements."""
    program = noisy.program
    cals = [noisy.qubits[program.ops[position].qubits[0]] for position in program.readouts]
    final = np.array([position in program.final_measurements for position in program.readouts])
    chances = np.where(bits, [c.p0_given_1 for c in cals], [c.p1_given_0 for c in cals])
    result: Bits = bits ^ (rng.random(bits.shape) < chances * final)
    return result
