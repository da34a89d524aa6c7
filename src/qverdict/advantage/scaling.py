"""The copies that a measure-first learner needs, from a closed form or a finished study's fits.

Within the simulated sizes the answer is the measured crossing, and beyond them it is the fit. Both
are interpolated over accuracy, size and noise strength as a distance from the learner's scaling
law, which carries most of the dependence.
"""

import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from numbers import Real
from pathlib import Path
from typing import NamedTuple

import numpy as np

from qverdict.advantage.analysis.model import GRID_ERROR
from qverdict.advantage.analysis.series import LEVELS, Series, read_fits
from qverdict.advantage.learners.catalog import LEARNERS, Learner, find_learner
from qverdict.advantage.learners.scoring import scoring_index
from qverdict.advantage.task import Preparation, whole_number
from qverdict.errors import InputError

SHIPPED_FITS = Path(__file__).with_name("fits.json")
PAPER_LEARNERS = ("hypergraph", "eigenshadow")
MOST_QUBITS = 1000
# Fits are validated a few sizes ahead, so they are not trusted past this multiple of the largest.
_REACH = 4
# The error allowed for moving a cost to another weight by the law, as a share of the move.
_LAW_ERROR = 0.1
# Low thresholds drown in sampling noise. A curve is continued at most this far below its lowest.
_CONTINUED = 0.2
_LONGEST_DROP = 1.0
# A learner that fell short in simulation is guessed to need this many bits more than it was given.
_SHORTFALL = 2.0
# Up to this size, curves at half weight flatter a learner that is asked for a heavier concept.
_TINY = 3

FitsPath = str | os.PathLike[str] | None


@dataclass(frozen=True)
class Copies:
    """A number of copies, as log2.

    Attributes:
        log2: The estimate, or NaN unless it is `trusted`.
        low: The lower edge of its 68% band. Untrusted, a lower bound, which may be 0.
        high: The upper edge. Untrusted, an upper bound, which may be infinite.
        trusted: Whether the estimate may be shown as a result.
        simulated: Whether the size is within the simulated range, and so not extrapolated.
            A closed form counts as simulated.
        reason: Why it is not trusted, or how it was obtained.
        learner: Whose cost it is.
    """

    log2: float
    low: float
    high: float
    trusted: bool
    simulated: bool
    reason: str
    learner: str = ""


class _Cost(NamedTuple):
    """A best guess, kept even when doubted, so that doubt is not mistaken for a high cost."""

    log2: float
    error: float
    simulated: bool
    doubt: str | None = None


def copies_to_match(
    accuracy: float,
    qubits: int,
    *,
    learner: str,
    channel: str,
    strength: float,
    weight: int | None = None,
    scoring: str = "given",
    fits: FitsPath = None,
) -> Copies:
    """The copies at which a learner reaches an accuracy.

    Args:
        accuracy: The target. The fits cover 0.51 to 0.99.
        qubits: The size of each copy.
        learner: A name in `learners.LEARNERS`.
        channel: The preparation noise.
        strength: Its strength. The shipped fits cover 0 to 0.25.
        weight: The number of ones in the concept; all qubits if left out.
        scoring: `"given"` or `"chosen"`: who picks the position.
        fits: Another study's folder or `fits.json`, to use in place of the shipped one.

    Raises:
        InputError: An argument is unknown or impossible. One that the fits merely do not cover
            gives an untrusted result.
    """
    return cheapest(
        accuracy,
        qubits,
        channel=channel,
        strength=strength,
        weight=weight,
        scoring=scoring,
        learners=[learner],
        fits=fits,
    )


def cheapest(
    accuracy: float,
    qubits: int,
    *,
    channel: str,
    strength: float,
    weight: int | None = None,
    scoring: str = "given",
    learners: Iterable[str] | None = None,
    fits: FitsPath = None,
) -> Copies:
    """`copies_to_match` for the cheapest of some learners, by default all `known_learners`.

    A fitted learner never stands in for an untrusted one that looks cheaper. A lookup table does,
    since its cost is exact. `PAPER_LEARNERS` are the two of the paper's main comparison.
    """
    table, noise = _table(fits), Preparation(channel, strength)
    scoring_index(scoring)
    qubits = whole_number("qubits", qubits, 1, MOST_QUBITS)
    weight = qubits if weight is None else whole_number("weight", weight, 1, qubits)
    if not (isinstance(accuracy, Real) and 0 <= accuracy <= 1):
        raise InputError(f"accuracy must be from 0 to 1, not {accuracy!r}")
    names = [learners] if isinstance(learners, str) else learners
    entrants = [find_learner(name) for name in (known_learners(fits) if names is None else names)]
    if not entrants:
        raise InputError("at least one learner is needed")
    if accuracy <= 0.5:
        return Copies(0.0, 0.0, 0.0, True, False, "guessing reaches this accuracy", "guessing")
    closed = {
        each.name: each.exact(accuracy, qubits, weight, noise)
        for each in entrants
        if each.exact and scoring == "chosen"
    }
    name = min(closed, key=closed.__getitem__, default=entrants[0].name)
    log2 = closed.get(name, math.inf)
    looked_up = Copies(log2, log2, log2, True, True, "from a closed form", name)
    if log2 == math.inf:
        reason = f"{name} {'cannot reach this accuracy' if closed else 'must choose its position'}"
        looked_up = Copies(math.nan, 0.0, math.inf, False, False, reason, name)
    fitted = [each for each in entrants if not each.exact]
    if not fitted or (looked_up.trusted and qubits <= _TINY):
        return looked_up
    found = _cheapest_fitted(table, fitted, accuracy, qubits, noise, weight, scoring)
    return looked_up if looked_up.trusted and not found.log2 < log2 else found


