"""Outcomes as users spell them, turned into columns of a circuit's classical bits."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from qverdict.arrays import Array, Bits, Ints
from qverdict.devices.calibration import number
from qverdict.errors import InputError
from qverdict.files import brief
from qverdict.inputs.model import Counts

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

MAX_OUTCOME_BITS = 1_000_000_000
MAX_SHOTS = 10**15
# Text is read in pieces that stay in the processor's cache.
_CACHED_BYTES = 2**16

Clbits = tuple[int, ...]


class Registers:
    """A circuit's classical bits, and which of them an outcome of some width can stand for."""

    def __init__(self, circuit: QuantumCircuit, preferred: Sequence[int] = ()) -> None:
        self.circuit = circuit
        self._index = {bit: index for index, bit in enumerate(circuit.clbits)}
        self._preferred = tuple(preferred)
        self.everything = tuple(range(circuit.num_clbits))
        self.named = {r.name: tuple(self._index[bit] for bit in r) for r in circuit.cregs}

    @cached_property
    def written(self) -> frozenset[int]:
        """The bits that some operation may write."""
        seen: set[Any] = set()
        for item in reversed(self.circuit.data):
            seen.update(item.clbits)
            if len(seen) == len(self.everything) or item.name == "store":
                return frozenset(self.everything)
        return frozenset(self._index[bit] for bit in seen)

    @cached_property
    def _measured(self) -> dict[str, Clbits]:
        return {name: bits for name, bits in self.named.items() if self.written.intersection(bits)}

    @cached_property
    def choices(self) -> list[Clbits]:
        """All bits, those of the measured registers, and the measured bits alone."""
        registers = self.written.union(*self._measured.values())
        choices = [self._preferred, self.everything, sorted(registers), sorted(self.written)]
        return [tuple(choice) for choice in choices if choice]

    def of_width(self, width: int) -> Clbits:
        """The bits that outcomes of this width report.

        Raises:
            InputError: No set of bits has that width, or several registers do.
        """
        for choice in self.choices:
            if len(choice) == width:
                return choice
        names = [name for name, bits in self._measured.items() if len(bits) == width]
        if len(names) == 1:
            return tuple(sorted(self._measured[names[0]]))
        if names:
            raise InputError(
                f"outcomes of {width} bits could be those of register {' or '.join(names[:8])}. "
                f"Give all registers together, or name the one: {{{names[0]!r}: ...}}"
            )
        raise InputError(f"the outcomes have {width} bits, but the circuit has {self}")

    def of_names(self, names: Sequence[str]) -> Clbits:
        """The bits of these registers, one register after another."""
        for name in names:
            if name not in self.named:
                raise InputError(f"there is a register {brief(name)}, but the circuit has {self}")
        return tuple(bit for name in names for bit in self.named[name])

    def __str__(self) -> str:
        listed = ", ".join(f"{name}[{len(bits)}]" for name, bits in list(self.named.items())[:8])
        return f"{len(self.everything)} classical bits" + (f" ({listed})" if listed else "")


def read_outcomes(keys: Sequence[Any], registers: Registers) -> tuple[Bits, Clbits]:
    """Rows of bits, and the classical bit of each column, from keys in Qiskit's order."""
    numbers = as_numbers(keys)
    if numbers is None:
        bits = from_strings(keys)
        _check_groups(keys[0], registers)
        return bits, registers.of_width(bits.shape[1])
    # A number does not show its width, but a bit that nothing writes is never 1.
    used = 0
    for value in numbers:
        used |= value
    fitting = [choice for choice in registers.choices if used.bit_length() <= len(choice)]
    if not fitting:
        raise InputError(
            f"an outcome is a number of {used.bit_length()} bits, but the circuit has {registers}"
        )
    possible = (
        choice
        for choice in fitting
        if all(bit in registers.written for k, bit in enumerate(choice) if used >> k & 1)
    )
    clbits = next(possible, fitting[0])
    return from_numbers(numbers, len(clbits)), clbits


def as_numbers(keys: Sequence[Any]) -> list[int] | None:
    """Integer, hexadecimal or decimal keys as numbers, or `None` for strings of bits."""
    if all(issubclass(kind, str) for kind in set(map(type, keys))):
        if keys[0].strip()[:2].lower() in ("0x", "0b"):
            return [_prefixed(key) for key in keys]
        # JSON turns integer keys into decimal text, which shows once a digit is over 1.
        decimal = re.compile(r"0|[1-9][0-9]{0,3999}").fullmatch
        if all(map(decimal, keys)) and any(key.strip("01") for key in keys):
            return [int(key) for key in keys]
        return None
    for key in keys:
        if isinstance(key, tuple | list):
            raise InputError(
                f"the outcome {brief(key)} does not say which end is bit 0. Give strings of bits "
                "with bit 0 rightmost"
            )
        if not isinstance(key, int | np.integer) or isinstance(key, bool) or key < 0:
            raise InputError(
                f"outcomes must be all bit strings or all whole numbers, but one is {brief(key)}"
            )
    return [int(key) for key in keys]


