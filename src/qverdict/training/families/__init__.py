"""Circuit templates, in two sets that share none: one to train on, and one to test on."""

from collections.abc import Mapping

from qverdict.training.families import held_out, training
from qverdict.training.families.blocks import Template

TEMPLATES: Mapping[str, Mapping[str, Template]] = {
    "train": training.TEMPLATES,
    "test": held_out.TEMPLATES,
}
