import csv
import json
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import psutil
import pytest
from qiskit import QuantumCircuit

import qverdict
from qverdict.api import batch
from qverdict.cli import diagnose, main, output
from qverdict.cli.demo import EXAMPLES
from qverdict.results import Diagnosis, Verdict

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and links")
NOISE = Diagnosis(Verdict.HARDWARE_NOISE, 0.9, "Noise.")
CHECK = "check buggy/circuit.qasm --expected buggy/intended.qasm"


@pytest.fixture(autouse=True)
def runs(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(EXAMPLES, tmp_path / "runs"))


def everything():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("command", "file"),
    [
        ("diagnose . --csv {}", "correct/counts.csv"),
        ("diagnose correct --csv {}", "lab.csv"),
        ("diagnose correct --report {}", "index.html"),
        ("diagnose buggy --repaired {}", "mine.qasm"),
        ("demo --report {}", "notes.txt"),
        (CHECK + " --report {}", "index.html"),
        (CHECK + " --repaired {}", "script.py"),
        ("advantage compare --plot {}", "figure.png"),
        ("advantage circuits --device A --qubits 3 --rehearse 9 --out .", "rehearsal.json"),
        ("evaluate --suite small --out .", "small.md"),
        ("evaluate --suite small --out .", "small.json"),
        ("probes plan correct/circuit.qasm --kinds repeat --out .", "01-repeat.qasm"),
    ],
)
def test_no_output_replaces_a_file_of_the_users(command, file, capsys):
    Path(file).write_text("bitstring,count\n1,990\n")
    before = everything()
    assert main(command.format(file).split()) == 2
    assert "would replace" in capsys.readouterr().err
    assert everything() == before


@posix
def test_a_link_does_not_hide_an_input():
    Path("out.csv").symlink_to("correct/counts.json")
    before = everything()
    assert main(["diagnose", "correct", "--csv", "out.csv"]) == 2
    assert everything() == before


def test_earlier_outputs_are_replaced_by_their_own_kind_only():
    command = ["diagnose", "correct", "--csv", "a.csv", "--report", "a.html"]
    assert (main(command), main(command)) == (0, 0)
    assert main(["diagnose", "correct", "--csv", "a.html"]) == 2
    checked = qverdict.check("correct/circuit.qasm", "00000,11111")
    for result in (NOISE, checked, NOISE):
        result.save("a.html")
        result.save("a.json")
    Path("batch.json").write_text(Path("a.json").read_text() * 2)
    for other in ("correct/counts.json", "a.csv", "batch.json"):
        with pytest.raises(qverdict.InputError, match="would replace"):
            NOISE.save(other)


@pytest.mark.parametrize("name", ["fixed.qasm", "fixed.qpy"])
def test_a_repair_is_replaced_only_until_its_user_edits_it(name):
    circuit = QuantumCircuit(1)
    for angle in (0.5, 0.25):
        circuit.rx(angle, 0)
        output.write_repaired(replace(NOISE, repaired=circuit), path := Path(name))
    assert qverdict.load_circuit(path) == circuit
    path.write_bytes(path.read_bytes() + b"h q[0];")
    with pytest.raises(qverdict.InputError, match="would replace"):
        output.write_repaired(replace(NOISE, repaired=circuit), path)


@pytest.mark.parametrize(
    "start",
    [
        'OPENQASM 2.0;\ninclude "qelib1.inc";\nqreg q[1];',
        'OPENQASM 3.0;\ninclude "stdgates.inc";\nqubit[1] q;',
    ],
)
def test_a_repair_keeps_the_version_of_openqasm(start):
    Path("a.qasm").write_text(f"{start}\nx q[0];")
    circuit = qverdict.load_circuit("a.qasm")
    output.write_repaired(replace(NOISE, circuit=circuit, repaired=circuit), path := Path("b.qasm"))
    assert path.read_text().startswith(f"{start}\nx q[0];")