def _prefixed(key: str) -> int:
    if not re.fullmatch(r"0x[0-9a-f]+|0b[01]+", key.strip().lower()):
        raise InputError(f"the outcome {brief(key)} is not a number like the first outcome")
    return int(key, 0)


def from_strings(keys: Sequence[str]) -> Bits:
    """Strings of equally many bits as rows, with the rightmost character in column 0."""
    check_volume(len(keys), len(keys[0]))
    width = len(re.sub(r"[ _\t]", "", keys[0]))
    bits, step = np.empty((len(keys), width), np.uint8), 1 + _CACHED_BYTES // (width + 1)
    for start in range(0, len(keys), step):
        rows = bits[start : start + step]
        text = "\n".join([*keys[start : start + step], ""]).encode(errors="replace")
        if len(text) != rows.size + len(rows):
            text = text.translate(None, b" _\t")
        if not width or len(text) != rows.size + len(rows):
            break
        digits = np.frombuffer(text, np.uint8).reshape(len(rows), -1)[:, :-1] - np.uint8(48)
        if digits.max() > 1:
            break
        rows[:] = digits[:, ::-1]
    else:
        return bits
    for key in keys:
        bare = re.sub(r"[ _\t]", "", key)
        if not bare or bare.strip("01"):
            raise InputError(f"the outcome {brief(key)} is not a string of 0s and 1s")
        if len(bare) != width:
            break
    raise InputError(f"the outcomes {brief(keys[0])} and {brief(key)} differ in length")


def from_numbers(numbers: Sequence[int], width: int) -> Bits:
    """Numbers as rows of `width` bits, with the least significant in column 0."""
    check_volume(len(numbers), width)
    if max(numbers).bit_length() > width:
        raise InputError(f"an outcome has {max(numbers).bit_length()} bits where {width} fit")
    size = (width + 7) // 8
    packed = np.frombuffer(b"".join([n.to_bytes(size, "big") for n in numbers]), np.uint8)
    return from_packed(packed.reshape(len(numbers), size), width)


def from_rows(rows: Any) -> Bits:
    """Lists of 0 and 1, one for each shot, as an array in the same order."""
    bits = np.asarray(rows)
    if not bits.size:
        raise InputError("there are no shots")
    if bits.ndim != 2 or bits.dtype.kind not in "biuf" or ((bits != 0) & (bits != 1)).any():
        raise InputError("each shot must be a list of 0s and 1s")
    return bits.astype(np.uint8)


def from_packed(packed: Bits, width: int) -> Bits:
    """The rows of a `BitArray`'s big-endian bytes."""
    check_volume(len(packed), width)
    if packed.shape[1] != (width + 7) // 8:
        raise InputError(f"shots of {packed.shape[1]} bytes cannot hold exactly {width} bits")
    return np.unpackbits(packed[:, ::-1], axis=1, count=width, bitorder="little")


def check_volume(rows: int, width: int) -> None:
    """Refuse outcomes past `MAX_OUTCOME_BITS` in all."""
    if rows * width > MAX_OUTCOME_BITS:
        raise InputError(
            f"{rows:,} outcomes of {width:,} bits are over the limit of {MAX_OUTCOME_BITS:,} bits"
        )


