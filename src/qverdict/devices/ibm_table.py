"""The calibration table that IBM's platform offers as CSV."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from typing import Any

from qverdict.devices.calibration import ENTANGLERS, SECONDS, Readings, number
from qverdict.devices.device import Device
from qverdict.devices.ibm import Pairs, ibm_device
from qverdict.errors import InputError
from qverdict.files import brief, tables

# Patterns for headings in lower case, without their units, spaces or punctuation.
_HEADINGS = {
    "qubit": "qubit",
    "t1": "t1",
    "t2": "t2",
    "readout_error": "readout(assignment)?error",
    "p0_given_1": "probmeas0prep1",
    "p1_given_0": "probmeas1prep0",
    "readout_time": "readoutlength",
    "gate_time": "singlequbitgatelength",
    "gate_error": ".{0,6}sxerror",
    "time": "gate(length|time)",
    "operational": "operational",
    **{gate: f"{'cnot|cx' if gate == 'cx' else gate}" for gate in ENTANGLERS},
}
_USUAL_UNITS = {"t1": "us", "t2": "us", "readout_time": "ns", "gate_time": "ns", "time": "ns"}
_UNIT = re.compile(r"[(\[ _]([mnpuµμ]?s)[)\]]?$")
_Columns = dict[str, tuple[int, float]]


def from_table(text: str, name: str) -> Device:
    """The device of a table with a row for each qubit. Columns are found by their headings."""
    for rows in tables(text):
        for position, (_, cells) in enumerate(rows[:50]):
            columns = _columns(cells)
            if "t1" in columns and "t2" in columns:
                return _device(rows[position + 1 :], columns, len(cells), name)
    raise InputError(
        "it is not a calibration: neither JSON, nor IBM's table with the columns Qubit, T1 (us) "
        "and T2 (us)"
    )


def _columns(headings: list[str]) -> _Columns:
    """The position of each known column, and the factor that turns its values into seconds."""
    columns: _Columns = {}
    for position, heading in enumerate(headings):
        unit = _UNIT.search(lower := " ".join(heading.lower().split()))
        words = re.sub(r"[^a-z0-9]", "", lower[: unit.start()] if unit else lower)
        for field, pattern in _HEADINGS.items():
            if re.fullmatch(f"({pattern})error" if field in ENTANGLERS else pattern, words):
                if field in columns:
                    raise InputError(f"the column {brief(heading)} appears twice")
                usual = _USUAL_UNITS.get(field, "s")
                columns[field] = position, SECONDS[unit[1] if unit else usual]
    return columns


def _device(rows: list[tuple[int, list[str]]], columns: _Columns, width: int, name: str) -> Device:
    for field in ("qubit", "readout_error" if "p0_given_1" not in columns else "p1_given_0"):
        if field not in columns:
            raise InputError(f"the table has no column for {field.replace('_', ' ')}")
    qubits: dict[int, Readings] = {}
    pairs: dict[str, dict[tuple[int, int], float]] = defaultdict(dict)
    mark = _decimal_mark(rows)
    needed = max(position for field, (position, _) in columns.items() if field != "operational")
    for line, cells in rows:
        label = cells[columns["qubit"][0]] if len(cells) > columns["qubit"][0] else ""
        if not (found := re.fullmatch(r"[qQ]?([0-9]{1,9})([.,]0+)?", label)):
            if sum(map(bool, cells)) == 1 or re.match("qubit|total|median|mean", label.lower()):
                continue
            raise InputError(f"line {line}: {brief(label)} is not a qubit's number")
        if (qubit := int(found[1])) in qubits:
            raise InputError(f"line {line}: qubit {qubit} has a second row")
        if any(cells[width:]) or (len(cells) <= needed and line == rows[-1][0]):
            raise InputError(f"line {line} has {len(cells)} cells under {width} headings")
        readings = qubits[qubit] = {}
        for field, (position, scale) in columns.items():
            cell = cells[position] if position < len(cells) else ""
            if field == "operational":
                readings["dead"] = cell.lower() in ("no", "n", "false", "0")
            elif field == "time" or field in ENTANGLERS:
                pairs[field] |= {on: v * scale for on, v in _pairs(cell, qubit, line, mark).items()}
            elif field != "qubit":
                readings[field] = _value(cell, line, mark) * scale
    return ibm_device(name, qubits, _gates(pairs))


def _gates(pairs: dict[str, dict[tuple[int, int], float]]) -> dict[str, Pairs]:
    times = pairs.pop("time", {})
    gates: dict[str, Pairs] = {}
    for gate, errors in pairs.items():
        gates[gate] = {on: {"error": error} for on, error in errors.items()}
        # A coupler with a duration and no error is one whose calibration failed.
        for on, seconds in times.items() if errors else ():
            if on in errors or on[::-1] not in errors:
                gates[gate].setdefault(on, {"error": None})["time"] = seconds
    return gates


def _pairs(cell: str, qubit: int, line: int, mark: str) -> dict[tuple[int, int], Any]:
    """The values of `neighbour:value;...`, or of the older `control_target:value; ...`."""
    values = {}
    for entry in filter(str.strip, cell.split(";")):
        found = re.fullmatch(r"\s*(?:[a-z]*([0-9]{1,9})_)?([0-9]{1,9})\s*:(.*)", entry)
        if found:
            values[int(found[1] or qubit), int(found[2])] = _value(found[3], line, mark)
        elif re.search(r"[0-9]", entry):
            raise InputError(f"line {line}: {brief(entry)} is not of the form neighbour:value")
    return values


def _decimal_mark(rows: list[tuple[int, list[str]]]) -> str:
    """The table's decimal mark, which its error rates show: they are all below 1."""
    marks = re.findall(r"\b0([.,])[0-9]", " ".join(cell for _, row in rows for cell in row))
    return max(".,", key=marks.count)


def _value(cell: str, line: int, mark: str) -> float:
    text = cell.strip().replace("\N{MINUS SIGN}", "-")
    plain = text.removesuffix("%").strip()
    if re.fullmatch(rf"[1-9][0-9]{{0,2}}([^0-9eE{mark}][0-9]{{3}})+([{mark}][0-9]*)?", plain):
        plain = re.sub(rf"[^0-9{mark}]", "", plain)
    value = number(plain.replace(",", ".")) / (100 if text.endswith("%") else 1)
    if math.isnan(value) and re.search(r"[1-9]", text):
        raise InputError(f"line {line}: {brief(cell)} is not a number")
    return value
