"""From a circuit and its counts to a verdict."""
