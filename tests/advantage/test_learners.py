import math
from functools import reduce

import numpy as np
import pytest
from scipy.stats import chisquare, norm

from qverdict import InputError
from qverdict.advantage import measure_first_accuracy
from qverdict.advantage.learners import (
    LEARNERS,
    accuracy,
    belief,
    eigenshadow,
    hypergraph,
    laws,
    retrieval,
    shell_logistic,
)
from qverdict.advantage.learners.records import (
    Records,
    edge_bases,
    measure,
    outcome_probabilities,
    rotation,
)
from qverdict.advantage.learners.scoring import Problem, score_evidence
from qverdict.advantage.task import CHANNELS, Preparation, labels, noisy_state, random_function

RELAXATION = Preparation("relaxation", 0.1)


def draw(qubits, seed=0):
    rng = np.random.default_rng(seed)
    return random_function(qubits, rng), rng


def overlap(beliefs, function):
    return abs(np.mean(np.sign(beliefs) * (1.0 - 2.0 * function)))


@pytest.mark.parametrize("channel", CHANNELS)
@pytest.mark.parametrize("basis", [0b0001, 0b0100, 0b1011])
def test_outcomes_follow_the_noisy_density_matrix(channel, basis):
    (function, rng), noise = draw(4), Preparation(channel, 0.2)
    turn = reduce(np.kron, rotation(4, basis)[::-1])
    exact = np.diag(turn @ noisy_state(function, noise) @ turn.T)
    assert outcome_probabilities(function, basis, noise) == pytest.approx(exact)
    # Few shots at a time take the route that samples each one.
    counts = measure(function, [basis] * 400, 400 * 30, noise, rng).counts.sum(axis=0)
    assert chisquare(counts, exact * counts.sum()).pvalue > 1e-4


def eliminate(rows, qubits):
    """The protocol as the paper states it, on coefficients of the algebraic normal form."""
    size = 1 << qubits
    monomials = [sum(1 << e for e in range(size) if e & s == e) for s in range(size)]
    kept = {}
    for row in map(int, rows):
        bit, outcome = 1 << (row >> qubits), row % size
        equation, value = monomials[outcome & ~bit] ^ monomials[outcome | bit], bool(outcome & bit)
        while equation.bit_length() in kept:
            other, other_value = kept[equation.bit_length()]
            equation, value = equation ^ other, value ^ other_value
        if equation:
            kept[equation.bit_length()] = equation, value
    solution = 0
    for length, (equation, value) in sorted(kept.items()):
        solution |= (value ^ (equation & solution).bit_count() % 2) << length - 1
    return np.array([(row & solution).bit_count() % 2 for row in monomials]), len(kept)


@pytest.mark.parametrize("seed", range(12))
def test_spanning_forest_equals_gf2_elimination(seed, monkeypatch):
    if seed % 2:
        monkeypatch.setattr(hypergraph, "_MANY_ROWS", 0)
    function, rng = draw(5, seed)
    records = measure(
        function, edge_bases(5), 30 + 25 * seed, Preparation(CHANNELS[seed % 3], 0.2), rng
    )
    rows = hypergraph.sorted_rows(records, np.random.default_rng(seed))
    assert (np.diff(records.counts.ravel()[rows]) <= 0).all()
    literal, rank = eliminate(rows, 5)
    beliefs = hypergraph.decode(records, seed=seed)
    # Separate trees have no relative sign, so only the largest is compared.
    joined = np.abs(beliefs) > 1e-3
    assert joined.all() == (rank == 31)
    assert overlap(beliefs[joined], literal[joined]) == 1


def test_belief_propagation_is_exact_on_a_tree():
    noise = Preparation("dephasing", 0.1)
    records = Records.from_counts(2, [{"00": 2, "11": 1}, {"10": 1}])
    beliefs = belief.decode(records, noise)
    once, twice = 0.8, math.tanh(2 * math.atanh(0.8))
    assert beliefs == pytest.approx([1, twice, -once, once**2], abs=3e-3)


@pytest.mark.parametrize("channel", CHANNELS)
def test_edge_visibility_is_the_mean_over_functions(channel):
    rng, noise, seen = np.random.default_rng(0), Preparation(channel, 0.2), []
    for _ in range(400):
        function = random_function(4, rng)
        plus, minus = outcome_probabilities(function, 1, noise).reshape(-1, 2).T
        seen.append((plus - minus) / (plus + minus) * (1.0 - 2.0 * labels(function, 1)[::2]))
    expected = belief.edge_visibility(4, noise)[0][np.bitwise_count(np.arange(8))]
    assert np.mean(seen, axis=0) == pytest.approx(expected, abs=0.03)


def test_belief_propagation_beats_the_papers_best_twentyfold():
    # The paper's cheapest learner needs 2**22.5 copies for 0.79 here.
    found = measure_first_accuracy(15, 2**18, "belief-propagation", trials=4, seed=7)
    assert found.accuracy > 0.9
    assert measure_first_accuracy(15, 2**18, "hypergraph", trials=2).accuracy < 0.55


def test_phase_retrieval_needs_under_half_of_belief_propagations_copies():
    ours = measure_first_accuracy(13, 2**14, "phase-retrieval", trials=3, seed=7)
    assert (
        ours.accuracy > measure_first_accuracy(13, 2**15, "belief-propagation", trials=6).accuracy
    )


