"""Files that release 0.1.0 wrote, by `scripts/make_stored_files.py`, still open whole."""

import json
import shutil
from pathlib import Path

import pytest
from qiskit import QuantumCircuit

import qverdict
from qverdict.cli import main

STORED = Path(__file__).parent / "0.1.0"
RUN = (STORED / "circuit.qasm", STORED / "counts.json")


def read(name):
    return json.loads((STORED / name).read_text(encoding="utf-8"))


def kept(new, old):
    """What `new` has in the places that `old` has, since fields may be added."""
    if isinstance(old, dict):
        return {key: kept(new[key], value) for key, value in old.items()}
    if isinstance(old, list):
        return [kept(a, b) for a, b in zip(new, old, strict=True)]
    return new


@pytest.mark.parametrize("name", ["narrow.json", "wide.json", "estimates.json"])
def test_a_diagnosis_loses_nothing(name):
    stored = read(name)
    found = qverdict.Diagnosis.from_dict(stored)
    assert kept(found.to_dict(), stored) == stored
    assert str(found).count(stored["verdict"]) == 1
    assert stored["comparison"]["labels"][0] in found.to_html()


def test_a_failure_has_the_same_fields_and_its_cause():
    stored = read("failure.json")
    again = qverdict.Failure(stored["name"], stored["error"], stored["internal"])
    assert kept(again.to_dict(), stored) == stored
    with pytest.raises(qverdict.InputError, match="has no measurements"):
        qverdict.Diagnosis.from_dict(stored)


@pytest.mark.parametrize("width", [3, 30])
def test_a_trained_model_gives_verdicts(width):
    circuit = QuantumCircuit(width)
    circuit.h(0)
    circuit.cx(range(width - 1), range(1, width))
    circuit.measure_all()
    zeros, ones = "0" * width, "1" * width
    strays = {
        end[:at] + other + end[at + 1 :]: 6
        for end, other in ((zeros, "1"), (ones, "0"))
        for at in range(width)
    }
    options = {"device": "heron", "layout": range(width), "model": STORED / "calibrated-model.json"}
    right = qverdict.diagnose(circuit, {zeros: 480, ones: 470, **strays}, **options)
    flipped = {"1" + zeros[1:]: 500, "0" + ones[1:]: 490, ones: 10}
    wrong = qverdict.diagnose(circuit, flipped, **options)
    assert (right.verdict, wrong.verdict) == ("HARDWARE_NOISE", "SOFTWARE_BUG")


@pytest.mark.parametrize("method", ["calibrated", "paper"])
def test_a_trained_model_is_the_one_that_decides(method, tmp_path, capsys):
    stored = read(name := f"{method}-model.json")
    assert main(["rules", "--model", str(STORED / name), "--json"]) == 0
    assert len(json.loads(capsys.readouterr().out)["rules"]) == len(stored["intercepts"])
    stored["intercepts"] = [each - 3 for each in stored["intercepts"]]
    (doubting := tmp_path / name).write_text(json.dumps(stored))
    usual, lower = (
        qverdict.diagnose(*RUN, device="heron", method=method, model=model).p_noise
        for model in (STORED / name, doubting)
    )
    assert lower < usual


def test_a_probe_folder_is_weighed(tmp_path):
    folder = shutil.copytree(STORED / "probes", tmp_path / "probes")
    found = qverdict.diagnose(*RUN, device="heron", probes=folder)
    assert found.verdict == "HARDWARE_NOISE"
    # A phase of -1 leaves the run's own counts alone, and flips a parity in the other bases.
    for file in folder.glob("*-basis.counts.json"):
        counts = json.loads(file.read_text())
        file.write_text(json.dumps({f"{int(k, 2) ^ 1:03b}": n for k, n in counts.items()}))
    assert qverdict.diagnose(*RUN, device="heron", probes=folder).verdict == "SOFTWARE_BUG"


def test_its_outputs_are_known_as_ours(tmp_path):
    report, table, saved = (
        shutil.copy(STORED / name, tmp_path) for name in ("report.html", "table.csv", "narrow.json")
    )
    assert main(["diagnose", *map(str, RUN), "--report", report, "--csv", table]) == 0
    qverdict.Diagnosis.from_dict(read("wide.json")).save(saved)
    assert json.loads(Path(saved).read_text())["route"] == "clifford"
