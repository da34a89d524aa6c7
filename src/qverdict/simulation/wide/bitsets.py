"""Sets of bits as Python integers, and linear algebra on them modulo 2."""

from collections.abc import Iterable, Sequence

import numpy as np

from qverdict.arrays import Array, Bits


def members(mask: int) -> list[int]:
    """The positions of the set bits, ascending."""
    found = []
    while mask:
        lowest = mask & -mask
        found.append(lowest.bit_length() - 1)
        mask ^= lowest
    return found


def mask_of(positions: Iterable[int]) -> int:
    """The set that has these positions."""
    return sum(1 << position for position in set(map(int, positions)))


def to_rows(masks: Sequence[int], width: int) -> Bits:
    """One row of `width` zeros and ones for each set."""
    size = width // 8 + 1
    packed = np.frombuffer(b"".join(mask.to_bytes(size, "little") for mask in masks), np.uint8)
    return np.unpackbits(packed.reshape(-1, size), axis=1, count=width, bitorder="little")


def to_masks(rows: Array) -> list[int]:
    """The inverse of `to_rows`."""
    packed = np.packbits(rows, axis=1, bitorder="little")
    return [int.from_bytes(row.tobytes(), "little") for row in packed]


def pack(rows: Array) -> Array:
    """Rows of zeros and ones as rows of 64-bit words."""
    packed = np.zeros((len(rows), -(-rows.shape[1] // 64) * 8), np.uint8)
    packed[:, : -(-rows.shape[1] // 8)] = np.packbits(rows, axis=1, bitorder="little")
    return packed.view(np.uint64)


def ones(words: Array) -> Array:
    """The number of set bits along the last axis."""
    counted: Array = np.bitwise_count(words).sum(axis=-1, dtype=np.int64)
    return counted


class Span:
    """The span of labelled vectors, which says how a vector is made of them.

    Attributes:
        relations: Sums of labels whose vectors add up to zero; a basis of all such sums.
    """

    def __init__(self, vectors: Iterable[int] = ()) -> None:
        """Start from vectors whose labels are the sets `{0}`, `{1}` and so on."""
        self._rows: dict[int, tuple[int, int]] = {}
        self._pivots = 0
        self.relations: list[int] = []
        for index, vector in enumerate(vectors):
            self.add(vector, 1 << index)

    def reduce(self, vector: int) -> tuple[int, int]:
        """The part of a vector outside the span, and the labels of the rest. Both are linear."""
        label = 0
        while shared := vector & self._pivots:
            row, row_label = self._rows[shared.bit_length()]
            vector ^= row
            label ^= row_label
        return vector, label

    def add(self, vector: int, label: int = 0) -> bool:
        """Include a vector, and say whether the span grew."""
        rest, used = self.reduce(vector)
        if rest:
            self._rows[rest.bit_length()] = rest, used ^ label
            self._pivots |= 1 << (rest.bit_length() - 1)
        else:
            self.relations.append(used ^ label)
        return bool(rest)