def merged(bits: Bits, weights: Array, clbits: Sequence[int]) -> tuple[Bits, Array, Clbits]:
    """Distinct rows in ascending order with their summed weights, and ascending columns."""
    ascending, columns = np.unique(clbits, return_index=True)
    if tuple(ascending) != tuple(clbits):
        bits = bits[:, columns]
    width, size = len(ascending), (len(ascending) + 7) // 8
    # The last bits fill the last word, which then nearly always settles the order by itself.
    packed = np.zeros((len(bits), (width + 63) // 64 * 8), np.uint8)
    packed[:, -size:] = np.packbits(bits, axis=1, bitorder="little")
    words = packed.view("<u8")
    order = np.argsort(words[:, -1])
    last = words[order, -1]
    new = np.r_[True, last[1:] != last[:-1]]
    if words.shape[1] > 1 and not new.all():
        tied = np.flatnonzero(~(new & np.r_[new[1:], True]))
        order[tied] = order[tied][np.lexsort(words[order[tied]].T)]
        same = words.take(order[tied], axis=0)
        new[tied[1:]] = (same[1:] != same[:-1]).any(axis=1)
    starts = np.flatnonzero(new)
    distinct = packed.take(order[starts], axis=0)[:, -size:]
    rows = np.unpackbits(distinct, axis=1, count=width, bitorder="little")
    return rows, np.add.reduceat(weights[order], starts), tuple(ascending.tolist())


def tally(bits: Bits, clbits: Sequence[int], weights: Ints | None = None) -> Counts:
    """Counts from rows of bits, each of one shot unless `weights` says otherwise."""
    if weights is None:
        weights = np.ones(len(bits), np.int64)
    elif not weights.all():
        bits, weights = bits[weights > 0], weights[weights > 0]
    if not len(bits):
        raise InputError("there are no shots")
    return Counts(*merged(bits, weights, clbits))


def read_weights(counts: Mapping[Any, Any]) -> Ints:
    """The values of a mapping, which must be whole numbers of shots."""
    values = list(counts.values())
    if set(map(type, values)) != {int} or min(values) < 0:
        values = [_plain(value) for value in values]
        for key, value in zip(counts, values, strict=True):
            if (
                isinstance(value, bool)
                or not isinstance(value, int | float)
                or not 0 <= value < math.inf
            ):
                raise InputError(
                    f"the count of {brief(key)} must be a whole number, not negative, "
                    f"but it is {brief(value)}"
                )
        if abs(sum(values) - 1) < 0.02 and any(isinstance(value, float) for value in values):
            raise InputError(
                "these are probabilities, and a verdict depends on the number of shots. Multiply "
                'each by the shots, or save them as {"shots": 1000, "probabilities": {...}}'
            )
        for key, value in zip(counts, values, strict=True):
            if abs(value - round(value)) > 1e-6:
                raise InputError(
                    f"the count of {brief(key)} must be a whole number, but it is {value}. "
                    "Give the raw counts, before any mitigation"
                )
        values = [round(value) for value in values]
    if sum(values) > MAX_SHOTS:
        raise InputError(f"there are over {MAX_SHOTS:.0e} shots")
    return np.array(values, np.int64)


def _plain(value: Any) -> Any:
    """A NumPy scalar, or digits in quotes, as the number itself."""
    if isinstance(value, str) and re.fullmatch(r" *[0-9]{1,18} *", value):
        return int(value)
    return value.item() if hasattr(value, "item") else value


def last_measurements(circuit: QuantumCircuit) -> dict[int, int]:
    """The classical bit that holds the last outcome of each measured qubit."""
    sources: dict[Any, Any] = {}
    for item in circuit.data:
        if len(item.clbits) == len(item.qubits) == 1 and item.name.startswith("measure"):
            sources.pop(item.clbits[0], None)
            sources[item.clbits[0]] = item.qubits[0]
    return {circuit.find_bit(q).index: circuit.find_bit(c).index for c, q in sources.items()}


def is_converted(circuit: QuantumCircuit) -> bool:
    """Whether a circuit came from Cirq, Braket or PennyLane, and keeps that library's bit order."""
    return "converted_from" in circuit.metadata


def counts_of_qubits(
    bits: Bits, qubits: Sequence[int], circuit: QuantumCircuit, weights: Ints | None = None
) -> Counts:
    """Counts from a column for each qubit, or else for each bit, the first declared first."""
    if bits.shape[1] != len(qubits):
        raise InputError(f"a shot has {bits.shape[1]} bits for {len(qubits)} measured qubits")
    stored = last_measurements(circuit)
    columns = [column for column, qubit in enumerate(qubits) if qubit in stored]
    if columns and len(set(qubits)) == len(qubits) and len(columns) in (len(qubits), len(stored)):
        return tally(bits[:, columns], [stored[qubits[column]] for column in columns], weights)
    clbits = Registers(circuit).of_width(len(qubits))
    return tally(bits, clbits[::-1] if is_converted(circuit) else clbits, weights)


def _check_groups(key: str, registers: Registers) -> None:
    groups = [len(group) for group in key.split()]
    sizes = [len(bits) for bits in sorted(registers.named.values(), reverse=True) if bits]
    if len(groups) == len(sizes) > 1 and sum(groups) == sum(sizes) and groups != sizes:
        raise InputError(
            f"the outcome {brief(key)} has groups of {groups} bits, but the circuit has "
            f"{registers}. The first register goes rightmost"
        )


def counts_from_probabilities(probabilities: Mapping[Any, Any], shots: Any) -> dict[Any, int]:
    """The counts that a number of shots gave, from their relative frequencies."""
    total = number(shots)
    if not (total >= 1 and total.is_integer()):
        raise InputError(f"the number of shots must be whole and positive, not {brief(shots)}")
    exact = np.array([number(value) for value in probabilities.values()]) * total
    if not (np.isfinite(exact) & (exact >= 0)).all():
        raise InputError("a probability is negative or no number. Give the unmitigated result")
    counts = exact.round()
    if abs(counts - exact).sum() > 0.05 * total + 1 or abs(counts.sum() - total) > 0.05 * total + 1:
        raise InputError(f"these probabilities are not the frequencies of {total:.0f} shots")
    return dict(zip(probabilities, map(int, counts), strict=True))
