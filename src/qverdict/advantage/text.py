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

_HEADLINE = (
    "Device | Qubits, weight | Accuracy | Chosen position | Joint | Bound | Given position | Paper"
)
_BOUNDS = {"at_most": "at most ", "more_than": "over "}
_SOURCES = {
    "measured": "interpolated from this run",
    "at_most": "the fewest tried",
    "more_than": "the most measured",
    "exact": "computed for noiseless copies",
}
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
    seconds = 2 ** max(log2_seconds, -30)
    return f"{seconds:.2g} s" if 1 <= seconds < 2 else duration_text(seconds)


def copies_text(log2: float) -> str:
    """A number of copies: in full while it is small, and then as a power of two."""
    return f"{max(round(2**log2), 1):,}" if log2 < 10 else f"2^{log2:.1f}"


def _bytes(log2: float) -> str:
    power = min(max(int(log2 * math.log10(2) / 3), 1), 6)
    amount = log2 * math.log10(2) - 3 * power
    if amount > 3:
        return f"10^{log2 * math.log10(2):.0f} bytes"
    return f"{max(10**amount, 1):.0f} {'kMGTPE'[power - 1]}B"


def describe_advantage(result: Advantage, width: int = 100) -> str:
    """The comparison at one size, then over sizes, then its sensitivity."""
    coherent, noise = result.coherent, result.preparation
    in_place = (
        "That has the data placed to suit the concept. Placed before the concept is known, which "
        f"is like for like, it is {result.in_place.accuracy:.4f}."
    )
    opening = _wrapped(
        width,
        f"{result.device}: {result.qubits} qubits, weight {result.weight}, {noise.channel} "
        f"{noise.strength:g}, {result.routing} circuit, two-qubit gates {coherent.two_qubit_gates}",
        f"Coherent accuracy from one copy: {coherent.accuracy:.4f}",
        f"Visibilities: preparation {coherent.v_prep:.3f}, circuit {coherent.v_circuit:.3f}, "
        f"readout {coherent.v_readout:.3f}",
        *[in_place] * (abs(result.in_place.accuracy - coherent.accuracy) > 5e-5),
    )
    sizes: list[Sequence[str]] = [
        ("qubits", "weight", "accuracy", "chosen position", "given position")
    ]
    sizes += [
        (
            *(str(size.qubits), str(size.weight), f"{size.accuracy:.3f}"),
            *(_cost(size.matches["chosen"]), _cost(size.matches["given"])),
        )
        for size in result.sizes
        if size.qubits >= 10 or size is result.sizes[-1]
    ]
    effects = [("accuracy with", "25% less", "25% more")]
    effects += [
        (each.parameter, f"{each.less_noise.accuracy:.4f}", f"{each.more_noise.accuracy:.4f}")
        for each in result.sensitivities
    ]
    limit = (
        f"At {result.varied_at.qubits} qubits, the hardware parameter that limits it most is the "
        f"{result.limit}."
    )
    closing = (
        "All figures are computed from the calibration, or extrapolated (~) from simulations. At a "
        "chosen position each learner picks where it answers, for any concept up to this weight. A "
        "given position is the paper's comparison, and binds only the measure-first learner."
    )
    parts = (
        opening,
        _matching(result, width),
        _wrapped(width, _range(result)) + ("\n" + _table(sizes)) * bool(result.sizes),
        f"{_wrapped(width, limit)}\n{_table(effects)}" if result.limit else "",
        _wrapped(width, *result.notes, closing),
    )
    return "\n\n".join(filter(None, parts))


def _matching(result: Advantage, width: int) -> str:
    chosen, given = result.matches["chosen"], result.matches["given"]
    if chosen.status == "guessing":
        return f"No advantage at this size: the target of {result.target:.4f} counts as guessing."
    if result.advantage:
        known = "any" if chosen.log2_bound else "every known"
        verdict = f"Advantage: {known} measure-first learner needs more than one copy to match."
    elif result.weight == 1:
        verdict = "No advantage: at weight 1 the coherent circuit is itself a fixed measurement."
    else:
        verdict = "No advantage: a lookup table matches from one copy."
    cycle = duration(math.log2(result.cycle_time))
    title = f"To reach {result.target:.4f}, measuring one copy every {cycle}:"
    rows = [("position", "cheapest known", "copies (68% band)", "time", "decoding", "bound")]
    remarks = []
    for scoring, match in (("chosen", chosen), ("given", given)):
        for name, each in (
            (scoring, match),
            (f"  in {result.memory_gb:g} GB", match.within_memory),
        ):
            if each is not None:
                rows.append((name, each.learner or "-", *_costs(each), _bound(each)))
            if each is not None and each.reason:
                where = f"at a {scoring} position" if each is match else name.strip()
                remarks.append(f"No estimate {where}: {each.reason.rstrip('.')}.")
    if chosen.log2_copies and (gap := chosen.log2_copies - chosen.log2_bound) >= 1:
        remarks.append(f"At a chosen position that is {copies_text(gap)} times the proven bound.")
    if chosen.log2_joint is not None:
        remarks.append(
            "A learner that measured its copies jointly, holding them all in an error-free quantum "
            f"memory, would need about {copies_text(chosen.log2_joint)}."
        )
    return "\n".join(filter(None, (verdict, title, _table(rows), _wrapped(width, *remarks))))


