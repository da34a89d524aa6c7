"""What the public functions take. The aliases are strings, so importing them imports no SDK."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
    from os import PathLike

    import cirq
    import pennylane as qml
    from braket.circuits import Circuit
    from braket.circuits import Observable as BraketObservable
    from braket.ir.openqasm import Program
    from braket.tasks import GateModelQuantumTaskResult
    from mitiq import MeasurementResult
    from numpy.typing import ArrayLike
    from qiskit import QuantumCircuit
    from qiskit.circuit import Operation
    from qiskit.primitives import BasePrimitiveJob, BitArray, PrimitiveResult, PubResult
    from qiskit.primitives.containers import EstimatorPubLike, ObservablesArrayLike, SamplerPubLike
    from qiskit.quantum_info import Operator, Statevector
    from qiskit.result import Result

    from qverdict.arrays import Array
    from qverdict.inputs.intents import Computes, Value
    from qverdict.inputs.model import Counts, Expected, Run

FileLike: TypeAlias = "str | PathLike[str]"
ForeignCircuit: TypeAlias = (
    "cirq.AbstractCircuit | Circuit | Program | qml.QNode | qml.tape.QuantumScript"
)
#: A circuit, OpenQASM text, a file, or a pub `(circuit, values)`.
CircuitLike: TypeAlias = "QuantumCircuit | ForeignCircuit | FileLike | SamplerPubLike"
#: Shots by outcome or by register, a list of shots, an SDK's result, or a file.
CountsLike: TypeAlias = (
    "Mapping[str, object] | Mapping[int, object] | Sequence[object] | Array | BitArray | PubResult"
    " | PrimitiveResult | Result | cirq.Result | GateModelQuantumTaskResult | MeasurementResult"
    " | Counts | FileLike"
)
#: What a circuit should do, or a list of such intents.
ExpectedLike: TypeAlias = (
    "Mapping[str, float] | Collection[object] | Callable[[str], bool] | CircuitLike | Statevector"
    " | Operator | Operation | Computes | Value | Expected"
)
Observable: TypeAlias = (
    "ObservablesArrayLike | cirq.PauliSumLike | BraketObservable | qml.operation.Operator | str"
)
ObservablesLike: TypeAlias = "Observable | Sequence[Observable]"
ValuesLike: TypeAlias = "ArrayLike"
PubLike: TypeAlias = "SamplerPubLike | EstimatorPubLike"
ResultLike: TypeAlias = "PrimitiveResult | PubResult | BasePrimitiveJob | Iterable[CountsLike]"
RunLike: TypeAlias = "Run | tuple[CircuitLike, CountsLike] | FileLike | BasePrimitiveJob"
#: Runs, pubs that come with their result, a finished job or a job file.
RunsLike: TypeAlias = "RunLike | PubLike | Iterable[RunLike | PubLike]"
