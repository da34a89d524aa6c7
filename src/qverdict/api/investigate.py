"""Running a circuit, and probing it until the verdict is clear."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from qiskit import QuantumCircuit

from qverdict.api.diagnose import diagnose_case
from qverdict.api.estimates import diagnose_estimates
from qverdict.circuit.lowering import lower
from qverdict.devices.load import backend_of, load_device
from qverdict.errors import InputError
from qverdict.inference.case import Case, read_case
from qverdict.inference.posterior import decision_model
from qverdict.inputs.circuits import load_circuit
from qverdict.inputs.counts import load_counts
from qverdict.inputs.expected import load_expected
from qverdict.intent import check_circuit
from qverdict.probes.estimator import estimate, is_estimator
from qverdict.probes.model import KINDS, Probe, Result
from qverdict.probes.plan import LEAST_SHOTS, Planner, cares_for_phases, require_count
from qverdict.probes.transform import final_reads
from qverdict.probes.verdict import revise
from qverdict.results import Diagnosis, Verdict
from qverdict.simulation.placement import is_physical, own_noise, physical_layout

if TYPE_CHECKING:
    from qiskit.primitives import BaseEstimatorV2, BaseSamplerV2

    from qverdict.devices.device import DeviceLike
    from qverdict.inference.anfis import ModelLike
    from qverdict.inputs.aliases import CircuitLike, CountsLike, ExpectedLike, PubLike

# For each round: its share of the shots that are left, its new sites, and its other bases.
_ROUNDS = ((0.35, 2, 2), (1.0, 3, 4))


def investigate(
    circuit: CircuitLike | PubLike,
    sampler: BaseSamplerV2 | BaseEstimatorV2 | Callable[..., CountsLike],
    *,
    expected: ExpectedLike | None = None,
    device: DeviceLike | None = None,
    layout: Sequence[int] | None = None,
    shots: int | None = None,
    budget: int = 100_000,
    thorough: bool = False,
    seed: int = 0,
    model: ModelLike | None = None,
) -> Diagnosis:
    """Run a circuit, diagnose it, and run probes while the verdict is UNCERTAIN.

    Args:
        circuit: The circuit, in any form that `diagnose` takes. If the sampler has a backend that
            cannot run it as it is, it is compiled once.
        sampler: A `SamplerV2`; or a function `(circuit, shots)`, or `(circuit)`, that runs one
            circuit through your pipeline and returns its counts. Or an `EstimatorV2`, with its pub
            as `circuit`: its observables are estimated term by term, in one job.
        expected: As for `diagnose`.
        device: As for `diagnose`; the sampler's backend if left out.
        layout: As for `diagnose`.
        shots: The shots of the first run; 4,096 or a quarter of the budget if left out.
        budget: The most shots to spend in all, in at most three jobs.
        thorough: Probe after HARDWARE_NOISE too, to find small angle errors and wrong phases.
        seed: The seed of the randomised steps.
        model: As for `diagnose`.

    Returns:
        The diagnosis, whose `shots` are all that were spent.

    Raises:
        InputError: An argument is unusable, or the sampler's counts do not fit the circuit.
    """
    require_count("budget", budget)
    require_count("seed", seed)
    require_count("shots", shots := min(4096, budget // 4) if shots is None else shots)
    if not 0 < shots <= budget:
        raise InputError(f"shots must be from 1 to the budget of {budget}, not {shots}")
    backend = backend_of(sampler)
    coupled = backend is not None and backend.target.build_coupling_map() is not None
    chip = load_device(backend if device is None and coupled else device)
    if is_estimator(sampler):

        def prepare(written: QuantumCircuit) -> QuantumCircuit:
            ready = backend is None or _runs_as_it_is(written, backend.target, layout)
            return written if ready else _compiled(written, backend.target, layout, seed)

        pub, result = estimate(circuit, sampler, prepare, expected, shots, budget)
        return diagnose_estimates(
            pub, result, expected=expected, device=chip, seed=seed, model=model
        )
    loaded, (run, sets_shots) = load_circuit(circuit), _runner(sampler)
    # Everything that can be refused is refused before a shot is paid for.
    physical_layout(loaded, chip, layout)
    if not lower(loaded).outputs:
        raise InputError("the circuit has no measurements, so there is nothing to run")
    intent = None if expected is None else load_expected(expected, loaded)
    ran = loaded
    if backend is not None and not _runs_as_it_is(loaded, backend.target, layout):
        ran = _compiled(loaded, backend.target, layout, seed)
        if ran.layout is not None and not is_physical(loaded, chip):
            layout = ran.layout.initial_index_layout(filter_ancillas=True)

    (counts,) = run([ran], shots)
    case = read_case(loaded, counts, expected=intent, device=chip, layout=layout, seed=seed)
    first = diagnose_case(case, model=model)
    if first.verdict is Verdict.SOFTWARE_BUG or (
        first.verdict is Verdict.HARDWARE_NOISE and not thorough
    ):
        return first
    logic = check_circuit(loaded, case.program, intent, chip, seed)
    if not final_reads(ran, lower(ran)) or logic.status == "inconclusive":
        return first
    planner = Planner(ran, chip, layout if ran is loaded else None, seed)
    fixed = None if sets_shots else case.counts.shots
    sent = case.noisy if ran is loaded else own_noise(ran, lower(ran), chip, None)
    weigh = partial(revise, case, first, model=decision_model(model), ran=sent)
    return _probe(case, first, weigh, planner, run, budget, fixed, thorough)


def _probe(
    case: Case,
    first: Diagnosis,
    weigh: Callable[[list[Result]], Diagnosis],
    planner: Planner,
    run: Callable[[Sequence[QuantumCircuit], int], list[Any]],
    budget: int,
    fixed: int | None,
    thorough: bool,
) -> Diagnosis:
    # Other bases are for phases, which a run that is merely in doubt does not raise.
    wanted = thorough and cares_for_phases(case.expected)
    kinds = [kind for kind in KINDS if kind != "basis" or wanted]
    diagnosis, spent = first, case.counts.shots
    results: list[Result] = []
    for share, sites, bases in _ROUNDS:
        probes: list[Probe] = planner.plan(kinds, sites, bases)
        left = budget - spent
        each = fixed or max(int(left * share) // len(probes), LEAST_SHOTS)
        if not (probes := probes[: max(left, 0) // each]):
            note = f"The budget of {budget:,} shots left no room for more probes."
            diagnosis = replace(diagnosis, notes=(*diagnosis.notes, note))
            break
        for probe, counts in zip(probes, run([p.circuit for p in probes], each), strict=True):
            results.append(Result(probe.design, load_counts(counts, case.circuit, case.device)))
            spent += results[-1].counts.shots
        diagnosis = weigh(results)
        settled = diagnosis.verdict is Verdict.HARDWARE_NOISE and not thorough
        if settled or diagnosis.verdict is Verdict.SOFTWARE_BUG:
            break
        kinds = [kind for kind in kinds if kind not in ("repeat", "readout")]
    return replace(diagnosis, shots=spent)


def _runner(sampler: Any) -> tuple[Callable[[Sequence[QuantumCircuit], int], list[Any]], bool]:
    """A function that runs circuits, and whether it heeds the number of shots."""
    if hasattr(sampler, "target"):
        raise InputError("sampler is a backend: wrap it in a SamplerV2")
    if hasattr(sampler, "run"):
        return lambda circuits, n: list(
            sampler.run([(c, None, n) for c in circuits]).result()
        ), True
    if not callable(sampler):
        raise InputError(f"sampler must be a SamplerV2 or a function, not {type(sampler).__name__}")
    # Pipelines often change a circuit in place, which must not reach the one that is judged.
    parameters = inspect.signature(sampler).parameters
    if "shots" in parameters:
        return lambda circuits, n: [sampler(c.copy(), shots=n) for c in circuits], True
    if (
        sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters.values())
        > 1
    ):
        return lambda circuits, n: [sampler(c.copy(), n) for c in circuits], True
    return lambda circuits, n: [sampler(c.copy()) for c in circuits], False


def _runs_as_it_is(circuit: QuantumCircuit, target: Any, layout: Sequence[int] | None) -> bool:
    if circuit.layout is not None:
        return True
    placed = layout is None and (circuit.num_qubits == target.num_qubits or target.qargs is None)
    return placed and all(
        item.is_directive()
        or target.instruction_supported(
            item.name, tuple(circuit.find_bit(q).index for q in item.qubits)
        )
        for item in circuit.data
    )


def _compiled(
    circuit: QuantumCircuit, target: Any, layout: Sequence[int] | None, seed: int
) -> QuantumCircuit:
    """The circuit for the target, with a barrier that keeps the phases before its measurements."""
    from qiskit.transpiler import TranspilerError, generate_preset_pass_manager
    from qiskit.transpiler.passes import BarrierBeforeFinalMeasurements

    try:
        compiler = generate_preset_pass_manager(
            2, target=target, initial_layout=layout and list(layout), seed_transpiler=seed
        )
        return compiler.run(BarrierBeforeFinalMeasurements()(circuit))
    except TranspilerError as error:
        raise InputError(
            f"the circuit cannot be compiled for the sampler's backend: {error}"
        ) from error
