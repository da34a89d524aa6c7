"""Ideal and noisy predictions of what a circuit puts out."""
