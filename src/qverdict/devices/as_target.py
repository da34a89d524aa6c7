"""A device as a Qiskit `Target`, to compile for."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from qiskit.circuit import (
    BoxOp,
    BreakLoopOp,
    ContinueLoopOp,
    ForLoopOp,
    IfElseOp,
    SwitchCaseOp,
    WhileLoopOp,
)
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.transpiler import InstructionProperties, Target

if TYPE_CHECKING:
    from qverdict.devices.device import Device

_CONTROL_FLOW = {
    "if_else": IfElseOp,
    "while_loop": WhileLoopOp,
    "for_loop": ForLoopOp,
    "switch_case": SwitchCaseOp,
    "break_loop": BreakLoopOp,
    "continue_loop": ContinueLoopOp,
    "box": BoxOp,
}
# What a suspect part costs the compiler, so that it is used only where there is no other way.
_SUSPECT_ERROR = 0.3


def build_target(device: Device) -> Target:
    """A `Target` with the device's gates, couplers and errors, and any control flow."""
    operations = get_standard_gate_name_mapping()
    width = device.num_qubits
    target = Target(description=device.name, num_qubits=width, dt=device.dt)
    # A vendor that counts from 1 leaves a gap, which must not attract the compiler.
    absent = replace(device.typical_qubit, suspect=True)
    qubits = {(index,): device.qubits.get(index, absent) for index in range(width or 0)}
    gates = [operations[name] for name in device.basis_gates if name in operations]
    if not any(gate.num_qubits == 2 for gate in gates):
        gates.append(operations["cz"])
    if not any(gate.num_qubits == 1 and gate.name != "rz" for gate in gates):
        gates += [operations["sx"], operations["x"]]
    gates += [operations[name] for name in ("rz", "id", "measure", "reset", "delay")]

    def costing(seconds: float, error: float, suspect: bool) -> InstructionProperties:
        return InstructionProperties(seconds, max(error, _SUSPECT_ERROR * suspect))

    for name, gate in {gate.name: gate for gate in gates}.items():
        costs: dict[Any, Any]
        if gate.num_qubits == 2:
            costs = {on: costing(c.time, c.error, c.suspect) for on, c in device.couplers.items()}
        elif name == "measure":
            costs = {
                on: costing(q.readout_time, (q.p1_given_0 + q.p0_given_1) / 2, q.suspect)
                for on, q in qubits.items()
            }
        elif name == "reset":
            costs = {on: InstructionProperties(q.readout_time) for on, q in qubits.items()}
        elif name in ("rz", "delay"):
            costs = {on: InstructionProperties(0.0, 0.0) if name == "rz" else None for on in qubits}
        elif gate.num_qubits == 1:
            costs = {on: costing(q.gate_time, q.gate_error, q.suspect) for on, q in qubits.items()}
        else:
            continue
        # A gate without places can act anywhere.
        target.add_instruction(gate, costs or None)
    for name, kind in _CONTROL_FLOW.items():
        target.add_instruction(kind, name=name)
    return target
