"""The ideal values of observables."""

from __future__ import annotations

import numpy as np

from qverdict.arrays import Bits, Floats
from qverdict.circuit.program import Program
from qverdict.inputs.observables import Terms
from qverdict.simulation.wide.network import build_network
from qverdict.simulation.wide.predictors import choose_predictor


def ideal_values(
    program: Program, terms: Terms, codes: Bits | None = None
) -> tuple[Floats, Floats]:
    """Each observable's value before the final measurements, and how far off that may be.

    `codes` stand in for the terms' own strings, to read them on other qubits.
    """
    codes = terms.codes if codes is None else codes
    network = build_network(program, measured=False)
    strings, lost = np.zeros((len(codes), network.width), np.uint8), np.zeros(len(codes), bool)
    for qubit, wire in zip(program.qubits, network.qubit_wires, strict=True):
        if wire is None:
            lost |= codes[:, qubit] != 0
        else:
            strings[:, wire] = codes[:, qubit]
    values: Floats = np.ones(len(codes))
    errors: Floats = np.zeros(len(codes))
    if strings.size:
        values, errors = choose_predictor(network).values(strings)
    lost |= np.isnan(values)
    idle_in_z = (np.delete(codes, program.qubits, axis=1) % 3 == 0).all(axis=1)
    values, errors = np.where(lost, 0.0, values), np.where(lost, 1.0, errors)
    ideal = terms.offsets + terms.summed(terms.coefficients * (values * idle_in_z)[terms.strings])
    return ideal, terms.summed(np.abs(terms.coefficients) * (errors * idle_in_z)[terms.strings])
