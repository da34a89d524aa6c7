"""The paper's own experiments, in simulation: the 105 circuits, and the baseline classifiers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from qiskit import QuantumCircuit

from qverdict.arrays import Floats
from qverdict.devices.load import load_device
from qverdict.inference.features import LABELS
from qverdict.training.cases import UNCHANGED
from qverdict.training.evaluation import scoring
from qverdict.training.evaluation.scoring import METHODS, Outcome, Share, Tally, table, wilson
from qverdict.training.fit import fit_anfis
from qverdict.training.machines import machine_for
from qverdict.training.paper import DEVICE, SAMPLES, SEVERITY, SHOTS, paper_samples
from qverdict.training.paper_circuits import paper_circuits
from qverdict.training.settings import Settings

# The paper's noise floor: shot noise, plus the gate error that it quotes for its device.
RESOLUTION = 1 / math.sqrt(SHOTS) + 0.0068
# The paper's causes of error, each with how many of its own errors on hardware it accounts for.
CAUSES = {
    "Z-basis blind spot": 2,
    "Below the noise floor": 2,
    "Algorithmic generalisation": 4,
    "Masked by noise": 3,
}

_PUBLISHED_EFFECTS = {"log_bhattacharyya": "1.17", "entropy_deviation": "0.76"}
_PUBLISHED_ACCURACY = {
    "Logistic regression": 0.6925,
    "Linear SVM": 0.7140,
    "RBF SVM": 0.8450,
    "Decision tree": 0.8620,
    "ANFIS": 0.8775,
}


@dataclass(frozen=True)
class Replication:
    """The results on the 105 circuits.

    Attributes:
        records: Each method's record.
        roc: For each classifier, its false and true rates of calling a bug.
        auc: The area under each of those curves.
        causes: For each method, its wrong cases by cause.
        effects: Cohen's d of each feature, between bugs and correct runs.
        outcomes: Every case.
    """

    records: dict[str, Tally]
    roc: dict[str, tuple[Floats, Floats]]
    auc: dict[str, float]
    causes: dict[str, dict[str, list[str]]]
    effects: dict[str, float]
    outcomes: Sequence[Outcome]


def run_like_paper(
    circuit: QuantumCircuit, seed: Sequence[int], *, strays: bool = True
) -> dict[str, int]:
    """Counts with the paper's device, compiler level and shots. `seed` fixes qubits and faults."""
    rng = np.random.default_rng(seed)
    machine = machine_for(load_device(DEVICE), circuit.num_qubits, rng, level=3)
    machine = machine.strayed(rng, SEVERITY) if strays else replace(machine, aer=False)
    return machine.counts(machine.compile(circuit), SHOTS, rng)


def replicate(settings: Settings) -> Replication:
    """Run and score the 105 circuits. As in the paper, invisible bugs count like any other."""
    from sklearn.metrics import auc, roc_curve

    task = partial(_judged, seed=settings.seed, model=settings.model)
    outcomes = settings.map(task, range(len(paper_circuits())))
    is_bug = np.array([each.bug is not None for each in outcomes])
    roc = {
        method: roc_curve(is_bug, [-each.p_noise[method] for each in outcomes])[:2]
        for method in outcomes[0].p_noise
    }
    columns = {name: np.array([each.features[name] for each in outcomes]) for name in LABELS}
    return Replication(
        scoring.tallies(outcomes),
        roc,
        {method: float(auc(*curve)) for method, curve in roc.items()},
        {method: _causes(outcomes, method) for method in roc},
        {name: cohens_d(values[is_bug], values[~is_bug]) for name, values in columns.items()},
        outcomes,
    )


def cohens_d(first: Floats, second: Floats) -> float:
    """The size of the difference between two means, in pooled standard deviations."""
    scatter = first.var() * len(first) + second.var() * len(second)
    pooled = math.sqrt(scatter / (len(first) + len(second) - 2))
    return abs(float(first.mean() - second.mean())) / pooled if pooled else 0.0


def tables(result: Replication) -> str:
    """The results as Markdown, beside those that the paper measured on hardware."""
    summary = [
        (f"{METHODS[method]}, simulated", *_summary(each.right, each.wrong), area)
        for method, each in result.records.items()
        for area in [f"{result.auc[method]:.3f}" if method in result.auc else ""]
    ]
    summary.append(("Published, on hardware", *_summary(wilson(79, 105), wilson(11, 105)), ""))
    causes = [
        (cause, *(len(found[cause]) for found in result.causes.values()), published)
        for cause, published in CAUSES.items()
    ]
    effects = [
        (name, f"{effect:.2f}", _PUBLISHED_EFFECTS.get(name, "under 0.4"))
        for name, effect in sorted(result.effects.items(), key=lambda item: -item[1])
    ]
    accuracies = ("Strict accuracy", "Effective accuracy", "Uncertainty rate", "ROC area")
    return "\n\n".join(
        [
            table(("Method", "Right / wrong / uncertain", *accuracies), summary),
            scoring.tally_table({"All circuits": result.records}),
            table(
                ("Cause of error", *map(METHODS.__getitem__, result.causes), "Published"), causes
            ),
            table(("Feature", "Cohen's d", "Published"), effects),
        ]
    )


def baselines(settings: Settings) -> tuple[dict[str, Share], str]:
    """Two-way accuracy of the ANFIS and four other classifiers, on half as many fresh samples."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC, LinearSVC
    from sklearn.tree import DecisionTreeClassifier

    size = settings.cases or SAMPLES
    samples = paper_samples(replace(settings, device=None), size * 3 // 2)
    (seen, fresh), (labels, truth) = (np.split(each, [size]) for each in samples)
    anfis = fit_anfis(seen, labels, LABELS, method="paper", seed=settings.seed)
    tree = DecisionTreeClassifier(max_depth=6, random_state=0)
    guesses = [
        make_pipeline(StandardScaler(), classifier).fit(seen, labels).predict(fresh)
        for classifier in (LogisticRegression(), LinearSVC(random_state=0), SVC(), tree)
    ] + [anfis.probabilities(fresh) > 0.5]
    shares = (scoring.share_of((guess == truth).tolist()) for guess in guesses)
    result = dict(zip(_PUBLISHED_ACCURACY, shares, strict=True))
    rows = [(name, share, f"{_PUBLISHED_ACCURACY[name]:.2%}") for name, share in result.items()]
    return result, table(("Classifier", "Accuracy, simulated", "Published, simulated"), rows)


def _judged(index: int, *, seed: int, model: Any) -> Outcome:
    case = paper_circuits()[index]
    counts = run_like_paper(case.ran, [seed, index])
    return scoring.judge(replace(case, counts=counts, device=load_device(DEVICE)), model)


def _causes(outcomes: Sequence[Outcome], method: str) -> dict[str, list[str]]:
    blind, faint, generalisation, masked = CAUSES
    found: dict[str, list[str]] = {cause: [] for cause in CAUSES}
    for each in outcomes:
        if each.grade(method) == "false_bug":
            found[generalisation].append(each.name)
        elif each.bug and each.grade(method) == "missed_bug":
            moved = each.bug.distance
            cause = blind if moved < UNCHANGED else faint if moved < RESOLUTION else masked
            found[cause].append(each.name)
    return found


def _summary(right: Share, wrong: Share) -> tuple[object, ...]:
    total = right.total
    uncertain = total - right.count - wrong.count
    counts = f"{right.count} / {wrong.count} / {uncertain}"
    return counts, right, wilson(total - wrong.count, total), wilson(uncertain, total)
