"""The logic check against the observables' intended values."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from qverdict.arrays import Bits, Floats
from qverdict.inference.estimates.evidence import on_program
from qverdict.inference.estimates.labels import Slip, Terms
from qverdict.inference.estimates.responses import Responses
from qverdict.intent.result import LogicResult, mismatch
from qverdict.simulation.noise import NoisyProgram

_ROUNDING = 0.011  # Two decimals, of an observable's own scale.


def check_values(
    noisy: NoisyProgram, terms: Terms, wanted: Floats, slips: Sequence[Slip]
) -> LogicResult:
    """Compare each observable's ideal value in the circuit with the intended one."""

    def compare(codes: Bits) -> tuple[Floats, Floats]:
        strings, factors, _ = on_program(codes, noisy)
        responses = Responses(noisy, strings)
        ideal = terms.weights @ (np.nan_to_num(responses.ideal) * (factors > 0)) + terms.offsets
        unknown = np.where(np.isnan(responses.ideal), 1.0, responses.truncation)
        slack = _ROUNDING * np.linalg.norm(terms.weights, axis=1).clip(1e-6) + 5e-3 * (
            wanted.round(2) == wanted
        )
        return ideal, np.array(
            [np.abs(ideal - wanted) / slack, np.abs(terms.weights) @ unknown / slack]
        )

    ideal, (gaps, unknown) = compare(terms.codes)
    if (gaps - unknown).max() <= 1:
        if unknown.max() > 1:
            return LogicResult("untested", "The observables' ideal values are out of reach.")
        return LogicResult("cleared", "The circuit's ideal values are the expected ones.")
    worst = int(np.argmax(gaps - unknown))
    summary = (
        f"Without any noise, the circuit gives {terms.labels[worst]} the value "
        f"{round(ideal[worst], 4):g}, where {wanted[worst]:.4g} is expected."
    )
    causes = [slip.cause for slip in slips if compare(slip.codes)[1].sum(axis=0).max() <= 1]
    qubits = np.flatnonzero(terms.codes[terms.weights[worst] != 0].any(axis=0)).tolist()
    return mismatch(summary, "", qubits[:8], None, causes[:1])
