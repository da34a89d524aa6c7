"""Run every benchmark, and print a Markdown table of times, peak memory and ratios.

Each area's module has `run(quick)`, which returns rows with `name` and `seconds`, and optionally
`peak_mb`, `peer`, `peer_seconds`, and `target`, the least that `peer_seconds / seconds` should be.
"""

import argparse
import contextlib
import importlib
import os
import platform
import subprocess
import sys
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
COLUMNS = ("Benchmark", "Time", "Peak memory", "Peer", "Peer's time", "Peer / ours", "Target")


def main() -> int:
    sources = HERE.glob("[!_]*.py")
    areas = sorted(path.stem for path in sources if "\ndef run(" in path.read_text("utf-8"))
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="use smaller inputs")
    parser.add_argument("--only", action="append", choices=areas, help="run just this area")
    parser.add_argument("--child", choices=areas, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.child:
        with contextlib.redirect_stdout(sys.stderr):
            rows = importlib.import_module(f"benchmarks.{arguments.child}").run(arguments.quick)
        for cells in (COLUMNS, ["---"] * len(COLUMNS), *map(_cells, rows)):
            print(f"| {' | '.join(cells)} |")
        return 0

    python = platform.python_version()
    print(f"{platform.system()} on {platform.machine()}, {os.cpu_count()} cores, Python {python}")
    status = 0
    for area in arguments.only or areas:
        print(f"\n## {area}\n", flush=True)
        # In a new process, no area warms the caches or raises the peak memory of the next.
        command = [sys.executable, "-m", "benchmarks", "--child", area]
        if subprocess.run(command + ["--quick"] * arguments.quick, cwd=HERE.parent).returncode:
            print("This area failed.")
            status = 1
    return status


def _cells(row: dict[str, Any]) -> list[str]:
    peak, peer_seconds, target = (row.get(key) for key in ("peak_mb", "peer_seconds", "target"))
    cells = [row["name"], _duration(row["seconds"]), "" if peak is None else f"{_short(peak)} MB"]
    if peer_seconds is None:
        return [*cells, "", "", "", ""]
    ratio = peer_seconds / max(row["seconds"], 1e-9)
    goal = "" if target is None else f"{target:g}, {'met' if ratio >= target else '**missed**'}"
    return [*cells, row.get("peer", ""), _duration(peer_seconds), _short(ratio), goal]


def _duration(seconds: float) -> str:
    return f"{_short(1000 * seconds)} ms" if seconds < 1 else f"{_short(seconds)} s"


def _short(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


if __name__ == "__main__":
    raise SystemExit(main())
