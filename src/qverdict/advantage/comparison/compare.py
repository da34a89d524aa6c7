"""The whole comparison for one device: at one size, over all sizes, and under varied noise."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cache
from typing import TYPE_CHECKING, Any

from qverdict.advantage.analysis.matching import GUESSING, SLACK
from qverdict.advantage.coherent.accuracy import CoherentAccuracy, coherent_accuracy, evaluate
from qverdict.advantage.coherent.archetypes import PAPER_CYCLE, names_archetype, resolve_device
from qverdict.advantage.coherent.protocol import MAX_QUBITS
from qverdict.advantage.comparison.matching import Match, match
from qverdict.advantage.comparison.sensitivity import PREPARATION, STEP, varied
from qverdict.advantage.learners.catalog import find_learner
from qverdict.advantage.learners.scoring import SCORINGS
from qverdict.advantage.task import Preparation, choose_concept, whole_number
from qverdict.devices.device import Device
from qverdict.errors import InputError
from qverdict.storage import plain

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SIZES = (2, 3, 4, 5, 6, 7, 8, 9, 10, 15, 20, 25, 30, 40, 50, 60, 80, 100, 130, 160, 200)


@dataclass(frozen=True)
class Size:
    """The coherent accuracy at one size, and the cost of matching it under each scoring."""

    qubits: int
    weight: int
    accuracy: float
    matches: Mapping[str, Match]


@dataclass(frozen=True)
class Sensitivity:
    """The result with one noise parameter lowered and raised by a quarter, on the same circuit."""

    parameter: str
    less_noise: Size
    more_noise: Size

    @property
    def swing(self) -> float:
        """The accuracy between the two."""
        return self.less_noise.accuracy - self.more_noise.accuracy


@dataclass(frozen=True)
class Advantage:
    """One coherent shot against the measure-first learners.

    Attributes:
        device: The device's name.
        qubits: The size of the data.
        weight: The number of active qubits.
        preparation: The noise on each copy.
        routing: How the circuit was built.
        coherent: The coherent learner's accuracy.
        target: That accuracy less the slack, which is what the others must reach.
        cycle_time: Seconds for each copy.
        matches: The cost of reaching the target, at `given` and at `chosen` positions.
        sizes: The same at other sizes, with the same share of active qubits and free placement.
        advantage_range: For each scoring, the first and last size with an advantage, if any.
        largest_size: The largest size that could have been examined.
        limit: The hardware parameter to which the accuracy is most sensitive, if any.
        sensitivities: Every noise parameter, the most influential first.
        notes: What was assumed.
    """

    device: str
    qubits: int
    weight: int
    preparation: Preparation
    routing: str
    coherent: CoherentAccuracy
    target: float
    cycle_time: float
    matches: Mapping[str, Match]
    sizes: tuple[Size, ...]
    advantage_range: Mapping[str, tuple[int, int] | None]
    largest_size: int
    limit: str | None
    sensitivities: tuple[Sensitivity, ...]
    notes: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        body = {each.name: getattr(self, each.name) for each in fields(self)}
        body["coherent"] = {k: v for k, v in vars(self.coherent).items() if k != "protocol"}
        return {"format_version": 1, **plain(body)}

    def plot(self) -> Figure:
        """The copies to match against size, beside the sensitivity to each noise parameter."""
        from qverdict.advantage.plots import plot_advantage

        return plot_advantage(self)

    def __str__(self) -> str:
        from qverdict.advantage.text import describe_advantage

        return describe_advantage(self)


def compare(
    qubits: int,
    device: Any = "A",
    channel: str = "relaxation",
    strength: float = 0.1,
    weight: int | None = None,
    routing: str = "tree",
    seed: int = 0,
    *,
    layout: Sequence[int] | None = None,
    slack: float = SLACK,
    cycle_time: float | None = None,
    learners: Sequence[str] | None = None,
) -> Advantage:
    """Compare one coherent shot on a device with the cheapest known measure-first learner.

    The arguments up to `layout` are those of `coherent_accuracy`.

    Args:
        slack: How far below the coherent accuracy still counts as a match.
        cycle_time: Seconds for each copy. Left out, it is the device's own shot time.
        learners: The measure-first learners to consider; all that have fits if left out.

    Raises:
        InputError: An argument is out of range, or the task does not fit the device.
    """
    qubits = whole_number("qubits", qubits, 2, MAX_QUBITS)
    active = choose_concept(qubits, weight, None).bit_count()
    preparation = Preparation(channel, strength)
    if not 0 <= slack < 0.5:
        raise InputError(f"slack must be from 0 to below 0.5, not {slack!r}")
    if learners is not None:
        learners = [find_learner(name).name for name in learners]
    hardware = resolve_device(device, qubits)
    cycle, notes = _cycle(hardware, cycle_time)
    source = device if names_archetype(device) else hardware

    def matched(size: int, ones: int, accuracy: float, noise: Preparation) -> Size:
        options: dict[str, Any] = {"cycle_time": cycle, "learners": learners}
        found = {
            scoring: match(accuracy - slack, size, ones, noise, scoring=scoring, **options)
            for scoring in SCORINGS
        }
        return Size(size, ones, accuracy, found)

    @cache
    def at(size: int) -> Size | None:
        ones = max(size * active // qubits, 1)
        try:
            result = coherent_accuracy(size, source, channel, strength, ones, routing, seed)
        except InputError:  # Not enough of the device's qubits are connected.
            return None
        return matched(size, ones, result.accuracy, preparation)

    coherent = coherent_accuracy(
        qubits, source, channel, strength, active, routing, seed, layout=layout
    )
    changed: dict[str, list[Size]] = {}
    for factor in (1 - STEP, 1 + STEP):
        for name, other, noise in varied(hardware, preparation, factor):
            accuracy = evaluate(coherent.protocol, other, noise, active, seed).accuracy
            changed.setdefault(name, []).append(matched(qubits, active, accuracy, noise))
    effects = sorted(
        (Sensitivity(name, *pair) for name, pair in changed.items()), key=lambda s: -s.swing
    )
    limits = (
        each.parameter for each in effects if each.parameter != PREPARATION and each.swing > 0
    )

    largest = max(_SIZES[-1], qubits)
    if hardware.calibrated and not names_archetype(device):
        largest = min(largest, len(hardware.qubits))
    sizes = _sweep(at, sorted({*(n for n in _SIZES if n < largest), qubits, largest}), slack)
    return Advantage(
        hardware.name,
        qubits,
        active,
        preparation,
        routing,
        coherent,
        coherent.accuracy - slack,
        cycle,
        matched(qubits, active, coherent.accuracy, preparation).matches,
        tuple(sizes),
        {scoring: _extent(sizes, scoring) for scoring in SCORINGS},
        largest,
        next(limits, None),
        tuple(effects),
        (*hardware.notes, *notes, *coherent.notes),
    )


def _cycle(device: Device, given: float | None) -> tuple[float, tuple[str, ...]]:
    if given is not None and not 0 < given < math.inf:
        raise InputError(f"cycle_time must be a positive number of seconds, not {given!r}")
    if known := given or device.shot_time:
        return known, ()
    note = f"{device.name} states no shot time, so one copy is taken to last one readout."
    return max(device.typical_qubit.readout_time, PAPER_CYCLE), (note,)


def _sweep(at: Callable[[int], Size | None], grid: Sequence[int], slack: float) -> list[Size]:
    """The grid's sizes that beat guessing, and then the last such size, found by bisection."""

    def beats_guessing(qubits: int) -> bool:
        return (size := at(qubits)) is not None and size.accuracy - slack >= GUESSING

    good: list[int] = []
    for qubits in grid:
        if not beats_guessing(qubits):
            last, bad = max(good, default=qubits), qubits
            while bad - last > 1:
                middle = (last + bad) // 2
                last, bad = (middle, bad) if beats_guessing(middle) else (last, middle)
            good += [last] * (bool(good) and last not in good)
            break
        good.append(qubits)
    return [size for size in map(at, good) if size is not None]


def _extent(sizes: Sequence[Size], scoring: str) -> tuple[int, int] | None:
    ahead = [size.qubits for size in sizes if size.matches[scoring].advantage]
    return (ahead[0], ahead[-1]) if ahead else None
