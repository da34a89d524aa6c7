"""The learners, described without loading their compiled kernels."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module

import numpy as np

from qverdict.advantage.learners import exact, laws
from qverdict.advantage.learners.scoring import Problem
from qverdict.advantage.task import Preparation, whole_number
from qverdict.errors import InputError

MOST_COPIES = 2**62
SHADOW_MODELS = ("simplified", "exact", "explicit")
_LARGEST_MATRIX = 12
_MATRIX_BYTES = 100
# Explicit shadows take this many steps, copies times 2**qubits, in a few minutes.
_MOST_SHADOW_STEPS = 2**35
_MOST_SHADOWS = 2**24


@dataclass(frozen=True)
class Learner:
    """One measure-first strategy.

    Attributes:
        name: What callers pass as `learner`.
        home: The module and function that run one trial.
        law: log2 of its cost, up to a constant, from qubits, weight and noise.
        most_qubits: The largest size that it simulates.
        table_bytes: A trial's peak memory for each of the `2**qubits` positions, at that size.
        from_paper: Whether it is one of the paper's. Ours have laws whose slope is exact.
        learns_function: Whether it estimates `f` itself, and so hardly depends on the concept.
        uses_matrix: Whether it decodes a shadow estimate, and so takes a shadow model.
        exact: Its cost at a chosen position, from accuracy, qubits, weight and noise, if that has a
            closed form. Such a learner has no fits, and does not compete at a given position.
    """

    name: str
    home: str
    law: Callable[[int, int, Preparation], float]
    most_qubits: int
    table_bytes: int
    from_paper: bool = True
    learns_function: bool = True
    uses_matrix: bool = False
    exact: Callable[[float, int, int, Preparation], float] | None = None

    def trial(
        self, problem: Problem, copies: Sequence[int], rng: np.random.Generator
    ) -> Iterator[tuple[float, float]]:
        """For one random function, the given and the chosen accuracy at each number of copies."""
        module, _, function = self.home.partition(":")
        run = getattr(import_module(f"qverdict.advantage.learners.{module}"), function or "trial")
        yield from run(problem, copies, rng)

    def check(self, problem: Problem, copies: Sequence[int]) -> None:
        """Refuse a simulation that this learner cannot run."""
        if problem.shadows is not None and not self.uses_matrix:
            raise InputError(f"{self.name} takes no shadow model")
        if problem.shadows not in (None, *SHADOW_MODELS):
            raise InputError(
                f"shadows must be one of {', '.join(SHADOW_MODELS)}, not {problem.shadows!r}"
            )
        largest = self.most_qubits if problem.shadows is None else _LARGEST_MATRIX
        whole_number(f"qubits for {self.name}", problem.qubits, 2, largest)
        whole_number("weight", problem.weight, 1, problem.qubits)
        most = MOST_COPIES
        if problem.shadows == "explicit":
            most = min(_MOST_SHADOWS, _MOST_SHADOW_STEPS >> problem.qubits)
        for number in copies:
            whole_number("copies", number, 1, most)

    def memory(self, problem: Problem, copies: Sequence[int]) -> int:
        """An upper estimate of one trial's peak memory, in bytes."""
        total = 2**28 + (self.table_bytes << problem.qubits)
        if problem.shadows is not None:
            total += _MATRIX_BYTES << 2 * problem.qubits
        if problem.shadows == "explicit":
            total += 40 * problem.qubits * max(copies)
        if self.name == "hypergraph":
            total += 32 * min(max(copies), problem.qubits << problem.qubits)
        return total


LEARNERS = {
    learner.name: learner
    for learner in (
        Learner(
            "single-element",
            "single_element",
            laws.single_element,
            24,
            80,
            learns_function=False,
            uses_matrix=True,
        ),
        Learner(
            "local-sum",
            "local_sum",
            laws.local_sum,
            12,
            160_000,
            learns_function=False,
            uses_matrix=True,
        ),
        Learner("eigenshadow", "eigenshadow", laws.eigenshadow, 24, 100, uses_matrix=True),
        Learner(
            "shell-logistic", "shell_logistic", laws.local_sum, 15, 3000, learns_function=False
        ),
        Learner(
            "shell-logistic-complex",
            "shell_logistic:complex_trial",
            laws.local_sum,
            15,
            5000,
            learns_function=False,
        ),
        Learner("hypergraph", "hypergraph", laws.hypergraph, 24, 260),
        Learner("belief-propagation", "belief", laws.belief_propagation, 24, 330, from_paper=False),
        Learner("phase-retrieval", "retrieval", laws.phase_retrieval, 24, 340, from_paper=False),
        Learner("lookup", "lookup", laws.lookup, 24, 80, from_paper=False, exact=exact.lookup),
        Learner(
            "chained-lookup",
            "lookup:chained_trial",
            laws.lookup,
            18,
            4000,
            from_paper=False,
            exact=exact.chained_lookup,
        ),
    )
}


def find_learner(name: object) -> Learner:
    """The learner with this name."""
    if not isinstance(name, str) or name not in LEARNERS:
        raise InputError(f"learner must be one of {', '.join(LEARNERS)}, not {name!r}")
    return LEARNERS[name]
