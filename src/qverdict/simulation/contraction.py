"""Applying a sequence of small matrices to a large tensor, holding as few axes as possible."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from qverdict.arrays import Array

MAX_ENTRIES = 2**27


class TooLargeError(MemoryError):
    """An exact simulation would need too much memory or work."""


@dataclass(slots=True)
class Step:
    """A matrix on some wires, the first of them least significant.

    With `controls`, it is a stack of matrices: one for each value of those two-level wires.
    """

    matrix: Array
    wires: tuple[int, ...]
    controls: tuple[int, ...] = ()


def contract(
    steps: Sequence[Step],
    starts: Mapping[int, Array],
    ends: Mapping[int, Array],
    outputs: Sequence[int],
    dtype: type,
) -> Array:
    """Run the steps, creating each wire at its first step and closing it at its last.

    Args:
        steps: The matrices, in order. The first step on a wire acts on it, rather than reading it
            as a control.
        starts: Each wire's initial vector.
        ends: For each wire that is closed, the matrix that closes it: one row to discard it.
        outputs: The wires that remain, the first of them least significant in the result.
        dtype: The precision to work in.

    Raises:
        TooLargeError: The tensor would grow past `MAX_ENTRIES`.
    """
    if len(starts) > 6:
        steps = _narrow_order(steps)
    last = {wire: index for index, step in enumerate(steps) for wire in step.wires + step.controls}
    _check_size(steps, starts, ends, last)
    tensor: Array = np.ones((), dtype=dtype)
    live: list[int] = []
    for index, step in enumerate(steps):
        wires, controls = step.wires[::-1], step.controls[::-1]
        matrix, held = step.matrix, [wire for wire in wires if wire in live]
        sizes = [len(starts[wire]) for wire in wires]
        if len(held) < len(wires):
            factors = [np.eye(len(starts[w])) if w in live else starts[w][:, None] for w in wires]
            matrix = matrix @ _kron(factors)
        if any(last[wire] == index and wire in ends for wire in wires):
            factors = [
                ends[wire] if last[wire] == index and wire in ends else np.eye(size)
                for wire, size in zip(wires, sizes, strict=True)
            ]
            matrix, sizes = _kron(factors) @ matrix, [len(factor) for factor in factors]
        # Recently used axes stay in front, so the copy moves long contiguous stretches.
        rest = [wire for wire in live if wire not in wires and wire not in controls]
        moved = tensor.transpose([live.index(wire) for wire in (*controls, *held, *rest)])
        shape = [2] * len(controls) + sizes + list(moved.shape[len(controls) + len(held) :])
        flat = moved.reshape(2 ** len(controls), matrix.shape[-1], -1)
        tensor, live = (matrix.astype(dtype) @ flat).reshape(shape), [*controls, *wires, *rest]
        for wire in controls:
            if last[wire] == index and wire in ends:
                tensor = tensor.sum(axis=live.index(wire), keepdims=True)
        if 1 in tensor.shape:
            live = [wire for wire, size in zip(live, tensor.shape, strict=True) if size > 1]
            tensor = tensor.squeeze()
    return tensor.transpose([live.index(wire) for wire in reversed(outputs)]).reshape(-1)


def _kron(factors: Sequence[Array]) -> Array:
    product = factors[0]
    for factor in factors[1:]:
        block = product[:, None, :, None] * factor[None, :, None, :]
        product = block.reshape(len(product) * len(factor), -1)
    return product


def _check_size(
    steps: Sequence[Step],
    starts: Mapping[int, Array],
    ends: Mapping[int, Array],
    last: Mapping[int, int],
) -> None:
    if math.prod(map(len, starts.values())) <= MAX_ENTRIES:
        return
    sizes: dict[int, int] = {}
    for index, step in enumerate(steps):
        for wire in step.wires + step.controls:
            closed = last[wire] == index and wire in ends
            sizes[wire] = len(ends[wire] if closed else starts[wire])
        if math.prod(sizes.values()) > MAX_ENTRIES:
            raise TooLargeError(f"an exact simulation would hold over {MAX_ENTRIES:,} numbers")


def _narrow_order(steps: Sequence[Step]) -> list[Step]:
    """Finish one wire after another, each time the one that needs the fewest new wires."""
    pasts: dict[int, tuple[int, int]] = {}  # Bit sets of the steps and wires in a wire's past.
    for index, step in enumerate(steps):
        touched = step.wires + step.controls
        before, involved = 1 << index, 0
        for wire in touched:
            earlier = pasts.get(wire, (0, 1 << wire))
            before, involved = before | earlier[0], involved | earlier[1]
        pasts.update(dict.fromkeys(touched, (before, involved)))
    order: list[Step] = []
    done = opened = 0
    while pasts:
        wire = min(
            pasts, key=lambda w: ((pasts[w][1] & ~opened).bit_count(), pasts[w][0].bit_count())
        )
        before, involved = pasts.pop(wire)
        fresh = bin(before & ~done)[:1:-1]
        order.extend(step for step, bit in zip(steps, fresh, strict=False) if bit == "1")
        done, opened = done | before, opened | involved
    return order
