"""A posterior and its verdict in words."""

from __future__ import annotations

import math
from dataclasses import replace

from qverdict.inference.anfis import Anfis
from qverdict.inference.decision import Decision, decide
from qverdict.inference.likelihoods.base import RunLikelihood
from qverdict.inference.posterior import Cause, Posterior
from qverdict.inference.search import GOOD_FIT
from qverdict.results import Diagnosis, ErrorBudget, Finding, Verdict

ELSEWHERE = (
    "Run the same circuit on other qubits (`plan_probes` writes it): a bug follows the circuit, "
    "and a hardware fault stays with the qubit."
)
_MOST_FAULTS = 4
_MOST_QUBITS = 3
_COMPARE = "Compare that place with what you meant, and with the program that was sent."
_ADVICE = {
    "bit_order": "Check how the provider or your code orders bits: Qiskit puts bit 0 last.",
    "measurement_map": "Check which qubit is measured into which bit, and any relabelling after.",
    "parameter_order": "Bind the angles by name, or in the order of `circuit.parameters`.",
    "decoding_fault": "Check the code that turns the provider's results into counts.",
}
_REMEDIES = {
    "two-qubit gates": "Use fewer two-qubit gates, or a layout that needs less routing",
    "one-qubit gates": "Merge one-qubit gates with a higher optimisation level",
    "idling": "Shorten the circuit or add dynamical decoupling",
    "readout": "Measure fewer qubits or choose better ones",
}


def diagnosis_of(posterior: Posterior, model: Anfis, *, cleared: bool = False) -> Diagnosis:
    """The verdict with its reasons. The logic check and the inputs are left to the caller."""
    decision, run = decide(posterior, model, cleared=cleared), posterior.runs[0]
    summary, findings = _explain(posterior, decision)
    return Diagnosis(
        decision.verdict,
        decision.p_noise,
        summary,
        posterior.features,
        decision.rules,
        tuple(findings),
        route=run.route,
        ideal_outcomes=run.ideal_outcomes(),
        comparison=run.comparison(),
    )


def out_of_reach(budget: ErrorBudget, width: int, advice: str) -> Diagnosis:
    """The verdict where nothing can be predicted."""
    summary = "Nothing that was measured can be predicted for this circuit within the work budget."
    findings = [too_deep(budget, 0.0)] * (budget.total > max(width / 2, 8))
    findings.append(Finding("blind_spot", f"{summary} {advice}"))
    return Diagnosis(Verdict.UNCERTAIN, 0.5, summary, findings=tuple(findings))


def too_deep(budget: ErrorBudget, signal: float) -> Finding:
    """Say where the errors come from, given the share of the signal that is left."""
    amounts = (budget.two_qubit_gates, budget.one_qubit_gates, budget.idling, budget.readout)
    parts = sorted(zip(amounts, _REMEDIES, strict=True), reverse=True)
    shares = ", ".join(f"{amount:.2g} from {source}" for amount, source in parts)
    left = "Under 1%" if signal < 0.01 else f"Only about {signal:.0%}"
    message = (
        f"{left} of the signal outlasts the noise, which is too little for these results to show a "
        f"bug. The calibration predicts {budget.total:.2g} errors a shot: {shares}. "
        f"{_REMEDIES[parts[0][1]]}."
    )
    return Finding("too_deep", message, tuple(qubit for qubit, _ in budget.worst_qubits[:3]))


