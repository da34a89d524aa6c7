import csv
import io
from dataclasses import replace

import pytest

from qverdict.reports.tables import csv_text, summary_table
from qverdict.results import Diagnosis, Failure, Finding, Verdict


def test_the_text_gives_the_verdict_and_the_place(bug):
    text = str(bug)
    assert text.startswith("SOFTWARE_BUG  ghz\nOne gate explains the counts.")
    assert "1. gate_fault (instruction 3, qubits 1, 2): A CX is missing." in text
    assert "0.390 to 0.510  outside" in text
    assert text.endswith("Not safe to mitigate: the run shows a software bug.")


def test_unchecked_logic_is_said_first_with_the_ideal_outcomes(noise):
    opening = str(replace(noise, logic_checked=False)).split("\n\n")[0]
    assert opening.startswith(
        "The counts were compared with this circuit alone, and its logic was not checked."
    )
    assert "000 (50.0%), 111 (50.0%)" in opening
    assert "not checked" not in str(noise)


def test_a_too_deep_run_is_not_offered_mitigation(noise):
    assert "Safe to mitigate\n  - Readout mitigation" in str(noise)
    deep = replace(noise, findings=(Finding("too_deep", "No signal."),))
    assert str(deep).endswith("Not safe to mitigate: noise left too little signal.")


def test_a_bare_diagnosis_can_be_shown():
    bare = Diagnosis(Verdict.UNCERTAIN, 0.5, "Too wide.")
    assert "Too wide." in str(bare)
    assert "Too wide." in bare.to_html()


def test_names_cannot_steer_a_terminal(bug):
    name = "a\x1b[2J\x9b\r\nb\u202e\udc80[bold]"
    named = replace(bug, name=name, notes=(name,), device_name=name)
    failure = Failure(name, name)
    for text in (str(named), str(failure), summary_table([named, failure])):
        assert r"a\x1b[2J\x9b\r\nb\u202e\udc80[bold]" in text
        assert text.replace("\n", "").isprintable()


def test_the_summary_counts_verdicts_and_opens_with_unchecked_logic(bug, noise):
    table = summary_table([bug, replace(noise, logic_checked=False), Failure("x", "empty")])
    assert table.startswith("In 1 of 3 runs, the counts were compared with the circuit alone")
    assert table.endswith("3 runs: 1 SOFTWARE_BUG, 1 HARDWARE_NOISE, 1 FAILED")


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)", " =1"])
def test_csv_cells_are_never_formulas(bug, name):
    text = csv_text([replace(bug, name=name), Failure('a,"b"', "=2")])
    first, second = csv.DictReader(io.StringIO(text))
    assert (first["name"], first["findings"]) == (f"'{name}", "gate_fault blind_spot")
    assert (second["name"], second["verdict"], second["error"]) == ('a,"b"', "", "'=2")
