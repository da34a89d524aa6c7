import csv
import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.quantum_info import DensityMatrix, Operator, Statevector, SuperOp
from qiskit_aer.noise import depolarizing_error, thermal_relaxation_error

from qverdict import InputError, load_device
from qverdict.advantage import coherent_accuracy, concept_circuit, fit_circuit_visibility, task
from qverdict.advantage.coherent.archetypes import archetype, resolve_device
from qverdict.advantage.coherent.timing import with_noise
from qverdict.devices.described import both_ways, grid_pairs
from qverdict.devices.device import Coupler, Device, Qubit

PERFECT = Qubit(1e9, 1e9, 0, 1e-8, 0, 0, 0)


def chip(pairs, seed=0):
    """An uneven device that is noisy enough for every term to matter."""
    rng = np.random.default_rng(seed)
    qubits = {
        site: Qubit(t1, t1 * rng.uniform(0.5, 2), 2e-3, 3e-8, *rng.uniform(0, 0.05, 2), 1e-6)
        for site, t1 in enumerate(rng.uniform(1e-5, 3e-5, np.max(pairs) + 1))
    }
    couplers = {}
    for pair in pairs:
        couplers |= both_ways([pair], Coupler(*rng.uniform((0.01, 1e-7), (0.04, 3e-7))))
    return Device("chip", "superconducting", qubits[0], Coupler(0.02, 2e-7), qubits, couplers)


def brute_force(result, device, noise, concept, functions):
    """Each explicit phase state's accuracy, from density matrices and Aer's channels."""
    noisy = with_noise(result.protocol, device)
    program, qubits = noisy.program, len(result.places)

    def relax(qubit, seconds):
        cal = noisy.qubits[qubit]
        return [(SuperOp(thermal_relaxation_error(cal.t1, cal.t2, seconds)), [qubit])] * bool(
            seconds
        )

    steps = []
    for op, each in zip(program.ops, noisy.noise, strict=True):
        for qubit, wait in zip(op.qubits, each.waits, strict=True):
            steps += relax(qubit, wait)
        if op.matrix is not None:
            error = SuperOp(depolarizing_error(each.depolarizing, len(op.qubits)))
            steps.append((error @ SuperOp(Operator(op.matrix)), list(op.qubits)))
            for qubit in op.qubits:
                steps += relax(qubit, each.duration)
    outcomes = (np.arange(2**qubits)[:, None] >> np.arange(qubits) & 1).astype(np.uint8)
    positions, answers = result.protocol.decoder.decode(outcomes)
    embedded = outcomes @ np.array([1 << program.qubits.index(place) for place in result.places])
    read = [program.ops[position].qubits[0] for position in program.readouts]
    confusion = np.ones((1, 1))
    for cal in (noisy.qubits[qubit] for qubit in read):
        one = [[1 - cal.p1_given_0, cal.p0_given_1], [cal.p1_given_0, 1 - cal.p0_given_1]]
        confusion = np.kron(one, confusion)
    for function in functions:
        density = np.zeros((2**program.width,) * 2)
        density[np.ix_(embedded, embedded)] = task.noisy_state(function, noise)
        state = DensityMatrix(density)
        for channel, on in steps:
            state = state.evolve(channel, on)
        right = answers == task.labels(function, concept, positions @ (1 << np.arange(qubits)))
        yield confusion @ state.probabilities(read) @ right


@pytest.mark.parametrize(
    ("channel", "concept", "options"),
    [
        ("dephasing", 0b111, {}),
        ("depolarizing", 0b101, {"layout": [0, 1, 2]}),
        ("relaxation", 0b101, {"layout": [0, 1, 3]}),
        ("relaxation", 0b011, {}),
        ("relaxation", 0b111, {"routing": "paper", "layout": [0, 1, 2]}),
    ],
)
def test_accuracy_is_the_mean_over_all_three_qubit_functions(channel, concept, options):
    device = chip([(0, 1), (1, 2), (2, 3)])
    result = coherent_accuracy(3, device, channel, 0.1, concept=concept, **options)
    # A function and its complement are the same state.
    functions = np.unpackbits(np.arange(128, dtype=np.uint8)[:, None], axis=1)
    exact = brute_force(result, device, task.Preparation(channel, 0.1), concept, functions)
    assert result.accuracy == pytest.approx(np.mean(list(exact)), abs=1e-4)


