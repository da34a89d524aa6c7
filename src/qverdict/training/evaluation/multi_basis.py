"""The paper's 21-feature variant, which measures each circuit in the Z, X and Y bases.

The paper names only its per-basis distances and "cross-basis entropy correlations". Here the 21
are the five output features in each basis, the two of the circuit, how much more the entropy
deviates in one basis than in another (three pairs), and the largest distance, which is vetoed.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
from qiskit import QuantumCircuit

from qverdict.circuit.lowering import lower
from qverdict.inference.features import LABELS, distribution_features, entropy, shape_features
from qverdict.inputs.counts import load_counts
from qverdict.paper.method import decide
from qverdict.simulation.density import ideal_probabilities
from qverdict.training.cases import LabelledCase
from qverdict.training.evaluation.replication import run_like_paper
from qverdict.training.evaluation.scoring import Outcome, table, tally, tally_table
from qverdict.training.fit import fit_anfis
from qverdict.training.paper import DEVICE, SAMPLES, paper_case
from qverdict.training.paper_circuits import paper_circuits
from qverdict.training.settings import Settings

# Each variant's vetoed feature, and its published validation accuracy and errors on hardware.
_VARIANTS = {
    "7 features": ("log_bhattacharyya", "87.75%", 11),
    "21 features": ("largest_distance", "89.25%", 23),
}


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
        program = lower(meant := in_basis(case.circuit, basis))
        counts = load_counts(run_like_paper(in_basis(case.ran, basis), seed, **run), meant)
        ideal, outputs = ideal_probabilities(program), program.outputs
        found = distribution_features(counts.histogram(outputs), ideal, len(outputs))
        features |= {name + f"_{basis}" * (basis != "z"): value for name, value in found.items()}
        excess[basis] = found["entropy"] - entropy(ideal)
        distances.append(found["log_bhattacharyya"])
    features |= {f"entropy_gap_{a}{b}": excess[a] - excess[b] for a, b in combinations(excess, 2)}
    return features | {"largest_distance": max(distances)}


def compare(settings: Settings) -> tuple[dict[str, Any], str]:
    """Train both variants on the same circuits, and score them on the 105, beside the paper."""
    seed, circuits, models = settings.seed, paper_circuits(), {}
    samples = settings.map(partial(_training, seed), range(settings.cases or SAMPLES))
    for variant, names in zip(_VARIANTS, (list(LABELS), list(samples[0])), strict=True):
        rows = np.array([[sample[name] for name in names] for sample in samples])
        is_noise, labels = np.arange(len(rows)) % 2 == 0, {name: name for name in names}
        models[variant] = fit_anfis(rows, is_noise, labels, method="paper", seed=seed)
    outcomes, measured = [], settings.map(partial(_validation, seed), range(len(circuits)))
    for case, features in zip(circuits, measured, strict=True):
        p_noise = {variant: model.p_noise(features) for variant, model in models.items()}
        verdicts = {v: decide(models[v], p_noise[v], features[_VARIANTS[v][0]]) for v in models}
        outcomes.append(Outcome(case.name, case.family, case.bug, (), verdicts, p_noise))
    validation = {name: model.training["validation_accuracy"] for name, model in models.items()}
    records = {variant: tally(outcomes, variant) for variant in models}
    header = ("Variant", "Validation, simulated", "Published, simulated")
    summary = table(
        (*header, "Errors in 105, simulated", "Published, on hardware"),
        [
            (name, f"{validation[name]:.2%}", accuracy, records[name].wrong.count, errors)
            for name, (_, accuracy, errors) in _VARIANTS.items()
        ],
    )
    result = {"validation": validation, "records": records, "outcomes": outcomes}
    return result, f"{summary}\n\n{tally_table({'All circuits': records})}"


def _training(seed: int, index: int) -> dict[str, float]:
    case = paper_case(index, seed=seed, device=DEVICE, transpiled=0.0)
    return multi_basis_features(case, [seed, index, 1], strays=False)


def _validation(seed: int, index: int) -> dict[str, float]:
    return multi_basis_features(paper_circuits()[index], [seed, index])
