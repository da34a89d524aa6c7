"""Agreement with the published numbers of arXiv:2605.21346, given the folder that holds them."""

import csv
import io
import math
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from qverdict.advantage.analysis import Crossing, Extrapolation, find_crossings, hold_out, match
from qverdict.advantage.analysis.matching import SLACK
from qverdict.advantage.analysis.series import read_fits
from qverdict.advantage.learners.accuracy import run_trials
from qverdict.advantage.learners.catalog import LEARNERS
from qverdict.advantage.learners.scoring import Problem
from qverdict.advantage.scaling import PAPER_LEARNERS, SHIPPED_FITS
from qverdict.advantage.study.summary import markdown_table
from qverdict.advantage.task import CHANNELS, Preparation
from qverdict.arrays import Floats
from qverdict.files import decode, read_bytes, reading
from qverdict.parallel import run_tasks

Row = dict[str, str]
_SEED = 2605
_CLASSIFIERS = ("ml", "tuned ml")


class Curve(NamedTuple):
    """What names a published curve."""

    method: str
    channel: str
    strength: float
    qubits: int
    weight: int

    @property
    def comparable(self) -> bool:
        """False where the published data is known not to follow the described protocol."""
        late = (self.channel, self.strength) == ("relaxation", 0.1) and self.qubits >= 10
        return self.method != "hypergraph" or not (self.channel == "depolarizing" or late)


