"""Whether something wrong persists on other qubits and under twirling.

Each site has its own noise and its own coherent errors, and a bug is common to all. So the odds of
a fault are the product of its odds at each site, with that site's noise summed over.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from qverdict.arrays import Floats
from qverdict.inference.estimates.evidence import finalists
from qverdict.inference.estimates.likelihood import log_sum
from qverdict.inference.estimates.wording import fault_findings
from qverdict.inference.wide.edits import Edit
from qverdict.inputs.observables import name_of
from qverdict.probes.model import HOME
from qverdict.probes.replicas import Replica, Replicas
from qverdict.results import Finding

# Changes of a parity: a gross fault's least, and that of an angle error of about 3 degrees.
_GROSS, _SLIGHT = 0.2, 0.05
# The prior of each class of fault, given that there is one.
_SHARES = {"gross": 0.55, "phase": 0.2, "slight": 0.17, "reversal": 0.08}
# The chance that a site's own hardware acts like some gate fault. It caps what one site can prove.
_MIMIC = 0.03
_LEAST_EXCURSION = 0.15
_LEAD = "On other qubits and under twirling, the counts match a run in which"


@dataclass(frozen=True)
class Persistence:
    """The evidence of a run and its probes together.

    Attributes:
        log_odds: The log odds of a single fault against noise alone.
        gross_log_odds: The same for faults that change the Z-basis output a lot. Far below 0, the
            probes could have shown such a fault and did not.
        support: At each site with twirled probes, the log odds that they give the best fault.
        change: The most that this fault changes a parity.
        explained: The share of the twirled probes' misfit that it removes, or 1 if they fit it.
        misfits: At each of those sites, how far the probes lie outside noise, in deviations.
        findings: The best faults.
        excursions: At each of those sites, whether a parity has a value that noise cannot give.
        persistent: A finding, if one such value is common to all sites, and there are several.
        reproduced: Whether the repeat shows what the run showed; `None` without one.
        follows: Whether the run's own anomaly is the same on other qubits without twirling.
    """

    log_odds: float
    gross_log_odds: float
    support: dict[str, float]
    change: float
    explained: float
    misfits: dict[str, float]
    findings: list[Finding]
    excursions: dict[str, bool]
    persistent: Finding | None
    reproduced: bool | None
    follows: bool


def weigh(replicas: Replicas) -> Persistence:
    """Weigh every single fault, and reversed bits, against noise at each site."""
    responses, run = replicas.responses, replicas.members[0]
    by_role = {member.role: member for member in replicas.members}
    twirled = [member for member in replicas.members if member.role == "twirled"]
    # The run and its repeat share their coherent errors, so only one of them counts.
    home = max(run, by_role.get("repeat", run), key=lambda m: -m.reading.covariance.trace())
    counted = [home, *(m for m in replicas.members if m.role in ("moved", "twirled"))]
    ideal = np.nan_to_num(responses.ideal).astype(np.float32)
    suspicion = np.sum([member.reading.suspicion for member in counted], axis=0)
    faults = responses.faults(suspicion * 2 / len(counted))
    mirror = np.where(replicas.mirrored >= 0, ideal[replicas.mirrored], ideal)
    values = np.nan_to_num(np.concatenate([faults.values, mirror[None]]))
    changes = np.abs(values - ideal)
    in_z, anywhere = changes[:, run.strings].max(axis=1), changes.max(axis=1)
    is_edit = np.arange(len(values)) < len(faults.edits)
    classes = {
        "gross": is_edit & (in_z > _GROSS),
        "phase": is_edit & (in_z <= _GROSS) & (anywhere > _GROSS),
        "slight": is_edit & (anywhere <= _GROSS) & (anywhere > _SLIGHT),
        "reversal": ~is_edit & (in_z > _GROSS),
    }
    priors = np.append(faults.log_priors, 0.0)
    searched = float(log_sum(faults.log_priors))
    screened = np.sum([member.reading.screen(values) for member in counted], axis=0)
    rows, own_priors, gross = [np.zeros(0, int)], [np.zeros(0)], 0
    shares: list[Floats] = [np.zeros(0)]
    for name, members in classes.items():
        if len(among := np.flatnonzero(members)):
            own = priors[among] - log_sum(priors[among]) + math.log(_SHARES[name])
            chosen, standing = finalists(screened[among], own + searched * (name != "reversal"))
            rows.append(among[chosen])
            shares.append(standing)
            own_priors.append(own[chosen])
            gross += len(chosen) * (name == "gross")
    tried, share = np.concatenate(rows), np.concatenate(shares)
    fits = {member: member.reading.fit(np.vstack([ideal, values[tried]])) for member in counted}
    gains = {member: fit.log_evidence[1:] - fit.log_evidence[0] for member, fit in fits.items()}
    total = np.zeros(len(tried))
    for site in dict.fromkeys(member.site for member in counted):
        gain = np.sum([gains[member] for member in counted if member.site == site], axis=0)
        mimicked = math.log(_MIMIC) + float(log_sum(np.append(gain + share, -1e3)))
        total += np.maximum(gain - np.logaddexp(0, mimicked), np.minimum(gain, 0))
    sites = {m.site: [other for other in twirled if other.site == m.site] for m in twirled}
    excursions = {member: _excursions(member) for member in twirled}

    support, findings, change, explained = {}, [], 0.0, 0.0
    if len(tried):
        scores = total + np.concatenate(own_priors)
        best = int(scores.argmax())
        support = {site: float(sum(gains[m][best] for m in own)) for site, own in sites.items()}
        change = float(anywhere[tried[best]])
        before, after = (sum(fits[m].squares[k] for m in twirled) for k in (0, 1 + best))
        fitting = all(fits[member].misfit[1 + best] < 3.5 for member in twirled)
        explained = 1.0 if fitting else float(1 - after / before)
        findings = _findings(replicas, faults.edits, tried, scores)
    repeat, elsewhere = by_role.get("repeat"), by_role.get("moved")
    return Persistence(
        float(log_sum(np.append(total + share, -1e3))),
        float(log_sum((total + share)[:gross])) - math.log(_SHARES["gross"]) if gross else 0.0,
        support,
        change,
        explained,
        {site: max(float(fits[m].misfit[0]) for m in own) for site, own in sites.items()},
        findings,
        {site: any(excursions[m].any() for m in own) for site, own in sites.items()},
        _persistent(replicas, excursions),
        _agree(run, repeat, values) if repeat else None,
        bool(elsewhere and elsewhere.site != HOME and _shares_anomaly(home, elsewhere)),
    )


def _findings(
    replicas: Replicas, edits: list[Edit], tried: np.ndarray, scores: Floats
) -> list[Finding]:
    among = tried < len(edits)
    program = replicas.responses.noisy.program
    gates = fault_findings([edits[row] for row in tried[among]], scores[among], program, _LEAD)
    if among.all() or scores[~among].max() < scores.max() - 3:
        return gates
    message = (
        "On other qubits and under twirling, the counts match once the bits are reversed. Check "
        "how the provider orders its bit strings: Qiskit puts bit 0 rightmost."
    )
    rivals = scores[among].max(initial=-np.inf) > scores.max() - 3
    return [Finding("bit_order", message), *(gates if rivals else [])]


def _excursions(member: Replica) -> Floats:
    """How far each parity clearly lies outside the range from 0 to its ideal value."""
    reading = member.reading
    ideal = reading.responses.ideal[member.strings]
    ends = np.array(
        [0 * ideal, ideal, *(reading.predicted(reading.responses.ideal, k) for k in (1, 4))]
    )
    outside = reading.values - np.clip(reading.values, ends.min(axis=0), ends.max(axis=0))
    clear = np.abs(outside) > np.maximum(4 * reading.deviations, _LEAST_EXCURSION)
    return np.asarray(outside * clear)


def _persistent(replicas: Replicas, excursions: dict[Replica, Floats]) -> Finding | None:
    for first in excursions:
        alike = [m for m in excursions if np.array_equal(m.strings, first.strings)]
        stack = np.array([excursions[member] for member in alike])
        common = np.maximum(stack.min(axis=0), -stack.max(axis=0))
        if len(alike) > 1 and common.max() > 0:
            string = first.strings[worst := int(common.argmax())]
            program, codes = replicas.responses.noisy.program, replicas.responses.codes[string]
            named = np.zeros(max(program.qubits) + 1, np.uint8)
            named[list(program.qubits)] = codes
            seen = np.mean([member.reading.values[worst] for member in alike])
            message = (
                f"The parity {name_of(named)} is about {seen:.2f} on each of {len(alike)} sets of "
                f"qubits, under twirling, where the circuit gives "
                f"{replicas.responses.ideal[string]:.2f}. Twirled noise only shrinks a parity, so "
                "the cause travels with the program. Compare what was submitted with this circuit."
            )
            return Finding("unexplained", message, tuple(np.flatnonzero(named).tolist()))
    return None


def _agree(run: Replica, repeat: Replica, faults: Floats) -> bool:
    """Whether the two differ by no more than shots and drift, overall and along any fault."""
    first, second = run.reading, repeat.reading
    covariance = first.covariance + second.covariance + 0.5 * first.scatter(0.12, 0.4)
    whitening = np.linalg.inv(np.linalg.cholesky(covariance)).T
    gap = (first.values - second.values) @ whitening
    if gap @ gap > len(gap) + 4 * math.sqrt(2 * len(gap)) + 6:
        return False
    likeliest = np.argsort(-first.screen(faults))[:20]
    effects = (
        first.predicted(faults[likeliest]) - first.predicted(first.responses.ideal)
    ) @ whitening
    return bool((effects @ gap <= 3.7 * np.linalg.norm(effects, axis=1) + 1e-9).all())


def _shares_anomaly(home: Replica, elsewhere: Replica) -> bool:
    first, second = _excursions(home), _excursions(elsewhere)
    close = np.abs(home.reading.values - elsewhere.reading.values) < 0.3 * np.abs(first)
    return bool(first.any() and np.mean((close & (first * second > 0))[first != 0]) > 0.7)
