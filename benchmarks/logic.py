"""The logic check and the judgement of expectation values, beside Qiskit's state vector."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
from qiskit import QuantumCircuit, transpile
from qiskit.circuit.library import efficient_su2
from qiskit.quantum_info import Statevector

from qverdict import check, diagnose_estimates, load_device

_PEER_QUBITS = 20


def _seconds(function: Callable[[], object], repeats: int) -> float:
    function()
    start = time.process_time()
    for _ in range(repeats):
        function()
    return (time.process_time() - start) / repeats


def _ansatz(width: int) -> QuantumCircuit:
    circuit = efficient_su2(width, reps=3, entanglement="pairwise")
    return circuit.assign_parameters(np.random.default_rng(0).uniform(0, 6, circuit.num_parameters))


def run(quick: bool) -> list[dict]:
    """The peer of the logic check is the two state vectors that a test by hand would compute."""
    rows, target = [], load_device("ibm_fez").target
    for width in (4, 18, 100):
        body, repeats = _ansatz(width), 20 if width < 10 else 1 if quick else 3
        reference = body.measure_all(inplace=False)
        compiled = transpile(reference, target=target, seed_transpiler=0)
        row = {
            "name": f"logic check, {width} qubits, compiled against its source",
            "seconds": _seconds(partial(check, compiled, reference), repeats),
        }
        if width <= _PEER_QUBITS:
            row["peer_seconds"] = 2 * _seconds(partial(Statevector, body), repeats)
        rows.append(row)
    for width in (4, 100):
        labels = ["I" * k + "ZZ" + "I" * (width - k - 2) for k in range(width - 1)]
        judge = partial(diagnose_estimates, _ansatz(width), labels, np.zeros(width - 1), 0.02)
        rows.append({"name": f"expectation values, {width} qubits", "seconds": _seconds(judge, 1)})
    return rows


if __name__ == "__main__":
    for each in run(quick=False):
        print(each)
