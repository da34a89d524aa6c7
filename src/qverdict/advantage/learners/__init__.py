"""Learners that measure every copy before they are told the concept.

Each module has a `decode` that works on measurement records, and a `trial` that simulates them.
"""

from qverdict.advantage.learners.accuracy import MeasureFirstAccuracy, measure_first_accuracy
from qverdict.advantage.learners.catalog import LEARNERS, Learner

__all__ = ["LEARNERS", "Learner", "MeasureFirstAccuracy", "measure_first_accuracy"]
