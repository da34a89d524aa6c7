"""Training an ANFIS by gradient descent, and tuning its two thresholds."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from qverdict.arrays import Array, Floats
from qverdict.errors import InputError
from qverdict.inference.anfis import Anfis, firing_strengths, sigmoid

MIN_SAMPLES = 50

_MARGIN = 0.20
_THRESHOLDS = np.arange(1, 100) / 100


@dataclass(frozen=True)
class FitOptions:
    """How to train. The defaults are the paper's.

    Attributes:
        rules: The number of rules.
        penalty: The weight of the loss on indecision. It spoils the calibration of P(noise).
        stop_on: What on the validation samples selects the epoch.
        premises: For each rule, the level (`low`, `moderate` or `high`) of a few features. These
            stay as written, so the rules stay readable. Left out, every rule learns a premise on
            every feature.
        consequents: The features in the rules' linear outputs; all if left out.
        signs: Features whose slopes must be positive (1, towards noise) or negative (-1).
        learning_rate: Adam's first step size, halved after `plateau` epochs without progress.
        weight_decay: The L2 penalty on every parameter, as Adam's added gradient.
        epochs: The most full-batch steps.
        patience: Epochs without progress after which training stops.
        plateau: See `learning_rate`.
        validation: The share of the samples that is held out.
    """

    rules: int = 16
    penalty: float = 0.3
    stop_on: Literal["accuracy", "loss"] = "accuracy"
    premises: Sequence[Mapping[str, str]] | None = None
    consequents: Sequence[str] | None = None
    signs: Mapping[str, int] = field(default_factory=dict)
    learning_rate: float = 0.005
    weight_decay: float = 1e-4
    epochs: int = 500
    patience: int = 60
    plateau: int = 20
    validation: float = 0.2


def fit_anfis(
    samples: Floats,
    is_noise: Array,
    labels: Mapping[str, str],
    *,
    method: str,
    options: FitOptions | None = None,
    weights: Floats | None = None,
    seed: int = 0,
) -> Anfis:
    """Train a classifier, and keep the epoch that does best on held-out samples.

    Args:
        samples: Features, with shape `(samples, len(labels))`.
        is_noise: The truth for each sample: true, or a probability, for a correct run.
        labels: Each feature's name and its noun phrase, in the order of the columns.
        method: The method that the model is for.
        options: How to train.
        weights: Each sample's importance; left out, the two classes get equal totals.
        seed: Selects the held-out samples and the first rules.

    Raises:
        InputError: autograd is missing, a feature is not finite, or there are too few samples.
    """
    xp, grad = autodiff()
    options, target = options or FitOptions(), np.asarray(is_noise, dtype=float)
    if len(samples) < MIN_SAMPLES or not 0 < target.mean() < 1:
        raise InputError(f"training needs at least {MIN_SAMPLES} samples, of both bugs and noise")
    if not np.isfinite(samples).all():
        raise InputError("a training sample has a feature that is not a finite number")
    if weights is None:
        weights = target / (2 * target.mean()) + (1 - target) / (2 - 2 * target.mean())
    rng = np.random.default_rng(seed)
    held, kept = np.split(rng.permutation(len(samples)), [int(options.validation * len(samples))])
    mean, spread = samples[kept].mean(axis=0), samples[kept].std(axis=0)
    scale = np.where(spread > 1e-9, spread, 1.0)
    standard = (samples - mean) / scale
    network = _Network(list(labels), options)
    batch, validation = ((standard[rows], target[rows], weights[rows]) for rows in (kept, held))

    def accuracy(parameters: Floats) -> float:
        logits = network.logits(parameters, validation[0], np)
        return float(np.mean((logits > 0) == (validation[1] > 0.5)))

    def score(parameters: Floats) -> tuple[float, ...]:
        # Accuracy moves in steps, so the loss tells apart the epochs that tie.
        fit = -float(network.loss(parameters, *validation, np))
        return (accuracy(parameters), fit) if options.stop_on == "accuracy" else (fit,)

    gradient = grad(lambda parameters: network.loss(parameters, *batch, xp))
    best, epochs = _descend(network, network.start(batch[0], rng), gradient, score, options)
    centres, sharpness, slopes, intercepts = network.unpack(best, np)
    strengths = firing_strengths(standard, centres, sharpness)
    leanings = sigmoid(network.logits(best, standard, np)) @ (strengths + 1e-300)
    return Anfis(
        method,
        tuple(labels),
        tuple(labels.values()),
        mean,
        scale,
        _levels(standard),
        centres,
        sharpness,
        slopes,
        intercepts,
        shares=strengths.mean(axis=0),
        leanings=leanings / (strengths + 1e-300).sum(axis=0),
        training={
            "samples": len(samples),
            "seed": seed,
            "epochs": epochs,
            "validation_accuracy": accuracy(best),
        },
    )


def tune_thresholds(
    model: Anfis,
    samples: Floats,
    is_noise: Array,
    *,
    max_uncertain: float = 0.15,
    false_bug_cost: float = 1.0,
    uncertain_cost: float = 0.0,
    vetoed: Array | None = None,
) -> Anfis:
    """The model with the thresholds that make the fewest errors on samples it was not trained on.

    Args:
        model: A trained model.
        samples: Features, one row a sample.
        is_noise: Their truth.
        max_uncertain: The share of uncertain verdicts must stay below this.
        false_bug_cost: The cost of calling a correct run a bug, where a missed bug costs 1.
        uncertain_cost: The cost of an uncertain verdict. At 0 it only settles ties.
        vetoed: The samples that are called bugs whatever the classifier says.
    """
    p_noise, truth = model.probabilities(samples), np.asarray(is_noise, dtype=bool)
    if vetoed is not None:
        p_noise = np.where(vetoed, -1.0, p_noise)
    bug_at, noise_at = _THRESHOLDS[_THRESHOLDS <= 0.5], _THRESHOLDS[_THRESHOLDS >= 0.5]
    called_bug, called_noise = p_noise < bug_at[:, None], p_noise > noise_at[:, None]
    uncertain = 1 - called_bug.mean(axis=1)[:, None] - called_noise.mean(axis=1)
    cost = false_bug_cost * (called_bug & truth).mean(axis=1)[:, None]
    cost = cost + (called_noise & ~truth).mean(axis=1) + (uncertain_cost + 1e-6) * uncertain
    # Where no pair is decisive enough, the most decisive one wins.
    cost = np.where(uncertain < max_uncertain, cost, 1e6 + uncertain)
    # Of pairs that tie, the central one is furthest from the samples on either side.
    ties = np.argwhere(cost == cost.min())
    low, high = ties[np.abs(ties - ties.mean(axis=0)).sum(axis=1).argmin()]
    return replace(model, bug_threshold=float(bug_at[low]), noise_threshold=float(noise_at[high]))


def autodiff() -> tuple[Any, Any]:
    """Autograd's NumPy and its `grad`. Call it early to fail before samples are simulated."""
    try:
        import autograd.numpy
    except ImportError as error:
        raise InputError("training needs autograd: install qverdict's 'train' extra") from error
    return autograd.numpy, autograd.grad


