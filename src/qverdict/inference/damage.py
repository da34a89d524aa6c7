"""Damage after measurement that the counts show by themselves, whatever the circuit does."""

from __future__ import annotations

from qverdict.results import Finding

# Providers drop a few shots, such as those whose preparation was seen to fail.
_DROPPED = 0.02


def lost_shots(held: int, asked: int | None) -> Finding | None:
    """A finding if shots were lost or counted twice."""
    if asked is None or (1 - _DROPPED) * asked <= held <= asked:
        return None
    cause = (
        "Look for outcomes that were overwritten instead of added up, as when bits are dropped "
        "from the keys, and for a filter on the results."
        if held < asked
        else "Look for results that were added twice."
    )
    message = f"The counts hold {held:,} shots, but {asked:,} were asked for. {cause}"
    return Finding("decoding_fault", message)
