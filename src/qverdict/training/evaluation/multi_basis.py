"""The paper's 21-feature variant, which measures each circuit in the Z, X and Y bases.

The paper names only its per-basis distances and "cross-basis entropy correlations". Here the 21
are the five output features in each basis, the two of the circuit, how much more the entropy
deviates in one basis than in another (three pairs), and the largest distance, which is vetoed.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
from qiskit import QuantumCircuit

from qverdict.circuit.lowering import lower
from qverdict.inference.anfis import Anfis
from qverdict.paper.features import (
    LABELS,
    distribution_features,
    entropy,
    shape_features,
)
from qverdict.paper.method import decide
from qverdict.simulation.density import ideal_probabilities
from qverdict.training.cases import LabelledCase
from qverdict.training.evaluation.replication import run_like_paper
from qverdict.training.evaluation.scoring import Outcome, Tally, tally
from qverdict.training.evaluation.settings import Settings
from qverdict.training.evaluation.tables import table, tally_table
from qverdict.training.fit import autodiff, fit_anfis
from qverdict.training.paper import SAMPLES, correct_samples, paper_case
from qverdict.training.paper_circuits import paper_circuits

_SINGLE, _MULTI = "7 features", "21 features"


@dataclass(frozen=True)
class MultiBasis:
    """Both variants, trained on the same circuits.

    Attributes:
        validation: Each one's two-way accuracy on its held-out training samples.
        records: Each one's record on the 105 circuits.
        outcomes: Their verdicts on each of those.
    """

    validation: dict[str, float]
    records: dict[str, Tally]
    outcomes: Sequence[Outcome]


def in_basis(circuit: QuantumCircuit, basis: str) -> QuantumCircuit:
    """The circuit with its final measurements made in the `x`, `y` or `z` basis."""
    program = lower(circuit)
    final = {program.ops[position].source for position in program.final_measurements}
    turned = circuit.copy_empty_like()
    for index, item in enumerate(circuit.data):
        if index in final and basis == "y":
            turned.sdg(item.qubits)
        if index in final and basis != "z":
            turned.h(item.qubits)
        turned.append(item)
    return turned


def multi_basis_features(case: LabelledCase, seed: Sequence[int], **run: Any) -> dict[str, float]:
    """Run a logical circuit in three bases. The Z basis' features keep their plain names."""
    features, excess, distances = shape_features(lower(case.circuit)), {}, []
    for basis in "zxy":
        counts = run_like_paper(in_basis(case.faulty, basis), seed, **run)
        read = replace(case, circuit=in_basis(case.circuit, basis), counts=counts).read()
        ideal, outputs = ideal_probabilities(read.program), read.program.outputs
        found = distribution_features(read.counts.histogram(outputs), ideal, len(outputs))
        features |= {name + f"_{basis}" * (basis != "z"): value for name, value in found.items()}
        excess[basis] = found["entropy"] - entropy(ideal)
        distances.append(found["log_bhattacharyya"])
    features |= {f"entropy_gap_{a}{b}": excess[a] - excess[b] for a, b in combinations(excess, 2)}
    return features | {"largest_distance": max(distances)}


def compare(settings: Settings) -> MultiBasis:
    """Train both variants, and score them on the 105 circuits."""
    autodiff()
    seed, circuits = settings.seed, paper_circuits()
    samples = settings.map(partial(_training, seed=seed), range(settings.cases or SAMPLES))
    models: dict[str, Anfis] = {}
    for variant, names in ((_SINGLE, list(LABELS)), (_MULTI, list(samples[0]))):
        rows = np.array([[sample[name] for name in names] for sample in samples])
        labels = dict(zip(names, names, strict=True))
        models[variant] = fit_anfis(
            rows, correct_samples(len(rows)), labels, method="paper", seed=seed
        )
    measured = settings.map(partial(_validation, seed=seed), list(enumerate(circuits)))
    vetoed = {_SINGLE: "log_bhattacharyya", _MULTI: "largest_distance"}
    outcomes = []
    for case, features in zip(circuits, measured, strict=True):
        p_noise = {variant: model.p_noise(features) for variant, model in models.items()}
        verdicts = {v: decide(models[v], p_noise[v], features[vetoed[v]]) for v in models}
        outcome = Outcome(case.name, case.family, case.bug, verdicts=verdicts, p_noise=p_noise)
        outcomes.append(outcome)
    return MultiBasis(
        {variant: model.training["validation_accuracy"] for variant, model in models.items()},
        {variant: tally(outcomes, variant) for variant in models},
        outcomes,
    )


def tables(result: MultiBasis) -> str:
    """The results as Markdown, beside the paper's."""
    published = {_SINGLE: ("87.75%", 11), _MULTI: ("89.25%", 23)}
    header = (
        "Variant",
        "Validation, simulated",
        "Published, simulated",
        "Errors in 105, simulated",
        "Published, on hardware",
    )
    rows = [
        (
            variant,
            f"{result.validation[variant]:.2%}",
            accuracy,
            result.records[variant].wrong.count,
            errors,
        )
        for variant, (accuracy, errors) in published.items()
    ]
    return f"{table(header, rows)}\n\n{tally_table({'All circuits': result.records})}"


def _training(index: int, *, seed: int) -> dict[str, float]:
    case = paper_case(index, seed=seed, transpiled=0.0)
    return multi_basis_features(case, [seed, index, 1], severity=None, engine="density")


def _validation(numbered: tuple[int, LabelledCase], *, seed: int) -> dict[str, float]:
    return multi_basis_features(numbered[1], [seed, numbered[0]])
