"""The `qverdict` command. Its modules import the library only once a command runs."""

import atexit
import gc
import io
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import Annotated

import typer

from qverdict import __version__
from qverdict.cli.status import Status
from qverdict.errors import InputError
from qverdict.reports.wording import printable

_COMMANDS = (
    "demo",
    "check",
    "diagnose",
    "predict",
    "probes",
    "train",
    "evaluate",
    "rules",
    "advantage",
)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    if argv is None:
        # The process is ours. Collecting garbage among the libraries' long-lived objects, as they
        # load and again at exit, would take a fifth of a small diagnosis.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        with _stopping_in_order():
            status = _run(list(sys.argv[1:] if argv is None else argv))
        sys.stdout.flush()
    except InputError as error:
        return _complain(str(error), Status.UNUSABLE_INPUT)
    except BrokenPipeError:
        _abandon_output()
        return Status.CLOSED_PIPE.value
    except OSError as error:
        if error.filename is None:
            _abandon_output()
        cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        return _complain(cause, Status.UNUSABLE_INPUT)
    except _Terminated:
        return _complain("terminated", Status.TERMINATED)
    except (KeyboardInterrupt, typer.Abort):
        return _complain("interrupted", Status.INTERRUPTED)
    except SystemExit:
        raise
    except BaseException:  # A panic in Qiskit's Rust core is not an Exception.
        import traceback

        for line in traceback.format_exc().splitlines():
            typer.echo(printable(line), err=True)
        return _complain("internal error; please report the text above", Status.INTERNAL_ERROR)
    return status


class _Terminated(KeyboardInterrupt):
    """SIGTERM, as a job scheduler or `timeout` sends it."""


@contextmanager
def _stopping_in_order() -> Iterator[None]:
    """Treat SIGTERM as Ctrl-C, so that finished work is written and workers are stopped."""

    def stop(number: int, frame: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)  # A second one ends the process at once.
        raise _Terminated

    unclaimed = signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
    with ExitStack() as stack:
        if unclaimed and threading.current_thread() is threading.main_thread():
            stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, stop))
        yield


def _run(arguments: list[str]) -> int:
    # Rich's help pages alone would take longer to import than the rest of `--help`.
    app = typer.Typer(rich_markup_mode=None, add_completion=False, no_args_is_help=True)
    app.callback()(_top)
    wanted = arguments[:1] if arguments and arguments[0] in _COMMANDS else _COMMANDS
    for name in wanted:
        import_module(f"qverdict.cli.{name}").register(app)
    # Typer's own main() exits with 1 on a closed pipe, which here would report a bug.
    command = typer.main.get_command(app)
    try:
        with command.make_context(
            "qverdict", arguments, help_option_names=["-h", "--help"], max_content_width=100
        ) as context:
            command.invoke(context)
    except typer.Exit as stop:
        return int(stop.exit_code)
    except typer.TyperException as error:
        error.show()  # type: ignore[attr-defined]
        return Status.UNUSABLE_INPUT.value
    return 0


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"qverdict {__version__}")
        raise typer.Exit


def _top(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Is a wrong-looking quantum result a software bug or hardware noise?

    Start with `qverdict demo`.
    """


def _complain(message: str, status: Status) -> int:
    lines = map(printable, message.split("\n"))
    typer.echo("qverdict: " + "\n  ".join(lines), err=True)
    return status.value


def _abandon_output() -> None:
    """Drop output that cannot be written, or Python would fail on it again as it exits."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
