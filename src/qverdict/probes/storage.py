"""Probes' results in each form that `diagnose` accepts, and the folder that holds them."""

from __future__ import annotations

import io
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from qiskit import QuantumCircuit, qasm3, qpy

from qverdict.errors import InputError
from qverdict.files import is_path, read_json, reading
from qverdict.inputs.counts import load_counts
from qverdict.inputs.runs import load_runs
from qverdict.probes.model import KINDS, Design, Probe, Result
from qverdict.storage import json_text, plain, require_absent, write_atomically

if TYPE_CHECKING:
    from qverdict.inputs.aliases import CountsLike, FileLike, ResultLike

FORMAT_VERSION = 1
MANIFEST = "probes.json"
_FORMS = "probes must be a folder from `qverdict probes plan`, or pairs of a Probe and its counts"


#: A folder, a mapping from probes to counts, pairs of the two, or probes with their results.
ProbesLike: TypeAlias = (
    "FileLike | Mapping[Probe, CountsLike] | Iterable[tuple[Probe, CountsLike]]"
    " | tuple[Sequence[Probe], ResultLike]"
)


def read_results(probes: Any, circuit: QuantumCircuit) -> tuple[list[Result], list[str]]:
    """Each probe's design and counts, and the names of those in a folder that have no counts yet.

    Args:
        probes: A folder; a mapping from probes to counts; pairs of the two; or one pair of a list
            of probes and their counts in that order, such as a Sampler's result.
        circuit: The circuit in question, whose classical bits the probes share.

    Raises:
        InputError: There are no results, or they do not fit the circuit.
    """
    pending: list[str] = []
    if is_path(probes):
        designs = read_manifest(folder := Path(probes))
        files = {name: counts_file(folder, name) for name in designs}
        pending = [name for name, file in files.items() if not file.exists()]
        found = [(name, designs[name], files[name]) for name in designs if name not in pending]
        if not found:
            raise InputError(f"{folder} has no results yet: save each probe's as NAME.counts.json")
    else:
        found = [(probe.name, probe.design, counts) for probe, counts in _pairs(probes)]
    results = []
    for name, design, source in found:
        with reading(f"probe {name}"):
            if max(design.clbits) >= circuit.num_clbits:
                raise InputError("it was planned for a circuit with other classical bits")
            results.append(Result(design, load_counts(source, circuit)))
    return results, pending


def _pairs(probes: Any) -> list[tuple[Probe, Any]]:
    if not isinstance(probes, Iterable):
        raise InputError(f"{_FORMS}, not {type(probes).__name__}")
    items: list[Any] = list(probes.items() if isinstance(probes, Mapping) else probes)
    plan = items[0] if len(items) == 2 and isinstance(items[0], list | tuple) else ()
    if plan and all(isinstance(probe, Probe) for probe in plan):
        try:
            items = list(zip(plan, items[1], strict=True))
        except (TypeError, ValueError) as error:
            raise InputError(f"{len(plan)} probes need as many results, in their order") from error
    paired = (
        isinstance(i, list | tuple) and len(i) == 2 and isinstance(i[0], Probe) for i in items
    )
    if not items or not all(paired):
        raise InputError(_FORMS)
    return items


def counts_file(folder: Path, name: str) -> Path:
    """Where a probe's counts are kept."""
    return folder / f"{name}.counts.json"


def write_probes(probes: Sequence[Probe], folder: Path, form: str = "qasm") -> None:
    """Write each circuit, as `qasm` or `qpy`, and last the list of them.

    Raises:
        InputError: The folder already holds a plan or results, or a circuit has no such form.
    """
    if (folder / MANIFEST).exists() or any(folder.glob("*.counts.json")):
        raise InputError(f"{folder} already holds probes: choose a new folder")
    files = {f"{probe.name}.{form}": _serialised(probe.circuit, form) for probe in probes}
    entries = [
        {key: getattr(probe, key) for key in ("name", "purpose", "shots", "layout")}
        | {"file": file, "design": plain(probe.design)}
        for probe, file in zip(probes, files, strict=True)
    ]
    require_absent(folder / file for file in files)
    for file, content in files.items():
        write_atomically(folder / file, content)
    document = {"format_version": FORMAT_VERSION, "probes": entries}
    write_atomically(folder / MANIFEST, json_text(document) + "\n")


def _serialised(circuit: QuantumCircuit, form: str) -> str | bytes:
    if form == "qpy":
        qpy.dump(circuit, buffer := io.BytesIO())
        return buffer.getvalue()
    try:
        return str(qasm3.dumps(circuit))
    except qasm3.QASM3ExporterError as error:
        raise InputError(f"the circuit has no OpenQASM form, so use QPY: {error}") from error


def read_manifest(folder: Path) -> dict[str, Design]:
    """The design of each probe in a folder, in the order of the plan.

    Raises:
        InputError: The folder holds no plan that can be read.
    """
    with reading(folder / MANIFEST):
        document = read_json(folder / MANIFEST)
        if (version := document["format_version"]) != FORMAT_VERSION:
            raise InputError(f"its format_version is {version!r}, not {FORMAT_VERSION}")
        designs = {}
        for entry in document["probes"]:
            name, fields = entry["name"], entry["design"]
            design = Design(**fields | {"clbits": tuple(map(int, fields["clbits"]))})
            if not (
                re.fullmatch(r"[\w-]+", name)
                and design.kind in KINDS
                and isinstance(design.site, str)
                and re.fullmatch("[XYZ]+", design.bases)
                and len(design.bases) == len(design.clbits)
                and 0 < design.coherent <= 1
            ):
                raise InputError("an entry is not one that `qverdict probes plan` writes")
            designs[name] = design
        return designs


def collect(folder: Path, jobs: Sequence[Path]) -> int:
    """Save the runs in job files as the probes' counts, in order, and say how many there were.

    Raises:
        InputError: There are not as many runs as probes, or some counts are already there.
    """
    names = list(read_manifest(folder))
    runs = [run for job in jobs for run in load_runs(job)]
    if len(runs) != len(names):
        raise InputError(f"there are {len(names)} probes, but the files hold {len(runs)} run(s)")
    texts = {}
    for name, run in zip(names, runs, strict=True):
        if run.counts is None:
            raise InputError(f"{run.name} has no counts: {run.error or 'it ran on an Estimator'}")
        if (file := counts_file(folder, name)).exists():
            raise InputError(f"{file} already exists: remove it to replace it")
        counts = load_counts(run.counts, run.circuit)
        tallies: dict[str, int] = {}
        for row, shots in zip(counts.bits.tolist(), counts.weights.tolist(), strict=True):
            key = "".join(map(str, reversed(row)))
            tallies[key] = tallies.get(key, 0) + shots
        texts[file] = json_text(tallies) + "\n"
    for file, text in texts.items():
        write_atomically(file, text)
    return len(texts)
