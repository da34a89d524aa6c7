"""A processor's calibration, cleaned so that every number in it can be used as it stands."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from qverdict.storage import FORMAT_VERSION, json_text, write_output

if TYPE_CHECKING:
    from os import PathLike

    from braket.aws import AwsDevice
    from qiskit.providers import BackendV2
    from qiskit.transpiler import Target
    from qiskit_ibm_runtime.models import BackendProperties

    from qverdict.devices.learnt import Learnt

#: A processor's or technology's name, a backend, its target or properties, or a calibration file.
DeviceLike: TypeAlias = (
    "Device | str | PathLike[str] | BackendV2 | Target | BackendProperties | AwsDevice"
    " | Mapping[str, object]"
)


@dataclass(frozen=True)
class Qubit:
    """One qubit's calibration. Times are in seconds, and `t2 <= 2 * t1`.

    Attributes:
        t1: Relaxation time.
        t2: Coherence time.
        gate_error: Average infidelity of one pulse, such as `sx`.
        gate_time: Duration of that pulse.
        p1_given_0: Probability of reading a 0 as 1.
        p0_given_1: Probability of reading a 1 as 0.
        readout_time: Duration of a measurement.
        suspect: The source marked the qubit as dead or gave unusable numbers, which were replaced
            by typical ones. It may be working well, or not at all.
    """

    t1: float
    t2: float
    gate_error: float
    gate_time: float
    p1_given_0: float
    p0_given_1: float
    readout_time: float
    suspect: bool = False


@dataclass(frozen=True)
class Coupler:
    """A two-qubit gate's calibration: average infidelity, seconds, and `suspect` as on `Qubit`."""

    error: float
    time: float
    suspect: bool = False


@dataclass(frozen=True, eq=False)
class Device:
    """A processor, described by its calibration or by numbers typical of its technology.

    Attributes:
        name: A name for messages.
        technology: `superconducting`, `trapped-ion`, another platform's name, or `unknown`.
        typical_qubit: Stands in for any qubit without a calibration of its own.
        typical_coupler: Stands in for any pair without one.
        qubits: Calibrations by physical index. Empty on a generic device, which has any width.
        couplers: Calibrations by `(control, target)`, in the directions that the hardware offers.
            Empty where any pair can interact.
        basis_gates: Qiskit's names of the native gates.
        shot_time: Seconds from one shot to the next, where the device states it.
        dt: Seconds per sample, for delays given in samples.
        notes: What was assumed or repaired while reading the calibration.
        learnt: What a job showed. `qubit` and `coupler` include it; the fields above do not.
    """

    name: str
    technology: str
    typical_qubit: Qubit
    typical_coupler: Coupler
    qubits: Mapping[int, Qubit] = field(default_factory=dict, repr=False)
    couplers: Mapping[tuple[int, int], Coupler] = field(default_factory=dict, repr=False)
    basis_gates: tuple[str, ...] = ("rz", "sx", "x", "cz")
    shot_time: float | None = None
    dt: float | None = None
    notes: tuple[str, ...] = ()
    learnt: Learnt | None = field(default=None, repr=False)

    @property
    def calibrated(self) -> bool:
        """Whether the numbers describe particular qubits rather than a technology."""
        return bool(self.qubits)

    @cached_property
    def num_qubits(self) -> int | None:
        """One more than the highest physical index, or `None` on a generic device."""
        return max(self.qubits) + 1 if self.qubits else None

    def qubit(self, index: int | None) -> Qubit:
        """The calibration of a physical qubit, or the typical one where there is none."""
        cal = self.typical_qubit if index is None else self.qubits.get(index, self.typical_qubit)
        return self.learnt.qubit(cal, index) if self.learnt else cal

    def coupler(self, first: int | None, second: int | None) -> Coupler:
        """The calibration of a pair in either direction, or the typical one."""
        cal = self.typical_coupler
        if first is not None and second is not None:
            cal = self.couplers.get((first, second)) or self.couplers.get((second, first)) or cal
        return self.learnt.coupler(cal, first, second) if self.learnt else cal

    @property
    def calibration(self) -> Device:
        """The device without what was `learnt`, as a compiler sees it."""
        return self.learnt.calibration if self.learnt else self

    def save(self, path: str | PathLike[str]) -> None:
        """Write everything as JSON, which `load_device` and `device=` read.

        Raises:
            InputError: The file exists, and is not an earlier saved device.
        """
        write_output(Path(path), json_text(self._stored()) + "\n", "device")

    def _stored(self) -> dict[str, object]:
        data: dict[str, object] = {"format_version": FORMAT_VERSION, "device": self.name}
        data |= {each.name: getattr(self, each.name) for each in fields(self)[1:]}
        data |= {"qubits": [*self.qubits.items()], "couplers": [*self.couplers.items()]}
        if learnt := self.learnt:
            values = [(*key, *each) for key, each in learnt.values.items()]
            data["learnt"] = {"runs": learnt.runs, "physical": learnt.physical, "values": values}
        return data

    @cached_property
    def target(self) -> Target:
        """A Qiskit `Target` to compile for, in which suspect parts are costly to use."""
        from qverdict.devices.as_target import build_target

        return build_target(self)
