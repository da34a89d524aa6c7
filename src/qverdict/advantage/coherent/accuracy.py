"""The accuracy of one coherent shot, averaged over all functions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from qverdict.advantage.coherent.archetypes import resolve_device
from qverdict.advantage.coherent.propagation import Z, propagate
from qverdict.advantage.coherent.protocol import MAX_QUBITS, Protocol, check_layout, plan_protocol
from qverdict.advantage.coherent.timing import with_noise
from qverdict.advantage.task import Preparation, choose_concept, whole_number
from qverdict.arrays import Bits
from qverdict.devices.device import Device
from qverdict.errors import InputError
from qverdict.simulation.noise import NoisyProgram

SAMPLES = 2**14
_CONCEPTS = 5


@dataclass(frozen=True)
class CoherentAccuracy:
    """How often one shot predicts the right label. A visibility is `2 * accuracy - 1`.

    Attributes:
        accuracy: With preparation, circuit and readout noise acting together.
        stderr: Its sampling error, which is zero up to 15 qubits, where the sum is complete.
        v_prep: The visibility with preparation noise alone (V_p).
        v_circuit: The visibility with gate and idle noise alone (V_m).
        v_readout: The visibility with readout noise alone (V_r).
        two_qubit_gates: Entangling gates in the circuit.
        one_qubit_gates: Other gates, without changes of frame.
        places: The physical qubit on which each qubit of data starts.
        notes: Warnings about the parts that the circuit uses.
        protocol: The circuit and its decoder.
    """

    accuracy: float
    stderr: float
    v_prep: float
    v_circuit: float
    v_readout: float
    two_qubit_gates: int
    one_qubit_gates: int
    places: tuple[int, ...] = field(repr=False)
    notes: tuple[str, ...]
    protocol: Protocol = field(repr=False, compare=False)

    @property
    def product_accuracy(self) -> float:
        """The paper's approximation, `(1 + V_p * V_m * V_r) / 2`."""
        return (1 + self.v_prep * self.v_circuit * self.v_readout) / 2


def coherent_accuracy(
    qubits: int,
    device: Any = "A",
    channel: str = "relaxation",
    strength: float = 0.1,
    weight: int | None = None,
    routing: str = "tree",
    seed: int = 0,
    *,
    concept: int | str | None = None,
    layout: Sequence[int] | None = None,
) -> CoherentAccuracy:
    """Compute the accuracy of the coherent learner from one noisy copy.

    Args:
        qubits: The size of the data, up to `MAX_QUBITS`.
        device: `"A"`, `"B"`, `"C"`, or anything that `load_device` reads.
        channel: The preparation noise: `"dephasing"`, `"depolarizing"` or `"relaxation"`.
        strength: Its strength on each qubit.
        weight: The number of active qubits; all of them if left out.
        routing: `"tree"` for a noise-aware tree of CNOTs, or `"paper"` for the paper's fan-out,
            with its routing and its rounding of idle times.
        seed: For the sampled parities. It does not change the circuit.
        concept: A particular concept, as an odd integer or a bit string with qubit 0 last.
        layout: The physical place of each qubit of data. Left out, the best places are chosen.

    Raises:
        InputError: An argument is out of range, or the task does not fit the device.
    """
    qubits = whole_number("qubits", qubits, 1, MAX_QUBITS)
    seed = whole_number("seed", seed, 0, 2**64)
    preparation = Preparation(channel, strength)
    mask = choose_concept(qubits, weight, concept)
    hardware = resolve_device(device, qubits)
    protocol = plan_protocol(
        hardware, qubits, mask, routing, check_layout(layout, qubits, hardware)
    )
    return evaluate(protocol, hardware, preparation, mask.bit_count(), seed)


