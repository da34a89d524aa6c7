"""A runnable experiment for both kinds of learner, and the scoring of its counts."""