def known_learners(fits: FitsPath = None) -> list[str]:
    """The learners that have fits, and those that need none."""
    return _table(fits).learners + [name for name, each in LEARNERS.items() if each.exact]


def _cheapest_fitted(
    table: "_Table",
    entrants: Sequence[Learner],
    accuracy: float,
    qubits: int,
    noise: Preparation,
    weight: int,
    scoring: str,
) -> Copies:
    level = min(max(accuracy, LEVELS[0]), LEVELS[-1])
    costs = {each: table.cost(each, level, qubits, noise, weight, scoring) for each in entrants}
    if any(not each.from_paper and cost.doubt is None for each, cost in costs.items()):
        # Ours have the smaller exponents, so a straight line of the paper's that undercuts them
        # beyond the simulated sizes is an artefact of its fit.
        costs = {each: c for each, c in costs.items() if c.simulated or not each.from_paper}
    best = min(costs, key=lambda each: costs[each].log2)
    return _report(best, costs[best], accuracy, _too_light(best, qubits, weight, scoring))


def _report(learner: Learner, cost: _Cost, accuracy: float, too_light: bool) -> Copies:
    unknown = Copies(math.nan, 0.0, math.inf, False, cost.simulated, cost.doubt or "", learner.name)
    if cost.doubt:
        return unknown
    log2 = max(cost.log2, 0.0)
    low, high = max(log2 - cost.error, 0.0), log2 + cost.error
    if accuracy > LEVELS[-1]:
        reason = f"the fits stop at accuracy {LEVELS[-1]}"
        return replace(unknown, low=0.0 if too_light else low, reason=reason)
    if too_light:
        reason = "so light a concept can be read from a few measurements, without learning f"
        return replace(unknown, high=high, reason=reason)
    if accuracy < LEVELS[0]:
        return replace(unknown, high=high, reason=f"the fits start at accuracy {LEVELS[0]}")
    how = "within the simulated sizes" if cost.simulated else "extrapolated from smaller sizes"
    return Copies(log2, low, high, True, cost.simulated, how, learner.name)


def _too_light(learner: Learner, qubits: int, weight: int, scoring: str) -> bool:
    """Whether short paths of measured edges answer before the whole function can be learnt."""
    if not learner.learns_function or weight >= qubits // 2:
        return False
    return weight < 3 if scoring == "given" else 3 * weight < qubits


@lru_cache(maxsize=4)
def _cached_table(path: Path, changed: int) -> "_Table":
    return _Table(read_fits(path))


def _table(fits: FitsPath) -> "_Table":
    path = Path(fits or SHIPPED_FITS).expanduser()
    path = path / SHIPPED_FITS.name if path.is_dir() else path
    return _cached_table(path, path.stat().st_mtime_ns if path.is_file() else 0)


class _Table:
    """A study's series, by learner, channel and scoring, and then by strength."""

    def __init__(self, all_series: Sequence[Series]) -> None:
        self.learners = [n for n in LEARNERS if any(s.setting.learner == n for s in all_series)]
        self.series: dict[tuple[str, str, str], dict[float, Series]] = {}
        for series in all_series:
            setting = series.setting
            group = self.series.setdefault((setting.learner, setting.channel, series.scoring), {})
            group.setdefault(setting.strength, series)

    def cost(
        self,
        learner: Learner,
        level: float,
        qubits: int,
        noise: Preparation,
        weight: int,
        scoring: str,
    ) -> _Cost:
        law = learner.law(qubits, weight, noise)
        group = self.series.get((learner.name, noise.channel, scoring))
        if not group:
            return _Cost(
                math.inf, 0, False, f"the fits have no {learner.name} under {noise.channel}"
            )
        if not min(group) <= noise.strength <= max(group):
            doubt = f"the fits cover strengths from {min(group):g} to {max(group):g}"
            return _Cost(law, 0, False, doubt)
        excess = _over_strength(group, noise.strength, level, qubits)
        simulated_weight = group[min(group)].setting.weight_at(qubits)
        moved = _LAW_ERROR * (law - learner.law(qubits, simulated_weight, noise))
        cost = excess._replace(log2=law + excess.log2, error=math.hypot(excess.error, moved))
        if scoring == "chosen":
            # A learner that may choose its position may also take a random one.
            given = self.cost(learner, level, qubits, noise, weight, "given")
            if given.doubt is None and given.log2 < cost.log2:
                return given
        return cost


