"""Users' text made safe to print, and rows set in columns."""

from collections.abc import Sequence


def printable(text: object) -> str:
    """`text` on one line, with control characters spelled out so that no terminal obeys them."""
    if (line := str(text)).isprintable():
        return line
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)


def shorten(text: str, length: int) -> str:
    """`text` with its middle left out, if it is longer than `length`."""
    if len(text) <= length:
        return text
    head = (length - 3) // 2
    return f"{text[:head]}...{text[head + 3 - length :]}"


def align(rows: Sequence[Sequence[str]]) -> list[str]:
    """Rows of cells as lines, in columns."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
