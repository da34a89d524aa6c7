"""`check` in the library, the command and pytest."""

import json

import pytest
from qiskit import QuantumCircuit, qasm3

from qverdict import check
from qverdict.cli import main
from qverdict.testing import assert_meets


def ghz():
    circuit = QuantumCircuit(3, name="<script>")
    circuit.h(0)
    circuit.cx([0, 1], [1, 2])
    circuit.measure_all()
    return circuit


def test_a_result_is_stored_and_shown(tmp_path):
    result = check(ghz(), "001")
    result.save(tmp_path / "a.json")
    result.save(tmp_path / "a.html")
    stored, page = json.loads((tmp_path / "a.json").read_text()), (tmp_path / "a.html").read_text()
    assert (stored["status"], stored["findings"][0]["kind"]) == ("mismatch", "logic_mismatch")
    assert "MISMATCH" in page
    assert "<script>" not in page
    assert str(result).startswith("MISMATCH\nWithout any noise")


def test_the_assertion_passes_only_what_is_cleared():
    assert assert_meets(ghz(), {"000", "111"}).status == "cleared"
    with pytest.raises(AssertionError, match="MISMATCH"):
        assert_meets(ghz(), "001")
    with pytest.raises(AssertionError, match="INCONCLUSIVE"):
        assert_meets(ghz(), {"000": 527 / 1024, "111": 497 / 1024})


def test_the_command_exits_by_status(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "c.qasm").write_text(qasm3.dumps(ghz()))
    (tmp_path / "e.json").write_text(json.dumps({"000": 527 / 1024, "111": 497 / 1024}))
    for expected, status in (("000,111", 0), ("001", 1), ("0", 2), ("e.json", 3)):
        assert main(["check", "c.qasm", "--expected", expected]) == status
    capsys.readouterr()
    options = ["--json", "--report", "r.html", "--repaired", "fixed.qasm"]
    assert main(["check", "c.qasm", "--expected", "000,111", *options]) == 0
    assert json.loads(capsys.readouterr().out)["name"] == "c.qasm"
    assert (tmp_path / "r.html").exists()
    assert not (tmp_path / "fixed.qasm").exists()
    assert main(["check", "c.qasm", "--expected", "001", "--repaired", "c.qasm"]) == 2
