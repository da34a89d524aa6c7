"""Scoring an experiment's counts against its answer key."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from scipy.special import betaincinv, stdtrit

from qverdict.advantage.analysis.matching import SLACK
from qverdict.advantage.bounds import lower_bound, one_copy_limit
from qverdict.advantage.experiment import opponents
from qverdict.advantage.experiment.circuits import Experiment
from qverdict.advantage.experiment.key import AnswerKey, load_key
from qverdict.advantage.experiment.outcomes import load_outcomes
from qverdict.advantage.experiment.prediction import mistakes
from qverdict.advantage.learners import exact
from qverdict.advantage.task import Preparation, whole_number
from qverdict.arrays import Floats
from qverdict.inputs.model import Counts
from qverdict.storage import plain

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Verdict = Literal["advantage", "signal", "no signal"]

# A run falls short if it surely loses more than this share of its predicted lead over guessing.
SHORTFALL = 0.1
# Predictions are drawn shot by shot, up to this many shots of each circuit.
_MOST_PREDICTED_SHOTS = 2**14
_DRAWS = 8


@dataclass(frozen=True)
class Measured:
    """An accuracy, with its 95% interval and its prediction, if there is one."""

    accuracy: float
    low: float
    high: float
    predicted: float | None

    def __str__(self) -> str:
        return f"{self.accuracy:.3f} ({self.low:.3f} to {self.high:.3f})"


class Opponent(NamedTuple):
    """A measure-first learner's accuracies, from some copies of each state."""

    learner: str
    copies: int
    given: Measured
    chosen: Measured


@dataclass(frozen=True)
class Matching:
    """The copies with which one learner matched the coherent accuracy, at a chosen position.

    Attributes:
        learner: Its name.
        copies: Of each state.
        status: `measured`, between two numbers of copies that were tried; `at_most` or `more_than`,
            outside them; or `exact`, for the lookup table on noiseless copies.
    """

    learner: str
    copies: int
    status: str


