"""The noise of the coherent measurement, in which every gate starts as early as it can."""

from dataclasses import replace

from qverdict.advantage.coherent.archetypes import Archetype
from qverdict.advantage.coherent.protocol import Protocol
from qverdict.devices.channels import depolarizing_strength
from qverdict.devices.device import Device
from qverdict.simulation.noise import NoisyProgram, OpNoise, schedule


def with_noise(protocol: Protocol, device: Device) -> NoisyProgram:
    """The protocol's operations, with the same gate and readout noise as in a diagnosis.

    The data decays from time zero. A real device reads all its qubits after the last gate. A dead
    coupler that the circuit cannot avoid depolarizes fully.
    """
    program = protocol.program
    noisy = schedule(program, device, program.qubits, as_run=True)
    data = set(protocol.places)
    free = {qubit: 0.0 for qubit, place in enumerate(program.qubits) if place in data}
    timed: dict[int, OpNoise] = {}
    for position, (op, noise) in enumerate(zip(program.ops, noisy.noise, strict=True)):
        if op.name == "measure":
            continue
        start = max(free.get(qubit, 0.0) for qubit in op.qubits)
        waits = tuple(start - free.get(qubit, start) for qubit in op.qubits)
        free |= dict.fromkeys(op.qubits, start + noise.duration)
        if isinstance(device, Archetype):
            error = device.typical_coupler.error if waits[1:] else device.typical_qubit.gate_error
            waits = tuple(map(device.rounded, waits)) if protocol.routing == "paper" else waits
            noise = OpNoise(waits, depolarizing_strength(error, len(waits)))
        elif noise.suspect and waits[1:]:
            noise = noise._replace(depolarizing=1.0)
        timed[position] = noise._replace(waits=waits)
    end = max(free.values())
    for position in program.final_measurements:
        wait = 0.0 if isinstance(device, Archetype) else end - free[program.ops[position].qubits[0]]
        timed[position] = noisy.noise[position]._replace(waits=(wait,))
    return replace(noisy, noise=tuple(timed[position] for position in range(len(program.ops))))
