"""The likelihood of a whole histogram, by exact simulation, up to twelve active qubits."""

from qverdict.inference.likelihoods.histogram.likelihood import Histogram

__all__ = ["Histogram"]
