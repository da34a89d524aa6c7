"""The part of a circuit that fits on a page: all of it, or a window round the suspect gate."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache
from itertools import accumulate
from math import isfinite, pi
from typing import TYPE_CHECKING, Any

from qverdict.circuit.source import instruction_name
from qverdict.reports.wording import shorten

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

    from qverdict.results import Finding

MAX_WIRES = 12
MAX_COLUMNS = 22
# Instructions this far from the suspect one are not looked at, so huge circuits draw as quickly.
_REACH = 5000

# For gates that are drawn as symbols, the symbol on each qubit.
_SYMBOLS = {
    "cx": ("dot", "plus"),
    "ccx": ("dot", "dot", "plus"),
    "cz": ("dot", "dot"),
    "ccz": ("dot", "dot", "dot"),
    "swap": ("cross", "cross"),
    "cswap": ("dot", "cross", "cross"),
    "measure": ("meter",),
}
_CONTROLLED = frozenset({"cp", "cu1", "crx", "cry", "crz", "ch", "cy", "cs", "csdg", "csx", "cu"})


@dataclass(frozen=True)
class DrawnGate:
    """One instruction in a drawing.

    Attributes:
        index: Its index in the circuit's `data`.
        column: Its column, from 0.
        symbols: By row: `dot`, `plus`, `cross`, `meter` or `box`.
        label: The text in a box.
        detail: Smaller text: angles, or the bit that a measurement writes.
        title: The whole instruction in words.
        elsewhere: Its qubits that are not drawn.
        findings: The numbers of the findings that point at it.
    """

    index: int
    column: int
    symbols: Mapping[int, str]
    label: str
    detail: str
    title: str
    elsewhere: tuple[int, ...]
    findings: tuple[int, ...]

    @property
    def width(self) -> int:
        """The pixels that it needs, with its margins."""
        return max(32, 8 * len(self.label) + 16, 6 * len(self.detail) + 14)


@dataclass(frozen=True)
class CircuitView:
    """A drawing of a circuit.

    Attributes:
        qubits: The qubit on each row.
        names: Its name, such as `q[3]`.
        suspect_qubits: The qubits that a finding blames.
        gates: The instructions that are drawn.
        edges: The left edge of each column, then the right edge of the last, in pixels.
        cut_before: Earlier instructions on these qubits are left out.
        cut_after: Later ones are.
        active_qubits: How many qubits the circuit uses.
        instructions: How many instructions it has.
        marked_elsewhere: How many of those that findings point at are not drawn.
    """

    qubits: tuple[int, ...]
    names: tuple[str, ...]
    suspect_qubits: frozenset[int]
    gates: tuple[DrawnGate, ...]
    edges: tuple[int, ...]
    cut_before: bool
    cut_after: bool
    active_qubits: int
    instructions: int
    marked_elsewhere: int


Wiring = Mapping[int, tuple[int, ...]]


def wiring(circuit: QuantumCircuit) -> Wiring:
    """The qubits of each instruction, by its index, without barriers, delays and idle resets."""
    index_of = {qubit: index for index, qubit in enumerate(circuit.qubits)}
    wires = {}
    used: set[int] = set()
    for index, item in enumerate(circuit.data):
        qubits = tuple([index_of[qubit] for qubit in item.qubits])
        idle = item.name == "reset" and used.isdisjoint(qubits)
        if qubits and not idle and item.name not in ("barrier", "delay"):
            wires[index] = qubits
            used.update(qubits)
    return wires


def view_circuit(
    circuit: QuantumCircuit, wires: Wiring, suspects: Mapping[int, Finding]
) -> CircuitView | None:
    """Lay out the circuit, centred on the first finding that has a place."""
    if not wires:
        return None
    pointed: dict[int, list[int]] = defaultdict(list)
    for rank, finding in suspects.items():
        for index in finding.instructions:
            if 0 <= index < len(circuit.data):
                pointed[index].append(rank)
    active = {qubit for qubits in wires.values() for qubit in qubits}
    blamed = [q for each in suspects.values() for q in each.qubits if 0 <= q < circuit.num_qubits]
    for index in pointed.keys() - wires.keys():  # A finding may point at a barrier.
        on = tuple(circuit.find_bit(qubit).index for qubit in circuit.data[index].qubits)
        wires = {**wires, index: on}
    focus = next(iter(pointed), 0)
    near = [index for index in sorted(wires) if abs(index - focus) <= _REACH]
    first = [*(wires[focus][:3] if pointed else ()), *blamed]
    qubits = _choose_wires(first, active, [wires[i] for i in near], near, focus)
    row_of = {qubit: row for row, qubit in enumerate(qubits)}
    spans = {
        index: _span(wires[index], row_of)
        for index in near
        if not row_of.keys().isdisjoint(wires[index])
    }

    columns = _pack(spans, spans, MAX_COLUMNS)
    # The start of the circuit will do, if it shows the suspect and some of what follows.
    centred = len(columns) < len(spans) and columns.get(focus, MAX_COLUMNS) > MAX_COLUMNS - 5
    if centred:
        earlier = _pack([i for i in reversed(spans) if i < focus], spans, MAX_COLUMNS // 2)
        width = max(earlier.values(), default=-1) + 1
        later = _pack([i for i in spans if i >= focus], spans, MAX_COLUMNS - width)
        columns = {index: width - 1 - column for index, column in earlier.items()}
        columns |= {index: width + column for index, column in later.items()}
    gates = tuple(
        replace(
            _draw(circuit, index, wires[index], row_of),
            column=column,
            findings=tuple(pointed.get(index, ())),
        )
        for index, column in sorted(columns.items())
    )
    hidden = [i for i, on in wires.items() if i not in columns and not row_of.keys().isdisjoint(on)]
    return CircuitView(
        qubits=qubits,
        names=tuple(_bit_name(circuit, circuit.qubits[qubit]) for qubit in qubits),
        suspect_qubits=frozenset(blamed),
        gates=gates,
        edges=_edges(gates),
        cut_before=focus > _REACH or (centred and any(index < focus for index in hidden)),
        cut_after=any(index > focus or not centred for index in hidden if index >= near[0]),
        active_qubits=len(active),
        instructions=len(circuit.data),
        marked_elsewhere=len(pointed.keys() - columns.keys()),
    )


def _choose_wires(
    first: list[int], active: set[int], wires: list[tuple[int, ...]], at: list[int], focus: int
) -> tuple[int, ...]:
    """The given qubits, then those that they interact with nearest to the focus."""
    if len(active | set(first)) <= MAX_WIRES:
        return tuple(sorted(active | set(first)))
    ordered = sorted(zip(at, wires, strict=True), key=lambda pair: abs(pair[0] - focus))
    links = [on for _, on in ordered if len(on) > 1]
    chosen = dict.fromkeys(first or (links[0] if links else ()))
    while len(chosen) < MAX_WIRES:
        grown = chosen | {q: None for on in links if not chosen.keys().isdisjoint(on) for q in on}
        if len(grown) == len(chosen):
            centre = next(iter(chosen), 0)
            grown[min(active - chosen.keys(), key=lambda q: (abs(q - centre), q))] = None
        chosen = grown
    return tuple(sorted(list(chosen)[:MAX_WIRES]))


def _span(qubits: tuple[int, ...], row_of: Mapping[int, int]) -> range:
    rows = [row_of[qubit] for qubit in qubits if qubit in row_of]
    return range(min(rows), max(rows) + 1)


def _pack(order: Iterable[int], spans: Mapping[int, range], limit: int) -> dict[int, int]:
    """Each instruction's earliest free column, for those within `limit` columns."""
    free = [0] * MAX_WIRES
    columns = {}
    for index in order:
        span = spans[index]
        column = max(free[span.start : span.stop])
        free[span.start : span.stop] = [column + 1] * len(span)
        if column < limit:
            columns[index] = column
    return columns


