"""Index arithmetic on vectors of `2**width` entries, whose bit `k` belongs to axis `k`."""

from functools import lru_cache

import numpy as np

from qverdict.arrays import Array, Ints


@lru_cache(maxsize=512)
def gather_index(axes: tuple[int, ...], width: int) -> Ints:
    """Indices with shape `(rest, 2**len(axes))`, whose columns run over the values of `axes`."""
    front = [width - 1 - axis for axis in range(width - 1, -1, -1) if axis not in axes]
    order = front + [width - 1 - axis for axis in reversed(axes)]
    grid = np.arange(2**width).reshape((2,) * width)
    return grid.transpose(order).reshape(-1, 2 ** len(axes))


@lru_cache(maxsize=4096)
def _embedding(axes: tuple[int, ...], width: int) -> Ints:
    index, size = gather_index(axes, width), 2 ** len(axes)
    entries = np.full((2**width, 2**width), size * size, dtype=np.int16)
    entries[index[:, :, None], index[:, None, :]] = np.arange(size * size).reshape(size, size)
    return entries


def embed(matrix: Array, axes: tuple[int, ...], width: int) -> Array:
    """A matrix on `axes`, as a matrix on all of a few axes."""
    padded = np.zeros(matrix.size + 1, dtype=matrix.dtype)
    padded[:-1] = matrix.ravel()
    return padded.take(_embedding(axes, width))


def apply(matrix: Array, axes: tuple[int, ...], vector: Array) -> Array:
    """A matrix on `axes`, applied to one vector."""
    index = gather_index(axes, len(vector).bit_length() - 1)
    result = np.empty_like(vector)
    result[index] = vector[index] @ matrix.T
    return result


@lru_cache(maxsize=16)
def _hadamard(width: int) -> Array:
    index = np.arange(2**width)
    return 1.0 - 2.0 * (np.bitwise_count(index[:, None] & index) & 1).astype(np.float32)


def parities(values: Array) -> Array:
    """The Walsh-Hadamard transform of the last axis: entry `S` is the mean of `Z_S`.

    Applying it twice multiplies by the length of that axis.
    """
    width = values.shape[-1].bit_length() - 1
    done, result = 0, values
    while done < width:
        step = min(6, width - done)
        if done == 0:
            result = result.reshape(-1, 2**step) @ _hadamard(step)
        else:
            result = _hadamard(step) @ result.reshape(-1, 2**step, 2**done)
        done += step
    return result.reshape(values.shape)
