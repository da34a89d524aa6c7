"""Damage after measurement that the counts show by themselves, whatever the circuit does."""

from __future__ import annotations

from qverdict.faults.wording import listed
from qverdict.inference.case import Case
from qverdict.results import Finding

# Providers drop a few shots, such as those whose preparation was seen to fail.
_DROPPED = 0.02


def damage(case: Case, shots: int | None) -> list[Finding]:
    """Shots that are lost or counted twice, and ones in bits that nothing writes."""
    counts, found = case.counts, []
    if shots is not None and not (1 - _DROPPED) * shots <= counts.shots <= shots:
        cause = (
            "Look for outcomes that were overwritten instead of added up, as when bits are dropped "
            "from the keys, and for a filter on the results."
            if counts.shots < shots
            else "Look for results that were added twice."
        )
        message = f"The counts hold {counts.shots:,} shots, but {shots:,} were asked for. {cause}"
        found.append(Finding("decoding_fault", message))
    written = {op.clbit for op in case.program.ops}
    unwritten = [bit for bit in counts.clbits if bit not in written]
    shares = counts.weights @ counts.columns(unwritten) / counts.shots
    if alive := [bit for bit, share in zip(unwritten, shares, strict=True) if share > 0]:
        mirror = dict(zip(counts.clbits, counts.clbits[::-1], strict=True))
        zero = not counts.columns([mirror[bit] for bit in unwritten]).any()
        cause = (
            "They fit once the bits are reversed: Qiskit puts bit 0 last."
            if zero
            else "Check how the keys were built, and that the counts are this circuit's."
        )
        bits = listed(alive[:6])
        message = f"No measurement writes classical bit {bits}, yet it has 1s. {cause}"
        found.append(Finding("bit_order" if zero else "decoding_fault", message))
    return found
