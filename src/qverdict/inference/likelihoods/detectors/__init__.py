"""The detection events of an error-correction experiment."""
