"""Running an experiment on Qiskit Aer, with the noise of just the qubits that it uses."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import permutations

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Delay
from qiskit.transpiler import PassManager, QubitProperties, Target
from qiskit.transpiler.passes import ALAPScheduleAnalysis, PadDelay

from qverdict.advantage.experiment.circuits import Experiment
from qverdict.advantage.task import whole_number
from qverdict.circuit.lowering import lower
from qverdict.devices.device import Device
from qverdict.errors import InputError

MAX_QUBITS = 10


def rehearse(
    experiment: Experiment, shots: int = 1000, *, target: Target | None = None, seed: int = 0
) -> dict[str, dict[str, int]]:
    """Simulated counts of each circuit, by name, under Aer's own model of a calibration.

    Args:
        experiment: Of at most `MAX_QUBITS` active qubits.
        shots: For each circuit.
        target: A backend's `Target`, to use in place of the experiment's device.
        seed: For the shots.
    """
    from qiskit_aer import AerSimulator
    from qiskit_aer.noise import NoiseModel, RelaxationNoisePass
    from qiskit_aer.noise.device import basic_device_gate_errors, basic_device_readout_errors

    shots = whole_number("shots", shots, 1, 10**7)
    used = lower(experiment.circuits[0]).qubits
    if len(used) > MAX_QUBITS:
        raise InputError(f"a rehearsal takes at most {MAX_QUBITS} qubits, not {len(used)}")
    index = {place: qubit for qubit, place in enumerate(used)}
    small = _trimmed(target or _timed_target(experiment.device, used), index)
    noise = NoiseModel(basis_gates=list(small.operation_names))
    for qubits, error in basic_device_readout_errors(target=small):
        noise.add_readout_error(error, qubits)
    for name, qubits, error in basic_device_gate_errors(target=small):
        if name != "measure":
            noise.add_quantum_error(error, name, qubits)
    t1s, t2s = np.array([(q.t1, min(q.t2, 2 * q.t1)) for q in small.qubit_properties]).T
    idling = RelaxationNoisePass(list(t1s), list(t2s), small.dt, Delay, target=small)
    timing = PassManager([ALAPScheduleAnalysis(target=small), PadDelay(target=small)])
    circuits = [idling(timing.run(_narrowed(circuit, index))) for circuit in experiment.circuits]
    simulator = AerSimulator(method="density_matrix", noise_model=noise)
    # Aer seeds successive circuits with nearby numbers, so nearby seeds would share their shots.
    scattered = int(np.random.default_rng(seed).integers(2**31))
    result = simulator.run(circuits, shots=shots, seed_simulator=scattered).result()
    return dict(zip(experiment.key.names, map(dict, result.get_counts()), strict=True))


def _timed_target(device: Device, used: tuple[int, ...]) -> Target:
    """The device's target with lifetimes, and with numbers even where the device is generic."""
    qubits = device.qubits or dict.fromkeys(range(max(used) + 1), device.typical_qubit)
    pairs = device.couplers or dict.fromkeys(permutations(used, 2), device.typical_coupler)
    sized = replace(device, qubits=qubits, couplers=pairs, dt=device.dt or 1e-10)
    cals = map(sized.qubit, range(sized.target.num_qubits))
    sized.target.qubit_properties = [QubitProperties(cal.t1, cal.t2) for cal in cals]
    return sized.target


def _trimmed(target: Target, index: Mapping[int, int]) -> Target:
    small = Target(
        num_qubits=len(index),
        dt=target.dt,
        qubit_properties=[target.qubit_properties[place] for place in index],
    )
    for name in sorted(set(target.operation_names) - {"reset"}):
        rows = {
            tuple(index[place] for place in on): properties
            for on, properties in target[name].items()
            if on is not None and all(place in index for place in on)
        }
        if rows:
            small.add_instruction(target.operation_from_name(name), rows, name)
    return small


def _narrowed(circuit: QuantumCircuit, index: Mapping[int, int]) -> QuantumCircuit:
    narrow = QuantumCircuit(len(index), circuit.num_clbits)
    for item in circuit.data:
        qubits = [index[circuit.find_bit(qubit).index] for qubit in item.qubits]
        narrow.append(item.operation, qubits, [circuit.find_bit(c).index for c in item.clbits])
    return narrow
