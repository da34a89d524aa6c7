"""Comparisons of learners, and scores of experiments, as text."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from qverdict.strings import align, printable

if TYPE_CHECKING:
    from qverdict.advantage.comparison.compare import Advantage
    from qverdict.advantage.comparison.headline import Row
    from qverdict.advantage.comparison.matching import Match
    from qverdict.advantage.experiment.scoring import Score

_HEADLINE = "Device|Qubits|Paper: accuracy|Paper: time|Ours: accuracy|Ours: given|Ours: chosen"
TIME_UNITS = {
    "µs": 1e-6,
    "ms": 1e-3,
    "s": 1.0,
    "min": 60.0,
    "hours": 3600.0,
    "days": 86400.0,
    "years": 365.25 * 86400,
}


def duration_text(seconds: float) -> str:
    """A time to two figures, in the largest unit of which it holds at least two."""
    unit = max(
        (u for u in TIME_UNITS if seconds >= 2 * TIME_UNITS[u]),
        key=TIME_UNITS.__getitem__,
        default="µs",
    )
    amount = float(f"{seconds / TIME_UNITS[unit]:.2g}")
    return f"{amount:,g} {unit}"


def duration(log2_seconds: float) -> str:
    """A time to two figures, or as a power of ten past a million years."""
    if log2_seconds > 44.8:
        return f"10^{log2_seconds * math.log10(2) - math.log10(TIME_UNITS['years']):.0f} years"
    seconds = 2**log2_seconds
    return f"{seconds:.2g} s" if 1 <= seconds < 2 else duration_text(seconds)


def describe_advantage(result: Advantage, width: int = 100) -> str:
    """The comparison at one size, then over sizes, then its sensitivity."""
    coherent, noise = result.coherent, result.preparation
    opening = _wrapped(
        width,
        f"{result.device}: {result.qubits} qubits, weight {result.weight}, {noise.channel} "
        f"{noise.strength:g}, {result.routing} circuit, two-qubit gates {coherent.two_qubit_gates}",
        f"Coherent accuracy from one copy: {coherent.accuracy:.4f}",
        f"Visibilities: preparation {coherent.v_prep:.3f}, circuit {coherent.v_circuit:.3f}, "
        f"readout {coherent.v_readout:.3f}",
    )
    sizes: list[Sequence[str]] = [("qubits", "accuracy", "given position", "chosen position")]
    sizes += [
        (str(size.qubits), f"{size.accuracy:.3f}", *map(_cost, size.matches.values()))
        for size in result.sizes
        if size.qubits >= 10 or size is result.sizes[-1]
    ]
    effects = [("accuracy with", "25% less", "25% more")]
    effects += [
        (each.parameter, f"{each.less_noise.accuracy:.4f}", f"{each.more_noise.accuracy:.4f}")
        for each in result.sensitivities
    ]
    limit = f"The hardware parameter that limits it most is the {result.limit}."
    closing = (
        "All figures are simulated from the calibration, or extrapolated (~) from simulations. The "
        "paper scores at a given position, although the coherent learner answers at a random one "
        "of its own. The bound at a chosen position is on the mean over concepts up to this weight."
    )
    parts = (
        opening,
        _matching(result, width),
        _wrapped(width, *_ranges(result)) + ("\n" + _table(sizes)) * bool(result.sizes),
        f"{limit}\n{_table(effects)}" if result.limit else "",
        _wrapped(width, *result.notes, closing),
    )
    return "\n\n".join(filter(None, parts))


def _matching(result: Advantage, width: int) -> str:
    if result.matches["given"].status == "guessing":
        return f"No advantage at this size: the target of {result.target:.4f} counts as guessing."
    cycle = math.log2(result.cycle_time)
    rows = [("position", "cheapest known", "copies (68% band)", "time (68% band)", "lower bound")]
    reasons = []
    for scoring, match in result.matches.items():
        copies = time = "unknown"
        if match.log2_band is None:
            reasons.append(f"No estimate at a {scoring} position: {match.reason.rstrip('.')}.")
        else:
            low, high = match.log2_band
            copies = f"{_copies(match)} ({low:.1f} to {high:.1f})"
            time = f"{_time(match)} ({duration(low + cycle)} to {duration(high + cycle)})"
        rows.append((scoring, match.learner or "-", copies, time, f"2^{match.log2_bound:.1f}"))
    title = (
        f"For a measure-first learner to reach {result.target:.4f}, at {duration(cycle)} a copy:"
    )
    return "\n".join(filter(None, (title, _table(rows), _wrapped(width, *reasons))))


def _ranges(result: Advantage) -> Iterable[str]:
    for scoring, extent in result.advantage_range.items():
        if extent is None:
            yield f"At a {scoring} position, no size shows an advantage."
        else:
            end = ", the largest size examined" * (extent[1] == result.largest_size)
            yield (
                f"At a {scoring} position, matching takes more than one copy from {extent[0]} to "
                f"{extent[1]} qubits{end}."
            )


def _copies(match: Match) -> str:
    return f"{'~' * (match.status == 'extrapolated')}2^{match.log2_copies:.1f}"


def _time(match: Match) -> str:
    return "unknown" if match.log2_seconds is None else duration(match.log2_seconds)


def _cost(match: Match) -> str:
    if match.status == "guessing":
        return "guessing"
    if match.status == "unknown":
        return f"at least 2^{match.log2_bound:.1f}"
    return f"{_copies(match)}, {_time(match)}"


def headline_table(rows: Iterable[Row]) -> str:
    """The headline as a Markdown table, with each band's larger half in log2, rounded up."""

    def cell(match: Match) -> str:
        if match.log2_band is None or match.log2_copies is None:
            return _cost(match)
        reach = max(abs(end - match.log2_copies) for end in match.log2_band)
        return f"{_time(match)} ({_copies(match)} ± {math.ceil(10 * reach) / 10})"

    lines = [_HEADLINE.replace("|", " | "), " | ".join(["---"] * 7)]
    lines += [
        f"{printable(row.device)} | {row.qubits} | {row.paper_accuracy:.3f} | {cell(row.paper)} | "
        f"{row.accuracy:.3f} | {cell(row.given)} | {cell(row.chosen)}"
        for row in rows
    ]
    return "\n".join(f"| {line} |" for line in lines)


def describe_score(score: Score, width: int = 100) -> str:
    """Each learner's accuracy beside its prediction."""
    head = _wrapped(
        width,
        f"Coherent accuracy from one copy: {score.coherent}, "
        f"predicted {score.coherent.predicted:.3f}",
        f"It rests on {score.shots:,} shots. Intervals are 95%.",
    )
    rows = [("learner", "copies", "given position", "predicted", "chosen position", "predicted")]
    for learner, copies, *both in score.opponents:
        cells = [(str(m), "-" if m.predicted is None else f"{m.predicted:.3f}") for m in both]
        rows.append((learner, f"{copies:,}", *cells[0], *cells[1]))
    short = ["The run falls short of its prediction."] * score.falls_short
    parts = head, _table(rows) * bool(score.opponents), _wrapped(width, *short, *score.notes)
    return "\n\n".join(filter(None, parts))


def _wrapped(width: int, *paragraphs: str) -> str:
    return "\n".join(textwrap.fill(printable(paragraph), width) for paragraph in paragraphs)


def _table(rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"  {line}" for line in align(rows))
