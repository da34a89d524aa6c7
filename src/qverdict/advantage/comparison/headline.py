"""The time to match one coherent shot, under the paper's choices and under this package's."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from qverdict.advantage.analysis.matching import SLACK
from qverdict.advantage.coherent.accuracy import coherent_accuracy
from qverdict.advantage.coherent.archetypes import PAPER_CYCLE, resolve_device
from qverdict.advantage.comparison.matching import Match, Opponents
from qverdict.advantage.learners.scoring import SCORINGS
from qverdict.advantage.scaling import PAPER_LEARNERS
from qverdict.advantage.task import Preparation

DEVICES = ("A", "B", "C", "ibm_fez", "ibm_kingston", "ibm_brisbane")
SIZES = (20, 30, 40)


class Row(NamedTuple):
    """One device at one size and full weight.

    Attributes:
        paper_accuracy: With the routed fan-out, in the product form.
        paper: The cheaper of the paper's two learners at a given position, at 1 us a copy.
        accuracy: With a tree, and all noise acting together.
        given: The cheapest known learner at a given position, at the device's own shot time.
        chosen: The same at a position that it chooses.
    """

    device: str
    qubits: int
    paper_accuracy: float
    paper: Match
    accuracy: float
    given: Match
    chosen: Match


def headline(preparation: Preparation, devices: Sequence[Any] = DEVICES) -> Iterator[Row]:
    """A row for each device and each of `SIZES`."""
    noise = preparation.channel, preparation.strength
    for source, qubits in ((source, qubits) for source in devices for qubits in SIZES):
        device, task = resolve_device(source, qubits), (qubits, qubits, preparation)
        theirs = coherent_accuracy(qubits, device, *noise, routing="paper").product_accuracy
        ours = coherent_accuracy(qubits, device, *noise).accuracy
        paper = Opponents(PAPER_CYCLE, PAPER_LEARNERS).match(theirs - SLACK, *task, "given")
        known = Opponents(device.shot_time or PAPER_CYCLE)
        given, chosen = (known.match(ours - SLACK, *task, scoring) for scoring in SCORINGS)
        yield Row(device.name, qubits, theirs, paper, ours, given, chosen)
