from xml.etree import ElementTree

import pytest

from qverdict import testing
from qverdict.cli.demo import EXAMPLES
from qverdict.errors import InputError
from qverdict.results import Diagnosis, Verdict

SUITE = """
import pytest
from qverdict.results import Diagnosis, Finding, Verdict

def made(verdict, checked=True, findings=()):
    return Diagnosis(Verdict(verdict), 0.5, "<why>", findings=findings, logic_checked=checked)

def test_noise(assert_no_bug):
    assert_no_bug(made("HARDWARE_NOISE"))

def test_bug(assert_no_bug):
    assert_no_bug(made("SOFTWARE_BUG", findings=(Finding("gate_fault", "An X is missing."),)))

def test_uncertain(assert_no_bug):
    assert_no_bug(made("UNCERTAIN"))

def test_deep(assert_no_bug):
    assert_no_bug(made("HARDWARE_NOISE", findings=(Finding("too_deep", "No signal."),)))

@pytest.mark.qverdict(strict=False)
def test_unchecked():
    from qverdict.testing import assert_no_bug
    assert_no_bug(made("HARDWARE_NOISE", checked=False))
"""


@pytest.fixture
def suite(pytester):
    pytester.makepyfile(test_suite=SUITE)
    return lambda *arguments: pytester.runpytest_subprocess("--strict-markers", *arguments)


@pytest.fixture
def recorded():
    """Keeps a test's own diagnoses out of this suite's summary."""
    seen = []
    with testing.watched({}, seen.append):
        yield seen


@pytest.mark.parametrize("workers", ["0", "2"])
def test_bugs_fail_noise_passes_and_the_rest_is_flagged(suite, pytester, workers):
    pytest.importorskip("xdist")
    result = suite("-n", workers, "--junitxml=out.xml", "--qverdict-reports=reports")
    result.assert_outcomes(passed=4, failed=1, warnings=3)
    result.stdout.fnmatch_lines(["E *gate_fault: An X is missing."])
    result.stdout.fnmatch_lines(
        [
            "*= qverdict =*",
            "FLAGGED *test_deep: noise left too little signal",
            "FLAGGED *test_uncertain: the verdict is uncertain",
            "FLAGGED *test_unchecked: the circuit's logic was not checked",
            "HARDWARE_NOISE 3, SOFTWARE_BUG 1, UNCERTAIN 1; 3 flagged",
        ]
    )
    properties = {
        case.get("name"): {each.get("name"): each.get("value") for each in case.iter("property")}
        for case in ElementTree.parse(pytester.path / "out.xml").iter("testcase")
    }
    assert properties["test_bug"]["qverdict.verdict"] == "SOFTWARE_BUG"
    assert properties["test_uncertain"]["qverdict.flag"] == "the verdict is uncertain"
    assert "qverdict.flag" not in properties["test_noise"]
    assert len(list((pytester.path / "reports").glob("*.html"))) == 5


@pytest.mark.parametrize("switch", ["--qverdict-strict", "-oqverdict_strict=true"])
def test_strict_fails_flagged_runs_unless_a_marker_says_otherwise(suite, switch):
    suite(switch).assert_outcomes(passed=2, failed=3)


def test_a_suite_that_does_not_use_the_plugin_does_not_notice_it(pytester):
    pytester.makepyfile("import sys\ndef test_light(): assert 'qiskit' not in sys.modules")
    result = pytester.runpytest_subprocess()
    result.assert_outcomes(passed=1)
    result.stdout.no_fnmatch_line("*= qverdict =*")


def test_the_assertion_on_real_inputs(recorded):
    assert testing.assert_no_bug(EXAMPLES / "correct").safe_to_mitigate
    with pytest.raises(AssertionError, match="logic_mismatch"):
        testing.assert_no_bug(EXAMPLES / "buggy")
    files = (EXAMPLES / "correct" / "circuit.qasm", EXAMPLES / "correct" / "counts.json")
    with pytest.warns(testing.InconclusiveWarning, match="logic was not checked"):
        testing.assert_no_bug(*files, device="ibm_fez")
    with pytest.raises(AssertionError, match="logic was not checked"):
        testing.assert_no_bug(*files, strict=True)
    assert len(recorded) == 4


def test_arguments_that_would_be_ignored_are_refused(recorded):
    with pytest.raises(InputError, match="needs counts"):
        testing.assert_no_bug(EXAMPLES / "correct" / "circuit.qasm")
    with pytest.raises(InputError, match="already made"):
        testing.assert_no_bug(Diagnosis(Verdict.HARDWARE_NOISE, 1.0, ""), expected="11")


@pytest.mark.qverdict(expected="00101")
def test_a_marker_gives_default_arguments(assert_no_bug, request):
    with pytest.raises(AssertionError, match="logic_mismatch"):
        assert_no_bug(EXAMPLES / "correct")
    assert ("qverdict.verdict", "SOFTWARE_BUG") in request.node.user_properties
    request.node.user_properties.clear()


def test_the_trace_option_covers_collection_and_ends_with_the_session(pytester):
    from qiskit import QuantumCircuit

    untraced = QuantumCircuit.h
    pytester.makepyfile(
        """
        import qiskit, qverdict.circuit.source as source
        circuit = qiskit.QuantumCircuit(1)
        circuit.h(0)
        def test_lines():
            assert source.source_lines(circuit) == [(__file__, 3)]
        """
    )
    pytester.runpytest("--qverdict-trace").assert_outcomes(passed=1)
    assert QuantumCircuit.h is untraced
