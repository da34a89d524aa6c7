"""Markdown tables of results."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from qverdict.reports.wording import printable
from qverdict.training.evaluation.scoring import METHODS, Tally

_TALLY_COLUMNS = ("Cases", "Method", "Right", "Wrong", "Uncertain", "False bugs", "Missed bugs")


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A table whose columns also line up as plain text."""
    cells = [[_escaped(str(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)


def tally_table(groups: Mapping[str, Mapping[str, Tally]]) -> str:
    """One row for each group of cases and method."""
    return table(
        _TALLY_COLUMNS,
        [
            (
                "" if place else f"{group} ({record.right.total})",
                METHODS.get(method, method),
                record.right,
                record.wrong,
                record.uncertain,
                *(
                    f"{part.count} of {part.total}"
                    for part in (record.false_bugs, record.missed_bugs)
                ),
            )
            for group, records in groups.items()
            for place, (method, record) in enumerate(records.items())
        ],
    )


def _escaped(text: str) -> str:
    """Folder names reach the cells, and must not start a column, a tag or a link."""
    return printable(text).translate({ord(mark): f"\\{mark}" for mark in "\\|<[`"})
