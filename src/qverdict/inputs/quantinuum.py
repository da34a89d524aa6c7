"""Quantinuum's published results: programs under `qasm`, and their shots under `raw_data`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from qverdict.devices.load import device_named_in_file
from qverdict.errors import InputError
from qverdict.inputs.counts import load_counts
from qverdict.inputs.model import Run
from qverdict.inputs.parameters import require_bound
from qverdict.inputs.parts import gather
from qverdict.inputs.qasm import parse_qasm


def read_experiments(document: Mapping[str, Any], name: str) -> list[Run]:
    """A run for each program. The machine is named in the file's name, if anywhere."""
    machine = re.search(r"H[12]-[0-9]|REIMEI|Helios", f"{document.get('machine')} {name}", re.I)
    device = device_named_in_file(f"Quantinuum {machine[0]}" if machine else "Quantinuum")
    # The two mappings punctuate their keys differently.
    shots = {_words(key): value for key, value in document["raw_data"].items()}

    def read(key: str, program: str) -> Iterator[Run]:
        if _words(key) not in shots:
            raise InputError("raw_data has no shots for this program")
        circuit = require_bound(parse_qasm(program))
        yield Run(
            circuit, load_counts(shots[_words(key)], circuit), device=device, name=f"{name} {key}"
        )

    programs = document["qasm"].items()
    return gather((f"{name} {key}", partial(read, key, program)) for key, program in programs)


def _words(key: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[\w.-]+", key))
