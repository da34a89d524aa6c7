"""Reading a study file into its cells, and refusing a bad one before any work starts."""

import hashlib
import math
import os
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from qverdict.advantage.analysis.matching import CYCLE_SECONDS, SLACK
from qverdict.advantage.analysis.series import Setting
from qverdict.advantage.learners.accuracy import MOST_TRIALS
from qverdict.advantage.learners.catalog import find_learner
from qverdict.advantage.study.cells import CoherentCell, CurveCell
from qverdict.advantage.task import Preparation, whole_number
from qverdict.errors import InputError
from qverdict.files import brief, decode, is_file, read_bytes, reading

FORMAT_VERSION = 1
BUILT_IN = ("quick", "paper", "shipped")
_MOST_VALUES = 200
_MOST_CELLS = 50_000
_NOISE_KEYS = ("channels", "strengths")
_TOP_KEYS = ("format_version", "seed", *_NOISE_KEYS, "learners", "coherent")
_LEARNER_KEYS = ("name", "qubits", "trials", "k", "offsets", "weight", "shadows", "fit_from")
_COHERENT_KEYS = ("devices", "qubits", "weights", "routing", "slack", "cycle_seconds")

Table = Mapping[str, Any]


@dataclass(frozen=True)
class Study:
    """A checked grid.

    Attributes:
        curves: The measure-first cells.
        coherent: The coherent cells.
        fit_from: The smallest size that each setting's fit uses.
        slack: How far below the coherent accuracy still counts as a match.
        cycle_seconds: The time that one copy takes to measure.
    """

    curves: tuple[CurveCell, ...]
    coherent: tuple[CoherentCell, ...]
    fit_from: Mapping[Setting, int]
    slack: float
    cycle_seconds: float


def load_study(source: str | os.PathLike[str]) -> Study:
    """The study in a TOML file, or the built-in one named `quick`, `paper` or `shipped`.

    Raises:
        InputError: The file cannot be read, or holds an unknown key or an unusable value.
    """
    path = Path(source).expanduser()
    if str(source) in BUILT_IN and not path.is_file():
        path = built_in(str(source))
    with reading(path):
        return _study(tomllib.loads(decode(read_bytes(path))), path.parent)


def built_in(name: str) -> Path:
    """The file of a study that ships with the package."""
    return Path(__file__).with_name(f"{name}.toml")


def _study(top: Table, folder: Path) -> Study:
    _check_keys(top, _TOP_KEYS)
    if top.get("format_version", FORMAT_VERSION) != FORMAT_VERSION:
        raise InputError(f"format_version must be {FORMAT_VERSION}")
    seed = whole_number("seed", top.get("seed", 0), 0, 2**63)
    curves: dict[tuple[Setting, int], CurveCell] = {}
    fit_from: dict[Setting, int] = {}
    for number, block in enumerate(_values(top, "learners"), 1):
        with reading(f"[[learners]] block {number}"):
            _check_keys(block, _LEARNER_KEYS + _NOISE_KEYS)
            smallest = whole_number("fit_from", block.get("fit_from", 2), 2, 24)
            for cell in _curves({**top, **block}, seed):
                if curves.setdefault((cell.setting, cell.qubits), cell) is not cell:
                    raise InputError(f"{cell.label} is listed twice with the same noise and weight")
                fit_from[cell.setting] = max(smallest, fit_from.get(cell.setting, 2))
                _check_count(len(curves))
    with reading("[coherent]"):
        block = top.get("coherent", {})
        _check_keys(block, _COHERENT_KEYS)
        noises = tuple(sorted({(setting.channel, setting.strength) for setting in fit_from}))
        coherent = tuple(_coherent(block, noises, seed, folder)) if block else ()
        slack = _number("slack", block.get("slack", SLACK), 0, 0.5)
        cycle = _number("cycle_seconds", block.get("cycle_seconds", CYCLE_SECONDS), 1e-15, 1e6)
    return Study(tuple(curves.values()), coherent, fit_from, slack, cycle)