@pytest.mark.parametrize("run", [["buggy"], ["buggy/circuit.qasm", "buggy/counts.json"]])
def test_diagnose_writes_a_repair_only_if_there_is_one(run, monkeypatch, capsys):
    meant = qverdict.load_circuit("buggy/intended.qasm")
    for repaired in (None, meant):
        found = replace(NOISE, verdict=Verdict.SOFTWARE_BUG, repaired=repaired)
        monkeypatch.setattr(batch, "diagnose", lambda *_, found=found, **options: found)
        assert main(["diagnose", *run, "--repaired", "fixed.qasm"]) == 1
        assert Path("fixed.qasm").exists() == (repaired is not None)
    assert "no confirmed repair" in capsys.readouterr().err
    assert qverdict.check("fixed.qasm", meant).status == "cleared"


def test_repaired_takes_one_run(capsys):
    assert main(["diagnose", ".", "--repaired", "fixed.qasm"]) == 2
    assert "takes one run" in capsys.readouterr().err


def test_save_expands_the_home_folder(monkeypatch, tmp_path):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    NOISE.save("~/d.json")
    assert (tmp_path / "d.json").is_file()


def stop_at_third(monkeypatch, stop):
    calls = []

    def judge(*arguments, **options):
        calls.append(None)
        return stop() if len(calls) == 3 else NOISE

    monkeypatch.setattr(batch, "diagnose", judge)


def names(file):
    return [row["name"] for row in csv.DictReader(Path(file).read_text().splitlines())]


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_an_interrupted_batch_keeps_what_it_finished(monkeypatch, capsys, number, status):
    seen = []

    def stop():
        seen.extend([capsys.readouterr().out.splitlines(), names("a.csv")])
        if number == signal.SIGINT:  # Test runners often ignore this one.
            raise KeyboardInterrupt
        signal.raise_signal(number)

    stop_at_third(monkeypatch, stop)
    monkeypatch.setattr(diagnose, "_SECONDS_BETWEEN_SAVES", -1)
    assert main(["diagnose", ".", "--json", "--csv", "a.csv", "--report", "a.html"]) == status
    streamed, saved = seen
    assert [json.loads(line)["name"] for line in streamed] == saved == ["buggy", "correct"]
    assert names("a.csv") == saved
    assert "2 runs" in Path("a.html").read_text(encoding="utf-8")
    assert "stopped early, after 2 runs" in capsys.readouterr().err


def test_an_interrupted_library_batch_keeps_them_too(monkeypatch):
    def stop():
        raise KeyboardInterrupt

    stop_at_third(monkeypatch, stop)
    with pytest.raises(KeyboardInterrupt) as stopped:
        qverdict.diagnose_many(".", workers=1)
    assert [each.name for each in stopped.value.results] == ["buggy", "correct"]


def test_results_that_wait_for_a_slower_one_are_kept(monkeypatch):
    def tasks(work, parcels, **options):
        yield 2, work(parcels[2])
        raise KeyboardInterrupt

    monkeypatch.setattr(batch, "run_tasks", tasks)
    with pytest.raises(KeyboardInterrupt) as stopped:
        qverdict.diagnose_many(["correct", "too-deep", "buggy"], workers=2)
    assert [each.name for each in stopped.value.results] == ["buggy"]


@posix
def test_standard_output_is_added_to_and_not_replaced():
    script = (
        "import pathlib, qverdict.storage as s; print('b');"
        "s.write_output(pathlib.Path('/dev/stdout'), 'c', 'table'); print('d')"
    )
    with Path("log").open("w") as log:
        print("a", file=log, flush=True)
        subprocess.run([sys.executable, "-c", script], stdout=log, check=True)
    assert Path("log").read_text() == "a\nb\ncd\n"


@posix
@pytest.mark.parametrize("number", ["SIGTERM", "SIGKILL"])
def test_workers_end_with_their_parent(number):
    script = (
        "import time, qverdict.parallel as p\n"
        "for _ in p.run_tasks(time.sleep, [0, 60, 60], workers=2): print(flush=True)"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as parent:
        parent.stdout.readline()
        workers = psutil.Process(parent.pid).children(recursive=True)
        parent.send_signal(getattr(signal, number))
        try:
            parent.communicate(timeout=30)  # The pipe closes once no worker holds it.
        except subprocess.TimeoutExpired:
            for worker in workers:
                worker.kill()
            raise
    assert len(workers) >= 2
