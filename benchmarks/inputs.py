"""Reading circuits, counts and devices, beside Qiskit's own way of doing each."""

import time
from collections.abc import Callable

import numpy as np
from qiskit import QuantumCircuit, qasm2, qasm3
from qiskit.primitives import BitArray

from qverdict.devices.load import load_device
from qverdict.inputs.circuits import load_circuit
from qverdict.inputs.counts import load_counts


def run(quick: bool) -> list[dict]:
    from qiskit_ibm_runtime.fake_provider import FakeFez

    gates, shots = (1_000, 10_000) if quick else (20_000, 100_000)
    circuit = _compiled_looking(gates)
    old, new = qasm2.dumps(circuit), qasm3.dumps(circuit)
    known = qasm2.LEGACY_CUSTOM_INSTRUCTIONS
    samples = BitArray.from_bool_array(np.random.default_rng(0).random((shots, 156)) < 0.5)
    counts = samples.get_counts()
    return [
        _row(
            f"OpenQASM 3, {gates:,} gates",
            lambda: load_circuit(new),
            "qasm3.loads",
            lambda: qasm3.loads(new),
        ),
        _row(
            f"OpenQASM 2, {gates:,} gates",
            lambda: load_circuit(old),
            "qasm2.loads",
            lambda: qasm2.loads(old, custom_instructions=known),
        ),
        _row(
            f"BitArray, {shots:,} shots of 156 bits",
            lambda: load_counts(samples, circuit),
            "BitArray.get_counts",
            samples.get_counts,
        ),
        _row(
            f"Dictionary, {shots:,} shots of 156 bits",
            lambda: load_counts(counts, circuit),
            "BitArray.from_counts",
            lambda: BitArray.from_counts(counts),
        ),
        _row(
            "ibm_fez by name, with its target",
            lambda: load_device("ibm_fez").target,
            "FakeFez().target",
            lambda: FakeFez().target,
        ),
    ]


def _compiled_looking(gates: int) -> QuantumCircuit:
    """Native gates on a line, with no angle repeated."""
    rng = np.random.default_rng(0)
    circuit = QuantumCircuit(156)
    for qubit in rng.integers(155, size=gates // 4).tolist():
        circuit.rz(rng.uniform(-np.pi, np.pi), qubit)
        circuit.sx(qubit)
        circuit.rz(np.pi / 2, qubit)
        circuit.cz(qubit, qubit + 1)
    circuit.measure_all()
    return circuit


def _row(name: str, ours: Callable, peer: str, theirs: Callable) -> dict:
    return {"name": name, "seconds": _seconds(ours), "peer": peer, "peer_seconds": _seconds(theirs)}


def _seconds(action: Callable) -> float:
    start = time.process_time()
    action()
    return time.process_time() - start


if __name__ == "__main__":
    for row in run(quick=False):
        print(row)
