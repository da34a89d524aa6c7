"""A study's plots. Simulated points are filled, on solid lines; extrapolated ones are hollow."""

import io
import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from qverdict.advantage.learners.scoring import SCORINGS
from qverdict.advantage.study.cells import CurveCell
from qverdict.advantage.study.results import CoherentPoint, Cost, Results
from qverdict.advantage.study.summary import setting_text
from qverdict.advantage.text import TIME_UNITS

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)

_BOUND_MARKS = {"left_censored": "v", "right_censored": "^"}
_TIME_MARKS = {"1 ms": "ms", "1 s": "s", "1 hour": "hours", "1 year": "years"}


def draw_all(results: Results) -> Iterator[tuple[str, bytes]]:
    """The name and PNG image of each plot: up to three for each noise."""
    by_noise = _group(results.curves, lambda cell: cell.setting.preparation)
    for noise, cells in by_noise.items():
        key, title = (noise.channel, noise.strength), f"{noise.channel} {noise.strength:g}"
        figures = {"accuracy": accuracy_figure(results, cells)}
        if points := [p for p in results.coherent if (p.channel, p.strength) == key]:
            figures["visibility"] = visibility_figure(points)
        if matches := [m for m in results.costs if m.setting.preparation == noise]:
            figures["match"] = match_figure(matches, results.study.cycle_seconds)
        for name, figure in figures.items():
            figure.suptitle(title)
            image = io.BytesIO()
            figure.savefig(image, format="png", dpi=100)
            yield f"{name}-{noise.channel}-{noise.strength!r}.png", image.getvalue()


def accuracy_figure(results: Results, cells: Sequence[CurveCell]) -> Figure:
    """Accuracy against copies, with a panel for each learner and scoring."""
    groups = _group(cells, lambda cell: cell.setting)
    figure, grid = _panels(len(SCORINGS), len(groups))
    for panels, (setting, sizes) in zip(zip(*grid, strict=True), groups.items(), strict=True):
        colours = colormaps["viridis"](np.linspace(0, 0.9, len(sizes)))
        for column, axes in enumerate(panels):
            for cell, colour in zip(sorted(sizes, key=lambda c: c.qubits), colours, strict=True):
                trials = results.curves[cell][..., column]
                axes.errorbar(
                    [math.log2(number) for number in cell.copies],
                    trials.mean(axis=0),
                    trials.std(axis=0, ddof=1) / math.sqrt(cell.trials),
                    marker=".",
                    linewidth=1,
                    color=colour,
                    label=str(cell.qubits),
                )
            axes.set(xlabel="log2 copies", ylabel=f"accuracy, {SCORINGS[column]} position")
            axes.set_ylim(0.4, 1.02)
        panels[0].set_title(setting_text(setting), fontsize=10)
        panels[0].legend(
            title="qubits", fontsize=7, title_fontsize=7, loc="upper left", bbox_to_anchor=(1, 1)
        )
    return figure


def visibility_figure(points: Sequence[CoherentPoint]) -> Figure:
    """The coherent visibility and its three factors against size."""
    groups = _group(points, _experiment)
    figure, grid = _panels(1, len(groups))
    for axes, (name, group) in zip(grid[0], groups.items(), strict=True):
        sizes = [point.qubits for point in group]
        axes.plot(sizes, [2 * point.accuracy - 1 for point in group], "ko-", ms=3, label="together")
        axes.plot(sizes, [point.v_prep for point in group], ".-", label="preparation")
        axes.plot(sizes, [point.v_circuit for point in group], ".-", label="circuit")
        axes.plot(sizes, [point.v_readout for point in group], ".-", label="readout")
        axes.set(xlabel="qubits", ylabel="visibility", ylim=(0, 1.02))
        axes.set_title(name, fontsize=10, parse_math=False)
        axes.legend(fontsize=8)
    return figure


def match_figure(matches: Sequence[Cost], cycle: float) -> Figure:
    """Copies and time to match against size. Untrusted fits and guesses are left out."""
    groups = _group(matches, lambda match: _experiment(match.coherent))
    settings = list(_group(matches, lambda match: match.setting))
    figure, grid = _panels(len(groups), len(SCORINGS))
    for panels, (name, group) in zip(grid, groups.items(), strict=True):
        for axes, scoring in zip(panels, SCORINGS, strict=True):
            found = [m for m in group if m.scoring == scoring]
            for setting, line in _group(found, lambda match: match.setting).items():
                _draw_costs(axes, line, f"C{settings.index(setting)}")
            axes.set_title(f"{name}, {scoring} position", fontsize=10, parse_math=False)
            axes.set(xlabel="qubits", ylabel="log2 copies to match")
            ticks = [math.log2(TIME_UNITS[unit] / cycle) for unit in _TIME_MARKS.values()]
            axes.secondary_yaxis("right").set_yticks(ticks, list(_TIME_MARKS))
    legend = [Line2D([], [], color=f"C{n}", label=setting_text(s)) for n, s in enumerate(settings)]
    legend.append(Line2D([], [], color="k", marker="o", label="simulated sizes, or exact"))
    legend.append(Line2D([], [], color="k", marker="o", mfc="white", ls="--", label="extrapolated"))
    legend.append(Line2D([], [], color="k", marker="v", ls="", label="at most (up: at least)"))
    figure.legend(handles=legend, loc="outside lower center", ncols=3, fontsize=8)
    return figure


def _draw_costs(axes: Axes, matches: Sequence[Cost], colour: str) -> None:
    for point, _, _, estimate in matches:
        if estimate.status in _BOUND_MARKS:
            face = colour if estimate.simulated else "white"
            mark = _BOUND_MARKS[estimate.status]
            axes.plot(point.qubits, estimate.log2, mark, color=colour, mfc=face, ms=5)
    line = [match for match in matches if match.estimate.status == "ok"]
    sizes = np.array([match.coherent.qubits for match in line])
    log2 = np.array([match.estimate.log2 for match in line])
    halfwidth = np.array([match.estimate.halfwidth for match in line])
    inside = np.array([match.estimate.simulated for match in line], dtype=bool)
    axes.fill_between(sizes, log2 - halfwidth, log2 + halfwidth, color=colour, alpha=0.2, lw=0)
    axes.plot(sizes, log2, "o--", color=colour, mfc="white", ms=4, linewidth=1)
    axes.plot(sizes[inside], log2[inside], "o-", color=colour, ms=4)


def _experiment(point: CoherentPoint) -> str:
    return f"{Path(point.device).name}, {point.weight} weight"


def _group(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def _panels(rows: int, columns: int) -> tuple[Figure, list[list[Axes]]]:
    figure = Figure(figsize=(4.4 * columns, 3.2 * rows + 0.8), layout="constrained")
    grid: list[list[Axes]] = figure.subplots(rows, columns, squeeze=False, sharey=True).tolist()
    for axes in figure.axes:
        axes.grid(alpha=0.25)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure, grid
