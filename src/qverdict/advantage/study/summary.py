"""A study's main results as a Markdown page."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from qverdict.advantage.analysis import Estimate, acquisition_seconds
from qverdict.advantage.analysis.series import Setting
from qverdict.advantage.study.results import Results
from qverdict.advantage.text import duration_text

_ACCURACY = 0.79
_SIZES = (20, 30, 40)
_WORDS = {
    "no_fit": "no fit",
    "untrusted_extrapolation": "untrusted",
    "random_baseline": "guessing matches",
}
_BOUNDS = {"left_censored": "at most", "right_censored": "at least"}


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A table in which every cell stays text."""
    escapes = str.maketrans({mark: "\\" + mark for mark in "\\|<>[]`*"} | {"\n": " "})
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(
        "| " + " | ".join(str(cell).translate(escapes) for cell in line) + " |" for line in lines
    )


def setting_text(setting: Setting) -> str:
    """A learner's name, with whatever sets its curves apart from others under the same noise."""
    shadows = f", {setting.shadows} shadows" if setting.shadows else ""
    return f"{setting.learner} ({setting.weight} weight{shadows})"


def summary_text(results: Results) -> str:
    """The cost of one fixed accuracy for every series, and of matching each device."""
    parts = [
        "# Learning advantage study",
        "All figures come from simulation. Costs are log2 of the copies, with 68% bands. Those "
        "marked ~ are extrapolated past the largest simulated size.",
        f"## Copies for accuracy {_ACCURACY}",
        markdown_table(
            ["Learner", "Noise", "Scoring", "Largest size", "There"]
            + [f"{size} qubits" for size in _SIZES],
            _fixed_rows(results),
        ),
    ]
    if doubts := [
        f"- {setting_text(s.setting)}, {s.setting.channel} {s.setting.strength:g}, {s.scoring}: "
        f"{s.fit.validation.objection}."
        for s in results.series
        if s.fit.validation.objection
    ]:
        parts += ["## Fits that are not extrapolated", "\n".join(doubts)]
    if results.coherent:
        header = ["Device", "Noise", "Weight", "Qubits", "Accuracy", "Learner", "Scoring"]
        parts += [
            "## Matching one coherent shot",
            f"A match is within {results.study.slack:g} of the coherent accuracy, and a copy takes "
            f"{duration_text(results.study.cycle_seconds)}. `matches.csv` has every size. "
            "Only a chosen position is like for like.",
            markdown_table([*header, "Copies", "Time"], _match_rows(results)),
        ]
    return "\n\n".join(parts) + "\n"


def _cost_text(estimate: Estimate) -> str:
    if estimate.status in _WORDS:
        return _WORDS[estimate.status]
    value = f"{'' if estimate.simulated else '~'}{estimate.log2:.1f}"
    value += f" ± {estimate.halfwidth:.1f}" * bool(estimate.halfwidth)
    return f"{_BOUNDS.get(estimate.status, '')} {value}".strip()


def _fixed_rows(results: Results) -> Iterator[list[object]]:
    for series in results.series:
        setting, largest = series.setting, series.fit.largest or series.sizes[-1]
        costs = [_cost_text(series.fit.estimate(_ACCURACY, size)) for size in (largest, *_SIZES)]
        noise = f"{setting.channel} {setting.strength:g}"
        yield [setting_text(setting), noise, series.scoring, largest, *costs]


def _match_rows(results: Results) -> Iterator[list[object]]:
    sizes = {point.qubits for point in results.coherent}
    shown = sizes.intersection(_SIZES) or {max(sizes)}
    for point, setting, scoring, estimate in sorted(
        results.costs, key=lambda match: match.coherent
    ):
        if point.qubits in shown:
            seconds = acquisition_seconds(estimate.log2, results.study.cycle_seconds)
            yield [
                Path(point.device).name,
                f"{point.channel} {point.strength:g}",
                point.weight,
                point.qubits,
                f"{point.accuracy:.3f}",
                setting_text(setting),
                scoring,
                _cost_text(estimate),
                duration_text(seconds) if estimate.status == "ok" else "",
            ]
