"""Qiskit's compiler, for a device's own gates and for the paper's routing."""

from functools import lru_cache
from typing import Any

from qiskit import QuantumCircuit
from qiskit.transpiler import CouplingMap, TranspilerError, generate_preset_pass_manager

from qverdict.advantage.coherent.archetypes import Archetype
from qverdict.devices.device import Device
from qverdict.errors import InputError

PAPER_SEEDS = range(42, 242)


def native(circuit: QuantumCircuit, device: Device) -> QuantumCircuit:
    """A circuit that already follows the couplers, in the device's own gates."""
    if isinstance(device, Archetype) and set(circuit.count_ops()) <= {"h", "cx", "measure"}:
        return circuit
    try:
        return _translator(device).run(circuit)
    except TranspilerError as error:
        raise InputError(
            f"a CNOT cannot be built from the gates of {device.name}: {error}"
        ) from error


@lru_cache(maxsize=16)
def _translator(device: Device) -> Any:
    stages = generate_preset_pass_manager(1, target=device.target, seed_transpiler=0)
    stages.init = stages.layout = stages.routing = stages.scheduling = None
    return stages


def without_layout(circuit: QuantumCircuit, width: int, sites: list[int]) -> QuantumCircuit:
    """A plain circuit of `width` qubits, with the given circuit on `sites`."""
    plain = QuantumCircuit(width, circuit.num_clbits)
    plain.compose(circuit, sites, inplace=True)
    return plain


def route_as_paper(
    circuit: QuantumCircuit, device: Device, layout: tuple[int, ...] | None
) -> tuple[QuantumCircuit, list[int]]:
    """The SABRE routing with the fewest CNOTs over the paper's seeds, and where its data starts."""
    width = device.num_qubits or max(layout or [circuit.num_qubits - 1]) + 1
    if not device.couplers:
        places = list(layout or list(device.qubits or range(width))[: circuit.num_qubits])
        return without_layout(circuit, width, places), places
    coupling, sites = _coupling(device, circuit.num_qubits, layout)
    initial = None if layout is None else [sites.index(place) for place in layout]
    candidates = (
        generate_preset_pass_manager(
            3,
            basis_gates=["h", "cx"],
            coupling_map=coupling,
            initial_layout=initial,
            layout_method=None if initial else "sabre",
            routing_method="sabre",
            seed_transpiler=seed,
        ).run(circuit)
        for seed in PAPER_SEEDS
    )
    best = min(candidates, key=lambda routed: routed.count_ops().get("cx", 0))
    places = [sites[index] for index in best.layout.initial_index_layout(filter_ancillas=True)]
    return without_layout(best, width, sites), places


def _coupling(
    device: Device, qubits: int, layout: tuple[int, ...] | None
) -> tuple[CouplingMap, list[int]]:
    """The largest connected set of working parts, renumbered, and its physical qubits."""
    if isinstance(device, Archetype):
        return CouplingMap([p for p in device.couplers if p[0] < p[1]]), list(device.qubits)
    working = CouplingMap(
        [
            pair
            for pair, coupler in device.couplers.items()
            if not (coupler.suspect or any(device.qubit(site).suspect for site in pair))
        ]
    )
    working.make_symmetric()
    sites = sorted(map(int, working.largest_connected_component())) if working.size() else []
    if len(sites) < qubits or not set(layout or ()) <= set(sites):
        raise InputError(
            f"the paper's routing needs all {qubits} qubits joined by working couplers, and "
            f"{device.name} joins only {len(sites)}, or not those of the layout"
        )
    return working.reduce(sites), sites
