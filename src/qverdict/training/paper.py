"""Training the paper's classifier as the paper describes."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from qverdict import Device, diagnose, load_device
from qverdict.arrays import Array, Floats
from qverdict.inference.anfis import Anfis
from qverdict.inference.features import LABELS
from qverdict.paper.method import VETO
from qverdict.training.bugs import GATE_KINDS
from qverdict.training.fit import fit_anfis, tune_thresholds
from qverdict.training.settings import Settings
from qverdict.training.simulated import small_case

DEVICE = "ibm_fez"
SHOTS = 4096
SAMPLES = 2000
# How far the device strays where simulation stands in for the paper's runs on hardware.
SEVERITY = 0.5

# A training run in the paper's setting, given its index and device.
paper_case = partial(small_case, split="train", gates=(0, 40), kinds=GATE_KINDS, invisible=0.5)
paper_case = partial(paper_case, level=3, severity=None, shots=[SHOTS])


def train_paper(settings: Settings, *, tune: bool = False) -> Anfis:
    """Train on small circuits under a calibration's own noise, half of them with a bug.

    To `tune` is to set the thresholds on half as many further samples, in place of 0.35 and 0.70.
    """
    size, name = settings.cases or SAMPLES, load_device(settings.device or DEVICE).name
    features, is_noise = paper_samples(settings, size + size // 2 * tune)
    model = fit_anfis(features[:size], is_noise[:size], LABELS, method="paper", seed=settings.seed)
    if tune:
        vetoed = features[size:, list(LABELS).index("log_bhattacharyya")] > VETO
        model = tune_thresholds(model, features[size:], is_noise[size:], vetoed=vetoed)
    return replace(model, training={**model.training, "device": name, "tuned": tune})


def paper_samples(settings: Settings, count: int) -> tuple[Floats, Array]:
    """The seven features of each of the first cases, and whether it is correct."""
    rows = settings.map(partial(_features, settings.seed, settings.device), range(count))
    return np.array(rows), np.arange(count) % 2 == 0


def _features(seed: int, device: Device | None, index: int) -> list[float]:
    case = paper_case(index, seed=seed, device=device or DEVICE)
    features = diagnose(case.circuit, case.counts, method="paper").features
    return [features[name] for name in LABELS]
