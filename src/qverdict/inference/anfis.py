"""A first-order Takagi-Sugeno fuzzy system (ANFIS): inference, storage and its rules in words."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from qverdict.arrays import Array, Floats
from qverdict.errors import InputError
from qverdict.files import brief, is_path, read_json, reading
from qverdict.results import Rule, Verdict
from qverdict.storage import plain, write_atomically

FORMAT_VERSION = 1
MOST_CONDITIONS = 3

# One run's features by name, or an array whose last axis follows `Anfis.features`.
Inputs: TypeAlias = Mapping[str, float] | Floats

_LEAST_WEIGHT = 0.05
_LIMIT = 1e6  # Standard deviations: far enough to change nothing, and safe to square.
_SHAPES = {
    "mean": "F",
    "scale": "F",
    "levels": "F2",
    "centres": "RF",
    "sharpness": "RF",
    "slopes": "RF",
    "intercepts": "R",
    "shares": "R",
    "leanings": "R",
}


def firing_strengths(standard: Array, centres: Array, sharpness: Array, xp: Any = np) -> Any:
    """Each rule's normalised product of Gaussian memberships, with shape `(..., rules)`.

    The product is taken in logarithms: far from every rule it would underflow to 0 / 0. `xp` is
    NumPy, or its differentiable stand-in during training.
    """
    weights = sharpness**2
    logs = xp.dot(standard, (weights * centres).T) - 0.5 * (
        xp.dot(standard**2, weights.T) + xp.sum(weights * centres**2, axis=1)
    )
    strengths = xp.exp(logs - xp.max(logs, axis=-1, keepdims=True))
    return strengths / xp.sum(strengths, axis=-1, keepdims=True)


def sigmoid(logits: Any, xp: Any = np) -> Any:
    """The logistic function, in a form that cannot overflow."""
    return 0.5 + 0.5 * xp.tanh(logits / 2)


@dataclass(frozen=True, eq=False)
class Anfis:
    """A trained classifier of `R` rules on `F` features, whose output is P(noise).

    Attributes:
        method: The method of diagnosis that it serves.
        features: The features' names, in the order of every array.
        labels: A noun phrase for each feature, for rules in words.
        mean: Each feature's training mean, shape `(F,)`.
        scale: Its standard deviation. All arrays below are in standardised units.
        levels: Shape `(F, 2)`: a value is called low up to the first, and high from the second.
        centres: The centres of the memberships, shape `(R, F)`.
        sharpness: One over their widths; 0 where a rule has no premise on a feature.
        slopes: Each rule's linear log-odds of noise, shape `(R, F)`.
        intercepts: Their constants, shape `(R,)`.
        shares: Each rule's mean firing strength in training.
        leanings: The mean P(noise) of the training samples on which it fired.
        bug_threshold: Below this P(noise), the verdict is a bug.
        noise_threshold: Above this, it is noise.
        training: How the model was made.
    """

    method: str
    features: tuple[str, ...]
    labels: tuple[str, ...]
    mean: Floats = field(repr=False)
    scale: Floats = field(repr=False)
    levels: Floats = field(repr=False)
    centres: Floats = field(repr=False)
    sharpness: Floats = field(repr=False)
    slopes: Floats = field(repr=False)
    intercepts: Floats = field(repr=False)
    shares: Floats = field(repr=False)
    leanings: Floats = field(repr=False)
    bug_threshold: float = 0.35
    noise_threshold: float = 0.70
    training: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        sizes = {"F": len(self.features), "R": self.intercepts.size, "2": 2}
        if not sizes["F"] or not sizes["R"] or len(self.labels) != sizes["F"]:
            raise InputError("a model needs at least one rule and feature, and a label for each")
        for name, axes in _SHAPES.items():
            values, shape = getattr(self, name), tuple(sizes[axis] for axis in axes)
            if values.shape != shape:
                raise InputError(f"{name} must have the shape {shape}, not {values.shape}")
            if not (np.abs(values) < 1e30).all():
                raise InputError(f"{name} must hold only finite numbers below 1e30")
        if self.scale.min() <= 0:
            raise InputError("every scale must be positive")
        if not 0 <= self.bug_threshold <= self.noise_threshold <= 1:
            raise InputError(
                "the thresholds must satisfy 0 <= bug <= noise <= 1, but they are "
                f"{self.bug_threshold} and {self.noise_threshold}"
            )

    def p_noise(self, inputs: Inputs) -> float:
        """One run's probability that noise alone explains it."""
        return float(self.probabilities(inputs))

    def probabilities(self, inputs: Inputs) -> Floats:
        """P(noise) for each row of features."""
        standard = self.standardised(inputs)
        outputs = standard @ self.slopes.T + self.intercepts
        strengths = firing_strengths(standard, self.centres, self.sharpness)
        return np.asarray(sigmoid((strengths * outputs).sum(axis=-1)))

    def verdict(self, p_noise: float) -> Verdict:
        """The three-way decision."""
        if p_noise > self.noise_threshold:
            return Verdict.HARDWARE_NOISE
        return Verdict.SOFTWARE_BUG if p_noise < self.bug_threshold else Verdict.UNCERTAIN

    def fired_rules(self, inputs: Inputs, most: int = 3) -> tuple[Rule, ...]:
        """The rules that fired most on one run, each with what it concluded there."""
        standard = self.standardised(inputs)
        strengths = firing_strengths(standard, self.centres, self.sharpness)
        order = np.argsort(-strengths, kind="stable")[:most]
        return tuple(
            Rule(self._applied(rule, standard), float(strengths[rule]))
            for rule in order
            if strengths[rule] >= min(_LEAST_WEIGHT, strengths[order[0]])
        )

    def rules(self) -> tuple[Rule, ...]:
        """Every rule with its usual conclusion, weighted by its share of the training samples."""
        return tuple(
            Rule(self._usual(rule), float(self.shares[rule]))
            for rule in np.argsort(-self.shares, kind="stable")
        )

    def standardised(self, inputs: Inputs) -> Floats:
        """Features in standard deviations from their training mean."""
        if isinstance(inputs, Mapping):
            inputs = np.array([inputs[name] for name in self.features], dtype=float)
        return np.asarray(((inputs - self.mean) / self.scale).clip(-_LIMIT, _LIMIT))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, one entry a line."""
        entries = {"format_version": FORMAT_VERSION, **plain(self)}
        lines = [f" {json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items()]
        write_atomically(Path(path), "{\n" + ",\n".join(lines) + "\n}\n")

    @cached_property
    def _premises(self) -> list[list[int]]:
        """For each rule, the few features whose memberships exclude the most training samples."""
        selective = self.sharpness**2 * (1 + self.centres**2)
        return [
            [int(k) for k in np.argsort(-row, kind="stable")[:MOST_CONDITIONS] if row[k] > 0]
            for row in selective
        ]

    def _premise(self, rule: int) -> str:
        conditions = [self._condition(k, self.centres[rule, k]) for k in self._premises[rule]]
        return "IF " + (" AND ".join(conditions) or "no other rule applies")

    def _condition(self, feature: int, value: float) -> str:
        low, high = self.levels[feature]
        level = "low" if value <= low else "high" if value >= high else "moderate"
        return f"{self.labels[feature]} is {level}"

    def _applied(self, rule: int, standard: Floats) -> str:
        terms = self.slopes[rule] * standard
        logit = terms.sum() + self.intercepts[rule]
        verdict = self.verdict(sigmoid(logit))
        text = f"{self._premise(rule)} THEN {_CONCLUSIONS[verdict]}"
        driver = int(np.argmax(terms * np.sign(logit)))
        if verdict is Verdict.UNCERTAIN or terms[driver] * logit < logit**2 / 2:
            return text
        side = "above" if standard[driver] > 0 else "below"
        return f"{text}, mainly as {self.labels[driver]} is {side} average"

    def _usual(self, rule: int) -> str:
        verdict = self.verdict(self.leanings[rule])
        if verdict is not Verdict.UNCERTAIN:
            return f"{self._premise(rule)} THEN usually {_CONCLUSIONS[verdict]}"
        driver = int(np.argmax(np.abs(self.slopes[rule])))
        side = "lower" if self.slopes[rule, driver] > 0 else "higher"
        return f"{self._premise(rule)} THEN a bug is likelier the {side} {self.labels[driver]} is"


ModelLike: TypeAlias = Anfis | str | os.PathLike[str]

_CONCLUSIONS = {
    Verdict.SOFTWARE_BUG: "a bug",
    Verdict.HARDWARE_NOISE: "noise",
    Verdict.UNCERTAIN: "undecided",
}


def load_model(
    source: Any = None, *, method: str | None = None, features: Sequence[str] | None = None
) -> Anfis:
    """Read a model.

    Args:
        source: An `Anfis`, the path of a saved one, or `None` for the one shipped for `method`.
        method: The method that it must have been trained for.
        features: The features on offer, which must include all of its own.

    Raises:
        InputError: The file is not a valid model, or the model does not fit.
    """
    if source is None:
        model = _shipped(method)
    elif isinstance(source, Anfis):
        model = source
    elif is_path(source):
        model = _read(Path(source))
    else:
        raise InputError(f"model must be a path or a trained model, not {type(source).__name__}")
    if method is not None and model.method != method:
        raise InputError(f"the model is for the method {brief(model.method)}, not {method!r}")
    if features is not None and (unknown := set(model.features).difference(features)):
        raise InputError(
            f"the model needs the feature {brief(min(unknown))}, which this version does not "
            "compute: train it again"
        )
    return model


def is_model_file(path: Path) -> bool:
    """Whether a file holds a model, of this format version or another."""
    try:
        return _is_model(read_json(path))
    except (InputError, RecursionError):
        return False


def _is_model(document: Any) -> bool:
    return isinstance(document, dict) and {"format_version", "method", "slopes"} <= set(document)


@cache
def _shipped(method: str | None) -> Anfis:
    return _read(Path(__file__).parent / "models" / f"{method}.json")


def _read(path: Path) -> Anfis:
    with reading(path):
        document = read_json(path)
        if not _is_model(document):
            raise InputError("it is not a model written by `qverdict train`")
        if (version := document.get("format_version")) != FORMAT_VERSION:
            raise InputError(f"its format_version is {brief(version)}, not {FORMAT_VERSION}")
        values = {each.name: document[each.name] for each in fields(Anfis)}
        values |= {name: np.array(values[name], dtype=float) for name in _SHAPES}
        values |= {name: tuple(map(str, values[name])) for name in ("features", "labels")}
        return Anfis(**values)
