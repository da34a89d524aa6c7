"""Verdicts on noisy quantum runs: a software bug, hardware noise, or too little evidence.

Names are imported on first use, so that importing the package does not import Qiskit.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from qverdict.attribution.diagnose import diagnose as diagnose
    from qverdict.devices.device import Device as Device
    from qverdict.errors import InputError as InputError
    from qverdict.results import Diagnosis as Diagnosis
    from qverdict.results import Finding as Finding
    from qverdict.results import Verdict as Verdict

__version__ = "0.1.0"

_HOMES = {
    "Device": "devices.device",
    "Diagnosis": "results",
    "Finding": "results",
    "InputError": "errors",
    "Run": "inputs.runs",
    "Verdict": "results",
    "diagnose": "attribution.diagnose",
    "diagnose_estimates": "attribution.estimates",
    "diagnose_many": "attribution.batch",
    "investigate": "attribution.probes",
    "load_device": "devices.load",
    "load_runs": "inputs.runs",
    "plan_probes": "attribution.probes",
    "predict": "attribution.predict",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'qverdict' has no attribute {name!r}")
    value = getattr(import_module(f"qverdict.{_HOMES[name]}"), name)
    globals()[name] = value
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
