"""An experiment's counts, matched to its circuits."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from qiskit import QuantumCircuit

from qverdict.advantage.experiment.key import AnswerKey
from qverdict.errors import InputError
from qverdict.files import brief, is_path, reading
from qverdict.inputs.count_files import read_counts_file
from qverdict.inputs.counts import load_counts
from qverdict.inputs.ibm_results import is_ibm_result, pub_fields, pub_results
from qverdict.inputs.model import Counts


def load_outcomes(source: Any, key: AnswerKey) -> list[Counts]:
    """Counts in the order of the key's circuits: of all of them, or only of the coherent ones."""
    names, qubits, coherent = key.names, key.family.qubits, len(key.functions)
    entries = _from_file(Path(source), names) if is_path(source) else source
    with reading(source if is_path(source) else "counts"):
        if isinstance(entries, Mapping):
            known = set(names)
            if unknown := [name for name in entries if name not in known]:
                raise InputError(
                    f"the experiment has no circuit {brief(unknown[0])}. Give a list of counts in "
                    f"the circuits' order, or counts under names such as {names[0]}"
                )
            wanted = names if entries.keys() - set(names[:coherent]) else names[:coherent]
            if missing := [name for name in wanted if name not in entries]:
                raise InputError(f"the counts of {missing[0]} are missing")
            entries = [entries[name] for name in wanted]
        entries = list(entries.get_counts() if hasattr(entries, "get_counts") else entries)
        if len(entries) not in (coherent, len(names)):
            raise InputError(
                f"there are counts of {len(entries)} circuits, but the experiment has "
                f"{len(names)}, of which the first {coherent} are coherent"
            )
        measured = QuantumCircuit(qubits, qubits)
        measured.measure(range(qubits), range(qubits))
        outcomes = []
        for name, entry in zip(names, entries, strict=False):
            with reading(name):
                outcomes.append(counts := load_counts(entry, measured))
                if len(counts.clbits) != qubits:
                    raise InputError(f"outcomes have {len(counts.clbits)} bits, not {qubits}")
        return outcomes


def _from_file(path: Path, names: list[str]) -> Any:
    if path.suffix.lower() != ".zip" and not path.is_dir():
        with reading(path):
            stored = read_counts_file(path)
            if isinstance(stored, dict) and is_ibm_result(stored):
                return [pub_fields(pub) for pub in pub_results(stored)]
        if not isinstance(stored, dict) or not stored.keys().isdisjoint(names):
            return stored
    from qverdict.inputs.runs import load_runs

    runs = load_runs(path)
    for run, name in zip(runs, names, strict=False):
        if run.counts is None:
            raise InputError(f"{path}: {run.name}: {run.error or 'it has no counts'}")
        if (found := getattr(run.circuit, "name", name)) in names and found != name:
            raise InputError(f"{path}: it has {found} in the place of {name}")
    return [run.counts for run in runs]
