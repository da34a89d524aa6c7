"""The answer key: all that scoring needs, with the predictions made before the run."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from qverdict.advantage.coherent.protocol import Decoder
from qverdict.advantage.experiment.states import Family
from qverdict.advantage.task import whole_number
from qverdict.arrays import Bits, Floats
from qverdict.errors import InputError
from qverdict.files import brief, read_json, reading
from qverdict.storage import json_text

FORMAT_VERSION = 1
KEY_FILE, CIRCUITS_FILE = "key.json", "circuits.qpy"

LOW_DEGREE = (
    "These are low-degree states, which few copies reveal to a measure-first learner. They test "
    "the hardware, but the claim of hardness does not carry over to them."
)


@dataclass(frozen=True, eq=False)
class AnswerKey:
    """What was hidden in an experiment's circuits.

    Attributes:
        device: The name or file that gives the device again, or else its name.
        places: The physical qubit of each qubit of data.
        family: The possible functions.
        functions: Each state's coefficients, with shape `(functions, monomials)`.
        concept: One bit for each qubit.
        decoder: Reads the coherent circuits' outcomes.
        mixed: For each basis of phase retrieval, the mask of the qubits that it measures in X.
        predicted: Predicted visibilities, with shape `(functions, 1 + qubits)`:
            the coherent one, then the edge parity along each qubit.
        exact: Whether those come from a full simulation, or are only the chance of no error.
        without_idling: The coherent accuracy if waiting qubits did not decay, where the key has it.
    """

    device: str
    places: tuple[int, ...]
    family: Family
    functions: Bits
    concept: Bits
    decoder: Decoder
    mixed: tuple[int, ...]
    predicted: Floats
    exact: bool
    without_idling: float | None = None

    @property
    def names(self) -> list[str]:
        """The circuits, in order: all the coherent ones, then the measure-first ones."""
        functions = range(len(self.functions))
        bases = [("edges", f"q{qubit}") for qubit in range(self.family.qubits)]
        bases += [("mixed", f"b{basis}") for basis in range(len(self.mixed))]
        coherent = [f"coherent_f{function}" for function in functions]
        return coherent + [f"{kind}_f{f}_{basis}" for f in functions for kind, basis in bases]

    @property
    def predicted_accuracy(self) -> float:
        """Of the coherent circuits, with equal shots for each."""
        return float(1 + self.predicted[:, 0].mean()) / 2

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader of any result must know."""
        rough = "The circuits are too large to simulate, so predictions count every error as fatal."
        notes = (LOW_DEGREE,) * (not self.family.uniform) + (rough,) * (not self.exact)
        if (still := self.without_idling) is not None and still - self.predicted_accuracy > 5e-4:
            notes += (
                f"If waiting qubits did not decay, the prediction would be {still:.3f}. Dynamical "
                "decoupling, or a simulator given unscheduled circuits, can score up to that.",
            )
        return notes

    @property
    def weight(self) -> int:
        return int(self.concept.sum())

    def to_json(self) -> str:
        """The text of `KEY_FILE`. Bit strings list their first entry last, as Qiskit's do."""
        return json_text(
            {
                "format_version": FORMAT_VERSION,
                "notes": self.notes,
                "device": self.device,
                "places": self.places,
                "circuits": self.names,
                "concept": _text(self.concept),
                "decoder": self.decoder,
                "mixed": self.mixed,
                "monomials": self.family.monomials,
                "functions": [_text(function) for function in self.functions],
                "predicted": self.predicted.round(6),
                "exact": self.exact,
                "without_idling": self.without_idling,
            }
        )


def qasm_file(folder: Path, name: str) -> Path:
    """Where an experiment's folder holds the OpenQASM of a circuit."""
    return folder / "qasm" / f"{name}.qasm"


def load_key(path: Path) -> AnswerKey:
    """Read an answer key, from its file or its experiment's folder."""
    path = path / KEY_FILE if path.is_dir() else path
    with reading(path):
        stored = read_json(path)
        if (version := stored["format_version"]) != FORMAT_VERSION:
            raise InputError(f"its format_version is {brief(version)}, not {FORMAT_VERSION}")
        concept, decoder = _bits(stored["concept"]), stored["decoder"]
        qubit = list(range(len(concept))).index
        key = AnswerKey(
            str(stored["device"]),
            tuple(map(int, stored["places"])),
            Family(len(concept), tuple(tuple(map(qubit, term)) for term in stored["monomials"])),
            np.array([_bits(function) for function in stored["functions"]]),
            concept,
            Decoder(
                qubit(decoder["answer"]), tuple((qubit(a), qubit(b)) for a, b in decoder["folds"])
            ),
            tuple(whole_number("a basis", b, 0, 2 ** len(concept) - 1) for b in stored["mixed"]),
            np.array(stored["predicted"], dtype=float),
            bool(stored["exact"]),
            None if (still := stored.get("without_idling")) is None else float(still),
        )
        count, terms = len(key.functions), key.family.monomials
        shapes = key.functions.shape, key.predicted.shape
        if shapes != ((count, len(terms)), (count, len(concept) + 1)) or count < 2:
            raise InputError("its functions, monomials and predictions do not fit together")
        if not (terms and all(terms) and (np.abs(key.predicted) <= 1).all()):
            raise InputError("it has an empty monomial, or a prediction that is no visibility")
        return key


def _text(bits: Bits) -> str:
    return "".join(map(str, bits[::-1]))


def _bits(text: str) -> Bits:
    return np.array(["01".index(bit) for bit in text[::-1]], dtype=np.uint8)
