"""Choosing the engine that predicts a network's parities."""

from __future__ import annotations

from qverdict.simulation.wide.clifford import clifford_form
from qverdict.simulation.wide.network import Network
from qverdict.simulation.wide.stabilizers import StabilizerPredictor
from qverdict.simulation.wide.states import StatePredictor


def choose_predictor(network: Network) -> StabilizerPredictor | StatePredictor:
    """The engine for a network's output bits or, where it has none, for its final state."""
    form = clifford_form(network, measured=bool(network.clbits))
    return StatePredictor(network) if form is None else StabilizerPredictor(network, form)
