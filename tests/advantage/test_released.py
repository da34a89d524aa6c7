"""What version 0.1.0 wrote, in `released/`, and an install that cannot be written to."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import qverdict
from qverdict import advantage

RELEASED = Path(__file__).with_name("released")


def test_a_stored_study_resumes_without_running_a_cell(tmp_path):
    out, steps = shutil.copytree(RELEASED / "study", tmp_path / "study"), []
    advantage.run_study(
        RELEASED / "study.toml", out, workers=1, plots=False, progress=lambda *at: steps.append(at)
    )
    assert steps == [(4, 4)]
    for name in ("curves.csv", "coherent.csv", "fits.json", "matches.csv"):
        before, after = (
            (each / name).read_text().splitlines() for each in (RELEASED / "study", out)
        )
        assert [line for line in after if not line.startswith("lookup,")] == before


def test_a_stored_studys_fits_serve_a_comparison():
    result = advantage.compare(6, "A", fits=RELEASED / "study")
    given = result.matches["given"]
    assert (given.learner, given.status) == ("hypergraph", "simulated")
    assert result.matches["chosen"].learner == "lookup"


def test_a_stored_experiment_scores_as_it_did():
    before = json.loads((RELEASED / "score.json").read_text())
    result = advantage.score(RELEASED / "experiment", RELEASED / "experiment/rehearsal.json")
    after = result.to_dict()
    assert after.keys() > before.keys()
    assert after["coherent"] == pytest.approx(before["coherent"])
    assert (after["shots"], after["notes"]) == (before["shots"], before["notes"])
    assert after["opponents"][0].keys() == before["opponents"][0].keys()
    assert result.verdict == "advantage"


def test_a_key_without_the_newer_entries_is_still_the_same_experiment(tmp_path):
    experiment = advantage.plan_experiment(3, "B", functions=2)
    stored, written = (
        json.loads(text)
        for text in ((RELEASED / "experiment/key.json").read_text(), experiment.key.to_json())
    )
    (tmp_path / "key.json").write_text(json.dumps({name: written[name] for name in stored}))
    experiment.save(tmp_path)
    assert (tmp_path / "circuits.qpy").exists()


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    # Root ignores permissions, so a file stands wherever Numba would make a folder.
    ignore = shutil.ignore_patterns("__pycache__")
    package = shutil.copytree(qverdict.__path__[0], tmp_path / "qverdict", ignore=ignore)
    for blocked in (package / "advantage/__pycache__", tmp_path / "home"):
        blocked.touch()
    kept = {k: v for k, v in os.environ.items() if k not in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")}
    code = (
        "from qverdict.advantage import transforms as t; "
        "print(t.__file__, t.transform(t.HADAMARD[0], t.HADAMARD[None])[0].round())"
    )
    run = subprocess.run(
        [sys.executable, "-B", "-c", code],
        env=kept | {"HOME": str(tmp_path / "home"), "PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
        check=True,
    )
    assert run.stdout.startswith(str(package))
    assert run.stdout.endswith(" 1.0\n")
