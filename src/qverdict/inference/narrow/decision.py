"""The verdict on the counts of a circuit that is small enough to simulate exactly."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from qverdict.circuit.program import Program
from qverdict.inference.anfis import Anfis, load_model
from qverdict.inference.depth import too_deep
from qverdict.inference.narrow import findings as words
from qverdict.inference.narrow.features import LABELS, features
from qverdict.inference.narrow.search import Search, search
from qverdict.inference.narrow.sensitivity import CLEAR, Sensitivity, sensitivity
from qverdict.inputs.model import Counts
from qverdict.paper.features import top_outcomes, total_variation
from qverdict.results import Diagnosis, Finding, Rule, Verdict
from qverdict.simulation.deferral import defer
from qverdict.simulation.noise import NoisyProgram

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

MAX_QUBITS = 12
MAX_AXES = 14  # Qubits, and one more for each mid-circuit measurement or reset.
_MAX_AMPLITUDES = 2**27  # A state and a block matrix are stored for each entangling gate.
# The envelope is at its roughest on dynamic circuits, which no calibration covers, and on very
# noisy ones. There a fault needs odds of 20 to 1.
_ROUGH_ERRORS = 0.6
_ROUGH_LOG_ODDS = 3.0
_LEAST_ERRORS = 0.3
_PLAIN_STRAIN = 1.5  # About 10 nats: below it, a fit counts as good.
_DEAD_SIGNAL = 0.05
_WEAK_SIGNAL = 0.3
_MITIGABLE_SIGNAL = 0.15  # With less, mitigation would mostly magnify the noise.
_LEAST_GAIN = 0.3  # The share of the misfit that a fault must remove to count as its explanation.
_MOST_STRAIN = 2.6  # About 37 nats, which very few simulated correct runs exceed.
# Once the circuit is cleared, only the bugs that come between it and the counts remain.
_PIPELINE_SHARE = 0.15

_VETO = Rule("IF noise within its envelope cannot give these counts THEN not noise (the veto)", 1.0)


@dataclass(frozen=True, eq=False)
class Evidence:
    """Everything that the decision rests on."""

    search: Search
    limits: Sensitivity
    features: dict[str, float]

    @property
    def too_deep(self) -> bool:
        """Whether noise has left too little signal to show even a large fault."""
        signal, power = self.limits.signal, self.limits.power
        weak = signal < _DEAD_SIGNAL or (signal < _WEAK_SIGNAL and power < CLEAR)
        # A bug can flatten the output too, so the calibration must foresee much of the loss.
        return weak and not self.vetoed and self.search.observed.errors > _LEAST_ERRORS

    @property
    def too_few_shots(self) -> bool:
        """Whether even a large fault would be lost in the shot noise."""
        return self.search.observed.shots * self.limits.contrast < CLEAR / 2

    @property
    def explained(self) -> bool:
        """Whether some fault is likelier than noise alone, and removes much of the misfit."""
        circuit = self.search.runs.circuit
        rough = circuit.width > circuit.qubits or self.search.observed.errors > _ROUGH_ERRORS
        least = _ROUGH_LOG_ODDS if rough else 0
        return self.search.log_odds > least and self.features["fault_gain"] > _LEAST_GAIN

    @property
    def vetoed(self) -> bool:
        """Whether the counts are further from all plausible noise than real runs stray."""
        return self.features["noise_strain"] > _MOST_STRAIN


def fits(program: Program) -> bool:
    """Whether the exact fault search can hold the program."""
    if program.width > MAX_QUBITS or (circuit := defer(program, None, MAX_AXES)) is None:
        return False
    steps = sum(len(gate.axes) > 1 for gate in circuit.gates)
    return steps * max(2**circuit.width, 2**10) <= _MAX_AMPLITUDES


def gather_evidence(
    noisy: NoisyProgram, counts: Counts, circuit: QuantumCircuit, seed: int = 0
) -> Evidence:
    """Fit the noise and search for faults, in a program that `fits`."""
    program = noisy.program
    deferred = defer(program, noisy.noise, MAX_AXES)
    if deferred is None:
        raise ValueError("the program is too wide for the exact fault search")
    registers = [[circuit.find_bit(bit).index for bit in register] for register in circuit.cregs]
    found = search(deferred, noisy, counts.histogram(program.outputs), registers, seed)
    limits = sensitivity(found)
    return Evidence(found, limits, features(found, limits, program))


def decide(evidence: Evidence, model: Anfis, p_noise: float, cleared: bool) -> Verdict:
    """The classifier's verdict, where the evidence can carry it.

    A bug needs a fault that fits, and more confidence if it contradicts the logic check. Noise
    needs a plausible fit, and counts that could have shown a fault.
    """
    verdict = model.verdict(p_noise)
    if verdict is Verdict.SOFTWARE_BUG:
        supported = evidence.explained and (not cleared or p_noise < model.bug_threshold / 3)
    else:
        supported = not (
            evidence.vetoed
            or evidence.limits.signal < _DEAD_SIGNAL
            or evidence.too_deep
            or evidence.too_few_shots
        )
        if evidence.limits.signal < _WEAK_SIGNAL:
            # Most missed bugs hide here, under the noise.
            supported = supported and p_noise > (1 + model.noise_threshold) / 2
    return verdict if supported else Verdict.UNCERTAIN


def assess_narrow(
    noisy: NoisyProgram,
    counts: Counts,
    circuit: QuantumCircuit,
    *,
    model: Any = None,
    seed: int = 0,
    cleared: bool = False,
) -> Diagnosis:
    """Judge counts against the circuit alone.

    Args:
        noisy: The circuit's operations with their noise, in a program that `fits`.
        counts: The outcomes.
        circuit: The circuit, for its registers.
        model: A trained decision layer or its path; the shipped one if left out.
        seed: The seed of the randomised steps.
        cleared: The circuit is known to do what was meant.
    """
    anfis = load_model(model, method="calibrated", features=list(LABELS))
    evidence = gather_evidence(noisy, counts, circuit, seed)
    p_noise = anfis.p_noise(evidence.features)
    if cleared:
        p_noise /= p_noise + (1 - p_noise) * _PIPELINE_SHARE
    verdict = decide(evidence, anfis, p_noise, cleared)
    summary, findings = _explain(evidence, verdict, noisy)
    if cleared and verdict is Verdict.HARDWARE_NOISE and evidence.limits.signal < _MITIGABLE_SIGNAL:
        findings.insert(0, too_deep(noisy.budget, evidence.limits.signal))
    return Diagnosis(
        verdict,
        p_noise,
        summary,
        evidence.features,
        (_VETO,) * evidence.vetoed + anfis.fired_rules(evidence.features),
        tuple(findings),
        route="exact",
        shots=counts.shots,
        ideal_outcomes=top_outcomes(evidence.search.runs.ideal, len(noisy.program.outputs)),
        comparison=words.comparison(evidence.search),
    )


def _explain(
    evidence: Evidence, verdict: Verdict, noisy: NoisyProgram
) -> tuple[str, list[Finding]]:
    found, limits, program = evidence.search, evidence.limits, noisy.program
    if verdict is Verdict.SOFTWARE_BUG:
        best, size = found.explanations[0], evidence.features["fault_size"]
        summary = (
            f"One software fault explains the counts better than any plausible noise on "
            f"{noisy.device.name}. It moves {size:.0%} of the ideal output."
        )
        if best.fit.deviance > 2 * found.floor and evidence.features["fault_residual"] > 0.1:
            summary += " Some misfit remains, so there may be more than one."
        return summary, words.fault_findings(found, program, certain=True)

    hardware = words.hardware_findings(found, noisy)
    blind = words.blind_spot(found, limits, program)
    if verdict is Verdict.HARDWARE_NOISE:
        moved = total_variation(found.fit.probabilities, found.runs.ideal)
        expected = total_variation(found.family.typical[0], found.runs.ideal)
        summary = (
            f"Noise explains the counts, and no fault that was tried does clearly better. It moved "
            f"about {moved:.0%} of the output; {expected:.0%} is usual on {noisy.device.name}."
        )
        return summary, [*hardware, blind]

    faults = words.fault_findings(found, program, certain=False) if found.log_odds > -5 else []
    if evidence.too_deep:
        summary = "Noise has left too little signal for the counts to tell a bug from none."
        hints = faults[:2] if found.log_odds > -1 else []
        return summary, [too_deep(noisy.budget, limits.signal), *hints, *hardware]
    if evidence.too_few_shots:
        return "There are too few shots to tell a bug from none.", [blind, *faults]
    probe = (
        "Run the same circuit on other qubits (`plan_probes` writes it): a bug follows the "
        "circuit, and a hardware fault stays with the qubit."
    )
    if not evidence.vetoed and faults and evidence.features["fault_strain"] < _PLAIN_STRAIN:
        summary = f"A software fault and unusual noise fit the counts about equally well. {probe}"
        return summary, [*faults[:2], *hardware, *faults[2:], blind]
    if evidence.features["noise_strain"] < _PLAIN_STRAIN:
        summary = f"Noise fits the counts, but so would a fault that noise partly hides. {probe}"
        return summary, [*hardware, blind, *faults]
    message = (
        f"Neither plausible noise nor any single fault that was tried fits the counts. {probe}"
    )
    summary = (
        "The counts are further from the ideal than noise should take them, for no known cause."
    )
    return summary, [Finding("unexplained", message), *faults[:1], *hardware, *faults[1:]]
