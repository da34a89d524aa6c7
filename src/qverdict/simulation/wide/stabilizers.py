"""Exact parities of Clifford networks, with or without one arbitrary extra gate.

Every Pauli operator is carried back to the start, where all wires hold 0. There it has a
definite value if it has no X or Y, and the value 0 otherwise.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, cached_property, reduce
from itertools import product

import numpy as np

from qverdict.arrays import Array, Bits, Complexes, Floats
from qverdict.devices.channels import transfer_matrix
from qverdict.simulation.wide.bitsets import Span, members, ones, pack, to_masks, to_rows
from qverdict.simulation.wide.clifford import CliffordForm, action, z_rotation
from qverdict.simulation.wide.network import Network
from qverdict.simulation.wide.paths import Paths, trace

# `(x, z, e)` stands for i^e X^x Z^z, with a bit of `x` and `z` for each wire.
_Pauli = tuple[int, int, int]
_ONE: _Pauli = (0, 0, 0)
_POWERS = np.array([1, 1j, -1, -1j])
_SAMPLED_LOCATIONS = 4096
_MAX_NEAR_CHECKS = 6000


def _times(left: _Pauli, right: _Pauli) -> _Pauli:
    swaps = (left[1] & right[0]).bit_count()
    return left[0] ^ right[0], left[1] ^ right[1], (left[2] + right[2] + 2 * swaps) & 3


def _frame(x: _Pauli, z: _Pauli) -> tuple[_Pauli, ...]:
    y = _times(x, z)
    return _ONE, x, (y[0], y[1], (y[2] + 1) & 3), z


class StabilizerPredictor:
    """Predictions for a network that has a Clifford form."""

    route = "clifford"

    def __init__(self, network: Network, form: CliffordForm) -> None:
        self.network, self._form = network, form
        current = [_frame((1 << wire, 0, 0), (0, 1 << wire, 0)) for wire in range(network.width)]
        self._frames: dict[int, tuple[_Pauli, ...]] = {}
        for index, (step, found) in enumerate(zip(network.steps, form.actions, strict=True)):
            old = [current[wire] for wire in step.wires]
            for place, wire in enumerate(step.wires if step.ops or step.inputs else ()):
                images = []
                for pauli in (1 << 2 * place, 3 << 2 * place):
                    code, image = int(found.images[pauli]), (0, 0, 1 - found.signs[pauli])
                    for frame in old:
                        if code & 3:
                            image = _times(image, frame[code & 3])
                        code >>= 2
                    images.append(image)
                current[wire] = _frame(*images)
            if not step.inputs:
                self._frames[index] = current[step.wires[0]]
        self._final = current

    def values(self, strings: Bits) -> tuple[Floats, Floats]:
        """Each Pauli string's ideal value, and a bound on its error (zero)."""
        exact = [0.0 if x else 1.0 - e for x, _, e in self._at_start(strings)]
        return np.array(exact), np.zeros(len(exact))

    def paths(self, strings: Bits, seed: int = 0) -> Paths:
        """The strings on their way back through the circuit."""
        return trace(self.network, strings, self._form.actions)

    def responder(
        self, strings: Bits, paths: Paths
    ) -> Callable[[tuple[int, ...], Complexes], tuple[Floats, float]]:
        """A function from locations, and gates to put after them, to the strings' new values.

        A fault `F` turns a string `O`, whose part at the fault is `P`, into `(F^dagger P F P) O`.
        The bracket is a sum of local Paulis `D`, and `<D O>` is nonzero only where `D` and `O`
        have the same X part at the start. The function also returns the seconds of work that such
        a call nominally takes.
        """
        started = self._at_start(strings)
        phases = _POWERS[[e for _, _, e in started]]
        alike: dict[int, list[int]] = {}
        for index, (x, _, _) in enumerate(started):
            alike.setdefault(x, []).append(index)

        def respond(locations: tuple[int, ...], faults: Complexes) -> tuple[Floats, float]:
            local = sum(paths.after[s, :, 0].astype(int) << 2 * k for k, s in enumerate(locations))
            if any(angles := [self._form.phases.get(s, 0.0) for s in locations]):
                ahead = reduce(np.kron, [z_rotation(angle) for angle in reversed(angles)])
                faults = ahead.conj().T @ faults @ ahead
            transfers = transfer_matrices(faults)
            result = np.zeros((len(faults), len(strings)))
            frames = [self._frames[location] for location in reversed(locations)]
            for code, factors in enumerate(product(*frames)):
                x, z, e = reduce(_times, factors)
                if x in alike:
                    rows = np.array(alike[x])
                    here = np.asarray(local)[rows]
                    turn = _POWERS[(e + 2 * (z & x).bit_count()) & 3] * phases[rows]
                    turn = turn * _product_phases(len(locations))[here ^ code, here]
                    result[:, rows] += transfers[:, here, here ^ code] * turn.real
            return result, 1e-3 + 2e-8 * result.size

        return respond

    @cached_property
    def checks(self) -> list[int]:
        """A basis of the parities that have a definite value, each as little exposed as found."""
        checks = list(self._span.relations)
        count = len(self.network.clbits)
        if len(checks) < 2:
            return checks
        singles = self.paths(self.network.z_strings([1 << k for k in range(count)])).after[:, :, 0]
        inner = self.network.locations[:: -(-len(self.network.locations) // _SAMPLED_LOCATIONS)]
        # A misread costs about as much as three locations do.
        ends = np.repeat(np.eye(count, dtype=np.uint8), 3 if count < 512 else 1, axis=1)
        codes = np.hstack([singles[inner].T, ends])
        planes = np.stack([pack(codes & 1), pack(codes >> 1)], axis=1)
        support = np.array([np.bitwise_xor.reduce(planes[members(check)]) for check in checks])
        costs = ones(support[:, 0] | support[:, 1])
        for _ in range(8):
            before = costs.sum()
            for index in np.argsort(-costs, kind="stable"):
                words = np.flatnonzero(support[index, 0] | support[index, 1])
                theirs = support[:, :, words]
                mixed = theirs ^ theirs[index]
                merged = costs + ones(mixed[:, 0] | mixed[:, 1]) - ones(theirs[:, 0] | theirs[:, 1])
                merged[index] = costs[index]
                if merged[other := merged.argmin()] < costs[index]:
                    support[index] ^= support[other]
                    checks[index] ^= checks[other]
                    costs[index] = merged[other]
            if costs.sum() == before:
                break
        return checks

    def near_checks(self, healthy: Sequence[int]) -> list[int]:
        """Parities, up to `checks`, that one wrong gate could give a definite value.

        Args:
            healthy: The checks that may be used to shorten them.
        """
        reduced = cache(self._span.reduce)
        found: dict[int, None] = {}
        ends = [(self.network.last[wire],) for wire in self.network.output_wires]
        for locations in [*ends, *(step.inputs for step in self.network.steps if step.inputs)]:
            local = Span()
            for location in locations:
                for pauli in (1, 3):
                    local.add(*reduced(self._frames[location][pauli][0]))
            sums = [0]
            for relation in filter(None, local.relations):
                sums += [relation ^ other for other in sums]
            found.update(dict.fromkeys(sums))
        found.pop(0, None)
        near = sorted(found, key=int.bit_count)[:_MAX_NEAR_CHECKS]
        count = len(self.network.clbits)
        words = pack(to_rows(near, count))
        for check in [*pack(to_rows(healthy, count))] * 2:
            words[ones(words ^ check) < ones(words)] ^= check
        rows = np.unpackbits(words.view(np.uint8), axis=1, count=count, bitorder="little")
        return list(dict.fromkeys(to_masks(rows)))

    def outcomes(self, limit: int) -> list[int] | None:
        """All outcomes, which are equally likely, or `None` if there are more than `limit`."""
        count, checks = len(self.network.clbits), self._span.relations
        if 2 ** (count - len(checks)) > limit:
            return None
        odd = self.values(self.network.z_strings(checks))[0] < 0
        columns = Span(to_masks(to_rows(checks, count).T))
        found = [columns.reduce(to_masks(odd[None])[0])[1]]
        for free in columns.relations:
            found += [free ^ other for other in found]
        return found

    @cached_property
    def _span(self) -> Span:
        return Span(self._final[wire][3][0] for wire in self.network.output_wires)

    def _at_start(self, strings: Bits) -> list[_Pauli]:
        return [
            reduce(_times, [self._final[wire][row[wire]] for wire in np.flatnonzero(row)], _ONE)
            for row in strings
        ]


def transfer_matrices(gates: Complexes) -> Floats:
    """The Pauli transfer matrices of a stack of gates."""
    if gates.shape[1] > 2:
        return np.array([action(gate).transfer for gate in gates])
    return transfer_matrix(gates)


@cache
def _product_phases(width: int) -> Array:
    """Entry `[Q, P]` is the phase with which `Q P` is the Pauli string of code `Q ^ P`."""
    single = np.array([[1, 1, 1, 1], [1, 1, 1j, -1j], [1, -1j, 1, 1j], [1, 1j, -1j, 1]])
    return reduce(np.kron, [single] * width)
