"""Accuracy beside MQT Debugger's noise-aware assertion check, on the same labelled cases.

    python -m benchmarks.peers [--cases N] [--seed N] [--data FOLDER]

The peer is the package `mqt.debugger`, with its own defaults. It is given the circuit's ideal
output as an equality assertion, and the error rates of the qubits that the circuit runs on. It
estimates its success probability from the compiled gates, of which virtual ones are left out.
"""

import argparse
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from qverdict.inference.case import read_case
from qverdict.results import Verdict
from qverdict.simulation.density import ideal_probabilities
from qverdict.simulation.noise import VIRTUAL, NoisyProgram, native_count
from qverdict.simulation.placement import compiled_noise
from qverdict.training.cases import LabelledCase
from qverdict.training.evaluation.scoring import Outcome, judge, tallies, tally, tally_table
from qverdict.training.published import RUNS, correct_runs, published_cases
from qverdict.training.settings import Settings
from qverdict.training.simulated import simulated_case

PEER = "MQT Debugger"


def success_probability(noisy: NoisyProgram) -> float:
    """The peer's own estimate, from an OpenQASM 2 text with the same numbers of operations."""
    from mqt.debugger.check import Calibration

    errors: dict[str, list[float]] = {"x q[0];": [], "cx q[0],q[1];": [], "measure q[0]->c[0];": []}
    one, two, readout = errors.values()
    for op in noisy.program.ops:
        if op.name == "measure":
            qubit = noisy.qubits[op.qubits[0]]
            readout.append((qubit.p1_given_0 + qubit.p0_given_1) / 2)
        elif op.matrix is not None and len(op.qubits) > 1:
            ends = (noisy.places[op.qubits[end]] for end in (0, -1))
            two.extend([noisy.device.coupler(*ends).error] * native_count(op, noisy.device))
        elif op.matrix is not None and op.name not in VIRTUAL:
            one.append(noisy.qubits[op.qubits[0]].gate_error)
    calibration = Calibration(*(float(np.mean(rates or [0])) for rates in errors.values()))
    body = "".join(line * len(rates) for line, rates in errors.items())
    header = 'OPENQASM 2.0; include "qelib1.inc"; qreg q[2]; creg c[1];'
    return float(calibration.get_expected_success_probability(header + body))


def peer_verdict(labelled: LabelledCase) -> Verdict:
    """A failed assertion is a bug, and a passed one is noise."""
    from mqt.debugger.check.result_checker import distribution_equal_under_noise

    case = read_case(
        labelled.circuit, labelled.counts, device=labelled.device, layout=labelled.layout
    )
    noisy = compiled_noise(case.circuit, case.program, case.device, case.layout)
    passed = distribution_equal_under_noise(
        case.counts.histogram(case.program.outputs).astype(int).tolist(),
        ideal_probabilities(case.program).round(12).tolist(),
        case.counts.shots,
        success_probability(noisy),
    )
    return Verdict.HARDWARE_NOISE if passed else Verdict.SOFTWARE_BUG


def judged(labelled: LabelledCase) -> Outcome:
    outcome = judge(labelled)
    return replace(outcome, verdicts={**outcome.verdicts, PEER: peer_verdict(labelled)})


def simulated(index: int, **options: object) -> Outcome:
    return judged(simulated_case(index, split="test", **options))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.peers")
    parser.add_argument("--cases", type=int, default=400, help="simulated cases in each row")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--data", type=Path, help="a folder of published runs")
    parser.add_argument("--workers", type=int)
    arguments = parser.parse_args()
    if find_spec("mqt") is None or find_spec("mqt.debugger") is None:
        parser.exit(2, "the peer is missing: pip install mqt.debugger\n")
    spread, seed = Settings(workers=arguments.workers).map, arguments.seed
    groups = {
        f"Simulated, {low} to {high} qubits": spread(
            partial(simulated, qubits=(low, high), seed=seed), range(arguments.cases)
        )
        for low, high in ((2, 5), (6, 10))
    }
    if arguments.data:
        runs = (published_cases(path, seed) for path in correct_runs(arguments.data, RUNS))
        cases = [case for run in runs for case in run if "to 12 qubits" in case.groups]
        groups["Published, to 12 qubits"] = spread(judged, cases)
    records = {name: tallies(some) | {PEER: tally(some, PEER)} for name, some in groups.items()}
    print(tally_table(records))


if __name__ == "__main__":
    main()
