"""Repair from the intended distribution alone, on programs with one wrong line."""

from __future__ import annotations

import time
from dataclasses import dataclass
from functools import partial

import numpy as np

from qverdict import check
from qverdict.circuit.lowering import lower
from qverdict.training.bugs import find_bug, mistakes
from qverdict.training.cases import VISIBLE, LabelledCase, pick
from qverdict.training.evaluation.naming import names_cause
from qverdict.training.evaluation.scoring import Share, share_of, table
from qverdict.training.families import SPLITS
from qverdict.training.sampling import distance_from, ideal_output
from qverdict.training.settings import Settings
from qverdict.training.simulated import program_of, source_of

_RIGHT = 0.005  # The total variation distance from the intended output.


@dataclass(frozen=True)
class Repair:
    """What `check` made of one wrong program.

    Attributes:
        family: The program's template.
        mistake: Its wrong line.
        right: Whether the repair has the intended output; `None` if there is no repair.
        named: Whether one of the first three findings undoes the mistake itself.
        seconds: The processor time that it took.
    """

    family: str
    mistake: str
    right: bool | None
    named: bool
    seconds: float


def repair_case(index: int, split: str, seed: int) -> LabelledCase:
    """A program of 4 to 7 qubits with a visible mistake, and its intended distribution."""
    rng, name = source_of(index, split, seed, "repair")
    while True:
        template = pick(rng, SPLITS[split].PROGRAMS)
        right = (program := program_of(template, int(rng.integers(4, 8)), rng))()
        found = find_bug(mistakes(program, rng), distance_from(right), VISIBLE)
        if found and right.num_qubits <= 7:
            break
    output = ideal_output(lower(right))
    assert output is not None
    assert output.table is not None
    width = len(output.table).bit_length() - 1
    shares = {f"{k:0{width}b}": output.table[k] for k in np.flatnonzero(output.table > 1e-12)}
    return LabelledCase(
        found[0],
        {"0" * found[0].num_clbits: 1},
        shares,
        name=name,
        family=template.__name__,
        ran=found[0],
        bug=found[1],
        intended=right,
    )


def judge_repair(split: str, seed: int, index: int) -> Repair:
    """Repair one case, and compare the result with the program as it was meant."""
    case, start = repair_case(index, split, seed), time.process_time()
    result, right = check(case.circuit, case.expected), None
    seconds = time.process_time() - start
    assert case.bug is not None
    assert case.intended is not None
    if result.repaired is not None:
        right = distance_from(case.intended)(result.repaired) < _RIGHT
    return Repair(case.family, case.bug.kind, right, names_cause(case, result.findings), seconds)


def measure(settings: Settings) -> tuple[dict[str, object], str]:
    """Every case's result with the totals by template, and their table."""
    done = settings.map(partial(judge_repair, "test", settings.seed), range(settings.cases or 200))
    groups: dict[str, dict[str, Share]] = {}
    for name in ("All", *sorted({each.family for each in done})):
        own = [each for each in done if name in ("All", each.family)]
        groups[name] = {
            "right": share_of(each.right is True for each in own),
            "wrong": share_of(each.right is False for each in own),
            "named": share_of(each.named for each in own),
        }
    rows = [
        (f"{name} ({each['right'].total})", each["right"], each["wrong"].count, each["named"])
        for name, each in groups.items()
    ]
    header = ("Cases", "Repaired, and right", "Repaired, and wrong", "Cause named")
    return {"groups": groups, "outcomes": done}, table(header, rows)
