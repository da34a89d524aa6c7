"""Products of one-qubit matrices acting on a table of `2**n` numbers."""

import numpy as np

from qverdict.advantage.kernels import kernel
from qverdict.arrays import Floats

HADAMARD = np.array([[1.0, 1.0], [1.0, -1.0]]) / np.sqrt(2)


def by_mask(qubits: int, mask: int, inside: Floats, outside: Floats) -> Floats:
    """One array for each qubit: `inside` where `mask` has a 1, and `outside` elsewhere."""
    return np.array([inside if mask >> qubit & 1 else outside for qubit in range(qubits)])


def product_table(factors: Floats) -> Floats:
    """`table[x]` = the product over qubits `k` of `factors[k, bit k of x]`."""
    table = np.ones(1, dtype=factors.dtype)
    for factor in factors:
        table = np.outer(factor, table).ravel()
    return table


def transform(values: Floats, matrices: Floats) -> Floats:
    """`values` after the 2 x 2 `matrices[k]` has acted on each qubit `k`."""
    result: Floats = butterflies(
        values.copy(), np.empty_like(values), matrices.astype(values.dtype)
    )
    return result


@kernel(fastmath=True)
def butterflies(values: Floats, spare: Floats, matrices: Floats) -> Floats:
    """`transform` for compiled callers. Overwrites both arrays and returns one of them.

    Each pass acts on the lowest bit and moves it to the top, so that every pass runs over memory in
    the same order and vectorises; after `n` passes the bits are back in place.
    """
    half = len(values) // 2
    for matrix in matrices:
        a, b, c, d = matrix[0, 0], matrix[0, 1], matrix[1, 0], matrix[1, 1]
        low, high = spare[:half], spare[half:]
        for pair in range(half):
            zero, one = values[2 * pair], values[2 * pair + 1]
            low[pair] = a * zero + b * one
            high[pair] = c * zero + d * one
        values, spare = spare, values
    return values
