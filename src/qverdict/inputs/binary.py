"""QPY, NumPy arrays and compressed payloads, checked before anything is allocated for them."""

from __future__ import annotations

import base64
import faulthandler
import io
import math
import os
import re
import signal
import struct
import warnings
import zlib
from collections.abc import Callable

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit.annotation import Annotation, QPYSerializer

from qverdict.arrays import Array
from qverdict.devices.calibration import MAX_QUBITS
from qverdict.errors import InputError
from qverdict.files import MAX_FILE_BYTES, check_size

# The start of any circuit's header, also one nested in a block or a definition: the type and size
# of its global phase, its qubits and classical bits, then sizes whose high bytes are zero.
_CIRCUIT_HEADER = re.compile(rb"(?:[fi]\0\x08|[pev]\0.)(.{8})\0{5}..[^\0]\0\0..\0{5}", re.DOTALL)


class _Unread(Annotation):  # type: ignore[misc]
    """A box's annotation, which is for compilers and leaves the box's logic as it is."""

    namespace = "qverdict.unread"


class _Annotations(QPYSerializer):  # type: ignore[misc]
    def load_annotation(self, payload: bytes) -> Annotation:
        return _Unread()

    def dump_annotation(self, namespace: str, annotation: Annotation) -> bytes:
        return b""


def inflate(payload: str) -> bytes:
    """The bytes in base64 of zlib, as IBM's job files hold circuits and arrays."""
    stream = zlib.decompressobj()
    try:
        data = stream.decompress(base64.b64decode(payload), MAX_FILE_BYTES + 1)
    except (zlib.error, ValueError) as error:
        raise InputError(f"a compressed entry is damaged ({error})") from error
    check_size(len(data))
    if not stream.eof:
        raise InputError("a compressed entry is cut short")
    return data


def parse_array(data: bytes) -> Array:
    """The numbers in a `.npy` file. Pickled objects are refused."""
    stream = io.BytesIO(data)
    npy = np.lib.format
    try:
        old = npy.read_magic(stream) == (1, 0)
        shape, _, kind = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(stream)
    except Exception as error:  # NumPy lets the errors of Python's tokenizer through.
        raise InputError("an array's header is damaged") from error
    if kind.kind not in "biufc":
        raise InputError(f"an array holds {kind.name} values, where numbers are needed")
    if math.prod(shape) * kind.itemsize > len(data) - stream.tell():
        raise InputError(f"an array of shape {shape} is cut short")
    array: Array = np.load(io.BytesIO(data), allow_pickle=False)
    return array


def parse_qpy(data: bytes) -> QuantumCircuit:
    """The one circuit in a QPY file."""
    if len(data) >= 20 and (count := struct.unpack_from("!Q", data, 10)[0]) != 1:
        raise InputError(f"the QPY data holds {count} circuits. Save the one that ran on its own")
    return parse_qpy_circuits(data)[0]


def parse_qpy_circuits(data: bytes) -> list[QuantumCircuit]:
    """The circuits in a QPY file."""
    from qiskit import qpy

    if len(data) < 20 or not data.startswith(b"QISKIT"):
        raise InputError("the QPY data is cut short or damaged")
    for header in _CIRCUIT_HEADER.finditer(data):
        if max(struct.unpack("!II", header[1])) > MAX_QUBITS:
            raise InputError(f"the QPY data is damaged, or over the limit of {MAX_QUBITS:,} qubits")

    def load() -> list[QuantumCircuit]:
        return list(qpy.load(io.BytesIO(data), annotation_factories={"": _Annotations}))

    try:
        with warnings.catch_warnings(action="ignore"):
            if _is_fatal(load, seconds=10 + len(data) // 2**20):
                raise InputError("it is damaged")
            return load()
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # A panic in Qiskit's Rust reader is no `Exception`.
        reason = " ".join(str(error).split())[:200]
        if "binary parsing error" in reason:
            reason = "it is cut short or damaged"
        raise InputError(f"Qiskit cannot read the QPY data: {reason}") from error


def _is_fatal(action: Callable[[], object], seconds: int) -> bool:
    """Whether an action ends or stalls a copy of this process, where the system can make one.

    Given a damaged length, Qiskit's Rust reader asks for more memory than there is and aborts,
    which Python cannot catch.
    """
    try:
        if child := os.fork():
            return os.waitpid(child, 0)[1] != 0
    except (AttributeError, OSError):
        return False
    try:
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        faulthandler.disable()
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(seconds)
        action()
    finally:
        os._exit(0)
