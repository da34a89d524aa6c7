"""One coherent shot against the best measure-first learner, on noisy quantum data.

Names are imported on first use, so that a comparison does not load the learners' compiled kernels.
"""

from typing import TYPE_CHECKING

from qverdict.lazy import lazy_names

if TYPE_CHECKING:
    from qverdict.advantage.bounds import lower_bound as lower_bound
    from qverdict.advantage.coherent.accuracy import coherent_accuracy as coherent_accuracy
    from qverdict.advantage.coherent.accuracy import (
        fit_circuit_visibility as fit_circuit_visibility,
    )
    from qverdict.advantage.coherent.protocol import concept_circuit as concept_circuit
    from qverdict.advantage.comparison.compare import compare as compare
    from qverdict.advantage.experiment.circuits import plan_experiment as plan_experiment
    from qverdict.advantage.experiment.rehearsal import rehearse as rehearse
    from qverdict.advantage.experiment.scoring import score as score
    from qverdict.advantage.learners import measure_first_accuracy as measure_first_accuracy
    from qverdict.advantage.scaling import cheapest as cheapest
    from qverdict.advantage.scaling import copies_to_match as copies_to_match
    from qverdict.advantage.study import run_study as run_study
    from qverdict.advantage.task import Preparation as Preparation
    from qverdict.advantage.task import labels as labels
    from qverdict.advantage.task import phase_state as phase_state
    from qverdict.advantage.task import random_function as random_function
    from qverdict.advantage.task import recover_concept as recover_concept

_HOMES = {
    "Preparation": "task",
    "cheapest": "scaling",
    "coherent_accuracy": "coherent.accuracy",
    "compare": "comparison.compare",
    "concept_circuit": "coherent.protocol",
    "copies_to_match": "scaling",
    "fit_circuit_visibility": "coherent.accuracy",
    "labels": "task",
    "lower_bound": "bounds",
    "measure_first_accuracy": "learners",
    "phase_state": "task",
    "plan_experiment": "experiment.circuits",
    "random_function": "task",
    "recover_concept": "task",
    "rehearse": "experiment.rehearsal",
    "run_study": "study",
    "score": "experiment.scoring",
}
__all__ = sorted(_HOMES)
__getattr__, __dir__ = lazy_names(globals(), _HOMES)
