"""How often the verdict is right on wide circuits."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from qverdict.parallel import run_tasks
from qverdict.training.bugs import GATE_KINDS
from qverdict.training.evaluation.scoring import Outcome, judge, share_of, tallies
from qverdict.training.evaluation.tables import table, tally_table
from qverdict.training.real import correct_runs
from qverdict.training.wide_cases import published_cases, simulated_case

Item = TypeVar("Item")


def evaluate(
    *, cases: int = 120, seed: int = 0, workers: int | None = None, data: Path | None = None
) -> dict[str, Any]:
    """Diagnose wide runs whose truth is known.

    Args:
        cases: The number of simulated runs, about half of them with a visible bug.
        seed: The seed of the circuits, the devices and the bugs.
        workers: Processes; all cores if left out.
        data: A folder of published runs. Its correct wide runs and their mutants are judged too.

    Returns:
        The `outcomes` of all cases, their `tallies` by group, and for each group the share of its
        gate bugs that were `located`: called a bug, with a faulty qubit in the first three
        findings.
    """
    simulated = _outcomes(partial(_simulated, seed), range(cases), workers)
    groups = {"simulated": simulated, **_by_family(simulated, "simulated, ")}
    published = _outcomes(partial(_published, seed), correct_runs(data) if data else [], workers)
    groups |= _by_family([each for each in published if each.bug is None], "published, ")
    groups |= _by_family([each for each in published if each.bug], "published and mutated, ")
    located = {
        name: share_of(
            each.located and each.grade("calibrated") == "right"
            for each in outcomes
            if each.bug and each.bug.kind in GATE_KINDS
        )
        for name, outcomes in groups.items()
    }
    return {
        "tallies": {name: tallies(outcomes) for name, outcomes in groups.items() if outcomes},
        "located": {name: share for name, share in located.items() if share.total},
        "outcomes": simulated + published,
    }


def tables(result: dict[str, Any]) -> str:
    """The result of `evaluate` in Markdown."""
    rows = [(f"{name} ({share.total})", share) for name, share in result["located"].items()]
    located = table(("Gate bugs", "Found, with the qubit in the first three findings"), rows)
    return f"{tally_table(result['tallies'])}\n\n{located}"


def _simulated(seed: int, index: int) -> list[Outcome]:
    return [judge(simulated_case(seed, index))]


def _published(seed: int, path: Path) -> list[Outcome]:
    return [judge(case) for case in published_cases(path, seed)]


def _outcomes(
    work: Callable[[Item], list[Outcome]], items: Sequence[Item], workers: int | None
) -> list[Outcome]:
    done = dict(run_tasks(work, items, workers=workers))
    return [outcome for index in sorted(done) for outcome in done[index]]


def _by_family(outcomes: Sequence[Outcome], prefix: str) -> dict[str, list[Outcome]]:
    groups: dict[str, list[Outcome]] = {}
    for outcome in outcomes:
        groups.setdefault(prefix + outcome.family, []).append(outcome)
    return groups
