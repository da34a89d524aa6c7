"""Files of counts."""

from typing import Any

from qverdict.files import read_json


def read_counts_file(path: Any, circuit: Any) -> Any:
    """The counts in a file."""
    return read_json(path)
