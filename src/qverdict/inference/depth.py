"""The finding that noise has left too little signal."""

from qverdict.results import ErrorBudget, Finding

_REMEDIES = {
    "two-qubit gates": "Use fewer two-qubit gates, or a layout that needs less routing",
    "one-qubit gates": "Merge one-qubit gates with a higher optimisation level",
    "idling": "Shorten the circuit or add dynamical decoupling",
    "readout": "Measure fewer qubits or choose better ones",
}


def too_deep(budget: ErrorBudget, signal: float) -> Finding:
    """Say where the errors come from, given the share of the signal that is left."""
    amounts = (budget.two_qubit_gates, budget.one_qubit_gates, budget.idling, budget.readout)
    parts = sorted(zip(amounts, _REMEDIES, strict=True), reverse=True)
    shares = ", ".join(f"{amount:.2g} from {source}" for amount, source in parts)
    left = "Under 1%" if signal < 0.01 else f"Only about {signal:.0%}"
    message = (
        f"{left} of the signal outlasts the noise, which is too little for these counts to show a "
        f"bug. The calibration predicts {budget.total:.2g} errors a shot: {shares}. "
        f"{_REMEDIES[parts[0][1]]}."
    )
    return Finding("too_deep", message, tuple(qubit for qubit, _ in budget.worst_qubits[:3]))
