"""Whether an experiment is worth running, and the shots and time that it needs."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from qiskit import QuantumCircuit
from scipy.special import stdtrit

from qverdict.advantage.analysis.matching import GUESSING
from qverdict.advantage.bounds import one_copy_limit
from qverdict.advantage.coherent.archetypes import PAPER_CYCLE
from qverdict.advantage.experiment.key import AnswerKey
from qverdict.advantage.experiment.states import Family
from qverdict.circuit.lowering import lower
from qverdict.devices.device import Device
from qverdict.simulation.noise import schedule

# Standard errors by which a lead must clear its interval's edge to do so 19 times in 20.
_POWER = 1.645
_FEWEST_SHOTS = 100
_FAINTEST = 1e-6


class Budget(NamedTuple):
    """What a run takes.

    Attributes:
        shots: Of each circuit, to show the coherent lead and to let a decoder match it.
        seconds: The QPU time of all circuits at that many shots, without loading or queueing.
    """

    shots: int
    seconds: float


def to_beat(family: Family, weight: int) -> float:
    """The coherent accuracy above which a run shows an advantage, or for low degree, a signal."""
    return max(GUESSING, one_copy_limit(family.qubits, weight) if family.uniform else 0)


def budget(key: AnswerKey, coherent: QuantumCircuit, device: Device) -> Budget:
    """Where no advantage is predicted, the shots are those that tell the signal from guessing."""
    family, accuracy = key.family, key.predicted_accuracy
    mark = one_copy_limit(family.qubits, key.weight)
    lead = accuracy - (mark if family.uniform and accuracy > mark else 0.5)
    clearance = float(stdtrit(len(key.functions) - 1, 0.975)) + _POWER
    to_show = (clearance / 2 / max(lead, _FAINTEST)) ** 2 / len(key.functions)
    # A decoder needs a few clear readings of every position, or of every coefficient.
    readings = 8 * len(family.monomials) / family.qubits
    to_match = readings / max(float(key.predicted[:, 1:].mean()), _FAINTEST) ** 2
    needed = max(to_show, to_match, _FEWEST_SHOTS)
    step = 10 ** (int(math.log10(needed)) - 1)
    shots = step * math.ceil(needed / step)

    program = lower(coherent)
    busy: Counter[int] = Counter()
    timed = schedule(program, device, program.qubits, as_run=True)
    for op, noise in zip(program.ops, timed.noise, strict=True):
        busy.update(
            {q: wait + noise.duration for q, wait in zip(op.qubits, noise.waits, strict=True)}
        )
    cycle = (device.shot_time or PAPER_CYCLE) + max(busy.values())
    return Budget(shots, shots * len(key.names) * cycle)


def shortfall(key: AnswerKey, is_useful: Callable[[int], bool]) -> str:
    """Why a run would not show what it is for, and the largest size that would, or else nothing."""
    family, accuracy = key.family, key.predicted_accuracy
    if accuracy > (mark := to_beat(family, key.weight)):
        return ""
    aim = "an advantage" if family.uniform else "a clear signal"
    problem = f"The predicted accuracy is {accuracy:.3f}, and showing {aim} takes over {mark:.3f}."
    if family.uniform and key.weight == 1:
        return "At weight 1 the coherent circuit is itself a fixed measurement, with no advantage."
    sizes = range(family.qubits - 1, 1, -1)
    if family.uniform:  # The mark rises towards small sizes, so none can be skipped.
        size = next(filter(is_useful, sizes), None)
    else:
        size = next(iter(sizes[bisect_left(sizes, True, key=is_useful) :]), None)
    if size is None:
        return f"{problem} No smaller size would do."
    ones = max(size * key.weight // family.qubits, 1)
    return f"{problem} The largest useful size is {size} qubits, at weight {ones}."
