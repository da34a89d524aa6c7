"""What a diagnosis returns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

    from qverdict.devices.device import Device


class Verdict(StrEnum):
    """Why the counts differ from the ideal output."""

    SOFTWARE_BUG = "SOFTWARE_BUG"
    HARDWARE_NOISE = "HARDWARE_NOISE"
    UNCERTAIN = "UNCERTAIN"


@dataclass(frozen=True)
class Finding:
    """One thing that a diagnosis saw.

    Attributes:
        kind: `logic_mismatch`, `gate_fault`, `bit_order`, `measurement_map`, `parameter_order`,
            `too_deep`, `bad_qubit`, `bad_coupler`, `blind_spot` or `unexplained`.
        message: What was seen, and what to do next.
        qubits: Indices in the circuit that was passed.
        instruction: An index into that circuit's `data`, if the finding has a place.
    """

    kind: str
    message: str
    qubits: tuple[int, ...] = ()
    instruction: int | None = None


@dataclass(frozen=True)
class Rule:
    """A fuzzy rule in words, and its share of the decision from 0 to 1."""

    text: str
    weight: float


@dataclass(frozen=True)
class ErrorBudget:
    """Where the device's noise is expected to come from, in errors per shot.

    Attributes:
        two_qubit_gates: Errors in entangling gates.
        one_qubit_gates: Errors in one-qubit gates.
        idling: Decay of qubits while they wait.
        readout: Misread bits and failed resets.
        worst_qubits: `(qubit, errors per shot)`, worst first; indices in the circuit passed.
    """

    two_qubit_gates: float
    one_qubit_gates: float
    idling: float
    readout: float
    worst_qubits: tuple[tuple[int, float], ...] = ()

    @property
    def total(self) -> float:
        """Expected errors per shot from all sources."""
        return self.two_qubit_gates + self.one_qubit_gates + self.idling + self.readout


@dataclass(frozen=True)
class Comparison:
    """The quantities that were compared, for display: at most a few dozen, most telling first.

    Attributes:
        quantity: What the numbers are: `probability`, `parity` or `expectation value`.
        labels: An outcome, parity or observable for each position.
        observed: The measured values.
        ideal: The values without noise.
        predicted: The values under the expected noise.
        low: The lower edge of the noise envelope.
        high: Its upper edge.
    """

    quantity: str
    labels: tuple[str, ...]
    observed: tuple[float, ...]
    ideal: tuple[float, ...]
    predicted: tuple[float, ...]
    low: tuple[float, ...]
    high: tuple[float, ...]


@dataclass(frozen=True)
class Diagnosis:
    """A verdict on one run, with its reasons.

    Attributes:
        verdict: The answer.
        p_noise: The classifier's probability that noise alone explains the counts.
        summary: The reason for the verdict, in a sentence or two.
        features: The numbers that the decision rests on.
        rules: The fuzzy rules that fired most.
        findings: What was seen, most important first.
        logic_checked: Whether `expected` was given and could be tested.
        method: `calibrated` or `paper`.
        route: How the output was predicted, such as `exact` or `clifford`.
        shots: The number of shots judged.
        device_name: The device whose noise was assumed.
        ideal_outcomes: The circuit's likeliest outcomes without noise, where they are known.
        budget: The expected errors per shot, by source.
        comparison: Observed against ideal and predicted output.
        notes: Assumptions that were made about the input.
        name: The run's name, if it came from a file or folder.
        circuit: The circuit that the findings refer to. Not stored by `to_dict`.
        device: The device whose noise was assumed. Not stored by `to_dict`.
        layout: Each circuit qubit's physical place, where that is known.
    """

    verdict: Verdict
    p_noise: float
    summary: str
    features: Mapping[str, float] = field(default_factory=dict)
    rules: tuple[Rule, ...] = ()
    findings: tuple[Finding, ...] = ()
    logic_checked: bool = False
    method: str = "calibrated"
    route: str = "none"
    shots: int = 0
    device_name: str = ""
    ideal_outcomes: Mapping[str, float] = field(default_factory=dict)
    budget: ErrorBudget | None = None
    comparison: Comparison | None = None
    notes: tuple[str, ...] = ()
    name: str = ""
    circuit: QuantumCircuit | None = field(default=None, repr=False, compare=False)
    device: Device | None = field(default=None, repr=False, compare=False)
    layout: tuple[int, ...] | None = field(default=None, repr=False)

    @property
    def too_deep(self) -> bool:
        """Whether noise left too little signal for the counts to show a bug."""
        return any(finding.kind == "too_deep" for finding in self.findings)

    @property
    def safe_to_mitigate(self) -> bool:
        """Whether error mitigation would recover the intended answer rather than a bug's."""
        return self.verdict is Verdict.HARDWARE_NOISE and self.logic_checked and not self.too_deep
