"""A run folder: `circuit.qasm` and `counts.json`, and what else is known of the run."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

from qiskit import QuantumCircuit

from qverdict.devices.load import device_named_in_file, load_calibration
from qverdict.errors import InputError
from qverdict.files import read_json, reading
from qverdict.inputs.circuits import load_circuit
from qverdict.inputs.counts import load_counts
from qverdict.inputs.model import Counts, ExpectedCircuit, Run
from qverdict.inputs.outcomes import Registers, tally
from qverdict.inputs.sources import folder_parts
from qverdict.inputs.sweeps import with_options


def read_folder(folder: Path) -> Run:
    """The run in a folder."""
    parts = folder_parts(folder)
    if missing := [n for n in ("circuit.qasm", "counts.json") if n.split(".")[0] not in parts]:
        raise InputError(f"it holds no job file, and a run folder needs {' and '.join(missing)}")
    backend, listed, run = None, None, Run(None, None, name=folder.resolve().name)
    if "run" in parts:
        with reading(parts["run"]):
            facts = read_json(parts["run"])
            backend, listed = facts.get("backend"), facts.get("registers")
            flags = {k: facts[k] for k in ("twirled", "decoupled") if type(facts.get(k)) is bool}
            run = replace(with_options(run, facts.get("options")), **flags)
    circuit = load_circuit(parts["circuit"])
    expected = ExpectedCircuit(load_circuit(parts["intended"])) if "intended" in parts else None
    if "calibration" in parts:
        device: Any = load_calibration(parts["calibration"], backend and str(backend))
    else:
        device = device_named_in_file(backend)
    counts = (
        _counts_over(listed, parts, circuit, device)
        if listed
        else load_counts(parts["counts"], circuit, device)
    )
    return replace(run, circuit=circuit, counts=counts, expected=expected, device=device)


def _counts_over(
    listed: Any, parts: dict[str, Path], circuit: QuantumCircuit, device: Any
) -> Counts:
    """Counts whose keys cover the listed registers, the first of them rightmost."""
    registers = Registers(circuit)
    with reading(parts["run"]):
        pairs = listed.items() if isinstance(listed, dict) else listed
        sizes = dict((each, None) if isinstance(each, str) else each for each in pairs)
        clbits = registers.of_names(list(sizes))
        for name, size in sizes.items():
            if size is not None and int(size) != len(registers.named[name]):
                raise InputError(
                    f"register {name} has {size} bits, but the circuit has {registers}"
                )
    if clbits == registers.everything:
        return load_counts(parts["counts"], circuit, device)
    view = QuantumCircuit(1, len(clbits))
    view.measure(0, view.clbits)
    counts = load_counts(parts["counts"], view)
    return tally(counts.bits, clbits, counts.weights)
