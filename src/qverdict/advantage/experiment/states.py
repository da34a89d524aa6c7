"""Families of phase states, as polynomials over GF(2), and the circuits that prepare them."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import rustworkx
from qiskit import QuantumCircuit
from qiskit.circuit.library import DiagonalGate
from qiskit.transpiler import CouplingMap, generate_preset_pass_manager

from qverdict.advantage.coherent.compiling import without_layout
from qverdict.arrays import Bits
from qverdict.errors import InputError

MAX_RANDOM_QUBITS = 10
MAX_MONOMIALS = 5000

Pairs = list[tuple[int, int]]


@dataclass(frozen=True)
class Family:
    """The sums of any subset of some monomials. A function is one coefficient for each.

    Attributes:
        qubits: The number of variables.
        monomials: The variables of each monomial, in ascending order.
    """

    qubits: int
    monomials: tuple[tuple[int, ...], ...]

    @cached_property
    def degree(self) -> int:
        return max(map(len, self.monomials))

    @property
    def uniform(self) -> bool:
        """Whether this holds every phase state, as the task's claim of hardness needs."""
        return len(self.monomials) + 1 == 1 << self.qubits

    def values(self, function: Bits, positions: Bits) -> Bits:
        """The function at positions with shape `(positions, qubits)`."""
        columns, total = positions.T.copy(), np.zeros(len(positions), dtype=np.uint8)
        for term in itertools.compress(self.monomials, function):
            total ^= columns[list(term)].min(axis=0)
        return total

    def labels(self, function: Bits, positions: Bits, concept: Bits) -> Bits:
        """`f(y) ^ f(y ^ concept)` at each position."""
        return self.values(function, positions) ^ self.values(function, positions ^ concept)

    def table(self, function: Bits) -> Bits:
        """The function at all `2**qubits` positions."""
        table = np.zeros(1 << self.qubits, dtype=np.uint8)
        table[[sum(1 << qubit for qubit in term) for term in self.monomials]] = function
        for qubit in range(self.qubits):
            halves = table.reshape(-1, 2, 1 << qubit)
            halves[:, 1] ^= halves[:, 0]
        return table


def all_outcomes(qubits: int) -> Bits:
    """Every bit string, with shape `(2**qubits, qubits)`."""
    return (np.arange(1 << qubits)[:, None] >> np.arange(qubits) & 1).astype(np.uint8)


def family_of(qubits: int, degree: int | None, pairs: Pairs | None) -> Family:
    """All functions, or those up to a degree. With `pairs`, monomials stay on coupled qubits."""
    if degree is None and qubits > MAX_RANDOM_QUBITS:
        raise InputError(
            f"a uniformly random state of {qubits} qubits takes about 2^{qubits} gates, and "
            f"{MAX_RANDOM_QUBITS} qubits is the limit. Give a degree of 2 or 3 for states that are "
            "quick to prepare, but also easy to learn"
        )
    sizes = range(1, (degree or qubits) + 1)
    if degree is None or pairs is None:
        _check_size(sum(math.comb(qubits, size) for size in sizes))
        terms = [term for size in sizes for term in itertools.combinations(range(qubits), size)]
        return Family(qubits, tuple(terms))
    graph = _graph(pairs)
    terms = []
    for size in sizes:
        terms += sorted(tuple(sorted(each)) for each in rustworkx.connected_subgraphs(graph, size))
        _check_size(len(terms))
    return Family(qubits, tuple(terms))


def prepare(family: Family, function: Bits, pairs: Pairs | None) -> QuantumCircuit:
    """A circuit from all zeros to the phase state, with qubit `k` of the state on qubit `k`."""
    qubits, phases = family.qubits, QuantumCircuit(family.qubits)
    terms = list(itertools.compress(family.monomials, function))
    if family.degree > 3:
        phases.append(DiagonalGate(list(1.0 - 2.0 * family.table(function))), range(qubits))
    else:
        graph = _graph([(term[0], term[1]) for term in terms if len(term) == 2])
        colours = rustworkx.graph_misra_gries_edge_color(graph)
        for edge in sorted(colours, key=colours.__getitem__):
            phases.cz(*graph.get_edge_endpoints_by_index(edge))
        for term in terms:
            if len(term) != 2:
                (phases.z if len(term) == 1 else phases.ccz)(*term)
    routed = generate_preset_pass_manager(
        1,
        basis_gates=["h", "z", "rz", "cx", "cz"],
        coupling_map=None if pairs is None else CouplingMap(pairs + [p[::-1] for p in pairs]),
        initial_layout=None if pairs is None else list(range(qubits)),
        seed_transpiler=0,
    ).run(phases)
    # Routing ends in a permutation. Reversed, that acts on plus states, which are all alike.
    circuit = QuantumCircuit(qubits)
    circuit.h(range(qubits))
    return circuit.compose(without_layout(routed, qubits, list(range(qubits))).inverse())


def _graph(pairs: Pairs) -> rustworkx.PyGraph[None, None]:
    graph: rustworkx.PyGraph[None, None] = rustworkx.PyGraph(multigraph=False)
    graph.extend_from_edge_list(pairs)
    return graph


def _check_size(monomials: int) -> None:
    if monomials > MAX_MONOMIALS:
        raise InputError(
            f"these states have {monomials:,} possible terms, and {MAX_MONOMIALS:,} is the limit. "
            "Use fewer qubits, a lower degree, or terms on coupled qubits only"
        )
