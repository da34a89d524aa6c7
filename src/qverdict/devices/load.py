"""One `Device` from whatever describes it."""

from __future__ import annotations

import difflib
import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from qverdict.devices import ibm
from qverdict.devices.device import Device, DeviceLike
from qverdict.devices.generic import TECHNOLOGIES, generic_device, stand_in, technology_named
from qverdict.errors import InputError
from qverdict.files import (
    brief,
    decode,
    is_file,
    is_path,
    looks_like_json,
    parse_json,
    read_bytes,
    reading,
)

__all__ = [
    "backend_of",
    "device_named_in_file",
    "generic_device",
    "load_calibration",
    "load_device",
]


def load_device(source: DeviceLike | None = None) -> Device:
    """Read a device.

    Args:
        source: An IBM processor's name, a technology's name, a `BackendV2`, a `Target`, backend
            properties, a calibration file, a `Device` or a saved one. `None` gives generic noise.

    Raises:
        InputError: The name is unknown, or the calibration cannot be read.
    """
    if source is None:
        return generic_device()
    if isinstance(source, Device):
        return source
    if isinstance(source, str) and (known := _named(source)):
        return known
    if is_path(source):
        if isinstance(source, str) and not is_file(source) and not Path(source).suffix:
            raise _unknown(source)
        return load_calibration(Path(source))
    with reading("device"):
        return _from_object(source)


def backend_of(primitive: Any) -> Any:
    """The backend that a Sampler or Estimator runs on, or `None`. Aer's gives it no public name."""
    backend = getattr(primitive, "backend", None) or getattr(primitive, "_backend", None)
    backend = backend() if callable(backend) else backend
    return backend if hasattr(backend, "target") else None


def device_named_in_file(name: Any) -> Device | None:
    """The device that a job file names: its snapshot, or else generic noise with a note."""
    if not isinstance(name, str) or not name.strip():
        return None
    return _named(name) or stand_in(name.strip()[:80])


def load_calibration(path: Path, name: str | None = None) -> Device:
    """Read a calibration file. `name` is for a device that the file itself does not name."""
    if path.suffix.lower() == ".toml":
        from qverdict.devices.described import described_device

        return described_device(path)
    with reading(path):
        return _from_file(read_bytes(path), name or path.stem.partition("_calibrations")[0])


@lru_cache(maxsize=32)
def _from_file(data: bytes, name: str) -> Device:
    text = decode(data)
    if looks_like_json(text):
        return _from_document(parse_json(text), name)
    from qverdict.devices.ibm_table import from_table

    return from_table(text, name)


def _from_document(document: Any, name: str) -> Device:
    keys = document if isinstance(document, Mapping) else ()
    if "format_version" in keys and "device" in keys:
        from qverdict.devices.stored import restored

        return restored(document)
    if "qubits" in keys and "gates" in keys:
        return ibm.from_properties(document, name)
    if "qubit_properties" in keys:
        return ibm.from_flat_properties(document, name)
    if "paradigm" in keys:
        from qverdict.devices.braket import from_capabilities

        return from_capabilities(document, name)
    raise InputError(
        "it is not a calibration: IBM's backend properties have 'qubits' and 'gates', and "
        "Braket's device properties have 'paradigm'"
    )


def _from_object(source: Any) -> Device:
    from qiskit.providers import BackendV2
    from qiskit.transpiler import Target

    from qverdict.devices.target import from_backend, from_target

    if isinstance(source, Target):
        return from_target(source, source.description or "the given target")
    if isinstance(source, BackendV2):
        return from_backend(source)
    if (backend := backend_of(source)) is not None:
        return from_backend(backend)
    if isinstance(source, Mapping):
        return _from_document(source, "the given device")
    if type(source).__name__ == "BackendProperties":
        return _from_document(source.to_dict(), "the given device")
    if type(source).__module__.startswith("braket."):
        properties = getattr(source, "properties", source)
        return _from_document(parse_json(properties.json()), getattr(source, "name", "Braket QPU"))
    raise InputError(
        "it must be a name, a BackendV2, a Target, a calibration file or a Device, "
        f"not {type(source).__name__}"
    )


def _named(name: str) -> Device | None:
    if technology := technology_named(name):
        return generic_device(technology)
    city = re.sub(r"^(ibmq?|fake)[-_ ]?(16_)?|v2$", "", name.strip().lower())
    return ibm.snapshot(city) if city in ibm.snapshots() else None


def _unknown(name: str) -> InputError:
    known = [*(f"ibm_{city}" for city in ibm.snapshots()), *TECHNOLOGIES]
    close = difflib.get_close_matches(name[:80].lower(), known, n=1, cutoff=0.75)
    hint = f" Did you mean {close[0]}?" if close else ""
    return InputError(
        f"unknown device {brief(name)}.{hint} Give an IBM processor such as ibm_fez, a "
        f"calibration file, or a technology: {', '.join(TECHNOLOGIES[1:])}"
    )
