"""The files that a study leaves in its folder."""

from pathlib import Path

from qverdict.advantage.analysis.series import fits_text
from qverdict.advantage.study.results import Results
from qverdict.advantage.study.summary import summary_text
from qverdict.advantage.study.tables import TABLES, csv_text
from qverdict.storage import write_atomically

NAMES = ("summary.md", "fits.json", "plots", *TABLES)


def write_outputs(results: Results, folder: Path, *, plots: bool) -> None:
    """Write the tables, fits, summary and plots, in place of those of an earlier run."""
    for name, rows in TABLES.items():
        write_atomically(folder / name, csv_text(rows(results)))
    write_atomically(folder / "fits.json", fits_text(results.series))
    write_atomically(folder / "summary.md", summary_text(results))
    if plots:
        from qverdict.advantage.study.plots import draw_all

        for name, image in draw_all(results):
            write_atomically(folder / "plots" / name, image)