@pytest.mark.parametrize(
    ("source", "channel", "weight", "routing"),
    [
        ("B", "relaxation", 8, "paper"),
        ("C", "depolarizing", 4, "tree"),
        (chip(grid_pairs(8)), "relaxation", 6, "tree"),
    ],
)
def test_accuracy_matches_explicit_states_of_eight_qubits(source, channel, weight, routing):
    result = coherent_accuracy(8, source, channel, 0.1, weight, routing)
    rng, noise = np.random.default_rng(3), task.Preparation(channel, 0.1)
    functions = [task.random_function(8, rng) for _ in range(12)]
    each = list(brute_force(result, resolve_device(source, 8), noise, 2**weight - 1, functions))
    assert abs(np.mean(each) - result.accuracy) < min(3.5 * np.std(each) / 11**0.5, 0.008)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.permutations(range(9)), st.integers(1, 6), st.integers(0, 31), st.booleans())
def test_a_noiseless_tree_is_always_right(order, qubits, bits, fixed):
    concept = (2 * bits + 1) % 2**qubits
    couplers = both_ways(grid_pairs(9), Coupler(0, 1e-7))
    device = Device(
        "ideal", "unknown", PERFECT, Coupler(0, 1e-7), dict.fromkeys(range(9), PERFECT), couplers
    )
    layout = order[:qubits] if fixed else None
    result = coherent_accuracy(qubits, device, strength=0, concept=concept, layout=layout)
    assert result.accuracy == pytest.approx(1)
    assert not fixed or list(result.places) == layout
    function = task.random_function(qubits, np.random.default_rng(bits))
    outcomes = (np.arange(2**qubits)[:, None] >> np.arange(qubits) & 1).astype(np.uint8)
    amplitudes = np.zeros(512)
    amplitudes[outcomes @ (1 << np.array(result.places))] = task.phase_state(function)
    program, circuit = result.protocol.program, result.protocol.circuit
    read = [program.qubits[program.ops[position].qubits[0]] for position in program.readouts]
    state = Statevector(amplitudes).evolve(circuit.remove_final_measurements(inplace=False))
    positions, answers = result.protocol.decoder.decode(outcomes)
    right = answers == task.labels(function, concept, positions @ (1 << np.arange(qubits)))
    assert state.probabilities(read) @ right == pytest.approx(1)
    for op in program.ops:
        assert len(op.qubits) == 1 or tuple(program.qubits[q] for q in op.qubits) in couplers


def test_the_papers_circuit_answers_in_bit_zero():
    function = task.random_function(4, np.random.default_rng(0))
    gates = concept_circuit(4, "1011").remove_final_measurements(inplace=False)
    seen = np.flatnonzero(
        Statevector(task.phase_state(function)).evolve(gates).probabilities() > 1e-9
    )
    assert len(seen) == 8
    assert np.array_equal(seen & 1, task.labels(function, 0b1011, seen & ~1))


def test_closed_forms_on_device_a():
    result = coherent_accuracy(8, "A", "dephasing", 0.05, routing="paper")
    assert result.v_circuit == pytest.approx((1 - 0.04 / 3) ** 7 * (1 - 2e-4))
    assert result.v_readout == pytest.approx(0.998 * 0.999**7)
    assert result.v_prep == pytest.approx(0.9**8)
    assert result.accuracy == pytest.approx(result.product_accuracy)
    assert (result.stderr, result.two_qubit_gates) == (0, 7)


@pytest.mark.parametrize(
    ("nanoseconds", "counted"), [(150, 0), (200, 200), (250, 400), (6600, 6700)]
)
def test_the_paper_rounds_waits(nanoseconds, counted):
    assert archetype("B", 4).rounded(nanoseconds * 1e-9) == pytest.approx(counted * 1e-9)


@pytest.mark.parametrize(("device", "floor"), [("A", 0.58), ("B", 0.93), ("C", 0.50)])
def test_trees_at_forty_qubits(device, floor):
    result = coherent_accuracy(40, device)
    assert result.v_circuit >= floor
    assert result.two_qubit_gates == 39
    assert 0 < result.stderr < 0.001 or device == "A"