def test_amplitude_posterior_matches_quadrature():
    pull, counts = np.float32([0.3, -1.2, 0.0, 2.0]), np.int32([0, 1, 4, 9])
    rate, background = np.float32([0.2, 0.5, 1.0, 2.0]), np.float32([0.1, 0.5, 0.01, 3.0])
    means, spread = retrieval._posterior(pull, 0.7, counts, rate, background)
    z = np.linspace(-12, 12, 4001)[:, None]
    weights = np.exp(pull * z - z**2 / 1.4 - rate * z**2) * (z**2 + background) ** counts
    weights /= weights.sum(axis=0)
    assert means == pytest.approx((weights * z).sum(axis=0), abs=1e-4)
    assert spread == pytest.approx((weights * (z - means) ** 2).sum(axis=0).mean(), abs=1e-4)


@pytest.mark.parametrize("channel", CHANNELS)
@pytest.mark.parametrize("position", [0, 0b1011])
def test_classifier_rows_are_the_density_matrixs(channel, position):
    (function, _), noise = draw(4), Preparation(channel, 0.2)
    rows = shell_logistic.noisy_rows(np.float32(1.0 - 2.0 * function)[:, None], position, noise)
    assert rows[:, 0] == pytest.approx(16 * noisy_state(function, noise)[position], abs=1e-5)


def test_both_feature_families_have_the_papers_size():
    row = np.ones((32, 7), complex)
    assert shell_logistic.features(row, row, 31).shape == (7, 5 + 2)
    assert shell_logistic.features(row, row, 31, imaginary=True).shape == (7, 2 * 5 + 1)


@pytest.mark.parametrize("model", [None, "simplified", "exact", "explicit"])
def test_single_element_follows_its_closed_form(model):
    noise = Preparation("dephasing", 0.1)
    copies = round(2 ** laws.single_element(4, 2, noise))
    found = measure_first_accuracy(
        4, copies, "single-element", "dephasing", 0.1, 2, trials=200, shadows=model
    )
    assert found.accuracy == pytest.approx(norm.cdf(math.sqrt(2)), abs=0.025)


@pytest.mark.parametrize("channel", CHANNELS)
def test_large_matrix_limit_follows_the_dense_eigenvector(channel):
    problem = Problem(9, 5, Preparation(channel, 0.1))
    copies = [int(2 ** (laws.eigenshadow(9, 5, problem.preparation) + x)) for x in (-0.3, 0.5, 1.5)]
    dense = accuracy.run_trials(LEARNERS["eigenshadow"], problem, copies, 8, 0)[..., 0].mean(axis=0)
    function, rng = draw(9)
    overlaps = [
        [overlap(v, function) for v in eigenshadow.limiting_vectors(function, problem, copies, rng)]
        for _ in range(20)
    ]
    assert (1 + np.square(overlaps).mean(axis=0)) / 2 == pytest.approx(dense, abs=0.04)


@pytest.mark.parametrize("learner", [name for name in LEARNERS if not LEARNERS[name].exact])
@pytest.mark.parametrize("channel", CHANNELS)
def test_every_learner_goes_from_chance_to_certainty(learner, channel):
    def run(copies):
        trials = 1 if "shell" in learner else 6
        return measure_first_accuracy(7, copies, learner, channel, 0.05, 4, trials).accuracy

    assert run(4) == pytest.approx(0.5, abs=0.09)
    assert run(2**26) > 0.97


@pytest.mark.parametrize(
    ("learner", "log2"), [("belief-propagation", 11.3), ("eigenshadow", 14.5), ("hypergraph", 14)]
)
def test_choosing_the_position_helps(learner, log2):
    problem = Problem(10, 5, RELAXATION)
    scores = accuracy.run_trials(LEARNERS[learner], problem, [int(2**log2)], 12, 0)
    given, chosen = scores.mean(axis=0)[0]
    assert chosen > given + 0.1


def test_scoring_counts_no_evidence_as_a_coin():
    function = np.uint8([0, 1, 0, 0])
    assert score_evidence(np.array([-2.0, -2, 0, 0]), function, 1) == (0.75, 1)
    assert score_evidence(np.array([2.0, 2, 1, 1]), function, 1) == (0.5, 0)


def test_a_seed_fixes_the_result():
    first, again, other = (measure_first_accuracy(6, 300, seed=seed) for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"learner": "oracle"}, "learner must be one of"),
        ({"qubits": 40}, "from 2 to 24"),
        ({"qubits": "5"}, "whole number"),
        ({"copies": 0}, "copies must be"),
        ({"copies": 2.5}, "copies must be"),
        ({"weight": 6}, "weight must be"),
        ({"trials": 0}, "trials must be"),
        ({"scoring": "best"}, "scoring must be"),
        ({"shadows": "exact"}, "takes no shadow model"),
        ({"learner": "eigenshadow", "shadows": "explicit", "copies": 2**40}, "copies must be"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(InputError, match=message):
        measure_first_accuracy(**{"qubits": 5, "copies": 100} | options)


def test_a_size_past_the_memory_is_refused(monkeypatch):
    monkeypatch.setattr(accuracy, "available_memory", lambda: 10**9)
    with pytest.raises(InputError, match=r"GB of memory, but 1\.0 GB"):
        measure_first_accuracy(24, 2**26)


def test_malformed_records_are_refused():
    with pytest.raises(InputError, match="2 bases, but counts for 1"):
        Records.from_counts(2, [{"00": 1}])
    with pytest.raises(InputError, match="2 bits of 0 or 1"):
        Records.from_counts(2, [{"000": 1}, {}])
    with pytest.raises(InputError, match="one basis for each qubit"):
        hypergraph.decode(Records.from_counts(2, [{0: 1}], bases=[3]))


def test_belief_propagation_leaves_no_flipped_region():
    problem = Problem(12, 6, Preparation("dephasing", 0.25))
    scores = accuracy.run_trials(LEARNERS["belief-propagation"], problem, [2**17], 150, 0)
    assert scores[..., 0].min() > 0.98
