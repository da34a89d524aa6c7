"""Plots of evaluations: the reliability of P(noise), and the paper's figures 3 to 9 and 11."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from qverdict.inference.anfis import load_model
from qverdict.paper.method import VETO
from qverdict.training.evaluation.replication import CAUSES, RESOLUTION, Replication
from qverdict.training.evaluation.scoring import METHODS, Outcome, share_of

_GREEN, _RED, _YELLOW, _BLUE, _GREY = "#2a8754", "#c62f3e", "#e3b23c", "#3558c9", "#9aa3b2"
_METHOD_COLOURS = {"calibrated": _BLUE, "paper": "#d9822b"}
_DISTANCE = "ln(1 + Bhattacharyya distance)"
_DEVIATION = "Entropy deviation (bits)"


def reliability_figures(outcomes: Sequence[Outcome]) -> dict[str, Figure]:
    """How often runs are correct, against the P(noise) that they were given."""
    figure = Figure(figsize=(4.8, 4.4), layout="constrained")
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], color=_GREY, linestyle="--")
    for method, colour in _METHOD_COLOURS.items():
        if all(method in each.p_noise for each in outcomes):
            stated, correct = np.array([(o.p_noise[method], not o.bug) for o in outcomes]).T
            fifth = np.minimum(stated // 0.2, 4)
            bands = [fifth == k for k in range(5) if (fifth == k).any()]
            across, up = ([each[band].mean() for band in bands] for each in (stated, correct))
            shares = [share_of(correct[band] > 0) for band in bands]
            errors = np.abs(np.array([(each.low, each.high) for each in shares]).T - up)
            axes.errorbar(
                across, up, errors, c=colour, marker="o", capsize=3, label=METHODS[method]
            )
    axes.set(xlabel="Stated P(noise)", ylabel="Share of runs that are correct (95% interval)")
    _finish(axes, "Reliability of P(noise)")
    return {"reliability": figure}


def replication_figures(result: Replication) -> dict[str, Figure]:
    """Each panel alone, and all of them as an `overview`."""
    overview = Figure(figsize=(14, 11.5), layout="constrained")
    overview.suptitle("The paper's method on its 105 circuits, simulated", fontweight="bold")
    figures = {"overview": overview}
    for (name, (title, draw)), cell in zip(
        _PANELS.items(), overview.subplots(3, 3).flat, strict=True
    ):
        figures[name] = Figure(figsize=(5.6, 4.2), layout="constrained")
        for axes, note in ((cell, ""), (figures[name].subplots(), ", simulated")):
            draw(axes, result)
            _finish(axes, title + note)
    return figures


def _finish(axes: Axes, title: str) -> None:
    axes.set_title(title)
    axes.spines[["top", "right"]].set_visible(False)
    if axes.get_legend_handles_labels()[0]:
        axes.legend(fontsize="small", framealpha=0.7)


def _scatter(axes: Axes, outcomes: Sequence[Outcome], across: str, up: str) -> None:
    def draw(some: Sequence[Outcome], **style: object) -> None:
        values = [{**each.features, "p_noise": each.p_noise["paper"]} for each in some]
        axes.plot([v[across] for v in values], [v[up] for v in values], ls="", **style)  # type: ignore[arg-type]

    draw([o for o in outcomes if not o.bug], marker="o", color=_GREEN, alpha=0.6, label="Correct")
    draw([o for o in outcomes if o.bug], marker="^", color=_RED, alpha=0.6, label="Buggy")
    wrong = [each for each in outcomes if each.grade("paper").endswith("_bug")]
    draw(wrong, marker="x", color="black", markersize=9, label="Misjudged")


def _uncertain_zone(axes: Axes) -> None:
    model = load_model(method="paper")
    span = model.bug_threshold, model.noise_threshold
    axes.axvspan(*span, color=_YELLOW, alpha=0.25, linewidth=0, label="Uncertain")
    axes.set(xlabel="P(noise)", xlim=(-0.03, 1.03))


def _beside_published(axes: Axes, ours: dict[str, int], published: Sequence[int]) -> None:
    places = np.arange(len(ours))
    for shift, values, colour, label in (
        (-0.2, list(ours.values()), _BLUE, "Simulated"),
        (0.2, published, _GREY, "Published, on hardware"),
    ):
        axes.bar_label(axes.bar(places + shift, values, 0.4, color=colour, label=label))
    axes.set_xticks(places, [textwrap.fill(name, 14) for name in ours], fontsize="small")
    axes.set_ylabel("Circuits")
    axes.locator_params(axis="y", integer=True)
    axes.margins(y=0.25)


def _outcomes(axes: Axes, result: Replication) -> None:
    record = result.records["paper"]
    ours = {"Right": record.right, "Uncertain": record.uncertain, "Wrong": record.wrong}
    _beside_published(axes, {name: share.count for name, share in ours.items()}, [79, 15, 11])


def _decisions(axes: Axes, result: Replication) -> None:
    _uncertain_zone(axes)
    axes.axhspan(VETO, 3, color="#f6dfe1", label="Veto")
    _scatter(axes, result.outcomes, "p_noise", "log_bhattacharyya")
    axes.set_yscale("symlog", linthresh=0.01)
    axes.set(ylabel=_DISTANCE, ylim=(-0.001, 3))


def _grover(axes: Axes, result: Replication) -> None:
    shown = [o for o in result.outcomes if o.family == "grover" or o.name == "ghz_3q_missing_h"]
    _scatter(axes, shown, "entropy", "entropy_deviation")
    for each in shown:
        place = each.features["entropy"], each.features["entropy_deviation"]
        shift = (0, -12 if each.bug else 7)
        axes.annotate(each.name, place, shift, textcoords="offset points", fontsize=7, ha="center")
    axes.set(xlabel="Measured entropy (bits)", ylabel=_DEVIATION)
    axes.margins(0.2)


def _feature_space(axes: Axes, result: Replication) -> None:
    _scatter(axes, result.outcomes, "log_bhattacharyya", "entropy_deviation")
    axes.axvline(VETO, color=_RED, linestyle="--", label="Veto")
    axes.set_xscale("symlog", linthresh=0.01)
    axes.set(xlabel=_DISTANCE, ylabel=_DEVIATION, xlim=(-0.001, 3))


def _probabilities(axes: Axes, result: Replication) -> None:
    _uncertain_zone(axes)
    values = [
        [each.p_noise["paper"] for each in result.outcomes if (each.bug is not None) == buggy]
        for buggy in (False, True)
    ]
    axes.hist(values, 20, range=(0, 1), color=[_GREEN, _RED], label=["Correct", "Buggy"])
    axes.set_ylabel("Circuits")


def _causes(axes: Axes, result: Replication) -> None:
    ours = {cause: len(names) for cause, names in result.causes["paper"].items()}
    _beside_published(axes, ours, list(CAUSES.values()))


def _effects(axes: Axes, result: Replication) -> None:
    names = sorted(result.effects, key=result.effects.__getitem__)
    bars = axes.barh(names, [result.effects[name] for name in names], color=_BLUE)
    axes.bar_label(bars, fmt="%.2f", padding=2)
    axes.set_xlabel("Cohen's d")
    axes.margins(x=0.15)


def _resolution(axes: Axes, result: Replication) -> None:
    degrees = np.linspace(0, 30, 100)
    axes.plot(degrees, 100 * np.sin(np.radians(degrees) / 2) ** 2, color=_BLUE)
    axes.axhspan(0, 100 * RESOLUTION, color=_GREY, alpha=0.3, label="Below the paper's noise floor")
    moved = {each.name: 100 * each.bug.distance for each in result.outcomes if each.bug}
    shifts = [moved[f"bell_angle_{angle}deg_buggy"] for angle in (5, 15)]
    axes.plot([5, 15], shifts, "^", color=_RED, label="The suite's angle bugs")
    axes.set(xlabel="Angle error (degrees)", ylabel="Probability moved (%)")


def _roc(axes: Axes, result: Replication) -> None:
    axes.plot([0, 1], [0, 1], color=_GREY, linestyle="--")
    axes.plot(*result.roc["paper"], color=_BLUE, label=f"Area {result.auc['paper']:.2f}")
    axes.set(xlabel="Correct runs called a bug", ylabel="Bugs found")


_PANELS: dict[str, tuple[str, Callable[[Axes, Replication], None]]] = {
    "outcomes": ("Outcomes (figure 3)", _outcomes),
    "decisions": ("Decision regions (figure 4)", _decisions),
    "grover": ("The Grover boundary (figure 5)", _grover),
    "features": ("Feature space (figure 6)", _feature_space),
    "p-noise": ("P(noise) by truth (figure 7)", _probabilities),
    "causes": ("Errors by cause (figure 8)", _causes),
    "effects": ("Effect sizes (figure 9)", _effects),
    "resolution": ("Resolution limit (figure 11)", _resolution),
    "roc": ("ROC", _roc),
}
