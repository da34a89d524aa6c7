"""The exception that callers catch."""


class InputError(ValueError):
    """The input cannot be used. The message names the cause."""
