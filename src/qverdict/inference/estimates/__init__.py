"""Verdicts on expectation values. Probes weigh their parities with the same model."""

from qverdict.inference.estimates.decision import diagnose_estimates

__all__ = ["diagnose_estimates"]
