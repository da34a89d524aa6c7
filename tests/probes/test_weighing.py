"""Verdicts with probes, on a simulated device that strays from its calibration."""

import json

import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm2
from qiskit.primitives import StatevectorSampler
from qiskit_ibm_runtime import SamplerV2
from qiskit_ibm_runtime.fake_provider import FakeManilaV2

from qverdict import InputError, Verdict, diagnose, investigate, load_device, plan_probes
from qverdict.circuit.lowering import lower
from qverdict.cli import main
from qverdict.inputs.circuits import load_circuit
from qverdict.simulation.wide.clifford import record_columns, to_stim
from qverdict.training.machines import machine_for

BUG, NOISE, UNCERTAIN = Verdict


def entangled(degrees=90, width=3, phase=False):
    circuit = QuantumCircuit(width)
    circuit.ry(np.radians(degrees), 0)
    for qubit in range(1, width):
        circuit.cx(qubit - 1, qubit)
    if phase:
        circuit.z(1)
    circuit.measure_all()
    return circuit


class Pipeline:
    def __init__(self):
        self.rng = np.random.default_rng(0)
        self.machine = machine_for(load_device("ibm_fez"), 3, self.rng).strayed(self.rng, 0.5)

    def __call__(self, circuit, shots):
        return self.machine.counts(self.machine.compile(circuit), shots, self.rng)

    def run(self, probes):
        return [(probe, self(probe.circuit, probe.shots)) for probe in probes]


@pytest.fixture
def lab():
    pipeline = Pipeline()
    return pipeline, {"device": "ibm_fez", "layout": pipeline.machine.layout}


def probed(lab, ran, shots=4096, **plan):
    pipeline, known = lab
    counts = pipeline(ran, shots)
    results = pipeline.run(plan_probes(ran, **known, **plan))
    return diagnose(entangled(), counts, **known), diagnose(
        entangled(), counts, **known, probes=results
    )


@pytest.mark.parametrize(("degrees", "verdict"), [(95, BUG), (90, NOISE)])
def test_five_degrees_persist(lab, degrees, verdict):
    alone, weighed = probed(lab, entangled(degrees), shots=1000, sites=4)
    assert alone.verdict is not BUG
    assert weighed.verdict is verdict
    if verdict is BUG:
        assert (weighed.findings[0].kind, weighed.findings[0].qubits) == ("gate_fault", (0,))


def test_a_phase_bug_shows_in_other_bases_unless_only_the_output_is_meant(lab):
    alone, weighed = probed(lab, entangled(phase=True), kinds=["basis"])
    assert (alone.verdict, weighed.verdict) == (NOISE, BUG)
    pipeline, known = lab
    results = pipeline.run(plan_probes(entangled(phase=True), **known))
    counts = pipeline(entangled(phase=True), 4096)
    assert (
        diagnose(entangled(), counts, **known, expected="000,111", probes=results).verdict is NOISE
    )


def test_probes_that_bypass_the_pipeline_clear_nothing(lab):
    pipeline, known = lab
    odd = {"000": 900, "111": 250, "010": 700, "100": 150, "110": 1000, "001": 400}
    alone = diagnose(entangled(), odd, **known)
    assert alone.verdict is not NOISE
    for kinds in (["repeat", "twirled", "moved"], ["twirled", "moved"]):
        clean = pipeline.run(plan_probes(entangled(), **known, kinds=kinds))
        assert diagnose(entangled(), odd, **known, probes=clean).verdict is alone.verdict


def test_clean_probes_never_clear_a_logic_mismatch(lab):
    pipeline, known = lab
    results = pipeline.run(plan_probes(entangled(), **known))
    diagnosis = diagnose(entangled(), pipeline(entangled(), 999), expected="010", probes=results)
    assert diagnosis.verdict is BUG


def test_the_readout_probe_names_a_bad_qubit(lab):
    pipeline, known = lab
    zeros, ones = plan_probes(entangled(), **known, kinds=["readout"])
    results = {zeros: {"000": 800, "010": 200}, ones: {"111": 1000}}
    last = diagnose(entangled(), pipeline(entangled(), 999), **known, probes=results).findings[-1]
    assert (last.kind, last.qubits) == ("bad_qubit", (1,))
    assert f"physical qubit {known['layout'][1]}) reads 0 as 1 in 20.0%" in last.message


