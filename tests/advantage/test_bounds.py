import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qverdict import InputError
from qverdict.advantage import lower_bound
from qverdict.advantage.analysis.series import read_fits
from qverdict.advantage.bounds import one_copy_limit
from qverdict.advantage.scaling import SHIPPED_FITS


def best_total(positions, pairs, copies):
    """The most that any outcome on so many copies gives to the summed visibility of some pairs."""
    sets = np.arange(2**positions)
    total = np.zeros((len(sets),) * 2)
    for one, other in pairs:
        total[sets, sets ^ 1 << one ^ 1 << other] += 1
    within = np.bitwise_count(sets) <= copies
    return np.linalg.eigvalsh(total[within][:, within])[-1]


@pytest.mark.parametrize("copies", [1, 2, 3])
def test_no_outcome_of_any_measurement_beats_them_at_three_qubits(copies):
    reached = max(
        best_total(
            8, [(y, y ^ concept) for y, concept in zip(ys, (1, 3, 5, 7), strict=True)], copies
        )
        for ys in itertools.product([0], *[(0, 2, 4, 6)] * 3)
    )
    assert 2 ** lower_bound(min(0.5 + reached / 8, 1) - 1e-9, 3, "chosen") <= copies
    if copies == 1:
        assert 0.5 + reached / 8 == pytest.approx(one_copy_limit(3, 3))
    reached = best_total(8, [(y, y ^ 7) for y in (0, 2, 4, 6)], copies)
    assert 2 ** lower_bound(0.5 + reached / 8 - 1e-9, 3) <= copies


@pytest.mark.parametrize("copies", [1, 2, 3, 4])
def test_the_densest_pairs_obey_the_inequality(copies):
    pairs = list(itertools.product(range(5), range(5, 10)))
    assert 0.9 * copies < best_total(10, pairs, copies) / 5 <= 2 * copies


def test_they_are_tighter_than_holevos():
    needed = 1 + 0.6 * math.log2(0.6) + 0.4 * math.log2(0.4)
    assert (
        math.log2(2**39 * needed / 40) + 4 < lower_bound(0.6, 40) == pytest.approx(33.4, abs=0.05)
    )
    assert lower_bound(0.6, 40, "chosen") == pytest.approx(math.log2(0.1) + 19.5)


def test_no_simulated_learner_of_the_shipped_study_beats_the_given_bound():
    for series in (each for each in read_fits(SHIPPED_FITS) if each.scoring == "given"):
        for point in series.crossings:
            if point.status == "ok" and point.qubits >= 6 and point.threshold > 0.6:
                assert lower_bound(point.threshold, point.qubits) < point.log2


def test_a_chosen_position_halves_the_exponent():
    slope = (lower_bound(0.8, 400, "chosen") - lower_bound(0.8, 300, "chosen")) / 100
    assert slope == pytest.approx(0.5, abs=0.01)
    assert lower_bound(0.8, 400) - lower_bound(0.8, 300) == pytest.approx(100)


def test_one_known_concept_has_no_bound_at_a_chosen_position():
    assert lower_bound(1, 40, "chosen", weight=1) == 0
    assert lower_bound(1, 40, "chosen", weight=40) == lower_bound(1, 40, "chosen")


@settings(deadline=None, derandomize=True)
@given(st.floats(0, 1), st.floats(0, 1), st.integers(1, 1000))
def test_bounds_are_ordered(one, other, qubits):
    low, high = sorted((one, other))
    assert 0 <= lower_bound(low, qubits, "chosen") <= lower_bound(low, qubits)
    assert lower_bound(low, qubits) <= lower_bound(high, qubits) + 1e-6 < qubits


def test_bad_arguments_are_named():
    with pytest.raises(InputError, match="accuracy must be from 0 to 1"):
        lower_bound(80, 10)
    with pytest.raises(InputError, match="scoring"):
        lower_bound(0.8, 10, "best")
