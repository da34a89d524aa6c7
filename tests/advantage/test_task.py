import numpy as np
import pytest
from qiskit.quantum_info import PTM, DensityMatrix, Kraus

from qverdict import InputError
from qverdict.advantage import task


@pytest.mark.parametrize(
    ("channel", "active", "passive"),
    [
        ("dephasing", 0.8, 1),
        ("depolarizing", 1 - 0.4 / 3, 1 - 0.2 / 3),
        ("relaxation", 0.9**0.5, 0.95),
    ],
)
def test_channels_agree_with_closed_forms_and_qiskit(channel, active, passive):
    noise = task.Preparation(channel, 0.1)
    assert (noise.active, noise.passive) == pytest.approx((active, passive))
    assert np.allclose(PTM(Kraus(list(noise.kraus))).data, noise.transfer)
    function = task.random_function(3, np.random.default_rng(0))
    state = DensityMatrix(task.phase_state(function))
    for qubit in range(3):
        state = state.evolve(Kraus(list(noise.kraus)), [qubit])
    assert np.allclose(task.noisy_state(function, noise), state.data)


@pytest.mark.parametrize("channel", task.CHANNELS)
def test_preparation_visibility_is_the_mean_over_all_functions(channel):
    noise, concept, at = task.Preparation(channel, 0.2), 0b101, np.arange(8)
    seen = []
    for function in np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1):
        signs = 1.0 - 2.0 * task.labels(function, concept)
        seen.append(signs @ task.noisy_state(function, noise)[at, at ^ concept])
    assert np.mean(seen) == pytest.approx(noise.visibility(3, 2))


def test_the_concept_is_recovered_despite_wrong_labels():
    rng = np.random.default_rng(1)
    function, positions = task.random_function(10, rng), rng.integers(1024, size=60)
    observed = task.labels(function, 0b1001101011, positions)
    observed[:4] ^= 1
    assert task.recover_concept(function, positions, observed) == 0b1001101011
    with pytest.raises(InputError, match="equally well"):
        task.recover_concept(function, positions[:3], observed[:3])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: task.Preparation("thermal", 0.1), "channel must be one of"),
        (lambda: task.Preparation("dephasing", 0.6), "from 0 to 0.5"),
        (lambda: task.Preparation("relaxation", float("nan")), "from 0 to 1"),
        (lambda: task.choose_concept(4, 5, None), "weight must be a whole number from 1 to 4"),
        (lambda: task.choose_concept(4, None, "0110"), "last bit must be 1"),
        (lambda: task.choose_concept(4, None, "011"), "must be 4 bits"),
        (lambda: task.choose_concept(4, 3, "0011"), "weight is 3, but the concept has 2"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
