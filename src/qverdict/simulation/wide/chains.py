"""Expectation values from Qiskit Aer's matrix-product states."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from qiskit import QuantumCircuit

from qverdict.arrays import Bits, Complexes, Floats
from qverdict.devices.channels import PAULIS
from qverdict.simulation.wide.blocks import Gate, absorb

# Each has shape (2, left bond, right bond), and together they are right-canonical.
Tensors = list[Complexes]


class Chain:
    """Gates with their wires laid along a line."""

    def __init__(self, gates: Sequence[Gate], width: int) -> None:
        self._gates, self._width = absorb(gates), width

    def seconds(self, bond: int) -> float:
        """The nominal time of one simulation, which stands in for a clock in work budgets."""
        moves = self._length(self._sites)
        return 3e-3 + 6e-5 * (len(self._gates) + self._width) + moves * (2e-5 + 1.5e-7 * bond**3)

    def states(self, bond: int) -> list[Tensors]:
        """The final state of each variant, with bonds cut to the given dimension."""
        from qiskit.circuit.library import UnitaryGate

        variants = max((len(g.matrix) for g in self._gates if g.matrix.ndim == 3), default=1)
        circuits = [QuantumCircuit(self._width) for _ in range(variants)]
        for gate in self._gates:
            sites = [self._sites[wire] for wire in gate.wires]
            stack = gate.matrix if gate.matrix.ndim == 3 else gate.matrix[None]
            unitaries = [UnitaryGate(matrix, check_input=False) for matrix in stack]
            for index, circuit in enumerate(circuits):
                circuit.append(unitaries[index % len(stack)], sites, copy=False)
        return run_chains(circuits, bond)

    def values(self, tensors: Tensors, strings: Bits) -> Floats:
        """The values of Pauli strings in a state."""
        along = np.zeros_like(strings)
        along[:, self._sites] = strings
        used = along != 0
        first, last = used.argmax(axis=1), self._width - 1 - used[:, ::-1].argmax(axis=1)
        values = np.ones(len(strings))
        # Row 0 of the open environments belongs to the identity, from which the others branch.
        rows, environments = np.array([-1]), np.ones((1, 1, 1), complex)
        for site, tensor in enumerate(tensors):
            starting = np.flatnonzero((first == site) & used[:, site])
            rows = np.concatenate([rows, starting])
            environments = np.concatenate([environments, environments[[0] * len(starting)]])
            codes = np.where(rows < 0, 0, along[rows, site])
            kets = environments[:, None] @ np.einsum("pst,tab->psab", PAULIS, tensor)[codes]
            bra = tensor.reshape(-1, tensor.shape[2]).conj().T
            environments = bra @ kets.reshape(len(rows), -1, tensor.shape[2])
            traces = np.einsum("raa->r", environments).real
            done = (rows >= 0) & (last[rows] == site)
            values[rows[done]] = traces[done] / traces[0]
            rows, environments = rows[~done], environments[~done]
        return values

    def peaks(self, tensors: Tensors, limit: int) -> tuple[Bits, Floats]:
        """Bits by wire, and probabilities, of outcomes found by a beam search of this width.

        No outcome with a probability above `1 / limit` is missed.
        """
        bits, amplitudes = np.zeros((1, 0), np.uint8), np.ones((1, 1), complex)
        weights = np.ones(1)
        for tensor in tensors:
            amplitudes = (amplitudes @ tensor).reshape(2 * len(bits), -1)
            weights = (np.abs(amplitudes) ** 2).sum(axis=1)
            kept = np.argsort(-weights, kind="stable")[:limit]
            kept = kept[weights[kept] > 1e-9 * weights.max()]
            bits = np.column_stack([bits[kept % len(bits)], kept // len(bits)]).astype(np.uint8)
            amplitudes, weights = amplitudes[kept], weights[kept]
        return bits[:, self._sites], weights

    @cached_property
    def _sites(self) -> list[int]:
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import reverse_cuthill_mckee

        edges = [(g.wires[0], wire) for g in self._gates for wire in g.wires[1:]]
        natural = list(range(self._width))
        if not edges:
            return natural
        graph = csr_array((np.ones(len(edges)), tuple(np.array(edges).T)), (self._width,) * 2)
        banded = np.argsort(reverse_cuthill_mckee(graph)).tolist()
        return min(natural, banded, key=self._length)

    def _length(self, sites: list[int]) -> int:
        spans = ([sites[wire] for wire in gate.wires] for gate in self._gates)
        return sum(2 * (max(span) - min(span)) - 1 for span in spans if len(span) > 1)


def run_chains(circuits: list[QuantumCircuit], bond: int) -> list[Tensors]:
    """The final states of circuits, to each of which an instruction that saves it is appended."""
    from qiskit_aer import AerSimulator
    from qiskit_aer.library import SaveMatrixProductState

    for circuit in circuits:
        circuit.append(SaveMatrixProductState(circuit.num_qubits, label="state"), circuit.qubits)
    simulator = AerSimulator(
        method="matrix_product_state",
        matrix_product_state_max_bond_dimension=bond,
        matrix_product_state_truncation_threshold=1e-10,
        max_parallel_threads=1,
        enable_truncation=False,
        # Aer's estimate of the memory ignores the cap on the bonds, and would refuse to run.
        max_memory_mb=-1,
    )
    result = simulator.run(circuits, shots=1).result()
    states = []
    for index in range(len(circuits)):
        gammas, lambdas = result.data(index)["state"]
        weights = [*lambdas, np.ones(1)]
        states.append([np.array(g) * np.ravel(w) for g, w in zip(gammas, weights, strict=True)])
    return states


def largest_bond(tensors: Tensors) -> int:
    """The largest bond dimension of a state."""
    return int(max(tensor.shape[2] for tensor in tensors))


def fidelity(first: Tensors, second: Tensors) -> float:
    """The squared overlap of two states."""

    def overlap(bras: Tensors, kets: Tensors) -> float:
        environment = np.ones((1, 1), complex)
        for bra, ket in zip(bras, kets, strict=True):
            environment = (bra.conj().transpose(0, 2, 1) @ environment @ ket).sum(axis=0)
        return float(abs(environment[0, 0]))

    norms = overlap(first, first) * overlap(second, second)
    return overlap(first, second) ** 2 / norms if norms else 0.0
