import numpy as np
import pytest

from qverdict import InputError, Verdict
from qverdict.training.fit import FitOptions, fit_anfis, tune_thresholds

LABELS = {"a": "a", "b": "b", "constant": "the constant"}


def samples(count, seed=0):
    rng = np.random.default_rng(seed)
    return np.column_stack([rng.normal(size=(count, 2)), np.ones(count)]), rng


def logistic(count, seed=0):
    rows, rng = samples(count, seed)
    truth = 1 / (1 + np.exp(-3 * rows[:, 0]))
    return rows, rng.random(count) < truth, truth


def fit(rows, is_noise, **options):
    return fit_anfis(rows, is_noise, LABELS, method="test", options=FitOptions(**options))


def test_it_learns_a_boundary_that_no_line_can():
    (rows, _), (fresh, _) = samples(600), samples(600, 1)
    model = fit(rows, rows[:, 0] * rows[:, 1] > 0)
    assert np.mean((model.probabilities(fresh) > 0.5) == (fresh[:, 0] * fresh[:, 1] > 0)) > 0.9
    assert model.shares.sum() == pytest.approx(1)


def test_without_the_penalty_it_is_calibrated_and_with_it_more_decisive():
    rows, is_noise, truth = logistic(3000)
    plain, pushed = (
        fit(rows, is_noise, rules=2, penalty=penalty, stop_on="loss", learning_rate=0.05)
        for penalty in (0, 1)
    )
    assert np.abs(plain.probabilities(rows) - truth).mean() < 0.03
    undecided = [np.mean(abs(m.probabilities(rows) - 0.5) < 0.3) for m in (plain, pushed)]
    assert undecided[1] < 0.8 * undecided[0]


def test_premises_consequents_and_signs_are_kept_to():
    rows, is_noise, _ = logistic(300)
    model = fit(
        rows,
        is_noise,
        rules=2,
        premises=[{"a": "low"}, {"b": "high"}],
        consequents=["a"],
        signs={"a": -1},
    )
    assert (model.sharpness > 0).tolist() == [[True, False, False], [False, True, False]]
    assert not model.slopes[:, 1:].any()
    assert model.slopes.max() <= 0


def test_tuned_thresholds_make_the_fewest_errors_within_the_limit():
    model = fit(*logistic(500)[:2], rules=2, learning_rate=0.05)
    rows, is_noise, _ = logistic(1000, seed=1)
    p_noise = model.probabilities(rows)
    tuned = tune_thresholds(model, rows, is_noise)

    def errors(low, high):
        return np.sum((p_noise < low) & is_noise) + np.sum((p_noise > high) & ~is_noise)

    assert np.mean([tuned.verdict(p) is Verdict.UNCERTAIN for p in p_noise]) < 0.15
    assert errors(tuned.bug_threshold, tuned.noise_threshold) == min(
        errors(low, high)
        for low in np.arange(1, 51) / 100
        for high in np.arange(50, 100) / 100
        if np.mean((low <= p_noise) & (p_noise <= high)) < 0.15
    )


def test_unusable_samples_are_refused():
    rows, is_noise, _ = logistic(100)
    with pytest.raises(InputError, match="both bugs and noise"):
        fit(rows, np.ones(100))
    with pytest.raises(InputError, match="known features"):
        fit(rows, is_noise, premises=["c"])
    rows[3, 0] = np.nan
    with pytest.raises(InputError, match="finite"):
        fit(rows, is_noise)
