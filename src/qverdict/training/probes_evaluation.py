"""What probes add, on simulated devices: settled doubts, phase-only bugs and 5-degree errors."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import count, islice
from typing import Any, NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction
from qiskit.circuit.library import SGate, ZGate
from qiskit.transpiler.passes import BarrierBeforeFinalMeasurements

from qverdict.api.diagnose import diagnose_case
from qverdict.circuit.lowering import lower
from qverdict.devices.load import load_device
from qverdict.inference.case import Case, read_case
from qverdict.paper.features import total_variation
from qverdict.probes import plan_probes, weigh_probes
from qverdict.results import Diagnosis, Verdict
from qverdict.simulation.statevector import final_state
from qverdict.training.bugs import pick
from qverdict.training.cases import ideal_output, simulated_case
from qverdict.training.evaluation.replication import SEVERITY
from qverdict.training.evaluation.scoring import share_of
from qverdict.training.evaluation.tables import table
from qverdict.training.machines import machine_for, random_device
from qverdict.training.paper import DEVICE, SHOTS
from qverdict.training.paper_circuits import paper_circuits
from qverdict.training.probes_pipeline import Pipeline
from qverdict.training.tasks import map_tasks

_DOUBT_SHOTS = (100, 200, 500, 1000, 4096, 20_000)
_DRAWS_A_CASE = 200
# The default plan and, if that leaves a doubt, a second on more qubits: 100,000 shots in all.
_ROUNDS: Sequence[dict[str, Any]] = (
    {},
    {"shots": 60_000, "sites": 4, "kinds": ["twirled", "moved"], "seed": 1},
)
_ANGLE = math.radians(5)
_GROUPS = {
    "uncertain": "UNCERTAIN runs, 2 to 7 qubits",
    "suite phase": "The 105 circuits: phase-only bugs",
    "added phase": "The 105 circuits: a phase-only Z or S added",
    "suite correct": "The 105 circuits: correct",
    "angle": "5-degree angle errors",
    "angle control": "The same circuits, correct",
}


class Trial(NamedTuple):
    """A run, its verdict alone, and its probes' results in the rounds that they would be run in."""

    group: str
    name: str
    is_bug: bool
    case: Case
    alone: Diagnosis
    rounds: Iterator[list[Any]]


