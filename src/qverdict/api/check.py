"""The logic check alone, before any shot is taken."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qverdict.circuit.lowering import lower
from qverdict.circuit.source import with_sources
from qverdict.devices.load import load_device
from qverdict.errors import InputError
from qverdict.inference.registers import with_register_use
from qverdict.inputs.circuits import load_circuit
from qverdict.inputs.expected import load_expected
from qverdict.intent.check import check_circuit
from qverdict.intent.intended import intended_output
from qverdict.intent.result import LogicResult
from qverdict.results import FORMAT_VERSION, Comparison
from qverdict.storage import plain, save_result

if TYPE_CHECKING:
    from qiskit import QuantumCircuit


@dataclass(frozen=True)
class CheckResult(LogicResult):
    """What `check` found: `status`, `summary`, `findings` and `repaired`.

    Attributes:
        name: The circuit's file, if it came from one.
        circuit: The circuit that the findings refer to. Not stored by `to_dict`.
        intended_output: For a mismatch, the outcomes as intended and as written.
    """

    name: str = ""
    circuit: QuantumCircuit | None = field(default=None, repr=False, compare=False)
    intended_output: Comparison | None = field(default=None, repr=False)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints. Circuits are left out."""
        repairable = self.repaired is not None
        return {"format_version": FORMAT_VERSION, **plain(self), "repairable": repairable}

    def to_html(self) -> str:
        """The report, as one page that needs no network."""
        from qverdict.reports.html import check_page

        return check_page(self)

    def save(self, path: str | Path) -> None:
        """Write the HTML report, or `to_dict` as JSON if the name ends in `.json`."""
        save_result(self, Path(path))

    def __str__(self) -> str:
        from qverdict.reports.text import describe_check

        return describe_check(self)

    def _repr_html_(self) -> str:
        from qverdict.reports.html import check_fragment

        return check_fragment(self)


def check(circuit: Any, expected: Any, seed: int = 0) -> CheckResult:
    """Say whether a circuit, without any noise, does what is expected of it.

    Args:
        circuit: In any form that `diagnose` takes. If it has no measurements and `expected` is
            about outcomes, every qubit is taken to be measured at the end.
        expected: The intent, in any form that `diagnose` takes.
        seed: The seed of the randomised steps.

    Raises:
        InputError: An argument is unusable, or the two do not fit together.
    """
    if expected is None:
        raise InputError("check needs `expected`: what the circuit should do")
    if isinstance(seed, bool) or not hasattr(seed, "__index__") or seed < 0:
        raise InputError(f"seed must be a whole number from 0, not {seed!r}")
    loaded = load_circuit(circuit)
    intent = load_expected(expected, loaded)
    logic = check_circuit(loaded, program := lower(loaded), intent, load_device(None), seed)
    findings = with_register_use(logic.findings, loaded, program)
    logic = replace(logic, findings=with_sources(findings, loaded))
    name = str(circuit) if isinstance(circuit, Path) else ""
    shown = intended_output(loaded, program, intent, logic)
    return CheckResult(**vars(logic), name=name, circuit=loaded, intended_output=shown)
