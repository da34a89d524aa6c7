"""A comparison of learners, and an experiment's score, as Matplotlib figures."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from qverdict.advantage.bounds import lower_bound
from qverdict.strings import printable, shorten

if TYPE_CHECKING:
    from qverdict.advantage.comparison.compare import Advantage
    from qverdict.advantage.experiment.scoring import Score

_COLOURS = {"chosen": "#d9791c", "given": "#3558c9"}
_LESS, _MORE = "#2e8b6b", "#c62f3e"
_TIMES = {"1 second": 1, "1 hour": 3600, "1 year": 31_557_600}


def plot_advantage(result: Advantage) -> Figure:
    """The copies to match against size, beside the sensitivity to each noise parameter."""
    figure, (left, right) = pyplot.subplots(1, 2, figsize=(11, 4.4), layout="constrained")
    _copies(result, left)
    _sensitivity(result, right)
    for axes in (left, right):
        axes.spines[["top", "right"]].set_visible(False)
    noise = result.preparation
    title = (
        f"{shorten(printable(result.device), 60)}, {noise.channel} {noise.strength:g}, "
        f"weight {result.weight} of {result.qubits} qubits"
    )
    figure.suptitle(title, fontweight="bold", parse_math=False, usetex=False)
    return figure


def _copies(result: Advantage, axes: Axes) -> None:
    share = f"qubits, of which {result.weight / result.qubits:.0%} are active"
    axes.set(xlabel=share, ylabel="log2 copies", title="Copies to match one coherent shot")
    if not result.sizes:
        axes.text(0.5, 0.5, "no size beats guessing", ha="center", transform=axes.transAxes)
        return
    sizes = [size.qubits for size in result.sizes]
    for scoring, colour in _COLOURS.items():
        matches = [size.matches[scoring] for size in result.sizes]
        low, high = zip(*(each.log2_band or (math.nan, math.nan) for each in matches), strict=True)
        axes.fill_between(sizes, low, high, color=colour, alpha=0.2, linewidth=0)
        for status, face in (("exact", colour), ("simulated", colour), ("extrapolated", "white")):
            copies = [(m.log2_copies or 0) if m.status == status else math.nan for m in matches]
            if status in {m.status for m in matches}:
                label = f"{scoring} position, {status}"
                axes.plot(sizes, copies, "o", color=colour, markerfacecolor=face, label=label)
        if any(m.log2_joint for m in matches):
            joint = [m.log2_joint or math.nan for m in matches]
            axes.plot(
                sizes, joint, "x", color=colour, label=f"{scoring} position, measured jointly"
            )
        bounds = [each.log2_bound for each in matches]
        axes.plot(sizes, bounds, ":", color=colour, label=f"{scoring} position, lower bound")
    for name, seconds in _TIMES.items():
        if 0 < (level := math.log2(seconds / result.cycle_time)) < axes.get_ylim()[1]:
            axes.axhline(level, color="0.8", linewidth=0.8, zorder=0)
            axes.text(
                1,
                level,
                name,
                color="0.4",
                ha="right",
                va="bottom",
                fontsize="small",
                transform=axes.get_yaxis_transform(),
            )
    axes.legend(loc="upper left", fontsize="small", edgecolor="none", framealpha=1)


def _sensitivity(result: Advantage, axes: Axes) -> None:
    size = result.varied_at
    middle, effects = size.accuracy, result.sensitivities[::-1]
    names = [each.parameter for each in effects]
    less = [each.less_noise.accuracy - middle for each in effects]
    more = [each.more_noise.accuracy - middle for each in effects]
    axes.use_sticky_edges = False
    axes.barh(names, less, 0.6, middle, color=_LESS, label="25% less")
    axes.barh(names, more, 0.6, middle, color=_MORE, label="25% more")
    axes.axvline(middle, color="black", linewidth=0.8)
    axes.ticklabel_format(axis="x", useOffset=False)
    axes.locator_params(axis="x", nbins=5)
    title = f"Sensitivity at {size.qubits} qubits, weight {size.weight}"
    title += f"\n(no signal is left at {result.qubits})" * (size.qubits != result.qubits)
    axes.set(xlabel="coherent accuracy", title=title)
    axes.legend(loc="lower right", fontsize="small", frameon=False)


def plot_score(score: Score) -> Figure:
    """Each learner's accuracy against copies, beside the coherent shot and the lower bound."""
    figure, axes = pyplot.subplots(figsize=(7.5, 4.4), layout="constrained")
    coherent = score.coherent
    axes.axhspan(coherent.low, coherent.high, color="black", alpha=0.15, linewidth=0)
    axes.axhline(coherent.accuracy, color="black", linewidth=1, label="coherent, from one copy")
    for learner in dict.fromkeys(row.learner for row in score.opponents):
        rows = [row for row in score.opponents if row.learner == learner]
        copies = [row.copies for row in rows]
        (line,) = axes.plot(copies, [row.chosen.accuracy for row in rows], "o-", label=learner)
        band = [row.chosen.low for row in rows], [row.chosen.high for row in rows]
        axes.fill_between(copies, *band, color=line.get_color(), alpha=0.12, linewidth=0)
    for each in score.matching:
        if each.status == "exact":
            axes.plot(each.copies, score.target, "D", color=_MORE, label="lookup, noiseless copies")
    if score.uniform:
        levels = np.linspace(0.5, 1, 201)
        fewest = [2 ** lower_bound(a, score.qubits, "chosen", score.weight) for a in levels]
        axes.fill_betweenx(levels, 0.8, fewest, color="0.88", zorder=0, label="proven impossible")
    shown = [8, *(row.copies for row in score.opponents), *(each.copies for each in score.matching)]
    states = "uniformly random" if score.uniform else "low-degree"
    axes.set(
        xscale="log",
        xlim=(0.8, 2 * max(shown)),
        ylim=(min(0.45, coherent.low - 0.02), 1.01),
        xlabel="copies",
        ylabel="accuracy at a chosen position",
        title=f"{score.qubits} qubits, weight {score.weight}, {states} states: {score.verdict}",
    )
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", fontsize="small", edgecolor="none")
    return figure
