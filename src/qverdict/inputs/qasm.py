"""OpenQASM 2 and 3."""

from qiskit import QuantumCircuit, qasm2, qasm3


def parse_qasm(text: str) -> QuantumCircuit:
    """The circuit of an OpenQASM program."""
    if "OPENQASM 2" in text:
        gates = qasm2.LEGACY_CUSTOM_INSTRUCTIONS
        return qasm2.loads(text, include_path=(), custom_instructions=gates)
    return qasm3.loads(text)
