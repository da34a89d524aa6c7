"""Measuring how often each method is right. `suites` lists what can be run."""
