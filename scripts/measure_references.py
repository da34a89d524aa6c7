"""Measure the check against a reference on QAOA and Trotter circuits of 30 to 100 qubits.

Each case changes one line of the Python that builds a circuit. Whether that changes the output is
decided by Qiskit's state vector of the same two programs on 10 or 11 qubits.
"""

import argparse
import re
import time
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import rustworkx as rx
from qiskit import QuantumCircuit, qasm2, transpile
from qiskit.quantum_info import Statevector
from qiskit.transpiler import CouplingMap

import qverdict

FAMILIES = ("maxcut", "weighted qaoa", "ising chain", "kicked ising", "heisenberg", "second order")


@dataclass(frozen=True)
class Recipe:
    family: str
    seed: int
    by_cx: bool
    coupling: float = 1.0
    field: float = 1.0
    skip_edge: bool = False
    skip_gate: bool = False
    skip_layer: bool = False
    skip_mixer: bool = False
    skip_odd: bool = False
    steps_less: int = 0
    qubits_less: int = 0
    wrong_edge: bool = False
    extra_edge: bool = False
    mixer: str = "rx"
    one_angle: float = 0.0
    stale: bool = False
    shuffled: bool = False
    backwards: bool = False


# Each change, and words of which a finding that names it has one.
CHANGES = {
    "couplings doubled": ({"coupling": 2}, "twice"),
    "couplings halved": ({"coupling": 0.5}, "half"),
    "couplings negated": ({"coupling": -1}, "opposite"),
    "field doubled": ({"field": 2}, "twice"),
    "field off by a fifth": ({"field": 1.2}, "1.2 times"),
    "all angles negated": ({"coupling": -1, "field": -1}, "opposite"),
    "time step doubled": ({"coupling": 2, "field": 2}, "twice"),
    "edge missing": ({"skip_edge": True}, "missing"),
    "gate missing": ({"skip_gate": True}, "missing"),
    "layer missing": ({"skip_layer": True}, "missing"),
    "mixer layer missing": ({"skip_mixer": True}, "missing"),
    "odd bonds missing": ({"skip_odd": True}, "missing"),
    "a step short": ({"steps_less": 1}, "missing"),
    "a qubit short": ({"qubits_less": 1}, "missing"),
    "wrong edge": ({"wrong_edge": True}, "other qubits"),
    "extra edge": ({"extra_edge": True}, "not in the reference"),
    "ry for rx": ({"mixer": "ry"}, "replaced by ry"),
    "one angle": ({"one_angle": 0.3}, "another angle"),
    "first angles reused": ({"stale": True}, "angle|times as"),
    "bits reversed": ({"backwards": True}, "reverse"),
    "terms shuffled": ({"shuffled": True}, "another place"),
    "none": ({}, ""),
}


