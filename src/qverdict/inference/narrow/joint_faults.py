"""Faults that involve several qubits: each is simulated, the likeliest places first."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from qverdict.arrays import Array, Floats
from qverdict.circuit.program import Op
from qverdict.inference.narrow.faults import (
    FREE_ANGLE,
    SHARES,
    SLIPS,
    Candidates,
    Fault,
    is_standard,
    name_gate,
    name_op,
    name_place,
    name_qubits,
    standard_matrix,
    wrapped,
)
from qverdict.inference.narrow.screen import Screen
from qverdict.simulation.deferral import Edit, Gate, controlled
from qverdict.simulation.noise import NoisyProgram
from qverdict.simulation.perturbation import Perturbations

# Gates whose output is a + b cos(angle) + c sin(angle), so that two simulations give every angle.
_HARMONIC = {"cp", "cu1", "rzz", "rxx", "ryy", "rzx"}
_SUBSTITUTES = {
    1: ("x", "z", "y", "h"),
    2: ("cx", "cz", "swap", "cy", "ch", "iswap"),
    3: ("ccx", "ccz"),
}
_SYMMETRIC = {"cz", "swap", "iswap", "ccz", "cp", "cu1", "rzz", "rxx", "ryy"}
# A controlled rotation repeats only after 4 pi.
_COARSE_OFFSETS = [step * np.pi / 4 for step in range(-7, 9) if step]
_FINE_OFFSETS = [step * np.pi / 40 for step in range(-5, 6) if step]


class Trial(NamedTuple):
    """Edits to simulate, with their prior, and `(verb, gate number, details...)` to name them."""

    edits: tuple[Edit, ...]
    prior: float
    label: tuple[Any, ...]


class JointFaults:
    """The faults of a circuit that one-qubit unitaries cannot express.

    Args:
        runs: The circuit.
        noisy: Its operations and device.
        screen: The scoring.
        share: The part of all bugs in existing gates that is in one-qubit gates.
    """

    def __init__(
        self, runs: Perturbations, noisy: NoisyProgram, screen: Screen, share: float
    ) -> None:
        self._runs, self._noisy, self._screen, self._share = runs, noisy, screen, share
        self._program, self._gates = noisy.program, runs.circuit.gates
        self._ops = [(number, g.op) for number, g in enumerate(self._gates) if g.op and g.op.qubits]
        self._joint = [n for n, _ in self._ops if len(self._gates[n].axes) > 1]
        self._joint_set = set(self._joint)
        self._per_gate = (1 - share) / max(len(self._joint), 1)

    def removals(self, promise: Floats, limit: int) -> Candidates:
        """Each entangling or conditional gate, reset or whole composite instruction left out."""
        trials = []
        for number in self._ranked(self._joint, promise)[:limit]:
            if self._op(number).name != "measure":
                prior = SHARES["removed"] * self._per_gate
                trials.append(Trial((self._undo(number),), prior, ("removed", number)))
        parts: dict[int, list[int]] = {}
        for number, op in self._ops:
            if op.matrix is not None:
                parts.setdefault(op.source, []).append(number)
        composite = [numbers for numbers in parts.values() if len(numbers) > 1]
        for numbers in composite[: limit // 16]:
            edits = tuple(self._undo(number) for number in numbers)
            trials.append(Trial(edits, SHARES["removed"] / len(parts), ("omitted", *numbers)))
        return self._simulate(trials)

    def others(self, promise: Floats, limit: int) -> list[Candidates]:
        """Gates replaced, mis-angled, moved to other qubits, or added: up to `limit` of them."""
        width = self._program.width
        near = self._neighbours()
        kinds = self._own_kinds()
        usual = [(name, ()) for name in ("cx", "cz", "swap") if (name, ()) not in kinds]
        joint = self._ranked(self._joint, promise)
        places = self._ranked(
            [n for n, op in self._ops if self._gates[n].matrix is not None], promise
        )
        far = [set(range(width)) - near[qubit] - {qubit} for qubit in range(width)]
        # In a routed circuit, an entangling gate lands on uncoupled qubits only by a rare slip.
        distant = 0.15 if self._noisy.as_run else 0.6
        singles = [number for number in places if number not in self._joint_set]
        sources: list[tuple[Iterator[Trial], float]] = [
            (self._changed(joint), 0.2),
            (self._added([-1, *places], near, kinds, 0.15), 0.3),
            (self._moved(joint, (1 - self._share) / max(len(joint), 1)), 0.15),
            (self._moved(singles, self._share / max(len(singles), 1)), 0.15),
            (self._added([-1, *places], near, usual, 0.07), 0.08),
            (self._added([-1, *places], far, kinds + usual, 0.15 * distant), 0.12),
        ]
        trials: list[Trial] = []
        for source, portion in sources:
            trials += [trial for _, trial in zip(range(int(limit * portion)), source, strict=False)]
        for source, _ in sources:
            trials += [trial for _, trial in zip(range(limit - len(trials)), source, strict=False)]
        turning = [trial for trial in trials if trial.label[0] in ("turned", "turn added")]
        plain = [trial for trial in trials if trial.label[0] not in ("turned", "turn added")]
        coarse = self._simulate(plain)
        angled = [row for row, trial in enumerate(plain) if trial.label[0] == "angle"]
        closest = np.argsort(self._screen.misfit(coarse.moments[:, angled]), kind="stable")[:4]
        finer = [
            self._angled(number, angle + offset, 0.1 * FREE_ANGLE)
            for _, number, angle in (plain[angled[row]].label for row in closest)
            for offset in _FINE_OFFSETS
        ]
        return [coarse, self._simulate(finer), self._best_angles(turning)]

    def _op(self, number: int) -> Op:
        op = self._gates[number].op
        assert op is not None
        return op

    def _undo(self, number: int) -> Edit:
        gate = self._gates[number]
        assert gate.matrix is not None
        return Edit(number, gate.axes, gate.matrix.conj().T)

    def _ranked(self, numbers: Sequence[int], promise: Floats) -> list[int]:
        """Gates in order of how much a one-qubit fault beside them helps."""
        around = promise[self._runs.segment_at]
        best = np.maximum(around[:-1], around[1:]).tolist()
        return sorted(numbers, key=lambda n: -max([best[n][axis] for axis in self._gates[n].axes]))

    def _neighbours(self) -> list[set[int]]:
        width, places = self._program.width, self._noisy.places
        couplers = self._noisy.device.couplers if self._noisy.as_run else {}
        near = [
            {
                b
                for b in range(width)
                if (places[a], places[b]) in couplers or (places[b], places[a]) in couplers
            }
            for a in range(width)
        ]
        for number in self._joint:
            qubits = self._op(number).qubits
            for qubit in qubits:
                near[qubit].update(set(qubits) - {qubit})
        for qubit in range(width):
            # A qubit that nothing entangles may have lost its only gate.
            for other in range(width) if not near[qubit] else ():
                if other != qubit:
                    near[qubit].add(other)
                    near[other].add(qubit)
        return near

    def _own_kinds(self) -> list[tuple[str, tuple[float, ...]]]:
        """The circuit's commonest two-qubit gates, one of which is likeliest to be missing."""
        ops = [self._op(number) for number in self._joint]
        found = Counter(
            (op.name, () if op.name in _HARMONIC else op.params)
            for op in ops
            if len(op.qubits) == 2 and is_standard(op)
        )
        for op in ops:
            if len(op.qubits) == 2 and op.matrix is not None and not is_standard(op):
                diagonal = np.allclose(op.matrix, np.diag(op.matrix.diagonal()), atol=1e-6)
                found["rzz" if diagonal else "rxx", ()] += 1
        return [kind for kind, _ in found.most_common(3)] or [("cx", ()), ("cz", ())]

    def _changed(self, numbers: Sequence[int]) -> Iterator[Trial]:
        for number in numbers:
            gate, op, undo = self._gates[number], self._op(number), self._undo(number)
            if op.matrix is None:
                continue

            def instead(
                matrix: Array, qubits: tuple[int, ...], gate: Gate = gate, undo: Edit = undo
            ) -> tuple[Edit, ...]:
                axes = qubits + gate.axes[len(qubits) :]
                return undo, Edit(undo.after, axes, controlled(matrix, gate.holds))

            names = [name for name in _SUBSTITUTES[len(op.qubits)] if name != op.name]
            prior = SHARES["replaced"] * self._per_gate
            for rank, name in enumerate(names):
                edits = instead(standard_matrix(name), op.qubits)
                yield Trial(
                    edits,
                    prior * (0.3 if rank < 2 else 0.08),
                    ("replaced", number, name, op.qubits),
                )
            if len(op.qubits) == 2 and op.name != "cx":
                edits = instead(standard_matrix("cx"), op.qubits[::-1])
                yield Trial(edits, prior * 0.15, ("replaced", number, "cx", op.qubits[::-1]))
            if op.qubits[1:] and op.name not in _SYMMETRIC:
                edits, prior = instead(op.matrix, op.qubits[::-1]), SHARES["moved"] * self._per_gate
                yield Trial(edits, 0.4 * prior, ("moved", number, op.qubits[::-1]))
            if gate.holds is not None:
                for holds, verb in (
                    (~gate.holds, "inverted"),
                    (gate.holds | True, "unconditional"),
                ):
                    edits = undo, Edit(number, gate.axes, controlled(op.matrix, holds))
                    yield Trial(edits, 0.3 * SHARES["replaced"] * self._per_gate, (verb, number))
            if not op.params:
                continue
            prior = SHARES["angle"] * self._per_gate
            for multiple in SLIPS if is_standard(op) else ():
                yield self._angled(number, op.params[0] * multiple, 0.08)
            if op.name in _HARMONIC and gate.holds is None:
                yield Trial((), prior * FREE_ANGLE, ("turned", number, op.name, op.qubits))
                for name in {"rzz", "rxx", "ryy", "cp"} - {op.name}:
                    edits = instead(standard_matrix(name, op.params), op.qubits)
                    yield Trial(edits, 0.1 * prior, ("replaced", number, name, op.qubits))
            elif is_standard(op):
                for offset in _COARSE_OFFSETS:
                    yield self._angled(number, op.params[0] + offset, 0.5 * FREE_ANGLE)
            elif gate.holds is None and len(op.qubits) == 2:
                diagonal = np.allclose(op.matrix, np.diag(op.matrix.diagonal()), atol=1e-6)
                yield Trial(
                    (),
                    prior * FREE_ANGLE,
                    ("turned", number, "rzz" if diagonal else "rxx", op.qubits),
                )

    def _angled(self, number: int, angle: float, portion: float) -> Trial:
        gate, op = self._gates[number], self._op(number)
        matrix = controlled(standard_matrix(op.name, (angle, *op.params[1:])), gate.holds)
        edits = self._undo(number), Edit(number, gate.axes, matrix)
        return Trial(edits, portion * SHARES["angle"] * self._per_gate, ("angle", number, angle))

    def _moved(self, numbers: Sequence[int], per_gate: float) -> Iterator[Trial]:
        width = self._program.width
        for number in numbers:
            gate, op, undo = self._gates[number], self._op(number), self._undo(number)
            if op.matrix is None or gate.matrix is None:
                continue
            others = [qubit for qubit in range(width) if qubit not in op.qubits]
            for place in range(len(op.qubits)):
                for other in others:
                    axes = (*gate.axes[:place], other, *gate.axes[place + 1 :])
                    prior = SHARES["moved"] * per_gate / (len(others) * len(op.qubits))
                    label = "moved", number, axes[: len(op.qubits)]
                    yield Trial((undo, Edit(number, axes, gate.matrix)), prior, label)

    def _added(
        self,
        numbers: Sequence[int],
        partners: Sequence[set[int]],
        kinds: Sequence[tuple[str, tuple[float, ...]]],
        portion: float,
    ) -> Iterator[Trial]:
        width = self._program.width
        places = len(numbers) * max(sum(map(len, partners)) / width, 1) * max(len(kinds), 1)
        prior = 2 * portion * SHARES["added"] / places
        for number in numbers:
            own = range(width) if number < 0 else self._op(number).qubits
            pairs = sorted({(min(a, b), max(a, b)) for a in own for b in partners[a]})
            for name, params in kinds:
                for pair in pairs:
                    for qubits in (pair,) if name in _SYMMETRIC else (pair, pair[::-1]):
                        if name in _HARMONIC:
                            yield Trial(
                                (), prior * FREE_ANGLE * 3, ("turn added", number, name, qubits)
                            )
                        else:
                            edit = Edit(number, qubits, standard_matrix(name, params))
                            yield Trial((edit,), prior, ("added", number, name, qubits, params))

    def _simulate(self, trials: Sequence[Trial]) -> Candidates:
        outputs = self._runs.probabilities([trial.edits for trial in trials])
        return Candidates(
            np.array([trial.prior for trial in trials]),
            self._screen.score(outputs),
            lambda chosen: outputs[chosen],
            lambda chosen: self._fault(trials[chosen].edits, trials[chosen].label),
        )

    def _best_angles(self, trials: Sequence[Trial]) -> Candidates:
        def edits(trial: Trial, angle: float) -> tuple[Edit, ...]:
            _, number, name, qubits = trial.label
            return (Edit(number, qubits, standard_matrix(name, (angle,))),)

        ideal = self._runs.ideal
        outputs = np.empty((len(trials), 3, len(ideal)), dtype=np.float32)
        outputs[:, 0] = ideal
        for column, angle in ((1, np.pi), (2, np.pi / 2)):
            outputs[:, column] = self._runs.probabilities([edits(trial, angle) for trial in trials])
        vectors = self._screen.project(outputs)
        grams = vectors @ vectors.transpose(0, 2, 1)
        angles, moments, blends = self._screen.best_angles(vectors @ self._screen.target, grams)

        def fault(chosen: int) -> Fault:
            trial, angle = trials[chosen], float(angles[chosen])
            verb, number, name, qubits = trial.label
            if verb == "turned" and self._op(number).name == name:
                label: tuple[Any, ...] = "angle", number, self._op(number).params[0] + angle
            else:
                label = "added", number, name, qubits, (wrapped(angle),)
            return self._fault(edits(trial, angle), label)

        return Candidates(
            np.array([trial.prior for trial in trials]),
            moments,
            lambda chosen: np.maximum((blends[chosen, None] @ outputs[chosen])[:, 0], 0),
            fault,
        )

    def _fault(self, edits: tuple[Edit, ...], label: tuple[Any, ...]) -> Fault:
        verb, number, *details = label
        program = self._program
        if verb == "added":
            name, qubits, params = details
            before = self._op(number) if number >= 0 else None
            change = f"{name_gate(name, params)} is added on {name_qubits(program, qubits)}"
            source = before and before.source
            return Fault("gate_fault", f"{change} {name_place(before)}", qubits, source, edits)
        op = self._op(number)
        gate, qubits = name_op(program, op), op.qubits
        if verb == "omitted":
            qubits = tuple(dict.fromkeys(q for n in label[1:] for q in self._op(n).qubits))
            change = f"instruction {op.source}, on {name_qubits(program, qubits)}, is removed"
        elif verb == "replaced":
            change = f"{gate} is replaced by {name_gate(details[0])}"
            change += "" if details[1] == qubits else f" on {name_qubits(program, details[1])}"
        elif verb == "moved":
            change = f"{gate} acts on {name_qubits(program, details[0])} instead"
            qubits = tuple(dict.fromkeys(qubits + details[0]))
        elif verb == "angle":
            change = f"{gate} has an angle of about {details[0]:.2f}"
        elif verb == "inverted":
            change = f"the condition of {gate} is inverted"
        else:
            change = f"{gate} is {verb}"
        return Fault("gate_fault", change, qubits, op.source, edits)
