"""Every outside format, converted once."""
