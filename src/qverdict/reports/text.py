"""A diagnosis or a prediction as text."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, TypeAlias

from qverdict.reports import edits, wording
from qverdict.reports.suggestions import suggest
from qverdict.reports.wording import number, printable
from qverdict.strings import align as align

if TYPE_CHECKING:
    from qverdict.api.check import CheckResult
    from qverdict.api.predict import Prediction
    from qverdict.results import Comparison, Diagnosis, ErrorBudget

# Takes text and its role, which is a verdict, `heading`, `faint`, `+` or `-`, and may add colour.
Paint: TypeAlias = Callable[[str, str], str]

_ROWS = 6


def unpainted(text: str, role: str) -> str:
    """The `Paint` of plain text."""
    return text


def describe(
    diagnosis: Diagnosis, *, width: int = 100, paint: Paint = unpainted, brief: bool = False
) -> str:
    """The verdict and its reasons, in paragraphs. `brief` leaves out numbers, rules and notes."""
    details = [
        _section("Output", _comparison(diagnosis.intended_output or diagnosis.comparison), paint),
        _section("Expected errors per shot", _budget(diagnosis.budget, width), paint),
        _section("Rules that fired", _rules(diagnosis, width), paint),
        _section("Notes", (wrap(note, width, "  - ") for note in diagnosis.notes), paint),
    ]
    blocks = [
        _caveat(diagnosis, width),
        _headline(diagnosis, width, paint),
        _section("Findings", _findings(diagnosis, width, paint), paint),
        *([] if brief else details),
        _mitigation(diagnosis, width, paint),
    ]
    return "\n\n".join(block for block in blocks if block)


def describe_check(result: CheckResult, *, width: int = 100, paint: Paint = unpainted) -> str:
    """The outcome of a check without counts, and its findings."""
    status = paint(result.status.upper(), wording.STATUS_TONES[result.status])
    title = f"{status}  {printable(result.name)}".rstrip()
    blocks = [
        f"{title}\n{wrap(result.summary, width)}",
        _section("Findings", _findings(result, width, paint), paint),
        _section("Output without noise", _comparison(result.intended_output), paint),
    ]
    return "\n\n".join(block for block in blocks if block)


def describe_prediction(
    prediction: Prediction, *, width: int = 100, paint: Paint = unpainted
) -> str:
    """What a circuit is expected to give on a device."""
    headline = paint(f"Expected fidelity {number(prediction.fidelity)}", "heading")
    source = printable(f"{prediction.device_name}, {prediction.route} prediction")
    rows = [
        (outcome, number(chance), number(prediction.ideal.get(outcome, 0.0)))
        for outcome, chance in wording.top_outcomes(prediction.probabilities, 10)
    ]
    table = align([("outcome", "predicted", "ideal"), *rows]) if rows else []
    blocks = [
        f"{headline}  {paint(source, 'faint')}",
        _section("Likeliest outcomes", (f"  {line}" for line in table), paint),
        _section("Expected errors per shot", _budget(prediction.budget, width), paint),
    ]
    return "\n\n".join(block for block in blocks if block)


def wrap(text: str, width: int, lead: str = "") -> str:
    return textwrap.fill(
        printable(text),
        width,
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_long_words=False,
        break_on_hyphens=False,
    )


def _section(title: str, lines: Iterator[str], paint: Paint) -> str:
    body = "\n".join(lines)
    return body and f"{paint(title, 'heading')}\n{body}"


def _caveat(diagnosis: Diagnosis, width: int) -> str:
    if not (warning := wording.unchecked_logic(diagnosis)):
        return ""
    opening, advice = warning.split(". ", 1)
    lines = [f"{opening}.", wrap(advice, width)]
    if top := wording.top_outcomes(diagnosis.ideal_outcomes, 4):
        listed = ", ".join(f"{outcome} ({chance:.1%})" for outcome, chance in top)
        lines.append(wrap(f"Its likeliest outcomes without noise: {listed}", width))
    return "\n".join(lines)


def _headline(diagnosis: Diagnosis, width: int, paint: Paint) -> str:
    verdict = paint(diagnosis.verdict, diagnosis.verdict)
    facts = ", ".join([f"P(noise) {wording.noise_chance(diagnosis)}", *wording.facts(diagnosis)])
    title = f"{verdict}  {printable(diagnosis.name)}".rstrip()
    return "\n".join([title, wrap(diagnosis.summary, width), paint(wrap(facts, width), "faint")])


def _findings(result: Diagnosis | CheckResult, width: int, paint: Paint) -> Iterator[str]:
    diffs = edits.diffs(result)
    for rank, finding in enumerate(result.findings, 1):
        where = f" ({place})" if (place := wording.place(finding)) else ""
        message = wording.finding_text(result, finding)
        yield wrap(f"{finding.kind}{where}: {message}", width, f"  {rank}. ")
        if finding.source and (code := edits.code(result, finding)):
            yield f"     {paint(f'{finding.source[1]} |', 'faint')} {printable(code)}"
        if rank in diffs:
            yield from _diff(diffs[rank], " " * 5, width, paint)
    if 0 in diffs:
        yield from _diff(diffs[0], "  ", width, paint)


def _diff(diff: edits.Diff, indent: str, width: int, paint: Paint) -> Iterator[str]:
    yield f"{indent}{diff.title}:"
    texts = [
        printable(f"{sign} {wording.shorten(text, width - 30)}") for sign, text, _ in diff.lines
    ]
    for text, (sign, _, place) in zip(texts, diff.lines, strict=True):
        gap = " " * (max(map(len, texts)) + 3 - len(text))
        where = place and gap + paint(printable(place), "faint")
        yield f"{indent}  {paint(text, sign.strip() or 'faint')}{where}"


def _comparison(comparison: Comparison | None) -> Iterator[str]:
    if comparison is None or not comparison.labels:
        return
    series = wording.series(comparison)
    rows = [(comparison.quantity, *series.values(), "noise envelope" * bool(comparison.low), "")]
    for row in wording.compared_rows(comparison)[:_ROWS]:
        values = (number(getattr(row, name)) for name in series)
        envelope = f"{number(row.low)} to {number(row.high)}" if comparison.low else ""
        mark = "outside" if row.outside else ""
        rows.append((wording.shorten(row.label, 40), *values, envelope, mark))
    yield from (f"  {line}" for line in align(rows))


def _budget(budget: ErrorBudget | None, width: int) -> Iterator[str]:
    if budget is None:
        return
    parts = (f"{name} {number(errors)}" for name, errors in wording.error_sources(budget).items())
    yield wrap(f"{number(budget.total)} in all: {', '.join(parts)}", width, "  ")
    if worst := budget.worst_qubits[:3]:
        listed = ", ".join(f"{qubit} ({number(errors)})" for qubit, errors in worst)
        yield wrap(f"worst qubits: {listed}", width, "  ")


def _rules(diagnosis: Diagnosis, width: int) -> Iterator[str]:
    rules = () if wording.is_mismatch(diagnosis) else diagnosis.rules[:3]
    return (wrap(rule.text, width, f"  {rule.weight:4.0%}  ") for rule in rules)


def _mitigation(diagnosis: Diagnosis, width: int, paint: Paint) -> str:
    if reason := wording.reservation(diagnosis):
        return f"{paint('Not safe to mitigate', 'heading')}: {reason}."
    advice = (wrap(str(each), width, "  - ") for each in suggest(diagnosis))
    return "\n".join([paint("Safe to mitigate", "heading"), *advice])