@pytest.mark.parametrize(("degrees", "verdict"), [(90, NOISE), (125, BUG)])
def test_investigate_settles_a_doubt_within_its_budget(lab, degrees, verdict):
    (pipeline, known), spent = lab, []

    def executor(circuit, shots):
        spent.append(shots)
        for at, item in enumerate(circuit.data):
            if item.name == "ry":
                turned = item.operation.base_class(np.radians(degrees))
                circuit.data[at] = item.replace(operation=turned)
        return pipeline(circuit, shots)

    diagnosis = investigate(
        entangled(), executor, **known, expected="000,111", shots=2, budget=9000
    )
    assert diagnosis.verdict is verdict
    assert len(spent) > 1
    assert diagnosis.shots == sum(spent) <= 9000


def test_investigate_on_the_runtime_sampler_in_local_mode():
    sampler = SamplerV2(mode=FakeManilaV2())
    sampler.options.simulator.seed_simulator = 1
    diagnosis = investigate(entangled(), sampler, thorough=True, budget=20_000)
    assert (diagnosis.verdict, diagnosis.features["probe_sites"] > 1) == (NOISE, True)
    assert 15_000 < diagnosis.shots <= 20_000


def test_nothing_runs_if_the_input_is_unusable():
    def executor(circuit):
        raise AssertionError("a shot was spent")

    for arguments in ({"expected": "01"}, {"budget": 10, "shots": 20}, {"device": "ibm_nowhere"}):
        with pytest.raises(InputError):
            investigate(entangled(), executor, **arguments)


def test_a_plan_with_one_sampler_result():
    sampler, plan = (
        StatevectorSampler(seed=np.random.default_rng(0)),
        plan_probes(entangled(), shots=4000),
    )
    result = sampler.run([(probe.circuit, None, probe.shots) for probe in plan]).result()
    counts = {"000": 3, "111": 2}
    assert diagnose(entangled(), counts, probes=(plan, result)).verdict is NOISE
    with pytest.raises(InputError, match="as many results"):
        diagnose(entangled(), counts, probes=(plan[1:], result))
    with pytest.raises(InputError, match="pairs of a Probe"):
        diagnose(entangled(), counts, probes=[counts])


@pytest.mark.parametrize("phase", [False, True])
def test_a_phase_bug_on_forty_qubits(phase):
    def run(circuit, shots):
        program = lower(circuit)
        bits = to_stim(program).compile_sampler(seed=1).sample(shots)[:, record_columns(program)]
        bits ^= np.random.default_rng(shots).random(bits.shape) < 0.012
        return ["".join(map(str, row[::-1].astype(int))) for row in bits]

    ran = entangled(width=40, phase=phase)
    results = [(p, run(p.circuit, p.shots)) for p in plan_probes(ran, shots=10_000, device="heron")]
    diagnosis = diagnose(entangled(width=40), run(ran, 1000), device="heron", probes=results)
    assert diagnosis.verdict is (BUG if phase else NOISE)


def test_the_command_line_round_trip(lab, tmp_path, capsys):
    pipeline, _ = lab
    circuit, counts, folder = (tmp_path / name for name in ("c.qasm", "counts.json", "probes"))
    qasm2.dump(entangled(), circuit)
    qasm2.dump(entangled(phase=True), ran := tmp_path / "ran.qasm")
    counts.write_text(json.dumps(pipeline(entangled(phase=True), 2000)))
    plan = ["probes", "plan", str(ran), "--out", str(folder)]
    judge = ["diagnose", str(circuit), str(counts), "--probes", str(folder)]
    assert (main(plan), main(plan), main(judge)) == (0, 2, 2)
    assert "has no results yet" in capsys.readouterr().err
    jobs = []
    for entry in json.loads((folder / "probes.json").read_text())["probes"]:
        jobs.append(job := tmp_path / entry["name"])
        job.mkdir()
        (job / "circuit.qasm").write_text((folder / entry["file"]).read_text())
        result = pipeline(load_circuit(job / "circuit.qasm"), entry["shots"])
        (job / "counts.json").write_text(json.dumps(result))
    assert main(["probes", "collect", str(folder), *map(str, jobs[1:])]) == 2
    assert main(["probes", "collect", str(folder), *map(str, jobs)]) == 0
    assert (main(judge[:3]), main(judge)) == (0, 1)
    (folder / "probes.json").write_text('{"format_version": 1, "probes": [{"name": "../x"}]}')
    assert main(judge) == 2
