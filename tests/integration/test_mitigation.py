"""Zero-noise extrapolation on Aer, by hand and with Mitiq, in front of and behind the gate."""

import pickle
import typing
from dataclasses import replace
from math import cos

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, depolarizing_error

from qverdict.errors import InputError
from qverdict.mitigation import UnsafeToMitigateError, guard, require_safe, suggest
from qverdict.results import Diagnosis, ErrorBudget, Finding, Verdict

ANGLE = 0.6


def rotation(angle):
    """Turns qubit 0 and spreads it over four qubits, so that <Z> on the last is cos(angle)."""
    circuit = QuantumCircuit(4)
    circuit.ry(angle, 0)
    for qubit in range(3):
        circuit.cx(qubit, qubit + 1)
    return circuit


CORRECT, BUGGY = rotation(ANGLE), rotation(2 * ANGLE)


def sample(circuit):
    noise = NoiseModel()
    noise.add_all_qubit_quantum_error(depolarizing_error(0.02, 2), "cx")
    simulator = AerSimulator(noise_model=noise, method="density_matrix")
    return simulator.run(circuit, shots=50_000, seed_simulator=7).result().get_counts()


def executor(circuit) -> float:
    counts = sample(circuit.measure_all(inplace=False))
    return sum((-1) ** int(key[0]) * shots for key, shots in counts.items()) / sum(counts.values())


def fold_and_extrapolate(circuit, run):
    scales, values = (1, 3, 5), []
    for scale in scales:
        folded = circuit.copy()
        for _ in range(scale // 2):
            folded.compose(circuit.inverse().compose(circuit), inplace=True)
        values.append(run(folded))
    return float(np.exp(np.polyfit(scales, np.log(values), 1)[1]))


@pytest.fixture(params=["by hand", "mitiq"])
def extrapolate(request):
    if request.param == "by hand":
        return fold_and_extrapolate
    zne = pytest.importorskip("mitiq.zne")
    factory = zne.inference.ExpFactory([1, 3, 5], asymptote=0.0)
    return lambda circuit, run: zne.execute_with_zne(
        circuit, run, factory=factory, scale_noise=zne.scaling.fold_global
    )


def test_extrapolation_converges_on_a_bug_and_the_gate_stops_it(extrapolate):
    assert extrapolate(BUGGY, executor) == pytest.approx(cos(2 * ANGLE), abs=0.01)

    with pytest.raises(UnsafeToMitigateError, match="software bug") as stopped:
        guard(extrapolate, sample, expected=CORRECT)(BUGGY, pytest.fail)
    assert stopped.value.diagnosis.findings[0].kind == "logic_mismatch"


def test_the_gate_lets_a_correct_circuit_be_mitigated(extrapolate):
    assert executor(CORRECT) < cos(ANGLE) - 0.04
    mitigated = guard(extrapolate, sample, expected=CORRECT)(CORRECT, executor)
    assert mitigated == pytest.approx(cos(ANGLE), abs=0.01)


def test_a_plain_executor_can_be_guarded(extrapolate):
    guarded = guard(executor, sample, expected=lambda circuit: CORRECT)
    assert typing.get_type_hints(guarded)["return"] is float
    assert extrapolate(CORRECT, guarded) == pytest.approx(cos(ANGLE), abs=0.01)
    with pytest.raises(UnsafeToMitigateError):
        extrapolate(BUGGY, guarded)


def test_mitiq_calls_can_be_guarded_as_they_are():
    zne = pytest.importorskip("mitiq.zne")
    call = guard(zne.execute_with_zne, sample, expected=CORRECT)
    mitigated = guard(zne.mitigate_executor(executor), sample, expected=CORRECT)
    assert call(CORRECT, executor) == pytest.approx(cos(ANGLE), abs=0.1)
    assert mitigated(CORRECT) == pytest.approx(cos(ANGLE), abs=0.1)
    with pytest.raises(UnsafeToMitigateError):
        mitigated(BUGGY)


@pytest.mark.parametrize("label", ["XXXX", "IYZX"])
def test_mitiqs_change_of_basis_is_no_bug(label):
    mitiq = pytest.importorskip("mitiq")

    def measure(circuit) -> mitiq.MeasurementResult:
        return mitiq.MeasurementResult.from_counts({"0" * 4: 10})

    observable = mitiq.Observable(mitiq.PauliString(label))
    guarded = mitiq.Executor(guard(measure, sample, expected=CORRECT))
    assert guarded.evaluate(CORRECT, observable) == [1]
    with pytest.raises(UnsafeToMitigateError):
        guarded.evaluate(BUGGY, observable)
    (turned,) = observable.measure_in(CORRECT)
    with pytest.raises(UnsafeToMitigateError):  # No observable is measured for a plain executor.
        guard(executor, sample, expected=CORRECT)(circuit=turned)


def test_other_libraries_circuits_are_measured_for_the_gate():
    cirq, qml = pytest.importorskip("cirq"), pytest.importorskip("pennylane")
    a, b = cirq.LineQubit.range(2)
    circuit = cirq.Circuit(cirq.ry(0.6)(a), cirq.CX(a, b))
    noisy = cirq.DensityMatrixSimulator(noise=cirq.depolarize(0.002), seed=1)
    gate = guard(len, lambda each: noisy.run(each, repetitions=2000), expected=circuit)
    assert gate(circuit) == 2 and gate(circuit.with_noise(cirq.depolarize(0.002))) == 4

    device = qml.device("default.qubit", wires=2, seed=1)
    node = qml.QNode(lambda: (qml.RY(0.6, 0), qml.CNOT([0, 1]), qml.counts())[-1], device)
    tape = qml.tape.QuantumScript([qml.RY(0.6, 0), qml.CNOT([0, 1])], [qml.expval(qml.Z(1))], 2000)
    assert guard(len, lambda each: device.execute(each), expected=node)(tape) == 3


def test_every_circuit_of_a_batched_executor_is_checked():
    with pytest.raises(UnsafeToMitigateError):
        guard(pytest.fail, sample, expected=CORRECT)([CORRECT, BUGGY])


def test_the_gate_needs_an_intent():
    with pytest.raises(InputError, match="needs `expected`"):
        guard(executor, sample, expected=None)


SAFE = Diagnosis(Verdict.HARDWARE_NOISE, 0.9, "", logic_checked=True)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"verdict": Verdict.UNCERTAIN}, "uncertain"),
        ({"logic_checked": False}, "not checked"),
        ({"findings": (Finding("too_deep", ""),)}, "too little signal"),
    ],
)
def test_every_unsafe_run_is_stopped(change, reason):
    unsafe = replace(SAFE, budget=ErrorBudget(0.1, 0, 0, 0), **change)
    assert suggest(unsafe) == ()
    with pytest.raises(UnsafeToMitigateError, match=reason) as stopped:
        require_safe(unsafe)
    assert pickle.loads(pickle.dumps(stopped.value)).diagnosis == unsafe


@pytest.mark.parametrize(
    ("errors", "techniques"),
    [
        ((0.01, 0.0, 0.0, 0.2), ["Readout"]),
        ((0.3, 0.02, 0.4, 0.05), ["Dynamical", "Zero-noise"]),
        ((1.5, 0.1, 0.1, 0.1), ["A"]),
        ((0.0, 0.0, 0.0, 0.0), []),
    ],
)
def test_suggestions_follow_the_error_budget(errors, techniques):
    suggestions = require_safe(replace(SAFE, budget=ErrorBudget(*errors)))
    assert [each.technique.split()[0] for each in suggestions] == techniques
