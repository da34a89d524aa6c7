"""The verdict once the probes are in."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from qverdict.inference.case import Case
from qverdict.intent import check_circuit
from qverdict.intent.compiled import ending_in_blocks, is_compiled, without_end_phases
from qverdict.intent.rewriting import Gates
from qverdict.probes.model import HOME, Result
from qverdict.probes.parities import read_qubits
from qverdict.probes.persistence import Persistence, weigh
from qverdict.probes.plan import cares_for_phases
from qverdict.probes.replicas import build_replicas
from qverdict.probes.storage import read_results
from qverdict.results import Diagnosis, Finding, Verdict

# One site alone can give log odds of 3.5, so several must give more than that.
_BUG_ODDS, _BUG_ODDS_PLACED = 3.0, 5.0
# Without known places, a probe on other qubits may only have exchanged the run's own.
_BUG_ODDS_UNPLACED = 6.5
_LEANING_ODDS = 0.7
_CLEAR_ODDS, _CLEAR_ODDS_DEEP = -1.5, -3.5
_MOST_MISFIT = 3.5
_LARGE_CHANGE = 0.6  # A change that twirled probes may call a bug from one set of qubits.
_BUG_KINDS = ("gate_fault", "bit_order", "measurement_map", "parameter_order")


def weigh_probes(case: Case, diagnosis: Diagnosis, probes: Any) -> Diagnosis:
    """Revise a run's diagnosis by the results of its probes.

    Args:
        case: The run. Probes are judged against its circuit, not against their own gates.
        diagnosis: The verdict on the run alone.
        probes: A folder from `qverdict probes plan`; a mapping from probes to counts; pairs of the
            two; or one pair of a list of probes and their results in that order.

    Raises:
        InputError: The probes' results are unusable, or are not of this circuit.
    """
    results, pending = read_results(probes, case.circuit)
    if pending:
        note = f"{len(pending)} probe(s) have no results yet, the first being {pending[0]}."
        diagnosis = replace(diagnosis, notes=(*diagnosis.notes, note))
    return revise(case, diagnosis, results, same_pipeline=False)


def revise(
    case: Case, diagnosis: Diagnosis, results: Sequence[Result], *, same_pipeline: bool
) -> Diagnosis:
    """`weigh_probes`, where `same_pipeline` says that one executor ran them and the run."""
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
    misreads = _misreads(case, [result for result in results if result.design.kind == "readout"])
    diagnosis = replace(diagnosis, notes=tuple(notes), findings=(*diagnosis.findings, *misreads))
    if not usable:
        return diagnosis
    if (replicas := build_replicas(case, usable)) is None:
        note = "The probes decide nothing: no parity of the final measurements can be predicted."
        return replace(diagnosis, notes=(*notes, note))
    found = weigh(replicas)
    features = {
        **diagnosis.features,
        "probe_log_odds": found.log_odds,
        "probe_sites": float(len(found.misfits)),
    }
    diagnosis = replace(diagnosis, features=features)
    p_noise = (1 - math.tanh(found.log_odds / 2)) / 2
    explained = _is_explained_bug(found, placed=case.device.calibrated and bool(case.places))
    if explained or found.persistent:
        own = found.findings if explained else list(filter(None, [found.persistent]))
        return _as_bug(diagnosis, len(found.misfits), own, min(p_noise, 0.05))
    if obstacle := _obstacle(case, diagnosis, found, same_pipeline):
        doubted = found.log_odds > _BUG_ODDS and bool(found.misfits)
        if diagnosis.verdict is Verdict.HARDWARE_NOISE and doubted:
            diagnosis = replace(diagnosis, verdict=Verdict.UNCERTAIN, p_noise=0.5, rules=())
        if diagnosis.verdict is not Verdict.UNCERTAIN:
            return diagnosis
        findings = (*found.findings * doubted, *diagnosis.findings)
        return replace(diagnosis, summary=f"{diagnosis.summary} {obstacle}", findings=findings)
    return _as_noise(diagnosis, found, p_noise, misreads)


def _is_explained_bug(found: Persistence, *, placed: bool) -> bool:
    gains = sorted(found.support.values(), reverse=True)
    if found.log_odds < _BUG_ODDS or found.explained < 0.6 or not gains or gains[-1] < -4:
        return False
    if len(gains) == 1:
        return found.change > _LARGE_CHANGE and any(found.excursions.values())
    return gains[1] > 1 and found.log_odds > (_BUG_ODDS_PLACED if placed else _BUG_ODDS_UNPLACED)


def _obstacle(case: Case, diagnosis: Diagnosis, found: Persistence, same_pipeline: bool) -> str:
    """Why the probes do not clear the run, or nothing if they do."""
    away = [misfit for site, misfit in found.misfits.items() if site != HOME]
    if not found.misfits:
        return "Only twirled probes can settle it, and there are none."
    if found.log_odds > _LEANING_ODDS:
        return "The probes lean towards a bug, but not at enough sets of qubits to be sure."
    if min(away or found.misfits.values()) > _MOST_MISFIT or any(found.excursions.values()):
        return "The probes fit neither noise nor any tried fault."
    if found.gross_log_odds > (_CLEAR_ODDS_DEEP if diagnosis.too_deep else _CLEAR_ODDS):
        return "The probes have too little signal to rule a bug out."
    if not same_pipeline and found.reproduced is None:
        return "The probes are clean, but only a repeat can show that they took the run's pipeline."
    if not found.reproduced and (not same_pipeline or diagnosis.verdict is Verdict.SOFTWARE_BUG):
        return (
            "The probes are clean, but so is the repeat, unlike the run. Either the fault has "
            "passed, or the probes bypassed the code that holds the bug, so they clear nothing."
        )
    if found.follows:
        return (
            "The anomaly follows the circuit to other qubits but not into its twirled copies. "
            "Check how the pipeline treats the circuit's own gates."
        )
    logic = check_circuit(case.circuit, case.program, case.expected, case.device, case.seed)
    if logic.status == "inconclusive":
        return "The probes are clean, but they cannot settle the circuit's logic."
    return ""


def _as_bug(diagnosis: Diagnosis, sites: int, own: list[Finding], p_noise: float) -> Diagnosis:
    where = f"on {sites} sets of qubits and " * (sites > 1)
    summary = f"The deviation persists {where}under twirling, so it travels with the program."
    kept = [each for each in diagnosis.findings if each.kind in ("bad_qubit", "bad_coupler")]
    if diagnosis.verdict is Verdict.SOFTWARE_BUG:
        summary, findings = f"{diagnosis.summary} {summary}", diagnosis.findings
        return replace(
            diagnosis, summary=summary, p_noise=min(p_noise, diagnosis.p_noise), findings=findings
        )
    return replace(
        diagnosis,
        verdict=Verdict.SOFTWARE_BUG,
        p_noise=p_noise,
        summary=summary,
        rules=(),
        findings=(*own, *kept),
    )


def _as_noise(
    diagnosis: Diagnosis, found: Persistence, p_noise: float, misreads: Sequence[Finding]
) -> Diagnosis:
    elsewhere = " and on other qubits" * (set(found.misfits) != {HOME})
    summary = f"Under twirling{elsewhere}, the circuit gives its ideal output within noise."
    if found.reproduced is False:
        summary += " What the run showed has passed since."
    if diagnosis.verdict is Verdict.HARDWARE_NOISE:
        return replace(diagnosis, summary=f"{diagnosis.summary} {summary}")
    # Probes with signal vouch for the circuit, but a run without any is still not one to mitigate.
    dropped = (*_BUG_KINDS, "unexplained", *["too_deep"] * (not diagnosis.logic_checked))
    findings = tuple(each for each in diagnosis.findings if each.kind not in dropped)
    if found.misfits.get(HOME, 0.0) > _MOST_MISFIT and not misreads:
        summary += " Only the run's own qubits fail: choose another layout."
    return replace(
        diagnosis,
        verdict=Verdict.HARDWARE_NOISE,
        p_noise=max(p_noise, 1 / (1 + math.exp(found.gross_log_odds))),
        summary=summary,
        rules=(),
        findings=findings,
    )


def _phases_count(case: Case, result: Result) -> bool:
    """Whether a phase that this probe shows would be a bug."""
    if not cares_for_phases(case.expected):
        return False
    program = case.program
    gates = Gates(tuple(op for op in program.ops if op.matrix is not None), {}, {})
    if result.design.phases_kept or is_compiled(case.circuit, gates, case.device):
        return True
    exposed = without_end_phases(gates, list(read_qubits(program).values()))
    return not exposed and not ending_in_blocks(case.circuit.remove_final_measurements(False))


def _misreads(case: Case, results: Sequence[Result]) -> list[Finding]:
    """The qubits that the readout probes show to be far worse than calibrated."""
    noisy, found = case.noisy, []
    for bit, qubit in read_qubits(case.program).items():
        cal, place = noisy.qubits[qubit], noisy.places[qubit]
        for prepared, usual in enumerate((cal.p1_given_0, cal.p0_given_1)):
            own = [
                r.counts for r in results if r.design.flipped == prepared and bit in r.counts.clbits
            ]
            shots = sum(counts.shots for counts in own)
            wrong = sum(c.weights @ (c.columns([bit])[:, 0] != prepared) for c in own)
            if shots and (wrong - 3 * np.sqrt(wrong)) / shots > max(3 * usual, usual + 0.03):
                own_index = case.program.qubits[qubit]
                name = f"Qubit {own_index}" if place is None else f"Physical qubit {place}"
                message = (
                    f"{name} reads {prepared} as {1 - prepared} in {wrong / shots:.1%} of the "
                    f"readout probe's shots, where {usual:.1%} is expected. Avoid it, or mitigate "
                    "its readout."
                )
                found.append((wrong / shots, Finding("bad_qubit", message, (own_index,))))
    return [finding for _, finding in sorted(found, key=lambda each: -each[0])[:3]]
