import math

import numpy as np
import pytest
from qiskit import QuantumCircuit

from qverdict import Verdict
from qverdict.inference.anfis import load_model
from qverdict.inference.case import read_case
from qverdict.inference.features import log_bhattacharyya
from qverdict.paper.method import assess_paper, decide
from qverdict.training.families.blocks import ghz_chain, measured

NOISY_BELL = {"00": 2010, "11": 1990, "01": 50, "10": 46}


def assess(circuit, counts, **options):
    return assess_paper(read_case(circuit, counts, **options))


def test_features_match_their_closed_forms():
    features = assess(measured(ghz_chain(2)), {"00": 50, "11": 25, "01": 25}).features
    assert features == pytest.approx(
        {
            "entropy": 1.5,
            "bias": math.sqrt(2) / 4,
            "max_probability": 0.5,
            "log_depth": math.log(4),
            "two_qubit_density": 0.5,
            "entropy_deviation": 0.5,
            "log_bhattacharyya": math.log(1 - math.log(0.5 + math.sqrt(1 / 8))),
        }
    )


def test_disjoint_outputs_are_at_the_capped_distance():
    assert log_bhattacharyya(*np.eye(2)) == pytest.approx(math.log(11))


def test_the_shipped_model_has_the_papers_shape():
    model = load_model(method="paper")
    assert model.centres.shape == (16, 7)
    assert (model.bug_threshold, model.noise_threshold) == (0.35, 0.70)
    assert (model.training["samples"], model.training["device"]) == (2000, "ibm_fez")


def test_the_veto_overrides_the_classifier():
    model = load_model(method="paper")
    assert decide(model, 0.99, 0.20) is Verdict.HARDWARE_NOISE
    assert decide(model, 0.99, 0.21) is Verdict.SOFTWARE_BUG


def test_a_noisy_bell_pair_and_one_without_its_cx():
    noisy = assess(measured(ghz_chain(2)), NOISY_BELL)
    assert noisy.verdict is Verdict.HARDWARE_NOISE
    assert noisy.ideal_outcomes == pytest.approx({"00": 0.5, "11": 0.5})
    buggy = assess(measured(ghz_chain(2)), {"00": 2000, "01": 2000, "11": 50, "10": 46})
    assert buggy.verdict is Verdict.SOFTWARE_BUG
    assert "veto" in buggy.rules[0].text


@pytest.mark.parametrize("expected", [{"00": 0.5, "11": 0.5}, measured(ghz_chain(2))])
def test_a_stated_distribution_replaces_the_circuits_own(expected):
    forgot_cx = QuantumCircuit(2)
    forgot_cx.h(0)
    result = assess(measured(forgot_cx), {"00": 500, "01": 500}, expected=expected)
    assert result.verdict is Verdict.SOFTWARE_BUG
    assert result.features["log_bhattacharyya"] == pytest.approx(math.log1p(math.log(2)))


def test_a_wide_circuit_is_uncertain_unless_its_output_is_stated():
    circuit, counts = measured(ghz_chain(70)), {"0" * 70: 60, "1" * 70: 40}
    unknown = assess(circuit, counts)
    assert unknown.verdict is Verdict.UNCERTAIN
    assert "out of reach" in unknown.summary
    stated = assess(circuit, counts, expected=dict.fromkeys(counts, 0.5))
    overlap = math.sqrt(0.3) + math.sqrt(0.2)
    assert stated.features["log_bhattacharyya"] == pytest.approx(math.log1p(-math.log(overlap)))
