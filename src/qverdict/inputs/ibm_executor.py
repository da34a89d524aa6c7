"""IBM's Executor jobs, which its Sampler and Estimator submit from qiskit-ibm-runtime 0.52.

A twirled item holds a template circuit and a samplex, which draws the template's angles. With every
random draw replaced by the identity, those angles give the circuit that the user wrote.
"""

from __future__ import annotations

import base64
import copy
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from qiskit.quantum_info import PauliLindbladMap

from qverdict.arrays import Array
from qverdict.errors import InputError
from qverdict.inputs.binary import inflate, parse_qpy, parse_qpy_circuits
from qverdict.inputs.ibm_results import executor_shots, pub_fields, pub_results, with_tensors
from qverdict.inputs.model import Run
from qverdict.inputs.parameters import remember
from qverdict.inputs.parts import gather, pub_names
from qverdict.inputs.qasm import parse_qasm
from qverdict.inputs.qasm.blocks import filled
from qverdict.inputs.qasm.declarations import on_physical_qubits
from qverdict.inputs.sweeps import sweep_runs, was_mitigated, with_options

_VALUES = "parameter_values"


class _Item(NamedTuple):
    """A circuit, its samplex (or that as JSON, or `None`), and the arguments of either."""

    circuit: QuantumCircuit
    samplex: Any
    arguments: Mapping[str, Any]


def stored_runs(program: Mapping[str, Any], result: Mapping[str, Any], base: Run) -> list[Run]:
    """The runs of a job's files.

    IBM's decoders build any class that a file names and inflate without limit, so the arrays and
    circuits are decoded here. Only the Estimator's arithmetic is left to IBM.
    """
    passthrough = with_tensors(program.get("passthrough_data") or result.get("passthrough_data"))
    if "schema_version" not in result:  # What `job.result()` gave, saved by `RuntimeEncoder`.
        decoded = [pub_fields(pub) for pub in pub_results(result)]
        return _runs(_stored_items(program), passthrough, decoded, base)
    data = [with_tensors(item["results"]) for item in result["data"]]
    if _tasks(passthrough):
        try:
            from qiskit_ibm_runtime.decoders.executor_estimator import decoder
            from qiskit_ibm_runtime.results import QuantumProgramResult

            raw = QuantumProgramResult(data, passthrough_data=passthrough)
            data = decoder.ClientSideEstimatorDecoder.decode(raw)
        except ImportError as error:
            raise InputError("this Estimator job needs qiskit-ibm-runtime 0.52 or later") from error
        except Exception as error:  # Qiskit and its add-ons have exceptions of their own.
            raise InputError(f"IBM's decoder cannot read its values: {str(error)[:200]}") from error
    return _runs(_stored_items(program), passthrough, data, base)


def live_runs(program: Any, result: Any, base: Run) -> list[Run]:
    """The runs of a job's `QuantumProgram` and its decoded result."""
    items = [
        _Item(item.circuit, item.samplex, dict(item.samplex_arguments))
        if hasattr(item, "samplex")
        else _Item(item.circuit, None, {_VALUES: item.circuit_arguments})
        for item in program.items
    ]
    return _runs(items, program.passthrough_data, result, base)


def _stored_items(program: Mapping[str, Any]) -> list[_Item]:
    stored = program.get("circuits")
    if stored is None:  # Before version 1.0, each item has its own.
        encoded = [item["circuit"]["circuit_b64"] for item in program["items"]]
        circuits = [parse_qpy(base64.b64decode(each)) for each in encoded]
    elif "b64_data" not in stored:
        circuits = [parse_qasm(text) for text in stored["data"]]
    elif base64.b64decode(stored["b64_data"][:8]) == b"QISKIT":
        circuits = parse_qpy_circuits(base64.b64decode(stored["b64_data"]))
    else:
        circuits = parse_qpy_circuits(inflate(stored["b64_data"]))
    return [
        _Item(circuit, item["samplex"]["samplex_json"], with_tensors(item["samplex_arguments"]))
        if "samplex" in item
        else _Item(circuit, None, {_VALUES: with_tensors(item["circuit_arguments"])})
        for circuit, item in zip(circuits, program["items"], strict=True)
    ]


def _tasks(passthrough: Any) -> list[Mapping[str, Any]]:
    """What the Estimator noted of each pub. Its readout calibration is no pub."""
    known = isinstance(passthrough, Mapping) and "post_processor" in passthrough
    listed = passthrough.get("qiskit_mitigation", ()) if known else ()
    tasks = [task for task in listed if task["mitigation"] != "trex"]
    if not all(isinstance(task["observables"], list | Mapping) for task in tasks):
        raise InputError("a pub's observables are not a list of labels and weights")
    return tasks


def _runs(items: list[_Item], passthrough: Any, results: Sequence[Any], base: Run) -> list[Run]:
    noted = passthrough.get("post_processor") if isinstance(passthrough, Mapping) else None
    options = (noted or {}).get("options")
    base = with_options(base, options)
    readers: list[Callable[[Any, Run], Iterator[Run]]]
    if tasks := _tasks(passthrough):
        readers = [partial(_estimates, items, task, was_mitigated(options)) for task in tasks]
    else:
        readers = [partial(_counts, item) for item in items]
    if len(readers) != len(results):
        raise InputError(f"the job has {len(readers)} pub(s), but its result has {len(results)}")
    return gather(
        (name, partial(read, getattr(result, "data", result), replace(base, name=name)))
        for name, read, result in zip(
            pub_names(base.name, len(readers)), readers, results, strict=True
        )
    )


