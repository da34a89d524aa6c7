import json
import math
from dataclasses import replace

import pytest

from qverdict import InputError, advantage, load_device
from qverdict.advantage.coherent.archetypes import archetype
from qverdict.advantage.comparison import matching
from qverdict.advantage.comparison.headline import headline
from qverdict.advantage.scaling import Copies
from qverdict.advantage.text import duration, headline_table
from qverdict.cli import main


@pytest.fixture(scope="module")
def on_a():
    return advantage.compare(20, "A")


def test_the_cost_lies_between_the_bound_and_the_papers_learners(on_a):
    assert on_a.coherent == advantage.coherent_accuracy(20, "A")
    given, chosen = on_a.matches["given"], on_a.matches["chosen"]
    papers = advantage.compare(20, "A", learners=["hypergraph", "eigenshadow"]).matches["given"]
    assert given.log2_bound < given.log2_copies < papers.log2_copies - 3
    assert chosen.log2_bound < chosen.log2_copies <= given.log2_copies
    assert given.log2_band[0] < given.log2_copies < given.log2_band[1]
    assert given.log2_seconds == pytest.approx(given.log2_copies + math.log2(1e-6))


def test_the_range_ends_where_guessing_matches(on_a):
    last = on_a.advantage_range["given"][1]
    inside, outside = (advantage.coherent_accuracy(n, "A").accuracy for n in (last, last + 1))
    assert inside >= 0.53 > outside
    beyond = advantage.compare(last + 1, "A")
    assert beyond.matches["given"].status == "guessing"
    assert "No advantage at this size" in str(beyond)


def test_sensitivities_follow_closed_forms(on_a):
    effects = {each.parameter: each for each in on_a.sensitivities}
    more = effects["two-qubit gate error"].more_noise.accuracy
    ratio = ((1 - 0.05 / 3) / (1 - 0.04 / 3)) ** 19
    assert 2 * more - 1 == pytest.approx((2 * on_a.coherent.accuracy - 1) * ratio)
    less = effects["preparation noise"].less_noise.accuracy
    assert less == pytest.approx(advantage.coherent_accuracy(20, "A", strength=0.075).accuracy)
    assert on_a.limit == "two-qubit gate error"


@pytest.mark.parametrize(
    ("change", "limit"),
    [
        ({"p0_given_1": 0.05}, "readout error"),
        ({"t2": 1e-6}, "dephasing rate (T2)"),
        ({"t1": 5e-7, "t2": 1e-6}, "relaxation rate (T1)"),
    ],
)
def test_the_limit_is_the_spoilt_parameter(change, limit):
    good = archetype("B", 9)
    qubit = replace(good.typical_qubit, **change)
    result = advantage.compare(9, replace(good, qubits=dict.fromkeys(range(9), qubit)))
    assert result.limit == limit
    assert result.advantage_range["given"][1] == result.largest_size == 9


def test_the_devices_own_shot_time_is_used():
    device = load_device("ionq")
    assert advantage.compare(10, device).cycle_time == device.shot_time
    assert advantage.compare(10, device, cycle_time=2.0).cycle_time == 2
    assert "no shot time" in advantage.compare(10, None).notes[-1]


def test_an_untrusted_fit_is_never_shown(monkeypatch):
    doubted = Copies(77.7, 77.7, 77.7, False, False, "the validation failed", "hypergraph")
    monkeypatch.setattr(matching, "cheapest", lambda *_, **__: doubted)
    result = advantage.compare(20, "A")
    assert "77.7" not in str(result) + json.dumps(result.to_dict())
    assert "the validation failed" in str(result)


def test_the_headline_compares_both_choices():
    rows = list(headline(advantage.Preparation("relaxation", 0.1), ["A"]))
    assert [row.paper_accuracy for row in rows] == pytest.approx([0.631, 0.565, 0.532], abs=0.002)
    assert all(row.accuracy > row.paper_accuracy - 1e-4 for row in rows)
    assert len(headline_table(rows).splitlines()) == 5


def test_times_of_any_length_are_short():
    assert duration(math.log2(97 * 86400)) == "97 days"
    assert duration(1100) == "10^324 years"


def test_the_command_prints_json_and_plots(tmp_path, capsys):
    arguments = "advantage compare --device C --qubits 12 --weight 6 --json --plot"
    assert main([*arguments.split(), str(tmp_path / "plot.png")]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert (
        printed["coherent"]["accuracy"] == advantage.coherent_accuracy(12, "C", weight=6).accuracy
    )
    assert printed["matches"].keys() == {"given", "chosen"}
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    assert main(["advantage", "compare", "--plot", str(tmp_path / "key.json")]) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"slack": -1}, "slack must be"),
        ({"cycle_time": 0}, "cycle_time must be"),
        ({"learners": ["oracle"], "strength": 1}, "learner must be one of"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(InputError, match=message):
        advantage.compare(10, **options)
