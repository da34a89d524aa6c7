"""The evaluation suites by name, and their results as files."""

from __future__ import annotations

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from qverdict import __version__
from qverdict.devices.load import load_device
from qverdict.errors import InputError
from qverdict.files import brief
from qverdict.inference.anfis import load_model
from qverdict.storage import json_text, write_atomically
from qverdict.training.evaluation import accuracy, multi_basis, plots, replication
from qverdict.training.evaluation.settings import Settings
from qverdict.training.fit import MIN_SAMPLES, autodiff
from qverdict.training.real import correct_runs

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Suite:
    """One evaluation.

    Attributes:
        title: What it measures, and whether its runs are simulated.
        evaluate: Runs it. `storage.plain` must be able to store the result.
        tables: The result as Markdown.
        figures: The result as Matplotlib figures, by name.
    """

    title: str
    evaluate: Callable[[Settings], Any]
    tables: Callable[[Any], str]
    figures: Callable[[Any], dict[str, Any]] = lambda result: {}


def _accuracy(title: str, evaluate: Callable[[Settings], accuracy.Scores]) -> Suite:
    return Suite(title, evaluate, accuracy.tables, plots.reliability_figures)


def _separate(title: str, module: str, cases: int, *, takes_data: bool = False) -> Suite:
    """A suite in a module with `evaluate(*, cases, seed, workers)` and `tables(result)`."""

    def evaluate(settings: Settings) -> Any:
        run = import_module(module).evaluate
        run = partial(run, data=settings.data) if takes_data else run
        return run(cases=settings.cases or cases, seed=settings.seed, workers=settings.workers)

    return Suite(title, evaluate, lambda result: import_module(module).tables(result))


SUITES = {
    "small": _accuracy("Counts only, 2 to 5 qubits (simulated)", accuracy.small),
    "large": _accuracy("Counts only, 6 to 10 qubits (simulated)", accuracy.large),
    "deep": _accuracy("Counts only, 100 to 400 two-qubit gates (simulated)", accuracy.deep),
    "real": _accuracy("Published hardware runs, and bug cases made from them", accuracy.real),
    "reference": _accuracy("With a reference as `expected` (simulated)", accuracy.reference),
    "bit-order": _accuracy("Reversed bits (simulated)", accuracy.bit_order),
    "paper": Suite(
        "The paper's 105 circuits, counts only (simulated)",
        replication.replicate,
        replication.tables,
        plots.replication_figures,
    ),
    "baselines": Suite(
        "The paper's baseline classifiers (simulated)",
        replication.baselines,
        replication.baseline_tables,
    ),
    "multi-basis": Suite(
        "The paper's multi-basis variant (simulated)", multi_basis.compare, multi_basis.tables
    ),
    "wide": _separate("Wide circuits", "qverdict.training.wide_evaluation", 120, takes_data=True),
    "probes": _separate("Follow-up probes (simulated)", "qverdict.training.probes_evaluation", 60),
}
_USUAL = ("small", "large", "real", "reference", "bit-order", "paper")
_TRAINING = {"baselines", "multi-basis"}
_FIXED = {*_TRAINING, "wide", "probes"}


def choose(names: Sequence[str], settings: Settings) -> list[str]:
    """The suites to run, with everything that would stop one of them checked first.

    Args:
        names: Keys of `SUITES`, or `all`. With none, the default method's accuracy is measured.
        settings: Without `data`, `real` runs only if it is named, and then fails.

    Raises:
        InputError: A name is unknown, or a setting is unusable or has no effect on a named suite.
    """
    if unknown := [name for name in names if name not in (*SUITES, "all")]:
        raise InputError(f"unknown suite {brief(unknown[0])}: choose all, {', '.join(SUITES)}")
    implied = SUITES if "all" in names else () if names else _USUAL
    wanted = [*(n for n in implied if n != "real" or settings.data), *names]
    chosen = [name for name in dict.fromkeys(wanted) if name != "all"]
    if "real" in chosen:
        if settings.data is None:
            raise InputError("the real suite needs --data, a folder of run folders")
        correct_runs(settings.data)
    if _TRAINING.intersection(chosen):
        autodiff()
        if (settings.cases or MIN_SAMPLES) < MIN_SAMPLES:
            raise InputError(f"baselines and multi-basis train on at least {MIN_SAMPLES} cases")
    if settings.model is not None:
        load_model(settings.model, method="calibrated")
        if fixed := _FIXED.intersection(chosen):
            raise InputError(f"the {min(fixed)} suite cannot use --model")
    load_device(settings.device)
    return chosen


@dataclass(frozen=True)
class Evaluation:
    """The result of the suite `name`."""

    name: str
    settings: Settings
    result: Any

    def markdown(self) -> str:
        """A section with the suite's tables. Shares carry 95% Wilson intervals."""
        suite = SUITES[self.name]
        return f"## {suite.title}\n\n{suite.tables(self.result).strip()}\n"

    def json(self) -> str:
        """One line of JSON, with every case's verdicts."""
        settings = self.settings
        return json_text(
            {
                "format_version": FORMAT_VERSION,
                "qverdict": __version__,
                "suite": self.name,
                "cases": settings.cases,
                "seed": settings.seed,
                "device": settings.device and load_device(settings.device).name,
                "shipped_model": settings.model is None,
                "result": self.result,
            }
        )

    def write(self, folder: Path) -> None:
        """Write `NAME.json`, `NAME.md` and the plots `NAME-*.png`."""
        write_atomically(folder / f"{self.name}.json", self.json() + "\n")
        write_atomically(folder / f"{self.name}.md", self.markdown())
        for name, figure in SUITES[self.name].figures(self.result).items():
            figure.savefig(image := io.BytesIO(), format="png", dpi=100)
            write_atomically(folder / f"{self.name}-{name}.png", image.getvalue())


def evaluate(name: str, settings: Settings) -> Evaluation:
    """Run one suite."""
    return Evaluation(name, settings, SUITES[name].evaluate(settings))
