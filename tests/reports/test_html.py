import html
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace
from html.parser import HTMLParser

import pytest
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister
from qiskit.circuit import Gate

from qverdict.reports import html as reports
from qverdict.results import Failure, Finding, Rule

MARKUP = "<u>\"'</svg><img src=x>{{ 7 * 7 }}"

# Runs in the browser, and leaves what it measures in the page's title.
MEASURE = """<script>
const all = (selector) => [...document.querySelectorAll(selector)];
const box = (element) => element.getBoundingClientRect();
const page = document.documentElement;
document.title = JSON.stringify({
  injected: all("img, u").length,
  text: document.body.innerText,
  overflow: page.scrollWidth - page.clientWidth,
  marked: all(".qv-marked").filter((gate) => box(gate).right < page.clientWidth).length,
  suspects: all("g.qv-suspect text").map((label) => Number(label.textContent)),
  smallest: Math.min(...all("svg text").filter((t) => t.textContent).map((t) => box(t).height)),
});
</script>"""


@pytest.fixture
def marked_up(bug):
    circuit = QuantumCircuit(QuantumRegister(3, MARKUP), ClassicalRegister(3, f"c{MARKUP}"))
    circuit.append(Gate(MARKUP, 1, []), [0])
    circuit.measure(range(3), range(3))
    return replace(
        bug,
        circuit=circuit,
        **dict.fromkeys(("name", "summary", "device_name"), MARKUP),
        notes=(MARKUP,),
        rules=(Rule(MARKUP, 1.0),),
        findings=(Finding(MARKUP, MARKUP, (0,), 0),),
        comparison=replace(bug.comparison, labels=(MARKUP, MARKUP)),
        features={MARKUP: 1.0},
    )


@pytest.fixture
def browse(tmp_path):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("no chromium is on PATH")
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += [f"--user-data-dir={tmp_path / 'profile'}", "--window-size=1100,900", "--dump-dom"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")

    def measure(diagnosis):
        # The notebook's view is the report without the page's ban on scripts.
        page = tmp_path / "page.html"
        body = diagnosis._repr_html_()
        page.write_text(f"<!doctype html><meta charset=utf-8>{body}{MEASURE}", encoding="utf-8")
        command = [chromium, *flags, page.as_uri()]
        dom = subprocess.run(command, capture_output=True, timeout=120, check=True).stdout.decode()
        return json.loads(html.unescape(re.search("<title>(.*?)</title>", dom)[1]))

    return measure


def elements(page):
    found = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(page)
    return found


def test_the_report_has_every_part(bug):
    page = bug.to_html()
    assert bug._repr_html_() in page
    for part in ("A CX is missing.", "noise envelope", "qv-marked", "Error budget", "IF excess"):
        assert part in page.split("</style>")[1]


def test_reports_load_nothing_and_keep_names_as_text(marked_up):
    index = reports.index_page([marked_up, Failure(MARKUP, MARKUP)])
    for page in (marked_up.to_html(), index):
        assert MARKUP in html.unescape(page)
        assert "url(" not in page
        for tag, attributes in elements(page):
            assert tag not in ("script", "img", "link", "u")
            assert not {"src", "href"} & attributes.keys()


def test_unchecked_logic_comes_before_the_verdict(noise):
    body = replace(noise, logic_checked=False).to_html().split("</style>")[1]
    assert body.index("logic was not checked") < body.index("HARDWARE_NOISE")


def test_a_long_index_lists_every_run_and_draws_bugs_first(bug, noise, monkeypatch):
    monkeypatch.setattr(reports, "MAX_DRAWN_RUNS", 1)
    page = reports.index_page([noise, Failure("broken", "no shots"), bug])
    classes = [attributes.get("class") for _, attributes in elements(page)]
    assert classes.count("qv-entry") == 3
    assert classes.count("qv-circuit") == classes.count("qv-gate qv-marked") == 1


def test_a_wide_deep_report_is_legible_in_a_browser(wide_bug, browse):
    seen = browse(wide_bug)
    assert seen["suspects"] == list(wide_bug.findings[0].qubits)
    assert (seen["marked"], seen["overflow"]) == (1, 0)
    assert seen["smallest"] >= 8


def test_markup_in_names_stays_text_in_a_browser(marked_up, browse):
    seen = browse(marked_up)
    assert seen["injected"] == 0
    assert MARKUP in seen["text"]
