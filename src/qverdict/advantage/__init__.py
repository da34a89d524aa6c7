"""One coherent shot against the best measure-first learner, on noisy quantum data.

Names are imported on first use, so that a comparison does not load the learners' compiled kernels.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from qverdict.advantage.task import Preparation as Preparation

_HOMES = {
    "Preparation": "task",
    "coherent_accuracy": "coherent.accuracy",
    "concept_circuit": "coherent.protocol",
    "fit_circuit_visibility": "coherent.accuracy",
    "measure_first_accuracy": "learners",
    "copies_to_match": "scaling",
    "cheapest": "scaling",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'qverdict.advantage' has no attribute {name!r}")
    value = getattr(import_module(f"qverdict.advantage.{_HOMES[name]}"), name)
    globals()[name] = value
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
