"""A run and its probes as repeated readings of the intended circuit's parities."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qverdict.arrays import Bits, Floats, Ints
from qverdict.errors import InputError
from qverdict.inference.case import Case
from qverdict.inference.estimates.likelihood import Reading
from qverdict.inference.estimates.responses import Responses
from qverdict.intent.outputs import QUICK_WIDTH
from qverdict.probes.model import HOME, Design, Result
from qverdict.probes.parities import as_strings, choose_parities, read_qubits
from qverdict.simulation.wide.bitsets import to_rows

_CHUNK = 16_384


@dataclass(frozen=True, eq=False)
class Replica:
    """The pooled counts of one site, basis and treatment.

    Attributes:
        role: `run`, `repeat`, `moved` (not twirled) or `twirled`.
        site: The name of its qubits.
        plain_basis: Whether every bit was measured in Z.
        reading: Its parities.
        strings: The index of each among the strings of the reading's responses.
    """

    role: str
    site: str
    plain_basis: bool
    reading: Reading
    strings: Ints


@dataclass(frozen=True, eq=False)
class Replicas:
    """All readings, the run's first, of strings that share one prediction.

    Attributes:
        responses: That prediction.
        members: The readings.
        mirrored: The string that each would be with the bits reversed, or -1 if it is not there.
    """

    responses: Responses
    members: list[Replica]
    mirrored: Ints


def build_replicas(case: Case, results: Sequence[Result]) -> Replicas | None:
    """Pool the probes; `None` if no parity of the final measurements can be predicted.

    Raises:
        InputError: A probe's counts lack bits of the run.
    """
    program = case.program
    planned = [set(result.design.clbits) for result in results]
    clbits = [bit for bit in read_qubits(program) if all(bit in each for each in planned)]
    if not clbits:
        return None
    groups: dict[tuple[str, str, str], list[Result]] = {}
    run = Result(Design("repeat", HOME, "Z" * len(clbits), tuple(clbits)), case.counts)
    for result in (run, *results):
        design = result.design
        if missing := set(clbits).difference(result.counts.clbits):
            raise InputError(f"a probe's counts lack the run's classical bit {min(missing)}")
        role = "run" if result is run else "twirled" if design.twirled else design.kind
        bases = "".join(design.bases[design.clbits.index(bit)] for bit in clbits)
        groups.setdefault((role, design.site, bases), []).append(result)

    sets: dict[str, Bits] = {}
    for bases in dict.fromkeys(key[2] for key in groups):
        own = [r for key, members in groups.items() if key[2] == bases for r in members]
        chosen = choose_parities(program, clbits, bases, _histogram(own, clbits))
        mirrors = [chosen[:, ::-1]] * (len(clbits) <= QUICK_WIDTH)
        sets[bases] = np.unique(np.concatenate([chosen, *mirrors]), axis=0)
    codes = np.concatenate([as_strings(program, clbits, b, rows) for b, rows in sets.items()])
    responses = Responses(case.noisy, codes)
    keys = [(bases, row) for bases, rows in sets.items() for row in rows]
    index = {(bases, row.tobytes()): k for k, (bases, row) in enumerate(keys)}
    mirrored = np.array([index.get((bases, row[::-1].tobytes()), -1) for bases, row in keys])

    members = []
    for (role, site, bases), pooled in groups.items():
        strings = np.array([index[bases, row.tobytes()] for row in sets[bases]])
        reached = np.isfinite(responses.ideal[strings])
        if not reached.any():
            if role == "run":
                return None
            continue
        values, covariance = _moments(pooled, clbits, sets[bases][reached])
        # Only a set with as many flipped shots as plain ones cancels the readout's bias.
        signed = sum(r.counts.shots * (-1) ** r.design.flipped for r in pooled)
        imbalance = abs(signed) / sum(result.counts.shots for result in pooled)
        coherent = max(result.design.coherent for result in pooled) if len(pooled) > 3 else 1.0
        weights = np.eye(len(codes))[strings[reached]]
        biased = max(imbalance, 0.1)
        reading = Reading(responses, weights, values, covariance, False, coherent, biased)
        members.append(Replica(role, site, set(bases) == {"Z"}, reading, strings[reached]))
    return Replicas(responses, members, mirrored)


def _bits(result: Result, clbits: Sequence[int]) -> Bits:
    return result.counts.columns(clbits) ^ np.uint8(result.design.flipped)


def _histogram(results: Sequence[Result], clbits: Sequence[int]) -> Floats | None:
    if len(clbits) > QUICK_WIDTH:
        return None
    parts = [r.counts.histogram(clbits)[:: -1 if r.design.flipped else 1] for r in results]
    return np.asarray(np.sum(parts, axis=0))


def _moments(results: Sequence[Result], clbits: Sequence[int], sets: Bits) -> tuple[Floats, Floats]:
    """The mean of each parity, and the covariance of those means."""
    if (histogram := _histogram(results, clbits)) is not None:
        seen = np.flatnonzero(histogram)
        bits, weights = to_rows(seen.tolist(), len(clbits)), histogram[seen]
    else:
        bits = np.concatenate([_bits(result, clbits) for result in results])
        weights = np.concatenate([result.counts.weights for result in results]).astype(float)
    shots, means, products = weights.sum(), np.zeros(len(sets)), np.zeros((len(sets),) * 2)
    for start in range(0, len(bits), _CHUNK):
        ones = bits[start : start + _CHUNK].astype(np.float32) @ sets.T.astype(np.float32)
        signs, shares = 1 - 2 * (ones % 2).astype(float), weights[start : start + _CHUNK] / shots
        means += shares @ signs
        products += (signs.T * shares) @ signs
    # With few shots the sample covariance has directions of no variance that the truth lacks.
    doubt = min((len(sets) + 5) / shots, 1.0)
    covariance = (1 - doubt) * (products - np.outer(means, means)) + doubt * np.eye(len(sets))
    return means, covariance / shots