def test_idling_on_c_is_every_wait_of_an_unfinished_qubit():
    result = coherent_accuracy(40, "C")
    clock, idle = [0] * 40, 0
    for op in result.protocol.program.ops:
        if op.name == "cx":
            start = max(clock[qubit] for qubit in op.qubits)
            for qubit in op.qubits:
                idle, clock[qubit] = idle + start - clock[qubit], start + 1
    assert result.v_circuit == pytest.approx((1 - 0.04 / 3) ** 39 * 0.998 * math.exp(-idle / 200))


def test_sampling_error_covers_the_spread_over_seeds():
    runs = [coherent_accuracy(24, "C", weight=6, seed=seed) for seed in range(20)]
    assert np.std([run.accuracy for run in runs]) == pytest.approx(runs[0].stderr, rel=0.5)


def test_a_tree_goes_around_a_dead_or_poor_coupler():
    ring = chip([(site, (site + 1) % 8) for site in range(8)])
    for bad in (Coupler(0.001, 1e-7, suspect=True), Coupler(0.3, 1e-7)):
        device = replace(ring, couplers=ring.couplers | both_ways([(2, 3)], bad))
        result = coherent_accuracy(8, device)
        assert not any(set(op.qubits) == {2, 3} for op in result.protocol.program.ops)
        assert not result.notes


def test_an_unavoidable_dead_coupler_leaves_a_coin_toss():
    line = chip([(0, 1), (1, 2)])
    device = replace(line, couplers=line.couplers | both_ways([(1, 2)], Coupler(0.01, 1e-7, True)))
    result = coherent_accuracy(3, device)
    assert result.accuracy == pytest.approx(0.5)
    assert "dead couplers" in result.notes[0]


def test_the_chosen_places_are_near_the_best_of_all():
    device = chip(grid_pairs(9), seed=5)
    every = itertools.combinations(range(9), 4)
    best = max(coherent_accuracy(4, device, strength=0, layout=places).accuracy for places in every)
    assert coherent_accuracy(4, device, strength=0).accuracy > best - 0.003


@pytest.mark.parametrize(("name", "qubits"), [("ibm_fez", 156), ("ibm_brisbane", 30)])
def test_circuits_use_only_the_devices_gates(name, qubits):
    device = load_device(name)
    circuit: QuantumCircuit = coherent_accuracy(qubits, device).protocol.circuit
    for item in circuit.data:
        on = tuple(circuit.find_bit(qubit).index for qubit in item.qubits)
        assert device.target.instruction_supported(item.name, on)


def test_the_fit_recovers_its_model():
    weights = range(2, 20)
    seen = [math.exp(-0.003 * weight**2.1) for weight in weights]
    assert fit_circuit_visibility(weights, seen) == pytest.approx((0.003, 2.1))


@pytest.mark.parametrize(("device", "within"), [("A", 0.01), ("B", 0.02), ("C", 0.10)])
def test_published_circuit_visibilities(shared_data, device, within):
    with (shared_data / "advantage-reference" / "coherent_vm_simulated.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["device"] == device]
    for row in (row for row in rows if int(row["n_q"]) in (5, 8, 12)):
        weight = int(row["alpha_weight"])
        result = coherent_accuracy(int(row["n_q"]), device, weight=weight, routing="paper")
        assert result.v_circuit == pytest.approx(float(row["v_m"]), abs=within)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"qubits": 0}, "qubits must be a whole number from 1 to 1,000"),
        ({"qubits": 4.5}, "qubits must be a whole number"),
        ({"qubits": 200, "device": "ibm_fez"}, "needs 200 qubits, but ibm_fez has 156"),
        ({"qubits": 4, "device": "D"}, "unknown device"),
        ({"qubits": 4, "routing": "best"}, "routing must be tree or paper"),
        ({"qubits": 4, "seed": -1}, "seed must be"),
        ({"qubits": 3, "layout": [0, 1, 1]}, "3 different qubits"),
        ({"qubits": 3, "device": chip([(0, 1), (2, 3)])}, "needs 3 connected qubits"),
        ({"qubits": 2, "device": chip([(0, 1), (2, 3)]), "layout": [0, 3]}, "join qubit 0 to"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        coherent_accuracy(**arguments)
