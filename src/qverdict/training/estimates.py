"""The maker of simulated expectation values."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from qiskit import QuantumCircuit
from qiskit.quantum_info import Pauli, SparsePauliOp, Statevector

from qverdict.arrays import Floats
from qverdict.circuit.lowering import lower
from qverdict.circuit.program import Program
from qverdict.devices.device import Device
from qverdict.errors import InputError
from qverdict.inputs.model import Estimates
from qverdict.simulation.density import noisy_expectations
from qverdict.simulation.noise import VIRTUAL, NoisyProgram, OpNoise
from qverdict.simulation.statevector import final_state
from qverdict.training.bugs import GATE_KINDS, find_bug, mistakes, mutants
from qverdict.training.cases import GROSS, LabelledCase, pick
from qverdict.training.families import SPLITS, wide
from qverdict.training.machines import HERONS, Machine, machine_for, random_device
from qverdict.training.simulated import USUAL_SHOTS, program_of, source_of

_WIDEST_CONE = 10


def estimates_case(
    index: int, *, split: str, seed: int = 0, device: Device | None = None, large: float = 0.0
) -> LabelledCase:
    """A `Maker` of an Estimator's values. Every fourth pair of cases has about 100 qubits.

    Each term is simulated on its light cone, by this package's density matrix. Raw values have
    twirled readout errors. Mitigated ones have none, and are extrapolated from doubled noise.
    """
    rng, name = source_of(index, split, seed, "estimates")
    is_wide = index // 2 % 4 == 3 and (device is None or len(device.qubits) > 100)
    chip = device or (random_device(rng, HERONS) if is_wide else random_device(rng))
    for _ in range(2000):
        if is_wide:
            machine = Machine(chip, tuple(wide.patch(chip, 100, rng, line=True).places))
        else:
            machine = machine_for(chip, min(int(rng.integers(3, 8)), chip.num_qubits or 7), rng)
        template = pick(rng, SPLITS[split].CHAINS if is_wide else SPLITS[split].PROGRAMS)
        program = program_of(template, len(machine.places), rng)
        logical = ran = _unmeasured(measured := program())
        if lower(measured).dynamic or logical.num_qubits != len(machine.places):
            continue
        observables = _observables(logical.num_qubits, rng)
        if not np.abs(_values(lower(logical), observables)).max() >= GROSS:
            continue
        bug = None
        if index % 2:
            candidates = pick(
                rng, (mistakes(program, rng), mutants(ran, pick(rng, GATE_KINDS), rng))
            )
            if not (
                found := find_bug(
                    candidates, change_from(logical, observables, commute=False), GROSS
                )
            ):
                continue
            ran, bug = _unmeasured(found[0]), found[1]
        compiled = machine.compile(ran)
        placed = [each.apply_layout(compiled.layout) for each in observables]
        if np.isfinite(_values(lower(compiled), placed)).all():
            break
    else:
        raise InputError(f"no circuit on {chip.name} gives expectation values with a signal")
    machine, mitigated = machine.strayed(rng, rng.random(), large), bool(rng.random() < 0.5)
    noisy = machine.noisy(compiled)
    values = _values(noisy.program, placed, noisy, misread=not mitigated)
    terms = np.array([len(each) for each in observables])
    stds = np.sqrt((1.01 - values**2) / pick(rng, USUAL_SHOTS) / terms) * (
        5**0.5 if mitigated else 1
    )
    if mitigated:
        doubled = [
            OpNoise(tuple(2 * t for t in n.waits), 1 - (1 - n.depolarizing) ** 2, 2 * n.duration)
            for n in noisy.noise
        ]
        values = 2 * values - _values(noisy.program, placed, replace(noisy, noise=tuple(doubled)))
    circuit, physical = logical, rng.random() < 0.5
    if physical:
        circuit, ran = machine.compile(logical), compiled
        observables = [each.apply_layout(circuit.layout) for each in observables]
    return LabelledCase(
        circuit,
        None,
        estimates=Estimates(tuple(observables), rng.normal(values, stds), stds, mitigated),
        device=chip,
        layout=None if physical else machine.layout,
        name=name,
        family=template.__name__,
        ran=ran,
        bug=bug,
        logical=logical,
        groups=(
            f"simulated, {'wide' if is_wide else 'narrow'}, {'mitigated' if mitigated else 'raw'}",
        ),
    )


def change_from(
    circuit: QuantumCircuit, observables: Sequence[SparsePauliOp], *, commute: bool = True
) -> Callable[[QuantumCircuit], float]:
    """The largest difference of another circuit's ideal values from this one's.

    It is NaN where a light cone is too wide. With `commute`, cones leave out the diagonal gates
    that cannot matter without noise.
    """
    ideal = _values(lower(circuit), observables, commute=commute)
    return lambda other: float(
        abs(_values(lower(other), observables, commute=commute) - ideal).max()
    )


def _unmeasured(circuit: QuantumCircuit) -> QuantumCircuit:
    return circuit.remove_final_measurements(inplace=False)


def _observables(width: int, rng: Generator) -> list[SparsePauliOp]:
    """A few Pauli strings along a stretch of the qubits; or their means, as in an energy."""
    length = min(width, int(rng.integers(8, 25)))
    start = int(rng.integers(width - length + 1))
    sums = [
        [
            (word, range(at, at + len(word)), 1)
            for at in range(start, start + length - len(word) + 1)
        ]
        for word in rng.choice(
            ["Z", "ZZ", "X", "XX", "Y", "ZZZ"], rng.integers(1, 4), replace=False
        )
    ]
    sums = sums if rng.random() < 0.2 else [[term] for terms in sums for term in terms]
    return [SparsePauliOp.from_sparse_list(terms, width) / len(terms) for terms in sums if terms]


def _values(
    program: Program,
    observables: Sequence[SparsePauliOp],
    noisy: NoisyProgram | None = None,
    *,
    misread: bool = False,
    commute: bool = False,
) -> Floats:
    index = {qubit: at for at, qubit in enumerate(program.qubits)}
    gates = [(at, op) for at, op in enumerate(program.ops) if op.matrix is not None][::-1]
    diagonal = {at for at, op in gates if commute and op.name in (*VIRTUAL, "cz", "cp", "rzz")}

    def value(word: str, qubits: Sequence[int]) -> float:
        if any(q not in index and letter != "Z" for letter, q in zip(word, qubits, strict=True)):
            return 0.0
        letters = {index[q]: letter for letter, q in zip(word, qubits, strict=True) if q in index}
        cone, kept, turned = set(letters), [], {q for q in letters if letters[q] != "Z"}
        for at, op in gates:
            if at in diagonal and turned.isdisjoint(op.qubits):
                continue
            # An idle ZZ reaches only as far as the cone does, or every cone would be too wide.
            if cone.issuperset(op.qubits) if op.source < 0 else not cone.isdisjoint(op.qubits):
                cone.update(op.qubits)
                turned.update(() if at in diagonal else op.qubits)
                kept.append((at, op))
        if not 0 < len(cone) <= _WIDEST_CONE:
            return math.nan if cone else 1.0
        wires = sorted(cone)
        ops = [op._replace(qubits=tuple(map(wires.index, op.qubits))) for _, op in kept[::-1]]
        part, label = (
            Program(tuple(ops), tuple(wires), ()),
            "".join(letters.get(w, "I") for w in wires),
        )
        if noisy is None:
            return float(Statevector(final_state(part)).expectation_value(Pauli(label[::-1])).real)
        noise, cals = [noisy.noise[at] for at, _ in kept[::-1]], [noisy.qubits[w] for w in wires]
        local = replace(noisy, program=part, noise=tuple(noise), qubits=tuple(cals))
        read = [noisy.qubits[wire] for wire in letters if misread]
        contrast = math.prod(1 - cal.p0_given_1 - cal.p1_given_0 for cal in read)
        return float(noisy_expectations(local, [label])[0]) * contrast

    sums = (observable.to_sparse_list() for observable in observables)
    return np.array([sum(c.real * value(word, on) for word, on, c in terms) for terms in sums])
