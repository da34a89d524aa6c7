"""The paper's validation suite, rebuilt: 17 families, 61 correct circuits and 44 with a bug.

The paper gives each family's size, the five kinds of bug and the names of 13 circuits, which are
kept. It lists no gates, so those are ours.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache
from math import pi
from typing import NamedTuple, TypeAlias

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.circuit import CircuitInstruction, Gate
from qiskit.circuit.library import CZGate, HGate, RXGate, RYGate, RZGate, XGate, ZGate

from qverdict.training.cases import Bug, LabelledCase
from qverdict.training.families import blocks
from qverdict.training.families.blocks import measured
from qverdict.training.sampling import distance_from


class _Edit(NamedTuple):
    """The `nth` instruction called `gate` is replaced by what `change` makes of it."""

    kind: str
    gate: str
    nth: int
    change: Callable[[QuantumCircuit, CircuitInstruction], list[CircuitInstruction]]


def _missing(gate: str, nth: int = 0) -> _Edit:
    return _Edit("missing_gate", gate, nth, lambda circuit, item: [])


def _extra(new: Gate, qubit: int, after: str, nth: int = -1) -> _Edit:
    def change(circuit: QuantumCircuit, item: CircuitInstruction) -> list[CircuitInstruction]:
        return [item, CircuitInstruction(new, [circuit.qubits[qubit]])]

    return _Edit("extra_gate", after, nth, change)


def _swapped(gate: str, new: Gate, nth: int = 0) -> _Edit:
    kind = "wrong_angle" if new.name == gate else "wrong_gate"
    return _Edit(kind, gate, nth, lambda circuit, item: [CircuitInstruction(new, item.qubits)])


def _scaled(gate: str, factor: float, nth: int = 0) -> _Edit:
    def change(circuit: QuantumCircuit, item: CircuitInstruction) -> list[CircuitInstruction]:
        return [item.replace(operation=item.operation.base_class(item.params[0] * factor))]

    return _Edit("wrong_angle", gate, nth, change)


def _moved(gate: str, qubits: Sequence[int], nth: int = 0) -> _Edit:
    def change(circuit: QuantumCircuit, item: CircuitInstruction) -> list[CircuitInstruction]:
        return [item.replace(qubits=[circuit.qubits[qubit] for qubit in qubits])]

    return _Edit("wrong_target", gate, nth, change)


def _bell(variant: int = 0, turn: float | None = None) -> QuantumCircuit:
    circuit = blocks.basis_state(2, variant).compose(blocks.ghz_chain(2))
    if turn is not None:
        circuit.ry(turn, 1)
    return measured(circuit)


def _bell_x_basis() -> QuantumCircuit:
    circuit = blocks.ghz_chain(2)
    circuit.h([0, 1])
    return measured(circuit)


def _ghz(width: int) -> QuantumCircuit:
    return measured(blocks.ghz_chain(width))


def _ghz_star(width: int) -> QuantumCircuit:
    circuit = QuantumCircuit(width)
    circuit.h(0)
    circuit.cx(0, range(1, width))
    return measured(circuit)


def _cluster(edges: Sequence[blocks.Pair]) -> QuantumCircuit:
    circuit = QuantumCircuit(4)
    circuit.h(range(4))
    for pair in edges:
        circuit.cz(*pair)
    return measured(circuit)


def _qft(width: int, value: int, period_bits: int) -> QuantumCircuit:
    circuit = blocks.basis_state(width, value)
    for qubit in range(period_bits, width):
        circuit.h(qubit)
    blocks.fourier(circuit, range(width))
    return measured(circuit)


def _qft_of_two_terms() -> QuantumCircuit:
    circuit = blocks.basis_state(4, 0b0010)
    circuit.h(0)
    blocks.fourier(circuit, range(4))
    return measured(circuit)


def _grover(width: int, rounds: int) -> QuantumCircuit:
    circuit = QuantumCircuit(width)
    circuit.h(range(width))
    for _ in range(rounds):
        blocks.mark(circuit, range(width), 2**width - 1)
        blocks.diffuse(circuit, range(width))
    return measured(circuit)


def _vqe(width: int, depth: int) -> QuantumCircuit:
    circuit, angles = QuantumCircuit(width), iter(np.linspace(0.6, 2.4, width * (depth + 1)))
    for layer in range(depth + 1):
        for pair in blocks.line(width) if layer else ():
            circuit.cx(*pair)
        for qubit in range(width):
            circuit.ry(next(angles), qubit)
    return measured(circuit)


def _qaoa(width: int, edges: Sequence[blocks.Pair]) -> QuantumCircuit:
    circuit = QuantumCircuit(width)
    circuit.h(range(width))
    for pair in edges:
        circuit.rzz(-0.7, *pair)
    circuit.rx(0.7, range(width))
    return measured(circuit)


def _teleportation(turn: float) -> QuantumCircuit:
    circuit = QuantumCircuit(3)
    circuit.ry(turn, 0)
    blocks.teleport(circuit, 0)
    return measured(circuit, [2])


def _superdense(message: int) -> QuantumCircuit:
    circuit = blocks.ghz_chain(2)
    circuit.barrier()
    if message & 2:
        circuit.x(0)
    if message & 1:
        circuit.z(0)
    circuit.barrier()
    return measured(circuit.compose(blocks.ghz_chain(2).inverse()))


def _swap_test(turn: float) -> QuantumCircuit:
    circuit = QuantumCircuit(3)
    circuit.ry(turn, 1)
    circuit.h(0)
    circuit.cswap(0, 1, 2)
    circuit.h(0)
    return measured(circuit, [0])


def _stabilizer_state(width: int) -> QuantumCircuit:
    circuit = blocks.ghz_chain(width)
    circuit.s([0, width - 1])
    circuit.h(range(width))
    return measured(circuit)


def _repetition_code(flipped: int | None) -> QuantumCircuit:
    # The ancillas sit between the data qubits 0, 2 and 4.
    circuit = QuantumCircuit(5)
    circuit.x(2)
    circuit.cx(2, [0, 4])
    if flipped is not None:
        circuit.x(flipped)
    circuit.cx([0, 2, 2, 4], [1, 1, 3, 3])
    circuit.add_register(syndrome := ClassicalRegister(2, "syndrome"))
    circuit.measure([1, 3], syndrome)
    return measured(circuit, [0, 2, 4])


def _efficient(width: int, depth: int) -> QuantumCircuit:
    circuit, angles = QuantumCircuit(width), iter(np.linspace(2.6, 0.4, 2 * width * (depth + 1)))
    for layer in range(depth + 1):
        for pair in blocks.line(width) if layer else ():
            circuit.cz(*pair)
        for qubit in range(width):
            circuit.rz(next(angles), qubit)
            circuit.ry(next(angles), qubit)
    return measured(circuit)


_Entry: TypeAlias = QuantumCircuit | tuple[QuantumCircuit, _Edit]


@cache
def _families() -> dict[str, dict[str, _Entry]]:
    star, qpe, oracle = [(0, 1), (0, 2), (0, 3)], blocks.phase_estimation, blocks.parity_oracle
    w_state, triangle = measured(blocks.w_chain(3)), _qaoa(3, blocks.ring(3))
    return {
        "bell": {
            "bell_phi_plus_correct": _bell(0),
            "bell_phi_minus_correct": _bell(1),
            "bell_psi_plus_correct": _bell(2),
            "bell_psi_minus_correct": _bell(3),
            "bell_x_basis_correct": _bell_x_basis(),
            "bell_turned_correct": _bell(turn=pi / 4),
            "bell_missing_cx": (_bell(), _missing("cx")),
            "bell_missing_h": (_bell(), _missing("h")),
            "bell_cz_for_cx": (_bell(), _swapped("cx", CZGate())),
            "bell_x_for_h": (_bell(), _swapped("h", XGate())),
            "bell_reversed_cx": (_bell(), _moved("cx", [1, 0])),
            "bell_extra_z_buggy": (_bell(), _extra(ZGate(), 0, "cx")),
            "bell_angle_5deg_buggy": (_bell(turn=0), _swapped("ry", RYGate(math.radians(5)))),
            "bell_angle_15deg_buggy": (_bell(turn=0), _swapped("ry", RYGate(math.radians(15)))),
        },
        "ghz": {
            **{f"ghz_{width}q_correct": _ghz(width) for width in (3, 4, 5)},
            **{f"ghz_star_{width}q_correct": _ghz_star(width) for width in (3, 4)},
            "ghz_3q_missing_cx": (_ghz(3), _missing("cx", -1)),
            "ghz_4q_missing_cx": (_ghz(4), _missing("cx", 1)),
            "ghz_3q_missing_h": (_ghz(3), _missing("h")),
            "ghz_4q_x_for_h": (_ghz(4), _swapped("h", XGate())),
            "ghz_4q_wrong_target": (_ghz(4), _moved("cx", [1, 3], 1)),
            "ghz_5q_extra_x": (_ghz(5), _extra(XGate(), 2, "cx")),
        },
        "w_state": {
            "w_3q_correct": w_state,
            "w_4q_correct": measured(blocks.w_chain(4)),
            "w_3q_wrong_angle": (w_state, _scaled("cry", 0.5)),
            "w_3q_missing_cx": (w_state, _missing("cx", -1)),
        },
        "cluster": {
            "cluster_line_correct": _cluster(blocks.line(4)),
            "cluster_star_correct": _cluster(star),
            "cluster_star_missing_cz": (_cluster(star), _missing("cz", -1)),
            "cluster_line_missing_h": (_cluster(blocks.line(4)), _missing("h", 1)),
        },
        "qft": {
            "qft_2q_correct": _qft(2, 0, 0),
            "qft_3q_basis_correct": _qft(3, 5, 3),
            "qft_4q_basis_correct": _qft(4, 6, 4),
            "qft_3q_periodic_correct": _qft(3, 1, 1),
            "qft_4q_periodic_correct": _qft(4, 1, 2),
            "qft_4q_two_terms_correct": _qft_of_two_terms(),
            "qft_4q_missing_cp": (_qft_of_two_terms(), _missing("cp", 2)),
            "qft_3q_missing_h": (_qft(3, 1, 1), _missing("h", 2)),
            "qft_3q_wrong_swap": (_qft(3, 1, 1), _moved("swap", [0, 1])),
        },
        "grover": {
            "grover_2q_correct": _grover(2, 1),
            "grover_2q_2iter_correct": _grover(2, 2),
            "grover_3q_correct": _grover(3, 1),
            "grover_2q_wrong_oracle": (_grover(2, 1), _extra(ZGate(), 0, "cz", 0)),
            "grover_2q_missing_oracle": (_grover(2, 1), _missing("cz")),
            "grover_3q_missing_h": (_grover(3, 1), _missing("h", -1)),
        },
        "deutsch_jozsa": {
            "deutsch_jozsa_constant_correct": oracle(3, 0),
            "deutsch_jozsa_constant_3q_correct": oracle(4, 0),
            "deutsch_jozsa_balanced_correct": oracle(3, 3),
            "deutsch_jozsa_missing_x": (oracle(3, 3), _missing("x")),
        },
        "bernstein_vazirani": {
            "bv_101_correct": oracle(4, 0b101),
            "bv_110_correct": oracle(4, 0b110),
            "bv_1011_correct": oracle(5, 0b1011),
            "bv_101_wrong_target": (oracle(4, 0b101), _moved("cx", [1, 3])),
        },
        "vqe": {
            **{
                f"vqe_{width}q_{depth}layer_correct": _vqe(width, depth)
                for width, depth in ((2, 1), (2, 2), (3, 1), (4, 1), (4, 2))
            },
            "vqe_2q_wrong_angle": (_vqe(2, 1), _scaled("ry", 0.5, -1)),
            "vqe_3q_missing_cx": (_vqe(3, 1), _missing("cx", -1)),
            "vqe_4q_rz_for_ry": (_vqe(4, 1), _swapped("ry", RZGate(1.1), 2)),
        },
        "qaoa": {
            "qaoa_triangle_correct": triangle,
            "qaoa_square_correct": _qaoa(4, blocks.ring(4)),
            "qaoa_line_correct": _qaoa(5, blocks.line(5)),
            "qaoa_triangle_missing_edge": (triangle, _missing("rzz", -1)),
            "qaoa_square_wrong_mixer": (_qaoa(4, blocks.ring(4)), _swapped("rx", RXGate(-0.7))),
        },
        "teleportation": {
            "teleport_zero_correct": _teleportation(0),
            "teleport_one_correct": _teleportation(pi),
            "teleport_tilted_correct": _teleportation(pi / 3),
            "teleport_missing_correction": (_teleportation(pi), _missing("if_else")),
            "teleport_missing_pair": (_teleportation(pi / 3), _missing("cx")),
        },
        "superdense": {
            **{f"superdense_{message:02b}_correct": _superdense(message) for message in range(4)},
            "superdense_11_incomplete": (_superdense(3), _missing("z")),
            "superdense_10_h_for_x": (_superdense(2), _swapped("x", HGate())),
        },
        "phase_estimation": {
            "qpe_quarter_correct": qpe(3, 1 / 4),
            "qpe_eighth_correct": qpe(4, 1 / 8),
            "qpe_third_correct": qpe(4, 1 / 3),
            "qpe_wrong_angle": (qpe(3, 1 / 4), _scaled("cp", 0.5)),
            "qpe_missing_eigenstate": (qpe(4, 1 / 8), _missing("x")),
        },
        "swap_test": {
            "swap_test_equal_correct": _swap_test(0),
            "swap_test_half_correct": _swap_test(pi / 2),
            "swap_test_orthogonal_correct": _swap_test(pi),
            "swap_test_missing_h": (_swap_test(0), _missing("h", -1)),
        },
        "clifford": {
            "clifford_3q_correct": _stabilizer_state(3),
            "clifford_4q_correct": _stabilizer_state(4),
            "clifford_3q_missing_s": (_stabilizer_state(3), _missing("s")),
        },
        "error_correction": {
            "repetition_clean_correct": _repetition_code(None),
            "repetition_flip_0_correct": _repetition_code(0),
            "repetition_flip_2_correct": _repetition_code(2),
            "repetition_missing_check": (_repetition_code(None), _missing("cx", -1)),
            "repetition_wrong_ancilla": (_repetition_code(None), _moved("cx", [2, 3], 3)),
        },
        "hardware_efficient": {
            **{
                f"efficient_{width}q_{depth}layer_correct": _efficient(width, depth)
                for width, depth in ((2, 1), (3, 1), (3, 2), (4, 2), (5, 1))
            },
            "efficient_3q_wrong_angle": (_efficient(3, 1), _scaled("ry", 2, 1)),
            "efficient_4q_missing_cz": (_efficient(4, 2), _missing("cz", 1)),
            "efficient_5q_extra_h": (_efficient(5, 1), _extra(HGate(), 2, "cz")),
        },
    }


@cache
def paper_circuits() -> list[LabelledCase]:
    """The 105 circuits, as cases that have not run: without counts or a device."""
    return [
        _case(family, name, entry)
        for family, entries in _families().items()
        for name, entry in entries.items()
    ]


def _case(family: str, name: str, entry: _Entry) -> LabelledCase:
    circuit, edit = entry if isinstance(entry, tuple) else (entry, None)
    ran, bug = circuit.copy(), None
    if edit:
        at = [at for at, item in enumerate(circuit.data) if item.name == edit.gate][edit.nth]
        ran.data = [
            *circuit.data[:at],
            *edit.change(circuit, ran.data[at]),
            *circuit.data[at + 1 :],
        ]
        bug = Bug(edit.kind, distance_from(circuit)(ran))
    return LabelledCase(circuit, {}, name=name, family=family, ran=ran, bug=bug, logical=circuit)