def _counts(item: _Item, result: Mapping[str, Any], base: Run) -> Iterator[Run]:
    circuit = on_physical_qubits(item.circuit)
    if item.samplex is None:
        values = item.arguments[_VALUES]
        return sweep_runs(base, circuit, values, executor_shots(result, values.shape[:-1]))
    if any(name.startswith("pauli_lindblad_maps") for name in item.arguments):
        raise InputError("noise was injected on purpose, so its counts are not of one circuit")
    samplex = _without_randomness(item.samplex)
    depth = {spec.name: spec.ndim for spec in samplex.inputs().specs}
    arguments = {name: np.asarray(value) for name, value in item.arguments.items()}
    own = {name: array.shape[array.ndim - depth[name] :] for name, array in arguments.items()}
    sweep = np.broadcast_shapes(*(a.shape[: a.ndim - depth[name]] for name, a in arguments.items()))

    def at(index: tuple[int, ...]) -> QuantumCircuit:
        chosen = {k: np.broadcast_to(a, sweep + own[k])[index] for k, a in arguments.items()}
        return _sampled(circuit, samplex, chosen)

    fields = executor_shots(result, sweep)
    return sweep_runs(base, circuit, np.empty((*sweep, 0)), fields, circuit_at=at)


def _estimates(
    items: list[_Item], task: Mapping[str, Any], mitigated: bool | None, result: Any, base: Run
) -> Iterator[Run]:
    # Gate folding makes an item for each noise factor, of which the least folded is taken.
    offset = np.argmin(task["noise_factors"]) if task["mitigation"] == "gate_folding" else 0
    item = items[task["program_item_index"] + offset]
    circuit, samplex = on_physical_qubits(item.circuit), _without_randomness(item.samplex)
    arguments: dict[str, Any] = {}
    for spec in samplex.inputs().specs:
        if spec.name.startswith("basis_changes"):
            arguments[spec.name] = np.zeros(spec.shape, spec.dtype)
        elif spec.name.startswith("pauli_lindblad_maps"):
            arguments[spec.name] = PauliLindbladMap.identity(spec.num_qubits)
    # The item has a row of values for each set of parameters and each basis.
    rows = {tuple(index): row for row, (index, _) in enumerate(task["param_basis_pairs"])}

    def at(index: tuple[int, ...]) -> QuantumCircuit:
        if _VALUES in item.arguments:
            arguments[_VALUES] = item.arguments[_VALUES][..., rows[index], :].ravel()
        return _state_preparation(_sampled(circuit, samplex, arguments))

    sweep = np.empty((*task["param_shape"], 0))
    return sweep_runs(base, circuit, sweep, result, task["observables"], mitigated, at)


def _without_randomness(source: Any) -> Any:
    """A copy of a samplex that twirls by the identity, and gives angles in double precision."""
    try:
        from samplomatic.samplex.nodes import ChangeBasisNode, SamplingNode
        from samplomatic.serialization import samplex_from_json
        from samplomatic.virtual_registers import VirtualRegister
    except ImportError as error:
        raise InputError("a twirled job needs qiskit-ibm-runtime 0.52 or later") from error

    def identities(node: Any, registers: dict[str, Any], rng: Any, inputs: Any, size: int) -> None:
        for name, (width, kind) in node.instantiates().items():
            registers[name] = VirtualRegister.select(kind).identity(width, size)

    if isinstance(source, str):
        table = json.loads(json.loads(source)["attrs"]["param_table"])
        parse_qpy(base64.b64decode(table["circuit_base64"]))  # Damaged, it would abort Python.
    try:
        samplex = samplex_from_json(source) if isinstance(source, str) else copy.deepcopy(source)
        for node in samplex.graph.nodes():
            if isinstance(node, SamplingNode) and not isinstance(node, ChangeBasisNode):
                node.sample = partial(identities, node)
        for spec in (*samplex.inputs().specs, *samplex.outputs().specs):
            if spec.name == _VALUES:
                spec.dtype = np.dtype(float)
        return samplex.finalize()
    except Exception as error:  # Samplomatic and rustworkx have exceptions of their own.
        raise InputError(f"its samplex cannot be read: {str(error)[:200]}") from error


def _sampled(template: QuantumCircuit, samplex: Any, arguments: dict[str, Any]) -> QuantumCircuit:
    angles: Array = samplex.sample(arguments, rng=0, max_workers=1).get(_VALUES, np.empty((1, 0)))
    # Samplomatic's constants are of single precision, which would hide that a gate is a Clifford.
    plain = np.round(angles / (np.pi / 4)) * (np.pi / 4)
    angles = np.where(abs(angles - plain) < 1e-6, plain, angles)
    names = [parameter.name for parameter in samplex.parameters]
    values = dict(zip(names, np.asarray(arguments.get(_VALUES, ())).tolist(), strict=True))
    return remember(template.assign_parameters(angles[0]), values)


def _state_preparation(circuit: QuantumCircuit) -> QuantumCircuit:
    """The circuit without what the Estimator adds: measurements, and identities on idle qubits."""
    added = {bit for register in circuit.cregs if register.name == "_meas" for bit in register}
    kept = [item for item in circuit.data if added.isdisjoint(item.clbits)]
    alone = dict.fromkeys(circuit.qubits, np.eye(2))
    for item in kept:
        if len(item.qubits) == 1 and item.is_standard_gate() and item.qubits[0] in alone:
            alone[item.qubits[0]] = item.matrix @ alone[item.qubits[0]]
        elif item.name not in ("barrier", "delay"):
            for qubit in item.qubits:
                alone.pop(qubit, None)
    idle = {qubit for qubit, matrix in alone.items() if abs(np.trace(matrix)) > 2 - 1e-12}
    used = (item for item in kept if not idle.issuperset(item.qubits))
    return filled(circuit.copy_empty_like(), used)
