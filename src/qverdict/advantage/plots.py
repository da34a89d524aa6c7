"""A comparison of learners as a Matplotlib figure."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from qverdict.strings import printable, shorten

if TYPE_CHECKING:
    from qverdict.advantage.comparison.compare import Advantage

_COLOURS = {"given": "#3558c9", "chosen": "#d9791c"}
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
    title = f"{shorten(printable(result.device), 60)}, {noise.channel} {noise.strength:g}"
    figure.suptitle(title, fontweight="bold", parse_math=False, usetex=False)
    return figure


def _copies(result: Advantage, axes: Axes) -> None:
    axes.set(xlabel="qubits", ylabel="log2 copies", title="Copies to match one coherent shot")
    if not result.sizes:
        axes.text(0.5, 0.5, "no size beats guessing", ha="center", transform=axes.transAxes)
        return
    sizes = [size.qubits for size in result.sizes]
    for scoring, colour in _COLOURS.items():
        matches = [size.matches[scoring] for size in result.sizes]
        low, high = zip(*(each.log2_band or (math.nan, math.nan) for each in matches), strict=True)
        axes.fill_between(sizes, low, high, color=colour, alpha=0.2, linewidth=0)
        for status, face in (("simulated", colour), ("extrapolated", "white")):
            copies = [(m.log2_copies or 0) if m.status == status else math.nan for m in matches]
            label = (
                f"{scoring} position, {status}" if status in {m.status for m in matches} else None
            )
            axes.plot(sizes, copies, "o", color=colour, markerfacecolor=face, label=label)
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
    middle, effects = result.coherent.accuracy, result.sensitivities[::-1]
    names = [each.parameter for each in effects]
    less = [each.less_noise.accuracy - middle for each in effects]
    more = [each.more_noise.accuracy - middle for each in effects]
    axes.use_sticky_edges = False
    axes.barh(names, less, 0.6, middle, color=_LESS, label="25% less")
    axes.barh(names, more, 0.6, middle, color=_MORE, label="25% more")
    axes.axvline(middle, color="black", linewidth=0.8)
    axes.ticklabel_format(axis="x", useOffset=False)
    axes.locator_params(axis="x", nbins=5)
    axes.set(xlabel="coherent accuracy", title=f"Sensitivity at {result.qubits} qubits")
    axes.legend(loc="lower right", fontsize="small", frameon=False)
