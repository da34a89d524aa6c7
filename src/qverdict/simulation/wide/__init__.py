"""Predictions for circuits too wide for a density matrix."""
