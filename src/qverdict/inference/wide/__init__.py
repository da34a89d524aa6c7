"""Judging runs that are too wide for a density matrix, from parities of their bits."""

from qverdict.inference.wide.assess import assess_wide

__all__ = ["assess_wide"]
