"""The public jobs, each a few calls long."""
