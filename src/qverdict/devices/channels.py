"""Noise channels as Pauli transfer matrices, shared by every simulation.

A transfer matrix is indexed by I, X, Y, Z = 0, 1, 2, 3. On several qubits the first qubit is the
least significant base-4 digit, as it is the least significant bit of Qiskit's matrices.
"""

import math
from functools import cache

import numpy as np

from qverdict.arrays import Complexes, Floats

PAULIS: Complexes = np.array(
    [[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]]
)


@cache
def pauli_basis(width: int) -> Complexes:
    """All Pauli strings on `width` qubits, with shape `(4**width, 2**width, 2**width)`."""
    if width == 1:
        return PAULIS
    return np.array([np.kron(high, low) for high in PAULIS for low in pauli_basis(width - 1)])


def transfer_matrix(unitary: Complexes) -> Floats:
    """The Pauli transfer matrix of a gate or a stack: `R[i, j] = Tr(P_i U P_j U^dagger) / d`."""
    size = unitary.shape[-1]
    basis = pauli_basis(size.bit_length() - 1).reshape(size**2, -1)
    doubled = unitary[..., :, None, :, None] * unitary.conj()[..., None, :, None, :]
    superoperator = doubled.reshape(*unitary.shape[:-2], size**2, size**2)
    matrix: Floats = (basis.conj() @ superoperator @ basis.T).real / size
    return matrix


def relaxation(seconds: float, t1: float, t2: float) -> Floats:
    """The transfer matrix of one qubit's decay towards 0 and loss of phase over a time."""
    kept, coherent = math.exp(-seconds / t1), math.exp(-seconds / t2)
    return np.array(
        [[1, 0, 0, 0], [0, coherent, 0, 0], [0, 0, coherent, 0], [1 - kept, 0, 0, kept]]
    )


def relaxation_paulis(seconds: float, t1: float, t2: float) -> tuple[float, float, float]:
    """The probabilities of X, Y and Z errors in twirled `relaxation`."""
    flip = -math.expm1(-seconds / t1) / 4
    return flip, flip, max(-math.expm1(-seconds / t2) / 2 - flip, 0.0)


def depolarizing_strength(error: float, width: int, relaxed_fidelity: float = 1.0) -> float:
    """The probability of full depolarization that gives a gate its calibrated error.

    Args:
        error: The gate's average infidelity.
        width: Its number of qubits.
        relaxed_fidelity: The process fidelity of the relaxation during the gate, which the
            calibrated error already includes.
    """
    size = 2**width
    wanted, floor = 1 - error * (size + 1) / size, 1 / size**2
    if relaxed_fidelity <= wanted or relaxed_fidelity <= floor:
        return 0.0
    return float(min((relaxed_fidelity - wanted) / (relaxed_fidelity - floor), 1.0))


def confusion(p1_given_0: float, p0_given_1: float) -> Floats:
    """The readout matrix `M[read, true]`."""
    return np.array([[1 - p1_given_0, p0_given_1], [p1_given_0, 1 - p0_given_1]])
