"""A surface-code memory's verdict, beside Stim's conversion of its shots to detection events."""

import time
import tracemalloc
from collections.abc import Callable
from functools import partial

import stim

from qverdict import diagnose_detectors


def _seconds(function: Callable[[], object]) -> float:
    function()
    start = time.process_time()
    function()
    return time.process_time() - start


def run(quick: bool) -> list[dict]:
    """The target is at most five times Stim's time, or 2 seconds if that is more."""
    noise = {"after_clifford_depolarization": 0.003, "before_measure_flip_probability": 0.005}
    circuit = stim.Circuit.generated(
        "surface_code:rotated_memory_z", distance=11, rounds=11, **noise
    )
    head, gate, tail = str(circuit).rpartition("\n    CX ")
    buggy = stim.Circuit(head + gate + tail.split(" ", 2)[2])
    cases = [("correct", circuit, 100_000), ("a CX missing", buggy, 100_000)]
    rows = []
    for name, ran, shots in cases + [("correct", circuit, 400_000)] * (not quick):
        packed = ran.compile_sampler(seed=0).sample(shots, bit_packed=True)
        judge = partial(diagnose_detectors, circuit, packed)
        convert = partial(
            circuit.compile_m2d_converter().convert,
            measurements=packed,
            append_observables=True,
            bit_packed=True,
        )
        seconds, peer = _seconds(judge), _seconds(convert)
        tracemalloc.start()
        verdict = judge().verdict
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        rows.append(
            {
                "name": f"distance 11, {shots:,} shots, {name}: {verdict}",
                "seconds": seconds,
                "peak_mb": peak / 1e6,
                "peer": "Stim's m2d",
                "peer_seconds": peer,
                "target": round(min(0.2, peer / 2), 3),
            }
        )
    return rows
