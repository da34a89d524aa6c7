"""Write one of each file that users store, for `tests/compatibility` to open ever after.

Run it with a release installed: `python scripts/make_stored_files.py tests/compatibility/VERSION`.
Every count in them is simulated.
"""

import json
import sys
from contextlib import chdir
from pathlib import Path

from qiskit import QuantumCircuit, qasm2
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, ReadoutError

import qverdict
from qverdict.cli import main


def ghz(width: int) -> QuantumCircuit:
    circuit = QuantumCircuit(width)
    circuit.h(0)
    circuit.cx(range(width - 1), range(1, width))
    return circuit


def sample(circuit: QuantumCircuit, shots: int) -> dict[str, int]:
    noise = NoiseModel()
    noise.add_all_qubit_readout_error(ReadoutError([[0.99, 0.01], [0.01, 0.99]]))
    return (
        AerSimulator(noise_model=noise)
        .run(circuit, shots=shots, seed_simulator=0)
        .result()
        .get_counts()
    )


def write_files() -> None:
    for name, width in (("narrow", 3), ("wide", 30)):
        circuit, broken = ghz(width), ghz(width)
        del broken.data[-1]
        circuit.measure_all()
        broken.measure_all()
        found = qverdict.diagnose(
            circuit, sample(broken, 1000), device="heron", layout=range(width)
        )
        found.save(f"{name}.json")
    qverdict.diagnose_estimates(ghz(3), ["ZZI", "XXX"], [0.96, 0.94], 0.01, device="heron").save(
        "estimates.json"
    )
    (failure,) = qverdict.diagnose_many([qverdict.Run(ghz(3), {"0": 1}, name="unmeasured")])
    Path("failure.json").write_text(json.dumps(failure.to_dict()) + "\n")

    qasm2.dump(circuit := ghz(3).measure_all(inplace=False), "circuit.qasm")
    Path("counts.json").write_text(json.dumps(sample(circuit, 2000)) + "\n")
    run = ["circuit.qasm", "--device", "heron"]
    main(["diagnose", *run, "counts.json", "--report", "report.html", "--csv", "table.csv"])
    main(["probes", "plan", *run, "--shots", "8000", "--sites", "1", "--out", "probes"])
    for probe in json.loads(Path("probes/probes.json").read_text())["probes"]:
        counts = sample(qverdict.load_circuit(Path("probes", probe["file"])), probe["shots"])
        Path("probes", f"{probe['name']}.counts.json").write_text(json.dumps(counts) + "\n")
    for method, samples in (("calibrated", "80"), ("paper", "100")):
        options = ["--method", method, "--samples", samples, "--workers", "1"]
        main(["train", *options, "--out", f"{method}-model.json"])


if __name__ == "__main__":
    (folder := Path(sys.argv[1])).mkdir(parents=True, exist_ok=True)
    with chdir(folder):
        write_files()