def _curves(block: Table, seed: int) -> Iterator[CurveCell]:
    learner, sizes = find_learner(block["name"]), _values(block, "qubits")
    if learner.exact:
        raise InputError(
            f"{learner.name} needs no fit: its cost is exact, and a study with [coherent] shows it"
        )
    trials = _values(block, "trials", 48)
    if len(trials) not in (1, len(sizes)):
        raise InputError(f"there are {len(sizes)} sizes in qubits, but {len(trials)} in trials")
    if ("k" in block) == ("offsets" in block):
        raise InputError("give the grid of copies as either k or offsets")
    axis = "k" if "k" in block else "offsets"
    grid = [_number(axis, value, 0 if axis == "k" else -62, 62) for value in _values(block, axis)]
    weight = _weight(block.get("weight", "half"))
    for channel, strength in product(*(_values(block, key) for key in _NOISE_KEYS)):
        noise = Preparation(channel, _number("a strength", strength, 0, 1))
        setting = Setting(learner.name, channel, noise.strength, weight, block.get("shadows"))
        for qubits, count in zip(sizes, trials * len(sizes), strict=False):
            whole_number(f"qubits for {learner.name}", qubits, 2, learner.most_qubits)
            # A bootstrap needs two trials to see any spread.
            whole_number("trials", count, 2, MOST_TRIALS)
            powers = [qubits * x if axis == "k" else setting.law(qubits) + x for x in grid]
            copies = sorted({max(math.floor(2 ** min(power, 62) + 1e-6), 1) for power in powers})
            cell = CurveCell(setting, qubits, tuple(copies), count, seed)
            learner.check(cell.problem, cell.copies)
            yield cell


def _coherent(
    block: Table, noises: tuple[tuple[str, float], ...], seed: int, folder: Path
) -> Iterator[CoherentCell]:
    from qverdict.advantage.coherent.archetypes import resolve_device
    from qverdict.advantage.coherent.protocol import MAX_QUBITS, ROUTINGS, plan_protocol

    sizes = sorted({whole_number("qubits", n, 2, MAX_QUBITS) for n in _values(block, "qubits")})
    weights = sorted({_weight(weight) for weight in _values(block, "weights", "full")})
    devices, routing = _values(block, "devices"), block.get("routing", "tree")
    if routing not in ROUTINGS:
        raise InputError(f"routing must be one of {', '.join(ROUTINGS)}, not {brief(routing)}")
    _check_count(len(sizes) * len(weights) * len(devices))
    for device in dict.fromkeys(map(str, devices)):
        content = ""
        if is_file(folder / device):
            device = str((folder / device).resolve())
            content = hashlib.sha256(read_bytes(device)).hexdigest()
        # The lightest concept is quick to plan, and fails if the device is too small.
        plan_protocol(resolve_device(device, sizes[-1]), sizes[-1], 1, "tree", None)
        for weight, qubits in product(weights, sizes):
            yield CoherentCell(device, content, routing, qubits, weight, noises, seed)


def _check_keys(table: object, known: Sequence[str]) -> None:
    if not isinstance(table, dict):
        raise InputError(f"a table is needed, not {brief(table)}")
    if unknown := [key for key in table if key not in known]:
        raise InputError(f"the key {brief(unknown[0])} is unknown; use {', '.join(known)}")


def _check_count(cells: int) -> None:
    if cells > _MOST_CELLS:
        raise InputError(f"the grid has over {_MOST_CELLS:,} cells")


def _values(table: Table, key: str, default: object = None) -> list[Any]:
    """A list, which one value may stand for."""
    value = table[key] if default is None else table.get(key, default)
    values = value if isinstance(value, list) else [value]
    if not 1 <= len(values) <= _MOST_VALUES:
        raise InputError(f"{key} must have from 1 to {_MOST_VALUES} values, not {len(values)}")
    return values


def _number(name: str, value: object, lowest: float, highest: float) -> float:
    if (
        isinstance(value, int | float)
        and not isinstance(value, bool)
        and lowest <= value <= highest
    ):
        return float(value)
    raise InputError(f"{name} must be a number from {lowest:g} to {highest:g}, not {brief(value)}")


def _weight(value: object) -> str:
    if value not in ("full", "half"):
        raise InputError(f"a weight must be 'full' or 'half', not {brief(value)}")
    return str(value)
