"""A damaged file is read or refused with an `InputError`. Nothing else may escape."""

import io
import json
import os
import random
import re
from contextlib import suppress

import pytest
from qiskit import qpy

from qverdict.circuit.lowering import lower
from qverdict.devices.load import load_device
from qverdict.errors import InputError
from qverdict.inputs.circuits import load_circuit
from qverdict.inputs.counts import load_counts
from qverdict.inputs.expected import load_expected
from qverdict.inputs.runs import load_runs

ROUNDS = int(os.environ.get("QVERDICT_FUZZ_ROUNDS", "150"))
PROGRAM = """OPENQASM 3.0; include "stdgates.inc"; const int n = 2; qubit[n] q; bit[2] c;
gate g(t, u) a, b { ctrl @ rx(t / 2) a, b; inv @ pow(2) @ p(-u) b; } g(0.5, pi) q[0], q[1];
for int i in [0:1] { rz(sin(i) * 2) q[i]; } delay[8ns] q; c[0] = measure q[0];
if (c[0] && !c[1]) x q[1]; else { reset q[0]; } switch (c) { case 0, 1 { h q; } default { } }
barrier q; measure q -> c;"""
TABLE = """Qubit,T1 (us),T2 (us),Readout assignment error,CZ error,Gate length (ns)
0,100,80,0.01,1:0.004,1:68
1,120,90,0.02,0:0.004,0:68"""
WORDS = ["", "-1", "1e400", "nan", "99999999999", "0", ";", ",", '"', "{", "}", "(", "[", "$1", "é"]
VALUES = [None, True, -1, 0, 0.5, 10**30, float("nan"), "", "x", [], [[]], {}, {"a": 1}, [1, "0"]]


def damaged_text(text, rng):
    tokens = re.findall(r"[\w.]+|\s+|.", text)
    for _ in range(rng.randint(1, 2)):
        tokens[rng.randrange(len(tokens))] = rng.choice(rng.choice([WORDS, tokens]))
    return "".join(tokens)


def damaged_document(value, rng):
    if isinstance(value, dict | list) and value and rng.random() < 0.9:
        copied = value.copy()
        key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
        copied[key] = damaged_document(value[key], rng)
        if rng.random() < 0.04:
            del copied[key]
        return copied
    if isinstance(value, str) and value and rng.random() < 0.5:
        return damaged_text(value, rng)
    return rng.choice(VALUES)


def survives(read, write):
    rng, refused = random.Random(0), 0
    for _ in range(ROUNDS):
        source = write(rng)
        refused += 1
        with suppress(InputError):
            read(source)
            refused -= 1
    assert refused


@pytest.mark.parametrize(
    ("text", "reader"),
    [
        (PROGRAM, "circuit"),
        ("bitstring,count\n'00',510\n'11',490\nTotal,1000", "counts"),
        ('{"shots": 4, "probabilities": {"0": 0.5, "3": 0.5}}', "counts"),
        ('{"00": 0.5, "11": 0.5}', "expected"),
        (TABLE, "device"),
    ],
    ids=range(5),
)
def test_damaged_text(tmp_path, text, reader):
    circuit, path = load_circuit(PROGRAM), tmp_path / "file"
    read = {
        "circuit": lambda path: lower(load_circuit(path)),
        "counts": lambda path: load_counts(path, circuit),
        "expected": lambda path: load_expected(path, circuit),
        "device": lambda path: load_device(path).target,
    }[reader]

    def write(rng):
        path.write_text(damaged_text(text, rng), encoding="utf-8")
        return path

    survives(read, write)


def test_damaged_qpy(tmp_path):
    qpy.dump(load_circuit(PROGRAM), stream := io.BytesIO())
    (path := tmp_path / "file").write_bytes(stream.getvalue())
    assert load_circuit(path).num_qubits == 2

    def write(rng):
        data = bytearray(stream.getvalue())
        data[rng.randrange(len(data))] = rng.randrange(256)
        path.write_bytes(data)
        return path

    survives(load_circuit, write)


@pytest.mark.parametrize("name", ["sampler_job", "composer_job", "braket_task", "quantinuum_file"])
def test_damaged_job_files(request, save, name):
    value = request.getfixturevalue(name)
    documents = [value] if isinstance(value, dict) else list(value)

    def write(rng):
        chosen = rng.choice(documents)
        return save(*[damaged_document(d, rng) if d is chosen else d for d in documents])

    survives(load_runs, write)


def test_damaged_properties():
    from qverdict.devices.ibm import snapshots

    properties = json.loads(snapshots()["lima"].read_text())
    survives(
        lambda source: load_device(source).target, lambda rng: damaged_document(properties, rng)
    )
