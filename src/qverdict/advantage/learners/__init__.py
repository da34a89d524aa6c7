"""Learners that measure every copy before they are told the concept.

A learner's `trial` simulates measurement records, and its `decode`, if it needs one, reads them.
"""

from qverdict.advantage.learners.accuracy import MeasureFirstAccuracy, measure_first_accuracy
from qverdict.advantage.learners.catalog import LEARNERS, Learner

__all__ = ["LEARNERS", "Learner", "MeasureFirstAccuracy", "measure_first_accuracy"]
