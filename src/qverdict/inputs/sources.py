"""Finding runs among files, by names and a glance at their content."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

_PARTS = {
    "circuit": (".qasm", ".qpy"),
    "counts": (".json", ".csv"),
    "intended": (".qasm", ".qpy"),
    "calibration": (".json", ".csv"),
    "run": (".json",),
}
# A browser adds " (1)" to a second download.
_PAIRED = re.compile(r"(.*[-_]|)(info|result)( ?\([0-9]+\))?\.json", re.IGNORECASE)
_JOB_KEYS = re.compile(
    rb'"(pubs|pub_results|quantum_program|measuredQubits|taskMetadata|raw_data|qasm)\\?"\s*:'
)
_GLANCE = 2**16
_Path = str | os.PathLike[str]


def folder_parts(folder: Path) -> dict[str, Path]:
    """The files of a run that a folder holds, by their names without a suffix."""
    files = {file.name.lower(): file for file in folder.iterdir()}
    return {
        part: files[part + suffix]
        for part, suffixes in _PARTS.items()
        for suffix in reversed(suffixes)
        if part + suffix in files
    }


def pair_names(name: str) -> tuple[str, str, str] | None:
    """For a file of an IBM pair: the job's name, and those of its info and result files."""
    if not (found := _PAIRED.fullmatch(name)):
        return None
    start, end = found.span(2)
    case = str.upper if found[2].isupper() else str.title if found[2].istitle() else str.lower
    info, result = (name[:start] + case(word) + name[end:] for word in ("info", "result"))
    return found[1].rstrip("-_") or "job", info, result


def is_run_source(path: _Path) -> bool:
    """Whether a path is for `load_runs`, rather than a circuit or plain counts."""
    path = Path(path).expanduser()
    if os.path.isdir(path) or path.suffix.lower() == ".zip" or pair_names(path.name):  # noqa: PTH112
        return True
    return _JOB_KEYS.search(_glance(path)) is not None


def find_runs(paths: _Path | Iterable[_Path]) -> list[Path]:
    """The sources that `load_runs` should be given, in order and once each.

    A folder that is not itself a run stands for the runs and job files below it. An IBM pair
    counts once. A path that holds nothing stays in the list, so that loading it says why.
    """
    found: dict[str, Path] = {}
    for given in map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths):
        path = given.expanduser()
        for source in list(_below(path)) or [path]:
            names = pair_names(source.name)
            key = source.parent / names[1].lower() if names else source
            found.setdefault(os.path.realpath(key), source)
    return list(found.values())


def _below(folder: Path) -> Iterator[Path]:
    try:
        parts, entries = folder_parts(folder), sorted(folder.iterdir())
    except OSError:
        return
    if "circuit" in parts and "counts" in parts:
        yield folder
        return
    sources: list[Path] = []
    seen = {os.path.realpath(each) for each in (folder, *folder.parents)}
    for entry in entries:
        if entry.name.startswith((".", "__")) or entry in parts.values():
            continue
        if entry.is_dir():
            sources += () if os.path.realpath(entry) in seen else _below(entry)
        elif _is_data(entry) and (is_run_source(entry) or _is_damaged(entry)):
            sources.append(entry)
    # Half a run is reported, not passed over.
    yield from sources or [folder] * bool(parts.keys() & {"circuit", "counts"})


def _is_data(file: Path) -> bool:
    return file.suffix.lower() in (".json", ".zip")


def _is_damaged(file: Path) -> bool:
    """Whether a JSON file is visibly incomplete, and so may have been a run."""
    ends = _glance(file).strip(b" \t\r\n\xef\xbb\xbf\xff\xfe")
    return ends[:1] + ends[-1:] not in (b"{}", b"[]", b'""')


def _glance(file: Path) -> bytes:
    """The start and end of a regular file, without the zero bytes of UTF-16."""
    try:
        if not file.is_file():
            return b""
        with file.open("rb") as stream:
            start = stream.read(_GLANCE)
            stream.seek(max(file.stat().st_size - _GLANCE, len(start)))
            return (start + stream.read(_GLANCE)).replace(b"\0", b"")
    except OSError:
        return b""
