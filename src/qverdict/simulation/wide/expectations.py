"""Expectation values of Pauli strings at any width."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qverdict.arrays import Floats
from qverdict.simulation.noise import NoisyProgram
from qverdict.simulation.wide.clifford import clifford_form
from qverdict.simulation.wide.network import Network, build_network
from qverdict.simulation.wide.paths import NoiseMap
from qverdict.simulation.wide.stabilizers import StabilizerPredictor
from qverdict.simulation.wide.states import StatePredictor

_STRINGS_AT_ONCE = 2000


class Expectations(NamedTuple):
    """Predicted values of Pauli strings; NaN where a string is out of reach.

    Attributes:
        ideal: The values without noise.
        noisy: Those values shrunk by twirled gate and idle noise, without readout errors. For a
            circuit that is not Clifford the factor is an estimate from sampled Pauli paths.
        error_bound: An estimate of the truncation error of `ideal`; zero where it is exact.
        route: `clifford`, `light cone`, `statevector`, `matrix product state` or `none`.
    """

    ideal: Floats
    noisy: Floats
    error_bound: Floats
    route: str


def choose_predictor(network: Network) -> StabilizerPredictor | StatePredictor:
    """The engine for a network's output bits or, where it has none, for its final state."""
    form = clifford_form(network, measured=bool(network.clbits))
    return StatePredictor(network) if form is None else StabilizerPredictor(network, form)


def expectation_values(noisy: NoisyProgram, paulis: Sequence[str]) -> Expectations:
    """Predict Pauli strings in the state before the final measurements.

    Args:
        noisy: The program and its noise. It may be dynamic.
        paulis: Strings of `I`, `X`, `Y` and `Z`, whose character `k` acts on program qubit `k`.
    """
    network = build_network(noisy.program, measured=False)
    codes = np.array([["IXYZ".index(letter) for letter in pauli] for pauli in paulis], np.uint8)
    codes = codes.reshape(len(paulis), noisy.program.width)
    strings = np.zeros((len(paulis), network.width), np.uint8)
    lost = np.zeros(len(paulis), bool)
    for qubit, wire in enumerate(network.qubit_wires):
        if wire is None:
            lost |= codes[:, qubit] != 0
        else:
            strings[:, wire] = codes[:, qubit]
    predictor, noise = choose_predictor(network), NoiseMap(network, noisy)
    ideal, errors = predictor.values(strings)
    ideal[lost] = errors[lost] = np.nan
    shrunk = ideal.copy()
    for start in range(0, len(strings), _STRINGS_AT_ONCE):
        rows = slice(start, start + _STRINGS_AT_ONCE)
        shrunk[rows] *= np.exp(-noise.exposure(predictor.paths(strings[rows])).total)
    reached = not len(ideal) or np.isfinite(ideal).any()
    return Expectations(ideal, shrunk, errors, predictor.route if reached else "none")
