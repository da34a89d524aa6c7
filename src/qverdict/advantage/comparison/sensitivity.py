"""How the coherent accuracy answers to each source of noise."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

from qverdict.advantage.task import STRONGEST, Preparation
from qverdict.devices.device import Coupler, Device, Qubit

STEP = 0.25
PREPARATION = "preparation noise"


def _relaxation(qubit: Qubit, factor: float) -> Qubit:
    t2 = 1 / (1 / qubit.t2 + (factor - 1) / (2 * qubit.t1))
    return replace(qubit, t1=qubit.t1 / factor, t2=t2)


def _dephasing(qubit: Qubit, factor: float) -> Qubit:
    floor = 1 / (2 * qubit.t1)
    return replace(qubit, t2=1 / (floor + factor * (1 / qubit.t2 - floor)))


def _readout(qubit: Qubit, factor: float) -> Qubit:
    factor = min(factor, 1 / max(qubit.p1_given_0 + qubit.p0_given_1, 1e-9))
    return replace(
        qubit, p1_given_0=qubit.p1_given_0 * factor, p0_given_1=qubit.p0_given_1 * factor
    )


_OF_QUBITS: dict[str, Callable[[Qubit, float], Qubit]] = {
    "one-qubit gate error": lambda qubit, by: replace(qubit, gate_error=qubit.gate_error * by),
    "readout error": _readout,
    "relaxation rate (T1)": _relaxation,
    "dephasing rate (T2)": _dephasing,
}


def varied(
    device: Device, preparation: Preparation, factor: float
) -> Iterator[tuple[str, Device, Preparation]]:
    """Each noise parameter's name, and the device and preparation with it alone scaled."""

    def scaled(coupler: Coupler) -> Coupler:
        return replace(coupler, error=coupler.error * factor)

    couplers = {pair: scaled(coupler) for pair, coupler in device.couplers.items()}
    changed = replace(device, typical_coupler=scaled(device.typical_coupler), couplers=couplers)
    yield "two-qubit gate error", changed, preparation
    for name, change in _OF_QUBITS.items():
        qubits = {site: change(qubit, factor) for site, qubit in device.qubits.items()}
        changed = replace(device, typical_qubit=change(device.typical_qubit, factor), qubits=qubits)
        yield name, changed, preparation
    strength = min(preparation.strength * factor, STRONGEST[preparation.channel])
    yield PREPARATION, device, replace(preparation, strength=strength)