class _Network:
    """The ANFIS as a function of one array: centres, log widths, slopes and intercepts."""

    def __init__(self, names: list[str], options: FitOptions) -> None:
        self._options, self._size = options, len(names)
        self._names = names
        self._fixed: Floats | None = None
        per_rule = options.premises or [dict.fromkeys(names, "")] * options.rules
        consequents = options.consequents or names
        named = {*consequents, *options.signs, *(name for rule in per_rule for name in rule)}
        if len(per_rule) != options.rules or not named <= set(names):
            raise InputError("the options must name only known features, and cover every rule")
        self._premises = np.array([[name in rule for name in names] for rule in per_rule])
        self._consequents = np.array([name in consequents for name in names])
        self._signs = np.array([options.signs.get(name, 0) for name in names])

    def start(self, standard: Floats, rng: np.random.Generator) -> Floats:
        rules = self._options.rules
        centres = standard[rng.choice(len(standard), rules, replace=len(standard) < rules)]
        widths = rng.uniform(0.5, 1.0, centres.shape)
        outputs = rng.normal(0, 0.1, (rules, self._size + 1))
        if self._options.premises:
            low, high = _levels(standard).T
            places = {"low": low - 0.15, "moderate": (low + high) / 2, "high": high + 0.15}
            for row, rule in enumerate(self._options.premises):
                for name, level in rule.items():
                    column = self._names.index(name)
                    centres[row, column] = places[level][column]
            widths[:] = np.maximum((high - low) / 2, 0.5)
            self._fixed = np.hstack([centres, np.log(widths)])
        return self.constrained(np.hstack([centres, np.log(widths), outputs]))

    def constrained(self, parameters: Floats) -> Floats:
        slopes = parameters[:, 2 * self._size : -1]
        slopes[slopes * self._signs < 0] = 0
        if self._fixed is not None:
            parameters[:, : 2 * self._size] = self._fixed
        return parameters

    def unpack(self, parameters: Any, xp: Any) -> tuple[Any, Any, Any, Any]:
        size = self._size
        return (
            parameters[:, :size] * self._premises,
            xp.exp(-parameters[:, size : 2 * size]) * self._premises,
            parameters[:, 2 * size : -1] * self._consequents,
            parameters[:, -1],
        )

    def logits(self, parameters: Any, standard: Floats, xp: Any) -> Any:
        centres, sharpness, slopes, intercepts = self.unpack(parameters, xp)
        strengths = firing_strengths(standard, centres, sharpness, xp)
        return xp.sum(strengths * (xp.dot(standard, slopes.T) + intercepts), axis=1)

    def loss(
        self, parameters: Any, standard: Floats, target: Floats, weights: Floats, xp: Any
    ) -> Any:
        logits = self.logits(parameters, standard, xp)
        cross_entropy = xp.logaddexp(0.0, logits) - target * logits
        indecision = xp.maximum(sigmoid(-xp.abs(logits), xp) - _MARGIN, 0.0)
        return xp.mean(weights * cross_entropy + self._options.penalty * indecision)


