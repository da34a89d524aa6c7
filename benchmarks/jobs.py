"""A job against its runs judged apart, on simulated jobs of 2 to 9 qubits. Times are CPU times."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import qverdict
from qverdict.training.jobs import simulated_job


def run(quick: bool) -> list[dict[str, Any]]:
    size = 15 if quick else 50
    buggy = simulated_job(0, split="train", runs=size)
    correct = [qverdict.Run(case.ran, case.counts, device=case.device) for case in buggy]
    together = partial(qverdict.diagnose_job, workers=1)
    together(correct[:3])
    rows = []
    for name, runs in (("a third buggy", buggy), ("all correct", correct)):
        apart = seconds(partial(qverdict.diagnose_many, runs, workers=1))
        row = {"name": f"`diagnose_job`, {size} circuits, {name}", "target": 1 / 5}
        row |= {"seconds": seconds(partial(together, runs)), "peer": "`diagnose_many`"}
        rows.append(row | {"peer_seconds": apart})
    # Its first runs are the small job's, on the same device.
    larger = simulated_job(0, split="train", runs=4 * size)
    row = {"name": "four times the runs", "seconds": seconds(partial(together, larger))}
    peer = {"peer": "four times the small job", "peer_seconds": 4 * rows[0]["seconds"]}
    return [*rows, row | peer | {"target": 0.8}]


def seconds(function: Callable[[], Any]) -> float:
    start = time.process_time()
    function()
    return time.process_time() - start