def unforeseen(
    qubits: int,
    device: Device | str,
    preparation: Preparation,
    weight: int,
    routing: str,
    seed: int,
    layout: Sequence[int] | None = None,
) -> CoherentAccuracy:
    """`coherent_accuracy` for data that arrives before the concept is known.

    Free placement puts the active qubits side by side, which takes the very knowledge that a
    measure-first learner is denied. Here the data lies where the full concept would have it, or on
    `layout`, and the result is the median over a few random concepts of the weight. The paper's
    routing keeps its free placement.
    """
    on = partial(coherent_accuracy, qubits, device, preparation.channel, preparation.strength)
    if weight == qubits or routing == "paper" or not resolve_device(device, qubits).couplers:
        return on(weight, routing, seed, layout=layout)
    try:
        places = on(qubits, layout=layout).places
    except InputError:  # No one region holds all of the data.
        return on(weight, routing, seed, layout=layout)
    rng = np.random.default_rng(seed)
    others = (rng.permutation(qubits - 1)[: weight - 1].tolist() for _ in range(_CONCEPTS))
    found = [on(seed=seed, concept=1 + sum(2 << q for q in each), layout=places) for each in others]
    return sorted(found, key=lambda each: each.accuracy)[_CONCEPTS // 2]


def evaluate(
    protocol: Protocol, device: Device, preparation: Preparation, weight: int, seed: int
) -> CoherentAccuracy:
    """The accuracy of a protocol under a device's noise.

    The visibility is the mean damping of the parities of outcomes that include the answer.
    """
    noisy, qubits = with_noise(protocol, device), len(protocol.places)
    program, answer = noisy.program, protocol.decoder.answer
    complete = 2 ** (qubits - 1) <= SAMPLES
    found = propagate(noisy, Z * np.insert(_subsets(qubits - 1, complete, seed), answer, 1, axis=0))
    joint = found.circuit * found.readout
    damping = preparation.transfer.diagonal()
    for place in protocol.places:
        joint *= damping.take(found.paulis[program.qubits.index(place)])
    cals = [noisy.qubits[program.ops[position].qubits[0]] for position in program.readouts]
    misread = np.array([(cal.p1_given_0 + cal.p0_given_1) / 2 for cal in cals])
    misread[answer] *= 2
    sizes = [len(op.qubits) for op in program.ops if op.name not in ("measure", "rz")]
    return CoherentAccuracy(
        float(1 + joint.mean()) / 2,
        0.0 if complete else float(joint.std(ddof=1)) / 2 / math.sqrt(SAMPLES),
        preparation.visibility(qubits, weight),
        float(found.circuit.mean()),
        float(np.prod(1 - misread)),
        sizes.count(2),
        sizes.count(1),
        protocol.places,
        _notes(noisy),
        protocol,
    )


def fit_circuit_visibility(
    weights: Sequence[int], visibilities: Sequence[float]
) -> tuple[float, float]:
    """The `(a, c)` of the paper's model `V_m = exp(-a * weight**c)`, by least squares in V_m."""
    from scipy.optimize import curve_fit

    sizes, seen = np.asarray(weights, dtype=float), np.asarray(visibilities, dtype=float)
    if sizes.shape != seen.shape or len(set(weights)) < 3 or not ((seen > 0) & (seen < 1)).all():
        raise InputError("the fit needs three or more weights, each with a visibility in (0, 1)")
    slope, offset = np.polyfit(np.log(sizes), np.log(-np.log(seen)), 1)
    (scale, power), _ = curve_fit(
        lambda size, a, c: np.exp(-a * size**c), sizes, seen, (math.exp(offset), slope)
    )
    return float(scale), float(power)


def _subsets(size: int, complete: bool, seed: int) -> Bits:
    if complete:
        return (np.arange(2**size) >> np.arange(size)[:, None] & 1).astype(np.uint8)
    return np.random.default_rng(seed).integers(2, size=(size, SAMPLES), dtype=np.uint8)


def _notes(noisy: NoisyProgram) -> tuple[str, ...]:
    places, notes = noisy.program.qubits, []
    ops = zip(noisy.program.ops, noisy.noise, strict=True)
    if dead := {
        "-".join(str(places[q]) for q in op.qubits) for op, n in ops if n.suspect and n.waits[1:]
    }:
        notes.append(
            f"The circuit cannot avoid the dead couplers {', '.join(sorted(dead))}, "
            "which are counted as pure noise."
        )
    if doubtful := [str(p) for p, cal in zip(places, noisy.qubits, strict=True) if cal.suspect]:
        notes.append(
            f"The circuit uses the qubits {', '.join(doubtful)}, whose calibration is unusable. "
            "Typical numbers stand in, so the accuracy may be too high."
        )
    return tuple(notes)
