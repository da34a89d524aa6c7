"""Circuits' outputs at any width, sampled shot by shot, which the predictions never are."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
import stim
from numpy.random import Generator
from qiskit import QuantumCircuit
from qiskit.circuit.library import UnitaryGate
from scipy.sparse import csr_array
from scipy.sparse.csgraph import reverse_cuthill_mckee

from qverdict.arrays import Bits, Complexes, Floats
from qverdict.circuit.lowering import lower
from qverdict.circuit.program import Op, Program
from qverdict.devices.channels import PAULIS, relaxation_paulis
from qverdict.devices.device import Qubit
from qverdict.simulation.density import ideal_probabilities
from qverdict.simulation.noise import NoisyProgram
from qverdict.simulation.statevector import absorb_singles
from qverdict.simulation.wide.bitsets import Span, to_masks
from qverdict.simulation.wide.clifford import instructions, record_columns

# The most qubits of a density matrix, and of a state vector.
NARROW, DENSE = 12, 20
_TRAJECTORIES = 40
_BOND = 32


class Output(NamedTuple):
    """A distribution over rows of output bits, with its whole `table` where that is small."""

    sample: Callable[[int, Generator], Bits]
    chances: Callable[[Bits], Floats]
    table: Floats | None = None


def tabled(table: Floats) -> Output:
    """The distribution with these probabilities, whose index has output bit 0 lowest."""
    powers = np.arange(len(table).bit_length() - 1)

    def sample(shots: int, rng: Generator) -> Bits:
        return (rng.choice(len(table), (shots, 1), p=table) >> powers & 1).astype(np.uint8)

    return Output(sample, lambda rows: table[rows @ (1 << powers)], table)


def ideal_output(program: Program) -> Output | None:
    """The output without noise, unless the program is wide and neither Clifford nor a line."""
    if program.width > NARROW and (clifford := _stim_circuit(program)) is not None:
        return _stabilizer(clifford, program)
    if program.width <= (NARROW if program.dynamic else DENSE):
        return tabled(ideal_probabilities(program))
    return None if (sites := _line(program)) is None else _chain(program, sites)


def distance_from(
    circuit: QuantumCircuit, outputs: Sequence[int] | None = None
) -> Callable[[QuantumCircuit], float]:
    """The total variation distance of another circuit's ideal output from this one's.

    Where there is no table it is estimated from 1,000 outcomes, and it is NaN where there is no
    `ideal_output` or the two measure different bits.
    """
    first = ideal_output(program := lower(circuit, outputs))

    def distance(other: QuantumCircuit) -> float:
        changed = lower(other, outputs)
        if changed.outputs != program.outputs or not first or not (second := ideal_output(changed)):
            return math.nan
        if first.table is not None and second.table is not None:
            return float(np.abs(first.table - second.table).sum() / 2)
        rows = first.sample(1000, np.random.default_rng(0))
        return float(np.maximum(1 - second.chances(rows) / first.chances(rows), 0).mean())

    return distance


def wide_shots(program: Program, noisy: NoisyProgram, shots: int, rng: Generator) -> Bits:
    """Noisy rows of output bits, from a program and its form on a straying device.

    A few dozen trajectories keep the coherent errors as they are. A wide circuit that is not on a
    line, or is dynamic, must be Clifford, and Stim samples it with all errors twirled.
    """
    sites = _line(program)
    if not program.dynamic and (program.width <= DENSE or sites is not None):
        rows = []
        for ops in _trajectories(noisy, rng):
            one = replace(program, ops=tuple(ops))
            dense = sites is None or program.width <= DENSE
            output = tabled(ideal_probabilities(one)) if dense else _chain(one, sites or ())
            rows.append(output.sample(-(-shots // _TRAJECTORIES), rng))
        bits = np.concatenate(rows)[:shots]
    else:
        clifford = _stim_circuit(program, noisy)
        assert clifford is not None, "only a program with an ideal output can be sampled"
        bits = _stabilizer(clifford, program).sample(shots, rng)
    cals = [noisy.qubits[program.ops[position].qubits[0]] for position in program.readouts]
    final = np.array([position in program.final_measurements for position in program.readouts])
    chances = np.where(bits, [c.p0_given_1 for c in cals], [c.p1_given_0 for c in cals])
    return np.asarray(bits ^ (rng.random(bits.shape) < chances * final))


def _trajectories(noisy: NoisyProgram, rng: Generator) -> list[list[Op]]:
    variants: list[list[Op]] = [[] for _ in range(_TRAJECTORIES)]

    def kick(qubits: tuple[int, ...], chance: float, paulis: Sequence[int]) -> None:
        for hit in np.flatnonzero(rng.random(_TRAJECTORIES) < chance) if chance else ():
            variants[hit] += [
                Op("kick", (qubit,), 0, PAULIS[rng.choice(paulis)]) for qubit in qubits
            ]

    def decay(op: Op, times: Sequence[float]) -> None:
        for qubit, seconds in zip(op.qubits, times, strict=True):
            x, y, z = relaxation_paulis(seconds, noisy.qubits[qubit].t1, noisy.qubits[qubit].t2)
            kick((qubit,), x + y, (1, 2))
            kick((qubit,), z, (3,))

    for op, noise in zip(noisy.program.ops, noisy.noise, strict=True):
        decay(op, noise.waits)
        if op.matrix is not None:
            for ops in variants:
                ops.append(op)
            kick(op.qubits, noise.depolarizing, range(4))
            decay(op, [noise.duration] * len(op.qubits))
    return [ops + [op for op in noisy.program.ops if op.name == "measure"] for ops in variants]


def _line(program: Program) -> list[int] | None:
    """Each qubit's site on a line along which no gate reaches far, if all are measured once."""
    read = sorted(program.ops[position].qubits[0] for position in program.readouts)
    if program.dynamic or read != list(range(program.width)):
        return None
    ends = np.array(
        [(op.qubits[0], q) for op in program.ops if op.matrix is not None for q in op.qubits]
        or [(0, 0)]
    ).T
    graph = csr_array((np.ones(ends.shape[1]), tuple(ends)), (program.width,) * 2)
    sites = np.argsort(reverse_cuthill_mckee(graph))
    return sites.tolist() if np.ptp(sites[ends], axis=0).max() <= 2 else None


