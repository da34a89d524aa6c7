"""Verdicts by exact simulation, with a search over single faults, up to twelve active qubits."""

from qverdict.inference.narrow.decision import assess_narrow, fits

__all__ = ["assess_narrow", "fits"]
