"""One-line mistakes, marked in the templates where a programmer could make them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import TypeVar

Value = TypeVar("Value")

# The mistake being made, and the mistakes on offer at each line that has run.
_WRITING: ContextVar[tuple[str, dict[tuple[str, ...], None]]] = ContextVar("writing")


def slip(right: Value, /, **wrong: Value) -> Value:
    """What the line should say or, while one of the named mistakes is being made, what it says."""
    chosen, offered = _WRITING.get(("", {}))
    offered[tuple(wrong)] = None
    return wrong.get(chosen, right)


def turn(angle: float, name: str) -> float:
    """An angle, which may be given in another convention."""
    wrong = {"doubled": 2 * angle, "halved": angle / 2, "negated": -angle}
    wrong |= {"in_degrees": math.degrees(angle), "times_pi": math.pi * angle}
    return slip(angle, **{f"{name}_{how}": value for how, value in wrong.items()})


def each(items: Sequence[Value], name: str) -> Sequence[Value]:
    """A loop's items. Its range may be off by one, or its body missing or outside it."""
    wrong = {"stops_short": items[:-1], "starts_at_one": items[1:], "left_out": items[:0]}
    wrong |= {"dedented": items[-1:], "steps_by_two": items[::2], "backwards": items[::-1]}
    return slip(items, **{f"{name}_{how}": value for how, value in wrong.items()})


def written(program: Callable[[], Value], mistake: str = "") -> tuple[Value, list[tuple[str, ...]]]:
    """What a program builds with one mistake or none, and the mistakes that its lines offer."""
    token = _WRITING.set((mistake, {}))
    try:
        return program(), list(_WRITING.get()[1])
    finally:
        _WRITING.reset(token)
