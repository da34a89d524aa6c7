"""The output of a Clifford circuit: uniform over the outcomes that satisfy some parities."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qverdict.arrays import Bits, Complexes, Floats
from qverdict.circuit.program import Op, Program
from qverdict.devices.channels import PAULIS, transfer_matrix
from qverdict.intent.rewriting import (
    IDENTITY,
    Gates,
    light_cone,
    matrix_of,
    measuring,
    pair,
)
from qverdict.simulation.wide.bitsets import Span, to_masks, to_rows
from qverdict.simulation.wide.clifford import action, clifford_form
from qverdict.simulation.wide.network import build_network
from qverdict.simulation.wide.stabilizers import StabilizerPredictor


@dataclass(frozen=True, eq=False)
class AffineOutput:
    """The outcomes that differ from `origin` by a sum of `free` rows, or by no `checks` parity."""

    origin: Bits
    free: Bits
    checks: Bits

    def sample(self, count: int, rng: np.random.Generator) -> Bits:
        """Random outcomes, one a row."""
        choices = rng.integers(2, size=(count, len(self.free)), dtype=np.uint8)
        return _product(choices, self.free) ^ self.origin

    def log_probability(self, bits: Bits) -> Floats:
        """The natural logarithm of each row's probability."""
        broken = _product(bits ^ self.origin, self.checks.T).any(axis=1)
        return np.where(broken, -np.inf, -len(self.free) * math.log(2))


def clifford_output(gates: Gates, clbits: Sequence[int]) -> AffineOutput | None:
    """The ideal output on these bits, or `None` if the gates are not Clifford."""
    wires = gates.reading(clbits)
    if found := _affine(measuring(light_cone(gates.ops, wires), wires)):
        return found
    wires = gates.unrouted.reading(clbits)
    straight = _straightened(gates.unrouted.ops)
    return None if straight is None else _affine(measuring(straight, wires))


def _straightened(ops: Sequence[Op]) -> list[Op] | None:
    """Clifford blocks and then one-qubit gates that equal these blocks, if there are any.

    Resynthesis leaves each block Clifford only up to arbitrary one-qubit gates, which the next
    block undoes. They are found from the axes that Paulis are turned to, and carried along.
    """
    frames: dict[int, Complexes] = {}
    straight = []
    for op in ops:
        before = [frames.get(wire, IDENTITY) for wire in op.qubits]
        if len(before) > 2:
            return None
        if len(before) == 1:
            frames[op.qubits[0]] = matrix_of(op) @ before[0]
            continue
        whole = matrix_of(op) @ pair(*before)
        images = transfer_matrix(whole).reshape(4, 4, 16)
        after = _frame_of(images.transpose(1, 0, 2)), _frame_of(images)
        block = pair(*after).conj().T @ whole
        if not action(block).clifford:
            return None
        frames.update(zip(op.qubits, after, strict=True))
        straight.append(op._replace(matrix=block))
    return straight + [Op("unitary", (wire,), -1, frame) for wire, frame in frames.items()]


def _frame_of(images: Floats) -> Complexes:
    """The gate that turns Z and X to two of the axes in `images`, whose first index is a Pauli."""
    axes = images[1:].reshape(3, -1).T
    z = axes[np.linalg.norm(axes, axis=1).argmax()]
    z = z / np.linalg.norm(z)
    axes = axes - np.outer(axes @ z, z)
    x = axes[np.linalg.norm(axes, axis=1).argmax()]
    up = np.linalg.eigh(np.tensordot(z, PAULIS[1:], 1))[1][:, 1]
    return np.column_stack([up, np.tensordot(x / np.linalg.norm(x), PAULIS[1:], 1) @ up])


def _affine(program: Program) -> AffineOutput | None:
    network = build_network(program)
    if (form := clifford_form(network)) is None:
        return None
    predictor, count = StabilizerPredictor(network, form), len(program.outputs)
    checks = to_rows(predictor.checks, count)
    odd = predictor.values(network.z_strings(predictor.checks))[0] < 0
    columns = Span(to_masks(checks.T))
    origin = columns.reduce(to_masks(odd[None])[0])[1]
    return AffineOutput(to_rows([origin], count)[0], to_rows(columns.relations, count), checks)


def _product(left: Bits, right: Bits) -> Bits:
    return ((left.astype(np.float32) @ right.astype(np.float32)).astype(np.int32) & 1).astype(
        np.uint8
    )
