"""OpenQASM 2 and 3, with the gates of Qiskit, Braket and Quantinuum.

Qiskit's own readers do not serve here. Its OpenQASM 3 importer takes about a minute for a large
run, binds a custom gate's parameters in alphabetical order, and refuses some of what Qiskit
exports. Neither reader takes the vendors' dialects or bounds what a file expands to. The tests
hold this one to both of them on the programs that they read correctly.
"""

from qverdict.inputs.qasm.builder import parse_qasm

__all__ = ["parse_qasm"]
