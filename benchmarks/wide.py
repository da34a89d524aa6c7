"""Time and memory of a whole diagnosis of wide circuits.

The peer of the Clifford rows is Aer's stabilizer method, which only samples the circuit without
noise: the least that a check by comparison with a simulation has to do.
"""

import time
import tracemalloc
from functools import partial

import numpy as np
from qiskit import QuantumCircuit
from qiskit_aer import AerSimulator

import qverdict
from qverdict.circuit.lowering import lower
from qverdict.training.sampling import ideal_output


def mirror(width, depth, bug=False):
    rng, half = np.random.default_rng(depth), QuantumCircuit(width)
    for layer in range(depth // 2):
        for qubit in range(width):
            getattr(half, rng.choice(["h", "s", "sx"]))(qubit)
        half.cz(range(layer % 2, width - 1, 2), range(layer % 2 + 1, width, 2))
    circuit = half.copy()
    if bug:
        circuit.h(width // 2)
    return circuit.compose(half.inverse()).measure_all(inplace=False)


def ansatz(width, ladder, bug=False):
    rng, circuit = np.random.default_rng(width), QuantumCircuit(width)
    pairs = range(width - 1) if ladder else [*range(0, width - 1, 2), *range(1, width - 1, 2)]
    for layer in range(2):
        for qubit in range(width):
            circuit.ry(rng.uniform(0, 1) + 1.5 * (bug and layer and qubit == width // 2), qubit)
        circuit.cx(list(pairs), [qubit + 1 for qubit in pairs])
    return circuit.measure_all(inplace=False)


def counts_of(circuit, shots):
    rng = np.random.default_rng(0)
    bits = ideal_output(lower(circuit)).sample(shots, rng)
    rows = (bits ^ (rng.random(bits.shape) < 0.03))[:, ::-1] + ord("0")
    keys, numbers = np.unique([row.tobytes().decode() for row in rows], return_counts=True)
    return dict(zip(keys.tolist(), numbers.tolist(), strict=True))


def measure(name, build, shots, bug):
    circuit, counts = build(), counts_of(build(bug=bug), shots)
    start = time.process_time()
    verdict = qverdict.diagnose(circuit, counts).verdict
    seconds = time.process_time() - start
    tracemalloc.start()
    qverdict.diagnose(circuit, counts)
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    label = f"{name}, {circuit.size():,} operations, {shots:,} shots: {verdict}"
    return {"name": label, "seconds": seconds, "peak_mb": peak}


def run(quick):
    measure("warm-up", partial(mirror, 20, 4), 100, True)
    rows = []
    sizes = [(20, 10_000)] if quick else [(20, 10_000), (80, 10_000), (20, 100_000)]
    for depth, shots in sizes:
        for bug in (False, True):
            rows.append(measure("100-qubit Clifford", partial(mirror, 100, depth), shots, bug))
    start = time.process_time()
    AerSimulator(method="stabilizer").run(mirror(100, 20), shots=10_000).result()
    rows[0]["peer"] = "Aer's noiseless sampling"
    rows[0]["peer_seconds"] = time.process_time() - start
    for ladder, name in [(False, "100-qubit brickwork"), (True, "100-qubit CX ladder")][
        : 2 - quick
    ]:
        rows += [measure(name, partial(ansatz, 100, ladder), 10_000, bug) for bug in (False, True)]
    return rows


if __name__ == "__main__":
    for row in run(quick=False):
        print(row)
