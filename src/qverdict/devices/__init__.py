"""One description of a processor, from any calibration source."""
