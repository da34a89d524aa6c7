"""Reading users' files within limits, with errors that name the file."""

from __future__ import annotations

import csv
import io
import json
import os
import re
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeGuard

from qverdict.errors import InputError

MAX_FILE_BYTES = 256 * 2**20


def is_path(source: object) -> TypeGuard[str | os.PathLike[str]]:
    """Whether a value could name a file."""
    return isinstance(source, str | os.PathLike)


def is_file(source: str | os.PathLike[str]) -> bool:
    """Whether the file exists. Text too long or odd to be a path is simply not one."""
    return os.path.isfile(os.path.expanduser(source))  # noqa: PTH111, PTH113


def brief(value: object) -> str:
    """A value quoted for a message, cut to one short line."""
    text = repr(value[:80] if isinstance(value, str) else value)
    return text if len(text) <= 70 else f"{text[:67]}..."


@contextmanager
def reading(what: object) -> Iterator[None]:
    """Start each error with what was being read, and treat a malformed document as bad input."""
    try:
        yield
    except InputError as error:
        inside = str(error).startswith(f"{what}{os.sep}")
        raise InputError(str(error) if inside else f"{what}: {error}") from error
    except OSError as error:
        raise InputError(f"{what}: {error.strerror or error}") from error
    except RecursionError as error:
        raise InputError(f"{what}: it is nested too deeply") from error
    except KeyError as error:
        raise InputError(f"{what}: the entry {brief(error.args[0])} is missing") from error
    except (ArithmeticError, AttributeError, IndexError, TypeError, ValueError) as error:
        raise InputError(f"{what}: it is malformed ({str(error)[:200]})") from error


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    """The content of a file or pipe that is neither empty nor past `MAX_FILE_BYTES`."""
    with Path(path).expanduser().open("rb") as stream:
        size = os.fstat(stream.fileno()).st_size
        data = b"" if size > MAX_FILE_BYTES else stream.read((size or MAX_FILE_BYTES) + 1)
    check_size(max(size, len(data)))
    if not data or data.isspace():
        raise InputError("the file is empty")
    return data


def check_size(size: int) -> None:
    """Refuse a file, or what it decompresses to, past `MAX_FILE_BYTES`."""
    if size > MAX_FILE_BYTES:
        raise InputError(f"its content is over the limit of {MAX_FILE_BYTES // 2**20} MB")


def decode(data: bytes) -> str:
    """UTF-8, -16 or -32 as text. Other bytes can only be in labels, so they are replaced."""
    return data.decode(json.detect_encoding(data), errors="replace")


def parse_json(text: str, pairs: Callable[[list[tuple[str, Any]]], Any] | None = None) -> Any:
    """A JSON document, or the one that it holds as a string, as Braket's are often saved."""
    try:
        value = json.loads(text, object_pairs_hook=pairs)
        if isinstance(value, str) and value.lstrip().startswith("{"):
            return json.loads(value, object_pairs_hook=pairs)
    except json.JSONDecodeError as error:
        raise InputError(f"it is not valid JSON, or is cut short ({error})") from error
    return value


def read_json(path: str | os.PathLike[str]) -> Any:
    """The JSON document in a file."""
    return parse_json(decode(read_bytes(path)))


def looks_like_json(text: str) -> bool:
    """Whether text starts as a JSON object or array does, or as a string that holds an object."""
    return re.match(r'\s*(\[|"?\{)', text) is not None


def table_rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """The line number and trimmed cells of each row that is not blank."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"line {reader.line_num} is not a row of a table ({error})") from error


def tables(text: str) -> Iterator[list[tuple[int, list[str]]]]:
    """The rows of a table under each separator that it may have, the most used first."""
    text = unicodedata.normalize("NFKC", text)
    sample = text[:100_000].splitlines()
    lines = {separator: sum(separator in line for line in sample) for separator in "\t;,|"}
    for separator in sorted(lines, key=lines.__getitem__, reverse=True):
        if lines[separator]:
            yield list(table_rows(text, separator))