def agreement_report(
    reference: str | os.PathLike[str],
    *,
    largest: int = 10,
    workers: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> str:
    """Three Markdown tables: the curves up to `largest` qubits, the analysis and the headline."""
    folder = Path(reference).expanduser()
    with reading(folder):
        analysis, headline = analysis_agreement(folder), list(headline_agreement(folder))
        differences = curve_differences(folder, largest, workers, progress)
    by_method = [
        [method] + [_rms_text(differences, method, channel) for channel in CHANNELS]
        for method in dict.fromkeys(curve.method for curve in differences)
    ]
    columns = ["Qubits", "Learner", "Published", "Ours", "Gap", "Bands combined"]
    parts = [
        f"Accuracy curves up to {largest} qubits: r.m.s. difference (worst single curve).",
        markdown_table(["Method", *CHANNELS], by_method),
        "Our analysis on the published curves and crossings.",
        markdown_table(["Check", "Result"], [[k, f"{v:.3g}"] for k, v in analysis.items()]),
        "log2 copies to match device A under relaxation 0.1, from the shipped fits.",
        markdown_table(columns, headline),
    ]
    return "\n\n".join(parts)


def curve_differences(
    folder: Path,
    largest: int,
    workers: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> dict[Curve, Floats]:
    """Our accuracy less the published one, along each comparable curve."""
    tasks = [
        (curve, points)
        for curve, points in _published_curves(folder).items()
        if curve.comparable and curve.qubits <= largest
    ]
    found = {}
    for index, difference in run_tasks(_simulate, tasks, workers=workers):
        found[index] = difference
        if progress:
            progress(len(found), len(tasks))
    return {curve: found[index] for index, (curve, _) in enumerate(tasks)}


def analysis_agreement(folder: Path) -> dict[str, float]:
    """How closely our crossings, fits, bands and hold-out check follow the published ones."""
    published: dict[tuple[str, str, float], list[Crossing]] = defaultdict(list)
    for row in _rows(folder, "threshold_crossings"):
        if row["status"] == "ok":
            size, level = int(row["n_q"]), float(row["threshold"])
            log2, sigma = size * float(row["k_x"]), size * float(row["sigma_k"])
            published[_key(row)].append(Crossing(level, size, "ok", log2, sigma))
    ours = {
        (*curve[:3], crossing.qubits, crossing.threshold): crossing.log2
        for curve, points in _published_curves(folder).items()
        for crossing in find_crossings(
            curve.qubits, np.log2(list(points)), np.array([list(points.values())]), replicates=20
        )
    }
    # The published hypergraph means below 8 qubits are not of the trials behind their crossings.
    ours = {at: log2 for at, log2 in ours.items() if at[0] != "hypergraph" or at[3] >= 8}
    redone = {
        key: [c._replace(log2=ours.get((*key, c.qubits, c.threshold), c.log2)) for c in crossings]
        for key, crossings in published.items()
    }
    fits = {key: (Extrapolation(published[key]), Extrapolation(redone[key])) for key in published}
    gaps, ratios, disagreements = [], [], 0
    for row in _rows(folder, "copies_to_match"):
        target = float(row["a_q"]), int(row["n_q"]), float(row["eta"])
        estimates = [match(fit, *target) for fit in fits[_key(row)]]
        disagreements += estimates[0].status != row["status"]
        if row["status"] == "ok":
            gaps.append([abs(each.log2 - float(row["log2_nc"])) for each in estimates])
            ratios.append(estimates[0].halfwidth / float(row["ci68_halfwidth"]))
    held = {
        (*key, *row[:3]): row.predicted for key in published for row in hold_out(published[key])
    }
    misses = [
        held[*_key(row), int(row["holdout_count"]), int(row["n_q"]), float(row["target"])]
        - float(row["predicted_log2_nc"])
        for row in _rows(folder, "holdout_validation")
        if row["status"] == "ok"
    ]
    from_crossings, from_curves = np.array(gaps).T
    return {
        "Costs compared, at 20, 30 and 40 qubits": len(gaps),
        "Largest gap in log2 copies, from their crossings": from_crossings.max(),
        "Largest gap, from their mean curves and weights": np.nanmax(from_curves),
        "Rows whose status (trusted, censored, guessing) differs": disagreements,
        "Our band over theirs, 5th percentile": np.percentile(ratios, 5),
        "Our band over theirs, median": np.median(ratios),
        "Our band over theirs, 95th percentile": np.percentile(ratios, 95),
        "Largest gap in a hold-out prediction": np.abs(misses).max(),
    }


def headline_agreement(folder: Path) -> Iterator[Sequence[object]]:
    """The paper's headline rows beside our own fits at the same coherent accuracy."""
    fits = {s.setting[:3]: s.fit for s in read_fits(SHIPPED_FITS) if s.scoring == "given"}
    for row in _rows(folder, "copies_to_match"):
        case = row["device"], row["alpha"], float(row["eta"]), *_key(row)[1:]
        if case == ("A", "full", SLACK, "relaxation", 0.1) and row["method"] in PAPER_LEARNERS:
            ours = match(fits[_key(row)], float(row["a_q"]), int(row["n_q"]))
            log2, band = float(row["log2_nc"]), float(row["ci68_halfwidth"])
            yield (
                row["n_q"],
                row["method"],
                f"{log2:.2f} ± {band:.2f}",
                f"{ours.log2:.2f} ± {ours.halfwidth:.2f}" if ours.status == "ok" else ours.status,
                f"{ours.log2 - log2:+.2f}",
                f"{math.hypot(band, ours.halfwidth):.2f}",
            )


def _rows(folder: Path, name: str) -> list[Row]:
    with reading(folder / f"{name}.csv"):
        return list(csv.DictReader(io.StringIO(decode(read_bytes(folder / f"{name}.csv")))))


def _key(row: Row) -> tuple[str, str, float]:
    return row["method"], row["channel"], float(row["eps_p"])


def _published_curves(folder: Path) -> dict[Curve, dict[int, float]]:
    rows = _rows(folder, "measure_first_curves")
    for row in _rows(folder, "ml_curves_tuned"):
        weight = int(row["n_q"]) // (1 if row["alpha"] == "full" else 2)
        rows.append(row | {"method": "tuned ml", "alpha_weight": str(weight)})
    curves: dict[Curve, dict[int, float]] = defaultdict(dict)
    for row in sorted(rows, key=lambda row: int(row["n_c"])):
        curve = Curve(*_key(row), int(row["n_q"]), int(row["alpha_weight"]))
        curves[curve][int(row["n_c"])] = float(row["accuracy"])
    return curves


def _simulate(task: tuple[Curve, dict[int, float]]) -> Floats:
    curve, points = task
    learner = LEARNERS["shell-logistic" if curve.method in _CLASSIFIERS else curve.method]
    problem = Problem(curve.qubits, curve.weight, Preparation(curve.channel, curve.strength))
    # Larger functions average over more positions, so fewer of them reach the same precision.
    trials = max(4, min(96, 2 ** (13 if curve.method == "hypergraph" else 12) >> curve.qubits))
    learner.check(problem, list(points))
    ours = run_trials(
        learner, problem, list(points), 1 if curve.method in _CLASSIFIERS else trials, _SEED
    )
    difference: Floats = ours[..., 0].mean(axis=0) - list(points.values())
    return difference


def _rms_text(differences: dict[Curve, Floats], method: str, channel: str) -> str:
    squares = [d**2 for curve, d in differences.items() if curve[:2] == (method, channel)]
    if not squares:
        return "not comparable"
    worst = max(each.mean() for each in squares)
    return f"{math.sqrt(np.concatenate(squares).mean()):.3f} ({math.sqrt(worst):.3f})"
