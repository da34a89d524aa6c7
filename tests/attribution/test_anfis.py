import json
from dataclasses import replace

import numpy as np
import pytest

from qverdict import InputError, Verdict
from qverdict.inference.anfis import Anfis, load_model


@pytest.fixture
def model():
    return Anfis(
        "paper",
        ("a", "b"),
        ("the first", "the second"),
        mean=np.array([1.0, 0.0]),
        scale=np.array([2.0, 1.0]),
        levels=np.array([[-0.5, 0.5]] * 2),
        centres=np.array([[-1.0, 0.0], [1.0, 2.0]]),
        sharpness=np.array([[2.0, 0.0], [1.0, 0.5]]),
        slopes=np.array([[0.0, 0.5], [-1.0, 0.0]]),
        intercepts=np.array([3.0, -1.0]),
        shares=np.array([0.4, 0.6]),
        leanings=np.array([0.9, 0.5]),
    )


def test_inference_follows_the_five_layers(model):
    rows = np.random.default_rng(0).normal(size=(20, 2))
    for row, found in zip(rows, model.probabilities(rows), strict=True):
        x = (row - model.mean) / model.scale
        firing = np.exp(-(((x - model.centres) * model.sharpness) ** 2) / 2).prod(axis=1)
        logit = firing / firing.sum() @ (model.slopes @ x + model.intercepts)
        assert found == pytest.approx(1 / (1 + np.exp(-logit)))
        assert model.p_noise({"b": row[1], "a": row[0], "unused": 7}) == pytest.approx(found)


@pytest.mark.parametrize("far", [1e3, 1e200, np.inf])
def test_far_from_every_rule_the_nearest_decides(model, far):
    assert model.p_noise({"a": far, "b": 0}) == 0
    assert model.fired_rules({"a": far, "b": 0})[0].weight == 1


def test_thresholds_themselves_are_uncertain(model):
    bug, noise, uncertain = Verdict
    assert [model.verdict(p) for p in (0.34, 0.35, 0.7, 0.71)] == [bug, uncertain, uncertain, noise]


def test_rules_in_words(model):
    assert [rule.text for rule in model.rules()] == [
        "IF the first is high AND the second is high "
        "THEN a bug is likelier the higher the first is",
        "IF the first is low THEN usually noise",
    ]
    (fired,) = model.fired_rules({"a": 7, "b": 2})
    assert fired.text.endswith("THEN a bug, mainly as the first is above average")


def test_a_saved_model_is_the_same_model(model, tmp_path):
    model.save(tmp_path / "m.json")
    loaded = load_model(tmp_path / "m.json", method="paper", features=["a", "b", "c"])
    assert loaded.p_noise({"a": 0.3, "b": 1}) == model.p_noise({"a": 0.3, "b": 1})
    assert loaded.rules() == model.rules()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "format_version is 2"),
        ({"slopes": [[1, 2]]}, "slopes must have the shape"),
        ({"slopes": [[1, 2], [3]]}, "malformed"),
        ({"mean": [None, 0]}, "finite"),
        ({"scale": [0, 1]}, "positive"),
        ({"bug_threshold": 0.9}, "thresholds"),
        ({"bug_threshold": "low"}, "malformed"),
        ({"labels": ["one"]}, "a label for each"),
    ],
)
def test_a_damaged_model_is_refused(model, tmp_path, change, message):
    model.save(path := tmp_path / "m.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=message):
        load_model(path)


def test_a_model_that_does_not_fit_is_refused(model, tmp_path):
    with pytest.raises(InputError, match="for the method 'other'"):
        load_model(replace(model, method="other"), method="paper")
    with pytest.raises(InputError, match="needs the feature 'b'"):
        load_model(model, features=["a"])
    (path := tmp_path / "counts.json").write_text('{"00": 5}')
    with pytest.raises(InputError, match="not a model"):
        load_model(path)
