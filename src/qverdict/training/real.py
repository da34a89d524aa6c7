"""Labelled cases from published hardware runs."""

from __future__ import annotations

import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np

from qverdict.devices.load import load_device
from qverdict.errors import InputError
from qverdict.files import read_json, reading
from qverdict.inputs.runs import load_runs
from qverdict.paper.features import total_variation
from qverdict.simulation.density import ideal_probabilities
from qverdict.training.bugs import GATE_KINDS
from qverdict.training.cases import LabelledCase, find_bug

MAX_QUBITS = 12
# A mutation must move the ideal output this far, and twice as far as the run's own noise did.
LEAST_DISTANCE = 0.2

# What is missing from the mutated circuit is extra in the one that ran.
_SEEN_FROM_MUTANT = {"missing_gate": "extra_gate", "extra_gate": "missing_gate"}


def correct_runs(folder: Path) -> list[Path]:
    """The run folders in `folder` whose `run.json` has `"truth": "presumed_correct"`.

    Raises:
        InputError: There is none.
    """
    found = []
    for path in sorted(Path(folder).glob("*/run.json")):
        with reading(path):
            if read_json(path).get("truth") == "presumed_correct":
                found.append(path.parent)
    if not found:
        raise InputError(f"{folder} holds no run folder whose run.json says presumed_correct")
    return found


def real_cases(folder: Path, seed: int = 0, *, mutants: int = 5) -> list[LabelledCase]:
    """The correct runs of up to `MAX_QUBITS` qubits in a folder, and bug cases made from them."""
    return [
        case
        for path in correct_runs(folder)
        for case in cases_of_run(path, seed=seed, mutants=mutants)
    ]


def cases_of_run(
    path: Path, *, seed: int = 0, mutants: int = 5, max_qubits: int | None = MAX_QUBITS
) -> list[LabelledCase]:
    """A correct run, then up to `mutants` cases that pair its counts with a mutated circuit.

    The five kinds of gate bug take turns. A run past `max_qubits` gives nothing, and one past
    `MAX_QUBITS` no mutants. The family is the folder's name up to its first dash.
    """
    (run,) = load_runs(path)
    device = None if run.device is None else load_device(run.device)
    source = path.name.partition("-")[0]
    correct = LabelledCase(
        run.circuit, run.counts, device, run.layout, source, None, run.circuit, name=path.name
    )
    case = correct.read()
    program = case.program
    if max_qubits is not None and program.width > max_qubits:
        return []
    if program.width > MAX_QUBITS or not mutants:
        return [correct]
    observed = case.counts.histogram(program.outputs) / case.counts.shots
    least = max(LEAST_DISTANCE, 2 * total_variation(observed, ideal_probabilities(program)))
    rng = np.random.default_rng([seed, zlib.crc32(path.name.encode())])
    cases = [correct]
    for turn, kind in enumerate(np.resize(rng.permutation(GATE_KINDS), mutants * (least <= 1))):
        found = find_bug(
            case.circuit, str(kind), lambda b: b.distance >= least, rng, outputs=program.outputs
        )
        if found:
            mutant, bug = found
            bug = replace(bug, kind=_SEEN_FROM_MUTANT.get(bug.kind, bug.kind))
            cases.append(replace(correct, circuit=mutant, bug=bug, name=f"{path.name}-{turn}"))
    return cases
