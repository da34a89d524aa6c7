import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qverdict import InputError
from qverdict.advantage import cheapest, copies_to_match, measure_first_accuracy
from qverdict.advantage.analysis.series import read_fits
from qverdict.advantage.learners.scoring import SCORINGS
from qverdict.advantage.scaling import PAPER_LEARNERS, SHIPPED_FITS
from qverdict.advantage.study import load_study
from qverdict.advantage.study.cells import run_cell
from qverdict.advantage.study.results import collect
from qverdict.advantage.task import CHANNELS

NOISE = {"channel": "relaxation", "strength": 0.1}


@pytest.mark.parametrize(
    ("learner", "channel", "strength", "qubits", "trials"),
    [
        ("belief-propagation", "relaxation", 0.075, 15, 3),
        ("belief-propagation", "depolarizing", 0.2, 13, 6),
        ("belief-propagation", "dephasing", 0.02, 9, 48),
        ("phase-retrieval", "relaxation", 0.13, 14, 2),
        ("eigenshadow", "depolarizing", 0.03, 14, 4),
        ("hypergraph", "dephasing", 0.07, 9, 96),
        ("single-element", "relaxation", 0.05, 9, 24),
    ],
)
def test_looked_up_copies_reach_the_accuracy_off_the_grid(
    learner, channel, strength, qubits, trials
):
    noise = {"channel": channel, "strength": strength, "weight": (qubits + 1) // 2}
    found = copies_to_match(0.8, qubits, learner=learner, **noise)
    assert found.trusted and found.simulated
    run = measure_first_accuracy(qubits, round(2**found.log2), learner, trials=trials, **noise)
    assert run.accuracy == pytest.approx(0.8, abs=0.05)


def test_the_shipped_fits_come_from_the_shipped_study():
    study, shipped = load_study("shipped"), read_fits(SHIPPED_FITS)
    assert {(s.setting, n) for s in shipped for n in s.sizes} == {
        (cell.setting, cell.qubits) for cell in study.curves
    }
    cell = next(c for c in study.curves if (c.setting.learner, c.qubits) == ("hypergraph", 8))
    part = type(study)((cell,), (), study.fit_from, study.slack, study.cycle_seconds)
    fresh = collect(part, {cell: run_cell(cell)}).series[0]
    stored = next(s for s in shipped if (s.setting, s.scoring) == (cell.setting, "given"))
    # Loose enough for another NumPy's random streams.
    assert [c.log2 for c in stored.crossings if c.qubits == 8][5:20] == pytest.approx(
        [c.log2 for c in fresh.crossings][5:20], abs=0.3
    )


@settings(deadline=None, derandomize=True, max_examples=150)
@given(
    st.floats(0.51, 0.96),
    st.integers(8, 60),
    st.sampled_from(CHANNELS),
    st.floats(0, 0.25),
)
def test_the_stated_range_is_trusted_and_ordered(accuracy, qubits, channel, strength):
    noise = {"channel": channel, "strength": strength}
    asked, free = (cheapest(accuracy, qubits, scoring=scoring, **noise) for scoring in SCORINGS)
    assert asked.trusted and free.trusted
    assert asked.low < asked.log2 < asked.high
    assert free.log2 <= asked.log2 < cheapest(accuracy, qubits + 3, **noise).log2
    assert asked.log2 <= cheapest(accuracy + 0.01, qubits, **noise).log2 + 1e-3


def test_our_learners_undercut_the_papers():
    ours, theirs = cheapest(0.6, 30, **NOISE), cheapest(0.6, 30, learners=PAPER_LEARNERS, **NOISE)
    assert ours.learner == "phase-retrieval" and not ours.simulated
    assert ours.high + 8 < theirs.low
    assert cheapest(0.6, 30, channel="dephasing", strength=0.1).learner == "belief-propagation"


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"qubits": 500}, "too few to speak for 500"),
        ({"qubits": 1}, "start at 2 qubits"),
        ({"strength": 0.6}, "strengths from 0 to 0.25"),
        ({"accuracy": 0.999}, "stop at accuracy 0.99"),
        ({"accuracy": 0.501}, "start at accuracy 0.51"),
        ({"weight": 1}, "so light a concept"),
        (
            {"weight": 5, "scoring": "chosen", "learners": ["belief-propagation"]},
            "so light a concept",
        ),
    ],
)
def test_what_the_fits_do_not_cover_has_no_number(change, reason):
    found = cheapest(**{"accuracy": 0.7, "qubits": 30} | NOISE | change)
    assert not found.trusted and math.isnan(found.log2)
    assert reason in found.reason


def test_guessing_is_free():
    assert cheapest(0.5, 30, **NOISE).log2 == 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"accuracy": math.nan}, "accuracy must be"),
        ({"weight": 31}, "weight must be"),
        ({"learners": ["oracle"]}, "learner must be"),
        ({"learners": []}, "at least one learner"),
        ({"scoring": "best"}, "scoring must be"),
        ({"fits": "missing.json"}, "missing.json"),
    ],
)
def test_bad_arguments_are_named(change, message):
    with pytest.raises(InputError, match=message):
        cheapest(**{"accuracy": 0.7, "qubits": 30} | NOISE | change)
