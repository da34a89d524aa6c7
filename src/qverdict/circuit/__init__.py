"""A circuit in the form that the rest works on."""
