"""Speed of shadows, the measure-first learners and the cost look-up."""

import time
import tracemalloc

import numpy as np

from qverdict.advantage import cheapest, measure_first_accuracy
from qverdict.advantage.shadows import measure_shadows
from qverdict.advantage.task import Preparation, noisy_state, random_function

NOISE = Preparation("relaxation", 0.1)


def _seconds(job):
    start = time.process_time()
    job()
    return time.process_time() - start


def _qiskit_shadows(function, copies):
    """The same snapshots and their mean, from Qiskit's density matrices."""
    from functools import reduce

    from qiskit.circuit.library import HGate, IGate, SXGate
    from qiskit.quantum_info import DensityMatrix

    state, rng = DensityMatrix(noisy_state(function, NOISE)), np.random.default_rng(0)
    turns, total = [gate().to_matrix() for gate in (HGate, SXGate, IGate)], 0
    for _ in range(copies):
        chosen = [turns[basis] for basis in rng.integers(3, size=state.num_qubits)]
        turned = state
        for qubit, turn in enumerate(chosen):
            turned = turned.evolve(turn, [qubit])
        seen = [t[int(b)] for t, b in zip(chosen[::-1], turned.sample_memory(1)[0], strict=True)]
        total = total + reduce(np.kron, [3 * np.outer(v.conj(), v) - np.eye(2) for v in seen])
    return total / copies


def _trial(learner, qubits, log2_copies):
    measure_first_accuracy(8, 300, learner, trials=1)  # Loads the compiled kernels.
    measure_first_accuracy(8, 30_000, learner, trials=1)
    tracemalloc.start()
    seconds = _seconds(lambda: measure_first_accuracy(qubits, 2**log2_copies, learner, trials=1))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    name = f"one {learner} trial, {qubits} qubits, 2^{log2_copies} copies"
    return {"name": name, "seconds": seconds, "peak_mb": peak / 1e6}


def run(quick):
    function, few = random_function(10, np.random.default_rng(0)), 2 if quick else 10
    measure_shadows(function, 1, NOISE).estimate()
    shadows = {
        "name": "1,000 explicit shadows and their mean, 10 qubits",
        "seconds": _seconds(lambda: measure_shadows(function, 1000, NOISE).estimate()),
        "peer": f"Qiskit DensityMatrix, scaled from {few} snapshots",
        "peer_seconds": _seconds(lambda: _qiskit_shadows(function, few)) * 1000 / few,
    }
    lookup = _seconds(lambda: cheapest(0.6, 30, channel="relaxation", strength=0.08))
    sizes = (18, 16, 14) if quick else (22, 22, 18)
    return [
        shadows,
        _trial("hypergraph", sizes[0], sizes[0] + 2),
        _trial("belief-propagation", sizes[1], sizes[1] + 4),
        _trial("phase-retrieval", sizes[2], sizes[2] + 2),
        {"name": "first look-up of the cheapest learner", "seconds": lookup},
    ]


if __name__ == "__main__":
    for result in run(quick=False):
        print(result)
