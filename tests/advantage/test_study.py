import csv
import json
import os
import signal

import pytest
import typer
from typer.testing import CliRunner

from qverdict import InputError
from qverdict.advantage import copies_to_match
from qverdict.advantage.study import load_study, run_study, running
from qverdict.advantage.study.plan import BUILT_IN
from qverdict.cli import study as commands

STUDY = """
channels = ["relaxation"]
strengths = [0.1]

[[learners]]
name = "hypergraph"
qubits = [4, 5, 6, 7, 8, 9]
trials = 24
k = [0.8, 1.1, 1.3, 1.5, 1.7, 2.2]
"""
COHERENT = '[coherent]\ndevices = ["A"]\nqubits = [6, 12, 20]\n'


def write(folder, text=STUDY):
    path = folder / "study.toml"
    path.write_text(text, encoding="utf-8")
    return path


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    run_study(write(folder), folder / "out", workers=1, plots=False)
    return folder / "out"


def test_the_command_writes_tables_plots_and_a_summary(tmp_path):
    app = typer.Typer()
    commands.register(app)
    plan, out = write(tmp_path, STUDY + COHERENT), tmp_path / "out"
    result = CliRunner().invoke(app, ["study", str(plan), "--out", str(out), "--workers", "1"])
    assert result.exit_code == 0
    assert result.stdout == (out / "summary.md").read_text(encoding="utf-8")
    assert "| A | relaxation 0.1 | full | 20 | 0.63" in result.stdout
    assert sorted(path.name.split("-")[0] for path in (out / "plots").iterdir()) == [
        "accuracy",
        "match",
        "visibility",
    ]
    rows = list(csv.DictReader((out / "matches.csv").read_text().splitlines()))
    given = [row for row in rows if row["scoring"] == "given"]
    assert [row["learner"] for row in rows[:3]] == ["lookup"] * 3
    assert "| lookup (full weight) | chosen | 17.9 |" in result.stdout
    assert [row["simulated"] for row in given] == ["True", "False", "False"]
    assert float(given[0]["seconds"]) == pytest.approx(2 ** float(given[0]["log2"]) * 1e-6)


def test_an_untrusted_fit_is_never_shown(tmp_path):
    short = STUDY.replace("4, 5, 6, 7, 8, 9", "4, 5, 6, 7") + COHERENT
    run_study(write(tmp_path, short), tmp_path / "out", workers=1, plots=False)
    rows = csv.DictReader((tmp_path / "out/matches.csv").read_text().splitlines())
    rows = [row for row in rows if row["learner"] != "lookup"]
    beyond = {(r["status"], r["log2"], r["seconds"]) for r in rows if int(r["qubits"]) > 7}
    assert beyond == {("untrusted_extrapolation", "", "")}
    assert "| untrusted | untrusted | untrusted |" in (tmp_path / "out/summary.md").read_text(
        "utf-8"
    )


def test_a_stopped_study_resumes_with_the_same_numbers(tmp_path, unbroken):
    def stop(done, total):
        if done == 3:
            raise KeyboardInterrupt

    plan, out, steps = write(tmp_path), tmp_path / "out", []
    with pytest.raises(KeyboardInterrupt):
        run_study(plan, out, workers=1, progress=stop)
    damaged = min((out / "cells").iterdir())
    damaged.write_text(damaged.read_text()[:100])
    run_study(plan, out, workers=2, plots=False, progress=lambda done, _: steps.append(done))
    assert steps == [2, 3, 4, 5, 6]
    assert contents(out) == contents(unbroken)


def test_a_changed_study_reuses_only_unchanged_cells(tmp_path):
    steps, out = [], tmp_path / "out"
    for trials in ("[4, 4]", "[4, 6]"):
        text = STUDY.replace("4, 5, 6, 7, 8, 9", "4, 5").replace("24", trials)
        run_study(
            write(tmp_path, text),
            out,
            workers=1,
            plots=False,
            progress=lambda n, _: steps.append(n),
        )
    assert steps == [0, 1, 2, 1, 2]


