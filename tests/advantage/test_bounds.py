import math

import numpy as np
import pytest
import rustworkx
from hypothesis import given, settings
from hypothesis import strategies as st

from qverdict import InputError
from qverdict.advantage import lower_bound, measure_first_accuracy


def information(accuracy):
    return 1 + accuracy * math.log2(accuracy) + (1 - accuracy) * math.log2(1 - accuracy)


def test_it_is_tighter_than_counting_qubits():
    plain = math.log2(2**39 * information(0.6) / 40)
    assert plain == pytest.approx(28.6, abs=0.05)
    assert plain < lower_bound(0.6, 40) == pytest.approx(30.4, abs=0.05)


@pytest.mark.parametrize(("qubits", "accuracy"), [(8, 0.9), (12, 0.6), (14, 0.99)])
def test_it_is_just_below_the_count_of_symmetric_states(qubits, accuracy):
    needed, copies = 2 ** (qubits - 1) * information(accuracy), 1
    while math.log2(math.comb(2**qubits + copies - 1, copies)) < needed:
        copies += 1
    assert 0.85 * copies < 2 ** lower_bound(accuracy, qubits) <= copies


def test_chosen_pairs_hold_as_many_independent_labels_as_claimed():
    # The densest choice: every concept's pair lies between two sets of 8 positions.
    graph = rustworkx.PyGraph()
    graph.extend_from_edge_list([(low << 1, high << 4 | 1) for low, high in np.ndindex(8, 8)])
    assert len({a ^ b for a, b in graph.edge_list()}) == 64
    independent = len(rustworkx.minimum_spanning_edges(graph))
    assert 64 / math.ceil(64 / 15) <= independent == 15
    assert 0 < lower_bound(1, 7, "chosen") <= math.log2(independent)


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


def test_a_noiseless_learner_obeys_it():
    reached = measure_first_accuracy(10, 2**10, learner="belief-propagation", strength=0, trials=4)
    assert 0 < lower_bound(reached.accuracy, 10) < 10


def test_bad_arguments_are_named():
    with pytest.raises(InputError, match="accuracy must be from 0 to 1"):
        lower_bound(80, 10)
    with pytest.raises(InputError, match="scoring"):
        lower_bound(0.8, 10, "best")
