"""Labelled jobs: many circuits that ran together, of which about a third are handed over wrong."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from numpy.random import Generator

from qverdict.devices.device import Device
from qverdict.files import read_json
from qverdict.training.cases import LabelledCase, pick
from qverdict.training.families import SPLITS
from qverdict.training.machines import HERONS, machine_for, random_device
from qverdict.training.published import published_cases, with_mutants
from qverdict.training.simulated import fits, source_of
from qverdict.training.straying import LARGE_PARTS

_REGION, _WIDEST, _MOST_GATES = 16, 9, 80
_FAULTY = ("detuning", "detuning", "detuning", "gate phase")
_FEWEST_RUNS = 5


def simulated_job(
    index: int, *, split: str, seed: int = 0, device: Device | None = None, runs: int = 50
) -> list[LabelledCase]:
    """Different compiled circuits on overlapping qubits of a Heron that has some large faults.

    As on published jobs, three qubits are detuned, one gains a phase at each two-qubit gate, and
    every part strays. Every second job has one more large fault, of any kind.
    """
    rng, name = source_of(index, split, seed, "job")
    chip = device or random_device(rng, HERONS)
    whole = machine_for(chip, min(_REGION, chip.num_qubits or _REGION), rng)
    whole = replace(whole, aer=split == "test").strayed(rng, rng.uniform(0.4, 0.8), index % 2)
    assert whole.straying is not None
    others = [
        (part, (place, place), pick(rng, (-1, 1)) * rng.uniform(*LARGE_PARTS[part]))
        for part, place in zip(_FAULTY, rng.permutation(whole.places).tolist(), strict=False)
    ]
    whole = replace(whole, straying=replace(whole.straying, others=tuple(others)))
    shots, most = pick(rng, (1024, 4096, 4096, 8192)), min(_WIDEST, len(whole.places))
    forms: list[list[LabelledCase]] = []
    while len(forms) < runs:
        template = pick(rng, SPLITS[split].TEMPLATES)
        logical = template(rng, int(rng.integers(2, most + 1)))
        if (width := logical.num_qubits) > most:
            continue
        start = rng.integers(len(whole.places) - width + 1)
        machine = replace(whole, places=whole.places[start : start + width])
        if fits(circuit := machine.compile(logical), most, (0, _MOST_GATES)):
            counts, label = machine.counts(circuit, shots, rng), f"{name}-{len(forms)}"
            case = LabelledCase(circuit, counts, None, chip, family=template.__name__, ran=circuit)
            forms.append(list(with_mutants(replace(case, name=label, job=name), rng)))
    return _mixed(forms, rng, "simulated")


def published_jobs(paths: Sequence[Path]) -> list[list[Path]]:
    """Those of `published.correct_runs` that ran together, by job."""
    jobs: dict[str, list[Path]] = {}
    for path in paths:
        facts = read_json(path)
        jobs.setdefault(facts.get("job") or facts.get("job_id") or str(path), []).append(path)
    return [each for each in jobs.values() if len(each) >= _FEWEST_RUNS]


def published_job(paths: Sequence[Path], seed: int = 0) -> list[list[LabelledCase]]:
    """A published job as it is, and with some of its circuits changed."""
    rng = source_of(0, "test", seed, paths[0].parent.name)[0]
    forms = [[c for c in published_cases(p, seed) if "-logical" not in c.name] for p in paths]
    return [_mixed(each, rng, "published") for each in ([own[:1] for own in forms], forms)]


def _mixed(forms: list[list[LabelledCase]], rng: Generator, group: str) -> list[LabelledCase]:
    """Each run's first form, which is correct, or for up to a third of the runs another."""
    changed = [at for at in rng.permutation(len(forms)) if forms[at][1:]][: len(forms) // 3]
    cases = (pick(rng, own[1:]) if at in changed else own[0] for at, own in enumerate(forms))
    return [replace(case, groups=(group,)) for case in cases]
