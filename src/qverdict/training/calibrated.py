"""Training the default method's decision layer, across devices, depths, shots and straying."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from qverdict.arrays import Array, Floats
from qverdict.devices.device import Device
from qverdict.devices.load import load_device
from qverdict.inference.anfis import Anfis
from qverdict.inference.narrow.decision import fits, gather_evidence
from qverdict.inference.narrow.features import LABELS
from qverdict.training.cases import simulated_case
from qverdict.training.fit import FitOptions, autodiff, fit_anfis
from qverdict.training.tasks import Progress, map_tasks

# A false bug sends people looking for nothing, so it needs more confidence than a noise verdict.
BUG_THRESHOLD = 0.25
NOISE_THRESHOLD = 0.6

# Widths and straying, in turn for each pair of a correct and a buggy run.
_SETTINGS = (
    ((2, 5), (0.0, 0.5)),
    ((2, 5), (0.0, 1.0)),
    ((6, 9), (0.0, 1.0)),
    ((2, 5), (0.0, 0.5)),
    ((3, 8), (0.7, 1.3)),
    ((6, 9), (0.0, 0.6)),
)
_PREMISES = (
    {"fault_evidence": "low", "noise_strain": "low"},
    {"fault_evidence": "low", "noise_strain": "high"},
    {"fault_evidence": "moderate", "signal_loss": "low"},
    {"fault_evidence": "moderate", "signal_loss": "high"},
    {"fault_evidence": "high", "fault_strain": "low"},
    {"fault_evidence": "high", "fault_strain": "high"},
)
_OPTIONS = FitOptions(
    rules=len(_PREMISES),
    penalty=0.0,
    stop_on="loss",
    premises=_PREMISES,
    signs={"fault_evidence": -1, "fault_over_noise": -1, "fault_gain": -1},
    learning_rate=0.03,
    weight_decay=1e-3,
    epochs=800,
)


def train_calibrated(
    *,
    samples: int = 7200,
    device: Any = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = None,
) -> Anfis:
    """Simulate labelled runs, search each as a diagnosis does, and fit the fuzzy rules.

    Args:
        samples: The number of runs, half of them with a visible bug.
        device: Your own device, as for `diagnose`. Left out, each run draws one.
        seed: Selects the runs and the first rules.
        workers: Local processes; all cores if left out.
        scheduler: The address of a Dask scheduler, to use in place of local cores.
        progress: Called with the number of runs that are done, and their total.
    """
    autodiff()
    chip = None if device is None else load_device(device)
    task = partial(training_row, device=chip, seed=seed)
    rows = map_tasks(task, range(samples), workers, scheduler, progress)
    table = np.array([row for row in rows if row is not None]).reshape(-1, len(LABELS) + 1)
    model = fit_decision(table[:, :-1], table[:, -1], seed)
    return replace(model, training={**model.training, "device": chip.name if chip else "mixed"})


def training_row(index: int, *, device: Device | None, seed: int) -> list[float] | None:
    """One simulated run's features, then 1 if it is correct; `None` if it is too wide."""
    qubits, severity = _SETTINGS[index // 2 % len(_SETTINGS)]
    labelled = simulated_case(
        index, split="train", qubits=qubits, severity=severity, seed=seed, device=device
    )
    case = labelled.read()
    if not fits(case.program):
        return None
    features = gather_evidence(case.noisy, case.counts, case.circuit).features
    return [*(features[name] for name in LABELS), float(not labelled.is_bug)]


def fit_decision(features: Floats, is_noise: Array, seed: int) -> Anfis:
    """The rules, fitted by likelihood alone so that their output is a probability."""
    model = fit_anfis(features, is_noise, LABELS, method="calibrated", options=_OPTIONS, seed=seed)
    return replace(model, bug_threshold=BUG_THRESHOLD, noise_threshold=NOISE_THRESHOLD)
