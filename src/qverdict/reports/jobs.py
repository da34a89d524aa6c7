"""A job as a whole: its verdict in words, and the chip with what was learnt of it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from qverdict.reports import wording
from qverdict.reports.text import Paint, unpainted, wrap

if TYPE_CHECKING:
    from qverdict.results import JobDiagnosis, JobFinding

_MOST_NAMES = 4
# Each column's heading, and the factor from the learnt value to its unit.
_COLUMNS = {"detuning": ("detuning, kHz", 1 / 6283.2), "gate_phase": ("gate phase, mrad", 1e3)}
_COLUMNS |= {"over_rotation": ("over-rotation, ‰", 1e3)}


def summary(job: JobDiagnosis) -> str:
    """The reason for the job's verdict."""
    counts = Counter(run.verdict or "" for run in job.runs)
    said = {"SOFTWARE_BUG": "a software bug in", "HARDWARE_NOISE": "only noise in"}
    said |= {"UNCERTAIN": "too little evidence in", "": "unusable input or an error in"}
    parts = ", ".join(f"{words} {counts[key]:,}" for key, words in said.items() if counts[key])
    text = f"Judged together, its {wording.plural(len(job.runs), 'run')} show {parts}."
    if job.verdict == "UNCERTAIN" and counts["SOFTWARE_BUG"]:
        text += " So few weak alarms among so many runs may be chance."
    return text


def describe_job(job: JobDiagnosis, *, width: int = 100, paint: Paint = unpainted) -> str:
    """The verdict, and each shared finding with its runs."""
    title = wording.printable(f"the job on {job.device.name}")
    lines = [f"{paint(job.verdict, job.verdict)}  {title}", wrap(summary(job), width)]
    for rank, finding in enumerate(job.findings, 1):
        names = [job.runs[index].name for index in finding.runs]
        names[_MOST_NAMES:] = ["..."] * (len(names) > _MOST_NAMES)
        source = f" at {wording.source_place(finding.source)}" if finding.source else ""
        where = f"{len(finding.runs):,} runs ({', '.join(names)})"
        lines.append(
            wrap(f"{finding.kind}{source} in {where}: {finding.message}", width, f"  {rank}. ")
        )
    return "\n".join(lines)


def view_job(job: JobDiagnosis, numbers: Sequence[int]) -> dict[str, Any]:
    """What the page shows of a job, whose runs have these numbers in the index."""
    from qverdict.reports.circuit_view import wiring
    from qverdict.reports.qubit_map import map_groups

    device, uses = job.device, Counter[int]()
    groups: set[tuple[int, ...]] = set()
    for run in job.runs:
        if run.verdict and run.circuit and run.layout and run.device_name == device.name:
            own = {tuple(run.layout[q] for q in on) for on in wiring(run.circuit).values()}
            groups |= own
            uses.update({qubit for group in own for qubit in group})
    blamed = [_places(job, each) for each in job.findings if each.kind.startswith("bad_")]
    chip = device if device.calibrated else None
    qubits = map_groups(chip, [*map(list, groups)], blamed, physical=True)
    values, rows = device.learnt.values if device.learnt else {}, []
    for qubit in sorted(uses) if values else ():
        cells = [
            f"{round(found.value * unit):,} ± {found.error * unit:,.0f}" if found else ""
            for name, (_, unit) in _COLUMNS.items()
            for found in [values.get((name, (qubit,)))]
        ]
        for cal in (device.qubit(qubit), device.calibration.qubit(qubit)):
            cells.append(f"{(cal.p1_given_0 + cal.p0_given_1) / 2:.1%}")
        rows.append((qubit, uses[qubit], any([qubit] == each for each in blamed), cells))
    headings = [*(heading for heading, _ in _COLUMNS.values()), "misread", "as calibrated"]
    if qubits:
        learnt = {
            qubit: "; ".join(f"{h} {c}" for h, c in zip(headings[:3], cells, strict=False) if c)
            for qubit, _, _, cells in rows
        }
        titles = {q: f"{t}\n{learnt.get(q, '')}".strip() for q, t in qubits.titles.items()}
        qubits = replace(qubits, titles=titles)
    shown = {"qubits": qubits, "headings": headings, "rows": rows, "numbers": numbers}
    return {"job": job, "summary": summary(job), **shown}


def _places(job: JobDiagnosis, finding: JobFinding) -> list[int]:
    run = job.runs[finding.runs[0]]
    layout = run.layout if run.verdict and run.device_name == job.device.name else None
    return [layout[qubit] for qubit in finding.qubits] if layout else []
