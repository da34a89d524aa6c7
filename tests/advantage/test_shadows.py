import numpy as np
import pytest

from qverdict import InputError
from qverdict.advantage import shadows
from qverdict.advantage.task import CHANNELS, Preparation, noisy_state, random_function
from qverdict.advantage.transforms import transform

QUBITS = 3
SIZE = 2**QUBITS
CLEAN = Preparation("dephasing", 0)


def snapshot(bases, outcomes):
    states = {0: ([1, 1], [1, -1]), 1: ([1, 1j], [1, -1j]), 2: ([1, 0], [0, 1])}
    matrix = np.eye(1)
    for basis, outcome in zip(bases, outcomes, strict=True):
        vector = np.array(states[basis][outcome])
        projector = np.outer(vector, vector.conj()) / np.vdot(vector, vector)
        matrix = np.kron(3 * projector - np.eye(2), matrix)
    return matrix


def covariance_formula():
    """E[G[a, b] conj(G[c, d])] for one copy, in the paper's closed form."""
    a, b, c, d = np.indices((SIZE,) * 4)
    mask, apart = a ^ b, a ^ c
    shared = 1.5 ** np.bitwise_count(mask) * (-0.5) ** np.bitwise_count(apart)
    own = 4.0**-QUBITS * ((mask == 0) | (apart == 0) | (apart == mask))
    return np.where(mask == c ^ d, np.where(apart & mask, 0, shared) - own, 0).reshape(SIZE**2, -1)


def covariance(samples):
    flat = np.reshape(samples, (len(samples), -1))
    return flat.T @ flat.conj() / len(flat)


def test_transform_is_a_kronecker_product():
    rng = np.random.default_rng(0)
    matrices, values = rng.normal(size=(3, 2, 2)), rng.normal(size=8)
    whole = np.kron(matrices[2], np.kron(matrices[1], matrices[0]))
    assert transform(values, matrices) == pytest.approx(whole @ values)


def test_estimate_is_the_mean_of_literal_snapshots():
    rng = np.random.default_rng(1)
    bases, outcomes = rng.integers(3, size=(30, QUBITS)), rng.integers(2, size=(30, QUBITS))
    literal = np.mean(list(map(snapshot, bases, outcomes)), axis=0)
    assert shadows.Shadows(bases, outcomes).estimate() == pytest.approx(literal)


@pytest.mark.parametrize("channel", CHANNELS)
def test_shadows_are_unbiased(channel):
    function, noise = random_function(QUBITS, np.random.default_rng(2)), Preparation(channel, 0.2)
    estimate = shadows.measure_shadows(function, 200_000, noise).estimate()
    assert np.abs(estimate - noisy_state(function, noise)).max() < 0.015


def test_explicit_shadows_and_the_exact_surrogate_share_the_closed_form_covariance():
    rng, explicit = np.random.default_rng(3), []
    for _ in range(3000):
        function = random_function(QUBITS, rng)
        estimate = shadows.measure_shadows(function, 25, CLEAN, seed=rng).estimate()
        explicit.append(5 * (estimate - noisy_state(function, CLEAN)))
    surrogate = [shadows.exact_noise(QUBITS, rng) for _ in range(3000)]
    for samples in (explicit, surrogate):
        error = np.abs(covariance(samples) - covariance_formula())
        assert error.max() < 0.25
        assert np.sqrt(np.mean(error**2)) < 0.045


def test_simplified_surrogate_keeps_the_variances_alone():
    rng = np.random.default_rng(4)
    samples = np.array([shadows.simplified_real_noise(QUBITS, rng) for _ in range(4000)])
    assert np.array_equal(samples, samples.transpose(0, 2, 1))
    upper = np.triu_indices(2**QUBITS)
    # Off the diagonal, the imaginary part has the other half of the variance.
    wanted = shadows.element_variance(QUBITS) * (1 + np.eye(2**QUBITS)) / 2
    assert np.abs(np.cov(samples[:, *upper].T) - np.diag(wanted[upper])).max() < 0.15


@pytest.mark.parametrize("qubits", [6, 8])
def test_surrogates_are_as_far_from_the_state_as_explicit_shadows(qubits):
    rng, noise, copies = np.random.default_rng(5), Preparation("depolarizing", 0.1), 20_000
    function = random_function(qubits, rng)
    error = shadows.measure_shadows(function, copies, noise).estimate() - noisy_state(
        function, noise
    )
    for surrogate in (shadows.exact_noise, shadows.simplified_real_noise):
        drawn = surrogate(qubits, rng).real / np.sqrt(copies)
        for norm in ("fro", "nuc"):
            assert np.linalg.norm(drawn, norm) == pytest.approx(
                np.linalg.norm(error.real, norm), rel=0.06
            )


def test_malformed_records_are_refused():
    with pytest.raises(InputError, match="shape"):
        shadows.Shadows(np.zeros((2, 3)), np.zeros((3, 2)))
    with pytest.raises(InputError, match="0, 1 or 2"):
        shadows.Shadows(np.full((2, 3), 3), np.zeros((2, 3)))
