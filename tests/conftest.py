import os
from pathlib import Path

import pytest

# Tests run in parallel processes, where threaded BLAS only competes with itself.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("MPLBACKEND", "Agg")

pytest_plugins = ["pytester"]


@pytest.fixture(scope="session")
def shared_data():
    """The folder of published runs, vendor files and reference numbers beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the published data is not beside this checkout")
    return folder
