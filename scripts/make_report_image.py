"""Photograph the report on the demo's buggy run for the docs. Needs `chromium` on PATH."""

import os
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

from PIL import Image

import qverdict
from qverdict.cli.demo import EXAMPLES

IMAGE = Path(__file__).parents[1] / "docs" / "images" / "report.png"


def main() -> None:
    run = EXAMPLES / "buggy"
    diagnosis = qverdict.diagnose(
        run / "circuit.qasm", run / "counts.json", expected=run / "intended.qasm", device="ibm_fez"
    )
    with tempfile.TemporaryDirectory() as folder:
        page, shot = Path(folder, "report.html"), Path(folder, "report.png")
        replace(diagnosis, name="phase estimation (simulated)").save(page)
        flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run"]
        flags += ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
        flags += [f"--user-data-dir={folder}/profile", f"--screenshot={shot}", "--hide-scrollbars"]
        flags += ["--window-size=1000,902", "--force-device-scale-factor=1.5"]
        if hasattr(os, "geteuid") and os.geteuid() == 0:
            flags.append("--no-sandbox")
        subprocess.run(["chromium", *flags, page.as_uri()], check=True, capture_output=True)
        Image.open(shot).quantize(256, dither=Image.Dither.NONE).save(IMAGE, optimize=True)


if __name__ == "__main__":
    main()
