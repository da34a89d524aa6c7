"""The closed-form learners, against density matrices, state vectors and explicit simulation."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qverdict import advantage
from qverdict.advantage.learners import exact, lookup
from qverdict.advantage.learners.scoring import Problem
from qverdict.advantage.task import CHANNELS, Preparation, concept_counts, noisy_state

NOISELESS = Preparation("dephasing", 0)


@pytest.mark.parametrize("channel", CHANNELS)
def test_a_shared_copy_is_a_measurement_and_is_sampled_by_borns_rule(channel):
    noise, rng = Preparation(channel, 0.2), np.random.default_rng(0)
    function, concepts, shares = np.uint8([0, 1, 1, 1, 0, 0, 1, 0]), [1, 7, 3], [0.5, 0.3, 0.2]
    states = np.zeros((4, 2, 2, 2, 8))
    for y, *minus in np.ndindex(4, 2, 2, 2):
        states[y, *minus, 2 * y] = 1
        states[y, *minus, 2 * y ^ np.array(concepts)] = np.sqrt(shares) * (1 - 2 * np.array(minus))
    states = states.reshape(32, 8) / math.sqrt(8)
    assert states.T @ states == pytest.approx(np.eye(8))
    born = np.diag(states @ noisy_state(function, noise) @ states.T)

    shots = 200_000
    table = np.tile(concepts, shots), np.tile(shares, shots), 3 * np.arange(1, shots + 1)
    positions, signs = lookup.measure(function, *table, noise, rng)
    seen = np.bincount(4 * positions[::3] + (signs.reshape(-1, 3) < 0) @ [4, 2, 1], minlength=32)
    assert seen / shots == pytest.approx(born, abs=0.003)


@pytest.mark.parametrize(
    ("channel", "strength", "weight", "target"),
    [("relaxation", 0.1, 10, 0.74), ("dephasing", 0.05, 10, 0.62), ("depolarizing", 0.1, 5, 0.6)],
)
def test_the_stated_copies_reach_the_target_at_every_weight(channel, strength, weight, target):
    problem, rng = Problem(10, weight, Preparation(channel, strength)), np.random.default_rng(1)
    copies = round(2 ** exact.lookup(target, 10, weight, problem.preparation))
    right, trials = np.zeros(weight), 400
    for _ in range(trials):
        function = advantage.random_function(10, rng)
        concepts, shares, ends = lookup.plan(problem, copies, rng)
        assert len(ends) <= copies
        y, signs = lookup.measure(function, concepts, shares, ends, problem.preparation, rng)
        hits = (signs < 0) == function[y] ^ function[y ^ concepts]
        right += np.bincount(np.bitwise_count(concepts) - 1, hits)
    asked = trials * concept_counts(10, weight)
    assert (np.abs(right / asked - target) < 0.003 + 1.5 / np.sqrt(asked)).all()


@pytest.mark.parametrize(("strength", "target"), [(0, 0.95), (0.005, 0.93)])
def test_chains_win_in_weak_noise(strength, target):
    noise = {"channel": "relaxation", "strength": strength, "scoring": "chosen"}
    found = advantage.cheapest(target, 13, **noise)
    assert found.learner == "chained-lookup"
    run = advantage.measure_first_accuracy(13, round(2**found.log2), found.learner, **noise)
    assert run.accuracy == pytest.approx(target, abs=0.005)


@settings(deadline=None, derandomize=True)
@given(
    st.integers(2, 300),
    st.floats(0, 1),
    st.sampled_from(CHANNELS),
    st.floats(0, 0.45),
    st.floats(0.01, 1),
)
def test_no_cost_exceeds_one_copy_for_each_concept(qubits, share, channel, strength, ratio):
    weight, noise = max(round(share * qubits), 1), Preparation(channel, strength)
    if (visibility := ratio * noise.visibility(qubits, weight)) < 1e-4:
        return
    target = (1 + visibility) / 2
    found = advantage.cheapest(
        target, qubits, channel=channel, strength=strength, weight=weight, scoring="chosen"
    )
    bound = advantage.lower_bound(target, qubits, "chosen", weight)
    one_each = math.ceil(ratio * concept_counts(qubits, weight).sum())
    assert found.trusted
    assert bound - 1e-6 <= found.log2 <= math.log2(one_each) + 1e-6
    assert bound <= exact.joint(target, qubits, weight, noise)


def test_a_lookup_table_has_no_figure_where_it_cannot_answer():
    noise = {"learner": "lookup", "channel": "relaxation", "strength": 0.1}
    assert "must choose" in advantage.copies_to_match(0.55, 30, **noise).reason
    assert "cannot reach" in advantage.copies_to_match(0.7, 30, scoring="chosen", **noise).reason


def test_the_flags_of_shuffled_copies_give_labels():
    # Two copies among five slots of two qubits, as a state vector over flags and positions.
    psi, blank = advantage.phase_state(np.uint8([0, 1, 1, 1])), np.full(4, 0.5)
    state = np.zeros((2,) * 5 + (4,) * 5)
    for flags in set(itertools.permutations([1, 1, 0, 0, 0])):
        slots = [psi if flag else blank for flag in flags]
        state[flags] = np.einsum("a,b,c,d,e", *slots) / math.sqrt(10)
    label = np.sign(np.outer(psi, psi))[:, :, None, None, None]
    visibility = (state * state[::-1, ::-1] * label).sum()
    assert visibility == pytest.approx(2 * 2 * 3 / (5 * 4))


@pytest.mark.parametrize("channel", CHANNELS)
def test_the_joint_estimate_follows_the_spectrum_and_the_count_of_pairs(channel):
    rng, noise = np.random.default_rng(2), Preparation(channel, 0.03)
    spectrum = np.linalg.eigvalsh(noisy_state(advantage.random_function(9, rng), noise))
    # Twice the qubits square the top eigenvalue, and keep the next one's ratio to it.
    purified = spectrum[-1] * (spectrum[-1] - spectrum[-2])
    pure = 2 ** exact.joint(0.6, 18, 18, NOISELESS)
    assert 2 ** exact.joint(0.6, 18, 18, noise) == pytest.approx(pure / purified, rel=0.03)

    def visibility(slots):
        positions = rng.integers(2**18, size=slots)
        seen = np.bincount((positions[:, None] ^ positions).ravel(), minlength=2**18)
        return 2 * pure / slots * (1 - pure / slots) * np.mean(seen[1::2] > 0)

    assert max(map(visibility, range(500, 1100, 100))) == pytest.approx(0.2, abs=0.005)
