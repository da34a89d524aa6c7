"""One run to judge, with its inputs read and checked."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from qverdict.circuit.lowering import lower
from qverdict.circuit.program import Program
from qverdict.devices.device import Device
from qverdict.devices.load import load_device
from qverdict.errors import InputError
from qverdict.inputs.circuits import load_circuit
from qverdict.inputs.counts import load_counts
from qverdict.inputs.expected import load_expected
from qverdict.inputs.model import Counts, Expected
from qverdict.simulation.noise import NoisyProgram
from qverdict.simulation.placement import own_noise, physical_layout

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

    from qverdict.devices.device import DeviceLike
    from qverdict.inputs.aliases import CircuitLike, CountsLike


@dataclass(frozen=True, eq=False)
class Case:
    """The inputs of a diagnosis.

    Attributes:
        circuit: The circuit as the user passed it.
        program: Its flattened form, whose outputs are the measured bits that the counts report.
        counts: The observed outcomes.
        expected: The intent, where it is stated apart from the circuit.
        device: The device whose noise is assumed.
        layout: The user's `layout` argument.
        seed: The seed of every random choice.
        twirled: The gates were Pauli-twirled.
        decoupled: Dynamical decoupling filled the waits.
    """

    circuit: QuantumCircuit
    program: Program
    counts: Counts
    expected: Expected | None
    device: Device
    layout: Sequence[int] | None
    seed: int
    twirled: bool = False
    decoupled: bool = False

    @cached_property
    def noisy(self) -> NoisyProgram:
        """`program` with the noise of each operation."""
        noisy = own_noise(self.circuit, self.program, self.device, self.layout)
        return replace(noisy, twirled=self.twirled, decoupled=self.decoupled)

    @cached_property
    def places(self) -> tuple[int, ...] | None:
        """Each circuit qubit's physical place, where that is known."""
        return physical_layout(self.circuit, self.device, self.layout)


def read_case(
    circuit: CircuitLike,
    counts: CountsLike,
    *,
    expected: Any = None,
    device: DeviceLike | None = None,
    layout: Sequence[int] | None = None,
    seed: int = 0,
) -> Case:
    """Read the arguments of `diagnose`, in any of their forms.

    Raises:
        InputError: An argument is unusable, or they do not fit together.
    """
    loaded = load_circuit(circuit)
    if not (program := lower(loaded)).outputs:
        raise InputError("the circuit has no measurements, so it cannot have given these counts")
    observed = load_counts(counts, loaded, chip := load_device(device))
    reported = tuple(bit for bit in program.outputs if bit in observed.clbits)
    if not reported:
        raise InputError("the counts report none of the bits that the circuit measures")
    program = Program(program.ops, program.qubits, reported)
    intent = None if expected is None else load_expected(expected, loaded, observed.clbits)
    return Case(loaded, program, observed, intent, chip, layout, seed)
