"""The verdict on an Estimator's values."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from qiskit import QuantumCircuit

from qverdict.api.diagnose import with_logic
from qverdict.circuit.lowering import lower
from qverdict.circuit.source import with_sources
from qverdict.devices.load import load_device
from qverdict.errors import InputError
from qverdict.faults.outline import Outline
from qverdict.inference.findings import diagnosis_of, out_of_reach
from qverdict.inference.jobs.member import Member
from qverdict.inference.jobs.sharing import judge_together, pools_of
from qverdict.inference.likelihoods.paulis.expectations import Expectations
from qverdict.inference.posterior import decision_model, infer
from qverdict.inputs.observables import left_unplaced, placed_instead, read_terms, slips
from qverdict.inputs.pubs import estimate_runs
from qverdict.intent.estimator import check_estimator
from qverdict.results import Diagnosis, Finding, Verdict
from qverdict.simulation.placement import own_noise, physical_layout

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from qverdict.devices.device import Device, DeviceLike
    from qverdict.inference.anfis import Anfis, ModelLike
    from qverdict.inputs.aliases import CircuitLike, ExpectedLike, ObservablesLike
    from qverdict.inputs.model import Run


def diagnose_estimates(
    circuit: CircuitLike,
    observables: ObservablesLike,
    values: ArrayLike | None = None,
    stds: ArrayLike | None = None,
    *,
    expected: ExpectedLike | None = None,
    device: DeviceLike | None = None,
    layout: Sequence[int] | None = None,
    mitigated: bool | None = None,
    twirled: bool | None = None,
    decoupled: bool | None = None,
    seed: int = 0,
    model: ModelLike | None = None,
) -> Diagnosis:
    """Say whether expectation values show a software bug, hardware noise, or too little to tell.

    Call it as `diagnose_estimates(circuit, observables, values, stds)`, or with an Estimator's
    input and output as `diagnose_estimates(pub, pub_result)`.

    Args:
        circuit: What prepares the state, in any form that `diagnose` takes.
        observables: Pauli labels or operators, on the circuit's qubits or, for a transpiled
            circuit, on its qubits before the layout.
        values: The estimate of each observable.
        stds: The standard error of each, or one for all.
        expected: The intent, as for `diagnose`, or the ideal values.
        device: As for `diagnose`.
        layout: As for `diagnose`.
        mitigated: Whether error mitigation was applied. Left out, both are allowed for.
        twirled: As for `diagnose`.
        decoupled: As for `diagnose`.
        seed: The seed of the randomised steps.
        model: As for `diagnose`.

    Raises:
        InputError: An argument is unusable, or the arguments do not fit together.
    """
    runs = estimate_runs(circuit, observables, values, stds, mitigated, expected)
    chip, anfis = load_device(device), decision_model(model)
    runs = [replace(run, layout=layout, twirled=twirled, decoupled=decoupled) for run in runs]
    members = [estimates_member(run, chip, seed) for run in runs]
    found = [_diagnose(*pair, chip, anfis, seed) for pair in zip(runs, members, strict=True)]
    return found[0] if len(found) == 1 else _of_sweep(found, members, chip, anfis)


def _diagnose(run: Run, member: Member, device: Device, model: Anfis, seed: int) -> Diagnosis:
    outline, noisy, notes = member.outline, member.noisy, device.notes
    circuit, program, estimates = outline.circuit, outline.program, run.estimates
    assert estimates is not None
    terms, places = (
        read_terms(estimates.observables, circuit),
        physical_layout(circuit, device, run.layout),
    )
    given = None if run.layout is None or circuit.layout else places
    logic = None
    if run.expected is not None:
        logic = check_estimator(circuit, estimates.observables, run.expected, device, seed, given)
    if isinstance(values := member.judge(outline), Expectations):
        posterior = infer([values])
        diagnosis = diagnosis_of(
            posterior, model, cleared=bool(logic and logic.status == "cleared")
        )
        if len(values.rows) < (terms.norms > 0).sum():
            notes += (f"{len(values.rows)} of the {len(terms.norms)} observables were judged.",)
        placed = placed_instead(terms, circuit)
        silent = placed and values.largest_ideal(terms.codes) < 0.05
        if (
            placed
            and silent
            and values.largest_ideal(placed.codes) > 0.4
            and diagnosis.verdict is not Verdict.SOFTWARE_BUG
        ):
            summary = "The values agree with these observables, which may be on the wrong qubits."
            diagnosis = replace(
                diagnosis,
                verdict=Verdict.UNCERTAIN,
                summary=summary,
                findings=(Finding(placed.kind, placed.words, placed.qubits),),
            )
    else:
        advice = "Also estimate observables of low weight after fewer layers."
        diagnosis = out_of_reach(noisy.budget, program.width, advice)
    diagnosis = replace(
        diagnosis,
        device_name=device.name,
        budget=noisy.budget,
        notes=notes,
        circuit=circuit,
        device=device,
        layout=places,
    )
    if unplaced := left_unplaced(terms, circuit, program):
        summary = "The observables were measured on qubits that do not hold the circuit's state."
        found = {"summary": summary, "findings": (unplaced,), "rules": ()}
        diagnosis = replace(diagnosis, verdict=Verdict.SOFTWARE_BUG, p_noise=0.0, **found)  # type: ignore[arg-type]
    if logic:
        combined = with_logic(diagnosis, logic)
        own = unplaced and logic.status != "mismatch"
        diagnosis = replace(combined, summary=diagnosis.summary) if own else combined
    return replace(diagnosis, findings=with_sources(diagnosis.findings, circuit))


def estimates_member(run: Run, device: Device, seed: int) -> Member:
    """An Estimator's run as one of a job.

    Raises:
        InputError: Its values say nothing of any circuit.
    """
    circuit, estimates = run.circuit, run.estimates
    assert isinstance(circuit, QuantumCircuit)
    assert estimates is not None
    terms, program = read_terms(estimates.observables, circuit), lower(circuit)
    if not len(terms.codes):
        raise InputError("the observables are all constants, so their values say nothing")
    if not program.width:
        raise InputError("the circuit has no gates")
    noisy = own_noise(circuit, program, device, run.layout)
    noisy = replace(noisy, twirled=bool(run.twirled), decoupled=bool(run.decoupled))
    given = (
        None
        if run.layout is None or circuit.layout
        else physical_layout(circuit, device, run.layout)
    )
    wrong = slips(terms, circuit, given)
    return Member(
        Outline(circuit, program, noisy),
        lambda outline: Expectations.of(outline, terms, estimates, wrong, seed),
    )


def _of_sweep(
    found: list[Diagnosis], members: list[Member], device: Device, model: Anfis
) -> Diagnosis:
    """The verdict of a job, with the details of its most telling run."""
    numbered = dict(enumerate(members))
    pools = pools_of(numbered, device, model)
    verdict, results, _ = judge_together(dict(enumerate(found)), pools, numbered, {})
    counted = Counter(each.verdict for each in results.values())
    bugs, noisy, unsure = (counted[each] for each in Verdict)
    note = (
        f"{len(found)} sets of parameters were judged: {bugs} as a bug, {noisy} as noise "
        f"and {unsure} as uncertain. The details are those of one of them."
    )
    chosen = min(results.values(), key=lambda each: (each.verdict is not verdict, each.p_noise))
    return replace(chosen, verdict=verdict, notes=(note, *chosen.notes))
