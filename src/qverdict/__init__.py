"""Verdicts on noisy quantum runs: a software bug, hardware noise, or too little evidence.

Names are imported on first use, so that importing the package does not import Qiskit.
"""

from typing import TYPE_CHECKING

from qverdict.lazy import lazy_names

if TYPE_CHECKING:
    from qverdict.api.batch import diagnose_many as diagnose_many
    from qverdict.api.check import CheckResult as CheckResult
    from qverdict.api.check import check as check
    from qverdict.api.detectors import diagnose_detectors as diagnose_detectors
    from qverdict.api.diagnose import diagnose as diagnose
    from qverdict.api.estimates import diagnose_estimates as diagnose_estimates
    from qverdict.api.investigate import investigate as investigate
    from qverdict.api.jobs import diagnose_job as diagnose_job
    from qverdict.api.predict import Prediction as Prediction
    from qverdict.api.predict import predict as predict
    from qverdict.circuit.tracing import trace as trace
    from qverdict.devices.device import Device as Device
    from qverdict.devices.load import load_device as load_device
    from qverdict.errors import InputError as InputError
    from qverdict.inputs.circuits import load_circuit as load_circuit
    from qverdict.inputs.intents import Computes as Computes
    from qverdict.inputs.intents import Value as Value
    from qverdict.inputs.runs import Run as Run
    from qverdict.inputs.runs import load_runs as load_runs
    from qverdict.probes import Probe as Probe
    from qverdict.probes import plan_probes as plan_probes
    from qverdict.results import Comparison as Comparison
    from qverdict.results import Diagnosis as Diagnosis
    from qverdict.results import ErrorBudget as ErrorBudget
    from qverdict.results import Failure as Failure
    from qverdict.results import Finding as Finding
    from qverdict.results import JobDiagnosis as JobDiagnosis
    from qverdict.results import JobFinding as JobFinding
    from qverdict.results import Rule as Rule
    from qverdict.results import Verdict as Verdict

__version__ = "0.1.0"

_HOMES = {
    "CheckResult": "api.check",
    "Comparison": "results",
    "Computes": "inputs.intents",
    "Device": "devices.device",
    "Diagnosis": "results",
    "ErrorBudget": "results",
    "Failure": "results",
    "Finding": "results",
    "InputError": "errors",
    "JobDiagnosis": "results",
    "JobFinding": "results",
    "Prediction": "api.predict",
    "Probe": "probes",
    "Rule": "results",
    "Run": "inputs.runs",
    "Value": "inputs.intents",
    "Verdict": "results",
    "check": "api.check",
    "diagnose": "api.diagnose",
    "diagnose_detectors": "api.detectors",
    "diagnose_estimates": "api.estimates",
    "diagnose_job": "api.jobs",
    "diagnose_many": "api.batch",
    "investigate": "api.investigate",
    "load_circuit": "inputs.circuits",
    "load_device": "devices.load",
    "load_runs": "inputs.runs",
    "plan_probes": "probes",
    "predict": "api.predict",
    "trace": "circuit.tracing",
}
__all__ = sorted(_HOMES)
__getattr__, __dir__ = lazy_names(globals(), _HOMES)
