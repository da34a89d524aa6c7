"""Observables as Pauli strings on a circuit's qubits, and the slips that put them on others."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from qiskit.quantum_info import SparsePauliOp

from qverdict.arrays import Bits, Floats, Ints
from qverdict.circuit.program import Program
from qverdict.errors import InputError
from qverdict.files import brief
from qverdict.results import Finding
from qverdict.simulation.placement import final_places

_APPLY = "Use observable.apply_layout(circuit.layout)."
_REVERSED = "each Pauli label is reversed (in Qiskit, its rightmost letter acts on qubit 0)"


@dataclass(frozen=True, eq=False)
class Terms:
    """Observables as sums of distinct strings.

    Attributes:
        codes: Shape `(strings, circuit qubits)`, with 0 to 3 for I, X, Y and Z.
        owners: For each term, the index of its observable, ascending.
        strings: For each term, its row of `codes`.
        coefficients: For each term, its weight.
        offsets: Each observable's multiple of the identity.
    """

    codes: Bits
    owners: Ints
    strings: Ints
    coefficients: Floats
    offsets: Floats

    def summed(self, values: Floats) -> Floats:
        """For each observable, the sum of its terms' entries."""
        return np.bincount(self.owners, values, len(self.offsets)).astype(float)

    def qubits(self, observable: int) -> list[int]:
        """The qubits that an observable acts on."""
        return _support(self.codes[self.strings[self.owners == observable]])

    @cached_property
    def norms(self) -> Floats:
        """The length of each observable's vector of coefficients."""
        return np.sqrt(self.summed(self.coefficients**2))

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """A short name for each observable."""
        lone = np.bincount(self.owners)[self.owners] == 1
        single = dict(zip(self.owners[lone].tolist(), self.strings[lone], strict=True))
        return tuple(
            name_of(self.codes[single[k]]) if k in single else f"observable {k}"
            for k in range(len(self.offsets))
        )


class Slip(NamedTuple):
    """Other qubits that the observables may have been measured on.

    Attributes:
        codes: The strings there, with further columns for qubits that the circuit lacks.
        kind: The kind of finding.
        words: Completes "The values match once ...".
        qubits: The qubits that it concerns.
    """

    codes: Bits
    kind: str
    words: str
    qubits: tuple[int, ...] = ()

    @property
    def cause(self) -> Finding:
        """What to say if it is the intended values, and not the measured ones, that fit there."""
        if self.kind == "bit_order":
            return Finding(self.kind, f"The values match once {self.words}.")
        message = f"The expected values are those of the observables on other qubits. {_APPLY}"
        return Finding("measurement_map", message, self.qubits)


def read_terms(observables: Sequence[SparsePauliOp], circuit: QuantumCircuit) -> Terms:
    """The observables, moved by the circuit's layout if they have the width from before it.

    Raises:
        InputError: They have neither that width nor the circuit's.
    """
    x, z = (np.concatenate([getattr(op.paulis, part) for op in observables]) for part in "xz")
    rows = (x ^ 3 * z).astype(np.uint8)
    if rows.shape[1] != circuit.num_qubits:
        places = final_places(circuit)
        if places is None or len(places) != rows.shape[1]:
            raise InputError(
                f"the observables are on {rows.shape[1]} qubit(s), but the circuit has "
                f"{circuit.num_qubits}"
            )
        rows = _moved(rows, range(len(places)), places, circuit.num_qubits)
    owner = np.repeat(np.arange(len(observables)), [len(op) for op in observables])
    given = np.concatenate([op.coeffs for op in observables]).astype(complex).real
    used = rows.any(axis=1)
    codes, column = np.unique(rows[used], axis=0, return_inverse=True)
    pairs, term = np.unique(owner[used] * len(codes) + column.ravel(), return_inverse=True)
    coefficients = np.bincount(term, given[used]).astype(float)
    owners, strings = np.divmod(pairs[coefficients != 0], max(len(codes), 1))
    offsets = np.bincount(owner, given * ~used).astype(float)
    return Terms(codes, owners, strings, coefficients[coefficients != 0], offsets)