def _chain(program: Program, sites: Sequence[int]) -> Output:
    circuit = QuantumCircuit(program.width)
    gates = [(op.matrix, op.qubits) for op in program.ops if op.matrix is not None]
    for step in absorb_singles(gates, program.width):
        circuit.append(UnitaryGate(step.matrix, check_input=False), [sites[w] for w in step.wires])
    state = _aer_tensors(circuit)
    read = [sites[program.ops[position].qubits[0]] for position in program.readouts]
    return Output(
        lambda shots, rng: _walk(state, rng.random((shots, len(state))))[0][:, read],
        lambda rows: _walk(state, 2.0 - 3.0 * rows[:, np.argsort(read)])[1],
    )


def _aer_tensors(circuit: QuantumCircuit) -> list[Complexes]:
    """Aer's matrix-product state, so that cases do not come from the simulator that judges them."""
    from qiskit_aer import AerSimulator
    from qiskit_aer.library import SaveMatrixProductState

    circuit.append(SaveMatrixProductState(circuit.num_qubits, label="state"), circuit.qubits)
    simulator = AerSimulator(
        method="matrix_product_state",
        matrix_product_state_max_bond_dimension=_BOND,
        matrix_product_state_truncation_threshold=1e-10,
        max_parallel_threads=1,
        enable_truncation=False,
        # Aer's estimate of the memory ignores the cap on the bonds, and would refuse to run.
        max_memory_mb=-1,
    )
    gammas, lambdas = simulator.run(circuit, shots=1).result().data()["state"]
    return [np.array(g) * np.ravel(w) for g, w in zip(gammas, [*lambdas, 1], strict=True)]


def _walk(tensors: list[Complexes], draws: Floats) -> tuple[Bits, Floats]:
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


def _stabilizer(circuit: stim.Circuit, program: Program) -> Output:
    def sample(shots: int, rng: Generator) -> Bits:
        records = circuit.compile_sampler(seed=int(rng.integers(2**62))).sample(shots)
        return np.asarray(records[:, record_columns(program)], np.uint8)

    def chances(rows: Bits) -> Floats:
        # Without noise the output is uniform on an affine space, which a few shots span.
        seen = sample(len(program.outputs) + 64, np.random.default_rng(0))
        span = Span(to_masks(seen ^ seen[0]))
        inside = [not span.reduce(mask)[0] for mask in to_masks(rows ^ seen[0])]
        return np.where(inside, 2.0 ** (len(span.relations) - len(seen)), 0.0)

    return Output(sample, chances)


def _stim_circuit(program: Program, noisy: NoisyProgram | None = None) -> stim.Circuit | None:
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
