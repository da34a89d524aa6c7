"""Training the paper's classifier as the paper describes."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from qverdict.arrays import Array, Floats
from qverdict.devices.load import load_device
from qverdict.inference.anfis import Anfis
from qverdict.paper.features import LABELS, paper_features
from qverdict.paper.method import VETO
from qverdict.simulation.density import ideal_probabilities
from qverdict.training.bugs import GATE_KINDS
from qverdict.training.cases import LabelledCase, simulated_case
from qverdict.training.fit import autodiff, fit_anfis, tune_thresholds
from qverdict.training.tasks import Progress, map_tasks

DEVICE = "ibm_fez"
SHOTS = 4096
SAMPLES = 2000


def train_paper(
    *,
    samples: int = SAMPLES,
    device: Any = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = None,
    tune: bool = False,
) -> Anfis:
    """Train on small circuits under a calibration's own noise, half of them with a bug.

    Args:
        samples: The number of runs to simulate.
        device: The calibration; `DEVICE` if left out.
        seed: Selects the runs and the starting point.
        workers: Local processes; all cores if left out.
        scheduler: A Dask scheduler's address, to use in their place.
        progress: Called with the samples done and their total.
        tune: Tune the thresholds on half as many further samples, in place of 0.35 and 0.70.
    """
    autodiff()
    name = load_device(device or DEVICE).name
    task = partial(paper_sample, device=device or DEVICE, seed=seed)
    total = samples + samples // 2 * tune
    features = np.array(map_tasks(task, range(total), workers, scheduler, progress))
    is_noise = correct_samples(total)
    model = fit_anfis(features[:samples], is_noise[:samples], LABELS, method="paper", seed=seed)
    if tune:
        vetoed = features[samples:, list(LABELS).index("log_bhattacharyya")] > VETO
        model = tune_thresholds(model, features[samples:], is_noise[samples:], vetoed=vetoed)
    return replace(model, training={**model.training, "device": name, "tuned": tune})


def paper_case(
    index: int, *, device: Any = DEVICE, seed: int = 0, transpiled: float = 0.35
) -> LabelledCase:
    """A training run in the paper's setting."""
    return simulated_case(
        index,
        split="train",
        qubits=(2, 5),
        gates=(0, 40),
        seed=seed,
        device=device,
        severity=None,
        shots=[SHOTS],
        kinds=GATE_KINDS,
        invisible=0.5,
        transpiled=transpiled,
        level=3,
    )


def correct_samples(count: int) -> Array:
    """Which of the first simulated cases have no bug."""
    return np.asarray(np.arange(count) % 2 == 0)


def case_features(labelled: LabelledCase) -> Floats:
    """A case's seven features."""
    case = labelled.read()
    observed, ideal = case.counts.histogram(case.program.outputs), ideal_probabilities(case.program)
    return np.array(list(paper_features(observed, ideal, case.program).values()))


def paper_sample(index: int, *, device: Any = DEVICE, seed: int = 0) -> Floats:
    """The seven features of a `paper_case`."""
    return case_features(paper_case(index, device=device, seed=seed))
