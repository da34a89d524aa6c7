"""Circuit families, simulated devices, model fitting and evaluation."""
