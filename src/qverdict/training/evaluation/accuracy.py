"""The default method's accuracy on simulated and published runs, beside the other methods."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.quantum_info import Statevector, state_fidelity

from qverdict.errors import InputError
from qverdict.results import Verdict
from qverdict.training.bugs import GATE_KINDS, UNCHANGED
from qverdict.training.cases import LabelledCase, simulated_case
from qverdict.training.evaluation.scoring import Outcome, Share, Tally, judge, share_of, tallies
from qverdict.training.evaluation.settings import Settings
from qverdict.training.evaluation.tables import table, tally_table
from qverdict.training.families import TEMPLATES
from qverdict.training.real import cases_of_run, correct_runs

CASES = 400

_INVISIBLE = 0.2
_STATIC = [name for name in TEMPLATES["test"] if name != "teleportation"]
# Even, so that a step keeps a case's label, and beyond any number of cases.
_STRIDE = 10**8


@dataclass(frozen=True)
class Scores:
    """A suite's results.

    Attributes:
        groups: Each method's record, by group of cases.
        shares: Further figures of the default method, by what they count.
        outcomes: Every case that was judged.
        balanced: Whether counts alone were judged, half of them of a bug, as P(noise) assumes.
    """

    groups: dict[str, dict[str, Tally]]
    shares: dict[str, Share] = field(default_factory=dict)
    outcomes: Sequence[Outcome] = ()
    balanced: bool = True


def small(settings: Settings) -> Scores:
    """Counts only, on 2 to 5 qubits."""
    return _counts_only(settings, qubits=(2, 5))


def large(settings: Settings) -> Scores:
    """Counts only, on 6 to 10 qubits."""
    return _counts_only(settings, qubits=(6, 10))


def deep(settings: Settings) -> Scores:
    """Counts only, on 6 to 10 qubits with 100 to 400 two-qubit gates."""
    return _counts_only(settings, qubits=(6, 10), gates=(100, 400))


def bit_order(settings: Settings) -> Scores:
    """Reversed bits that change the output."""
    options = {"kinds": ["bit_order"], "seed": settings.seed, "device": settings.device}
    task = partial(_counts_only_case, model=settings.model, **options)
    outcomes = settings.map(task, range(1, 2 * (settings.cases or CASES // 2), 2))
    named = share_of("bit_order" in each.findings for each in outcomes)
    return Scores(
        {"Reversed bits": tallies(outcomes)}, {"Named as bit_order": named}, outcomes, False
    )


def reference(settings: Settings) -> Scores:
    """The faulty circuit is handed over, with the intended circuit or state as `expected`."""
    cases, options = settings.cases or CASES, {"seed": settings.seed, "model": settings.model}
    circuits = settings.map(partial(_with_circuit, **options), range(cases))
    states = settings.map(partial(_with_state, **options), range(cases // 2))
    groups = {"Reference circuit": circuits, "Reference state, phase-only bugs": states}
    records = {name: tallies(outcomes) for name, outcomes in groups.items()}
    return Scores(records, {}, circuits + states, False)


def real(settings: Settings) -> Scores:
    """Published runs, and bug cases made by handing over a mutated circuit with their counts."""
    if settings.data is None:
        raise InputError("the real suite needs --data, a folder of run folders")
    task = partial(_of_run, seed=settings.seed, model=settings.model)
    runs = settings.map(task, correct_runs(settings.data))
    outcomes = [each for run in runs for each in run]
    narrow = [each for each in outcomes if "paper" in each.verdicts]
    # With every mutant counted, a method that always said "bug" would look good.
    paired = [each for run in runs for each in run[:2] if "paper" in each.verdicts]
    groups = {"To 12 qubits, one mutant a run": paired} | {
        f"Of those, from {source}": [each for each in paired if each.family == source]
        for source in sorted({each.family for each in paired})
    }
    groups["All mutants"] = [each for each in narrow if each.bug]
    groups["Wider, all correct"] = [each for each in outcomes if "paper" not in each.verdicts]
    shares = {
        f"Correct runs {which} called a bug": share_of(
            each.verdicts["calibrated"] is Verdict.SOFTWARE_BUG for each in some if not each.bug
        )
        for which, some in (("to 12 qubits", narrow), ("of any width", outcomes))
    }
    records = {name: tallies(some) for name, some in groups.items()}
    return Scores(records, shares | _located(narrow), outcomes, False)


def tables(scores: Scores) -> str:
    """The results as Markdown."""
    parts = [tally_table(scores.groups)]
    if scores.shares:
        rows = [
            (name, each, f"{each.count} of {each.total}") for name, each in scores.shares.items()
        ]
        parts.append(table(("Default method", "Share", "Cases"), rows))
    return "\n\n".join(parts)


def _counts_only(settings: Settings, **shape: tuple[int, int]) -> Scores:
    options = {"seed": settings.seed, "device": settings.device, "invisible": _INVISIBLE, **shape}
    task = partial(_counts_only_case, model=settings.model, **options)
    outcomes = settings.map(task, range(settings.cases or CASES))
    scored = [each for each in outcomes if each.bug is None or each.bug.visible]
    selections: dict[str, Callable[[float], bool]] = {
        "Of those, straying up to 0.5": lambda severity: severity <= 0.5,
        "Of those, straying over 0.5": lambda severity: severity > 0.5,
    }
    groups = {"Correct runs and visible bugs": scored}
    groups |= {
        name: [o for o in scored if keep(o.severity or 0)] for name, keep in selections.items()
    }
    groups["Invisible bugs"] = [each for each in outcomes if each.bug and not each.bug.visible]
    return Scores(
        {name: tallies(some) for name, some in groups.items()}, _located(scored), outcomes
    )


def _located(outcomes: Sequence[Outcome]) -> dict[str, Share]:
    gate_bugs = [each for each in outcomes if each.bug and each.bug.kind in GATE_KINDS]
    name = "A visible gate bug's qubit is in the first three findings"
    return {name: share_of(each.located for each in gate_bugs)}


def _counts_only_case(index: int, *, model: Any, **options: Any) -> Outcome:
    return judge(simulated_case(index, split="test", **options), model=model)


def _with_circuit(index: int, *, seed: int, model: Any) -> Outcome:
    case = simulated_case(index, split="test", seed=seed)
    return judge(case, model=model, expected=case.logical)


def _with_state(index: int, *, seed: int, model: Any) -> Outcome:
    draw = partial(
        simulated_case,
        split="test",
        qubits=(2, 8),
        seed=seed,
        kinds=GATE_KINDS,
        invisible=1.0,
        transpiled=0.0,
        families=_STATIC,
    )
    case = next(filter(_correct_or_phase_only, map(draw, count(index, _STRIDE))))
    return judge(
        replace(case, name=f"{case.name}-state"), model=model, expected=_state(case.circuit)
    )


def _correct_or_phase_only(case: LabelledCase) -> bool:
    if case.bug is None:
        return True
    unseen = case.bug.distance < UNCHANGED
    return unseen and state_fidelity(_state(case.circuit), _state(case.faulty)) < 0.99


def _state(circuit: QuantumCircuit) -> Statevector:
    return Statevector(circuit.remove_final_measurements(inplace=False))


def _of_run(path: Path, *, seed: int, model: Any) -> list[Outcome]:
    return [judge(case, model=model) for case in cases_of_run(path, seed=seed, max_qubits=None)]


def reliability(
    outcomes: Sequence[Outcome], method: str, bins: int = 5
) -> list[tuple[float, Share]]:
    """For bands of P(noise): its mean, and the share of correct runs among the visible cases."""
    scored = [o for o in outcomes if method in o.p_noise and (o.bug is None or o.bug.visible)]
    stated = np.array([each.p_noise[method] for each in scored])
    correct = np.array([each.bug is None for each in scored], dtype=bool)
    band = np.minimum((stated * bins).astype(int), bins - 1)
    return [
        (float(stated[band == k].mean()), share_of(correct[band == k].tolist()))
        for k in np.unique(band)
    ]
