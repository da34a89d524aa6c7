import csv
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from qverdict.api import batch
from qverdict.cli import main
from qverdict.cli.demo import EXAMPLES
from qverdict.cli.status import exit_status
from qverdict.results import Diagnosis, Failure, Verdict

PAIR = ("correct/circuit.qasm", "correct/counts.json")


@pytest.fixture
def qverdict(tmp_path, monkeypatch, capsys):
    """Runs the command in a copy of the examples, and gives its status, output and errors."""
    shutil.copytree(EXAMPLES, tmp_path / "runs")
    monkeypatch.chdir(tmp_path / "runs")
    return lambda *arguments: (main(list(arguments)), *capsys.readouterr())


def objects(text):
    return [json.loads(line, parse_constant=pytest.fail) for line in text.splitlines()]


def test_the_demo_gives_three_verdicts(qverdict):
    status, out, _ = qverdict("demo", "--json", "--report", "demo.html", "--save", "copy")
    buggy, correct, deep = objects(out)
    assert status == 0
    assert (correct["verdict"], correct["safe_to_mitigate"]) == ("HARDWARE_NOISE", True)
    assert (buggy["verdict"], buggy["findings"][0]["kind"]) == ("SOFTWARE_BUG", "logic_mismatch")
    assert (deep["verdict"], deep["too_deep"]) == ("UNCERTAIN", True)
    assert "3 runs" in Path("demo.html").read_text(encoding="utf-8")
    assert qverdict("demo", "--save", "copy")[0] == 2


def test_without_expected_the_text_opens_with_the_caveat(qverdict):
    status, out, err = qverdict("diagnose", *PAIR, "--device", "ibm_fez")
    assert (status, err) == (0, "")
    assert out.startswith("The counts were compared with this circuit alone")
    assert "00000 (50.0%), 11111 (50.0%)" in out
    assert "\x1b" not in out


@pytest.mark.parametrize("form", [PAIR, ("correct",)])
@pytest.mark.parametrize(
    ("expected", "status"), [("00000,11111", 0), ("correct/intended.qasm", 0), ("00101", 1)]
)
def test_expected_applies_to_both_forms(qverdict, form, expected, status):
    got, out, _ = qverdict("diagnose", *form, "--expected", expected, "--json")
    (result,) = objects(out)
    assert (got, result["logic_checked"]) == (status, True)


@pytest.mark.parametrize("form", [PAIR, ("correct",)])
def test_options_reach_the_diagnosis(qverdict, form):
    options = ["--device", "ibm_torino", "--layout", "3,4,5,6,7", "--method", "paper"]
    (result,) = objects(qverdict("diagnose", *form, *options, "--seed", "5", "--json")[1])
    assert (result["device_name"], result["method"]) == ("ibm_torino", "paper")
    assert result["layout"] == [3, 4, 5, 6, 7]


def test_lost_shots_show_when_the_number_asked_for_is_given(qverdict):
    (result,) = objects(qverdict("diagnose", "correct", "--shots", "100000", "--json")[1])
    assert result["findings"][0]["kind"] == "decoding_fault"


def test_a_too_deep_run_is_uncertain_unless_its_logic_is_cleared(qverdict):
    assert qverdict("diagnose", "too-deep")[0] == 3
    status, out, _ = qverdict("diagnose", "too-deep", "--expected", "111111")
    assert status == 0
    assert "Not safe to mitigate: noise left too little signal." in out


def test_one_bad_run_loses_nothing_else(qverdict):
    Path("too-deep/counts.json").write_text('{"000000": 5')
    status, out, err = qverdict("diagnose", ".", "--json", "--csv", "../all.csv")
    assert status == 2
    assert [each["verdict"] for each in objects(out)] == ["SOFTWARE_BUG", "HARDWARE_NOISE", None]
    assert "counts.json" in err
    with Path("../all.csv").open(encoding="utf-8") as table:
        assert [bool(row["error"]) for row in csv.DictReader(table)] == [False, False, True]


