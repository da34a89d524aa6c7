"""Noting the line of Python that adds each instruction to a circuit."""

from __future__ import annotations

import inspect
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial, wraps
from typing import Any

from qiskit import QuantumCircuit

from qverdict.circuit.source import Line, note_lines, source_lines

_LIBRARIES = ("qiskit", "qiskit_aer", "qiskit_ibm_runtime", "qverdict")
_Call = Callable[..., Any]

_lock = threading.Lock()
_open_traces = 0
_originals: dict[str, _Call] = {}


@contextmanager
def trace() -> Iterator[None]:
    """Give findings their `source`, for Qiskit circuits that are built inside this block.

    `QuantumCircuit`'s public methods are wrapped until the block ends, in every thread. The lines
    stay with a circuit and its copies afterwards, for as long as it is only bound or added to.
    """
    global _open_traces
    with _lock:
        if not _open_traces:
            for name, method in list(vars(QuantumCircuit).items()):
                if inspect.isfunction(method) and (note := _noting(name, method)):
                    _originals[name] = method
                    setattr(QuantumCircuit, name, _wrapped(method, note))
        _open_traces += 1
    try:
        yield
    finally:
        with _lock:
            _open_traces -= 1
            while _originals and not _open_traces:
                setattr(QuantumCircuit, *_originals.popitem())


def _noting(name: str, method: _Call) -> _Call | None:
    """How to call a method so that its instructions get their lines, if it makes any."""
    if name == "compose":
        return _compose
    if name in ("inverse", "reverse_ops", "reverse_bits"):
        return partial(_rebuild, 1 if name == "reverse_bits" else -1)
    adds = "InstructionSet" in str(method.__annotations__.get("return")) or name in (
        *("measure_all", "measure_active", "initialize", "unitary", "mcx", "mcrx", "mcry", "mcrz"),
        *("if_test", "if_else", "for_loop", "while_loop", "switch", "box"),
    )
    return _add if adds and not name.startswith("_") else None


def _wrapped(method: _Call, note: _Call) -> _Call:
    @wraps(method)
    def traced(circuit: QuantumCircuit, /, *args: Any, **options: Any) -> Any:
        caller = sys._getframe(1)
        if caller.f_code.co_name in ("__and__", "__iand__") and caller.f_back:
            caller = caller.f_back
        if str(caller.f_globals.get("__name__")).partition(".")[0] in _LIBRARIES:
            return method(circuit, *args, **options)
        return note(method, (caller.f_code.co_filename, caller.f_lineno), circuit, args, options)

    return traced


def _add(method: _Call, line: Line, circuit: QuantumCircuit, args: Any, options: Any) -> Any:
    before = len(circuit.data)
    result = method(circuit, *args, **options)
    if isinstance(result, AbstractContextManager):
        return _block(result, line, circuit)
    _note_added(result if isinstance(result, QuantumCircuit) else circuit, before, line)
    return result


@contextmanager
def _block(block: Any, line: Line, circuit: QuantumCircuit) -> Iterator[Any]:
    """A `with` block of control flow, which becomes one instruction as it ends."""
    before = len(circuit.data)
    with block as entered:
        yield entered
    _note_added(circuit, before, line)


def _note_added(circuit: QuantumCircuit, before: int, line: Line) -> None:
    if (added := len(circuit.data) - before) > 0:
        note_lines(circuit, [line] * added)


def _compose(method: _Call, line: Line, circuit: QuantumCircuit, args: Any, options: Any) -> Any:
    given = inspect.signature(method).bind(circuit, *args, **options).arguments
    before, front = len(circuit.data), given.get("front")
    own = (source_lines(circuit) or [None] * before) if front else []
    theirs = source_lines(given["other"]) or []
    result = method(circuit, *args, **options)
    whole = circuit if result is None else result
    if (added := len(whole.data) - before) > 0:
        if given.get("wrap") or len(theirs) != added:
            theirs = [None] * added
        note_lines(whole, [*(each or line for each in theirs), *own])
    return result


def _rebuild(
    step: int, method: _Call, line: Line, circuit: QuantumCircuit, args: Any, options: Any
) -> Any:
    result = method(circuit, *args, **options)
    if len(result.data) == len(circuit.data):
        lines = source_lines(circuit) or [None] * len(circuit.data)
        note_lines(result, [each or line for each in lines[::step]])
    return result
