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


def _seconds(function: Callable[[], object], repeats: int, warm: bool = True) -> float:
    if warm:
        function()
    start = time.process_time()
    for _ in range(repeats):
        function()
    return (time.process_time() - start) / repeats


def _ansatz(width: int) -> QuantumCircuit:
    circuit = efficient_su2(width, reps=3, entanglement="pairwise")
    return circuit.assign_parameters(np.random.default_rng(0).uniform(0, 6, circuit.num_parameters))


def _qaoa(width: int, layers: int, factor: float = 2, bonds: int | None = None) -> QuantumCircuit:
    circuit = QuantumCircuit(width)
    circuit.h(range(width))
    for gamma, beta in np.random.default_rng(0).uniform(0.2, 0.7, (layers, 2)):
        for low in range(width)[:bonds]:
            circuit.rzz(factor * gamma, low, (low + 1) % width)
        circuit.rx(2 * beta, range(width))
    return circuit


def _repair(circuit: QuantumCircuit, expected: object) -> None:
    if check(circuit, expected).repaired is None:
        raise RuntimeError("no repair was found")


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
    for width, layers in ((8, 6), (20, 2)):
        state = Statevector(_qaoa(width, layers))
        expected = state.probabilities_dict() if width < 10 else state
        for mistake, wrong in (
            ("every angle halved", _qaoa(width, layers, factor=1)),
            ("the ring not closed", _qaoa(width, layers, bonds=-1)),
        ):
            repair = partial(_repair, wrong, expected)
            name = f"repair, {width} qubits and {len(wrong.data)} gates: {mistake}"
            rows.append({"name": name, "seconds": _seconds(repair, 1, warm=width < 10)})
    for width in (4, 100):
        labels = ["I" * k + "ZZ" + "I" * (width - k - 2) for k in range(width - 1)]
        judge = partial(diagnose_estimates, _ansatz(width), labels, np.zeros(width - 1), 0.02)
        rows.append({"name": f"expectation values, {width} qubits", "seconds": _seconds(judge, 1)})
    return rows


if __name__ == "__main__":
    for each in run(quick=False):
        print(each)
