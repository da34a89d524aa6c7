"""From parities to the probabilities that a faulty readout reports."""

from __future__ import annotations

from functools import cache

import numpy as np

from qverdict.arrays import Array, Floats

_GROUP = 5  # Bits transformed by one matrix product.


class Readout:
    """The inverse Walsh-Hadamard transform followed by each bit's confusion matrix.

    Args:
        misreads: Shape `(bits, 2)`: the chances to misread a 0 and a 1.
    """

    def __init__(self, misreads: Floats, dtype: type = np.float64) -> None:
        self._misreads = misreads
        up, down = misreads.T
        tilt, contrast = down - up, 1 - up - down
        # Indexed by bit, parity digit and outcome digit.
        singles = np.array([[1 + tilt, 1 - tilt], [contrast, -contrast]]).transpose(2, 0, 1) / 2
        self._factors = []
        for start in range(0, len(misreads), _GROUP):
            factor = singles[start]
            for single in singles[start + 1 : start + _GROUP]:
                product = single[:, None, :, None] * factor[None, :, None, :]
                factor = product.reshape(2 * len(factor), -1)
            self._factors.append(factor.astype(dtype, copy=False))

    def __call__(self, values: Array) -> Floats:
        """Probabilities from the parities along the last axis."""
        first = self._factors[0]
        result, done = values.reshape(-1, len(first)) @ first, len(first)
        for factor in self._factors[1:]:
            result = factor.T @ result.reshape(-1, len(factor), done)
            done *= len(factor)
        return np.asarray(result.reshape(values.shape))

    def slopes(self, reported: Floats) -> Floats:
        """How `reported` changes with each bit's chance to misread a 0, and a 1.

        The shape is `(2, ..., bits, outcomes)`.
        """
        zeros, ones, signs = _halves(len(self._misreads))
        up, down = self._misreads.T[:, :, None]
        total = reported[..., zeros] + reported[..., ones]
        truly_one = (reported[..., ones] - up * total) / (1 - up - down + 1e-30)
        return np.array([signs * (total - truly_one), -signs * truly_one])


@cache
def _halves(width: int) -> tuple[Array, Array, Array]:
    index, bits = np.arange(2**width), 1 << np.arange(width)[:, None]
    return index & ~bits, index | bits, np.where(index & bits, 1.0, -1.0)