def _over_strength(group: dict[float, Series], strength: float, level: float, qubits: int) -> _Cost:
    """The excess over the law. A third strength, where there is one, gauges the curvature."""
    if strength in group:
        return _excess(group[strength], level, qubits)
    below, above = max(s for s in group if s < strength), min(s for s in group if s > strength)
    ends = [_excess(group[each], level, qubits) for each in (below, above)]
    cost = _blend(ends[0], ends[1], (strength - below) / (above - below))
    if others := set(group) - {below, above}:
        nearest = min(sorted(others), key=lambda each: abs(2 * each - below - above))
        third = _excess(group[nearest], level, qubits)
        if not (third.doubt or cost.doubt):
            bend = np.polyfit([below, above, nearest], [c.log2 for c in (*ends, third)], 2)[0]
            miss = float(bend) * (strength - below) * (above - strength)
            return cost._replace(error=math.hypot(cost.error, miss))
    return cost


def _excess(series: Series, level: float, qubits: int) -> _Cost:
    """One series' cost less its law."""
    sizes = series.sizes
    if qubits < sizes[0]:
        return _Cost(0, 0, False, f"the fits start at {sizes[0]} qubits")
    if qubits > sizes[-1]:
        return _extrapolated(series, level, qubits)
    below, above = max(n for n in sizes if n <= qubits), min(n for n in sizes if n >= qubits)
    share = (qubits - below) / max(above - below, 1)
    return _blend(_measured(series, level, below), _measured(series, level, above), share)


def _blend(first: _Cost, second: _Cost, share: float) -> _Cost:
    return _Cost(
        first.log2 + share * (second.log2 - first.log2),
        first.error + share * (second.error - first.error),
        first.simulated and second.simulated,
        first.doubt or second.doubt,
    )


def _measured(series: Series, level: float, qubits: int) -> _Cost:
    law = series.setting.law(qubits)
    points = [point for point in series.crossings if point.qubits == qubits]
    # A curve that starts above a threshold at a single copy has crossed it there.
    known = [p for p in points if p.status == "ok" or (p.status == "left_censored" and not p.log2)]
    if not known or not known[0].threshold - _CONTINUED <= level <= known[-1].threshold:
        doubt = f"no simulation at {qubits} qubits crosses accuracy {level:.3g}"
        fell_short = not known or level > known[-1].threshold
        guess = max(p.log2 for p in points) + _SHORTFALL if fell_short else known[0].log2
        return _Cost(guess - law, 0, True, doubt)
    thresholds, log2 = [p.threshold for p in known], [p.log2 for p in known]
    error = math.hypot(np.interp(level, thresholds, [p.sigma for p in known]), GRID_ERROR)
    value = float(np.interp(level, thresholds, log2))
    rise = float(np.interp(thresholds[0] + _CONTINUED, thresholds, log2)) - log2[0]
    return _continued(_Cost(value - law, error, True), thresholds[0] - level, rise)


def _extrapolated(series: Series, level: float, qubits: int) -> _Cost:
    fit, name = series.fit, series.setting.learner
    if len(fit.lines) < 2:
        return _Cost(0, 0, False, f"too few sizes of {name} cross any accuracy to fit")
    lowest, highest = min(fit.lines), max(fit.lines)
    inside = min(max(level, lowest), highest)
    doubt = fit.validation.objection and f"for {name}, {fit.validation.objection}"
    if not lowest - _CONTINUED <= level <= highest:
        doubt = f"the fit of {name} covers accuracies from {lowest} to {highest}"
    if qubits > _REACH * fit.largest:
        doubt = f"{name} was simulated to {fit.largest} qubits, too few to speak for {qubits}"
    value = fit.fitted(inside, qubits)
    cost = _Cost(value - series.setting.law(qubits), fit.halfwidth(inside, qubits), False, doubt)
    rise = fit.fitted(min(lowest + _CONTINUED, highest), qubits) - value if level < lowest else 0
    return _continued(cost, lowest - level, rise)


def _continued(cost: _Cost, gap: float, rise: float) -> _Cost:
    """A cost moved `gap` lower in accuracy along its first `rise`, with the move as added error."""
    drop = min(max(gap, 0) * max(rise, 0) / _CONTINUED, _LONGEST_DROP)
    return cost._replace(log2=cost.log2 - drop, error=math.hypot(cost.error, drop))
