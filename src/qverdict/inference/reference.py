"""A second search for a compiled circuit, among the loops and layers of its source."""

from __future__ import annotations

from dataclasses import replace

from qverdict.circuit.lowering import lower
from qverdict.faults import idioms, orders, repeated
from qverdict.faults.fault import HARDWARE_KINDS
from qverdict.faults.outline import Outline
from qverdict.inference.anfis import Anfis
from qverdict.inference.case import Case
from qverdict.inference.causes import fits
from qverdict.inference.findings import diagnosis_of
from qverdict.inference.likelihoods.counts import likelihood_of
from qverdict.inference.posterior import Posterior, infer
from qverdict.inputs.model import ExpectedCircuit
from qverdict.results import Diagnosis, Finding, Verdict
from qverdict.simulation.placement import final_places, own_noise

_SOURCE_MISTAKES = (
    (repeated.common_mistakes,),
    (repeated.rare_mistakes, idioms.idioms, orders.parameter_orders),
)


def by_reference(case: Case, own: Posterior, diagnosis: Diagnosis, model: Anfis) -> Diagnosis:
    """The verdict from the reference that cleared the circuit, if a mistake in that fits better."""
    if not isinstance(case.expected, ExpectedCircuit) or (
        own.software and fits(own.software[0]) and own.log_odds > 8
    ):
        return diagnosis
    reference = case.expected.circuit
    program = lower(reference, case.program.outputs)
    if program.outputs != case.program.outputs or reference.layout is not None:
        return diagnosis
    outline = Outline(reference, program, own_noise(reference, program, case.device, None))
    if outline.compiled or not (run := likelihood_of(outline, case.counts, None, case.seed)):
        return diagnosis
    # The compiled circuit shows best what the hardware could have done.
    found = infer([run], _SOURCE_MISTAKES)
    margin = max(own.log_odds, 0) + max(own.hardware_odds, 0)
    if not found.software or not fits(found.software[0]) or found.log_odds < margin:
        return diagnosis
    other, places = diagnosis_of(found, model, cleared=True), final_places(case.circuit)
    if diagnosis.verdict is Verdict.SOFTWARE_BUG and other.verdict is not Verdict.SOFTWARE_BUG:
        other = replace(other, verdict=diagnosis.verdict, p_noise=diagnosis.p_noise)
    findings = tuple(
        Finding(
            each.kind,
            f"In the reference's terms: {each.message[0].lower()}{each.message[1:]}",
            tuple(places[qubit] for qubit in each.qubits if qubit < len(places)) if places else (),
        )
        for each in other.findings
        if each.kind not in (*HARDWARE_KINDS, "blind_spot", "too_deep")
    )
    kept = other.verdict is not Verdict.HARDWARE_NOISE and findings
    return replace(other, findings=findings, comparison=diagnosis.comparison) if kept else diagnosis
