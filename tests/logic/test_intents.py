"""Patterns, properties, unitaries, functions, values and lists, at every reach."""

import json

import numpy as np
import pytest
from qiskit import QuantumCircuit, QuantumRegister, qasm3, transpile
from qiskit.circuit import Parameter
from qiskit.circuit.library import CCZGate, QFTGate, XXPlusYYGate
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import Operator, SparsePauliOp, Statevector
from qiskit.transpiler import CouplingMap

from qverdict import Computes, InputError, Value, check, diagnose, diagnose_estimates
from qverdict.cli import main
from qverdict.mitigation import UnsafeToMitigateError, guard


def status(circuit, expected):
    return check(circuit, expected, repair=False).status


def compiled(circuit, level=1):
    line = CouplingMap.from_line(circuit.num_qubits + 2)
    options = {"optimization_level": level, "seed_transpiler": 1}
    return transpile(circuit, basis_gates=["rz", "sx", "cz"], coupling_map=line, **options)


def without(circuit, index):
    changed = circuit.copy()
    del changed.data[index]
    return changed


def ghz(width=3, angle=np.pi / 2):
    circuit = QuantumCircuit(width)
    circuit.ry(angle, 0)
    circuit.cx(range(width - 1), range(1, width))
    return circuit


def adder(bits):
    """Cuccaro's ripple-carry adder, modulo the registers' size, with one ancilla."""
    a, b, c = QuantumRegister(bits, "a"), QuantumRegister(bits, "b"), QuantumRegister(1, "c")
    circuit = QuantumCircuit(a, b, c)
    steps = list(zip([c[0], *a[:-1]], b, a, strict=True))
    for x, y, z in steps:
        circuit.cx(z, [y, x])
        circuit.ccx(x, y, z)
    for x, y, z in steps[::-1]:
        circuit.ccx(x, y, z)
        circuit.cx([z, x], [x, y])
    return circuit


ADDS = Computes(lambda a, b: a + b, inputs=["a", "b"], outputs=["b"])


