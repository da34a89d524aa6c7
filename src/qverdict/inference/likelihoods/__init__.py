"""How probable a run's results are under noise, with or without a fault."""
