"""Install each dependency at the oldest version that pyproject.toml allows, and test that.

    python scripts/floors.py [PYTEST ARGUMENTS]

Needs Python 3.11, the oldest that is supported. Without arguments it runs the whole suite.
"""

import re
import subprocess
import sys
import tempfile
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
EXTRAS = ("train", "cluster", "qec", "cirq", "braket", "pennylane")


def floors() -> list[str]:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [each for name in EXTRAS for each in project["optional-dependencies"][name]]
    return [re.sub(r">=([^,]+).*", r"==\1", each) for each in project["dependencies"] + extras]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        venv.create(folder, with_pip=True)
        python = Path(folder, "Scripts" if sys.platform == "win32" else "bin", "python")
        for command in (
            ["pip", "install", "--quiet", "--no-compile", ".[test]", *floors()],
            ["qverdict", "demo"],
            ["pytest", *sys.argv[1:]],
        ):
            subprocess.run([python, "-m", *command], cwd=ROOT, check=True)


if __name__ == "__main__":
    main()