def _draw(
    circuit: QuantumCircuit, index: int, qubits: tuple[int, ...], row_of: Mapping[int, int]
) -> DrawnGate:
    item = circuit.data[index]
    label, symbols = item.name, _SYMBOLS.get(item.name, ())
    if label in _CONTROLLED and len(qubits) == 2:
        label, symbols = label[1:], ("dot", "box")
    else:
        label = instruction_name(circuit, index)
    if len(symbols) != len(qubits):
        symbols = ("box",) * len(qubits)
    angles = [_angle(param) for param in item.params[:4] if isinstance(param, int | float)]
    detail = ",".join(angles)
    if item.name == "measure" and item.clbits:
        detail = _bit_name(circuit, item.clbits[0])
    return DrawnGate(
        index=index,
        column=0,
        symbols={row_of[q]: s for q, s in zip(qubits, symbols, strict=True) if q in row_of},
        label=shorten(label, 12) if "box" in symbols else "",
        detail=shorten(detail, 15),
        title=f"instruction {index}: {shorten(instruction_text(circuit, index), 120)}",
        elsewhere=tuple(qubit for qubit in qubits if qubit not in row_of),
        findings=(),
    )


def instruction_text(circuit: QuantumCircuit, index: int) -> str:
    """An instruction much as OpenQASM writes it, under its author's name for it."""
    item = circuit.data[index]
    text = instruction_name(circuit, index)
    if angles := [_angle(each, 6) for each in item.params if isinstance(each, int | float)]:
        text += f"({', '.join(angles)})".replace("π", "pi")
    text += " " + ", ".join(_bit_name(circuit, qubit) for qubit in item.qubits)
    if item.clbits:
        arrow = "->" if item.name == "measure" else "with"
        text += f" {arrow} {', '.join(_bit_name(circuit, clbit) for clbit in item.clbits)}"
    return text


def _edges(gates: Iterable[DrawnGate]) -> tuple[int, ...]:
    widths: dict[int, int] = defaultdict(int)
    for gate in gates:
        widths[gate.column] = max(widths[gate.column], gate.width)
    return tuple(accumulate((widths[column] for column in range(len(widths))), initial=0))


@lru_cache(maxsize=1024)
def _angle(value: float, digits: int = 3) -> str:
    turns = Fraction(value / pi if isfinite(value) else 0).limit_denominator(64)
    if not turns or abs(turns * pi - value) > 1e-9:
        return f"{value:.{digits}g}"
    times = {1: "", -1: "-"}.get(turns.numerator, str(turns.numerator))
    return f"{times}π" + (f"/{turns.denominator}" if turns.denominator > 1 else "")


def _bit_name(circuit: QuantumCircuit, bit: Any) -> str:
    location = circuit.find_bit(bit)
    if "converted_from" in circuit.metadata and bit in circuit.qubits:
        with suppress(LookupError):
            return str(circuit.metadata["qubits"][location.index])
    if not location.registers:
        return str(location.index)
    register, index = location.registers[0]
    return f"{register.name}[{index}]"
