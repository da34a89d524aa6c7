"""The verdict once the probes are in: the one engine, on a longer list of runs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from qverdict.errors import InputError
from qverdict.faults.catalogue import SOFTWARE
from qverdict.faults.fault import HARDWARE_KINDS
from qverdict.faults.outline import Outline
from qverdict.faults.wording import name_part
from qverdict.inference.anfis import Anfis
from qverdict.inference.case import Case
from qverdict.inference.findings import diagnosis_of
from qverdict.inference.likelihoods.base import RunLikelihood
from qverdict.inference.likelihoods.counts import likelihood_of
from qverdict.inference.likelihoods.paulis.tally import Tally
from qverdict.inference.posterior import infer
from qverdict.inference.search import GOOD_FIT
from qverdict.inputs.model import Counts
from qverdict.intent import check_circuit
from qverdict.intent.compiled import ending_in_blocks, is_compiled, without_end_phases
from qverdict.intent.rewriting import Gates
from qverdict.probes.bases import final_readouts, in_bases
from qverdict.probes.model import HOME, Design, Result
from qverdict.probes.plan import cares_for_phases
from qverdict.probes.storage import read_results
from qverdict.results import Diagnosis, Finding, Verdict
from qverdict.simulation.noise import NoisyProgram

_DRIFT = 0.07  # By how much a parity may change between jobs.
_Key = tuple[str, str, str]  # The role, site and bases of the probes that are pooled.


def weigh_probes(case: Case, diagnosis: Diagnosis, probes: Any, model: Anfis) -> Diagnosis:
    """Revise a run's diagnosis by the results of its probes.

    Args:
        case: The run. Probes are judged against its circuit, not against their own gates.
        diagnosis: The verdict on the run alone.
        probes: A folder from `qverdict probes plan`; a mapping from probes to counts; pairs of the
            two; or one pair of a list of probes and their results in that order.
        model: The decision layer.

    Raises:
        InputError: The probes' results are unusable, or are not of this circuit.
    """
    results, pending = read_results(probes, case.circuit)
    if pending:
        note = f"{len(pending)} probe(s) have no results yet, the first being {pending[0]}."
        diagnosis = replace(diagnosis, notes=(*diagnosis.notes, note))
    return revise(case, diagnosis, results, model)


def revise(
    case: Case,
    diagnosis: Diagnosis,
    results: Sequence[Result],
    model: Anfis,
    ran: NoisyProgram | None = None,
) -> Diagnosis:
    """`weigh_probes`, where `ran` is what was sent if one executor ran the probes and the run."""
    if any(finding.kind == "logic_mismatch" for finding in diagnosis.findings):
        return diagnosis
    shots = sum(result.counts.shots for result in results)
    notes = [*diagnosis.notes, f"{len(results)} probe(s) with {shots:,} shots were weighed."]
    circuits = [result for result in results if result.design.kind != "readout"]
    usable = [r for r in circuits if r.design.kind != "basis" or _phases_count(case, r)]
    if len(usable) < len(circuits):
        notes.append(
            "Probes in other bases were left out: they show phases that the intent does not fix, "
            "or that the compiler may have removed."
        )
    misreads = _misreads(case, ran, [each for each in results if each.design.kind == "readout"])
    diagnosis = replace(diagnosis, notes=tuple(notes), findings=(*diagnosis.findings, *misreads))
    pooled = _pooled(case, usable)
    # The run and its repeat share their coherent errors, so only one of them counts.
    runs = {key: run for key in pooled if key[0] != "repeat" and (run := _run(case, key, pooled))}
    twirled = [key for key in runs if key[0] == "twirled"]
    if not twirled:
        return _undecided(diagnosis, "Only twirled probes can settle it, and none could be judged.")
    order = sorted(runs, key=lambda key: (key[0] != "twirled", key[1] == HOME))
    posterior = infer([runs[key] for key in order], SOFTWARE, [key[1] for key in order])
    found, sites = diagnosis_of(posterior, model), {key[1] for key in twirled}
    features = {"probe_log_odds": posterior.log_odds, "probe_sites": float(len(sites))}
    diagnosis = replace(diagnosis, features={**diagnosis.features, **features})
    parts = tuple(each for each in diagnosis.findings if each.kind in HARDWARE_KINDS)
    if found.verdict is Verdict.SOFTWARE_BUG:
        where = f"on {len(sites)} sets of qubits and " * (len(sites) > 1)
        summary = f"The deviation persists {where}under twirling, so it travels with the program."
        findings = tuple(each for each in found.findings if each.kind not in HARDWARE_KINDS)
        return _revised(diagnosis, found, f"{found.summary} {summary}", (*findings, *misreads))
    if found.verdict is Verdict.UNCERTAIN:
        if diagnosis.verdict is Verdict.HARDWARE_NOISE and posterior.log_odds > 2:
            return _revised(diagnosis, found, found.summary, (*found.findings, *parts))
        return _undecided(diagnosis, "The probes do not settle it.")
    if obstacle := _obstacle(case, diagnosis, pooled, runs, same_pipeline=ran is not None):
        return _undecided(diagnosis, obstacle)
    elsewhere = " and on other qubits" * (sites != {HOME})
    summary = f"Under twirling{elsewhere}, the circuit gives its ideal output within noise."
    if diagnosis.verdict is Verdict.HARDWARE_NOISE:
        return replace(diagnosis, summary=f"{diagnosis.summary} {summary}")
    # Probes with signal vouch for the circuit, but a run without any is still not one to mitigate.
    kept = [*parts, *(each for each in diagnosis.findings if each.kind == "blind_spot")]
    kept += [
        each for each in diagnosis.findings if each.kind == "too_deep" and diagnosis.logic_checked
    ]
    if any(run.misfit > 3 * GOOD_FIT for key, run in runs.items() if key[1] == HOME):
        summary += " Only the run's own qubits fail: choose another layout."
    return _revised(diagnosis, found, summary, tuple(kept))


def _revised(
    diagnosis: Diagnosis, found: Diagnosis, summary: str, findings: tuple[Finding, ...]
) -> Diagnosis:
    decided = {"verdict": found.verdict, "p_noise": found.p_noise, "rules": found.rules}
    return replace(diagnosis, summary=summary, findings=findings, **decided)  # type: ignore[arg-type]


def _undecided(diagnosis: Diagnosis, reason: str) -> Diagnosis:
    if diagnosis.verdict is not Verdict.UNCERTAIN:
        return diagnosis
    return replace(diagnosis, summary=f"{diagnosis.summary} {reason}")


def _pooled(case: Case, results: Sequence[Result]) -> dict[_Key, Counts]:
    """The counts of each site, basis and treatment, with inverted readouts turned back."""
    outputs, reads = case.program.outputs, final_readouts(case.program)
    groups: dict[_Key, list[Result]] = {}
    run = Result(Design("run", HOME, "", ()), case.counts)
    for result in (run, *results):
        design = result.design
        if missing := set(outputs).difference(result.counts.clbits):
            raise InputError(f"a probe's counts lack the run's classical bit {min(missing)}")
        basis = dict(zip(design.clbits, design.bases, strict=True))
        bases = "".join(basis.get(bit, "Z") for bit in reads)
        role = "twirled" if design.twirled else design.kind
        groups.setdefault((role, design.site, bases), []).append(result)
    pooled = {}
    for key, own in groups.items():
        flips = [np.isin(outputs, each.design.clbits) & each.design.flipped for each in own]
        rows = [each.counts.columns(outputs) ^ flip for each, flip in zip(own, flips, strict=True)]
        weights = np.concatenate([each.counts.weights for each in own])
        pooled[key] = Counts(np.concatenate(rows), weights, outputs)
    return pooled


def _run(case: Case, key: _Key, pooled: dict[_Key, Counts]) -> RunLikelihood | None:
    role, site, bases = key
    program = in_bases(case.program, dict(zip(final_readouts(case.program), bases, strict=True)))
    noisy = case.noisy
    qubits = noisy.qubits if site == HOME else (case.device.typical_qubit,) * program.width
    if role == "twirled":
        # Half of the shots are read inverted, which evens the two ways of misreading out.
        means = [(cal.p1_given_0 + cal.p0_given_1) / 2 for cal in qubits]
        pairs = zip(qubits, means, strict=True)
        qubits = tuple(replace(cal, p1_given_0=mean, p0_given_1=mean) for cal, mean in pairs)
    places = noisy.places if site == HOME else (None,) * program.width
    noisy = replace(noisy, qubits=qubits, places=places, twirled=role == "twirled")
    outline = Outline(case.circuit, program, noisy.rescheduled(program))
    return likelihood_of(outline, pooled[key], None, case.seed)


def _obstacle(
    case: Case,
    diagnosis: Diagnosis,
    pooled: dict[_Key, Counts],
    runs: dict[_Key, RunLikelihood],
    *,
    same_pipeline: bool,
) -> str:
    """Why probes that are clean do not clear the run, or nothing if they do."""
    repeat = next((counts for key, counts in pooled.items() if key[0] == "repeat"), None)
    if repeat is None and not same_pipeline:
        return "The probes are clean, but only a repeat can show that they took the run's pipeline."
    doubted = not same_pipeline or diagnosis.verdict is Verdict.SOFTWARE_BUG
    if doubted and not (repeat and _alike(case.counts, repeat)):
        return (
            "The probes are clean, but so is the repeat, unlike the run. Either the fault has "
            "passed, or the probes bypassed the code that holds the bug, so they clear nothing."
        )
    moved = (key for key in runs if key[0] == "moved" and runs[key].misfit > 3 * GOOD_FIT)
    if any(_alike(case.counts, pooled[key]) for key in moved):
        return (
            "The anomaly follows the circuit to other qubits but not into its twirled copies. "
            "Check how the pipeline treats the circuit's own gates."
        )
    if diagnosis.logic_checked:
        logic = check_circuit(case.circuit, case.program, case.expected, case.device, case.seed)
        return "The probes cannot settle the circuit's logic." * (logic.status == "inconclusive")
    return ""


def _alike(first: Counts, second: Counts) -> bool:
    """Whether the parities of two sets of counts differ by no more than shots and drift."""
    count = len(second.clbits)
    masks = [mask << k for mask in (1, 3, 5, 7) for k in range(count) if mask << k < 1 << count]
    masks = list(range(1, 1 << count)) if count <= 8 else masks
    ours, theirs = (Tally(each, second.clbits).means(masks) for each in (first, second))
    noise = np.sqrt((1.05 - ours * theirs) * (1 / first.shots + 1 / second.shots))
    return bool((np.abs(ours - theirs) < 4 * noise + _DRIFT).all())


def _phases_count(case: Case, result: Result) -> bool:
    """Whether a phase that this probe shows would be a bug."""
    if not cares_for_phases(case.expected):
        return False
    program = case.program
    gates = Gates(tuple(op for op in program.ops if op.matrix is not None), {}, {})
    if result.design.phases_kept or is_compiled(case.circuit, gates, case.device):
        return True
    read = [program.ops[at].qubits[0] for at in final_readouts(program).values()]
    exposed = without_end_phases(gates, read)
    return not exposed and not ending_in_blocks(case.circuit.remove_final_measurements(False))


def _misreads(case: Case, ran: NoisyProgram | None, results: Sequence[Result]) -> list[Finding]:
    """The qubits that the readout probes show to be far worse than calibrated."""
    noisy, device, found = ran or case.noisy, case.device, []
    own_reads = final_readouts(case.program)
    for bit, at in final_readouts(noisy.program).items():
        # A readout probe has no gates to route, so each qubit stays where it is placed.
        (qubit,) = noisy.program.ops[at].qubits
        place = noisy.places[qubit]
        cals = list(device.qubits.values()) if place is None else []
        for prepared in (0, 1) if bit in own_reads else ():
            chances = [
                (k.p1_given_0, k.p0_given_1)[prepared] for k in cals or [device.qubit(place)]
            ]
            usual = float(np.quantile(chances, 0.9, method="higher"))
            own = [
                r.counts for r in results if r.design.flipped == prepared and bit in r.counts.clbits
            ]
            shots = sum(counts.shots for counts in own)
            wrong = sum(c.weights @ (c.columns([bit])[:, 0] != prepared) for c in own)
            if shots and (wrong - 3 * np.sqrt(wrong)) / shots > max(3 * usual, usual + 0.03):
                message = (
                    f"{name_part(noisy, (qubit,)).capitalize()} reads {prepared} as {1 - prepared} "
                    f"in {wrong / shots:.1%} of the readout probe's shots, where {usual:.1%} is "
                    "expected. Avoid it, or mitigate its readout."
                )
                index = case.program.qubits[case.program.ops[own_reads[bit]].qubits[0]]
                found.append((wrong / shots, Finding("bad_qubit", message, (index,))))
    return [finding for _, finding in sorted(found, key=lambda each: -each[0])[:3]]
