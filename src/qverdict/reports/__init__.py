"""Results for people: terminal text, tables, Matplotlib figures and HTML."""
