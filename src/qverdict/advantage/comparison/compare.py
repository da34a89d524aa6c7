"""The whole comparison for one device: at one size, over all sizes, and under varied noise."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from qverdict.advantage.analysis.matching import SLACK
from qverdict.advantage.coherent.accuracy import (
    CoherentAccuracy,
    coherent_accuracy,
    evaluate,
    unforeseen,
)
from qverdict.advantage.coherent.archetypes import PAPER_CYCLE, names_archetype, resolve_device
from qverdict.advantage.coherent.protocol import MAX_QUBITS
from qverdict.advantage.comparison.matching import MEMORY_GB, Match, Opponents
from qverdict.advantage.comparison.sensitivity import PREPARATION, STEP, varied
from qverdict.advantage.learners.catalog import find_learner
from qverdict.advantage.learners.scoring import SCORINGS
from qverdict.advantage.scaling import FitsPath, known_learners
from qverdict.advantage.task import Preparation, choose_concept, whole_number
from qverdict.devices.device import Device
from qverdict.errors import InputError
from qverdict.storage import plain

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SIZES = (2, 3, 4, 5, 6, 7, 8, 9, 10, 15, 20, 25, 30, 40, 50, 60, 80, 100, 130, 160, 200)
# An accuracy that no parameter moves by this much has no signal left to be sensitive.
_FLAT = 1e-4


@dataclass(frozen=True)
class Size:
    """The coherent accuracy at one size, and the cost of matching it under each scoring."""

    qubits: int
    weight: int
    accuracy: float
    matches: Mapping[str, Match]

    @property
    def advantage(self) -> bool:
        """Whether matching takes every known learner more than one copy."""
        return self.matches["chosen"].advantage

    @property
    def guessing(self) -> bool:
        """Whether guessing counts as a match."""
        return self.matches["chosen"].status == "guessing"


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
        weight: The active qubits. A measure-first learner must serve any concept up to this weight.
        preparation: The noise on each copy.
        routing: How the circuit was built.
        coherent: The coherent learner's accuracy.
        in_place: The same with the data placed before the concept is known. See `unforeseen`.
        target: The accuracy in place less the slack, which is what the others must reach.
        cycle_time: Seconds for each copy.
        memory_gb: The memory of the machine that decodes.
        advantage: Whether every known learner needs over one copy to match, at a chosen position.
        matches: The cost of reaching the target, at `given` and at `chosen` positions.
        sizes: The same at other sizes, with the same share of active qubits and no `layout`.
        advantage_range: The first and last size with an advantage, if any, under each scoring.
        largest_size: The largest size that could have been examined.
        limit: The hardware parameter to which the accuracy is most sensitive, if any.
        sensitivities: Every noise parameter, the most influential first.
        varied_at: The size of those sensitivities: this one, or a smaller one if it has no signal.
        notes: What was assumed.
    """

    device: str
    qubits: int
    weight: int
    preparation: Preparation
    routing: str
    coherent: CoherentAccuracy
    in_place: CoherentAccuracy
    target: float
    cycle_time: float
    memory_gb: float
    advantage: bool
    matches: Mapping[str, Match]
    sizes: tuple[Size, ...]
    advantage_range: Mapping[str, tuple[int, int] | None]
    largest_size: int
    limit: str | None
    sensitivities: tuple[Sensitivity, ...]
    varied_at: Size
    notes: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {"format_version": 1, **plain(self)}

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
    fits: FitsPath = None,
    memory_gb: float = MEMORY_GB,
) -> Advantage:
    """Compare one coherent shot on a device with the cheapest known measure-first learner.

    The arguments up to `layout` are those of `coherent_accuracy`.

    Args:
        slack: How far below the coherent accuracy still counts as a match.
        cycle_time: Seconds for each copy. Left out, it is the device's own shot time.
        learners: The measure-first learners to show; all known ones if left out.
        fits: A study's folder or `fits.json`, to use in place of the shipped fits.
        memory_gb: Where the cheapest learner needs more memory, one that fits is shown too.

    Raises:
        InputError: An argument is out of range, or the task does not fit the device.
    """
    qubits = whole_number("qubits", qubits, 2, MAX_QUBITS)
    active = choose_concept(qubits, weight, None).bit_count()
    preparation = Preparation(channel, strength)
    if not 0 <= slack < 0.5:
        raise InputError(f"slack must be from 0 to below 0.5, not {slack!r}")
    if not 0 < memory_gb < math.inf:
        raise InputError(f"memory_gb must be a positive number, not {memory_gb!r}")
    if learners is not None:
        learners = [find_learner(name).name for name in learners]
    known_learners(fits)  # A bad file is refused even where no target needs it.
    cycle, notes = _cycle(hardware := resolve_device(device, qubits), cycle_time)
    source = device if names_archetype(device) else hardware
    opponents = Opponents(cycle, learners, fits, memory_gb)

    def matched(size: int, ones: int, accuracy: float, noise: Preparation = preparation) -> Size:
        found = {
            scoring: opponents.match(accuracy - slack, size, ones, noise, scoring)
            for scoring in SCORINGS
        }
        return Size(size, ones, accuracy, found)

    def contender(size: int, ones: int, places: Sequence[int] | None = None) -> CoherentAccuracy:
        return unforeseen(size, source, preparation, ones, routing, seed, places)

    @cache
    def at(size: int) -> Size | None:
        ones = max(size * active // qubits, 1)
        try:
            accuracy = contender(size, ones).accuracy
        except InputError:  # Not enough of the device's qubits are connected.
            return None
        return matched(size, ones, accuracy)

    def sensitivities(size: Size, result: CoherentAccuracy) -> list[Sensitivity]:
        changed: dict[str, list[Size]] = {}
        for factor in (1 - STEP, 1 + STEP):
            for name, other, noise in varied(
                resolve_device(source, size.qubits), preparation, factor
            ):
                accuracy = evaluate(result.protocol, other, noise, size.weight, seed).accuracy
                changed.setdefault(name, []).append(
                    matched(size.qubits, size.weight, accuracy, noise)
                )
        return sorted(
            (Sensitivity(name, *pair) for name, pair in changed.items()), key=lambda s: -s.swing
        )

    coherent = coherent_accuracy(
        qubits, source, channel, strength, active, routing, seed, layout=layout
    )
    in_place = contender(qubits, active, layout)
    here = varied_at = matched(qubits, active, in_place.accuracy)
    largest = max(_SIZES[-1], qubits)
    if hardware.calibrated and not names_archetype(device):
        largest = min(largest, len(hardware.qubits))
    sizes = _sweep(at, sorted({*(n for n in _SIZES if n < largest), qubits, largest}))
    ahead = [size.qubits for size in sizes if size.advantage]
    effects = sensitivities(here, in_place)
    if here.guessing and effects[0].swing < _FLAT:
        varied_at = (sizes[-1] if sizes else at(2)) or here
        effects = sensitivities(varied_at, contender(varied_at.qubits, varied_at.weight))
    limits = (
        each.parameter for each in effects if each.parameter != PREPARATION and each.swing > 0
    )
    if learners is not None or fits is not None:
        notes += ("Only the learners and fits that you named are shown. Others may be cheaper.",)
    return Advantage(
        hardware.name,
        qubits,
        active,
        preparation,
        routing,
        coherent,
        in_place,
        in_place.accuracy - slack,
        cycle,
        memory_gb,
        here.advantage,
        here.matches,
        tuple(sizes),
        dict.fromkeys(SCORINGS, (ahead[0], ahead[-1]) if ahead else None),
        largest,
        next(limits, None),
        tuple(effects),
        varied_at,
        tuple(dict.fromkeys((*hardware.notes, *notes, *coherent.notes, *in_place.notes))),
    )


def _cycle(device: Device, given: float | None) -> tuple[float, tuple[str, ...]]:
    if given is not None and not 0 < given < math.inf:
        raise InputError(f"cycle_time must be a positive number of seconds, not {given!r}")
    if known := given or device.shot_time:
        return known, ()
    note = f"{device.name} states no shot time, so one copy is taken to last one readout."
    return max(device.typical_qubit.readout_time, PAPER_CYCLE), (note,)


def _sweep(at: Callable[[int], Size | None], grid: Sequence[int]) -> list[Size]:
    """The grid's sizes that beat guessing, and those at which an advantage starts or ends."""

    def ahead(qubits: int) -> bool:
        return (size := at(qubits)) is not None and size.advantage

    examined = []
    for qubits in grid:
        examined.append(qubits)
        if (size := at(qubits)) is None or size.guessing:
            break
    for low, high in list(pairwise(examined)):
        while ahead(low) != ahead(high) and high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if ahead(middle) == ahead(low) else (low, middle)
        examined.append(low if ahead(low) else high)
    return [size for size in map(at, sorted(set(examined))) if size and not size.guessing]
