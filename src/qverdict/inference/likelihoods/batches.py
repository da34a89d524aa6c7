"""Any batch of faults, run on the dense simulator."""

from __future__ import annotations

import numpy as np

from qverdict.faults.fault import FaultBatch, LocalFaults
from qverdict.simulation.dense import Amplitudes, Dense


def amplitudes(dense: Dense, batch: FaultBatch) -> Amplitudes:
    """Final amplitudes under the faults, in chunks and in any order, but for those out of reach."""
    if not isinstance(batch, LocalFaults):
        yield from dense.rewritten([fault.changes(dense.circuit.program) for fault in batch])
        return
    places, variants = np.nonzero(batch.priors)
    matrices = batch.matrices[places % len(batch.matrices), variants]
    for rows, found in dense.inserted(batch.positions[places], batch.qubits[places], matrices):
        yield places[rows] * batch.priors.shape[1] + variants[rows], found
