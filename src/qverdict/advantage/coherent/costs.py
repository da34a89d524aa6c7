"""What each qubit, coupler and second costs a circuit, in units of -log(visibility).

These first-order costs only guide the search for a tree. Its accuracy is then computed in full.
"""

import math
from collections.abc import Iterable

from qverdict.advantage.coherent.archetypes import Archetype
from qverdict.devices.device import Device

# More than any detour over working parts, so that a suspect part is the last resort.
SUSPECT = 50.0


def _loss(probability: float) -> float:
    return -math.log(max(1 - probability, 1e-6))


class Costs:
    """Costs by physical qubit.

    Attributes:
        read: Of reading a bit of the position. A misread turns the answer into a coin toss.
        answer: The extra cost of holding the answer, which a misread inverts.
        live: Per second, while the qubit carries the coherence.
        done: Per second, while it waits to be read.
        links: For each neighbour, the cost and the seconds of a CNOT with it.
    """

    def __init__(self, device: Device, sites: Iterable[int]) -> None:
        qubits = {site: device.qubit(site) for site in sites}
        misread = {site: (q.p1_given_0 + q.p0_given_1) / 2 for site, q in qubits.items()}
        waits = not isinstance(device, Archetype)
        self.read = {s: _loss(misread[s]) + SUSPECT * q.suspect for s, q in qubits.items()}
        self.answer = {
            s: _loss(2 * misread[s]) - _loss(misread[s]) + 2 * q.gate_error
            for s, q in qubits.items()
        }
        self.live = {site: 1 / qubit.t2 for site, qubit in qubits.items()}
        self.done = {site: waits / (2 * qubit.t1) for site, qubit in qubits.items()}
        self.links: dict[int, dict[int, tuple[float, float]]] = {site: {} for site in qubits}
        # Other entangling gates become a CNOT with about one more pulse on each qubit.
        pulses = "cx" not in device.basis_gates
        for (first, second), coupler in device.couplers.items():
            if first in qubits and second in qubits:
                one, other = qubits[first], qubits[second]
                cost = _loss(4 / 3 * coupler.error) + SUSPECT * coupler.suspect
                cost += pulses * 1.5 * (one.gate_error + other.gate_error)
                link = cost, coupler.time + pulses * one.gate_time
                self.links[first][second] = self.links[second][first] = link
