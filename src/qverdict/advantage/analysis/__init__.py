"""From accuracy curves to extrapolated cost: crossings, fits, validation and bands."""

from qverdict.advantage.analysis.crossings import THRESHOLDS, Crossing, find_crossings
from qverdict.advantage.analysis.fits import Estimate, Extrapolation
from qverdict.advantage.analysis.holdout import HeldOut, hold_out
from qverdict.advantage.analysis.matching import acquisition_seconds, match
from qverdict.advantage.analysis.model import Model
from qverdict.advantage.analysis.validation import Validation

__all__ = [
    "THRESHOLDS",
    "Crossing",
    "Estimate",
    "Extrapolation",
    "HeldOut",
    "Model",
    "Validation",
    "acquisition_seconds",
    "find_crossings",
    "hold_out",
    "match",
]