def _descend(
    network: _Network,
    parameters: Floats,
    gradient: Callable[[Floats], Floats],
    score: Callable[[Floats], tuple[float, ...]],
    options: FitOptions,
) -> tuple[Floats, int]:
    """Adam with a halving step and early stopping: the best parameters, and the epochs run."""
    best, best_score, stale, rate = parameters, score(parameters), 0, options.learning_rate
    first, second, epoch = np.zeros_like(parameters), np.zeros_like(parameters), 0
    while epoch < options.epochs and stale < options.patience:
        epoch += 1
        slope = gradient(parameters) + options.weight_decay * parameters
        first, second = 0.9 * first + 0.1 * slope, 0.999 * second + 0.001 * slope**2
        step = first / (1 - 0.9**epoch) / (np.sqrt(second / (1 - 0.999**epoch)) + 1e-8)
        parameters = network.constrained(parameters - rate * step)
        if (latest := score(parameters)) > best_score:
            best, best_score, stale = parameters, latest, 0
        elif (stale := stale + 1) % options.plateau == 0:
            rate /= 2
    return best, epoch


def _levels(standard: Floats) -> Floats:
    """Where low ends and high begins: the thirds, moved off a value that most samples share."""
    least, low, high, most = np.quantile(standard, [0, 1 / 3, 2 / 3, 1], axis=0)
    low = np.minimum(np.maximum(low, least + 0.15), most - 0.5)
    return np.stack([low, np.minimum(np.maximum(high, low + 0.35), most - 0.15)], axis=1)
