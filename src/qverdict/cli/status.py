"""Exit statuses."""

from __future__ import annotations

from collections.abc import Iterable
from enum import IntEnum
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from qverdict.results import Diagnosis, Failure


class Status(IntEnum):
    """What the command's exit status means. Of several runs, the one listed first counts."""

    INTERNAL_ERROR = 4
    UNUSABLE_INPUT = 2
    SOFTWARE_BUG = 1
    UNCERTAIN = 3
    HARDWARE_NOISE = 0
    # As a shell reports SIGINT, SIGPIPE and SIGTERM.
    INTERRUPTED = 130
    CLOSED_PIPE = 141
    TERMINATED = 143


def exit_status(results: Iterable[Diagnosis | Failure]) -> Status:
    """The status for one or more runs."""
    return min(map(_status, results), key=list(Status).index)


def _status(result: Diagnosis | Failure) -> Status:
    if result.verdict is not None:
        return Status[result.verdict]
    return Status.INTERNAL_ERROR if result.internal else Status.UNUSABLE_INPUT
