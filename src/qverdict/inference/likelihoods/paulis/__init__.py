"""Likelihoods of Pauli strings' values: parities of counts, and expectation values."""
