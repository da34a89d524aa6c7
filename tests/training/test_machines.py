from dataclasses import replace

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.quantum_info import Operator

from qverdict import load_device
from qverdict.circuit.lowering import lower
from qverdict.simulation.density import ideal_probabilities, noisy_probabilities
from qverdict.training.aer import aer_probabilities
from qverdict.training.families import held_out, training
from qverdict.training.machines import machine_for
from qverdict.training.sampling import wide_shots
from qverdict.training.straying import Straying


def on_device(template, width, device="ibm_fez", seed=0):
    rng = np.random.default_rng(seed)
    circuit = template(rng, width)
    machine = machine_for(load_device(device), circuit.num_qubits, rng)
    return machine.compile(circuit), machine, rng


@pytest.mark.parametrize("device", ["ibm_fez", "ibm_sherbrooke", "ionq"])
@pytest.mark.parametrize("template", [held_out.qft, held_out.teleportation, training.qubit_reuse])
def test_training_and_test_engines_agree(template, device):
    circuit, machine, rng = on_device(template, 4, device)
    noisy = machine.strayed(rng, 1.0, large=1.0).noisy(circuit)
    # Aer's version adds a conditioned gate's noise whether or not the gate is applied.
    tolerance = 0.01 if noisy.program.dynamic else 1e-5
    assert aer_probabilities(noisy) == pytest.approx(noisy_probabilities(noisy), abs=tolerance)


def test_trajectories_agree_with_aer():
    circuit, machine, rng = on_device(held_out.w_state, 4)
    noisy = machine.strayed(rng, 1.0).noisy(circuit)
    rows = np.concatenate([wide_shots(lower(circuit), noisy, 4000, rng) for _ in range(8)])
    seen = np.bincount(rows @ [1, 2, 4, 8], minlength=16) / len(rows)
    assert seen == pytest.approx(aer_probabilities(noisy), abs=0.02)


def test_straying_is_physical_and_grows_to_real_hardwares():
    fidelities = {0.0: [], 1.0: []}
    for seed in range(12):
        circuit, machine, rng = on_device(held_out.qaoa_maxcut, 6, seed=seed)
        for severity, found in fidelities.items():
            noisy = machine.strayed(rng, severity).noisy(circuit)
            overlap = noisy_probabilities(noisy) * ideal_probabilities(lower(circuit))
            found.append(np.sqrt(overlap).sum() ** 2)
    matrices = [op.matrix for op in noisy.program.ops if op.matrix is not None]
    assert all(Operator(matrix).is_unitary() for matrix in matrices)
    assert all(qubit.t2 <= 2 * qubit.t1 for qubit in noisy.qubits)
    assert np.median(fidelities[0.0]) > 0.94
    assert 0.69 < np.median(fidelities[1.0]) < 0.92


def test_faults_stay_with_their_parts_from_circuit_to_circuit():
    machine = machine_for(load_device("ibm_fez"), 3, rng := np.random.default_rng(0))
    machine, short, long = machine.strayed(rng, 1.0), QuantumCircuit(3), QuantumCircuit(3)
    short.cz(1, 2)
    long.cz(2, 1)
    long.x(0)
    first, second = (machine.noisy(circuit, placed=False) for circuit in (short, long))
    assert first.qubits == second.qubits[1:]
    swapped = Operator(second.program.ops[0].matrix).reverse_qargs()
    assert Operator(first.program.ops[0].matrix) == swapped != Operator(np.diag([1, 1, 1, -1]))


@pytest.mark.parametrize(
    ("part", "size", "steps", "ones"),
    [
        ("detuning", 1.0, "h wait h", np.sin(0.5) ** 2),
        ("gate phase", 0.5, "h cz cz h", np.sin(0.5) ** 2),
        ("ZZ", 0.4, "h cz cz cz h", np.sin(0.6) ** 2),
        ("over-rotation", 0.2, "x x", np.sin(0.2 * np.pi) ** 2),
        ("stuck readout", -1.0, "x", 0),
        ("random readout", 0.5, "x", 0.5),
        ("failed reset", 0.3, "z", 0.3),
        ("short T1", 70, "x wait", 0.82),
    ],
)
def test_large_parts_match_their_closed_forms(part, size, steps, ones):
    machine = machine_for(load_device("ibm_fez"), 2, np.random.default_rng(1))
    machine = replace(machine, straying=Straying(0, 0.0, part, machine.places, size))
    circuit = QuantumCircuit(2, 1)
    for step in steps.split():
        arguments = {"wait": (1, 0, "us"), "cz": (0, 1)}.get(step, (0,))
        getattr(circuit, step.replace("wait", "delay"))(*arguments)
    circuit.measure(0, 0)
    seen = aer_probabilities(machine.noisy(circuit, placed=False))
    assert seen[1] == pytest.approx(ones, abs=0.04)
