"""Judging runs together, so that a job is its own calibration."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from qverdict.api.batch import Result, diagnose_many
from qverdict.api.diagnose import check_seed
from qverdict.api.estimates import estimates_member
from qverdict.devices.device import Device
from qverdict.devices.learnt import Learnt
from qverdict.devices.load import load_device
from qverdict.faults.hardware import known_parts
from qverdict.faults.outline import Outline
from qverdict.inference.case import read_case
from qverdict.inference.jobs.learning import DeviceFit
from qverdict.inference.jobs.member import Member
from qverdict.inference.jobs.sharing import Pool, judge_together, pools_of
from qverdict.inference.jobs.summary import job_findings
from qverdict.inference.likelihoods.counts import likelihood_of
from qverdict.inference.posterior import decision_model
from qverdict.inputs.runs import Run, read_runs
from qverdict.parallel import worker_count
from qverdict.results import Diagnosis, Finding, JobDiagnosis, Verdict

if TYPE_CHECKING:
    from qverdict.devices.device import DeviceLike
    from qverdict.inference.anfis import ModelLike
    from qverdict.inputs.aliases import ExpectedLike, ResultLike, RunsLike

MOST_FITTED = 120  # Runs that a device is fitted to. Those of a larger job are evenly spaced.


def diagnose_job(
    runs: RunsLike,
    result: ResultLike | None = None,
    expected: ExpectedLike | Mapping[int, ExpectedLike] | None = None,
    device: DeviceLike | None = None,
    seed: int = 0,
    *,
    layout: Sequence[int] | None = None,
    model: ModelLike | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> JobDiagnosis:
    """Judge runs that ran together, each against the device that the others show.

    Args:
        runs: `(circuit, counts)` pairs, `Run`s, a finished runtime job or a job file; or the pubs
            that were given to a Sampler or Estimator. A sweep is a run for each set of parameters.
        result: The result of those pubs.
        expected: One intent, or a mapping from a run's index to its own.
        device: As for `diagnose`, like the next three. They win over what a run states.
        seed: The seed of the randomised steps.
        layout: For logical circuits, each qubit's physical place before routing.
        model: A file from `qverdict train`.
        workers: As for `diagnose_many`, like the next two.
        scheduler: The address of a Dask scheduler.
        progress: Called with the steps that are done, and all steps: two for each run.

    Raises:
        InputError: No run can be read, or an argument is unusable.
        KeyboardInterrupt: Its `results` attribute holds the runs that were finished, if any were.
    """
    check_seed(seed)
    worker_count(1 if workers is None else workers)
    anfis = decision_model(model)
    listed = [
        replace(
            run, name=run.name or f"run {index}", layout=run.layout if layout is None else layout
        )
        for index, run in enumerate(read_runs(runs, result, expected=expected, device=device))
    ]
    count, pools, shown = len(listed), [], []
    members: dict[int, Member] = {}
    learnt: dict[int, Learnt | None] = {}
    parts: dict[int, list[Finding]] = {}

    def advance(start: int, done: int) -> None:
        if progress:
            progress(start + done, 2 * count)

    for chip, own in _by_device(listed, seed):
        advance(len(members), 0)
        try:
            found = pools_of(own, chip, anfis)
            fit = _fit(own, found, chip, partial(advance, len(members)))
        except Exception as error:  # One odd run must not cost the others their verdicts.
            note = f"It was judged alone, since the job's device could not be fitted: {error!r}"
            for index in own:
                listed[index] = replace(listed[index], notes=(*listed[index].notes, note))
            continue
        members |= own
        pools += found
        wholes = {frame: fit.learnt(frame) for frame in {None, *(m.frame for m in own.values())}}
        shown.append((len(own), wholes[None].device if wholes[None].values else chip))
        for index, member in own.items():
            learnt[index] = fit.fitting(member) or chip.learnt
            parts[index] = known_parts(member.noisy.corrected(wholes[member.frame]))
    results = diagnose_many(
        [_on(run, learnt.get(index)) for index, run in enumerate(listed)],
        workers=workers,
        scheduler=scheduler,
        progress=lambda done, _: advance(count, done),
        seed=seed,
        model=model,
    )
    judged = {index: each for index, each in enumerate(results) if isinstance(each, Diagnosis)}
    verdict, judged, shared = judge_together(judged, pools, members, learnt)
    if verdict is Verdict.HARDWARE_NOISE and len(judged) < count:
        verdict = Verdict.UNCERTAIN
    final: tuple[Result, ...] = tuple(judged.get(index, each) for index, each in enumerate(results))
    chip = max(shown, key=lambda each: each[0])[1] if shown else load_device(device)
    return JobDiagnosis(verdict, final, job_findings(judged, shared, parts), chip)


def _by_device(runs: Sequence[Run], seed: int) -> list[tuple[Device, dict[int, Member]]]:
    groups: dict[Hashable, tuple[Device, dict[int, Member]]] = {}
    for index, run in enumerate(runs):
        # Judging a run that cannot be used gives its `Failure`, with the cause.
        with suppress(Exception):
            chip = load_device(run.device)
            member = _member(run, chip.calibration, seed)
            key = chip.name, chip.typical_qubit, *chip.qubits.values(), chip.learnt
            groups.setdefault(key, (chip, {}))[1][index] = member
    return [*groups.values()]


def _member(run: Run, device: Device, seed: int) -> Member:
    if run.estimates:
        return estimates_member(run, device, seed)
    assert run.circuit is not None
    assert run.counts is not None
    case = read_case(
        run.circuit, run.counts, expected=run.expected, device=device, layout=run.layout
    )
    case = replace(case, twirled=bool(run.twirled), decoupled=bool(run.decoupled))
    outline = Outline(case.circuit, case.program, case.noisy)
    return Member(outline, lambda each: likelihood_of(each, case.counts, case.expected, seed))


def _fit(
    members: Mapping[int, Member],
    pools: Sequence[Pool],
    device: Device,
    report: Callable[[int], None],
) -> DeviceFit:
    """The device, with any shared mistake supposed so that it is not learnt as hardware."""
    supposed = dict(members)
    for pool in reversed(pools):
        if pool.decisions[0].verdict is Verdict.SOFTWARE_BUG:
            supposed |= {k: replace(members[k], faults=own) for k, own in pool.faults.items()}
    listed = [*supposed.values()]
    chosen = np.unique(np.linspace(0, len(listed) - 1, MOST_FITTED).round().astype(int))
    return DeviceFit(
        [listed[k] for k in chosen], device, lambda share: report(int(share * len(listed)))
    )


def _on(run: Run, learnt: Learnt | None) -> Run:
    if learnt is None or getattr(run.device, "learnt", None) is learnt:
        return run
    note = "The noise is as the job's other runs showed it."
    return replace(run, device=learnt.device, notes=(*run.notes, note))