@dataclass(frozen=True)
class Score:
    """What an experiment measured.

    Attributes:
        verdict: `advantage` if the coherent accuracy is surely above what any measurement fixed in
            advance gets from one copy, `signal` if only above guessing, or else `no signal`.
        summary: The verdict in words.
        qubits: The size of the data.
        weight: The concept's active qubits.
        uniform: Whether the states are uniformly random, as the lower bound needs.
        target: The coherent accuracy less the slack, which counts as a match.
        matching: What each learner took to reach that, the cheapest first.
        fewest_copies: The lower bound on those copies, for uniformly random states.
        coherent: The accuracy of one shot, with the Clopper-Pearson interval of all shots.
        shots: The number of coherent shots.
        opponents: Each learner at growing numbers of copies, with t intervals over the functions.
        falls_short: The coherent accuracy is surely below its prediction, by over `SHORTFALL`.
        worst: The index of the coherent circuit that is furthest below its prediction.
        notes: What limits the result's meaning.
        counts: The counts of each circuit.
    """

    verdict: Verdict
    summary: str
    qubits: int
    weight: int
    uniform: bool
    target: float
    matching: tuple[Matching, ...]
    fewest_copies: int
    coherent: Measured
    shots: int
    opponents: tuple[Opponent, ...]
    falls_short: bool
    worst: int
    notes: tuple[str, ...]
    counts: Sequence[Counts] = field(repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        rows = [opponent._asdict() for opponent in self.opponents]
        return {"format_version": 1, **plain(self), "opponents": plain(rows)}

    def plot(self) -> Figure:
        """Each learner's accuracy against copies, beside the coherent shot and the lower bound."""
        from qverdict.advantage.plots import plot_score

        return plot_score(self)

    def __str__(self) -> str:
        from qverdict.advantage.text import describe_score

        return describe_score(self)


def score(
    experiment: Experiment | AnswerKey | str | os.PathLike[str], counts: Any, *, seed: int = 0
) -> Score:
    """Score both kinds of learner.

    Args:
        experiment: The experiment, its key, or the folder in which it was saved.
        counts: Of every circuit, or only of the coherent ones: a Sampler's or backend's result, a
            list in the circuits' order, a mapping from their names, a JSON file of either, or a
            vendor's job file.
        seed: For drawing subsets of the shots, and for the predicted counts.

    Raises:
        InputError: The key cannot be read, or the counts do not fit it.
    """
    if isinstance(experiment, Experiment):
        experiment = experiment.key
    key = experiment if isinstance(experiment, AnswerKey) else load_key(Path(experiment))
    rng = np.random.default_rng(whole_number("seed", seed, 0, 2**64))
    outcomes = load_outcomes(counts, key)
    coherent, fixed = outcomes[: len(key.functions)], outcomes[len(key.functions) :]
    shots = np.array([each.shots for each in coherent])
    right = shots - [
        each.weights @ mistakes(key.family, function, (key.concept, key.decoder), each.bits)
        for function, each in zip(key.functions, coherent, strict=True)
    ]
    expected = (1 + key.predicted[:, 0]) / 2
    predicted = float(np.average(expected, weights=shots))
    measured = _binomial(int(right.sum()), int(shots.sum()), predicted)
    notes = key.notes
    if fixed and not opponents.learners_for(key):
        notes += ("The states are too large for any measure-first learner here to decode.",)
    family, target = key.family, measured.accuracy - SLACK
    rows = tuple(_opponents(key, fixed, rng)) if fixed else ()
    # A claim is about random functions, so it must also survive the spread between those drawn.
    surely = min(measured.low, _over_functions(right / shots, expected).low)
    matching = _matching(key, rows, target) if measured.low > 0.5 and target > 0.5 else []
    bound = lower_bound(max(target, 0), family.qubits, "chosen", key.weight) * family.uniform
    return Score(
        *_verdict(key, measured, surely, matching),
        family.qubits,
        key.weight,
        family.uniform,
        target,
        tuple(matching),
        math.ceil(2**bound - 1e-9),
        measured,
        int(shots.sum()),
        rows,
        measured.high < predicted - SHORTFALL * (predicted - 0.5),
        int(np.argmin(right / shots - expected)),
        notes,
        outcomes,
    )


def _verdict(
    key: AnswerKey, coherent: Measured, surely: float, matching: Sequence[Matching]
) -> tuple[Verdict, str]:
    if coherent.low <= 0.5:
        return "no signal", "Nothing is shown: the coherent accuracy is not surely above guessing."
    took = ""
    for each in (each for each in matching[:1] if each.status != "more_than"):
        copies = f"{each.copies:,} {'noiseless ' * (each.status == 'exact')}"
        copies += "copy" if each.copies == 1 else "copies"
        took = f" The {each.learner} learner matches it from {copies}."
    signal = "A coherent signal is shown, but no advantage"
    if not key.family.uniform:
        return "signal", f"{signal}: low-degree states cannot show one.{took}"
    limit = one_copy_limit(key.family.qubits, key.weight)
    if surely <= limit:
        return "signal", (
            f"{signal}: one copy measured first can reach {limit:.3f}, and over the shots and "
            f"functions this run is only surely above {max(surely, 0):.3f}.{took}"
        )
    return "advantage", (
        f"An advantage is shown at {key.family.qubits} qubits: no measurement fixed in advance "
        f"gets over {limit:.3f} from one copy, on average over the concepts up to weight "
        f"{key.weight}. This run's concept stands for them.{took}"
    )


def _matching(key: AnswerKey, rows: Sequence[Opponent], target: float) -> list[Matching]:
    found = []
    if key.family.uniform:
        log2 = exact.lookup(target, key.family.qubits, key.weight, Preparation("dephasing", 0))
        found.append(Matching("lookup", round(2**log2), "exact"))
    for learner in dict.fromkeys(row.learner for row in rows):
        copies, reached = np.array(
            [(r.copies, r.chosen.accuracy) for r in rows if r.learner == learner]
        ).T
        if not (enough := np.flatnonzero(reached >= target)).size:
            found.append(Matching(learner, int(copies[-1]), "more_than"))
        elif not enough[0]:
            found.append(Matching(learner, int(copies[0]), "at_most"))
        else:
            around = slice(enough[0] - 1, enough[0] + 1)
            log2 = float(np.interp(target, reached[around], np.log2(copies[around])))
            found.append(Matching(learner, round(2**log2), "measured"))
    return sorted(found, key=lambda each: (each.status == "more_than", each.copies))


def _binomial(right: int, shots: int, predicted: float) -> Measured:
    low = float(betaincinv(right, shots - right + 1, 0.025)) if right else 0.0
    high = float(betaincinv(right + 1, shots - right, 0.975)) if right < shots else 1.0
    return Measured(right / shots, low, high, predicted)


def _over_functions(each: Floats, predicted: Floats) -> Measured:
    mean, count = float(each.mean()), len(each)
    reach = float(stdtrit(count - 1, 0.975) * each.std(ddof=1)) / math.sqrt(count)
    expected = None if np.isnan(predicted).any() else float(predicted.mean())
    return Measured(mean, max(mean - reach, 0.0), min(mean + reach, 1.0), expected)


def _opponents(key: AnswerKey, fixed: list[Counts], rng: np.random.Generator) -> Iterator[Opponent]:
    """Each learner at four times more copies a step, until it makes no mistake."""
    most, bases = min(counts.shots for counts in fixed), len(fixed) // len(key.functions)
    ladder = [shots for power in range(8) if 2 * (shots := 4**power) <= most] + [most]
    for learner, read in opponents.learners_for(key).items():
        own = [fixed[start : start + bases][read] for start in range(0, len(fixed), bases)]
        for shots in ladder:
            each = [_trial(learner, key, f, seen, shots, rng) for f, seen in enumerate(own)]
            given, chosen = map(_over_functions, *np.moveaxis(np.array(each), 0, -1))
            yield Opponent(learner, shots * len(own[0]), given, chosen)
            if given.accuracy == 1:
                break


def _trial(
    learner: str,
    key: AnswerKey,
    index: int,
    own: list[Counts],
    shots: int,
    rng: np.random.Generator,
) -> Floats:
    """One function's accuracies, measured and predicted by row, and given and chosen by column."""
    qubits = key.family.qubits
    # Few shots decode quickly and erratically, so several draws are averaged.
    found = np.full((_DRAWS if shots * qubits <= 1024 and qubits <= 10 else 1, 2, 2), np.nan)
    for draw in found:
        some = [opponents.subsample(counts, shots, rng) for counts in own]
        draw[0] = opponents.accuracies(learner, key, index, some, rng)
        if shots <= _MOST_PREDICTED_SHOTS:
            drawn = opponents.predicted_counts(learner, key, index, shots, rng)
            draw[1] = opponents.accuracies(learner, key, index, drawn, rng)
    mean: Floats = found.mean(axis=0)
    return mean
