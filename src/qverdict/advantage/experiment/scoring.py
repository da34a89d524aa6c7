"""Scoring an experiment's counts against its answer key."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.special import betaincinv, stdtrit

from qverdict.advantage.experiment import opponents
from qverdict.advantage.experiment.circuits import Experiment
from qverdict.advantage.experiment.key import AnswerKey, load_key
from qverdict.advantage.experiment.outcomes import load_outcomes
from qverdict.advantage.experiment.prediction import mistakes
from qverdict.advantage.task import whole_number
from qverdict.arrays import Floats
from qverdict.inputs.model import Counts
from qverdict.storage import plain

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
class Score:
    """What an experiment measured.

    Attributes:
        coherent: The accuracy of one shot, with the Clopper-Pearson interval of all shots.
        shots: The number of coherent shots.
        opponents: Each learner at growing numbers of copies, with t intervals over the functions.
        falls_short: The coherent accuracy is surely below its prediction, by over `SHORTFALL`.
        worst: The index of the coherent circuit that is furthest below its prediction.
        notes: What limits the result's meaning.
        counts: The counts of each circuit.
    """

    coherent: Measured
    shots: int
    opponents: tuple[Opponent, ...]
    falls_short: bool
    worst: int
    notes: tuple[str, ...]
    counts: Sequence[Counts] = field(repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        names = ("coherent", "shots", "falls_short", "notes")
        rows = [opponent._asdict() for opponent in self.opponents]
        body = {name: getattr(self, name) for name in names} | {"opponents": rows}
        return {"format_version": 1, **plain(body)}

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
    return Score(
        measured,
        int(shots.sum()),
        tuple(_opponents(key, fixed, rng)) if fixed else (),
        measured.high < predicted - SHORTFALL * (predicted - 0.5),
        int(np.argmin(right / shots - expected)),
        notes,
        outcomes,
    )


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
