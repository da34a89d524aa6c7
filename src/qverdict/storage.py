"""Storing results: strict JSON, and files that an interruption or a full disk never halves."""

import json
import math
import os
import shutil
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any


def write_atomically(path: Path, content: str | bytes) -> None:
    """Replace `path` with `content` in one step, or leave it as it was.

    A link is followed, and a file that is replaced keeps its permissions.
    """
    data = content.encode() if isinstance(content, str) else content
    if path.exists() and not path.is_file():
        path.write_bytes(data)  # A pipe or device, such as /dev/stdout, must not be replaced.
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