def qft(width, sign=1, swaps=True):
    circuit = QuantumCircuit(width)
    for top in reversed(range(width)):
        circuit.h(top)
        for low in range(top):
            circuit.cp(sign * np.pi / 2 ** (top - low), low, top)
    for low in range(width // 2 * swaps):
        circuit.swap(low, width - 1 - low)
    return circuit


def hopping(width, layers, stray=None):
    circuit, rng = QuantumCircuit(width), np.random.default_rng(0)
    circuit.x(range(0, width, 2))
    for layer in range(layers):
        for low in range(layer % 2, width - 1, 2):
            circuit.append(XXPlusYYGate(rng.uniform(1, 2)), [low, low + 1])
            circuit.rzz(0.4, low, low + 1)
        if stray and stray[0] == layer:
            circuit.rx(stray[1], width // 2)
    return circuit


def test_bits_that_may_be_anything():
    circuit = QuantumCircuit(3)
    circuit.x(2)
    circuit.ry(0.4, 1)
    for expected in ("1x0", {"1x0": 1}, "1xx", {"10x": 0.96, "110": 0.04}):
        assert status(circuit, expected) == "cleared"
    for expected in ("0x0", "1x1", {"1x0", "0x0"}, {"10x": 0.5, "110": 0.5}):
        assert status(circuit, expected) == "mismatch"
    assert "expected 1x1" in check(circuit, "1x1").summary
    assert status(ghz(60), {"1" + "x" * 58 + "1": 0.5, "0" + "x" * 59: 0.5}) == "cleared"


@pytest.mark.parametrize(
    ("width", "layers", "stray", "result"),
    [
        (6, 4, None, "cleared"),
        (6, 4, (2, 0.09), "mismatch"),
        (100, 1, None, "cleared"),
        (100, 1, (0, 0.3), "mismatch"),
        (100, 12, None, "cleared"),
        (100, 12, (1, 0.5), "mismatch"),
        (100, 12, (10, np.pi), "mismatch"),
    ],
)
def test_a_conserved_number(width, layers, stray, result):
    found = check(
        hopping(width, layers, stray), lambda bits: bits.count("1") == width // 2, repair=False
    )
    assert found.status == result
    assert ("not a proof" in found.summary) == (width == 100 and not stray)


def test_a_conserved_number_as_a_value_and_once_compiled():
    number = SparsePauliOp.from_sparse_list([("Z", [k], 1) for k in range(40)], 40)
    deep = compiled(hopping(40, 14))
    assert status(deep, Value(number, equals=0)) == "cleared"
    assert status(deep, Value(number, equals=2)) == "mismatch"
    assert status(deep, lambda bits: bits.count("1") == 20) == "cleared"
    assert status(deep, lambda bits: bits.startswith("0")) == "untested"


@pytest.mark.parametrize("width", [3, 16])
def test_a_unitary(width):
    for right in (qft(width), compiled(qft(width))):
        assert status(right, QFTGate(width)) == "cleared"
    for wrong in (qft(width, -1), qft(width, swaps=False), without(qft(width), width - 1)):
        found = check(wrong, QFTGate(width), repair=False)
        assert found.status == "mismatch"
        assert "from the input" in found.summary


def test_a_phase_between_inputs_is_a_different_unitary():
    idle = QuantumCircuit(3)
    idle.id(0)
    assert "inputs 000 and 111" in check(idle, CCZGate()).summary
    assert status(qft(3), Operator(QFTGate(3)).data * 1j) == "cleared"


def test_an_ancilla_of_a_unitary_must_come_back():
    circuit = QuantumCircuit(4)
    circuit.ccx(0, 1, 3)
    circuit.cz(3, 2)
    assert status(circuit, CCZGate()) == "mismatch"
    circuit.ccx(0, 1, 3)
    assert status(circuit, CCZGate()) == "cleared"


@pytest.mark.parametrize(("bits", "native"), [(3, False), (3, True), (30, False), (12, True)])
def test_an_adder(bits, native):
    prepare = compiled if native else lambda circuit: circuit
    found = check(prepare(adder(bits)), ADDS)
    assert found.status == "cleared"
    assert ("not a proof" in found.summary) == (bits > 6)
    for index in (2, 3 * bits - 4, 6 * bits - 2):
        found = check(prepare(without(adder(bits), index)), ADDS, repair=False)
        assert found.status == "mismatch"
        assert "from a = " in found.summary


def test_gates_that_prepare_a_functions_input():
    def run(fenced):
        circuit = adder(2).copy_empty_like()
        circuit.x([0, 3])
        if fenced:
            circuit.barrier()
        return circuit.compose(adder(2)).measure_all(inplace=False)

    assert diagnose(run(True), {"01101": 970, "01001": 30}, expected=ADDS).logic_checked
    assert (status(run(True), ADDS), status(run(False), ADDS)) == ("cleared", "inconclusive")


def test_values_and_lists():
    assert status(ghz(), Value("XXX", equals=1)) == "cleared"
    assert status(ghz(angle=np.radians(95)), Value("XXX", equals=1)) == "mismatch"
    assert status(ghz(80), Value({"X" * 80: 1, "I" * 80: -3}, below=-1.9)) == "cleared"
    assert status(ghz(), Value("IIZ", above=0)) == "mismatch"
    assert status(ghz(), ["000", "111", Value("XXX", above=0.9), ghz()]) == "cleared"
    assert status(ghz(), [{"000", "111"}, Value("XXX", below=0)]) == "mismatch"


def test_an_estimators_observable_is_checked_only_by_a_value():
    def summary(expected):
        return diagnose_estimates(
            ghz(), ["XXX", "IZZ"], [0.97, 0.98], 0.01, expected=expected
        ).summary

    assert "Z0 Z1 is unchecked" in summary([ghz(), Value("XXX", equals=1)])
    assert "observables are unchecked" in summary({"000", "111"})
    assert "unchecked" not in summary([ghz(), [1, 1]])


def test_unbound_circuits_are_checked_at_random_values():
    angle = Parameter("t")
    assert "random sets" in check(ghz(angle=angle), ghz(angle=Parameter("u"))).summary
    assert status(ghz(angle=angle), lambda bits: len(set(bits)) == 1) == "cleared"
    assert "at t = " in check(ghz(angle=2 * angle), ghz(angle=angle)).summary
    for pair in ((ghz(angle=angle), "000"), (ghz(), ghz(angle=angle))):
        with pytest.raises(InputError, match="unbound"):
            check(*pair)


def test_the_guard_tells_a_property_from_a_function_of_the_circuit():
    def run(expected):
        counts = {"000": 490, "111": 480, "001": 10, "110": 12, "011": 8}
        return guard(lambda circuit: "ran", lambda circuit: counts, expected=expected)(ghz())

    for expected in (lambda s: s.count("1") % 3 == 0, lambda s: s[0] == s[1], lambda _: ghz()):
        assert run(expected) == "ran"
    with pytest.raises(UnsafeToMitigateError):
        run(lambda bits: bits == "000")
    with pytest.raises(KeyError):
        run(lambda circuit: {}[circuit.name])


def test_intents_on_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, circuit in (("add", adder(3)), ("qft", qft(3)), ("ghz", ghz())):
        (tmp_path / f"{name}.qasm").write_text(qasm3.dumps(circuit))
    (tmp_path / "value.json").write_text(json.dumps({"observable": {"XXX": 2}, "above": 1.9}))
    np.save(tmp_path / "qft.npy", Operator(QFTGate(3)).data)
    for name, intents, code in [
        ("add", ["b = a + b"], 0),
        ("add", ["b = b - a"], 1),
        ("add", ["b = exit(a)"], 2),
        ("add", ["b = 9 ** 9 ** 9"], 2),
        ("qft", ["qft", "qft.npy", "unitary:qft.qasm"], 0),
        ("qft", ["iqft"], 1),
        ("ghz", ["value.json", "0x0,1x1"], 0),
        ("ghz", ["value.json", "parity=0"], 1),
    ]:
        assert main(["check", f"{name}.qasm", *(f"--expected={i}" for i in intents)]) == code


@pytest.mark.parametrize(
    ("expected", "message"),
    [
        ("xxx", "says nothing"),
        ({"1xx": 0.5, "xx1": 0.5}, "shares outcomes"),
        (lambda bits: bits, "must return a bool"),
        (lambda bits: bits[9], "fails on '000'"),
        (np.ones((2, 2)), "not unitary"),
        (QFTGate(4), "on 4 qubits"),
        (Value("ZZ", equals=1), "on 2 qubit"),
        (Computes(abs, ["p"], [0]), "no register 'p'"),
        (Computes(abs, [0], [1, 2]), "must return 2"),
    ],
)
def test_bad_intents_name_their_cause(expected, message):
    with pytest.raises(InputError, match=message):
        check(ghz(), expected)


@pytest.mark.parametrize("seed", range(6))
def test_only_equivalent_circuits_are_cleared_by_any_form(seed):
    body, rng = random_circuit(4, 5, max_operands=2, seed=seed), np.random.default_rng(seed)
    state, wrong = Statevector(body), body.copy()
    wrong.ry(rng.uniform(0.6, 2), qubit := int(rng.integers(4)))
    wrong.rz(rng.uniform(0.6, 2), qubit)
    chances, others = state.probabilities_dict(), Statevector(wrong).probabilities_dict()
    moved = sum(abs(chances.get(k, 0) - others.get(k, 0)) for k in {*chances, *others}) / 2
    values = [SparsePauliOp.from_sparse_list([(axis, [qubit], 1)], 4) for axis in "XYZ"]
    gaps = [
        abs(state.expectation_value(v) - Statevector(wrong).expectation_value(v)) for v in values
    ]
    forms = [
        (chances, moved > 0.01),
        ({key: round(p, 2) for key, p in chances.items()}, moved > 0.06),
        (
            lambda bits: chances.get(bits, 0) > 1e-12,
            any(chances.get(k, 0) < 1e-12 < 1e-4 < p for k, p in others.items()),
        ),
        (Operator(body), True),
        ([Value(v, equals=state.expectation_value(v).real) for v in values], max(gaps) > 0.01),
    ]
    for expected, differs in forms:
        assert status(compiled(body, seed % 4), expected) == "cleared"
        assert not differs or status(compiled(wrong, seed % 4), expected) != "cleared"


@pytest.mark.parametrize(
    ("wrong", "right", "expected"),
    [
        (qft(4, sign=-1), qft(4), QFTGate(4)),
        (qft(4, swaps=False), qft(4), Operator(QFTGate(4))),
        (without(adder(3), 13), adder(3), ADDS),
        (hopping(6, 3, (1, 0.5)), hopping(6, 3), lambda bits: bits.count("1") == 3),
        (ghz(angle=np.pi / 4), ghz(), [Value("XXX", equals=1), {"0x0", "1x1"}]),
    ],
)
def test_every_form_of_intent_is_repaired_to_the_intended_circuit(wrong, right, expected):
    repaired = check(wrong, expected).repaired
    assert repaired.num_clbits == 0
    assert Operator(repaired).equiv(Operator(right), atol=3e-3)


def test_a_wide_adder_is_repaired():
    wrong = adder(10)
    wrong.data[16] = wrong.data[16].replace(qubits=wrong.data[16].qubits[::-1])
    assert check(wrong, ADDS).repaired == adder(10)


@pytest.mark.parametrize("seed", range(6))
def test_wide_circuits_are_cleared_by_listed_outcomes_only_if_they_give_them(seed):
    """A cat state on a random tree, by stabilizers or by a chain, with or without a stray turn."""
    rng, width = np.random.default_rng(seed), 24
    angle, body = (np.pi / 2, 1.3)[seed % 2], QuantumCircuit(width)
    body.ry(angle, 0)
    for qubit in range(1, width):
        body.cx(int(rng.integers(max(qubit - 3, 0), qubit)), qubit)
    wrong, share = body.copy(), np.sin(angle / 2) ** 2
    wrong.rx((np.pi / 2, 0.3)[seed // 2 % 2], int(rng.integers(width)))
    shares = {"0" * width: 1 - share, "1" * width: share}
    for expected in (shares, lambda bits: bits in shares, *[set(shares)] * (1 - seed % 2)):
        assert status(compiled(body), expected) == "cleared"
        assert status(wrong, expected) != "cleared"
