import numpy as np
import pytest

import qverdict


@pytest.fixture
def run_on():
    """Simulated counts of a circuit under a device's calibration."""

    def run(circuit, device="ibm_fez", shots=4096, seed=0, layout=None):
        output = qverdict.predict(circuit, device=device, layout=layout).probabilities
        chances = np.array(list(output.values()))
        drawn = np.random.default_rng(seed).multinomial(shots, chances / chances.sum())
        return {key: int(count) for key, count in zip(output, drawn, strict=True) if count}

    return run
