"""The main job: the logic check and the judgement of the counts, made into one verdict."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from qverdict.circuit.source import with_sources
from qverdict.errors import InputError
from qverdict.faults.outline import Outline
from qverdict.inference.case import Case, read_case
from qverdict.inference.damage import lost_shots
from qverdict.inference.findings import diagnosis_of, out_of_reach
from qverdict.inference.likelihoods.counts import likelihood_of
from qverdict.inference.posterior import decision_model, infer
from qverdict.inference.reference import by_reference
from qverdict.inference.registers import with_register_use
from qverdict.results import Diagnosis, Verdict

if TYPE_CHECKING:
    from qverdict.devices.device import DeviceLike
    from qverdict.inference.anfis import ModelLike
    from qverdict.inputs.aliases import CircuitLike, CountsLike, ExpectedLike
    from qverdict.intent import LogicResult
    from qverdict.probes.storage import ProbesLike

METHODS = ("calibrated", "paper")
_PREDICTABLE = (
    "Pass its answer as `expected`, or run a probe that can be predicted: the circuit followed by "
    "its inverse, or with its angles rounded to quarter turns."
)


def diagnose(
    circuit: CircuitLike,
    counts: CountsLike,
    *,
    expected: ExpectedLike | None = None,
    device: DeviceLike | None = None,
    layout: Sequence[int] | None = None,
    method: str = "calibrated",
    seed: int = 0,
    probes: ProbesLike | None = None,
    model: ModelLike | None = None,
    shots: int | None = None,
    twirled: bool | None = None,
    decoupled: bool | None = None,
) -> Diagnosis:
    """Say whether a run's counts show a software bug, hardware noise, or too little to tell.

    Args:
        circuit: What you believe ran, logical or transpiled: a `QuantumCircuit`, or a path to
            OpenQASM 2, OpenQASM 3 or QPY.
        counts: A mapping in Qiskit's bit order, a `BitArray`, a Sampler pub result, or a path.
        expected: The intent, where it is stated apart from `circuit`: a distribution, the right
            answers, a reference circuit or a `Statevector`. Without it the counts are compared
            with `circuit` alone, so a bug that is written in `circuit` cannot show.
        device: A name such as `"ibm_fez"`, a `BackendV2`, a `Target`, a calibration file or a
            `Device`. Left out, broad generic noise is assumed.
        layout: For a logical circuit, each qubit's physical place before routing.
        method: `"calibrated"`, or `"paper"` for the method of arXiv:2602.21253.
        seed: The seed of the randomised steps.
        probes: The results of the follow-up circuits from `plan_probes`.
        model: A file from `qverdict train`, to use in place of the shipped model.
        shots: The number that was asked for, so that lost shots show.
        twirled: Whether the gates were Pauli-twirled, which makes coherent errors less plausible.
        decoupled: Whether dynamical decoupling was on, which does the same for detuning.

    Raises:
        InputError: An argument is unusable, or the arguments do not fit together.
    """
    _check_method(method)
    check_seed(seed)
    if shots is not None and (
        isinstance(shots, bool) or not hasattr(shots, "__index__") or shots < 1
    ):
        raise InputError(f"shots must be a whole number from 1, not {shots!r}")
    if probes is not None and method != "calibrated":
        raise InputError("probes are weighed by the calibrated method only")
    case = read_case(circuit, counts, expected=expected, device=device, layout=layout, seed=seed)
    case = replace(case, twirled=bool(twirled), decoupled=bool(decoupled))
    diagnosis = diagnose_case(case, method=method, model=model, shots=shots)
    if probes is None:
        return diagnosis
    from qverdict.probes import weigh_probes

    return weigh_probes(case, diagnosis, probes, decision_model(model))


def diagnose_case(
    case: Case,
    *,
    method: str = "calibrated",
    model: ModelLike | None = None,
    shots: int | None = None,
) -> Diagnosis:
    """`diagnose`, on inputs that have been read."""
    _check_method(method)
    logic = None
    if case.expected is not None and method == "calibrated":
        from qverdict.intent import check_circuit

        logic = check_circuit(case.circuit, case.program, case.expected, case.device, case.seed)
    if method == "paper":
        from qverdict.paper.method import assess_paper

        diagnosis = assess_paper(case, model)
    else:
        diagnosis = _judge(case, model, shots, cleared=bool(logic and logic.status == "cleared"))
    diagnosis = replace(
        diagnosis,
        shots=case.counts.shots,
        device_name=case.device.name,
        budget=case.noisy.budget if method == "calibrated" else None,
        notes=(*case.device.notes, *diagnosis.notes),
        circuit=case.circuit,
        device=case.device,
        layout=case.places,
    )
    if diagnosis.verdict is Verdict.SOFTWARE_BUG and case.program.dynamic:
        diagnosis = _allow_for_loops(case, diagnosis)
    if logic is not None:
        from qverdict.intent.intended import intended_output

        shown = intended_output(case.circuit, case.program, case.expected, logic, case.counts)
        diagnosis = replace(with_logic(diagnosis, logic), intended_output=shown)
    findings = with_register_use(diagnosis.findings, case.circuit, case.program)
    findings = with_sources(findings, case.circuit)
    if case.expected is not None:
        from qverdict.intent.lines import with_carried_lines

        findings = with_carried_lines(findings, case.circuit, case.program, case.expected)
    return replace(diagnosis, findings=findings)


def _judge(case: Case, model: ModelLike | None, shots: int | None, *, cleared: bool) -> Diagnosis:
    """The verdict on the counts, against the circuit alone."""
    anfis, outline = decision_model(model), Outline(case.circuit, case.program, case.noisy)
    if run := likelihood_of(outline, case.counts, case.expected, case.seed):
        posterior = infer([run])
        diagnosis = diagnosis_of(posterior, anfis, cleared=cleared)
        if cleared and outline.compiled and diagnosis.verdict is not Verdict.HARDWARE_NOISE:
            diagnosis = by_reference(case, posterior, diagnosis, anfis)
    else:
        diagnosis = out_of_reach(case.noisy.budget, case.program.width, _PREDICTABLE)
    if damaged := lost_shots(case.counts.shots, shots):
        summary = (
            f"The counts were damaged after measurement. {damaged.message.partition('. ')[0]}."
        )
        found = {"summary": summary, "findings": (damaged,), "rules": ()}
        return replace(diagnosis, verdict=Verdict.SOFTWARE_BUG, p_noise=0.0, **found)  # type: ignore[arg-type]
    return diagnosis


def _allow_for_loops(case: Case, diagnosis: Diagnosis) -> Diagnosis:
    from qverdict.intent.loops import cut_short

    if not cut_short(case.circuit, case.program):
        return diagnosis
    summary = "A while loop often runs for longer than its noise can be predicted."
    return replace(diagnosis, verdict=Verdict.UNCERTAIN, summary=summary, findings=())


def with_logic(diagnosis: Diagnosis, logic: LogicResult) -> Diagnosis:
    """The verdict once the circuit's logic is known, from the one on its results alone."""
    if logic.status == "untested":
        return replace(diagnosis, notes=(logic.summary, *diagnosis.notes))
    verdict, findings = diagnosis.verdict, diagnosis.findings
    if logic.status == "mismatch":
        # Where the counts agree with a wrong circuit, what they cannot show is beside the point.
        kept = [each for each in findings if each.kind not in ("blind_spot", "unexplained")]
        verdict, findings, summary = Verdict.SOFTWARE_BUG, (*logic.findings, *kept), logic.summary
    else:
        summary, findings = f"{logic.summary} {diagnosis.summary}", (*logic.findings, *findings)
        if logic.status == "inconclusive" and verdict is Verdict.HARDWARE_NOISE:
            verdict = Verdict.UNCERTAIN
        elif logic.status == "cleared" and verdict is Verdict.UNCERTAIN and _only_deep(diagnosis):
            verdict = Verdict.HARDWARE_NOISE
            summary = (
                f"{logic.summary} The run is too deep: noise has left too little of its signal."
            )
    return replace(
        diagnosis,
        verdict=verdict,
        summary=summary,
        findings=findings,
        logic_checked=True,
        logic_status=logic.status,
        repaired=logic.repaired,
    )


def _only_deep(diagnosis: Diagnosis) -> bool:
    """Whether the foreseen loss of signal is all that keeps a run from being cleared."""
    kinds = {finding.kind for finding in diagnosis.findings}
    return diagnosis.too_deep and "unexplained" not in kinds


def check_seed(seed: int) -> None:
    """Raise `InputError` unless the seed is a whole number from 0."""
    if isinstance(seed, bool) or not hasattr(seed, "__index__") or seed < 0:
        raise InputError(f"seed must be a whole number from 0, not {seed!r}")


def _check_method(method: str) -> None:
    if method not in METHODS:
        raise InputError(f"method must be 'calibrated' or 'paper', not {method!r}")
