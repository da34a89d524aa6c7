import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import isotonic_regression

from qverdict.advantage.analysis import (
    THRESHOLDS,
    Crossing,
    Extrapolation,
    Model,
    acquisition_seconds,
    find_crossings,
    hold_out,
    match,
)
from qverdict.advantage.analysis.crossings import isotonic
from qverdict.advantage.study import agreement
from qverdict.advantage.text import duration_text


def crossings(cost, sizes=range(5, 14)):
    return [Crossing(t, n, "ok", cost(t, n), 0.05) for t in THRESHOLDS for n in sizes]


@settings(deadline=None, derandomize=True, max_examples=50)
@given(st.lists(st.floats(0, 1), min_size=1, max_size=12))
def test_isotonic_regression_is_scipys(values):
    assert isotonic(np.array([values]))[0] == pytest.approx(isotonic_regression(values).x)


def test_crossings_interpolate_and_censor():
    curve = np.array([[0.55, 0.62, 0.58, 0.8]] * 3)
    found = find_crossings(5, np.arange(4.0), curve, thresholds=(0.51, 0.7, 0.9))
    assert [c.status for c in found] == ["left_censored", "ok", "right_censored"]
    assert [c.log2 for c in found] == pytest.approx([0, 2.5, 3])
    assert found[1].sigma == pytest.approx(5e-4)


def test_bootstrap_recovers_the_standard_error():
    grid, shifts = np.linspace(0, 4, 9), np.random.default_rng(0).normal(0, 0.3, (100, 1))
    (found,) = find_crossings(5, grid, 0.5 + 0.1 * (grid - shifts), thresholds=(0.7,))
    assert found.log2 == pytest.approx(2 + shifts.mean())
    assert found.sigma == pytest.approx(shifts.std() / 10, rel=0.1)


def test_a_straight_line_is_extrapolated_and_marked():
    fit = Extrapolation(crossings(lambda t, n: (1 + t) * n + 2))
    assert fit.estimate(0.6, 40)[:2] == ("ok", pytest.approx(66))
    assert (fit.estimate(0.6, 13).simulated, fit.estimate(0.6, 14).simulated) == (True, False)
    assert fit.estimate(0.6, 40).halfwidth > fit.estimate(0.6, 20).halfwidth > 0
    assert fit.estimate(0.99, 40).status == "right_censored"
    assert fit.estimate(0.505, 40).status == "left_censored"


def test_an_anchored_fit_keeps_the_laws_slope():
    points = crossings(lambda t, n: 1.1 * n + t + 4 / n)
    anchored = Extrapolation(points, Model(lambda n: 1.1 * n))
    assert anchored.estimate(0.7, 40).log2 == pytest.approx(44.8)
    assert Extrapolation(points).estimate(0.7, 40).log2 < 43.5


@pytest.mark.parametrize(
    ("points", "objection"),
    [
        (crossings(lambda t, n: n, range(5, 9)), "5 validation predictions"),
        (crossings(lambda t, n: n**2 / 4), "bits, over 1"),
    ],
)
def test_an_untrusted_extrapolation_has_no_number(points, objection):
    fit = Extrapolation(points)
    assert objection in fit.validation.objection
    assert fit.estimate(0.7, 30).status == "untrusted_extrapolation"
    assert np.isnan(fit.estimate(0.7, 30).log2)
    assert fit.estimate(0.7, 8).status == "ok"


def test_monotone_repair_takes_a_running_maximum():
    points = crossings(lambda t, n: (1.5 - abs(t - 0.61)) * n)
    assert Extrapolation(points).fitted(0.81, 20) == pytest.approx(26)
    assert Extrapolation(points, monotone=True).fitted(0.81, 20) == pytest.approx(30, abs=0.01)


def test_hold_out_predicts_the_removed_sizes():
    rows = hold_out(crossings(lambda t, n: n + t + (n == 13)))
    assert [(r.removed, r.qubits, r.covered) for r in rows[::2]] == [
        (1, 13, False),
        (2, 12, True),
        (2, 13, False),
    ]
    assert rows[0].observed - rows[0].predicted == pytest.approx(1)


def test_matching_and_time():
    fit = Extrapolation(crossings(lambda t, n: 10 * t + n))
    assert match(fit, 0.71, 20).log2 == pytest.approx(27)
    assert match(fit, 0.529, 20)[:2] == ("random_baseline", 0)
    # The paper's 97 days and 4,600 years.
    assert duration_text(acquisition_seconds(42.93)) == "97 days"
    assert duration_text(acquisition_seconds(57.02)) == "4,600 years"


def test_analysis_reproduces_the_published_tables(shared_data):
    found = agreement.analysis_agreement(shared_data / "advantage-reference")
    assert found["Largest gap in log2 copies, from their crossings"] < 0.002
    assert found["Largest gap, from their mean curves and weights"] < 0.1
    assert found["Rows whose status (trusted, censored, guessing) differs"] == 0
    assert found["Largest gap in a hold-out prediction"] < 0.002


def test_curves_agree_with_the_published_ones(shared_data):
    found = agreement.curve_differences(shared_data / "advantage-reference", 5, workers=1)
    for method in ("hypergraph", "eigenshadow", "ml", "tuned ml"):
        pooled = np.concatenate([d for curve, d in found.items() if curve.method == method])
        assert np.sqrt(np.mean(pooled**2)) < 0.04