def _explain(posterior: Posterior, decision: Decision) -> tuple[str, list[Finding]]:
    run, noise, signal = posterior.runs[0], posterior.noise, posterior.signal
    noun, noisy = run.noun, run.outline.noisy
    device = noisy.device.name if noisy else "the device"
    if decision.verdict is Verdict.SOFTWARE_BUG:
        best, faults = posterior.software[0], fault_findings(posterior, certain=True)
        if not _fits(best):
            summary = (
                f"No plausible noise on {device} gives these {noun}, and a software fault comes "
                "much closer. None that was tried fits them fully, so the findings are only leads."
            )
            return summary, faults
        summary = (
            f"{faults[0].message.partition('. ')[0]}. No plausible noise on {device} does as well."
        )
        return summary, [*faults, *_part_findings(best, run), *posterior.bug.bad_parts()[:2]]

    part = _part_findings(posterior.part, run) if posterior.part else []
    hardware = [*part, *noise.bad_parts()]
    if decision.verdict is Verdict.HARDWARE_NOISE:
        if run.within_shot_noise():
            summary = f"Sampling alone explains the {noun}: a perfect device could have given them."
        else:
            summary = (
                f"Noise explains the {noun}, and no bug that was tried does clearly better. It is "
                f"about {noise.fit.level:.2g} times what is assumed for {device}"
                f"{', with a faulty part' * bool(hardware)}, and leaves {signal.left:.0%} of the "
                "signal."
            )
        return summary, [*hardware, run.blind_spot()]

    faults = fault_findings(posterior, certain=False) if posterior.log_odds > -5 else []
    if decision.doubt == "too_deep" and noisy:
        summary = f"Noise has left too little signal for the {noun} to tell a bug from none."
        # A fault that is likelier than noise must not be excused by the depth.
        if posterior.log_odds > 3:
            return f"{summary} {ELSEWHERE}", [
                *faults[:2],
                Finding("unexplained", summary),
                too_deep(noisy.budget, signal.left),
            ]
        hints = faults[:2] if posterior.log_odds > -1 else []
        return summary, [too_deep(noisy.budget, signal.left), *hints, *hardware]
    if decision.doubt == "obstacle":
        return signal.obstacle, [run.blind_spot(), *faults]
    if (
        faults
        and _fits(posterior.software[0])
        and (posterior.log_odds > -2 or decision.doubt == "both_fit")
    ):
        summary = (
            f"A software fault fits the {noun}, but so might a fault of the device. {ELSEWHERE}"
        )
        doubts = [Finding("unexplained", summary)] * (decision.doubt in ("misfit", "lost_signal"))
        return summary, [*faults[:2], *hardware[:1], *faults[2:], *hardware[1:], *doubts]
    if decision.doubt == "both_fit":
        return f"A broken part fits the {noun}, but a bug could look the same. {ELSEWHERE}", [
            *hardware,
            *faults,
        ]
    if decision.doubt == "lost_signal":
        summary = (
            f"The {noun} keep about {min(signal.left, signal.retained):.0%} of the ideal signal, "
            f"where the calibration foresees {signal.foreseen:.0%} even on a poor day."
        )
        message = f"{summary} Either the device was far worse, or another circuit ran. {ELSEWHERE}"
        return summary, [*faults[:1], Finding("unexplained", message), *hardware, *faults[1:]]
    if decision.doubt != "misfit" and noise.misfit < 3 * GOOD_FIT:
        summary = (
            f"Noise fits the {noun}, but so would a fault that noise partly hides. {ELSEWHERE}"
        )
        return summary, [*faults[:1], *hardware, run.blind_spot(), *faults[1:]]
    summary = (
        f"The {noun} are further from the ideal than noise should take them, for no known cause."
    )
    message = f"Neither plausible noise nor any fault that was tried fits the {noun}. {ELSEWHERE}"
    return summary, [*faults[:1], Finding("unexplained", message), *hardware, *faults[1:]]


def _fits(cause: Cause) -> bool:
    """Whether an explanation fits in absolute terms, and not merely better than noise does."""
    run = cause.runs[0]
    signal = run.signal
    return (
        cause.misfit < 2.5 * GOOD_FIT
        and run.fit.residual < 0.12
        and signal.retained > signal.foreseen / 2
    )


def _part_findings(cause: Cause, run: RunLikelihood) -> list[Finding]:
    found, program = [], run.outline.program
    for fault in cause.options[0][0]:
        said = run.outline.describe([fault], program)
        if fault.hardware:
            text = f"{said.clause[0].upper()}{said.clause[1:]}."
            found.append(Finding(said.kind, text, said.qubits))
        program = said.program
    return found


def fault_findings(posterior: Posterior, *, certain: bool) -> list[Finding]:
    """The likeliest bugs, each with its edit. Equally good gates nearby share a finding."""
    run = posterior.runs[0]
    top = posterior.software[0].log_odds if posterior.software else 0.0
    waiting = [
        (share * math.exp(cause.log_odds - top), faults, cause)
        for cause in posterior.software
        for faults, share in cause.options[:24]
    ]
    waiting.sort(key=lambda each: -each[0])
    said = [
        (weight, run.outline.describe([f for f in faults if not f.hardware]), cause)
        for weight, faults, cause in waiting[:30]
        if weight > 1e-3 * waiting[0][0]
    ]
    findings: list[Finding] = []
    seen: set[object] = set()
    for weight, lead, cause in said:
        # One gate added at successive places, or by neighbouring angles, is one explanation.
        key = (
            lead.kind,
            frozenset(lead.qubits),
            lead.clause.partition("(")[0].partition(" about")[0],
        )
        if key in seen or len(findings) == _MOST_FAULTS:
            continue
        seen.add(key)
        qubits = dict.fromkeys(lead.qubits)
        rivals: list[str] = []
        for other_weight, other, _ in said if lead.kind == "gate_fault" else ():
            joined = qubits | dict.fromkeys(other.qubits)
            if len(qubits) < len(joined) <= _MOST_QUBITS and weight >= other_weight > weight / 20:
                qubits, rivals = joined, [*rivals, other.clause]
        if not _fits(cause):
            message = f"The {run.noun} come closer, but do not fit, once {lead.clause}."
        else:
            verb = "also fit" if findings else "match" if certain else "fit"
            message = f"The {run.noun} {verb} once {lead.clause}."
        if rivals:
            message += f" They fit about as well if {'; or '.join(rivals[:2])}."
        if not findings and _fits(cause):
            message += f" {_ADVICE.get(lead.kind, _COMPARE)}"
        finding = run.outline.finding(lead, message)
        findings.append(replace(finding, qubits=tuple(qubits)))
    return findings
