"""The envelope's centre against the exact noisy output."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit.random import random_circuit

from qverdict.circuit.deferred import defer
from qverdict.circuit.lowering import lower
from qverdict.devices.device import Coupler, Device, Qubit
from qverdict.inference.likelihoods.histogram.envelope import build_envelope
from qverdict.inference.likelihoods.histogram.fit import NoiseModel
from qverdict.inference.likelihoods.histogram.observed import Observed
from qverdict.inference.likelihoods.histogram.readout import Readout
from qverdict.simulation.dense import Dense
from qverdict.simulation.density import ideal_probabilities, noisy_probabilities
from qverdict.simulation.noise import schedule


def prepared(circuit, qubit, coupler):
    program = lower(circuit)
    noisy = schedule(
        program, Device("test", "unknown", qubit, coupler), program.qubits, as_run=True
    )
    return noisy, build_envelope(Dense(defer(program)), noisy, 0)


def calibrated_output(envelope):
    factors = np.array(
        [group.kind not in ("coherent", "other", "reset") for group in envelope.groups], float
    )
    parities = np.exp(-factors @ envelope.decay) * (envelope.ideal + factors @ envelope.shift)
    return Readout(envelope.misreads - [0.001, 0.002])(parities)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("error", [0.0, 0.01], ids=["relaxation", "depolarizing"])
def test_calibrated_noise_follows_the_exact_engine(seed, error):
    circuit = random_circuit(4, 8, 2, measure=True, seed=seed)
    lifetime = 1.0 if error else 6e-5
    qubit = Qubit(lifetime, lifetime, error / 10, 3e-8, 0.004, 0.01, 1e-6)
    noisy, envelope = prepared(circuit, qubit, Coupler(error, 2e-7))
    exact = noisy_probabilities(noisy)
    moved = np.abs(exact - ideal_probabilities(noisy.program)).sum()
    assert np.abs(calibrated_output(envelope) - exact).sum() < (0.25 if error else 0.12) * moved


def test_the_fit_recovers_a_bad_readout():
    circuit = QuantumCircuit(3)
    circuit.h(0)
    circuit.cx(0, [1, 2])
    circuit.measure_all()
    qubit = Qubit(2e-4, 2e-4, 2e-4, 3e-8, 0.01, 0.01, 1e-6)
    noisy, envelope = prepared(circuit, qubit, Coupler(0.003, 7e-8))
    output = noisy_probabilities(noisy).reshape(2, 2, 2)
    output = np.einsum("rt,atb->arb", [[0.85, 0], [0.15, 1]], output).ravel()
    fit = NoiseModel(envelope, noisy).fit(Observed(np.round(20_000 * output), 0.05))
    assert fit.misreads[1, 0] == pytest.approx(0.16, abs=0.02)
    assert fit.misreads[[0, 2]].max() < 0.03