def name_of(codes: Bits) -> str:
    """A string as letters with their qubits, such as `X0 Z3`."""
    parts = [f"{'IXYZ'[codes[qubit]]}{qubit}" for qubit in np.flatnonzero(codes)]
    return " ".join(parts if len(parts) < 7 else [*parts[:3], "...", *parts[-2:]]) or "I"


def slips(terms: Terms, circuit: QuantumCircuit, layout: Sequence[int] | None) -> list[Slip]:
    """What would have been measured with reversed labels, or without the layout."""
    width, codes = circuit.num_qubits, terms.codes
    own = final_places(circuit) or tuple(range(width))
    within = set(_support(codes)) <= set(own)
    found = [
        Slip(_moved(codes, qubits, qubits[::-1], width), "bit_order", _REVERSED)
        for qubits in dict.fromkeys([tuple(range(width)), *[own] * within])
    ]
    unplaced = (
        "measurement_map",
        f"the observables are read on physical qubits 0 to {len(own) - 1}, as if their layout was "
        f"not applied. {_APPLY[:-1]}",
        tuple(_support(codes)),
    )
    if layout is not None:
        holder = {place: qubit for qubit, place in enumerate(layout)}
        read = [holder.get(place, width + place) for place in range(width)]
        found.append(Slip(_moved(codes, range(width), read, 2 * width), *unplaced))
    elif within and final_places(circuit):
        found.append(Slip(_moved(codes, own, range(len(own)), width), *unplaced))
        start = circuit.layout.initial_index_layout(filter_ancillas=True)
        unrouted = (
            "the observables are placed by the initial layout, although routing has moved the "
            f"qubits since. {_APPLY[:-1]}"
        )
        found.append(Slip(_moved(codes, own, start, width), unplaced[0], unrouted, unplaced[2]))
    distinct = {slip.codes.tobytes(): slip for slip in reversed(found)}
    return [slip for key, slip in distinct.items() if key != codes.tobytes()]


def left_unplaced(terms: Terms, circuit: QuantumCircuit, program: Program) -> Finding | None:
    """A finding if the observables sit on the first qubits, and the circuit's state does not."""
    used, own = _support(terms.codes), final_places(circuit)
    if own is None or len(own) == circuit.num_qubits:
        # A file keeps no layout, but then most of the observables' qubits hold nothing at all.
        own = program.qubits
        spare = circuit.num_qubits - len(own)
        if spare < len(own) or 2 * len(set(used) - set(own)) <= len(used):
            return None
    stray = [qubit for qubit in used if qubit not in own]
    if not stray or used[-1] >= len(own):
        return None
    message = (
        f"The observables act on qubit(s) {brief(stray)}, but the circuit leaves its state on "
        f"{brief(list(own))}: its layout was not applied to them. {_APPLY}"
    )
    return Finding("measurement_map", message, tuple(stray))


def placed_instead(terms: Terms, circuit: QuantumCircuit) -> Slip | None:
    """What the observables would be if the circuit's layout had still to be applied to them."""
    own = final_places(circuit)
    if own is None or own == tuple(range(len(own))) or _support(terms.codes)[-1] >= len(own):
        return None
    message = (
        "The observables have almost no ideal value as they stand, and a large one once the "
        f"circuit's layout is applied to them. If that was not done: {_APPLY}"
    )
    codes = _moved(terms.codes, range(len(own)), own, circuit.num_qubits)
    return Slip(codes, "measurement_map", message, tuple(_support(terms.codes)))


def _support(codes: Bits) -> list[int]:
    return [int(qubit) for qubit in np.flatnonzero(codes.any(axis=0))]


def _moved(codes: Bits, sources: Sequence[int], goals: Sequence[int], width: int) -> Bits:
    moved = np.zeros((len(codes), width), np.uint8)
    moved[:, list(goals)] = codes[:, list(sources)]
    return moved