def test_a_cluster_that_loses_a_worker_gives_the_same_numbers(tmp_path, unbroken):
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=2, memory_limit="1GB", **options) as cluster:
        victim, killed = cluster.workers[0].pid, []

        def kill(done, total):
            if done == 1:
                os.kill(victim, signal.SIGKILL)
                killed.append(victim)

        address = cluster.scheduler_address
        with pytest.raises(InputError, match=r"but 1\.0 GB is available"):
            run_study(
                write(tmp_path, STUDY.replace("9]", "23]")), tmp_path / "out", scheduler=address
            )
        run_study(write(tmp_path), tmp_path / "out", scheduler=address, progress=kill, plots=False)
    assert killed
    assert contents(tmp_path / "out") == contents(unbroken)


def test_a_studys_fits_can_be_looked_up(unbroken):
    document = json.loads((unbroken / "fits.json").read_text())
    assert document["format_version"] == 1
    rows = csv.DictReader((unbroken / "crossings.csv").read_text().splitlines())
    row = next(r for r in rows if (r["qubits"], r["threshold"]) == ("8", "0.79"))
    noise = {"channel": "relaxation", "strength": 0.1, "weight": 4}
    found = copies_to_match(0.79, 8, learner="hypergraph", fits=unbroken / "fits.json", **noise)
    assert found.log2 == pytest.approx(float(row["log2"]), abs=1e-3)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("trials = 24", "trails = 24", "block 1: the key 'trails' is unknown"),
        ("trials = 24", "trials = [24, 24]", "6 sizes in qubits, but 2 in trials"),
        ("trials = 24", "trials = 1", "trials must be"),
        ("trials = 24", "offsets = [0]", "either k or offsets"),
        ("trials = 24", "weight = 3", "'full' or 'half'"),
        ("trials = 24", "trials = ", "line 8"),
        ("9]", "40]", "from 2 to 24, not 40"),
        ("9]", "8]", "listed twice"),
        ("0.8,", "nan,", "k must be a number"),
        ('"hypergraph"', '"oracle"', "learner must be one of"),
        ('"hypergraph"', '"lookup"', "needs no fit"),
        ('"relaxation"', '"thermal"', "channel must be one of"),
        ("strengths = [0.1]", "strengths = []", "strengths must have from 1"),
        ("strengths = [0.1]", "", "'strengths' is missing"),
        ("strengths = [0.1]", "format_version = 2", "format_version must be 1"),
        ("2.2]", "2.2]\n" + COHERENT.replace('"A"', '"Z"'), r"\[coherent\]"),
        ("2.2]", "2.2]\n" + COHERENT + 'routing = "best"', "routing"),
    ],
)
def test_a_bad_study_is_refused_before_any_work(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        run_study(write(tmp_path, STUDY.replace(old, new)), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_size_past_the_memory_is_refused_before_any_work(tmp_path, monkeypatch):
    monkeypatch.setattr(running, "available_memory", lambda: 10**9)
    with pytest.raises(InputError, match="hypergraph at 23 qubits needs"):
        run_study(write(tmp_path, STUDY.replace("9]", "23]")), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_other_files_are_not_written_over(tmp_path):
    (tmp_path / "summary.md").write_text("mine")
    with pytest.raises(InputError, match=r"already holds summary\.md"):
        run_study(write(tmp_path), tmp_path)
    assert (tmp_path / "summary.md").read_text() == "mine"


def test_a_file_saved_on_windows_is_the_same_study(tmp_path):
    path = tmp_path / "windows.toml"
    path.write_bytes(STUDY.replace("\n", "\r\n").encode("utf-8-sig"))
    assert load_study(path) == load_study(write(tmp_path))


@pytest.mark.parametrize("name", BUILT_IN)
def test_built_in_studies_load(name):
    assert len(load_study(name).curves) >= 20
