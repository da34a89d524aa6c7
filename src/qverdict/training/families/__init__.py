"""Circuit templates, in two sets that share none: one to train on, and one to test on."""

from qverdict.training.families import held_out, training

SPLITS = {"train": training, "test": held_out}
