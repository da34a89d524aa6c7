"""The check that a fit without its largest sizes predicts them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qverdict.advantage.analysis.crossings import Crossing
from qverdict.advantage.analysis.fits import Extrapolation
from qverdict.advantage.analysis.model import Model


class HeldOut(NamedTuple):
    """One prediction of a size that was removed from the fit, in log2 of the copies."""

    removed: int
    qubits: int
    target: float
    observed: float
    predicted: float
    covered: bool


def hold_out(
    crossings: Sequence[Crossing], model: Model | None = None, targets: Sequence[float] = (0.6, 0.8)
) -> list[HeldOut]:
    """Remove the largest size and then the largest two, refit, and predict what was removed."""
    sizes, rows = sorted({crossing.qubits for crossing in crossings}), []
    for removed in (1, 2):
        held = sizes[-removed:]
        fit = Extrapolation([point for point in crossings if point.qubits not in held], model)
        for qubits in held if len(fit.lines) > 1 else ():
            seen = sorted(c for c in crossings if c.qubits == qubits and c.status == "ok")
            levels, values = [c.threshold for c in seen], [c.log2 for c in seen]
            for target in targets if seen else ():
                observed = float(np.interp(target, levels, values, left=np.nan, right=np.nan))
                predicted = fit.fitted(target, qubits)
                if np.isfinite(observed - predicted):
                    covered = abs(observed - predicted) <= fit.halfwidth(target, qubits)
                    rows.append(HeldOut(removed, qubits, target, observed, predicted, covered))
    return rows
