import json
import math
from dataclasses import replace

import numpy as np
import pytest

from qverdict import InputError, advantage, load_device
from qverdict.advantage.coherent.archetypes import archetype
from qverdict.advantage.comparison import matching
from qverdict.advantage.comparison.headline import headline
from qverdict.advantage.learners import belief, records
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
    assert chosen.log2_bound < chosen.log2_joint < chosen.log2_copies <= given.log2_copies
    assert given.log2_band[0] < given.log2_copies < given.log2_band[1]
    assert given.log2_seconds == pytest.approx(given.log2_copies + math.log2(1e-6))


def test_the_range_ends_where_guessing_matches(on_a):
    last = on_a.advantage_range["given"][1]
    inside, outside = (advantage.coherent_accuracy(n, "A").accuracy for n in (last, last + 1))
    assert inside >= 0.53 > outside
    beyond = advantage.compare(last + 1, "A")
    assert beyond.matches["given"].status == "guessing"
    assert "No advantage at this size" in str(beyond)


def test_the_cheapest_learner_matches_in_simulation(on_a):
    chosen = on_a.matches["chosen"]
    assert (chosen.learner, chosen.status, on_a.advantage) == ("lookup", "exact", True)
    run = advantage.measure_first_accuracy(
        20, round(2**chosen.log2_copies), "lookup", scoring="chosen", trials=2
    )
    assert run.accuracy == pytest.approx(on_a.target, abs=0.002)


@pytest.mark.parametrize(
    ("qubits", "options"),
    [(3, {}), (30, {}), (3, {"learners": ["eigenshadow"]}), (12, {"device": "B"})],
)
def test_weight_one_is_never_an_advantage(qubits, options):
    result = advantage.compare(qubits, weight=1, **options)
    assert not any([result.advantage, *(match.advantage for match in result.matches.values())])
    assert all(not extent or extent[0] >= 2 * qubits for extent in result.advantage_range.values())
    assert "No advantage: at weight 1" in str(result)


def test_one_shared_copy_is_no_advantage_either():
    result = advantage.compare(3, "A", weight=2, slack=0.2)
    assert (result.advantage, result.matches["chosen"].log2_copies) == (False, 0)
    run = advantage.measure_first_accuracy(3, 1, "lookup", weight=2, scoring="chosen", trials=500)
    assert run.accuracy > result.target - 2 * run.stderr


def test_outside_the_fits_the_answer_is_unknown_and_not_no():
    result = advantage.compare(10, "B", strength=0.3)
    assert (result.matches["given"].status, result.matches["chosen"].status) == ("unknown", "exact")
    narrowed = advantage.compare(30, "A", learners=["single-element"])
    for each in (result, narrowed):
        assert each.advantage
        assert "no size shows" not in str(each)


def test_the_coherent_learner_does_not_foresee_the_concept():
    result = advantage.compare(16, "C", weight=4)
    assert result.target + 0.01 == pytest.approx(result.in_place.accuracy)
    assert result.in_place.accuracy < result.coherent.accuracy - 0.005
    assert result.in_place.places == advantage.coherent_accuracy(16, "C").places
    assert "Placed before the concept is known" in str(result)


def test_decoding_is_priced_and_a_learner_that_fits_is_named():
    given = advantage.compare(30, "A").matches["given"]
    assert 2**given.decoding.log2_bytes == pytest.approx(365e9, rel=0.01)
    assert 2**given.within_memory.decoding.log2_bytes < 64e9
    assert given.log2_copies < given.within_memory.log2_copies < given.log2_copies + 3
    assert advantage.compare(30, "A", memory_gb=400).matches["given"].within_memory is None
    alone = advantage.compare(30, "A", learners=["phase-retrieval"])
    assert "No estimate in 64 GB: none of these learners fits" in str(alone)


@pytest.mark.parametrize("channel", ["relaxation", "dephasing"])
def test_decoding_in_blocks_reaches_the_target_within_its_band(channel):
    noise, rng = advantage.Preparation(channel, 0.02), np.random.default_rng(0)
    found = (
        matching.Opponents(1e-6, memory_gb=0.002).match(0.7, 16, 16, noise, "given").within_memory
    )
    assert (found.learner, found.decoding.fits(0.002)) == ("belief-in-blocks", True)
    function, (visibility, spread) = (
        advantage.random_function(16, rng),
        belief.edge_visibility(16, noise),
    )

    def block(counts, lowest, fixed):
        inside, beliefs = fixed + (np.arange(2**12) << lowest), np.zeros(2**16)
        ones = np.bitwise_count(np.arange(2**11)) + np.uint8(fixed.bit_count())
        counts = np.ascontiguousarray(counts[lowest : lowest + 12, inside])
        couplings = belief._couplings(counts, np.arctanh(visibility), spread, ones)
        beliefs[inside] = belief._propagate(couplings, belief._anchored(couplings))
        return beliefs

    def accuracy(log2):
        counts = records.measure(function, records.edge_bases(16), int(2**log2), noise, rng).counts
        right = []
        for top, bottom in rng.integers(16, size=(12, 2)).tolist():
            one, other = block(counts, 0, top << 12), block(counts, 4, bottom)
            evidence = one * other[::-1] * np.sign(one @ other)
            right += [((evidence < 0) == (function ^ function[::-1]))[evidence != 0].mean()]
        return np.mean(right)

    low, high = found.log2_band
    assert accuracy(low) < 0.7 < accuracy(high)


def test_without_a_signal_the_sensitivity_is_that_of_the_last_size_with_one():
    result = advantage.compare(400, "A")
    assert result.varied_at.qubits == result.advantage_range["chosen"][1]
    assert result.limit == "two-qubit gate error"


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
    assert {"stderr", "v_prep", "places", "notes"} < printed["coherent"].keys()
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    assert main(["advantage", "compare", "--plot", str(tmp_path / "key.json")]) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"slack": -1}, "slack must be"),
        ({"memory_gb": 0}, "memory_gb must be"),
        ({"fits": "missing.json", "strength": 1}, "missing.json"),
        ({"cycle_time": 0}, "cycle_time must be"),
        ({"learners": ["oracle"], "strength": 1}, "learner must be one of"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(InputError, match=message):
        advantage.compare(10, **options)