def _costs(match: Match) -> tuple[str, str, str]:
    if match.log2_band is None or match.decoding is None:
        return "unknown", "unknown", "-"
    band = " ({:.1f} to {:.1f})".format(*match.log2_band) * (match.status != "exact")
    memory = _bytes(match.decoding.log2_bytes) + " disk" * match.decoding.on_disk
    cpu = duration(match.decoding.log2_cpu_seconds)
    return _copies(match, in_full=not band) + band, _time(match), f"{memory}, {cpu} CPU"


def _range(result: Advantage) -> str:
    if (extent := result.advantage_range["chosen"]) is None:
        return "With this share of active qubits, no size shows an advantage."
    end = ", the largest size examined" * (extent[1] == result.largest_size)
    return (
        f"With this share of active qubits, there is an advantage from {extent[0]} to {extent[1]} "
        f"qubits{end}."
    )


def _copies(match: Match, in_full: bool = True) -> str:
    log2 = match.log2_copies or 0
    text = copies_text(log2) if in_full else f"2^{log2:.1f}"
    return "~" * (match.status == "extrapolated") + text


def _bound(match: Match) -> str:
    return copies_text(match.log2_bound)


def _time(match: Match) -> str:
    return "unknown" if match.log2_seconds is None else duration(match.log2_seconds)


def _cost(match: Match) -> str:
    return match.status if match.log2_copies is None else f"{_copies(match)}, {_time(match)}"


def headline_table(rows: Iterable[Row]) -> str:
    """The headline as a Markdown table, with each band's larger half in log2, rounded up."""

    def cell(match: Match) -> str:
        if match.log2_band is None or match.log2_copies is None:
            return match.status
        reach = max(abs(end - match.log2_copies) for end in match.log2_band)
        band = f" ± {math.ceil(10 * reach) / 10}" * bool(reach)
        return f"{_time(match)} ({_copies(match)}{band})"

    lines = [_HEADLINE, " | ".join(["---"] * 8)]
    for row in rows:
        joint = "" if row.chosen.log2_joint is None else f"2^{row.chosen.log2_joint:.0f}"
        bound = f"2^{row.chosen.log2_bound:.1f}" * row.chosen.advantage
        lines.append(
            f"{printable(row.device)} | {row.qubits} | {row.accuracy:.3f} | {cell(row.chosen)} | "
            f"{joint} | {bound} | {cell(row.given)} | {row.paper_accuracy:.3f}, {cell(row.paper)}"
        )
    return "\n".join(f"| {line} |" for line in lines)


def describe_score(score: Score, width: int = 100) -> str:
    """The verdict, and each learner's accuracy beside its prediction."""
    head = _wrapped(
        width,
        score.summary,
        f"Coherent accuracy from one copy: {score.coherent}, "
        f"predicted {score.coherent.predicted:.3f}",
        f"It rests on {score.shots:,} shots. Intervals are 95%.",
    )
    rows = [("learner", "copies", "given position", "predicted", "chosen position", "predicted")]
    for learner, copies, *both in score.opponents:
        cells = [(str(m), "-" if m.predicted is None else f"{m.predicted:.3f}") for m in both]
        rows.append((learner, f"{copies:,}", *cells[0], *cells[1]))
    matching = [("to match, at a chosen position", "copies", "")]
    matching += [
        (each.learner, _BOUNDS.get(each.status, "") + f"{each.copies:,}", _SOURCES[each.status])
        for each in score.matching
    ]
    matching += [("lower bound", f"{score.fewest_copies:,}", "proven")] * score.uniform
    short = ["The run falls short of its prediction."] * score.falls_short
    parts = (
        head,
        _table(matching) * bool(score.matching),
        _table(rows) * bool(score.opponents),
        _wrapped(width, *short, *score.notes),
    )
    return "\n\n".join(filter(None, parts))


def _wrapped(width: int, *paragraphs: str) -> str:
    return "\n".join(textwrap.fill(printable(paragraph), width) for paragraph in paragraphs)


def _table(rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"  {line}" for line in align(rows))
