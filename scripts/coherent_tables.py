"""Print the figures of docs/advantage-coherent.md and docs/advantage-experiment.md.

Usage: python scripts/coherent_tables.py [FOLDER], where the folder holds the paper's published
numbers. Without it, the comparison with them is left out.
"""

import csv
import itertools
import sys
from pathlib import Path

from qiskit_ibm_runtime.fake_provider import FakeFez

from qverdict import advantage
from qverdict.advantage.task import CHANNELS


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    print("\n".join(f"| {' | '.join(map(str, line))} |" for line in lines), end="\n\n", flush=True)


def trees():
    for device in ("A", "B", "C", "ibm_fez"):
        paper, tree = (
            advantage.coherent_accuracy(40, device, routing=r) for r in ("paper", "tree")
        )
        yield device, *(f"{r.v_circuit:.3g} ({r.two_qubit_gates})" for r in (paper, tree))


def product_gaps():
    for device in ("A", "B", "C", "ibm_fez"):
        gaps = {}
        for qubits, share, channel, strength in itertools.product(
            (12, 14, 40), (1, 2), CHANNELS, (0.05, 0.1)
        ):
            result = advantage.coherent_accuracy(qubits, device, channel, strength, qubits // share)
            gaps.setdefault(share, []).append(abs(result.accuracy - result.product_accuracy))
        yield device, *(f"{max(each):.4f}" for each in gaps.values())


def published(folder, name, device):
    with (folder / name).open() as file:
        return [row for row in csv.DictReader(file) if row["device"] == device]


def agreement(folder):
    for device in "ABC":
        gaps, ours = {True: [], False: []}, {}
        for row in published(folder, "coherent_vm_simulated.csv", device):
            qubits, weight = int(row["n_q"]), int(row["alpha_weight"])
            result = advantage.coherent_accuracy(qubits, device, weight=weight, routing="paper")
            gaps[qubits <= 12].append(abs(result.v_circuit - float(row["v_m"])))
            if weight == qubits:
                ours[qubits] = result
        fit = advantage.fit_circuit_visibility(list(ours), [r.v_circuit for r in ours.values()])
        (theirs,) = published(folder, "coherent_vm_fit.csv", device)
        yield (
            device,
            *(f"{max(each):.3f}" for each in gaps.values()),
            ", ".join(f"{ours[n].two_qubit_gates}/{ours[n].one_qubit_gates}" for n in (8, 12, 20)),
            *(f"{float(a):.3g}, {float(c):.2f}" for a, c in (fit, (theirs["a"], theirs["c"]))),
        )


def round_trips():
    target = FakeFez().target
    for states, qubits, degree in (
        ("random", 4, None),
        ("random", 6, None),
        ("degree 2", 8, 2),
        ("degree 3", 6, 3),
    ):
        experiment = advantage.plan_experiment(
            qubits, "ibm_fez", degree=degree, functions=4, seed=1
        )
        counts = advantage.rehearse(experiment, 10_000, target=target, seed=qubits)
        measured = advantage.score(experiment, counts).coherent
        yield states, qubits, measured, f"{measured.predicted:.3f}"


if __name__ == "__main__":
    table(["Device", "Paper's circuit", "Tree"], trees())
    table(["Device", "Full weight", "Half weight"], product_gaps())
    table(["States", "Qubits", "Measured on Aer (95%)", "Predicted"], round_trips())
    if sys.argv[1:]:
        columns = ["To 12 qubits", "Beyond", "CNOT/H at 8, 12, 20", "Our a, c", "Published a, c"]
        table(["Device", *columns], agreement(Path(sys.argv[1])))