def test_several_runs_give_a_table_and_an_index(qverdict):
    status, out, err = qverdict("diagnose", "correct", "buggy", "--report", "index.html")
    assert (status, err) == (1, "wrote index.html\n")
    assert out.endswith("2 runs: 1 SOFTWARE_BUG, 1 HARDWARE_NOISE\n")
    assert Path("index.html").read_text(encoding="utf-8").count('class="qv-entry"') == 2


def test_the_gravest_status_wins():
    results = [Failure("", "", internal=True), Failure("", "")]
    names = ("SOFTWARE_BUG", "UNCERTAIN", "HARDWARE_NOISE")
    results += [Diagnosis(Verdict(name), 0.5, "") for name in names]
    assert [exit_status(results[start:][::-1]) for start in range(5)] == [4, 2, 1, 3, 0]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "Usage"),
        (["diagnos"], "No such command"),
        (["diagnose"], "Missing argument"),
        (["diagnose", *PAIR, "--method", "best"], "--method"),
        (["diagnose", *PAIR, "--layout", "a,b"], "--layout takes qubit numbers"),
        (["diagnose", *PAIR, "--layout", "1,2"], "5 qubits"),
        (["diagnose", *PAIR, "--expected", "0x2y"], "neither a file nor"),
        (["diagnose", *PAIR, "--device", "ibm_nowhere"], "unknown device"),
        (["diagnose", *PAIR, "--model", "absent.json"], "absent.json"),
        (["diagnose", *PAIR, "--probes", "absent"], "absent"),
        (["diagnose", *PAIR, "--report", "correct"], "is a folder"),
        (["diagnose", *PAIR, "--csv", PAIR[1]], "would replace"),
        (["diagnose", "correct", "--report", PAIR[0]], "would replace"),
        (["diagnose", PAIR[0]], "give the file of its counts"),
        (["diagnose", PAIR[0], "absent.json"], "absent.json"),
        (["diagnose", PAIR[0], "buggy/counts.json"], "bits"),
        (["diagnose", "absent"], "absent"),
        (["predict", "absent.qasm"], "absent.qasm"),
    ],
)
def test_unusable_input_is_named_without_a_traceback(qverdict, arguments, cause):
    status, out, err = qverdict(*arguments)
    assert (status, out) == (2, "")
    assert cause in err
    assert "Traceback" not in err


def test_an_unwritable_report_does_not_lose_the_verdict(qverdict):
    status, out, err = qverdict("diagnose", "correct", "--report", f"{PAIR[0]}/out.html")
    assert status == 2
    assert out.startswith("HARDWARE_NOISE")
    assert "out.html" in err


@pytest.mark.parametrize(("mishap", "status"), [(EOFError(), 4), (KeyboardInterrupt(), 130)])
@pytest.mark.parametrize("command", [["diagnose", "correct"], ["demo"]])
def test_crashes_and_interruptions_are_not_verdicts(qverdict, monkeypatch, command, mishap, status):
    def fail(*arguments, **options):
        raise mishap

    monkeypatch.setattr(batch, "diagnose", fail)
    assert qverdict(*command)[:2] == (status, "")


def test_predict_prints_text_or_json(qverdict):
    arguments = ("predict", PAIR[0], "--device", "ibm_fez")
    (prediction,) = objects(qverdict(*arguments, "--json")[1])
    assert 0.8 < prediction["fidelity"] < 1
    assert qverdict(*arguments)[1].startswith(f"Expected fidelity {prediction['fidelity']:.3f}")


def test_help_and_the_plugin_import_nothing_heavy():
    script = (
        "import sys, qverdict.cli, qverdict.pytest_plugin; qverdict.cli.main(['--help']);"
        "sys.exit(sorted({'qiskit', 'numpy', 'rich', 'jinja2'} & set(sys.modules)) or 0)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "diagnose" in done.stdout


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX pipes")
def test_a_closed_pipe_is_quiet_and_not_a_bug():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "qverdict", "diagnose", str(EXAMPLES / "correct")]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_the_real_ghz_run_is_noise(qverdict, shared_data):
    status, out, _ = qverdict("diagnose", str(shared_data / "hardware-runs" / "iqore-4edfc4da"))
    assert status == 0
    assert "HARDWARE_NOISE" in out
