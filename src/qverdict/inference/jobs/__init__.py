"""Runs that ran together: the device that they show, and the mistakes that they share."""
