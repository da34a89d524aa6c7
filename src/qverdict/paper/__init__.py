"""The method of arXiv:2602.21253: seven features and a fixed veto."""
