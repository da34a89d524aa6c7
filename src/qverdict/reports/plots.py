"""A diagnosis as a Matplotlib figure."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from qverdict.errors import InputError
from qverdict.reports import wording
from qverdict.reports.circuit_view import wiring
from qverdict.reports.qubit_map import QubitMap, map_qubits

if TYPE_CHECKING:
    from qverdict.results import Comparison, DetectorRates, Diagnosis, ErrorBudget

_COLOURS = {"idle": "#dde2ea", "used": "#3558c9", "suspect": "#c62f3e"}


def plot_diagnosis(diagnosis: Diagnosis, panels: Sequence[str] = ()) -> Figure:
    """Draw the named panels side by side, or all that the diagnosis has.

    Raises:
        InputError: The diagnosis has no such panel.
    """
    available: dict[str, Callable[[Axes], None]] = {}
    if diagnosis.intended_output is not None:
        available["intended"] = partial(_comparison, diagnosis.intended_output)
    if diagnosis.comparison is not None and diagnosis.comparison.labels:
        available["comparison"] = partial(_comparison, diagnosis.comparison)
    if diagnosis.budget is not None:
        available["budget"] = partial(_budget, diagnosis.budget)
    if diagnosis.detectors is not None:
        available["checks"] = partial(_checks, diagnosis.detectors)
        available["rounds"] = partial(_rounds, diagnosis.detectors)
    circuit = diagnosis.circuit
    if circuit is not None and (qubits := map_qubits(diagnosis, wiring(circuit))):
        available["qubits"] = partial(_qubits, qubits)
    chosen = list(panels or available)
    if not chosen or not available.keys() >= set(chosen):
        raise InputError(
            f"this diagnosis can plot {', '.join(available) or 'nothing'}"
            + (f", not {', '.join(sorted(set(chosen) - available.keys()))}" if chosen else "")
        )
    widths = [3.6 if name == "budget" else 6 for name in chosen]
    figure, axes = pyplot.subplots(
        1,
        len(chosen),
        figsize=(sum(widths), 5),
        width_ratios=widths,
        squeeze=False,
        layout="constrained",
    )
    for name, panel in zip(chosen, axes[0], strict=True):
        available[name](panel)
        panel.spines[["top", "right"]].set_visible(False)
    caveat = "" if diagnosis.logic_checked else " (logic not checked)"
    title = f"{diagnosis.verdict}{caveat}  {_label(diagnosis.name, 60)}".rstrip()
    figure.suptitle(title, fontweight="bold", parse_math=False, usetex=False)
    return figure


def _label(text: str, length: int) -> str:
    return wording.shorten(wording.printable(text), length)


def _comparison(comparison: Comparison, axes: Axes) -> None:
    labels, observed, ideal, predicted, low, high, intended = zip(
        *wording.compared_rows(comparison)[:16], strict=True
    )
    rows, series = range(len(labels)), wording.series(comparison)
    if comparison.intended:
        axes.barh(rows, intended, 0.6, color="#a9dbc7", label="intended")
    if comparison.predicted:
        spread = [top - bottom for bottom, top in zip(low, high, strict=True)]
        axes.barh(rows, spread, 0.6, low, color="#cdd9f7", label="noise envelope")
        axes.plot(predicted, rows, "|", color=_COLOURS["used"], ms=14, mew=2, label="predicted")
    axes.plot(ideal, rows, "D", color="#5b6576", ms=9, fillstyle="none", label=series["ideal"])
    axes.plot(observed, rows, "o", color="#161b26", label="observed")
    names = [_label(label, 28) for label in labels]
    axes.set_yticks(rows, names, family="monospace", parse_math=False, usetex=False)
    axes.use_sticky_edges = False
    axes.margins(x=0.04)
    axes.set_ylim(max(len(labels), 6) - 0.5, -0.5)
    axes.set_xlabel(comparison.quantity)
    axes.legend(ncols=4, frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1), fontsize=8)


def _budget(budget: ErrorBudget, axes: Axes) -> None:
    sources = wording.error_sources(budget)
    bars = axes.barh(list(sources), list(sources.values()), 0.5, color=_COLOURS["used"])
    axes.bar_label(bars, list(map(wording.number, sources.values())), padding=3)
    axes.margins(x=0.3)
    axes.invert_yaxis()
    axes.set_xlabel("expected errors per shot")


def _checks(rates: DetectorRates, axes: Axes) -> None:
    size = min(28.0, 220 / max(len(set(rates.x)), len(set(rates.y)))) ** 2
    dots = axes.scatter(rates.x, rates.y, size, rates.rates, cmap="Reds", vmin=0, edgecolors="grey")
    axes.figure.colorbar(dots, label="detection rate")
    axes.set(title="checks, over all rounds", xlabel="x", ylabel="y")
    axes.margins(0.1)
    axes.invert_yaxis()


def _rounds(rates: DetectorRates, axes: Axes) -> None:
    rounds = range(1, len(rates.round_means) + 1)
    axes.plot(rounds, rates.round_peaks, ".-", color=_COLOURS["suspect"], label="worst detector")
    axes.plot(rounds, rates.round_means, ".-", color=_COLOURS["used"], label="mean")
    axes.set(xlabel="round", ylabel="detection rate", ylim=(0, None))
    axes.locator_params("x", integer=True)
    axes.legend(frameon=False)


def _qubits(qubits: QubitMap, axes: Axes) -> None:
    at = qubits.positions
    segments = [(at[first], at[second]) for first, second in qubits.links]
    colours = [_COLOURS[state] for state in qubits.links.values()]
    axes.add_collection(LineCollection(segments, colors=colours, linewidths=2, zorder=1))
    x, y = zip(*at.values(), strict=True)
    diameter = min(24.0, 300 / (max(x + y) + 1))
    axes.scatter(x, y, diameter**2, [_COLOURS[qubits.states[qubit]] for qubit in at], zorder=2)
    for qubit, spot in at.items():
        ink = "#5b6576" if qubits.states[qubit] == "idle" else "white"
        axes.text(*spot, str(qubit), color=ink, size=diameter / 2.4, ha="center", va="center")
    axes.set(xlim=(-1, max(x) + 1), ylim=(max(y) + 1, -1), aspect="equal")
    axes.set_title(f"{'physical' if qubits.physical else 'circuit'} qubits, suspects in red")
    axes.set_axis_off()
