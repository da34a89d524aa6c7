import json
import math
from dataclasses import replace

import numpy as np
import pytest

from qverdict.errors import InputError
from qverdict.results import Diagnosis, Failure, Finding, Verdict


def test_a_diagnosis_survives_json(bug):
    restored = Diagnosis.from_dict(json.loads(json.dumps(bug.to_dict())))
    assert restored == bug
    assert restored.verdict is Verdict.SOFTWARE_BUG
    assert str(restored) == str(bug)
    assert "A CX is missing." in restored.to_html()


def test_the_dictionary_has_the_public_names(noise):
    stored = noise.to_dict()
    assert {"p_noise", "features", "rules", "findings", "logic_checked"} <= stored.keys()
    assert stored["format_version"] == 1
    assert type(stored["verdict"]) is str
    assert stored["safe_to_mitigate"] is True


def test_numpy_and_infinite_numbers_give_strict_json(bug):
    odd = replace(
        bug,
        p_noise=math.nan,
        logic_checked=np.True_,
        features={"a": np.float32(0.5), "b": math.inf},
        findings=(Finding("gate_fault", "", (np.int64(1),), np.int64(2)),),
    )
    stored = json.loads(json.dumps(odd.to_dict(), allow_nan=False))
    assert stored["features"] == {"a": 0.5, "b": None}
    assert math.isnan(Diagnosis.from_dict(stored).p_noise)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format_version": 2}, "format_version 1, but it has 2"),
        ({"verdict": "FINE"}, "damaged"),
        ({"verdict": None}, "damaged"),
        ({"findings": [{"kind": "x"}]}, "damaged"),
        (Failure("run", "no shots").to_dict(), "failed: no shots"),
    ],
)
def test_unusable_stored_diagnoses_are_refused(bug, change, cause):
    with pytest.raises(InputError, match=cause):
        Diagnosis.from_dict(bug.to_dict() | change)


def test_save_follows_the_file_name(bug, tmp_path):
    bug.save(tmp_path / "new" / "d.json")
    bug.save(str(tmp_path / "d.html"))
    assert json.loads((tmp_path / "new" / "d.json").read_text()) == bug.to_dict()
    assert (tmp_path / "d.html").read_text(encoding="utf-8").startswith("<!doctype html>")
