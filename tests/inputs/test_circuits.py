import io
import struct

import pytest
from qiskit import QuantumCircuit, qasm2, qpy
from qiskit.circuit import Parameter

from qverdict import files
from qverdict.errors import InputError
from qverdict.inputs.circuits import load_circuit


def example():
    circuit = QuantumCircuit(2, 2)
    circuit.h(0)
    circuit.measure([0, 1], [0, 1])
    with circuit.if_test((0, 1)):
        circuit.x(1)
    return circuit


def as_qpy(circuits, **options):
    qpy.dump(circuits, stream := io.BytesIO(), **options)
    return stream.getvalue()


@pytest.mark.parametrize("version", [13, qpy.QPY_VERSION])
def test_qpy_is_known_by_its_content(tmp_path, version):
    (path := tmp_path / "saved").write_bytes(as_qpy(example(), version=version))
    assert load_circuit(path) == example()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_as_editors_save_it(tmp_path, encoding):
    circuit = QuantumCircuit(2)
    circuit.cx(1, 0)
    text = "// Schrödinger\n" + qasm2.dumps(circuit)
    (path := tmp_path / "c.qasm").write_text(text, encoding=encoding, newline="\r\n")
    assert load_circuit(str(path)) == circuit


def widened(width):
    """QPY whose outer circuit or inner block claims four billion qubits."""
    sizes = b"f\0\x08" + struct.pack("!I", width)
    data = as_qpy(example())
    assert sizes in data
    return data.replace(sizes, b"f\0\x08\xff\xff\xff\xff", 1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b'{"00": 5}', "neither OpenQASM nor QPY"),
        (b"\x89PNG\r\n\x1a\n\0\0", "neither OpenQASM nor QPY"),
        (as_qpy(example())[:90], "cannot read the QPY"),
        (as_qpy([example(), example()]), "holds 2 circuits"),
        (widened(2), "100,000 qubits"),
        (widened(1), "100,000 qubits"),
    ],
    ids=range(7),
)
def test_bad_files_are_named(tmp_path, content, message):
    (path := tmp_path / "bad.qasm").write_bytes(content)
    with pytest.raises(InputError, match=f"bad.qasm: .*{message}"):
        load_circuit(path)


def test_a_file_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 10)
    (path := tmp_path / "big.qasm").write_text("x" * 11)
    with pytest.raises(InputError, match="over the limit"):
        load_circuit(path)


def test_other_mistakes(tmp_path):
    unbound = QuantumCircuit(1)
    unbound.rx(Parameter("theta"), 0)
    for source, message in [(unbound, "theta"), (3, "not int"), (tmp_path / "no", "No such file")]:
        with pytest.raises(InputError, match=message):
            load_circuit(source)
