"""The pytest plugin: options, a fixture, a summary, and verdicts in the JUnit XML.

Verdicts travel as each test's `user_properties`, which pytest writes to the XML and xdist carries
from its workers.
"""

from __future__ import annotations

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Generator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import pytest

from qverdict import testing
from qverdict.reports.wording import printable, reservation

if TYPE_CHECKING:
    from qverdict.api.check import CheckResult
    from qverdict.results import Diagnosis

_VERDICT, _FLAG = "qverdict.verdict", "qverdict.flag"


def pytest_addoption(parser: pytest.Parser) -> None:
    strict = "fail runs that are uncertain, too deep, or whose logic was not checked"
    group = parser.getgroup("qverdict")
    group.addoption("--qverdict-strict", action="store_true", help=strict)
    group.addoption(
        "--qverdict-reports", metavar="FOLDER", help="write an HTML report of each diagnosis"
    )
    trace = "note the line of Python that wrote each gate, for findings to point at"
    group.addoption("--qverdict-trace", action="store_true", help=trace)
    parser.addini("qverdict_strict", strict, type="bool", default=False)
    parser.addini("qverdict_trace", trace, type="bool", default=False)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "qverdict(**options): default arguments of assert_no_bug, such as device"
    )
    config.pluginmanager.register(_Summary(), "qverdict-summary")
    if config.getoption("qverdict_trace") or config.getini("qverdict_trace"):
        from qverdict.circuit.tracing import trace

        session = ExitStack()  # Collection too, since modules build circuits as they load.
        session.enter_context(trace())
        config.add_cleanup(session.close)


@pytest.fixture
def assert_no_bug() -> Callable[..., Diagnosis]:
    """`qverdict.testing.assert_no_bug`: fails on a bug, passes on noise, and flags the rest."""
    return testing.assert_no_bug


@pytest.fixture
def assert_meets() -> Callable[..., CheckResult]:
    """`qverdict.testing.assert_meets`: fails unless a circuit meets its intent without noise."""
    return testing.assert_meets


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item: pytest.Item) -> Generator[None, object, object]:
    config = item.config
    defaults: dict[str, Any] = {
        "strict": config.getoption("qverdict_strict") or config.getini("qverdict_strict")
    }
    for marker in reversed(list(item.iter_markers("qverdict"))):
        defaults.update(marker.kwargs)
    with testing.watched(defaults, lambda diagnosis: _record(item, diagnosis)):
        return (yield)


def _record(item: pytest.Item, diagnosis: Diagnosis) -> None:
    properties = item.user_properties
    properties.append((_VERDICT, str(diagnosis.verdict)))
    if diagnosis.verdict != "SOFTWARE_BUG" and (reason := reservation(diagnosis)):
        properties.append((_FLAG, reason))
    properties.append(("qverdict.p_noise", f"{diagnosis.p_noise:.4f}"))
    properties.append(("qverdict.summary", printable(diagnosis.summary)))
    if folder := item.config.getoption("qverdict_reports"):
        # The digest tells apart tests whose names clean up alike, and the calls within a test.
        digest = hashlib.sha256(ascii((item.nodeid, len(properties))).encode()).hexdigest()[:8]
        name = re.sub(r"[^A-Za-z0-9_]+", "-", item.name)[:80].strip("-")
        path = item.config.invocation_params.dir / folder / f"{name}-{digest}.html"
        diagnosis.save(path)
        properties.append(("qverdict.report", str(path)))


class _Summary:
    def __init__(self) -> None:
        self._verdicts: Counter[object] = Counter()
        self._flagged: list[tuple[str, object]] = []

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when != "teardown":  # The last report of a test has the properties of them all.
            return
        for name, value in report.user_properties:
            if name == _VERDICT:
                self._verdicts[value] += 1
            elif name == _FLAG:
                self._flagged.append((report.nodeid, value))

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if not self._verdicts:
            return
        terminalreporter.section("qverdict")
        for test, reason in sorted(self._flagged, key=lambda flag: flag[0]):
            terminalreporter.line(printable(f"FLAGGED {test}: {reason}"), yellow=True)
        totals = sorted(f"{verdict} {count}" for verdict, count in self._verdicts.items())
        terminalreporter.line(f"{', '.join(totals)}; {len(self._flagged)} flagged")
