"""Storing results: strict JSON, and files that are never halved and replace only our own."""

import hashlib
import json
import math
import os
import re
import shutil
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, Literal, Protocol

from qverdict.errors import InputError

FORMAT_VERSION = 1
# Text to put in a circuit's file. `write_output` turns its zeros into a digest of the file, so
# that a circuit which its user has since worked on is no longer taken for ours.
SEAL = "repaired by qverdict " + "0" * 16
PLOT_METADATA = {"Creator": "qverdict plot"}

Kind = Literal["report", "table", "result", "evaluation", "plot", "repair", "device"]
# How a file of each kind is known, from its first and last `_GLANCE` bytes.
_MARKS: dict[Kind, bytes] = {
    "report": rb"\A<!doctype html>(?s:.*) qverdict</title>",
    "table": rb"\Aname,verdict,p_noise,logic_checked,[\w,]*,format_version\r*\n",
    "result": rb'\A\{"format_version": \d+, ("name": ".*?", "verdict"|"status"): .*\s*\Z',
    "evaluation": rb'\A\{"format_version": \d+, "qverdict": ',
    "device": rb'\A\{"format_version": \d+, "device": ',
    "plot": rb"[\0(>]qverdict plot",
    "repair": rb"repaired by qverdict [0-9a-f]{16}",
}
_GLANCE = 2**16


class _Result(Protocol):
    def to_dict(self) -> dict[str, Any]: ...
    def to_html(self) -> str: ...


def save_result(result: _Result, path: Path) -> None:
    """Write a result's report, or its JSON if the name ends in `.json`."""
    if path.suffix.lower() == ".json":
        write_output(path, json_text(result.to_dict()) + "\n", "result")
    else:
        write_output(path, result.to_html(), "report")


def write_output(path: Path, content: str | bytes, kind: Kind) -> None:
    """Write to a path that the user chose, if `require_replaceable` allows it."""
    require_replaceable(path, kind)
    data = content.encode() if isinstance(content, str) else content
    write_atomically(path, _sealed(data) if kind == "repair" else data)


def require_replaceable(path: Path, kind: Kind) -> None:
    """Refuse a path that holds anything but an earlier output of this kind.

    Raises:
        InputError: It is a folder, or a file that is read-only or not ours.
    """
    file = path.expanduser()
    if file.is_dir():
        raise InputError(f"{path} is a folder, but a file name is needed")
    if is_stream(file) or not file.exists() or not file.stat().st_size:
        return
    if not is_own(file, kind):
        raise InputError(
            f"writing {path} would replace a file that is not qverdict's own {kind}. Choose "
            "another name, or remove it"
        )
    if not os.access(file, os.W_OK):
        raise InputError(f"writing {path} would replace a read-only file")


def require_absent(paths: Iterable[Path]) -> None:
    """Refuse to start a set of files in a folder that already has one of their names."""
    for path in paths:
        if os.path.lexists(path.expanduser()):
            raise InputError(f"writing {path} would replace another file. Choose a new folder")


def is_own(path: Path, kind: Kind) -> bool:
    """Whether a file is one of this kind that qverdict wrote."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        ends = file.read(_GLANCE)
        file.seek(max(path.stat().st_size - _GLANCE, len(ends)))
        found = re.search(_MARKS[kind], ends + file.read())
    if not found or kind != "repair":
        return bool(found)
    data = path.read_bytes()
    return _sealed(data.replace(found[0], SEAL.encode())) == data


def _sealed(data: bytes) -> bytes:
    digest = hashlib.sha256(data).hexdigest()[:16]
    return data.replace(SEAL.encode(), (SEAL[:-16] + digest).encode())


def is_stream(path: Path) -> bool:
    """Whether a path is a pipe, a device or standard output: to be added to, and not replaced."""
    return _is_stdout(path) or (path.exists() and not path.is_file() and not path.is_dir())


def _is_stdout(path: Path) -> bool:
    with suppress(OSError):
        return os.path.samestat(path.stat(), os.fstat(1))
    return False


def write_atomically(path: Path, content: str | bytes) -> None:
    """Replace `path` with `content` in one step, or leave it as it was.

    A link is followed, and a file that is replaced keeps its permissions.
    """
    data = content.encode() if isinstance(content, str) else content
    if is_stream(path := path.expanduser()):
        sys.stdout.flush()
        with os.fdopen(os.dup(1), "wb") if _is_stdout(path) else path.open("wb") as stream:
            stream.write(data)
        return
    target = path.resolve()
    draft = target.with_name(f".{os.urandom(8).hex()}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error  # Not the draft's name.


def plain(value: Any) -> Any:
    """Dataclasses, tuples and NumPy values as JSON's types, with `None` for NaN and infinity.

    A field that takes no part in comparisons, such as a circuit, is left out.
    """
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, str):
        return str(value)
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if is_dataclass(value):
        kept = (each.name for each in fields(value) if each.compare)
        return {name: plain(getattr(value, name)) for name in kept}
    return plain(value.tolist()) if hasattr(value, "tolist") else value


def json_text(value: Any) -> str:
    """One line of strict JSON."""
    return json.dumps(plain(value), allow_nan=False)
