"""Small job files in each vendor's format. IBM's are written by its own encoder."""

import json

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.primitives import StatevectorSampler
from qiskit.primitives.containers.sampler_pub import SamplerPub

ACCOUNT = "123456789012"


@pytest.fixture(scope="session")
def encode_job():
    from qiskit_ibm_runtime import RuntimeEncoder

    def encode(pubs, result, **params):
        info = {"backend": "ibm_manila", "user_id": ACCOUNT, "params": {"pubs": pubs, **params}}
        return [json.loads(json.dumps(part, cls=RuntimeEncoder)) for part in (info, result)]

    return encode


@pytest.fixture(scope="session")
def rotations():
    """Qubit 0 turns by `z` and qubit 1 by `a`, so the parameters' order is not the qubits'."""
    circuit = QuantumCircuit(2)
    circuit.rx(Parameter("z"), 0)
    circuit.rx(Parameter("a"), 1)
    return circuit


@pytest.fixture(scope="session")
def sampler_job(encode_job, rotations):
    """A pub that gives 11, then a sweep that gives 10 and 01."""
    swept = rotations.measure_all(inplace=False)
    pubs = [(swept.assign_parameters([np.pi] * 2),), (swept, [[np.pi, 0], [0, np.pi]])]
    result = StatevectorSampler(seed=0).run(pubs, shots=9).result()
    return encode_job([SamplerPub.coerce(pub) for pub in pubs], result)


@pytest.fixture(scope="session")
def composer_job():
    program = (
        "OPENQASM 3.0; input float t; bit[9] c; rx(t) $4; c[0] = measure $4; c[8] = measure $2;"
    )
    info = {"backend": "ibm_newtown", "params": {"pubs": [[program, {"t": 3.0}, 3]]}}
    data = {"c": {"samples": ["0x1", "0x101", "0x1"], "num_bits": 9}}
    return info, {"results": [{"data": data}]}


@pytest.fixture(scope="session")
def braket_task():
    source = """OPENQASM 3.0; bit[2] b;
    #pragma braket verbatim
    box { prx(3.141592653589793, 0) $7; measure_ff(0) $7; cc_prx(3.141592653589793, 0, 0) $5; }
    b[0] = measure $5; b[1] = measure $2;"""
    return {
        "measurements": [[1, 0], [1, 0], [0, 0]],
        "measuredQubits": [5, 2],
        "taskMetadata": {
            "id": f"arn:aws:braket:eu-north-1:{ACCOUNT}:quantum-task/abc",
            "deviceId": "arn:aws:braket:eu-north-1::device/qpu/iqm/Garnet",
            "shots": 3,
        },
        "additionalMetadata": {"action": {"source": source, "inputs": {}}},
    }


@pytest.fixture(scope="session")
def quantinuum_file():
    program = """OPENQASM 2.0; include "hqslib1.inc"; qreg q[2]; creg c[2];
    U1q(pi, 0) q[0]; measure q -> c;"""
    return {"qasm": {"X: (1, 0)": program}, "raw_data": {"X (1, 0)": {"c": ["01", "01", "11"]}}}


@pytest.fixture
def save(tmp_path):
    """Write one document, or an info and result pair, and give the path of the first."""

    def write(*documents, name="job-1"):
        endings = ["-info", "-result"] if len(documents) > 1 else [""]
        for ending, document in zip(endings, documents, strict=True):
            (tmp_path / f"{name}{ending}.json").write_text(json.dumps(document))
        return tmp_path / f"{name}{endings[0]}.json"

    return write