def evaluate(*, cases: int, seed: int, workers: int | None) -> dict[str, Any]:
    """Probe `cases` uncertain runs, the paper's suite, and `cases // 2` small angle errors.

    Fewer than 60 cases also take only part of the suite's correct circuits.
    """
    suite = paper_circuits()
    correct = [k for k, each in enumerate(suite) if each.bug is None]
    correct = correct[:: max(60 // max(cases, 1), 1)]
    tasks = [("uncertain", index) for index in range(cases)]
    tasks += [
        ("suite phase", k) for k, each in enumerate(suite) if each.bug and each.bug.distance < 1e-9
    ]
    tasks += [("added phase", index) for index in correct[::2]]
    tasks += [("suite correct", index) for index in correct]
    tasks += [(group, k) for group in ("angle", "angle control") for k in range(cases // 2)]
    outcomes = map_tasks(partial(_outcome, seed=seed), tasks, workers)
    return {"seed": seed, "outcomes": [outcome for outcome in outcomes if outcome]}


def tables(result: dict[str, Any]) -> str:
    """The results as Markdown."""
    rows = []
    for group, title in _GROUPS.items():
        own = [outcome for outcome in result["outcomes"] if outcome["group"] == group]
        for stage, label in (("alone", "The run alone"), ("probed", "With probes")):
            grades = [_grade(outcome[stage], outcome["is_bug"]) for outcome in own]
            if own and (stage, group) != ("alone", "uncertain"):
                right = share_of(grade == "right" for grade in grades)
                others = map(grades.count, ("uncertain", "false bug", "missed bug"))
                rows.append((f"{title} ({len(own)})", label, right, *others))
    return table(("Cases", "Counts", "Right", "Uncertain", "False bugs", "Missed bugs"), rows)


def _grade(verdict: str, is_bug: bool) -> str:
    if verdict == Verdict.UNCERTAIN:
        return "uncertain"
    if (verdict == Verdict.SOFTWARE_BUG) == is_bug:
        return "right"
    return "missed bug" if is_bug else "false bug"


def _outcome(task: tuple[str, int], *, seed: int) -> dict[str, Any] | None:
    if (trial := make_trial(*task, seed)) is None:
        return None
    results: list[Any] = []
    for more in trial.rounds:
        results += more
        probed = weigh_probes(trial.case, trial.alone, results)
        if probed.verdict is not Verdict.UNCERTAIN:
            break
    return {
        "group": trial.group,
        "name": trial.name,
        "is_bug": trial.is_bug,
        "alone": str(trial.alone.verdict),
        "probed": str(probed.verdict),
        "probe_shots": sum(probe.shots for probe, _ in results),
    }


def make_trial(group: str, index: int, seed: int, engine: str = "aer") -> Trial | None:
    """One case of a group; `None` where a suite circuit takes no such bug."""
    if group == "uncertain":
        return _uncertain(index, seed, engine)
    rng = np.random.default_rng([seed, index, len(group.split()[0])])
    if group.startswith("angle"):
        name, intended, faulty = _with_angle_error(index, rng)
        plan: dict[str, Any] = {"shots": 400_000, "sites": 4, "bases": 4}
    else:
        labelled = paper_circuits()[index]
        name, intended = labelled.name, labelled.circuit
        faulty = _with_phase(intended, rng) if group == "added phase" else labelled.faulty
        plan = {"shots": 2 * SHOTS, "kinds": ["basis"]}
    if faulty is None:
        return None
    is_bug = not group.endswith(("control", "correct"))
    device = load_device(DEVICE)
    machine = machine_for(device, intended.num_qubits, rng)
    ran = faulty if is_bug else intended
    if compiles := not group.startswith("angle"):
        plan["layout"] = machine.layout
    else:
        ran = machine.compiler.run(BarrierBeforeFinalMeasurements()(ran))
    pipeline = Pipeline(machine, SEVERITY, [seed, index], compiles=compiles, engine=engine)
    case = read_case(intended, pipeline(ran, SHOTS), device=device, layout=machine.layout)
    rounds = iter([pipeline.run(plan_probes(ran, device=device, seed=seed, **plan))])
    return Trial(group, name, is_bug, case, diagnose_case(case), rounds)


def _uncertain(index: int, seed: int, engine: str) -> Trial | None:
    """The first run of this index's own series, bugs and correct runs in turn, that is in doubt."""
    for number in islice(count(index * _DRAWS_A_CASE + index % 2), _DRAWS_A_CASE - 1):
        rng = np.random.default_rng([seed, number])
        device = random_device(rng)
        drawn = simulated_case(
            number,
            split="test",
            qubits=(2, 7),
            seed=seed,
            device=device,
            severity=None,
            engine="density",
        )
        logical = drawn.circuit is drawn.logical
        machine = machine_for(device, (drawn.logical or drawn.circuit).num_qubits, rng)
        severity, shots = rng.uniform(), pick(rng, _DOUBT_SHOTS)
        layout = machine.layout if logical else None
        pipeline = Pipeline(machine, severity, [seed, number], compiles=logical, engine=engine)
        case = read_case(drawn.circuit, pipeline(drawn.faulty, shots), device=device, layout=layout)
        if (alone := diagnose_case(case)).verdict is Verdict.UNCERTAIN:
            known: dict[str, Any] = {"device": device, "layout": layout}
            rounds = (pipeline.run(plan_probes(drawn.faulty, **known, **each)) for each in _ROUNDS)
            return Trial("uncertain", drawn.name, drawn.is_bug, case, alone, rounds)
    return None


def _with_phase(circuit: QuantumCircuit, rng: np.random.Generator) -> QuantumCircuit | None:
    """The circuit with a Z or S that changes its state and leaves its output alone."""
    if lower(circuit).dynamic:
        return None
    gates = [at for at, item in enumerate(circuit.data) if item.is_standard_gate()]
    for at in rng.permutation(gates)[:12].tolist():
        faulty, qubit = circuit.copy(), pick(rng, circuit.data[at].qubits)
        faulty.data.insert(at + 1, CircuitInstruction(pick(rng, (ZGate(), SGate())), [qubit]))
        hidden = total_variation(ideal_output(circuit), ideal_output(faulty)) < 1e-9
        if hidden and _fidelity(circuit, faulty) < 0.7:
            return faulty
    return None


def _with_angle_error(
    index: int, rng: np.random.Generator
) -> tuple[str, QuantumCircuit, QuantumCircuit]:
    """The suite's own 5-degree bug, then its correct circuits with one angle off by as much."""
    suite = paper_circuits()
    if not index:
        own = next(each for each in suite if "5deg" in each.name and "15" not in each.name)
        return own.name, own.circuit, own.faulty
    while True:
        labelled = pick(rng, [each for each in suite if each.bug is None])
        circuit = labelled.circuit
        turning = [at for at, item in enumerate(circuit.data) if len(item.params) == 1]
        if turning and not lower(circuit).dynamic:
            faulty, item = circuit.copy(), circuit.data[at := pick(rng, turning)]
            angle = item.params[0] + pick(rng, (-1, 1)) * _ANGLE
            faulty.data[at] = item.replace(operation=item.operation.base_class(angle))
            # At least half of the most that five degrees can do to a state.
            if 1 - _fidelity(circuit, faulty) > math.sin(_ANGLE / 2) ** 2 / 2:
                return labelled.name, circuit, faulty


def _fidelity(first: QuantumCircuit, second: QuantumCircuit) -> float:
    """The fidelity of the two states, or 1 if some qubit is not measured."""
    programs = lower(first), lower(second)
    if any(len(program.outputs) < program.width for program in programs):
        return 1.0
    return float(abs(np.vdot(*map(final_state, programs))) ** 2)