def graph(family: str, width: int, rng: np.random.Generator) -> list[tuple[int, int]]:
    if family in FAMILIES[:2]:
        ring = [(k, (k + 1) % width) for k in range(width)]
        chords = rng.permutation(width)[: width // 2 * 2].reshape(-1, 2).tolist()
        return sorted({(min(edge), max(edge)) for edge in ring + chords})
    if family == "kicked ising":
        grid = rx.generators.grid_graph(2 if width < 20 else 5, width)
        rows = len(grid) // width
        place = [node % width * rows + node // width for node in range(len(grid))]
        edges = [(place[a], place[b]) for a, b in grid.edge_list()]
        return [edge for edge in edges if max(edge) < width]
    return [(k, k + 1) for start in (0, 1) for k in range(start, width - 1, 2)]


def build(recipe: Recipe, width: int) -> QuantumCircuit:
    family, rng = recipe.family, np.random.default_rng(recipe.seed)
    qaoa = family in FAMILIES[:2]
    steps = int(rng.integers(2, 4) if qaoa else rng.integers(8, 13))
    gammas, betas = rng.uniform(0.3, 1.2, (2, steps if qaoa else 1)).repeat(1 if qaoa else steps, 1)
    gammas = gammas * 0 - np.pi / 2 if family == "kicked ising" else gammas
    when, where = int(rng.integers(1, steps)), rng.uniform()
    edges = graph(family, width, rng)
    weights = rng.uniform(0.4, 1.2, len(edges)) ** (family == "weighted qaoa")
    fields = rng.uniform(-1, 1, width)
    chosen = int(where * len(edges))
    a = edges[chosen][0]
    stray = next((a, b) for b in range(width)[::-1] if a != b and {a, b} not in map(set, edges))
    circuit = QuantumCircuit(width)

    def couple(angle: float, pair: tuple[int, int]) -> None:
        if family == "heisenberg":
            circuit.rxx(angle / 2, *pair)
            circuit.ryy(angle / 2, *pair)
        if recipe.by_cx:
            circuit.cx(*pair)
            circuit.rz(angle, pair[1])
            circuit.cx(*pair)
        else:
            circuit.rzz(angle, *pair)

    def mix(angle: float, step: int) -> None:
        for qubit in range(width - recipe.qubits_less):
            slip = recipe.one_angle * ((step, qubit) == (when, a))
            if not (recipe.skip_mixer and step == when):
                getattr(circuit, recipe.mixer)(recipe.field * angle + slip, qubit)

    if qaoa:
        circuit.h(range(width))
    elif family == "heisenberg":
        circuit.x(range(0, width, 2))
    for step in range(steps - recipe.steps_less):
        gamma, beta = (each[0 if recipe.stale else step] for each in (gammas, betas))
        if not qaoa:
            mix(beta / (1 + (family == "second order")), step)
        order = np.random.default_rng(step).permutation(len(edges))
        for k in order if recipe.shuffled else range(len(edges)):
            skipped = k == chosen and (recipe.skip_edge or (recipe.skip_gate and step == when))
            skipped |= (recipe.skip_layer and step == when) or (recipe.skip_odd and edges[k][0] % 2)
            if not skipped:
                pair = stray if recipe.wrong_edge and k == chosen else edges[k]
                couple(recipe.coupling * gamma * weights[k], pair)
        if recipe.extra_edge:
            couple(gamma, stray)
        for qubit in range(width * (family == "weighted qaoa")):
            circuit.rz(recipe.coupling * gamma * fields[qubit], qubit)
        if qaoa or family == "second order":
            mix(beta / (1 + (family == "second order")), step if qaoa else -1)
    circuit.add_bits(QuantumCircuit(0, width).clbits)
    circuit.measure(range(width), range(width)[:: -1 if recipe.backwards else 1])
    return circuit


def output(recipe: Recipe, width: int) -> np.ndarray:
    small = 11 if width % 5 else 10  # A grid with a ragged end has no mirror symmetry.
    state = Statevector(build(recipe, small).remove_final_measurements(inplace=False))
    return np.sqrt(state.probabilities(range(small)[:: -1 if recipe.backwards else 1]))


def compiled(circuit: QuantumCircuit, form: str, seed: int) -> QuantumCircuit:
    if form == "logical":
        return circuit
    result = transpile(
        circuit,
        coupling_map=CouplingMap.from_heavy_hex(7),
        basis_gates=["rz", "sx", "x", ("cz", "ecr")[seed % 2]],
        optimization_level=int(form[-1]),
        seed_transpiler=seed,
    )
    if not form.startswith("file"):
        return result
    return qasm2.loads(qasm2.dumps(result), custom_instructions=qasm2.LEGACY_CUSTOM_INSTRUCTIONS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=110)
    parser.add_argument("--seed", type=int, default=1000, help="the first case")
    parser.add_argument("--widest", type=int, default=100)
    arguments = parser.parse_args()
    tally, seconds = Counter(), []
    for seed in range(arguments.seed, arguments.seed + arguments.cases):
        rng = np.random.default_rng([seed, 1])
        name = list(CHANGES)[seed % len(CHANGES)]
        right = Recipe(str(rng.choice(FAMILIES)), seed, by_cx=rng.uniform() < 0.25)
        changed = replace(right, **CHANGES[name][0])
        width = int(rng.integers(30, arguments.widest + 1))
        form = rng.choice(["logical"] * 3 + [f"level {k}" for k in range(4)] + ["file 2"])
        differs = np.linalg.norm(output(right, width) - output(changed, width)) > 1e-6
        circuit = compiled(build(changed, width), form, seed)
        start = time.process_time()
        result = qverdict.check(circuit, build(right, width))
        seconds.append(time.process_time() - start)
        message = " ".join(finding.message for finding in result.findings[1:2])
        named = bool(message and re.search(CHANGES[name][1], message))
        group = "equivalent" if not differs else "logical" if form == "logical" else "compiled"
        marks = ["cases", result.status, *["named"] * named, *["repaired"] * bool(result.repaired)]
        tally.update((group, mark) for mark in marks)
        print(
            f"{seed} {right.family}{' by cx' * right.by_cx}, {width} qubits, {form}, {name}"
            f"{'' if differs else ' (equivalent)'}: {', '.join(marks[1:])}, "
            f"{seconds[-1]:.1f} s. {message}",
            flush=True,
        )
    for group in ("logical", "compiled", "equivalent"):
        print(group, {mark: count for (own, mark), count in sorted(tally.items()) if own == group})
    print(f"seconds: median {np.median(seconds):.1f}, most {max(seconds):.1f}")


if __name__ == "__main__":
    main()
